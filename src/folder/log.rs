//! The store on disk: a file of JSON lines. The first is a snapshot, and each later one is a batch of changes.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail};
use serde::{Deserialize, Serialize};

use super::record::Record;
use crate::model::Version;

const FORMAT: u32 = 1;

/// A small store is not rewritten for the sake of less than this.
const SLACK: u64 = 1 << 20;

#[derive(Serialize, Deserialize)]
pub struct Snapshot<R> {
    format: u32,
    /// The last version given out.
    pub version: Version,
    /// `records` has every change to a slice after this version.
    pub floor: Version,
    /// In the order of their versions.
    pub records: Vec<R>,
}

impl<R> Snapshot<R> {
    pub fn new(version: Version, floor: Version, records: Vec<R>) -> Self {
        Self { format: FORMAT, version, floor, records }
    }
}

pub struct Log {
    path: PathBuf,
    file: Arc<File>,
    /// Where the last whole line ends.
    length: u64,
    /// The length past which the log is worth rewriting.
    limit: u64,
    unsynced: bool,
    /// Held while this lives, and released by the system however the process ends.
    _lock: File,
}

impl Log {
    /// Gives the snapshot with every later change appended. A new log starts at version `first`.
    pub fn open(folder: &Path, first: Version) -> anyhow::Result<(Self, Snapshot<Record>)> {
        let cannot = || format!("cannot use {}", folder.display());
        fs::create_dir_all(folder).with_context(cannot)?;
        let lock = File::create(folder.join("lock")).with_context(cannot)?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => {
                bail!("another hub is using {}; stop it, or give this one another --data-dir", folder.display())
            }
            other => other.with_context(cannot)?,
        }
        let path = folder.join("objects.jsonl");
        if !path.exists() {
            replace(&path, &Snapshot::new(first, first, Vec::new())).with_context(cannot)?;
        }
        let file = File::options().read(true).write(true).open(&path).with_context(cannot)?;
        let mut log = Self { path, file: file.into(), length: 0, limit: 0, unsynced: false, _lock: lock };
        let content = log.recover().with_context(|| {
            format!("{} is damaged; restore it, or delete it to decide everything afresh", log.path.display())
        })?;
        Ok((log, content))
    }

    fn recover(&mut self) -> anyhow::Result<Snapshot<Record>> {
        let (mut reader, mut line) = (BufReader::new(&*self.file), Vec::new());
        self.length = reader.read_until(b'\n', &mut line)? as u64;
        self.limit = limit_after(self.length);
        let mut content: Snapshot<Record> = serde_json::from_slice(&line).context("line 1")?;
        anyhow::ensure!(content.format == FORMAT, "it has format {}, and this version reads {FORMAT}", content.format);
        for number in 2.. {
            line.clear();
            reader.read_until(b'\n', &mut line)?;
            // A line with no end is a write that was cut short, and so never acknowledged.
            if !line.ends_with(b"\n") {
                break;
            }
            let batch: Vec<Record> = serde_json::from_slice(&line).with_context(|| format!("line {number}"))?;
            content.records.extend(batch);
            self.length += line.len() as u64;
        }
        self.file.set_len(self.length)?;
        Ok(content)
    }

    /// All of the records, or none. After a failure, the next line overwrites whatever got through.
    pub fn append(&mut self, records: &[Record]) -> io::Result<()> {
        let mut line = serde_json::to_vec(records)?;
        line.push(b'\n');
        self.file.write_all_at(&line, self.length)?;
        self.length += line.len() as u64;
        self.unsynced = true;
        Ok(())
    }

    /// True each time the log has doubled, which keeps the cost of rewriting in proportion to what was appended.
    pub fn is_bloated(&self) -> bool {
        self.length > self.limit
    }

    pub fn rewrite(&mut self, snapshot: &Snapshot<&Record>) -> io::Result<()> {
        let replaced =
            replace(&self.path, snapshot).map(|(file, length)| (self.file, self.length) = (file.into(), length));
        self.limit = limit_after(self.length);
        replaced
    }

    /// The file, if it has been written to since the last call. The caller can sync it without holding up writes.
    pub fn take_unsynced(&mut self) -> Option<Arc<File>> {
        std::mem::take(&mut self.unsynced).then(|| self.file.clone())
    }
}

fn limit_after(snapshot_length: u64) -> u64 {
    2 * snapshot_length + SLACK
}

fn replace(path: &Path, snapshot: &Snapshot<&Record>) -> io::Result<(File, u64)> {
    let draft = path.with_extension("new");
    let mut out = BufWriter::new(File::create(&draft)?);
    serde_json::to_writer(&mut out, snapshot)?;
    out.write_all(b"\n")?;
    let mut file = out.into_inner()?;
    let length = file.stream_position()?;
    file.sync_data()?;
    fs::rename(draft, path)?;
    Ok((file, length))
}
