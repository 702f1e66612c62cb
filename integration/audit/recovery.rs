//! What the record says after outages, changes of leader, and real losses.

use itertools::Itertools;
use jiff::Timestamp;
use placement_hub::history::*;
use placement_hub::model::{Cause, HUB_NAME, Kind};
use serde_json::json;

use super::stage::*;
use crate::rig::{Postgres, scratch, until};

super::on_both_databases!(
    a_successor_resumes_and_a_stale_leader_doubles_nothing,
    real_losses_are_owned_up_to,
    a_placement_that_came_and_went_unseen_hides_no_other
);

async fn summaries(location: &Location) -> (Vec<String>, Vec<String>) {
    let ChangePage { changes, gaps, .. } = everything(location).await;
    (changes.iter().map(summary).collect(), gaps.into_iter().map(|gap| gap.reason).collect())
}

async fn a_successor_resumes_and_a_stale_leader_doubles_nothing(location: Location) {
    let (source, web, [first_disk, second_disk]) = (Source::new(), reference("a/web", "u"), [scratch(), scratch()]);
    let first = source.record(&location, first_disk.path(), ROOMY);
    source.recorded_in(&location).await;
    first.intend(&web, 1, &Cause::Resync, &["a"], &[]);
    first.stop().await;

    // The intent is on the first disk, which survives a restart.
    source.slice(&web, 1, HUB_NAME, &["a"]);
    let first = source.record(&location, first_disk.path(), ROOMY);
    source.recorded_in(&location).await;
    first.intend(&web, 1, &Cause::Resync, &["b"], &[]);
    first.stop().await;

    // The successor has only the source's log.
    source.slice(&web, 1, HUB_NAME, &["a", "b"]);
    source.slice(&web, 1, "kubectl", &["a"]);
    let _second = source.record(&location, second_disk.path(), ROOMY);
    source.recorded_in(&location).await;

    let stale = source.record(&location, first_disk.path(), ROOMY);
    for _ in 0..3 {
        source.slice(&web, 2, "kubectl", &["c"]);
        source.slice(&web, 2, "kubectl", &[""; 0]);
        source.recorded_in(&location).await;
    }
    stale.stop().await;
    let (changes, gaps) = summaries(&location).await;
    assert_eq!(changes[..3], ["u +a Resync", "u +b Unknown", "u -b OutsideWriter"]);
    assert_eq!(changes[3..], ["u +c OutsideWriter", "u -c OutsideWriter"].repeat(3));
    assert_eq!(gaps, [""; 0]);
}

async fn a_placement_that_came_and_went_unseen_hides_no_other(location: Location) {
    let (source, folder, audit) = (Source::new(), scratch(), audit(&location));
    let (brief, living) = (reference("a/web", "brief"), reference("a/web", "living"));
    let hub = source.record(&location, folder.path(), ROOMY);
    source.recorded_in(&location).await;
    hub.stop().await;

    source.placement(&brief, 1, json!({}));
    source.slice(&brief, 1, "ocm", &["a"]);
    source.delete(Kind::Placement, &brief.key);
    source.delete(Kind::Decision, &slice_key(&brief, 1));
    source.placement(&living, 1, json!({}));
    source.slice(&living, 1, "ocm", &["b"]);
    let _hub = source.record(&location, folder.path(), ROOMY);
    source.recorded_in(&location).await;

    let changes = summaries(&location).await.0;
    assert_eq!(changes, ["brief +a OutsideWriter", "brief -a PlacementDeleted", "living +b OutsideWriter"]);
    assert_eq!(audit.recorded_reason(&Unrestricted, &living.key, None, None).await.unwrap().placement, living);
    let now = audit.selections(&Unrestricted, &about(&living.key), None).await.unwrap().selections;
    assert_eq!(now.into_iter().map(|selection| selection.placement).collect_vec(), [living]);
}

async fn real_losses_are_owned_up_to(location: Location) {
    let (source, web, folder) = (Source::new(), reference("a/web", "u"), scratch());
    source.slice(&web, 1, "ocm", &["a", "b"]);
    source.slice(&web, 2, "ocm", &["c"]);
    let backup = source.backup();
    let hub = source.record(&location, folder.path(), ROOMY);
    source.recorded_in(&location).await;
    hub.stop().await;

    source.slice(&web, 1, "ocm", &["a", "unseen"]);
    source.slice(&web, 1, "ocm", &["a", "d"]);
    source.delete(Kind::Decision, &slice_key(&web, 2));
    source.compact();
    let meanwhile = Timestamp::now();
    let hub = source.record(&location, folder.path(), ROOMY);
    source.recorded_in(&location).await;
    hub.stop().await;
    let uncertain = audit(&location).selections(&Unrestricted, &about(&web.key), Some(meanwhile)).await.unwrap();
    assert_eq!(uncertain.gaps.len(), 1);

    let restored = Source::restored_from(backup);
    let _hub = restored.record(&location, folder.path(), ROOMY);
    restored.recorded_in(&location).await;
    restored.slice(&web, 2, "ocm", &["e"]);
    restored.recorded_in(&location).await;
    let (changes, gaps) = summaries(&location).await;
    assert_eq!(changes, ["u +a +b +c", "u +d -b -c", "u +b +c -d", "u +e -c"].map(|it| format!("{it} OutsideWriter")));
    assert_eq!(gaps, ["the watch had expired", "the API server went back to an earlier state"]);
}

#[tokio::test]
async fn an_outage_delays_changes_and_only_a_full_spool_loses_any() {
    const SPOOL: u64 = 16 << 10;
    let (postgres, source, web, folder) = (Postgres::start().await, Source::new(), reference("a/web", "u"), scratch());
    let location = Location::Postgres(postgres.url.clone());
    postgres.stop();

    // Two starts without a database, and the source keeps nothing of the time between.
    let hub = source.record(&location, folder.path(), SPOOL);
    until("the first snapshot", async || hub.metric("history_spool_bytes") > 0).await;
    hub.intend(&web, 1, &Cause::Resync, &["a"], &[]);
    let written = Timestamp::now();
    source.slice(&web, 1, HUB_NAME, &["a"]);
    hub.stop().await;
    let stopped = Timestamp::now();
    source.compact();
    let hub = source.record(&location, folder.path(), SPOOL);
    postgres.resume().await;
    source.recorded_in(&location).await;
    let ChangePage { changes, gaps, .. } = everything(&location).await;
    assert_eq!((changes.iter().map(summary).collect_vec(), gaps), (vec!["u +a Resync".into()], vec![]));
    assert!((written..stopped).contains(&changes[0].at) && !changes[0].estimated);

    postgres.stop();
    for number in 0..500 {
        source.slice(&web, 1, "kubectl", &[format!("c{number}")]);
    }
    source.compact();
    until("a full spool", async || hub.metric("history_spool_bytes") >= SPOOL).await;
    assert!(hub.metric("history_spool_bytes") < SPOOL + 1024);
    postgres.resume().await;
    source.recorded_in(&location).await;
    let (changes, gaps) = summaries(&location).await;
    assert_eq!(changes[1], "u +c0 -a OutsideWriter");
    assert_eq!(gaps, ["the spool was full, and the watch had expired"]);
    let now = audit(&location).selections(&Unrestricted, &about(&web.key), None).await.unwrap();
    assert_eq!(now.selections[0].clusters, ["c499"]);
}
