//! Turns documents into objects: finds their kinds, completes their metadata, and sorts what is wrong with them.

use std::sync::Arc;

use uuid::Uuid;

use super::check::{Finding, check};
use super::node::{Node, Value};
use super::problem::Malformed;
use super::stray::is_slip;
use super::{Id, Loaded, Manifest, Problem, Unreadable, title};
use crate::api::GROUP;
use crate::model::{Key, Kind, Mistake, Name, Object, Requirement, is_dns_subdomain, likely_meant, unknown};

/// Past this many errors, or warnings, more would only cost time and memory.
const MOST_PROBLEMS: usize = 1000;

/// The uid of an object whose manifest gives none. It is the same on every run and every machine.
pub fn stable_uid((kind, key): &Id) -> Name {
    let url = format!("placement-hub:{}/{}/{}", kind.plural(), key.namespace, key.name);
    Uuid::new_v5(&Uuid::NAMESPACE_URL, url.as_bytes()).to_string().into()
}

/// Gathers the outcome for one file.
pub struct Admission {
    file: Arc<str>,
    loaded: Loaded,
    errors: Vec<Problem>,
}

impl Admission {
    pub fn new(file: &str) -> Self {
        Self { file: file.into(), loaded: Loaded::default(), errors: Vec::new() }
    }

    pub fn finish(mut self, malformed: Option<Malformed>) -> Result<Loaded, Unreadable> {
        self.errors.extend(malformed.map(|malformed| Problem::new(&self.file, malformed.line, malformed.text)));
        if self.errors.is_empty() { Ok(self.loaded) } else { Err(Unreadable(self.errors)) }
    }

    pub fn take(&mut self, mut document: Node) {
        if matches!(document.value, Value::Null) || self.errors.len() >= MOST_PROBLEMS {
            return;
        }
        self.loaded.documents += 1;
        self.loaded.warnings.truncate(MOST_PROBLEMS);
        if let Value::List(items) = document.value {
            return items.into_iter().for_each(|item| self.take(item));
        }
        if document.text_at(&["kind"]).is_some_and(|kind| kind.ends_with("List")) && document.get("spec").is_none() {
            match document.get_mut("items") {
                Some(Node { value: Value::List(items), .. }) => items.drain(..).for_each(|item| self.take(item)),
                Some(Node { value: Value::Null, .. }) => {}
                _ => self.fail(document.line_of("items"), "items: a List needs a list here; check the spelling"),
            }
        } else if let Some(kind) = self.kind_of(&document) {
            self.admit(kind, document);
        }
    }

    fn fail(&mut self, line: u32, text: impl Into<String>) {
        self.errors.push(Problem::new(&self.file, line, text));
    }

    /// Others' kinds are skipped in silence, but nothing that may have been meant as one of ours is.
    fn kind_of(&mut self, document: &Node) -> Option<Kind> {
        let Some(given) = document.text_at(&["kind"]) else {
            let text = match document.entries().iter().find(|(key, _)| is_slip(key, "kind") && key != "kind") {
                Some((key, _)) => format!("{key}: unknown field; did you mean kind?"),
                None if document.entries().is_empty() => {
                    format!("this is {}, not a manifest", document.value.in_words())
                }
                None => "kind: is missing; add it, or remove a stray --- above".into(),
            };
            self.fail(document.line, text);
            return None;
        };
        let names = Kind::ALL.map(Kind::name);
        let version = document.text_at(&["apiVersion"]).map_or("", Name::as_str);
        let group = version.rsplit_once('/').map_or(version, |(group, _)| group);
        let foreign = group.contains('.') && !group.contains("open-cluster") && !is_slip(group, GROUP);
        let exact = Kind::ALL.into_iter().find(|kind| kind.name() == given);
        if exact.is_some() && !foreign {
            return exact;
        }
        let slip = names.into_iter().find(|name| is_slip(given, name));
        let ours = group == GROUP && given != "ClusterClaim";
        let loosely = || likely_meant(given, names).or(names.into_iter().find(|name| name.ends_with(given.as_str())));
        let line = document.line_of("kind");
        match slip.or_else(|| ours.then(loosely).flatten()) {
            Some(meant) if !foreign => self.fail(line, format!("kind: unknown kind {given:?}; did you mean {meant}?")),
            None if ours && document.text_at(&["metadata", "resourceVersion"]).is_none() => {
                self.fail(line, format!("kind: {}", unknown("kind", given, names)));
            }
            _ if ours || slip.is_some() || given == "PlacementRule" => {
                let text = format!("skipped {given} of {version}: it is not one of the kinds that the hub reads");
                self.loaded.warnings.push(Problem::new(&self.file, line, text));
            }
            _ => {}
        }
        None
    }

    fn admit(&mut self, kind: Kind, mut document: Node) {
        let mut findings = check(kind, &mut document);
        let key = complete_metadata(kind, &mut document);
        findings.extend(beyond_the_schema(kind, &key, &document));
        findings.sort_by_key(|finding| finding.line);

        let title = title(&(kind, key));
        let file = self.file.clone();
        let problem =
            |finding: &Finding| Problem::new(&file, finding.line, format!("{}: {}", title.trim_end(), finding.mistake));
        let (warnings, faults): (Vec<_>, Vec<_>) = findings.into_iter().partition(|finding| finding.harmless);
        self.loaded.warnings.extend(warnings.iter().map(problem));
        let refusals: Vec<Problem> = faults.iter().map(problem).collect();
        // A Placement that can still be named is misconfigured. With any other fault, there is no safe reading.
        let in_envelope =
            |fault: &Finding| ["apiVersion", "metadata"].iter().any(|part| fault.mistake.field.starts_with(part));
        if faults.iter().any(|fault| kind != Kind::Placement || in_envelope(fault)) {
            return self.errors.extend(refusals);
        }

        let json: Arc<str> = serde_json::to_string(&document).expect("a tree has only text for keys").into();
        let mut object = match Object::decode(kind, &json) {
            Ok(object) => object,
            Err(undecodable) => {
                let field = undecodable.problem.split(':').next().unwrap_or_default();
                // The position is one in `json`, which the user has never seen.
                let cause = undecodable.problem.split(" at line ").next().unwrap_or_default();
                return self.fail(document.line_of(field), format!("{title}: {cause}"));
            }
        };
        if let (Object::Placement(placement), Some(fault)) = (&mut object, faults.into_iter().next()) {
            Arc::make_mut(placement).spec = Err(fault.mistake);
        }
        let line = document.line;
        let outline = matches!(kind, Kind::Placement | Kind::ClusterSet).then_some(document);
        self.loaded.manifests.push(Manifest { object, json, file, line, refusals, outline });
    }
}

fn complete_metadata(kind: Kind, document: &mut Node) -> Key {
    let Some(metadata) = document.get_mut("metadata") else { return Key::default() };
    let mut key = Key::new("", metadata.text_at(&["name"]).cloned().unwrap_or_default());
    if kind.is_namespaced() {
        key.namespace = metadata.text_at(&["namespace"]).cloned().unwrap_or(Name::new_static("default"));
        metadata.set("namespace", Value::Text(key.namespace.clone()));
    } else {
        metadata.remove("namespace");
    }
    if metadata.text_at(&["uid"]).is_none() {
        metadata.set("uid", Value::Text(stable_uid(&(kind, key.clone()))));
    }
    metadata.remove("managedFields");
    key
}

/// What the API server, or OCM's webhooks, check by themselves.
fn beyond_the_schema(kind: Kind, key: &Key, document: &Node) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut add = |field: &str, harmless, problem: String| {
        findings.push(Finding { line: document.line_of(field), mistake: Mistake::new(field, problem), harmless });
    };
    let served = kind.api_version();
    match document.text_at(&["apiVersion"]) {
        Some(version) if version == served => {}
        Some(version) => add("apiVersion", false, format!("{version} is not served; write {served}")),
        None => add("apiVersion", false, format!("is missing; write apiVersion: {served}")),
    }
    let invalid = |name: &str| match name.contains("//") {
        true => format!("{name:?} is not a valid name; a comment starts with #, not //"),
        false => format!("{name:?} is not a valid name; use lower-case letters, digits and '-'"),
    };
    let metadata = document.get("metadata");
    let is_text = |name: &Node| matches!(name.value, Value::Text(_));
    if metadata.and_then(|metadata| metadata.get("name")).is_none() {
        add("metadata.name", false, "is required; add it".into());
    } else if !is_dns_subdomain(&key.name) && metadata.and_then(|metadata| metadata.get("name")).is_some_and(is_text) {
        add("metadata.name", false, invalid(&key.name));
    }
    let namespace = &key.namespace;
    if !namespace.is_empty() && (!is_dns_subdomain(namespace) || namespace.contains('.') || namespace.len() > 63) {
        add("metadata.namespace", false, invalid(namespace));
    }
    if kind == Kind::Binding && document.text_at(&["spec", "clusterSet"]).is_some_and(|set| *set != key.name) {
        add("spec.clusterSet", true, "differs from the binding's name, and the name is what counts".into());
    }
    let selector =
        document.get("spec").and_then(|spec| spec.get("clusterSelector")).filter(|_| kind == Kind::ClusterSet);
    if let Some(selector) = selector {
        let by_selector = selector.text_at(&["selectorType"]).is_some_and(|by| by == "LabelSelector");
        if selector.get("labelSelector").is_some() && !by_selector {
            add("spec.clusterSelector.labelSelector", true, "is ignored; add selectorType: LabelSelector".into());
        }
    }
    let labels = metadata.and_then(|metadata| metadata.get("labels")).map_or(&[][..], Node::entries);
    findings.extend(labels.iter().filter_map(|(key, label)| {
        let Value::Text(value) = &label.value else { return None };
        let problem = Requirement::checked(key, Some(std::slice::from_ref(value)), false).err()?;
        Some(Finding { line: label.line, mistake: Mistake::new("metadata.labels", problem), harmless: false })
    }));
    findings
}
