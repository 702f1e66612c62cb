//! The API server: watches, writes and Leases.
