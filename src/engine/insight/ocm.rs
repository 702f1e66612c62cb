//! OCM's controller, played by a copy of the engine: each Placement is rewritten to ask for only what OCM does.

use std::sync::Arc;

use super::rehearsal::Rehearsal;
use super::{Insight, Result};
use crate::api::{PlacementSpec, ScoreType, SortBy, SpreadPolicy, Toleration, keys};
use crate::engine::Settings;
use crate::engine::record::{Duty, Slot};
use crate::fleet::Clusters;
use crate::model::{HUB_NAME, Placement, TaintEffect};
use crate::schedule::{Brake, Plugins};

const OCM_PRIORITIZERS: [&str; 4] = ["Balance", "Steady", "ResourceAllocatableCPU", "ResourceAllocatableMemory"];

pub(super) struct Ocm(pub Insight);

pub(super) struct Answer {
    /// Its target is OCM's layout. If it differs only through Balance, it is that of the selection that stands.
    pub rehearsal: Rehearsal,
    /// Why OCM takes the Placement for misconfigured, and so empties it.
    pub refusal: Option<String>,
}

impl Ocm {
    pub fn new(mut insight: Insight) -> Self {
        insight.engine.settings = Arc::new(Settings { eviction_brake: false, ..Settings::new(Plugins::built_in()) });
        insight.engine.brake = Brake::default();
        Self(insight)
    }

    /// `None` if OCM would leave the Placement as it is, as it does while one of its sets is broken.
    pub fn answer(&mut self, slot: Slot) -> Result<Option<Answer>> {
        let engine = &mut self.0.engine;
        let given = engine.records[slot].placement.as_ref().expect("a duty has a Placement").object.clone();
        let mut replace = |spec| {
            engine.set_placement(&given.meta.key, Some(with_spec(&given, spec).into()));
            engine.records[slot].placement.as_ref()?.policy.as_ref().err().map(ToString::to_string)
        };
        let refusal =
            replace(given.spec.clone().map(as_ocm_reads_it)).or_else(|| unknown_to_ocm(given.spec.as_ref().ok()?));
        if refusal.is_some() {
            replace(Ok(PlacementSpec { number_of_clusters: Some(0), ..PlacementSpec::default() }));
        }

        // With no layout to stay close to, the engine makes OCM's.
        let observed = std::mem::take(&mut engine.records[slot].observed);
        engine.records[slot].duty = Some(Duty::default());
        let mut rehearsal = self.0.rehearse(slot)?;
        let engine = &mut self.0.engine;
        if let Some(standing) = &rehearsal.but_for_balance {
            let policy = engine.records[slot].policy().map(Arc::as_ref);
            rehearsal.decided.target = engine.arrange(slot, policy, standing, self.0.now).target;
            rehearsal.decided.outcome = standing.clone();
        }
        engine.records[slot].observed = observed;
        Ok(rehearsal.decided.misconfigured.is_none().then_some(Answer { rehearsal, refusal }))
    }
}

fn with_spec(placement: &Placement, spec: std::result::Result<PlacementSpec, crate::model::Mistake>) -> Placement {
    let read = placement.annotations.iter().filter(|(key, _)| !key.starts_with(HUB_NAME) || *key == keys::SCHEDULER);
    Placement {
        annotations: read.map(|(key, value)| (key.clone(), value.clone())).collect(),
        spec,
        ..placement.clone()
    }
}

fn as_ocm_reads_it(mut spec: PlacementSpec) -> PlacementSpec {
    let effect = Some(TaintEffect::PreferNoSelect);
    spec.tolerations.push(Toleration { operator: "Exists".into(), effect, ..Toleration::default() });
    PlacementSpec { spread_policy: SpreadPolicy::default(), sort_by: SortBy::ClusterName, ..spec }
}

/// What this hub accepts in a spec, and OCM does not.
fn unknown_to_ocm(spec: &PlacementSpec) -> Option<String> {
    let running = spec.prioritizer_policy.configurations.iter().filter(|each| each.weight != Some(0));
    let mut built_in = running.map(|each| &each.score_coordinate).filter(|it| it.kind == ScoreType::BuiltIn);
    if let Some(unknown) = built_in.find(|it| !OCM_PRIORITIZERS.contains(&it.built_in.as_str())) {
        return Some(format!("OCM has no prioritizer {}", unknown.built_in));
    }
    let mut sources = spec.predicates.iter().flat_map(|it| &it.required_cluster_selector.cel_selector.cel_expressions);
    sources.any(|source| normalises_semver(source)).then(|| "OCM's semver and isSemver take one argument".into())
}

fn normalises_semver(source: &str) -> bool {
    source.split("emver(").skip(1).any(|arguments| {
        let mut depth = 0;
        let end_of_first = arguments.chars().find(|c| {
            depth += i32::from(matches!(c, '(' | '[' | '{')) - i32::from(matches!(c, ')' | ']' | '}'));
            depth < 0 || (depth == 0 && *c == ',')
        });
        end_of_first == Some(',')
    })
}

impl Insight {
    /// The rules of this hub that OCM lacks and that bear on the Placement, given the clusters that are in dispute.
    pub(super) fn rules_beyond_ocm(&self, slot: Slot, held: &Clusters, disputed: &Clusters) -> Vec<String> {
        let (record, fleet) = (&self.engine.records[slot], &self.engine.fleet);
        let Some((policy, compiled)) = record.policy().zip(record.placement.as_ref()) else {
            return vec!["holding still while misconfigured".into()];
        };
        let spreads = compiled.object.spec.as_ref().is_ok_and(|spec| !spec.spread_policy.spread_constraints.is_empty());
        let disputed = disputed & super::sight::bound(fleet, &record.key.namespace);
        let mut taints = fleet.candidates(&disputed).flat_map(|candidate| &candidate.cluster.taints);
        let rules = [
            (!held.is_empty(), "the eviction brake"),
            (spreads, "spreadPolicy"),
            (policy.fallback, "fallback"),
            (taints.any(|taint| taint.effect == TaintEffect::PreferNoSelect), "PreferNoSelect"),
            (policy.score_rate_limit.is_some(), "sortBy: Score"),
            (compiled.object.annotations.get(keys::PROFILE).is_some(), "its profile"),
        ];
        let built_in = rules.into_iter().filter(|&(applies, _)| applies).map(|(_, rule)| rule.to_owned());
        built_in.chain(policy.filters.iter().map(|(name, _)| format!("the filter {name}"))).collect()
    }
}
