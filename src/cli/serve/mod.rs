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
                hub::run(&Options { configuration, ..serve.options }, &serve.source.into(), plugins, greet)?
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// On standard output, apart from the log. The hub is of use even if nobody reads it.
fn greet(started: Started) {
    _ = writeln!(std::io::stdout(), "The console is at {}", started.console);
}
