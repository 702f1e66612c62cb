//! The configuration file: profiles, and a value for any flag of `serve`.

mod flags;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::Name;
use crate::schedule::{Plugins, Profile};

const API_VERSION: &str = "placement-hub/v1";
const KIND: &str = "Configuration";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Configuration {
    #[serde(default)]
    api_version: String,
    #[serde(default)]
    kind: String,
    /// The profile of the Placements that name none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub default_profile: Option<Name>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub profiles: BTreeMap<Name, Profile>,
    /// By the flag's name in camel case. The flags are the only schema, so the two cannot drift apart.
    #[serde(flatten)]
    pub settings: BTreeMap<String, Value>,
}

impl Default for Configuration {
    fn default() -> Self {
        let (profiles, settings) = Default::default();
        Self { api_version: API_VERSION.into(), kind: KIND.into(), default_profile: None, profiles, settings }
    }
}

impl Configuration {
    pub fn read(file: &Path) -> anyhow::Result<Self> {
        let text = crate::manifests::text_of(file).map_err(|problem| anyhow!("{problem}"))?;
        Self::parse(&text).with_context(|| file.display().to_string())
    }

    pub fn parse(text: &str) -> anyhow::Result<Self> {
        // `off` is a value of some flags, and an excerpt of the file might show the database's password.
        let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
        let configuration: Self = serde_saphyr::from_str_with_options(text, options)?;
        let Self { api_version, kind, .. } = &configuration;
        ensure!(
            api_version == API_VERSION && kind == KIND,
            "expected `apiVersion: {API_VERSION}` and `kind: {KIND}`, but found {api_version:?} and {kind:?}"
        );
        Ok(configuration)
    }

    pub fn to_yaml(&self) -> String {
        serde_saphyr::to_string(self).expect("every key is a string")
    }

    /// Adds the profiles. Fails on a plugin that is not registered.
    pub fn apply_to(&self, mut plugins: Plugins) -> anyhow::Result<Plugins> {
        for (name, profile) in &self.profiles {
            plugins =
                plugins.with_profile(name, profile.clone()).map_err(|problem| anyhow!("profiles.{name}: {problem}"))?;
        }
        match &self.default_profile {
            Some(name) => plugins.with_default_profile(name).map_err(|problem| anyhow!("defaultProfile: {problem}")),
            None => Ok(plugins),
        }
    }
}
