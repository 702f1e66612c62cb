//! Dispatching Kueue's Workloads.

#[derive(clap::Subcommand)]
pub enum Command {}

impl Command {
    pub async fn run(self) -> serde_json::Value {
        match self {}
    }
}
