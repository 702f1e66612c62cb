//! Assignments, and who may ask for them.
