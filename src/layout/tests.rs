use std::collections::BTreeSet;

use fastrand::Rng;

use super::*;
use crate::fleet::Fleet;
use crate::model::{SLICE_CAPACITY, TRANSIT_GROUP};

const FREE: Taken<'_> = &|_| false;

/// Ids are in the order of the names.
fn fleet() -> Fleet {
    let mut fleet = Fleet::default();
    (0..700).for_each(|n| _ = fleet.intern(&format!("c{n:03}").into()));
    fleet
}

fn cohort(name: &str, members: impl IntoIterator<Item = u32>) -> Cohort {
    Cohort { name: name.into(), members: members.into_iter().collect() }
}

fn laid_out(previous: &Layout, members: impl IntoIterator<Item = u32>, limit: usize) -> Layout {
    arrange(previous, &[cohort("", members)], limit, &fleet(), FREE)
}

/// Each slice's number, group index and size.
fn shape(layout: &Layout) -> Vec<(u32, u32, u64)> {
    let number = |name: &SliceName| if let SliceName::Numbered(number) = name { *number } else { 0 };
    layout.0.iter().map(|(name, slice)| (number(name), slice.group.index, slice.members.len())).collect()
}

/// The strictest consumer, written apart from the planner's own.
fn visible(layout: &Layout) -> Clusters {
    let listed = || layout.0.values().filter(|slice| slice.marking != Marking::Missing);
    let indexes: BTreeSet<_> = listed().map(|slice| slice.group.index).collect();
    let one_name =
        |index| listed().filter(|s| s.group.index == index).map(|s| &s.group.name).collect::<BTreeSet<_>>().len() == 1;
    let read = listed().filter(|slice| (slice.group.index as usize) < indexes.len() && one_name(slice.group.index));
    read.map(|slice| &slice.members).union()
}

fn apply(layout: &mut Layout, step: &Step) {
    assert_eq!(layout.0.contains_key(step.slice()), !matches!(step, Step::Create(..)), "{step:?} is impossible");
    match step.applied_to(layout.0.get(step.slice())) {
        Some(slice) => layout.0.insert(step.slice().clone(), slice),
        None => layout.0.remove(step.slice()),
    };
}

#[test]
fn a_first_layout_is_cut_by_name_and_numbered_in_order() {
    let cohorts = [cohort("canary", 0..5), cohort("empty", []), cohort("", 5..260)];
    let layout = arrange(&Layout::default(), &cohorts, 150, &fleet(), FREE);
    assert_eq!(shape(&layout), [(1, 0, 5), (2, 1, 100), (3, 1, 50), (4, 2, 100), (5, 2, 5)]);
    assert_eq!(layout.0[&SliceName::Numbered(3)].members, (105..155).collect());
}

#[test]
fn an_empty_selection_has_one_empty_slice() {
    assert_eq!(shape(&laid_out(&laid_out(&Layout::default(), 0..250, 40), [], 40)), [(1, 0, 0)]);
}

#[test]
fn a_join_writes_one_slice() {
    let before = laid_out(&Layout::default(), 1..251, 40);
    let after = laid_out(&before, 0..251, 40);
    let joined = [0].into_iter().chain(241..251).collect();
    assert_eq!(plan(&before, &after, FREE), [Step::Fill(SliceName::Numbered(7), joined, Order::ByName)]);
}

#[test]
fn the_first_slice_takes_over_the_smallest_when_it_empties() {
    let before = laid_out(&Layout::default(), 0..230, usize::MAX);
    assert_eq!(shape(&laid_out(&before, 100..230, usize::MAX)), [(1, 0, 30), (2, 0, 100)]);
    let waves = laid_out(&Layout::default(), 0..230, 100);
    assert_eq!(shape(&laid_out(&waves, 100..230, 100)), [(1, 1, 30), (2, 0, 100)]);
}

#[test]
fn a_number_of_another_owner_is_skipped() {
    let layout = arrange(&Layout::default(), &[cohort("", 0..150)], usize::MAX, &fleet(), &|number| number == 1);
    assert_eq!(shape(&layout), [(2, 0, 100), (3, 0, 50)]);
}

#[test]
fn hundreds_of_waves_shift_with_one_write_each() {
    let before = laid_out(&Layout::default(), 0..600, 1);
    let steps = plan(&before, &laid_out(&before, (0..600).filter(|&id| id != 3), 1), FREE);
    assert!(steps.len() <= 600, "{} writes", steps.len());
}

#[test]
fn hundreds_of_waves_are_reordered_without_a_gap_in_a_few_writes_each() {
    let (fleet, rng) = (fleet(), &mut Rng::with_seed(1));
    let in_order = |names: [(&str, u32); 2], previous: &Layout| {
        arrange(previous, &names.map(|(name, from)| cohort(name, from..from + 60)), 1, &fleet, FREE)
    };
    let start = in_order([("a", 0), ("b", 60)], &Layout::default());
    let mut shuffled: Vec<_> = (0..120).map(|id| (id, 0)).collect();
    rng.shuffle(&mut shuffled);
    for target in [in_order([("b", 60), ("a", 0)], &start), arrange_by_score(&[cohort("", 0..120)], 1, &shuffled, FREE)]
    {
        let (steps, mut current) = (plan(&start, &target, FREE), start.clone());
        assert!(steps.len() <= 8 * 120, "{} writes", steps.len());
        for step in &steps {
            apply(&mut current, step);
            assert_eq!(visible(&current).len(), 120, "{step:?}");
        }
        assert_eq!(current, target);
    }
}

fn random_target(rng: &mut Rng, previous: &Layout, fleet: &Fleet) -> Layout {
    let size = [0, 3, 12, 120, 330][rng.usize(..5)];
    let mut names = ["canary", "early", "canary"][..rng.usize(..=3)].to_vec();
    rng.shuffle(&mut names);
    let mut cohorts: Vec<_> = names.into_iter().chain([""]).map(|name| cohort(name, [])).collect();
    let (stride, presence) = (rng.usize(1..4), rng.u8(200..));
    for id in (0..size).filter(|_| rng.u8(..) <= presence) {
        let at = (id as usize / stride) % cohorts.len();
        cohorts[at].members.insert(id);
    }
    let limit = [usize::MAX, usize::MAX, 150, 40, 1 + size as usize / 4][rng.usize(..5)];
    if rng.u8(..6) > 0 {
        return arrange(previous, &cohorts, limit, fleet, FREE);
    }
    let mut totals: Vec<_> = (0..size).map(|id| (id, rng.i64(0..50))).collect();
    totals.sort_by_key(|&(_, total)| -total);
    arrange_by_score(&cohorts, limit, &totals, FREE)
}

fn tamper(rng: &mut Rng, layout: &mut Layout) {
    let Some(name) = rng.choice(layout.0.keys()).cloned() else { return };
    let slice = layout.0.get_mut(&name).unwrap();
    match rng.u8(..7) {
        0 => slice.marking = Marking::Missing,
        1 => slice.marking = Marking::Flawed,
        2 => slice.group.index = rng.u32(..9),
        3 => slice.order = Order::Untidy,
        4 if slice.life == Life::Plain => slice.life = Life::Lingering,
        5 => {
            let copy = slice.clone();
            layout.0.insert(SliceName::Other("stray".into()), copy);
        }
        _ => _ = layout.0.remove(&name),
    }
}

#[test]
fn no_prefix_of_a_plan_hides_a_cluster_that_stays() {
    let fleet = fleet();
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let mut current = Layout::default();
        for _ in 0..8 {
            if rng.u8(..5) == 0 {
                tamper(rng, &mut current);
            }
            // A finalizer is lifted in the end.
            current.0.retain(|_, slice| slice.life != Life::Terminating);
            let target = random_target(rng, &current, &fleet);
            let (staying, start) = (target.members(), current.clone());
            let steps = plan(&current, &target, FREE);
            let crash_after = if rng.u8(..3) == 0 { rng.usize(..=steps.len()) } else { steps.len() };
            for step in &steps[..crash_after] {
                let before = visible(&current) & &staying;
                apply(&mut current, step);
                assert!(before.is_subset(&visible(&current)), "seed {seed}: {step:?} opens a gap");
                let Some(slice) = current.0.get(step.slice()) else { continue };
                assert!(slice.members.len() <= SLICE_CAPACITY as u64);
                let wave =
                    |layout: &Layout| layout.0.values().filter(|s| s.group == slice.group).map(|s| &s.members).union();
                let in_own_wave = slice.members.is_subset(&(wave(&start) | wave(&target)));
                assert!(in_own_wave || slice.group.name == TRANSIT_GROUP, "seed {seed}: {step:?} changes a wave");
            }
            if crash_after == steps.len() {
                let mut settled = current.clone();
                settled.0.retain(|_, slice| slice.life != Life::Terminating);
                assert_eq!(settled.without_flaws(), target, "seed {seed}");
                assert_eq!(visible(&current), staying, "seed {seed}");
                assert_eq!(plan(&current, &target, FREE), [], "seed {seed}");
            }
        }
    }
}

#[test]
fn members_stay_put_and_the_counts_are_the_smallest() {
    let fleet = fleet();
    for seed in 0..100 {
        let rng = &mut Rng::with_seed(seed);
        let limit = [usize::MAX, 250, 100, 37][rng.usize(..4)];
        let mut members: Clusters = (0..700).filter(|_| rng.bool()).collect();
        let mut layout = arrange(&Layout::default(), &[cohort("", &members)], limit, &fleet, FREE);
        for _ in 0..10 {
            members ^= (0..rng.usize(1..30)).map(|_| rng.u32(..700)).collect::<Clusters>();
            let next = arrange(&layout, &[cohort("", &members)], limit, &fleet, FREE);
            assert_eq!(next.groups().len(), (members.len() as usize).div_ceil(limit));
            for slices in next.groups().values() {
                assert_eq!(
                    slices.len() as u64,
                    slices.iter().map(|(_, slice)| slice.members.len()).sum::<u64>().div_ceil(100)
                );
            }
            if layout.0.keys().all(|name| next.0.contains_key(name)) && next.groups().len() >= layout.groups().len() {
                for (name, slice) in &layout.0 {
                    assert!((&slice.members & &members).is_subset(&next.0[name].members), "seed {seed}");
                }
            }
            assert_eq!(arrange(&next, &[cohort("", &members)], limit, &fleet, FREE), next, "seed {seed}");
            layout = next;
        }
    }
}
