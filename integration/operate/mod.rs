//! Installing, configuring and switching a hub.

mod configuration;
mod lifecycle;
mod reaching;
mod rendering;
mod switching;

use std::path::Path;
use std::process::Command;

use crate::rig::{self, ApiServer, Process};

/// How a command ended.
struct Ended {
    code: i32,
    /// Standard output, and then standard error.
    text: String,
}

impl Ended {
    fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        Self { code: output.status.code().unwrap(), text }
    }

    /// Gives the text, if the command ended with `code` and said each of `phrases`.
    #[track_caller]
    fn expect(self, code: i32, phrases: &[&str]) -> String {
        assert_eq!(self.code, code, "{}", self.text);
        for phrase in phrases {
            assert!(self.text.contains(phrase), "{phrase:?} is not in:\n{}", self.text);
        }
        self.text
    }
}

fn offline(folder: &Path, arguments: &[&str]) -> Ended {
    Ended::of(rig::command(folder).args(arguments))
}

fn as_admin(api: &ApiServer, arguments: &[&str]) -> Command {
    let mut command = rig::command(api.folder());
    command.env("KUBECONFIG", &api.kubeconfig).args(arguments);
    command
}

/// Off the test's thread, so that its consumer keeps watching.
async fn run(api: &ApiServer, arguments: &[&str]) -> Ended {
    let mut command = as_admin(api, arguments);
    tokio::task::spawn_blocking(move || Ended::of(&mut command)).await.unwrap()
}

/// A command that waits for something that the test then does.
struct Waiting(Process);

impl Waiting {
    fn start(api: &ApiServer, arguments: &[&str]) -> Self {
        let log = api.folder().join(format!("{}.log", uuid::Uuid::new_v4()));
        Self(Process::spawn(&mut as_admin(api, arguments), log))
    }

    async fn says(&mut self, phrase: &str) {
        rig::until(phrase, async || {
            self.0.assert_running();
            self.0.log().contains(phrase)
        })
        .await;
    }

    async fn ended(mut self) -> Ended {
        Ended { code: self.0.exited().await.code().unwrap(), text: self.0.log() }
    }
}
