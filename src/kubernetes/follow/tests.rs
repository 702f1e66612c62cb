//! Servers that a real one cannot be made to imitate, on paused time.

use bytes::Bytes;
use futures::{StreamExt, stream};
use http_body::Frame;
use http_body_util::StreamBody;
use serde_json::{Value, json};

use super::*;
use crate::model::Kind;

/// The bindings in a list, by name and version.
type Items = &'static [(&'static str, u64)];

#[derive(Clone, Copy)]
struct Server {
    etcd: (u64, Items),
    cache: (u64, Items),
    /// What each watch sends before it falls silent.
    events: Items,
}

fn binding(&(name, version): &(&str, u64)) -> Value {
    json!({"metadata": {"name": name, "resourceVersion": version.to_string()}})
}

impl Server {
    fn answer(self, query: &str) -> stream::BoxStream<'static, String> {
        if query.contains("watch=true") {
            let events = self.events.iter().map(|item| json!({"type": "MODIFIED", "object": binding(item)}));
            return stream::iter(events.map(|event| format!("{event}\n"))).chain(stream::pending()).boxed();
        }
        let (version, items) = if query.contains("NotOlderThan") { self.cache } else { self.etcd };
        let (page, rest) = items.split_at(if query == "limit=1" { 1 } else { items.len() });
        let metadata = json!({
            "resourceVersion": version.to_string(),
            "continue": if rest.is_empty() { "" } else { "more" },
            "remainingItemCount": rest.len(),
        });
        let list = json!({"items": page.iter().map(binding).collect::<Vec<_>>(), "metadata": metadata});
        stream::iter([list.to_string()]).boxed()
    }
}

/// What is told within a minute, of a server that is `first` for ten seconds and then `later`.
async fn news_of(first: Server, later: Server) -> Vec<String> {
    let started = Instant::now();
    let service = tower::service_fn(move |request: http::Request<kube::client::Body>| async move {
        let server = if started.elapsed().as_secs() < 10 { first } else { later };
        let chunks = server.answer(request.uri().query().unwrap());
        let frames = chunks.map(|chunk| Ok::<_, Infallible>(Frame::data(Bytes::from(chunk))));
        Ok::<_, Infallible>(http::Response::new(StreamBody::new(frames)))
    });
    let (client, collection) = (Client::new(service, ""), Collection { kind: "", path: "/".into(), selector: None });
    let mut told = Vec::new();
    let tell = |news: News<crate::model::Object>| match news {
        News::Lost(_) => told.push("lost".to_owned()),
        News::Reached { changes, version, by } => {
            let changes = changes.iter().map(|change| match change {
                Change::Applied(object) => format!(" +{}", object.meta().key),
                Change::Deleted(object) => format!(" -{}", object.meta().key),
                other => panic!("{other:?}"),
            });
            told.push(format!("{by:?} {version}{}", changes.collect::<String>()));
        }
    };
    let _ = tokio::time::timeout(Duration::from_secs(59), follow(&client, &collection, Kind::Binding, tell)).await;
    told
}

const QUIET: Server = Server { etcd: (9, &[("a", 1), ("b", 2)]), cache: (2, &[("a", 1), ("b", 2)]), events: &[] };

#[tokio::test(start_paused = true)]
async fn the_cache_is_used_unless_etcd_contradicts_it() {
    assert_eq!(news_of(QUIET, QUIET).await[0], "List 2 +a +b");
    for cache in [&[("a", 1)][..], &[("a", 0), ("b", 2)]] {
        let behind = Server { cache: (1, cache), ..QUIET };
        assert_eq!(news_of(behind, behind).await[0], "List 9 +a +b");
    }
}

#[tokio::test(start_paused = true)]
async fn waiting_events_make_one_batch_and_silence_ends_in_a_relist() {
    let busy = Server { events: &[("a", 3), ("b", 4)], ..QUIET };
    let later = Server { etcd: (9, &[("a", 3)]), cache: (5, &[("a", 3)]), events: &[] };
    assert_eq!(news_of(busy, later).await, ["List 2 +a +b", "Watch 4 +a +b", "lost", "List 5 -b"]);
}

#[tokio::test(start_paused = true)]
async fn a_restored_etcd_wins_over_a_cache_from_before() {
    let restored = Server { etcd: (1, &[("a", 1), ("c", 1)]), ..QUIET };
    assert_eq!(news_of(QUIET, restored).await, ["List 2 +a +b", "lost", "List 1 +c -b"]);
}
