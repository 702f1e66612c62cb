//! Connects the console to the rest of the hub.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::Mutex;

use super::{Context, Recording};
use crate::access::{Access, local};
use crate::assignments::{Assignments, Roster};
use crate::console::{Console, Invitation, Lead, Mode, ReadLead};
use crate::grpc::insight::Insights;
use crate::kubernetes::{self, read_leadership};

/// However many people watch, the Leases are read at most this often.
const LEAD_LASTS: Duration = Duration::from_secs(5);
/// An API server that is down must not hold up the page that says so.
const PATIENCE: Duration = Duration::from_secs(1);

pub fn connect(
    access: &Arc<Access>,
    assignments: &Arc<Assignments>,
    roster: &Arc<Roster>,
    insights: &Insights,
    recording: &Recording,
    context: &Context,
) -> anyhow::Result<Console> {
    let (invitation, lead): (_, ReadLead) = match context.kubernetes.clone() {
        Some(client) => (None, from_leases(client, context.lease_namespace.clone())),
        None => {
            let alone = || Lead { mode: Mode::Folder, leader: Some("this process".into()) };
            (
                Some(Invitation::new(local::token(&context.data_dir)?)),
                Box::new(move || Box::pin(async move { Some(alone()) })),
            )
        }
    };
    Ok(Console {
        access: access.clone(),
        invitation,
        snapshots: context.snapshots.clone(),
        insights: insights.clone(),
        audit: recording.audit.clone(),
        assignments: assignments.clone(),
        roster: roster.clone(),
        lead,
    })
}

fn from_leases(client: kube::Client, namespace: String) -> ReadLead {
    let last = Arc::new(Mutex::new(None::<(Instant, Option<Lead>)>));
    Box::new(move || {
        let (client, namespace, last) = (client.clone(), namespace.clone(), last.clone());
        Box::pin(async move {
            let mut last = last.lock().await;
            if last.as_ref().is_none_or(|(read, _)| read.elapsed() > LEAD_LASTS) {
                let read = tokio::time::timeout(PATIENCE, read_leadership(&client, &namespace)).await;
                let lead = read.ok().and_then(Result::ok).and_then(|read| {
                    let mode = if read.mode? == kubernetes::Mode::Active { Mode::Active } else { Mode::Shadow };
                    Some(Lead { mode, leader: read.leader })
                });
                *last = Some((Instant::now(), lead));
            }
            last.as_ref()?.1.clone()
        })
    })
}
