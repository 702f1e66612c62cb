//! Which agents are connected, and which are behind.
//!
//! A replica knows its own agents from memory. It learns of the others', and of its own before a restart, from the
//! remarks that every replica leaves in the history.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use itertools::Itertools;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::question::check_cluster_name;
use super::{Assignments, Failure, Filter, Revision};
use crate::access::{Budgets, Caller, Rate, Refusal, Right};
use crate::model::{Kind, Name};
use crate::ports::{Remark, Remarks, Speaker};
use crate::text;

const ACKNOWLEDGED: &str = "Acknowledged";
const CONNECTION: &str = "SpokeConnection";
/// A replica that is killed says no goodbyes, so its agents count as connected only while it keeps saying this.
const SERVING: &str = "ReplicaServing";
const SERVING_EVERY: Duration = Duration::from_secs(60);
const SERVING_LASTS: Duration = Duration::from_secs(150);

/// How much one agent may add to the history.
const REMARKS_OF_ONE_AGENT: Rate = Rate { per_second: 2, burst: 60 };
const LONGEST_ERROR: usize = 1024;
const HISTORY_PATIENCE: Duration = Duration::from_secs(5);

/// Reads remarks back from the history.
pub trait PastRemarks: Send + Sync {
    fn read(&self, wanted: Wanted) -> BoxFuture<'_, anyhow::Result<Vec<Remark>>>;
}

pub enum Wanted {
    /// The latest from each speaker about each cluster, or about just one.
    Latest {
        kind: &'static str,
        cluster: Option<Name>,
    },
    Since {
        kind: &'static str,
        time: Timestamp,
    },
}

/// An agent's report on a revision. This is a stored format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Acknowledgement {
    pub revision: String,
    /// Empty on success.
    pub error: String,
    pub namespace: String,
    pub label_selector: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct AcknowledgedDetail {
    agent: Name,
    #[serde(flatten)]
    report: Acknowledgement,
    /// Since when it had been behind, if this report does not end that.
    behind_since: Option<Timestamp>,
}

#[derive(Serialize, Deserialize)]
struct ConnectionDetail {
    agent: Name,
    connected: bool,
    replica: Name,
    /// When the connection began.
    opened: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Progress {
    /// It has acknowledged nothing.
    #[default]
    Silent,
    Current,
    Behind,
    Failing,
}

/// One agent of one cluster.
#[derive(Clone, Debug, Default)]
pub struct Spoke {
    pub cluster: Name,
    /// Empty for a cluster from which nobody has been heard.
    pub agent: Name,
    pub connected: bool,
    /// When it connected, or left.
    pub connection_changed: Option<Timestamp>,
    pub progress: Progress,
    pub behind_since: Option<Timestamp>,
    pub acknowledged: Option<(Timestamp, Acknowledgement)>,
    /// Its open streams on this replica.
    streams: u32,
    /// When its newest known connection began.
    opened: Option<Timestamp>,
}

pub struct Spokes {
    pub spokes: Vec<Spoke>,
    /// Why the list has only what this replica has seen itself.
    pub warning: Option<String>,
}

#[derive(Default)]
struct Site {
    /// When the cluster's assignments last changed.
    changed: Option<Timestamp>,
    agents: Vec<Spoke>,
}

impl Site {
    fn agent(&mut self, cluster: &Name, agent: &Name) -> &mut Spoke {
        let at = self.agents.iter().position(|spoke| spoke.agent == *agent).unwrap_or_else(|| {
            self.agents.reserve_exact(1);
            self.agents.push(Spoke { cluster: cluster.clone(), agent: agent.clone(), ..Spoke::default() });
            self.agents.len() - 1
        });
        &mut self.agents[at]
    }
}

pub struct Roster {
    assignments: Arc<Assignments>,
    sites: Mutex<BTreeMap<Name, Site>>,
    replica: Name,
    remarks: Remarks,
    budgets: Budgets<(Name, Name)>,
    past: Arc<dyn PastRemarks>,
    /// When this replica last said that it is serving.
    announced: Mutex<Option<Timestamp>>,
}

/// Counts an agent as connected until it is dropped.
pub struct Attendance {
    roster: Arc<Roster>,
    cluster: Name,
    agent: Name,
}

impl Roster {
    pub fn new(assignments: Arc<Assignments>, remarks: Remarks, past: Arc<dyn PastRemarks>) -> Arc<Self> {
        let replica = uuid::Uuid::new_v4().simple().to_string()[..16].into();
        let budgets = Budgets::new(REMARKS_OF_ONE_AGENT);
        Arc::new(Self { assignments, sites: Mutex::default(), replica, remarks, budgets, past, announced: None.into() })
    }

    /// Keeps telling the history that this replica's agents are still connected. Never returns.
    pub async fn keep_announcing(self: Arc<Self>) {
        loop {
            tokio::time::sleep(SERVING_EVERY / 2).await;
            if self.sites.lock().values().flat_map(|site| &site.agents).any(|spoke| spoke.connected) {
                self.announce();
            }
        }
    }

    /// To be called when a cluster's answer may have changed.
    pub fn notice_change(&self, cluster: &Name) {
        let mut sites = self.sites.lock();
        if !self.assignments.index.read().has_cluster(cluster) {
            sites.remove(cluster);
            return;
        }
        let (now, site) = (Timestamp::now(), sites.entry(cluster.clone()).or_default());
        site.changed = Some(now);
        site.agents.iter_mut().for_each(|spoke| self.assess(spoke, now));
    }

    /// `None` for a caller that is not a spoke.
    pub fn attend(self: &Arc<Self>, caller: &Caller) -> Option<Attendance> {
        let (cluster, agent) = (caller.spoke()?.clone(), caller.identity().user.clone());
        self.announce();
        let mut sites = self.sites.lock();
        let spoke = sites.entry(cluster.clone()).or_default().agent(&cluster, &agent);
        spoke.streams += 1;
        self.note_connection(spoke);
        Some(Attendance { roster: self.clone(), cluster, agent })
    }

    pub async fn acknowledge(
        &self,
        caller: &Caller,
        cluster: &str,
        mut report: Acknowledgement,
    ) -> Result<(), Failure> {
        if caller.spoke().is_none() {
            return Err(Failure::denied("only a cluster's own agents may acknowledge"));
        }
        let filter = Filter::parse(&report.namespace, &report.label_selector).map_err(Failure::Invalid)?;
        let question = self.assignments.question(caller, cluster, filter).await?;
        self.assignments.index.read().answer(&question, tokio::time::Instant::now())?;
        report.revision.parse::<Revision>().map_err(|error| Failure::Invalid(error.to_string()))?;
        report.error = text::shortened(report.error, LONGEST_ERROR);

        let (now, agent) = (Timestamp::now(), &caller.identity().user);
        let mut sites = self.sites.lock();
        let spoke = sites.entry(question.cluster.clone()).or_default().agent(&question.cluster, agent);
        if spoke.acknowledged.as_ref().is_some_and(|(_, last)| *last == report) {
            return Ok(());
        }
        let mut updated = Spoke { acknowledged: Some((now, report.clone())), ..spoke.clone() };
        self.assess(&mut updated, now);
        let detail = AcknowledgedDetail { agent: agent.clone(), report, behind_since: updated.behind_since };
        if !self.remark_on(spoke, ACKNOWLEDGED, Name::default(), now, detail) {
            return Err(Refusal::Exhausted("too many acknowledgements; send the latest again shortly".into()).into());
        }
        *spoke = updated;
        Ok(())
    }

    /// The agents of one cluster or, if `cluster` is empty, of all. A spoke sees its own cluster's.
    pub async fn list(&self, caller: &Caller, cluster: &str) -> Result<Spokes, Failure> {
        let only = if caller.spoke().is_some() {
            let question = self.assignments.question(caller, cluster, Filter::default()).await?;
            self.assignments.index.read().answer(&question, tokio::time::Instant::now())?;
            Some(question.cluster)
        } else if cluster.is_empty() {
            caller.require(&Right { verb: "list", ..Right::get(Kind::Cluster, "", "") }).await?;
            None
        } else {
            check_cluster_name(cluster)?;
            caller.require(&Right::get(Kind::Cluster, "", cluster)).await?;
            Some(cluster.into())
        };
        let mut sites: BTreeMap<Name, Site> = (self.assignments.available()?.clusters())
            .filter(|name| only.as_ref().is_none_or(|only| only == *name))
            .map(|name| (name.clone(), Site::default()))
            .collect();
        if let Some(only) = only.as_ref().filter(|_| sites.is_empty()) {
            return Err(Failure::NoSuchCluster(only.clone()));
        }
        for (cluster, own) in self.sites.lock().iter() {
            if let Some(site) = sites.get_mut(cluster) {
                *site = Site { changed: own.changed, agents: own.agents.clone() };
            }
        }
        let merged = tokio::time::timeout(HISTORY_PATIENCE, self.merge_history(&mut sites, only)).await;
        let warning = merged.unwrap_or_else(|late| Err(late.into())).err().map(|error| {
            tracing::warn!("cannot read the spokes' remarks from the history: {error:#}");
            "the history cannot be read, so this shows only what one replica has seen since it started".into()
        });
        let spokes = sites.into_iter().flat_map(|(cluster, mut site)| {
            if site.agents.is_empty() {
                site.agents.push(Spoke { cluster, ..Spoke::default() });
            }
            site.agents.sort_by(|a, b| a.agent.cmp(&b.agent));
            site.agents
        });
        Ok(Spokes { spokes: spokes.collect(), warning })
    }

    async fn merge_history(&self, sites: &mut BTreeMap<Name, Site>, only: Option<Name>) -> anyhow::Result<()> {
        let latest = |kind| self.past.read(Wanted::Latest { kind, cluster: only.clone() });
        let serving = self.past.read(Wanted::Since { kind: SERVING, time: Timestamp::now() - SERVING_LASTS }).await?;
        let heard = details::<Name>(serving).map(|(_, at, replica)| (replica, at)).into_grouping_map().max();
        let connections = details::<ConnectionDetail>(latest(CONNECTION).await?).sorted_by_key(|(_, at, _)| *at);
        for (cluster, _, said) in connections.as_slice() {
            if let Some(site) = sites.get_mut(cluster) {
                let spoke = site.agent(cluster, &said.agent);
                spoke.opened = spoke.opened.max(said.opened);
            }
        }
        for (cluster, at, said) in connections {
            let Some(site) = sites.get_mut(&cluster).filter(|_| said.replica != self.replica) else { continue };
            let spoke = site.agent(&cluster, &said.agent);
            // A connection to any replica outweighs a later goodbye from another, which may have been slow to notice.
            // But an agent that has connected again since the replica was last heard has probably outlived it.
            let alive = heard.get(&said.replica).is_some_and(|heard| Some(at.max(*heard)) >= spoke.opened);
            if said.connected && alive && spoke.streams == 0 {
                (spoke.connected, spoke.connection_changed) = (true, Some(at));
            } else if !spoke.connected && spoke.connection_changed < Some(at) {
                // Nobody saw when the agents of a replica that was killed left.
                spoke.connection_changed = (!said.connected).then_some(at);
            }
        }
        for (cluster, at, said) in details::<AcknowledgedDetail>(latest(ACKNOWLEDGED).await?) {
            let Some(site) = sites.get_mut(&cluster) else { continue };
            let since = site.changed.map_or(at, |changed| changed.max(at));
            let spoke = site.agent(&cluster, &said.agent);
            if spoke.acknowledged.as_ref().is_none_or(|(own, _)| *own < at) {
                (spoke.acknowledged, spoke.behind_since) = (Some((at, said.report)), said.behind_since);
                self.assess(spoke, since);
            }
        }
        Ok(())
    }

    /// Compares the agent's last report with its assignments. If it has just fallen behind, that was at `since`.
    fn assess(&self, spoke: &mut Spoke, since: Timestamp) {
        let Some((_, report)) = &spoke.acknowledged else { return };
        let applied = report.revision.parse::<Revision>().ok().map(|revision| revision.digest);
        let filter = Filter::parse(&report.namespace, &report.label_selector).unwrap_or_default();
        spoke.progress = if !report.error.is_empty() {
            Progress::Failing
        } else if applied == self.assignments.index.read().digest(&spoke.cluster, &filter) {
            Progress::Current
        } else {
            Progress::Behind
        };
        spoke.behind_since = (spoke.progress != Progress::Current).then_some(spoke.behind_since.unwrap_or(since));
    }

    fn note_connection(&self, spoke: &mut Spoke) {
        let (now, connected) = (Timestamp::now(), spoke.streams > 0);
        if spoke.connected != connected {
            (spoke.connected, spoke.connection_changed) = (connected, Some(now));
            spoke.opened = connected.then_some(now).or(spoke.opened);
            let (agent, replica) = (spoke.agent.clone(), self.replica.clone());
            let detail = ConnectionDetail { agent, connected, replica, opened: spoke.opened };
            // A replica knows only its own connections, so its word must not replace another's.
            self.remark_on(spoke, CONNECTION, self.replica.clone(), now, detail);
        }
    }

    fn announce(&self) {
        let (now, mut announced) = (Timestamp::now(), self.announced.lock());
        if announced.is_none_or(|announced| now >= announced + SERVING_EVERY) {
            *announced = Some(now);
            self.remark(SERVING, None, Speaker::default(), now, &self.replica);
        }
    }

    /// Gives `false` if the agent is over its budget.
    fn remark_on(&self, spoke: &Spoke, kind: &str, replica: Name, at: Timestamp, detail: impl Serialize) -> bool {
        let account = (spoke.cluster.clone(), spoke.agent.clone());
        let allowed = self.budgets.has_room(&account);
        if allowed {
            self.budgets.spend(account);
            self.remark(kind, Some(spoke.cluster.clone()), Speaker { agent: spoke.agent.clone(), replica }, at, detail);
        }
        allowed
    }

    /// A history that cannot keep up is no concern of a spoke's, so the remark may be dropped.
    fn remark(&self, kind: &str, cluster: Option<Name>, speaker: Speaker, at: Timestamp, detail: impl Serialize) {
        let detail = serde_json::to_value(detail).expect("a detail is plain data");
        self.remarks.record(Remark { at, kind: kind.into(), cluster, placement: None, speaker, detail });
    }
}

impl Drop for Attendance {
    fn drop(&mut self) {
        if let Some(site) = self.roster.sites.lock().get_mut(&self.cluster) {
            let spoke = site.agent(&self.cluster, &self.agent);
            spoke.streams = spoke.streams.saturating_sub(1);
            self.roster.note_connection(spoke);
        }
    }
}

/// The cluster, time and detail of each remark that this release can read.
fn details<T: DeserializeOwned>(remarks: Vec<Remark>) -> impl Iterator<Item = (Name, Timestamp, T)> {
    remarks.into_iter().filter_map(|remark| {
        Some((remark.cluster.unwrap_or_default(), remark.at, serde_json::from_value(remark.detail).ok()?))
    })
}
