//! A spoke behind a load balancer, while replicas come and go.

use std::net::SocketAddr;
use std::sync::Arc;

use parking_lot::Mutex;
use placement_hub::client::SpokeClient;
use placement_hub::grpc::proto::{ListSpokesRequest, SpokeProgress};
use tokio::net::{TcpListener, TcpStream};

use super::*;
use crate::rig::{ApiServer, Consumer, Postgres, eventually};

/// The clusters besides the spoke's. Each can have a slice of its own.
const OTHERS: usize = 60;

/// Passes each connection to the next backend that takes it.
async fn balance(backends: Vec<SocketAddr>) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async move {
        for first in (0..backends.len()).cycle() {
            let (mut client, _) = listener.accept().await.unwrap();
            let order = [&backends[first..], &backends[..first]].concat();
            tokio::spawn(async move {
                let mut backend = TcpStream::connect(&order[..]).await?;
                tokio::io::copy_bidirectional(&mut client, &mut backend).await
            });
        }
    });
    address
}

#[tokio::test]
async fn across_replica_kills_a_spoke_converges_and_loses_nothing() {
    let (api, postgres) = tokio::join!(ApiServer::start(), Postgres::start());
    api.apply_all(objects::bound_set("team")).await;
    api.apply(objects::cluster("east", json!({}))).await;
    api.apply(objects::placement("team/always", json!({}))).await;
    api.apply_all((0..OTHERS).map(|number| objects::cluster(&format!("c{number}"), json!({})))).await;
    for step in 0..8 {
        api.apply(objects::placement(
            &format!("team/step-{step}"),
            objects::matching(json!({"step": step.to_string()})),
        ))
        .await;
    }
    let (certificate, key) = placement_hub::access::new_authority().unwrap();
    let (ca_file, ca_key) = Identity { certificate, key }.save(api.folder(), "shared");
    let replica = Hub::on(&api).args(["--database-url", &postgres.url]);
    let replica = replica.arg("--tls-ca-cert-file").arg(&ca_file).arg("--tls-ca-key-file").arg(ca_key);
    let leader = replica.clone().start().await;
    until("a leader", async || leader.is_leader().await).await;
    let (first, second) = tokio::join!(replica.clone().start(), replica.start());
    let mut standbys = [first, second];

    let east = Target {
        ca_file: Some(ca_file.clone()),
        ..with_certificate(&leader, &api.authority.sign(&klusterlet("east")))
    };
    for standby in &standbys {
        await_assignments(&Target { server: standby.url(), ..east.clone() }, "", &["team/always"]).await;
    }
    let server = balance(standbys.iter().map(|hub| hub.grpc).collect()).await.to_string();
    let mut client = SpokeClient::new(Target { server, ..east.clone() }, Default::default(), None);
    let views = Arc::new(Mutex::new(Vec::new()));
    let seen = views.clone();
    tokio::spawn(async move {
        loop {
            if let Ok(view) = client.next().await {
                seen.lock().push(names(&view.assignments));
                client.acknowledge(Ok(())).await;
            }
        }
    });
    let reach = async |step: usize| {
        let expected = ["team/always".to_owned(), format!("team/step-{step}")];
        until("the spoke to converge", async || views.lock().last().is_some_and(|view| *view == expected)).await;
    };

    // One label change, followed into the PlacementDecision, the database and the stream.
    api.label("east", json!({"step": "0"})).await;
    let selected = |slice: &serde_json::Value| slice["status"]["decisions"][0]["clusterName"] == "east";
    api.wait_for("PlacementDecision", "team/step-0-decision-1", selected).await;
    reach(0).await;
    let database = sqlx::PgPool::connect(&postgres.url).await.unwrap();
    until("the row", async || {
        let row = sqlx::query("SELECT 1 FROM placement_moves WHERE placement = 'step-0' AND cluster = 'east'");
        row.fetch_optional(&database).await.is_ok_and(|row| row.is_some())
    })
    .await;

    // The leader has never met this spoke, so it can know of it only from the history.
    let admin = Target { ca_file: Some(ca_file), ..with_token(&leader, &api.token("admin")) };
    let roster = assignment_client(admin.connect().await.unwrap());
    let list = async || roster.clone().list_spokes(ListSpokesRequest::default()).await.unwrap().into_inner();
    until("the spoke to show on another replica", async || {
        list().await.spokes.iter().any(|spoke| spoke.connected && spoke.progress() == SpokeProgress::Current)
    })
    .await;
    postgres.stop();
    assert!(list().await.warning.contains("history cannot be read"));

    for step in 1..6 {
        let (victim, other) = (step % 2, 1 - step % 2);
        // A frozen replica takes connections, and wakes up behind.
        standbys[other].signal("STOP");
        api.label("east", json!({"step": step.to_string()})).await;
        standbys[victim].kill();
        standbys[other].signal("CONT");
        standbys[victim].resume().await;
        reach(step).await;
    }

    // Each leader dies as soon as the first write of a change to every slice shows.
    let consumer = Consumer::start(&api).await;
    let [first, second] = standbys;
    let mut replicas = [leader, first, second];
    for (step, size, groups) in [(6, json!(1), OTHERS + 1), (7, json!("100%"), 1)] {
        let leading = eventually("a leader", async || {
            let leads = futures::future::join_all(replicas.iter().map(Hub::is_leader)).await;
            leads.iter().position(|leads| *leads)
        })
        .await;
        consumer.until("the slices", |view| view.selected("team/always").len() == OTHERS + 1).await;
        let before = consumer.view().groups("team/always");
        let regroup = json!({"spec": {"decisionStrategy": {"groupStrategy": {"clustersPerDecisionGroup": size}}}});
        tokio::join!(api.patch("Placement", "team/always", regroup), async {
            consumer.until("the first write", |view| view.groups("team/always") != before).await;
            replicas[leading].kill();
        });
        api.label("east", json!({"step": step.to_string()})).await;
        replicas[leading].resume().await;
        consumer.until("the change to be finished", |view| view.groups("team/always").len() == groups).await;
        reach(step).await;
    }
    let mut latest = String::new();
    for view in views.lock().iter() {
        assert_eq!(view.first().map(String::as_str), Some("team/always"), "{view:?}");
        if let Some(step) = view.get(1..).and_then(<[String]>::last) {
            assert!(*step >= latest, "back from {latest} to {view:?}");
            latest = step.clone();
        }
    }
}
