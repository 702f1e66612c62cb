//! A Workload, as far as dispatching and the ledger need it.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::objects::Named;
use super::owned_fields::owned_status;
use crate::api::ObjectMeta;
use crate::model::{Meta, Name, Quantity, Resources};

const PRIORITY_CLASS_LABEL: &str = "kueue.x-k8s.io/priority-class";

pub struct Workload {
    pub meta: Meta,
    pub stage: Stage,
    pub created: Timestamp,
    pub priority: Option<i32>,
    pub priority_class: Option<Name>,
    pub local_queue: Name,
    pub cluster_queue: Name,
    pub checks: Vec<CheckState>,
    pub needs: Result<Needs, String>,
    pub nominated: Vec<Name>,
    /// The cluster that admitted it.
    pub cluster: Option<Name>,
    pub admitted: Option<Timestamp>,
    /// While its nominations may have to change: the part of the status that Kueue has applied, as JSON.
    pub applied_status: Option<Box<str>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Without quota.
    Queued,
    Reserved,
    /// Evicted, deactivated or being deleted, with its quota not yet released: its job may still run.
    Stopping,
    Finished,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct CheckState {
    pub name: Name,
    pub state: Name,
    pub message: Name,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Needs {
    pub requests: Resources,
    pub largest_pod: Resources,
    pub flavors: Vec<Name>,
    /// The requests that no container makes, such as what Kueue's resource transformations add.
    pub quota_only: Vec<Name>,
}

impl Workload {
    pub fn decode(json: &str) -> serde_json::Result<Self> {
        let Parts { mut metadata, spec, status } = serde_json::from_str(json)?;
        let holding = |kind: &str| status.conditions.iter().find(|it| it.kind == kind && it.status == "True");
        let holds = |kind| holding(kind).is_some();
        let stage = if holds("Finished") {
            Stage::Finished
        } else if !holds("QuotaReserved") || status.admission.is_none() {
            Stage::Queued
        } else if holds("Evicted") || spec.active == Some(false) || metadata.deletion_timestamp.is_some() {
            Stage::Stopping
        } else {
            Stage::Reserved
        };
        let awaits = stage == Stage::Reserved
            && status.cluster_name.is_none()
            && status.admission_checks.iter().any(CheckState::is_pending);
        // A queue that is put on hold takes back the quota, and leaves the nominations.
        let is_stale = stage == Stage::Queued && !status.nominated_cluster_names.is_empty();
        let applied_status = (awaits || is_stale).then(|| owned_status(json)).transpose()?;
        // Most Workloads of a hub are queued or done, and keep next to nothing.
        let has_quota = matches!(stage, Stage::Reserved | Stage::Stopping);
        let admission = status.admission.filter(|_| has_quota).unwrap_or_default();
        Ok(Self {
            meta: Meta::from(&metadata),
            stage,
            created: metadata.creation_timestamp.unwrap_or_default(),
            priority: spec.priority,
            priority_class: (spec.priority_class_ref.map(|class| class.name))
                .or_else(|| metadata.labels.remove(PRIORITY_CLASS_LABEL)),
            local_queue: spec.queue_name,
            needs: Needs::of(&admission.pod_set_assignments, &spec.pod_sets),
            cluster_queue: admission.cluster_queue,
            checks: if has_quota || is_stale { status.admission_checks } else { Vec::new() },
            nominated: status.nominated_cluster_names,
            cluster: status.cluster_name,
            admitted: holding("Admitted").and_then(|condition| condition.since),
            applied_status: applied_status.map(|status| status.to_string().into()),
        })
    }
}

impl CheckState {
    pub fn is_pending(&self) -> bool {
        self.state == "Pending"
    }

    pub fn is_ready(&self) -> bool {
        self.state == "Ready"
    }
}

impl Needs {
    fn of(assignments: &[Assignment<'_>], pod_sets: &[PodSet]) -> Result<Self, String> {
        let (mut requests, mut largest_pod) = (BTreeMap::<&Name, Quantity>::new(), BTreeMap::<&Name, Quantity>::new());
        for assignment in assignments {
            let pod_set = pod_sets.iter().find(|pod_set| pod_set.name == assignment.name);
            let count = assignment.count.or(pod_set.and_then(|pod_set| pod_set.count)).unwrap_or(1).max(1);
            for (resource, written) in &assignment.resource_usage {
                let amount = serde_json::from_str(written.get()).ok().filter(|it: &Quantity| it.signum() >= 0);
                let amount = amount.ok_or_else(|| {
                    format!("the pod set {} uses {written} of {resource}, which is no amount", assignment.name)
                })?;
                let total = requests.entry(resource).or_default();
                *total = total.saturating_add(amount);
                let largest = largest_pod.entry(resource).or_default();
                *largest = share(amount, count).max(*largest);
            }
        }
        let containers = pod_sets.iter().flat_map(|pod_set| {
            let pod = &pod_set.template.spec;
            pod.containers.iter().chain(&pod.init_containers)
        });
        let asked: BTreeSet<_> =
            containers.flat_map(|it| it.resources.requests.keys().chain(it.resources.limits.keys())).collect();
        let quota_only = requests.keys().filter(|resource| !asked.is_empty() && !asked.contains(*resource));
        let owned = |amounts: &BTreeMap<&Name, Quantity>| amounts.iter().map(|(&key, &it)| (key.clone(), it)).collect();
        Ok(Self {
            quota_only: quota_only.map(|&resource| resource.clone()).collect(),
            requests: owned(&requests),
            largest_pod: owned(&largest_pod),
            flavors: assignments.iter().flat_map(|it| it.flavors.values()).sorted().dedup().cloned().collect(),
        })
    }
}

/// One pod's part of `total`, to a thousandth.
fn share(total: Quantity, pods: u32) -> Quantity {
    format!("{:.3}", total.approximate() / f64::from(pods)).parse().unwrap_or(total)
}

#[derive(Deserialize)]
struct Parts<'a> {
    metadata: ObjectMeta,
    #[serde(default)]
    spec: Spec,
    #[serde(default, borrow)]
    status: Status<'a>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Spec {
    queue_name: Name,
    priority: Option<i32>,
    priority_class_ref: Option<Named>,
    active: Option<bool>,
    pod_sets: Vec<PodSet>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PodSet {
    name: Name,
    count: Option<u32>,
    template: Template,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Template {
    spec: Pod,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Pod {
    containers: Vec<Container>,
    init_containers: Vec<Container>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Container {
    resources: ContainerResources,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ContainerResources {
    requests: BTreeMap<Name, IgnoredAny>,
    limits: BTreeMap<Name, IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Status<'a> {
    conditions: Vec<Condition>,
    #[serde(borrow)]
    admission: Option<Admission<'a>>,
    admission_checks: Vec<CheckState>,
    nominated_cluster_names: Vec<Name>,
    cluster_name: Option<Name>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Condition {
    #[serde(rename = "type")]
    kind: Name,
    status: Name,
    #[serde(rename = "lastTransitionTime")]
    since: Option<Timestamp>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Admission<'a> {
    cluster_queue: Name,
    #[serde(borrow)]
    pod_set_assignments: Vec<Assignment<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Assignment<'a> {
    name: Name,
    count: Option<u32>,
    flavors: BTreeMap<Name, Name>,
    #[serde(borrow)]
    resource_usage: BTreeMap<Name, &'a RawValue>,
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::model::parse_resources;

    fn needs(assignments: Value) -> Result<Needs, String> {
        let container = json!({"resources": {"limits": {"nvidia.com/gpu": 2}, "requests": {"cpu": "1"}}});
        let workload = json!({
            "metadata": {"name": "job"},
            "spec": {"podSets": [{"name": "workers", "count": 3, "template": {"spec": {"containers": [container]}}}]},
            "status": {
                "conditions": [{"type": "QuotaReserved", "status": "True"}],
                "admission": {"podSetAssignments": assignments},
            },
        });
        Workload::decode(&workload.to_string()).unwrap().needs
    }

    #[test]
    fn needs_are_summed_over_pod_sets_and_divided_among_pods() {
        let needs = needs(json!([
            {"name": "driver", "count": 1, "resourceUsage": {"cpu": "1500m", "example.com/credits": "9"}},
            {"name": "workers", "resourceUsage": {"cpu": 3, "nvidia.com/gpu": "6"}},
        ]))
        .unwrap();
        assert_eq!(needs.requests, parse_resources("cpu=4.5,nvidia.com/gpu=6,example.com/credits=9").unwrap());
        assert_eq!(needs.largest_pod, parse_resources("cpu=1.5,nvidia.com/gpu=2,example.com/credits=9").unwrap());
        assert_eq!(needs.quota_only, ["example.com/credits"]);
    }

    #[test]
    fn a_bad_amount_is_named() {
        for amount in ["lots", "-1"] {
            let problem = needs(json!([{"name": "workers", "resourceUsage": {"cpu": amount}}])).unwrap_err();
            assert_eq!(problem, format!("the pod set workers uses \"{amount}\" of cpu, which is no amount"));
        }
    }
}
