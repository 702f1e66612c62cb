//! The integration tests: one binary, on a real API server, etcd and Postgres.

mod audit;
mod console;
mod folder;
mod insight;
mod kubernetes;
mod kueue;
mod operate;
mod rig;
mod scheduling;
mod spokes;
