//! Running the hub.

mod demo;

use std::process::ExitCode;

use crate::config::Configuration;
use crate::hub::{self, Options, SourceOptions};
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
                hub::run(&Options { configuration, ..serve.options }, &serve.source.into(), plugins, |_| {})?
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}
