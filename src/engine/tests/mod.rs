//! The engine against an API server in memory, on a clock that the tests turn.

mod brake;
mod capacity;
mod hub;
mod incremental;
mod insight;
mod mistakes;
mod publishing;
mod selection;
mod spread;
mod time;
