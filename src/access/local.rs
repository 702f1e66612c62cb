//! The files under the data directory by which a client on the same machine finds a hub.

use std::io::{self, Write};
use std::path::Path;

use anyhow::Context;
use base64::Engine;
use ring::rand::{self, SystemRandom};

/// The URL that the hub last listened on.
pub const SERVER_FILE: &str = "server";
/// The CA of the certificate that the hub made for itself.
pub const CA_FILE: &str = "ca.crt";
pub const CA_KEY_FILE: &str = "ca.key";
/// The token of a hub that serves a folder.
pub const TOKEN_FILE: &str = "token";

/// The user that holds that token.
pub const USER: &str = "placement-hub:local";

/// The local token, made on first use.
pub fn token(data_dir: &Path) -> anyhow::Result<String> {
    let file = data_dir.join(TOKEN_FILE);
    if let Some(token) = read(&file)? {
        return Ok(token);
    }
    let secret: [u8; 32] = rand::generate(&SystemRandom::new()).ok().context("no source of randomness")?.expose();
    let token = base64::engine::general_purpose::URL_SAFE_NO_PAD.encode(secret);
    write(&file, &token)?;
    Ok(token)
}

/// The trimmed text of a file, unless it is missing or blank.
pub fn read(file: &Path) -> anyhow::Result<Option<String>> {
    match std::fs::read_to_string(file) {
        Ok(text) => Ok(Some(text.trim().to_owned()).filter(|text| !text.is_empty())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error).with_context(|| format!("cannot read {}", file.display())),
    }
}

/// Replaces a file in one step, with one that only its owner can read.
pub fn write(file: &Path, text: &str) -> anyhow::Result<()> {
    let replace = || -> io::Result<()> {
        let mut draft = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(file))?;
        draft.write_all(text.as_bytes())?;
        draft.persist(file)?;
        Ok(())
    };
    replace().with_context(|| format!("cannot write {}", file.display()))
}
