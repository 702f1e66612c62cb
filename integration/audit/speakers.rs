//! One speaker's latest remark does not hide another's.

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use placement_hub::history::*;
use placement_hub::ports::{Remark, Speaker};

use super::stage::*;
use crate::rig::{scratch, until};

super::on_both_databases!(the_latest_is_kept_for_each_agent_and_a_few_replicas);

async fn the_latest_is_kept_for_each_agent_and_a_few_replicas(location: Location) {
    let (source, folder, audit, start) = (Source::new(), scratch(), audit(&location), Timestamp::now());
    let hub = source.record(&location, folder.path(), ROOMY);
    source.recorded_in(&location).await;
    let speakers =
        [("logs", "a"), ("work", "a"), ("work", "b"), ("work", "c"), ("work", "d"), ("work", "e"), ("work", "d")];
    for (number, (agent, replica)) in (0..).zip(speakers) {
        hub.recorder.remarks.record(Remark {
            at: start + SignedDuration::from_micros(number),
            kind: "Note".into(),
            cluster: Some("east".into()),
            placement: None,
            speaker: Speaker { agent: agent.into(), replica: replica.into() },
            detail: number.into(),
        });
    }
    let read = async |latest| {
        let page = audit.remarks(&Unrestricted, &RemarkFilter { latest, ..RemarkFilter::default() }, 0, None).await;
        page.unwrap().remarks.into_iter().map(|remark| remark.detail).collect_vec()
    };
    until("the remarks", async || read(false).await.len() == speakers.len()).await;
    assert_eq!(read(true).await, [6, 5, 3, 2, 0]);
}
