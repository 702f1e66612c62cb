//! What names an object, and one state of it.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::Name;
use crate::api::ObjectMeta;

/// The kinds that the hub watches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Cluster,
    ClusterSet,
    Binding,
    Score,
    Placement,
    Decision,
}

impl Kind {
    pub const ALL: [Self; 6] =
        [Self::Cluster, Self::ClusterSet, Self::Binding, Self::Score, Self::Placement, Self::Decision];

    /// As in a manifest's `kind`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cluster => "ManagedCluster",
            Self::ClusterSet => "ManagedClusterSet",
            Self::Binding => "ManagedClusterSetBinding",
            Self::Score => "AddOnPlacementScore",
            Self::Placement => "Placement",
            Self::Decision => "PlacementDecision",
        }
    }

    pub fn plural(self) -> &'static str {
        match self {
            Self::Cluster => "managedclusters",
            Self::ClusterSet => "managedclustersets",
            Self::Binding => "managedclustersetbindings",
            Self::Score => "addonplacementscores",
            Self::Placement => "placements",
            Self::Decision => "placementdecisions",
        }
    }

    /// As in a manifest's `apiVersion`.
    pub fn api_version(self) -> &'static str {
        match self {
            Self::Cluster => "cluster.open-cluster-management.io/v1",
            Self::ClusterSet | Self::Binding => "cluster.open-cluster-management.io/v1beta2",
            Self::Score => "cluster.open-cluster-management.io/v1alpha1",
            Self::Placement | Self::Decision => "cluster.open-cluster-management.io/v1beta1",
        }
    }

    pub fn is_namespaced(self) -> bool {
        !matches!(self, Self::Cluster | Self::ClusterSet)
    }
}

/// Names an object within its kind. The namespace is empty for the cluster-scoped kinds.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key {
    pub namespace: Name,
    pub name: Name,
}

impl Key {
    pub fn new(namespace: impl Into<Name>, name: impl Into<Name>) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.namespace.is_empty() { f.write_str(&self.name) } else { write!(f, "{}/{}", self.namespace, self.name) }
    }
}

impl FromStr for Key {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once('/') {
            Some((namespace, name)) if !namespace.is_empty() && !name.is_empty() && !name.contains('/') => {
                Ok(Self::new(namespace, name))
            }
            _ => Err(format!("{text:?} is not of the form NAMESPACE/NAME")),
        }
    }
}

/// A resourceVersion. Within one kind, a larger one is later, until the API server is restored from a backup.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Version(pub u64);

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The metadata that every kind keeps.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Meta {
    pub key: Key,
    pub uid: Name,
    pub version: Version,
    /// Has a `deletionTimestamp`.
    pub deleting: bool,
}

impl From<&ObjectMeta> for Meta {
    fn from(meta: &ObjectMeta) -> Self {
        Self {
            key: Key::new(meta.namespace.clone(), meta.name.clone()),
            uid: meta.uid.clone(),
            // A manifest on disk has none.
            version: Version(meta.resource_version.parse().unwrap_or(0)),
            deleting: meta.deletion_timestamp.is_some(),
        }
    }
}
