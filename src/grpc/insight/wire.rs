//! The answers and their messages have the same fields, so each pair converts both ways by naming them once.

use crate::engine::insight::*;
use crate::grpc::proto::{self, compare_response, explain_response, movement, regrouping, simulate_response};
use crate::model::{Direction, Group, Key, Name};

pub trait Wire<Message>: Sized {
    fn into_wire(self) -> Message;

    /// `None` if a newer hub has sent something that this release does not know.
    fn from_wire(message: Message) -> Option<Self>;
}

macro_rules! scalars {
    ($($own:ty => $wire:ty),*) => {$(
        impl Wire<$wire> for $own {
            fn into_wire(self) -> $wire {
                self.into()
            }

            fn from_wire(message: $wire) -> Option<Self> {
                Some(message.into())
            }
        }
    )*};
}

macro_rules! enums {
    ($($own:ident => $module:ident { $($variant:ident),* })*) => {$(
        impl Wire<i32> for $own {
            fn into_wire(self) -> i32 {
                match self {
                    $(Self::$variant => $module::$own::$variant.into(),)*
                }
            }

            fn from_wire(number: i32) -> Option<Self> {
                [$(Self::$variant),*].into_iter().find(|variant| variant.into_wire() == number)
            }
        }
    )*};
}

/// A field after `..` does not travel.
macro_rules! messages {
    ($($own:ident => $module:ident::$wire:ident { $($field:ident),* $(, ..$local:ident)? })*) => {$(
        impl Wire<$module::$wire> for $own {
            fn into_wire(self) -> $module::$wire {
                $module::$wire { $($field: self.$field.into_wire()),* }
            }

            fn from_wire(message: $module::$wire) -> Option<Self> {
                Some(Self { $($field: Wire::from_wire(message.$field)?,)* $($local: Default::default())? })
            }
        }
    )*};
}

scalars!(bool => bool, u32 => u32, u64 => u64, i64 => i64, String => String, Name => String);

enums! {
    Direction => movement { Added, Removed }
    Source => explain_response { Decided, Published, Unscheduled, Preview }
    DriftKind => explain_response { Balance, Inputs }
    Fate => explain_response { Selected, Held, Outranked, Filtered, OtherSet, HoldingStill, Unbound }
    Disagreement => compare_response { Rules, Stale, Balance, Layout }
}

messages! {
    Movement => proto::Movement { direction, reason, clusters }
    Regrouping => proto::Regrouping { from, to, clusters }
    SetUse => explain_response::SetUse { name, clusters, eligible }
    Loss => explain_response::Loss { count, reason }
    Stage => explain_response::Stage { name, remaining, losses, ..survivors }
    Weight => explain_response::Weight { name, weight }
    Ranked => explain_response::Ranked { rank, cluster, selected, scores, total, note }
    RolloutGroup => explain_response::RolloutGroup { index, name, clusters }
    Drift => explain_response::Drift { kind, why, moves }
    Verdict => explain_response::Verdict { cluster, fate, summary, details, rank, behind }
    Explanation => proto::ExplainResponse {
        placement, generation, source, wanted, selected, mistake, shortfall, sets, funnel, cel_error, ranks, spreads,
        prioritizers, ranking, groups, held, held_because, drift, cluster
    }
    Effect => simulate_response::Effect {
        placement, is_new, wanted, before, after, at_first, later, regrouped, held_at_first, held_in_the_end, shortfall,
        was_short, mistake
    }
    Simulation => proto::SimulateResponse {
        clusters_changed, placements, additions, removals, held_at_first, held_in_the_end, effects
    }
    Difference => compare_response::Difference { placement, kind, why, moves, regrouped }
    Comparison => proto::CompareResponse { compared, ours, differences }
}

impl<Message, T: Wire<Message>> Wire<Vec<Message>> for Vec<T> {
    fn into_wire(self) -> Vec<Message> {
        self.into_iter().map(T::into_wire).collect()
    }

    fn from_wire(messages: Vec<Message>) -> Option<Self> {
        messages.into_iter().map(T::from_wire).collect()
    }
}

impl<Message, T: Wire<Message>> Wire<Option<Message>> for Option<T> {
    fn into_wire(self) -> Option<Message> {
        self.map(T::into_wire)
    }

    fn from_wire(message: Option<Message>) -> Option<Self> {
        message.map_or(Some(None), |message| T::from_wire(message).map(Some))
    }
}

impl Wire<String> for Key {
    fn into_wire(self) -> String {
        self.to_string()
    }

    fn from_wire(text: String) -> Option<Self> {
        text.parse().ok()
    }
}

impl Wire<Option<regrouping::Group>> for Group {
    fn into_wire(self) -> Option<regrouping::Group> {
        Some(regrouping::Group { index: self.index, name: self.name.into() })
    }

    fn from_wire(message: Option<regrouping::Group>) -> Option<Self> {
        message.map(|group| Self { index: group.index, name: group.name.into() })
    }
}
