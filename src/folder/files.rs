//! The last good content of each file, and the inventory that all of them add up to.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::listing::{Listing, Stamp};
use super::record::Definition;
use crate::manifests::{self, Id, Limits, Problem};
use crate::model::Name;

pub type Inventory = FxHashMap<Id, Definition>;

#[derive(Default)]
pub struct Files {
    files: BTreeMap<Arc<str>, File>,
    inventory: Inventory,
}

#[derive(Default)]
struct File {
    /// Of the last reading, good or not.
    stamp: Option<Stamp>,
    good: Vec<(Id, Definition)>,
    /// The words of a file that is broken now. It may be where an object that is missing elsewhere has moved to.
    mentions: FxHashSet<Name>,
}

/// What there is to say after reading.
#[derive(Default)]
pub struct Reading {
    pub errors: Vec<Problem>,
    warnings: Vec<Problem>,
}

impl Reading {
    pub fn report(&self) {
        Problem::summarise(&self.errors)
            .for_each(|problem| tracing::error!("{problem} (keeping the last good content)"));
        Problem::summarise(&self.warnings).for_each(|problem| tracing::warn!("{problem}"));
    }
}

impl Files {
    /// Starts from what an earlier process had read.
    pub fn remembering(inventory: Inventory) -> Self {
        let mut files: BTreeMap<Arc<str>, File> = BTreeMap::new();
        for (id, definition) in &inventory {
            files.entry(definition.file.clone()).or_default().good.push((id.clone(), definition.clone()));
        }
        Self { files, inventory }
    }

    pub fn inventory(&self) -> &Inventory {
        &self.inventory
    }

    /// Reads the files whose stamps have changed, and forgets those that are gone.
    pub fn read(&mut self, listing: &Listing) -> Reading {
        let mut reading = Reading::default();
        let mut order: Vec<Arc<str>> = Vec::new();
        for root in &listing.0 {
            match &root.files {
                Ok(files) if !files.is_empty() => {
                    for (path, stamp) in files {
                        let name: Arc<str> = path.display().to_string().into();
                        self.files.entry(name.clone()).or_default().refresh(path, &name, *stamp, &mut reading);
                        order.push(name);
                    }
                    continue;
                }
                Ok(_) => reading.warnings.push(Problem::new(&root.path.display().to_string(), 0, manifests::NO_FILES)),
                Err(problem) => reading.errors.push(problem.clone()),
            }
            // More likely a lost mount, or a checkout under way, than a wish to withdraw everything.
            order.extend(self.files.keys().filter(|name| Path::new(&***name).starts_with(&root.path)).cloned());
        }
        let listed: FxHashSet<&Arc<str>> = order.iter().collect();
        self.files.retain(|name, _| listed.contains(name));
        self.add_up(&order, &mut reading);
        reading
    }

    fn add_up(&mut self, order: &[Arc<str>], reading: &mut Reading) {
        let before = std::mem::take(&mut self.inventory);
        for (id, later) in order.iter().flat_map(|name| &self.files[name].good) {
            if let Some(earlier) = self.inventory.insert(id.clone(), later.clone()).filter(|it| it.json != later.json) {
                let text = format!("{} {} replaces the one in {}", id.0.name(), id.1, earlier.file);
                reading.warnings.push(Problem::new(&later.file, 0, text));
            }
        }
        let mut broken: Vec<_> = self.files.iter_mut().filter(|(_, file)| !file.mentions.is_empty()).collect();
        for (id, definition) in before {
            if !self.inventory.contains_key(&id)
                && let Some((name, file)) = broken.iter_mut().find(|(_, file)| file.mentions.contains(&id.1.name))
            {
                let text = format!("names {} {}, which is therefore kept until the file is mended", id.0.name(), id.1);
                reading.warnings.push(Problem::new(name, 0, text));
                let definition = Definition { file: (*name).clone(), ..definition };
                file.good.push((id.clone(), definition.clone()));
                self.inventory.insert(id, definition);
            }
        }
    }
}

impl File {
    fn refresh(&mut self, path: &Path, name: &str, stamp: Option<Stamp>, reading: &mut Reading) {
        if stamp.is_some() && stamp == self.stamp {
            return;
        }
        let text = manifests::text_of(path);
        let still = Stamp::of(path) == stamp;
        self.stamp = stamp.filter(|_| still);
        match text {
            Ok(text) if still && self.accept(name, &text, reading) => self.mentions = FxHashSet::default(),
            Ok(text) => {
                let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-' && c != '.');
                self.mentions = words.filter(|word| !word.is_empty()).map(Name::from).collect();
            }
            Err(problem) => reading.errors.push(problem),
        }
    }

    /// All of a file or none: half of an edit, such as a label renamed on the clusters alone, can evict everything.
    fn accept(&mut self, name: &str, text: &str, reading: &mut Reading) -> bool {
        let loaded = match manifests::read_text(name, text, Limits::FILE) {
            Ok(loaded) => loaded,
            Err(unreadable) => {
                reading.errors.extend(unreadable.0);
                return false;
            }
        };
        if loaded.documents == 0 {
            let fix =
                if self.good.is_empty() { "" } else { ", so its last good content is kept; delete it to drop that" };
            reading.warnings.push(Problem::new(name, 0, format!("is empty{fix}")));
            return self.good.is_empty();
        }
        let refusals: Vec<Problem> = loaded.manifests.iter().flat_map(|it| it.refusals.clone()).collect();
        if !refusals.is_empty() && !self.good.is_empty() {
            reading.errors.extend(refusals);
            return false;
        }
        // With nothing to fall back on, a refused Placement is misconfigured, and the rest of its file works.
        reading.warnings.extend(refusals.into_iter().chain(loaded.warnings));
        self.good = loaded.manifests.iter().map(|manifest| (manifest.id(), Definition::from(manifest))).collect();
        true
    }
}
