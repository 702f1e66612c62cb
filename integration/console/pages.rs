//! What the pages say, over plain HTTPS.

use serde_json::json;

use super::web::{ask, get, local_token};
use super::{example_fleet, printed_link};
use crate::rig::{Hub, command, eventually, objects};

/// The page, once it has `text`.
async fn page_with(hub: &Hub, path: &str, text: &str) -> String {
    let page = async || Some(get(hub, &local_token(hub), path).await.into_body()).filter(|page| page.contains(text));
    eventually(&format!("{path} to show {text}"), page).await
}

#[tokio::test]
async fn lists_are_searched_paged_and_downloaded() {
    let fleet = example_fleet();
    let many = (0..1_100).map(|n| objects::placement(&format!("platform/p{n:04}"), json!({"numberOfClusters": 1})));
    std::fs::write(fleet.path().join("many.json"), json!(many.collect::<Vec<_>>()).to_string()).unwrap();
    let hub = Hub::on_folder(fleet.path()).start().await;
    let token = local_token(&hub);

    // More changes than the history gives in one page.
    let csv = eventually("every change to be recorded", async || {
        let csv = get(&hub, &token, "/history.csv?namespace=platform").await.into_body();
        (0..1_100).all(|n| csv.contains(&format!("p{n:04}"))).then_some(csv)
    })
    .await;
    let mut printed = command(&hub.data_dir);
    let printed = printed.args(["history", "shop/checkout", "-o", "csv", "--data-dir"]).arg(&hub.data_dir);
    page_with(&hub, "/history?placement=shop/checkout&since=1h", "dc-frankfurt-gpu").await;
    let downloaded = get(&hub, &token, "/history.csv?placement=shop/checkout").await.into_body();
    assert_eq!(downloaded, String::from_utf8(printed.output().unwrap().stdout).unwrap());
    let header = csv.lines().next().unwrap();
    assert_eq!((csv.matches(header).count(), csv.matches("p0007").count(), csv.contains("checkout")), (1, 1, false));

    page_with(&hub, "/placements?q=platform/p", "Satisfied 1,100").await;
    let second = page_with(&hub, "/placements?q=PLATFORM/p&page=2", "51–100 of 1,100").await;
    assert!(second.contains("p0050") && !second.contains("p0049") && !second.contains("p0100"));
    assert!(!page_with(&hub, "/placements?state=Short", "ml/training").await.contains("ml/inference"));
    let edge = page_with(&hub, "/clusters?q=form%3Dedge&by=zone&colour=health", "2 clusters").await;
    assert!(edge.contains("eu-south-a") && !edge.contains("aws-us-east-1"));
    page_with(&hub, "/history?cause=TaintAdded", "No change matches").await;
    page_with(&hub, "/placements/shop/checkout", "Cut: selected above this line").await;
    page_with(&hub, "/placements/platform/ingress", "<b>canary</b>").await;

    let edge = get(&hub, &token, "/clusters").await;
    let headers =
        [("authorization", &*format!("Bearer {token}")), ("if-none-match", edge.headers()["etag"].to_str().unwrap())];
    assert_eq!(ask(&hub, "/clusters", &headers, None).await.status(), 304);

    for (path, status, text) in [
        ("/nowhere", 404, "no such page"),
        ("/clusters/nowhere", 404, "no cluster nowhere"),
        ("/placements/shop/nothing", 404, "no Placement shop/nothing"),
        ("/placements/shop/checkout?at=2001-01-01", 400, "the history begins at"),
        ("/history?since=last+tuesday", 400, "is not a time"),
        ("/history.csv?cause=Tiant", 400, "unknown cause"),
        ("/clusters?q=a%3D%3Cb", 200, "is not a label value"),
        ("/what-if?lose=region%3Dmars", 200, "no cluster matches region=mars"),
    ] {
        let reply = get(&hub, &token, path).await;
        assert!(reply.status() == status && reply.body().contains(text), "{path}: {reply:?}");
    }
}

#[tokio::test]
async fn the_demo_prints_its_link_and_changes_by_itself() {
    let hub = Hub::running("demo").start().await;
    assert!(printed_link(&hub).await.starts_with(&hub.url()));
    page_with(&hub, "/clusters/aws-us-east-gpu", "nvidia.com/gpu=").await;
    page_with(&hub, "/history?cause=TaintAdded", "-spot got the taint unreachable").await;
}

#[tokio::test]
async fn the_present_is_shown_while_the_database_is_silent() {
    let (fleet, silent) = (example_fleet(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let database = format!("postgres://hub@{}/history", silent.local_addr().unwrap());
    let hub = Hub::on_folder(fleet.path()).args(["--database-url", &database]).start().await;
    let pages = tokio::join!(
        page_with(&hub, "/", "ml/training"),
        page_with(&hub, "/placements/shop/checkout", "Cut: selected above this line"),
        page_with(&hub, "/clusters/edge-oslo", "platform/monitoring"),
    );
    assert!(<[String; 3]>::from(pages).iter().all(|page| page.contains("the history database")));
}
