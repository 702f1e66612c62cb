//! The hub on an API server: start-up, Leases, watches, writes and faults.

mod faults;
mod leases;
pub mod proxy;
mod startup;
mod writes;
