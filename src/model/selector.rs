//! Label and claim selectors, validated as Kubernetes validates them.

use std::fmt;

use itertools::Itertools;

use super::{Labels, Name};
use crate::api::{LabelSelector, SelectorRequirement};

/// What is wrong with one field of an object.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {problem}")]
pub struct Mistake {
    /// A path such as `spec.predicates[0].requiredClusterSelector`.
    pub field: String,
    pub problem: String,
}

impl Mistake {
    pub fn new(field: impl Into<String>, problem: impl Into<String>) -> Self {
        Self { field: field.into(), problem: problem.into() }
    }

    pub fn annotation(key: &str, problem: impl Into<String>) -> Self {
        Self::new(format!("metadata.annotations.{key}"), problem)
    }

    /// The same mistake, seen from the field that contains it.
    pub fn within(self, parent: impl fmt::Display) -> Self {
        Self { field: format!("{parent}.{}", self.field), ..self }
    }
}

/// Matches when every requirement does, so the empty selector matches everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Selector(pub Vec<Requirement>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Requirement {
    pub key: Name,
    /// Sorted. `None` asks only whether the key is there.
    pub values: Option<Box<[Name]>>,
    /// `NotIn` or `DoesNotExist`.
    pub negated: bool,
}

impl Selector {
    pub fn from_labels(selector: &LabelSelector) -> Result<Self, Mistake> {
        let equalities = selector.match_labels.iter().map(|(key, value)| {
            Requirement::checked(key, Some(std::slice::from_ref(value)), false)
                .map_err(|problem| Mistake::new("matchLabels", problem))
        });
        let mut requirements: Vec<_> = equalities.try_collect()?;
        requirements.extend(Self::from_expressions(&selector.match_expressions)?.0);
        Ok(Self(requirements))
    }

    pub fn from_expressions(expressions: &[SelectorRequirement]) -> Result<Self, Mistake> {
        let requirements = expressions.iter().enumerate().map(|(index, expression)| {
            Requirement::parse(expression)
                .map_err(|problem| Mistake::new(format!("matchExpressions[{index}]"), problem))
        });
        requirements.try_collect().map(Self)
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.first_unmet(labels).is_none()
    }

    pub fn first_unmet(&self, labels: &Labels) -> Option<&Requirement> {
        self.0.iter().find(|requirement| !requirement.accepts(labels.get(&requirement.key)))
    }
}

impl Requirement {
    pub fn equal(key: impl Into<Name>, value: Name) -> Self {
        Self { key: key.into(), values: Some([value].into()), negated: false }
    }

    /// Whether an object that has `value` under the key, or lacks the key, meets the requirement.
    pub fn accepts(&self, value: Option<&Name>) -> bool {
        let listed = |value| self.values.as_ref().is_none_or(|values| values.binary_search(value).is_ok());
        value.is_some_and(listed) != self.negated
    }

    fn parse(SelectorRequirement { key, operator, values }: &SelectorRequirement) -> Result<Self, String> {
        const OPERATORS: [&str; 4] = ["In", "NotIn", "Exists", "DoesNotExist"];
        match (operator.as_str(), values.is_empty()) {
            ("In" | "NotIn", false) => Self::checked(key, Some(values), operator == "NotIn"),
            ("In" | "NotIn", true) => Err(format!("the operator {operator} needs at least one value")),
            ("Exists" | "DoesNotExist", true) => Self::checked(key, None, operator == "DoesNotExist"),
            ("Exists" | "DoesNotExist", false) => Err(format!("the operator {operator} takes no values")),
            _ => Err(unknown("operator", operator, OPERATORS)),
        }
    }

    /// A requirement whose key and values have the syntax of labels.
    pub fn checked(key: &Name, values: Option<&[Name]>, negated: bool) -> Result<Self, String> {
        const SYNTAX: &str = "at most 63 letters, digits, '-', '_' or '.', with a letter or digit at each end";
        if !is_label_key(key) {
            return Err(format!("{key:?} is not a label key: it takes an optional DNS prefix and '/', then {SYNTAX}"));
        }
        if let Some(value) = values.into_iter().flatten().find(|value| !is_label_value(value)) {
            return Err(format!("{value:?}, for {key}, is not a label value: it takes {SYNTAX}"));
        }
        let values = values.map(|values| values.iter().cloned().sorted().dedup().collect());
        Ok(Self { key: key.clone(), values, negated })
    }
}

/// As kubectl writes it.
impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = &self.key;
        match (self.values.as_deref(), self.negated) {
            (None, false) => write!(f, "{key}"),
            (None, true) => write!(f, "!{key}"),
            (Some([value]), false) => write!(f, "{key}={value}"),
            (Some([value]), true) => write!(f, "{key}!={value}"),
            (Some(values), false) => write!(f, "{key} in ({})", values.iter().format(",")),
            (Some(values), true) => write!(f, "{key} notin ({})", values.iter().format(",")),
        }
    }
}

/// Reads kubectl's syntax, such as `tier=web,zone in (a,b),!legacy`.
impl std::str::FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut in_list = false;
        let terms = text.split(|c| {
            in_list = (in_list || c == '(') && c != ')';
            c == ',' && !in_list
        });
        terms.filter(|_| !text.trim().is_empty()).map(|term| parse_term(term.trim())).try_collect().map(Self)
    }
}

fn parse_term(term: &str) -> Result<Requirement, String> {
    let name = |text: &str| Name::from(text.trim());
    if let Some((head, list)) = term.strip_suffix(')').and_then(|term| term.split_once('(')) {
        let values: Vec<Name> = list.split(',').map(name).collect();
        return match head.split_whitespace().collect_tuple() {
            Some((key, word @ ("in" | "notin"))) => Requirement::checked(&name(key), Some(&values), word == "notin"),
            _ => Err(format!("{term:?} is not of the form KEY in (A,B) or KEY notin (A,B)")),
        };
    }
    for (sign, negated) in [("!=", true), ("==", false), ("=", false)] {
        if let Some((key, value)) = term.split_once(sign) {
            return Requirement::checked(&name(key), Some(&[name(value)]), negated);
        }
    }
    Requirement::checked(&name(term.strip_prefix('!').unwrap_or(term)), None, term.starts_with('!'))
}

pub fn is_label_value(text: &str) -> bool {
    let inner = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.');
    text.is_empty() || (text.len() <= 63 && has_alphanumeric_ends(text) && text.chars().all(inner))
}

pub fn is_label_key(text: &str) -> bool {
    let (prefix, name) = text.split_once('/').map_or((None, text), |(prefix, name)| (Some(prefix), name));
    prefix.is_none_or(is_dns_subdomain) && !name.is_empty() && is_label_value(name)
}

pub fn is_dns_subdomain(text: &str) -> bool {
    let inner = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    text.len() <= 253 && text.split('.').all(|part| has_alphanumeric_ends(part) && part.chars().all(inner))
}

fn has_alphanumeric_ends(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric()) && text.ends_with(|c: char| c.is_ascii_alphanumeric())
}

/// The choice that `given` is most likely a misspelling of, if any is close.
pub fn likely_meant<'a>(given: &str, choices: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // Comparing is quadratic, and no choice is anywhere near this long.
    let given = given.chars().take(100).collect::<String>().to_lowercase();
    let scored = choices.into_iter().map(|choice| (strsim::jaro_winkler(&given, &choice.to_lowercase()), choice));
    scored.filter(|(likeness, _)| *likeness > 0.85).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, choice)| choice)
}

/// Says that `given` is not a known `what`, and what to use instead.
pub fn unknown<'a>(what: &str, given: &str, choices: impl IntoIterator<Item = &'a str> + Clone) -> String {
    match likely_meant(given, choices.clone()) {
        Some(choice) => format!("unknown {what} {given:?}; did you mean {choice}?"),
        None => format!("unknown {what} {given:?}; use one of {}", choices.into_iter().format(", ")),
    }
}
