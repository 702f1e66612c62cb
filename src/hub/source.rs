//! Where the inventory comes from and the decisions go: an API server, or a folder.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::folder::Folder;
use crate::kubernetes::{self, ApiPublisher, ClientOptions, Election, ElectionOptions, Inventory};
use crate::model::{Authority, Kind};
use crate::ports::{Batch, DecisionLog, Feed, Publisher};

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Inventory")]
pub struct SourceOptions {
    /// Files or folders of manifests to serve and follow, in place of a cluster
    #[arg(short, long = "filename", env = "PLACEMENT_HUB_FILENAME", value_name = "PATH", num_args = 1..)]
    #[arg(conflicts_with_all = ["kubeconfig", "context", "mode"])]
    pub files: Vec<PathBuf>,
    #[command(flatten)]
    pub client: ClientOptions,
    #[command(flatten)]
    pub election: ElectionOptions,
}

/// Which source to use.
#[derive(Clone, Debug)]
pub enum Origin {
    Manifests(Vec<PathBuf>),
    Cluster(ClientOptions, ElectionOptions),
}

impl From<SourceOptions> for Origin {
    fn from(SourceOptions { files, client, election }: SourceOptions) -> Self {
        if files.is_empty() { Self::Cluster(client, election) } else { Self::Manifests(files) }
    }
}

/// A source that is known to work, and has not started.
pub(super) struct Source {
    pub kubernetes: Option<kube::Client>,
    pub decision_log: Arc<dyn DecisionLog>,
    pub publisher: Arc<dyn Publisher>,
    pub authority: watch::Receiver<Authority>,
    pub driver: Driver,
}

pub(super) enum Driver {
    Kubernetes(Inventory, Box<Election>),
    Folder(Arc<Folder>, watch::Sender<Authority>),
}

impl Source {
    pub fn folder(paths: &[PathBuf], data_dir: &Path) -> anyhow::Result<Self> {
        let folder = Folder::open(paths, data_dir)?;
        let (sole_writer, authority) = watch::channel(Authority::Everything);
        let (decision_log, publisher) = (folder.clone(), folder.clone());
        Ok(Self { kubernetes: None, decision_log, publisher, authority, driver: Driver::Folder(folder, sole_writer) })
    }

    pub async fn kubernetes(client: &ClientOptions, election: &ElectionOptions) -> anyhow::Result<Self> {
        let connection = kubernetes::connect(client).await?;
        let client = connection.client.clone();
        let inventory = Inventory::open(connection).await?;
        let election = Election::new(client.clone(), election);
        let identity = election.identity().into();
        Ok(Self {
            kubernetes: Some(client.clone()),
            decision_log: Arc::new(inventory.clone()),
            publisher: Arc::new(ApiPublisher { client, mandate: election.mandate(), identity }),
            authority: election.authority(),
            driver: Driver::Kubernetes(inventory, election.into()),
        })
    }
}

impl Driver {
    /// What holds other writers than the scheduler to the Leases. A folder has none.
    pub fn mandate(&self) -> Option<Arc<kubernetes::Mandate>> {
        if let Self::Kubernetes(_, election) = self { Some(election.mandate()) } else { None }
    }

    /// Sends updates and keeps the authority until `stop`, which must come after the last write.
    pub async fn run(self, feed: Feed, stop: CancellationToken) -> anyhow::Result<()> {
        match self {
            Self::Folder(folder, _sole_writer) => {
                folder.run(feed, stop).await;
                Ok(())
            }
            Self::Kubernetes(inventory, election) => {
                // A task each, so that kinds are decoded side by side. They end when the set is dropped.
                let mut watches = JoinSet::new();
                for kind in Kind::ALL {
                    let (inventory, feed, mandate) = (inventory.clone(), feed.clone(), election.mandate());
                    let progress = election.progress();
                    watches.spawn(async move {
                        let send = |batch: Batch| {
                            mandate.observe(&batch);
                            feed.send(batch.clone());
                            progress.observe(&batch);
                        };
                        inventory.follow(kind, send).await
                    });
                }
                election.run(stop).await
            }
        }
    }
}
