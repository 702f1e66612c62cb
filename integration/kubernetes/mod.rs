//! Watches, Leases and faults.
