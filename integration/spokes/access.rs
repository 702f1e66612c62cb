//! Who may ask, and when that ends.

use std::time::{Duration, Instant, SystemTime};

use placement_hub::api::{GROUP, keys};
use placement_hub::grpc::proto::audit_service_client::AuditServiceClient;
use placement_hub::grpc::proto::watch_assignments_response::Event;
use placement_hub::grpc::proto::{AcknowledgeRequest, ListChangesRequest, ListSpokesRequest};

use super::*;
use crate::rig::{ApiServer, Setup, User, eventually};

const WEB: [&str; 1] = ["team/web"];

/// The checks that wait for caches to run out do so side by side.
#[tokio::test]
async fn callers_get_only_what_is_theirs_and_only_while_it_is() {
    let users = ["tenant", "guest", "leaver", "nobody"].map(|name| User::new(name, &[]));
    let users = users.into_iter().chain([User::new("iam-role", &["open-cluster-management:east"])]).collect();
    let api = ApiServer::start_with(Setup { users, ..Setup::default() }).await;
    api.apply_all(objects::bound_set("team")).await;
    for name in ["east", "west", "cluster", "unaccepted", "deleted"] {
        api.apply(objects::cluster(name, json!({}))).await;
    }
    api.apply(objects::placement("team/web", json!({}))).await;
    let hub = Hub::on(&api).start().await;
    await_assignments(&spoke(&api, &hub, "east"), "", &WEB).await;

    spokes_see_their_own_cluster_only(&api, &hub).await;
    bad_credentials_are_refused(&api, &hub).await;
    people_need_rights(&api, &hub).await;
    tokio::join!(
        a_revoked_cluster_is_cut_off(&api, &hub),
        an_expiring_certificate_is_cut_off(&api, &hub),
        withdrawn_rights_and_tokens_are_cut_off(&api, &hub),
        an_unbound_tenant_is_cut_off(&api, &hub),
    );
    bad_tokens_do_not_flood_the_api_server(&api, &hub).await;
    another_writers_gap_never_shows(&api, &hub).await;
}

fn spoke(api: &ApiServer, hub: &Hub, cluster: &str) -> Target {
    with_certificate(hub, &api.authority.sign(&klusterlet(cluster)))
}

async fn add_on_token(api: &ApiServer, key: &str) -> String {
    let labels = json!({"addon.open-cluster-management.io/token-infrastructure": "true"});
    api.apply(objects::object("ServiceAccount", key, json!({"metadata": {"labels": labels}}))).await;
    api.service_account_token(key).await
}

/// Lets `user` get the Placements of a namespace or, without one, all Placements and clusters.
async fn grant(api: &ApiServer, user: &str, namespace: Option<&str>) {
    let (prefix, key) = namespace.map_or(("Cluster", user.into()), |namespace| ("", format!("{namespace}/{user}")));
    let rules = json!([{"apiGroups": [GROUP], "resources": ["placements", "managedclusters"], "verbs": ["get"]}]);
    api.apply(objects::object(&format!("{prefix}Role"), &key, json!({"rules": rules}))).await;
    let binding = json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": format!("{prefix}Role"), "name": user},
        "subjects": [{"kind": "User", "name": user}],
    });
    api.apply(objects::object(&format!("{prefix}RoleBinding"), &key, binding)).await;
}

async fn spokes_see_their_own_cluster_only(api: &ApiServer, hub: &Hub) {
    let add_on = format!("{OCM}:cluster:east:addon:logs");
    let agents = [
        spoke(api, hub, "east"),
        with_certificate(hub, &api.authority.client(&format!("{add_on}:agent:x1"), Some(&add_on))),
        with_token(hub, &add_on_token(api, "east/logs-agent").await),
        with_token(hub, &api.token("iam-role")),
    ];
    for agent in &agents {
        assert_eq!(get(agent, about("")).await.unwrap(), WEB);
        assert_eq!(get(agent, about("east")).await.unwrap(), WEB);
        let mut client = assignment_client(agent.connect().await.unwrap());
        for other in ["west", "cluster", "managed-clusters", "nowhere"] {
            assert_refused(get(agent, about(other)).await, Code::PermissionDenied, "only about east");
            assert_refused(watch(agent, other).await, Code::PermissionDenied, "only about east");
            let report = AcknowledgeRequest { cluster: other.into(), ..Default::default() };
            assert_refused(client.acknowledge(report).await, Code::PermissionDenied, "only about east");
        }
        let listed = client.list_spokes(ListSpokesRequest::default()).await.unwrap().into_inner().spokes;
        assert!(listed.iter().all(|spoke| spoke.cluster == "east"), "{listed:?}");
    }
    let impostors = [
        with_certificate(hub, &api.authority.client(&format!("{add_on}:agent:x1"), Some(&format!("{OCM}:cluster")))),
        with_certificate(hub, &api.authority.client(&format!("{OCM}:east:x1"), Some(&format!("{OCM}:west")))),
        with_token(hub, &api.service_account_token("east/default").await),
        with_token(hub, &api.service_account_token("east/unlabelled-agent").await),
    ];
    for impostor in &impostors {
        for cluster in ["", "east", "west", "cluster"] {
            assert_refused(get(impostor, about(cluster)).await, Code::PermissionDenied, "may not get placements");
        }
    }
    assert_refused(get(&spoke(api, hub, "nowhere"), about("")).await, Code::PermissionDenied, "does not accept");
}

async fn bad_credentials_are_refused(api: &ApiServer, hub: &Hub) {
    let mut expired = klusterlet("east");
    expired.not_after = rcgen::date_time_ymd(2020, 1, 1);
    let elsewhere = scratch();
    let foreign = CertificateAuthority::new(elsewhere.path(), "ca").sign(&klusterlet("east"));
    let cases = [
        (anonymous(hub), "is needed"),
        (with_token(hub, "made-up"), "does not accept the token"),
        (with_certificate(hub, &api.authority.sign(&expired)), "has expired"),
        (with_certificate(hub, &foreign), "not signed by a CA that the hub trusts"),
    ];
    for (target, words) in cases {
        assert_refused(get(&target, about("east")).await, Code::Unauthenticated, words);
        assert_refused(watch(&target, "east").await, Code::Unauthenticated, words);
    }
}

async fn people_need_rights(api: &ApiServer, hub: &Hub) {
    let [admin, tenant, nobody] = ["admin", "tenant", "nobody"].map(|user| with_token(hub, &api.token(user)));
    let within = |namespace: &str, cluster| GetAssignmentsRequest { namespace: namespace.into(), ..about(cluster) };
    grant(api, "tenant", Some("team")).await;
    until("the tenant's role", async || get(&tenant, within("team", "east")).await.is_ok_and(|it| it == WEB)).await;
    assert_refused(get(&tenant, about("east")).await, Code::PermissionDenied, "in all namespaces");
    assert_refused(get(&tenant, within("other", "east")).await, Code::PermissionDenied, "\"other\"");
    assert_refused(get(&tenant, within("team", "nowhere")).await, Code::PermissionDenied, "managedclusters");
    assert_refused(get(&nobody, within("team", "east")).await, Code::PermissionDenied, "nobody may not");
    let mut client = assignment_client(tenant.connect().await.unwrap());
    assert_refused(client.list_spokes(ListSpokesRequest::default()).await, Code::PermissionDenied, "may not list");
    let mut audit = AuditServiceClient::new(tenant.connect().await.unwrap());
    let overlong = ListChangesRequest { namespace: "n".repeat(100_000), ..Default::default() };
    assert_refused(audit.list_changes(overlong).await, Code::InvalidArgument, "at most 253 bytes");

    assert_eq!(get(&admin, about("west")).await.unwrap(), WEB);
    assert_eq!(get(&admin, within("other", "west")).await.unwrap(), [""; 0]);
    assert_refused(get(&admin, about("nowhere")).await, Code::NotFound, "nowhere");
    assert_refused(get(&admin, about("")).await, Code::InvalidArgument, "name one");
    assert_refused(get(&admin, within("Team ", "west")).await, Code::InvalidArgument, "namespace");
    let misspelt = GetAssignmentsRequest { label_selector: "tier in web".into(), ..about("west") };
    assert_refused(get(&admin, misspelt).await, Code::InvalidArgument, "label selector");
}

async fn a_revoked_cluster_is_cut_off(api: &ApiServer, hub: &Hub) {
    for cluster in ["unaccepted", "deleted"] {
        let agent = spoke(api, hub, cluster);
        let stream = watch(&agent, "").await.unwrap();
        match cluster {
            "deleted" => api.delete("ManagedCluster", cluster).await,
            _ => _ = api.patch("ManagedCluster", cluster, json!({"spec": {"hubAcceptsClient": false}})).await,
        }
        assert_refused(end_of(stream).await, Code::PermissionDenied, "does not accept");
        assert_refused(get(&agent, about("")).await, Code::PermissionDenied, "does not accept");
    }
}

async fn an_expiring_certificate_is_cut_off(api: &ApiServer, hub: &Hub) {
    let mut brief = klusterlet("east");
    brief.not_after = (SystemTime::now() + Duration::from_secs(30)).into();
    let stream = watch(&with_certificate(hub, &api.authority.sign(&brief)), "").await.unwrap();
    assert_refused(end_of(stream).await, Code::Unauthenticated, "has expired");
}

async fn withdrawn_rights_and_tokens_are_cut_off(api: &ApiServer, hub: &Hub) {
    grant(api, "leaver", None).await;
    let leaver = with_token(hub, &api.token("leaver"));
    await_assignments(&leaver, "east", &WEB).await;
    let of_leaver = watch(&leaver, "east").await.unwrap();
    let of_add_on = watch(&with_token(hub, &add_on_token(api, "west/logs-agent").await), "").await.unwrap();
    api.delete("ClusterRoleBinding", "leaver").await;
    api.delete("ServiceAccount", "west/logs-agent").await;
    assert_refused(end_of(of_leaver).await, Code::PermissionDenied, "leaver may not");
    assert_refused(end_of(of_add_on).await, Code::Unauthenticated, "does not accept the token");
}

async fn an_unbound_tenant_is_cut_off(api: &ApiServer, hub: &Hub) {
    api.apply(objects::binding("guests", "global")).await;
    grant(api, "guest", Some("guests")).await;
    let client = assignment_client(with_token(hub, &api.token("guest")).connect().await.unwrap());
    let request = WatchAssignmentsRequest { cluster: "east".into(), namespace: "guests".into(), ..Default::default() };
    let open = async || client.clone().watch_assignments(request.clone()).await.ok();
    let stream = eventually("the guest's rights", open).await.into_inner();
    api.delete("ManagedClusterSetBinding", "guests/global").await;
    assert_refused(end_of(stream).await, Code::PermissionDenied, "no longer bound");
}

async fn bad_tokens_do_not_flood_the_api_server(api: &ApiServer, hub: &Hub) {
    let (before, start, mut limited) = (api.writes(&["tokenreviews"]).await, Instant::now(), 0);
    for attempt in 0..200 {
        let status = get(&with_token(hub, &format!("bad-{attempt}")), about("east")).await.unwrap_err();
        assert!(matches!(status.code(), Code::Unauthenticated | Code::ResourceExhausted), "{status:?}");
        limited += u64::from(status.code() == Code::ResourceExhausted);
    }
    let reviews = api.writes(&["tokenreviews"]).await - before;
    assert!(reviews + limited <= 200 && reviews <= 22 + 2 * start.elapsed().as_secs(), "{reviews} reviews");
    assert_eq!(get(&with_token(hub, &api.token("admin")), about("east")).await.unwrap(), WEB);
}

async fn another_writers_gap_never_shows(api: &ApiServer, hub: &Hub) {
    let left_alone = json!({"metadata": {"annotations": {keys::SCHEDULING_DISABLED: "true"}}, "spec": {}});
    let write = async |key: &str, clusters: &[&str]| {
        let entries: Vec<_> = clusters.iter().map(|name| json!({"clusterName": name, "reason": ""})).collect();
        let slice = json!({"metadata": {"labels": {keys::PLACEMENT: "theirs"}}, "status": {"decisions": entries}});
        api.apply(objects::object("PlacementDecision", key, slice)).await;
    };
    for namespace in ["unbound", "team"] {
        api.apply(objects::object("Placement", &format!("{namespace}/theirs"), left_alone.clone())).await;
        write(&format!("{namespace}/theirs-decision-1"), &["east", "west"]).await;
    }
    let (east, west) = (spoke(api, hub, "east"), spoke(api, hub, "west"));
    await_assignments(&east, "", &["team/theirs", "team/web"]).await;
    let mut stream = watch(&east, "").await.unwrap();

    write("team/theirs-decision-1", &[]).await;
    write("team/theirs-decision-2", &["east"]).await;
    await_assignments(&west, "", &WEB).await;
    api.delete("Placement", "team/web").await;
    let mut next = stream.message().await.unwrap().unwrap();
    while matches!(next.event, Some(Event::Unchanged(_))) {
        next = stream.message().await.unwrap().unwrap();
    }
    let Some(Event::Changes(changes)) = next.event else { panic!("{next:?}") };
    assert_eq!((names(&changes.applied), names(&changes.removed)), (vec![], vec!["team/web".into()]));
}
