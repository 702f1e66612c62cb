//! Questions to a copy of the engine: why, and what if.
