//! Reads the index, and says when an answer cannot be trusted.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::Index;
use super::inventory::{Bound, Member};
use super::selection::Hold;
use crate::assignments::{Answer, Assignment, Failure, Filter, Question, Revision, assignment};
use crate::model::{Key, Kind, Name, TRANSIT_GROUP, Version};

/// How long the API server may be out of reach before the replica stops answering.
const LONGEST_LOSS: Duration = Duration::from_secs(30);

/// Why an answer would be older than a revision.
#[derive(Debug, PartialEq)]
pub enum Lag {
    Unseen(Kind, Version),
    /// The revision's replica has let go of a removal that this one still holds back.
    Holding,
}

impl Index {
    pub fn check_available(&self, now: Instant) -> Result<(), Failure> {
        if self.synced_at.is_none() {
            Err(Failure::unavailable("this replica has not loaded the decisions yet"))
        } else if self.watches.lost_since().is_some_and(|since| now >= since + LONGEST_LOSS) {
            Err(Failure::unavailable("this replica has lost the API server"))
        } else {
            Ok(())
        }
    }

    pub fn clusters(&self) -> impl Iterator<Item = &Name> {
        self.members.keys()
    }

    pub fn has_cluster(&self, name: &str) -> bool {
        self.members.contains_key(name)
    }

    pub fn is_bound(&self, namespace: &str, cluster: &str) -> bool {
        self.members.get(cluster).is_some_and(|member| self.tenancy.bound(namespace, &member.cluster) == Bound::Yes)
    }

    /// The digest of a cluster's answer, if the cluster exists.
    pub fn digest(&self, cluster: &str, filter: &Filter) -> Option<u64> {
        self.members.get(cluster).map(|member| assignment::sum(matching(member, filter)))
    }

    /// What is known. Before a caller first relies on it, see [`Self::doubt`].
    pub fn answer(&self, question: &Question, now: Instant) -> Result<Answer, Failure> {
        self.check_available(now)?;
        let cluster = &question.cluster;
        if let Some(namespace) = question.through.as_ref().filter(|namespace| !self.is_bound(namespace, cluster)) {
            return Err(Failure::denied(format!("{cluster} is no longer bound to the namespace {namespace}")));
        }
        let member = match self.members.get(cluster) {
            Some(member) if member.is_admitted() || !question.by_spoke => member,
            None if self.unreadable.contains(&(Kind::Cluster, Key::new("", cluster.clone()))) => {
                return Err(Failure::unavailable(format!("the ManagedCluster {cluster} cannot be decoded")));
            }
            _ if question.by_spoke => {
                return Err(Failure::denied(format!("the hub does not accept the cluster {cluster}")));
            }
            _ => return Err(Failure::NoSuchCluster(cluster.clone())),
        };
        let mut assignments: Vec<_> = matching(member, &question.filter).cloned().collect();
        assignments.shrink_to_fit();
        let holding = self.holds(cluster, &assignments).next().is_some();
        let revision = Revision { digest: assignment::sum(&assignments), holding, marks: self.watches.marks() };
        let expansions = self.expansions.of(cluster).filter(|request| {
            let key = &request.placement.key;
            let subject = self.selections.get(key).and_then(|selection| selection.subject.as_ref());
            self.is_bound(&key.namespace, cluster) && subject.is_some_and(|subject| question.filter.admits(subject))
        });
        Ok(Answer { revision, assignments, expansions: expansions.cloned().collect() })
    }

    pub fn lag(&self, question: &Question, answer: &Answer, floor: &Revision) -> Option<Lag> {
        if let Some((kind, version)) = self.watches.missing(floor) {
            return Some(Lag::Unseen(kind, version));
        }
        let mut holds = self.holds(&question.cluster, &answer.assignments);
        (!floor.holding && holds.any(|hold| hold.since <= floor.decisions())).then_some(Lag::Holding)
    }

    /// Why the answer may lack an assignment that still holds, if it may.
    pub fn doubt(&self, Question { cluster, filter, .. }: &Question) -> Option<&'static str> {
        let member = self.members.get(cluster)?;
        let bound = |namespace: &str| self.tenancy.bound(namespace, &member.cluster);
        let may_lack = |key: &Key, only_if_listed: bool| {
            let Some(selection) = self.selections.get(key) else { return false };
            let assigned = member.position(key).is_ok_and(|at| member.assignments[at].group.name != TRANSIT_GROUP);
            !assigned
                && selection.subject.as_ref().map_or(filter.covers(&key.namespace), |subject| filter.admits(subject))
                && match bound(&key.namespace) {
                    Bound::Yes => true,
                    Bound::Perhaps => selection.may_have_reached(cluster),
                    Bound::NothingNew | Bound::No => false,
                }
                && (!only_if_listed && selection.subject.is_some() || selection.lists(cluster))
        };
        let unreadable = |(kind, key): &(Kind, Key)| match kind {
            Kind::Placement => may_lack(key, true),
            Kind::Decision => filter.covers(&key.namespace) && bound(&key.namespace) >= Bound::Perhaps,
            _ => false,
        };
        let mut behind_broken_sets = (self.tenancy.broken_sets())
            .flat_map(|set| self.tenancy.namespaces_binding(set))
            .flat_map(|namespace| self.selections_in(namespace));

        if self.waiting.iter().any(|key| self.selections[key].unsettled && may_lack(key, false)) {
            Some("this replica has just started, and is waiting to see that some PlacementDecisions are complete")
        } else if self.unreadable.iter().any(unreadable) {
            Some("a Placement or PlacementDecision that may select this cluster cannot be decoded")
        } else if behind_broken_sets.any(|(key, _)| may_lack(key, true)) {
            Some("a ManagedClusterSet that may contain this cluster has a broken selector")
        } else {
            None
        }
    }

    fn holds<'a>(&'a self, cluster: &'a Name, assignments: &'a [Arc<Assignment>]) -> impl Iterator<Item = &'a Hold> {
        let keys = assignments.iter().map(|assignment| &assignment.placement.key);
        keys.filter(|key| self.waiting.contains(*key)).filter_map(move |key| self.selections[key].held.get(cluster))
    }
}

fn matching<'a>(member: &'a Member, filter: &'a Filter) -> impl Iterator<Item = &'a Arc<Assignment>> {
    member.assignments.iter().filter(|assignment| filter.admits(&assignment.placement))
}
