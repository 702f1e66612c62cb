use std::fs;

use tempfile::TempDir;

use super::*;
use crate::api::PlacementStatus;
use crate::model::{Decision, Entry, Group, Key, Kind, Placement, Update};
use crate::ports::Updates;

fn placement(name: &str, wanted: u32) -> String {
    let head = "apiVersion: cluster.open-cluster-management.io/v1beta1\nkind: Placement";
    format!("---\n{head}\nmetadata: {{name: {name}}}\nspec: {{numberOfClusters: {wanted}}}\n")
}

fn cluster(name: &str, rest: &str) -> String {
    format!(
        "---\napiVersion: cluster.open-cluster-management.io/v1\nkind: ManagedCluster\nmetadata: {{name: {name}}}\n{rest}\n"
    )
}

/// With the exact time, since some file systems give the same one to writes that are milliseconds apart.
fn save(path: &Path, text: &str) {
    fs::write(path, text).unwrap();
    fs::File::open(path).unwrap().set_modified(std::time::SystemTime::now()).unwrap();
}

/// A folder whose looks the test takes itself.
struct Bench {
    folder: Arc<Folder>,
    updates: Updates,
    root: TempDir,
}

impl Bench {
    fn with(files: &[(&str, &str)]) -> Self {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir(root.path().join("in")).unwrap();
        files.iter().for_each(|(name, text)| save(&root.path().join("in").join(name), text));
        Self::start(root)
    }

    fn start(root: TempDir) -> Self {
        let folder = open(&root).unwrap();
        let mut feed = Feed::default();
        let mut updates = feed.subscribe();
        folder.store.lock().connect(feed);
        let first = updates.try_recv().unwrap();
        assert_eq!(first.iter().filter(|update| matches!(update, Update::Reached { .. })).count(), 6);
        Self { folder, updates, root }
    }

    fn stop(self) -> TempDir {
        self.root
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root.path().join("in").join(name)
    }

    fn edit(&mut self, name: &str, text: &str) -> Vec<String> {
        save(&self.path(name), text);
        self.reload()
    }

    /// The one batch that two looks bring, if any.
    fn reload(&mut self) -> Vec<String> {
        while self.updates.try_recv().is_ok() {}
        self.look(0);
        assert!(self.updates.is_empty(), "the files have not been still yet");
        self.look(2000);
        let batch = self.updates.try_recv().map_or(Vec::new(), |batch| told(&batch));
        assert!(self.updates.is_empty());
        batch
    }

    fn look(&self, millis_from_now: u64) {
        self.folder.look(Instant::now() + Duration::from_millis(millis_from_now));
    }

    fn objects(&self) -> Vec<Object> {
        self.folder.store.lock().records().map(|(_, record)| record.object.clone()).collect()
    }

    fn placement(&self, name: &str) -> Arc<Placement> {
        match &self.folder.store.lock().get(&(Kind::Placement, Key::new("default", name))).unwrap().object {
            Object::Placement(placement) => placement.clone(),
            other => panic!("{other:?}"),
        }
    }

    fn write(&self, write: Write) -> Result<Option<Object>, WriteError> {
        self.folder.write(write).now_or_never().unwrap()
    }

    fn write_slice(&self, write: Write) -> Arc<Decision> {
        match self.write(write) {
            Ok(Some(Object::Decision(slice))) => slice,
            other => panic!("{other:?}"),
        }
    }

    fn creation(&self, name: &str) -> Write {
        let placement = self.placement(name).reference();
        Write::CreateSlice { placement, name: format!("{name}-decision-1").into(), group: Group::default() }
    }
}

fn open(root: &TempDir) -> anyhow::Result<Arc<Folder>> {
    Folder::open(&[root.path().join("in")], &root.path().join("data"))
}

fn told(batch: &[Update]) -> Vec<String> {
    assert!(matches!(batch.last(), Some(Update::Reached { .. })));
    let words = batch.iter().filter_map(|update| match update {
        Update::Applied(object) => Some(format!("+{}", object.meta().key.name)),
        Update::Deleted(object) => Some(format!("-{}", object.meta().key.name)),
        _ => None,
    });
    words.collect()
}

fn fill(slice: &Arc<Decision>, clusters: std::ops::Range<usize>) -> Write {
    let entries = clusters.map(|n| Entry { cluster_name: format!("c{n}").into(), ..Entry::default() }).collect();
    Write::FillSlice { slice: slice.clone(), entries }
}

const NOTHING: [&str; 0] = [];

#[test]
fn a_reload_sends_only_what_changed() {
    let mut bench = Bench::with(&[("a.yaml", &(placement("web", 1) + &placement("db", 1) + &placement("old", 1)))]);
    let before = bench.placement("web");
    let edited = placement("web", 2) + &placement("db", 1) + &placement("new", 1);
    assert_eq!(bench.edit("a.yaml", &edited), ["+new", "+web", "-old"]);
    let after = bench.placement("web");
    assert_eq!((before.generation, after.generation, &after.meta.uid), (1, 2, &before.meta.uid));
    assert!(after.meta.version > before.meta.version);

    assert_eq!(bench.edit("a.yaml", &format!("# a comment\n{edited}")), NOTHING);
    assert_eq!(bench.edit("a.yaml", &edited.replace("name: web", "name: web, labels: {a: b}")), ["+web"]);
    assert_eq!(bench.placement("web").generation, 2);
}

#[test]
fn an_empty_or_broken_file_keeps_its_last_good_content_across_a_restart() {
    let typo = placement("web", 2).replace("numberOf", "numberof") + &placement("db", 1);
    for bad in ["", "# nothing\n", "kind: [", &typo] {
        let mut bench = Bench::with(&[("a.yaml", &placement("web", 1))]);
        assert_eq!(bench.edit("a.yaml", bad), NOTHING);
        assert_eq!(bench.edit("b.yaml", &placement("other", 1)), ["+other"]);
        let before = bench.objects();
        let mut bench = Bench::start(bench.stop());
        assert_eq!(bench.objects(), before);
        assert_eq!(bench.edit("a.yaml", "kind: List\nitems: []"), ["-web"]);
    }
}

#[test]
fn an_object_that_moves_into_a_broken_file_is_not_deleted() {
    let mut bench = Bench::with(&[("a.yaml", &(placement("web", 1) + &placement("db", 1)))]);
    fs::remove_file(bench.path("a.yaml")).unwrap();
    assert_eq!(bench.edit("b.yaml", &(placement("web", 1) + "\toops")), ["+web", "-db"]);
    let mut bench = Bench::start(bench.stop());
    assert_eq!(bench.edit("b.yaml", &placement("new", 1)), ["+new", "-web"]);
}

#[test]
fn a_folder_that_empties_or_vanishes_deletes_nothing() {
    let mut bench = Bench::with(&[("a.yaml", &placement("web", 1))]);
    fs::remove_file(bench.path("a.yaml")).unwrap();
    assert_eq!(bench.reload(), NOTHING);
    fs::remove_dir(bench.path("")).unwrap();
    assert_eq!(bench.reload(), NOTHING);
    assert_eq!(Bench::start(bench.stop()).objects().len(), 1);
}

#[test]
fn a_first_start_refuses_a_broken_file_but_not_a_misconfigured_placement() {
    let bench = Bench::with(&[("a.yaml", &placement("web", 1).replace("numberOf", "numberof"))]);
    let bench = Bench::start(bench.stop());
    assert!(bench.placement("web").spec.is_err());
    fs::write(bench.path("b.yaml"), "a: b\n  c: d").unwrap();
    let root = bench.stop();
    fs::remove_dir_all(root.path().join("data")).unwrap();
    assert!(open(&root).err().unwrap().to_string().contains("b.yaml:2: not valid YAML"));
}

#[test]
fn a_file_that_is_slowly_written_again_deletes_nothing() {
    let whole = placement("web", 1) + &placement("db", 1);
    let bench = Bench::with(&[("a.yaml", &whole)]);
    let start = Instant::now();
    for (text, looks) in [(placement("web", 1), [0, 900]), (whole, [1000, 1300])] {
        fs::write(bench.path("a.yaml"), text).unwrap();
        for millis in looks {
            bench.folder.look(start + Duration::from_millis(millis));
        }
    }
    assert!(bench.updates.is_empty());
}

#[test]
fn a_restless_file_does_not_hold_up_the_others_for_ever() {
    let mut bench = Bench::with(&[("a.yaml", &placement("web", 1)), ("b.yaml", &placement("db", 1))]);
    fs::write(bench.path("a.yaml"), placement("web", 2)).unwrap();
    for (wanted, millis) in [(10, 0), (100, 3000), (1000, 6000)] {
        fs::write(bench.path("b.yaml"), placement("db", wanted)).unwrap();
        bench.look(millis);
    }
    assert_eq!(told(&bench.updates.try_recv().unwrap()), ["+web"]);
    assert_eq!(bench.reload(), ["+db"]);
}

#[test]
fn a_swap_of_links_is_followed() {
    let mut bench = Bench::with(&[]);
    std::os::unix::fs::symlink("..data/a.yaml", bench.path("a.yaml")).unwrap();
    for wanted in 1..=2 {
        let version = format!("..{wanted}");
        fs::create_dir(bench.path(&version)).unwrap();
        fs::write(bench.path(&version).join("a.yaml"), placement("web", wanted)).unwrap();
        std::os::unix::fs::symlink(version, bench.path("..next")).unwrap();
        fs::rename(bench.path("..next"), bench.path("..data")).unwrap();
        assert_eq!(bench.reload(), ["+web"]);
    }
}

#[test]
fn the_later_file_wins_until_it_is_removed() {
    let mut bench = Bench::with(&[("a.yaml", &placement("web", 1)), ("b.yaml", &placement("web", 2))]);
    let wanted = |bench: &Bench| bench.placement("web").spec.clone().unwrap().number_of_clusters;
    assert_eq!(wanted(&bench), Some(2));
    fs::remove_file(bench.path("b.yaml")).unwrap();
    assert_eq!(bench.reload(), ["+web"]);
    assert_eq!(wanted(&bench), Some(1));
}

#[test]
fn a_taint_keeps_the_time_at_which_it_was_first_seen() {
    let taint = "spec: {taints: [{key: a, effect: NoSelect}]}";
    let mut bench = Bench::with(&[("a.yaml", &cluster("east", ""))]);
    let added = |bench: &Bench| match &bench.objects()[0] {
        Object::Cluster(cluster) => cluster.taints[0].time_added,
        other => panic!("{other:?}"),
    };
    let long_ago = taint.replace("key", "timeAdded: '2020-01-01T00:00:00Z', key");
    bench.edit("a.yaml", &cluster("east", &long_ago));
    bench.edit("a.yaml", &cluster("east", taint));
    let mut bench = Bench::start(bench.stop());
    assert_eq!(added(&bench), "2020-01-01T00:00:00Z".parse().ok());
    bench.edit("a.yaml", &cluster("east", &taint.replace("key: a", "key: b")));
    assert!(added(&bench) > "2020-01-01T00:00:00Z".parse().ok());
}

#[test]
fn writes_are_conditional_echoed_in_order_and_kept() {
    let mut bench = Bench::with(&[("a.yaml", &placement("web", 1))]);
    let empty = bench.write_slice(bench.creation("web"));
    let filled = bench.write_slice(fill(&empty, 0..3));
    let (web, group) = (bench.placement("web"), Group { index: 1, name: "canary".into() });
    let owners = filled.owners.to_vec();
    let moved =
        bench.write_slice(Write::LabelSlice { placement: web.reference(), slice: filled.clone(), group, owners });
    assert_eq!((moved.entries.len(), moved.group.index), (3, 1));
    let status = PlacementStatus { number_of_selected_clusters: 3, ..PlacementStatus::default() };
    let status = Write::Status { placement: web, status };
    let written = bench.write(status.clone()).unwrap().unwrap();

    for stale in [bench.creation("web"), fill(&empty, 0..1), Write::DeleteSlice { slice: filled.clone() }, status] {
        assert_eq!(bench.write(stale), Err(WriteError::Conflict));
    }
    for object in [empty, filled, moved].map(Object::Decision).into_iter().chain([written]) {
        assert_eq!(bench.updates.try_recv().unwrap()[0], Update::Applied(object));
    }
    assert!(bench.updates.is_empty());

    let before = bench.objects();
    let mut bench = Bench::start(bench.stop());
    assert_eq!(bench.objects(), before);
    bench.edit("a.yaml", &placement("web", 2));
    assert_eq!(bench.placement("web").status.number_of_selected_clusters, 3);
    assert!(before.iter().all(|old| old.meta().version < bench.placement("web").meta.version));
}

#[test]
fn the_slices_of_a_removed_placement_are_collected() {
    let mut bench = Bench::with(&[("a.yaml", &(placement("web", 1) + &placement("db", 1)))]);
    let late = bench.creation("web");
    bench.write_slice(bench.creation("web"));
    bench.write_slice(bench.creation("db"));
    assert_eq!(bench.edit("a.yaml", &placement("db", 1)), ["-web", "-web-decision-1"]);
    assert_eq!(bench.write(late), Err(WriteError::Conflict));
}

#[test]
fn slices_in_the_files_are_only_a_starting_state() {
    let source = Bench::with(&[("a.yaml", &placement("web", 1))]);
    let slice = source.write_slice(fill(&source.write_slice(source.creation("web")), 0..2));
    let given = serde_json::to_string(&crate::manifests::DecisionManifest::from(&*slice)).unwrap();

    let mut bench = Bench::with(&[("a.yaml", &placement("web", 1)), ("b.json", &given)]);
    let Some(Object::Decision(seeded)) = bench.objects().pop() else { panic!("no slice") };
    assert_eq!(seeded.entries, slice.entries);
    assert_eq!(bench.write(Write::DeleteSlice { slice: seeded }), Ok(None));
    assert_eq!(bench.edit("b.json", &given.replace("c1", "c9")), NOTHING);
    assert_eq!(Bench::start(bench.stop()).objects().len(), 1);
}

#[test]
fn a_write_cut_short_at_any_byte_is_dropped_whole() {
    let bench = Bench::with(&[("a.yaml", &placement("web", 1))]);
    let empty = bench.write_slice(bench.creation("web"));
    let log = bench.root.path().join("data/folder/objects.jsonl");
    let (before, length) = (bench.objects(), fs::read(&log).unwrap().len());
    bench.write_slice(fill(&empty, 0..2));
    let (whole, mut root) = (fs::read(&log).unwrap(), bench.stop());
    for cut in length..whole.len() {
        fs::write(&log, &whole[..cut]).unwrap();
        let bench = Bench::start(root);
        assert_eq!(bench.objects(), before);
        root = bench.stop();
    }
    let bench = Bench::start(root);
    let again = bench.write_slice(fill(&empty, 5..6));
    let bench = Bench::start(bench.stop());
    assert_eq!(bench.objects().pop(), Some(Object::Decision(again)));

    let root = bench.stop();
    fs::write(&log, [&whole[..length - 9], b"\n", &whole[length..]].concat()).unwrap();
    assert!(format!("{:#}", open(&root).err().unwrap()).contains("is damaged"));
}

#[test]
fn the_past_of_the_slices_is_replayed_across_compactions_and_restarts() {
    let bench = Bench::with(&[("a.yaml", &placement("web", 1))]);
    let mut states = vec![bench.write_slice(bench.creation("web"))];
    for round in 0..2200 {
        states.push(bench.write_slice(fill(&states[round], round..round + 100)));
    }
    let lines = fs::read_to_string(bench.root.path().join("data/folder/objects.jsonl")).unwrap().lines().count();
    assert!(lines < 2000, "{lines}");

    let bench = Bench::start(bench.stop());
    let ended = |version| matches!(bench.folder.replay(version).next().now_or_never(), Some(None));
    assert!(ended(states[0].meta.version) && ended(Version(u64::MAX)));
    let mut replay = bench.folder.replay(states[200].meta.version);
    bench.write(Write::DeleteSlice { slice: states[2200].clone() }).unwrap();
    let batches: Vec<Batch> = std::iter::from_fn(|| replay.next().now_or_never().flatten()).collect();
    let mut changes = batches.iter().flat_map(|batch| &batch[..batch.len() - 1]);
    assert!(
        states[201..].iter().all(|state| changes.next() == Some(&Update::Applied(Object::Decision(state.clone()))))
    );
    assert!(matches!(changes.next(), Some(Update::Deleted(last)) if last.meta().version > states[2200].meta.version));
}

#[test]
fn two_hubs_cannot_share_a_data_dir() {
    let bench = Bench::with(&[]);
    assert!(open(&bench.root).err().unwrap().to_string().contains("another hub is using"));
}

#[test]
fn the_example_loads_cleanly_and_spares_edited_files() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("scores.yaml"), cluster("mine", "")).unwrap();
    example::write_to(folder.path()).unwrap();
    let loaded = crate::manifests::read_paths(&[folder.path().into()]).unwrap();
    assert_eq!(loaded.warnings, []);
    assert_eq!(loaded.objects().filter(|object| object.kind() == Kind::Cluster).count(), 25);
}
