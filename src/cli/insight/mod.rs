//! Why a Placement selects what it does, and what would change.

use std::process::ExitCode;

use crate::schedule::Plugins;

#[derive(clap::Subcommand)]
pub enum Command {}

impl Command {
    pub fn run(self, _plugins: Plugins) -> anyhow::Result<ExitCode> {
        match self {}
    }
}
