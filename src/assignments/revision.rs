//! Revisions, and how far this replica's watches have got.

use std::fmt;
use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use tokio::time::Instant;

use crate::model::{Arrival, Kind, Version};

/// The kinds that an answer rests on. The order is part of a revision's format.
const KINDS: [Kind; 5] = [Kind::Decision, Kind::Placement, Kind::Cluster, Kind::ClusterSet, Kind::Binding];

/// Names an answer, and the moment at which it was given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Revision {
    pub(super) digest: u64,
    /// Whether the answer had an assignment whose removal was being held back.
    pub(super) holding: bool,
    /// The last change of each of [`KINDS`] that the replica knew of.
    pub(super) marks: [Version; 5],
}

impl Revision {
    pub(super) fn decisions(&self) -> Version {
        self.marks[0]
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut bytes = self.digest.to_be_bytes().to_vec();
        for number in self.marks.iter().map(|mark| mark.0).chain([self.holding.into()]) {
            prost::encoding::encode_varint(number, &mut bytes);
        }
        // The prefix names the format, and keeps a revision from starting like a flag.
        write!(f, "r1{}", URL_SAFE_NO_PAD.encode(bytes))
    }
}

#[derive(Debug, thiserror::Error)]
#[error("revision: this is not one that the hub gave out")]
pub struct MalformedRevision;

impl FromStr for Revision {
    type Err = MalformedRevision;

    fn from_str(text: &str) -> Result<Self, MalformedRevision> {
        let read = || {
            let bytes = URL_SAFE_NO_PAD.decode(text.strip_prefix("r1")?).ok()?;
            let (digest, mut rest) = bytes.split_first_chunk()?;
            let mut marks = [Version(0); 5];
            for mark in &mut marks {
                *mark = Version(prost::encoding::decode_varint(&mut rest).ok()?);
            }
            let &[holding] = rest else { return None };
            Some(Self { digest: u64::from_be_bytes(*digest), holding: holding != 0, marks })
        };
        read().ok_or(MalformedRevision)
    }
}

/// Where the watch of each kind stands.
#[derive(Default)]
pub(super) struct Watches([Watch; 5]);

#[derive(Default)]
struct Watch {
    /// `None` until the first list.
    reached: Option<Version>,
    /// The last change. Revisions carry this and not `reached`, which a list or a bookmark moves on one replica only.
    mark: Version,
    /// The latest object since the last `Reached`.
    unmarked: Option<Version>,
    lost_since: Option<Instant>,
}

impl Watches {
    fn of(&mut self, kind: Kind) -> Option<&mut Watch> {
        KINDS.iter().position(|known| *known == kind).map(|at| &mut self.0[at])
    }

    pub fn saw(&mut self, kind: Kind, version: Version) {
        if let Some(watch) = self.of(kind) {
            watch.unmarked = watch.unmarked.max(Some(version));
        }
    }

    pub fn reach(&mut self, kind: Kind, version: Version, by: Arrival) {
        let Some(watch) = self.of(kind) else { return };
        watch.mark = match (watch.unmarked.take(), by) {
            (Some(_), Arrival::Watch) => version,
            // A list's version is lower than the mark only after a restore.
            (latest, _) => watch.mark.max(latest.unwrap_or_default()).min(version),
        };
        watch.reached = Some(version);
        watch.lost_since = None;
    }

    pub fn lose(&mut self, kind: Kind, now: Instant) {
        if let Some(watch) = self.of(kind) {
            watch.lost_since.get_or_insert(now);
        }
    }

    pub fn are_synced(&self) -> bool {
        self.0.iter().all(|watch| watch.reached.is_some())
    }

    pub fn lost_since(&self) -> Option<Instant> {
        self.0.iter().filter_map(|watch| watch.lost_since).min()
    }

    pub fn marks(&self) -> [Version; 5] {
        self.0.each_ref().map(|watch| watch.mark)
    }

    /// A change that went into `revision` and has not arrived here.
    pub fn missing(&self, revision: &Revision) -> Option<(Kind, Version)> {
        (0..KINDS.len())
            .find(|&at| self.0[at].reached < Some(revision.marks[at]))
            .map(|at| (KINDS[at], revision.marks[at]))
    }
}
