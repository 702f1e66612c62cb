//! Reads manifests as kubectl would send them and the API server would store them.
//!
//! [`json`] and [`yaml`] parse text into trees that remember their lines. [`admit`] picks out our kinds and has
//! [`check`] apply the schema of the CRD to each. What is left decodes like any object from an API server.

mod admit;
mod check;
mod files;
mod json;
mod node;
mod problem;
mod render;
mod schema;
mod stray;
#[cfg(test)]
mod tests;
mod yaml;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;

pub use admit::stable_uid;
pub use files::{NO_FILES, list, text_of};
use node::Node;
pub use problem::{Problem, Unreadable};
pub use render::{DecisionManifest, ListManifest};

use crate::model::{Key, Kind, Mistake, Object};

/// Names an object among those of every kind.
pub type Id = (Kind, Key);

/// One object, and where it was written.
#[derive(Clone, Debug)]
pub struct Manifest {
    pub object: Object,
    /// With defaults applied and keys sorted, so equal content has equal text.
    pub json: Arc<str>,
    pub file: Arc<str>,
    pub line: u32,
    /// Why an API server would refuse this Placement. If there is any reason, `object` is misconfigured.
    pub refusals: Vec<Problem>,
    /// Kept for the kinds in which scheduling can find a [`Mistake`].
    outline: Option<Node>,
}

impl Manifest {
    pub fn id(&self) -> Id {
        (self.object.kind(), self.object.meta().key.clone())
    }

    /// A Placement's status does not count: a plan's output differs from its input in that alone.
    fn agrees_with(&self, other: &Self) -> bool {
        match (&self.object, &other.object) {
            (Object::Placement(a), Object::Placement(b)) => {
                a.spec == b.spec && a.labels == b.labels && a.annotations == b.annotations
            }
            _ => self.json == other.json,
        }
    }

    /// Gives a mistake in this object its file and line.
    pub fn locate(&self, mistake: &Mistake) -> Problem {
        let line = self.outline.as_ref().map_or(self.line, |outline| outline.line_of(&mistake.field));
        Problem::new(&self.file, line, format!("{}: {mistake}", title(&self.id())))
    }
}

fn title((kind, key): &Id) -> String {
    format!("{} {key}", kind.name())
}

#[derive(Clone, Debug, Default)]
pub struct Loaded {
    /// One for each kind, namespace and name: a later definition replaces an earlier one, as under `kubectl apply`.
    pub manifests: Vec<Manifest>,
    /// What was read, but may not be what its author meant.
    pub warnings: Vec<Problem>,
    /// How many documents there were, Lists and those of other kinds included.
    pub documents: usize,
}

impl Loaded {
    pub fn objects(&self) -> impl Iterator<Item = Object> {
        self.manifests.iter().map(|manifest| manifest.object.clone())
    }

    fn without_duplicates(mut self) -> Self {
        let mut places: FxHashMap<Id, usize> = FxHashMap::default();
        for later in std::mem::take(&mut self.manifests) {
            let place = *places.entry(later.id()).or_insert(self.manifests.len());
            let Some(earlier) = self.manifests.get_mut(place) else {
                self.manifests.push(later);
                continue;
            };
            if !earlier.agrees_with(&later) {
                let text = format!("{} replaces the one at {}:{}", title(&later.id()), earlier.file, earlier.line);
                self.warnings.push(Problem::new(&later.file, later.line, text));
            }
            *earlier = later;
        }
        self
    }
}

/// How much one text may ask of the reader.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub bytes: usize,
    /// How much YAML aliases may copy, in multiples of the text's size, beyond a first 4 MiB.
    pub alias_growth: usize,
}

impl Limits {
    /// For the user's own files.
    pub const FILE: Self = Self { bytes: 1 << 30, alias_growth: 64 };
    /// For text that a caller sends to a running hub.
    pub const QUERY: Self = Self { bytes: 4 << 20, alias_growth: 0 };
    /// How deeply lists and maps may nest.
    pub const DEPTH: usize = 100;
}

/// Reads files, folders and, for `-`, standard input.
pub fn read_paths(paths: &[PathBuf]) -> Result<Loaded, Unreadable> {
    let mut all = Loaded::default();
    let mut problems = Vec::new();
    for path in paths {
        let files = list(path);
        match &files {
            Ok(files) if files.is_empty() => problems.push(Problem::new(&files::shown(path), 0, NO_FILES)),
            Ok(_) => {}
            Err(problem) => problems.push(problem.clone()),
        }
        for file in files.unwrap_or_default() {
            match read_file(&file) {
                Ok(loaded) if loaded.documents == 0 => {
                    all.warnings.push(Problem::new(&files::shown(&file), 0, "is empty"));
                }
                Ok(loaded) => {
                    all.manifests.extend(loaded.manifests);
                    all.warnings.extend(loaded.warnings);
                    all.documents += loaded.documents;
                }
                Err(unreadable) => problems.extend(unreadable.0),
            }
        }
    }
    if all.documents == 0 {
        problems.append(&mut all.warnings);
    }
    if problems.is_empty() { Ok(all.without_duplicates()) } else { Err(Unreadable(problems)) }
}

fn read_file(path: &Path) -> Result<Loaded, Unreadable> {
    read_text(&files::shown(path), &text_of(path)?, Limits::FILE)
}

/// Reads YAML or JSON. Problems are reported as being in the file `name`.
pub fn read_text(name: &str, text: &str, limits: Limits) -> Result<Loaded, Unreadable> {
    if text.len() > limits.bytes {
        return Err(Problem::too_large(name, limits).into());
    }
    let text = text.trim_start_matches('\u{feff}');
    let mut admission = admit::Admission::new(name);
    let mut each = |document| admission.take(document);
    let parsed = match json::split(text) {
        Ok(documents) => json::parse(text, documents, &mut each),
        // YAML in flow style starts like JSON. If the text is neither, JSON is what was meant.
        Err(not_json) => yaml::parse(text, limits, &mut each).map_err(|not_yaml| not_json.unwrap_or(not_yaml)),
    };
    admission.finish(parsed.err()).map(Loaded::without_duplicates)
}
