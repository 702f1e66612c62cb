//! Running the hub.

mod demo;

use std::io::Write;
use std::process::ExitCode;

use crate::config::Configuration;
use crate::hub::{self, Options, SourceOptions, Started};
use crate::schedule::Plugins;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run the hub on a small example fleet, with no cluster or database to set up
    Demo(Box<demo::Demo>),
    /// Run the hub: watch, decide, publish, record and serve
    Serve(Box<Serve>),
}

#[derive(clap::Args)]
pub struct Serve {
    #[command(flatten)]
    source: SourceOptions,
    #[command(flatten)]
    options: Options,
}

impl Command {
    pub fn run(self, plugins: Plugins, configuration: Configuration) -> anyhow::Result<ExitCode> {
        match self {
            Self::Demo(demo) => demo.run(plugins, configuration)?,
            Self::Serve(serve) => {
                let origin = serve.source.into();
                hub::run(&Options { configuration, ..serve.options }, &origin, plugins, |started| {
                    greet(&origin, started)
                })?
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// A folder's link signs its reader in, so it stays out of the log. A pod's output is all log, so a cluster gets none.
fn greet(origin: &hub::Origin, started: Started) {
    if matches!(origin, hub::Origin::Manifests(_)) {
        _ = writeln!(std::io::stdout(), "The console is at {}", started.console);
    }
}
