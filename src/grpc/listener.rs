//! The accept loop: TLS, then HTTP/2 or HTTP/1.1.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Context;
use axum::Router;
use hyper::body::Incoming;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use rustls::server::ResolvesServerCert;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;

use super::tls::Handshaker;
use crate::access::ClientCertificate;

const HANDSHAKE: Duration = Duration::from_secs(20);
/// A connection on which nobody has authenticated by then is closed.
const ANONYMOUS: Duration = Duration::from_secs(60);
/// How long a closing connection may take over its last responses.
const LINGER: Duration = Duration::from_secs(3);
/// Descriptors that clients cannot take, so that the hub can always reach the API server and the database.
const RESERVED_FILES: u64 = 256;

/// The other end of a connection. Every request carries it as an extension.
pub struct Peer {
    pub address: IpAddr,
    pub certificate: Option<Arc<ClientCertificate>>,
    pub authenticated: AtomicBool,
}

pub struct Listener {
    socket: TcpListener,
    handshaker: Handshaker,
}

struct Shared {
    handshaker: Handshaker,
    http: auto::Builder<TokioExecutor>,
    router: Router,
    stop: CancellationToken,
}

impl Listener {
    pub fn bind(address: SocketAddr, certificate: Arc<dyn ResolvesServerCert>) -> anyhow::Result<Self> {
        let listen = || {
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(true)?;
            socket.bind(address)?;
            socket.listen(4096)
        };
        let socket = listen().with_context(|| format!("cannot listen on {address} (--grpc-listen)"))?;
        Ok(Self { socket, handshaker: Handshaker::new(certificate)? })
    }

    pub fn address(&self) -> std::io::Result<SocketAddr> {
        self.socket.local_addr()
    }

    /// Serves until `stop`, and then until every connection has drained.
    pub async fn serve(self, router: Router, stop: CancellationToken) {
        let mut http = auto::Builder::new(TokioExecutor::new());
        http.http1().timer(TokioTimer::new());
        http.http2()
            .timer(TokioTimer::new())
            .keep_alive_interval(Duration::from_secs(60))
            .keep_alive_timeout(Duration::from_secs(20))
            .max_concurrent_streams(1024)
            // All that a reader who has stalled can hold in the hub, besides one message.
            .max_send_buf_size(16 * 1024)
            .auto_date_header(false);
        let shared = Arc::new(Shared { handshaker: self.handshaker, http, router: router.with_state(()), stop });

        // A common soft limit is 1,024.
        let files = rlimit::increase_nofile_limit(1 << 20).unwrap_or(1024);
        let capacity = files.saturating_sub(RESERVED_FILES).clamp(64, 1 << 20) as u32;
        let room = Arc::new(Semaphore::new(capacity as usize));
        let accept = async {
            while let Ok(place) = room.clone().acquire_owned().await {
                match self.socket.accept().await {
                    Ok((socket, address)) => {
                        let shared = shared.clone();
                        tokio::spawn(async move {
                            if let Err(error) = converse(socket, address.ip().to_canonical(), &shared).await {
                                tracing::debug!(%address, %error, "a connection failed");
                            }
                            drop(place);
                        });
                    }
                    Err(error) => {
                        tracing::warn!(%error, "cannot accept a connection");
                        sleep(Duration::from_millis(100)).await;
                    }
                }
            }
        };
        shared.stop.run_until_cancelled(accept).await;
        drop(self.socket);
        let _ = room.acquire_many(capacity).await;
    }
}

async fn converse(socket: TcpStream, address: IpAddr, shared: &Shared) -> Result<(), tower::BoxError> {
    socket.set_nodelay(true)?;
    // Boxed, like the stream below, because a task is for ever as large as the most that it once held.
    let (mut connection, peer) = {
        let handshake = Box::pin(timeout(HANDSHAKE, shared.handshaker.accept(socket)));
        let Some(stream) = shared.stop.run_until_cancelled(handshake).await else { return Ok(()) };
        let stream = Box::new(stream??);
        let certificate = stream.get_ref().1.peer_certificates().and_then(ClientCertificate::new);
        let peer = Arc::new(Peer { address, certificate, authenticated: AtomicBool::new(false) });
        let service = hyper::service::service_fn({
            let (router, peer) = (shared.router.clone(), peer.clone());
            move |mut request: http::Request<Incoming>| {
                request.extensions_mut().insert(peer.clone());
                Box::pin(router.clone().oneshot(request))
            }
        });
        (Box::pin(shared.http.serve_connection(TokioIo::new(stream), service)), peer)
    };
    let stays_anonymous = async {
        sleep(ANONYMOUS).await;
        if peer.authenticated.load(Ordering::Relaxed) {
            std::future::pending::<()>().await;
        }
    };
    tokio::select! {
        outcome = connection.as_mut() => return outcome,
        () = shared.stop.cancelled() => {}
        () = stays_anonymous => {}
    }
    connection.as_mut().graceful_shutdown();
    timeout(LINGER, connection).await?
}
