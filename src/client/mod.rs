//! Clients of the hub.

mod spoke;
mod target;

pub use spoke::{Interruption, SpokeClient, View, assignment_client};
pub use target::{Channel, ClientIdentity, Target, Token, describe};
