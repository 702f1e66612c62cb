//! Changes as a spreadsheet, in the same columns from the CLI and the console.

use jiff::Timestamp;

pub const SHEET_HEADER: [&str; 10] = [
    "TIME",
    "TIME_ESTIMATED",
    "NAMESPACE",
    "PLACEMENT",
    "UID",
    "DIRECTION",
    "CLUSTER",
    "CAUSE_KIND",
    "CAUSE",
    "REASON",
];

/// What a sheet shows of one change.
pub struct SheetChange<'a, Name> {
    pub at: Timestamp,
    pub estimated: bool,
    pub namespace: &'a str,
    pub placement: &'a str,
    pub uid: &'a str,
    pub cause_kind: &'a str,
    pub cause: &'a str,
    /// The clusters, and the reason.
    pub added: (&'a [Name], &'a str),
    pub removed: (&'a [Name], &'a str),
}

impl<Name: AsRef<str>> SheetChange<'_, Name> {
    /// One for each cluster that moved.
    pub fn rows(self) -> Vec<Vec<String>> {
        let Self { namespace, placement, uid, cause_kind, cause, .. } = self;
        let (time, estimated) = (self.at.to_string(), self.estimated.to_string());
        let mut rows = Vec::new();
        for (way, (clusters, reason)) in [("Added", self.added), ("Removed", self.removed)] {
            for cluster in clusters.iter().map(Name::as_ref) {
                let cells = [&*time, &estimated, namespace, placement, uid, way, cluster, cause_kind, cause, reason];
                rows.push(cells.map(String::from).into());
            }
        }
        rows
    }
}
