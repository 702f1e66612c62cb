//! Kubernetes' named formats.

use base64::Engine;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};

use super::Table;
use super::strings::walked;
use super::time::{Moment, has_shape};
use super::url::is_url;
use crate::cel::value::Value;
use crate::model::{is_dns_subdomain, is_label_key, is_label_value};

#[derive(Debug)]
pub struct NamedFormat {
    pub name: &'static str,
    accepts: fn(&str) -> bool,
}

/// The list of formats, and a function for each.
macro_rules! formats {
    ([$($row:expr,)*], $($name:literal => $accepts:expr,)*) => {
        const FORMATS: &[NamedFormat] = &[$(NamedFormat { name: $name, accepts: $accepts },)*];

        pub(super) const TABLE: Table = &[$($row,)* $(
            (concat!("format.", $name, "() -> format"), |_, _| {
                Ok(Value::Format(&NamedFormat { name: $name, accepts: $accepts }))
            }),
        )*];
    };
}

formats!(
    [
        ("format.named(string) -> optional<format>", |a, _| {
            let name = a[0].text()?;
            Value::new_optional(FORMATS.iter().find(|format| format.name == name).map(Value::Format))
        }),
        (".validate(format, string) -> optional<list<string>>", |a, budget| {
            let format = a[0].format()?;
            budget.spend(40)?;
            if (format.accepts)(walked(&a[1], budget)?) {
                return Ok(Value::Optional(None));
            }
            Value::new_optional(Some(Value::new_list(vec![Value::new_text(format!("is not a valid {}", format.name))])?))
        }),
    ],
    "dns1123Label" => is_dns_label,
    "dns1123Subdomain" => is_dns_subdomain,
    "dns1035Label" => is_dns_1035_label,
    "dns1123LabelPrefix" => |text| is_dns_label(&completed(text)),
    "dns1123SubdomainPrefix" => |text| is_dns_subdomain(&completed(text)),
    "dns1035LabelPrefix" => |text| is_dns_1035_label(&completed(text)),
    "qualifiedName" => is_label_key,
    "labelValue" => is_label_value,
    "uri" => is_url,
    "uuid" => is_uuid,
    "byte" => is_base64,
    "date" => |text| has_shape(text, "0000-00-00") && text.parse::<jiff::civil::Date>().is_ok(),
    "datetime" => |text| Moment::parse(&text.to_ascii_uppercase()).is_some(),
);

fn is_dns_label(text: &str) -> bool {
    text.len() <= 63 && !text.contains('.') && is_dns_subdomain(text)
}

fn is_dns_1035_label(text: &str) -> bool {
    is_dns_label(text) && text.starts_with(|c: char| c.is_ascii_lowercase())
}

/// A prefix may end in a dash. Kubernetes tests it with a letter in place of that and of the character before.
fn completed(prefix: &str) -> String {
    let stem = prefix.strip_suffix('-').and_then(|stem| stem.get(..stem.len().checked_sub(1)?));
    stem.map_or_else(|| prefix.into(), |stem| format!("{stem}a"))
}

/// Each of the dashes may be left out.
fn is_uuid(text: &str) -> bool {
    let rest = [8, 4, 4, 4, 12].into_iter().try_fold(text, |rest, length| {
        let rest = if length == 8 { rest } else { rest.strip_prefix('-').unwrap_or(rest) };
        let (group, rest) = rest.split_at_checked(length)?;
        group.bytes().all(|byte| byte.is_ascii_hexdigit()).then_some(rest)
    });
    rest == Some("")
}

fn is_base64(text: &str) -> bool {
    const LENIENT: GeneralPurpose = GeneralPurpose::new(
        &base64::alphabet::STANDARD,
        GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
    );
    !text.is_empty() && LENIENT.decode(text).is_ok()
}
