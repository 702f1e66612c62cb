//! How a hub is doing.

use std::time::Duration;

use anyhow::{Context, ensure};
use bytes::Bytes;
use http::Method;
use http_body_util::{BodyExt, Empty, Limited};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use serde_json::Value;

use super::render::HTTP_PORT;
use super::{Cluster, ClusterManager, Id, Installation, Placements};
use crate::kubernetes::{HUB_LEASE, Mode, OCM_LEASE, read_leadership};
use crate::model::Key;

/// Allows for this machine's clock being ahead of the holder's.
const SKEW: SignedDuration = SignedDuration::from_secs(5);
const METRICS_LIMIT: usize = 4 << 20;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// Empty if the hub is healthy.
    pub problems: Vec<String>,
    pub mode: Option<&'static str>,
    pub leader: Option<String>,
    /// Who holds OCM's Lease, and so writes the decisions.
    pub writer: Option<String>,
    pub ocm_parked: bool,
    /// `None` if the hub was not installed by `install` or `render`.
    pub available_replicas: Option<u64>,
    pub history: History,
    pub placements: usize,
    pub handed_over: Vec<String>,
    /// The Placements in which the eviction brake holds clusters.
    pub evictions_held: Vec<String>,
}

#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum History {
    Known { database_up: bool, lag_seconds: f64 },
    Unknown { unknown: String },
}

/// The holder of a Lease that has not run out. Good for reports and warnings only, since it compares clocks.
pub(super) fn live_holder(lease: Option<&Value>) -> Option<String> {
    let spec = &lease?["spec"];
    let renewed: Timestamp = spec["renewTime"].as_str()?.parse().ok()?;
    let live = Timestamp::now().duration_since(renewed)
        < SignedDuration::from_secs(spec["leaseDurationSeconds"].as_i64()?) + SKEW;
    spec["holderIdentity"].as_str().filter(|holder| live && !holder.is_empty()).map(String::from)
}

impl Installation {
    /// `http_address` is the leader's HTTP listener, if that is not to be reached through the API server.
    pub async fn status(&self, cluster: &Cluster, http_address: Option<&str>) -> anyhow::Result<Status> {
        let mode = read_leadership(&cluster.connection.client, &self.lease_namespace).await?.mode;
        let leader = cluster.holder(&self.lease_namespace, HUB_LEASE).await?;
        let writer = cluster.holder(&self.lease_namespace, OCM_LEASE).await?;
        let ocm_parked = ClusterManager::find(cluster, &self.lease_namespace).await?.is_some_and(|it| it.is_parked());
        let deployment = cluster.get(&Cluster::deployment(&self.namespace)).await?;
        let placements = Placements::list(cluster).await?;
        let history = match &leader {
            Some(leader) => self.history(cluster, leader, http_address).await,
            None => Err(anyhow::anyhow!("there is no leader to ask")),
        };
        let history = history.unwrap_or_else(|error| History::Unknown { unknown: format!("{error:#}") });

        let mut problems = Vec::new();
        if deployment.is_some() {
            problems.extend(self.unready_workload(cluster).await.unwrap_or_else(|error| Some(format!("{error:#}"))));
        }
        problems.extend(match (mode, &leader, &writer) {
            (None, ..) => Some(format!("no hub has run with its Leases in {}", self.lease_namespace)),
            (_, None, _) => Some("no replica leads".into()),
            (_, _, None) => Some(format!("nobody holds the Lease {OCM_LEASE}, so nobody writes decisions")),
            (Some(Mode::Active), ..) if leader != writer => Some(format!("the leader waits for the Lease {OCM_LEASE}")),
            _ => None,
        });
        if matches!(history, History::Known { database_up: false, .. }) {
            problems.push("the history's database is down".into());
        }
        for (command, keys) in [("takeover", &placements.handing_over), ("handback", &placements.handing_back)] {
            problems.extend(keys.iter().map(|key| {
                format!(
                    "nobody schedules {key}, whose {command} has not ended: run `placement-hub {command} {key}` again"
                )
            }));
        }
        let names = |keys: &[Key]| keys.iter().map(Key::to_string).collect();
        Ok(Status {
            problems,
            mode: mode.map(Mode::name),
            leader,
            writer,
            ocm_parked,
            available_replicas: deployment.map(|it| it["status"]["availableReplicas"].as_u64().unwrap_or(0)),
            history,
            placements: placements.count,
            handed_over: names(&placements.handed_over),
            evictions_held: names(&placements.holding),
        })
    }

    async fn history(&self, cluster: &Cluster, leader: &str, http_address: Option<&str>) -> anyhow::Result<History> {
        let fetch = async {
            let Some(address) = http_address else {
                // A leader is named after its pod.
                let pod = super::options::name("the leader's pod", leader.split('_').next().unwrap_or_default(), true)?;
                let proxy = format!("/api/v1/namespaces/{}/pods/{pod}:{HTTP_PORT}/proxy/metrics", self.namespace);
                return cluster.send(Method::GET, &proxy, None).await;
            };
            let url = format!("http://{}/metrics", address.trim_start_matches("http://").trim_end_matches('/'));
            let reply = Client::builder(TokioExecutor::new()).build_http::<Empty<Bytes>>().get(url.parse()?).await?;
            let body = Limited::new(reply.into_body(), METRICS_LIMIT).collect().await;
            Ok(body.map_err(anyhow::Error::from_boxed)?.to_bytes())
        };
        let metrics = async { tokio::time::timeout(Duration::from_secs(10), fetch).await? };
        let metrics = metrics.await.context("cannot read the leader's metrics (see --http-address)")?;
        let metrics = String::from_utf8_lossy(&metrics);
        let gauge = |name: &str| {
            let value =
                metrics.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse::<f64>().ok());
            value.with_context(|| format!("the metrics lack {name}"))
        };
        ensure!(gauge("placement_hub_leader")? > 0.0, "the replica that was asked does not lead");
        Ok(History::Known {
            database_up: gauge("placement_hub_history_database_up")? > 0.0,
            lag_seconds: gauge("placement_hub_history_lag_seconds")?,
        })
    }
}

impl Cluster {
    /// The live holder of a Lease.
    pub async fn holder(&self, namespace: &str, lease: &str) -> anyhow::Result<Option<String>> {
        Ok(live_holder(self.get(&Id::lease(namespace, lease)).await?.as_ref()))
    }
}
