//! Turns each Placement that an AdmissionCheck names into a MultiKueueConfig, and the check's `Active` condition.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use jiff::Timestamp;
use serde_json::json;

use super::cache::Cache;
use super::objects::{ACTIVE, Check, MANAGED_BY, Stored};
use super::occupancy::Occupancy;
use super::outbox::Outbox;
use super::{Kind, MOST_CLUSTERS, Write};
use crate::api::Condition;
use crate::engine::Engine;
use crate::model::{Authority, HUB_NAME, Key, Name, PlacementRef};
use crate::text::shortened;

const LONGEST_MESSAGE: usize = 4_096;

/// Where the Workloads of one of the hub's configs may go.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Route {
    pub placement: Option<PlacementRef>,
    /// The listed clusters that are selected, the best first.
    pub open: Vec<Name>,
}

#[derive(Default, PartialEq)]
pub(super) struct Routes {
    pub by_config: BTreeMap<Name, Route>,
    pub active_checks: BTreeSet<Name>,
}

/// What a config lists, as those that are selected and those that are not.
///
/// Kueue takes a cluster that leaves the list for lost, and starts its jobs elsewhere without stopping them. So the
/// `busy` ones stay, and the best of the rest get the places that are left.
fn list(ranked: &[Name], busy: &[&Name]) -> (Vec<Name>, Vec<Name>) {
    let mut places = MOST_CLUSTERS.saturating_sub(busy.len());
    let stays = |name: &&Name| busy.contains(name) || places.checked_sub(1).map(|left| places = left).is_some();
    let open: Vec<_> = ranked.iter().filter(stays).cloned().collect();
    let draining = busy.iter().filter(|name| !open.contains(name)).map(|&name| name.clone()).collect();
    (open, draining)
}

/// Why a check is active or is not: a reason and a message.
type Verdict = (&'static str, String);

pub(super) struct Listing<'a> {
    pub namespace: &'a Name,
    pub authority: Authority,
    pub cache: &'a Cache,
    pub occupancy: &'a Occupancy,
    pub engine: &'a Engine,
    pub now: Timestamp,
}

impl Listing<'_> {
    pub fn reconcile(&self, before: &Routes, outbox: &mut Outbox) -> Routes {
        let ours = self.cache.configs.iter().filter(|(_, config)| config.ours);
        let mut wanted: BTreeMap<&Name, Vec<&Stored<Check>>> = ours.map(|(name, _)| (name, Vec::new())).collect();
        for check in self.cache.checks.values().filter(|check| !check.meta.deleting) {
            match check.spec.placement().filter(|named| self.may_answer(named.as_ref().ok().copied())) {
                Some(Ok(placement)) => wanted.entry(placement).or_default().push(check),
                Some(Err(problem)) => self.mark(check, ("BadParameters", problem), outbox),
                None => {}
            }
        }
        let mut routes = Routes::default();
        for (name, checks) in wanted {
            let key = Key::new(self.namespace.clone(), name.clone());
            let verdict = if self.cache.configs.get(name).is_some_and(|config| !config.ours) {
                let advice = format!("Delete it, or label it {MANAGED_BY}={HUB_NAME} to hand it over");
                ("ConfigNotOwned", format!("The MultiKueueConfig {name} belongs to someone else. {advice}"))
            } else {
                let ranked = checks.first().and_then(|_| self.engine.ranked_selection(&key, self.now));
                let (mut open, draining) = list(ranked.as_deref().unwrap_or_default(), &self.busy(name));
                let verdict = self.judge(&key, ranked.as_deref(), &open, &draining);
                if outbox.has(Kind::Config, &Key::new("", name.clone())) {
                    // The write that is under way may take out a cluster that is wanted again by now.
                    open.retain(|cluster| before.by_config.get(name).is_some_and(|it| it.open.contains(cluster)));
                } else {
                    self.write_config(name, [open.clone(), draining].concat(), outbox);
                }
                let placement = self.engine.placement(&key).map(|view| view.placement().reference());
                routes.by_config.insert(name.clone(), Route { placement, open });
                verdict
            };
            for check in checks {
                let (reason, mut message) = verdict.clone();
                if reason == ACTIVE {
                    if !self.cache.configs.contains_key(name) {
                        // The condition follows once the config is there.
                        continue;
                    }
                    routes.active_checks.insert(check.meta.key.name.clone());
                    message.extend(self.bypassing_queues(&check.meta.key.name, name));
                }
                self.mark(check, (reason, message), outbox);
            }
        }
        routes
    }

    /// Beside OCM's controller its add-on may be running too, so a shadow keeps to what it has been handed.
    fn may_answer(&self, placement: Option<&Name>) -> bool {
        let is_handed_over = |name: &Name| {
            let placement = self.engine.placement(&Key::new(self.namespace.clone(), name.clone()));
            self.cache.configs.get(name).is_some_and(|config| config.ours)
                || placement.is_some_and(|view| view.placement().is_handed_over())
        };
        self.authority == Authority::Everything || placement.is_some_and(is_handed_over)
    }

    /// The listed clusters on which a Workload of this config runs, or may be starting.
    fn busy(&self, config: &Name) -> Vec<&Name> {
        let checks = self.cache.checks.iter().filter(|(_, check)| {
            check.spec.config() == Some(config) || check.spec.placement().is_some_and(|named| named == Ok(config))
        });
        let checks = checks.map(|(name, _)| name).collect_vec();
        let listed = self.cache.configs.get(config).into_iter().flat_map(|config| &config.spec.clusters);
        // With its checks deleted, any Workload may be one of this config.
        let ours = |check: &Name| checks.is_empty() || checks.contains(&check);
        listed.filter(|cluster| self.occupancy.checks_on(cluster).any(ours)).collect()
    }

    fn write_config(&self, name: &Name, clusters: Vec<Name>, outbox: &mut Outbox) {
        match self.cache.configs.get(name) {
            Some(config) if config.spec.clusters == clusters || config.meta.deleting => {}
            // Kueue takes no empty list.
            Some(config) if clusters.is_empty() => outbox.push(Write::delete(Kind::Config, &config.meta)),
            None if clusters.is_empty() => {}
            config => {
                let (key, fields) = (Key::new("", name.clone()), json!({"spec": {"clusters": clusters}}));
                outbox.push(Write::set(Kind::Config, key, config.map(|config| &config.meta), fields));
            }
        }
    }

    fn judge(&self, placement: &Key, ranked: Option<&[Name]>, open: &[Name], draining: &[Name]) -> Verdict {
        let mistake = self.engine.placement(placement).and_then(|view| view.mistake());
        let (reason, mut message) = match ranked {
            None => ("PlacementNotFound", format!("There is no Placement {placement}")),
            Some([]) => ("NoClustersAvailable", format!("The Placement {placement} selects no cluster")),
            Some(ranked) => {
                let (name, listed, selected) = (&placement.name, open.len(), ranked.len());
                (ACTIVE, format!("The MultiKueueConfig {name} lists {listed} of the {selected} selected clusters"))
            }
        };
        message.extend(mistake.map(|mistake| format!(". The Placement is misconfigured: {mistake}")));
        let unconnected = open.iter().filter(|cluster| !self.cache.is_connected(cluster)).join(", ");
        for (what, clusters) in
            [("Listed until their jobs end", draining.join(", ")), ("Without an active MultiKueueCluster", unconnected)]
        {
            message.extend((!clusters.is_empty()).then(|| format!(". {what}: {clusters}")));
        }
        (reason, message)
    }

    /// Points out each queue that has this check and yet sends its jobs by another config.
    fn bypassing_queues(&self, check: &Name, config: &Name) -> impl Iterator<Item = String> {
        let served = self.cache.cluster_queues.iter().filter(move |(_, queue)| queue.spec.checks().contains(check));
        served.filter_map(move |(name, queue)| {
            let used = queue.spec.checks().find_map(|check| self.cache.checks.get(check)?.spec.config())?;
            (used != config).then(|| format!(". The ClusterQueue {name} uses the MultiKueueConfig {used} instead"))
        })
    }

    fn mark(&self, check: &Stored<Check>, (reason, message): Verdict, outbox: &mut Outbox) {
        let status = Name::new_static(if reason == ACTIVE { "True" } else { "False" });
        let unchanged = check.active.as_ref().filter(|before| before.status == status);
        let now = Timestamp::from_second(self.now.as_second()).unwrap_or(self.now);
        let condition = Condition {
            kind: ACTIVE.into(),
            last_transition_time: unchanged.map_or(now, |before| before.last_transition_time),
            status,
            reason: reason.into(),
            message: shortened(message, LONGEST_MESSAGE),
            observed_generation: Some(check.generation),
        };
        if check.active.as_ref() != Some(&condition) {
            outbox.push(Write::condition(&check.meta, condition));
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::subsequence;

    use super::*;

    fn some_clusters(most: usize) -> impl Strategy<Value = Vec<Name>> {
        subsequence((0..40).map(|n| Name::from(format!("c{n}"))).collect_vec(), 0..=most).prop_shuffle()
    }

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn busy_clusters_stay_and_the_best_fill_the_rest(ranked in some_clusters(40), busy in some_clusters(20)) {
            let (open, draining) = list(&ranked, &busy.iter().collect_vec());
            let listed = [open.clone(), draining.clone()].concat();
            prop_assert!(listed.iter().all_unique() && busy.iter().all(|name| listed.contains(name)));
            prop_assert_eq!(listed.len(), ranked.iter().chain(&busy).unique().count().min(MOST_CLUSTERS));
            prop_assert!(draining.iter().all(|name| !ranked.contains(name)));
            prop_assert!(open.iter().map(|name| ranked.iter().position(|it| it == name).unwrap()).is_sorted());
            let idle = |names: &[Name]| names.iter().filter(|name| !busy.contains(name)).cloned().collect_vec();
            prop_assert!(idle(&ranked).starts_with(&idle(&open)));
        }
    }
}
