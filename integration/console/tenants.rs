//! On an API server: RBAC decides what each visitor sees.

use placement_hub::api::keys;
use placement_hub::client::{Target, Token, assignment_client};
use placement_hub::grpc::proto::{AcknowledgeRequest, GetAssignmentsRequest};
use serde_json::{Value, json};

use super::browser::{Browser, ENTER, card};
use super::incident::{HOSTILE, assert_inert};
use super::web::{ask, get};
use crate::rig::{ApiServer, Hub, Setup, User, objects};

const AGENT: &str = "system:open-cluster-management:amber-0:agent";

/// A namespace with a set, a Placement and `size` clusters of its own. All their names have `name` in them.
fn tenant(name: &str, size: usize) -> Vec<Value> {
    let labels = json!({keys::CLUSTER_SET: name, "region": format!("{name}-land")});
    let mut objects = vec![
        objects::object("ManagedClusterSet", name, json!({})),
        objects::binding(name, name),
        objects::placement(&format!("{name}/{name}-app"), json!({"numberOfClusters": 9})),
    ];
    objects.extend((0..size).map(|n| objects::cluster(&format!("{name}-{n}"), labels.clone())));
    objects
}

async fn report_failure(hub: &Hub, token: &str) {
    let token = Some(Token::Text(token.into()));
    let target = Target { server: hub.url(), ca_file: Some(hub.ca_file()), token, ..Target::default() };
    let mut client = assignment_client(target.connect().await.unwrap());
    let revision = client.get_assignments(GetAssignmentsRequest::default()).await.unwrap().into_inner().revision;
    client.acknowledge(AcknowledgeRequest { revision, error: HOSTILE.into(), ..Default::default() }).await.unwrap();
}

#[tokio::test]
async fn one_tenant_cannot_see_another_and_labels_are_inert() {
    // Written to etcd, since the API server would refuse such labels.
    let stored = vec![objects::cluster("odd", json!({HOSTILE: HOSTILE, "region": HOSTILE}))];
    let api = ApiServer::start_with(Setup {
        users: vec![User::new("alice", &[]), User::new(AGENT, &[AGENT.trim_end_matches(":agent")])],
        stored,
        ..Setup::default()
    })
    .await;
    api.apply_all([tenant("amber", 2), tenant("violet", 5)].concat()).await;
    // The other tenant uses Alice's clusters too, which must not show in their load.
    api.apply(objects::binding("violet", "amber")).await;
    for command in [
        "create role reader -n amber --verb get --resource placements.cluster.open-cluster-management.io",
        "create rolebinding reader -n amber --role reader --user alice",
    ] {
        assert!(api.kubectl(&command.split(' ').collect::<Vec<_>>()).await.status.success());
    }
    let mut hub = Hub::on(&api).start().await;
    let browser = Browser::start().await;
    let sign_in = async |user: &str| {
        browser.sees("//h1", "Sign in").await;
        browser.type_into("token", &format!("{}{ENTER}", api.token(user))).await;
        browser.sees("//header", user).await;
    };
    let figures = async |text: &str| browser.sees("//*[contains(@class, 'figures')]", text).await;

    browser.open(&hub.url()).await;
    sign_in("admin").await;
    assert!(figures("9 assignments").await.contains("Clusters\n8\n"));
    browser.sees("//main", "Active").await;
    browser.sees(&card("Latest changes"), "amber-app").await;
    browser.sees(&card("Latest changes"), "violet-app").await;
    report_failure(&hub, &api.token(AGENT)).await;
    browser.sees(&format!("{}//tr[contains(., 'amber-0')]", card("Spokes behind")), "Failing").await;
    for path in ["/", "/clusters", "/clusters/odd", "/clusters/amber-0", "/what-if"] {
        assert_inert(&browser, &format!("{}{path}", hub.url())).await;
    }
    browser.click("//button[.='Sign out']").await;

    // A shared link leads on to its view.
    browser.sees("//h1", "Sign in").await;
    browser.open(&format!("{}/clusters?by=region", hub.url())).await;
    sign_in("alice").await;
    let map = browser.sees(&card("Map"), "amber-1").await;
    assert!(map.contains("amber-0\n1 Placement\n") && !map.contains("violet"), "{map}");
    browser.click("//nav/a[.='Overview']").await;
    let counts = figures("2 assignments").await;
    assert!(["Clusters\n2\n", "Placements\n1\n", "Short\n1\n"].iter().all(|count| counts.contains(count)), "{counts}");
    let bars = "[...document.querySelectorAll('.plot title')].map(bar => bar.textContent.split('UTC: ')[1]).join()";
    assert_eq!(browser.evaluate(bars).await, "1 change, 0 by a taint");

    let alice = api.token("alice");
    for path in [
        "/",
        "/placements",
        "/placements/amber/amber-app",
        "/placements/amber/amber-app?at=now",
        "/clusters?colour=booked",
        "/clusters/amber-0",
        "/history",
        "/history?cluster=amber-0",
        "/history.csv",
        "/what-if",
        "/what-if?lose=*",
    ] {
        let page = get(&hub, &alice, path).await;
        assert!(
            page.status() == 200 && page.body().contains("amber") && !page.body().contains("violet"),
            "{path}: {page:?}"
        );
    }
    // What is another's looks the same as what is not there.
    for path in [
        "/placements/violet/violet-app",
        "/placements/violet/violet-app?at=now",
        "/placements/amber/amber-app?cluster=violet-0",
        "/clusters/violet-0",
        "/clusters?q=violet",
        "/history?namespace=violet",
        "/history.csv?cluster=violet-0",
        "/what-if?lose=violet-0",
        "/what-if?edit=violet/violet-app",
    ] {
        let (theirs, nobodys) =
            (get(&hub, &alice, path).await, get(&hub, &alice, &path.replace("violet", "indigo")).await);
        let start = |page: &str| {
            page.replace("violet", "indigo").split("<time").next().unwrap().split("Timeline").next().unwrap().to_owned()
        };
        assert_eq!((theirs.status(), start(theirs.body())), (nobodys.status(), start(nobodys.body())), "{path}");
    }
    // Knowing of a cluster through a binding is not the right to get it.
    let bound = get(&hub, &alice, "/clusters/amber-0").await.into_body();
    assert!(bound.contains("amber/amber-app") && !bound.contains("Failing") && !bound.contains("allocatable"));
    let grab = objects::binding("amber", "violet").to_string();
    let refused =
        ask(&hub, "/what-if", &[("authorization", &format!("Bearer {alice}"))], Some(&[("manifest", &grab)])).await;
    assert!(refused.body().contains("Not allowed") && !refused.body().contains("violet-0"));
    assert!(!hub.log().contains(&alice));

    // A shadow publishes nothing, so it comes to differ from what is published.
    hub.terminate().await;
    api.apply(objects::cluster("amber-new", json!({keys::CLUSTER_SET: "amber"}))).await;
    let shadow = Hub::on(&api).args(["--mode", "shadow"]).start().await;
    browser.sees("//*[@id='stale']", "not answering").await;
    browser.open(&shadow.url()).await;
    let differences = browser.sees(&card("Differences from OCM"), "amber-new").await;
    assert!(differences.contains("1 of 1 Placements") && !differences.contains("violet"), "{differences}");
}
