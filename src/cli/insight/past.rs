//! `explain --at`: what the history recorded.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use super::{Page, client};
use crate::cli::connection::Connection;
use crate::cli::output::Format;
use crate::client::describe;
use crate::grpc::audit::wire::{from_wire, to_wire};
use crate::grpc::proto::{self, GetRecordedReasonRequest};
use crate::model::{Direction, Key, Name};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Recollection {
    placement: Key,
    uid: String,
    at: Timestamp,
    cluster: Option<Name>,
    spec: Option<Spec>,
    last_move: Option<LastMove>,
    /// Changes may be missing from these times.
    gaps: Vec<String>,
}

#[derive(PartialEq, Serialize)]
struct Spec {
    generation: i64,
    since: Option<Timestamp>,
    manager: String,
    spec: Value,
}

#[derive(Serialize)]
struct LastMove {
    direction: Direction,
    time: Timestamp,
    cause: Value,
    message: String,
    reason: String,
    spec: Option<Spec>,
}

pub async fn explain(
    connection: &Connection,
    placement: &Key,
    cluster: Option<&Name>,
    at: Timestamp,
    format: Format,
) -> anyhow::Result<()> {
    let request = GetRecordedReasonRequest {
        namespace: placement.namespace.to_string(),
        placement: placement.name.to_string(),
        cluster: cluster.map(Name::to_string).unwrap_or_default(),
        at: to_wire(at),
    };
    let answer = client(connection).await?.get_recorded_reason(request).await.map_err(describe)?.into_inner();
    let gap = |gap: proto::Gap| {
        let [since, until] = [gap.since, gap.until].map(|time| from_wire(time).unwrap_or_default());
        format!("from {since:.0} to {until:.0}: {}", gap.reason)
    };
    let recollection = Recollection {
        placement: placement.clone(),
        uid: answer.uid,
        at,
        cluster: cluster.cloned(),
        spec: answer.spec.map(Spec::from),
        last_move: answer.last_move.map(|change| LastMove::new(change, answer.spec_at_last_move)),
        gaps: answer.gaps.into_iter().map(gap).collect(),
    };
    for gap in &recollection.gaps {
        eprintln!("warning: changes may be missing {}", crate::text::printable(gap));
    }
    if format == Format::Table {
        return recollection.page()?.print();
    }
    let records = recollection.last_move.iter().zip(cluster).map(|(last, cluster)| {
        let LastMove { direction, time, message, reason, .. } = last;
        vec![time.to_string(), format!("{direction:?}"), cluster.to_string(), message.clone(), reason.clone()]
    });
    format.print(&recollection, &["TIME", "DIRECTION", "CLUSTER", "CAUSE", "REASON"], records)
}

impl Recollection {
    fn page(&self) -> anyhow::Result<Page> {
        let Self { placement, at, .. } = self;
        let mut page = Page::default();
        match (&self.cluster, &self.last_move) {
            (None, _) => {}
            (Some(cluster), None) => {
                page.lines([format!(
                    "Up to {at:.0}, the history has no move of {cluster} into or out of {placement}."
                )]);
            }
            (Some(cluster), Some(LastMove { direction, time, message, reason, .. })) => {
                let (state, verb) = if *direction == Direction::Added { ("in", "entered") } else { ("not in", "left") };
                let lines = [
                    Some(format!("At {at:.0}, {cluster} was {state} {placement}. It {verb} at {time:.0}.")),
                    Some(format!("  Cause:  {message}")),
                    (!reason.is_empty()).then(|| format!("  Reason: {reason}")),
                ];
                page.lines(lines.into_iter().flatten());
            }
        }
        let earlier = self.last_move.as_ref().and_then(|last| last.spec.as_ref());
        if let Some(spec) = earlier.filter(|&spec| Some(spec) != self.spec.as_ref()) {
            page.lines(spec.lines("when it moved")?);
        }
        match &self.spec {
            Some(spec) => page.lines(spec.lines(&format!("at {at:.0}"))?),
            None => page.lines([format!("The history has no spec of {placement} for {at:.0}.")]),
        }
        Ok(page)
    }
}

impl Spec {
    fn lines(&self, when: &str) -> anyhow::Result<Vec<String>> {
        let by = if self.manager.is_empty() { String::new() } else { format!(", by {}", self.manager) };
        let mut lines = vec![format!("The spec {when} (generation {}{by}):", self.generation)];
        lines.extend(serde_saphyr::to_string(&self.spec)?.lines().map(|line| format!("  {line}")));
        Ok(lines)
    }
}

impl From<proto::RecordedSpec> for Spec {
    fn from(proto::RecordedSpec { generation, since, manager, json }: proto::RecordedSpec) -> Self {
        Self { generation, since: from_wire(since), manager, spec: serde_json::from_str(&json).unwrap_or_default() }
    }
}

impl LastMove {
    fn new(change: proto::Change, spec: Option<proto::RecordedSpec>) -> Self {
        let cause = change.cause.unwrap_or_default();
        let (direction, reason) = match change.added.is_empty() {
            true => (Direction::Removed, change.removed_reason),
            false => (Direction::Added, change.added_reason),
        };
        Self {
            direction,
            time: from_wire(change.time).unwrap_or_default(),
            cause: serde_json::from_str(&cause.json).unwrap_or_default(),
            message: cause.message,
            reason,
            spec: spec.map(Spec::from),
        }
    }
}
