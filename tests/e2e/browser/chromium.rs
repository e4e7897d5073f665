//! Headless Chromium behind chromedriver, both from `PATH`, driven from synchronous tests.

mod input;

use std::{env, os::unix::fs::MetadataExt, path::PathBuf};

use fantoccini::{Client, ClientBuilder, Locator, elements::Element};
use hyper_util::client::legacy::connect::HttpConnector;
use tests::*;

const FLAGS: [&str; 9] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];

pub struct Chromium {
    client: Client,
    /// The session's address at chromedriver.
    session: String,
    _driver: Running,
    /// Chromium's sockets need a shorter path than the sandbox may have.
    _folder: tempfile::TempDir,
}

fn on_path(names: &[&str]) -> PathBuf {
    let folders: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap()).collect();
    let mut places =
        names.iter().flat_map(|name| folders.iter().map(move |folder| folder.join(name)));
    places.find(|path| path.is_file()).unwrap_or_else(|| panic!("{} is not on PATH", names[0]))
}

impl Chromium {
    pub fn start(world: &World) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut command = world.sandbox.command(on_path(&["chromedriver"]));
        let mut driver = command.arg("--port=0").env("TMPDIR", folder.path()).start();
        let port = eventually_some("chromedriver listens", || {
            // It needs one port for both IPv6 and IPv4, and exits if that is free for only one of them.
            if !driver.is_running() {
                eprintln!("chromedriver is started again after: {:?}", driver.output());
                driver = command.start();
            }
            let said = driver.output().stdout;
            Some(said.split_once("successfully on port ")?.1.split_once('.')?.0.to_owned())
        });
        let is_root = folder.path().metadata().unwrap().uid() == 0;
        let flags = Vec::from_iter(FLAGS.into_iter().chain(is_root.then_some("--no-sandbox")));
        let binary = on_path(&["chromium", "chromium-browser", "google-chrome"]);
        let wishes = json!({
            "goog:chromeOptions": { "binary": binary, "args": flags },
            "goog:loggingPrefs": { "browser": "SEVERE" },
        });
        let url = format!("http://127.0.0.1:{port}");
        let mut builder = ClientBuilder::new(HttpConnector::new());
        builder.capabilities(serde_json::from_value(wishes).unwrap());
        let client = block_on(builder.connect(&url)).unwrap();
        let session = format!("{url}/session/{}", block_on(client.session_id()).unwrap().unwrap());
        let chromium = Self { client, session, _driver: driver, _folder: folder };
        chromium.emulate(1280, 800, "light");
        chromium
    }

    /// One of chromedriver's own commands.
    fn command(&self, path: &str, body: Value) -> Value {
        post(&format!("{}/{path}", self.session)).json(&body).call().has_status(200).json()["value"]
            .take()
    }

    pub fn emulate(&self, width: u64, height: u64, scheme: &str) {
        let size =
            json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        let media = json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] });
        for (name, params) in [("setDeviceMetricsOverride", size), ("setEmulatedMedia", media)] {
            self.command(
                "goog/cdp/execute",
                json!({ "cmd": format!("Emulation.{name}"), "params": params }),
            );
        }
    }

    /// Script errors, and breaches of the content security policy, since the last call.
    pub fn errors(&self) -> Vec<Value> {
        let log = self.command("se/log", json!({ "type": "browser" }));
        log.as_array()
            .unwrap()
            .iter()
            .filter(|entry| entry["source"] != "network")
            .cloned()
            .collect()
    }

    pub fn open(&self, url: &str) {
        block_on(self.client.goto(url)).unwrap();
    }

    pub fn evaluate(&self, expression: &str) -> Value {
        block_on(self.client.execute(&format!("return {expression}"), Vec::new())).unwrap()
    }

    #[track_caller]
    pub fn find(&self, selector: &str) -> Element {
        eventually_some(selector, || block_on(self.client.find(Locator::Css(selector))).ok())
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        block_on(self.find(selector).click()).unwrap();
    }

    #[track_caller]
    pub fn type_in(&self, selector: &str, keys: &str) {
        block_on(self.find(selector).send_keys(keys)).unwrap();
    }

    /// Waits until the page shows `text`.
    #[track_caller]
    pub fn shows(&self, text: &str) {
        let visible =
            || block_on(self.client.execute("return document.body.innerText", Vec::new()));
        eventually(text, || visible().is_ok_and(|all| all.as_str().unwrap().contains(text)));
    }

    pub fn screenshot(&self) -> Vec<u8> {
        block_on(self.client.screenshot()).unwrap()
    }
}

impl Drop for Chromium {
    fn drop(&mut self) {
        let _ = block_on(self.client.clone().close());
    }
}
