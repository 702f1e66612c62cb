//! How an object on the cluster differs from what it should be.

use itertools::Itertools;
use serde_json::Value;

/// `kubectl rollout restart` leaves this on a pod template. Removing it would restart the pods again.
const RESTARTED: &str = "/spec/template/metadata/annotations/kubectl.kubernetes.io~1restartedAt";

/// `live` with the content of `wanted`. Labels and annotations that others have added stay.
pub(super) fn repaired(live: &Value, wanted: &Value) -> Value {
    let mut object = live.clone();
    for (key, value) in wanted.as_object().into_iter().flatten().filter(|(key, _)| *key != "metadata") {
        object[key] = value.clone();
    }
    for map in ["labels", "annotations"] {
        for (key, value) in wanted["metadata"][map].as_object().into_iter().flatten() {
            object["metadata"][map][key] = value.clone();
        }
    }
    if let Some(time) = live.pointer(RESTARTED) {
        object["spec"]["template"]["metadata"]["annotations"]["kubectl.kubernetes.io/restartedAt"] = time.clone();
    }
    object
}

/// The fields in which two states of an object differ, less those that the server maintains.
pub(super) fn differences(before: &Value, after: &Value) -> Vec<String> {
    let mut fields = Vec::new();
    compare("", before, after, &mut fields);
    fields
}

fn compare(path: &str, before: &Value, after: &Value, fields: &mut Vec<String>) {
    if before == after || matches!(path, ".status" | ".metadata.managedFields" | ".metadata.generation") {
        return;
    }
    match (before, after) {
        (Value::Object(old), Value::Object(new)) => {
            for key in old.keys().chain(new.keys()).unique() {
                compare(&format!("{path}.{key}"), &before[key], &after[key], fields);
            }
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            for (at, (old, new)) in old.iter().zip(new).enumerate() {
                compare(&format!("{path}[{at}]"), old, new, fields);
            }
        }
        _ => fields.push(path.trim_start_matches('.').into()),
    }
}
