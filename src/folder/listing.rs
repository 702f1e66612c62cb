//! Tells cheaply whether any file has changed.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use anyhow::ensure;
use rustc_hash::FxHashMap;

use crate::manifests::{self, Problem};

/// How long the files must stay as they are before they are read.
pub const STILL: Duration = Duration::from_millis(200);

/// The same, when a file has shrunk or gone: that is also how one looks while it is slowly being written again.
const STILL_AFTER_LOSS: Duration = Duration::from_secs(1);

/// A file that is shorter by no more than this, a line or so, has only been edited.
const SMALL_LOSS: u64 = 64;

/// Differs after any write to a file, and after a rename or a change of link that puts another in its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    inode: u64,
    size: u64,
    modified: SystemTime,
    changed: (i64, i64),
}

impl Stamp {
    pub fn of(path: &Path) -> Option<Self> {
        let file = fs::metadata(path).ok()?;
        let changed = (file.ctime(), file.ctime_nsec());
        Some(Self { inode: file.ino(), size: file.len(), modified: file.modified().ok()?, changed })
    }
}

/// The files under each of the paths that the user named, in the order in which they count.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Listing(pub Vec<Root>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Root {
    pub path: PathBuf,
    pub files: Result<Vec<(PathBuf, Option<Stamp>)>, Problem>,
}

impl Listing {
    fn stamps(&self) -> impl Iterator<Item = (&PathBuf, Stamp)> {
        self.0.iter().flat_map(|root| root.files.iter().flatten()).filter_map(|(path, stamp)| Some((path, (*stamp)?)))
    }

    /// How long the files must stay like this before they replace those of `loaded`.
    pub fn stillness_needed(&self, loaded: &Self) -> Duration {
        let sizes: FxHashMap<_, _> = self.stamps().map(|(path, stamp)| (path, stamp.size)).collect();
        let lost = loaded.stamps().any(|(path, old)| sizes.get(path).is_none_or(|size| size + SMALL_LOSS < old.size));
        if lost { STILL_AFTER_LOSS } else { STILL }
    }
}

pub struct Roots {
    /// Absolute, so that a file has the same name after a restart from elsewhere. Links are not resolved: they move.
    paths: Vec<PathBuf>,
    data_dir: PathBuf,
}

impl Roots {
    pub fn new(paths: &[PathBuf], data_dir: &Path) -> anyhow::Result<Self> {
        for path in paths {
            let is_stream = path == "-" || (path.exists() && !path.is_file() && !path.is_dir());
            ensure!(!is_stream, "{} cannot be followed; name a file or a folder", path.display());
        }
        let paths = paths.iter().map(std::path::absolute).collect::<Result<_, _>>()?;
        Ok(Self { paths, data_dir: std::path::absolute(data_dir)? })
    }

    pub fn list(&self) -> Listing {
        let root = |path: &PathBuf| {
            let is_ours = |file: &PathBuf| file.starts_with(&self.data_dir) && !path.starts_with(&self.data_dir);
            let stamped = |files: Vec<PathBuf>| {
                files.into_iter().filter(|file| !is_ours(file)).map(|file| (file.clone(), Stamp::of(&file))).collect()
            };
            Root { path: path.clone(), files: manifests::list(path).map(stamped) }
        };
        Listing(self.paths.iter().map(root).collect())
    }

    /// Waits only if a file has just been written, since it may not be whole yet.
    pub fn list_once_still(&self, patience: Duration) -> Listing {
        let started = Instant::now();
        loop {
            let listing = self.list();
            match listing.stamps().filter_map(|(_, stamp)| stamp.modified.elapsed().ok()).min() {
                Some(age) if age < STILL && started.elapsed() < patience => std::thread::sleep(STILL - age),
                _ => return listing,
            }
        }
    }
}
