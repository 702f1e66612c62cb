//! How a selection is cut into groups and slices, and the writes that get there without a gap.

mod arrange;
mod consumer;
mod plan;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use roaring::MultiOps;

pub use arrange::{Cohort, arrange, arrange_by_score};
pub use plan::{Step, plan};

use crate::fleet::{ClusterId, Clusters};
use crate::model::{Group, Name};

/// A Placement's slices, as they are or as they should be.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Layout(pub BTreeMap<SliceName, Slice>);

impl Layout {
    pub fn members(&self) -> Clusters {
        self.0.values().map(|slice| &slice.members).union()
    }

    /// The same groups and entries, as a target.
    pub fn without_flaws(&self) -> Self {
        let ideal = |slice: &Slice| Slice { marking: Marking::Right, life: Life::Plain, ..slice.clone() };
        Self(self.0.iter().map(|(name, slice)| (name.clone(), ideal(slice))).collect())
    }

    /// The slices of each group, in the order of the groups.
    pub fn groups(&self) -> BTreeMap<&Group, Vec<(&SliceName, &Slice)>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (name, slice) in &self.0 {
            groups.entry(&slice.group).or_default().push((name, slice));
        }
        groups
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum SliceName {
    /// `<placement>-decision-<n>`.
    Numbered(u32),
    /// Someone else's choice, under the Placement's label.
    Other(Name),
}

impl SliceName {
    /// The Placement and the number in a name of the usual form.
    pub fn split(object: &str) -> Option<(&str, u32)> {
        let (placement, digits) = object.rsplit_once("-decision-")?;
        digits.parse().ok().filter(|number: &u32| number.to_string() == digits).map(|number| (placement, number))
    }

    pub fn of(placement: &str, object: &Name) -> Self {
        match Self::split(object) {
            Some((prefix, number)) if prefix == placement => Self::Numbered(number),
            _ => Self::Other(object.clone()),
        }
    }

    pub fn object_name(&self, placement: &str) -> Name {
        match self {
            Self::Numbered(number) => smol_str::format_smolstr!("{placement}-decision-{number}"),
            Self::Other(name) => name.clone(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Slice {
    pub group: Group,
    pub members: Clusters,
    pub order: Order,
    pub marking: Marking,
    pub life: Life,
}

impl Slice {
    pub fn new(group: Group, members: Clusters) -> Self {
        Self { group, members, ..Self::default() }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Order {
    #[default]
    ByName,
    /// The members as listed, with their published scores.
    ByScore(Arc<[(ClusterId, i64)]>),
    /// Unsorted, doubled or partly scored: someone else's work.
    Untidy,
}

/// The state of a slice's labels and owner.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Marking {
    #[default]
    Right,
    /// Consumers find the slice, but a label or the owner needs mending.
    Flawed,
    /// It lacks the Placement's label, so consumers do not find it.
    Missing,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Life {
    #[default]
    Plain,
    /// It has a finalizer, so consumers will go on seeing it after it is deleted.
    Lingering,
    /// Deleted, and waiting for a finalizer.
    Terminating,
}

/// Which slice numbers cannot be used: those of another owner's objects, and of slices that are being deleted.
pub type Taken<'a> = &'a dyn Fn(u32) -> bool;
