//! Stands in for OCM's controller in the pod that its operator runs.

use std::net::SocketAddr;
use std::path::Path;
use std::process::ExitCode;

use axum::Router;
use axum::routing::get;
use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::{Configured, say};
use crate::access::{CertificateSource, ServingCertificate};
use crate::cli::block_on;
use crate::grpc::Listener;
use crate::hub;

/// Where the operator mounts the debug server's certificate.
const CERTIFICATE: &str = "/var/run/secrets/serving-cert/tls.crt";
const KEY: &str = "/var/run/secrets/serving-cert/tls.key";

/// The operator's arguments change with its version, so those that are not known are ignored.
#[derive(clap::Args)]
pub struct Parked {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<String>,
}

impl Parked {
    pub fn run(self, configured: Configured) -> anyhow::Result<ExitCode> {
        let address: SocketAddr = self.flag("--listen").unwrap_or("0.0.0.0:8443").parse()?;
        // Only /tmp is writable there.
        let folder = tempfile::tempdir()?;
        if self.arguments.first().is_some_and(|command| command == "debug") {
            self.serve_debug(address, folder.path(), configured)?;
        } else {
            block_on(answer_probes(
                address,
                CertificateSource::own_authority(folder.path(), vec!["localhost".into()])?,
            ))?;
        }
        Ok(ExitCode::SUCCESS)
    }

    /// A hub that never leads answers `/debug/placements/` where the ACM console expects it.
    fn serve_debug(&self, address: SocketAddr, folder: &Path, configured: Configured) -> anyhow::Result<()> {
        #[derive(Parser)]
        #[command(no_binary_name = true)]
        struct Flags {
            #[command(flatten)]
            source: hub::SourceOptions,
            #[command(flatten)]
            options: hub::Options,
        }
        let mut flags = vec![
            format!("--grpc-listen={address}"),
            "--http-listen=off".into(),
            format!("--data-dir={}", folder.display()),
        ];
        flags.extend(self.flag("--kubeconfig").map(|file| format!("--kubeconfig={file}")));
        if Path::new(CERTIFICATE).exists() {
            flags.extend([format!("--tls-cert-file={CERTIFICATE}"), format!("--tls-key-file={KEY}")]);
        }
        let Flags { mut source, options } = Flags::try_parse_from(flags)?;
        source.election.abstain = true;
        hub::run(&options, &source.into(), configured.plugins, |_| {})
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
