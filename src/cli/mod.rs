//! The command line.

mod audit;
pub mod connection;
mod insight;
mod operate;
pub mod output;
mod plan;
mod serve;
mod spokes;

use std::io;
use std::process::ExitCode;

use clap::Parser;

use crate::schedule::Plugins;

/// The exit code of a command that could not do its job. Clap uses it for usage errors too.
const FAILED: u8 = 2;

#[derive(Parser)]
#[command(name = "placement-hub", version, about, max_term_width = 120)]
enum Command {
    #[command(flatten)]
    Serve(serve::Command),
    #[command(flatten)]
    Plan(plan::Command),
    #[command(flatten)]
    Spokes(spokes::Command),
    #[command(flatten)]
    Audit(audit::Command),
    #[command(flatten)]
    Insight(insight::Command),
    #[command(flatten)]
    Operate(operate::Command),
}

/// The whole program. Another crate can call this with plugins of its own.
pub fn main(plugins: Plugins) -> ExitCode {
    crate::access::install_crypto_provider();
    let outcome = operate::parse(plugins).and_then(|(command, configured)| match command {
        Command::Serve(command) => command.run(configured.plugins, configured.effective),
        Command::Plan(command) => command.run(configured.plugins),
        Command::Spokes(command) => command.run(configured.plugins),
        Command::Audit(command) => command.run(configured.plugins),
        Command::Insight(command) => command.run(configured.plugins),
        Command::Operate(command) => command.run(configured),
    });
    outcome.unwrap_or_else(|error| {
        // The reader, such as `head`, has all that it wants.
        if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        for line in format!("error: {error:#}").lines() {
            eprintln!("{}", crate::text::printable(line));
        }
        ExitCode::from(FAILED)
    })
}

/// Runs the asynchronous part of a client command.
pub fn block_on<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(work)
}
