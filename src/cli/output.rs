//! Prints results as tables for people, or as JSON, YAML or CSV for scripts.

use std::io::{self, Write};

use comfy_table::{Table, presets};
use serde::Serialize;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Json,
    Yaml,
    Csv,
}

impl Format {
    /// Prints `rows` under `header` as a table or CSV, or else `data`.
    pub fn print(
        self,
        data: &impl Serialize,
        header: &[&str],
        rows: impl IntoIterator<Item = Vec<String>>,
    ) -> anyhow::Result<()> {
        let mut out = io::BufWriter::new(io::stdout().lock());
        match self {
            Self::Table => writeln!(out, "{}", table(header, rows))?,
            Self::Json => writeln!(out, "{}", serde_json::to_string_pretty(data)?)?,
            Self::Yaml => write!(out, "{}", serde_saphyr::to_string(data)?)?,
            Self::Csv => out.write_all(&crate::text::csv(header, rows))?,
        }
        Ok(out.flush()?)
    }
}

/// Columns without rules, as kubectl prints them.
pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header);
    for row in rows {
        table.add_row(row.iter().map(|cell| crate::text::printable(cell)));
    }
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 3)));
    table.trim_fmt()
}
