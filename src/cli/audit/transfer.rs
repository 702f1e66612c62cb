//! `history export` and `history import`. They use the database itself, so they need no running hub.

use std::fs::File;
use std::io::{self, BufReader, BufWriter};
use std::path::{Path, PathBuf};

use anyhow::Context;
use secrecy::{ExposeSecret, SecretString};

use crate::history::{Location, Store};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write a whole history to a file
    Export(Options),
    /// Read an exported history into a database that has none
    Import(Options),
}

#[derive(clap::Args)]
pub struct Options {
    /// The file, or - for the standard output or input
    #[arg(default_value = "-")]
    file: PathBuf,
    /// The Postgres that keeps the history [default: the SQLite file under --data-dir]
    #[arg(long, env = "PLACEMENT_HUB_DATABASE_URL", hide_env_values = true, value_name = "URL")]
    database_url: Option<SecretString>,
    /// The hub's data directory
    #[arg(long, env = "PLACEMENT_HUB_DATA_DIR", default_value = ".placement-hub", value_name = "DIR")]
    data_dir: PathBuf,
}

impl Command {
    pub async fn run(self) -> anyhow::Result<()> {
        let (verb, rows) = match self {
            Self::Export(options) => ("Exported", options.export().await?),
            Self::Import(options) => ("Imported", options.import().await?),
        };
        eprintln!("{verb} {rows} rows.");
        Ok(())
    }
}

impl Options {
    fn location(&self) -> Location {
        Location::chosen(self.database_url.as_ref().map(|url| url.expose_secret()), &self.data_dir)
    }

    async fn export(&self) -> anyhow::Result<u64> {
        let location = self.location();
        if let Location::Sqlite(file) = &location {
            anyhow::ensure!(
                file.exists(),
                "there is no history at {}: give --data-dir or --database-url",
                file.display()
            );
        }
        let store = Store::new(&location)?;
        if self.file == Path::new("-") {
            return Ok(store.export(BufWriter::new(io::stdout())).await?);
        }
        // An export that fails must not destroy an earlier one.
        let cannot_write = || format!("cannot write {}", self.file.display());
        let folder = self.file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let draft = tempfile::NamedTempFile::new_in(folder).with_context(cannot_write)?;
        let rows = store.export(BufWriter::new(draft.as_file())).await?;
        draft.as_file().sync_all().with_context(cannot_write)?;
        draft.persist(&self.file).with_context(cannot_write)?;
        Ok(rows)
    }

    async fn import(&self) -> anyhow::Result<u64> {
        let input: Box<dyn io::Read> = if self.file == Path::new("-") {
            Box::new(io::stdin())
        } else {
            Box::new(File::open(&self.file).with_context(|| format!("cannot read {}", self.file.display()))?)
        };
        if self.database_url.is_none() {
            let mut private = std::fs::DirBuilder::new();
            std::os::unix::fs::DirBuilderExt::mode(&mut private, 0o700).recursive(true);
            private.create(&self.data_dir).with_context(|| format!("cannot make {}", self.data_dir.display()))?;
        }
        Ok(Store::new(&self.location())?.import(BufReader::new(input)).await?)
    }
}
