//! The hub on a Kubernetes API server.
//!
//! [`follow`] lists and watches any collection, and [`Inventory`] does so for the six kinds. [`Election`] decides what
//! this process may write, and its [`Mandate`] holds [`ApiPublisher`] to that.

mod client;
mod election;
mod follow;
mod inventory;
mod json_stream;
mod kueue;
mod list;
mod loan;
mod mandate;
mod mirror;
mod mode;
mod progress;
mod publisher;
mod reports;
mod request;
mod seat;
mod watch;

pub use client::{ClientOptions, Connection, connect};
pub use election::{Election, ElectionOptions};
pub use follow::{News, follow};
pub use inventory::Inventory;
pub use kueue::KueueDriver;
pub use list::Collection;
pub use loan::Loan;
pub use mandate::{Mandate, Scope};
pub use mirror::{Change, Decoder};
pub use mode::{DEFAULT_LEASE_NAMESPACE, HUB_LEASE, Leadership, Mode, OCM_LEASE, read_leadership, set_mode};
pub use progress::Progress;
pub use publisher::ApiPublisher;
pub use reports::ApiReportStore;
pub use request::{ApiError, MERGE_PATCH, call};
