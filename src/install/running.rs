//! What the pods really run, which the remembered options do not say once the manifests have been patched.

use anyhow::Context;
use serde_json::Value;

use super::options::name;
use super::render::{CONFIG_FILE, CONFIG_VOLUME};
use super::{Cluster, Id, Installation};
use crate::config::Configuration;
use crate::model::HUB_NAME;

impl Installation {
    /// Takes the image from the live Deployment, and the configuration from the ConfigMap that it mounts.
    pub async fn as_running(mut self, cluster: &Cluster) -> anyhow::Result<Self> {
        let deployment = cluster.get(&Cluster::deployment(&self.namespace)).await?.unwrap_or_default();
        let pod = &deployment["spec"]["template"]["spec"];
        if let Some(image) = named(&pod["containers"], HUB_NAME)["image"].as_str() {
            self.image = image.into();
        }
        let mounted = named(&pod["volumes"], CONFIG_VOLUME)["configMap"]["name"].as_str().unwrap_or(HUB_NAME);
        let id = Id::new("v1", "ConfigMap", &self.namespace, mounted);
        if let Some(text) = cluster.get(&id).await?.unwrap_or_default()["data"][CONFIG_FILE].as_str() {
            let damaged = || format!("{CONFIG_FILE} in {id} is damaged: correct it, or run `placement-hub install`");
            self.configuration = Configuration::parse(text).with_context(damaged)?;
            let leases = self.configuration.settings.get("leaseNamespace").and_then(Value::as_str);
            if let Some(leases) = leases.filter(|leases| !leases.is_empty()) {
                self.lease_namespace = name("leaseNamespace", leases, false).with_context(damaged)?;
            }
        }
        Ok(self)
    }
}

/// The item of a list that has this name, or null.
fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    list.as_array().into_iter().flatten().find(|item| item["name"] == name).unwrap_or(&Value::Null)
}
