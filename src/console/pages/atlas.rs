//! Decides how the fleet is grouped and shaded on the map.

use itertools::Itertools;
use maud::{Markup, html};

use crate::api::keys;
use crate::console::charts::{legend, map};
use crate::console::link::Link;
use crate::console::present::Present;
use crate::console::standing::Health;
use crate::console::widgets::{counted, number};
use crate::fleet::{Candidate, allocatable};

const SHADES: [&str; 6] = ["l0", "l1", "l2", "l3", "l4", "l5"];
const STEPS: usize = SHADES.len() - 1;
/// The smallest groups beyond this many are drawn as one.
const MOST_GROUPS: usize = 48;
const USUAL_GROUPINGS: [&str; 4] = ["region", "topology.kubernetes.io/region", "cloud", keys::CLUSTER_SET];

#[derive(Clone, Copy)]
pub enum Colouring<'a> {
    Health,
    Load,
    /// How much of this resource there is.
    Allocatable(&'a str),
    Booked(&'a str),
}

/// The keys of the clusters' labels, in order.
pub fn label_keys<'a>(clusters: &[Candidate<'a>]) -> Vec<&'a str> {
    clusters.iter().flat_map(|each| each.cluster.labels.iter()).map(|(key, _)| key.as_str()).unique().sorted().collect()
}

pub fn usual_grouping<'a>(keys: &[&'a str]) -> &'a str {
    USUAL_GROUPINGS.into_iter().find(|key| keys.contains(key)).or(keys.first().copied()).unwrap_or_default()
}

pub struct Atlas<'a> {
    pub present: &'a Present,
    /// In order of name.
    pub clusters: &'a [Candidate<'a>],
    pub by: &'a str,
    pub colouring: Colouring<'a>,
}

impl Atlas<'_> {
    /// A group's name leads to `fleet`, narrowed to that group.
    pub fn draw(&self, fleet: &Link, named: bool) -> Markup {
        let (cells, key) = self.shade();
        let values = self.clusters.iter().map(|each| each.cluster.labels.get(self.by));
        let by_value = values.zip(cells).into_group_map().into_iter();
        let mut groups =
            by_value.sorted_by_key(|(value, cells)| (std::cmp::Reverse(cells.len()), *value)).collect_vec();
        let rest = groups.split_off(groups.len().min(MOST_GROUPS));
        groups.sort_by_key(|(value, _)| (value.is_none(), *value));
        let groups = groups.into_iter().map(|(value, cells)| {
            let selector = value.map_or_else(|| format!("!{}", self.by), |value| format!("{}={value}", self.by));
            let link = (!self.by.is_empty()).then(|| fleet.without("page").with("q", selector));
            map::Group {
                name: value.map_or("No label", |value| if value.is_empty() { "Empty" } else { value }),
                link,
                cells,
            }
        });
        let rest = rest.into_iter().flat_map(|(_, cells)| cells).collect_vec();
        let rest = (!rest.is_empty()).then_some(map::Group { name: "Other values", link: None, cells: rest });
        html! { (map::chart(&groups.chain(rest).collect_vec(), named)) .under { (legend(key)) } }
    }

    /// A cell for each cluster, and the legend.
    fn shade(&self) -> (Vec<map::Cell<'_>>, Vec<(&'static str, String)>) {
        let (shades, mut key): (Vec<(&str, String)>, Vec<_>) = match self.colouring {
            Colouring::Health => {
                let shade = |each: &Candidate<'_>| match each.cluster.taints.first() {
                    None => ("ok", "Healthy".into()),
                    Some(taint) => ("tainted", format!("! {}", taint.key)),
                };
                (
                    self.clusters.iter().map(shade).collect(),
                    vec![("ok", "Healthy".into()), ("tainted", "Tainted".into())],
                )
            }
            Colouring::Load => {
                let load = self.present.load();
                let counts = self.clusters.iter().map(|each| u64::from(load.of(each.id))).collect_vec();
                let scale = Scale::of(&counts);
                let shades = counts.iter().map(|&count| (scale.shade(count), counted(count as usize, "Placement")));
                (shades.collect(), scale.legend("Placements"))
            }
            Colouring::Allocatable(resource) => {
                let amounts = self.clusters.iter().map(|&each| allocatable(each, resource).approximate()).collect_vec();
                let (unit, size) = unit_for(amounts.iter().copied().fold(0.0, f64::max));
                let counts = amounts.iter().map(|amount| (amount / size).ceil() as u64).collect_vec();
                let (scale, unit) = (Scale::of(&counts), format!("{unit}{resource}"));
                let shades = counts.iter().map(|&count| (scale.shade(count), format!("{} {unit}", number(count))));
                (shades.collect(), scale.legend(&unit))
            }
            Colouring::Booked(resource) => {
                let scale = Scale { least: 1, step: 100 / STEPS as u64, most: 100 };
                let shade = |&each: &Candidate<'_>| {
                    let booked = self.present.booked(each.id).into_iter().find(|(name, _)| *name == resource);
                    let (booked, all) =
                        (booked.map(|(_, amount)| amount).unwrap_or_default(), allocatable(each, resource));
                    let share = (booked.approximate() / all.approximate() * 100.0).ceil() as u64;
                    (if booked > all { "over" } else { scale.shade(share) }, format!("{booked} of {all} booked"))
                };
                let key = scale.legend("% booked").into_iter().chain([("over", "Over-committed".into())]);
                (self.clusters.iter().map(shade).collect(), key.collect())
            }
        };
        key.push(("down", "Unreachable or unavailable".into()));
        let cells = self.clusters.iter().zip(shades).map(|(each, (class, note))| {
            let down = Health::of(each.cluster) == Health::Down;
            let (class, note) = if down { ("down", "× Down".into()) } else { (class, note) };
            map::Cell { name: each.cluster.name(), class, note, down }
        });
        (cells.collect(), key)
    }
}

/// The prefix and the size of the unit in which to count amounts of up to `most`.
pub fn unit_for(most: f64) -> (&'static str, f64) {
    const GIB: f64 = (1u64 << 30) as f64;
    if most >= GIB { ("GiB ", GIB) } else { ("", 1.0) }
}

/// Equal steps from the least count to the greatest. Zero has a shade of its own.
struct Scale {
    least: u64,
    step: u64,
    most: u64,
}

impl Scale {
    fn of(counts: &[u64]) -> Self {
        let (least, most) = counts.iter().copied().filter(|&count| count > 0).minmax().into_option().unwrap_or((1, 0));
        Self { least, step: (most.saturating_sub(least) + 1).div_ceil(STEPS as u64), most }
    }

    /// Fewer steps than shades still go from the lightest to the darkest.
    fn shade(&self, count: u64) -> &'static str {
        let last = (self.most.saturating_sub(self.least) / self.step).max(1);
        let depth = |above: u64| 1 + (above / self.step).min(last) * (STEPS as u64 - 1) / last;
        SHADES[count.checked_sub(self.least).map_or(0, depth) as usize]
    }

    fn legend(&self, unit: &str) -> Vec<(&'static str, String)> {
        let starts =
            (0..STEPS as u64).map(|at| self.least.saturating_add(at * self.step)).filter(|&from| from <= self.most);
        let ranges = starts.map(|from| {
            let to = from.saturating_add(self.step - 1).min(self.most);
            (self.shade(from), [from, to].iter().dedup().map(number).join("–"))
        });
        let mut entries = [(SHADES[0], "0".into())].into_iter().chain(ranges).collect_vec();
        entries.last_mut().into_iter().for_each(|(_, last)| *last = format!("{last} {unit}"));
        entries
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn shades_deepen_with_the_count_and_are_all_in_the_legend(mut counts in prop::collection::vec(0..40u64, 0..20)) {
            counts.sort_unstable();
            let scale = Scale::of(&counts);
            prop_assert!(counts.iter().map(|&count| scale.shade(count)).is_sorted());
            for count in counts {
                prop_assert_eq!(scale.shade(count) == SHADES[0], count == 0);
                prop_assert!(scale.legend("").iter().any(|(shade, _)| *shade == scale.shade(count)));
            }
        }
    }
}
