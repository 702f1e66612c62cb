//! A ManagedCluster.

mod read;
mod shape;

pub use shape::Holds;

use super::object::parse;
use super::{Document, Key, Labels, Meta, Name, NameMap, Quantity, Taint, TaintEffect, Version};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cluster {
    pub meta: Meta,
    pub labels: Labels,
    pub claims: Labels,
    pub taints: Box<[Taint]>,
    /// `spec.hubAcceptsClient`.
    pub accepted: bool,
    pub allocatable: NameMap<Quantity>,
    /// What clusters are ranked by: `allocatable` as Kubernetes approximates it, where `status.capacity` is given too.
    pub rankable: NameMap<f64>,
    /// The whole object as CEL sees it: with defaults applied, and without empty fields or `managedFields`.
    pub document: Document,
}

impl Cluster {
    pub fn name(&self) -> &Name {
        &self.meta.key.name
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        match self.document.at(&["metadata", "annotations", key])? {
            Document::Text(text) => Some(text),
            _ => None,
        }
    }

    pub(super) fn decode(json: &str) -> Result<Self, String> {
        let read::ClusterDocument(document) = parse(json)?;
        let metadata = document.at(&["metadata"]).ok_or("expected an object")?;
        let claims = items(&document, &["status", "clusterClaims"]).iter();
        let taints = items(&document, &["spec", "taints"]).iter().enumerate();
        let allocatable: NameMap<Quantity> =
            values(&document, &["status", "allocatable"], |amount| amount.parse().ok());
        let capacity: NameMap<Quantity> = values(&document, &["status", "capacity"], |amount| amount.parse().ok());
        let rankable = allocatable.iter().filter(|(resource, _)| capacity.get(resource).is_some());
        Ok(Self {
            meta: Meta {
                key: Key::new("", text(metadata, "name")),
                uid: text(metadata, "uid"),
                version: Version(text(metadata, "resourceVersion").parse().unwrap_or(0)),
                deleting: metadata.at(&["deletionTimestamp"]).is_some(),
            },
            labels: values(metadata, &["labels"], |value| Some(value.clone())),
            claims: claims.map(|claim| (text(claim, "name"), text(claim, "value"))).collect(),
            taints: taints.map(|(index, taint)| decode_taint(index, taint)).collect::<Result<_, _>>()?,
            accepted: document.at(&["spec", "hubAcceptsClient"]) == Some(&Document::Bool(true)),
            rankable: rankable.map(|(resource, amount)| (resource.clone(), amount.approximate())).collect(),
            allocatable,
            document,
        })
    }
}

fn decode_taint(index: usize, taint: &Document) -> Result<Taint, String> {
    let added = text(taint, "timeAdded");
    let time_added = (!added.is_empty()).then(|| added.parse()).transpose();
    Ok(Taint {
        key: text(taint, "key"),
        value: text(taint, "value"),
        effect: match text(taint, "effect").as_str() {
            "PreferNoSelect" => TaintEffect::PreferNoSelect,
            "NoSelectIfNew" => TaintEffect::NoSelectIfNew,
            // Whatever an unknown effect means, someone wanted workloads kept away.
            _ => TaintEffect::NoSelect,
        },
        time_added: time_added
            .map_err(|_| format!("spec.taints[{index}].timeAdded: expected a time such as 2030-01-31T12:00:00Z"))?,
    })
}

fn text(record: &Document, field: &str) -> Name {
    match record.at(&[field]) {
        Some(Document::Text(text)) => text.clone(),
        _ => Name::default(),
    }
}

fn items<'a>(document: &'a Document, path: &[&str]) -> &'a [Document] {
    match document.at(path) {
        Some(Document::List(items)) => items,
        _ => &[],
    }
}

/// The entries of a map of strings that `read` accepts.
fn values<V>(document: &Document, path: &[&str], read: impl Fn(&Name) -> Option<V>) -> NameMap<V> {
    let Some(Document::Map(map)) = document.at(path) else { return NameMap::default() };
    let pairs = map.iter().filter_map(|(key, value)| match value {
        Document::Text(text) => Some((key.clone(), read(text)?)),
        _ => None,
    });
    pairs.collect()
}

#[cfg(test)]
mod tests;
