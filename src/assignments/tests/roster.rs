//! What one replica makes of the others' remarks.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::*;
use crate::access::{Access, ClientAuthorities, Credential};
use crate::ports::{Remark, Remarks, Speaker};

impl PastRemarks for Vec<Remark> {
    fn read(&self, wanted: Wanted) -> BoxFuture<'_, anyhow::Result<Vec<Remark>>> {
        let (Wanted::Latest { kind, .. } | Wanted::Since { kind, .. }) = wanted;
        std::future::ready(Ok(self.iter().filter(|remark| remark.kind == kind).cloned().collect())).boxed()
    }
}

#[tokio::test]
async fn a_late_goodbye_does_not_hide_a_connection_to_another_replica() {
    let now = Timestamp::now();
    let ago = |seconds| now - SignedDuration::from_secs(seconds);
    let remark = |kind: &str, seconds, detail: Value| Remark {
        at: ago(seconds),
        kind: kind.into(),
        cluster: Some("a".into()),
        placement: None,
        speaker: Speaker::default(),
        detail,
    };
    let past = vec![
        remark("SpokeConnection", 1, json!({"agent": "work", "connected": false, "replica": "old", "opened": ago(90)})),
        remark("SpokeConnection", 20, json!({"agent": "work", "connected": true, "replica": "new", "opened": ago(20)})),
        remark("ReplicaServing", 20, json!("new")),
    ];
    let replica = Replica::start(fleet(HUB_NAME)).await;
    let roster = Roster::new(replica.assignments.clone(), Remarks::channel().0, Arc::new(past));
    let access = Access::local("secret", ClientAuthorities::new(Vec::new(), false).unwrap());
    let token = Credential::Token { token: "secret".into(), source: std::net::Ipv4Addr::LOCALHOST.into() };
    let spokes = roster.list(&access.authenticate(token).await.unwrap(), "a").await.unwrap().spokes;
    assert_eq!((spokes[0].connected, spokes[0].connection_changed), (true, Some(ago(20))));
}
