//! How a Placement or a cluster is doing, in one word.

use maud::Markup;

use super::widgets::{Tone, badge};
use crate::api::Condition;
use crate::engine::{EVICTIONS_HELD, MISCONFIGURED, SATISFIED};
use crate::fleet::is_health_taint;
use crate::model::{Cluster, Placement};

/// The worst comes first. It is read from the published status, which every replica has in every mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Misconfigured,
    Held,
    Short,
    Pending,
    Satisfied,
}

impl Standing {
    pub const ALL: [Self; 5] = [Self::Misconfigured, Self::Held, Self::Short, Self::Pending, Self::Satisfied];

    /// With the condition that says why.
    pub fn of(placement: &Placement) -> (Self, Option<&Condition>) {
        let find = |kind: &str, status: &str| {
            placement.status.conditions.iter().find(|condition| condition.kind == kind && condition.status == status)
        };
        let signs = [
            (Self::Misconfigured, find(MISCONFIGURED, "True")),
            (Self::Held, find(EVICTIONS_HELD, "True")),
            (Self::Short, find(SATISFIED, "False")),
            (Self::Satisfied, find(SATISFIED, "True")),
        ];
        signs.into_iter().find(|(_, condition)| condition.is_some()).unwrap_or((Self::Pending, None))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Misconfigured => "Misconfigured",
            Self::Held => "Held",
            Self::Short => "Short",
            Self::Pending => "Pending",
            Self::Satisfied => "Satisfied",
        }
    }

    pub fn tone(self) -> Tone {
        match self {
            Self::Misconfigured => Tone::Bad,
            Self::Held => Tone::Info,
            Self::Short => Tone::Warn,
            Self::Pending => Tone::Plain,
            Self::Satisfied => Tone::Good,
        }
    }

    pub fn badge(self) -> Markup {
        badge(self.tone(), self.name())
    }
}

/// The worst comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Health {
    Down,
    Tainted,
    Healthy,
}

impl Health {
    pub fn of(cluster: &Cluster) -> Self {
        match &*cluster.taints {
            [] => Self::Healthy,
            taints if taints.iter().any(is_health_taint) => Self::Down,
            _ => Self::Tainted,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Down => "Down",
            Self::Tainted => "Tainted",
            Self::Healthy => "Healthy",
        }
    }

    pub fn badge(self) -> Markup {
        let tone = match self {
            Self::Down => Tone::Bad,
            Self::Tainted => Tone::Warn,
            Self::Healthy => Tone::Good,
        };
        badge(tone, self.name())
    }
}
