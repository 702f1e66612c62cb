//! CEL expressions and their results, shared between Placements and kept until something that they read changes.
//!
//! Scheduling only looks results up. Evaluating is a job, an [`Evaluation`], that can run on another thread.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::cel::{CompileError, EvalError, Program};
use crate::fleet::{ClusterId, Clusters, Fact, Fleet, Member, Readers, include};
use crate::model::Name;

/// An error can quote a cluster's own data, so each cluster may have a different one.
const ERRORS_KEPT: usize = 16;

pub struct Expression {
    id: u32,
    pub source: Arc<str>,
    pub reads: Vec<Fact>,
    program: Program,
}

impl Expression {
    pub fn share_of_limits(&self) -> f64 {
        self.program.share_of_limits()
    }

    /// A member without a cluster matches nothing.
    pub fn evaluate(&self, member: &Member) -> Result<bool, EvalError> {
        member.cluster.as_ref().map_or(Ok(false), |cluster| self.program.evaluate(&cluster.document, &member.scores))
    }
}

#[derive(Clone, Default)]
pub struct Expressions {
    by_source: FxHashMap<Arc<str>, Arc<Expression>>,
    results: FxHashMap<u32, Arc<Results>>,
    readers: Readers,
    next_id: u32,
}

#[derive(Clone, Default)]
struct Results {
    users: usize,
    /// The clusters whose result is up to date.
    known: Clusters,
    /// The clusters in an evaluation that has not come back.
    requested: Clusters,
    matched: Clusters,
    failed: Clusters,
    /// A cluster keeps its first error for as long as it fails, so that a condition that quotes it stays still.
    errors: Vec<(EvalError, Clusters)>,
}

impl Expressions {
    /// Compiles `source`, unless it is known. It is kept only if [`Expressions::retain`] follows.
    pub fn compile(&mut self, source: &str) -> Result<Arc<Expression>, CompileError> {
        if let Some(known) = self.by_source.get(source) {
            return Ok(known.clone());
        }
        let program = Program::compile(source)?;
        let read = program.reads();
        let paths = read.paths.iter().cloned().map(Fact::Path);
        let scores = read.scores.iter().cloned().map(Fact::Scores).chain(read.any_score.then_some(Fact::AnyScores));
        let reads = paths.chain(scores).collect();
        self.next_id = self.next_id.wrapping_add(1);
        Ok(Arc::new(Expression { id: self.next_id, source: source.into(), reads, program }))
    }

    pub fn retain(&mut self, expression: &Arc<Expression>) {
        self.by_source.insert(expression.source.clone(), expression.clone());
        self.readers.insert(expression.id, &expression.reads);
        Arc::make_mut(self.results.entry(expression.id).or_default()).users += 1;
    }

    pub fn release(&mut self, expression: &Expression) {
        let results = self.results_mut(expression.id);
        results.users -= 1;
        if results.users == 0 {
            self.results.remove(&expression.id);
            self.by_source.remove(&expression.source);
            self.readers.remove(expression.id, &expression.reads);
        }
    }

    /// The clusters on which the expression was last true.
    pub fn matched(&self, expression: &Expression) -> &Clusters {
        &self.results[&expression.id].matched
    }

    /// Of the clusters in `among` on which the expression failed, the first by name, with its error.
    pub fn first_error(&self, expression: &Expression, among: &Clusters, fleet: &Fleet) -> Option<(Name, String)> {
        let results = &self.results[&expression.id];
        let failed = &results.failed & among;
        let first = |ids: &Clusters| (ids & &failed).iter().map(|id| fleet.name(id)).min().cloned();
        let quoted = results.errors.iter().filter_map(|(error, ids)| Some((first(ids)?, error.to_string()))).min();
        quoted.or_else(|| Some((first(&failed)?, "the expression could not be evaluated".into())))
    }

    pub fn readers(&self) -> &Readers {
        &self.readers
    }

    pub fn invalidate(&mut self, cluster: ClusterId, fact: &Fact) {
        for id in self.readers.of(fact) {
            forget(self.results.get_mut(&id).expect("a reader has results"), cluster);
        }
    }

    pub fn invalidate_cluster(&mut self, cluster: ClusterId) {
        self.results.values_mut().for_each(|results| forget(results, cluster));
    }

    pub fn is_known(&self, expression: &Expression, clusters: &Clusters) -> bool {
        clusters.is_subset(&self.results[&expression.id].known)
    }

    /// A job for those of `clusters` whose result is neither known nor on its way.
    pub fn request(
        &mut self,
        expression: &Arc<Expression>,
        clusters: &Clusters,
        fleet: &Fleet,
        tenant: &Name,
    ) -> Option<Evaluation> {
        let results = &self.results[&expression.id];
        let missing = clusters - &results.known - &results.requested;
        if missing.is_empty() {
            return None;
        }
        self.results_mut(expression.id).requested |= &missing;
        Some(Evaluation {
            tenant: tenant.clone(),
            expression: expression.clone(),
            subjects: missing.iter().map(|id| fleet.member(id).clone()).collect(),
            answers: Vec::new(),
        })
    }

    /// Forgets the evaluations that are under way, as a copy must: they report to the original.
    pub fn cancel_requests(&mut self) {
        for results in self.results.values_mut().filter(|results| !results.requested.is_empty()) {
            Arc::make_mut(results).requested.clear();
        }
    }

    pub fn record(&mut self, evaluation: Evaluation, fleet: &Fleet) {
        let Some(results) = self.results.get_mut(&evaluation.expression.id).map(Arc::make_mut) else { return };
        results.requested -= evaluation.subjects.iter().map(|subject| subject.id).collect::<Clusters>();
        for (subject, answer) in evaluation.subjects.iter().zip(evaluation.answers) {
            // A cluster that changed meanwhile stays unknown, and is asked for again.
            if Arc::ptr_eq(subject, fleet.member(subject.id)) {
                results.record(subject.id, answer);
            }
        }
    }

    fn results_mut(&mut self, id: u32) -> &mut Results {
        Arc::make_mut(self.results.get_mut(&id).expect("the expression was retained"))
    }
}

fn forget(results: &mut Arc<Results>, cluster: ClusterId) {
    if results.known.contains(cluster) {
        Arc::make_mut(results).known.remove(cluster);
    }
}

impl Results {
    fn record(&mut self, id: ClusterId, answer: Result<bool, Box<EvalError>>) {
        self.known.insert(id);
        include(&mut self.matched, id, answer == Ok(true));
        match answer {
            Ok(_) if self.failed.remove(id) => self.errors.retain_mut(|(_, ids)| !ids.remove(id) || !ids.is_empty()),
            Err(error) if self.failed.insert(id) => {
                if let Some((_, ids)) = self.errors.iter_mut().find(|(known, _)| *known == *error) {
                    ids.insert(id);
                } else if self.errors.len() < ERRORS_KEPT {
                    self.errors.push((*error, [id].into()));
                }
            }
            _ => {}
        }
    }
}

/// One expression to evaluate on some clusters.
pub struct Evaluation {
    /// The namespace that asked, among which the time is shared.
    pub tenant: Name,
    expression: Arc<Expression>,
    subjects: Vec<Arc<Member>>,
    answers: Vec<Result<bool, Box<EvalError>>>,
}

impl Evaluation {
    /// Evaluates one more cluster. Returns whether any are left.
    pub fn step(&mut self) -> bool {
        if let Some(subject) = self.subjects.get(self.answers.len()) {
            self.answers.push(self.expression.evaluate(subject).map_err(Box::new));
        }
        self.answers.len() < self.subjects.len()
    }
}
