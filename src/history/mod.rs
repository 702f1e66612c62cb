//! The record of every change of a selection.
//!
//! ```text
//! feed ─► observer ─┐
//! intents ──────────┼─► spool (files) ─► archiver ─► store (Postgres or SQLite) ─► audit (authorised queries)
//! remarks ──────────┘
//! ```
//!
//! The spool holds what was seen, not what changed. Changes are worked out inside the store's transaction, against
//! the stored slices and resourceVersion, so offering the same event twice, from any replica, records it once.

mod audit;
mod causes;
mod moment;
mod names;
mod record;
mod recorder;
mod sheet;
mod store;
mod times;

pub use audit::*;
pub use causes::{CAUSE_KINDS, cause_kind};
pub use recorder::{Recorder, RecorderSettings, Sources};
pub use sheet::{SHEET_HEADER, SheetChange};
pub use store::{Location, Store, StoreError};
pub use times::{parse_duration, parse_time};
