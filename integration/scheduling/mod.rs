//! Decisions on a real API server.

mod capacity;
mod layers;
