//! `history`: the changes.

use std::io::{self, Write};
use std::time::Duration;

use itertools::Itertools;
use jiff::Timestamp;
use serde::Serialize;
use tonic::Code;

use super::{Gap, Question, time, transfer};
use crate::cli::output::Format;
use crate::client::{Channel, describe};
use crate::grpc::audit::wire::{from_wire, to_wire};
use crate::grpc::proto::{self, ListChangesRequest, audit_service_client::AuditServiceClient};
use crate::history::{LARGEST_PAGE, SHEET_HEADER, SheetChange};

const FOLLOW_INTERVAL: Duration = Duration::from_millis(500);
/// A table's cell names this many clusters, and counts the rest.
const NAMED_CLUSTERS: usize = 3;

const TABLE_HEADER: [&str; 6] = ["TIME", "PLACEMENT", "ADDED", "REMOVED", "CAUSE", "REASON"];

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Options {
    #[command(subcommand)]
    transfer: Option<transfer::Command>,
    /// Only this kind of cause, such as Label, TaintAdded, SpecEdited or OutsideWriter
    #[arg(long, value_name = "KIND")]
    cause: Option<String>,
    /// From this time on: 2h, 14:30, 2027-01-31 or 2027-01-31T14:30:00Z
    #[arg(long, value_parser = time, value_name = "TIME")]
    since: Option<Timestamp>,
    /// Up to this time
    #[arg(long, value_parser = time, value_name = "TIME", conflicts_with = "follow")]
    until: Option<Timestamp>,
    /// Show the last so many changes, or with 0 all [default: 100 in a table, otherwise all]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Go on from an earlier page, with the token that it printed
    #[arg(long, value_name = "TOKEN", conflicts_with = "follow")]
    page: Option<String>,
    /// Go on to print each change as it is recorded
    #[arg(short, long)]
    follow: bool,
    #[command(flatten)]
    question: Question,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Listing {
    changes: Vec<Change>,
    gaps: Vec<Gap>,
    #[serde(skip_serializing_if = "String::is_empty")]
    next_page: String,
    #[serde(skip)]
    follow_token: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Change {
    id: i64,
    time: Timestamp,
    time_estimated: bool,
    namespace: String,
    placement: String,
    uid: String,
    generation: Option<i64>,
    resource_version: String,
    cause: serde_json::Value,
    message: String,
    added: Vec<String>,
    added_reason: String,
    removed: Vec<String>,
    removed_reason: String,
}

impl From<proto::Change> for Change {
    fn from(change: proto::Change) -> Self {
        let proto::Change { id, time_estimated, namespace, placement, uid, resource_version, added, removed, .. } =
            change;
        let cause = change.cause.unwrap_or_default();
        Self {
            id,
            time: from_wire(change.time).unwrap_or_default(),
            time_estimated,
            namespace,
            placement,
            uid,
            generation: Some(change.generation).filter(|generation| *generation > 0),
            resource_version,
            cause: serde_json::from_str(&cause.json).unwrap_or_default(),
            message: cause.message,
            added,
            added_reason: change.added_reason,
            removed,
            removed_reason: change.removed_reason,
        }
    }
}

impl Options {
    pub async fn run(mut self) -> anyhow::Result<()> {
        if let Some(transfer) = self.transfer.take() {
            return transfer.run().await;
        }
        let mut client = self.question.client().await?;
        let output = self.question.output;
        let limit = self.limit.unwrap_or(if output == Format::Table { 100 } else { 0 });
        let request = self.request(self.page.clone().unwrap_or_default(), false);
        let mut listing = Listing::default();
        read(&mut client, request, limit, &mut listing).await.map_err(describe)?;
        listing.changes.reverse();
        if self.follow {
            if !listing.next_page.is_empty() {
                eprintln!("There may be earlier changes: add --limit 0 for all.");
            }
            return self.follow(client, listing).await;
        }
        output.print(&listing, self.header(), listing.changes.iter().flat_map(|change| self.rows(change)))?;
        if !listing.next_page.is_empty() {
            eprintln!("There may be earlier changes: add --page {}, or --limit 0 for all.", listing.next_page);
        }
        Ok(())
    }

    /// Outlasts a restart of the hub or its database, and neither misses nor repeats a change.
    async fn follow(&self, mut client: AuditServiceClient<Channel>, mut listing: Listing) -> anyhow::Result<()> {
        let (mut first, mut waiting) = (true, false);
        loop {
            self.print_stream(&std::mem::take(&mut listing.changes), std::mem::take(&mut first))?;
            tokio::time::sleep(FOLLOW_INTERVAL).await;
            let before = listing.follow_token.clone();
            match read(&mut client, self.request(before.clone(), true), 0, &mut listing).await {
                Ok(()) => waiting = false,
                Err(status)
                    if matches!(
                        status.code(),
                        Code::Unauthenticated | Code::PermissionDenied | Code::FailedPrecondition
                    ) =>
                {
                    return Err(describe(status));
                }
                Err(status) => {
                    (listing.follow_token, listing.changes) = (before, Vec::new());
                    if !std::mem::replace(&mut waiting, true) {
                        eprintln!("warning: {}; trying again", crate::text::printable(status.message()));
                    }
                }
            }
        }
    }

    /// JSON has a line for each change, and YAML a document.
    fn print_stream(&self, changes: &[Change], with_header: bool) -> anyhow::Result<()> {
        let rows = changes.iter().flat_map(|change| self.rows(change));
        let text = match self.question.output {
            _ if changes.is_empty() && !with_header => return Ok(()),
            Format::Json => changes.iter().map(|change| Ok(serde_json::to_string(change)? + "\n")).collect(),
            Format::Yaml => {
                changes.iter().map(|change| Ok(format!("---\n{}", serde_saphyr::to_string(change)?))).collect()
            }
            Format::Table => anyhow::Ok(crate::cli::output::table(&TABLE_HEADER, rows) + "\n"),
            Format::Csv => Ok(String::from_utf8(crate::text::csv(&SHEET_HEADER, rows))?),
        }?;
        let repeats_header = !with_header && matches!(self.question.output, Format::Table | Format::Csv);
        let text = if repeats_header { text.split_once('\n').map_or("", |(_, rows)| rows) } else { &text };
        Ok(io::stdout().write_all(text.as_bytes())?)
    }

    fn request(&self, page_token: String, oldest_first: bool) -> ListChangesRequest {
        let (namespace, placement, cluster) = self.question.subject();
        let (cause, since, until) =
            (self.cause.clone().unwrap_or_default(), self.since.and_then(to_wire), self.until.and_then(to_wire));
        ListChangesRequest {
            namespace,
            placement,
            cluster,
            cause,
            since,
            until,
            page_size: 0,
            page_token,
            oldest_first,
        }
    }

    fn header(&self) -> &'static [&'static str] {
        if self.question.output == Format::Table { &TABLE_HEADER } else { &SHEET_HEADER }
    }

    /// A table has a row for each change, and CSV one for each cluster in it.
    fn rows(&self, change: &Change) -> Vec<Vec<String>> {
        let Change { namespace, placement, uid, message, time_estimated, .. } = change;
        if self.question.output != Format::Table {
            let shown = SheetChange {
                at: change.time,
                estimated: *time_estimated,
                namespace,
                placement,
                uid,
                cause_kind: change.cause["kind"].as_str().unwrap_or_default(),
                cause: message,
                added: (&change.added, &change.added_reason),
                removed: (&change.removed, &change.removed_reason),
            };
            return shown.rows();
        }
        let time = format!("{}{}", self.question.show(change.time), if *time_estimated { "~" } else { "" });
        let reasons = [&change.added_reason, &change.removed_reason];
        let reasons = reasons.into_iter().filter(|reason| !reason.is_empty()).dedup().join("; ");
        let [added, removed] = [&change.added, &change.removed].map(|clusters| self.abridged(clusters));
        vec![vec![time, format!("{namespace}/{placement}"), added, removed, message.clone(), reasons]]
    }

    /// The cluster that was asked about comes first.
    fn abridged(&self, clusters: &[String]) -> String {
        let asked_first = clusters.iter().sorted_by_key(|cluster| Some(*cluster) != self.question.cluster.as_ref());
        let named = asked_first.take(NAMED_CLUSTERS).join(", ");
        match clusters.len().saturating_sub(NAMED_CLUSTERS) {
            0 if clusters.is_empty() => "-".into(),
            0 => named,
            rest => format!("{named} and {rest} more"),
        }
    }
}

/// Adds pages to `listing` until it has `limit` changes or, if that is 0, all.
async fn read(
    client: &mut AuditServiceClient<Channel>,
    mut request: ListChangesRequest,
    limit: usize,
    listing: &mut Listing,
) -> Result<(), tonic::Status> {
    loop {
        let wanted = if limit == 0 { LARGEST_PAGE } else { LARGEST_PAGE.min(limit - listing.changes.len()) };
        request.page_size = wanted as u32;
        let page = client.list_changes(request.clone()).await?.into_inner();
        // Going back, the first page marks where the future begins. Going forward, the last one does.
        if request.oldest_first || listing.follow_token.is_empty() {
            listing.follow_token = page.follow_token;
        }
        for gap in page.gaps {
            if !listing.gaps.iter().any(|known| Some(known.until) == from_wire(gap.until)) {
                listing.gaps.push(Gap::reported(gap));
            }
        }
        listing.changes.extend(page.changes.into_iter().map(Change::from));
        listing.next_page = page.next_page_token;
        if listing.next_page.is_empty() || (limit > 0 && listing.changes.len() >= limit) {
            return Ok(());
        }
        request.page_token = listing.next_page.clone();
    }
}
