//! One state of one object: as the store holds it, and as the log spells it.

use std::sync::Arc;

use anyhow::Context;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use crate::api::PlacementStatus;
use crate::manifests::{DecisionManifest, Id, Manifest, stable_uid};
use crate::model::{Decision, HUB_NAME, Kind, Mistake, Object, Taint, Undecodable, Update, Version};

/// What a file says of one object.
#[derive(Clone, Debug, PartialEq)]
pub struct Definition {
    pub file: Arc<str>,
    pub json: Arc<str>,
    /// Makes a Placement misconfigured although its JSON decodes.
    pub refusal: Option<Arc<Mistake>>,
}

impl From<&Manifest> for Definition {
    fn from(manifest: &Manifest) -> Self {
        Self { file: manifest.file.clone(), json: manifest.json.clone(), refusal: refusal(&manifest.object) }
    }
}

fn refusal(object: &Object) -> Option<Arc<Mistake>> {
    let Object::Placement(placement) = object else { return None };
    placement.spec.as_ref().err().cloned().map(Arc::new)
}

impl Definition {
    pub fn decode(&self, kind: Kind) -> Result<Object, Undecodable> {
        let mut object = Object::decode(kind, &self.json)?;
        match (&mut object, &self.refusal) {
            (Object::Placement(placement), Some(refusal)) => Arc::make_mut(placement).spec = Err((**refusal).clone()),
            (Object::Decision(slice), _) => make_ours(Arc::make_mut(slice)),
            _ => {}
        }
        Ok(object)
    }
}

/// Nobody else writes slices here, and neither of these fields is stored.
pub fn make_ours(slice: &mut Decision) {
    slice.meta.uid = stable_uid(&(Kind::Decision, slice.meta.key.clone()));
    slice.writer = Some(HUB_NAME.into());
}

#[derive(Clone, Debug)]
pub struct Record {
    pub object: Object,
    /// `None` for a slice, which belongs to the hub and not to a file.
    pub definition: Option<Definition>,
    pub deleted: bool,
}

impl Record {
    pub fn deletion(&self) -> Self {
        Self { deleted: true, ..self.clone() }
    }

    pub fn id(&self) -> Id {
        (self.object.kind(), self.object.meta().key.clone())
    }

    pub fn version(&self) -> Version {
        self.object.meta().version
    }

    pub fn update(&self) -> Update {
        if self.deleted { Update::Deleted(self.object.clone()) } else { Update::Applied(self.object.clone()) }
    }
}

/// The manifest, and beside it what a server would have added.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spelt {
    kind: String,
    version: Version,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    deleted: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<Arc<str>>,
    manifest: Box<RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    placement: Option<PlacementState>,
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    taints: Box<[Taint]>,
}

#[derive(Serialize, Deserialize)]
struct PlacementState {
    generation: i64,
    created: Option<Timestamp>,
    status: PlacementStatus,
    refusal: Option<(String, String)>,
}

impl Serialize for Record {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let manifest = match (&self.object, &self.definition) {
            (Object::Decision(slice), _) => to_raw_value(&DecisionManifest::from(&**slice)),
            (_, definition) => RawValue::from_string(definition.as_ref().map_or("", |it| &it.json).into()),
        };
        let mut spelt = Spelt {
            kind: self.object.kind().name().into(),
            version: self.version(),
            deleted: self.deleted,
            file: self.definition.as_ref().map(|definition| definition.file.clone()),
            manifest: manifest.map_err(serde::ser::Error::custom)?,
            placement: None,
            taints: Box::default(),
        };
        match &self.object {
            Object::Cluster(cluster) => spelt.taints = cluster.taints.clone(),
            Object::Placement(placement) => {
                spelt.placement = Some(PlacementState {
                    generation: placement.generation,
                    created: placement.created,
                    status: placement.status.clone(),
                    refusal: placement.spec.as_ref().err().map(|it| (it.field.clone(), it.problem.clone())),
                });
            }
            _ => {}
        }
        spelt.serialize(to)
    }
}

impl<'de> Deserialize<'de> for Record {
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        restore(Spelt::deserialize(from)?).map_err(serde::de::Error::custom)
    }
}

fn restore(mut spelt: Spelt) -> anyhow::Result<Record> {
    let kind = Kind::ALL.into_iter().find(|kind| kind.name() == spelt.kind).context("unknown kind")?;
    let refusal = spelt.placement.as_mut().and_then(|state| state.refusal.take());
    let definition = Definition {
        file: spelt.file.unwrap_or_default(),
        json: spelt.manifest.get().into(),
        refusal: refusal.map(|(field, problem)| Mistake::new(field, problem).into()),
    };
    let mut object = definition.decode(kind)?;
    object.meta_mut().version = spelt.version;
    match (&mut object, spelt.placement) {
        (Object::Cluster(cluster), _) => Arc::make_mut(cluster).taints = spelt.taints,
        (Object::Placement(placement), Some(state)) => {
            let placement = Arc::make_mut(placement);
            (placement.generation, placement.created, placement.status) =
                (state.generation, state.created, state.status);
        }
        _ => {}
    }
    Ok(Record { object, definition: (kind != Kind::Decision).then_some(definition), deleted: spelt.deleted })
}
