//! An authenticated caller and its rights.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Access, Credential, Identity, Refusal};
use crate::model::{Key, Kind, Name};

/// A verb on objects of one kind, as RBAC grants it. An empty namespace or name stands for all.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Right {
    pub verb: &'static str,
    pub kind: Kind,
    pub key: Key,
}

impl Right {
    pub fn get(kind: Kind, namespace: &str, name: &str) -> Self {
        Self { verb: "get", kind, key: Key::new(namespace, name) }
    }
}

impl fmt::Display for Right {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.verb, self.kind.plural())?;
        if !self.key.name.is_empty() {
            write!(f, " {:?}", self.key.name)?;
        }
        match self.key.namespace.as_str() {
            "" if self.kind.is_namespaced() => f.write_str(" in all namespaces"),
            "" => Ok(()),
            namespace => write!(f, " in the namespace {namespace:?}"),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum PlacementScope<'a> {
    Everywhere,
    Namespace(&'a str),
    Named(&'a Key),
}

/// The caller of one request. Cheap to clone.
///
/// It remembers each right that it was found to have, and the listener ends a streamed response once the credential
/// or any of those rights has lapsed. So a service checks once, and needs no timer of its own.
#[derive(Clone)]
pub struct Caller(Arc<Inner>);

struct Inner {
    access: Arc<Access>,
    credential: Credential,
    identity: Arc<Identity>,
    relied_on: Mutex<BTreeSet<Right>>,
}

impl Caller {
    pub(super) fn new(access: Arc<Access>, credential: Credential, identity: Arc<Identity>) -> Self {
        Self(Arc::new(Inner { access, credential, identity, relied_on: Mutex::default() }))
    }

    pub fn identity(&self) -> &Identity {
        &self.0.identity
    }

    /// The cluster for which it speaks. A spoke has no [`Right`] at all.
    pub fn spoke(&self) -> Option<&Name> {
        self.0.identity.spoke.as_ref()
    }

    /// Fails only if the API server cannot be asked. Verdicts are cached.
    pub async fn may(&self, right: &Right) -> Result<bool, Refusal> {
        let allowed = self.0.access.allows(&self.0.identity, right).await?;
        if allowed {
            self.0.relied_on.lock().insert(right.clone());
        }
        Ok(allowed)
    }

    pub async fn require(&self, right: &Right) -> Result<(), Refusal> {
        if self.may(right).await? { Ok(()) } else { Err(self.denial(right)) }
    }

    pub async fn may_get_placements(&self, scope: PlacementScope<'_>) -> Result<bool, Refusal> {
        let (namespace, name) = match scope {
            PlacementScope::Everywhere => ("", ""),
            PlacementScope::Namespace(namespace) => (namespace, ""),
            PlacementScope::Named(key) => (key.namespace.as_str(), key.name.as_str()),
        };
        // Widest first: one cached verdict then answers for any number of Placements.
        for (namespace, name) in [("", ""), (namespace, ""), (namespace, name)] {
            if self.may(&Right::get(Kind::Placement, namespace, name)).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub async fn may_see_every_cluster(&self) -> Result<bool, Refusal> {
        self.may(&Right::get(Kind::Cluster, "", "")).await
    }

    pub async fn may_see_cluster(&self, name: &str) -> Result<bool, Refusal> {
        Ok(self.may_see_every_cluster().await? || self.may(&Right::get(Kind::Cluster, "", name)).await?)
    }

    /// The refusal for lacking `right`.
    pub fn denial(&self, right: &Right) -> Refusal {
        Refusal::Denied(format!("{} may not {right}", self.0.identity.user))
    }

    /// Checks that the credential, and every right relied on so far, still holds.
    pub async fn confirm(&self) -> Result<(), Refusal> {
        let Inner { access, credential, identity, relied_on } = &*self.0;
        let now = access.identify(credential).await?;
        if (&now.user, &now.spoke) != (&identity.user, &identity.spoke) {
            return Err(Refusal::Denied(format!(
                "the credential of {} no longer stands for the same caller",
                now.user
            )));
        }
        let rights = relied_on.lock().clone();
        for right in &rights {
            if !access.allows(&now, right).await? {
                return Err(self.denial(right));
            }
        }
        Ok(())
    }
}
