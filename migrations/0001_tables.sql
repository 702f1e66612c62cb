-- The history's own tables, for Postgres and SQLite alike. They may change with any release: read the views instead.
-- Times are microseconds since 1970. Lists of clusters are sorted, and separated by spaces.

-- One row. Every writer locks it first, so writers take turns and each sees what the last one recorded.
CREATE TABLE history_head (
    one BIGINT PRIMARY KEY,
    -- The resourceVersion up to which PlacementDecisions are recorded, and when that was seen.
    version BIGINT,
    seen_at BIGINT NOT NULL,
    inventory_at BIGINT NOT NULL,
    -- The earliest time that can be asked about.
    begins_at BIGINT NOT NULL,
    last_change BIGINT NOT NULL,
    last_placement BIGINT NOT NULL,
    -- The last change that is in history_cluster_pages, and the weight of those after it.
    indexed BIGINT NOT NULL,
    unindexed BIGINT NOT NULL
);
INSERT INTO history_head VALUES (1, NULL, 0, 0, 0, 0, 0, 0, 0);

CREATE TABLE history_placements (
    id BIGINT PRIMARY KEY,
    namespace TEXT NOT NULL,
    name TEXT NOT NULL,
    uid TEXT NOT NULL,
    since BIGINT NOT NULL,
    deleted_at BIGINT,
    last_change BIGINT NOT NULL,
    size BIGINT NOT NULL,
    -- The weight of the changes since its last checkpoint.
    backlog BIGINT NOT NULL,
    UNIQUE (namespace, name, uid)
);

CREATE TABLE history_specs (
    placement BIGINT NOT NULL,
    generation BIGINT NOT NULL,
    at BIGINT NOT NULL,
    manager TEXT,
    spec TEXT NOT NULL,
    PRIMARY KEY (placement, generation)
);

-- The PlacementDecisions as of history_head.version: what the next event is compared with.
CREATE TABLE history_slices (
    namespace TEXT NOT NULL,
    name TEXT NOT NULL,
    placement BIGINT NOT NULL,
    digest BIGINT NOT NULL,
    clusters TEXT NOT NULL,
    PRIMARY KEY (namespace, name)
);
CREATE INDEX history_slices_by_placement ON history_slices (placement);

-- Each change is at least a microsecond after the one before, so its time is also its id.
CREATE TABLE history_changes (
    at BIGINT PRIMARY KEY,
    estimated BIGINT NOT NULL,
    placement BIGINT NOT NULL,
    namespace TEXT NOT NULL,
    name TEXT NOT NULL,
    version BIGINT NOT NULL,
    generation BIGINT,
    cause_kind TEXT NOT NULL,
    cause TEXT NOT NULL,
    added TEXT NOT NULL,
    added_reason TEXT NOT NULL,
    removed TEXT NOT NULL,
    removed_reason TEXT NOT NULL
);
CREATE INDEX history_changes_by_placement ON history_changes (namespace, name, at);
CREATE INDEX history_changes_by_namespace ON history_changes (namespace, at);
CREATE INDEX history_changes_by_cause ON history_changes (cause_kind, at);

-- A whole selection, stored whenever the changes since the last one outweigh it.
CREATE TABLE history_checkpoints (
    placement BIGINT NOT NULL,
    at BIGINT NOT NULL,
    clusters TEXT NOT NULL,
    PRIMARY KEY (placement, at)
);

-- The changes again, by cluster: the Placements that held it when the page began, and its moves up to `until`.
CREATE TABLE history_cluster_pages (
    cluster TEXT NOT NULL,
    until BIGINT NOT NULL,
    held TEXT NOT NULL,
    moves TEXT NOT NULL,
    PRIMARY KEY (cluster, until)
);

-- When a cluster was a member of a set, or a namespace had a binding to it.
CREATE TABLE history_links (
    kind TEXT NOT NULL,
    subject TEXT NOT NULL,
    cluster_set TEXT NOT NULL,
    since BIGINT NOT NULL,
    until BIGINT NOT NULL,
    PRIMARY KEY (kind, subject, cluster_set, since)
);

CREATE TABLE history_gaps (
    until BIGINT PRIMARY KEY,
    since BIGINT NOT NULL,
    reason TEXT NOT NULL
);

-- An absent cluster, Placement, agent or replica is the empty text.
CREATE TABLE history_remarks (
    at BIGINT NOT NULL,
    digest BIGINT NOT NULL,
    kind TEXT NOT NULL,
    cluster TEXT NOT NULL,
    namespace TEXT NOT NULL,
    name TEXT NOT NULL,
    uid TEXT NOT NULL,
    agent TEXT NOT NULL,
    replica TEXT NOT NULL,
    detail TEXT NOT NULL,
    PRIMARY KEY (at, digest)
);
CREATE INDEX history_remarks_by_kind ON history_remarks (kind, at);
CREATE INDEX history_remarks_by_cluster ON history_remarks (cluster, at);
CREATE INDEX history_remarks_by_placement ON history_remarks (namespace, name, at) WHERE namespace <> '';

CREATE TABLE history_latest_remarks (
    at BIGINT NOT NULL,
    digest BIGINT NOT NULL,
    kind TEXT NOT NULL,
    cluster TEXT NOT NULL,
    namespace TEXT NOT NULL,
    name TEXT NOT NULL,
    uid TEXT NOT NULL,
    agent TEXT NOT NULL,
    replica TEXT NOT NULL,
    detail TEXT NOT NULL,
    PRIMARY KEY (kind, cluster, agent, replica)
);
