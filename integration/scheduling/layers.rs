//! The rule that keeps the core pure: see the table in `src/lib.rs`.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

/// From the bottom up. Each may use only those before it.
const CORE: [&str; 9] = ["text", "api", "model", "cel", "fleet", "schedule", "layout", "engine", "kueue"];

fn sources(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.with_extension("rs")],
    }
}

#[test]
fn the_core_imports_only_downwards_and_has_no_io_or_clock() {
    let import = Regex::new(r"\bcrate::(\w+)").unwrap();
    let impure =
        Regex::new(r"\b(kube|tonic|sqlx|tokio|std::(fs|thread|process))::|\b(Timestamp|Instant|SystemTime)::now")
            .unwrap();
    for (height, module) in CORE.into_iter().enumerate() {
        let files = sources(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(module));
        for file in files.iter().filter(|file| !file.iter().any(|part| part == "tests" || part == "tests.rs")) {
            let text = fs::read_to_string(file).unwrap();
            let product = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            for line in product.lines().filter(|line| !line.trim_start().starts_with("//")) {
                let upward = import.captures_iter(line).any(|used| !CORE[..=height].contains(&&used[1]));
                assert!(!upward && !impure.is_match(line), "{}: {line}", file.display());
            }
        }
    }
}
