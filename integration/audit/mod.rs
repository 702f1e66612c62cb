//! The history, and questions about it.
