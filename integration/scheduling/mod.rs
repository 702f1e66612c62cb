//! Decisions on a real API server.
