//! Where a hub is, and how to authenticate to it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use rustls::RootCertStore;
use rustls_pki_types::CertificateDer;
use rustls_pki_types::pem::PemObject;
use secrecy::{ExposeSecret, SecretString};
use tonic::metadata::AsciiMetadataValue;
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::{self, ClientTlsConfig, Endpoint};
use tonic::{Request, Status};

/// A connection to a hub, for any of the clients in [`crate::grpc::proto`].
pub type Channel = InterceptedService<transport::Channel, Bearer>;

/// Files are read for each connection, and a token's file for each request, so credentials may be rotated.
#[derive(Clone, Debug, Default)]
pub struct Target {
    /// `https://HOST:PORT`, or just `HOST:PORT`.
    pub server: String,
    /// The CA of the hub's certificate. Without it, the system's are trusted.
    pub ca_file: Option<PathBuf>,
    /// The name that the hub's certificate must have, if that is not the host of `server`.
    pub server_name: Option<String>,
    pub identity: Option<ClientIdentity>,
    pub token: Option<Token>,
}

/// A client certificate and its key, as PEM files.
#[derive(Clone, Debug)]
pub struct ClientIdentity {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

#[derive(Clone, Debug)]
pub enum Token {
    Text(SecretString),
    File(PathBuf),
}

impl Target {
    pub async fn connect(&self) -> anyhow::Result<Channel> {
        let channel = self.endpoint()?.connect().await.map_err(|error| {
            let error = anyhow::Error::new(error);
            anyhow::anyhow!("cannot connect to the hub at {}: {}", self.server, error.root_cause())
        })?;
        Ok(InterceptedService::new(channel, Bearer(self.token.clone())))
    }

    /// Finds what is wrong with the address or the files, without connecting.
    pub fn check(&self) -> anyhow::Result<()> {
        self.token.as_ref().map(Token::header).transpose()?;
        self.endpoint().map(drop)
    }

    fn endpoint(&self) -> anyhow::Result<Endpoint> {
        let url = match self.server.split_once("://") {
            None => format!("https://{}", self.server),
            Some(("https", _)) => self.server.clone(),
            Some(_) => anyhow::bail!("the hub speaks only TLS, so {} must start with https://", self.server),
        };
        let endpoint = Endpoint::from_shared(url).with_context(|| format!("{:?} is not a URL", self.server))?;
        let host = endpoint.uri().host().unwrap_or_default().trim_matches(['[', ']']);
        let mut tls = ClientTlsConfig::new()
            .trust_anchors(self.roots()?.roots)
            .domain_name(self.server_name.as_deref().unwrap_or(host))
            .timeout(Duration::from_secs(20));
        if let Some(ClientIdentity { certificate, key }) = &self.identity {
            tls = tls.identity(transport::Identity::from_pem(read(certificate)?, read(key)?));
        }
        let endpoint =
            endpoint.tls_config(tls).context("cannot set up TLS with this server name, certificate and key")?;
        Ok(endpoint.connect_timeout(Duration::from_secs(10)))
    }

    fn roots(&self) -> anyhow::Result<RootCertStore> {
        let mut roots = RootCertStore::empty();
        if let Some(file) = &self.ca_file {
            roots.add_parsable_certificates(CertificateDer::pem_slice_iter(read(file)?.as_bytes()).flatten());
            anyhow::ensure!(!roots.is_empty(), "{} holds no PEM certificate", file.display());
        } else {
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        }
        Ok(roots)
    }
}

impl Token {
    fn header(&self) -> anyhow::Result<AsciiMetadataValue> {
        let token = match self {
            Self::Text(token) => token.expose_secret().to_owned(),
            Self::File(file) => read(file)?,
        };
        let mut header: AsciiMetadataValue =
            format!("Bearer {}", token.trim()).parse().context("the token has characters that no token can have")?;
        header.set_sensitive(true);
        Ok(header)
    }
}

/// Adds the token to each request.
#[derive(Clone)]
pub struct Bearer(Option<Token>);

impl Interceptor for Bearer {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        if let Some(token) = &self.0 {
            let header = token.header().map_err(|error| Status::unauthenticated(format!("{error:#}")))?;
            request.metadata_mut().insert("authorization", header);
        }
        Ok(request)
    }
}

/// A failed call, as an error for people to read.
pub fn describe(status: Status) -> anyhow::Error {
    anyhow::anyhow!("{} ({:?})", status.message(), status.code())
}

fn read(file: &Path) -> anyhow::Result<String> {
    let text = std::fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}
