//! The database. One set of statements serves Postgres and SQLite; `sql.rs` holds the few words that differ.

mod cluster_index;
mod commit;
mod inventory;
mod prune;
mod read;
mod remarks;
mod rows;
mod selections;
mod sql;
mod transfer;

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use sqlx::any::{AnyConnectOptions, AnyPoolOptions};
use sqlx::migrate::{MigrateError, Migration, MigrationType, Migrator};
use sqlx::{AnyPool, ConnectOptions, Connection, Executor, SqlSafeStr};
use tokio::sync::OnceCell;

pub(super) use cluster_index::{INDEX_WHEN_BUSY, INDEX_WHEN_QUIET};
pub(super) use read::{Scan, Scope};
pub(super) use remarks::RemarkScan;
pub(super) use rows::*;
pub(super) use sql::Session;

type Result<T> = std::result::Result<T, StoreError>;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the history database failed: {0}")]
    Database(sqlx::Error),
    #[error("the history database cannot be reached, or did not answer in time")]
    Timeout,
    #[error("the history database is from a newer release of placement-hub (schema {0}): upgrade, or use another")]
    Newer(i64),
    #[error("the history database could not be migrated: {0}")]
    Migration(MigrateError),
    #[error("the history holds something unreadable: {0}")]
    Unreadable(serde_json::Error),
    #[error("{0}")]
    Transfer(String),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        if matches!(error, sqlx::Error::PoolTimedOut) { Self::Timeout } else { Self::Database(error) }
    }
}

impl From<serde_json::Error> for StoreError {
    fn from(error: serde_json::Error) -> Self {
        Self::Unreadable(error)
    }
}

/// Where a history is kept. It has no `Debug`, because a URL may hold a password.
#[derive(Clone)]
pub enum Location {
    Postgres(String),
    Sqlite(PathBuf),
}

impl Location {
    /// The Postgres, if one is named, or else the embedded database under the data directory.
    pub fn chosen(database_url: Option<&str>, data_dir: &Path) -> Self {
        database_url.map_or_else(|| Self::Sqlite(data_dir.join("history.sqlite")), |url| Self::Postgres(url.into()))
    }

    fn url(&self) -> std::result::Result<String, String> {
        match self {
            Self::Postgres(url) => {
                let url = url.trim();
                if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
                    return Err("it must look like postgres://USER:PASSWORD@HOST:5432/DATABASE".into());
                }
                sqlx::postgres::PgConnectOptions::from_str(url).map(|_| url.into()).map_err(|error| error.to_string())
            }
            Self::Sqlite(path) => {
                let url = std::path::absolute(path).ok().and_then(|path| url::Url::from_file_path(path).ok());
                url.map(|url| format!("sqlite://{}?mode=rwc", url.path())).ok_or_else(|| "it is no file path".into())
            }
        }
    }
}

/// Every statement here is a lookup or a short walk in an index. Without these settings a plan that was cached while
/// a table was empty would go on scanning it. A frozen leader must not keep its lock on the head.
const POSTGRES_SETTINGS: &str = "SET enable_seqscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off; \
     SET jit = off; SET client_min_messages = error; SET idle_in_transaction_session_timeout = '30s'";
/// A commit is synced, because the spool then forgets it.
const SQLITE_SETTINGS: &str = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA cache_size = -1000";

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Store {
    pool: AnyPool,
    postgres: bool,
    migrated: Arc<OnceCell<()>>,
}

impl Store {
    /// Only checks the form of the location. The first use connects and migrates.
    pub fn new(location: &Location) -> anyhow::Result<Self> {
        sqlx::any::install_default_drivers();
        let url = location.url().map_err(|problem| anyhow::anyhow!("the database URL is not usable: {problem}"))?;
        let postgres = matches!(location, Location::Postgres(_));
        let settings = if postgres { POSTGRES_SETTINGS } else { SQLITE_SETTINGS };
        let pool = AnyPoolOptions::new()
            .max_connections(if postgres { 8 } else { 4 })
            .acquire_timeout(CONNECT_TIMEOUT)
            .after_connect(move |connection, _| Box::pin(async move { connection.execute(settings).await.map(drop) }))
            .connect_lazy_with(AnyConnectOptions::from_str(&url)?.disable_statement_logging());
        Ok(Self { pool, postgres, migrated: Arc::default() })
    }

    pub(super) async fn session(&self) -> Result<Session> {
        self.migrate().await?;
        Ok(Session::plain(self.pool.acquire().await?, self.postgres))
    }

    async fn transaction(&self) -> Result<Session> {
        self.migrate().await?;
        Ok(Session::transaction(self.pool.begin().await?, self.postgres))
    }

    /// A transaction in which no other writer is at work, and the head as the last one left it.
    async fn exclusive(&self) -> Result<(Session, Head)> {
        let mut session = self.transaction().await?;
        session.run("UPDATE history_head SET one = 1", sql::args![]).await?;
        let head = session.head().await?;
        Ok((session, head))
    }

    /// Brings the schema up to date, once. Any number of replicas may do so at the same time.
    pub async fn migrate(&self) -> Result<()> {
        let migrate = async || {
            // Not from the pool, which would turn a refused connection into a bare timeout, and keep a failed lock.
            let options = self.pool.connect_options();
            let connecting = tokio::time::timeout(CONNECT_TIMEOUT, options.connect());
            let mut connection = connecting.await.map_err(|_| StoreError::Timeout)??;
            let settings = if self.postgres { "SET client_min_messages = error" } else { SQLITE_SETTINGS };
            connection.execute(settings).await?;
            let outcome = self.migrator().run_direct(None, &mut connection, false).await;
            let _ = connection.close().await;
            outcome.map_err(|error| match error {
                MigrateError::VersionMissing(version) => StoreError::Newer(version),
                error => StoreError::Migration(error),
            })
        };
        self.migrated.get_or_try_init(migrate).await.copied()
    }

    fn migrator(&self) -> Migrator {
        let mut steps = vec![(1, "tables", include_str!("../../../migrations/0001_tables.sql"))];
        if self.postgres {
            steps.push((2, "views", include_str!("../../../migrations/0002_views.postgres.sql")));
        }
        let migrations = steps.into_iter().map(|(version, name, sql)| {
            Migration::new(version, name.into(), MigrationType::Simple, sql.into_sql_str(), false)
        });
        let mut migrator = Migrator::with_migrations(migrations.collect());
        migrator.dangerous_set_table_name("history_migrations");
        migrator
    }
}
