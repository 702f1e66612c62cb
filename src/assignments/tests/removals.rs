//! When an assignment ends, and when it must not.

use super::*;
use crate::model::TRANSIT_GROUP;

#[tokio::test(start_paused = true)]
async fn our_own_removal_is_told_at_once() {
    let replica = Replica::start(fleet(HUB_NAME)).await;
    replica.apply(slice("web-1", HUB_NAME, (0, ""), &["c"]), 11).await;
    assert_eq!([replica.has("a").await, replica.has("b").await, replica.has("c").await], ["", "web@0", "web@0"]);
}

#[tokio::test(start_paused = true)]
async fn a_move_through_two_slices_or_the_transit_group_is_no_change() {
    let replica = Replica::start(fleet(HUB_NAME)).await;
    let mut watch = replica.watch("a").await;
    let steps = [
        slice("web-3", HUB_NAME, (1, TRANSIT_GROUP), &["a"]),
        slice("web-1", HUB_NAME, (0, ""), &[]),
        slice("web-2", HUB_NAME, (0, ""), &["a", "b"]),
        slice("web-3", HUB_NAME, (1, TRANSIT_GROUP), &[]),
        slice("web-3", HUB_NAME, (1, "late"), &["a"]),
    ];
    for (version, step) in (11..).zip(steps) {
        replica.apply(step, version).await;
        assert_eq!(told(&mut watch).await, "unchanged");
    }
    replica.apply(slice("web-2", HUB_NAME, (0, ""), &["b"]), 20).await;
    assert_eq!(told(&mut watch).await, "+[web@1] -[]");
}

#[tokio::test(start_paused = true)]
async fn another_writers_removal_waits_until_the_slices_are_quiet() {
    let replica = Replica::start(fleet(OCM)).await;
    replica.apply(slice("web-1", OCM, (0, ""), &[]), 11).await;
    wait(8).await;
    replica.apply(slice("web-2", OCM, (0, ""), &["b", "c"]), 12).await;
    wait(9).await;
    assert_eq!(replica.has("a").await, "web@0");
    wait(2).await;
    assert_eq!(replica.has("a").await, "");
}

#[tokio::test(start_paused = true)]
async fn a_lost_watch_is_not_quiet_and_in_time_ends_every_answer() {
    let replica = Replica::start(fleet(OCM)).await;
    let mut watch = replica.watch("b").await;
    replica.apply(slice("web-1", OCM, (0, ""), &[]), 11).await;
    replica.send(vec![Update::Lost(Kind::Decision)]).await;
    wait(25).await;
    assert_eq!(replica.has("a").await, "web@0");
    assert_eq!(told(&mut watch).await, "unavailable");
    assert_eq!(replica.has("a").await, "unavailable");
    replica.send(listed(vec![], 12)).await;
    wait(5).await;
    assert_eq!(replica.has("a").await, "web@0");
}

#[tokio::test(start_paused = true)]
async fn a_deleted_slice_counts_only_once_our_status_agrees() {
    let replica = Replica::start(fleet(HUB_NAME)).await;
    replica.delete(slice("web-2", HUB_NAME, (0, ""), &["b"]), 11).await;
    assert_eq!(replica.has("b").await, "web@0");
    replica.apply(placement("web", "web", 1), 12).await;
    assert_eq!(replica.has("b").await, "");
}

#[tokio::test(start_paused = true)]
async fn a_replica_that_starts_inside_a_gap_does_not_pass_it_on() {
    let before = Replica::start(fleet(OCM)).await.revision("a").await;
    let replica = Replica::start([fleet(OCM), vec![slice("web-1", OCM, (0, ""), &["c"])]].concat()).await;
    assert_eq!(replica.resume("a", before).await, "unavailable");
    assert_eq!([replica.has("b").await, replica.has("x").await], ["web@0", ""]);
    replica.apply(slice("web-2", OCM, (0, ""), &["a", "b"]), 11).await;
    assert_eq!(replica.resume("a", before).await, "unchanged");
}

#[tokio::test(start_paused = true)]
async fn no_writer_reaches_a_cluster_outside_the_bindings() {
    for writer in [OCM, HUB_NAME] {
        let replica = Replica::start(fleet(writer)).await;
        replica.apply(slice("web-3", writer, (0, ""), &["x"]), 11).await;
        assert_eq!(replica.has("x").await, "");
        replica.apply(cluster("x", "prod"), 12).await;
        assert_eq!(replica.has("x").await, "web@0");

        replica.delete(binding("prod"), 13).await;
        assert_eq!(replica.has("x").await, "web@0", "another binding may be on its way");
        for version in 14..18 {
            wait(3).await;
            replica.apply(slice("web-3", writer, (0, ""), &["x"]), version).await;
        }
        assert_eq!(replica.has("x").await, "", "busy slices cannot keep it");
    }
}

#[tokio::test(start_paused = true)]
async fn a_broken_set_removes_nothing() {
    let broken = broken_set("prod");
    for (writer, after_restart) in [(HUB_NAME, "web@0"), (OCM, "unavailable")] {
        let running = Replica::start(fleet(writer)).await;
        running.apply(broken.clone(), 11).await;
        let others = fleet(writer).into_iter().filter(|it| it.kind() != Kind::ClusterSet);
        let restarted = Replica::start(others.chain([broken.clone()]).collect()).await;
        wait(100).await;
        assert_eq!([running.has("a").await, restarted.has("a").await], ["web@0", after_restart]);
    }
}

#[tokio::test(start_paused = true)]
async fn what_is_unseen_or_unreadable_is_not_taken_for_absent() {
    let replica = Replica::unsynced();
    assert_eq!(replica.has("a").await, "unavailable");
    replica.send(listed(fleet(HUB_NAME).into_iter().filter(|it| it.kind() != Kind::Placement).collect(), 10)).await;
    assert_eq!([replica.has("a").await, replica.has("c").await], ["unavailable", ""]);
    replica.apply(placement("web", "web", 2), 11).await;
    assert_eq!(replica.has("a").await, "web@0");

    replica.send(vec![Update::Unreadable(Kind::Decision, meta("apps", "db-1"))]).await;
    assert_eq!([replica.has("c").await, replica.has("x").await], ["unavailable", ""]);
    replica.send(vec![Update::UnreadableDeleted(Kind::Decision, meta("apps", "db-1"))]).await;
    assert_eq!(replica.has("c").await, "");
}

#[tokio::test(start_paused = true)]
async fn a_deleted_cluster_is_refused_and_not_told_to_run_nothing() {
    let replica = Replica::start(fleet(HUB_NAME)).await;
    let mut watch = replica.watch("a").await;
    replica.delete(cluster("a", "prod"), 11).await;
    assert_eq!(told(&mut watch).await, "denied");
}

#[tokio::test(start_paused = true)]
async fn a_slow_reader_gets_one_message_for_many_changes() {
    let replica = Replica::start([fleet(HUB_NAME), vec![placement("db", "data", 0)]].concat()).await;
    let mut watch = replica.watch("a").await;
    for version in 11..1000 {
        replica.apply(slice("db-1", HUB_NAME, (version, ""), &["a"]), version.into()).await;
    }
    replica.delete(placement("web", "web", 2), 1000).await;
    assert_eq!(told(&mut watch).await, "+[db@999] -[web@0]");
    assert_eq!(told(&mut watch).await, "unchanged");
    drop(watch);
    assert!(replica.assignments.bells.lock().is_empty());
}
