//! Every question about a random past has the answer that replaying that past gives, on either database.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use placement_hub::history::*;
use placement_hub::model::{Direction, Kind, Name, PlacementRef};
use placement_hub::ports::Remark;
use serde_json::json;

use super::stage::*;
use crate::rig::{scratch, until};

super::on_both_databases!(
    a_random_past_is_answered_before_and_after_indexing_moving_and_pruning,
    a_broken_export_imports_nothing,
    replicas_migrate_together_and_refuse_a_newer_schema,
    remarks_are_paged_and_the_latest_is_kept,
);

const CLUSTERS: usize = 12;

/// By uid.
type State = BTreeMap<Name, BTreeSet<Name>>;
/// A resourceVersion, a uid, and the clusters added and removed.
type Step = (u64, Name, Vec<Name>, Vec<Name>);

struct Past {
    random: fastrand::Rng,
    placements: Vec<PlacementRef>,
    slices: BTreeMap<(Name, usize), Vec<Name>>,
    steps: Vec<Step>,
}

impl Past {
    fn write(&mut self, source: &Source, placement: &PlacementRef, number: usize, clusters: Option<Vec<Name>>) {
        let selected = |slices: &BTreeMap<(Name, usize), Vec<Name>>| -> BTreeSet<Name> {
            slices.iter().filter(|((uid, _), _)| *uid == placement.uid).flat_map(|(_, names)| names.clone()).collect()
        };
        let before = selected(&self.slices);
        match &clusters {
            Some(clusters) => {
                source.slice(placement, number, ["kubectl", "placement-hub"][self.random.usize(..2)], clusters)
            }
            None => source.delete(Kind::Decision, &slice_key(placement, number)),
        }
        self.slices.insert((placement.uid.clone(), number), clusters.unwrap_or_default());
        let after = selected(&self.slices);
        if before != after {
            let (added, removed) = (Vec::from_iter(&after - &before), Vec::from_iter(&before - &after));
            self.steps.push((source.version(), placement.uid.clone(), added, removed));
        }
    }

    fn go_on(&mut self, source: &Source, writes: usize) {
        for _ in 0..writes {
            let index = self.random.usize(..self.placements.len());
            let placement = self.placements[index].clone();
            let clusters =
                (0..self.random.usize(..5)).map(|_| format!("c{}", self.random.usize(..CLUSTERS)).into()).collect();
            match (self.random.usize(..60), self.random.usize(1..=3)) {
                (0, _) => {
                    source.delete(Kind::Placement, &placement.key);
                    (1..=3).for_each(|number| self.write(source, &placement, number, None));
                    self.placements[index].uid = format!("uid-{}", source.version()).into();
                    source.placement(&self.placements[index], 1, json!({}));
                }
                (1..8, number) => self.write(source, &placement, number, None),
                (_, number) => self.write(source, &placement, number, Some(clusters)),
            }
        }
    }
}

async fn a_random_past_is_answered_before_and_after_indexing_moving_and_pruning(location: Location) {
    let (source, folder, store) = (Source::new(), scratch(), Store::new(&location).unwrap());
    let placements = ["a/web", "a/db", "b/web", "c/web"].map(|key| reference(key, &format!("uid-{key}"))).to_vec();
    placements.iter().for_each(|placement| source.placement(placement, 1, json!({})));
    let mut past = Past { random: fastrand::Rng::with_seed(6), placements, slices: BTreeMap::new(), steps: Vec::new() };
    let _replica = source.record(&location, folder.path(), ROOMY);
    source.recorded_in(&location).await;
    for round in 0..3 {
        past.go_on(&source, 350);
        source.recorded_in(&location).await;
        if round < 2 {
            // Pruning indexes first, so the last round alone is not in the index by cluster.
            store.prune(Timestamp::UNIX_EPOCH).await.unwrap();
        }
    }
    assert!(number(&location, "SELECT count(*) FROM history_checkpoints").await > Some(4));
    assert!(number(&location, "SELECT count(*) FROM history_cluster_pages").await > Some(2 * CLUSTERS as i64));

    let ChangePage { changes, gaps, .. } = everything(&location).await;
    let recorded = changes.iter().chunk_by(|change| (change.version.0, change.placement.uid.clone()));
    let recorded = recorded.into_iter().map(|((version, uid), parts)| {
        let (added, removed): (Vec<_>, Vec<_>) = parts.map(|part| (part.added.clone(), part.removed.clone())).unzip();
        (version, uid, added.concat().into_iter().sorted().collect(), removed.concat().into_iter().sorted().collect())
    });
    assert_eq!(recorded.collect::<Vec<Step>>(), past.steps);
    assert_eq!(gaps, []);
    check(&location, &changes, 0).await;

    let (mut exported, copy) = (Vec::new(), scratch());
    store.export(&mut exported).await.unwrap();
    let postgres = super::shared_postgres().await;
    let other = match location {
        Location::Sqlite(_) => Location::Postgres(postgres.new_database().await),
        Location::Postgres(_) => Location::chosen(None, copy.path()),
    };
    Store::new(&other).unwrap().import(&*exported).await.unwrap();
    check(&other, &changes, 0).await;

    let horizon = changes.len() * 2 / 3;
    store.prune(changes[horizon].at).await.unwrap();
    assert!(number(&location, "SELECT count(*) FROM history_changes").await < Some(changes.len() as i64 * 2 / 5));
    check(&location, &changes, horizon).await;
    let too_early =
        audit(&location).selections(&Unrestricted, &Subject::default(), Some(changes[horizon - 1].at)).await;
    assert!(matches!(too_early, Err(AuditError::TooEarly(_))), "{too_early:?}");
}

/// Checks what can be asked about `changes[first..]`.
async fn check(location: &Location, changes: &[Change], first: usize) {
    let (audit, mut random) = (audit(location), fastrand::Rng::with_seed(7));
    // Between the parts of one write there is no state that anyone saw.
    let ends =
        (first..changes.len()).filter(|at| changes.get(at + 1).is_none_or(|next| next.version != changes[*at].version));
    let ends = ends.collect_vec();
    for round in 0..24 {
        let [early, late] = [0; 2].map(|_| ends[random.usize(..ends.len())]);
        let (early, late) = (early.min(late), early.max(late));
        let (key, cluster) = (&changes[late].placement.key, Name::from(format!("c{}", random.usize(..CLUSTERS))));
        let subject = Subject {
            namespace: (round % 3 > 0).then(|| key.namespace.clone()),
            placement: (round % 3 > 1).then(|| key.name.clone()),
            cluster: (round % 2 > 0).then(|| cluster.clone()),
        };
        let named = |change: &&Change| {
            subject.namespace.iter().all(|it| *it == change.placement.key.namespace)
                && subject.placement.iter().all(|it| *it == change.placement.key.name)
        };
        let moves =
            |change: &Change, cluster: &Name| change.added.contains(cluster) || change.removed.contains(cluster);

        let cause = (round % 4 > 1).then(|| Name::from("OutsideWriter"));
        let (since, until) = (changes[early].at, changes[late].at);
        let filter =
            ChangeFilter { subject: subject.clone(), cause: cause.clone(), since: Some(since), until: Some(until) };
        let wanted =
            changes[early..=late].iter().filter(named).filter(|it| subject.cluster.iter().all(|c| moves(it, c)));
        let wanted = wanted.filter(|it| cause.iter().all(|kind| *kind == cause_kind(&it.cause))).cloned().collect_vec();
        let paging = Paging { size: random.usize(5..80), after: None, oldest_first: random.bool() };
        assert_eq!(read_all(&audit, &Unrestricted, &filter, paging).await.changes, wanted, "{filter:?} {paging:?}");

        let width = SignedDuration::from_millis(100);
        for Bucket { start, changes } in audit.change_counts(&Unrestricted, &filter, width).await.unwrap() {
            assert_eq!(changes as usize, wanted.iter().filter(|it| (start..start + width).contains(&it.at)).count());
        }

        let state = |end: usize| {
            let mut state = State::new();
            for change in changes[..=end].iter().filter(named) {
                let clusters = state.entry(change.placement.uid.clone()).or_default();
                clusters
                    .extend(change.added.iter().filter(|it| subject.cluster.iter().all(|only| only == *it)).cloned());
                clusters.retain(|cluster| !change.removed.contains(cluster));
            }
            state.retain(|_, clusters| !clusters.is_empty());
            state
        };
        let selections = match audit.selections(&Unrestricted, &subject, Some(until)).await {
            Err(AuditError::NotFound(_)) => Vec::new(),
            found => found.unwrap().selections,
        };
        let found = selections.into_iter().filter(|it| !it.clusters.is_empty());
        let found: State = found.map(|it| (it.placement.uid, BTreeSet::from_iter(it.clusters))).collect();
        assert_eq!(found, state(late), "{subject:?}");

        let mut moved = state(early);
        for difference in audit.differences(&Unrestricted, &subject, since, Some(until)).await.unwrap().differences {
            let clusters = moved.entry(difference.placement.uid).or_default();
            assert!(difference.removed.iter().all(|cluster| clusters.remove(cluster)));
            assert!(difference.added.into_iter().all(|cluster| clusters.insert(cluster)));
        }
        moved.retain(|_, clusters| !clusters.is_empty());
        assert_eq!(moved, state(late), "{subject:?}");

        let reason = audit.recorded_reason(&Unrestricted, key, Some(&cluster), Some(until)).await.unwrap();
        let last = changes[..=late].iter().rfind(|it| it.placement == reason.placement && moves(it, &cluster));
        let last =
            last.map(|it| (it.id, if it.added.contains(&cluster) { Direction::Added } else { Direction::Removed }));
        assert_eq!(reason.last_move.map(|it| (it.change.id, it.direction)), last);
    }
}

async fn a_broken_export_imports_nothing(location: Location) {
    let (source, folder) = (Source::new(), scratch());
    let original = Location::chosen(None, folder.path());
    source.slice(&reference("a/web", "u"), 1, "kubectl", &["east"]);
    let _replica = source.record(&original, folder.path(), ROOMY);
    source.recorded_in(&original).await;
    let mut exported = Vec::new();
    Store::new(&original).unwrap().export(&mut exported).await.unwrap();
    let exported = String::from_utf8(exported).unwrap();

    let store = Store::new(&location).unwrap();
    for (broken, complaint) in [
        (exported.trim_end().rsplit_once('\n').unwrap().0.to_owned(), "cut off"),
        (exported.replace("\"format\":1", "\"format\":2"), "newer release"),
        (exported.replace("history_gaps", "pg_authid; --"), "unknown table"),
        (exported.lines().filter(|line| !line.contains("cause_kind")).join("\n"), "rows came"),
        ("apiVersion: v1".into(), "line 1"),
    ] {
        let refusal = store.import(broken.as_bytes()).await.unwrap_err().to_string();
        assert!(refusal.contains(complaint), "{refusal}");
        assert_eq!(everything(&location).await.changes, []);
    }
    store.import(format!("\u{feff}{}\r\n", exported.replace('\n', "\r\n")).as_bytes()).await.unwrap();
    assert_eq!(everything(&location).await, everything(&original).await);
    assert!(store.import(exported.as_bytes()).await.unwrap_err().to_string().contains("already holds a history"));
}

async fn replicas_migrate_together_and_refuse_a_newer_schema(location: Location) {
    let replicas = (0..4).map(async |_| {
        let store = Store::new(&location).unwrap();
        match location {
            Location::Postgres(_) => store.migrate().await.unwrap(),
            // SQLite has no lock to queue on: whoever loses the race tries again.
            Location::Sqlite(_) => until("the migration", async || store.migrate().await.is_ok()).await,
        }
    });
    futures::future::join_all(replicas).await;
    assert_eq!(number(&location, "SELECT count(*) FROM history_head").await, Some(1));

    let newer = "INSERT INTO history_migrations SELECT 99, description, installed_on, success, checksum, execution_time \
         FROM history_migrations WHERE version = 1";
    sqlx::query(newer).execute(&mut connect(&location).await.unwrap()).await.unwrap();
    let refusal =
        audit(&location).changes(&Unrestricted, &ChangeFilter::default(), Paging::default()).await.unwrap_err();
    assert!(refusal.to_string().contains("from a newer release"), "{refusal}");
}

async fn remarks_are_paged_and_the_latest_is_kept(location: Location) {
    let (source, folder, audit) = (Source::new(), scratch(), audit(&location));
    let replica = source.record(&location, folder.path(), ROOMY);
    replica.authority.send_replace(placement_hub::model::Authority::Nothing);
    // Newest first, with several at each time.
    let remark = |number: i64| Remark {
        speaker: Default::default(),
        at: Timestamp::from_second(1_800_000_000 - number / 3).unwrap(),
        kind: "Acknowledged".into(),
        cluster: Some(format!("c{}", number % 3).into()),
        placement: None,
        detail: json!({ "number": number, "error": "it's \0 \\u0000" }),
    };
    (0..30).chain(0..5).for_each(|number| assert!(replica.recorder.remarks.record(remark(number))));
    until("the remarks", async || number(&location, "SELECT count(*) FROM history_remarks").await == Some(30)).await;

    let read = async |filter: RemarkFilter| {
        let mut page = audit.remarks(&Unrestricted, &filter, 7, None).await.unwrap();
        while let Some(after) = page.next {
            let next = audit.remarks(&Unrestricted, &filter, 7, Some(&after)).await.unwrap();
            page = RemarkPage { remarks: [page.remarks, next.remarks].concat(), next: next.next };
        }
        assert!(page.remarks.is_sorted_by(|a, b| a.at >= b.at));
        page.remarks.into_iter().sorted_by_key(|it| it.detail["number"].as_i64()).collect_vec()
    };
    assert_eq!(read(RemarkFilter::default()).await, (0..30).map(remark).collect_vec());
    assert_eq!(read(RemarkFilter { latest: true, ..RemarkFilter::default() }).await, (0..3).map(remark).collect_vec());
    let of_one = RemarkFilter { subject: about_cluster("c1"), ..RemarkFilter::default() };
    assert_eq!(read(of_one).await, (1..30).step_by(3).map(remark).collect_vec());
    assert_eq!(read(RemarkFilter { kind: Some("Other".into()), ..RemarkFilter::default() }).await, []);
    if let Location::Postgres(_) = location {
        let sql = r"SELECT count(*) FROM placement_remarks WHERE detail ->> 'error' = 'it''s � \u0000'";
        assert_eq!(number(&location, sql).await, Some(30));
    }
}
