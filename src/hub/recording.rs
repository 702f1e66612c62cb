//! Starts the history.

use std::sync::Arc;

use super::Context;
use crate::model::Intent;
use crate::ports::{Journal, Remarks};

#[derive(Clone, Debug, clap::Args)]
pub struct RecordingOptions {
    /// The Postgres that keeps the history [default: a SQLite file under --data-dir]
    #[arg(long, env = "PLACEMENT_HUB_DATABASE_URL", hide_env_values = true, value_name = "URL")]
    pub database_url: Option<String>,
}

pub struct Recording {
    pub journal: Arc<dyn Journal>,
    pub remarks: Remarks,
}

impl Recording {
    pub async fn start(_options: &RecordingOptions, _context: &mut Context) -> anyhow::Result<Self> {
        struct Forget;
        impl Journal for Forget {
            fn note(&self, _: Vec<Intent>) {}
        }
        Ok(Self { journal: Arc::new(Forget), remarks: Remarks::channel().0 })
    }
}
