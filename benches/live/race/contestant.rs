//! The controller in the race, as a process.

use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::rig::{BINARY, Process, free_address, scratch};

pub const PLACEMENT_HUB: &str = "{hub} serve --kubeconfig {kubeconfig} --database-url {database_url} --data-dir {dir} \
    --grpc-listen 127.0.0.1:{port} --http-listen 127.0.0.1:{port2}";

pub struct Contestant {
    words: Vec<String>,
    process: Option<Process>,
    folder: TempDir,
}

impl Contestant {
    /// With ports and a folder of its own. It is not started yet.
    pub fn new(template: &str, kubeconfig: &Path, database_url: &str) -> Self {
        let folder = scratch();
        let fields = [
            ("{hub}", BINARY.to_owned()),
            ("{kubeconfig}", kubeconfig.display().to_string()),
            ("{database_url}", database_url.to_owned()),
            ("{dir}", folder.path().join("data").display().to_string()),
            ("{port}", free_address().port().to_string()),
            ("{port2}", free_address().port().to_string()),
        ];
        let fill = |word: &str| fields.iter().fold(word.to_owned(), |word, (field, value)| word.replace(field, value));
        Self { words: template.split_whitespace().map(fill).collect(), process: None, folder }
    }

    pub fn start(&mut self) {
        let (program, arguments) = self.words.split_first().expect("--controller is not empty");
        let mut command = Command::new(program);
        command.args(arguments).env_clear().env("HOME", self.folder.path());
        self.process = Some(Process::spawn(&mut command, self.folder.path().join("controller.log")));
    }

    pub async fn stop(&mut self) {
        self.running().terminate().await;
        self.process = None;
    }

    pub fn kill(&mut self) {
        self.process = None;
    }

    /// Of the current process, or 0 if it was stopped.
    pub fn cpu_seconds(&mut self) -> f64 {
        if self.process.is_some() { self.running().cpu_seconds() } else { 0.0 }
    }

    /// Ends the race if the controller has ended by itself.
    pub fn running(&mut self) -> &mut Process {
        let process = self.process.as_mut().expect("the controller was started");
        process.assert_running();
        process
    }
}
