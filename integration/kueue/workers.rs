//! MultiKueueClusters and their Secrets.

use base64::prelude::{BASE64_STANDARD, Engine as _};

use super::*;

fn credentials(cluster: &str, token: &str) -> Value {
    let data = json!({"token": BASE64_STANDARD.encode(token), "ca.crt": BASE64_STANDARD.encode("authority")});
    objects::object("Secret", &format!("{cluster}/multikueue"), json!({"data": data}))
}

async fn expect_token(api: &ApiServer, token: &str) {
    api.wait_for("Secret", "kueue-system/multikueue-east", |secret| {
        let text = BASE64_STANDARD.decode(secret["data"]["kubeconfig"].as_str().unwrap()).unwrap();
        let kubeconfig: Value = serde_json::from_slice(&text).unwrap();
        assert_eq!(kubeconfig["clusters"][0]["cluster"]["server"], "https://east.invalid");
        kubeconfig["users"][0]["user"]["token"] == token
    })
    .await;
}

#[tokio::test]
async fn clusters_and_secrets_follow_the_credentials() {
    let api = ApiServer::start().await;
    install_crds(&api).await;
    api.apply_all(objects::bound_set(NAMESPACE)).await;
    for name in ["east", "theirs", "squatted"] {
        let mut cluster = gpu_cluster(name, 8, json!({}));
        cluster["spec"]["managedClusterClientConfigs"] = json!([{"url": format!("https://{name}.invalid")}]);
        api.apply_all([cluster, credentials(name, "first\n")]).await;
    }
    let foreign_worker = api.apply(worker("theirs", true)).await;
    let foreign_secret = api.apply(objects::object("Secret", "kueue-system/multikueue-squatted", json!({}))).await;
    api.apply(by_gpus("gpus", json!({}))).await;
    api.apply_all(checks("gpus")).await;
    let hub = hub(&api, &["--kueue", "--kueue-clusters"]).await.start().await;

    let workers = kind("MultiKueueCluster");
    let east = api.wait_for(&workers, "east", |_| true).await;
    assert_eq!(east["spec"]["clusterSource"]["kubeConfig"]["location"], "multikueue-east");
    expect_token(&api, "first").await;
    api.apply(credentials("east", "second")).await;
    expect_token(&api, "second").await;

    run_on(&api, "long", "gpus", "east").await;
    api.delete("Secret", "east/multikueue").await;
    tokio::time::sleep(Duration::from_secs(1)).await;
    assert_eq!(api.get(&workers, "east").await, Some(east), "it went while a job ran there");
    finish(&api, "long").await;
    expect_gone(&api, &workers, "east").await;
    expect_gone(&api, "Secret", "kueue-system/multikueue-east").await;

    hub.wait_for_log("the MultiKueueCluster theirs belongs to someone else").await;
    hub.wait_for_log("already exists").await;
    assert_eq!(api.get(&workers, "theirs").await, Some(foreign_worker));
    assert_eq!(api.get("Secret", "kueue-system/multikueue-squatted").await, Some(foreign_secret));
    assert_eq!(api.get(&workers, "squatted").await, None);
}
