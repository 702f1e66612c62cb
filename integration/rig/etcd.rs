//! etcd, and direct access to what the API server keeps in it.

use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures::stream::BoxStream;
use futures::{AsyncBufReadExt, StreamExt};
use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Value, json};

use super::requests::plural;
use super::{Process, free_address, program, until};

pub struct Etcd {
    pub address: SocketAddr,
    client: kube::Client,
    _process: Process,
}

/// A stored object, or its absence after a deletion.
pub struct Stored {
    pub key: String,
    pub json: Option<Vec<u8>>,
}

#[derive(Deserialize)]
struct Pair {
    key: String,
    value: Option<String>,
}

impl From<Pair> for Stored {
    fn from(Pair { key, value }: Pair) -> Self {
        let decode = |text| BASE64_STANDARD.decode(text).unwrap();
        Self { key: String::from_utf8(decode(key)).unwrap(), json: value.map(decode) }
    }
}

impl Etcd {
    pub async fn start(folder: &Path) -> Self {
        let (address, peer) = (free_address(), format!("http://{}", free_address()));
        let url = format!("http://{address}");
        let mut command = Command::new(program("etcd"));
        command.env_clear().env("ETCD_UNSUPPORTED_ARCH", "arm64").arg("--data-dir").arg(folder.join("etcd"));
        command.args(["--listen-client-urls", &url, "--advertise-client-urls", &url, "--listen-peer-urls", &peer]);
        command.args(["--initial-advertise-peer-urls", &peer, "--initial-cluster", &format!("default={peer}")]);
        command.args(["--quota-backend-bytes=8000000000", "--heartbeat-interval=50", "--election-timeout=250"]);
        let mut process = Process::spawn(&mut command, folder.join("etcd.log"));
        let client = kube::Client::try_from(kube::Config::new(url.parse().unwrap())).unwrap();
        until("etcd", async || {
            process.assert_running();
            client.request_text(post("kv/txn", json!({}))).await.is_ok()
        })
        .await;
        Self { address, client, _process: process }
    }

    /// Stores Namespaces and custom resources, status included. Nothing is validated, and it is very fast.
    pub async fn store(&self, objects: &[Value]) {
        for chunk in objects.chunks(100) {
            let puts = chunk.iter().cloned().map(|mut object| {
                object["metadata"]["creationTimestamp"] = "2026-01-01T00:00:00Z".into();
                object["metadata"]["generation"] = 1.into();
                if object["metadata"]["uid"].is_null() {
                    object["metadata"]["uid"] = uuid::Uuid::new_v4().to_string().into();
                }
                json!({"requestPut": {"key": encode(&key_of(&object)), "value": encode(&object.to_string())}})
            });
            self.client.request_text(post("kv/txn", json!({"success": puts.collect_vec()}))).await.unwrap();
        }
    }

    /// What is stored under `prefix` now, and each change from then on.
    pub async fn follow(&self, prefix: &str) -> (Vec<Stored>, BoxStream<'static, Vec<Stored>>) {
        #[derive(Deserialize)]
        struct Range {
            header: Value,
            #[serde(default)]
            kvs: Vec<Pair>,
        }
        #[derive(Deserialize)]
        struct Message {
            result: Events,
        }
        #[derive(Deserialize)]
        struct Events {
            #[serde(default)]
            events: Vec<Event>,
            #[serde(default)]
            canceled: bool,
        }
        #[derive(Deserialize)]
        struct Event {
            kv: Pair,
        }

        let mut keys = json!({"key": encode(prefix), "range_end": encode(&format!("{prefix}\u{7f}"))});
        let range: Range = self.client.request(post("kv/range", keys.clone())).await.unwrap();
        keys["start_revision"] = (range.header["revision"].as_str().unwrap().parse::<u64>().unwrap() + 1).into();
        let watch = self.client.request_stream(post("watch", json!({"create_request": keys}))).await.unwrap();
        let changes = watch.lines().map(|line| {
            let Message { result } = serde_json::from_str(&line.ok()?).ok()?;
            (!result.canceled).then(|| result.events.into_iter().map(|event| event.kv.into()).collect())
        });
        let changes = tokio_stream::StreamExt::map_while(changes, |batch| batch);
        (range.kvs.into_iter().map(Stored::from).collect(), changes.boxed())
    }
}

fn key_of(object: &Value) -> String {
    let group = object["apiVersion"].as_str().unwrap().split_once('/').map(|(group, _)| group);
    let resource = plural(object["kind"].as_str().unwrap());
    let meta = &object["metadata"];
    let parts = [Some("/registry"), group, Some(&resource), meta["namespace"].as_str(), meta["name"].as_str()];
    parts.into_iter().flatten().join("/")
}

fn encode(text: &str) -> String {
    BASE64_STANDARD.encode(text)
}

fn post(method: &str, body: Value) -> http::Request<Vec<u8>> {
    http::Request::post(format!("/v3/{method}")).body(body.to_string().into_bytes()).unwrap()
}
