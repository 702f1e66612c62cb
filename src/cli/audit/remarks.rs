//! `remarks`: what the history holds besides changes.

use itertools::Itertools;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Question, time};
use crate::cli::output::Format;
use crate::client::describe;
use crate::grpc::audit::wire::{from_wire, to_wire};
use crate::grpc::proto::ListRemarksRequest;
use crate::history::LARGEST_PAGE;

#[derive(clap::Args)]
pub struct Options {
    /// Only this kind, such as Acknowledged
    #[arg(long)]
    kind: Option<String>,
    /// From this time on: 2h, 14:30, 2027-01-31 or 2027-01-31T14:30:00Z
    #[arg(long, value_parser = time, value_name = "TIME")]
    since: Option<Timestamp>,
    /// Up to this time
    #[arg(long, value_parser = time, value_name = "TIME")]
    until: Option<Timestamp>,
    /// Only the latest of each kind about each cluster and agent
    #[arg(long)]
    latest: bool,
    /// Show the last so many, or with 0 all [default: 100 in a table, otherwise all]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    question: Question,
}

impl Options {
    pub async fn run(self) -> anyhow::Result<()> {
        let limit = self.limit.or((self.question.output == Format::Table).then_some(100));
        let limit = limit.filter(|limit| *limit > 0).unwrap_or(usize::MAX);
        let (namespace, placement, cluster) = self.question.subject();
        let (kind, since, until) =
            (self.kind.unwrap_or_default(), self.since.and_then(to_wire), self.until.and_then(to_wire));
        let mut request = ListRemarksRequest {
            namespace,
            placement,
            cluster,
            kind,
            since,
            until,
            latest: self.latest,
            ..Default::default()
        };
        let (mut client, mut remarks) = (self.question.client().await?, Vec::new());
        loop {
            request.page_size = LARGEST_PAGE.min(limit - remarks.len()) as u32;
            let page = client.list_remarks(request.clone()).await.map_err(describe)?.into_inner();
            remarks.extend(page.remarks);
            request.page_token = page.next_page_token;
            if request.page_token.is_empty() || remarks.len() >= limit {
                break;
            }
        }
        remarks.reverse();

        let data = remarks.iter().map(|it| {
            json!({
                "time": from_wire(it.time), "kind": it.kind, "cluster": it.cluster, "namespace": it.namespace,
                "placement": it.placement, "uid": it.uid, "detail": serde_json::from_str::<Value>(&it.detail_json).ok(),
            })
        });
        let rows = remarks.iter().map(|it| {
            let time = self.question.show(from_wire(it.time).unwrap_or_default());
            [&time, &it.kind, &it.cluster, &it.namespace, &it.placement, &it.detail_json].map(String::clone).into()
        });
        let header = ["TIME", "KIND", "CLUSTER", "NAMESPACE", "PLACEMENT", "DETAIL"];
        self.question.output.print(&json!({ "remarks": data.collect_vec() }), &header, rows)?;
        if !request.page_token.is_empty() {
            eprintln!("There may be earlier remarks: add --limit 0 for all.");
        }
        Ok(())
    }
}
