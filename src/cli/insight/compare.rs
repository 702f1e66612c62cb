//! `compare`: where this hub would differ from OCM's controller.

use std::path::PathBuf;

use futures::future::try_join_all;
use itertools::Itertools;
use jiff::Timestamp;

use super::{Page, Row, client, counted, read, received};
use crate::cli::block_on;
use crate::cli::connection::Connection;
use crate::cli::output::Format;
use crate::engine::insight::{Comparison, Difference, Disagreement, Insight, Sight};
use crate::engine::{Engine, Settings};
use crate::grpc::proto::CompareRequest;
use crate::kubernetes::{self, ClientOptions, Inventory};
use crate::model::{Kind, Update};
use crate::schedule::Plugins;

#[derive(clap::Args)]
pub struct Options {
    /// Ask no hub, and list the fleet once from the API server. That takes only the right to list
    #[arg(long, env = "PLACEMENT_HUB_DIRECT")]
    direct: bool,
    /// Ask no hub, and take the fleet and its PlacementDecisions from these files or folders
    #[arg(short, long, value_name = "PATH", env = "PLACEMENT_HUB_FILENAME", conflicts_with = "direct")]
    filename: Vec<PathBuf>,
    /// CSV has a record for each cluster that would move
    #[arg(short, long, env = "PLACEMENT_HUB_OUTPUT", value_enum, default_value_t, value_name = "FORMAT")]
    output: Format,
    #[command(flatten)]
    kubernetes: ClientOptions,
    #[command(flatten)]
    connection: Connection,
}

impl Options {
    /// Returns whether they differ other than through Balance.
    pub fn run(self, plugins: Plugins) -> anyhow::Result<bool> {
        let comparison = block_on(self.ask(Settings::new(plugins)))?;
        let printed = print(&comparison, self.output);
        let differs = comparison.differences.iter().any(|difference| difference.kind != Disagreement::Balance);
        if differs { Ok(true) } else { printed.map(|()| false) }
    }

    async fn ask(&self, settings: Settings) -> anyhow::Result<Comparison> {
        let now = Timestamp::now();
        let engine = if !self.filename.is_empty() {
            Engine::offline(settings, read(&self.filename)?.objects(), now)
        } else if self.direct || self.kubernetes.kubeconfig.is_some() || self.kubernetes.context.is_some() {
            listed(kubernetes::connect(&self.kubernetes).await?, settings).await?
        } else {
            return received(client(&self.connection).await?.compare(CompareRequest {}).await);
        };
        Ok(Insight::new(engine, now).compare(&Sight::EVERYTHING)?)
    }
}

/// An engine that knows what one list of each kind gives, and may write nothing.
pub async fn listed(connection: kubernetes::Connection, settings: Settings) -> anyhow::Result<Engine> {
    let inventory = Inventory::open(connection).await?;
    let list = async |kind: Kind| {
        let (sender, mut batches) = tokio::sync::mpsc::unbounded_channel();
        let first = tokio::select! {
            biased;
            first = batches.recv() => first,
            never = inventory.follow(kind, |batch| _ = sender.send(batch)) => match never {},
        };
        let listed = first.filter(|batch| matches!(batch.last(), Some(Update::Reached { .. })));
        listed.ok_or_else(|| anyhow::anyhow!("the API server did not list every {}; try again", kind.name()))
    };
    let (mut engine, now) = (Engine::new(settings), Timestamp::now());
    for batch in try_join_all(Kind::ALL.map(list)).await? {
        batch.iter().for_each(|update| engine.apply(update, now));
    }
    Ok(engine)
}

fn rows(difference: &Difference) -> impl Iterator<Item = Row<'_>> {
    let rows = difference.moves.iter().map(Row::from).chain(difference.regrouped.iter().map(Row::from));
    rows.pad_using(1, |_| Row { change: "rewrite", clusters: &[], why: "no cluster moves".into() })
}

pub fn print(comparison: &Comparison, format: Format) -> anyhow::Result<()> {
    let Comparison { compared, ours, differences } = comparison;
    if format != Format::Table {
        let records = differences
            .iter()
            .flat_map(|it| rows(it).flat_map(|row| row.records(&it.placement, &[&format!("{:?}", it.kind), &it.why])));
        let header = ["NAMESPACE", "PLACEMENT", "KIND", "WHY", "CHANGE", "CLUSTER", "REASON"];
        return format.print(comparison, &header, records);
    }
    let mut page = Page::default();
    for difference in differences {
        let changes = rows(difference).map(|row| match row.cells() {
            [change, clusters, why] if clusters.is_empty() => format!("  {change}: {why}"),
            [change, clusters, why] => format!("  {change}: {clusters} ({why})"),
        });
        page.lines([format!("{}: {}", difference.placement, difference.why)].into_iter().chain(changes));
    }
    let by_balance = differences.iter().filter(|difference| difference.kind == Disagreement::Balance).count();
    let all = counted(*compared, "Placement");
    let lines = [
        Some(match differences.len() {
            0 => format!("Compared {all}: this hub would publish what is published."),
            some => {
                format!("Compared {all}: this hub would differ on {some}, {by_balance} of them only through Balance.")
            }
        }),
        (*ours > 0).then(|| format!("Not compared: {} that this hub schedules already.", counted(*ours, "Placement"))),
    ];
    page.lines(lines.into_iter().flatten());
    page.print()
}
