//! The web console, in a browser and over plain HTTPS.

mod browser;
mod incident;
mod pages;
mod signing_in;
mod tenants;
mod web;

use std::path::Path;

use crate::rig::{Hub, eventually};

/// The link that a hub on a folder prints.
async fn printed_link(hub: &Hub) -> String {
    let link = || hub.log().split_whitespace().find(|word| word.contains("/sign-in?code=")).map(String::from);
    eventually("the hub to print its link", async || link()).await
}

fn example_fleet() -> tempfile::TempDir {
    let folder = crate::rig::scratch();
    placement_hub::folder::example::write_to(folder.path()).unwrap();
    folder
}

/// Replaces the first `old` after `anchor`.
fn edit(file: &Path, anchor: &str, old: &str, new: &str) {
    let text = std::fs::read_to_string(file).unwrap();
    let (before, after) = text.split_at(text.find(anchor).unwrap());
    assert!(after.contains(old));
    std::fs::write(file, format!("{before}{}", after.replacen(old, new, 1))).unwrap();
}
