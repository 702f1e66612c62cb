//! Reaches an installed hub with nothing but a kubeconfig.
//!
//! `kubectl port-forward` carries the bytes. TLS runs from end to end, against the installation's CA, and the hub
//! authenticates the kubeconfig's own user.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use kube::client::{Body, ConfigExt};
use secrecy::{ExposeSecret, SecretString};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;
use tokio::signal::unix::{SignalKind, signal};
use tower::{BoxError, Layer, ServiceExt};

use super::render::{CA_NAME, GRPC_PORT};
use super::{Cluster, Id};
use crate::access::local;
use crate::client::{ClientIdentity, Target, Token};
use crate::kubernetes::ClientOptions;
use crate::model::HUB_NAME;

/// The way to the hub, which stays open as long as the runtime does.
pub async fn tunnel(options: &ClientOptions, namespace: Option<&str>) -> anyhow::Result<Target> {
    let cluster = Cluster::connect(options).await?;
    let namespace = cluster.hub_namespace(namespace).await?;
    let authority = cluster.get(&Id::new("v1", "ConfigMap", &namespace, CA_NAME)).await?.unwrap_or_default();
    let authority = authority["data"]["ca.crt"].as_str().with_context(|| {
        format!("no hub is installed in the namespace {namespace} of {} (--hub-namespace)", cluster.connection.server)
    })?;

    let files = TempDir::new()?;
    let save = |name: &str, text: &str| local::write(&files.path().join(name), text).map(|()| files.path().join(name));
    let pem = |name, data: Option<&str>, file: &Option<String>| match data {
        Some(data) => save(name, str::from_utf8(&STANDARD.decode(data.trim())?)?).map(Some),
        None => Ok(file.as_ref().map(PathBuf::from)),
    };
    let config = options.load().await?;
    let user = &config.auth_info;
    let certificate = pem("tls.crt", user.client_certificate_data.as_deref(), &user.client_certificate)?;
    let key = pem("tls.key", user.client_key_data.as_ref().map(|key| key.expose_secret()), &user.client_key)?;
    Ok(Target {
        ca_file: Some(save("ca.crt", authority)?),
        server_name: Some(format!("{HUB_NAME}.{namespace}.svc")),
        identity: certificate.zip(key).map(|(certificate, key)| ClientIdentity { certificate, key }),
        token: bearer_token(&config).await?.map(Token::Text),
        server: forward(options, &namespace, files).await?,
    })
}

/// The token that the client would send to the API server, wherever it comes from: the file itself, or a plugin.
async fn bearer_token(config: &kube::Config) -> anyhow::Result<Option<SecretString>> {
    let Some(layer) = config.auth_layer()? else { return Ok(None) };
    let echo = tower::service_fn(async |request: http::Request<Body>| {
        let mut response = http::Response::new(Body::empty());
        *response.headers_mut() = request.into_parts().0.headers;
        Ok::<_, BoxError>(response)
    });
    let reply =
        layer.layer(echo).oneshot(http::Request::new(Body::empty())).await.map_err(|error| anyhow!("{error}"))?;
    let header = reply.headers().get(http::header::AUTHORIZATION);
    Ok(header.and_then(|header| header.to_str().ok()?.strip_prefix("Bearer ")).map(SecretString::from))
}

/// Gives the local address. `files` are removed when the forwarding ends.
async fn forward(options: &ClientOptions, namespace: &str, files: TempDir) -> anyhow::Result<String> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let mut kubectl = Command::new("kubectl");
    kubectl.args(["port-forward", "--address=127.0.0.1", "--namespace", namespace]);
    if let Some(file) = &options.kubeconfig {
        kubectl.arg("--kubeconfig").arg(file);
    }
    kubectl.args(options.context.iter().map(|context| format!("--context={context}")));
    kubectl.args([format!("service/{HUB_NAME}"), format!(":{GRPC_PORT}")]);
    let child = kubectl.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true).spawn();
    let mut child = child.context("cannot run kubectl, which forwards a port to the hub")?;
    let mut lines = BufReader::new(child.stdout.take().expect("it is piped")).lines();
    let first = tokio::time::timeout(Duration::from_secs(70), lines.next_line());
    let first = first.await.context("kubectl port-forward did not start in time")??;
    let Some(address) = first.as_ref().and_then(|line| line.strip_prefix("Forwarding from ")?.split(' ').next()) else {
        child.start_kill()?;
        bail!(
            "kubectl port-forward failed: {}",
            String::from_utf8_lossy(&child.wait_with_output().await?.stderr).trim()
        );
    };
    // kubectl prints a line for each connection, and would die of a closed pipe.
    child.stdout = Some(lines.into_inner().into_inner());
    tokio::spawn(async move {
        let code = tokio::select! {
            biased;
            _ = interrupt.recv() => 130,
            _ = terminate.recv() => 143,
            _ = child.wait_with_output() => 2,
        };
        // A signal would otherwise leave kubectl running, and the user's key on disk.
        drop(files);
        if code == 2 {
            eprintln!("error: kubectl port-forward has ended, as it does when the hub's pod stops");
        }
        std::process::exit(code);
    });
    Ok(address.into())
}
