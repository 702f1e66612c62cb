//! Who a caller is, and whether that is a spoke.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::model::Name;

const OCM: &str = "system:open-cluster-management:";

/// A user as Kubernetes knows one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Identity {
    pub user: Name,
    pub uid: Option<String>,
    pub groups: Vec<String>,
    pub extra: Option<BTreeMap<String, Vec<String>>>,
    /// The cluster for which it speaks.
    pub spoke: Option<Name>,
    /// Holds the token of a hub that serves a folder.
    pub local: bool,
}

impl Identity {
    pub fn new(user: &str, groups: Vec<String>) -> Self {
        Self { user: user.into(), spoke: spoke_of(user, &groups).map(Name::from), groups, ..Self::default() }
    }

    /// The namespace and name of the ServiceAccount, if it is named as OCM names those of add-ons.
    pub(super) fn possible_add_on_account(&self) -> Option<(&str, &str)> {
        self.user.strip_prefix("system:serviceaccount:")?.split_once(':').filter(|(_, name)| name.ends_with("-agent"))
    }
}

/// The whole user name must have one of OCM's two shapes, and its group must agree. A prefix is not enough: every
/// add-on would then be the cluster `cluster`, and every klusterlet the cluster `managed-clusters`.
fn spoke_of<'a>(user: &'a str, groups: &'a [String]) -> Option<&'a str> {
    let Some(rest) = user.strip_prefix(OCM) else {
        // A klusterlet on AWS is an IAM role, which only its group ties to a cluster.
        let clusters = groups.iter().filter_map(|group| group.strip_prefix("open-cluster-management:"));
        return clusters.filter(|cluster| !cluster.is_empty() && !cluster.contains(':')).exactly_one().ok();
    };
    let (cluster, group) = match rest.split(':').collect_vec()[..] {
        [cluster, _agent] => (cluster, format!("{OCM}{cluster}")),
        ["cluster", cluster, "addon", add_on, "agent", _] => {
            (cluster, format!("{OCM}cluster:{cluster}:addon:{add_on}"))
        }
        _ => return None,
    };
    (!cluster.is_empty() && groups.contains(&group)).then_some(cluster)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_ocms_own_shapes_name_a_spoke() {
        let cases: [(&str, &[&str], Option<&str>); 11] = [
            ("@east:x1", &["@east", "@managed-clusters"], Some("east")),
            ("@cluster:x1", &["@cluster"], Some("cluster")),
            ("@cluster:east:addon:logs:agent:x1", &["@cluster:east:addon:logs"], Some("east")),
            ("arn:aws:iam::1:role/east", &["open-cluster-management:east"], Some("east")),
            ("@east:x1", &["@west", "@managed-clusters"], None),
            ("@cluster:east:addon:logs:agent:x1", &["@cluster", "@east"], None),
            ("@cluster:east:addon:logs", &["@cluster:east:addon:logs"], None),
            ("@addon:logs:agent:x1", &["@addon"], None),
            ("alice", &["@east", "@managed-clusters"], None),
            ("alice", &["open-cluster-management:east", "open-cluster-management:west"], None),
            ("system:serviceaccount:east:logs-agent", &["system:serviceaccounts:east"], None),
        ];
        for (user, groups, spoke) in cases {
            let groups = groups.iter().map(|group| group.replace('@', OCM)).collect();
            assert_eq!(Identity::new(&user.replace('@', OCM), groups).spoke.as_deref(), spoke, "{user}");
        }
    }
}
