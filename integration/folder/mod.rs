//! Manifests as the inventory: `plan`, `serve -f`, and the CRDs against which both validate.

mod crds;
mod plan;
mod serve;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use serde_json::Value;

use crate::rig;

struct Outcome {
    code: i32,
    stdout: String,
    stderr: String,
}

/// Runs the binary in `home`, with `input` on its standard input.
fn run(home: &Path, arguments: &[&str], input: &str) -> Outcome {
    let mut command = rig::command(home);
    command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Outcome { code: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

fn repository() -> PathBuf {
    env!("CARGO_MANIFEST_DIR").into()
}

fn yaml(objects: impl IntoIterator<Item = Value>) -> String {
    serde_saphyr::to_string_multiple(&Vec::from_iter(objects)).unwrap()
}
