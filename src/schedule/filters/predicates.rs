//! `spec.predicates`: alternatives, each a label selector, a claim selector and CEL expressions.

use std::fmt;
use std::sync::Arc;

use itertools::Itertools;
use roaring::MultiOps;

use crate::api;
use crate::fleet::{Candidate, Clusters, Fact, Fleet};
use crate::model::{Cluster, Mistake, Requirement, Selector};
use crate::schedule::{Context, Expression, Expressions, Filter, Rejection};

/// Together they also share the size limits of one, so that compiling a Placement cannot stall the others.
const MOST_EXPRESSIONS: usize = 100;

#[derive(Default)]
pub struct ClusterSelector {
    pub labels: Selector,
    pub claims: Selector,
}

impl ClusterSelector {
    pub fn compile(labels: &api::LabelSelector, claims: &api::ClaimSelector) -> Result<Self, Mistake> {
        Ok(Self {
            labels: Selector::from_labels(labels).map_err(|mistake| mistake.within("labelSelector"))?,
            claims: Selector::from_expressions(&claims.match_expressions)
                .map_err(|mistake| mistake.within("claimSelector"))?,
        })
    }

    pub fn matches(&self, cluster: &Cluster) -> bool {
        self.first_unmet(cluster).is_none()
    }

    pub fn matching(&self, fleet: &Fleet, among: &Clusters) -> Clusters {
        fleet.matching(among, &self.labels, &self.claims)
    }

    pub fn reads(&self) -> impl Iterator<Item = Fact> {
        let labels = self.labels.0.iter().map(|requirement| Fact::Label(requirement.key.clone()));
        labels.chain(self.claims.0.iter().map(|requirement| Fact::Claim(requirement.key.clone())))
    }

    fn first_unmet(&self, cluster: &Cluster) -> Option<Unmet<'_>> {
        let label = self.labels.first_unmet(&cluster.labels).map(Unmet::Label);
        label.or_else(|| self.claims.first_unmet(&cluster.claims).map(Unmet::Claim))
    }
}

#[derive(Default)]
pub struct Predicate {
    pub selector: ClusterSelector,
    pub expressions: Vec<Arc<Expression>>,
}

/// The term of a predicate that a cluster fails.
#[derive(Clone, Copy)]
pub enum Unmet<'a> {
    Label(&'a Requirement),
    Claim(&'a Requirement),
    Expression(&'a Expression),
}

impl fmt::Display for Unmet<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Label(requirement) => write!(f, "label {requirement}"),
            Self::Claim(requirement) => write!(f, "claim {requirement}"),
            Self::Expression(expression) => write!(f, "CEL {}", expression.source),
        }
    }
}

impl Predicate {
    pub fn first_unmet(&self, context: &Context<'_>, candidate: Candidate<'_>) -> Option<Unmet<'_>> {
        self.selector.first_unmet(candidate.cluster).or_else(|| {
            let fails = |expression: &&Arc<Expression>| !context.expressions.matched(expression).contains(candidate.id);
            self.expressions.iter().find(fails).map(|expression| Unmet::Expression(expression))
        })
    }

    pub fn matching(&self, context: &Context<'_>, among: &Clusters) -> Clusters {
        let matches = self.selector.matching(context.fleet, among);
        self.expressions.iter().fold(matches, |matches, expression| matches & context.expressions.matched(expression))
    }
}

/// Never empty: a spec without predicates gets one that matches everything.
pub struct Predicates(pub Vec<Predicate>);

impl Predicates {
    pub fn compile(predicates: &[api::Predicate], known: &mut Expressions) -> Result<Self, Mistake> {
        let sources = predicates.iter().flat_map(|each| &each.required_cluster_selector.cel_selector.cel_expressions);
        if sources.count() > MOST_EXPRESSIONS {
            return Err(Mistake::new("spec.predicates", format!("more than {MOST_EXPRESSIONS} CEL expressions")));
        }
        let (mut compiled, mut shares) = (Vec::new(), 0.0);
        for (index, predicate) in predicates.iter().enumerate() {
            let within = |mistake: Mistake| mistake.within(format!("spec.predicates[{index}].requiredClusterSelector"));
            compiled.push(compile_one(&predicate.required_cluster_selector, known, &mut shares).map_err(within)?);
        }
        if compiled.is_empty() {
            compiled.push(Predicate::default());
        }
        Ok(Self(compiled))
    }

    pub fn expressions(&self) -> impl Iterator<Item = &Arc<Expression>> {
        self.0.iter().flat_map(|predicate| &predicate.expressions)
    }

    /// The index of the first predicate that the cluster matches.
    pub fn first_match(&self, context: &Context<'_>, candidate: Candidate<'_>) -> Option<usize> {
        self.0.iter().position(|predicate| predicate.first_unmet(context, candidate).is_none())
    }

    /// The first error that an expression gave on one of `candidates`.
    pub fn first_error(&self, context: &Context<'_>, candidates: &Clusters) -> Option<String> {
        self.0.iter().filter(|predicate| !predicate.expressions.is_empty()).find_map(|predicate| {
            let asked = predicate.selector.matching(context.fleet, candidates);
            let mut errors = predicate.expressions.iter();
            let (cluster, error) =
                errors.find_map(|each| context.expressions.first_error(each, &asked, context.fleet))?;
            Some(format!("CEL failed on {cluster}: {error}"))
        })
    }
}

fn compile_one(
    selector: &api::ClusterSelector,
    known: &mut Expressions,
    shares: &mut f64,
) -> Result<Predicate, Mistake> {
    let expressions = selector.cel_selector.cel_expressions.iter().enumerate().map(|(index, source)| {
        let field = || format!("celSelector.celExpressions[{index}]");
        let expression = known.compile(source).map_err(|error| Mistake::new(field(), error.to_string()))?;
        *shares += expression.share_of_limits();
        if *shares > 1.0 {
            return Err(Mistake::new(
                field(),
                "with those before it, this is too much CEL or too many regular expressions",
            ));
        }
        Ok(expression)
    });
    Ok(Predicate {
        selector: ClusterSelector::compile(&selector.label_selector, &selector.claim_selector)?,
        expressions: expressions.try_collect()?,
    })
}

impl Filter for Predicates {
    fn reads(&self) -> Vec<Fact> {
        let by_selectors = self.0.iter().flat_map(|predicate| predicate.selector.reads());
        by_selectors.chain(self.expressions().flat_map(|expression| expression.reads.iter().cloned())).collect()
    }

    fn check(&self, context: &Context<'_>, candidate: Candidate<'_>) -> Result<(), Rejection> {
        self.first_match(context, candidate).map(drop).ok_or(Rejection::Predicates(self.0.len()))
    }

    fn passing(&self, context: &Context<'_>, clusters: &Clusters) -> Clusters {
        self.0.iter().map(|predicate| predicate.matching(context, clusters)).union()
    }
}
