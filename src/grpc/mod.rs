//! The gRPC services, and the TLS listener and layers that they share with the console.

pub mod audit;
pub mod codec;
mod gate;
mod limits;
mod listener;
mod response;
mod tls;

use tonic::service::Routes;
use tonic::{Request, Status};

pub use gate::{Authentication, Gate, TOKEN_COOKIE};
pub use limits::Limits;
pub use listener::Listener;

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
            Refusal::Exhausted(message) => Self::resource_exhausted(message),
            Refusal::Unavailable(message) => Self::unavailable(message),
        }
    }
}
