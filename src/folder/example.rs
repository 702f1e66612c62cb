//! A small fleet to try the hub on, built into the program.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

/// The name and the text of each file.
pub const FILES: [(&str, &str); 4] = [
    ("clusters.yaml", include_str!("../../examples/fleet/clusters.yaml")),
    ("placements.yaml", include_str!("../../examples/fleet/placements.yaml")),
    ("scores.yaml", include_str!("../../examples/fleet/scores.yaml")),
    ("sets.yaml", include_str!("../../examples/fleet/sets.yaml")),
];

/// Writes the files that `folder` lacks. Those that are there may have been edited, and are left alone.
pub fn write_to(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    for (name, text) in FILES {
        match File::create_new(folder.join(name)) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            file => file?.write_all(text.as_bytes())?,
        }
    }
    Ok(())
}
