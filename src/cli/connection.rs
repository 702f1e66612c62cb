//! The flags by which a command reaches a hub.

use std::path::PathBuf;
use std::sync::OnceLock;

use anyhow::Context;

use crate::access::local;
use crate::client::{Channel, ClientIdentity, Target, Token};
use crate::kubernetes::ClientOptions;

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct Connection {
    /// The hub's address [default: that of the hub that runs on --data-dir, or else of the one on the kubeconfig's cluster]
    #[arg(long, env = "PLACEMENT_HUB_SERVER", value_name = "URL")]
    server: Option<String>,
    /// A Kubernetes bearer token
    #[arg(long, env = "PLACEMENT_HUB_TOKEN", hide_env_values = true, conflicts_with = "token_file")]
    token: Option<secrecy::SecretString>,
    /// A file that holds the token, read again for each request
    #[arg(long, env = "PLACEMENT_HUB_TOKEN_FILE", value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// The CA of the hub's certificate [default: a local hub's, or else the system's]
    #[arg(long, env = "PLACEMENT_HUB_CA_FILE", value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// The name in the hub's certificate, if it is not the host of --server
    #[arg(long, env = "PLACEMENT_HUB_TLS_SERVER_NAME", value_name = "NAME")]
    tls_server_name: Option<String>,
    /// A client certificate, such as a klusterlet's
    #[arg(long, env = "PLACEMENT_HUB_CLIENT_CERTIFICATE", value_name = "FILE", requires = "client_key")]
    client_certificate: Option<PathBuf>,
    /// The key of --client-certificate
    #[arg(long, env = "PLACEMENT_HUB_CLIENT_KEY", value_name = "FILE", requires = "client_certificate")]
    client_key: Option<PathBuf>,
    /// Where a hub on this machine keeps its address, CA and token
    #[arg(long, env = "PLACEMENT_HUB_DATA_DIR", default_value = ".placement-hub", value_name = "DIR")]
    data_dir: PathBuf,
    /// The namespace of a hub that is reached through the kubeconfig [default: where it is installed]
    #[arg(long, env = "PLACEMENT_HUB_HUB_NAMESPACE", value_name = "NAME")]
    hub_namespace: Option<String>,
    #[command(flatten)]
    cluster: ClusterFlags,
    #[arg(skip)]
    tunnel: OnceLock<Target>,
}

/// `--kubeconfig` and `--context`, which a command may have declared already for a use of its own.
#[derive(Clone, Debug)]
struct ClusterFlags(ClientOptions);

impl clap::Args for ClusterFlags {
    fn augment_args(command: clap::Command) -> clap::Command {
        let declared = command.get_arguments().any(|arg| arg.get_id() == "kubeconfig");
        if declared { command } else { ClientOptions::augment_args(command) }
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for ClusterFlags {
    fn from_arg_matches(matches: &clap::ArgMatches) -> Result<Self, clap::Error> {
        ClientOptions::from_arg_matches(matches).map(Self)
    }

    fn update_from_arg_matches(&mut self, matches: &clap::ArgMatches) -> Result<(), clap::Error> {
        self.0.update_from_arg_matches(matches)
    }
}

impl Connection {
    pub async fn connect(&self) -> anyhow::Result<Channel> {
        if self.server.is_none() && self.tunnel.get().is_none() {
            let ClusterFlags(cluster) = &self.cluster;
            let tunnel = crate::install::tunnel(cluster, self.hub_namespace.as_deref());
            if cluster.kubeconfig.is_some() || cluster.context.is_some() || self.hub_namespace.is_some() {
                let _ = self.tunnel.set(tunnel.await?);
            } else if let Err(not_local) = self.target() {
                let _ = self.tunnel.set(tunnel.await.map_err(|error| anyhow::anyhow!("{not_local:#}; and {error:#}"))?);
            }
        }
        self.target()?.connect().await
    }

    /// A hub on a cluster is known only after [`Self::connect`].
    pub fn target(&self) -> anyhow::Result<Target> {
        let identity = self.client_certificate.clone().zip(self.client_key.clone());
        let identity = identity.map(|(certificate, key)| ClientIdentity { certificate, key });
        let token = self.token.clone().map(Token::Text).or(self.token_file.clone().map(Token::File));
        if let Some(tunnel) = self.tunnel.get().cloned() {
            return Ok(if identity.is_some() || token.is_some() {
                Target { identity, token, ..tunnel }
            } else {
                tunnel
            });
        }
        let local_server = local::read(&self.data_dir.join(local::SERVER_FILE))?;
        let server = self.server.clone().or(local_server.clone()).with_context(|| {
            let dir = self.data_dir.display();
            format!("no hub has run on {dir}: name one with --server or --data-dir, or start `placement-hub serve`")
        })?;
        // The local token must never be sent to another server.
        let is_local = local_server.is_some_and(|local| authority(&local) == authority(&server));
        let local_file = |name| Some(self.data_dir.join(name)).filter(|file| is_local && file.exists());

        let local_token = local_file(local::TOKEN_FILE).filter(|_| identity.is_none());
        Ok(Target {
            ca_file: self.ca_file.clone().or(local_file(local::CA_FILE)),
            server_name: self.tls_server_name.clone(),
            token: token.or(local_token.map(Token::File)),
            identity,
            server,
        })
    }
}

fn authority(url: &str) -> String {
    url.trim_start_matches("https://").trim_end_matches('/').replacen("localhost:", "127.0.0.1:", 1)
}
