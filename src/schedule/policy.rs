//! A Placement, validated and compiled: done once for each generation.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};

use super::filters::{ClusterSelector, PREDICATE, Predicates, TAINT_TOLERATION, Tolerations};
use super::prioritizers::{AddOn, BALANCE, SPREAD, STEADY};
use super::spread::Spread;
use super::{CAPACITY, Expressions, Filter, Needs, Plugins, Prioritizer, Profile};
use crate::api::{self, CountOrPercent, ScoreType, SortBy, keys};
use crate::fleet::Fact;
use crate::model::{Cluster, Mistake, Name, Placement, is_label_value, unknown};

pub struct Policy {
    pub sets: Vec<Name>,
    /// `None` takes every match.
    pub wanted: Option<usize>,
    pub predicates: Predicates,
    /// Later predicates fill only what earlier ones cannot.
    pub fallback: bool,
    pub tolerations: Tolerations,
    pub needs: Option<Arc<Needs>>,
    /// The filters of the Placement's profile, and last that of its needs.
    pub filters: Vec<(Name, Arc<dyn Filter>)>,
    /// Without `Spread`, and without those of weight 0.
    pub prioritizers: Vec<Weighted>,
    pub(super) spread: Option<Spread>,
    pub grouping: Grouping,
    /// With `sortBy: Score`, the least time between two writes that change only scores or order.
    pub score_rate_limit: Option<SignedDuration>,
    /// The eviction brake lets go of the taints added up to this time.
    pub released_until: Option<Timestamp>,
    pub reads: Vec<Fact>,
}

pub struct Weighted {
    pub name: Name,
    pub weight: i64,
    pub prioritizer: Arc<dyn Prioritizer>,
}

pub struct Grouping {
    pub named: Vec<(Name, ClusterSelector)>,
    limit: GroupLimit,
}

enum GroupLimit {
    Count(usize),
    Percent(f64),
}

impl Policy {
    pub fn compile(placement: &Placement, plugins: &Plugins, expressions: &mut Expressions) -> Result<Self, Mistake> {
        if !is_label_value(&placement.meta.key.name) {
            let problem = "a Placement's name is a label on its decisions, so it can have at most 63 characters";
            return Err(Mistake::new("metadata.name", problem));
        }
        let spec = placement.spec.as_ref().map_err(Mistake::clone)?;
        let profile = plugins.profile_of(placement)?;
        let wanted = spec.number_of_clusters.map(usize::try_from).transpose();
        let needs = Needs::of(placement)?.map(Arc::new);
        let (prioritizers, spread_weight) =
            weigh(&spec.prioritizer_policy, profile, plugins, placement, needs.as_ref())?;
        let filters = profile
            .filters
            .iter()
            .filter_map(|name| plugins.filter(name, placement).map(|filter| Some((name.clone(), filter?))).transpose());
        let mut policy = Self {
            sets: spec.cluster_sets.clone(),
            wanted: wanted.map_err(|_| Mistake::new("spec.numberOfClusters", "it cannot be negative"))?,
            predicates: Predicates::compile(&spec.predicates, expressions)?,
            fallback: fallback(placement)?,
            tolerations: Tolerations::compile(&spec.tolerations)?,
            filters: filters
                .chain(needs.iter().map(|needs| Ok((CAPACITY.into(), needs.clone() as _))))
                .try_collect()?,
            needs,
            prioritizers,
            spread: Spread::compile(&spec.spread_policy.spread_constraints, spread_weight)?,
            grouping: Grouping::compile(&spec.decision_strategy.group_strategy)
                .map_err(|mistake| mistake.within("spec.decisionStrategy.groupStrategy"))?,
            score_rate_limit: (spec.sort_by == SortBy::Score).then(|| score_rate_limit(spec)).transpose()?,
            released_until: released_until(placement)?,
            reads: Vec::new(),
        };
        policy.reads = policy.facts_read();
        Ok(policy)
    }

    /// Every filter, in the order in which they apply.
    pub fn all_filters(&self) -> impl Iterator<Item = (&str, &dyn Filter)> {
        let always: [(&str, &dyn Filter); 2] = [(PREDICATE, &self.predicates), (TAINT_TOLERATION, &self.tolerations)];
        always.into_iter().chain(self.filters.iter().map(|(name, filter)| (name.as_str(), &**filter)))
    }

    /// Whether scores can make a difference.
    pub fn ranks(&self) -> bool {
        self.wanted.is_some() || self.score_rate_limit.is_some() || self.spread.as_ref().is_some_and(Spread::is_hard)
    }

    /// With a negative Steady weight, the Placement asks to move each time.
    pub(super) fn is_restless(&self) -> bool {
        self.prioritizers.iter().any(|each| each.name == STEADY && each.weight < 0)
    }

    fn facts_read(&self) -> Vec<Fact> {
        let mut reads: Vec<_> = self.all_filters().flat_map(|(_, filter)| filter.reads()).collect();
        reads.extend(self.grouping.named.iter().flat_map(|(_, selector)| selector.reads()));
        if self.ranks() {
            reads.extend(self.prioritizers.iter().flat_map(|each| each.prioritizer.reads()));
            reads.extend(self.spread.iter().flat_map(Spread::reads));
        }
        reads.into_iter().sorted().dedup().collect()
    }
}

/// The prioritizers that run, and the weight of `Spread`.
fn weigh(
    policy: &api::PrioritizerPolicy,
    profile: &Profile,
    plugins: &Plugins,
    placement: &Placement,
    needs: Option<&Arc<Needs>>,
) -> Result<(Vec<Weighted>, i64), Mistake> {
    // Each weight comes with the field to blame if its name is unknown.
    let mut built_in: BTreeMap<&Name, (i32, String)> = match policy.mode.as_deref() {
        None | Some("" | "Additive") => {
            profile.weights.iter().map(|(name, &weight)| (name, (weight, format!("the profile's {name}")))).collect()
        }
        Some("Exact") => BTreeMap::new(),
        Some(mode) => {
            return Err(Mistake::new("spec.prioritizerPolicy.mode", unknown("mode", mode, ["Additive", "Exact"])));
        }
    };
    // Capacity knows what Balance only guesses at, and packing wants the opposite of it.
    let capacity = Name::new_static(CAPACITY);
    if needs.is_some() && policy.mode.as_deref() != Some("Exact") {
        built_in.remove(&Name::new_static(BALANCE));
        built_in.entry(&capacity).or_insert((1, String::new()));
    }
    let mut weighted = Vec::new();
    for (index, api::PrioritizerConfig { score_coordinate, weight }) in policy.configurations.iter().enumerate() {
        let field = format!("spec.prioritizerPolicy.configurations[{index}].scoreCoordinate");
        match (score_coordinate.kind, &score_coordinate.add_on, weight.unwrap_or(1)) {
            (ScoreType::BuiltIn, _, weight) => {
                _ = built_in.insert(&score_coordinate.built_in, (weight, field + ".builtIn"))
            }
            (ScoreType::AddOn, _, 0) => {}
            (ScoreType::AddOn, None, _) => return Err(Mistake::new(field, "the type AddOn needs addOn")),
            (ScoreType::AddOn, Some(score), weight) => weighted.push(Weighted {
                name: format!("AddOn/{}/{}", score.resource_name, score.score_name).into(),
                weight: weight.into(),
                prioritizer: Arc::new(AddOn(score.clone())),
            }),
        }
    }
    let spread = built_in.remove(&Name::new_static(SPREAD)).map_or(0, |(weight, _)| weight.into());
    for (name, (weight, field)) in built_in.into_iter().filter(|(_, (weight, _))| *weight != 0) {
        let prioritizer = match needs {
            Some(needs) if name == CAPACITY => needs.clone(),
            None if name == CAPACITY => continue,
            _ => plugins.prioritizer(name, placement).map_err(|problem| Mistake::new(field, problem))?,
        };
        weighted.push(Weighted { name: name.clone(), weight: weight.into(), prioritizer });
    }
    Ok((weighted, spread))
}

fn fallback(placement: &Placement) -> Result<bool, Mistake> {
    match placement.annotations.get(keys::FALLBACK).map(Name::as_str) {
        None | Some("none") => Ok(false),
        Some("ordered") => Ok(true),
        Some(other) => Err(Mistake::annotation(keys::FALLBACK, unknown("value", other, ["ordered", "none"]))),
    }
}

fn released_until(placement: &Placement) -> Result<Option<Timestamp>, Mistake> {
    let parse = |text: &Name| {
        let problem = || format!("{text:?} is not a time such as 2027-01-31T09:00:00Z");
        text.parse().map_err(|_| Mistake::annotation(keys::RELEASE_EVICTIONS, problem()))
    };
    placement.annotations.get(keys::RELEASE_EVICTIONS).map(parse).transpose()
}

fn score_rate_limit(spec: &api::PlacementSpec) -> Result<SignedDuration, Mistake> {
    let text = spec.score_rate_limit.as_deref().unwrap_or("1m");
    let problem = || Mistake::new("spec.scoreRateLimit", format!("{text:?} is not a duration such as 30s, 5m or 1h"));
    text.parse().ok().filter(|limit: &SignedDuration| !limit.is_negative()).ok_or_else(problem)
}

impl Grouping {
    fn compile(strategy: &api::GroupStrategy) -> Result<Self, Mistake> {
        let named = strategy.decision_groups.iter().enumerate().map(|(index, group)| {
            let api::GroupClusterSelector { label_selector, claim_selector } = &group.group_cluster_selector;
            ClusterSelector::compile(label_selector, claim_selector)
                .map(|selector| (group.group_name.clone(), selector))
                .map_err(|mistake| mistake.within(format!("decisionGroups[{index}].groupClusterSelector")))
        });
        let limit = match &strategy.clusters_per_decision_group {
            None => GroupLimit::Count(0),
            Some(CountOrPercent::Count(count)) => GroupLimit::Count(usize::try_from(*count).unwrap_or(0)),
            Some(CountOrPercent::Text(text)) => match text.strip_suffix('%') {
                Some(percent) => percent.parse().ok().map(GroupLimit::Percent),
                None => text.parse().ok().map(GroupLimit::Count),
            }
            .ok_or_else(|| Mistake::new("clustersPerDecisionGroup", format!("{text:?} is no count or percentage")))?,
        };
        Ok(Self { named: named.try_collect()?, limit })
    }

    /// The most clusters in one group, out of `selected`. As in OCM, a limit under 1 is none.
    pub fn limit(&self, selected: u64) -> usize {
        let limit = match self.limit {
            GroupLimit::Count(count) => count,
            GroupLimit::Percent(percent) => (percent / 100.0 * selected as f64).ceil() as usize,
        };
        if limit == 0 { usize::MAX } else { limit }
    }

    /// The index of the first named group that takes the cluster, or the number of named groups for the rest.
    pub fn position(&self, cluster: &Cluster) -> usize {
        self.named.iter().position(|(_, selector)| selector.matches(cluster)).unwrap_or(self.named.len())
    }
}
