//! Ranks by a value that an add-on reports in an AddOnPlacementScore.

use std::sync::Arc;

use crate::api::AddOnScore;
use crate::fleet::{Candidate, Clusters, Fact};
use crate::schedule::{Context, Prioritizer, Scorer};

pub struct AddOn(pub AddOnScore);

impl Prioritizer for AddOn {
    fn reads(&self) -> Vec<Fact> {
        let AddOnScore { resource_name, score_name } = self.0.clone();
        vec![Fact::Validity(resource_name.clone()), Fact::Score(resource_name, score_name)]
    }

    fn scorer(&self, _: &Context<'_>, _: &Clusters) -> Arc<dyn Scorer> {
        let AddOnScore { resource_name, score_name } = self.0.clone();
        Arc::new(move |context: &Context<'_>, candidate: Candidate<'_>| {
            let card = candidate.member.score_card(&resource_name);
            let valid = card.filter(|card| card.status.valid_until.is_none_or(|end| context.now <= end));
            let item = valid.and_then(|card| card.status.scores.iter().rfind(|item| item.name == score_name));
            item.map_or(0, |item| item.value.into())
        })
    }
}
