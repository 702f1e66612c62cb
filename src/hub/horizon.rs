//! Reads the API server directly, for what the assignments must not take from a watch.

use std::time::Duration;

use futures::future::BoxFuture;
use kube::api::{ListParams, ObjectList, PartialObjectMeta};
use kube::core::Request;

use crate::api::keys;
use crate::assignments::{Probe, SliceVersions};
use crate::model::{Key, Kind, Version};

const PATIENCE: Duration = Duration::from_secs(5);

pub(super) struct ApiProbe(pub kube::Client);

impl ApiProbe {
    /// A list without a version is as fresh as etcd, and not from a cache that may lag.
    async fn list(&self, path: String, options: ListParams) -> Option<ObjectList<PartialObjectMeta>> {
        let request = Request::new(path).list_metadata(&options).ok()?;
        tokio::time::timeout(PATIENCE, self.0.request(request)).await.ok()?.ok()
    }
}

impl Probe for ApiProbe {
    fn version(&self, kind: Kind) -> BoxFuture<'_, Option<Version>> {
        Box::pin(async move {
            let path = format!("/apis/{}/{}", kind.api_version(), kind.plural());
            version(self.list(path, ListParams::default().limit(1)).await?.metadata.resource_version)
        })
    }

    fn slices<'a>(&'a self, Key { namespace, name }: &'a Key) -> BoxFuture<'a, Option<SliceVersions>> {
        Box::pin(async move {
            let kind = Kind::Decision;
            let path = format!("/apis/{}/namespaces/{namespace}/{}", kind.api_version(), kind.plural());
            let list = self.list(path, ListParams::default().labels(&format!("{}={name}", keys::PLACEMENT))).await?;
            let slices = list.items.into_iter().map(|slice| slice.metadata);
            slices.map(|slice| Some((slice.name?.into(), version(slice.resource_version)?))).collect()
        })
    }
}

fn version(text: Option<String>) -> Option<Version> {
    text?.parse().ok().map(Version)
}
