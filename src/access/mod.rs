//! Who is calling, and what they may see.
//!
//! [`Access::authenticate`] turns a client certificate or a bearer token into a [`Caller`], which answers questions
//! about its own rights. Nothing here knows gRPC or HTTP.

mod budget;
mod cache;
mod caller;
mod certificates;
mod identity;
pub mod local;
mod reviews;
mod serving;

use std::net::IpAddr;
use std::sync::Arc;

use ring::digest;

pub use budget::{Budgets, Rate};
pub use caller::{Caller, PlacementScope, Right};
pub use certificates::{ClientAuthorities, ClientCertificate};
pub use identity::Identity;
use reviews::Reviews;
pub use serving::{CertificateSource, ServingCertificate, new_authority};

/// The longest name that Kubernetes allows, in bytes.
const LONGEST_NAME: usize = 253;

/// Why a call is not answered.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("{0}")]
    Unauthenticated(String),
    #[error("{0}")]
    Denied(String),
    /// What was asked about cannot exist.
    #[error("{0}")]
    Invalid(String),
    /// A limit was reached.
    #[error("{0}")]
    Exhausted(String),
    /// The hub cannot tell just now.
    #[error("{0}")]
    Unavailable(String),
}

/// What a caller presents.
#[derive(Clone)]
pub enum Credential {
    Certificate(Arc<ClientCertificate>),
    Token { token: Arc<str>, source: IpAddr },
}

/// Authenticates and authorises callers.
pub struct Access {
    authorities: Arc<ClientAuthorities>,
    judge: Judge,
}

enum Judge {
    Kubernetes(Box<Reviews>),
    /// There is no API server to ask, so the holder of one token may do everything.
    Local(TokenDigest),
}

/// Stands for a token where it is kept or compared, so that neither gives the token away.
type TokenDigest = [u8; 32];

fn token_digest(token: &str) -> TokenDigest {
    digest::digest(&digest::SHA256, token.as_bytes()).as_ref().try_into().expect("SHA-256 gives 32 bytes")
}

impl Access {
    /// Leaves tokens and rights to the API server.
    pub fn kubernetes(client: kube::Client, authorities: Arc<ClientAuthorities>) -> Arc<Self> {
        Arc::new(Self { authorities, judge: Judge::Kubernetes(Box::new(Reviews::new(client))) })
    }

    /// Gives every right to the holder of `token`.
    pub fn local(token: &str, authorities: Arc<ClientAuthorities>) -> Arc<Self> {
        Arc::new(Self { authorities, judge: Judge::Local(token_digest(token)) })
    }

    /// Make one caller for each request: it remembers the rights that the request has relied on.
    pub async fn authenticate(self: &Arc<Self>, credential: Credential) -> Result<Caller, Refusal> {
        let identity = self.identify(&credential).await?;
        Ok(Caller::new(self.clone(), credential, identity))
    }

    async fn identify(&self, credential: &Credential) -> Result<Arc<Identity>, Refusal> {
        match (credential, &self.judge) {
            (Credential::Certificate(certificate), _) => self.authorities.identify(certificate),
            (Credential::Token { token, source }, Judge::Kubernetes(reviews)) => {
                Box::pin(reviews.identify(token, *source)).await
            }
            (Credential::Token { token, .. }, Judge::Local(local)) if token_digest(token) == *local => {
                Ok(Arc::new(Identity { user: local::USER.into(), local: true, ..Identity::default() }))
            }
            (Credential::Token { .. }, Judge::Local(_)) => {
                Err(Refusal::Unauthenticated("the token is not the one in this hub's data directory".into()))
            }
        }
    }

    async fn allows(&self, identity: &Arc<Identity>, right: &Right) -> Result<bool, Refusal> {
        // The names are the caller's own text, and a review sends them on and keeps them.
        for (what, name) in [("namespace", &right.key.namespace), ("name", &right.key.name)] {
            if name.len() > LONGEST_NAME {
                return Err(Refusal::Invalid(format!("a {what} has at most {LONGEST_NAME} bytes, not {}", name.len())));
            }
        }
        match &self.judge {
            // Whatever RBAC says, a spoke has its own cluster's assignments and nothing else.
            _ if identity.spoke.is_some() => Ok(false),
            Judge::Kubernetes(reviews) => Box::pin(reviews.allows(identity, right)).await,
            Judge::Local(_) => Ok(identity.local),
        }
    }
}

/// The cryptography behind all of the hub's TLS.
#[expect(deprecated, reason = "ring has no post-quantum key exchange, but it is what every other part here links")]
pub fn crypto_provider() -> Arc<rustls::crypto::CryptoProvider> {
    let mut provider = rustls::crypto::ring::default_provider();
    // A client opens with its first group, and P-384 is many times slower than the others.
    provider.kx_groups.sort_by_key(|group| group.name() == rustls::NamedGroup::secp384r1);
    Arc::new(provider)
}

/// For the libraries that take the process's default, such as the gRPC client. One that is set already stays.
pub fn install_crypto_provider() {
    _ = Arc::unwrap_or_clone(crypto_provider()).install_default();
}
