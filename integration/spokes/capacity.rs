//! Capacity reports from a spoke, and expansion requests to it.

use placement_hub::client::SpokeClient;
use placement_hub::grpc::proto::capacity_service_client::CapacityServiceClient;
use placement_hub::grpc::proto::{ExpansionRequest, ReportCapacityRequest};
use serde_json::Value;

use super::*;
use crate::kueue::fixtures::{self, GPU, gpu_cluster};
use crate::rig::ApiServer;

async fn report(target: &Target, cluster: &str, gpus: &str) -> Result<(), Status> {
    let free = [(GPU.into(), gpus.into())].into();
    let request = ReportCapacityRequest { cluster: cluster.into(), free, ..Default::default() };
    CapacityServiceClient::new(target.connect().await.unwrap()).report_capacity(request).await.map(drop)
}

async fn open_requests(target: &Target) -> Option<Vec<ExpansionRequest>> {
    let answer = assignment_client(target.connect().await.ok()?).get_assignments(about("")).await.ok()?;
    Some(answer.into_inner().expansion_requests)
}

async fn await_requests(client: &mut SpokeClient, count: usize) -> Vec<ExpansionRequest> {
    let follow = async {
        loop {
            if let Some(view) = client.next().await.ok().filter(|view| view.expansion_requests.len() == count) {
                return view.expansion_requests.clone();
            }
        }
    };
    tokio::time::timeout(PATIENCE, follow).await.expect("the stream did not show the requests")
}

#[tokio::test]
async fn a_report_refines_the_fit_and_the_spoke_is_asked_to_grow() {
    let api = ApiServer::start().await;
    fixtures::install_crds(&api).await;
    let class = json!({"spec": {"provisioningClassName": "queued.example.com", "managedResources": [GPU]}});
    api.apply(fixtures::object("ProvisioningRequestConfig", "gpus", class)).await;
    api.apply_all(objects::bound_set("team")).await;
    api.apply(gpu_cluster("east", 8, json!({}))).await;
    api.ensure_namespace("east").await;
    let hub = Hub::on(&api).args(["--kueue", "--client-ca-file"]).arg(&api.authority.file).start().await;
    let east = with_certificate(&hub, &api.authority.sign(&klusterlet("east")));

    assert_refused(report(&east, "west", "1").await, Code::PermissionDenied, "own agents");
    assert_refused(
        report(&with_token(&hub, &api.token("admin")), "east", "1").await,
        Code::PermissionDenied,
        "own agents",
    );
    assert_refused(report(&east, "", "many").await, Code::InvalidArgument, "\"many\", for nvidia.com/gpu");
    let identity = east.identity.as_ref().unwrap();
    let mut command = cli(api.folder(), &["report-capacity", "--free", "nvidia.com/gpu=1", "--server", &hub.url()]);
    command.arg("--ca-file").arg(hub.ca_file()).arg("--client-key").arg(&identity.key);
    command.arg("--client-certificate").arg(&identity.certificate);
    output(command).await;
    report(&east, "", "1").await.unwrap();
    assert_eq!(api.writes(&["addonplacementscores"]).await, 1);

    let mut client = SpokeClient::new(east.clone(), WatchAssignmentsRequest::default(), None);
    await_requests(&mut client, 0).await;
    let mut training = objects::placement("team/training", json!({"numberOfClusters": 1}));
    training["metadata"]["annotations"] = json!({"placement-hub/requests": "nvidia.com/gpu=4"});
    // The report and the Placement reach the scheduler by different watches.
    std::fs::write(api.folder().join("training.json"), training.to_string()).unwrap();
    until("the report to count", async || {
        let mut preview = cli(api.folder(), &["explain", "--preview", "training.json", "--token", &api.token("admin")]);
        preview.arg("--data-dir").arg(&hub.data_dir);
        output(preview).await.contains("would have 0 of")
    })
    .await;
    api.apply(training).await;
    let streamed = await_requests(&mut client, 1).await;
    let ExpansionRequest { placement, resource, amount, provisioning_class, .. } = &streamed[0];
    assert_eq!([placement, resource, amount, provisioning_class], ["training", GPU, "3", "queued.example.com"]);
    assert_eq!(open_requests(&east).await, Some(streamed));

    until("the next report to be taken", async || report(&east, "", "4").await.is_ok()).await;
    await_requests(&mut client, 0).await;
    await_assignments(&east, "", &["team/training"]).await;
    until("both in the history", async || {
        let mut remarks = cli(api.folder(), &["remarks", "-o", "json", "-n", "team", "--token", &api.token("admin")]);
        remarks.arg("--data-dir").arg(&hub.data_dir);
        let listed: Value = serde_json::from_str(&output(remarks).await).unwrap();
        let kinds: Vec<_> = listed["remarks"].as_array().unwrap().iter().map(|remark| &remark["kind"]).collect();
        kinds == ["ExpansionRequested", "ExpansionClosed"]
    })
    .await;

    // A namespace that binds no set cannot ask by writing the condition itself.
    let mut forged = objects::placement("stranger/forged", json!({}));
    forged["metadata"]["annotations"] = json!({placement_hub::api::keys::SCHEDULING_DISABLED: "true"});
    let mut condition = fixtures::condition("ExpansionRequested", true);
    condition["message"] = "east needs 99 more cpu".into();
    forged["status"] = json!({"numberOfSelectedClusters": 0, "conditions": [condition]});
    api.apply(forged).await;
    api.apply(objects::binding("stranger", "global")).await;
    await_requests(&mut client, 1).await;
    api.delete("ManagedClusterSetBinding", "stranger/global").await;
    await_requests(&mut client, 0).await;
}
