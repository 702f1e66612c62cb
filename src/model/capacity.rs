//! Amounts of resources: what a Placement needs, what a spoke has free, and what it is asked to add.

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Name, NameMap, Placement, Quantity, is_label_key};

/// The annotations of capacity.
pub mod capacity_keys {
    /// On a Placement: what it needs on each selected cluster, such as `nvidia.com/gpu=4,cpu=16`.
    pub const REQUESTS: &str = "placement-hub/requests";
    /// On a Placement: how much of that must be free on one node.
    pub const LARGEST_POD: &str = "placement-hub/largest-pod";
    /// On a Placement: `pack` or `spread`.
    pub const PACKING: &str = "placement-hub/packing";
    /// On the AddOnPlacementScore [`super::CAPACITY_REPORT`]: a [`super::CapacityReport`] as JSON.
    pub const REPORT: &str = "placement-hub/capacity-report";
}

/// The name of the AddOnPlacementScore that carries a spoke's report from the replica that took it to the leader.
pub const CAPACITY_REPORT: &str = "placement-hub-capacity";
/// How long a report counts.
pub const REPORT_LIFETIME: SignedDuration = SignedDuration::from_mins(3);
/// The condition in which a Placement publishes its [`Expansion`].
pub const EXPANSION_REQUESTED: &str = "ExpansionRequested";

const MOST_RESOURCES: usize = 32;

pub type Resources = NameMap<Quantity>;

/// Reads a list such as `nvidia.com/gpu=4,cpu=16`.
pub fn parse_resources(text: &str) -> Result<Resources, String> {
    let terms = text.split([',', '\n']).map(str::trim).filter(|term| !term.is_empty());
    let amounts: Vec<_> = terms.take(MOST_RESOURCES + 1).map(parse_amount).try_collect()?;
    if amounts.len() > MOST_RESOURCES {
        return Err(format!("more than {MOST_RESOURCES} resources"));
    }
    match amounts.iter().map(|(name, _)| name).duplicates().next() {
        Some(name) => Err(format!("{name} is listed twice")),
        None => Ok(amounts.into_iter().collect()),
    }
}

fn parse_amount(term: &str) -> Result<(&str, Quantity), String> {
    let parts = term.split_once('=').map(|(name, amount)| (name.trim(), amount.trim()));
    let Some((name, amount)) = parts.filter(|(name, _)| is_label_key(name)) else {
        return Err(format!("{term:?} is not of the form RESOURCE=AMOUNT, such as cpu=16"));
    };
    match amount.parse::<Quantity>() {
        Ok(quantity) if quantity.signum() >= 0 => Ok((name, quantity)),
        Ok(_) => Err(format!("the amount of {name} is negative")),
        Err(_) => Err(format!("{amount:?}, for {name}, is not a quantity such as 4, 500m or 16Gi")),
    }
}

/// What a spoke says that it has free.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CapacityReport {
    /// When the hub received it.
    pub at: Timestamp,
    #[serde(default)]
    pub free: Resources,
    /// What is free on the node that has the most.
    #[serde(default)]
    pub largest_node: Resources,
}

impl CapacityReport {
    pub fn valid_until(&self) -> Timestamp {
        self.at.checked_add(REPORT_LIFETIME).unwrap_or(Timestamp::MAX)
    }
}

/// A request that a cluster grow, so that a Placement that is short can use it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Expansion {
    pub cluster: Name,
    pub resource: Name,
    pub amount: Quantity,
    pub raised: Timestamp,
}

impl Expansion {
    /// The condition's message, which [`Placement::expansion`] reads back.
    pub fn message(&self) -> String {
        format!("{} needs {} more {}", self.cluster, self.amount, self.resource)
    }
}

impl Placement {
    /// The open expansion request, as published.
    pub fn expansion(&self) -> Option<Expansion> {
        let open =
            |condition: &&crate::api::Condition| condition.kind == EXPANSION_REQUESTED && condition.status == "True";
        let condition = self.status.conditions.iter().find(open)?;
        let (cluster, "needs", amount, "more", resource) = condition.message.split(' ').collect_tuple()? else {
            return None;
        };
        let raised = condition.last_transition_time;
        Some(Expansion { cluster: cluster.into(), resource: resource.into(), amount: amount.parse().ok()?, raised })
    }
}
