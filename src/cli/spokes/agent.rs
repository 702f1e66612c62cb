//! `placement-hub agent`.

use std::ffi::OsString;
use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::Context;
use tempfile::NamedTempFile;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{Instant, sleep_until, timeout};

use super::{Scope, warn};
use crate::cli::connection::Connection;
use crate::client::{SpokeClient, View};

const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(120);

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    scope: Scope,
    /// The JSON file to keep current. It is replaced in one step, and only by a complete answer
    #[arg(long, env = "PLACEMENT_HUB_FILE", default_value = "assignments.json")]
    file: PathBuf,
    /// How long the command may take before it is stopped and counts as failed
    #[arg(long, env = "PLACEMENT_HUB_COMMAND_TIMEOUT", default_value = "10m", value_name = "DURATION")]
    command_timeout: jiff::SignedDuration,
    /// Run at the start, after each change, and again until it succeeds; $PLACEMENT_HUB_FILE names the file
    #[arg(last = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    connection: Connection,
}

/// What is done with each view.
struct Action {
    file: PathBuf,
    command: Vec<OsString>,
    patience: Duration,
}

impl Options {
    pub async fn run(self) -> anyhow::Result<()> {
        let target = self.connection.target()?;
        target.check()?;
        anyhow::ensure!(self.command_timeout.is_positive(), "--command-timeout must be more than zero");
        let action = Action { file: self.file, command: self.command, patience: self.command_timeout.unsigned_abs() };
        let client = SpokeClient::new(target, self.scope.request(), action.recall()?);
        let mut terminate = signal(SignalKind::terminate())?;
        tokio::select! {
            outcome = follow(client, &action) => outcome,
            _ = terminate.recv() => Ok(()),
            _ = tokio::signal::ctrl_c() => Ok(()),
        }
    }
}

async fn follow(mut client: SpokeClient, action: &Action) -> anyhow::Result<()> {
    let (mut view, mut retry_at, mut pause) = (View::default(), None, FIRST_RETRY);
    loop {
        tokio::select! {
            biased;
            news = client.next() => match news {
                Ok(news) => (view, pause) = (news.clone(), FIRST_RETRY),
                Err(stop) if stop.is_permanent() => return Err(stop.into()),
                Err(interruption) => {
                    warn(format_args!("{interruption}; the file stays as it is"));
                    continue;
                }
            },
            () = sleep_until(retry_at.unwrap_or_else(Instant::now)), if retry_at.is_some() => {}
        }
        let outcome = action.apply(&view).await.map_err(|error| format!("{error:#}"));
        retry_at = outcome.is_err().then(|| Instant::now() + pause);
        pause = (pause * 2).min(LONGEST_RETRY);
        match &outcome {
            Ok(()) => eprintln!("applied {} assignments at revision {}", view.assignments.len(), view.revision),
            Err(error) => warn(error),
        }
        client.acknowledge(outcome).await;
    }
}

impl Action {
    /// What the file holds from an earlier run. A file that is something else is never overwritten.
    fn recall(&self) -> anyhow::Result<Option<View>> {
        let file = self.file.display();
        self.draft().with_context(|| format!("cannot write beside {file}"))?;
        let Some(text) = crate::access::local::read(&self.file)? else { return Ok(None) };
        let view = serde_json::from_str(text.trim_start_matches('\u{feff}'));
        let view: View = view.with_context(|| format!("{file} is not an agent's file; remove it, or name another"))?;
        Ok(Some(view))
    }

    async fn apply(&self, view: &View) -> anyhow::Result<()> {
        self.write(view).with_context(|| format!("cannot write {}", self.file.display()))?;
        let Some((program, arguments)) = self.command.split_first() else { return Ok(()) };
        let mut command = tokio::process::Command::new(program);
        command.args(arguments).env("PLACEMENT_HUB_FILE", &self.file).env_remove("PLACEMENT_HUB_TOKEN");
        let program = program.display();
        let status = timeout(self.patience, command.stdin(Stdio::null()).kill_on_drop(true).status()).await;
        let status = status.with_context(|| format!("{program} took longer than --command-timeout"))?;
        let status = status.with_context(|| format!("cannot run {program}"))?;
        anyhow::ensure!(status.success(), "{program} ended with {status}");
        Ok(())
    }

    fn write(&self, view: &View) -> io::Result<()> {
        let mut draft = self.draft()?;
        writeln!(draft, "{}", serde_json::to_string_pretty(view)?)?;
        if let Ok(existing) = self.file.metadata() {
            draft.as_file().set_permissions(existing.permissions())?;
        }
        // Without this, a power cut could leave an empty file under the real name.
        draft.as_file().sync_all()?;
        draft.persist(&self.file)?;
        Ok(())
    }

    fn draft(&self) -> io::Result<NamedTempFile> {
        let folder = self.file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        tempfile::Builder::new().permissions(Permissions::from_mode(0o644)).tempfile_in(folder)
    }
}
