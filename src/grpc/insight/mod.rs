//! Explanations, what-if and comparison, as the hub serves them: in `AuditService`, and as OCM's debug endpoint.

pub mod debug;
mod queries;
pub mod wire;

use tonic::{Request, Response, Status};

use super::{caller, proto};
use crate::engine::insight::{InsightError, Question};
use crate::model::Key;
pub use queries::{Insights, QueryError, WhatIf};
use wire::Wire;

type Reply<T> = Result<Response<T>, Status>;

pub(super) async fn explain(hub: &Insights, request: Request<proto::ExplainRequest>) -> Reply<proto::ExplainResponse> {
    let (caller, asked) = (caller(&request)?, request.into_inner());
    let cluster = Some(asked.cluster.trim().into()).filter(|_| !asked.cluster.is_empty());
    let question = Question { cluster, ..Question::default() };
    let key = Key::new(asked.namespace, asked.placement);
    let explanation = match (key.namespace.is_empty(), key.name.is_empty(), asked.manifest.is_empty()) {
        (false, false, true) => hub.explain(&caller, &key, question).await?,
        (true, true, false) => hub.preview(&caller, asked.manifest, question).await?,
        _ => return Err(Status::invalid_argument("give either a namespace and a Placement's name, or a manifest")),
    };
    Ok(Response::new(explanation.into_wire()))
}

pub(super) async fn simulate(
    hub: &Insights,
    request: Request<proto::SimulateRequest>,
) -> Reply<proto::SimulateResponse> {
    let caller = caller(&request)?;
    let proto::SimulateRequest { manifests, losses, taints, labels } = request.into_inner();
    Ok(Response::new(hub.simulate(&caller, WhatIf { manifests, losses, taints, labels }).await?.into_wire()))
}

pub(super) async fn compare(hub: &Insights, request: Request<proto::CompareRequest>) -> Reply<proto::CompareResponse> {
    Ok(Response::new(hub.compare(&caller(&request)?).await?.into_wire()))
}

impl From<QueryError> for Status {
    fn from(error: QueryError) -> Self {
        let message = error.to_string();
        match error {
            QueryError::Refused(refusal) => refusal.into(),
            QueryError::Unanswered(InsightError::NotFound(_)) => Self::not_found(message),
            QueryError::Unanswered(InsightError::Invalid(_)) => Self::invalid_argument(message),
            QueryError::Unanswered(InsightError::Denied(_)) => Self::permission_denied(message),
            QueryError::Unanswered(InsightError::OutOfTime) => Self::resource_exhausted(message),
        }
    }
}
