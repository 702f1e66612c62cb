//! A client that is quick, and never repeats a request by itself.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, ensure};
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::legacy::connect::{Connect, HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::{Body, ConfigExt};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use tower::{BoxError, ServiceBuilder};

#[derive(Clone, Debug, Default, clap::Args)]
pub struct ClientOptions {
    /// The hub cluster's kubeconfig [default: $KUBECONFIG, ~/.kube/config, or the pod's ServiceAccount]
    #[arg(long, env = "PLACEMENT_HUB_KUBECONFIG", value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use [default: its current one]
    #[arg(long, env = "PLACEMENT_HUB_CONTEXT", value_name = "NAME")]
    pub context: Option<String>,
}

#[derive(Clone)]
pub struct Connection {
    pub client: Client,
    /// The API server's URL.
    pub server: http::Uri,
}

/// Loads the configuration. No request is made yet.
pub async fn connect(options: &ClientOptions) -> anyhow::Result<Connection> {
    let config = options.load().await?;
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(Duration::from_secs(10)));
    tcp.set_keepalive(Some(Duration::from_secs(30)));
    let client = match config.proxy_url.clone().filter(|_| !is_loopback(&config.cluster_url)) {
        None => config.rustls_https_connector_with_connector(tcp).map(|https| over(https, &config)),
        Some(proxy) => {
            let plain = proxy.scheme_str() == Some("http") && !proxy.to_string().contains('@');
            ensure!(plain, "the API server can only be reached through an http:// proxy that needs no password");
            config.rustls_https_connector_with_connector(Tunnel::new(proxy, tcp)).map(|https| over(https, &config))
        }
    };
    let client = client.flatten().with_context(|| format!("cannot use the credentials for {}", config.cluster_url))?;
    Ok(Connection { client, server: config.cluster_url })
}

impl ClientOptions {
    pub async fn load(&self) -> anyhow::Result<Config> {
        let choice = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        match &self.kubeconfig {
            Some(file) => async { Config::from_custom_kubeconfig(Kubeconfig::read_from(file)?, &choice).await }
                .await
                .map_err(|error| anyhow::anyhow!("cannot use the kubeconfig {}: {error}", file.display())),
            None if self.context.is_some() => Config::from_kubeconfig(&choice)
                .await
                .map_err(|error| anyhow::anyhow!("cannot use the kubeconfig: {error}")),
            None => Config::infer()
                .await
                .map_err(|error| anyhow::anyhow!("no cluster to use, so give --kubeconfig: {error}")),
        }
    }
}

/// kube's own stack leaves Nagle's algorithm on, and retries writes long after they were planned.
fn over(connector: impl Connect + Clone + Send + Sync + 'static, config: &Config) -> kube::Result<Client> {
    let pool = hyper_util::client::legacy::Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        // The API server closes a connection that has been idle for 90 s, which could cross with a write.
        .pool_idle_timeout(Duration::from_secs(80))
        // Each connection keeps a buffer as large as its largest read.
        .http1_max_buf_size(64 << 10)
        .build::<_, Body>(connector);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(pool);
    Ok(Client::new(service, &config.default_namespace))
}

/// As with kubectl, no proxy is used for loopback.
fn is_loopback(url: &http::Uri) -> bool {
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}
