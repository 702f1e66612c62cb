//! Races a placement controller, from outside, on a generated fleet.

mod contestant;
pub mod fleet;
mod scenarios;
mod track;

use clap::ValueEnum;
use serde_json::{Value, json};

use fleet::Shape;
use track::Track;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Time any placement controller from a cold start through everyday events
    Race(Options),
}

#[derive(clap::Args)]
pub struct Options {
    /// The command line. {hub} is this package's binary; {kubeconfig}, {database_url}, {dir}, {port} and {port2} are
    /// filled in too
    #[arg(long, default_value = contestant::PLACEMENT_HUB)]
    controller: String,
    #[command(flatten)]
    shape: Shape,
    /// Each figure of a short scenario is the median of this many trials
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    repeats: u8,
    /// What follows the cold start [default: everything]
    #[arg(long, num_args = 0.., value_delimiter = ',')]
    only: Option<Vec<Scenario>>,
    /// The taint of the outage. With a health taint, it times the eviction brake and not the scheduler
    #[arg(long, default_value = "example.com/outage", value_name = "KEY")]
    outage_taint: String,
}

/// In the order in which they run.
#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Scenario {
    /// From a start, until a change that was made while it was down is out
    Restart,
    /// One cluster gains a label that one Placement selects
    Relabel,
    /// One cluster becomes unreachable, until every Placement has left it
    Failover,
    /// A cluster joins, until every fleet-wide Placement has it
    Join,
    /// A new Placement, during 20 updates a second
    Churn,
    /// One more set is bound for every Placement
    Binding,
    /// 30% of the fleet fails at once
    Outage,
    /// A standby follows a leader that was stopped, and one that was killed. It needs leader election
    Takeover,
    /// A failover while as many Placements again wait for their first decisions
    Backlog,
}

impl Command {
    pub async fn run(self) -> Value {
        let Self::Race(options) = self;
        let mut track = Track::prepare(&options).await;
        let mut figures = json!({"fleet": options.shape, "cold": track.cold_start().await});
        eprintln!("cold: {}", figures["cold"]);
        for scenario in Scenario::value_variants() {
            if options.only.as_ref().is_some_and(|only| !only.contains(scenario)) {
                continue;
            }
            let result = match scenario {
                Scenario::Restart => median_of(options.repeats, async || track.restart().await).await,
                Scenario::Relabel => median_of(options.repeats, async || track.relabel().await).await,
                Scenario::Failover => median_of(options.repeats, async || track.failover().await).await,
                Scenario::Join => median_of(options.repeats, async || track.join().await).await,
                Scenario::Churn => track.churn().await,
                Scenario::Binding => track.binding().await,
                Scenario::Outage => track.outage(&options.outage_taint).await,
                Scenario::Takeover => track.takeover().await,
                Scenario::Backlog => track.backlog().await,
            };
            let name = format!("{scenario:?}").to_lowercase();
            eprintln!("{name}: {result}");
            figures[name] = result;
        }
        figures["well_formed"] = track.consumer.view().is_well_formed().into();
        figures
    }
}

/// The median of each figure, except that no gap is hidden: those are summed.
async fn median_of(repeats: u8, mut trial: impl AsyncFnMut() -> Value) -> Value {
    let mut trials = Vec::new();
    for _ in 0..repeats {
        trials.push(trial().await);
    }
    let summary = trials[0].as_object().unwrap().keys().map(|name| {
        let values = trials.iter().map(|trial| trial[name].as_f64().unwrap());
        (name.clone(), if name == "gaps" { values.sum() } else { median(values.collect()) })
    });
    summary.collect()
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
