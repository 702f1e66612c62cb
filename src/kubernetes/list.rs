//! Lists a collection: from the API server's cache where that is safe, since etcd takes five times as long.

use std::time::Duration;

use http::Method;
use kube::Client;
use serde::Deserialize;

use super::json_stream::JsonStream;
use super::mirror::{Decoder, Mirror, Snapshot};
use super::request::{ApiError, open, within};
use crate::api::ObjectMeta;
use crate::model::{Meta, Version};

/// The API server's own limit for a request is a minute.
const PATIENCE: Duration = Duration::from_secs(65);
const PAGE: &str = "2000";

/// The objects to follow.
#[derive(Clone, Debug)]
pub struct Collection {
    /// For messages.
    pub kind: &'static str,
    /// Such as `/apis/coordination.k8s.io/v1/namespaces/default/leases`.
    pub path: String,
    /// A `labelSelector` or a `fieldSelector`, and its value.
    pub selector: Option<(&'static str, String)>,
}

impl Collection {
    pub(super) fn url(&self, query: &[(&str, &str)]) -> String {
        let mut encoded = url::form_urlencoded::Serializer::new(String::new());
        format!("{}?{}", self.path, encoded.extend_pairs(query).extend_pairs(&self.selector).finish())
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct ListMeta {
    resource_version: String,
    r#continue: String,
    remaining_item_count: Option<usize>,
}

impl ListMeta {
    fn version(&self) -> Result<Version, ApiError> {
        self.resource_version.parse().map(Version).map_err(|_| ApiError::malformed("the list has no resourceVersion"))
    }
}

/// What etcd says of a collection right now, at the cost of reading one object.
pub(super) struct Head {
    pub version: Version,
    count: Option<usize>,
    first: Option<Meta>,
}

pub(super) async fn head(client: &Client, collection: &Collection) -> Result<Head, ApiError> {
    let mut first = None;
    let list = page(client, collection.url(&[("limit", "1")]), |json| first = meta_of(json)).await?;
    let rest = if list.r#continue.is_empty() { Some(0) } else { list.remaining_item_count };
    Ok(Head { version: list.version()?, count: rest.map(|rest| rest + usize::from(first.is_some())), first })
}

pub(super) fn meta_of(json: &str) -> Option<Meta> {
    #[derive(Deserialize)]
    struct Any {
        metadata: ObjectMeta,
    }
    serde_json::from_str(json).ok().map(|object: Any| Meta::from(&object.metadata))
}

/// Every object, at `known` or later. Only a server that was restored from a backup gives an earlier version.
pub(super) async fn list<D: Decoder>(
    client: &Client,
    collection: &Collection,
    mirror: &Mirror<D>,
    known: Version,
) -> Result<(Snapshot<D::Object>, Version), ApiError> {
    // etcd cannot count the matches of a selector, so the cache could not be checked.
    if collection.selector.is_none() {
        let mut snapshot = Snapshot::default();
        let url = collection.url(&[("resourceVersion", &known.to_string()), ("resourceVersionMatch", "NotOlderThan")]);
        let (head, cached) =
            tokio::join!(head(client, collection), page(client, url, |json| mirror.read(json, &mut snapshot)));
        let head = head?;
        match cached.and_then(|list| list.version()) {
            Ok(version) if head.version >= known && (version >= head.version || head.agrees_with(&snapshot)) => {
                return Ok((snapshot, version));
            }
            Ok(_) => tracing::debug!(kind = collection.kind, "the API server's cache may be behind; listing from etcd"),
            Err(error) => tracing::debug!(kind = collection.kind, %error, "cannot list from the API server's cache"),
        }
    }
    let (mut snapshot, mut from) = (Snapshot::default(), String::new());
    loop {
        let url = collection.url(&[("limit", PAGE), ("continue", &from)]);
        let list = page(client, url, |json| mirror.read(json, &mut snapshot)).await?;
        if list.r#continue.is_empty() {
            return Ok((snapshot, list.version()?));
        }
        from = list.r#continue;
    }
}

impl Head {
    /// A cache's version stands still while its kind does, so an earlier one does not show that it is behind.
    fn agrees_with<T>(&self, cached: &Snapshot<T>) -> bool {
        self.count == Some(cached.len())
            && self.first.as_ref().is_none_or(|first| cached.version_of(&first.key) == Some(first.version))
    }
}

async fn page(client: &Client, url: String, item: impl FnMut(&str)) -> Result<ListMeta, ApiError> {
    let body = within(PATIENCE, open(client, Method::GET, &url, None)).await?;
    read_list(JsonStream::new(body, PATIENCE), item).await
}

async fn read_list(mut json: JsonStream, mut item: impl FnMut(&str)) -> Result<ListMeta, ApiError> {
    let mut meta = ListMeta::default();
    json.expect(b'{').await?;
    while !json.take(b'}').await? {
        let field = json.value(str::to_owned).await?;
        json.expect(b':').await?;
        if field == r#""items""# && json.take(b'[').await? {
            while !json.take(b']').await? {
                json.value(&mut item).await?;
                json.take(b',').await?;
            }
        } else if field == r#""metadata""# {
            meta = json.value(|text| serde_json::from_str(text)).await?.map_err(ApiError::malformed)?;
        } else {
            json.value(|_| ()).await?;
        }
        json.take(b',').await?;
    }
    // Only a body that was read to its end leaves the connection fit for another request.
    while json.fill().await? {}
    Ok(meta)
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use bytes::Bytes;
    use http_body_util::StreamBody;
    use serde_json::{Value, json};

    use super::*;

    /// Lists from a server that sends `body` in chunks of `size`.
    async fn items_of(body: &[u8], size: usize) -> Result<Vec<Value>, ApiError> {
        let chunks: Vec<Bytes> = body.chunks(size).map(Bytes::copy_from_slice).collect();
        let server = tower::service_fn(move |_| {
            let frames = chunks.clone().into_iter().map(|chunk| Ok::<_, Infallible>(http_body::Frame::data(chunk)));
            async { Ok::<_, Infallible>(http::Response::new(StreamBody::new(futures::stream::iter(frames)))) }
        });
        let mut items = Vec::new();
        let list =
            page(&Client::new(server, ""), "/".into(), |json| items.push(serde_json::from_str(json).unwrap())).await?;
        assert_eq!(list.version()?, Version(7));
        Ok(items)
    }

    fn list_of(count: usize) -> Value {
        let items =
            (0..count).map(|n| json!({"text": "é\"}],\n\u{1}".repeat(n % 3), "numbers": [-1.25e20, n, null, true]}));
        json!({"apiVersion": "v1", "items": items.collect::<Vec<_>>(), "metadata": {"resourceVersion": "7"}})
    }

    #[tokio::test]
    async fn a_list_reads_the_same_wherever_it_is_cut() {
        let list = list_of(4);
        for text in [list.to_string(), format!("{list:#}\n")] {
            for size in 1..=text.len() {
                assert_eq!(json!(items_of(text.as_bytes(), size).await.unwrap()), list["items"], "chunks of {size}");
            }
        }
        let long = list_of(3_000);
        assert_eq!(json!(items_of(long.to_string().as_bytes(), 1_001).await.unwrap()), long["items"]);
    }

    #[tokio::test]
    async fn a_list_that_ends_early_is_never_taken_for_a_shorter_one() {
        let text = list_of(3).to_string();
        for length in 0..text.len() {
            assert!(items_of(&text.as_bytes()[..length], 16).await.is_err(), "{length} bytes");
        }
    }
}
