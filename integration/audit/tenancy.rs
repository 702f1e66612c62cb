//! A tenant sees its own Placements, and the clusters that it could use at the time.

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use placement_hub::api::keys;
use placement_hub::history::*;
use placement_hub::model::{Cause, HUB_NAME, Key, Kind};
use placement_hub::ports::Remark;
use serde_json::json;

use super::stage::*;
use crate::rig::{objects, scratch, until};

super::on_both_databases!(a_tenant_sees_what_was_bound_at_the_time);

async fn a_tenant_sees_what_was_bound_at_the_time(location: Location) {
    let (source, folder, audit) = (Source::new(), scratch(), audit(&location));
    let join = |cluster: &str, set: &str| source.apply(objects::cluster(cluster, json!({ keys::CLUSTER_SET: set })));
    let (web, db, theirs) = (reference("a/web", "web"), reference("a/db", "db"), reference("b/web", "theirs"));
    for (namespace, set) in [("a", "ours"), ("b", "others")] {
        source.apply(objects::object("ManagedClusterSet", set, json!({ "spec": {} })));
        source.apply(objects::binding(namespace, set));
    }
    [("east", "ours"), ("west", "ours"), ("secret", "others")]
        .into_iter()
        .for_each(|(cluster, set)| join(cluster, set));
    let hub = source.record(&location, folder.path(), ROOMY);
    let settled = async || {
        source.recorded_in(&location).await;
        Timestamp::now()
    };
    let start = settled().await;
    source.slice(&theirs, 1, "kubectl", &["secret"]);
    source.slice(&web, 1, "kubectl", &["east", "secret", "west"]);
    source.slice(&db, 1, "kubectl", &["secret"]);
    let both_bound = settled().await;
    join("west", "others");
    let one_bound = settled().await;
    hub.intend(&web, 1, &Cause::Resync, &[], &["secret", "west"]);
    source.slice(&web, 1, HUB_NAME, &["east"]);
    source.slice(&web, 1, "kubectl", &["east", "west"]);
    source.slice(&web, 1, "kubectl", &["east"]);
    hub.intend(&db, 1, &Cause::ClusterLeft { cluster: "secret".into() }, &["east"], &["secret"]);
    source.slice(&db, 1, HUB_NAME, &["east"]);
    settled().await;
    let (tenant, by_name) = (Tenant(vec!["a".into()]), Tenant(vec!["a/db".into()]));
    // What this question learns of the binding must not outlast it.
    assert_eq!(audit.selections(&tenant, &about(&web.key), None).await.unwrap().selections[0].clusters, ["east"]);
    source.delete(Kind::Binding, &Key::new("a", "ours"));
    settled().await;

    let seen = async |viewer: &Tenant, subject: Subject| {
        let filter = ChangeFilter { subject, ..ChangeFilter::default() };
        read_all(&audit, viewer, &filter, Paging { size: 1, ..Paging::default() })
            .await
            .changes
            .iter()
            .map(summary)
            .collect_vec()
    };
    assert_eq!(
        seen(&tenant, Subject::default()).await,
        ["web +east +west OutsideWriter", "web -west Resync", "db +east Unknown"]
    );
    assert_eq!(seen(&tenant, about_cluster("secret")).await, [""; 0]);
    assert_eq!(seen(&by_name, about(&db.key)).await, ["db +east Unknown"]);
    for (viewer, subject) in
        [(&tenant, about(&theirs.key)), (&by_name, about(&web.key)), (&by_name, Subject::default())]
    {
        let refusal = audit.selections(viewer, &subject, None).await;
        assert!(matches!(refusal, Err(AuditError::Denied(_))), "{refusal:?}");
    }

    for (at, visible) in [(Some(both_bound), &["east", "west"][..]), (Some(one_bound), &["east"]), (None, &[])] {
        assert_eq!(audit.selections(&tenant, &about(&web.key), at).await.unwrap().selections[0].clusters, visible);
    }
    let secret = about_cluster("secret");
    assert_eq!(audit.selections(&tenant, &secret, Some(both_bound)).await.unwrap().selections, []);
    assert_eq!(audit.selections(&Unrestricted, &secret, Some(both_bound)).await.unwrap().selections.len(), 3);
    assert_eq!(audit.differences(&tenant, &secret, start, Some(both_bound)).await.unwrap().differences, []);
    assert_eq!(audit.recorded_reason(&tenant, &web.key, secret.cluster.as_ref(), None).await.unwrap().last_move, None);
    let filter = ChangeFilter { subject: secret, since: Some(start), ..ChangeFilter::default() };
    assert_eq!(audit.change_counts(&tenant, &filter, SignedDuration::from_hours(1)).await.unwrap()[0].changes, 0);

    for (cluster, placement) in
        [("east", Some(&web)), ("secret", Some(&web)), ("secret", Some(&theirs)), ("east", None)]
    {
        let (cluster, placement) = (Some(cluster.into()), placement.cloned());
        hub.recorder.remarks.record(Remark {
            at: both_bound,
            kind: "Note".into(),
            cluster,
            placement,
            speaker: Default::default(),
            detail: json!({}),
        });
    }
    let remarks =
        async |viewer: &dyn Viewer| audit.remarks(viewer, &RemarkFilter::default(), 0, None).await.unwrap().remarks;
    until("the remarks", async || remarks(&Unrestricted).await.len() == 4).await;
    let visible = remarks(&tenant).await.into_iter().map(|remark| (remark.cluster.unwrap(), remark.placement.unwrap()));
    assert_eq!(visible.collect_vec(), [("east".into(), web)]);
}
