//! Picks the next cluster for a Workload.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::cache::Cache;
use super::workload::Needs;
use crate::engine::Engine;
use crate::fleet::{Shortage, allocatable};
use crate::model::{Cluster, Name, Resources};

#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum Obstacle {
    #[error("it has no active MultiKueueCluster")]
    NotConnected,
    #[error("the flavor needs {key}={wanted}, and it has {found}")]
    Hardware { key: Name, wanted: Name, found: Name },
    #[error(transparent)]
    Full(Shortage),
}

/// How well a cluster is known to suit, the best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fit {
    Sure,
    HardwareUnknown,
    /// Kueue hands over the Workloads of every queue, so these must go somewhere too.
    Unmanaged,
}

impl Fit {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Sure => "it is the best cluster with room",
            Self::HardwareUnknown => "it is the best cluster with room, though no label of it confirms the flavor",
            Self::Unmanaged => "it is next in the config; it is no ManagedCluster, so its room is unknown",
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Choice {
    pub nominee: Option<(Name, Fit)>,
    pub passed_over: BTreeMap<Name, Obstacle>,
}

pub(super) struct Chooser<'a> {
    pub cache: &'a Cache,
    pub engine: &'a Engine,
    pub now: Timestamp,
}

impl Chooser<'_> {
    /// The first of the `candidates` that fit best.
    pub fn choose(&self, needs: &Needs, candidates: &[&Name]) -> Choice {
        let fleet = self.engine.fleet();
        let managed = |name: &str| fleet.candidate(fleet.id(name)?);
        // What only the quota counts, and no cluster has, would never fit.
        let is_real = |resource: &Name| {
            let has_some = |name: &&Name| managed(name).is_some_and(|it| allocatable(it, resource).signum() > 0);
            !needs.quota_only.contains(resource) || candidates.iter().any(has_some)
        };
        let requests: Resources =
            needs.requests.iter().filter(|(name, _)| is_real(name)).map(|(name, &it)| (name.clone(), it)).collect();
        let fit = |name: &Name| {
            if !self.cache.is_connected(name) {
                return Err(Obstacle::NotConnected);
            }
            let Some(candidate) = managed(name) else { return Ok(Fit::Unmanaged) };
            let fit = self.hardware(needs, candidate.cluster)?;
            let room = self.engine.ledger().fit(None, candidate, &requests, &needs.largest_pod, self.now);
            room.map(|()| fit).map_err(Obstacle::Full)
        };
        let mut choice = Choice::default();
        for &name in candidates {
            match fit(name) {
                Ok(fit) if choice.nominee.as_ref().is_some_and(|(_, best)| *best <= fit) => {}
                Ok(fit) => choice.nominee = Some((name.clone(), fit)),
                Err(obstacle) => _ = choice.passed_over.insert(name.clone(), obstacle),
            }
            if matches!(choice.nominee, Some((_, Fit::Sure))) {
                break;
            }
        }
        choice
    }

    /// Compares the flavors' node labels with the cluster's labels and claims.
    fn hardware(&self, needs: &Needs, cluster: &Cluster) -> Result<Fit, Obstacle> {
        let flavors = needs.flavors.iter().filter_map(|name| self.cache.flavors.get(name));
        flavors.flat_map(|flavor| flavor.spec.node_labels.iter()).try_fold(
            Fit::Sure,
            |fit, (key, wanted)| match cluster.labels.get(key).or_else(|| cluster.claims.get(key)) {
                None => Ok(Fit::HardwareUnknown),
                Some(found) if found == wanted => Ok(fit),
                Some(found) => {
                    Err(Obstacle::Hardware { key: key.clone(), wanted: wanted.clone(), found: found.clone() })
                }
            },
        )
    }
}
