//! Questions about the past, answered within the rights of whoever asks. Nothing here knows gRPC or HTTP.

mod answers;
mod changes;
mod links;
mod remarks;
mod selections;
mod sight;

use futures::future::BoxFuture;
use jiff::Timestamp;

pub use answers::*;
pub use changes::{ChangeFilter, LARGEST_PAGE, Paging};
pub use remarks::RemarkFilter;

use super::moment::Moment;
use super::names::storable_name;
use super::store::{Head, Scope, Store, StoreError};
use crate::model::{Key, Name};

type Result<T> = std::result::Result<T, AuditError>;

#[derive(Debug, thiserror::Error)]
pub enum AuditError {
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Denied(String),
    #[error("{0}")]
    NotFound(String),
    #[error("the history begins at {0}, and says nothing of earlier times")]
    TooEarly(Timestamp),
    /// Asking again later may work.
    #[error("{0}")]
    Unavailable(String),
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// The rights of whoever asks. An empty namespace or name stands for all.
pub trait Viewer: Sync {
    fn may_get_placements<'a>(&'a self, namespace: &'a str, name: &'a str) -> BoxFuture<'a, Result<bool>>;

    fn may_get_clusters<'a>(&'a self, name: &'a str) -> BoxFuture<'a, Result<bool>>;
}

/// For the hub's own questions, and for those who have the database itself.
pub struct Unrestricted;

impl Viewer for Unrestricted {
    fn may_get_placements<'a>(&'a self, _: &'a str, _: &'a str) -> BoxFuture<'a, Result<bool>> {
        Box::pin(async { Ok(true) })
    }

    fn may_get_clusters<'a>(&'a self, _: &'a str) -> BoxFuture<'a, Result<bool>> {
        Box::pin(async { Ok(true) })
    }
}

/// What a question is about. A part that is absent stands for all that the viewer may see.
#[derive(Clone, Debug, Default)]
pub struct Subject {
    pub namespace: Option<Name>,
    /// Needs `namespace`.
    pub placement: Option<Name>,
    pub cluster: Option<Name>,
}

impl Subject {
    fn stored_cluster(&self) -> Option<Name> {
        self.cluster.as_ref().map(|cluster| storable_name(cluster).into())
    }
}

/// Cheap to clone.
#[derive(Clone)]
pub struct Audit {
    store: Store,
    links: links::LinkCache,
}

impl Audit {
    pub fn new(store: Store) -> Self {
        Self { store, links: Default::default() }
    }

    /// The Placements of the subject that the viewer may get. As with kubectl, a right to single names counts only
    /// when that name is asked for.
    async fn scope(&self, viewer: &dyn Viewer, subject: &Subject) -> Result<Scope> {
        let (namespace, name) =
            (subject.namespace.clone().unwrap_or_default(), subject.placement.clone().unwrap_or_default());
        if namespace.is_empty() && !name.is_empty() {
            return Err(AuditError::Invalid("a Placement's name needs its namespace".into()));
        }
        let allowed = viewer.may_get_placements(&namespace, &name).await?;
        let (scope, refusal) = match (namespace.is_empty(), name.is_empty()) {
            (false, false) => {
                (Scope::One(Key::new(namespace.clone(), name.clone())), format!("the Placement {namespace}/{name}"))
            }
            (false, true) => (Scope::Namespaces(vec![namespace.clone()]), format!("Placements in {namespace}")),
            _ if allowed => return Ok(Scope::All),
            _ => {
                let known = self.store.session().await?.namespaces().await?;
                let mut permitted = Vec::new();
                for some in known.chunks(16) {
                    let verdicts = some.iter().map(|namespace| viewer.may_get_placements(namespace, ""));
                    let verdicts = futures::future::try_join_all(verdicts).await?;
                    permitted.extend(some.iter().zip(verdicts).filter(|(_, may)| *may).map(|(name, _)| name.clone()));
                }
                if !permitted.is_empty() {
                    return Ok(Scope::Namespaces(permitted));
                }
                (Scope::All, "Placements in any namespace that has a history".into())
            }
        };
        if allowed { Ok(scope) } else { Err(AuditError::Denied(format!("the caller may not get {refusal}"))) }
    }
}

/// The time to answer for: `at`, or the end of the record.
fn within_history(head: &Head, at: Option<Timestamp>) -> Result<Moment> {
    match at.map(Moment::from) {
        _ if head.version.is_none() => Err(AuditError::Unavailable("the history has not begun yet".into())),
        Some(at) if at < head.begins_at => Err(AuditError::TooEarly(head.begins_at.into())),
        at => Ok(at.unwrap_or_else(|| Moment::now().max(head.last_change))),
    }
}
