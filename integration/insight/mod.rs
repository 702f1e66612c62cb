//! `explain`, `simulate`, `compare` and OCM's debug endpoint, on a real hub and with real RBAC.

use std::collections::{BTreeMap, BTreeSet};

use http::Method;
use placement_hub::api::{GROUP, keys};
use placement_hub::kubernetes::{ClientOptions, connect};
use serde_json::{Value, json};

use crate::rig::objects::{self, matching, object};
use crate::rig::{ApiServer, Consumer, Hub, Setup, User, command, eventually};

const CLUSTERS: [(&str, &str); 6] =
    [("eu-1", "eu"), ("eu-2", "eu"), ("eu-3", "eu"), ("us-1", "us"), ("us-2", "us"), ("secret", "us")];

type Selections = BTreeMap<&'static str, BTreeSet<String>>;

struct Rig {
    hub: Hub,
    consumer: Consumer,
    api: ApiServer,
}

struct Answer {
    code: i32,
    out: String,
    err: String,
}

impl Answer {
    #[track_caller]
    fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("{}{}", self.out, self.err))
    }

    #[track_caller]
    fn says(&self, code: i32, words: &str) {
        let all = format!("{}{}", self.out, self.err);
        assert!(self.code == code && all.contains(words), "wanted {code} and {words:?}, got {}: {all}", self.code);
    }
}

/// Lets the user do `verbs` to Placements in `shop`.
fn grant(user: &str, verbs: &[&str]) -> [Value; 2] {
    let (key, rbac) = (format!("shop/{user}"), "rbac.authorization.k8s.io");
    let rules = json!({"rules": [{"apiGroups": [GROUP], "resources": ["placements"], "verbs": verbs}]});
    let subjects = [json!({"kind": "User", "name": user, "apiGroup": rbac})];
    let binding = json!({"subjects": subjects, "roleRef": {"kind": "Role", "name": user, "apiGroup": rbac}});
    [object("Role", &key, rules), object("RoleBinding", &key, binding)]
}

impl Rig {
    /// `ops` has every cluster, and `shop` all but `secret`. `editor` and `reader` have rights in `shop` only.
    async fn start(mode: &str) -> Self {
        let users = ["editor", "reader"].map(|name| User::new(name, &[])).into();
        let api = ApiServer::start_with(Setup { users, ..Setup::default() }).await;
        let consumer = Consumer::start(&api).await;
        api.apply_all(objects::bound_set("ops")).await;
        api.apply(object("ManagedClusterSet", "open", json!({"spec": {}}))).await;
        api.apply(objects::binding("shop", "open")).await;
        api.apply_all(grant("editor", &["get", "create"]).into_iter().chain(grant("reader", &["get"]))).await;
        for (name, region) in CLUSTERS {
            let set = if name == "secret" { "closed" } else { "open" };
            api.apply(objects::cluster(name, json!({"region": region, keys::CLUSTER_SET: set}))).await;
        }
        api.apply(objects::placement("ops/agent", json!({}))).await;
        api.apply(objects::placement("shop/eu", matching(json!({"region": "eu"})))).await;
        let by_name = json!({"numberOfClusters": 2, "prioritizerPolicy": {"mode": "Exact"}});
        api.apply(objects::placement("shop/web", by_name)).await;
        Self { hub: Hub::on(&api).args(["--mode", mode]).start().await, consumer, api }
    }

    async fn run(&self, user: &str, line: &str) -> Answer {
        let mut command = command(self.api.folder());
        command.args(line.split(' ')).env("PLACEMENT_HUB_TOKEN", self.api.token(user));
        command.env("PLACEMENT_HUB_SERVER", self.hub.url()).env("PLACEMENT_HUB_CA_FILE", self.hub.ca_file());
        let output = tokio::process::Command::from(command).kill_on_drop(true).output().await.unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Answer { code: output.status.code().unwrap(), out, err }
    }

    /// Where [`Rig::run`] finds it.
    fn save(&self, name: &str, manifest: &Value) {
        std::fs::write(self.api.folder().join(name), manifest.to_string()).unwrap();
    }

    /// The status and body of a request to the debug endpoint.
    async fn debug(&self, user: &str, method: Method, path: &str, body: String) -> (u16, Value) {
        let cluster = json!({"server": self.hub.url(), "certificate-authority": self.hub.ca_file()});
        let config = json!({
            "current-context": "hub",
            "clusters": [{"name": "hub", "cluster": cluster}],
            "users": [{"name": "hub", "user": {"token": self.api.token(user)}}],
            "contexts": [{"name": "hub", "context": {"cluster": "hub", "user": "hub"}}],
        });
        self.save("debug-client", &config);
        let options = ClientOptions { kubeconfig: Some(self.api.folder().join("debug-client")), context: None };
        let request = http::Request::builder().method(method).uri(format!("/debug/placements/{path}"));
        let request = request.body(body.into_bytes().into()).unwrap();
        let (head, body) = connect(&options).await.unwrap().client.send(request).await.unwrap().into_parts();
        (head.status.as_u16(), serde_json::from_slice(&body.collect_bytes().await.unwrap()).unwrap())
    }

    /// Waits until each Placement has what the moves of the named phases make of `before`.
    async fn expect(&self, before: &Selections, simulation: &Value, phases: &[&str]) {
        for effect in simulation["effects"].as_array().unwrap() {
            let key = ["namespace", "name"].map(|part| effect["placement"][part].as_str().unwrap()).join("/");
            let mut wanted: BTreeSet<&str> = before[&*key].iter().map(String::as_str).collect();
            for movement in phases.iter().flat_map(|phase| effect[phase].as_array().unwrap()) {
                for name in movement["clusters"].as_array().unwrap().iter().map(|name| name.as_str().unwrap()) {
                    assert!(if movement["direction"] == "Added" { wanted.insert(name) } else { wanted.remove(name) });
                }
            }
            self.consumer.expect(&key, &Vec::from_iter(wanted)).await;
        }
    }
}

#[tokio::test]
async fn a_leader_explains_within_rbac_and_does_what_it_has_simulated() {
    let rig = Rig::start("active").await;
    rig.consumer.expect("ops/agent", &CLUSTERS.map(|(name, _)| name)).await;
    rig.consumer.expect("shop/eu", &["eu-1", "eu-2", "eu-3"]).await;
    rig.consumer.expect("shop/web", &["eu-1", "eu-2"]).await;
    explanations(&rig).await;
    debug_endpoint(&rig).await;
    prediction(&rig).await;
}

async fn explanations(rig: &Rig) {
    rig.run("reader", "explain shop/eu --cluster us-1")
        .await
        .says(0, "needs label region=eu, and the cluster has region=us");
    rig.run("reader", "explain shop/web --cluster eu-3").await.says(0, "ties with eu-2, whose name comes first");
    rig.run("reader", "explain shop/web -o csv").await.says(0, "3,eu-3,false,0");
    let hidden = rig.run("reader", "explain shop/web --cluster secret -o yaml").await.out;
    let absent = rig.run("reader", "explain shop/web --cluster absent -o yaml").await.out;
    assert!(hidden.contains("Unbound") && hidden.replace("secret", "absent") == absent, "{hidden}");
    rig.run("reader", "explain shop/none").await.says(2, "there is no Placement shop/none");
    for key in ["ops/agent", "ops/none"] {
        rig.run("reader", &format!("explain {key}")).await.says(2, "PermissionDenied");
    }

    rig.save("us.json", &objects::placement("shop/us", matching(json!({"region": "us"}))));
    rig.run("editor", "explain --preview us.json").await.says(0, "shop/us would have 2 clusters");
    for line in ["explain --preview us.json", "simulate --apply us.json"] {
        rig.run("reader", line).await.says(2, "may not create placements");
    }
    rig.save("binding.json", &objects::binding("shop", "global"));
    rig.run("editor", "simulate --apply binding.json").await.says(2, "get every ManagedCluster");
    let own = rig.run("reader", "simulate --taint *:drain -o json").await.json();
    assert_eq!([&own["clustersChanged"], &own["placements"], &own["removals"]], [5, 2, 5]);
}

async fn debug_endpoint(rig: &Rig) {
    let get = async |user, path| rig.debug(user, Method::GET, path, String::new()).await;
    let (status, reply) = get("reader", "shop/eu").await;
    let filtered = [
        json!({"name": "Predicate", "filteredClusters": ["eu-1", "eu-2", "eu-3"]}),
        json!({"name": "Predicate,TaintToleration", "filteredClusters": ["eu-3", "eu-1", "eu-2"]}),
    ];
    assert_eq!((status, &reply["filteredPipelineResults"]), (200, &json!(filtered)));
    assert_eq!(reply["placement"]["metadata"], json!({"name": "eu", "namespace": "shop"}));
    let steady = json!({"name": "Steady", "weight": 1, "scores": {"eu-1": 100, "eu-2": 100, "eu-3": 100}});
    assert_eq!(reply["prioritizeResults"][1], steady);
    assert_eq!(reply["aggregatedScores"][0], json!({"clusterName": "eu-3", "score": 100}));
    let refused = [
        ("reader", "shop/none", 404),
        ("reader", "ops/none", 403),
        ("reader", "shop", 400),
        ("nobody", "shop/eu", 401),
    ];
    for (user, path, wanted) in refused {
        let (status, reply) = get(user, path).await;
        assert!(status == wanted && reply["error"].is_string(), "{user} {path}: {status} {reply}");
    }

    let given = objects::placement("shop/draft", matching(json!({"region": "us"}))).to_string();
    let (_, reply) = rig.debug("editor", Method::POST, "", given.clone()).await;
    assert_eq!(reply["filteredPipelineResults"][0]["filteredClusters"], json!(["us-1", "us-2"]));
    assert_eq!(rig.debug("reader", Method::POST, "", given).await.0, 403);
    assert_eq!(rig.debug("editor", Method::POST, "", "{".into()).await.0, 400);
    assert_eq!(rig.debug("editor", Method::PUT, "shop/eu", String::new()).await.0, 405);
}

async fn prediction(rig: &Rig) {
    let mut edited = matching(json!({"region": "eu"}));
    edited["predicates"][0]["requiredClusterSelector"]["celSelector"] =
        json!({"celExpressions": ["managedCluster.metadata.name != 'eu-3'"]});
    let edited = objects::placement("shop/eu", edited);
    rig.save("edited.json", &edited);
    let line = "simulate --apply edited.json --lose eu-1 --lose eu-2 --label us-2:region=eu";
    let writes = rig.consumer.view().decision_writes;
    let simulation = rig.run("admin", &format!("{line} -o json")).await.json();
    assert_eq!([&simulation["removals"], &simulation["heldAtFirst"], &simulation["heldInTheEnd"]], [7, 1, 0]);
    rig.run("admin", &format!("{line} --max-removals 7")).await.says(0, "7 removals and 3 additions");
    rig.run("admin", &format!("{line} --max-removals 6")).await.says(1, "over --max-removals 6");
    assert_eq!(rig.consumer.view().decision_writes, writes);

    let before =
        ["ops/agent", "shop/eu", "shop/web"].map(|key| (key, rig.consumer.view().selected(key).clone())).into();
    rig.api.apply(edited).await;
    rig.api.label("us-2", json!({"region": "eu"})).await;
    rig.api.patch("ManagedCluster", "eu-1", objects::unreachable()).await;
    rig.consumer.until("eu-1 to be left", |view| view.holders("eu-1").is_empty()).await;
    rig.api.patch("ManagedCluster", "eu-2", objects::unreachable()).await;
    rig.consumer.until("the brake", |view| view.condition("shop/web", "EvictionsHeld").is_object()).await;
    rig.expect(&before, &simulation, &["atFirst"]).await;
    rig.run("reader", "explain shop/web --cluster eu-2").await.says(0, "only because the eviction brake holds it");
    let release = json!({"metadata": {"annotations": {keys::RELEASE_EVICTIONS: "2100-01-01T00:00:00Z"}}});
    rig.api.patch("ManagedCluster", "eu-2", release).await;
    rig.expect(&before, &simulation, &["atFirst", "later"]).await;

    let recorded = eventually("the history", async || {
        Some(rig.run("reader", "explain shop/eu --cluster eu-3 --at now").await).filter(|it| it.out.contains("It left"))
    });
    let recorded = recorded.await;
    recorded.says(0, "Placement edited by test");
    recorded.says(0, "celExpressions");
}

#[tokio::test]
async fn a_shadow_and_a_read_only_kubeconfig_find_the_same_differences() {
    let rig = Rig::start("shadow").await;
    let published: [(&str, &[&str]); 3] = [
        ("ops/agent", &["eu-1", "eu-2", "eu-3", "secret", "us-1"]),
        ("shop/eu", &["eu-1", "eu-2", "eu-3"]),
        ("shop/web", &["eu-1", "secret"]),
    ];
    for (key, clusters) in published {
        let metadata = &rig.api.get("Placement", key).await.unwrap()["metadata"];
        let (name, uid) = (&metadata["name"], &metadata["uid"]);
        let owner = json!({"apiVersion": format!("{GROUP}/v1beta1"), "kind": "Placement", "name": name, "uid": uid, "controller": true});
        let labels = json!({keys::PLACEMENT: name, keys::GROUP_INDEX: "0", keys::GROUP_NAME: ""});
        let entries: Vec<_> = clusters.iter().map(|name| json!({"clusterName": name, "reason": ""})).collect();
        let body =
            json!({"metadata": {"labels": labels, "ownerReferences": [owner]}, "status": {"decisions": entries}});
        rig.api.apply(object("PlacementDecision", &format!("{key}-decision-1"), body)).await;
    }
    let served = eventually("the shadow to see the slices", async || {
        Some(rig.run("admin", "compare -o json").await)
            .filter(|answer| answer.out.contains("secret") && answer.out.contains("no eligible"))
    });
    let served = served.await;
    let differing: Vec<_> =
        served.json()["differences"].as_array().unwrap().iter().map(|it| it["placement"]["name"].clone()).collect();
    assert_eq!((served.code, json!(differing)), (1, json!(["agent", "web"])));
    let own = rig.run("reader", "compare").await;
    own.says(1, "Compared 2 Placements");
    assert!(!own.out.contains("secret") && !own.out.contains("ops/"), "{}", own.out);
    rig.run("reader", "explain shop/web").await.says(0, "Another process published this selection");

    let rules = json!({"rules": [{"apiGroups": [GROUP], "resources": ["*"], "verbs": ["list"]}]});
    let [_, binding] = grant("reader", &[]);
    let binding = json!({"subjects": binding["subjects"], "roleRef": {"kind": "ClusterRole", "name": "lister"}});
    rig.api.apply_all([object("ClusterRole", "lister", rules), object("ClusterRoleBinding", "lister", binding)]).await;
    let kubeconfig = rig.api.kubeconfig_with_token(&rig.api.token("reader"));
    let line = format!("compare --direct -o json --kubeconfig {}", kubeconfig.display());
    let listed =
        eventually("the right to list", async || Some(rig.run("nobody", &line).await).filter(|it| it.code != 2));
    assert_eq!(listed.await.json(), served.json());
}
