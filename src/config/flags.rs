//! Turns settings into flags, and back.

use anyhow::{anyhow, bail};
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command};
use itertools::Itertools;
use serde_json::Value;

use super::Configuration;
use crate::model::unknown;
use crate::schedule::Plugins;

impl Configuration {
    /// The settings as flags of `command`, less those that `given` has from the command line or the environment.
    pub fn flags(&self, command: &Command, given: Option<&ArgMatches>) -> anyhow::Result<Vec<String>> {
        let known = settings_of(command).collect_vec();
        let mut flags = Vec::new();
        for (key, value) in &self.settings {
            let Some((_, long, arg)) = known.iter().find(|(name, ..)| name == key) else {
                let names = known.iter().map(|(name, ..)| name.as_str());
                bail!(unknown("key", key, names.chain(["profiles", "defaultProfile"])));
            };
            let values = texts(value).ok_or_else(|| anyhow!("{key}: expected a value, or a list of values"))?;
            let source = given.and_then(|given| given.value_source(arg.get_id().as_str()));
            let overridden = matches!(source, Some(ValueSource::CommandLine | ValueSource::EnvVariable));
            // A default that is spelt out, as /configz does, must not conflict with another flag.
            if overridden || arg.get_default_values().iter().eq(&values) {
                continue;
            }
            match (arg.get_action(), value) {
                (ArgAction::SetTrue, Value::Bool(on)) => flags.extend(on.then(|| format!("--{long}"))),
                (ArgAction::SetTrue, _) => bail!("{key}: expected true or false"),
                _ => flags.extend(values.iter().map(|value| format!("--{long}={value}"))),
            }
        }
        Ok(flags)
    }

    /// All that `command` runs with, less its secrets, which are the flags that hide their values in `--help`.
    pub fn effective(&self, command: &Command, matches: &ArgMatches, plugins: &Plugins) -> Self {
        let public = settings_of(command).filter(|(.., arg)| !arg.is_hide_env_values_set());
        let settings = public.filter_map(|(key, _, arg)| {
            let id = arg.get_id().as_str();
            let mut values = matches.get_raw(id)?.map(|value| Value::from(value.to_string_lossy()));
            let value = match arg.get_action() {
                ArgAction::SetTrue => matches.get_flag(id).into(),
                ArgAction::Append => values.collect(),
                _ => values.next()?,
            };
            Some((key, value))
        });
        Self {
            default_profile: self.default_profile.clone().or(Some(Plugins::DEFAULT_PROFILE.into())),
            profiles: plugins.profiles().clone(),
            settings: settings.collect(),
            ..Self::default()
        }
    }
}

/// The key in the file, the long name and the definition of each flag that a file may set.
fn settings_of(command: &Command) -> impl Iterator<Item = (String, &str, &Arg)> {
    let own = command.get_arguments().filter(|arg| arg.get_env().is_some() && !arg.is_global_set());
    own.filter_map(|arg| arg.get_long().map(|long| (camel_case(long), long, arg)))
}

fn camel_case(flag: &str) -> String {
    let capital = |(at, word): (usize, &str)| if at == 0 { word.into() } else { word[..1].to_uppercase() + &word[1..] };
    flag.split('-').enumerate().map(capital).collect()
}

/// A blank has no values, and so leaves the default.
fn texts(value: &Value) -> Option<Vec<String>> {
    match value {
        Value::Null => Some(Vec::new()),
        Value::String(text) => Some(Vec::from_iter((!text.is_empty()).then(|| text.clone()))),
        Value::Bool(_) | Value::Number(_) => Some(vec![value.to_string()]),
        Value::Array(items) => items.iter().map(texts).collect::<Option<Vec<_>>>().map(|lists| lists.concat()),
        Value::Object(_) => None,
    }
}
