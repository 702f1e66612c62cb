//! Benchmarks on a real API server. Each prints its figures as one JSON object, and stops by itself.
//!
//! ```text
//! cargo bench --bench live -- race --clusters 100 --placements 200
//! ```

mod console;
mod history;
mod insight;
mod kueue;
mod race;
#[path = "../../integration/rig/mod.rs"]
mod rig;
mod spokes;

use clap::Parser;

#[derive(Parser)]
#[command(name = "live")]
struct Arguments {
    #[command(subcommand)]
    benchmark: Option<Benchmark>,
    /// Passed by `cargo bench`.
    #[arg(long, global = true, hide = true)]
    bench: bool,
}

#[derive(clap::Subcommand)]
enum Benchmark {
    #[command(flatten)]
    Race(race::Command),
    #[command(flatten)]
    Spokes(spokes::Command),
    #[command(flatten)]
    History(history::Command),
    #[command(flatten)]
    Insight(insight::Command),
    #[command(flatten)]
    Console(console::Command),
    #[command(flatten)]
    Kueue(kueue::Command),
}

#[tokio::main]
async fn main() {
    placement_hub::access::install_crypto_provider();
    let figures = match Arguments::parse().benchmark {
        Some(Benchmark::Race(command)) => command.run().await,
        Some(Benchmark::Spokes(command)) => command.run().await,
        Some(Benchmark::History(command)) => command.run().await,
        Some(Benchmark::Insight(command)) => command.run().await,
        Some(Benchmark::Console(command)) => command.run().await,
        Some(Benchmark::Kueue(command)) => command.run().await,
        // Each takes minutes, so a plain `cargo bench` runs none.
        None => return eprintln!("name a live benchmark: cargo bench --bench live -- --help"),
    };
    println!("{figures:#}");
}
