//! `simulate`: what would move.

use std::path::PathBuf;

use itertools::Itertools;
use jiff::Timestamp;

use super::{Page, Row, as_text, client, counted, planned, read_applicable, received};
use crate::cli::block_on;
use crate::cli::connection::Connection;
use crate::cli::output::Format;
use crate::engine::insight::{Effect, Scenario, Sight, Simulation};
use crate::grpc::proto::SimulateRequest;
use crate::schedule::Plugins;

pub const HELP: &str = "CLUSTERS is a cluster's name, a label selector such as region=eu, or * for all.

Exit codes: 0 fine; 1 over --max-removals, or a Placement would turn misconfigured; 2 no answer.";

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("scenario").required(true).multiple(true))]
pub struct Options {
    /// Suppose that these new or edited manifests are applied: a file, a folder, or - for standard input
    #[arg(long, value_name = "PATH", group = "scenario")]
    apply: Vec<PathBuf>,
    /// Suppose that these clusters become unreachable
    #[arg(long, value_name = "CLUSTERS", group = "scenario")]
    lose: Vec<String>,
    /// Suppose a taint, or with CLUSTERS:KEY- its removal
    #[arg(long, value_name = "CLUSTERS:KEY[=VALUE][:EFFECT]", group = "scenario")]
    taint: Vec<String>,
    /// Suppose a label, or with CLUSTERS:KEY- its removal
    #[arg(long, value_name = "CLUSTERS:KEY=VALUE", group = "scenario")]
    label: Vec<String>,
    /// Exit with 1 if Placements would lose more clusters than this, in all
    #[arg(long, value_name = "N", env = "PLACEMENT_HUB_MAX_REMOVALS")]
    max_removals: Option<u64>,
    /// Ask no hub, and take the fleet as it is now from these files or folders
    #[arg(short, long, value_name = "PATH", env = "PLACEMENT_HUB_FILENAME")]
    filename: Vec<PathBuf>,
    /// CSV has a record for each cluster that moves or is held
    #[arg(short, long, env = "PLACEMENT_HUB_OUTPUT", value_enum, default_value_t, value_name = "FORMAT")]
    output: Format,
    #[command(flatten)]
    connection: Connection,
}

impl Options {
    /// Returns whether a gate should stop.
    pub fn run(self, plugins: Plugins) -> anyhow::Result<bool> {
        let simulation = self.ask(plugins)?;
        let printed = if self.output == Format::Table {
            page(&simulation).print()
        } else {
            let records = simulation.effects.iter().flat_map(|effect| {
                rows(effect).into_iter().flat_map(|(when, row)| row.records(&effect.placement, &[when]))
            });
            self.output.print(&simulation, &["NAMESPACE", "PLACEMENT", "WHEN", "CHANGE", "CLUSTER", "WHY"], records)
        };
        let too_many = self.max_removals.filter(|&most| simulation.removals > most);
        let too_many =
            too_many.map(|most| format!("{}, over --max-removals {most}", counted(simulation.removals, "removal")));
        let broken = simulation.effects.iter().filter(|effect| effect.mistake.is_some());
        let objections =
            broken.map(|it| format!("{} would be misconfigured", it.placement)).chain(too_many).collect_vec();
        objections.iter().for_each(|objection| eprintln!("error: {objection}"));
        // A reader that has gone, such as `head`, must not open the gate.
        if objections.is_empty() { printed.map(|()| false) } else { Ok(true) }
    }

    fn ask(&self, plugins: Plugins) -> anyhow::Result<Simulation> {
        let given = read_applicable(&self.apply)?;
        let scenario = Scenario::parse(given.objects().collect(), &self.lose, &self.taint, &self.label)?;
        if !self.filename.is_empty() {
            return Ok(planned(&self.filename, plugins, Timestamp::now())?.simulate(&scenario, &Sight::EVERYTHING)?);
        }
        let request = SimulateRequest {
            manifests: Vec::from_iter((!given.manifests.is_empty()).then(|| as_text(&given))),
            losses: self.lose.clone(),
            taints: self.taint.clone(),
            labels: self.label.clone(),
        };
        block_on(async { received(client(&self.connection).await?.simulate(request).await) })
    }
}

/// All that happens to one Placement, in the order of time.
fn rows(effect: &Effect) -> Vec<(&'static str, Row<'_>)> {
    let held = |clusters, why: &str| {
        Some(Row { change: "hold", clusters, why: why.into() }).filter(|_| !<[_]>::is_empty(clusters))
    };
    let note = |change, why: &Option<String>| why.clone().map(|why| Row { change, clusters: &[], why });
    let at_first = (note("misconfigured", &effect.mistake).into_iter())
        .chain(effect.at_first.iter().map(Row::from))
        .chain(held(&effect.held_at_first, "the eviction brake"));
    let later = effect.later.iter().map(Row::from);
    let in_the_end = (effect.regrouped.iter().map(Row::from))
        .chain(held(&effect.held_in_the_end, "most of the fleet is unreachable, and nothing healthy replaces them"))
        .chain(note(if effect.was_short { "still short" } else { "short" }, &effect.shortfall));
    let timed = at_first.map(|row| ("at once", row)).chain(later.map(|row| ("later", row)));
    timed.chain(in_the_end.map(|row| ("in the end", row))).collect()
}

fn page(simulation: &Simulation) -> Page {
    let Simulation { clusters_changed, placements, additions, removals, held_at_first, held_in_the_end, effects } =
        simulation;
    let mut page = Page::default();
    let table = effects.iter().flat_map(|effect| {
        let before = if effect.is_new { "new".into() } else { effect.before.to_string() };
        let wanted = effect.wanted.map(|wanted| format!(" of {wanted}")).unwrap_or_default();
        let mut head = vec![effect.placement.to_string(), format!("{before} → {}{wanted}", effect.after)];
        let cells = rows(effect).into_iter().map(|(when, row)| [&[when.to_owned()][..], &row.cells()].concat());
        let row = move |cells| [std::mem::replace(&mut head, vec![String::new(); 2]), cells].concat();
        cells.pad_using(1, |_| Vec::new()).map(row).collect_vec()
    });
    page.table(&["PLACEMENT", "SELECTED", "WHEN", "CHANGE", "CLUSTERS", "WHY"], table);

    let short =
        effects.iter().filter(|it| it.shortfall.is_some() && !it.was_short).map(|it| it.placement.to_string().into());
    let short = short.collect_vec();
    let edited =
        (*clusters_changed > 0).then(|| format!("The scenario changes {}. ", counted(*clusters_changed, "cluster")));
    let (edited, all) = (edited.unwrap_or_default(), counted(*placements, "Placement"));
    let lines = [
        Some(match effects.len() {
            0 => format!("{edited}Nothing would move in {all}."),
            some => {
                let (removals, additions) = (counted(*removals, "removal"), counted(*additions, "addition"));
                format!("{edited}{some} of {all} would be affected: {removals} and {additions}.")
            }
        }),
        (held_at_first + held_in_the_end > 0).then(|| {
            let at_first = counted(*held_at_first, "cluster");
            format!("The eviction brake would hold {at_first} at first, and {held_in_the_end} in the end.")
        }),
        (!short.is_empty()).then(|| {
            format!("{} would fall short: {}.", counted(short.len() as u64, "Placement"), super::some_of(&short))
        }),
    ];
    page.lines(lines.into_iter().flatten());
    page
}
