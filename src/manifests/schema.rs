//! The CRDs' schemas, in a form that is quick to apply.

use std::collections::BTreeMap;
use std::sync::{LazyLock, OnceLock};

use regex::Regex;
use serde::Deserialize;
use serde_json::json;

use super::node::{Node, Value};
use crate::model::{Kind, Name};

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Schema {
    #[serde(rename = "type")]
    pub of_type: Type,
    #[serde(rename = "x-kubernetes-int-or-string")]
    pub int_or_string: bool,
    pub format: Name,
    pub properties: BTreeMap<Name, Schema>,
    pub additional_properties: Option<Box<Schema>>,
    pub required: Vec<Name>,
    pub items: Option<Box<Schema>>,
    pub max_items: Option<usize>,
    /// The fields that together tell the items of a list apart.
    #[serde(rename = "x-kubernetes-list-map-keys")]
    pub item_keys: Vec<Name>,
    #[serde(rename = "enum")]
    pub choices: Vec<Name>,
    pub pattern: Option<Name>,
    pub min_length: usize,
    pub max_length: Option<usize>,
    pub minimum: Option<f64>,
    pub maximum: Option<f64>,
    default: Option<serde_json::Value>,
    #[serde(skip)]
    regex: OnceLock<Regex>,
    #[serde(skip)]
    homes: OnceLock<Homes>,
}

type Homes = BTreeMap<&'static str, Vec<Vec<&'static str>>>;

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Type {
    Object,
    Array,
    String,
    Integer,
    Boolean,
    #[default]
    Any,
}

static SCHEMAS: LazyLock<BTreeMap<String, Schema>> = LazyLock::new(|| {
    let compile = |generated| {
        let mut schema = json!(generated);
        schema["openAPIV3Schema"]["properties"]["metadata"] = metadata();
        Schema::deserialize(&schema["openAPIV3Schema"]).expect("the generated schemas are structural")
    };
    crate::api::crds()
        .into_iter()
        .map(|mut crd| (crd.spec.names.kind, compile(crd.spec.versions.remove(0).schema)))
        .collect()
});

/// A CRD says nothing of metadata, because the API server knows it already.
fn metadata() -> serde_json::Value {
    let text = json!({"type": "string"});
    let time = json!({"type": "string", "format": "date-time"});
    let texts = json!({"type": "object", "additionalProperties": text});
    json!({"type": "object", "properties": {
        "name": text, "generateName": text, "namespace": text, "uid": text, "resourceVersion": text,
        "generation": {"type": "integer"}, "creationTimestamp": time, "deletionTimestamp": time,
        "labels": texts, "annotations": texts, "finalizers": {"type": "array"}, "ownerReferences": {"type": "array"},
        "managedFields": {}, "selfLink": {}, "deletionGracePeriodSeconds": {},
    }})
}

impl Schema {
    pub fn of(kind: Kind) -> &'static Self {
        &SCHEMAS[kind.name()]
    }

    pub fn default_value(&self, line: u32) -> Option<Value> {
        self.default.as_ref().map(|default| tree(default, line))
    }

    pub fn pattern_allows(&self, text: &str) -> bool {
        self.pattern.as_ref().is_none_or(|pattern| {
            self.regex.get_or_init(|| Regex::new(pattern).expect("the schemas' patterns compile")).is_match(text)
        })
    }

    pub fn field_names(&self) -> impl Iterator<Item = &str> + Clone {
        self.properties.keys().map(Name::as_str)
    }

    /// The path of each map, at or below this one, that has a field called `key`.
    pub fn homes_of(&'static self, key: &str) -> &'static [Vec<&'static str>] {
        let homes = self.homes.get_or_init(|| {
            let mut homes = Homes::new();
            self.gather_homes(&[], &mut homes);
            homes
        });
        homes.get(key).map_or(&[], Vec::as_slice)
    }

    fn gather_homes(&'static self, path: &[&'static str], homes: &mut Homes) {
        for (name, field) in &self.items.as_deref().unwrap_or(self).properties {
            homes.entry(name).or_default().push(path.into());
            field.gather_homes(&[path, &[name]].concat(), homes);
        }
    }
}

/// Defaults are only ever text, whole numbers and maps of those.
fn tree(default: &serde_json::Value, line: u32) -> Value {
    match default {
        serde_json::Value::String(text) => Value::Text(text.into()),
        serde_json::Value::Object(fields) => Value::Map(
            fields.iter().map(|(key, field)| (key.into(), Node { line, value: tree(field, line) })).collect(),
        ),
        other => other.as_i64().map_or(Value::Null, Value::Int),
    }
}
