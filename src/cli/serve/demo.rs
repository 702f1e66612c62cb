//! The hub on the example fleet.

use std::io::Write;
use std::path::Path;

use anyhow::Context;

use crate::config::Configuration;
use crate::folder::{example, weather};
use crate::hub::{self, Options, Origin, Started};
use crate::schedule::Plugins;

/// Any free port will do, since the other commands find the address in the data folder.
const ANY_PORT: &str = "127.0.0.1:0";

#[derive(clap::Args)]
#[command(mut_arg("grpc_listen", |arg| arg.default_value(ANY_PORT)))]
#[command(mut_arg("http_listen", |arg| arg.default_value(ANY_PORT)))]
pub struct Demo {
    #[command(flatten)]
    options: Options,
}

impl Demo {
    pub fn run(mut self, plugins: Plugins, configuration: Configuration) -> anyhow::Result<()> {
        self.options.configuration = configuration;
        let fleet = self.options.create_data_dir()?.join("fleet");
        let written = example::write_to(&fleet).and_then(|()| weather::begin(&fleet));
        written.with_context(|| format!("cannot write the example to {}", fleet.display()))?;
        let origin = Origin::Manifests(vec![fleet.clone()]);
        let greet = |started| {
            tokio::spawn(weather::run(fleet.clone()));
            // The hub is of use even if nobody reads this.
            _ = std::io::stdout().write_all(self.suggestions(&fleet, &started).as_bytes());
        };
        hub::run(&self.options, &origin, plugins, greet)
    }

    fn suggestions(&self, fleet: &Path, started: &Started) -> String {
        // As it was typed, since it need not be on the path.
        let hub = quoted(Path::new(&std::env::args_os().next().unwrap_or_default()));
        let dir =
            self.options.data_dir.as_deref().map(|dir| format!(" --data-dir {}", quoted(dir))).unwrap_or_default();
        let metrics =
            started.http.map(|address| format!("Metrics are at http://{address}/metrics. ")).unwrap_or_default();
        let (clusters, fleet) = (quoted(&fleet.join("clusters.yaml")), quoted(fleet));
        let console = &started.console;
        format!(
            "
The hub is serving the example fleet in {fleet}, where a few spot clusters come and go by themselves.
Watch it in the console. Your browser will warn that the hub made its own certificate:

  {console}

Or in another terminal, from this folder:

  # Every Placement, and the clusters that it selects
  {hub} plan -f {fleet}

  # What one cluster should run, as it changes
  {hub} assignments aws-us-east-1 --watch{dir}

  # Edit that cluster's labels in {clusters}, then see what moved, and why
  {hub} history{dir}

{metrics}Ctrl-C stops the hub.

"
        )
    }
}

/// As one word for a shell.
fn quoted(path: &Path) -> String {
    let text = path.to_string_lossy();
    let plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c));
    if plain { text.into() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}
