//! Where the scheduler's output goes.

use futures::future::BoxFuture;

use crate::model::{Intent, Notice, Object, Write, WriteError};

/// Carries out writes. The source behind it also sends each result on its feed, as for anyone's write.
pub trait Publisher: Send + Sync {
    /// One attempt, with a time limit and no retry. Gives the object as written, or nothing after a deletion.
    fn write(&self, write: Write) -> BoxFuture<'_, Result<Option<Object>, WriteError>>;

    fn announce(&self, notice: Notice) -> BoxFuture<'_, Result<(), WriteError>>;
}

/// Hears of each decision before it is published.
pub trait Journal: Send + Sync {
    /// Once this returns, the intents survive the death of the process. It never waits for a database.
    fn note(&self, intents: Vec<Intent>);
}
