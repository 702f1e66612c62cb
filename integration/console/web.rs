//! One HTTP request, for the console and for chromedriver. The benchmark uses this too.

use std::net::SocketAddr;
use std::sync::Arc;

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper_util::rt::TokioIo;
use rustls_pki_types::CertificateDer;
use rustls_pki_types::pem::PemObject;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use crate::rig::Hub;

pub fn request(address: SocketAddr, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> Request<String> {
    let request = Request::builder().method(method).uri(path).header("host", address.to_string());
    headers.iter().fold(request, |request, (name, value)| request.header(*name, *value)).body(body.into()).unwrap()
}

pub async fn exchange(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    request: Request<String>,
) -> Response<String> {
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await.unwrap();
    tokio::spawn(connection);
    let (head, body) = sender.send_request(request.map(Full::<Bytes>::from)).await.unwrap().into_parts();
    Response::from_parts(head, String::from_utf8(body.collect().await.unwrap().to_bytes().into()).unwrap())
}

/// On a new TLS connection. With a `form`, it is a POST.
pub async fn ask(hub: &Hub, path: &str, headers: &[(&str, &str)], form: Option<&[(&str, &str)]>) -> Response<String> {
    let mut roots = rustls::RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(hub.ca_file()).unwrap()).unwrap();
    let config = rustls::ClientConfig::builder_with_provider(placement_hub::access::crypto_provider());
    let config = config.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots);
    let connector = tokio_rustls::TlsConnector::from(Arc::new(config.with_no_client_auth()));
    let socket = TcpStream::connect(hub.grpc).await.unwrap();
    socket.set_nodelay(true).unwrap();
    let stream = connector.connect(hub.grpc.ip().into(), socket).await.unwrap();
    let request = match form {
        None => request(hub.grpc, "GET", path, headers, ""),
        Some(fields) => {
            let headers = [headers, &[("content-type", "application/x-www-form-urlencoded")]].concat();
            let body = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
            request(hub.grpc, "POST", path, &headers, &body)
        }
    };
    exchange(stream, request).await
}

pub async fn get(hub: &Hub, token: &str, path: &str) -> Response<String> {
    ask(hub, path, &[("authorization", &format!("Bearer {token}"))], None).await
}

/// Of a hub that serves a folder.
pub fn local_token(hub: &Hub) -> String {
    std::fs::read_to_string(hub.data_dir.join("token")).unwrap()
}
