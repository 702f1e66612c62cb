//! `AssignmentService`: the wire form of [`crate::assignments`].

use std::sync::Arc;
use std::time::SystemTime;

use futures::stream::{self, BoxStream, StreamExt};
use jiff::Timestamp;
use tokio::sync::watch;
use tonic::{Request, Response, Status};

use super::proto::assignment_service_server::{AssignmentService, AssignmentServiceServer};
use super::proto::watch_assignments_response::Event as WireEvent;
use super::{caller, proto};
use crate::assignments::{
    Acknowledgement, Assignment, Assignments, Event, ExpansionRequest, Failure, Filter, Message, Progress, Roster,
    Spoke, Subscription,
};
use crate::model::ProvisioningClasses;

type Classes = watch::Receiver<ProvisioningClasses>;

pub struct Service {
    assignments: Arc<Assignments>,
    roster: Arc<Roster>,
    classes: Classes,
}

pub fn service(
    assignments: Arc<Assignments>,
    roster: Arc<Roster>,
    classes: Classes,
) -> AssignmentServiceServer<Service> {
    AssignmentServiceServer::new(Service { assignments, roster, classes })
}

#[tonic::async_trait]
impl AssignmentService for Service {
    async fn get_assignments(
        &self,
        request: Request<proto::GetAssignmentsRequest>,
    ) -> Result<Response<proto::GetAssignmentsResponse>, Status> {
        let (caller, request) = (caller(&request)?, request.into_inner());
        let filter = Filter::parse(&request.namespace, &request.label_selector).map_err(Failure::Invalid)?;
        let question = self.assignments.question(&caller, &request.cluster, filter).await?;
        let cluster = question.cluster().to_string();
        let answer = self.assignments.get(question, request.revision.parse().ok()).await?;
        let (revision, assignments) = (answer.revision.to_string(), encode(&answer.assignments));
        let expansion_requests = encode_expansions(&answer.expansions, &self.classes);
        Ok(Response::new(proto::GetAssignmentsResponse { cluster, revision, assignments, expansion_requests }))
    }

    type WatchAssignmentsStream = BoxStream<'static, Result<proto::WatchAssignmentsResponse, Status>>;

    async fn watch_assignments(
        &self,
        request: Request<proto::WatchAssignmentsRequest>,
    ) -> Result<Response<Self::WatchAssignmentsStream>, Status> {
        let (caller, request) = (caller(&request)?, request.into_inner());
        let filter = Filter::parse(&request.namespace, &request.label_selector).map_err(Failure::Invalid)?;
        let question = self.assignments.question(&caller, &request.cluster, filter).await?;
        // A revision that cannot be read, as from another release, only costs a snapshot.
        let mut subscription = self.assignments.subscribe(question, request.revision.parse().ok());
        let first = response(subscription.next().await?, &subscription, &self.classes);
        let open = Box::new((subscription, self.classes.clone(), self.roster.attend(&caller)));
        let rest = stream::try_unfold(open, async |mut open| {
            let message = open.0.next().await?;
            Ok(Some((response(message, &open.0, &open.1), open)))
        });
        Ok(Response::new(stream::iter([Ok(first)]).chain(rest).boxed()))
    }

    async fn acknowledge(
        &self,
        request: Request<proto::AcknowledgeRequest>,
    ) -> Result<Response<proto::AcknowledgeResponse>, Status> {
        let caller = caller(&request)?;
        let proto::AcknowledgeRequest { cluster, revision, error, namespace, label_selector } = request.into_inner();
        self.roster
            .acknowledge(&caller, &cluster, Acknowledgement { revision, error, namespace, label_selector })
            .await?;
        Ok(Response::new(proto::AcknowledgeResponse {}))
    }

    async fn list_spokes(
        &self,
        request: Request<proto::ListSpokesRequest>,
    ) -> Result<Response<proto::ListSpokesResponse>, Status> {
        let list = self.roster.list(&caller(&request)?, &request.get_ref().cluster).await?;
        let spokes = list.spokes.into_iter().map(spoke).collect();
        Ok(Response::new(proto::ListSpokesResponse { spokes, warning: list.warning.unwrap_or_default() }))
    }
}

fn response(
    Message { revision, event }: Message,
    subscription: &Subscription,
    classes: &Classes,
) -> proto::WatchAssignmentsResponse {
    let event = match event {
        Event::Snapshot(all) => WireEvent::Snapshot(proto::AssignmentSnapshot { assignments: encode(&all) }),
        Event::Changes { applied, removed } => {
            WireEvent::Changes(proto::AssignmentChanges { applied: encode(&applied), removed: encode(&removed) })
        }
        Event::Unchanged => WireEvent::Unchanged(proto::AssignmentsUnchanged {}),
    };
    proto::WatchAssignmentsResponse {
        cluster: subscription.question().cluster().to_string(),
        revision: revision.to_string(),
        event: Some(event),
        expansion_requests: encode_expansions(subscription.expansions(), classes),
    }
}

fn encode_expansions(requests: &[ExpansionRequest], classes: &Classes) -> Vec<proto::ExpansionRequest> {
    let encoded = requests.iter().map(|ExpansionRequest { placement, expansion }| {
        let class = classes.borrow().of(&placement.key.name, &expansion.resource).cloned();
        proto::ExpansionRequest {
            namespace: placement.key.namespace.to_string(),
            placement: placement.key.name.to_string(),
            resource: expansion.resource.to_string(),
            amount: expansion.amount.to_string(),
            raised: expansion.raised.to_string(),
            provisioning_class: class.unwrap_or_default().into(),
        }
    });
    encoded.collect()
}

fn encode(assignments: &[Arc<Assignment>]) -> Vec<proto::Assignment> {
    let encoded = assignments.iter().map(|assignment| proto::Assignment {
        namespace: assignment.placement.key.namespace.as_str().into(),
        name: assignment.placement.key.name.as_str().into(),
        uid: assignment.placement.uid.as_str().into(),
        labels: assignment
            .placement
            .labels
            .iter()
            .map(|(key, value)| (key.as_str().into(), value.as_str().into()))
            .collect(),
        decision_group: assignment.group.name.as_str().into(),
        decision_group_index: assignment.group.index,
        reason: assignment.reason.as_str().into(),
    });
    encoded.collect()
}

fn spoke(spoke: Spoke) -> proto::Spoke {
    let time = |time: Timestamp| SystemTime::from(time).into();
    let progress = match spoke.progress {
        Progress::Silent => proto::SpokeProgress::Unspecified,
        Progress::Current => proto::SpokeProgress::Current,
        Progress::Behind => proto::SpokeProgress::Behind,
        Progress::Failing => proto::SpokeProgress::Failing,
    };
    let (acknowledged, report) = spoke.acknowledged.unzip();
    let Acknowledgement { revision, error, .. } = report.unwrap_or_default();
    proto::Spoke {
        cluster: spoke.cluster.into(),
        agent: spoke.agent.into(),
        connected: spoke.connected,
        connection_time: spoke.connection_changed.map(time),
        progress: progress.into(),
        behind_time: spoke.behind_since.map(time),
        revision,
        acknowledge_time: acknowledged.map(time),
        error,
    }
}

impl From<Failure> for Status {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Refused(refusal) => refusal.into(),
            Failure::NoSuchCluster(_) => Self::not_found(failure.to_string()),
            Failure::Invalid(message) => Self::invalid_argument(message),
        }
    }
}
