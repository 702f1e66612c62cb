//! Finds what Kueue has applied to a Workload.
//!
//! Kueue can clear a nomination only if its own field manager made it. But an apply deletes whatever that manager owns
//! and leaves out, the quota reservation included, so a nomination has to carry all of that along.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use crate::model::Name;

pub(super) const KUEUE_MANAGER: &str = "kueue-admission";

/// The part of an object's status that [`KUEUE_MANAGER`] has applied.
pub(super) fn owned_status(json: &str) -> serde_json::Result<Value> {
    #[derive(Deserialize)]
    struct Parts<'a> {
        #[serde(borrow)]
        metadata: Metadata<'a>,
        status: Value,
    }
    #[derive(Deserialize)]
    struct Metadata<'a> {
        #[serde(rename = "managedFields", default, borrow)]
        entries: Vec<Entry<'a>>,
    }
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Entry<'a> {
        manager: Name,
        operation: Name,
        subresource: Name,
        #[serde(rename = "fieldsV1", borrow)]
        fields: Option<&'a RawValue>,
    }
    let Parts { metadata, status } = serde_json::from_str(json)?;
    let is_kueues =
        |it: &&Entry<'_>| it.manager == KUEUE_MANAGER && it.operation == "Apply" && it.subresource == "status";
    let fields = metadata.entries.iter().find(is_kueues).and_then(|entry| entry.fields);
    let fields: Value = serde_json::from_str(fields.map_or("{}", RawValue::get))?;
    Ok(fields.get("f:status").map_or_else(|| json!({}), |fields| extract(status, fields)))
}

/// The parts of `value` that `fields`, in the format FieldsV1, names.
fn extract(value: Value, fields: &Value) -> Value {
    let Some(fields) = fields.as_object().filter(|fields| !fields.is_empty()) else { return value };
    match value {
        Value::Object(members) => Value::Object(extract_members(members, fields)),
        Value::Array(items) => items.into_iter().filter_map(|item| extract_item(item, fields)).collect(),
        scalar => scalar,
    }
}

fn extract_members(mut members: Map<String, Value>, fields: &Map<String, Value>) -> Map<String, Value> {
    let owned = fields.iter().filter_map(|(field, inner)| {
        let (name, value) = members.remove_entry(field.strip_prefix("f:")?)?;
        Some((name, extract(value, inner)))
    });
    owned.collect()
}

/// An item of a set is named `v:VALUE`, and one of a list with keys `k:KEYS`.
fn extract_item(item: Value, fields: &Map<String, Value>) -> Option<Value> {
    fields.iter().find_map(|(field, inner)| {
        let (form, name) = field.split_once(':')?;
        match (form, serde_json::from_str(name).ok()?) {
            ("k", Value::Object(mut keys)) if keys.iter().all(|(key, value)| item[key] == *value) => {
                keys.extend(extract_members(item.as_object()?.clone(), inner.as_object()?));
                Some(Value::Object(keys))
            }
            ("v", value) if value == item => Some(value),
            _ => None,
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_kueue_applied_is_taken() {
        let entry = |manager: &str, operation: &str, status: Value| json!({"manager": manager, "operation": operation, "subresource": "status", "fieldsV1": {"f:status": status}});
        let applied = json!({
            "f:atomic": {},
            "f:gone": {},
            "f:set": {"v:\"b\"": {}},
            "f:conditions": {"k:{\"type\":\"QuotaReserved\"}": {".": {}, "f:status": {}}},
        });
        let workload = json!({
            "metadata": {"managedFields": [
                entry(KUEUE_MANAGER, "Update", json!({"f:other": {}})),
                entry("someone", "Apply", json!({"f:other": {}})),
                entry(KUEUE_MANAGER, "Apply", applied),
            ]},
            "status": {
                "atomic": [{"a": 1}],
                "other": 1,
                "set": ["a", "b"],
                "conditions": [{"type": "PodsReady"}, {"type": "QuotaReserved", "status": "True", "message": "theirs"}],
            },
        });
        let expected =
            json!({"atomic": [{"a": 1}], "set": ["b"], "conditions": [{"type": "QuotaReserved", "status": "True"}]});
        assert_eq!(owned_status(&workload.to_string()).unwrap(), expected);
    }
}
