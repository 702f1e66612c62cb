//! Writes the history, on a thread of its own, so that none of its work stands in the way of scheduling.

mod archiver;
mod metrics;
mod mirror;
mod observer;
mod replay;
mod spool;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use jiff::{SignedDuration, Timestamp};
use prometheus_client::registry::Registry;
use tokio::sync::{Notify, mpsc, oneshot, watch};
use tokio_util::sync::CancellationToken;

use super::record::Record;
use super::store::{Location, Store};
use crate::model::Authority;
use crate::ports::{DecisionLog, Journal, Remark, Remarks, Updates};

pub struct RecorderSettings {
    pub location: Location,
    pub data_dir: PathBuf,
    pub spool_bytes: u64,
    pub retention: Option<SignedDuration>,
}

pub struct Sources {
    pub updates: Updates,
    pub log: Arc<dyn DecisionLog>,
    pub authority: watch::Receiver<Authority>,
    pub stop: CancellationToken,
}

pub struct Recorder {
    pub journal: Arc<dyn Journal>,
    pub remarks: Remarks,
    /// Closes after `stop`, once the last records are in the spool and, if it answers, in the database.
    pub finished: oneshot::Receiver<()>,
}

struct Shared {
    spool: Arc<spool::Spool>,
    log: Arc<dyn DecisionLog>,
    snapshot_wanted: Notify,
    metrics: metrics::Metrics,
    stop: CancellationToken,
}

impl Recorder {
    /// Returns at once: the database is reached in the background.
    pub fn start(settings: RecorderSettings, sources: Sources, registry: &mut Registry) -> anyhow::Result<Self> {
        let Sources { updates, log, authority, stop } = sources;
        let spool = spool::Spool::open(&settings.data_dir, settings.spool_bytes)
            .with_context(|| format!("cannot open the history's spool under {}", settings.data_dir.display()))?;
        let spool = Arc::new(spool);
        let (snapshot_wanted, metrics) = Default::default();
        let shared = Arc::new(Shared { spool: spool.clone(), log, snapshot_wanted, metrics, stop });
        registry.register_collector(Box::new(metrics::Report(shared.clone())));

        let store = Store::new(&settings.location)?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let ((remarks, remarked), (finish, finished)) = (Remarks::channel(), oneshot::channel());
        let work = async move {
            let cursor = shared.spool.cursor();
            let observer = observer::Observer::new(shared.clone(), shared.spool.last_version(&cursor));
            if let Some(retention) = settings.retention {
                tokio::spawn(keep_pruning(store.clone(), retention, authority.clone()));
            }
            let spooled = CancellationToken::new();
            let spooling = async {
                tokio::join!(observer.run(updates, authority), spool_remarks(&shared, remarked));
                spooled.cancel();
            };
            tokio::join!(spooling, archiver::Archiver::new(shared.clone(), store, cursor).run(spooled.clone()));
        };
        std::thread::Builder::new().name("history".into()).spawn(move || {
            runtime.block_on(work);
            runtime.shutdown_background();
            let _ = finish.send(());
        })?;
        Ok(Self { journal: spool, remarks, finished })
    }
}

async fn spool_remarks(shared: &Shared, mut remarks: mpsc::Receiver<Remark>) {
    let mut taken = Vec::new();
    loop {
        if shared.stop.run_until_cancelled(remarks.recv_many(&mut taken, 1024)).await.is_none() {
            remarks.close();
            remarks.recv_many(&mut taken, 1024).await;
        }
        let count = taken.len() as u64;
        if count == 0 {
            return;
        }
        // The other half is kept for changes, which matter more.
        let records = std::mem::take(&mut taken).into_iter().map(Record::Remark);
        if !shared.spool.is_half_empty() || shared.spool.append(records).is_err() {
            shared.metrics.dropped_remarks.inc_by(count);
        }
    }
}

async fn keep_pruning(store: Store, retention: SignedDuration, authority: watch::Receiver<Authority>) {
    let period = (retention.unsigned_abs() / 24).clamp(Duration::from_secs(1), Duration::from_hours(1));
    loop {
        tokio::time::sleep(period).await;
        let leading = authority.borrow().is_leader();
        if let Some(horizon) = Timestamp::now().checked_sub(retention).ok().filter(|_| leading)
            && let Err(error) = store.prune(horizon).await
        {
            tracing::warn!(%error, "cannot prune the history just now");
        }
    }
}
