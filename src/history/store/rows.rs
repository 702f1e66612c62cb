//! One type for each table of `migrations/`, which says what the columns mean.

use serde::{Deserialize, Serialize};

use super::sql::{Row, Table};
use crate::history::moment::Moment;
use crate::history::names::Names;
use crate::history::record::LinkKind;
use crate::model::{Key, Name, PlacementRef, Version};

macro_rules! tables {
    ($($row:ident in $table:literal by $key:literal { $($column:ident: $type:ty => $sql:ident,)* })*) => {
        $(
            #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
            pub struct $row { $(pub $column: $type,)* }

            impl Row for $row {
                const TABLE: Table =
                    Table { name: $table, key: $key, columns: &[$((stringify!($column), stringify!($sql)),)*] };
            }
        )*
        pub(super) const TABLES: &[Table] = &[$($row::TABLE,)* LATEST_REMARKS];
    };
}

pub(super) const LATEST_REMARKS: Table =
    Table { name: "history_latest_remarks", key: "kind, cluster, agent, replica", columns: RemarkRow::TABLE.columns };

pub type PlacementId = i64;

tables! {
    Head in "history_head" by "one" {
        one: i64 => BIGINT,
        version: Option<Version> => BIGINT,
        seen_at: Moment => BIGINT,
        inventory_at: Moment => BIGINT,
        begins_at: Moment => BIGINT,
        last_change: Moment => BIGINT,
        last_placement: PlacementId => BIGINT,
        indexed: Moment => BIGINT,
        unindexed: usize => BIGINT,
    }
    PlacementRow in "history_placements" by "id" {
        id: PlacementId => BIGINT,
        namespace: Name => TEXT,
        name: Name => TEXT,
        uid: Name => TEXT,
        since: Moment => BIGINT,
        deleted_at: Option<Moment> => BIGINT,
        last_change: Moment => BIGINT,
        size: usize => BIGINT,
        backlog: usize => BIGINT,
    }
    SpecRow in "history_specs" by "placement, generation" {
        placement: PlacementId => BIGINT,
        generation: i64 => BIGINT,
        at: Moment => BIGINT,
        manager: Option<Name> => TEXT,
        spec: String => TEXT,
    }
    SliceRow in "history_slices" by "namespace, name" {
        namespace: Name => TEXT,
        name: Name => TEXT,
        placement: PlacementId => BIGINT,
        digest: i64 => BIGINT,
        clusters: Names => TEXT,
    }
    ChangeRow in "history_changes" by "at" {
        at: Moment => BIGINT,
        estimated: u8 => BIGINT,
        placement: PlacementId => BIGINT,
        namespace: Name => TEXT,
        name: Name => TEXT,
        version: Version => BIGINT,
        generation: Option<i64> => BIGINT,
        cause_kind: Name => TEXT,
        cause: String => TEXT,
        added: Names => TEXT,
        added_reason: String => TEXT,
        removed: Names => TEXT,
        removed_reason: String => TEXT,
    }
    CheckpointRow in "history_checkpoints" by "placement, at" {
        placement: PlacementId => BIGINT,
        at: Moment => BIGINT,
        clusters: Names => TEXT,
    }
    PageRow in "history_cluster_pages" by "cluster, until" {
        cluster: Name => TEXT,
        until: Moment => BIGINT,
        held: String => TEXT,
        moves: String => TEXT,
    }
    LinkRow in "history_links" by "kind, subject, cluster_set, since" {
        kind: LinkKind => TEXT,
        subject: Name => TEXT,
        cluster_set: Name => TEXT,
        since: Moment => BIGINT,
        until: Moment => BIGINT,
    }
    GapRow in "history_gaps" by "until" {
        until: Moment => BIGINT,
        since: Moment => BIGINT,
        reason: String => TEXT,
    }
    RemarkRow in "history_remarks" by "at, digest" {
        at: Moment => BIGINT,
        digest: i64 => BIGINT,
        kind: Name => TEXT,
        cluster: Name => TEXT,
        namespace: Name => TEXT,
        name: Name => TEXT,
        uid: Name => TEXT,
        agent: Name => TEXT,
        replica: Name => TEXT,
        detail: String => TEXT,
    }
}

impl PlacementRow {
    pub fn key(&self) -> Key {
        Key::new(self.namespace.clone(), self.name.clone())
    }

    pub fn reference(&self) -> PlacementRef {
        PlacementRef { key: self.key(), uid: self.uid.clone() }
    }
}

impl ChangeRow {
    pub fn moves(&self) -> usize {
        self.added.len() + self.removed.len()
    }

    /// What reading the row costs, counted in names.
    pub(super) fn weight(&self) -> usize {
        self.moves() + 16
    }
}
