//! Limits, reloading, draining, and browsers.

use std::sync::Arc;

use rustls_pki_types::CertificateDer;
use rustls_pki_types::pem::PemObject;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;

use super::*;

#[tokio::test]
async fn limits_are_per_identity_and_a_stop_drains_streams() {
    let mut rig = FolderHub::start(|hub, _| hub.args(["--max-streams=2", "--max-request-rate=2"])).await;
    let (east, token) = (rig.east(), std::fs::read_to_string(rig.hub.data_dir.join("token")).unwrap());
    let admin = with_token(&rig.hub, &token);
    await_assignments(&admin, "east", &["team/web"]).await;
    assert_refused(get(&with_token(&rig.hub, "made-up"), about("east")).await, Code::Unauthenticated, "token");
    let stranger = with_certificate(&rig.hub, &rig.authority.client("placement-hub:local", Some("system:masters")));
    assert_refused(get(&stranger, about("east")).await, Code::PermissionDenied, "may not");

    let huge = GetAssignmentsRequest { revision: "x".repeat(100_000), ..about("") };
    assert_refused(get(&east, huge).await, Code::ResourceExhausted, "65536 bytes");
    let (first, second) = (watch(&east, "").await.unwrap(), watch(&east, "").await.unwrap());
    assert_refused(watch(&east, "").await, Code::ResourceExhausted, "2 open streams");
    drop(second);
    await_assignments(&east, "", &["team/web"]).await;
    let client = assignment_client(east.connect().await.unwrap());
    let over_rate = async || {
        let outcome = client.clone().get_assignments(about("")).await;
        outcome.is_err_and(|it| it.code() == Code::ResourceExhausted && it.message().contains("2 requests a second"))
    };
    while !over_rate().await {}
    await_assignments(&admin, "east", &["team/web"]).await;

    let mut health = HealthClient::new(anonymous(&rig.hub).connect().await.unwrap());
    let health = health.check(tonic_health::pb::HealthCheckRequest::default()).await.unwrap().into_inner();
    assert_eq!(health.status(), ServingStatus::Serving);
    let (exit, end) = tokio::join!(rig.hub.terminate(), end_of(first));
    assert!(exit.success());
    assert_refused(end, Code::Unavailable, "stopping");
}

#[tokio::test]
async fn certificates_and_client_authorities_reload() {
    let rig = FolderHub::start(|hub, folder| {
        let (certificate, key) = CertificateAuthority::new(folder, "old").server().save(folder, "serving");
        hub.arg("--tls-cert-file").arg(certificate).arg("--tls-key-file").arg(key)
    })
    .await;
    let folder = rig.folder.path();
    let before = Target { ca_file: Some(folder.join("old.crt")), ..rig.east() };
    await_assignments(&before, "", &["team/web"]).await;
    let stream = watch(&before, "").await.unwrap();

    std::fs::write(folder.join("serving.key"), "half written").unwrap();
    rig.hub.wait_for_log("the last good content stays in use").await;
    assert_eq!(get(&before, about("")).await.unwrap(), ["team/web"]);

    let (servers, clients) = (CertificateAuthority::new(folder, "new"), CertificateAuthority::new(folder, "clients"));
    servers.server().save(folder, "serving");
    let after =
        Target { ca_file: Some(servers.file), ..with_certificate(&rig.hub, &clients.sign(&klusterlet("east"))) };
    await_assignments(&after, "", &["team/web"]).await;
    assert_refused(end_of(stream).await, Code::Unauthenticated, "not signed by a CA");
}

#[derive(Debug, Default)]
struct Dialog(std::sync::atomic::AtomicBool);

impl rustls::client::ResolvesClientCert for Dialog {
    fn resolve(&self, _: &[&[u8]], _: &[rustls::SignatureScheme]) -> Option<Arc<rustls::sign::CertifiedKey>> {
        self.0.store(true, std::sync::atomic::Ordering::SeqCst);
        None
    }

    fn has_certs(&self) -> bool {
        true
    }
}

#[tokio::test]
async fn a_browser_is_not_asked_for_a_certificate_and_its_cookie_opens_no_service() {
    let rig = FolderHub::start(|hub, _| hub).await;
    let mut roots = rustls::RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(rig.hub.ca_file()).unwrap()).unwrap();
    let dialog = Arc::new(Dialog::default());
    let mut config = rustls::ClientConfig::builder_with_provider(placement_hub::access::crypto_provider())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots)
        .with_client_cert_resolver(dialog.clone());
    config.alpn_protocols = vec![b"http/1.1".into()];
    let socket = tokio::net::TcpStream::connect(rig.hub.grpc).await.unwrap();
    let connector = tokio_rustls::TlsConnector::from(Arc::new(config));
    let mut stream = connector.connect("localhost".try_into().unwrap(), socket).await.unwrap();

    let token = std::fs::read_to_string(rig.hub.data_dir.join("token")).unwrap();
    let request = format!(
        "POST /placementhub.v1.AssignmentService/ListSpokes HTTP/1.1\r\nHost: localhost\r\nCookie: {}={token}\r\n\r\n",
        placement_hub::grpc::TOKEN_COOKIE
    );
    stream.write_all(request.as_bytes()).await.unwrap();
    let mut status = [0; 12];
    stream.read_exact(&mut status).await.unwrap();
    assert_eq!(String::from_utf8_lossy(&status), "HTTP/1.1 401");
    assert!(!dialog.0.load(std::sync::atomic::Ordering::SeqCst));
}
