//! Keeps a MultiKueueCluster and a kubeconfig Secret for each ManagedCluster that has credentials.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::json;

use super::cache::Cache;
use super::objects::{CREDENTIALS, SecretData};
use super::outbox::Outbox;
use super::{Kind, Write};
use crate::fleet::Fleet;
use crate::model::{Cluster, Document, Key, Name};

/// Of a kubeconfig Secret's name. The rest is the cluster's.
pub(super) const SECRET_PREFIX: &str = "multikueue-";

pub(super) struct Workers<'a> {
    pub namespace: &'a Name,
    pub cache: &'a Cache,
    pub fleet: &'a Fleet,
}

pub(super) enum Standing {
    Settled,
    /// It is to be removed, once its jobs have ended.
    Draining,
    Unusable(String),
}

impl Workers<'_> {
    pub fn reconcile(&self, name: &Name, busy: bool, outbox: &mut Outbox) -> Standing {
        let (worker, secret) = (self.cache.workers.get(name), self.cache.kubeconfigs.get(name));
        let id = self.fleet.id(name);
        if id.is_some_and(|id| self.fleet.unreadable().contains(id)) {
            return Standing::Settled;
        }
        let cluster = id.and_then(|id| self.fleet.candidate(id)).map(|it| it.cluster).filter(|it| it.accepted);
        let wanted = cluster.zip(self.cache.credentials.get(name));
        if worker.is_some_and(|worker| !worker.ours) {
            let foreign = || Standing::Unusable(format!("the MultiKueueCluster {name} belongs to someone else"));
            return wanted.map_or(Standing::Settled, |_| foreign());
        }
        let Some((cluster, credentials)) = wanted else {
            match (worker, secret) {
                (None, None) => {}
                _ if busy => return Standing::Draining,
                (Some(worker), _) if worker.meta.deleting => {}
                (Some(worker), _) => outbox.push(Write::delete(Kind::Worker, &worker.meta)),
                (None, Some(secret)) => outbox.push(Write::delete(Kind::Kubeconfig, &secret.meta)),
            }
            return Standing::Settled;
        };
        let kubeconfig = match kubeconfig(cluster, &credentials.spec) {
            Ok(kubeconfig) => BASE64_STANDARD.encode(kubeconfig),
            Err(problem) => return Standing::Unusable(problem),
        };
        let secret_key = Key::new(self.namespace.clone(), format!("{SECRET_PREFIX}{name}"));
        let source = json!({"kubeConfig": {"locationType": "Secret", "location": secret_key.name}});
        if secret.is_none_or(|secret| secret.spec.kubeconfig != kubeconfig) {
            let fields = json!({"data": {"kubeconfig": kubeconfig}});
            outbox.push(Write::set(Kind::Kubeconfig, secret_key, secret.map(|it| &it.meta), fields));
        } else if worker.is_none_or(|worker| worker.spec.cluster_source != source) {
            // Only now, so that it never points at a Secret of that name which is someone else's.
            let mut fields = json!({"spec": {"clusterSource": source}});
            if worker.is_some() {
                fields["spec"]["clusterSource"]["clusterProfileRef"] = json!(null);
            }
            outbox.push(Write::set(Kind::Worker, Key::new("", name.clone()), worker.map(|it| &it.meta), fields));
        }
        Standing::Settled
    }
}

/// As JSON, which is YAML too, and in which nothing that a spoke has written can become a field.
fn kubeconfig(cluster: &Cluster, credentials: &SecretData) -> Result<String, String> {
    let name = cluster.name();
    let url = match cluster.document.at(&["spec", "managedClusterClientConfigs"]) {
        Some(Document::List(configs)) => configs.first().and_then(|config| config.at(&["url"])),
        _ => None,
    };
    let url = match url {
        Some(Document::Text(url)) if url.starts_with("https://") => url.as_str(),
        _ => return Err(format!("the ManagedCluster {name} has no https URL in spec.managedClusterClientConfigs")),
    };
    let token = BASE64_STANDARD.decode(&credentials.token).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    let token = token.as_deref().map(str::trim).filter(|token| !token.is_empty() && !credentials.authority.is_empty());
    let token = token.ok_or_else(|| format!("the Secret {name}/{CREDENTIALS} lacks token or ca.crt"))?;
    let kubeconfig = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": name, "cluster": {"server": url, "certificate-authority-data": credentials.authority}}],
        "users": [{"name": name, "user": {"token": token}}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        "current-context": name,
    });
    Ok(kubeconfig.to_string())
}
