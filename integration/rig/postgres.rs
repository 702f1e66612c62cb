//! A Postgres of one's own.

use std::net::SocketAddr;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use parking_lot::Mutex;
use sqlx::{Connection, PgConnection};
use tempfile::TempDir;

use super::{Process, free_address, program, scratch, until};

/// The user `nobody`. Postgres refuses to run as root.
const UNPRIVILEGED: u32 = 65534;

pub struct Postgres {
    pub address: SocketAddr,
    /// Of the database `postgres`, as the superuser `hub`, who needs no password.
    pub url: String,
    process: Mutex<Option<Process>>,
    databases: AtomicU32,
    as_root: bool,
    folder: TempDir,
}

impl Postgres {
    pub async fn start() -> Self {
        let (folder, address) = (scratch(), free_address());
        let as_root = folder.path().metadata().unwrap().uid() == 0;
        if as_root {
            chown(folder.path(), Some(UNPRIVILEGED), Some(UNPRIVILEGED)).unwrap();
        }
        let url = format!("postgres://hub@{address}/postgres");
        let postgres = Self { address, url, process: Mutex::default(), databases: 0.into(), as_root, folder };

        let mut initdb = postgres.command("initdb");
        initdb.args(["--username=hub", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"]);
        let mut initdb = Process::spawn(&mut initdb, postgres.folder.path().join("initdb.log"));
        assert!(initdb.exited().await.success(), "initdb failed:\n{}", initdb.last_words());
        postgres.resume().await;
        postgres
    }

    /// Makes an empty database, and gives its URL.
    pub async fn new_database(&self) -> String {
        let name = format!("test{}", self.databases.fetch_add(1, Ordering::Relaxed));
        let mut connection = PgConnection::connect(&self.url).await.unwrap();
        let create = sqlx::AssertSqlSafe(format!("CREATE DATABASE {name}"));
        sqlx::raw_sql(create).execute(&mut connection).await.unwrap();
        format!("postgres://hub@{}/{name}", self.address)
    }

    /// Stops the server at once, as a crash would.
    pub fn stop(&self) {
        self.process.lock().take();
    }

    /// Starts the server after [`Self::stop`], on the same address and with the same data.
    pub async fn resume(&self) {
        let mut command = self.command("postgres");
        command.args(["-p", &self.address.port().to_string(), "-h", "127.0.0.1", "-k", ""]);
        // Recovery would otherwise flush every file, one by one.
        command.args(["-c", "fsync=off"]);
        let mut process = Process::spawn_ended_by("QUIT", &mut command, self.folder.path().join("postgres.log"));
        until("Postgres", async || {
            process.assert_running();
            PgConnection::connect(&self.url).await.is_ok()
        })
        .await;
        *self.process.lock() = Some(process);
    }

    pub async fn restart(&self) {
        self.stop();
        self.resume().await;
    }

    fn command(&self, name: &str) -> Command {
        let mut command = Command::new(program(name));
        command.env_clear().env("LC_ALL", "C").current_dir("/").arg("-D").arg(self.folder.path().join("data"));
        if self.as_root {
            command.uid(UNPRIVILEGED).gid(UNPRIVILEGED);
        }
        command
    }
}
