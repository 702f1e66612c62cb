//! A kube-apiserver of one's own.

use std::collections::HashSet;
use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use parking_lot::Mutex;
use placement_hub::install::Options;
use placement_hub::kubernetes::{self, ClientOptions};
use placement_hub::model::Kind;
use placement_hub::schedule::Plugins;
use rcgen::KeyPair;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::etcd::Etcd;
use super::{CertificateAuthority, Process, free_address, path, program, scratch, until};

/// Where the hub keeps its Leases by default. It exists from the start.
pub const LEASE_NAMESPACE: &str = "open-cluster-management-hub";

/// Each group that is served costs time at start-up, and the hub has no use for these.
const UNUSED_GROUPS: &str = "autoscaling/v1=false,autoscaling/v2=false,batch/v1=false,certificates.k8s.io/v1=false,\
    resource.k8s.io/v1=false,flowcontrol.apiserver.k8s.io/v1=false";

/// A user of the token file, without any rights until a test binds a role.
pub struct User {
    pub name: String,
    pub groups: Vec<String>,
}

impl User {
    pub fn new(name: &str, groups: &[&str]) -> Self {
        Self { name: name.into(), groups: groups.iter().map(|&group| group.into()).collect() }
    }
}

#[derive(Default)]
pub struct Setup {
    /// Beside `admin`.
    pub users: Vec<User>,
    /// In etcd from the start: see [`ApiServer::store`].
    pub stored: Vec<Value>,
    pub without_crds: bool,
    /// Without the hub's ServiceAccount and its rights.
    pub without_account: bool,
}

/// With RBAC, a token file, client certificates and ServiceAccount tokens. It has no controllers, and so no garbage
/// collector.
pub struct ApiServer {
    pub address: SocketAddr,
    /// Signs the server's certificate, and the client certificates that it accepts.
    pub authority: CertificateAuthority,
    /// Of the user `admin`, who may do anything.
    pub kubeconfig: PathBuf,
    /// Of the ServiceAccount that `render` prints, with every optional right.
    pub hub_kubeconfig: PathBuf,
    /// Of `admin`.
    pub client: kube::Client,
    pub(super) namespaces: Mutex<HashSet<String>>,
    secret: String,
    process: Mutex<Option<Process>>,
    pub(super) etcd: Etcd,
    folder: TempDir,
}

impl ApiServer {
    pub async fn start() -> Self {
        Self::start_with(Setup::default()).await
    }

    pub async fn start_with(setup: Setup) -> Self {
        let folder = scratch();
        let etcd = Etcd::start(folder.path()).await;
        etcd.store(&setup.stored).await;

        let (address, secret) = (free_address(), uuid::Uuid::new_v4().simple().to_string());
        let authority = CertificateAuthority::new(folder.path(), "ca");
        authority.server().save(folder.path(), "server");
        let signer = KeyPair::generate().unwrap();
        fs::write(folder.path().join("accounts.key"), signer.serialize_pem()).unwrap();
        fs::write(folder.path().join("accounts.pub"), signer.public_key_pem()).unwrap();
        let admin = User::new("admin", &["system:masters"]);
        let tokens = setup.users.iter().chain([&admin]).map(|User { name, groups }| {
            let groups = if groups.is_empty() { String::new() } else { format!(",\"{}\"", groups.join(",")) };
            format!("{secret}-{name},{name},{name}{groups}\n")
        });
        fs::write(folder.path().join("tokens.csv"), tokens.collect::<String>()).unwrap();

        let kubeconfig = write_kubeconfig(folder.path(), &format!("https://{address}"), &format!("{secret}-admin"));
        let options = ClientOptions { kubeconfig: Some(kubeconfig.clone()), context: None };
        let client = kubernetes::connect(&options).await.unwrap().client;
        let (namespaces, process) = Default::default();
        let hub_kubeconfig = kubeconfig.clone();
        let mut api =
            Self { address, authority, kubeconfig, hub_kubeconfig, client, namespaces, secret, process, etcd, folder };
        api.resume().await;
        api.ensure_namespace(LEASE_NAMESPACE).await;
        if !setup.without_account {
            api.hub_kubeconfig = api.kubeconfig_with_token(&api.install_account().await);
        }
        if !setup.without_crds {
            api.install_crds().await;
        }
        api
    }

    /// Gives its token.
    async fn install_account(&self) -> String {
        let options = Options { kueue: Some(true), kueue_clusters: Some(true), ..Options::default() };
        let objects = options.resolve(&Plugins::built_in()).unwrap().objects();
        self.apply_all(objects.into_iter().filter(|object| object["kind"].as_str().unwrap().contains("Role"))).await;
        let asked = json!({"verb": "list", "group": placement_hub::api::GROUP, "resource": "placements"});
        let user = "system:serviceaccount:placement-hub:placement-hub";
        let review = json!({"spec": {"user": user, "resourceAttributes": asked}});
        until("the account's rights", async || {
            let reply = self.post("/apis/authorization.k8s.io/v1/subjectaccessreviews", &review).await;
            reply.unwrap()["status"]["allowed"] == true
        })
        .await;
        self.service_account_token("placement-hub/placement-hub").await
    }

    /// Returns once each kind can be watched.
    pub async fn install_crds(&self) {
        for crd in placement_hub::api::crds() {
            self.apply(serde_json::to_value(crd).unwrap()).await;
        }
        self.await_caches().await;
    }

    /// The server fills the cache of a kind on its first use, and refuses watches until then.
    pub async fn await_caches(&self) {
        let warm = Kind::ALL.map(async |kind| {
            let watch = format!("{}?watch=true&resourceVersion=0&labelSelector=none", path(kind.name(), ""));
            let request = || http::Request::get(&watch).body(kube::client::Body::empty()).unwrap();
            until(kind.plural(), async || self.client.send(request()).await.is_ok_and(|reply| reply.status() == 200))
                .await;
        });
        futures::future::join_all(warm).await;
    }

    /// Kills the server. etcd keeps running.
    pub fn stop(&self) {
        self.process.lock().take();
    }

    /// Starts the server after [`Self::stop`], on the same address.
    pub async fn resume(&self) {
        let mut command = Command::new(program("kube-apiserver"));
        // Collecting garbage less often saves much of its start-up time.
        command.env_clear().env("GOGC", "300").current_dir(self.folder()).args([
            &format!("--etcd-servers=http://{}", self.etcd.address),
            &format!("--secure-port={}", self.address.port()),
            &format!("--runtime-config={UNUSED_GROUPS}"),
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=127.77.0.0/24",
            "--tls-cert-file=server.crt",
            "--tls-private-key-file=server.key",
            "--client-ca-file=ca.crt",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-key-file=accounts.pub",
            "--service-account-signing-key-file=accounts.key",
            "--service-account-issuer=https://hub.invalid",
            "--enable-priority-and-fairness=false",
            "--profiling=false",
        ]);
        let mut process = Process::spawn(&mut command, self.folder().join("kube-apiserver.log"));
        until("the API server", async || {
            process.assert_running();
            self.text("/readyz").await.is_ok()
        })
        .await;
        *self.process.lock() = Some(process);
    }

    pub async fn restart(&self) {
        self.stop();
        self.resume().await;
    }

    /// Writes Namespaces and custom resources straight to etcd, so they need not be valid.
    pub async fn store(&self, objects: &[Value]) {
        self.etcd.store(objects).await;
    }

    /// Removed with the server.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// The bearer token of `admin`, or of one of [`Setup::users`].
    pub fn token(&self, user: &str) -> String {
        format!("{}-{user}", self.secret)
    }

    pub fn kubeconfig_with_token(&self, token: &str) -> PathBuf {
        write_kubeconfig(self.folder(), &format!("https://{}", self.address), token)
    }

    /// A kubeconfig of `admin` that names another URL, such as a proxy's.
    pub fn kubeconfig_with_server(&self, url: &str) -> PathBuf {
        write_kubeconfig(self.folder(), url, &self.token("admin"))
    }

    /// Runs kubectl as `admin`.
    pub async fn kubectl(&self, arguments: &[&str]) -> Output {
        let mut command = tokio::process::Command::new(program("kubectl"));
        command.env_clear().env("HOME", self.folder()).env("KUBECONFIG", &self.kubeconfig);
        command.args(arguments).kill_on_drop(true).output().await.unwrap()
    }
}

fn write_kubeconfig(folder: &Path, server: &str, token: &str) -> PathBuf {
    let file = folder.join(format!("kubeconfig-{}", uuid::Uuid::new_v4()));
    let config = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "test",
        "clusters": [{"name": "test", "cluster": {"server": server, "certificate-authority": folder.join("ca.crt")}}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": "default"}}],
    });
    fs::write(&file, config.to_string()).unwrap();
    file
}
