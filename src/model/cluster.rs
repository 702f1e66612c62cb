//! A ManagedCluster, and the scores that add-ons give it.

use super::{Document, Labels, Meta, NameMap, Quantity, Taint};
use crate::api::ScoreStatus;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cluster {
    pub meta: Meta,
    pub labels: Labels,
    pub claims: Labels,
    pub taints: Box<[Taint]>,
    /// `spec.hubAcceptsClient`.
    pub accepted: bool,
    pub allocatable: NameMap<Quantity>,
    pub capacity: NameMap<Quantity>,
    /// The whole object as CEL sees it: with defaults applied, and without empty fields or `managedFields`.
    pub document: Document,
}

impl Cluster {
    pub fn name(&self) -> &super::Name {
        &self.meta.key.name
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        match self.document.at(&["metadata", "annotations", key])? {
            Document::Text(text) => Some(text),
            _ => None,
        }
    }

    pub(super) fn decode(_json: &str) -> Result<Self, String> {
        Err("ManagedCluster decoding is not written".into())
    }
}

/// An AddOnPlacementScore. Its namespace is the cluster's name.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ScoreCard {
    pub meta: Meta,
    pub status: ScoreStatus,
}
