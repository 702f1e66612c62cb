//! Scheduling offline.

use std::process::ExitCode;

use crate::schedule::Plugins;

#[derive(clap::Subcommand)]
pub enum Command {}

impl Command {
    pub fn run(self, _plugins: Plugins) -> anyhow::Result<ExitCode> {
        match self {}
    }
}
