//! What a cluster is told to run.

use std::sync::Arc;

use ring::digest;

use crate::model::{Group, Key, Labels, Name, Placement, Selector, is_dns_subdomain};

/// The longest label selector that a question may have, in bytes.
const LONGEST_SELECTOR: usize = 4096;

/// What an assignment tells of its Placement.
#[derive(Debug, PartialEq)]
pub struct Subject {
    pub key: Key,
    pub uid: Name,
    pub labels: Labels,
    digest: u64,
}

impl Subject {
    pub(super) fn of(placement: &Placement) -> Self {
        let (key, uid, labels) = (placement.meta.key.clone(), placement.meta.uid.clone(), placement.labels.clone());
        let pairs = labels.iter().flat_map(|(key, value)| [key, value]);
        let digest = digest_of([&key.namespace, &key.name, &uid].into_iter().chain(pairs).map(|name| name.as_bytes()));
        Self { key, uid, labels, digest }
    }

    pub(super) fn describes(&self, placement: &Placement) -> bool {
        self.uid == placement.meta.uid && self.labels == placement.labels
    }
}

/// One value is shared by all the clusters that a Placement has in one group for one reason.
#[derive(Debug, PartialEq)]
pub struct Assignment {
    pub placement: Arc<Subject>,
    pub group: Group,
    pub reason: Name,
    digest: u64,
}

impl Assignment {
    pub(super) fn new(placement: Arc<Subject>, group: Group, reason: Name) -> Self {
        let (subject, index) = (placement.digest.to_be_bytes(), group.index.to_be_bytes());
        let digest = digest_of([&subject[..], &index, group.name.as_bytes(), reason.as_bytes()]);
        Self { placement, group, reason, digest }
    }

    /// Equal for equal content, on every replica and in every release.
    pub(super) fn digest(&self) -> u64 {
        self.digest
    }
}

/// The digest of a whole answer.
pub(super) fn sum<'a>(assignments: impl IntoIterator<Item = &'a Arc<Assignment>>) -> u64 {
    assignments.into_iter().fold(0, |sum, assignment| sum.wrapping_add(assignment.digest))
}

fn digest_of<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> u64 {
    let mut context = digest::Context::new(&digest::SHA256);
    for part in parts {
        context.update(&(part.len() as u64).to_be_bytes());
        context.update(part);
    }
    u64::from_be_bytes(*context.finish().as_ref().first_chunk().expect("SHA-256 gives 32 bytes"))
}

/// Which Placements a question is about. The default is all.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Filter {
    pub namespace: Option<Name>,
    pub selector: Selector,
}

impl Filter {
    /// Text that could match nothing is refused, since an empty answer would look like a true one.
    pub fn parse(namespace: &str, selector: &str) -> Result<Self, String> {
        if !namespace.is_empty() && (namespace.len() > 63 || namespace.contains('.') || !is_dns_subdomain(namespace)) {
            return Err("namespace: a namespace's name is at most 63 lower-case letters, digits or '-'".into());
        }
        if selector.len() > LONGEST_SELECTOR {
            return Err(format!("label selector: it is over the limit of {LONGEST_SELECTOR} bytes"));
        }
        let selector = selector.parse().map_err(|problem| format!("label selector: {problem}"))?;
        Ok(Self { namespace: (!namespace.is_empty()).then(|| namespace.into()), selector })
    }

    pub(super) fn covers(&self, namespace: &str) -> bool {
        self.namespace.as_ref().is_none_or(|only| only == namespace)
    }

    pub(super) fn admits(&self, placement: &Subject) -> bool {
        self.covers(&placement.key.namespace) && self.selector.matches(&placement.labels)
    }
}
