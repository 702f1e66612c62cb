//! How far this replica's watches have got, beside those of the leader before it.
//!
//! A standby whose watch lags would undo its predecessor's last decisions. So a leader that stops leaves the last
//! change that it saw of each kind on its Lease, and the next one schedules once it has seen them too.

use std::collections::BTreeMap;

use k8s_openapi::api::coordination::v1::Lease;
use tokio::sync::watch;

use crate::model::{Kind, Update, Version};

const ANNOTATION: &str = "placement-hub/last-seen";

/// The last change of each kind, by its name.
pub(super) struct LastSeen(BTreeMap<String, Version>);

impl LastSeen {
    /// Removes it from the Lease.
    pub fn take(lease: &mut Lease) -> Option<Self> {
        serde_json::from_str(&lease.metadata.annotations.as_mut()?.remove(ANNOTATION)?).ok().map(Self)
    }

    pub fn store(&self, lease: &mut Lease) {
        let json = serde_json::json!(self.0).to_string();
        lease.metadata.annotations.get_or_insert_default().insert(ANNOTATION.into(), json);
    }
}

#[derive(Clone, Copy, Default)]
struct Position {
    reached: Version,
    /// Another replica is sure to get this far. A list or a bookmark moves `reached` on this one only.
    last_change: Version,
}

/// Copies share it.
#[derive(Clone, Default)]
pub struct Progress(watch::Sender<BTreeMap<Kind, Position>>);

impl Progress {
    /// Must see each batch after the scheduler has been sent it.
    pub fn observe(&self, batch: &[Update]) {
        let Some(&Update::Reached { kind, version, .. }) = batch.last() else { return };
        let changes = batch.iter().filter_map(|update| match update {
            Update::Applied(object) | Update::Deleted(object) => Some(object.meta().version),
            _ => None,
        });
        self.0.send_modify(|positions| {
            let Position { reached, last_change } = positions.entry(kind).or_default();
            // A restore takes the version back.
            (*reached, *last_change) = (version, changes.fold(*last_change, Ord::max).min(version));
        });
    }

    pub(super) fn last_seen(&self) -> LastSeen {
        LastSeen(self.0.borrow().iter().map(|(kind, position)| (kind.name().into(), position.last_change)).collect())
    }

    /// A kind that has not been listed yet does not count: the scheduler waits for its list anyway.
    pub(super) fn has_seen(&self, seen: &LastSeen) -> bool {
        covers(&self.0.borrow(), seen)
    }

    pub(super) async fn until_it_has_seen(&self, seen: &LastSeen) {
        _ = self.0.subscribe().wait_for(|positions| covers(positions, seen)).await;
    }
}

fn covers(positions: &BTreeMap<Kind, Position>, seen: &LastSeen) -> bool {
    positions.iter().all(|(kind, position)| seen.0.get(kind.name()).is_none_or(|&last| last <= position.reached))
}
