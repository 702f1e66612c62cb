//! `placement-hub assignments`.

use std::io::{self, Write};
use std::time::Duration;

use itertools::{EitherOrBoth, Itertools};
use tokio::time::{Instant, sleep};
use tonic::Code;

use super::{Scope, warn};
use crate::cli::connection::Connection;
use crate::cli::output::Format;
use crate::client::{SpokeClient, View, assignment_client, describe};
use crate::grpc::proto::{Assignment, GetAssignmentsRequest, GetAssignmentsResponse, WatchAssignmentsRequest};

const HEADER: [&str; 7] = ["CHANGE", "NAMESPACE", "PLACEMENT", "GROUP", "INDEX", "REASON", "LABELS"];
/// Long enough for a hub that has just started to be sure of its answer.
const PATIENCE: Duration = Duration::from_secs(15);

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    scope: Scope,
    /// Keep printing changes; with -o json, the whole list on one line each time
    #[arg(short, long, env = "PLACEMENT_HUB_WATCH")]
    watch: bool,
    /// How to print
    #[arg(short, long, env = "PLACEMENT_HUB_OUTPUT", value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    connection: Connection,
}

impl Options {
    pub async fn run(self) -> anyhow::Result<()> {
        let request = self.scope.request();
        let view = get(&self.connection, request.clone()).await?;
        if !self.watch {
            if view.assignments.is_empty() && self.output == Format::Table {
                eprintln!("No Placement that matches has selected {}.", view.cluster);
                return Ok(());
            }
            return self.output.print(&view, &HEADER[1..], view.assignments.iter().map(|it| row(it)));
        }
        let mut client = SpokeClient::new(self.connection.target()?, request, Some(view));
        let mut shown = None;
        loop {
            match client.next().await {
                Ok(view) => print_changes(self.output, shown.replace(view.clone()), view)?,
                Err(stop) if stop.is_permanent() || is_refusal(stop.0.code()) => return Err(stop.into()),
                Err(interruption) => warn(format_args!("{interruption}; reconnecting")),
            }
        }
    }
}

fn is_refusal(code: Code) -> bool {
    matches!(code, Code::Unauthenticated | Code::PermissionDenied | Code::NotFound)
}

async fn get(connection: &Connection, request: WatchAssignmentsRequest) -> anyhow::Result<View> {
    let WatchAssignmentsRequest { cluster, namespace, label_selector, revision } = request;
    let request = GetAssignmentsRequest { cluster, namespace, label_selector, revision };
    let mut client = assignment_client(connection.connect().await?);
    let deadline = Instant::now() + PATIENCE;
    let answer = loop {
        match client.get_assignments(request.clone()).await {
            Err(status) if status.code() == Code::Unavailable && Instant::now() < deadline => {
                sleep(Duration::from_millis(200)).await;
            }
            outcome => break outcome.map_err(describe)?.into_inner(),
        }
    };
    let GetAssignmentsResponse { cluster, revision, assignments, expansion_requests } = answer;
    Ok(View { cluster, revision, assignments: assignments.into_iter().map(Into::into).collect(), expansion_requests })
}

fn print_changes(format: Format, before: Option<View>, after: &View) -> anyhow::Result<()> {
    let known = before.iter().flat_map(|view| &view.assignments);
    let pairs = known.merge_join_by(&after.assignments, |a, b| (&a.namespace, &a.name).cmp(&(&b.namespace, &b.name)));
    let rows = pairs.filter_map(|pair| {
        let (change, assignment) = match pair {
            EitherOrBoth::Both(old, new) => (old != new).then_some(("changed", new))?,
            EitherOrBoth::Right(new) => ("added", new),
            EitherOrBoth::Left(old) => ("removed", old),
        };
        Some([vec![change.into()], row(assignment)].concat())
    });
    match format {
        Format::Json => writeln!(io::stdout(), "{}", serde_json::to_string(after)?)?,
        Format::Yaml => write!(io::stdout(), "---\n{}", serde_saphyr::to_string(after)?)?,
        Format::Table => format.print(after, &HEADER, rows)?,
        Format::Csv => {
            let csv = crate::text::csv(&HEADER, rows);
            for line in csv.split_inclusive(|byte| *byte == b'\n').skip(before.is_some().into()) {
                io::stdout().write_all(line)?;
            }
        }
    }
    Ok(())
}

fn row(assignment: &Assignment) -> Vec<String> {
    let Assignment { namespace, name, decision_group, decision_group_index, reason, labels, .. } = assignment.clone();
    let labels = labels.iter().map(|(key, value)| format!("{key}={value}")).join(",");
    vec![namespace, name, decision_group, decision_group_index.to_string(), reason, labels]
}
