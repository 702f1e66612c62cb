//! Every watched object but the Workloads.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::objects::{Check, Config, Flavor, Provisioning, Queue, SecretData, Stored, Worker};
use super::workload::Workload;
use crate::model::{Key, Name};

pub(super) type Table<K, Spec> = BTreeMap<K, Arc<Stored<Spec>>>;

#[derive(Default)]
pub(super) struct Cache {
    pub checks: Table<Name, Check>,
    pub cluster_queues: Table<Name, Queue>,
    pub local_queues: Table<Key, Queue>,
    pub workers: Table<Name, Worker>,
    pub configs: Table<Name, Config>,
    pub provisioning: Table<Name, Provisioning>,
    pub flavors: Table<Name, Flavor>,
    pub priority_classes: Table<Name, i32>,
    /// By cluster.
    pub credentials: Table<Name, SecretData>,
    /// By cluster.
    pub kubeconfigs: Table<Name, SecretData>,
}

/// Stores or removes an object, and says whether that matters. A queue's status, for one, changes with every job.
pub(super) fn store<K: Ord, Spec: PartialEq>(
    table: &mut Table<K, Spec>,
    key: K,
    object: Arc<Stored<Spec>>,
    exists: bool,
) -> bool {
    if !exists {
        return table.remove(&key).is_some();
    }
    table.insert(key, object.clone()).is_none_or(|before| {
        before.spec != object.spec || before.ours != object.ours || before.is_active() != object.is_active()
    })
}

impl Cache {
    /// Whether Kueue can reach the cluster.
    pub fn is_connected(&self, cluster: &str) -> bool {
        self.workers.get(cluster).is_some_and(|worker| worker.is_active() && !worker.meta.deleting)
    }

    pub fn priority(&self, workload: &Workload) -> i32 {
        let of_class = || Some(self.priority_classes.get(workload.priority_class.as_ref()?)?.spec);
        workload.priority.or_else(of_class).unwrap_or(0)
    }

    pub fn is_stopped(&self, workload: &Workload) -> bool {
        let local = Key::new(workload.meta.key.namespace.clone(), workload.local_queue.clone());
        let queues = [self.local_queues.get(&local), self.cluster_queues.get(&workload.cluster_queue)];
        queues.into_iter().flatten().any(|queue| queue.spec.is_stopped())
    }
}
