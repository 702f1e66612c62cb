//! A question that its caller may ask.

use super::{Assignments, Failure, Filter};
use crate::access::{Caller, PlacementScope, Right};
use crate::model::{Kind, Name, is_dns_subdomain};

/// Made only by [`Assignments::question`], so whoever has one has passed the checks.
#[derive(Clone, Debug)]
pub struct Question {
    pub(super) cluster: Name,
    pub(super) filter: Filter,
    /// A spoke is answered only while the hub accepts its cluster.
    pub(super) by_spoke: bool,
    /// A tenant who may not get the cluster is answered only while it is bound to this namespace.
    pub(super) through: Option<Name>,
}

impl Question {
    pub fn cluster(&self) -> &Name {
        &self.cluster
    }
}

impl Assignments {
    /// Checks that `caller` may know the assignments of `cluster`, or of its own if that is empty.
    ///
    /// It is all or nothing: a list cut down to the caller's rights would look complete to an agent.
    pub async fn question(&self, caller: &Caller, cluster: &str, filter: Filter) -> Result<Question, Failure> {
        if let Some(own) = caller.spoke() {
            if !cluster.is_empty() && cluster != own {
                return Err(Failure::denied(format!("an agent of {own} may ask only about {own}")));
            }
            return Ok(Question { cluster: own.clone(), filter, by_spoke: true, through: None });
        }
        let namespace = filter.namespace.as_deref();
        if !caller.may_get_placements(namespace.map_or(PlacementScope::Everywhere, PlacementScope::Namespace)).await? {
            return Err(caller.denial(&Right::get(Kind::Placement, namespace.unwrap_or_default(), "")).into());
        }
        check_cluster_name(cluster)?;
        let mut through = None;
        if !caller.may_see_cluster(cluster).await? {
            through = filter.namespace.clone();
            let index = self.available()?;
            if !namespace.is_some_and(|namespace| index.is_bound(namespace, cluster)) {
                return Err(caller.denial(&Right::get(Kind::Cluster, "", cluster)).into());
            }
        }
        Ok(Question { cluster: cluster.into(), filter, by_spoke: false, through })
    }
}

pub(super) fn check_cluster_name(name: &str) -> Result<(), Failure> {
    if name.is_empty() {
        Err(Failure::Invalid("cluster: name one, since only a spoke has one of its own".into()))
    } else if !is_dns_subdomain(name) {
        Err(Failure::Invalid("cluster: a ManagedCluster's name is lower-case letters, digits, '-' or '.'".into()))
    } else {
        Ok(())
    }
}
