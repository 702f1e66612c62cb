//! What the hub writes, and what it leaves alone.

use serde_json::json;

use crate::rig::{ApiServer, Consumer, Hub, Postgres, objects};

#[tokio::test]
async fn a_label_change_reaches_the_decision() {
    let (api, postgres) = tokio::join!(ApiServer::start(), Postgres::start());
    let consumer = Consumer::start(&api).await;
    api.apply_all(objects::bound_set("team")).await;
    api.apply(objects::cluster("east", json!({"tier": "web"}))).await;
    api.apply(objects::cluster("west", json!({}))).await;
    api.apply(objects::placement("team/web", objects::matching(json!({"tier": "web"})))).await;
    let mut hub = Hub::on(&api).args(["--database-url", &postgres.new_database().await]).start().await;
    consumer.expect("team/web", &["east"]).await;
    api.label("west", json!({"tier": "web"})).await;
    consumer.expect("team/web", &["east", "west"]).await;
    assert!(hub.terminate().await.success());
    println!("{}", hub.log());
}
