//! The fields of a ManagedCluster, as OCM's Go types declare them.

use crate::model::{Name, likely_meant};

#[derive(Clone, Copy)]
pub(super) enum Shape {
    Text,
    Bool,
    Int,
    Time,
    Quantity,
    List(&'static Shape),
    Map(&'static Shape),
    /// Sorted by name.
    Record(&'static [Field]),
}

pub(super) struct Field(pub &'static str, pub Shape, pub Presence);

/// When a field is in the document.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Presence {
    Always,
    UnlessEmpty,
    IfGiven,
    /// Unless empty, and with this value if not given.
    Defaulted(i64),
}

use Presence::{Always, Defaulted, IfGiven, UnlessEmpty};
use Shape::{Bool, Int, List, Map, Quantity, Record, Text, Time};

pub(super) const CLUSTER: Shape = Record(&[
    Field("apiVersion", Text, UnlessEmpty),
    Field("kind", Text, UnlessEmpty),
    Field("metadata", METADATA, Always),
    Field("spec", SPEC, Always),
    Field("status", STATUS, Always),
]);

const METADATA: Shape = Record(&[
    Field("annotations", Map(&Text), UnlessEmpty),
    Field("creationTimestamp", Time, UnlessEmpty),
    Field("deletionGracePeriodSeconds", Int, IfGiven),
    Field("deletionTimestamp", Time, UnlessEmpty),
    Field("finalizers", List(&Text), UnlessEmpty),
    Field("generateName", Text, UnlessEmpty),
    Field("generation", Int, UnlessEmpty),
    Field("labels", Map(&Text), UnlessEmpty),
    Field("name", Text, UnlessEmpty),
    Field("ownerReferences", List(&OWNER), UnlessEmpty),
    Field("resourceVersion", Text, UnlessEmpty),
    Field("uid", Text, UnlessEmpty),
]);

const OWNER: Shape = Record(&[
    Field("apiVersion", Text, Always),
    Field("blockOwnerDeletion", Bool, IfGiven),
    Field("controller", Bool, IfGiven),
    Field("kind", Text, Always),
    Field("name", Text, Always),
    Field("uid", Text, Always),
]);

const SPEC: Shape = Record(&[
    Field("hubAcceptsClient", Bool, Always),
    Field("leaseDurationSeconds", Int, Defaulted(60)),
    Field("managedClusterClientConfigs", List(&CLIENT_CONFIG), UnlessEmpty),
    Field("taints", List(&TAINT), UnlessEmpty),
]);

const CLIENT_CONFIG: Shape = Record(&[Field("caBundle", Text, UnlessEmpty), Field("url", Text, Always)]);

const TAINT: Shape = Record(&[
    Field("effect", Text, Always),
    Field("key", Text, Always),
    Field("timeAdded", Time, Always),
    Field("value", Text, UnlessEmpty),
]);

const STATUS: Shape = Record(&[
    Field("allocatable", Map(&Quantity), UnlessEmpty),
    Field("capacity", Map(&Quantity), UnlessEmpty),
    Field("clusterClaims", List(&CLAIM), UnlessEmpty),
    Field("conditions", List(&CONDITION), Always),
    Field("managedNamespaces", List(&MANAGED_NAMESPACE), UnlessEmpty),
    Field("version", Record(&[Field("kubernetes", Text, UnlessEmpty)]), Always),
]);

const CLAIM: Shape = Record(&[Field("name", Text, UnlessEmpty), Field("value", Text, UnlessEmpty)]);

const CONDITION: Shape = Record(&[
    Field("lastTransitionTime", Time, Always),
    Field("message", Text, Always),
    Field("observedGeneration", Int, UnlessEmpty),
    Field("reason", Text, Always),
    Field("status", Text, Always),
    Field("type", Text, Always),
]);

const MANAGED_NAMESPACE: Shape = Record(&[
    Field("clusterSet", Text, Always),
    Field("conditions", List(&CONDITION), UnlessEmpty),
    Field("name", Text, Always),
]);

/// What the document of any decoded cluster holds under a path of map keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holds {
    AlwaysMap,
    MapOrNothing,
    Other,
    /// Nothing, since the key at this depth is not a field. With the field that it resembles.
    NoSuchField {
        depth: usize,
        likely: Option<&'static str>,
    },
}

impl Holds {
    /// Finding what a wrong key resembles is slow, so it is done only if `suggest` is set.
    pub fn at(path: &[Name], suggest: bool) -> Self {
        let mut shape = CLUSTER;
        for (depth, key) in path.iter().enumerate() {
            shape = match shape {
                Record(fields) => match fields.iter().find(|field| field.0 == key) {
                    Some(field) => field.1,
                    None => {
                        let likely = suggest.then(|| likely_meant(key, fields.iter().map(|field| field.0))).flatten();
                        return Self::NoSuchField { depth, likely };
                    }
                },
                Map(values) => *values,
                _ => return Self::NoSuchField { depth, likely: None },
            };
        }
        match shape {
            Record(_) => Self::AlwaysMap,
            Map(_) => Self::MapOrNothing,
            _ => Self::Other,
        }
    }
}
