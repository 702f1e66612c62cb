//! The commands that need no hub.

use std::io::{self, Write};
use std::process::ExitCode;

use crate::schedule::Plugins;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print the CustomResourceDefinitions, for a hub that does not have OCM's
    Crds,
}

impl Command {
    pub fn run(self, _plugins: Plugins) -> anyhow::Result<ExitCode> {
        match self {
            Self::Crds => {
                io::stdout().write_all(serde_saphyr::to_string_multiple(&crate::api::crds())?.as_bytes())?;
                Ok(ExitCode::SUCCESS)
            }
        }
    }
}
