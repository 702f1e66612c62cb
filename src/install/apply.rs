//! Brings a cluster in line with an installation. All is checked before anything is written.

use std::time::Duration;

use anyhow::ensure;
use serde_json::{Value, json};

use super::cluster::{despite_conflicts, wait};
use super::drift::{differences, repaired};
use super::render::INSTANCE;
use super::{Cluster, Id, Installation, Progress};
use crate::kubernetes::{HUB_LEASE, OCM_LEASE};

const CRD: &str = "CustomResourceDefinition";

#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Everything,
    /// Only what `render` leaves out, for those who apply its output themselves.
    Prerequisites,
}

enum Step {
    Create(Value),
    Update {
        wanted: Value,
        fields: Vec<String>,
    },
    /// An optional part that is no longer wanted.
    Delete(Value),
}

pub struct Plan(Vec<Step>);

/// Whether an object may hold data or be shared, and so is never changed or removed once it exists.
pub(super) fn is_kept(id: &Id) -> bool {
    matches!(id.kind.as_str(), CRD | "Namespace" | "Secret" | "PersistentVolumeClaim")
}

impl Installation {
    pub async fn plan(&self, cluster: &Cluster, extent: Extent) -> anyhow::Result<Plan> {
        self.refuse_to_miss_ocm(cluster).await?;
        let mut rendered = self.objects();
        let mut wanted: Vec<Value> = crate::api::crds().iter().map(|crd| json!(crd)).collect();
        wanted.push(rendered.remove(0));
        if self.lease_namespace != self.namespace {
            // Without the hub's labels: it is OCM's, should that be installed later.
            wanted.push(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.lease_namespace}}));
        }
        wanted.extend(self.secrets(cluster).await?);
        let mut unwanted = Vec::new();
        if extent == Extent::Everything {
            wanted.extend(rendered);
            unwanted.extend(self.possible_objects().iter().rev().map(Id::of));
            unwanted.retain(|id| !is_kept(id) && !wanted.iter().any(|object| Id::of(object) == *id));
        }

        let (mut steps, mut foreign) = (Vec::new(), Vec::new());
        for wanted in wanted {
            let id = Id::of(&wanted);
            let step = despite_conflicts(async || match cluster.get(&id).await? {
                None => Ok(Some(Step::Create(wanted.clone()))),
                Some(_) if is_kept(&id) => Ok(None),
                Some(live) if !self.owns(&live) => {
                    foreign.push(match live["metadata"]["labels"][INSTANCE].as_str() {
                        Some(owner) if owner != self.namespace => {
                            format!("{id}, which belongs to the instance {owner}")
                        }
                        _ => id.to_string(),
                    });
                    Ok(None)
                }
                // The server fills in its defaults on a dry run, so what is left is real drift.
                Some(live) => {
                    let fields = differences(&live, &cluster.replace(&repaired(&live, &wanted), true).await?);
                    Ok((!fields.is_empty()).then(|| Step::Update { wanted: wanted.clone(), fields }))
                }
            });
            steps.extend(step.await?);
        }
        ensure!(
            foreign.is_empty(),
            "nothing was changed, since this installation does not own:\n  {}",
            foreign.join("\n  ")
        );
        for id in unwanted {
            steps.extend(cluster.get(&id).await?.filter(|live| self.owns(live)).map(Step::Delete));
        }
        Ok(Plan(steps))
    }

    /// A hub that first starts where OCM's Lease is not becomes active, and would write beside OCM's controller.
    async fn refuse_to_miss_ocm(&self, cluster: &Cluster) -> anyhow::Result<()> {
        let chosen = &self.lease_namespace;
        if cluster.get(&Id::lease(chosen, HUB_LEASE)).await?.is_some() {
            return Ok(());
        }
        let locks = cluster.list(&Id::lease("", ""), &format!("fieldSelector=metadata.name%3D{OCM_LEASE}")).await?;
        let namespaces: Vec<String> = locks.iter().map(|lock| Id::of(lock).namespace).collect();
        ensure!(
            namespaces.is_empty() || namespaces.contains(chosen),
            "nothing was changed, since OCM's Lease {OCM_LEASE} is in {} and not in {chosen}, so the hub would write \
             beside OCM's controller: give --lease-namespace={}, or delete that Lease if its controller is gone for good",
            namespaces.join(", "),
            namespaces[0]
        );
        Ok(())
    }
}

impl Plan {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// One line for each object that is not as it should be.
    pub fn drift(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|step| match step {
            Step::Create(object) => format!("{} is missing", Id::of(object)),
            Step::Update { wanted, fields } => format!("{} differs in {}", Id::of(wanted), fields.join(", ")),
            Step::Delete(object) => format!("{} is no longer wanted", Id::of(object)),
        })
    }

    pub async fn carry_out(&self, cluster: &Cluster, progress: Progress<'_>) -> anyhow::Result<()> {
        for step in &self.0 {
            match step {
                Step::Create(object) => {
                    let id = Id::of(&cluster.create(object).await?);
                    if id.kind == CRD {
                        established(cluster, &id).await?;
                    }
                    progress(&format!("created {id}"));
                }
                Step::Update { wanted, fields } => {
                    let id = Id::of(wanted);
                    despite_conflicts(async || match cluster.get(&id).await? {
                        Some(live) => cluster.replace(&repaired(&live, wanted), false).await,
                        None => cluster.create(wanted).await,
                    })
                    .await?;
                    progress(&format!("updated {id}: {}", fields.join(", ")));
                }
                Step::Delete(object) => {
                    cluster.delete(&Id::of(object), json!({"uid": object["metadata"]["uid"]})).await?;
                    progress(&format!("deleted {}", Id::of(object)));
                }
            }
        }
        Ok(())
    }
}

/// The hub stops at start-up if a kind is not served yet.
async fn established(cluster: &Cluster, crd: &Id) -> anyhow::Result<()> {
    wait(Duration::from_secs(60), &|_| {}, async || {
        let live = cluster.get(crd).await?.unwrap_or_default();
        Ok((super::rollout::condition(&live, "Established")["status"] != "True").then(|| format!("{crd} to be served")))
    })
    .await
}
