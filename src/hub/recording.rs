//! Starts the history.

use std::sync::Arc;

use jiff::SignedDuration;
use secrecy::{ExposeSecret, SecretString};

use super::Context;
use crate::history::{Audit, Location, Recorder, RecorderSettings, Sources, Store, parse_duration};
use crate::ports::{Journal, Remarks};

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "History")]
pub struct RecordingOptions {
    /// The Postgres that keeps the history [default: a SQLite file under --data-dir]
    #[arg(long, env = "PLACEMENT_HUB_DATABASE_URL", hide_env_values = true, value_name = "URL")]
    pub database_url: Option<SecretString>,
    /// Forget history that is older than this, such as 90d [default: keep everything]
    #[arg(long, env = "PLACEMENT_HUB_HISTORY_RETENTION", value_name = "DURATION", value_parser = parse_duration)]
    pub history_retention: Option<SignedDuration>,
    /// The room under --data-dir for changes that wait for the database
    #[arg(long, env = "PLACEMENT_HUB_HISTORY_SPOOL_SIZE", default_value_t = 256, value_name = "MIB")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    pub history_spool_size: u32,
}

pub struct Recording {
    pub journal: Arc<dyn Journal>,
    pub remarks: Remarks,
    pub audit: Audit,
}

impl Recording {
    pub async fn start(options: &RecordingOptions, context: &mut Context) -> anyhow::Result<Self> {
        let in_pod = std::env::var_os("KUBERNETES_SERVICE_HOST").is_some();
        anyhow::ensure!(
            !in_pod || options.database_url.is_some() || context.data_dir_given,
            "in a pod the history would die with the container: give --database-url, or --data-dir on a persistent volume"
        );
        let location =
            Location::chosen(options.database_url.as_ref().map(|url| url.expose_secret()), &context.data_dir);
        let audit = Audit::new(Store::new(&location)?);
        let settings = RecorderSettings {
            location,
            data_dir: context.data_dir.clone(),
            spool_bytes: u64::from(options.history_spool_size) << 20,
            retention: options.history_retention,
        };
        let sources = Sources {
            updates: context.feed.subscribe(),
            log: context.decision_log.clone(),
            authority: context.authority.clone(),
            stop: context.stop.clone(),
        };
        let Recorder { journal, remarks, finished } =
            Recorder::start(settings, sources, context.metrics.sub_registry_with_prefix("placement_hub"))?;
        context.tasks.spawn(finished);
        Ok(Self { journal, remarks, audit })
    }
}
