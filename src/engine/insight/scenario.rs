//! What a simulation supposes, and how that becomes updates for the engine.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use itertools::Itertools;
use serde_json::{Value, json};

use super::{Insight, InsightError, Result, Sight};
use crate::api::keys;
use crate::fleet::{ClusterId, Clusters};
use crate::model::{
    Cluster, Document, HUB_NAME, Kind, Labels, Name, Object, Placement, Requirement, Selector, Taint, TaintEffect,
    Update, is_dns_subdomain, unknown,
};

/// Far more than anyone types.
const MOST_EDITS: usize = 1000;

#[derive(Clone, Debug, Default)]
pub struct Scenario {
    /// New or edited manifests, which are applied first. PlacementDecisions among them are ignored.
    pub objects: Vec<Object>,
    /// Each picks its clusters by the labels that they have before any edit.
    pub edits: Vec<Edit>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Edit {
    pub target: Target,
    pub change: Change,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    Named(Name),
    Matching(Selector),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    /// Replaces any taint of the same key and effect.
    Taint(Taint),
    Untaint(Name),
    Label(Name, Name),
    Unlabel(Name),
}

impl Scenario {
    /// From the texts that [`Edit::loss`], [`Edit::taint`] and [`Edit::label`] read.
    pub fn parse(objects: Vec<Object>, losses: &[String], taints: &[String], labels: &[String]) -> Result<Self> {
        let edits = (losses.iter().map(|text| Edit::loss(text)))
            .chain(taints.iter().map(|text| Edit::taint(text)))
            .chain(labels.iter().map(|text| Edit::label(text)));
        Ok(Self { objects, edits: edits.try_collect().map_err(InsightError::Invalid)? })
    }
}

type Parsed<T> = std::result::Result<T, String>;

impl Edit {
    /// `CLUSTERS`, a name or a label selector. They get the taint that the hub gives a cluster that it cannot reach.
    pub fn loss(text: &str) -> Parsed<Self> {
        let (key, effect) = (keys::UNREACHABLE.into(), TaintEffect::NoSelect);
        let taint = Taint { key, value: Name::default(), effect, time_added: None };
        Ok(Self { target: text.parse()?, change: Change::Taint(taint) })
    }

    /// `CLUSTERS:KEY[=VALUE][:EFFECT]`, or `CLUSTERS:KEY-` to remove one.
    pub fn taint(text: &str) -> Parsed<Self> {
        let (target, taint) = split(text, "CLUSTERS:KEY[=VALUE][:EFFECT] or CLUSTERS:KEY-")?;
        let removal = taint.strip_suffix('-');
        let taint = removal.unwrap_or(taint);
        let (pair, effect) = taint.rsplit_once(':').unwrap_or((taint, "NoSelect"));
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        let key = Requirement::checked(&key.into(), None, false)?.key;
        let effect = serde_json::from_value(effect.into())
            .map_err(|_| unknown("effect", effect, ["NoSelect", "NoSelectIfNew", "PreferNoSelect"]))?;
        let change = match removal {
            Some(_) => Change::Untaint(key),
            None => Change::Taint(Taint { key, value: value.into(), effect, time_added: None }),
        };
        Ok(Self { target, change })
    }

    /// `CLUSTERS:KEY=VALUE`, or `CLUSTERS:KEY-` to remove one.
    pub fn label(text: &str) -> Parsed<Self> {
        const FORM: &str = "CLUSTERS:KEY=VALUE or CLUSTERS:KEY-";
        let (target, label) = split(text, FORM)?;
        let change = match (label.split_once('='), label.strip_suffix('-')) {
            (Some((key, value)), _) => {
                Change::Label(Requirement::checked(&key.into(), Some(&[value.into()]), false)?.key, value.into())
            }
            (None, Some(key)) => Change::Unlabel(Requirement::checked(&key.into(), None, false)?.key),
            (None, None) => return Err(format!("{text:?} is not of the form {FORM}")),
        };
        Ok(Self { target, change })
    }
}

fn split<'a>(text: &'a str, form: &str) -> Parsed<(Target, &'a str)> {
    let (target, rest) = text.split_once(':').ok_or_else(|| format!("{text:?} is not of the form {form}"))?;
    Ok((target.parse()?, rest.trim()))
}

/// A bare word is a cluster's name, `*` is every cluster, and anything else is a label selector.
impl std::str::FromStr for Target {
    type Err = String;

    fn from_str(text: &str) -> Parsed<Self> {
        match text.trim() {
            "" => Err("name the clusters: by name, by a label selector, or with * for all".into()),
            "*" => Ok(Self::Matching(Selector::default())),
            name if is_dns_subdomain(name) => Ok(Self::Named(name.into())),
            selector => selector.parse().map(Self::Matching),
        }
    }
}

/// Completes "no cluster …".
impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(name) => write!(f, "is named {name}"),
            Self::Matching(selector) if selector.0.is_empty() => f.write_str("exists"),
            Self::Matching(selector) => write!(f, "matches {}", selector.0.iter().format(",")),
        }
    }
}

impl Scenario {
    /// Refuses what is too large, and what could bring a cluster or a Placement into sight.
    pub(super) fn check(&self, sight: &Sight) -> Result<()> {
        if self.edits.len() > MOST_EDITS {
            return Err(InsightError::Invalid(format!("a scenario can have at most {MOST_EDITS} edits")));
        }
        if self.edits.is_empty() && self.objects.iter().all(|object| object.kind() == Kind::Decision) {
            return Err(InsightError::Invalid(
                "the scenario is empty: give a manifest, a loss, a taint or a label".into(),
            ));
        }
        for object in self.objects.iter().filter(|object| object.kind() != Kind::Decision) {
            let (kind, key) = (object.kind(), &object.meta().key);
            let needs = match kind {
                Kind::Placement if !sight.sees(&key.namespace) => "get Placements in its namespace",
                Kind::Placement => continue,
                _ if !sight.every_cluster => "get every ManagedCluster",
                _ => continue,
            };
            return Err(InsightError::Denied(format!("to simulate {} {key} takes the right to {needs}", kind.name())));
        }
        Ok(())
    }
}

impl Insight {
    /// Returns how many clusters were given or edited.
    pub(super) fn suppose(&mut self, scenario: &Scenario, sight: &Sight) -> Result<u64> {
        let mut changed = Clusters::new();
        for object in &scenario.objects {
            self.check_time()?;
            match object {
                Object::Placement(placement) => self.apply_placement(placement.clone()),
                Object::Cluster(cluster) => _ = changed.insert(self.apply_cluster(cluster)?),
                Object::Decision(_) => {}
                other => self.engine.apply(&Update::Applied(other.clone()), self.now),
            }
        }

        let fleet = &self.engine.fleet;
        let visible = sight.clusters(fleet);
        let mut changes = BTreeMap::<ClusterId, Vec<&Change>>::new();
        for Edit { target, change } in &scenario.edits {
            let picked = match target {
                Target::Named(name) => fleet.id(name).filter(|&id| visible.contains(id)).into_iter().collect(),
                Target::Matching(selector) => fleet.matching(&visible, selector, &Selector::default()),
            };
            // A typo must not pass for a harmless change.
            if picked.is_empty() {
                let among = if sight.every_cluster { "" } else { " that is bound to your namespaces" };
                return Err(InsightError::Invalid(format!("no cluster{among} {target}")));
            }
            picked.iter().for_each(|id| changes.entry(id).or_default().push(change));
        }
        for (id, changes) in changes {
            self.check_time()?;
            let mut document = json!(self.engine.fleet.candidate(id).expect("it is live").cluster.document);
            changes.into_iter().for_each(|change| self.edit(&mut document, change));
            self.apply_document(&document)?;
            changed.insert(id);
        }
        Ok(changed.len())
    }

    fn edit(&self, cluster: &mut Value, change: &Change) {
        let mut taints = cluster["spec"]["taints"].as_array().cloned().unwrap_or_default();
        match change {
            Change::Label(key, value) => cluster["metadata"]["labels"][key.as_str()] = json!(value),
            Change::Unlabel(key) => _ = cluster["metadata"]["labels"].as_object_mut().map(|it| it.remove(key.as_str())),
            Change::Untaint(key) => taints.retain(|taint| taint["key"] != key.as_str()),
            Change::Taint(taint) => {
                let same =
                    taints.iter().position(|it| it["key"] == taint.key.as_str() && it["effect"] == json!(taint.effect));
                // A taint that is already there keeps its time, as OCM's webhook has it.
                if same.is_none_or(|at| taints[at]["value"].as_str().unwrap_or_default() != taint.value) {
                    same.map(|at| taints.remove(at));
                    taints.push(json!(Taint { time_added: taint.time_added.or(Some(self.now)), ..taint.clone() }));
                }
            }
        }
        cluster["spec"]["taints"] = taints.into();
    }

    /// A manifest without a status leaves the cluster's own, and a taint without a time is added now unless it is there.
    fn apply_cluster(&mut self, given: &Cluster) -> Result<ClusterId> {
        let id = self.engine.fleet.intern(given.name());
        let live = self.engine.fleet.member(id).cluster.clone();
        let mut document = json!(given.document);
        if let Some(live) = &live {
            document["metadata"]["uid"] = json!(live.meta.uid);
            if given.document.at(&["status"]).is_none_or(is_blank) {
                document["status"] = json!(live.document.at(&["status"]));
            }
        }
        let timed = given.taints.iter().map(|taint| {
            let same = |old: &&Taint| (&old.key, &old.value, old.effect) == (&taint.key, &taint.value, taint.effect);
            let old = live.as_ref().and_then(|live| live.taints.iter().find(same));
            Taint { time_added: taint.time_added.or(old.map_or(Some(self.now), |old| old.time_added)), ..taint.clone() }
        });
        document["spec"]["taints"] = json!(timed.collect_vec());
        self.apply_document(&document)?;
        Ok(id)
    }

    fn apply_document(&mut self, cluster: &Value) -> Result<()> {
        let object = Object::decode(Kind::Cluster, &cluster.to_string());
        self.engine.apply(&Update::Applied(object.map_err(|it| InsightError::Invalid(it.to_string()))?), self.now);
        Ok(())
    }

    /// As `kubectl apply` would: labels and annotations that others have set stay, and so does the identity.
    pub(super) fn apply_placement(&mut self, given: Arc<Placement>) {
        let mut placement = Arc::unwrap_or_clone(given);
        match self.engine.placement(&placement.meta.key).map(|view| view.placement()) {
            None => placement.created = Some(self.now),
            Some(live) => {
                let is_request =
                    |key: &str| key.starts_with(HUB_NAME) && ![keys::SCHEDULER, keys::RELEASE_EVICTIONS].contains(&key);
                let merged = |old: &Labels, new: &Labels| {
                    let kept = old.iter().filter(|(key, _)| !is_request(key));
                    kept.chain(new.iter()).map(|(key, value)| (key.clone(), value.clone())).collect()
                };
                placement = Placement {
                    generation: live.generation + i64::from(live.spec != placement.spec),
                    labels: merged(&live.labels, &placement.labels),
                    annotations: merged(&live.annotations, &placement.annotations),
                    spec: placement.spec,
                    ..Placement::clone(live)
                };
            }
        }
        self.engine.apply(&Update::Applied(Object::Placement(placement.into())), self.now);
    }
}

/// Decoding fills in the maps that CEL always sees.
fn is_blank(document: &Document) -> bool {
    match document {
        Document::Null => true,
        Document::Map(fields) => fields.iter().all(|(_, field)| is_blank(field)),
        Document::List(items) => items.is_empty(),
        _ => false,
    }
}
