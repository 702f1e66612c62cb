//! ManagedClusterSets, and the bindings that let a namespace use them.

use super::{Cluster, Meta, Mistake, Requirement, Selector};
use crate::api::{ClusterSetSpec, SetSelectorType, keys};

#[derive(Clone, Debug, PartialEq)]
pub struct ClusterSet {
    pub meta: Meta,
    pub members: Membership,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Membership {
    Matching(Selector),
    Nobody,
    Broken(Mistake),
}

impl ClusterSet {
    pub fn new(meta: Meta, spec: &ClusterSetSpec) -> Self {
        let members = match (spec.cluster_selector.selector_type, &spec.cluster_selector.label_selector) {
            (SetSelectorType::ExclusiveClusterSetLabel, _) => {
                Membership::Matching(Selector(vec![Requirement::equal(keys::CLUSTER_SET, meta.key.name.clone())]))
            }
            (SetSelectorType::LabelSelector, None) => Membership::Nobody,
            (SetSelectorType::LabelSelector, Some(selector)) => match Selector::from_labels(selector) {
                Ok(selector) => Membership::Matching(selector),
                Err(mistake) => Membership::Broken(mistake.within("spec.clusterSelector.labelSelector")),
            },
        };
        Self { meta, members }
    }

    /// A broken set has no known members: it only holds those that Placements have already selected.
    pub fn contains(&self, cluster: &Cluster) -> bool {
        matches!(&self.members, Membership::Matching(selector) if selector.matches(&cluster.labels))
    }
}

/// Lets its namespace use the set that has the binding's name.
#[derive(Clone, Debug, PartialEq)]
pub struct Binding {
    pub meta: Meta,
}
