//! Finding programs, and running them so that none outlives the test.

use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use tempfile::TempDir;

use super::eventually;

/// A program from the folder in `PLACEMENT_HUB_TEST_BIN`, or else from where `scripts/test` installs them.
pub fn program(name: &str) -> PathBuf {
    let installed = || Path::new(env!("CARGO_MANIFEST_DIR")).join(".parts/bin");
    let folder = std::env::var_os("PLACEMENT_HUB_TEST_BIN").map_or_else(installed, PathBuf::from);
    assert!(
        folder.join(name).exists(),
        "{name} is not in {}: run scripts/test, or name a folder that has it in PLACEMENT_HUB_TEST_BIN",
        folder.display()
    );
    folder.canonicalize().unwrap().join(name)
}

/// A folder that is removed when dropped.
pub fn scratch() -> TempDir {
    TempDir::with_prefix("placement-hub-test-").unwrap()
}

/// A port below the range from which the kernel gives out its own, so that it stays free across a restart.
pub fn free_address() -> SocketAddr {
    static NEXT: LazyLock<AtomicUsize> = LazyLock::new(|| fastrand::usize(..20_000).into());
    loop {
        let port = 12_000 + NEXT.fetch_add(1, Ordering::Relaxed) % 20_000;
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, port as u16));
        if TcpListener::bind(address).is_ok() {
            return address;
        }
    }
}

/// A running program, with its output in a file.
pub struct Process {
    child: Child,
    /// Ends the program if the test's own process dies without unwinding: its input then closes.
    janitor: Child,
    last_signal: &'static str,
    log: PathBuf,
}

impl Process {
    /// Appends the output to `log`.
    pub fn spawn(command: &mut Command, log: PathBuf) -> Self {
        Self::spawn_ended_by("KILL", command, log)
    }

    /// For a program that needs `signal` in order to take its children with it.
    pub fn spawn_ended_by(signal: &'static str, command: &mut Command, log: PathBuf) -> Self {
        let output = File::options().create(true).append(true).open(&log).unwrap();
        let child = command.stdin(Stdio::null()).stdout(output.try_clone().unwrap()).stderr(output).spawn();
        let child = child.unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.get_program()));
        let janitor = Command::new("sh")
            .args(["-c", &format!("trap '' INT TERM; read -r _; kill -{signal} {}", child.id())])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        Self { child, janitor, last_signal: signal, log }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    /// The end of the log.
    pub fn last_words(&self) -> String {
        let log = self.log();
        log[log.floor_char_boundary(log.len().saturating_sub(6_000))..].to_owned()
    }

    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        let status = self.child.try_wait().unwrap();
        if status.is_some() {
            // The id is free for another process now.
            let _ = self.janitor.kill();
        }
        status
    }

    pub fn assert_running(&mut self) {
        if let Some(status) = self.exit_status() {
            panic!("{} ended with {status}:\n{}", self.log.display(), self.last_words());
        }
    }

    /// Sends a signal such as `TERM`, `STOP` or `CONT`.
    pub fn signal(&mut self, signal: &str) {
        if self.exit_status().is_none() {
            Command::new("sh").args(["-c", &format!("kill -{signal} {}", self.id())]).status().unwrap();
        }
    }

    pub async fn exited(&mut self) -> ExitStatus {
        eventually("a process to end", async || self.exit_status()).await
    }

    /// Sends SIGTERM, and waits.
    pub async fn terminate(&mut self) -> ExitStatus {
        self.signal("TERM");
        self.exited().await
    }

    pub fn kill(&mut self) {
        self.signal(self.last_signal);
        let _ = self.child.wait();
        let _ = self.janitor.kill();
        let _ = self.janitor.wait();
    }

    /// User and system time so far. Linux only.
    pub fn cpu_seconds(&self) -> f64 {
        const TICKS_PER_SECOND: f64 = 100.0;
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.id())).unwrap();
        let fields = stat.rsplit_once(')').unwrap().1.split_whitespace();
        fields.skip(11).take(2).map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / TICKS_PER_SECOND
    }

    /// The most resident memory so far. Linux only.
    pub fn peak_memory_mib(&self) -> f64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.id())).unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).expect("the process is running");
        peak.trim_end_matches("kB").trim().parse::<f64>().unwrap() / 1024.0
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}
