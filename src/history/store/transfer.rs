//! Moves a whole history between databases of either kind, as lines of JSON.

use std::io::{BufRead, Write};

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::sql::{ROWS_PER_STATEMENT, Table, args};
use super::{Result, Store, StoreError, TABLES};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Line {
    PlacementHubHistory {
        format: u32,
    },
    /// The table of the rows that follow.
    Table(String),
    Row(Map<String, Value>),
    /// Tells a whole file from one that was cut off.
    End {
        rows: u64,
    },
}

impl Store {
    /// Writes the history as of one moment, while recording goes on. Gives the number of rows.
    pub async fn export(&self, mut to: impl Write) -> Result<u64> {
        let mut write = |line: &Line| to.write_all(format!("{}\n", serde_json::json!(line)).as_bytes());
        let mut session = self.transaction().await?;
        if self.postgres {
            session.run("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY", args![]).await?;
            // The reader of the output sets the pace.
            session.run("SET LOCAL idle_in_transaction_session_timeout = 0", args![]).await?;
        }
        write(&Line::PlacementHubHistory { format: FORMAT })?;
        let mut count = 0;
        for table in TABLES {
            write(&Line::Table(table.name.into()))?;
            let mut after: Vec<Value> = Vec::new();
            loop {
                let places = (1..=after.len()).map(|place| format!("${place}")).join(", ");
                let rest = if after.is_empty() { String::new() } else { format!("WHERE ({}) > ({places})", table.key) };
                let sql = format!("{} {rest} ORDER BY {} LIMIT {ROWS_PER_STATEMENT}", table.select(), table.key);
                let rows: Vec<Vec<Value>> = session.fetch(&sql, std::mem::take(&mut after)).await?;
                if rows.is_empty() {
                    break;
                }
                for cells in rows {
                    let row: Map<_, _> = table.columns.iter().map(|(name, _)| name.to_string()).zip(cells).collect();
                    after = table.key.split(", ").map(|column| row[column].clone()).collect();
                    write(&Line::Row(row))?;
                    count += 1;
                }
            }
        }
        write(&Line::End { rows: count })?;
        to.flush()?;
        Ok(count)
    }

    /// Reads an export into a database that has no history: all of it, or nothing. Gives the number of rows.
    pub async fn import(&self, from: impl BufRead) -> Result<u64> {
        let refusal = |problem: String| StoreError::Transfer(format!("{problem}; nothing was imported"));
        let (mut session, head) = self.exclusive().await?;
        if head.version.is_some() || head.last_placement > 0 {
            return Err(refusal("this database already holds a history: import before a hub first uses it".into()));
        }
        if self.postgres {
            session.run("SET LOCAL idle_in_transaction_session_timeout = 0", args![]).await?;
        }
        let (mut table, mut rows, mut count) = (None::<&Table>, Vec::new(), 0);
        let (mut begun, mut ended) = (false, false);
        for (number, text) in (1..).zip(from.lines()) {
            let bad_line = |problem: &dyn std::fmt::Display| refusal(format!("line {number}: {problem}"));
            let text = text.map_err(|error| bad_line(&error))?;
            let text = text.trim_start_matches('\u{feff}').trim();
            if text.is_empty() {
                continue;
            }
            let line = serde_json::from_str(text)
                .map_err(|error| bad_line(&format_args!("not from `placement-hub history export`: {error}")))?;
            if let Some(table) = table.filter(|_| !matches!(line, Line::Row(_)) || rows.len() == ROWS_PER_STATEMENT) {
                session.write(table, &rows, &table.replacing()).await.map_err(|error| bad_line(&error))?;
                rows.clear();
            }
            match line {
                _ if ended => return Err(bad_line(&"there is more after the end of the export")),
                Line::PlacementHubHistory { format: FORMAT } if !begun => begun = true,
                Line::PlacementHubHistory { format } if format > FORMAT => {
                    return Err(refusal(format!("the export is from a newer release (format {format})")));
                }
                Line::Table(name) if begun => {
                    let known = TABLES.iter().find(|table| table.name == name);
                    table = Some(known.ok_or_else(|| bad_line(&format_args!("unknown table {name:?}")))?);
                }
                Line::Row(row) if table.is_some() => {
                    rows.push(row);
                    count += 1;
                }
                Line::End { rows } if begun && rows == count => ended = true,
                Line::End { rows } => return Err(bad_line(&format_args!("{count} rows came, of {rows}"))),
                _ => return Err(bad_line(&"this line is out of place")),
            }
        }
        if !ended {
            return Err(refusal("the export is cut off before its last line".into()));
        }
        session.commit().await?;
        Ok(count)
    }
}
