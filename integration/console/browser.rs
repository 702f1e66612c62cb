//! Headless Chromium, driven through chromedriver.

use std::env;
use std::net::SocketAddr;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::net::TcpStream;

use super::web;
use crate::rig::{Process, eventually, free_address, scratch, until};

/// With a pipe, the browser ends when its driver does. The rest keep it off the network.
const FLAGS: [&str; 10] = [
    "--headless",
    "--remote-debugging-pipe",
    "--window-size=1400,1000",
    "--disable-dev-shm-usage",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
];
const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";
pub const ENTER: &str = "\u{e007}";

/// The program that `variable` names, or else the first of `names` on the PATH.
fn locate(variable: &str, names: &[&str]) -> PathBuf {
    let path = env::var_os("PATH").unwrap_or_default();
    let mut candidates = names.iter().flat_map(|name| env::split_paths(&path).map(move |folder| folder.join(name)));
    let found = env::var_os(variable).map(PathBuf::from).or_else(|| candidates.find(|file| file.is_file()));
    found.unwrap_or_else(|| panic!("{} is not on the PATH: run scripts/test, or name it in {variable}", names[0]))
}

pub struct Browser {
    address: SocketAddr,
    session: String,
    _driver: Process,
    _folder: TempDir,
}

impl Browser {
    pub async fn start() -> Self {
        let (folder, address) = (scratch(), free_address());
        let mut command = Command::new(locate("PLACEMENT_HUB_TEST_CHROMEDRIVER", &["chromedriver"]));
        command.arg(format!("--port={}", address.port())).env("TMPDIR", folder.path());
        let mut driver = Process::spawn(&mut command, folder.path().join("chromedriver.log"));
        until("chromedriver to listen", async || {
            driver.assert_running();
            TcpStream::connect(address).await.is_ok()
        })
        .await;
        let mut flags = FLAGS.map(String::from).to_vec();
        flags.push(format!("--user-data-dir={}", folder.path().join("profile").display()));
        // Chromium does not start as root with its sandbox.
        if folder.path().metadata().unwrap().uid() == 0 {
            flags.push("--no-sandbox".into());
        }
        let binary = locate("PLACEMENT_HUB_TEST_CHROMIUM", &["chromium", "chromium-browser", "google-chrome"]);
        let wanted = json!({
            "acceptInsecureCerts": true,
            "unhandledPromptBehavior": "ignore",
            "goog:chromeOptions": {"binary": binary, "args": flags},
            "goog:loggingPrefs": {"browser": "ALL"},
        });
        let mut browser = Self { address, session: "/session".into(), _driver: driver, _folder: folder };
        let session = browser.call("", json!({"capabilities": {"alwaysMatch": wanted}})).await.unwrap();
        browser.session = format!("/session/{}", session["sessionId"].as_str().unwrap());
        browser
    }

    /// A GET if `body` is null.
    pub async fn call(&self, path: &str, body: Value) -> Result<Value, Value> {
        let (method, body) = if body.is_null() { ("GET", String::new()) } else { ("POST", body.to_string()) };
        let request = web::request(self.address, method, &format!("{}{path}", self.session), &[], &body);
        let reply = web::exchange(TcpStream::connect(self.address).await.unwrap(), request).await;
        let value = serde_json::from_str::<Value>(reply.body()).unwrap()["value"].take();
        if reply.status().is_success() { Ok(value) } else { Err(value) }
    }

    pub async fn open(&self, url: &str) {
        self.call("/url", json!({"url": url})).await.unwrap();
    }

    /// The value of a JavaScript expression.
    pub async fn evaluate(&self, expression: &str) -> Value {
        let script = json!({"script": format!("return {expression}"), "args": []});
        eventually(expression, async || self.call("/execute/sync", script.clone()).await.ok()).await
    }

    pub async fn url(&self) -> String {
        self.evaluate("location.href").await.as_str().unwrap().into()
    }

    /// Finds the element anew on each try, since the page is live.
    async fn on(&self, xpath: &str, action: &str, body: Value) -> Result<Value, Value> {
        let element = self.call("/element", json!({"using": "xpath", "value": xpath})).await?;
        self.call(&format!("/element/{}/{action}", element[ELEMENT].as_str().unwrap()), body).await
    }

    pub async fn click(&self, xpath: &str) {
        until(&format!("{xpath} to take a click"), async || self.on(xpath, "click", json!({})).await.is_ok()).await;
    }

    pub async fn type_into(&self, field: &str, text: &str) {
        let xpath = format!("//*[@name='{field}' and not(@type='hidden')]");
        until(&format!("{field} to take text"), async || self.on(&xpath, "value", json!({"text": text})).await.is_ok())
            .await;
    }

    /// Presses each key, wherever the focus is.
    pub async fn press(&self, keys: &str) {
        let strokes = keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key})));
        let keyboard = json!({"type": "key", "id": "keyboard", "actions": strokes.collect::<Vec<_>>()});
        self.call("/actions", json!({"actions": [keyboard]})).await.unwrap();
    }

    /// Waits until the element shows `text`, and gives all that it shows.
    pub async fn sees(&self, xpath: &str, text: &str) -> String {
        eventually(&format!("{xpath} to show {text:?}"), async || {
            let shown = self.on(xpath, "text", Value::Null).await.ok()?;
            shown.as_str().filter(|shown| shown.contains(text)).map(String::from)
        })
        .await
    }

    /// Errors of scripts, and breaches of the content security policy, since the last call.
    pub async fn complaints(&self) -> Vec<Value> {
        let log = self.call("/se/log", json!({"type": "browser"})).await.unwrap();
        let entries = log.as_array().unwrap().iter();
        entries.filter(|entry| entry["level"] == "SEVERE" && entry["source"] != "network").cloned().collect()
    }
}

/// The XPath of the card with this title.
pub fn card(title: &str) -> String {
    format!("//section[@aria-label='{title}']")
}
