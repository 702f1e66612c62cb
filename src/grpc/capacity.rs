//! `CapacityService`: takes spokes' reports, and stores those that say something new.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use tonic::{Request, Response, Status};

use super::proto::capacity_service_server::{CapacityService, CapacityServiceServer};
use super::{caller, proto};
use crate::model::{CAPACITY_REPORT, CapacityReport, Name, Resources, parse_resources};
use crate::ports::{ReportStore, Snapshots};
use crate::text::shortened;

/// The least time between two writes for a cluster.
const GAP: SignedDuration = SignedDuration::from_secs(5);
/// The age at which an unchanged report is written again, well within its lifetime.
const REFRESH: SignedDuration = SignedDuration::from_mins(1);
const LARGEST_REQUEST: usize = 64 << 10;

pub struct Service {
    /// `None` when the inventory is a folder.
    store: Option<Arc<dyn ReportStore>>,
    snapshots: Snapshots,
    /// This replica's last attempt for each cluster, and whether it is known to have succeeded.
    attempts: Mutex<FxHashMap<Name, (CapacityReport, bool)>>,
}

pub fn service(store: Option<Arc<dyn ReportStore>>, snapshots: Snapshots) -> CapacityServiceServer<Service> {
    let service = Service { store, snapshots, attempts: Mutex::default() };
    CapacityServiceServer::new(service).max_decoding_message_size(LARGEST_REQUEST)
}

#[tonic::async_trait]
impl CapacityService for Service {
    async fn report_capacity(
        &self,
        request: Request<proto::ReportCapacityRequest>,
    ) -> Result<Response<proto::ReportCapacityResponse>, Status> {
        let (caller, request) = (caller(&request)?, request.into_inner());
        let own = caller.spoke().filter(|own| request.cluster.is_empty() || request.cluster == **own);
        let cluster =
            own.ok_or_else(|| Status::permission_denied("only a cluster's own agents may report its room"))?;
        let (free, largest_node) = (amounts("free", &request.free)?, amounts("largest_node", &request.largest_node)?);
        let store =
            self.store.as_ref().ok_or_else(|| Status::failed_precondition("a hub on a folder takes no reports"))?;
        let stored = self.stored(cluster.clone()).await?;
        let report = CapacityReport { at: Timestamp::now(), free, largest_node };
        if self.claim_write(cluster, &report, stored)? {
            store
                .store(cluster, &report)
                .await
                .map_err(|error| Status::unavailable(format!("cannot store it: {error}")))?;
            self.attempts.lock().entry(cluster.clone()).and_modify(|(last, done)| *done |= *last == report);
        }
        Ok(Response::new(proto::ReportCapacityResponse {}))
    }
}

impl Service {
    /// The report that counts now, which another replica may have taken.
    async fn stored(&self, cluster: Name) -> Result<Option<CapacityReport>, Status> {
        let found = self.snapshots.with(move |engine, _| {
            let candidate = engine.fleet().id(&cluster).and_then(|id| engine.fleet().candidate(id));
            let refusal = || Status::permission_denied(format!("the hub does not accept the cluster {cluster}"));
            let member = candidate.filter(|it| it.cluster.accepted).ok_or_else(refusal)?.member;
            Ok(member.score_card(CAPACITY_REPORT).and_then(|card| card.report.as_deref().cloned()))
        });
        found.await.map_err(|error| Status::unavailable(error.to_string()))?
    }

    /// Whether the report must be written.
    fn claim_write(
        &self,
        cluster: &Name,
        report: &CapacityReport,
        stored: Option<CapacityReport>,
    ) -> Result<bool, Status> {
        let age = |earlier: &CapacityReport| report.at.duration_since(earlier.at).abs();
        let repeats =
            |earlier: &CapacityReport| earlier.free == report.free && earlier.largest_node == report.largest_node;
        let mut attempts = self.attempts.lock();
        match attempts.get(cluster).filter(|(last, _)| age(last) < GAP) {
            Some((last, true)) if repeats(last) => Ok(false),
            Some(_) => Err(Status::resource_exhausted(format!("a cluster may report a change once in {GAP:#}"))),
            None if stored.is_some_and(|stored| repeats(&stored) && age(&stored) < REFRESH) => Ok(false),
            None => {
                // Swept just before it would grow, which keeps it in proportion to the clusters that report.
                if attempts.len() == attempts.capacity() {
                    attempts.retain(|_, (last, _)| age(last) < GAP);
                }
                attempts.insert(cluster.clone(), (report.clone(), false));
                Ok(true)
            }
        }
    }
}

fn amounts(field: &str, given: &BTreeMap<String, String>) -> Result<Resources, Status> {
    parse_resources(&given.iter().map(|(resource, amount)| format!("{resource}={amount}")).join(","))
        .map_err(|problem| Status::invalid_argument(shortened(format!("{field}: {problem}"), 512)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changes_are_rate_limited_and_repeats_are_written_only_to_stay_fresh() {
        let service = Service { store: None, snapshots: Snapshots::channel().0, attempts: Mutex::default() };
        let (cluster, mut stored) = (Name::from("east"), None);
        let mut writes = |second, free| {
            let (at, free) = (Timestamp::from_second(second).unwrap(), parse_resources(free).unwrap());
            let report = CapacityReport { at, free, ..CapacityReport::default() };
            let writes = service.claim_write(&cluster, &report, stored.clone()).map_err(|status| status.code())?;
            if writes {
                service.attempts.lock().insert(cluster.clone(), (report.clone(), true));
                stored = Some(report);
            }
            Ok(writes)
        };
        assert_eq!(writes(0, "cpu=1"), Ok(true));
        assert_eq!(writes(1, "cpu=1000m"), Ok(false));
        assert_eq!(writes(4, "cpu=2"), Err(tonic::Code::ResourceExhausted));
        assert_eq!(writes(5, "cpu=2"), Ok(true));
        assert_eq!(writes(64, "cpu=2"), Ok(false));
        assert_eq!(writes(65, "cpu=2"), Ok(true));
    }
}
