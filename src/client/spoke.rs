//! A client that keeps one cluster's assignments current.

use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep_until, timeout_at};
use tonic::{Code, Status, Streaming};

use super::{Channel, Target, describe};
use crate::grpc::proto::assignment_service_client::AssignmentServiceClient;
use crate::grpc::proto::watch_assignments_response::Event;
use crate::grpc::proto::{
    AcknowledgeRequest, Assignment, ExpansionRequest, WatchAssignmentsRequest, WatchAssignmentsResponse,
};

/// The hub sends a heartbeat every 30 seconds, so a stream that is silent for this long is dead.
const SILENCE: Duration = Duration::from_secs(75);
const CALL: Duration = Duration::from_secs(30);
/// Each wait before reconnecting is random, up to a bound that doubles between these two.
const FIRST_WAIT: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(15);
const ACKNOWLEDGE_AGAIN: Duration = Duration::from_secs(2);
/// How long the messages that piled up while the caller was busy may take to be read.
const BACKLOG: Duration = Duration::from_millis(20);

/// A client for the service, without the default limit on the size of an answer, which a large hub would exceed.
pub fn assignment_client(channel: Channel) -> AssignmentServiceClient<Channel> {
    AssignmentServiceClient::new(channel).max_decoding_message_size(256 << 20)
}

/// A cluster's assignments, complete, as of one revision.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct View {
    pub cluster: String,
    pub revision: String,
    /// In the order of namespace and name. Successive views share those that have not changed.
    pub assignments: Vec<Arc<Assignment>>,
    #[serde(rename = "expansionRequests", default, skip_serializing_if = "Vec::is_empty")]
    pub expansion_requests: Vec<ExpansionRequest>,
}

impl View {
    fn says_the_same_as(&self, other: &Self) -> bool {
        let mut pairs = self.assignments.iter().zip(&other.assignments);
        self.assignments.len() == other.assignments.len()
            && pairs.all(|(ours, theirs)| Arc::ptr_eq(ours, theirs) || ours == theirs)
            && self.expansion_requests == other.expansion_requests
    }

    pub fn apply(&mut self, message: WatchAssignmentsResponse) {
        (self.cluster, self.revision) = (message.cluster, message.revision);
        self.expansion_requests = message.expansion_requests;
        match message.event {
            Some(Event::Snapshot(snapshot)) => {
                self.assignments = snapshot.assignments.into_iter().map(Arc::new).collect()
            }
            Some(Event::Changes(changes)) => {
                let outdated: FxHashSet<_> = changes.applied.iter().chain(&changes.removed).map(key).collect();
                self.assignments.retain(|assignment| !outdated.contains(&key(assignment)));
                self.assignments.extend(changes.applied.into_iter().map(Arc::new));
                self.assignments.sort_by(|a, b| key(a).cmp(&key(b)));
            }
            Some(Event::Unchanged(_)) | None => {}
        }
    }
}

fn key(assignment: &Assignment) -> (&str, &str) {
    (&assignment.namespace, &assignment.name)
}

/// Why there is no news. Whatever the spoke runs should stay as it is.
#[derive(Debug, thiserror::Error)]
#[error("{}", describe(self.0.clone()))]
pub struct Interruption(pub Status);

impl Interruption {
    /// Whether the request itself is wrong, so that trying again cannot help.
    pub fn is_permanent(&self) -> bool {
        matches!(self.0.code(), Code::InvalidArgument | Code::Unimplemented)
    }
}

/// Reconnects with jitter, resumes from its last revision, and delivers acknowledgements.
pub struct SpokeClient {
    target: Target,
    request: WatchAssignmentsRequest,
    view: View,
    /// What the caller was last given.
    given: Option<View>,
    link: Option<Link>,
    connect_at: Instant,
    longest_wait: Duration,
    report: Option<AcknowledgeRequest>,
    /// When to send the report, if the present replica has not taken it.
    report_at: Option<Instant>,
}

struct Link {
    client: AssignmentServiceClient<Channel>,
    stream: Streaming<WatchAssignmentsResponse>,
    heard: Instant,
    /// Whether the hub has vouched for the view on this stream.
    confirmed: bool,
}

impl SpokeClient {
    /// `request` gives the cluster and the filters. `last` is what the spoke had before it restarted, if anything.
    pub fn new(target: Target, request: WatchAssignmentsRequest, last: Option<View>) -> Self {
        Self {
            target,
            request,
            view: last.unwrap_or_default(),
            given: None,
            link: None,
            connect_at: Instant::now(),
            longest_wait: FIRST_WAIT,
            report: None,
            report_at: None,
        }
    }

    /// The assignments once the hub has first answered, and then whenever they have changed. A caller that was
    /// busy gets the latest, and none of the states in between.
    ///
    /// After an interruption, call it again: it waits, and reconnects. It is safe to cancel.
    pub async fn next(&mut self) -> Result<&View, Interruption> {
        match self.advance().await {
            Ok(()) => Ok(self.given.insert(self.view.clone())),
            Err(status) => {
                self.link = None;
                self.connect_at = Instant::now() + self.longest_wait.mul_f32(fastrand::f32());
                self.longest_wait = (self.longest_wait * 2).min(LONGEST_WAIT);
                Err(Interruption(status))
            }
        }
    }

    /// Reports on the view that [`Self::next`] last gave. If that fails, `next` sends it again.
    pub async fn acknowledge(&mut self, outcome: Result<(), String>) {
        let WatchAssignmentsRequest { cluster, namespace, label_selector, .. } = self.request.clone();
        let error = outcome.err().map(|error| if error.is_empty() { "failed".into() } else { error });
        let view = self.given.as_ref().unwrap_or(&self.view);
        let (revision, error) = (view.revision.clone(), crate::text::shortened(error.unwrap_or_default(), 1024));
        self.report = Some(AcknowledgeRequest { cluster, revision, error, namespace, label_selector });
        self.send_report().await;
    }

    async fn advance(&mut self) -> Result<(), Status> {
        let backlog_read = Instant::now() + BACKLOG;
        loop {
            let Some(link) = &mut self.link else {
                sleep_until(self.connect_at).await;
                let connected = timeout_at(Instant::now() + CALL, self.connect()).await;
                self.link = Some(connected.map_err(|_| Status::unavailable("the hub does not answer"))??);
                // Another replica may not have heard the last report.
                self.report_at = Some(Instant::now());
                continue;
            };
            let dead_at = link.heard + SILENCE;
            let news = link.confirmed && self.given.as_ref().is_none_or(|given| !given.says_the_same_as(&self.view));
            // A message that has already arrived is read even if the time is up.
            let until = if news { backlog_read } else { self.report_at.unwrap_or(dead_at).min(dead_at) };
            let message = match timeout_at(until, link.stream.message()).await {
                Ok(message) => message?.ok_or_else(|| Status::unavailable("the hub ended the stream"))?,
                Err(_) if news => return Ok(()),
                Err(_) if Instant::now() >= dead_at => return Err(Status::unavailable("the hub has gone silent")),
                Err(_) => {
                    self.send_report().await;
                    continue;
                }
            };
            (link.heard, link.confirmed, self.longest_wait) = (Instant::now(), true, FIRST_WAIT);
            self.view.apply(message);
        }
    }

    async fn connect(&self) -> Result<Link, Status> {
        let channel = self.target.connect().await.map_err(|error| Status::unavailable(format!("{error:#}")))?;
        let mut client = assignment_client(channel);
        let request = WatchAssignmentsRequest { revision: self.view.revision.clone(), ..self.request.clone() };
        let stream = client.watch_assignments(request).await?.into_inner();
        Ok(Link { client, stream, heard: Instant::now(), confirmed: false })
    }

    async fn send_report(&mut self) {
        let (Some(link), Some(report)) = (&mut self.link, &self.report) else {
            self.report_at = None;
            return;
        };
        self.report_at = Some(Instant::now() + ACKNOWLEDGE_AGAIN);
        match timeout_at(Instant::now() + CALL, link.client.acknowledge(report.clone())).await {
            Ok(Ok(_)) => self.report_at = None,
            // Only spokes may acknowledge, and a tool may follow a cluster too.
            Ok(Err(status)) if status.code() == Code::PermissionDenied => self.report_at = None,
            Ok(Err(_)) | Err(_) => {}
        }
    }
}
