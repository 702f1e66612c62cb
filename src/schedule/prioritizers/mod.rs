//! The built-in prioritizers. `Spread` depends on the picks so far, so it is part of picking.

mod add_on;
mod allocatable;
mod balance;
mod steady;

pub use add_on::AddOn;
pub use allocatable::Allocatable;
pub use balance::Balance;
pub use steady::Steady;

pub const BALANCE: &str = "Balance";
pub const STEADY: &str = "Steady";
pub const SPREAD: &str = "Spread";
