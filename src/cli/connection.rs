//! The flags by which a command reaches a hub.

use std::path::PathBuf;

use anyhow::Context;

use crate::access::local;
use crate::client::{Channel, ClientIdentity, Target, Token};

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct Connection {
    /// The hub's address [default: that of the hub that runs on --data-dir]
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
}

impl Connection {
    pub async fn connect(&self) -> anyhow::Result<Channel> {
        self.target()?.connect().await
    }

    pub fn target(&self) -> anyhow::Result<Target> {
        let local_server = local::read(&self.data_dir.join(local::SERVER_FILE))?;
        let server = self.server.clone().or(local_server.clone()).with_context(|| {
            let dir = self.data_dir.display();
            format!("no hub has run on {dir}: name one with --server or --data-dir, or start `placement-hub serve`")
        })?;
        // The local token must never be sent to another server.
        let is_local = local_server.is_some_and(|local| authority(&local) == authority(&server));
        let local_file = |name| Some(self.data_dir.join(name)).filter(|file| is_local && file.exists());

        let identity = self.client_certificate.clone().zip(self.client_key.clone());
        let identity = identity.map(|(certificate, key)| ClientIdentity { certificate, key });
        let token_file = self.token_file.clone().or(local_file(local::TOKEN_FILE).filter(|_| identity.is_none()));
        Ok(Target {
            ca_file: self.ca_file.clone().or(local_file(local::CA_FILE)),
            server_name: self.tls_server_name.clone(),
            token: self.token.clone().map(Token::Text).or(token_file.map(Token::File)),
            identity,
            server,
        })
    }
}

fn authority(url: &str) -> String {
    url.trim_start_matches("https://").trim_end_matches('/').replacen("localhost:", "127.0.0.1:", 1)
}
