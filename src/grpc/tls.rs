//! The TLS handshake.

use std::io;
use std::sync::Arc;

use rustls::client::danger::HandshakeSignatureValid;
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::server::{Acceptor, NoServerSessionStorage, ResolvesServerCert};
use rustls::{DigitallySignedStruct, DistinguishedName, Error, ServerConfig, SignatureScheme};
use rustls_pki_types::{CertificateDer, UnixTime};
use tokio::net::TcpStream;
use tokio_rustls::LazyConfigAcceptor;
use tokio_rustls::server::TlsStream;

const H2: &[u8] = b"h2";
const HTTP1: &[u8] = b"http/1.1";

pub struct Handshaker {
    for_grpc: Arc<ServerConfig>,
    for_browsers: Arc<ServerConfig>,
}

impl Handshaker {
    pub fn new(certificate: Arc<dyn ResolvesServerCert>) -> Result<Self, Error> {
        let provider = crate::access::crypto_provider();
        let config = |ask| -> Result<_, Error> {
            let verifier = KeyHolder { ask, algorithms: provider.signature_verification_algorithms };
            let mut config = ServerConfig::builder_with_provider(provider.clone())
                .with_safe_default_protocol_versions()?
                .with_client_cert_verifier(Arc::new(verifier))
                .with_cert_resolver(certificate.clone());
            config.alpn_protocols = vec![H2.into(), HTTP1.into()];
            // Connections last long, and end when the process that could resume them does.
            config.session_storage = Arc::new(NoServerSessionStorage {});
            config.send_tls13_tickets = 0;
            Ok(Arc::new(config))
        };
        Ok(Self { for_grpc: config(true)?, for_browsers: config(false)? })
    }

    /// A browser that is asked for a certificate puts up a dialog. It is told apart by offering HTTP/1.1, which a
    /// gRPC client cannot use.
    pub async fn accept(&self, socket: TcpStream) -> io::Result<TlsStream<TcpStream>> {
        let start = LazyConfigAcceptor::new(Acceptor::default(), socket).await?;
        let browser = start.client_hello().alpn().is_some_and(|mut protocols| protocols.any(|name| name == HTTP1));
        start.into_stream(if browser { &self.for_browsers } else { &self.for_grpc }.clone()).await
    }
}

/// Checks only that the client holds its certificate's key. [`crate::access`] checks the chain before any use.
#[derive(Debug)]
struct KeyHolder {
    ask: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ClientCertVerifier for KeyHolder {
    fn offer_client_auth(&self) -> bool {
        self.ask
    }

    fn client_auth_mandatory(&self) -> bool {
        false
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        Ok(ClientCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
