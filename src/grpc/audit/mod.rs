//! `AuditService`: the history's questions and answers, in their wire form.

pub mod wire;

use futures::future::BoxFuture;
use jiff::SignedDuration;
use tonic::{Request, Response, Status};

use super::caller;
use super::insight::{self, Insights};
use super::proto::audit_service_server::{AuditService, AuditServiceServer};
use super::proto::{self, count_changes_response, diff_decisions_response, get_decisions_response};
use crate::access::{Caller, PlacementScope, Refusal};
use crate::history::{Audit, AuditError, ChangeFilter, Paging, RemarkFilter, StoreError, Viewer};
use crate::model::Key;
use wire::{all, name, requested_time, subject, to_wire};

pub struct Service {
    audit: Audit,
    insights: Insights,
}

pub fn service(audit: Audit, insights: Insights) -> AuditServiceServer<Service> {
    AuditServiceServer::new(Service { audit, insights })
}

type Reply<T> = Result<Response<T>, Status>;

#[tonic::async_trait]
impl AuditService for Service {
    async fn explain(&self, request: Request<proto::ExplainRequest>) -> Reply<proto::ExplainResponse> {
        insight::explain(&self.insights, request).await
    }

    async fn simulate(&self, request: Request<proto::SimulateRequest>) -> Reply<proto::SimulateResponse> {
        insight::simulate(&self.insights, request).await
    }

    async fn compare(&self, request: Request<proto::CompareRequest>) -> Reply<proto::CompareResponse> {
        insight::compare(&self.insights, request).await
    }

    async fn list_changes(&self, request: Request<proto::ListChangesRequest>) -> Reply<proto::ListChangesResponse> {
        let (caller, asked) = (caller(&request)?, request.into_inner());
        let filter = ChangeFilter {
            subject: subject(&asked.namespace, &asked.placement, &asked.cluster),
            cause: name(&asked.cause),
            since: requested_time("since", asked.since)?,
            until: requested_time("until", asked.until)?,
        };
        let after = name(&asked.page_token).map(|token| token.parse()).transpose();
        let after = after.map_err(|_| Status::invalid_argument("the page token is not one that the hub gave"))?;
        let paging = Paging { size: asked.page_size as usize, after, oldest_first: asked.oldest_first };
        let page = self.audit.changes(&caller, &filter, paging).await?;
        Ok(Response::new(proto::ListChangesResponse {
            changes: all(page.changes),
            gaps: all(page.gaps),
            next_page_token: page.next.map(|id| id.to_string()).unwrap_or_default(),
            follow_token: page.newest.to_string(),
        }))
    }

    async fn count_changes(&self, request: Request<proto::CountChangesRequest>) -> Reply<proto::CountChangesResponse> {
        let (caller, asked) = (caller(&request)?, request.into_inner());
        let filter = ChangeFilter {
            subject: subject(&asked.namespace, &asked.placement, &asked.cluster),
            cause: name(&asked.cause),
            since: requested_time("since", asked.since)?,
            until: requested_time("until", asked.until)?,
        };
        let width = asked.width.unwrap_or_default();
        let width =
            SignedDuration::from_secs(width.seconds).saturating_add(SignedDuration::from_nanos(width.nanos.into()));
        let buckets = self.audit.change_counts(&caller, &filter, width).await?.into_iter();
        let buckets =
            buckets.map(|it| count_changes_response::Bucket { start: to_wire(it.start), changes: it.changes });
        Ok(Response::new(proto::CountChangesResponse { buckets: buckets.collect() }))
    }

    async fn get_decisions(&self, request: Request<proto::GetDecisionsRequest>) -> Reply<proto::GetDecisionsResponse> {
        let (caller, asked) = (caller(&request)?, request.into_inner());
        let subject = subject(&asked.namespace, &asked.placement, &asked.cluster);
        let found = self.audit.selections(&caller, &subject, requested_time("at", asked.at)?).await?;
        let selections = found.selections.into_iter().map(|selection| get_decisions_response::Selection {
            namespace: selection.placement.key.namespace.into(),
            placement: selection.placement.key.name.into(),
            uid: selection.placement.uid.into(),
            clusters: all(selection.clusters),
        });
        let (at, gaps) = (to_wire(found.at), all(found.gaps));
        Ok(Response::new(proto::GetDecisionsResponse { at, selections: selections.collect(), gaps }))
    }

    async fn diff_decisions(
        &self,
        request: Request<proto::DiffDecisionsRequest>,
    ) -> Reply<proto::DiffDecisionsResponse> {
        let (caller, asked) = (caller(&request)?, request.into_inner());
        let subject = subject(&asked.namespace, &asked.placement, &asked.cluster);
        let from = requested_time("from", asked.from)?.ok_or_else(|| Status::invalid_argument("from is required"))?;
        let found = self.audit.differences(&caller, &subject, from, requested_time("to", asked.to)?).await?;
        let differences = found.differences.into_iter().map(|difference| diff_decisions_response::Difference {
            namespace: difference.placement.key.namespace.into(),
            placement: difference.placement.key.name.into(),
            uid: difference.placement.uid.into(),
            added: all(difference.added),
            removed: all(difference.removed),
        });
        Ok(Response::new(proto::DiffDecisionsResponse { differences: differences.collect(), gaps: all(found.gaps) }))
    }

    async fn get_recorded_reason(
        &self,
        request: Request<proto::GetRecordedReasonRequest>,
    ) -> Reply<proto::GetRecordedReasonResponse> {
        let (caller, asked) = (caller(&request)?, request.into_inner());
        let (placement, at) = (Key::new(asked.namespace, asked.placement), requested_time("at", asked.at)?);
        let found = self.audit.recorded_reason(&caller, &placement, name(&asked.cluster).as_ref(), at).await?;
        let (change, spec) = found.last_move.map(|last| (last.change, last.spec)).unzip();
        Ok(Response::new(proto::GetRecordedReasonResponse {
            uid: found.placement.uid.into(),
            spec: found.spec.map(Into::into),
            last_move: change.map(Into::into),
            spec_at_last_move: spec.flatten().map(Into::into),
            gaps: all(found.gaps),
        }))
    }

    async fn list_remarks(&self, request: Request<proto::ListRemarksRequest>) -> Reply<proto::ListRemarksResponse> {
        let (caller, asked) = (caller(&request)?, request.into_inner());
        let filter = RemarkFilter {
            subject: subject(&asked.namespace, &asked.placement, &asked.cluster),
            kind: name(&asked.kind),
            since: requested_time("since", asked.since)?,
            until: requested_time("until", asked.until)?,
            latest: asked.latest,
        };
        let page =
            self.audit.remarks(&caller, &filter, asked.page_size as usize, name(&asked.page_token).as_deref()).await?;
        let next_page_token = page.next.unwrap_or_default();
        Ok(Response::new(proto::ListRemarksResponse { remarks: all(page.remarks), next_page_token }))
    }
}

impl Viewer for Caller {
    fn may_get_placements<'a>(&'a self, namespace: &'a str, name: &'a str) -> BoxFuture<'a, Result<bool, AuditError>> {
        Box::pin(async move { Ok(self.may_get_placements(PlacementScope::Named(&Key::new(namespace, name))).await?) })
    }

    fn may_get_clusters<'a>(&'a self, name: &'a str) -> BoxFuture<'a, Result<bool, AuditError>> {
        Box::pin(async move { Ok(self.may_see_cluster(name).await?) })
    }
}

impl From<Refusal> for AuditError {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Unauthenticated(message) | Refusal::Denied(message) => Self::Denied(message),
            Refusal::Invalid(message) => Self::Invalid(message),
            Refusal::Exhausted(message) | Refusal::Unavailable(message) => Self::Unavailable(message),
        }
    }
}

impl From<AuditError> for Status {
    fn from(error: AuditError) -> Self {
        let message = error.to_string();
        match error {
            AuditError::Invalid(_) => Self::invalid_argument(message),
            AuditError::Denied(_) => Self::permission_denied(message),
            AuditError::NotFound(_) => Self::not_found(message),
            AuditError::TooEarly(_) => Self::out_of_range(message),
            AuditError::Store(StoreError::Newer(_)) => Self::failed_precondition(message),
            AuditError::Store(StoreError::Unreadable(_)) => Self::data_loss(message),
            AuditError::Unavailable(_) | AuditError::Store(_) => Self::unavailable(message),
        }
    }
}
