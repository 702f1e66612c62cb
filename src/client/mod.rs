//! Clients of the hub.

mod target;

pub use target::{Channel, ClientIdentity, Target, Token, describe};
