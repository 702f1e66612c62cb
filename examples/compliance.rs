//! The whole hub, with a filter and a prioritizer of its own.
//!
//! ```text
//! cargo run --example compliance -- plan -f examples/fleet
//! ```

use std::process::ExitCode;
use std::sync::Arc;

use placement_hub::fleet::{Candidate, Clusters, Fact};
use placement_hub::model::Name;
use placement_hub::schedule::{Context, Filter, Plugins, Prioritizer, Rejection, Scorer};

/// On a Placement, the standard that it needs. On a cluster, as a label, the one that it is certified for.
const STANDARD: &str = "example.com/standard";
/// On a cluster, the percentage of its power that is renewable.
const RENEWABLE: &str = "example.com/renewable";

struct Certified(Name);

impl Filter for Certified {
    fn reads(&self) -> Vec<Fact> {
        vec![Fact::Label(STANDARD.into())]
    }

    fn check(&self, _: &Context<'_>, candidate: Candidate<'_>) -> Result<(), Rejection> {
        if candidate.cluster.labels.get(STANDARD) == Some(&self.0) {
            return Ok(());
        }
        Err(Rejection::Other { filter: "Certified".into(), reason: format!("not certified for {}", self.0).into() })
    }
}

struct Renewable;

impl Prioritizer for Renewable {
    fn reads(&self) -> Vec<Fact> {
        vec![Fact::Label(RENEWABLE.into())]
    }

    fn scorer(&self, _: &Context<'_>, _: &Clusters) -> Arc<dyn Scorer> {
        Arc::new(|_: &Context<'_>, candidate: Candidate<'_>| {
            let share = candidate.cluster.labels.get(RENEWABLE).and_then(|share| share.parse::<i64>().ok());
            share.unwrap_or(0).clamp(0, 100)
        })
    }
}

fn main() -> ExitCode {
    let plugins = Plugins::built_in()
        .with_filter("Certified", |placement| Ok(placement.annotations.get(STANDARD).cloned().map(Certified)))
        .with_prioritizer("Renewable", |_| Renewable);
    placement_hub::cli::main(plugins)
}
