//! Explanations, what-if and comparison, held against what the engine then does.

mod explain;
mod simulate;
mod switching;

use serde_json::{Value, json};

use super::hub::*;
use crate::engine::Engine;
use crate::engine::insight::Insight;
use crate::model::{Arrival, Key, Kind, Name, Update, Version};

fn leader(hub: &Hub) -> Insight {
    Insight::new(hub.engine.snapshot(), hub.now)
}

/// It has seen the same objects, and decided nothing.
fn standby(hub: &Hub) -> Insight {
    let mut engine = Engine::new(hub.settings.clone());
    hub.objects.values().for_each(|object| engine.apply(&Update::Applied(object.clone()), hub.now));
    for kind in Kind::ALL {
        engine.apply(&Update::Reached { kind, version: Version(0), by: Arrival::List }, hub.now);
    }
    Insight::new(engine.snapshot(), hub.now)
}

fn sites(numbers: &[usize]) -> Vec<Name> {
    numbers.iter().map(|&n| site(n).into()).collect()
}

/// The namespace `tenant` has the first two sites, and the Placement `own`.
fn with_tenant(hub: &mut Hub, spec: Value) -> Key {
    let own = Key::new("tenant", "own");
    hub.patch(Kind::ClusterSet, Key::new("", "few"), json!({}));
    hub.patch(Kind::Binding, Key::new("tenant", "few"), json!({}));
    (0..2).for_each(|n| hub.label(&site(n), json!({crate::api::keys::CLUSTER_SET: "few"})));
    hub.patch(Kind::Placement, own.clone(), json!({"spec": spec}));
    hub.settle();
    own
}
