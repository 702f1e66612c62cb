//! Turns the wire types into the structural schemas that Kubernetes asks of a CRD.

use std::borrow::Cow;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::Value;

pub const QUALIFIED_NAME: &str =
    r"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$";
pub const DNS_LABEL: &str = "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$";
pub const REASON: &str = "^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$";
pub const DURATION: &str = "^[0-9]+[hms]$";
pub const GROUP_NAME: &str = "^[a-zA-Z0-9][-A-Za-z0-9_.]{0,61}[a-zA-Z0-9]$";
pub const GROUP_SIZE: &str = "^((100|[1-9][0-9]{0,1})%|[1-9][0-9]*)$";
pub const QUANTITY: &str = r"^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$";

/// What one of the patterns above asks for, in words.
pub fn pattern_in_words(pattern: &str) -> Option<&'static str> {
    Some(match pattern {
        QUALIFIED_NAME => "a key such as example.com/name, of letters, digits, '-', '_' and '.'",
        DNS_LABEL => "a name of lower-case letters, digits and '-'",
        REASON => "one word, such as NotReady",
        DURATION => "a whole number and one unit, such as 30s, 5m or 1h",
        GROUP_NAME => "2 to 63 letters, digits, '-', '_' or '.', with a letter or digit at each end",
        GROUP_SIZE => "a count from 1, or a share from 1% to 100%",
        QUANTITY => "a quantity such as 8, 1500m or 16Gi",
        _ => return None,
    })
}

/// The one union that a structural schema allows.
pub(super) struct IntOrString;

impl JsonSchema for IntOrString {
    fn schema_name() -> Cow<'static, str> {
        "IntOrString".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"x-kubernetes-int-or-string": true})
    }
}

pub(super) fn structural<T: JsonSchema>() -> Schema {
    let settings = SchemaSettings::draft07().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    settings.with_transform(RecursiveTransform(make_structural)).into_generator().into_root_schema_for::<T>()
}

fn make_structural(schema: &mut Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    // Serde's defaults only say how an absent field decodes. Those that the server fills in are marked `x-default`.
    schema.remove("default");
    if let Some(default) = schema.remove("x-default") {
        schema.insert("default".into(), default);
    }
    // An optional field is absent, never null.
    if let Some(Value::Array(types)) = schema.get("type") {
        let only = types.iter().find(|name| *name != "null").cloned().unwrap_or_default();
        schema.insert("type".into(), only);
    }
    if let Some(Value::Array(choices)) = schema.get_mut("enum") {
        choices.retain(|choice| !choice.is_null());
    }
    if schema.contains_key("x-kubernetes-int-or-string") {
        schema.insert("anyOf".into(), serde_json::json!([{"type": "integer"}, {"type": "string"}]));
    }
}
