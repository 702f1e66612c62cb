//! What an operator may choose about an installation.

use anyhow::{Context, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::render::{CA_FOLDER, DATA_FOLDER, GRPC_PORT, HTTP_PORT};
use crate::config::Configuration;
use crate::kubernetes::DEFAULT_LEASE_NAMESPACE;
use crate::model::HUB_NAME;
use crate::schedule::Plugins;

const DEFAULT_IMAGE: &str = concat!("placement-hub:", env!("CARGO_PKG_VERSION"));
const DEFAULT_DATABASE_IMAGE: &str = "docker.io/library/postgres:18";
const MAX_REPLICAS: u32 = 100;

/// As given. All are text, since a blank is a value too: it asks for the default.
#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[command(next_help_heading = "Installation")]
pub struct Options {
    /// kubernetes or openshift [default: kubernetes, which install replaces by what it detects]
    #[arg(long, env = "PLACEMENT_HUB_PLATFORM")]
    pub platform: Option<String>,
    /// The hub's namespace [default: placement-hub]
    #[arg(short, long, env = "PLACEMENT_HUB_NAMESPACE")]
    pub namespace: Option<String>,
    /// The image built from deploy/Dockerfile [default: placement-hub:VERSION]
    #[arg(long, env = "PLACEMENT_HUB_IMAGE")]
    pub image: Option<String>,
    /// How many replicas serve; one of them schedules [default: 2]
    #[arg(long, env = "PLACEMENT_HUB_REPLICAS", value_name = "N")]
    pub replicas: Option<String>,
    /// Always, IfNotPresent or Never [default: IfNotPresent]
    #[arg(long, env = "PLACEMENT_HUB_PULL_POLICY", value_name = "POLICY")]
    pub pull_policy: Option<String>,
    /// The profile of the Placements that name none [default: default]
    #[arg(long, env = "PLACEMENT_HUB_PROFILE", value_name = "NAME")]
    pub profile: Option<String>,
    /// How often Balance is applied again [default: 10m]
    #[arg(long, env = "PLACEMENT_HUB_RESYNC_PERIOD", value_name = "DURATION")]
    pub resync_period: Option<String>,
    /// The namespace of OCM's hub, where the Leases are [default: open-cluster-management-hub]
    #[arg(long, env = "PLACEMENT_HUB_LEASE_NAMESPACE", value_name = "NAME")]
    pub lease_namespace: Option<String>,
    /// A Secret in the hub's namespace whose key `url` names a Postgres [default: run a small Postgres]
    #[arg(long, env = "PLACEMENT_HUB_DATABASE_SECRET", value_name = "NAME")]
    pub database_secret: Option<String>,
    /// The image of that small Postgres [default: docker.io/library/postgres:18]
    #[arg(long, env = "PLACEMENT_HUB_DATABASE_IMAGE", value_name = "IMAGE")]
    pub database_image: Option<String>,
    /// ClusterIP, NodePort or LoadBalancer, for the Service that spokes call [default: ClusterIP]
    #[arg(long, env = "PLACEMENT_HUB_SERVICE_TYPE", value_name = "TYPE")]
    pub service_type: Option<String>,
    /// Host names and addresses by which spokes reach the hub, with commas between
    #[arg(long, env = "PLACEMENT_HUB_TLS_NAME", value_name = "NAMES")]
    pub tls_name: Option<String>,
    /// Drive Kueue's multi-cluster queues, with the rights for that
    #[arg(long, env = "PLACEMENT_HUB_KUEUE", num_args = 0..=1, default_missing_value = "true", value_name = "BOOL")]
    pub kueue: Option<bool>,
    /// Also keep MultiKueueClusters and their kubeconfig Secrets, with the rights for that
    #[arg(long, env = "PLACEMENT_HUB_KUEUE_CLUSTERS", num_args = 0..=1, default_missing_value = "true")]
    #[arg(value_name = "BOOL")]
    pub kueue_clusters: Option<bool>,
    /// The content of `--config`.
    #[arg(skip)]
    pub configuration: Option<Configuration>,
}

/// Checked, and with every default filled in.
#[derive(Clone, Debug)]
pub struct Installation {
    /// Kept on the cluster, for the next run.
    pub(super) options: Options,
    pub(super) on_openshift: bool,
    pub namespace: String,
    pub image: String,
    pub(super) replicas: u32,
    pub(super) pull_policy: &'static str,
    pub lease_namespace: String,
    pub(super) database_secret: Option<String>,
    pub(super) database_image: String,
    pub(super) service_type: &'static str,
    /// What the pods run with.
    pub configuration: Configuration,
}

impl Options {
    /// What was given, by name.
    pub(super) fn given(&self) -> serde_json::Map<String, Value> {
        let Value::Object(mut fields) = json!(self) else { unreachable!("a struct is an object") };
        fields.retain(|_, value| !value.is_null());
        fields
    }

    /// These options, and for the rest those of an earlier run.
    pub fn over(&self, earlier: &Self) -> Self {
        let fields = earlier.given().into_iter().chain(self.given()).collect();
        serde_json::from_value(Value::Object(fields)).expect("both have this shape")
    }

    pub fn resolve(&self, plugins: &Plugins) -> anyhow::Result<Installation> {
        let namespace = name("--namespace", filled(&self.namespace).unwrap_or(HUB_NAME), false)?;
        let replicas = filled(&self.replicas).unwrap_or("2");
        let replicas = (replicas.parse().ok().filter(|count| (1..=MAX_REPLICAS).contains(count)))
            .with_context(|| format!("--replicas must be from 1 to {MAX_REPLICAS}, not {replicas:?}"))?;
        let configuration = self.configuration(&namespace, plugins)?;
        let lease_namespace = configuration.settings.get("leaseNamespace").and_then(Value::as_str).unwrap_or_default();
        Ok(Installation {
            options: self.clone(),
            on_openshift: choice("--platform", &self.platform, &["kubernetes", "openshift"])? == "openshift",
            image: image("--image", filled(&self.image).unwrap_or(DEFAULT_IMAGE))?,
            replicas,
            pull_policy: choice("--pull-policy", &self.pull_policy, &["IfNotPresent", "Always", "Never"])?,
            lease_namespace: name("--lease-namespace", lease_namespace, false)?,
            database_secret: filled(&self.database_secret).map(|it| name("--database-secret", it, true)).transpose()?,
            database_image: image("--database-image", filled(&self.database_image).unwrap_or(DEFAULT_DATABASE_IMAGE))?,
            service_type: choice("--service-type", &self.service_type, &["ClusterIP", "NodePort", "LoadBalancer"])?,
            namespace,
            configuration,
        })
    }

    fn configuration(&self, namespace: &str, plugins: &Plugins) -> anyhow::Result<Configuration> {
        let mut configuration = self.configuration.clone().unwrap_or_default();
        let settings = &mut configuration.settings;
        settings.retain(|_, value| !value.is_null() && value != "");
        for (key, instead) in [
            ("databaseUrl", "a ConfigMap is no place for it, so use --database-secret"),
            ("mode", "each restart would undo takeover or handback"),
            ("kubeconfig", "the pods use their ServiceAccount"),
            ("filename", "the pods watch the cluster"),
        ] {
            ensure!(!settings.contains_key(key), "the configuration of an installed hub cannot have {key}: {instead}");
        }
        for (key, fixed) in [
            ("grpcListen", format!("0.0.0.0:{GRPC_PORT}")),
            ("httpListen", format!("0.0.0.0:{HTTP_PORT}")),
            ("dataDir", format!("{DATA_FOLDER}/data")),
            ("tlsCaCertFile", format!("{CA_FOLDER}/tls.crt")),
            ("tlsCaKeyFile", format!("{CA_FOLDER}/tls.key")),
        ] {
            let given = settings.insert(key.into(), fixed.as_str().into());
            ensure!(given.is_none_or(|given| given == fixed), "{key} must be {fixed} in an installed hub, or left out");
        }

        let chosen = [
            ("resyncPeriod", filled(&self.resync_period).map(Value::from)),
            ("leaseNamespace", filled(&self.lease_namespace).map(Value::from)),
            ("kueue", self.kueue.map(Value::from)),
            ("kueueClusters", self.kueue_clusters.map(Value::from)),
        ];
        settings.extend(chosen.into_iter().filter_map(|(key, value)| Some((key.into(), value?))));
        let is_on = |key| settings.get(key).is_some_and(|value| value == true);
        let is_alone = (is_on("kueueClusters") || is_on("kueueDispatcher")) && !is_on("kueue");
        ensure!(!is_alone, "--kueue-clusters and kueueDispatcher need --kueue");
        settings.entry("leaseNamespace".into()).or_insert(DEFAULT_LEASE_NAMESPACE.into());

        let mut names = vec![json!(format!("{HUB_NAME}.{namespace}.svc"))];
        let in_file = settings.remove("tlsName").map(|it| it.as_array().cloned().unwrap_or_else(|| vec![it]));
        let in_flag = filled(&self.tls_name).map(|names| names.split(',').map(|name| json!(name.trim())).collect());
        let others: Vec<Value> = in_flag.or(in_file).unwrap_or_default();
        names.extend(others.into_iter().filter(|name| *name != format!("{HUB_NAME}.{namespace}.svc")));
        settings.insert("tlsName".into(), names.into());

        if let Some(profile) = filled(&self.profile) {
            // With no file to define it, the name is that of a profile which starts as the built-in one.
            if configuration.profiles.is_empty() && !plugins.profiles().contains_key(profile) {
                configuration.profiles.insert(profile.into(), plugins.profiles()[Plugins::DEFAULT_PROFILE].clone());
            }
            configuration.default_profile = Some(profile.into());
        }
        Ok(configuration)
    }
}

fn filled(option: &Option<String>) -> Option<&str> {
    option.as_deref().map(str::trim).filter(|text| !text.is_empty())
}

/// The first choice is the default.
fn choice(flag: &str, given: &Option<String>, choices: &[&'static str]) -> anyhow::Result<&'static str> {
    let Some(given) = filled(given) else { return Ok(choices[0]) };
    match choices.iter().find(|choice| choice.eq_ignore_ascii_case(given)) {
        Some(choice) => Ok(choice),
        None => bail!("{flag} must be one of {}, not {given:?}", choices.join(", ")),
    }
}

pub(super) fn name(what: &str, text: &str, dotted: bool) -> anyhow::Result<String> {
    let is_label = |part: &str| {
        let inner = part.bytes().all(|c| matches!(c, b'a'..=b'z' | b'0'..=b'9' | b'-'));
        inner && !part.is_empty() && !part.starts_with('-') && !part.ends_with('-')
    };
    let (limit, fits) = if dotted { (253, text.split('.').all(is_label)) } else { (63, is_label(text)) };
    ensure!(
        fits && text.len() <= limit,
        "{what}: {text:?} is no Kubernetes name, which has up to {limit} lower-case letters, digits and inner dashes"
    );
    Ok(text.into())
}

fn image(flag: &str, text: &str) -> anyhow::Result<String> {
    let fits = text.chars().all(|c| c.is_ascii_alphanumeric() || "._-/:@[]".contains(c)) && !text.contains("://");
    ensure!(fits, "{flag}: {text:?} is no image reference, such as registry.example.com/placement-hub:1.0");
    Ok(text.into())
}
