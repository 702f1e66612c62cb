//! Each change gets the cause that the facts allow.

use itertools::Itertools;
use placement_hub::history::*;
use placement_hub::model::{Cause, Direction, HUB_NAME, Kind};
use serde_json::json;

use super::stage::*;
use crate::rig::scratch;

super::on_both_databases!(changes_are_joined_to_their_causes, any_text_in_a_decision_is_recorded_as_text);

async fn changes_are_joined_to_their_causes(location: Location) {
    let (source, folder) = (Source::new(), scratch());
    let (web, reborn) = (reference("a/web", "first"), reference("a/web", "second"));
    source.placement(&web, 1, json!({ "numberOfClusters": 2 }));
    let hub = source.record(&location, folder.path(), ROOMY);
    source.recorded_in(&location).await;

    hub.intend(&web, 1, &Cause::PlacementCreated { manager: None }, &["a", "b"], &[]);
    source.slice(&web, 1, HUB_NAME, &["a", "b"]);
    // A move between slices.
    source.slice(&web, 2, HUB_NAME, &["b"]);
    source.slice(&web, 1, HUB_NAME, &["a"]);
    source.recorded_in(&location).await;
    // The first of these is superseded before it is written.
    source.placement(&web, 2, json!({ "numberOfClusters": 3 }));
    hub.intend(&web, 2, &Cause::Resync, &["c"], &["a"]);
    hub.intend(&web, 2, &Cause::ClusterLeft { cluster: "a".into() }, &["c"], &["a"]);
    source.slice(&web, 1, HUB_NAME, &["c"]);
    source.recorded_in(&location).await;
    let before_the_edit = jiff::Timestamp::now();
    source.placement(&web, 3, json!({ "numberOfClusters": 4 }));
    source.slice(&web, 1, "kubectl", &["x"]);
    source.slice(&web, 1, HUB_NAME, &["c"]);
    source.delete(Kind::Decision, &slice_key(&web, 2));
    source.slice(&web, 2, HUB_NAME, &["b", "d"]);
    source.recorded_in(&location).await;
    // An intent that is never written does not explain the deletion.
    hub.intend(&web, 3, &Cause::Resync, &[], &["b"]);
    source.delete(Kind::Placement, &web.key);
    source.delete(Kind::Decision, &slice_key(&web, 2));
    source.placement(&reborn, 1, json!({}));
    source.slice(&reborn, 1, HUB_NAME, &["c"]);
    source.recorded_in(&location).await;

    let changes = everything(&location).await.changes;
    let expected = [
        "first +a +b PlacementCreated",
        "first +c -a ClusterLeft",
        "first +x -c OutsideWriter",
        "first +c -x Repair",
        "first -b OutsideWriter",
        "first +b Repair",
        "first +d Unknown",
        "first -b -d PlacementDeleted",
        "first -c PlacementDeleted",
        "second +c PlacementCreated",
    ];
    assert_eq!(changes.iter().map(summary).collect_vec(), expected);
    assert_eq!(changes[2].cause, Cause::OutsideWriter { manager: Some("kubectl".into()) });

    let audit = audit(&location);
    let reason =
        audit.recorded_reason(&Unrestricted, &web.key, Some(&"b".into()), Some(before_the_edit)).await.unwrap();
    let entered = reason.last_move.unwrap();
    assert_eq!((entered.direction, &*entered.change.added_reason), (Direction::Added, "fits"));
    assert_eq!(entered.spec.unwrap().spec, json!({ "numberOfClusters": 2 }));
    assert_eq!(reason.spec.unwrap().spec, json!({ "numberOfClusters": 3 }));
    let now = audit.recorded_reason(&Unrestricted, &web.key, Some(&"b".into()), None).await.unwrap();
    assert_eq!((now.placement, now.last_move), (reborn, None));

    let misspelt = ChangeFilter { cause: Some("Lable".into()), ..ChangeFilter::default() };
    let refusal = audit.changes(&Unrestricted, &misspelt, Paging::default()).await.unwrap_err();
    assert!(refusal.to_string().contains("did you mean Label?"), "{refusal}");
}

async fn any_text_in_a_decision_is_recorded_as_text(location: Location) {
    let (source, folder, audit) = (Source::new(), scratch(), audit(&location));
    let _hub = source.record(&location, folder.path(), ROOMY);
    let (web, long) = (reference("a/web", "u"), (0..9000).map(|number| number.to_string()).join(""));
    let names = ["'; DROP TABLE history_changes; --", "%", "a\0b", "\"\\", "?", "$1", "EAST", "east", "12", &long];
    for count in 1..=names.len() {
        source.slice(&web, 1, "kubectl", &names[..count]);
    }
    source.recorded_in(&location).await;
    for indexed in [false, true] {
        for name in names {
            let filter = ChangeFilter { subject: about_cluster(name), ..ChangeFilter::default() };
            let found = read_all(&audit, &Unrestricted, &filter, Paging::default()).await.changes;
            assert_eq!(found.len(), 1, "{name:.40}, indexed: {indexed}");
            assert_eq!(audit.selections(&Unrestricted, &filter.subject, None).await.unwrap().selections.len(), 1);
        }
        Store::new(&location).unwrap().prune(jiff::Timestamp::UNIX_EPOCH).await.unwrap();
    }
}
