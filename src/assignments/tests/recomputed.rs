//! The incremental index against a plain reading of the same objects.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::{Config, RngSeed};

use super::*;

const CLUSTERS: [&str; 4] = ["a", "b", "c", "d"];

fn object() -> impl Strategy<Value = Object> {
    let sets = || select(&["prod", "test"]);
    let slices = (select(&["web-1", "web-2", "db-1"]), select(&[HUB_NAME, OCM]), subsequence(&CLUSTERS, 0..=4));
    prop_oneof![
        2 => (select(&CLUSTERS), sets()).prop_map(|(name, set)| cluster(name, set)),
        1 => sets().prop_map(set),
        1 => sets().prop_map(binding),
        1 => (select(&["web", "db"]), select(&["x", "y"]), 0..4u8).prop_map(|(name, tier, n)| placement(name, tier, n)),
        3 => (slices, 0..2u32, any::<bool>()).prop_map(|((name, writer, mut clusters), index, reversed)| {
            if reversed {
                clusters.reverse();
            }
            slice(name, writer, (index, ""), &clusters)
        }),
    ]
}

/// Each Placement that the cluster should have, with its tier and the groups that list the cluster.
fn expected(objects: &BTreeMap<(Kind, Key), Object>, name: &str) -> Option<Vec<(Name, Name, Vec<u32>)>> {
    let Object::Cluster(cluster) = objects.get(&(Kind::Cluster, Key::new("", name)))? else { return None };
    let set = cluster.labels.get("set")?.as_str();
    let bound = objects.contains_key(&(Kind::ClusterSet, Key::new("", set)))
        && objects.contains_key(&(Kind::Binding, Key::new("apps", set)));
    let assigned = objects.values().filter_map(|object| {
        let Object::Placement(placement) = object else { return None };
        let groups = objects.values().filter_map(|object| match object {
            Object::Decision(slice) if slice.placement_key().as_ref() == Some(&placement.meta.key) => {
                slice.entries.iter().any(|entry| entry.cluster_name == name).then_some(slice.group.index)
            }
            _ => None,
        });
        Some((placement.meta.key.name.clone(), placement.labels.get("tier")?.clone(), groups.collect_vec()))
    });
    Some(assigned.filter(|(_, _, groups)| bound && !groups.is_empty()).collect())
}

proptest! {
    #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

    #[test]
    fn nothing_is_ever_missing_and_nothing_extra_outlasts_the_quiet(
        first in prop::collection::vec(object(), 0..20),
        batches in prop::collection::vec(prop::collection::vec((object(), prop::bool::weighted(0.2)), 1..4), 1..40),
    ) {
        let (mut index, mut now) = (Index::default(), Instant::now());
        let id = |object: &Object| (object.kind(), object.meta().key.clone());
        let mut objects: BTreeMap<_, _> = first.iter().map(|object| (id(object), object.clone())).collect();
        index.apply(&listed(first, 1), now);
        let digests = |index: &Index| CLUSTERS.map(|name| index.digest(name, &Filter::default()));

        for (step, batch) in batches.into_iter().enumerate() {
            let updates = batch.into_iter().map(|(object, deleted)| match deleted {
                true => Update::Deleted(objects.remove(&id(&object)).unwrap_or(object)),
                false => {
                    objects.insert(id(&object), object.clone());
                    Update::Applied(object)
                }
            });
            let before = digests(&index);
            let mut changed = index.apply(&updates.collect_vec(), now);
            let quiet = step % 5 == 4;
            if quiet {
                now += Duration::from_secs(10);
                let sighting = Sighting { asked: now, agrees: true };
                changed.extend(index.tick(index.to_confirm(now).into_iter().map(|(key, _)| (key, sighting)).collect(), now));
                prop_assert!(!index.is_waiting());
            }
            for ((name, before), after) in CLUSTERS.into_iter().zip(before).zip(digests(&index)) {
                prop_assert!(before.is_none() || before == after || changed.contains(name), "{} was not rung", name);
                let (answer, expected) = (index.answer(&question(name), now).ok(), expected(&objects, name));
                prop_assert_eq!(answer.is_some(), expected.is_some());
                let Some((answer, expected)) = answer.zip(expected) else { continue };
                prop_assert!(!quiet || answer.assignments.len() == expected.len());
                for (placement, tier, groups) in expected {
                    let found = answer.assignments.iter().find(|it| it.placement.key.name == placement);
                    prop_assert!(found.is_some_and(|it| {
                        groups.contains(&it.group.index) && it.placement.labels.get("tier") == Some(&tier)
                    }), "{} lacks {}", name, placement);
                }
            }
        }
    }
}
