//! Through kills and outages of Postgres, the history equals the log of a watcher that shares no code with the hub.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures::{AsyncBufReadExt, TryStreamExt};
use itertools::Itertools;
use parking_lot::Mutex;
use placement_hub::history::{ChangeFilter, Location, Paging, Unrestricted};
use placement_hub::model::Cause;
use serde_json::{Value, json};

use super::stage::{about_cluster, audit, everything, number};
use crate::rig::{ApiServer, Consumer, Hub, Postgres, eventually, objects, path, until};

const CLUSTERS: usize = 12;

/// A resourceVersion, the Placement's uid, the cluster, and whether it entered.
type Move = (u64, String, String, bool);

async fn watch(api: &ApiServer) -> Arc<Mutex<BTreeSet<Move>>> {
    let request = http::Request::get(format!(
        "{}?watch=true&resourceVersion=0&timeoutSeconds=1800",
        path("PlacementDecision", "")
    ));
    let mut lines = Box::pin(api.client.request_stream(request.body(Vec::new()).unwrap()).await.unwrap().lines());
    let log = Arc::new(Mutex::new(BTreeSet::new()));
    let written = log.clone();
    tokio::spawn(async move {
        let mut slices: BTreeMap<String, Vec<(String, String)>> = BTreeMap::new();
        while let Ok(Some(line)) = lines.try_next().await {
            let event: Value = serde_json::from_str(&line).unwrap();
            let (meta, text) = (&event["object"]["metadata"], |value: &Value| value.as_str().unwrap().to_owned());
            let before: BTreeSet<_> = slices.values().flatten().cloned().collect();
            let entries = event["object"]["status"]["decisions"].as_array().filter(|_| event["type"] != "DELETED");
            let entry = |entry: &Value| (text(&meta["ownerReferences"][0]["uid"]), text(&entry["clusterName"]));
            slices.insert(text(&meta["uid"]), entries.into_iter().flatten().map(entry).collect());
            let after: BTreeSet<_> = slices.values().flatten().cloned().collect();
            let version = text(&meta["resourceVersion"]).parse().unwrap();
            let moves =
                before.symmetric_difference(&after).map(|it| (version, it.0.clone(), it.1.clone(), after.contains(it)));
            written.lock().extend(moves);
        }
    });
    log
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_history_equals_an_independent_log_through_kills_and_outages() {
    let (api, postgres) = tokio::join!(ApiServer::start(), Postgres::start());
    let location = Location::Postgres(postgres.url.clone());
    let (log, consumer, mut random) = (watch(&api).await, Consumer::start(&api).await, fastrand::Rng::with_seed(6));
    let builder = Hub::on(&api).args(["--database-url", &postgres.url]);
    let mut hub = builder.clone().start().await;
    until("the history to begin", async || number(&location, "SELECT version FROM history_head").await.is_some()).await;

    api.apply_all(objects::bound_set("team")).await;
    api.apply_all((0..CLUSTERS).map(|index| objects::cluster(&format!("c{index}"), json!({ "tier": "0" })))).await;
    let placement = |tier: usize| {
        let mut spec = objects::matching(json!({ "tier": tier.to_string() }));
        spec["decisionStrategy"] = json!({ "groupStrategy": { "clustersPerDecisionGroup": 3 } });
        objects::placement(&format!("team/tier{tier}"), spec)
    };
    api.apply_all((0..3).map(placement)).await;
    api.apply(objects::placement("team/marker", objects::matching(json!({ "marker": "yes" })))).await;
    let mut churn = async |steps: usize| {
        for _ in 0..steps {
            let (cluster, tier) = (format!("c{}", random.usize(..CLUSTERS)), random.usize(..3));
            match random.usize(..12) {
                0 => {
                    api.delete("Placement", &format!("team/tier{tier}")).await;
                    api.apply(placement(tier)).await;
                }
                1 => {
                    let path = path("PlacementDecision", &format!("team/tier{tier}-decision-1"))
                        + "/status?fieldManager=other";
                    let patch = json!({ "status": { "decisions": [{ "clusterName": cluster, "reason": "" }] } });
                    // The slice may not be there yet.
                    let _ = api.request(http::Method::PATCH, &path, "application/merge-patch+json", &patch).await;
                }
                _ => api.label(&cluster, json!({ "tier": tier.to_string() })).await,
            }
        }
    };
    // Adds a cluster, and gives its name once a hub has selected it, and so has seen every label before.
    let mut rounds = 0..;
    let mut scheduling = async || {
        let name = format!("marker{}", rounds.next().unwrap());
        api.apply(objects::cluster(&name, json!({ "marker": "yes" }))).await;
        consumer.until("the marker", |view| view.selected("team/marker").contains(&name)).await;
        name
    };

    let of_cluster = |name: &str| ChangeFilter { subject: about_cluster(name), ..ChangeFilter::default() };

    // Whether Postgres is down at the kill, and whether the next leader has another disk.
    for (round, (outage, new_disk)) in
        [(false, false), (true, false), (true, true), (false, true)].into_iter().enumerate()
    {
        if outage {
            postgres.stop();
        }
        let marker = scheduling().await;
        churn(10).await;
        let kill = async {
            tokio::time::sleep(Duration::from_millis(fastrand::Rng::with_seed(round as u64).u64(20..200))).await;
            hub.kill();
        };
        tokio::join!(churn(20), kill);
        api.release_leases().await;
        if new_disk {
            hub = builder.clone().start().await;
        } else {
            hub.resume().await;
        }
        churn(10).await;
        scheduling().await;
        if outage {
            postgres.resume().await;
        }
        if !new_disk {
            let cause = eventually("the marker's change", async || {
                let changes = audit(&location).changes(&Unrestricted, &of_cluster(&marker), Paging::default()).await;
                Some(changes.ok()?.changes.pop()?.cause)
            });
            assert_ne!(cause.await, Cause::Unknown, "the disk was kept, so the cause must be too");
        }
    }
    scheduling().await;

    let mut history = everything(&location).await;
    let mut recorded = Vec::new();
    let caught_up = async || {
        history = everything(&location).await;
        let moves = history.changes.iter().flat_map(|change| {
            let moves =
                change.added.iter().map(|name| (name, true)).chain(change.removed.iter().map(|name| (name, false)));
            moves.map(|(name, entered)| (change.version.0, change.placement.uid.to_string(), name.to_string(), entered))
        });
        recorded = moves.sorted().collect_vec();
        recorded.last() == log.lock().last()
    };
    until("the history to reach the watcher's last move", caught_up).await;
    let last = recorded.last().unwrap().0;
    assert_eq!(recorded, log.lock().iter().filter(|step| step.0 <= last).cloned().collect_vec());
    assert_eq!(history.gaps, []);
    assert!(recorded.len() > 50, "only {} moves were compared", recorded.len());
}
