//! Prints a plan.

use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::cli::output::Format;
use crate::manifests::{DecisionManifest, Id, ListManifest, Manifest};
use crate::model::{Decision, Kind, Placement};

/// How many clusters a row of the table names.
const NAMED: usize = 5;

type Planned = (Arc<Placement>, Vec<Arc<Decision>>);

#[derive(Serialize)]
#[serde(untagged)]
enum Item<'a> {
    Placement(serde_json::Value),
    Decision(DecisionManifest<'a>),
}

pub fn print(format: Format, plan: &[Planned], manifests: &FxHashMap<Id, &Manifest>) -> anyhow::Result<()> {
    let mut items = Vec::new();
    for (placement, slices) in plan {
        // As it was given, mistakes included, so that the output plans the same when it is read again.
        let given = manifests[&(Kind::Placement, placement.meta.key.clone())];
        let mut whole: serde_json::Value = serde_json::from_str(&given.json)?;
        whole["status"] = serde_json::to_value(&placement.status)?;
        items.push(Item::Placement(whole));
        items.extend(slices.iter().map(|slice| Item::Decision((&**slice).into())));
    }
    let named = if format == Format::Table { NAMED } else { usize::MAX };
    let header = ["NAMESPACE", "PLACEMENT", "SELECTED", "GROUPS", "STATUS", "CLUSTERS"];
    format.print(&ListManifest::from_iter(items), &header, plan.iter().map(|planned| row(planned, named)))
}

fn row((placement, slices): &Planned, named: usize) -> Vec<String> {
    let in_rollout_order = slices.iter().sorted_by_key(|slice| slice.group.index);
    let clusters =
        in_rollout_order.flat_map(|slice| slice.entries.iter()).map(|entry| &entry.cluster_name).collect_vec();
    let selected = match placement.spec.as_ref().ok().and_then(|spec| spec.number_of_clusters) {
        Some(wanted) => format!("{} of {wanted}", clusters.len()),
        None => clusters.len().to_string(),
    };
    let condition = |kind| placement.status.conditions.iter().find(|condition| condition.kind == kind);
    let misconfigured = condition("PlacementMisconfigured").filter(|condition| condition.status == "True");
    let status = match misconfigured.or(condition("PlacementSatisfied")) {
        _ if placement.meta.deleting => "Deleting",
        _ if placement.is_disabled() && !placement.is_handed_over() => "SchedulingDisabled",
        condition => condition.map_or("", |condition| &condition.reason),
    };
    let mut names = clusters.iter().take(named).join(", ");
    if clusters.len() > named {
        names += &format!(" and {} more", clusters.len() - named);
    }
    if clusters.is_empty() && misconfigured.is_none() {
        names = condition("PlacementSatisfied").map_or(String::new(), |why| format!("({})", why.message));
    }
    let groups = slices.iter().map(|slice| slice.group.index).unique().count();
    let key = &placement.meta.key;
    vec![key.namespace.to_string(), key.name.to_string(), selected, groups.to_string(), status.into(), names]
}
