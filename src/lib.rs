//! A multi-cluster placement hub for Open Cluster Management.
//!
//! Imports point one way, down this list; `docs/architecture.md` has the data flow.
//!
//! | Layer | Modules | Rule |
//! |---|---|---|
//! | Wiring | [`cli`], [`hub`], [`install`], [`config`] | May use everything |
//! | Adapters | [`kubernetes`], [`manifests`], [`folder`], [`scheduler`], [`history`], [`assignments`], [`access`], [`grpc`], [`client`], [`console`] | Meet through [`ports`] |
//! | Core | [`kueue`], [`engine`], [`layout`], [`schedule`], [`fleet`], [`cel`], [`model`], [`api`] | No I/O, clock or thread |

pub mod access;
pub mod api;
pub mod assignments;
pub mod cel;
pub mod cli;
pub mod client;
pub mod config;
pub mod console;
pub mod engine;
pub mod fleet;
pub mod folder;
pub mod grpc;
pub mod history;
pub mod hub;
pub mod install;
pub mod kubernetes;
pub mod kueue;
pub mod layout;
pub mod manifests;
pub mod model;
pub mod ports;
pub mod schedule;
pub mod scheduler;
pub mod text;

/// For property tests, which try the same cases in every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
