//! An operator's way through the console, in a browser.

use serde_json::{Value, json};

use super::browser::{Browser, ENTER, card};
use super::{edit, example_fleet, printed_link};
use crate::rig::{Hub, objects, until};

pub const HOSTILE: &str = r#""'></title></textarea><img src=x onerror=alert(1)><script>alert(2)</script>"#;

#[tokio::test]
async fn an_operator_follows_a_taint_to_its_cause_and_asks_what_if() {
    let fleet = example_fleet();
    let hub = Hub::on_folder(fleet.path()).start().await;
    let browser = Browser::start().await;
    browser.open(&printed_link(&hub).await).await;
    browser.sees(&card("Needs attention"), "ml/training").await;
    assert_eq!(browser.url().await, format!("{}/", hub.url()));
    assert_eq!(browser.evaluate("document.cookie").await, "");

    // The overview shows the taint without being loaded again.
    browser.sees(&card("Latest changes"), "/").await;
    browser.evaluate("window.loadedOnce = true").await;
    let taint = "  hubAcceptsClient: true\n  taints: [{key: fire-drill, effect: NoSelect}]";
    edit(&fleet.path().join("clusters.yaml"), "name: aws-us-east-gpu", "  hubAcceptsClient: true", taint);
    let entry = format!("{}//li[contains(., 'fire-drill') and contains(., 'ml/training')]", card("Latest changes"));
    browser.sees(&entry, "aws-us-east-gpu got the taint fire-drill").await;
    assert_eq!(browser.evaluate("window.loadedOnce").await, true);

    // Other Placements may still be arriving in the entry, so the link is followed by its address.
    let link = format!("document.evaluate(\"{entry}//a[.='ml/training']/@href\", document, null, 2).stringValue");
    browser.open(&format!("{}{}", hub.url(), browser.evaluate(&link).await.as_str().unwrap())).await;
    browser.sees(&card("Cause"), "aws-us-east-gpu got the taint fire-drill").await;
    assert!(!browser.sees(&card("Selected then"), "dc-frankfurt-gpu").await.contains("aws-us-east-gpu"));
    browser.click("//a[.='Earlier']").await;
    browser.sees(&card("Selected then"), "aws-us-east-gpu").await;
    browser.click("//a[.='Now']").await;
    browser.sees(&card("Funnel"), "fire-drill").await;
    browser.click(&format!("({}//*[local-name()='circle'])[last()]", card("Timeline"))).await;
    browser.sees(&card("Cause"), "got the taint fire-drill").await;

    // By keyboard: the search key goes to the question.
    browser.click("//a[.='Now']").await;
    browser.sees(&card("Funnel"), "fire-drill").await;
    browser.press(&format!("/aws-us-east-gpu{ENTER}")).await;
    browser.sees(&card("Why not this cluster?"), "fire-drill").await;
    browser.click(&format!("{}//a", card("Why not this cluster?"))).await;
    browser.sees("//main", "fire-drill:NoSelect").await;
    assert!(!browser.sees(&card("Assignments"), "in all").await.contains("ml/training"));

    browser.click("//nav/a[.='What if']").await;
    browser.type_into("lose", &format!("region=eu-central{ENTER}")).await;
    let lost = browser.sees(&format!("{}//tr[contains(., 'ml/training')]", card("What would move")), "1 → 0").await;
    assert!(lost.contains("dc-frankfurt-gpu"), "{lost}");
    browser.sees(&card("What would move"), "shop/search").await;
    assert!(browser.url().await.ends_with("/what-if?lose=region%3Deu-central"));

    browser.click("//nav/a[.='What if']").await;
    browser.sees(&card("What would move"), "No scenario yet").await;
    let edge_only = objects::placement("platform/ingress", objects::matching(json!({"form": "edge"})));
    browser.type_into("manifest", &edge_only.to_string()).await;
    browser.click("//button[.='Simulate']").await;
    browser.sees(&format!("{}//tr[contains(., 'platform/ingress')]", card("What would move")), "→ 2").await;
    browser.click("//a[.='Link to this result']").await;
    until("the manifest to be in the address", async || browser.url().await.contains("?manifest=")).await;
    browser.sees(&card("What would move"), "→ 2").await;

    browser.click("//button[.='Theme']").await;
    assert_eq!(browser.evaluate("getComputedStyle(document.body).backgroundColor").await, "rgb(14, 17, 22)");
    assert_eq!(browser.complaints().await, [] as [Value; 0]);

    browser.click("//button[.='Sign out']").await;
    browser.sees("//h1", "Sign in").await;
}

#[tokio::test]
async fn hostile_text_stays_text() {
    let fleet = example_fleet();
    // A folder refuses it as a label, which the test on an API server covers. Everything else is free text.
    let claims = json!([{"name": HOSTILE, "value": HOSTILE}, {"name": "motto", "value": HOSTILE}]);
    let status = json!({"clusterClaims": claims, "allocatable": {HOSTILE: "1"}});
    let spec =
        json!({"hubAcceptsClient": true, "taints": [{"key": "odd", "value": HOSTILE, "effect": "PreferNoSelect"}]});
    let cluster = objects::object("ManagedCluster", "odd", json!({"spec": spec, "status": status}));
    let selector = |selector| json!({"predicates": [{"requiredClusterSelector": selector}]});
    let motto = json!({"claimSelector": {"matchExpressions": [{"key": "motto", "operator": "In", "values": ["x"]}]}});
    let cel = json!({"celSelector": {"celExpressions": [HOSTILE]}});
    let placements =
        [objects::placement("platform/motto", selector(motto)), objects::placement("platform/cel", selector(cel))];
    std::fs::write(fleet.path().join("odd.json"), json!([cluster, placements[0], placements[1]]).to_string()).unwrap();
    let hub = Hub::on_folder(fleet.path()).start().await;
    let browser = Browser::start().await;
    browser.open(&printed_link(&hub).await).await;

    let typed = percent_encoding::utf8_percent_encode(HOSTILE, percent_encoding::NON_ALPHANUMERIC);
    for path in [
        "/clusters/odd".into(),
        "/placements/platform/motto?cluster=odd".into(),
        "/placements/platform/cel".into(),
        "/what-if?edit=platform/cel".into(),
        format!("/clusters?colour=capacity&resource={typed}&by={typed}"),
        format!("/clusters/{typed}"),
        format!("/placements?q={typed}"),
        format!("/history?cluster={typed}&since={typed}"),
        format!("/what-if?lose={typed}&manifest={typed}"),
    ] {
        assert_inert(&browser, &format!("{}{path}", hub.url())).await;
    }
    assert_eq!(browser.complaints().await, [] as [Value; 0]);

    // Had any got through, the policy would have stopped it.
    browser.evaluate("document.body.insertAdjacentHTML('beforeend', '<img src=x onerror=\"window.ran = 1\">')").await;
    until("the policy to object", async || !browser.complaints().await.is_empty()).await;
    assert_eq!(browser.evaluate("window.ran").await, Value::Null);
}

/// The page shows [`HOSTILE`] as text, and nothing came of it.
pub async fn assert_inert(browser: &Browser, url: &str) {
    browser.open(url).await;
    let text = "document.body.textContent + [...document.querySelectorAll('input')].map(input => input.value)";
    assert!(browser.evaluate(text).await.as_str().unwrap().contains("<script>alert(2)</script>"), "{url}");
    assert_eq!(browser.evaluate("document.querySelectorAll('body script, main img, [onerror]').length").await, 0);
    assert!(browser.call("/alert/text", Value::Null).await.is_err(), "{url}");
}
