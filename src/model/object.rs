//! Any watched object, and the updates in which objects reach the hub.

use std::sync::Arc;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::{Binding, Cluster, ClusterSet, Decision, Kind, Membership, Meta, Mistake, Placement, ScoreCard, Version};
use crate::api::{self, ObjectMeta, or_default};

#[derive(Clone, Debug, PartialEq)]
pub enum Object {
    Cluster(Arc<Cluster>),
    ClusterSet(Arc<ClusterSet>),
    Binding(Arc<Binding>),
    Score(Arc<ScoreCard>),
    Placement(Arc<Placement>),
    Decision(Arc<Decision>),
}

/// One thing that a source has learnt. Sources send these in batches, and a batch is applied as a whole.
#[derive(Clone, Debug, PartialEq)]
pub enum Update {
    Applied(Object),
    /// The object as last known.
    Deleted(Object),
    /// The object exists but has never been readable. It must not be taken for deleted.
    Unreadable(Kind, Meta),
    /// An object that was [`Update::Unreadable`] is gone.
    UnreadableDeleted(Kind, Meta),
    /// With the updates before it, every object of the kind is known as of this version. Ends each batch.
    Reached {
        kind: Kind,
        version: Version,
        by: Arrival,
    },
    /// The source cannot reach its server for this kind, until the next [`Update::Reached`].
    Lost(Kind),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrival {
    /// The batch is the difference to a fresh list: states in between may have been missed.
    List,
    /// The batch holds every change since the one before, in order.
    Watch,
}

/// An object that cannot be decoded.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{} {}: {problem}", kind.name(), meta.key)]
pub struct Undecodable {
    pub kind: Kind,
    /// As much as could be read.
    pub meta: Meta,
    pub problem: String,
}

impl Object {
    /// Decodes an object as the API server sends it. Unknown fields are ignored.
    ///
    /// A Placement or a set with an undecodable spec is still returned, marked as broken.
    pub fn decode(kind: Kind, json: &str) -> Result<Self, Undecodable> {
        Self::decode_known(kind, json).map_err(|problem| Undecodable { kind, meta: salvage_meta(json), problem })
    }

    fn decode_known(kind: Kind, json: &str) -> Result<Self, String> {
        Ok(match kind {
            Kind::Cluster => Self::Cluster(Cluster::decode(json)?.into()),
            Kind::Binding => {
                let parts: Parts<'_, Option<&RawValue>> = parse(json)?;
                Self::Binding(Binding { meta: Meta::from(&parts.metadata) }.into())
            }
            Kind::Score => {
                let parts: Parts<'_, api::ScoreStatus> = parse(json)?;
                Self::Score(ScoreCard::new(&parts.metadata, parts.status).into())
            }
            Kind::Decision => {
                let parts: Parts<'_, api::DecisionStatus> = parse(json)?;
                Self::Decision(Decision::new(parts.metadata, parts.status).into())
            }
            Kind::ClusterSet => {
                let parts: Parts<'_, Option<&RawValue>> = parse(json)?;
                let meta = Meta::from(&parts.metadata);
                Self::ClusterSet(Arc::new(match parse_spec(parts.spec) {
                    Ok(spec) => ClusterSet::new(meta, &spec),
                    Err(mistake) => ClusterSet { meta, members: Membership::Broken(mistake) },
                }))
            }
            Kind::Placement => Self::Placement(decode_placement(parse(json)?).into()),
        })
    }

    pub fn kind(&self) -> Kind {
        match self {
            Self::Cluster(_) => Kind::Cluster,
            Self::ClusterSet(_) => Kind::ClusterSet,
            Self::Binding(_) => Kind::Binding,
            Self::Score(_) => Kind::Score,
            Self::Placement(_) => Kind::Placement,
            Self::Decision(_) => Kind::Decision,
        }
    }

    pub fn meta(&self) -> &Meta {
        match self {
            Self::Cluster(object) => &object.meta,
            Self::ClusterSet(object) => &object.meta,
            Self::Binding(object) => &object.meta,
            Self::Score(object) => &object.meta,
            Self::Placement(object) => &object.meta,
            Self::Decision(object) => &object.meta,
        }
    }

    /// Copies the object first if it is shared.
    pub fn meta_mut(&mut self) -> &mut Meta {
        match self {
            Self::Cluster(object) => &mut Arc::make_mut(object).meta,
            Self::ClusterSet(object) => &mut Arc::make_mut(object).meta,
            Self::Binding(object) => &mut Arc::make_mut(object).meta,
            Self::Score(object) => &mut Arc::make_mut(object).meta,
            Self::Placement(object) => &mut Arc::make_mut(object).meta,
            Self::Decision(object) => &mut Arc::make_mut(object).meta,
        }
    }
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "Status: Default + Deserialize<'de>"))]
struct Parts<'a, Status> {
    metadata: ObjectMeta,
    #[serde(borrow)]
    spec: Option<&'a RawValue>,
    #[serde(default, deserialize_with = "or_default")]
    status: Status,
}

fn decode_placement(Parts { metadata, spec, status }: Parts<'_, Option<&RawValue>>) -> Placement {
    let editors = metadata.managed_fields.iter().filter(|fields| fields.fields.spec.is_some());
    Placement {
        meta: Meta::from(&metadata),
        generation: metadata.generation,
        created: metadata.creation_timestamp,
        spec_manager: editors.max_by_key(|fields| fields.time).map(|fields| fields.manager.clone()),
        labels: metadata.labels.into_iter().collect(),
        annotations: metadata.annotations.into_iter().collect(),
        spec: parse_spec(spec),
        // The status is ours to write, so an unreadable one is simply replaced.
        status: status.and_then(|status| parse(status.get()).ok()).unwrap_or_default(),
    }
}

fn parse_spec<T: Default + DeserializeOwned>(spec: Option<&RawValue>) -> Result<T, Mistake> {
    spec.map_or_else(|| Ok(T::default()), |spec| parse(spec.get()).map_err(|problem| Mistake::new("spec", problem)))
}

/// Tracking the path is slow, so only a failed parse is repeated with it.
pub(super) fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, String> {
    serde_json::from_str(json).map_err(|plain| {
        match serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(json)) {
            Err(located) => located.to_string(),
            Ok(_) => plain.to_string(),
        }
    })
}

fn salvage_meta(json: &str) -> Meta {
    let object: serde_json::Value = serde_json::from_str(json).unwrap_or_default();
    let field = |name: &str| object["metadata"][name].as_str().unwrap_or_default().into();
    Meta::from(&ObjectMeta {
        name: field("name"),
        namespace: field("namespace"),
        uid: field("uid"),
        resource_version: field("resourceVersion"),
        ..ObjectMeta::default()
    })
}
