//! Nothing is shown without signing in, and signing in gives nothing away.

use super::web::{ask, get, local_token};
use super::{example_fleet, printed_link};
use crate::rig::Hub;

const PAGES: [&str; 8] = [
    "/",
    "/placements",
    "/placements/shop/checkout",
    "/clusters",
    "/clusters/edge-oslo",
    "/history",
    "/history.csv",
    "/what-if?lose=region%3Deu-west",
];

#[tokio::test]
async fn every_page_needs_a_credential() {
    let fleet = example_fleet();
    let hub = Hub::on_folder(fleet.path()).start().await;
    for path in PAGES {
        for stranger in [ask(&hub, path, &[], None).await, get(&hub, "wrong", path).await] {
            assert_eq!(stranger.status(), 401, "{path}");
            assert!(stranger.body().contains("Sign in") && !stranger.body().contains("aws-"), "{path}");
        }
        let page = get(&hub, &local_token(&hub), path).await;
        assert_eq!(page.status(), 200, "{path}: {}", page.body());
        let policy = page.headers()["content-security-policy"].to_str().unwrap();
        assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"), "{policy}");
        assert_eq!(page.headers()["cache-control"], "no-store");
    }
    assert_eq!(ask(&hub, "/what-if", &[], Some(&[("lose", "cloud=aws")])).await.status(), 401);
}

#[tokio::test]
async fn the_link_and_the_form_set_a_guarded_cookie() {
    let fleet = example_fleet();
    let mut hub = Hub::on_folder(fleet.path()).start().await;
    let (token, link) = (local_token(&hub), printed_link(&hub).await.replace(&hub.url(), ""));

    let pasted = format!(" Bearer {token}\r\n");
    let form = [("token", pasted.as_str()), ("next", "/clusters?by=cloud")];
    let by_form = ask(&hub, "/sign-in", &[("origin", &hub.url())], Some(&form)).await;
    for (reply, next) in [(ask(&hub, &link, &[], None).await, "/"), (by_form, "/clusters?by=cloud")] {
        assert_eq!(reply.headers()["location"], next);
        let (cookie, attributes) = reply.headers()["set-cookie"].to_str().unwrap().split_once("; ").unwrap();
        assert_eq!(attributes, "Path=/; Secure; HttpOnly; SameSite=Lax");
        assert_eq!(ask(&hub, next, &[("cookie", cookie)], None).await.status(), 200);
    }

    for header in [("origin", "https://example.com"), ("origin", "null"), ("sec-fetch-site", "same-site")] {
        for path in ["/sign-in", "/sign-out", "/what-if"] {
            let reply = ask(&hub, path, &[header], Some(&form)).await;
            assert_eq!((reply.status().as_u16(), reply.headers().get("set-cookie")), (403, None), "{path} {header:?}");
        }
    }
    for (wrong, why) in [("wrong", "not the one"), ("a; Domain=b", "not a token"), (&"x".repeat(5_000), "cannot hold")]
    {
        let reply = ask(&hub, "/sign-in", &[], Some(&[("token", wrong)])).await;
        assert!(reply.status() == 401 && reply.body().contains(why) && !reply.headers().contains_key("set-cookie"));
    }

    hub.restart().await;
    let stale = ask(&hub, &link, &[], None).await;
    assert!(stale.status() == 401 && !stale.headers().contains_key("set-cookie"));
    assert!(!hub.log().contains(&token));
}
