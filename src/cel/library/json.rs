//! `text.parseJSON()`.

use super::Table;
use crate::cel::budget::Budget;
use crate::cel::fault::{Fault, Outcome};
use crate::cel::value::Value;
use crate::model::Document;

pub(super) const TABLE: Table = &[(".parseJSON(string) -> dyn", |a, budget| {
    let text = a[0].text()?;
    // Each of these marks can cost the parser an allocation.
    let marks = text.bytes().filter(|byte| matches!(byte, b',' | b'[' | b'{')).count();
    budget.spend(20 + text.len() / 2 + 8 * marks)?;
    let document = serde_json::from_str(text).map_err(|problem| Fault::new(format!("invalid JSON: {problem}")))?;
    owned(&document, budget)
})];

/// Every number is a double, as in Go.
fn owned<'a>(document: &Document, budget: &Budget) -> Outcome<Value<'a>> {
    budget.spend_on_items(1)?;
    match document {
        Document::Null => Ok(Value::Null),
        Document::Bool(value) => Ok(Value::Bool(*value)),
        Document::Int(number) => Ok(Value::Double(*number as f64)),
        Document::Float(number) => Ok(Value::Double(*number)),
        Document::Text(text) => Ok(Value::NewText(text.clone())),
        Document::List(items) => Value::new_list(items.iter().map(|item| owned(item, budget)).collect::<Outcome<_>>()?),
        Document::Map(map) => {
            let entries = map.iter().map(|(key, value)| Ok((Value::NewText(key.clone()), owned(value, budget)?)));
            Value::new_map(entries.collect::<Outcome<_>>()?, budget)
        }
    }
}
