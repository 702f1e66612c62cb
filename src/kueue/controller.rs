//! Notes what each change affects, and decides just that.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;

use super::cache::{Cache, store};
use super::dispatch::Dispatch;
use super::listing::{Listing, Routes};
use super::outbox::Outbox;
use super::workers::{SECRET_PREFIX, Standing, Workers};
use super::workloads::{Happening, Workloads};
use super::{Kind, Object, Settings, Write};
use crate::engine::Engine;
use crate::model::{Authority, Name, ProvisioningClass, ProvisioningClasses, WriteError};

pub struct Controller {
    settings: Settings,
    /// For each kind that has been listed or has failed to be, whether it is being followed.
    in_touch: BTreeMap<Kind, bool>,
    authority: Authority,
    /// The engine has lost its source, so nothing is decided until the fleet next changes.
    engine_is_stale: bool,
    cache: Cache,
    workloads: Workloads,
    routes: Routes,
    outbox: Outbox,
    configs_are_due: bool,
    workers_due: BTreeSet<Name>,
    workers_draining: BTreeSet<Name>,
    worker_problems: BTreeMap<Name, String>,
    happenings: Vec<Happening>,
}

impl Controller {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            in_touch: BTreeMap::new(),
            authority: Authority::Nothing,
            engine_is_stale: false,
            cache: Cache::default(),
            workloads: Workloads::default(),
            routes: Routes::default(),
            outbox: Outbox::default(),
            configs_are_due: false,
            workers_due: BTreeSet::new(),
            workers_draining: BTreeSet::new(),
            worker_problems: BTreeMap::new(),
            happenings: Vec::new(),
        }
    }

    /// Takes in a new state of an object, or its deletion.
    pub fn apply(&mut self, kind: Kind, object: Object, exists: bool, now: Timestamp) {
        let key = object.meta().key.clone();
        self.outbox.settle((kind, key.clone()));
        let (name, cache) = (key.name.clone(), &mut self.cache);
        let matters = match object {
            Object::Workload(workload) => {
                let happenings = self.workloads.set(&key, exists.then_some(workload), cache, now);
                return self
                    .happenings
                    .extend(happenings.into_iter().filter(|_| self.authority.is_leader() && self.settings.dispatches));
            }
            Object::Check(check) => store(&mut cache.checks, name, check, exists),
            Object::ClusterQueue(queue) => store(&mut cache.cluster_queues, name, queue, exists),
            Object::LocalQueue(queue) => store(&mut cache.local_queues, key.clone(), queue, exists),
            Object::Worker(worker) => store(&mut cache.workers, name, worker, exists),
            Object::Config(config) => store(&mut cache.configs, name, config, exists),
            Object::Provisioning(config) => store(&mut cache.provisioning, name, config, exists),
            Object::Flavor(flavor) => store(&mut cache.flavors, name, flavor, exists),
            Object::PriorityClass(class) => {
                store(&mut cache.priority_classes, name, class, exists);
                let ranked_by_it = self.workloads.keys(|tracked| {
                    let workload = &tracked.workload;
                    let is_decided = self.outbox.has(Kind::Workload, &workload.meta.key);
                    workload.priority.is_none() && workload.priority_class.as_ref() == Some(&key.name) && !is_decided
                });
                return ranked_by_it.iter().for_each(|key| self.workloads.reconsider(key, &self.cache, now));
            }
            Object::Credentials(secret) => {
                store(&mut cache.credentials, key.namespace.clone(), secret, exists);
                return self.worker_changed(key.namespace);
            }
            Object::Kubeconfig(secret) => {
                let Some(cluster) = name.strip_prefix(SECRET_PREFIX) else { return };
                store(&mut cache.kubeconfigs, cluster.into(), secret, exists);
                return self.worker_changed(cluster.into());
            }
        };
        self.configs_are_due |= matters || matches!(kind, Kind::Check | Kind::Config);
        if matters {
            self.workloads.wake_for_setup();
        }
        if kind == Kind::Worker {
            self.worker_changed(key.name);
        }
    }

    pub fn set_in_touch(&mut self, kind: Kind, in_touch: bool) {
        self.in_touch.insert(kind, in_touch);
    }

    /// Every replica keeps the ledger. Only one that leads decides and writes.
    pub fn set_authority(&mut self, authority: Authority, now: Timestamp) {
        let before = std::mem::replace(&mut self.authority, authority);
        self.configs_are_due |= before != authority;
        if before.is_leader() == authority.is_leader() {
            return;
        }
        self.outbox = Outbox::default();
        self.workloads.keys(|_| true).iter().for_each(|key| self.workloads.reconsider(key, &self.cache, now));
        if self.settings.keeps_workers {
            let Cache { workers, credentials, kubeconfigs, .. } = &self.cache;
            self.workers_due.extend(workers.keys().chain(credentials.keys()).chain(kubeconfigs.keys()).cloned());
        }
    }

    /// Selections, scores or room may have changed, and these clusters have.
    pub fn fleet_changed(&mut self, clusters: impl IntoIterator<Item = Name>) {
        self.engine_is_stale = false;
        self.configs_are_due |= !self.cache.checks.is_empty();
        self.workloads.wake_for_room();
        clusters.into_iter().for_each(|cluster| self.worker_changed(cluster));
    }

    fn worker_changed(&mut self, cluster: Name) {
        self.workers_due.extend(self.settings.keeps_workers.then_some(cluster));
    }

    /// Takes in the time, and says whether there is a [`Self::step`] to take.
    pub fn advance(&mut self, now: Timestamp) -> bool {
        self.workloads.wake_for_time(now);
        while let Some((kind, key)) = self.outbox.take_due(now) {
            match kind {
                Kind::Workload => self.workloads.reconsider(&key, &self.cache, now),
                Kind::Worker => self.worker_changed(key.name),
                Kind::Kubeconfig => self.worker_changed(key.name[SECRET_PREFIX.len()..].into()),
                _ => self.configs_are_due = true,
            }
        }
        if std::mem::take(&mut self.workloads.occupancy.freed_a_cluster) {
            self.configs_are_due = true;
            self.workers_due.append(&mut self.workers_draining);
        }
        let decides =
            self.configs_are_due || self.workloads.has_turns() || !self.workers_due.is_empty() && self.knows_secrets();
        !self.workloads.is_booked() || decides && self.may_decide()
    }

    /// Without the Workloads, for one, every cluster would seem idle. The other kinds may well not be installed.
    fn may_decide(&self) -> bool {
        let needed = |kind| matches!(kind, Kind::Check | Kind::Config | Kind::Worker | Kind::Workload);
        let is_known = |kind| self.in_touch.get(&kind).is_some_and(|&in_touch| in_touch || !needed(kind));
        self.authority.is_leader() && !self.engine_is_stale && Kind::watched(&self.settings).all(is_known)
    }

    fn knows_secrets(&self) -> bool {
        [Kind::Credentials, Kind::Kubeconfig].iter().all(|kind| self.in_touch.get(kind) == Some(&true))
    }

    /// Books, and decides some of what is due. Gives the problems that have newly arisen.
    pub fn step(&mut self, engine: &mut Engine, now: Timestamp) -> Vec<String> {
        self.workloads.book(engine, self.settings.dispatches, now);
        self.engine_is_stale = !engine.is_current();
        if !self.may_decide() {
            return Vec::new();
        }
        let Self { settings, authority, cache, workloads, routes, outbox, .. } = self;
        if std::mem::take(&mut self.configs_are_due) {
            let listing = Listing {
                namespace: &settings.namespace,
                authority: *authority,
                cache,
                occupancy: &workloads.occupancy,
                engine,
                now,
            };
            let after = listing.reconcile(routes, outbox);
            if std::mem::replace(routes, after) != *routes {
                workloads.wake_for_setup();
            }
        }
        self.happenings.extend(Dispatch { settings, cache, routes, now }.take_turns(workloads, engine, outbox));
        if self.knows_secrets() { self.keep_workers(engine) } else { Vec::new() }
    }

    fn keep_workers(&mut self, engine: &Engine) -> Vec<String> {
        let workers = Workers { namespace: &self.settings.namespace, cache: &self.cache, fleet: engine.fleet() };
        let mut arisen = Vec::new();
        for name in std::mem::take(&mut self.workers_due) {
            let known = self.worker_problems.remove(&name);
            let busy = self.workloads.occupancy.checks_on(&name).next().is_some();
            match workers.reconcile(&name, busy, &mut self.outbox) {
                Standing::Settled => {}
                Standing::Draining => _ = self.workers_draining.insert(name),
                Standing::Unusable(problem) => {
                    arisen.extend((known.as_ref() != Some(&problem)).then(|| problem.clone()));
                    self.worker_problems.insert(name, problem);
                }
            }
        }
        arisen
    }

    pub fn next_write(&mut self, now: Timestamp) -> Option<Write> {
        self.outbox.next(now)
    }

    pub fn written(&mut self, write: &Write, result: &Result<(), WriteError>, now: Timestamp) {
        self.outbox.written(write, result, now);
    }

    pub fn next_deadline(&self) -> Option<Timestamp> {
        self.outbox.deadline().into_iter().chain(self.workloads.deadline()).min()
    }

    pub fn take_happenings(&mut self) -> Vec<Happening> {
        std::mem::take(&mut self.happenings)
    }

    /// How many Workloads no cluster has room for.
    pub fn waiting(&self) -> usize {
        self.workloads.short_of_room()
    }

    pub fn provisioning_classes(&self) -> ProvisioningClasses {
        let classes = self.cache.provisioning.iter().map(|(name, config)| ProvisioningClass {
            config: name.clone(),
            class: config.spec.provisioning_class_name.clone(),
            resources: config.spec.managed_resources.clone(),
        });
        ProvisioningClasses(Arc::from_iter(classes))
    }
}
