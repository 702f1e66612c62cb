//! Writes objects as manifests that read back the same.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::api::{OwnerReference, keys};
use crate::model::{Decision, Entry, Kind, Name};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ListManifest<T> {
    api_version: &'static str,
    kind: &'static str,
    items: Vec<T>,
}

impl<T> FromIterator<T> for ListManifest<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self { api_version: "v1", kind: "List", items: items.into_iter().collect() }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DecisionManifest<'a> {
    api_version: &'static str,
    kind: &'static str,
    metadata: Metadata<'a>,
    status: Status<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Metadata<'a> {
    name: &'a str,
    namespace: &'a str,
    labels: BTreeMap<&'static str, Name>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    owner_references: &'a [OwnerReference],
}

#[derive(Serialize)]
struct Status<'a> {
    decisions: &'a [Entry],
}

impl<'a> From<&'a Decision> for DecisionManifest<'a> {
    fn from(slice: &'a Decision) -> Self {
        let mut labels = BTreeMap::from_iter(slice.placement.clone().map(|name| (keys::PLACEMENT, name)));
        if slice.group_labelled {
            labels.insert(keys::GROUP_INDEX, slice.group.index.to_string().into());
            labels.insert(keys::GROUP_NAME, slice.group.name.clone());
        }
        let key = &slice.meta.key;
        Self {
            api_version: Kind::Decision.api_version(),
            kind: Kind::Decision.name(),
            metadata: Metadata { name: &key.name, namespace: &key.namespace, labels, owner_references: &slice.owners },
            status: Status { decisions: &slice.entries },
        }
    }
}
