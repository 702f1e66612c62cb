//! A spoke that moves between replicas.

use super::*;

async fn two_replicas(writer: &str) -> (Replica, Replica) {
    (Replica::start(fleet(writer)).await, Replica::start(fleet(writer)).await)
}

#[tokio::test(start_paused = true)]
async fn a_replica_that_lags_waits_instead_of_going_back() {
    let (ahead, behind) = two_replicas(HUB_NAME).await;
    let grown = slice("web-2", HUB_NAME, (0, ""), &["b", "c"]);
    ahead.apply(grown.clone(), 11).await;
    let revision = ahead.revision("c").await;
    assert_eq!(behind.resume("c", revision).await, "unavailable");
    assert_eq!(tokio::join!(behind.resume("c", revision), behind.apply(grown, 11)).0, "unchanged");
}

#[tokio::test(start_paused = true)]
async fn a_placement_that_a_replica_has_not_seen_is_not_removed() {
    let (ahead, behind) = two_replicas(HUB_NAME).await;
    ahead.apply(placement("db", "data", 1), 11).await;
    for replica in [&ahead, &behind] {
        replica.apply(slice("db-1", HUB_NAME, (0, ""), &["a"]), 12).await;
    }
    assert_eq!(behind.resume("a", ahead.revision("a").await).await, "unavailable");
}

#[tokio::test(start_paused = true)]
async fn a_replica_that_agrees_by_chance_does_not_replay_the_past() {
    let (ahead, behind) = two_replicas(HUB_NAME).await;
    let (gone, back) = (slice("web-1", HUB_NAME, (0, ""), &[]), slice("web-1", HUB_NAME, (0, ""), &["a"]));
    ahead.apply(gone.clone(), 11).await;
    ahead.apply(back.clone(), 12).await;
    let mut watch = behind.assignments.subscribe(question("a"), Some(ahead.revision("a").await));
    assert_eq!(told(&mut watch).await, "unchanged");
    let catch_up = async {
        behind.apply(gone, 11).await;
        wait(1).await;
        behind.apply(back, 12).await;
    };
    assert_eq!(tokio::join!(told(&mut watch), catch_up).0, "unchanged");
}

#[tokio::test(start_paused = true)]
async fn a_removal_is_not_undone_by_a_replica_that_still_holds_it() {
    let (early, late) = two_replicas(OCM).await;
    early.apply(slice("web-1", OCM, (0, ""), &[]), 11).await;
    wait(11).await;
    late.apply(slice("web-1", OCM, (0, ""), &[]), 11).await;
    let revision = early.revision("a").await;
    assert_eq!(late.resume("a", revision).await, "unavailable");
    wait(10).await;
    assert_eq!(late.resume("a", revision).await, "unchanged");
}

#[tokio::test(start_paused = true)]
async fn a_later_list_does_not_make_other_replicas_look_behind() {
    let (old, young) = (Replica::start(fleet(HUB_NAME)).await, Replica::unsynced());
    young.send(listed(fleet(HUB_NAME), 500)).await;
    old.apply(slice("web-1", HUB_NAME, (0, ""), &[]), 501).await;
    assert_eq!(old.resume("a", young.revision("a").await).await, "");
}

#[tokio::test(start_paused = true)]
async fn a_restored_api_server_is_believed() {
    let (before, after) = two_replicas(HUB_NAME).await;
    before.apply(slice("web-1", HUB_NAME, (3, ""), &["a"]), 900).await;
    after.server.lock().version = 20;
    assert_eq!(after.resume("a", before.revision("a").await).await, "web@0");
}
