//! What an installation makes once, and `render` never prints.

use anyhow::{Context, ensure};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use ring::rand::{self, SystemRandom};
use serde_json::{Value, json};

use super::render::{CA_NAME, DATABASE_NAME, VOLUME_NAME};
use super::{Cluster, Id, Installation};

impl Installation {
    /// Fresh Secrets, for use where they are missing, and the certificate of the CA that will be in force.
    pub(super) async fn secrets(&self, cluster: &Cluster) -> anyhow::Result<Vec<Value>> {
        let (fresh, key) = crate::access::new_authority()?;
        let authority = json!({"type": "kubernetes.io/tls", "stringData": {"tls.crt": fresh, "tls.key": key}});
        let certificate = self.secret_value(cluster, CA_NAME, "tls.crt").await?.unwrap_or(fresh);
        let mut objects = vec![
            self.local("v1/Secret", CA_NAME, authority),
            self.local("v1/ConfigMap", CA_NAME, json!({"data": {"ca.crt": certificate}})),
        ];
        if let Some(name) = &self.database_secret {
            let found = self.secret_value(cluster, name, "url").await?.is_some();
            ensure!(found, "the Secret {}/{name} of --database-secret does not exist", self.namespace);
        } else {
            self.refuse_to_lock_out(cluster).await?;
            let bytes: [u8; 24] =
                rand::generate(&SystemRandom::new()).ok().context("no source of randomness")?.expose();
            let password = URL_SAFE_NO_PAD.encode(bytes);
            let data = json!({"password": password, "url": self.database_url(&password)});
            objects.push(self.local("v1/Secret", DATABASE_NAME, json!({"stringData": data})));
        }
        Ok(objects)
    }

    /// Postgres takes its password only when it fills an empty volume, so a new one would never be accepted.
    async fn refuse_to_lock_out(&self, cluster: &Cluster) -> anyhow::Result<()> {
        let secret = Id::new("v1", "Secret", &self.namespace, DATABASE_NAME);
        let claim = Id::new("v1", "PersistentVolumeClaim", &self.namespace, VOLUME_NAME);
        let has_volume = cluster.get(&claim).await?.is_some_and(|claim| claim["spec"]["volumeName"].is_string());
        ensure!(
            !has_volume || cluster.get(&secret).await?.is_some(),
            "nothing was changed, since {secret} is missing, and a database on {claim} would not accept a new \
             password: restore the Secret, with its keys `password` and `url`, or delete the claim to start an empty history"
        );
        Ok(())
    }

    /// Nothing if there is no such Secret.
    async fn secret_value(&self, cluster: &Cluster, name: &str, key: &str) -> anyhow::Result<Option<String>> {
        let id = Id::new("v1", "Secret", &self.namespace, name);
        let Some(secret) = cluster.get(&id).await? else { return Ok(None) };
        let value = secret["data"][key].as_str().with_context(|| format!("{id} has no key `{key}`"))?;
        Ok(Some(String::from_utf8(STANDARD.decode(value)?)?))
    }
}
