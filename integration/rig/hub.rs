//! The built binary, run as a hub or as a client.

use std::ffi::{OsStr, OsString};
use std::net::SocketAddr;
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::{ApiServer, Process, free_address, scratch, until};

pub const BINARY: &str = env!("CARGO_BIN_EXE_placement-hub");

/// The binary, with `home` as its home and working folder, and none of the user's environment.
pub fn command(home: &Path) -> Command {
    let mut command = Command::new(BINARY);
    command.env_clear().env("HOME", home).current_dir(home);
    command
}

/// The arguments of `serve`. The data folder and both listeners are set through the environment, so a flag wins.
#[derive(Clone)]
pub struct HubBuilder {
    arguments: Vec<OsString>,
    environment: Vec<(OsString, OsString)>,
}

impl HubBuilder {
    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.arguments.push(argument.as_ref().into());
        self
    }

    pub fn args(self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        arguments.into_iter().fold(self, Self::arg)
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.environment.push((name.into(), value.as_ref().into()));
        self
    }

    /// Returns once the hub is ready, which a standby is too.
    pub async fn start(self) -> Hub {
        let mut hub = self.spawn();
        hub.ready().await;
        hub
    }

    /// Returns at once.
    pub fn spawn(mut self) -> Hub {
        let (folder, grpc, http) = (scratch(), free_address(), free_address());
        let data_dir = folder.path().join("data");
        let defaults = [
            ("PLACEMENT_HUB_DATA_DIR".into(), data_dir.clone().into()),
            ("PLACEMENT_HUB_GRPC_LISTEN".into(), grpc.to_string().into()),
            ("PLACEMENT_HUB_HTTP_LISTEN".into(), http.to_string().into()),
        ];
        self.environment.splice(..0, defaults);
        Hub { grpc, http, data_dir, process: self.run(folder.path()), builder: self, folder }
    }

    fn run(&self, folder: &Path) -> Process {
        Process::spawn(command(folder).args(&self.arguments).envs(self.environment.clone()), folder.join("hub.log"))
    }
}

/// A running `placement-hub serve`. [`Process`] has its log, signals and exit status. A failing test prints the log.
pub struct Hub {
    pub grpc: SocketAddr,
    pub http: SocketAddr,
    pub data_dir: PathBuf,
    process: Process,
    builder: HubBuilder,
    folder: TempDir,
}

impl Hub {
    /// With any command, such as `demo`.
    pub fn running(command: &str) -> HubBuilder {
        HubBuilder { arguments: vec![command.into()], environment: Vec::new() }
    }

    /// With only the rights that an installed hub has.
    pub fn on(api: &ApiServer) -> HubBuilder {
        Self::with_kubeconfig(&api.hub_kubeconfig)
    }

    pub fn with_kubeconfig(kubeconfig: &Path) -> HubBuilder {
        Self::running("serve").arg("--kubeconfig").arg(kubeconfig)
    }

    pub fn on_folder(path: &Path) -> HubBuilder {
        Self::running("serve").arg("-f").arg(path)
    }

    pub async fn ready(&mut self) {
        until("the hub to be ready", async || {
            self.process.assert_running();
            http_get(self.http, "/readyz").await.is_some_and(|(status, _)| status == 200)
        })
        .await;
    }

    /// Starts the hub again after `terminate` or `kill`, with the same arguments, addresses, data and log.
    pub async fn resume(&mut self) {
        self.process.kill();
        self.process = self.builder.run(self.folder.path());
        self.ready().await;
    }

    /// A clean stop, and a start.
    pub async fn restart(&mut self) {
        assert!(self.process.terminate().await.success(), "the hub did not stop cleanly");
        self.resume().await;
    }

    pub async fn wait_for_log(&self, text: &str) {
        until(&format!("the hub to log {text:?}"), async || self.log().contains(text)).await;
    }

    /// The value of one series, given with its labels as `/metrics` prints it.
    pub async fn metric(&self, series: &str) -> Option<f64> {
        let (_, metrics) = http_get(self.http, "/metrics").await?;
        metrics.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
    }

    pub async fn is_leader(&self) -> bool {
        self.metric("placement_hub_leader").await == Some(1.0)
    }

    /// The authority of the certificate that the hub made for itself.
    pub fn ca_file(&self) -> PathBuf {
        self.data_dir.join("ca.crt")
    }

    /// The gRPC listener, as `--server` takes it.
    pub fn url(&self) -> String {
        format!("https://{}", self.grpc)
    }
}

impl Deref for Hub {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl DerefMut for Hub {
    fn deref_mut(&mut self) -> &mut Process {
        &mut self.process
    }
}

impl Drop for Hub {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- the end of the log of the hub on {}\n{}", self.grpc, self.last_words());
        }
    }
}

/// The status and body of a plain HTTP request, or nothing if there is no answer.
pub async fn http_get(address: SocketAddr, path: &str) -> Option<(u16, String)> {
    let mut stream = TcpStream::connect(address).await.ok()?;
    stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).await.ok()?;
    let mut reply = String::new();
    stream.read_to_string(&mut reply).await.ok()?;
    let (head, body) = reply.split_once("\r\n\r\n")?;
    Some((head.split(' ').nth(1)?.parse().ok()?, body.to_owned()))
}
