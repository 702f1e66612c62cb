//! What was where at a time, how two times differ, and why one cluster was in or out.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::changes::time_range;
use super::sight::Sight;
use super::{
    Audit, AuditError, Difference, Differences, Gap, RecordedMove, RecordedReason, Result, Selection, Selections,
    Subject, Viewer, within_history,
};
use crate::history::moment::Moment;
use crate::history::store::{PlacementId, PlacementRow, Scope, Session};
use crate::model::{Direction, Key, Name};

/// The clusters of each Placement, in the order of their names and then their age.
type State = BTreeMap<(Key, PlacementId), (PlacementRow, BTreeSet<Name>)>;

impl Audit {
    /// The subject's selections at `at`, or now. With a cluster: the Placements that held it.
    pub async fn selections(
        &self,
        viewer: &dyn Viewer,
        subject: &Subject,
        at: Option<Timestamp>,
    ) -> Result<Selections> {
        let (scope, mut sight) = (self.scope(viewer, subject).await?, self.sight(viewer).await?);
        let mut session = self.store.session().await?;
        let at = within_history(&session.head().await?, at)?;
        let mut state = state(&mut session, &scope, subject, at, |row| existed(row, at)).await?;
        if let (Scope::One(key), None, true) = (&scope, &subject.cluster, state.is_empty()) {
            return Err(absent(key, at));
        }
        learn(&mut sight, &mut session, &state).await?;
        for (row, clusters) in state.values_mut() {
            clusters.retain(|cluster| sight.sees(&row.namespace, cluster, at));
        }
        let shown = state.into_values().filter(|(_, clusters)| subject.cluster.is_none() || !clusters.is_empty());
        let selections =
            shown.map(|(row, clusters)| Selection { placement: row.reference(), clusters: Vec::from_iter(clusters) });
        Ok(Selections { at: at.into(), selections: selections.collect(), gaps: gaps(&mut session, at, at).await? })
    }

    /// What the subject gained and lost between two times, the later of which defaults to now.
    pub async fn differences(
        &self,
        viewer: &dyn Viewer,
        subject: &Subject,
        from: Timestamp,
        to: Option<Timestamp>,
    ) -> Result<Differences> {
        time_range(Some(from), to.or(Some(Timestamp::now())))?;
        let (scope, mut sight) = (self.scope(viewer, subject).await?, self.sight(viewer).await?);
        let mut session = self.store.session().await?;
        let head = session.head().await?;
        let (from, to) = (within_history(&head, Some(from))?, within_history(&head, to)?);
        let may_differ = |row: &PlacementRow| row.since <= to && row.last_change > from;
        let mut lost = state(&mut session, &scope, subject, from, may_differ).await?;
        let mut gained = state(&mut session, &scope, subject, to, may_differ).await?;
        for (placement, (_, before)) in &mut lost {
            if let Some((_, after)) = gained.get_mut(placement) {
                before.retain(|cluster| !after.remove(cluster));
            }
        }

        let mut differences = BTreeMap::new();
        for (direction, state, at) in [(Direction::Removed, lost, from), (Direction::Added, gained, to)] {
            learn(&mut sight, &mut session, &state).await?;
            for (placement, (row, mut clusters)) in state {
                clusters.retain(|cluster| sight.sees(&row.namespace, cluster, at));
                if !clusters.is_empty() {
                    let nothing = || Difference { placement: row.reference(), added: Vec::new(), removed: Vec::new() };
                    let Difference { added, removed, .. } = differences.entry(placement).or_insert_with(nothing);
                    (if direction == Direction::Added { added } else { removed }).extend(clusters);
                }
            }
        }
        let mut both = [gaps(&mut session, from, from).await?, gaps(&mut session, to, to).await?].concat();
        both.dedup();
        Ok(Differences { differences: differences.into_values().collect(), gaps: both })
    }

    /// The spec in force at `at`, or now, and the recorded reason for which the cluster last entered or left by then.
    ///
    /// Of several Placements that have had the name, it is about the last one made by then.
    pub async fn recorded_reason(
        &self,
        viewer: &dyn Viewer,
        placement: &Key,
        cluster: Option<&Name>,
        at: Option<Timestamp>,
    ) -> Result<RecordedReason> {
        let Key { namespace, name } = placement.clone();
        if name.is_empty() {
            return Err(AuditError::Invalid("name the Placement, and its namespace".into()));
        }
        let subject = Subject { namespace: Some(namespace), placement: Some(name), cluster: cluster.cloned() };
        let (scope, mut sight) = (self.scope(viewer, &subject).await?, self.sight(viewer).await?);
        let mut session = self.store.session().await?;
        let at = within_history(&session.head().await?, at)?;
        let rows = session.placements(&scope).await?.into_iter().filter(|row| row.since <= at);
        let row = rows.max_by_key(|row| (row.deleted_at.is_none_or(|deleted| deleted > at), row.id));
        let row = row.ok_or_else(|| absent(placement, at))?;

        let mut last_move = None;
        if let Some(cluster) = subject.stored_cluster() {
            let found = session.last_move(&row, &cluster, at).await?;
            for mut change in sight.changes(&mut session, Vec::from_iter(found)).await? {
                change.retain(|_, moved| *moved == cluster);
                if change.clusters().next().is_some() {
                    let direction = if change.added.is_empty() { Direction::Removed } else { Direction::Added };
                    let spec = session.spec(row.id, change.generation, Moment(change.id)).await?.map(Into::into);
                    last_move = Some(RecordedMove { direction, change, spec });
                }
            }
        }
        let since = last_move.as_ref().map_or(at, |last| Moment(last.change.id));
        let spec = session.spec(row.id, None, at).await?.map(Into::into);
        Ok(RecordedReason { placement: row.reference(), spec, last_move, gaps: gaps(&mut session, since, at).await? })
    }
}

/// A deleted Placement goes on for as long as its slices show a cluster.
fn existed(row: &PlacementRow, at: Moment) -> bool {
    row.since <= at && (row.deleted_at.is_none_or(|deleted| deleted > at) || row.size > 0 || row.last_change > at)
}

async fn state(
    session: &mut Session,
    scope: &Scope,
    subject: &Subject,
    at: Moment,
    wanted: impl Fn(&PlacementRow) -> bool,
) -> Result<State> {
    let cluster = subject.stored_cluster();
    let rows = match &cluster {
        Some(cluster) => {
            let holders = session.holders(cluster, at).await?;
            session.placements_by_id(&holders).await?
        }
        None => session.placements(scope).await?,
    };
    let mut state = State::new();
    for row in rows {
        if scope.covers(&row.key()) && wanted(&row) {
            let clusters = match &cluster {
                Some(cluster) => [cluster.clone()].into(),
                None => session.selection(&row, at).await?,
            };
            state.insert((row.key(), row.id), (row, clusters));
        }
    }
    Ok(state)
}

async fn learn(sight: &mut Sight, session: &mut Session, state: &State) -> Result<()> {
    let namespaces = state.values().map(|(row, _)| &row.namespace).collect();
    let clusters = state.values().flat_map(|(_, clusters)| clusters).collect();
    sight.learn(session, namespaces, clusters).await
}

async fn gaps(session: &mut Session, from: Moment, to: Moment) -> Result<Vec<Gap>> {
    Ok(session.gaps(from, to).await?.into_iter().map(Gap::from).collect())
}

fn absent(placement: &Key, at: Moment) -> AuditError {
    AuditError::NotFound(format!("the history has no Placement {placement} at {}", Timestamp::from(at)))
}
