//! Records on their way to the database: lines of JSON in numbered files.
//!
//! An append is not synced, so it outlives the process but perhaps not the machine. Each process starts a new file,
//! so a line that a kill tore is the last of its own.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

use crate::history::causes::Expectations;
use crate::history::record::Record;
use crate::model::{Intent, Version};
use crate::ports::Journal;

/// The version of [`Record`] and [`Cursor`]. It is in the folder's name, so no release misreads another's spool.
const FORMAT: u32 = 1;
const LARGEST_SEGMENT: u64 = 4 << 20;
/// About as much as one transaction takes.
const PORTION: u64 = 256 << 10;
/// A snapshot's line has megabytes, so no more than this of a line is in memory at once.
const BUFFER: usize = 64 << 10;
/// A segment that is still being written.
const DRAFT: &str = "segment.new";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    segment: u64,
    offset: u64,
}

/// How far the spool is in the database, and what must be remembered of that part. It may lag behind the truth.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Cursor {
    pub position: Position,
    pub version: Option<Version>,
    pub expected: Expectations,
}

pub struct Spool {
    folder: PathBuf,
    limit: u64,
    tail: Mutex<Tail>,
    pub appended: Notify,
    lock: File,
}

struct Tail {
    file: File,
    /// The length of each segment. The last is `file`.
    segments: BTreeMap<u64, u64>,
}

impl Tail {
    fn end(&self) -> Position {
        self.segments.last_key_value().map(|(&segment, &offset)| Position { segment, offset }).unwrap_or_default()
    }
}

impl Spool {
    /// Takes the first spool under `data_dir` that no other process has.
    pub fn open(data_dir: &Path, limit: u64) -> io::Result<Self> {
        let mut slot = 0;
        let (folder, lock) = loop {
            let folder = data_dir.join(format!("spool-v{FORMAT}")).join(slot.to_string());
            fs::create_dir_all(&folder)?;
            let lock = File::create(folder.join("lock"))?;
            match lock.try_lock() {
                Ok(()) => break (folder, lock),
                Err(TryLockError::WouldBlock) => slot += 1,
                Err(TryLockError::Error(error)) => return Err(error),
            }
        };
        _ = fs::remove_file(folder.join(DRAFT));
        let mut segments = BTreeMap::new();
        for entry in fs::read_dir(&folder)? {
            let entry = entry?;
            let name = entry.file_name();
            if let Some(number) = name.to_str().and_then(|name| name.strip_suffix(".jsonl")?.parse().ok()) {
                segments.insert(number, entry.metadata()?.len());
            }
        }
        // By the clock, so that the segment is past the cursor even if someone has deleted the others.
        let now = crate::history::moment::Moment::now().0.unsigned_abs();
        let number = segments.last_key_value().map_or(now, |(last, _): (&u64, _)| now.max(last + 1));
        segments.insert(number, 0);
        let tail = Mutex::new(Tail { file: open_for_appending(&segment_path(&folder, number))?, segments });
        Ok(Self { folder, limit, tail, appended: Notify::new(), lock })
    }

    pub fn size(&self) -> u64 {
        self.tail.lock().segments.values().sum()
    }

    pub fn is_half_empty(&self) -> bool {
        self.size() < self.limit / 2
    }

    pub fn end(&self) -> Position {
        self.tail.lock().end()
    }

    /// Appends all of the records or, if the spool or the disk is full, none. The last append may pass the limit.
    pub fn append(&self, records: impl IntoIterator<Item = Record>) -> io::Result<()> {
        if self.size() >= self.limit {
            return Err(io::Error::other("it has reached --history-spool-size"));
        }
        let mut records = records.into_iter().peekable();
        match records.peek() {
            None => return Ok(()),
            Some(first) if first.is_whole() => return self.append_as_segment(records),
            Some(_) => {}
        }
        let mut tail = self.tail.lock();
        if tail.end().offset >= LARGEST_SEGMENT.min(self.limit / 4) {
            self.rotate(&mut tail)?;
        }
        let end = tail.end();
        let length = write_lines(&tail.file, records).inspect_err(|_| _ = tail.file.set_len(end.offset))?;
        tail.segments.insert(end.segment, length);
        self.appended.notify_one();
        Ok(())
    }

    /// Writes without the lock, for which the scheduler's notes would wait.
    fn append_as_segment(&self, records: impl Iterator<Item = Record>) -> io::Result<()> {
        let draft = self.folder.join(DRAFT);
        let file = open_for_appending(&draft)?;
        file.set_len(0)?;
        let length = write_lines(&file, records).inspect_err(|_| _ = file.set_len(0))?;
        let mut tail = self.tail.lock();
        let number = tail.end().segment + 1;
        fs::rename(draft, segment_path(&self.folder, number))?;
        tail.file = file;
        tail.segments.insert(number, length);
        self.appended.notify_one();
        Ok(())
    }

    /// The next records and the position after them. A snapshot comes alone.
    pub fn read(&self, from: Position) -> io::Result<(Vec<Record>, Position)> {
        let tail = self.tail.lock();
        let start = |segment| if segment == from.segment { from.offset } else { 0 };
        let unread = tail.segments.range(from.segment..).find(|(segment, length)| start(**segment) < **length);
        let Some((&segment, &length)) = unread else { return Ok((Vec::new(), tail.end())) };
        drop(tail);

        let (mut records, mut offset) = (Vec::new(), start(segment));
        let mut file = match File::open(segment_path(&self.folder, segment)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                return Ok((records, Position { segment, offset: length }));
            }
            file => file?,
        };
        file.seek(SeekFrom::Start(offset))?;
        let mut reader = BufReader::with_capacity(BUFFER, file.take(length - offset));
        let mut line = Vec::new();
        while offset < length.min(start(segment) + PORTION) {
            line.clear();
            if (&mut reader).take(BUFFER as u64).read_until(b'\n', &mut line)? == 0 {
                offset = length;
                break;
            }
            let is_snapshot = line.starts_with(br#"{"Snapshot""#);
            if is_snapshot && !records.is_empty() {
                break;
            }
            let rest = if line.ends_with(b"\n") { 0 } else { reader.skip_until(b'\n')? };
            let size = (line.len() + rest) as u64;
            let record = if rest == 0 {
                serde_json::from_slice(&line)
            } else {
                let mut again = File::open(segment_path(&self.folder, segment))?;
                again.seek(SeekFrom::Start(offset))?;
                serde_json::from_reader(BufReader::with_capacity(BUFFER, again.take(size)))
            };
            offset += size;
            match record {
                Ok(record) => records.push(record),
                Err(error) if error.is_io() => return Err(error.into()),
                // If it mattered, the next span will not continue the history, and a snapshot follows.
                Err(error) => tracing::warn!(%error, "skipping a damaged line of the history's spool"),
            }
            if is_snapshot {
                break;
            }
        }
        Ok((records, Position { segment, offset }))
    }

    /// The version up to which earlier processes spooled the PlacementDecisions.
    pub fn last_version(&self, cursor: &Cursor) -> Option<Version> {
        let unread: Vec<u64> = self.tail.lock().segments.range(cursor.position.segment..).map(|it| *it.0).collect();
        let last_in = |segment| {
            let (mut position, mut last) = (Position { segment, offset: 0 }.max(cursor.position), None);
            loop {
                match self.read(position) {
                    Ok((records, next)) if next.segment == segment && next != position => {
                        (position, last) = (next, records.iter().rev().find_map(Record::version).or(last));
                    }
                    _ => return last,
                }
            }
        };
        unread.into_iter().rev().find_map(last_in).or(cursor.version)
    }

    /// Without a usable cursor everything is offered again, which is slower but no less right.
    pub fn cursor(&self) -> Cursor {
        let stored = fs::read(self.folder.join("cursor.json")).ok();
        let cursor = stored.and_then(|json| serde_json::from_slice::<Cursor>(&json).ok());
        cursor.filter(|cursor| cursor.position <= self.end()).unwrap_or_default()
    }

    /// Stores the cursor, and deletes what lies before it.
    pub fn release(&self, cursor: &mut Cursor) -> io::Result<()> {
        let mut tail = self.tail.lock();
        if cursor.position == tail.end() && cursor.position.offset > (LARGEST_SEGMENT / 64).min(self.limit / 4) {
            self.rotate(&mut tail)?;
            cursor.position = tail.end();
        }
        let kept = tail.segments.split_off(&cursor.position.segment);
        let done = std::mem::replace(&mut tail.segments, kept);
        drop(tail);

        let draft = self.folder.join("cursor.new");
        let stored = File::create(&draft).and_then(|file| write_lines(&file, [&*cursor]));
        let stored = stored.and_then(|_| fs::rename(&draft, self.folder.join("cursor.json")));
        // Even if that failed: the disk may be full of just these.
        done.into_keys().for_each(|segment| _ = fs::remove_file(segment_path(&self.folder, segment)));
        stored
    }

    fn rotate(&self, tail: &mut Tail) -> io::Result<()> {
        let number = tail.end().segment + 1;
        tail.file = open_for_appending(&segment_path(&self.folder, number))?;
        tail.segments.insert(number, 0);
        Ok(())
    }
}

impl Drop for Spool {
    fn drop(&mut self) {
        // Closing is not enough while a child process that is just starting has a copy of the descriptor.
        _ = self.lock.unlock();
    }
}

impl Journal for Spool {
    fn note(&self, intents: Vec<Intent>) {
        // Scheduling goes on whatever happens here. The observer meets the same trouble next, and reports it.
        let _ = self.append(intents.into_iter().map(Record::Intent));
    }
}

/// Gives the length of the file afterwards.
fn write_lines(file: &File, values: impl IntoIterator<Item = impl Serialize>) -> io::Result<u64> {
    let mut writer = BufWriter::with_capacity(BUFFER, file);
    for value in values {
        serde_json::to_writer(&mut writer, &value)?;
        writer.write_all(b"\n")?;
    }
    writer.flush()?;
    Ok(file.metadata()?.len())
}

fn segment_path(folder: &Path, number: u64) -> PathBuf {
    folder.join(format!("{number}.jsonl"))
}

fn open_for_appending(path: &Path) -> io::Result<File> {
    File::options().create(true).append(true).open(path)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::history::record::Inventory;

    fn record(sets: usize) -> Record {
        Record::Inventory(Inventory { broken_sets: vec!["a-set".into(); sets], ..Inventory::default() })
    }

    fn read_all(spool: &Spool) -> serde_json::Value {
        let (mut position, mut read) = (Position::default(), Vec::new());
        while position < spool.end() {
            let (records, next) = spool.read(position).unwrap();
            position = next;
            read.extend(records);
        }
        serde_json::json!(read)
    }

    #[test]
    fn long_lines_are_read_whole_and_a_torn_one_is_skipped() {
        let folder = tempfile::tempdir().unwrap();
        let spool = Spool::open(folder.path(), 1 << 30).unwrap();
        spool.append([1, BUFFER, 2, BUFFER].map(record)).unwrap();
        let torn_at = spool.end().offset - 10;
        spool.tail.lock().file.set_len(torn_at).unwrap();
        drop(spool);
        let spool = Spool::open(folder.path(), 1 << 30).unwrap();
        spool.append([record(3)]).unwrap();

        assert!(read_all(&spool) == serde_json::json!([1, BUFFER, 2, 3].map(record)));
    }

    #[test]
    fn others_can_append_while_a_whole_state_is_written() {
        let folder = tempfile::tempdir().unwrap();
        let spool = Spool::open(folder.path(), 1 << 30).unwrap();
        let whole = || Record::Inventory(Inventory { complete: true, ..Inventory::default() });
        let meanwhile = std::iter::once_with(|| {
            assert!(!spool.tail.is_locked());
            spool.append([record(1)]).unwrap();
            record(2)
        });
        spool.append([whole()].into_iter().chain(meanwhile)).unwrap();
        spool.append([record(3)]).unwrap();
        assert_eq!(read_all(&spool), serde_json::json!([record(1), whole(), record(2), record(3)]));
    }
}
