//! Real parts on loopback, for the integration tests and the live benchmarks.
//!
//! ```text
//! let api = ApiServer::start().await;
//! let consumer = Consumer::start(&api).await;
//! api.apply_all(objects::bound_set("team")).await;
//! api.apply(objects::cluster("east", json!({"tier": "web"}))).await;
//! api.apply(objects::placement("team/web", objects::matching(json!({"tier": "web"})))).await;
//! let hub = Hub::on(&api).start().await;
//! consumer.expect("team/web", &["east"]).await;
//! ```
//!
//! Each part is stopped and removed when it is dropped. A helper that cannot do its job panics.

// The tests and the benchmarks each use a part of the rig.
#![allow(dead_code, unused_imports)]

mod api_server;
mod authority;
mod consumer;
mod etcd;
mod hub;
pub mod objects;
mod postgres;
mod process;
mod requests;
mod wait;

pub use api_server::{ApiServer, LEASE_NAMESPACE, Setup, User};
pub use authority::{CertificateAuthority, Identity};
pub use consumer::{Consumer, Removal, Slice, View};
pub use hub::{BINARY, Hub, HubBuilder, command, http_get};
pub use postgres::Postgres;
pub use process::{Process, free_address, program, scratch};
pub use requests::{Refusal, path};
pub use wait::{PATIENCE, eventually, until};
