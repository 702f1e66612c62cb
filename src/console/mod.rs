//! The read-only web console, rendered on the server.
//!
//! A request passes the listener's gate, then [`guard`], and becomes a [`visit::Visit`] if someone is signed in. A page
//! asks the same authorised queries as the gRPC services, or [`present`], and draws the answers with [`charts`] and
//! [`widgets`]. The script only fetches the same page again.

mod assets;
mod charts;
mod frame;
mod guard;
mod link;
mod pages;
mod present;
mod session;
mod standing;
mod trouble;
mod visit;
mod widgets;

use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::routing::{get, post};
use futures::future::BoxFuture;

pub use session::Invitation;

use crate::access::Access;
use crate::assignments::{Assignments, Roster};
use crate::grpc::insight::Insights;
use crate::history::Audit;
use crate::ports::Snapshots;
use trouble::Trouble;
use visit::Visit;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Folder,
    Active,
    Shadow,
}

#[derive(Clone, Debug)]
pub struct Lead {
    pub mode: Mode,
    pub leader: Option<String>,
}

/// Gives `None` if the Leases cannot be read.
pub type ReadLead = Box<dyn Fn() -> BoxFuture<'static, Option<Lead>> + Send + Sync>;

/// What the console reads from.
pub struct Console {
    pub access: Arc<Access>,
    /// Only a hub that serves a folder has one.
    pub invitation: Option<Invitation>,
    pub snapshots: Snapshots,
    pub insights: Insights,
    pub audit: Audit,
    pub assignments: Arc<Assignments>,
    pub roster: Arc<Roster>,
    pub lead: ReadLead,
}

impl Console {
    /// The path at which to come in.
    pub fn entrance(&self) -> String {
        self.invitation.as_ref().map_or_else(|| "/".into(), Invitation::link)
    }

    /// To be put behind the gate, which also limits the size of requests.
    pub fn router(self) -> Router {
        let unknown = async |visit: Visit| visit.show("", Err(Trouble::Missing("the console has no such page".into())));
        Router::new()
            .route("/", get(pages::overview::page))
            .route("/placements", get(pages::placements::page))
            .route("/placements/{namespace}/{name}", get(pages::placement::page))
            .route("/clusters", get(pages::fleet::page))
            .route("/clusters/{name}", get(pages::cluster::page))
            .route("/history", get(pages::history::page))
            .route("/history.csv", get(pages::history::csv))
            .route("/what-if", get(pages::what_if::page).post(pages::what_if::page))
            .route("/sign-in", get(session::by_link).post(session::by_token))
            .route("/sign-out", post(session::sign_out))
            .merge(assets::routes())
            // This also matches the methods of gRPC services that the hub lacks.
            .route(
                "/{*unknown}",
                get(unknown).post(async || tonic::Status::unimplemented("").into_http::<axum::body::Body>()),
            )
            .layer(DefaultBodyLimit::disable())
            .layer(axum::middleware::from_fn(guard::guard))
            .with_state(Arc::new(self))
    }
}
