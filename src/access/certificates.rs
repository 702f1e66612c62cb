//! Client certificates, and the authorities that may sign them.
//!
//! The handshake only proves that the client holds the key. The chain is checked for each request, as the API server
//! does it, so that a refusal can say why, and expiry or a change of authorities reaches open connections.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use itertools::Itertools;
use k8s_openapi::api::core::v1::ConfigMap;
use parking_lot::{Mutex, RwLock};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::{CertificateError, RootCertStore};
use rustls_pki_types::pem::PemObject;
use rustls_pki_types::{CertificateDer, UnixTime};
use x509_parser::prelude::{FromDer, X509Certificate};

use super::{Identity, Refusal};

const CONFIG_MAP: &str = "extension-apiserver-authentication";
const REREAD: Duration = Duration::from_secs(30);
const RETRY: Duration = Duration::from_secs(5);

/// The chain that the client of one connection presented.
pub struct ClientCertificate {
    chain: Vec<CertificateDer<'static>>,
    verified: Mutex<Option<Verified>>,
}

struct Verified {
    identity: Arc<Identity>,
    /// The [`Trust::generation`] that vouched for it.
    generation: u64,
    /// In Unix seconds.
    expires: i64,
}

impl ClientCertificate {
    pub fn new(chain: &[CertificateDer<'static>]) -> Option<Arc<Self>> {
        (!chain.is_empty()).then(|| Arc::new(Self { chain: chain.to_vec(), verified: Mutex::default() }))
    }
}

/// The authorities in some files, and the API server's own.
pub struct ClientAuthorities {
    files: Vec<PathBuf>,
    trust: RwLock<Trust>,
}

#[derive(Default)]
struct Trust {
    from_files: Vec<CertificateDer<'static>>,
    /// `None` until it has been read.
    from_server: Option<Vec<CertificateDer<'static>>>,
    verifier: Option<Arc<dyn ClientCertVerifier>>,
    generation: u64,
}

impl ClientAuthorities {
    /// If `await_server`, an unknown issuer is a reason to retry until [`Self::follow_server`] has had its answer.
    pub fn new(files: Vec<PathBuf>, await_server: bool) -> anyhow::Result<Arc<Self>> {
        let trust = Trust { from_server: (!await_server).then(Vec::new), ..Trust::default() };
        let authorities = Self { files, trust: RwLock::new(trust) };
        authorities.reload()?;
        Ok(Arc::new(authorities))
    }

    /// Reads the files again. If one is broken, nothing changes.
    pub fn reload(&self) -> anyhow::Result<()> {
        let certificates = self.files.iter().map(|file| {
            let read = || -> anyhow::Result<_> {
                let certificates: Vec<_> = CertificateDer::pem_file_iter(file)?.try_collect()?;
                anyhow::ensure!(!certificates.is_empty(), "it holds no PEM certificate");
                Ok(certificates)
            };
            read().with_context(|| format!("cannot read the client CA {}", file.display()))
        });
        let certificates: Vec<_> = certificates.flatten_ok().try_collect()?;
        let mut trust = self.trust.write();
        if trust.from_files != certificates {
            trust.from_files = certificates;
            trust.rebuild();
        }
        Ok(())
    }

    /// Keeps the API server's client CA current. Never returns.
    pub async fn follow_server(&self, client: kube::Client) {
        let maps = kube::Api::<ConfigMap>::namespaced(client, "kube-system");
        let mut failing = false;
        loop {
            let read = async { anyhow::Ok(tokio::time::timeout(REREAD, maps.get_opt(CONFIG_MAP)).await??) };
            let pause = match read.await {
                Ok(map) => {
                    // The map also holds the front proxy's CA, whose certificates name no user.
                    let pem = map.and_then(|map| map.data?.remove("client-ca-file")).unwrap_or_default();
                    let certificates = Some(CertificateDer::pem_slice_iter(pem.as_bytes()).flatten().collect());
                    let mut trust = self.trust.write();
                    if trust.from_server != certificates {
                        trust.from_server = certificates;
                        trust.rebuild();
                    }
                    failing = false;
                    REREAD
                }
                Err(error) => {
                    if !std::mem::replace(&mut failing, true) {
                        tracing::warn!(%error, "cannot read the client CA from the ConfigMap kube-system/{CONFIG_MAP}");
                    }
                    RETRY
                }
            };
            tokio::time::sleep(pause).await;
        }
    }

    pub(super) fn identify(&self, certificate: &ClientCertificate) -> Result<Arc<Identity>, Refusal> {
        let now = UnixTime::now();
        let trust = self.trust.read();
        let mut verified = certificate.verified.lock();
        if let Some(verified) = &*verified
            && verified.generation == trust.generation
            && now.as_secs().cast_signed() <= verified.expires
        {
            return Ok(verified.identity.clone());
        }
        trust.verify(&certificate.chain, now)?;
        let (identity, expires) = read_chain(&certificate.chain)
            .ok_or_else(|| Refusal::Unauthenticated("the client certificate has no common name".into()))?;
        let identity = Arc::new(identity);
        *verified = Some(Verified { identity: identity.clone(), generation: trust.generation, expires });
        Ok(identity)
    }
}

impl Trust {
    fn rebuild(&mut self) {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(self.from_files.iter().chain(self.from_server.iter().flatten()).cloned());
        let provider = super::crypto_provider();
        self.verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider).build().ok();
        self.generation += 1;
    }

    fn verify(&self, chain: &[CertificateDer<'static>], now: UnixTime) -> Result<(), Refusal> {
        use CertificateError::{BadSignature, Expired, ExpiredContext, UnknownIssuer};
        let outcome = match &self.verifier {
            Some(verifier) => verifier.verify_client_cert(&chain[0], &chain[1..], now),
            None => Err(UnknownIssuer.into()),
        };
        let problem = match outcome {
            Ok(_) => return Ok(()),
            Err(rustls::Error::InvalidCertificate(Expired | ExpiredContext { .. })) => "has expired".into(),
            Err(_) if self.from_server.is_none() => {
                return Err(Refusal::Unavailable("the hub has not read the API server's client CA yet".into()));
            }
            Err(rustls::Error::InvalidCertificate(UnknownIssuer | BadSignature)) => {
                "is not signed by a CA that the hub trusts".into()
            }
            Err(error) => format!("is not valid: {error}"),
        };
        Err(Refusal::Unauthenticated(format!("the client certificate {problem}")))
    }
}

/// The subject, read as Kubernetes reads it, and the first expiry in the chain.
fn read_chain(chain: &[CertificateDer<'_>]) -> Option<(Identity, i64)> {
    let chain: Vec<_> = chain.iter().map(|der| Some(X509Certificate::from_der(der).ok()?.1)).collect::<Option<_>>()?;
    let subject = chain.first()?.subject();
    // Of several common names Go takes the last, and that is the one that whoever approved the request saw.
    let user = subject.iter_common_name().last()?.as_str().ok().filter(|user| !user.is_empty())?;
    let groups = subject.iter_organization().filter_map(|group| group.as_str().ok()).chain(["system:authenticated"]);
    let expires = chain.iter().map(|certificate| certificate.validity().not_after.timestamp()).min()?;
    Some((Identity::new(user, groups.map(String::from).collect()), expires))
}
