//! One resource's amount on every cluster, side by side, since a ranking reads them all.

use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::Fleet;
use crate::model::Name;

/// Tenants choose the resources, so only this many are remembered.
const MOST_KEPT: usize = 16;

/// By [`super::ClusterId`]. It lacks the ids that were given out since.
type Column = Arc<[Option<f64>]>;

/// Made when first asked for. Copies of a fleet share them, until an amount changes in one.
#[derive(Clone, Default)]
pub(super) struct Columns(Arc<Mutex<FxHashMap<Name, Column>>>);

impl Fleet {
    /// Each cluster's [rankable](crate::model::Cluster::rankable) amount.
    pub fn amounts(&self, resource: &Name) -> impl Fn(super::ClusterId) -> Option<f64> + use<> {
        let mut columns = self.columns.0.lock();
        if columns.len() > MOST_KEPT {
            columns.clear();
        }
        let column = columns.entry(resource.clone()).or_insert_with(|| {
            self.members.iter().map(|member| member.cluster.as_ref()?.rankable.get(resource).copied()).collect()
        });
        let column = column.clone();
        move |id| *column.get(id as usize)?
    }
}
