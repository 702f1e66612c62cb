-- The stable interface for SQL and Grafana users. A release may add columns, but changes and removes none.

CREATE FUNCTION history_time(micros BIGINT) RETURNS timestamptz IMMUTABLE LANGUAGE sql
    RETURN (timestamp 'epoch' + micros * interval '1 microsecond') AT TIME ZONE 'UTC';

-- jsonb cannot hold a NUL, and one in a claim must not break every query.
CREATE FUNCTION history_json(stored TEXT) RETURNS jsonb IMMUTABLE LANGUAGE sql
    RETURN replace(replace(stored, '\\', '\u005c'), '\u0000', '\ufffd')::jsonb;

CREATE VIEW placement_changes AS
SELECT c.at AS id, history_time(c.at) AS time, c.estimated = 1 AS time_estimated, c.namespace, c.name AS placement,
       p.uid, c.generation, c.version AS resource_version, c.cause_kind, history_json(c.cause) AS cause,
       string_to_array(c.added, ' ') AS added, c.added_reason,
       string_to_array(c.removed, ' ') AS removed, c.removed_reason
FROM history_changes c JOIN history_placements p ON p.id = c.placement;

-- Dashboards ask for a range of times. Times only grow, so a block index serves them at almost no cost.
CREATE INDEX history_changes_by_time ON history_changes USING brin (history_time(at)) WITH (autosummarize = on);

CREATE VIEW placement_moves AS
SELECT c.id AS change_id, c.time, c.namespace, c.placement, c.uid, m.cluster, m.direction, m.reason, c.cause_kind,
       c.cause
FROM placement_changes c, LATERAL (
    SELECT unnest(c.added), 'Added', c.added_reason
    UNION ALL
    SELECT unnest(c.removed), 'Removed', c.removed_reason
) m (cluster, direction, reason);

CREATE VIEW placement_selections AS
SELECT DISTINCT p.namespace, p.name AS placement, p.uid, unnest(string_to_array(s.clusters, ' ')) AS cluster
FROM history_slices s JOIN history_placements p ON p.id = s.placement;

CREATE VIEW placement_specs AS
SELECT history_time(s.at) AS time, p.namespace, p.name AS placement, p.uid, s.generation, s.manager,
       history_json(s.spec) AS spec
FROM history_specs s JOIN history_placements p ON p.id = s.placement;

CREATE VIEW placement_gaps AS
SELECT history_time(since) AS since, history_time(until) AS until, reason FROM history_gaps;

CREATE VIEW placement_remarks AS
SELECT history_time(at) AS time, kind, nullif(cluster, '') AS cluster, nullif(namespace, '') AS namespace,
       nullif(name, '') AS placement, nullif(uid, '') AS uid, history_json(detail) AS detail
FROM history_remarks;
