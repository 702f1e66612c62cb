//! Judges a key that the schema does not know.
//!
//! Where ignoring it could widen a selection, it is an error. Elsewhere only a slip or a misplaced key is, and not even
//! that in what a server wrote, since newer servers add fields.

use itertools::Itertools;

use super::node::{Node, Value};
use super::schema::Schema;
use crate::model::{Kind, likely_meant};

/// Fields of PlacementRule and of older Placements, with what took their place.
const RETIRED: [(&str, &str); 5] = [
    ("spec.clusterSelector", "write it as spec.predicates[].requiredClusterSelector.labelSelector"),
    ("spec.clusterReplicas", "did you mean numberOfClusters?"),
    ("spec.clusterConditions", "remove it: unhealthy clusters are left out unless spec.tolerations allows them"),
    ("spec.prioritizerPolicy.configurations.name", "write scoreCoordinate: {builtIn: NAME}"),
    (
        "spec.decisionStrategy.groupStrategy.decisionGroups.clusterSelector",
        "write it as groupClusterSelector.labelSelector",
    ),
];

pub struct Stray<'a> {
    pub kind: Kind,
    /// Whether the object came from an API server.
    pub live: bool,
    /// The path of the map that holds the key, without list indexes.
    pub within: &'a [&'a str],
    pub parent: &'a Schema,
    pub key: &'a str,
    pub field: &'a Node,
}

pub struct Verdict {
    pub fix: String,
    pub harmless: bool,
}

/// Whether `given` is `known` but for case and a slip or two.
pub fn is_slip(given: &str, known: &str) -> bool {
    let slips = if known.len() > 5 { 2 } else { 1 };
    given.len().abs_diff(known.len()) <= slips
        && strsim::osa_distance(&given.to_lowercase(), &known.to_lowercase()) <= slips
}

impl Stray<'_> {
    /// Nothing if the key is not worth a word.
    pub fn judge(&self) -> Option<Verdict> {
        let selects = matches!(self.kind, Kind::Placement | Kind::ClusterSet);
        let in_selection = matches!(
            (self.kind, self.within),
            (Kind::Placement, ["spec", ..]) | (Kind::ClusterSet, ["spec", "clusterSelector", ..])
        );
        let servers_part = self.live || self.within.first() == Some(&"status");
        let may_be_from_spec = selects && self.within.len() <= 1;
        if servers_part && !in_selection && !may_be_from_spec {
            return None;
        }

        // Names such as `key` recur deep in every schema, so in general only the top two levels count as a home.
        let in_spec = |home: &[&str]| may_be_from_spec && home.first() == Some(&"spec");
        let homes = Schema::of(self.kind).homes_of(self.key).iter().rev().map(Vec::as_slice);
        let home = homes
            .filter(|home| in_selection || home.len() <= 1 || in_spec(home))
            .max_by_key(|home| home.iter().zip(self.within).take_while(|(a, b)| a == b).count());
        let slip = self.parent.field_names().find(|known| is_slip(self.key, known));
        // The last label of a selector that has lost all of its indentation.
        let loose_label =
            selects && self.within.is_empty() && !matches!(self.field.value, Value::Map(_) | Value::List(_));
        let mistyped = home.is_some() || slip.is_some() || loose_label;
        let error = in_selection || home.is_some_and(in_spec) || (mistyped && !servers_part);
        (error || !servers_part).then(|| Verdict { fix: self.fix(slip, home), harmless: !error })
    }

    fn fix(&self, slip: Option<&str>, home: Option<&[&str]>) -> String {
        let path = self.within.iter().chain([&self.key]).join(".");
        if let Some((_, fix)) = RETIRED.iter().find(|(field, _)| self.kind == Kind::Placement && *field == path) {
            return (*fix).into();
        }
        match (slip, home, likely_meant(self.key, self.parent.field_names())) {
            (Some(meant), _, _) | (None, None, Some(meant)) => format!("did you mean {meant}?"),
            (None, Some([]), _) => "it belongs at the top level; check the indentation".into(),
            (None, Some(home), _) => format!("it belongs under {}; check the indentation", home.join(".")),
            (None, None, None) => {
                format!("the fields here are {}; check the indentation", self.parent.field_names().format(", "))
            }
        }
    }
}
