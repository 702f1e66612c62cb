//! The writes, and their requests. Each is conditional on the state that it was decided on.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Map, Value, json};

use super::objects::{Kind, MANAGED_BY};
use super::owned_fields::KUEUE_MANAGER;
use super::workload::Workload;
use crate::api::Condition;
use crate::model::{HUB_NAME, Key, Meta, Name, Version};

pub struct Write {
    pub kind: Kind,
    pub key: Key,
    /// The object as it was seen, or `None` if it is to be made.
    base: Option<Meta>,
    action: Action,
}

enum Action {
    /// These fields, in an object labelled as the hub's.
    Set(Value),
    Delete,
    Condition(Condition),
    Advance(Arc<Workload>, Advance),
    /// Clears the nominations of a Workload that has no quota, and so cannot be in the middle of an admission.
    Withdraw(Arc<Workload>),
}

/// A change of a Workload's status.
pub(super) struct Advance {
    pub checks: Vec<CheckUpdate>,
    pub nominee: Option<Name>,
    pub at: Timestamp,
}

pub(super) struct CheckUpdate {
    pub name: Name,
    pub ready: bool,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Create,
    MergePatch,
    Apply,
    Delete,
}

pub struct Request {
    pub verb: Verb,
    pub path: String,
    pub manager: &'static str,
    pub body: Value,
}

impl Write {
    pub(super) fn set(kind: Kind, key: Key, base: Option<&Meta>, fields: Value) -> Self {
        Self { kind, key, base: base.cloned(), action: Action::Set(fields) }
    }

    pub(super) fn delete(kind: Kind, base: &Meta) -> Self {
        Self::change(kind, base, Action::Delete)
    }

    pub(super) fn condition(check: &Meta, condition: Condition) -> Self {
        Self::change(Kind::Check, check, Action::Condition(condition))
    }

    pub(super) fn advance(workload: &Arc<Workload>, advance: Advance) -> Self {
        Self::change(Kind::Workload, &workload.meta, Action::Advance(workload.clone(), advance))
    }

    pub(super) fn withdraw(workload: &Arc<Workload>) -> Self {
        Self::change(Kind::Workload, &workload.meta, Action::Withdraw(workload.clone()))
    }

    fn change(kind: Kind, base: &Meta, action: Action) -> Self {
        Self { kind, key: base.key.clone(), base: Some(base.clone()), action }
    }

    pub(super) fn base(&self) -> Option<Version> {
        self.base.as_ref().map(|base| base.version)
    }

    pub fn request(&self) -> Request {
        let collection = self.kind.path(&self.key.namespace);
        let path = format!("{collection}/{}", self.key.name);
        let seen = |base: &Meta| json!({"uid": base.uid, "resourceVersion": base.version.to_string()});
        let preconditions = self.base.as_ref().map_or_else(|| json!({}), seen);
        let object = |mut fields: Value| {
            fields["apiVersion"] = self.kind.api_version().into();
            fields["kind"] = self.kind.name().into();
            fields["metadata"] = preconditions.clone();
            fields["metadata"]["name"] = self.key.name.as_str().into();
            fields
        };
        let apply = |manager, status: Value| Request {
            verb: Verb::Apply,
            path: format!("{path}/status"),
            manager,
            body: object(Value::from_iter([("status", status)])),
        };
        match &self.action {
            Action::Set(fields) => {
                let mut body = object(fields.clone());
                body["metadata"]["labels"] = json!({MANAGED_BY: HUB_NAME});
                let (verb, path) =
                    if self.base.is_some() { (Verb::MergePatch, path) } else { (Verb::Create, collection) };
                Request { verb, path, manager: HUB_NAME, body }
            }
            Action::Delete => {
                Request { verb: Verb::Delete, path, manager: HUB_NAME, body: json!({"preconditions": preconditions}) }
            }
            Action::Condition(condition) => apply(HUB_NAME, json!({"conditions": [condition]})),
            Action::Advance(workload, advance) => {
                apply(if advance.nominee.is_some() { KUEUE_MANAGER } else { HUB_NAME }, advance.status(workload))
            }
            Action::Withdraw(workload) => apply(KUEUE_MANAGER, with_nominations(workload, &[])),
        }
    }
}

/// All that Kueue has applied, which an apply in its name must repeat, with these nominations.
fn with_nominations(workload: &Workload, clusters: &[Name]) -> Value {
    const FIELD: &str = "nominatedClusterNames";
    let applied = workload.applied_status.as_deref().expect("it is kept while the nominations may change");
    let mut status: Map<String, Value> = serde_json::from_str(applied).expect("it was written as a JSON object");
    status.remove(FIELD);
    status.extend((!clusters.is_empty()).then(|| (FIELD.into(), json!(clusters))));
    status.into()
}

impl Advance {
    fn status(&self, workload: &Workload) -> Value {
        let mut status = match &self.nominee {
            Some(nominee) => with_nominations(workload, &[&workload.nominated, std::slice::from_ref(nominee)].concat()),
            None => json!({}),
        };
        for CheckUpdate { name, ready, message } in &self.checks {
            let mut states = if let Value::Array(states) = status["admissionChecks"].take() { states } else { vec![] };
            let at = states.iter().position(|state| state["name"] == name.as_str()).unwrap_or_else(|| {
                states.push(json!({"name": name}));
                states.len() - 1
            });
            states[at]["state"] = if *ready { "Ready" } else { "Pending" }.into();
            states[at]["message"] = message.as_str().into();
            states[at]["lastTransitionTime"] = format!("{:.0}", self.at).into();
            status["admissionChecks"] = states.into();
        }
        status
    }
}
