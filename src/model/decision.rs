//! A PlacementDecision: one slice of a Placement's selection.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Entry, Key, Meta, Name, share};
use crate::api::{self, ObjectMeta, OwnerReference, keys};

/// The most entries that a PlacementDecision holds.
pub const SLICE_CAPACITY: usize = 100;

/// The name of the temporary last group that keeps clusters visible while they move between slices.
pub const TRANSIT_GROUP: &str = "placement-hub-transit";

/// A rollout group, as the labels of its slices name it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Group {
    pub index: u32,
    pub name: Name,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Decision {
    pub meta: Meta,
    /// The `placement` label, by which consumers find the slice.
    pub placement: Option<Name>,
    /// A missing label reads as index 0 or the empty name.
    pub group: Group,
    /// Whether both group labels are there, and well formed.
    pub group_labelled: bool,
    pub owners: Box<[OwnerReference]>,
    /// A deletion will not take effect at once.
    pub has_finalizers: bool,
    /// The field manager that last wrote the entries.
    pub writer: Option<Name>,
    /// Without the entries that name no cluster.
    pub entries: Arc<[Entry]>,
}

impl Decision {
    pub fn new(meta: ObjectMeta, mut status: api::DecisionStatus) -> Self {
        status.decisions.retain(|entry| !entry.cluster_name.is_empty());
        let label = meta.labels.get(keys::GROUP_INDEX);
        let index = label.and_then(|index| index.parse::<u32>().ok());
        let name = meta.labels.get(keys::GROUP_NAME);
        // Times are in whole seconds, but the list changes hands as a whole with each write.
        let status_writers = meta.managed_fields.iter().filter(|owner| owner.fields.status.decisions.is_some());
        Self {
            meta: Meta::from(&meta),
            placement: meta.labels.get(keys::PLACEMENT).cloned(),
            group: Group { index: index.unwrap_or(0), name: name.cloned().unwrap_or_default() },
            group_labelled: index.zip(label).is_some_and(|(index, label)| index.to_string() == *label)
                && name.is_some(),
            writer: status_writers.max_by_key(|fields| fields.time).map(|fields| fields.manager.clone()),
            has_finalizers: !meta.finalizers.is_empty(),
            owners: meta.owner_references.into(),
            entries: share::entries(status.decisions.into()),
        }
    }

    /// The Placement under which consumers find this slice.
    pub fn placement_key(&self) -> Option<Key> {
        self.placement.as_ref().map(|name| Key::new(self.meta.key.namespace.clone(), name.clone()))
    }

    /// The owner that controls the slice or, failing that, its first owner.
    pub fn owner(&self) -> Option<&OwnerReference> {
        self.owners.iter().find(|owner| owner.controller == Some(true)).or(self.owners.first())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::model::{Kind, Object};

    #[test]
    fn the_writer_is_the_owner_of_the_entries_even_within_one_second() {
        let owner = |manager, status| json!({"manager": manager, "time": "2027-01-01T00:00:00Z", "fieldsV1": {"f:status": status}});
        let owners = [owner("kubectl", json!({"f:decisions": {}})), owner("placement-hub", json!({}))];
        let json = json!({"metadata": {"managedFields": owners}}).to_string();
        let Ok(Object::Decision(slice)) = Object::decode(Kind::Decision, &json) else { panic!("it is valid") };
        assert_eq!(slice.writer.as_deref(), Some("kubectl"));
    }
}
