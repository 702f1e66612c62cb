//! Signing in and out. The cookie holds the token itself, so every replica knows it, and it lapses with the token.

use std::sync::Arc;

use axum::extract::{Extension, Form, State};
use axum::response::{IntoResponse, Redirect, Response};
use http::{StatusCode, Uri, header};
use maud::html;
use serde::Deserialize;
use uuid::Uuid;

use super::Console;
use super::frame::Frame;
use super::link::Link;
use super::widgets::{Tone, notice};
use crate::access::{Credential, Refusal};
use crate::grpc::{Peer, TOKEN_COOKIE};

/// Browsers drop a cookie of over 4,096 bytes, name included.
const LONGEST_TOKEN: usize = 4_000;

/// Lets whoever can read the output of a hub that serves a folder sign in. The code in the link is not the token, so
/// what a terminal or a browser remembers is worthless once the process has ended.
pub struct Invitation {
    code: String,
    token: String,
}

impl Invitation {
    pub fn new(token: String) -> Self {
        Self { code: Uuid::new_v4().simple().to_string(), token }
    }

    /// The path and query of the link.
    pub fn link(&self) -> String {
        Link::to("/sign-in").with("code", &self.code).to_string()
    }

    fn accepts(&self, code: &str) -> bool {
        // Comparing digests takes a time that says nothing of the code.
        let digest = |text: &str| ring::digest::digest(&ring::digest::SHA256, text.as_bytes());
        digest(code).as_ref() == digest(&self.code).as_ref()
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SignIn {
    token: String,
    next: String,
}

pub async fn by_link(State(console): State<Arc<Console>>, uri: Uri) -> Response {
    match (Link::of(&uri).get("code"), &console.invitation) {
        (Some(code), Some(invitation)) if invitation.accepts(code) => with_cookie(&invitation.token, "/"),
        (Some(_), _) => form(&console, "/", Some("That link is not from this run of the hub. Use the latest one.")),
        (None, _) => form(&console, "/", None),
    }
}

pub async fn by_token(
    State(console): State<Arc<Console>>,
    Extension(peer): Extension<Arc<Peer>>,
    Form(SignIn { token, next }): Form<SignIn>,
) -> Response {
    let token = token.trim();
    let token = token.strip_prefix("Bearer ").unwrap_or(token).trim();
    let fits_cookie = |byte: u8| byte.is_ascii_graphic() && !b"\",;\\".contains(&byte);
    let outcome = if token.len() > LONGEST_TOKEN {
        Err(format!("A cookie cannot hold a token of over {LONGEST_TOKEN} bytes. Use a ServiceAccount's token."))
    } else if token.is_empty() || !token.bytes().all(fits_cookie) {
        Err("That is not a token. Paste it whole, without quotes or spaces.".into())
    } else {
        let credential = Credential::Token { token: token.into(), source: peer.address };
        console.access.authenticate(credential).await.map_err(|refusal: Refusal| refusal.to_string())
    };
    match outcome {
        Ok(_) => with_cookie(token, own_page(&next)),
        Err(problem) => form(&console, &next, Some(&problem)),
    }
}

pub async fn sign_out() -> Response {
    with_cookie("", "/")
}

/// `Lax`, so that a link shared in a chat opens signed in. No request that such a link can make changes anything.
fn with_cookie(token: &str, next: &str) -> Response {
    let expiry = if token.is_empty() { "; Max-Age=0" } else { "" };
    let cookie = format!("{TOKEN_COOKIE}={token}; Path=/; Secure; HttpOnly; SameSite=Lax{expiry}");
    ([(header::SET_COOKIE, cookie)], Redirect::to(next)).into_response()
}

/// `next`, unless a browser could take it for the address of another site.
fn own_page(next: &str) -> &str {
    let plain = next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    if plain && next.starts_with('/') && !next.starts_with("//") { next } else { "/" }
}

/// Stands in for the page at `next`.
pub fn form(console: &Console, next: &str, problem: Option<&str>) -> Response {
    let content = html! {
        form.card.narrow method="post" action="/sign-in" { .body {
            h1 { "Sign in" }
            @if let Some(problem) = problem { div role="alert" { (notice(Tone::Bad, "Not signed in", problem)) } }
            @if console.invitation.is_some() {
                p.soft {
                    "Open the link that the hub printed when it started, or paste the file " code { "token" } " from its data directory."
                }
            } @else {
                p.soft {
                    "Paste a token for the hub's Kubernetes cluster. You will see what its RBAC allows. To make one:"
                }
                code.chip { "kubectl create token ACCOUNT -n NAMESPACE" }
            }
            input type="hidden" name="next" value=(next);
            label.field { "Token" input type="password" name="token" autocomplete="off" required autofocus; }
            button.primary { "Sign in" }
        } }
    };
    let page = Frame { title: "Sign in", path: "", user: None, live: false }.around(content);
    (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], page).into_response()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signing_in_leads_nowhere_else() {
        assert_eq!(own_page("/clusters?q=a%20b"), "/clusters?q=a%20b");
        for next in ["", "https://example.com", "//example.com", "/\\example.com", "/\t/example.com", "/a\r\nb: c"] {
            assert_eq!(own_page(next), "/", "{next:?}");
        }
    }
}
