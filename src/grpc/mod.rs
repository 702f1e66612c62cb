//! The gRPC services, and the TLS listener and layers that they share with the console.

pub mod assignments;
pub mod audit;
pub mod capacity;
pub mod codec;
mod gate;
pub mod insight;
mod limits;
mod listener;
mod response;
mod tls;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tonic::service::Routes;
use tonic::{Request, Status};
use tonic_health::ServingStatus;

pub use gate::{Authentication, Gate, TOKEN_COOKIE};
pub use limits::Limits;
pub use listener::{Listener, Peer};

use crate::access::{Caller, Refusal};

/// The messages, clients and servers of `placementhub.v1`.
#[allow(clippy::large_enum_variant, reason = "generated")]
pub mod proto {
    tonic::include_proto!("placementhub.v1");

    pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));
}

/// The caller of a request that has come through the [`Gate`].
pub fn caller<T>(request: &Request<T>) -> Result<Caller, Status> {
    match request.extensions().get::<Authentication>() {
        Some(Authentication(outcome)) => Ok(outcome.clone()?),
        None => Err(Status::internal("the service is not mounted behind authentication")),
    }
}

/// The health service, and the work that keeps it current: serving while `available`, until `stop`.
pub async fn health(
    mut available: watch::Receiver<bool>,
    stop: CancellationToken,
) -> (Routes, impl Future<Output = ()> + Send) {
    let (reporter, service) = tonic_health::server::health_reporter();
    let report = async move |serving: bool| {
        let status = if serving { ServingStatus::Serving } else { ServingStatus::NotServing };
        for service in ["", proto::assignment_service_server::SERVICE_NAME] {
            reporter.set_service_status(service, status).await;
        }
    };
    report(false).await;
    let follow = async move {
        while let Some(Ok(())) = stop.run_until_cancelled(available.changed()).await {
            let serving = *available.borrow_and_update();
            report(serving).await;
        }
        report(false).await;
    };
    (Routes::new(service), follow)
}

/// Adds reflection, in both of its versions.
pub fn with_reflection(routes: Routes) -> anyhow::Result<Routes> {
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(proto::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    Ok(routes.add_service(reflection().build_v1()?).add_service(reflection().build_v1alpha()?))
}

impl From<Refusal> for Status {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Unauthenticated(message) => Self::unauthenticated(message),
            Refusal::Denied(message) => Self::permission_denied(message),
            Refusal::Invalid(message) => Self::invalid_argument(message),
            Refusal::Exhausted(message) => Self::resource_exhausted(message),
            Refusal::Unavailable(message) => Self::unavailable(message),
        }
    }
}
