//! Starts the TLS listener and the services behind it.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use itertools::Itertools;

use super::horizon::ApiProbe;
use super::{Context, Kueue, Recording};
use crate::access::{Access, CertificateSource, ClientAuthorities, ServingCertificate, local};
use crate::assignments::{Assignments, Horizon, PastRemarks, Roster, Wanted, record_expansions};
use crate::grpc::{self, Gate, Limits, Listener};
use crate::history::{Audit, RemarkFilter, Subject, Unrestricted};
use crate::kubernetes::ApiReportStore;
use crate::ports::Remark;

/// How often the files of certificates are read again.
const RELOAD: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Serving")]
pub struct ServingOptions {
    /// Where to serve gRPC and the console, over TLS
    #[arg(long, env = "PLACEMENT_HUB_GRPC_LISTEN", default_value = "127.0.0.1:8443", value_name = "ADDRESS")]
    pub grpc_listen: SocketAddr,
    /// The certificate to serve with, and its chain [default: one that the hub makes]
    #[arg(long, env = "PLACEMENT_HUB_TLS_CERT_FILE", value_name = "FILE", requires = "tls_key_file")]
    #[arg(conflicts_with_all = ["tls_ca_cert_file", "tls_name"])]
    pub tls_cert_file: Option<PathBuf>,
    /// The key of --tls-cert-file
    #[arg(long, env = "PLACEMENT_HUB_TLS_KEY_FILE", value_name = "FILE", requires = "tls_cert_file")]
    pub tls_key_file: Option<PathBuf>,
    /// A CA, shared by all replicas, with which the hub signs its certificate [default: its own, under --data-dir]
    #[arg(long, env = "PLACEMENT_HUB_TLS_CA_CERT_FILE", value_name = "FILE", requires = "tls_ca_key_file")]
    pub tls_ca_cert_file: Option<PathBuf>,
    /// The key of --tls-ca-cert-file
    #[arg(long, env = "PLACEMENT_HUB_TLS_CA_KEY_FILE", value_name = "FILE", requires = "tls_ca_cert_file")]
    pub tls_ca_key_file: Option<PathBuf>,
    /// Host names and addresses for the certificate that the hub makes, besides loopback and --grpc-listen
    #[arg(long, env = "PLACEMENT_HUB_TLS_NAME", value_name = "NAME", value_delimiter = ',')]
    pub tls_name: Vec<String>,
    /// CAs whose client certificates are accepted, besides the API server's
    #[arg(long, env = "PLACEMENT_HUB_CLIENT_CA_FILE", value_name = "FILE", value_delimiter = ',')]
    pub client_ca_file: Vec<PathBuf>,
    /// The most requests a second from one identity; a burst may be five times as many
    #[arg(long, env = "PLACEMENT_HUB_MAX_REQUEST_RATE", default_value_t = 200, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    pub max_request_rate: u32,
    /// The most streams that one identity may have open
    #[arg(long, env = "PLACEMENT_HUB_MAX_STREAMS", default_value_t = 256, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    pub max_streams: u32,
}

pub struct Serving {
    pub address: SocketAddr,
    /// The link to the console.
    pub console: String,
}

impl Serving {
    pub async fn start(
        options: &ServingOptions,
        recording: &Recording,
        kueue: &Kueue,
        context: &mut Context,
    ) -> anyhow::Result<Self> {
        let certificate = ServingCertificate::load(options.certificate_source(&context.data_dir)?)?;
        let listener = Listener::bind(options.grpc_listen, certificate.clone())?;
        let mut serving = Self { address: listener.address()?, console: String::new() };
        local::write(&context.data_dir.join(local::SERVER_FILE), &serving.local_url())?;
        let access = start_access(options, certificate, context)?;

        let assignments = Assignments::new(context.kubernetes.clone().map(ApiProbe).map(Horizon::new));
        let roster = Roster::new(assignments.clone(), recording.remarks.clone(), Arc::new(recording.audit.clone()));
        let updates = context.feed.subscribe();
        in_background(context, {
            let (assignments, roster) = (assignments.clone(), roster.clone());
            async move { assignments.follow(updates, |cluster| roster.notice_change(cluster)).await }
        });
        in_background(context, roster.clone().keep_announcing());
        let updates = context.feed.subscribe();
        in_background(context, record_expansions(updates, context.authority.clone(), recording.remarks.clone()));
        let reports = context.kubernetes.clone().map(|client| Arc::new(ApiReportStore(client)) as _);

        let (health, report_health) = grpc::health(assignments.availability(), context.stop.clone()).await;
        context.tasks.spawn(report_health);
        let insights = grpc::insight::Insights::new(context.snapshots.clone());
        let console = super::console::connect(&access, &assignments, &roster, &insights, recording, context)?;
        serving.console = serving.local_url() + &console.entrance();
        let routes = health
            .add_service(grpc::assignments::service(assignments, roster, kueue.provisioning.clone()))
            .add_service(grpc::capacity::service(reports, context.snapshots.clone()))
            .add_service(grpc::audit::service(recording.audit.clone(), insights.clone()));

        let limits = Limits { requests_per_second: options.max_request_rate, streams: options.max_streams };
        let gate = Gate::new(access, limits, context.stop.clone(), &mut context.metrics);
        let router = grpc::with_reflection(routes)?.into_axum_router().merge(console.router());
        // OCM's operator probes its debug server here.
        let router = router.route("/healthz", axum::routing::get(async || "ok\n"));
        let router = gate.guard(router.merge(grpc::insight::debug::routes(insights)));
        context.tasks.spawn(listener.serve(router, context.stop.clone()));
        Ok(serving)
    }

    /// Where a client on this machine finds the hub.
    pub fn local_url(&self) -> String {
        let mut address = self.address;
        if address.ip().is_unspecified() {
            address.set_ip(if address.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
        }
        format!("https://{address}")
    }
}

impl ServingOptions {
    fn certificate_source(&self, data_dir: &Path) -> anyhow::Result<CertificateSource> {
        if let Some((certificate, key)) = self.tls_cert_file.clone().zip(self.tls_key_file.clone()) {
            return Ok(CertificateSource { certificate, key, issue_for: None });
        }
        let listening = Some(self.grpc_listen.ip()).filter(|ip| !ip.is_unspecified()).map(|ip| ip.to_string());
        let loopback = ["localhost", "127.0.0.1", "::1"].map(String::from);
        let given = self.tls_name.iter().map(|name| name.trim().to_owned()).filter(|name| !name.is_empty());
        let names = given.chain(loopback).chain(listening).unique().collect();
        match self.tls_ca_cert_file.clone().zip(self.tls_ca_key_file.clone()) {
            Some((certificate, key)) => Ok(CertificateSource { certificate, key, issue_for: Some(names) }),
            None => CertificateSource::own_authority(data_dir, names),
        }
    }
}

/// Sets up authentication, and keeps every certificate current from then on.
fn start_access(
    options: &ServingOptions,
    certificate: Arc<ServingCertificate>,
    context: &Context,
) -> anyhow::Result<Arc<Access>> {
    let authorities = ClientAuthorities::new(options.client_ca_file.clone(), context.kubernetes.is_some())?;
    let access = match context.kubernetes.clone() {
        Some(client) => {
            let access = Access::kubernetes(client.clone(), authorities.clone());
            let authorities = authorities.clone();
            in_background(context, async move { authorities.follow_server(client).await });
            access
        }
        None => Access::local(&local::token(&context.data_dir)?, authorities.clone()),
    };
    in_background(context, async move {
        let mut reported = Vec::new();
        loop {
            tokio::time::sleep(RELOAD).await;
            let failures = [certificate.reload(), authorities.reload()].into_iter().filter_map(Result::err);
            let problems = failures.map(|error| format!("{error:#}")).collect_vec();
            for problem in problems.iter().filter(|problem| !reported.contains(*problem)) {
                tracing::warn!("{problem}; the last good content stays in use");
            }
            reported = problems;
        }
    });
    Ok(access)
}

impl PastRemarks for Audit {
    fn read(&self, wanted: Wanted) -> BoxFuture<'_, anyhow::Result<Vec<Remark>>> {
        let (kind, cluster, since) = match wanted {
            Wanted::Latest { kind, cluster } => (kind, cluster, None),
            Wanted::Since { kind, time } => (kind, None, Some(time)),
        };
        let subject = Subject { cluster, ..Subject::default() };
        let filter = RemarkFilter { subject, kind: Some(kind.into()), since, until: None, latest: since.is_none() };
        Box::pin(async move {
            let (mut remarks, mut after) = (Vec::new(), None);
            loop {
                let page = self.remarks(&Unrestricted, &filter, 1000, after.as_deref()).await?;
                remarks.extend(page.remarks);
                after = page.next;
                if after.is_none() {
                    return Ok(remarks);
                }
            }
        })
    }
}

/// Runs `work` until the hub stops.
fn in_background(context: &Context, work: impl Future<Output = ()> + Send + 'static) {
    context.tasks.spawn(context.stop.clone().run_until_cancelled_owned(work));
}
