//! `decisions` and `diff`: the state at one time, and the difference between two.

use itertools::Itertools;
use jiff::Timestamp;
use serde_json::json;

use super::{Gap, Question, time};
use crate::client::describe;
use crate::grpc::audit::wire::{from_wire, to_wire};
use crate::grpc::proto::{DiffDecisionsRequest, GetDecisionsRequest};

#[derive(clap::Args)]
pub struct StateOptions {
    /// The time: 2h, 14:30, 2027-01-31 or 2027-01-31T14:30:00Z [default: now]
    #[arg(long, value_parser = time, value_name = "TIME")]
    at: Option<Timestamp>,
    #[command(flatten)]
    question: Question,
}

#[derive(clap::Args)]
pub struct DiffOptions {
    /// The earlier time: 2h, 14:30, 2027-01-31 or 2027-01-31T14:30:00Z
    #[arg(long, value_parser = time, value_name = "TIME")]
    from: Timestamp,
    /// The later time [default: now]
    #[arg(long, value_parser = time, value_name = "TIME")]
    to: Option<Timestamp>,
    #[command(flatten)]
    question: Question,
}

impl StateOptions {
    pub async fn run(self) -> anyhow::Result<()> {
        let (namespace, placement, cluster) = self.question.subject();
        let request = GetDecisionsRequest { namespace, placement, cluster, at: self.at.and_then(to_wire) };
        let answer = self.question.client().await?.get_decisions(request).await.map_err(describe)?.into_inner();
        let gaps = answer.gaps.into_iter().map(Gap::reported).collect_vec();
        let selections = answer.selections.iter().map(|it| {
            json!({ "namespace": it.namespace, "placement": it.placement, "uid": it.uid, "clusters": it.clusters })
        });
        let data = json!({ "at": from_wire(answer.at), "selections": selections.collect_vec(), "gaps": gaps });
        let rows = answer.selections.iter().flat_map(|it| {
            it.clusters.iter().map(|cluster| [&it.namespace, &it.placement, cluster, &it.uid].map(String::clone).into())
        });
        self.question.output.print(&data, &["NAMESPACE", "PLACEMENT", "CLUSTER", "UID"], rows)
    }
}

impl DiffOptions {
    pub async fn run(self) -> anyhow::Result<()> {
        let (namespace, placement, cluster) = self.question.subject();
        let (from, to) = (to_wire(self.from), self.to.and_then(to_wire));
        let request = DiffDecisionsRequest { namespace, placement, cluster, from, to };
        let answer = self.question.client().await?.diff_decisions(request).await.map_err(describe)?.into_inner();
        let gaps = answer.gaps.into_iter().map(Gap::reported).collect_vec();
        let differences = answer.differences.iter().map(|it| {
            let (added, removed) = (&it.added, &it.removed);
            json!({ "namespace": it.namespace, "placement": it.placement, "uid": it.uid, "added": added, "removed": removed })
        });
        let data = json!({ "differences": differences.collect_vec(), "gaps": gaps });
        let rows = answer.differences.iter().flat_map(|it| {
            let moves =
                it.added.iter().map(|name| ("Added", name)).chain(it.removed.iter().map(|name| ("Removed", name)));
            moves.map(|(way, cluster)| [&it.namespace, &it.placement, way, cluster, &it.uid].map(String::from).into())
        });
        self.question.output.print(&data, &["NAMESPACE", "PLACEMENT", "DIRECTION", "CLUSTER", "UID"], rows)
    }
}
