//! Stores a spoke's capacity report, as an AddOnPlacementScore in its cluster's namespace.

use std::time::Duration;

use futures::future::BoxFuture;
use http::Method;
use kube::Client;
use serde_json::json;

use super::call;
use super::kueue::APPLY;
use crate::model::{CAPACITY_REPORT, CapacityReport, HUB_NAME, Kind, Name, capacity_keys};
use crate::ports::ReportStore;

const TIME_LIMIT: Duration = Duration::from_secs(10);

pub struct ApiReportStore(pub Client);

impl ReportStore for ApiReportStore {
    fn store<'a>(&'a self, cluster: &'a Name, report: &'a CapacityReport) -> BoxFuture<'a, Result<(), String>> {
        let (version, plural) = (Kind::Score.api_version(), Kind::Score.plural());
        let url = format!(
            "/apis/{version}/namespaces/{cluster}/{plural}/{CAPACITY_REPORT}?fieldManager={HUB_NAME}&force=true"
        );
        let card = json!({
            "apiVersion": version,
            "kind": Kind::Score.name(),
            "metadata": {"name": CAPACITY_REPORT, "annotations": {capacity_keys::REPORT: json!(report).to_string()}},
        });
        Box::pin(async move {
            let reply = call(&self.0, Method::PATCH, &url, Some((APPLY, card.to_string().into())), TIME_LIMIT).await;
            reply.map(drop).map_err(|error| error.to_string())
        })
    }
}
