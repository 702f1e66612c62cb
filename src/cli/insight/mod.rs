//! Why a Placement selects what it does, and what would change.

pub mod compare;
mod explain;
mod past;
mod simulate;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use itertools::Itertools;
use jiff::Timestamp;

use super::connection::Connection;
use crate::client::{Channel, describe};
use crate::engine::insight::{Insight, Movement, Regrouping};
use crate::engine::{Engine, Settings};
use crate::grpc::insight::wire::Wire;
use crate::grpc::proto::audit_service_client::AuditServiceClient;
use crate::manifests::{self, Loaded, Problem, Unreadable};
use crate::model::{Group, Key, Name};
use crate::schedule::Plugins;
use crate::text::printable;

/// The exit code when the answer was printed, and a gate should stop on it.
const OBJECTED: u8 = 1;
/// The moves of a whole fleet are more than gRPC's usual 4 MiB.
const LARGEST_ANSWER: usize = 512 << 20;
/// A table's cell names this many clusters, and counts the rest.
const NAMED: usize = 4;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show why a Placement has the clusters that it has, or why it lacks one
    Explain(explain::Options),
    /// Show what would move under edited manifests, taints, labels or the loss of clusters
    #[command(after_help = simulate::HELP)]
    Simulate(simulate::Options),
    /// List the Placements on which this hub would differ from what OCM has published
    #[command(after_help = "Exit codes: 0 they agree, but for Balance; 1 they differ; 2 no answer.")]
    Compare(compare::Options),
}

impl Command {
    pub fn run(self, plugins: Plugins) -> anyhow::Result<ExitCode> {
        let objects = match self {
            Self::Explain(options) => options.run(plugins).map(|()| false),
            Self::Simulate(options) => options.run(plugins),
            Self::Compare(options) => options.run(plugins),
        }?;
        Ok(if objects { ExitCode::from(OBJECTED) } else { ExitCode::SUCCESS })
    }
}

async fn client(connection: &Connection) -> anyhow::Result<AuditServiceClient<Channel>> {
    Ok(AuditServiceClient::new(connection.connect().await?).max_decoding_message_size(LARGEST_ANSWER))
}

fn received<Message, T: Wire<Message>>(reply: Result<tonic::Response<Message>, tonic::Status>) -> anyhow::Result<T> {
    T::from_wire(reply.map_err(describe)?.into_inner()).context("the hub's answer is from a newer release; upgrade")
}

fn read(paths: &[PathBuf]) -> anyhow::Result<Loaded> {
    let loaded = manifests::read_paths(paths)?;
    Problem::summarise(&loaded.warnings).for_each(|warning| eprintln!("warning: {warning}"));
    Ok(loaded)
}

/// Manifests to suppose applied, so none may be one that the API server would refuse.
fn read_applicable(paths: &[PathBuf]) -> anyhow::Result<Loaded> {
    let loaded = read(paths)?;
    let refusals = loaded.manifests.iter().flat_map(|manifest| manifest.refusals.clone()).collect_vec();
    if refusals.is_empty() { Ok(loaded) } else { Err(Unreadable(refusals).into()) }
}

/// As one text for the hub.
fn as_text(loaded: &Loaded) -> String {
    format!("[{}]", loaded.manifests.iter().map(|manifest| &manifest.json).format(","))
}

/// The fleet in the files, once it is scheduled as `plan` would.
fn planned(paths: &[PathBuf], plugins: Plugins, now: Timestamp) -> anyhow::Result<Insight> {
    let mut engine = Engine::offline(Settings::new(plugins), read(paths)?.objects(), now);
    engine.settle(now);
    Ok(Insight::new(engine, now))
}

/// Paragraphs and tables, with an empty line between them.
#[derive(Default)]
struct Page(Vec<String>);

impl Page {
    fn lines(&mut self, lines: impl IntoIterator<Item = String>) {
        self.0.push(lines.into_iter().map(|line| printable(&line)).join("\n"));
    }

    fn table(&mut self, header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) {
        let rows = rows.into_iter().collect_vec();
        if !rows.is_empty() {
            self.0.push(super::output::table(header, rows));
        }
    }

    fn print(self) -> anyhow::Result<()> {
        Ok(writeln!(io::stdout(), "{}", self.0.iter().filter(|part| !part.is_empty()).format("\n\n"))?)
    }
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn some_of(clusters: &[Name]) -> String {
    match clusters.len().saturating_sub(NAMED) {
        0 | 1 => clusters.iter().join(", "),
        more => format!("{} and {more} more", clusters[..NAMED].iter().format(", ")),
    }
}

/// One thing that would happen to some clusters of a Placement.
struct Row<'a> {
    /// One word, in the imperative.
    change: &'static str,
    clusters: &'a [Name],
    why: String,
}

impl<'a> From<&'a Movement> for Row<'a> {
    fn from(movement: &'a Movement) -> Self {
        let change = if movement.direction == crate::model::Direction::Added { "add" } else { "remove" };
        Self { change, clusters: &movement.clusters, why: movement.reason.clone() }
    }
}

impl<'a> From<&'a Regrouping> for Row<'a> {
    fn from(Regrouping { from, to, clusters }: &'a Regrouping) -> Self {
        let shown = |group: &Group| match group.name.as_str() {
            "" => group.index.to_string(),
            name => format!("{} ({name})", group.index),
        };
        Self { change: "regroup", clusters, why: format!("from group {} to {}", shown(from), shown(to)) }
    }
}

impl Row<'_> {
    fn cells(&self) -> [String; 3] {
        let count = Some(self.clusters.len()).filter(|&count| count > 0).map(|count| format!(" {count}"));
        [format!("{}{}", self.change, count.unwrap_or_default()), some_of(self.clusters), self.why.clone()]
    }

    /// One record for each cluster, or one without a cluster.
    fn records(&self, placement: &Key, context: &[&str]) -> Vec<Vec<String>> {
        let clusters = self.clusters.iter().map(Name::as_str).pad_using(1, |_| "");
        let record = |cluster| {
            let fields = [&[&*placement.namespace, &placement.name], context, &[self.change, cluster, &self.why]];
            fields.concat().into_iter().map(String::from).collect()
        };
        clusters.map(record).collect()
    }
}
