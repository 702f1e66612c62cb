//! `spec.tolerations`, against a cluster's taints.

use jiff::{SignedDuration, Timestamp};

use crate::api::{Toleration, keys};
use crate::fleet::{Candidate, Clusters, Fact, is_health_taint};
use crate::model::{Mistake, Taint, TaintEffect};
use crate::schedule::{Context, Filter, Rejection};

pub struct Tolerations(Vec<Toleration>);

/// What one cluster's taints mean to one Placement.
#[derive(Default)]
pub struct Tolerance<'a> {
    /// An untolerated taint that rules the cluster out: a health taint only if there is no other.
    pub barred_by: Option<&'a Taint>,
    /// It is not selected yet, and has an untolerated `PreferNoSelect` taint.
    pub avoided: bool,
    /// The first taint whose toleration will run out.
    pub expires: Option<(Timestamp, &'a Taint)>,
}

impl Tolerations {
    pub fn compile(tolerations: &[Toleration]) -> Result<Self, Mistake> {
        for (index, toleration) in tolerations.iter().enumerate() {
            let problem = match toleration.operator.as_str() {
                "Exists" if !toleration.value.is_empty() => "the operator Exists takes no value",
                "Exists" => continue,
                _ if toleration.key.is_empty() => "a toleration without a key needs the operator Exists",
                _ => continue,
            };
            return Err(Mistake::new(format!("spec.tolerations[{index}]"), problem));
        }
        Ok(Self(tolerations.to_vec()))
    }

    pub fn tolerance<'a>(&self, context: &Context<'_>, candidate: Candidate<'a>) -> Tolerance<'a> {
        let mut tolerance = Tolerance::default();
        for taint in &candidate.cluster.taints {
            if taint.effect != TaintEffect::NoSelect && context.selected.contains(candidate.id) {
                continue;
            }
            match self.0.iter().filter_map(|toleration| tolerated_until(toleration, taint)).max() {
                Some(end) if end == Timestamp::MAX => {}
                Some(end) if context.now < end => {
                    tolerance.expires = tolerance.expires.into_iter().chain([(end, taint)]).min_by_key(|&(at, _)| at);
                }
                _ if taint.effect == TaintEffect::PreferNoSelect => tolerance.avoided = true,
                _ if tolerance.barred_by.is_none_or(is_health_taint) => tolerance.barred_by = Some(taint),
                _ => {}
            }
        }
        tolerance
    }
}

/// `None` if the toleration is not for this taint.
fn tolerated_until(toleration: &Toleration, taint: &Taint) -> Option<Timestamp> {
    let value_fits = match toleration.operator.as_str() {
        "Exists" => true,
        "" | "Equal" => toleration.value == taint.value,
        _ => false,
    };
    let fits = value_fits
        && toleration.effect.is_none_or(|effect| effect == taint.effect)
        && (toleration.key.is_empty() || toleration.key == taint.key);
    fits.then(|| match (toleration.toleration_seconds, taint.time_added) {
        (None, _) => Timestamp::MAX,
        (Some(_), None) => Timestamp::MIN,
        (Some(seconds), Some(added)) => {
            added.saturating_add(SignedDuration::from_secs(seconds)).expect("a fixed duration can be added")
        }
    })
}

impl Filter for Tolerations {
    fn reads(&self) -> Vec<Fact> {
        vec![Fact::Taints, Fact::Path(["metadata", "annotations", keys::RELEASE_EVICTIONS].map(Into::into).into())]
    }

    fn check(&self, context: &Context<'_>, candidate: Candidate<'_>) -> Result<(), Rejection> {
        self.tolerance(context, candidate).barred_by.map_or(Ok(()), |taint| Err(Rejection::Taint(taint.key.clone())))
    }

    fn passing(&self, context: &Context<'_>, clusters: &Clusters) -> Clusters {
        let tainted = clusters & context.fleet.tainted();
        let barred = context.fleet.candidates(&tainted).filter(|candidate| self.check(context, *candidate).is_err());
        clusters - barred.map(|candidate| candidate.id).collect::<Clusters>()
    }
}
