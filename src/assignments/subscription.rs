//! One reader's view of a cluster's assignments.

use std::sync::Arc;
use std::time::Duration;

use itertools::{EitherOrBoth, Itertools};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout_at};

use super::index::Lag;
use super::{Answer, Assignment, Assignments, ExpansionRequest, Failure, Question, Revision};

const HEARTBEAT: Duration = Duration::from_secs(30);
/// How long a reader waits for this replica to catch up with its revision, and how often it looks.
const CATCH_UP: Duration = Duration::from_secs(2);
const LOOK_AGAIN: Duration = Duration::from_millis(50);

#[derive(Debug)]
pub struct Message {
    pub revision: Revision,
    pub event: Event,
}

#[derive(Debug, PartialEq)]
pub enum Event {
    Snapshot(Vec<Arc<Assignment>>),
    Changes { applied: Vec<Arc<Assignment>>, removed: Vec<Arc<Assignment>> },
    Unchanged,
}

/// Keeps only what the reader was last told, and works out each message when the reader is ready for it.
pub struct Subscription {
    assignments: Arc<Assignments>,
    question: Question,
    bell: watch::Receiver<()>,
    /// The revision that the reader came with, until this replica is known to have passed it.
    floor: Option<Revision>,
    told: Option<Answer>,
}

impl Assignments {
    pub fn subscribe(self: &Arc<Self>, question: Question, last: Option<Revision>) -> Subscription {
        let bell = self.bells.lock().entry(question.cluster.clone()).or_default().subscribe();
        Subscription { assignments: self.clone(), question, bell, floor: last, told: None }
    }
}

enum Look {
    News(Message),
    Nothing,
    Behind(Lag),
}

impl Subscription {
    pub fn question(&self) -> &Question {
        &self.question
    }

    /// The open requests, as of the last message.
    pub fn expansions(&self) -> &[ExpansionRequest] {
        self.told.as_ref().map_or(&[], |told| &told.expansions)
    }

    /// First a snapshot, or `Unchanged`; then changes and heartbeats. A failure is the end.
    pub async fn next(&mut self) -> Result<Message, Failure> {
        let heartbeat = Instant::now() + HEARTBEAT;
        let mut behind_since = None;
        let mut ring = self.told.is_some();
        loop {
            let silent = ring && timeout_at(heartbeat, self.bell.changed()).await.is_err();
            // Before a heartbeat too: a binding can go, and a tenant's access with it, without a ring.
            ring = match self.look()? {
                Look::News(message) => return Ok(message),
                Look::Nothing if silent => {
                    let revision = self.told.as_ref().expect("the first message is not waited for").revision;
                    return Ok(Message { revision, event: Event::Unchanged });
                }
                Look::Nothing => true,
                Look::Behind(lag) => {
                    Box::pin(self.catch_up(lag, *behind_since.get_or_insert_with(Instant::now))).await?;
                    false
                }
            };
        }
    }

    pub(super) fn into_answer(mut self) -> Answer {
        self.told.take().expect("a message has been given")
    }

    fn look(&mut self) -> Result<Look, Failure> {
        self.bell.mark_unchanged();
        let index = self.assignments.index.read();
        let mut answer = index.answer(&self.question, Instant::now())?;
        let has = self.told.as_ref().map(|told| told.revision).or(self.floor);
        if let Some(has) = has.filter(|has| has.digest == answer.revision.digest) {
            // A replica that lags may agree by chance and then pass through older states, so the floor stays.
            answer.revision = has;
            let is_news = self.told.as_ref().is_none_or(|told| told.expansions != answer.expansions);
            self.told = Some(answer);
            return Ok(if is_news {
                Look::News(Message { revision: has, event: Event::Unchanged })
            } else {
                Look::Nothing
            });
        }
        let floor = self.floor.filter(|_| self.assignments.horizon.is_some());
        if let Some(lag) = floor.and_then(|floor| index.lag(&self.question, &answer, &floor)) {
            return Ok(Look::Behind(lag));
        }
        let event = match &self.told {
            Some(told) => changes(&told.assignments, &answer.assignments),
            None => match index.doubt(&self.question) {
                Some(doubt) => return Err(Failure::unavailable(doubt)),
                None => Event::Snapshot(answer.assignments.clone()),
            },
        };
        let revision = answer.revision;
        (self.floor, self.told) = (None, Some(answer));
        Ok(Look::News(Message { revision, event }))
    }

    async fn catch_up(&mut self, lag: Lag, since: Instant) -> Result<(), Failure> {
        if since.elapsed() < CATCH_UP {
            sleep(LOOK_AGAIN).await;
        } else if let (Lag::Unseen(kind, version), Some(horizon)) = (lag, &self.assignments.horizon)
            && horizon.has_lost(kind, version, since).await
        {
            self.floor = None;
        } else {
            return Err(Failure::unavailable("this replica has not yet caught up with the revision given"));
        }
        Ok(())
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let mut bells = self.assignments.bells.lock();
        if bells.get(&self.question.cluster).is_some_and(|bell| bell.receiver_count() == 1) {
            bells.remove(&self.question.cluster);
        }
    }
}

fn changes(before: &[Arc<Assignment>], after: &[Arc<Assignment>]) -> Event {
    let (mut applied, mut removed) = (Vec::new(), Vec::new());
    for pair in before.iter().merge_join_by(after, |old, new| old.placement.key.cmp(&new.placement.key)) {
        match pair {
            EitherOrBoth::Both(old, new) if old.digest() == new.digest() => {}
            EitherOrBoth::Both(_, new) | EitherOrBoth::Right(new) => applied.push(new.clone()),
            EitherOrBoth::Left(old) => removed.push(old.clone()),
        }
    }
    Event::Changes { applied, removed }
}
