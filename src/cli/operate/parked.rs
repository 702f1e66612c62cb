//! Stands in for OCM's controller in the pod that its operator runs.

use std::net::SocketAddr;
use std::process::ExitCode;

use axum::Router;
use axum::routing::get;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::{Configured, say};
use crate::access::{CertificateSource, ServingCertificate};
use crate::cli::block_on;
use crate::grpc::Listener;

/// The operator's arguments change with its version, so those that are not known are ignored.
#[derive(clap::Args)]
pub struct Parked {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<String>,
}

impl Parked {
    pub fn run(self, _configured: Configured) -> anyhow::Result<ExitCode> {
        let address: SocketAddr = self.flag("--listen").unwrap_or("0.0.0.0:8443").parse()?;
        // Only /tmp is writable there.
        let folder = tempfile::tempdir()?;
        block_on(answer_probes(address, CertificateSource::own_authority(folder.path(), vec!["localhost".into()])?))?;
        Ok(ExitCode::SUCCESS)
    }

    fn flag(&self, name: &str) -> Option<&str> {
        self.arguments.iter().find_map(|argument| argument.strip_prefix(name)?.strip_prefix('='))
    }
}

async fn answer_probes(address: SocketAddr, certificate: CertificateSource) -> anyhow::Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let listener = Listener::bind(address, ServingCertificate::load(certificate)?)?;
    say("OCM's placement controller is parked. `placement-hub handback` brings it back.");
    tokio::select! {
        () = listener.serve(Router::new().route("/healthz", get(async || "ok\n")), CancellationToken::new()) => {}
        _ = terminate.recv() => {}
    }
    Ok(())
}
