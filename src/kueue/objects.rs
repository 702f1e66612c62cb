//! The objects that are watched, cut down to what is read.

use std::sync::Arc;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::Settings;
use super::workload::Workload;
use crate::api::{self, Condition, ObjectMeta};
use crate::model::{HUB_NAME, Labels, Meta, Name};

const API_VERSION: &str = "kueue.x-k8s.io/v1beta2";
/// The controllerName that manifests for OCM's Kueue add-on have.
const PLACEMENT_CONTROLLER: &str = "open-cluster-management.io/placement";
const MULTIKUEUE_CONTROLLER: &str = "kueue.x-k8s.io/multikueue";
/// With the value [`HUB_NAME`], marks what the hub may change and delete.
pub(super) const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
/// The Secret, in a cluster's namespace, with a token for that cluster.
pub(super) const CREDENTIALS: &str = "multikueue";
pub(super) const ACTIVE: &str = "Active";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Check,
    ClusterQueue,
    LocalQueue,
    Worker,
    Config,
    Provisioning,
    Flavor,
    Workload,
    PriorityClass,
    /// The Secrets named [`CREDENTIALS`].
    Credentials,
    /// The Secrets that the hub makes of those.
    Kubeconfig,
}

impl Kind {
    pub fn watched(settings: &Settings) -> impl Iterator<Item = Self> + use<> {
        use Kind::*;
        let secrets = settings.keeps_workers.then_some([Credentials, Kubeconfig]).into_iter().flatten();
        [Check, ClusterQueue, LocalQueue, Worker, Config, Provisioning, Flavor, Workload, PriorityClass]
            .into_iter()
            .chain(secrets)
    }

    pub fn name(self) -> &'static str {
        self.names().0
    }

    pub fn plural(self) -> &'static str {
        self.names().1
    }

    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Check => ("AdmissionCheck", "admissionchecks"),
            Self::ClusterQueue => ("ClusterQueue", "clusterqueues"),
            Self::LocalQueue => ("LocalQueue", "localqueues"),
            Self::Worker => ("MultiKueueCluster", "multikueueclusters"),
            Self::Config => ("MultiKueueConfig", "multikueueconfigs"),
            Self::Provisioning => ("ProvisioningRequestConfig", "provisioningrequestconfigs"),
            Self::Flavor => ("ResourceFlavor", "resourceflavors"),
            Self::Workload => ("Workload", "workloads"),
            Self::PriorityClass => ("WorkloadPriorityClass", "workloadpriorityclasses"),
            Self::Credentials | Self::Kubeconfig => ("Secret", "secrets"),
        }
    }

    pub(super) fn api_version(self) -> &'static str {
        if matches!(self, Self::Credentials | Self::Kubeconfig) { "v1" } else { API_VERSION }
    }

    /// The URL path of the collection in a namespace or, if that is empty, in all.
    pub(super) fn path(self, namespace: &str) -> String {
        let (version, plural) = (self.api_version(), self.plural());
        let root = if version == API_VERSION { "apis" } else { "api" };
        match namespace {
            "" => format!("/{root}/{version}/{plural}"),
            _ => format!("/{root}/{version}/namespaces/{namespace}/{plural}"),
        }
    }

    /// The path to watch, and a selector. No other Secrets than these are ever read.
    pub fn source(self, settings: &Settings) -> (String, Option<(&'static str, String)>) {
        match self {
            Self::Credentials => (self.path(""), Some(("fieldSelector", format!("metadata.name={CREDENTIALS}")))),
            Self::Kubeconfig => {
                (self.path(&settings.namespace), Some(("labelSelector", format!("{MANAGED_BY}={HUB_NAME}"))))
            }
            _ => (self.path(""), None),
        }
    }
}

#[derive(Clone)]
pub enum Object {
    Check(Arc<Stored<Check>>),
    ClusterQueue(Arc<Stored<Queue>>),
    LocalQueue(Arc<Stored<Queue>>),
    Worker(Arc<Stored<Worker>>),
    Config(Arc<Stored<Config>>),
    Provisioning(Arc<Stored<Provisioning>>),
    Flavor(Arc<Stored<Flavor>>),
    Workload(Arc<Workload>),
    PriorityClass(Arc<Stored<i32>>),
    Credentials(Arc<Stored<SecretData>>),
    Kubeconfig(Arc<Stored<SecretData>>),
}

impl Object {
    pub fn decode(kind: Kind, json: &str) -> serde_json::Result<Self> {
        Ok(match kind {
            Kind::Check => Self::Check(Stored::decode(json)?),
            Kind::ClusterQueue => Self::ClusterQueue(Stored::decode(json)?),
            Kind::LocalQueue => Self::LocalQueue(Stored::decode(json)?),
            Kind::Worker => Self::Worker(Stored::decode(json)?),
            Kind::Config => Self::Config(Stored::decode(json)?),
            Kind::Provisioning => Self::Provisioning(Stored::decode(json)?),
            Kind::Flavor => Self::Flavor(Stored::decode(json)?),
            Kind::Workload => Self::Workload(Workload::decode(json)?.into()),
            Kind::PriorityClass => Self::PriorityClass(Stored::decode(json)?),
            Kind::Credentials => Self::Credentials(Stored::decode(json)?),
            Kind::Kubeconfig => Self::Kubeconfig(Stored::decode(json)?),
        })
    }

    pub fn meta(&self) -> &Meta {
        match self {
            Self::Check(object) => &object.meta,
            Self::ClusterQueue(object) | Self::LocalQueue(object) => &object.meta,
            Self::Worker(object) => &object.meta,
            Self::Config(object) => &object.meta,
            Self::Provisioning(object) => &object.meta,
            Self::Flavor(object) => &object.meta,
            Self::Workload(object) => &object.meta,
            Self::PriorityClass(object) => &object.meta,
            Self::Credentials(object) | Self::Kubeconfig(object) => &object.meta,
        }
    }
}

/// An object of any kind but Workload.
pub struct Stored<Spec> {
    pub meta: Meta,
    pub generation: i64,
    /// Labelled as the hub's.
    pub ours: bool,
    pub active: Option<Condition>,
    pub spec: Spec,
}

impl<Spec: Default + DeserializeOwned> Stored<Spec> {
    fn decode(json: &str) -> serde_json::Result<Arc<Self>> {
        #[derive(Deserialize)]
        struct Parts<Spec> {
            metadata: ObjectMeta,
            /// A Secret has `data` in its place, and a WorkloadPriorityClass has `value`.
            #[serde(default, alias = "data", alias = "value")]
            spec: Spec,
            #[serde(default)]
            status: Status,
        }
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Status {
            conditions: Vec<Condition>,
        }
        let Parts { metadata, spec, status } = serde_json::from_str(json)?;
        Ok(Arc::new(Self {
            meta: Meta::from(&metadata),
            generation: metadata.generation,
            ours: metadata.labels.get(MANAGED_BY).is_some_and(|manager| manager == HUB_NAME),
            active: status.conditions.into_iter().find(|condition| condition.kind == ACTIVE),
            spec,
        }))
    }
}

impl<Spec> Stored<Spec> {
    pub fn is_active(&self) -> bool {
        self.active.as_ref().is_some_and(|condition| condition.status == "True")
    }
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Check {
    controller_name: Name,
    parameters: Option<Parameters>,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Parameters {
    api_group: Name,
    kind: Name,
    name: Name,
}

impl Check {
    /// For a check of ours: the Placement that it names, or what is wrong with it.
    pub fn placement(&self) -> Option<Result<&Name, String>> {
        let wanted = || format!("apiGroup {}, kind Placement and a name", api::GROUP);
        self.is_ours().then(|| match &self.parameters {
            None => Err(format!("spec.parameters is missing: give it {}", wanted())),
            Some(Parameters { api_group, kind, name }) if api_group == api::GROUP && kind == "Placement" => Ok(name),
            Some(Parameters { api_group, kind, .. }) => {
                Err(format!("spec.parameters names a {kind} of {api_group}: give it {}", wanted()))
            }
        })
    }

    pub fn is_ours(&self) -> bool {
        self.controller_name == PLACEMENT_CONTROLLER
    }

    /// For Kueue's own multi-cluster check: the MultiKueueConfig that it names.
    pub fn config(&self) -> Option<&Name> {
        self.parameters.as_ref().filter(|_| self.controller_name == MULTIKUEUE_CONTROLLER).map(|named| &named.name)
    }
}

/// A ClusterQueue or a LocalQueue.
#[derive(Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Queue {
    stop_policy: Option<Name>,
    admission_checks_strategy: Strategy,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Strategy {
    admission_checks: Vec<Named>,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default)]
pub(super) struct Named {
    pub name: Name,
}

impl Queue {
    /// Kueue is about to cancel the reservations of such a queue.
    pub fn is_stopped(&self) -> bool {
        self.stop_policy.as_ref().is_some_and(|policy| policy != "None")
    }

    pub fn checks(&self) -> impl Iterator<Item = &Name> {
        self.admission_checks_strategy.admission_checks.iter().map(|check| &check.name)
    }
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Worker {
    pub cluster_source: serde_json::Value,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Config {
    pub clusters: Vec<Name>,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Provisioning {
    pub provisioning_class_name: Name,
    pub managed_resources: Vec<Name>,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Flavor {
    pub node_labels: Labels,
}

/// In base64. It has no `Debug`, so that it cannot end up in a log.
#[derive(Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct SecretData {
    pub token: String,
    #[serde(rename = "ca.crt")]
    pub authority: String,
    pub kubeconfig: String,
}
