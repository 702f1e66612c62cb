//! The objects as they stand. Every change gets the next version, goes to disk, and only then to those who follow.

use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;
use jiff::Timestamp;
use tokio::sync::mpsc;

use super::files::Inventory;
use super::log::{Log, Snapshot};
use super::record::Record;
use crate::manifests::Id;
use crate::model::{Arrival, Kind, Object, Update, Version};
use crate::ports::{Batch, Feed, Updates};

/// How much of the slices' past is kept for [`Store::follow_decisions`], by [`weight`]: 2,000 full slices or more.
const RECENT_WEIGHT: usize = 250_000;

pub struct Store {
    log: Log,
    objects: BTreeMap<Id, Record>,
    version: Version,
    /// Every change to a slice after `floor`, oldest first.
    recent: VecDeque<Record>,
    recent_weight: usize,
    floor: Version,
    feed: Feed,
    followers: Vec<mpsc::UnboundedSender<Batch>>,
}

impl Store {
    pub fn open(folder: &Path) -> anyhow::Result<Self> {
        // Starting from the clock keeps versions rising even for a spoke that outlives the data dir.
        let first = Version(Timestamp::now().as_microsecond().try_into().unwrap_or(1));
        let (log, Snapshot { version, floor, records, .. }) = Log::open(folder, first)?;
        let mut store = Self {
            log,
            objects: BTreeMap::new(),
            version,
            recent: VecDeque::new(),
            recent_weight: 0,
            floor,
            feed: Feed::default(),
            followers: Vec::new(),
        };
        records.into_iter().for_each(|record| store.absorb(record));
        Ok(store)
    }

    pub fn is_empty(&self) -> bool {
        self.objects.is_empty()
    }

    pub fn get(&self, id: &Id) -> Option<&Record> {
        self.objects.get(id)
    }

    pub fn records(&self) -> impl Iterator<Item = (&Id, &Record)> {
        self.objects.iter()
    }

    pub fn definitions(&self) -> Inventory {
        self.records().filter_map(|(id, record)| Some((id.clone(), record.definition.clone()?))).collect()
    }

    pub fn take_unsynced(&mut self) -> Option<Arc<File>> {
        self.log.take_unsynced()
    }

    /// Sends everything as a list, and from then on each change.
    pub fn connect(&mut self, feed: Feed) {
        let reached = Kind::ALL.map(|kind| Update::Reached { kind, version: self.version, by: Arrival::List });
        feed.send(self.objects.values().map(Record::update).chain(reached).collect::<Batch>());
        self.feed = feed;
    }

    /// The channel is closed from the start if the changes after `version` are not known.
    pub fn follow_decisions(&mut self, version: Version) -> Updates {
        let (follower, updates) = mpsc::unbounded_channel();
        if (self.floor..=self.version).contains(&version) {
            for missed in self.recent.iter().filter(|record| record.version() > version) {
                let _ = follower.send([missed.update(), reached(Kind::Decision, missed.version())].into());
            }
            let _ = follower.send([reached(Kind::Decision, self.version)].into());
            self.followers.push(follower);
        }
        updates
    }

    /// Makes all of the changes, as one batch, or none.
    pub fn commit(&mut self, mut changes: Vec<Record>) -> io::Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        for (change, version) in changes.iter_mut().zip(self.version.0 + 1..) {
            change.object.meta_mut().version = Version(version);
        }
        self.log.append(&changes)?;
        changes.iter().for_each(|change| self.absorb(change.clone()));

        let kinds = changes.iter().map(|change| change.object.kind()).unique();
        let updates = changes.iter().map(Record::update);
        self.feed.send(updates.chain(kinds.map(|kind| reached(kind, self.version))).collect::<Batch>());
        let mut slices = changes.iter().filter(|change| change.object.kind() == Kind::Decision).peekable();
        if slices.peek().is_some() {
            let batch: Batch = slices.map(Record::update).chain([reached(Kind::Decision, self.version)]).collect();
            self.followers.retain(|follower| follower.send(batch.clone()).is_ok());
        }
        if self.log.is_bloated() {
            self.compact();
        }
        Ok(())
    }

    fn absorb(&mut self, record: Record) {
        self.version = self.version.max(record.version());
        if record.object.kind() == Kind::Decision && record.version() > self.floor {
            self.recent_weight += weight(&record);
            self.recent.push_back(record.clone());
            while let Some(oldest) = self.recent.pop_front_if(|_| self.recent_weight > RECENT_WEIGHT) {
                self.recent_weight -= weight(&oldest);
                self.floor = oldest.version();
            }
        }
        if record.deleted {
            self.objects.remove(&record.id());
        } else {
            self.objects.insert(record.id(), record);
        }
    }

    fn compact(&mut self) {
        let is_recent = |record: &Record| record.object.kind() == Kind::Decision && record.version() > self.floor;
        let records = self.objects.values().filter(|record| !is_recent(record)).chain(&self.recent);
        let records = records.sorted_by_key(|record| record.version()).collect();
        if let Err(error) = self.log.rewrite(&Snapshot::new(self.version, self.floor, records)) {
            tracing::warn!(%error, "cannot compact the stored decisions; nothing is lost");
        }
    }
}

fn reached(kind: Kind, version: Version) -> Update {
    Update::Reached { kind, version, by: Arrival::Watch }
}

/// Roughly the memory that a slice takes, counted in entries.
fn weight(record: &Record) -> usize {
    const OVERHEAD: usize = 20;
    OVERHEAD + if let Object::Decision(slice) = &record.object { slice.entries.len() } else { 0 }
}
