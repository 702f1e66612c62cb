//! Logs, and what happens on a panic.

use std::io::{IsTerminal, stderr};

use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// `EX_SOFTWARE` of sysexits.h.
const PANICKED: i32 = 70;

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Logging")]
pub struct LogOptions {
    /// The form of each line, on standard error
    #[arg(long, env = "PLACEMENT_HUB_LOG_FORMAT", default_value = "text", value_name = "FORMAT")]
    pub log_format: LogFormat,
    /// error, warn, info, debug or trace
    #[arg(long, env = "PLACEMENT_HUB_LOG_LEVEL", default_value = "info", value_name = "LEVEL")]
    pub log_level: tracing::Level,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

impl LogOptions {
    pub(super) fn install(&self) {
        // Libraries log requests, with their contents, at the finer levels.
        let libraries = self.log_level.min(tracing::Level::WARN);
        let filter = Targets::new().with_default(libraries).with_target(env!("CARGO_CRATE_NAME"), self.log_level);
        let lines = tracing_subscriber::fmt::layer().with_writer(stderr).with_target(false);
        let lines = match self.log_format {
            LogFormat::Text if stderr().is_terminal() => lines.boxed(),
            LogFormat::Text => lines.with_ansi(false).boxed(),
            LogFormat::Json => lines.json().flatten_event(true).boxed(),
        };
        // A program that embeds the hub may have set its own.
        let _ = tracing_subscriber::registry().with(lines).with(filter).try_init();
    }
}

/// A hub that lacks one of its parts could keep its Leases and do nothing. Once it is gone, a standby takes over.
pub(super) fn exit_on_panic() {
    std::panic::set_hook(Box::new(|panic| {
        let backtrace = std::backtrace::Backtrace::capture();
        tracing::error!(%backtrace, "stopping, because a part {panic}");
        std::process::exit(PANICKED);
    }));
}
