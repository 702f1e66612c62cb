//! Conversions between the history's types and their messages.

use jiff::Timestamp;
use tonic::Status;

use crate::grpc::proto;
use crate::history::{Change, Gap, RecordedSpec, Subject, cause_kind};
use crate::model::Name;
use crate::ports::Remark;

/// In the form that a message's field takes.
pub fn to_wire(time: Timestamp) -> Option<prost_types::Timestamp> {
    Some(std::time::SystemTime::from(time).into())
}

/// `None` if it is absent, or no time.
pub fn from_wire(time: Option<prost_types::Timestamp>) -> Option<Timestamp> {
    time.and_then(|time| Timestamp::new(time.seconds, time.nanos).ok())
}

pub(super) fn requested_time(field: &str, time: Option<prost_types::Timestamp>) -> Result<Option<Timestamp>, Status> {
    time.map(|_| from_wire(time).ok_or_else(|| Status::invalid_argument(format!("{field} is not a valid time"))))
        .transpose()
}

pub(super) fn name(text: &str) -> Option<Name> {
    (!text.is_empty()).then(|| text.into())
}

pub(super) fn subject(namespace: &str, placement: &str, cluster: &str) -> Subject {
    Subject { namespace: name(namespace), placement: name(placement), cluster: name(cluster) }
}

pub(super) fn all<T: Into<Message>, Message>(items: Vec<T>) -> Vec<Message> {
    items.into_iter().map(Into::into).collect()
}

impl From<Change> for proto::Change {
    fn from(change: Change) -> Self {
        Self {
            id: change.id,
            time: to_wire(change.at),
            time_estimated: change.estimated,
            namespace: change.placement.key.namespace.into(),
            placement: change.placement.key.name.into(),
            uid: change.placement.uid.into(),
            generation: change.generation.unwrap_or_default(),
            resource_version: change.version.to_string(),
            cause: Some(proto::Cause {
                kind: cause_kind(&change.cause).into(),
                message: change.cause.to_string(),
                json: serde_json::json!(change.cause).to_string(),
            }),
            added: all(change.added),
            added_reason: change.added_reason,
            removed: all(change.removed),
            removed_reason: change.removed_reason,
        }
    }
}

impl From<Gap> for proto::Gap {
    fn from(gap: Gap) -> Self {
        Self { since: to_wire(gap.since), until: to_wire(gap.until), reason: gap.reason }
    }
}

impl From<RecordedSpec> for proto::RecordedSpec {
    fn from(RecordedSpec { generation, since, manager, spec }: RecordedSpec) -> Self {
        Self { generation, since: to_wire(since), manager: manager.unwrap_or_default().into(), json: spec.to_string() }
    }
}

impl From<Remark> for proto::Remark {
    fn from(remark: Remark) -> Self {
        let placement = remark.placement.unwrap_or_default();
        Self {
            time: to_wire(remark.at),
            kind: remark.kind.into(),
            cluster: remark.cluster.unwrap_or_default().into(),
            namespace: placement.key.namespace.into(),
            placement: placement.key.name.into(),
            uid: placement.uid.into(),
            detail_json: remark.detail.to_string(),
        }
    }
}
