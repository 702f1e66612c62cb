//! The history: one contract for both databases, then the whole hub.

mod causes;
mod chaos;
mod contract;
mod end_to_end;
mod recovery;
mod speakers;
mod stage;
mod tenancy;

/// Runs each `async fn(Location)` as two tests: on SQLite, and on Postgres.
macro_rules! on_both_databases {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use placement_hub::history::Location;

            #[tokio::test]
            async fn on_sqlite() {
                let folder = crate::rig::scratch();
                super::$test(Location::chosen(None, &folder.path().join("."))).await;
            }

            #[tokio::test]
            async fn on_postgres() {
                let postgres = crate::audit::shared_postgres().await;
                super::$test(Location::Postgres(postgres.new_database().await)).await;
            }
        }
    )*};
}
use on_both_databases;

/// One server for the tests that run at the same time and leave it alone. It stops with the last of them.
async fn shared_postgres() -> std::sync::Arc<crate::rig::Postgres> {
    use std::sync::{Arc, Weak};
    static RUNNING: tokio::sync::Mutex<Weak<crate::rig::Postgres>> = tokio::sync::Mutex::const_new(Weak::new());
    let mut running = RUNNING.lock().await;
    if let Some(postgres) = running.upgrade() {
        return postgres;
    }
    let postgres = Arc::new(crate::rig::Postgres::start().await);
    *running = Arc::downgrade(&postgres);
    postgres
}
