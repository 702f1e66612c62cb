//! `explain`: the funnel, the ranking, and the verdict on one cluster.

use std::path::PathBuf;

use itertools::Itertools;
use jiff::{Timestamp, Zoned};

use super::{Page, Row, as_text, client, counted, past, planned, read_applicable, received, some_of};
use crate::cli::block_on;
use crate::cli::connection::Connection;
use crate::cli::output::Format;
use crate::engine::insight::{Explanation, Question, Ranked, Source, Stage};
use crate::grpc::proto::ExplainRequest;
use crate::model::{Key, Name, Object};
use crate::schedule::Plugins;
use crate::text::{printable, shortened};

const BAR_WIDTH: u64 = 20;
/// A CEL expression can be long, and `-o json` has all of it.
const LONGEST_CELL: usize = 160;

#[derive(clap::Args)]
pub struct Options {
    /// The Placement
    #[arg(value_name = "NAMESPACE/NAME", required_unless_present = "preview")]
    placement: Option<Key>,
    /// Say why this cluster is selected, or why not
    #[arg(long)]
    cluster: Option<Name>,
    /// Give the recorded reason and the spec at this time: 2h, 14:30 or 2027-01-31T14:30:00Z. With -f, set the clock
    #[arg(long, value_name = "TIME", value_parser = |text: &str| crate::history::parse_time(text, &Zoned::now()))]
    at: Option<Timestamp>,
    /// Explain what the Placement in this file would select, if it were applied
    #[arg(long, value_name = "FILE", conflicts_with_all = ["placement", "at"])]
    preview: Option<PathBuf>,
    /// Ask no hub, and take the fleet from these files or folders
    #[arg(short, long, value_name = "PATH", env = "PLACEMENT_HUB_FILENAME")]
    filename: Vec<PathBuf>,
    /// How many clusters a table shows at the top of the ranking, and on each side of the cut; 0 is all
    #[arg(long, value_name = "N", default_value_t = 5, env = "PLACEMENT_HUB_TOP")]
    top: usize,
    /// CSV gives the ranking
    #[arg(short, long, env = "PLACEMENT_HUB_OUTPUT", value_enum, default_value_t, value_name = "FORMAT")]
    output: Format,
    #[command(flatten)]
    connection: Connection,
}

impl Options {
    pub fn run(self, plugins: Plugins) -> anyhow::Result<()> {
        let key = self.placement.clone().unwrap_or_default();
        if let Some(at) = self.at.filter(|_| self.filename.is_empty()) {
            return block_on(past::explain(&self.connection, &key, self.cluster.as_ref(), at, self.output));
        }
        let explanation = self.ask(key, plugins)?;
        if self.output == Format::Table {
            return page(&explanation, self.top).print();
        }
        let scores = explanation.prioritizers.iter().map(|by| printable(&by.name)).collect_vec();
        let header = ["RANK", "CLUSTER", "SELECTED", "TOTAL"].into_iter().chain(scores.iter().map(String::as_str));
        let records = explanation.ranking.iter().map(|Ranked { rank, cluster, selected, scores, total, .. }| {
            let fixed = [rank.to_string(), cluster.to_string(), selected.to_string(), total.to_string()];
            fixed.into_iter().chain(scores.iter().map(i64::to_string)).collect()
        });
        self.output.print(&explanation, &header.collect_vec(), records)
    }

    fn ask(&self, key: Key, plugins: Plugins) -> anyhow::Result<Explanation> {
        let given = self.preview.as_ref().map(|file| read_applicable(std::slice::from_ref(file))).transpose()?;
        if self.filename.is_empty() {
            let request = ExplainRequest {
                namespace: key.namespace.into(),
                placement: key.name.into(),
                manifest: given.as_ref().map(as_text).unwrap_or_default(),
                cluster: self.cluster.clone().unwrap_or_default().into(),
            };
            return block_on(async { received(client(&self.connection).await?.explain(request).await) });
        }
        let insight = planned(&self.filename, plugins, self.at.unwrap_or_else(Timestamp::now))?;
        let question = Question { cluster: self.cluster.clone(), ..Question::default() };
        match given.as_ref().map(|given| given.objects().exactly_one().ok()) {
            None => Ok(insight.explain(&key, &question)?),
            Some(Some(Object::Placement(placement))) => Ok(insight.preview(placement, &question)?),
            Some(_) => anyhow::bail!("a preview takes one Placement, and nothing else"),
        }
    }
}

fn page(explanation: &Explanation, top: usize) -> Page {
    let mut page = Page::default();
    page.lines(headline(explanation));
    let widest = explanation.funnel.first().map_or(0, |stage| stage.remaining);
    let funnel = explanation.funnel.iter().flat_map(|stage| stage_rows(stage, widest));
    page.table(&["STAGE", "LEFT", "", "RULED OUT"], funnel);
    if explanation.ranks {
        add_ranking(&mut page, explanation, top);
    }
    let groups = explanation.groups.iter().filter(|group| !group.clusters.is_empty()).map(|group| {
        vec![
            group.index.to_string(),
            group.name.to_string(),
            group.clusters.len().to_string(),
            some_of(&group.clusters),
        ]
    });
    page.table(&["GROUP", "NAME", "SIZE", "CLUSTERS"], groups);
    if let Some(why) = &explanation.held_because {
        page.lines([format!("The eviction brake holds {}.", some_of(&explanation.held)), format!("{why}.")]);
    }
    if let Some(drift) = &explanation.drift {
        let moves = drift.moves.iter().map(|movement| {
            let [change, clusters, why] = Row::from(movement).cells();
            format!("  {change}: {clusters} ({why})")
        });
        page.lines([format!("{}:", drift.why)].into_iter().chain(moves));
    }
    if let Some(verdict) = &explanation.cluster {
        let details = verdict.details.iter().map(|detail| format!("  - {detail}"));
        page.lines([format!("{} {}.", verdict.cluster, verdict.summary)].into_iter().chain(details));
    }
    page
}

fn headline(explanation: &Explanation) -> Vec<String> {
    let Explanation { placement, selected, wanted, source, sets, mistake, shortfall, cel_error, .. } = explanation;
    let verb = if *source == Source::Preview { "would have" } else { "has" };
    let count = match wanted {
        Some(wanted) => format!("{selected} of the {} that it wants", counted(*wanted, "cluster")),
        None => counted(*selected, "cluster"),
    };
    let origin = match source {
        Source::Published => ", as another process published it",
        Source::Unscheduled => ", as published: scheduling is off for it",
        Source::Decided | Source::Preview => "",
    };
    let sets = sets.iter().map(|set| match (set.clusters, set.eligible) {
        (None, _) => format!("{} (not bound)", set.name),
        (Some(count), true) => format!("{} ({count})", set.name),
        (Some(count), false) => format!("{} ({count}, not in spec.clusterSets)", set.name),
    });
    let sets = sets.pad_using(1, |_| "none is bound to the namespace".into()).join(", ");
    let lines = [
        Some(format!("{placement} {verb} {count}{origin}.")),
        mistake.as_ref().map(|mistake| format!("It is misconfigured, and holds still: {mistake}")),
        shortfall.as_ref().map(|shortfall| format!("Short: {shortfall}")),
        cel_error.clone().filter(|_| shortfall.is_none()),
        Some(format!("Cluster sets: {sets}")),
    ];
    lines.into_iter().flatten().collect()
}

fn stage_rows(stage: &Stage, widest: u64) -> Vec<Vec<String>> {
    let bar = "█".repeat((stage.remaining * BAR_WIDTH).div_ceil(widest.max(1)) as usize);
    let mut head = vec![stage.name.to_string(), stage.remaining.to_string(), bar];
    let losses = stage.losses.iter().map(|loss| shortened(format!("{} {}", loss.count, loss.reason), LONGEST_CELL));
    let row = |loss| [std::mem::replace(&mut head, vec![String::new(); 3]), vec![loss]].concat();
    losses.pad_using(1, |_| String::new()).map(row).collect()
}

/// The top, both sides of the cut, and the cluster that was asked about.
fn add_ranking(page: &mut Page, explanation: &Explanation, top: usize) {
    let Explanation { ranking, prioritizers, cluster, .. } = explanation;
    let cut = ranking.partition_point(|ranked| ranked.selected);
    let asked = cluster.as_ref().and_then(|verdict| verdict.rank);
    let is_shown = |at: usize| {
        top == 0
            || at < top
            || (cut.saturating_sub(top)..cut.saturating_add(top)).contains(&at)
            || asked == Some(at as u64 + 1)
    };
    let mut rows = Vec::new();
    for (shown, run) in &ranking.iter().enumerate().chunk_by(|&(at, _)| is_shown(at)) {
        if !shown {
            rows.push(vec!["…".into(), format!("{} more", run.count())]);
            continue;
        }
        for (at, Ranked { rank, cluster, scores, total, note, .. }) in run {
            if at == cut {
                rows.push(vec!["────".into(), "── the cut ──".into(), "─────".into()]);
            }
            let fixed = [rank.to_string(), cluster.to_string(), total.to_string()];
            rows.push(fixed.into_iter().chain(scores.iter().map(i64::to_string)).chain(note.clone()).collect());
        }
    }
    let scores = prioritizers.iter().map(|by| printable(&format!("{} ×{}", by.name, by.weight))).collect_vec();
    let header = ["RANK", "CLUSTER", "TOTAL"].into_iter().chain(scores.iter().map(String::as_str));
    page.table(&header.chain([""]).collect_vec(), rows);
    if explanation.spreads {
        page.lines(["Spread constraints take part in each pick, so the cut need not follow the totals.".into()]);
    }
}
