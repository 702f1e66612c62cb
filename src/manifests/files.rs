//! Finds manifest files, and reads their text.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::{Limits, Problem};

const STDIN: &str = "-";

/// What is said of a folder in which [`list`] finds nothing.
pub const NO_FILES: &str = "holds no .yaml, .yml or .json file";

pub(super) fn shown(path: &Path) -> String {
    if path == STDIN { "<stdin>".into() } else { path.display().to_string() }
}

fn unreadable(path: &Path, error: &io::Error) -> Problem {
    Problem::new(&shown(path), 0, format!("cannot be read: {error}"))
}

/// The path itself or, for a folder, the `.yaml`, `.yml` and `.json` files in and below it, by name.
///
/// Hidden entries are left out: editors' swap files, `.git`, and the `..data` of a mounted ConfigMap.
pub fn list(path: &Path) -> Result<Vec<PathBuf>, Problem> {
    if path == STDIN || !fs::metadata(path).map_err(|error| unreadable(path, &error))?.is_dir() {
        return Ok(vec![path.into()]);
    }
    let mut files = Vec::new();
    walk(path, &mut HashSet::new(), &mut files)?;
    Ok(files)
}

fn walk(folder: &Path, visited: &mut HashSet<PathBuf>, files: &mut Vec<PathBuf>) -> Result<(), Problem> {
    let failed = |error| unreadable(folder, &error);
    // A link may lead back to a folder above.
    if !visited.insert(folder.canonicalize().map_err(failed)?) {
        return Ok(());
    }
    let mut entries = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>).map_err(failed)?;
    entries.sort_by_cached_key(fs::DirEntry::file_name);
    for entry in entries {
        let name = entry.file_name().to_string_lossy().to_lowercase();
        if name.starts_with('.') || name == "lost+found" {
            continue;
        }
        let path = entry.path();
        // A link to nothing counts as a file, so that it is reported and not taken for deleted.
        let is_file = entry.file_type().is_ok_and(|of_type| of_type.is_file()) || path.is_file() || !path.exists();
        if !is_file && path.is_dir() {
            walk(&path, visited, files)?;
        } else if is_file && [".yaml", ".yml", ".json"].iter().any(|extension| name.ends_with(extension)) {
            files.push(path);
        }
    }
    Ok(())
}

/// UTF-8 or, after a byte-order mark, UTF-16: what kubectl reads.
pub fn text_of(path: &Path) -> Result<String, Problem> {
    let mut bytes = Vec::new();
    let most = Limits::FILE.bytes as u64 + 1;
    let read = if path == STDIN {
        io::stdin().take(most).read_to_end(&mut bytes)
    } else if fs::metadata(path).is_ok_and(|file| file.len() >= most) {
        return Err(Problem::too_large(&shown(path), Limits::FILE));
    } else {
        File::open(path).and_then(|file| file.take(most).read_to_end(&mut bytes))
    };
    read.map_err(|error| unreadable(path, &error))?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if malformed {
        let line = text.lines().take_while(|line| !line.contains(char::REPLACEMENT_CHARACTER)).count() + 1;
        return Err(Problem::new(&shown(path), line as u32, "is not UTF-8 text; save the file as UTF-8"));
    }
    Ok(text.into_owned())
}
