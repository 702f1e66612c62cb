use std::sync::Arc;

use serde_json::json;

use super::hub::*;
use crate::api::{Condition, keys};
use crate::engine::{Engine, Lane, NAME_TAKEN};
use crate::model::*;

fn edit_slice(hub: &mut Hub, placement: &str, edit: impl FnOnce(&mut Decision)) {
    let mut slice = Arc::unwrap_or_clone(hub.slices(placement).remove(0));
    edit(&mut slice);
    hub.store(Object::Decision(slice.into()));
}

#[test]
fn nothing_is_written_before_every_kind_is_listed() {
    let mut hub = Hub::with_sites(2);
    hub.engine = Engine::new(hub.settings.clone());
    hub.engine.set_authority(Authority::Everything, hub.now);
    assert_eq!(hub.writes_after(|hub| hub.place("p", json!({}))), []);
}

#[test]
fn a_restart_adopts_what_is_published_without_a_write() {
    let mut hub = Hub::with_sites(250);
    hub.place("p", json!({"decisionStrategy": {"groupStrategy": {"clustersPerDecisionGroup": "45%"}}}));
    hub.cluster("a-newcomer", json!({}));
    assert_eq!(hub.writes_after(Hub::restart), []);
}

#[test]
fn an_edited_or_deleted_slice_is_repaired_to_what_was_decided() {
    let mut hub = Hub::with_sites(5);
    hub.place("p", json!({"numberOfClusters": 2}));
    let edits: [fn(&mut Decision); 5] = [
        |slice| std::sync::Arc::make_mut(&mut slice.entries)[0].cluster_name = "site-004".into(),
        |slice| std::sync::Arc::make_mut(&mut slice.entries).reverse(),
        |slice| slice.placement = None,
        |slice| slice.group.index = 3,
        |slice| slice.owners = [].into(),
    ];
    let original = hub.slices("p").remove(0);
    for edit in edits {
        edit_slice(&mut hub, "p", edit);
        hub.settle();
        assert_eq!(Decision { meta: original.meta.clone(), ..(*hub.slices("p")[0]).clone() }, *original);
    }
    hub.delete(Kind::Decision, key("p-decision-1"));
    hub.settle();
    assert_eq!(hub.sites("p"), [0, 1]);
}

#[test]
fn a_restored_placement_adopts_its_slices_and_their_reasons() {
    let mut hub = Hub::with_sites(5);
    let entries =
        json!([{"clusterName": "site-003", "reason": "theirs"}, {"clusterName": "", "reason": "unscheduled"}]);
    let orphan = json!({"metadata": {"labels": {keys::PLACEMENT: "p"}}, "status": {"decisions": entries}});
    assert_eq!(hub.writes_after(|hub| hub.patch(Kind::Decision, key("p-decision-1"), orphan)), []);
    hub.place("p", json!({"numberOfClusters": 2}));
    let slice = hub.slices("p").remove(0);
    let listed: Vec<_> = slice.entries.iter().map(|entry| (&*entry.cluster_name, entry.reason().as_str())).collect();
    assert_eq!(listed, [("site-000", "Selected"), ("site-003", "theirs")]);
    assert_eq!(*slice.owners, [hub.placement("p").reference().controller_reference()]);
}

#[test]
fn a_slice_of_another_owner_is_reported_and_left_alone() {
    let mut hub = Hub::with_sites(2);
    let owner = json!([{"kind": "PlacementRule", "name": "p", "uid": "rule", "controller": true}]);
    hub.patch(Kind::Decision, key("p-decision-1"), json!({"metadata": {"ownerReferences": owner}}));
    let theirs = hub.objects[&(Kind::Decision, key("p-decision-1"))].clone();
    hub.place("p", json!({}));
    assert_eq!(hub.objects[&(Kind::Decision, key("p-decision-1"))], theirs);
    assert_eq!((hub.sites("p"), hub.reason("p", NAME_TAKEN).as_str()), (vec![0, 1], "True/OwnedByAnother"));
    hub.delete(Kind::Decision, key("p-decision-1"));
    hub.settle();
    assert_eq!((&*hub.slices("p")[0].meta.key.name, hub.condition("p", NAME_TAKEN)), ("p-decision-1", None));
}

#[test]
fn a_name_that_another_owner_takes_first_does_not_stop_the_writes() {
    for watch_is_quicker in [false, true] {
        let mut hub = Hub::with_sites(2);
        hub.patch(Kind::Placement, key("p"), json!({"spec": {}}));
        hub.deliver(usize::MAX);
        hub.engine.decide_here(hub.now);
        let (ticket, create) = hub.next_write().unwrap();
        let owner = json!([{"kind": "PlacementRule", "name": "p", "uid": "rule"}]);
        hub.patch(Kind::Decision, key("p-decision-1"), json!({"metadata": {"ownerReferences": owner}}));
        hub.deliver(usize::from(watch_is_quicker));
        let conflict = hub.serve(create);
        hub.engine.written(ticket, conflict, hub.now);
        hub.wait(1);
        assert_eq!(hub.sites("p"), [0, 1]);
    }
}

#[test]
fn the_conditions_of_others_are_kept() {
    let mut hub = Hub::with_sites(1);
    hub.place("p", json!({}));
    let mut placement = Arc::unwrap_or_clone(hub.placement("p"));
    placement.status.conditions = vec![Condition { kind: "Theirs".into(), ..Condition::default() }];
    hub.store(Object::Placement(placement.into()));
    hub.settle();
    assert_eq!(hub.placement("p").status.conditions.len(), 3);
    assert!(hub.condition("p", "Theirs").is_some());
}

#[test]
fn authority_decides_which_placements_are_written() {
    for (authority, written) in [
        (Authority::Nothing, [false, false, false]),
        (Authority::HandedOver, [false, false, true]),
        (Authority::Everything, [true, false, true]),
    ] {
        let mut hub = Hub::with_sites(1);
        hub.engine.set_authority(authority, hub.now);
        hub.annotate("disabled", keys::SCHEDULING_DISABLED, "true");
        hub.annotate("handed", keys::SCHEDULING_DISABLED, "true");
        hub.annotate("handed", keys::SCHEDULER, HUB_NAME);
        hub.patch(Kind::Placement, key("leaving"), json!({"metadata": {"deletionTimestamp": hub.now}}));
        hub.place("plain", json!({}));
        let is_written = |name| !hub.slices(name).is_empty() || !hub.placement(name).status.conditions.is_empty();
        assert_eq!((["plain", "disabled", "handed"].map(is_written), is_written("leaving")), (written, false));
    }
}

#[test]
fn a_failover_goes_ahead_of_a_cold_start() {
    let mut hub = Hub::with_sites(40);
    hub.place("running", json!({"numberOfClusters": 1}));
    (0..20).for_each(|n| hub.patch(Kind::Placement, key(&format!("new-{n}")), json!({"spec": {}})));
    hub.restart();
    hub.engine.decide_here(hub.now);
    hub.taint(&site(0), keys::UNREACHABLE, "NoSelect");
    hub.deliver(usize::MAX);
    hub.engine.decide_here(hub.now);
    let urgent: Vec<_> = std::iter::from_fn(|| hub.engine.next_write(Lane::Urgent, hub.now)).collect();
    assert!(
        matches!(&urgent[..], [(ticket, Write::FillSlice { .. })] if ticket.placement == key("running")),
        "{urgent:?}"
    );
}

#[test]
fn a_status_that_is_refused_delays_no_failover() {
    let mut hub = Hub::with_sites(40);
    hub.place("p", json!({"numberOfClusters": 1}));
    hub.patch(Kind::Placement, key("p"), json!({"spec": {"clusterSets": ["all"]}}));
    hub.deliver(usize::MAX);
    hub.engine.decide_here(hub.now);
    let Some((ticket, Write::Status { .. })) = hub.next_write() else { panic!("only the status is outdated") };
    hub.engine.written(ticket, Err(WriteError::Refused("denied".into())), hub.now);
    hub.lose([0]);
    assert_eq!(hub.sites("p"), [1]);
}

#[test]
fn events_tell_of_moves_and_of_new_trouble_once() {
    let mut hub = Hub::with_sites(5);
    hub.place("p", json!({"numberOfClusters": 6}));
    let notices: Vec<_> = std::iter::from_fn(|| hub.engine.next_notice()).map(|n| (n.warning, n.message)).collect();
    let added = "Added site-000, site-001, site-002 and 2 more: Placement created";
    assert_eq!(notices, [(false, added.into()), (true, "5 of 5 clusters, 6 wanted".into())]);
    hub.restart();
    hub.settle();
    assert_eq!(hub.engine.next_notice(), None);
}
