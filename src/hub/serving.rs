//! Starts the TLS listener and the services behind it.

use std::net::SocketAddr;

use super::{Context, Recording};

#[derive(Clone, Debug, clap::Args)]
pub struct ServingOptions {
    /// Where to serve gRPC, over TLS
    #[arg(long, env = "PLACEMENT_HUB_GRPC_LISTEN", default_value = "127.0.0.1:8443", value_name = "ADDRESS")]
    pub grpc_listen: SocketAddr,
}

pub struct Serving {
    pub address: SocketAddr,
}

impl Serving {
    pub async fn start(options: &ServingOptions, _recording: &Recording, _context: &mut Context) -> anyhow::Result<Self> {
        Ok(Self { address: options.grpc_listen })
    }
}
