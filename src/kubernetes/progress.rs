//! How far this replica's watches have got, beside those of the leader before it.
//!
//! A standby whose watch lags would undo its predecessor's last decisions. So a leader that stops leaves the last
//! change that it saw of each kind on its Lease, and the next one schedules once it has seen them too.

use std::collections::BTreeMap;

use k8s_openapi::api::coordination::v1::Lease;
use tokio::sync::watch;

use crate::model::{Arrival, Kind, Update, Version};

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
        let Some(&Update::Reached { kind, version, by }) = batch.last() else { return };
        let changes = batch.iter().filter_map(|update| match update {
            // A list does not say when an object went.
            Update::Deleted(_) if by == Arrival::List => Some(version),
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

    pub(super) fn has_seen(&self, seen: &LastSeen) -> bool {
        covers(&self.0.borrow(), seen)
    }

    pub(super) async fn until_it_has_seen(&self, seen: &LastSeen) {
        _ = self.0.subscribe().wait_for(|positions| covers(positions, seen)).await;
    }
}

fn covers(positions: &BTreeMap<Kind, Position>, seen: &LastSeen) -> bool {
    Kind::ALL.iter().all(|kind| seen.0.get(kind.name()) <= positions.get(kind).map(|position| &position.reached))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Object;

    fn cluster(version: u64) -> Object {
        let json = serde_json::json!({"metadata": {"name": "east", "resourceVersion": version.to_string()}});
        Object::decode(Kind::Cluster, &json.to_string()).unwrap()
    }

    fn reached(version: u64, by: Arrival) -> Update {
        Update::Reached { kind: Kind::Cluster, version: Version(version), by }
    }

    #[test]
    fn a_successor_needs_the_last_change_and_no_more() {
        let leader = Progress::default();
        for (batch, needed) in [
            (vec![Update::Applied(cluster(5)), reached(9, Arrival::List)], 5),
            (vec![reached(12, Arrival::Watch)], 5),
            (vec![Update::Deleted(cluster(5)), reached(20, Arrival::List)], 20),
            (vec![reached(8, Arrival::List)], 8),
        ] {
            leader.observe(&batch);
            let mut lease = Lease::default();
            leader.last_seen().store(&mut lease);
            let (seen, successor) = (LastSeen::take(&mut lease).unwrap(), Progress::default());
            assert!(!successor.has_seen(&seen), "it has not listed yet");
            successor.observe(&[reached(needed - 1, Arrival::List)]);
            assert!(!successor.has_seen(&seen), "{batch:?}");
            successor.observe(&[reached(needed, Arrival::Watch)]);
            assert!(successor.has_seen(&seen), "{batch:?}");
        }
    }
}
