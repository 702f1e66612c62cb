//! The hub on an API server: Leases, watches, writes and faults.

mod writes;
