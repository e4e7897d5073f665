//! A stand-in with one repository, a working copy of it, and an HTTP client.

use std::{
    fs,
    path::Path,
    process::{Command, Output},
};

use reqwest::{Method, RequestBuilder, header::HeaderMap};
use serde_json::Value;
use tempfile::TempDir;
use test_backend::{Backend, Options};

pub const APP: &str = "acme/app";

pub struct Fixture {
    pub github: Backend,
    pub dir: TempDir,
    /// The first commit, which is `main` on both sides.
    pub root: String,
}

impl Fixture {
    pub fn new() -> Self {
        let github = Backend::start(Options::default()).unwrap();
        github.create_repository(APP, "main").unwrap();
        let mut fixture = Self { github, dir: TempDir::new().unwrap(), root: String::new() };
        fixture.git("init --initial-branch=main");
        fixture.git(&format!(
            "remote add origin {}",
            fixture.github.remote(APP, &fixture.github.token())
        ));
        fixture.root = fixture.commit("README.md", "one\ntwo\n");
        fixture.git("push origin main");
        fixture
    }

    pub fn command(&self, line: &str) -> Command {
        git_command(self.dir.path(), line)
    }

    /// Runs git with the space-separated arguments, and returns what it printed.
    #[track_caller]
    pub fn git(&self, line: &str) -> String {
        succeeded(self.command(line).output().unwrap())
    }

    /// Runs git, which must fail and say each of `words`.
    #[track_caller]
    pub fn git_fails(&self, line: &str, words: &[&str]) {
        let output = self.command(line).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success(), "git {line} succeeded: {said}");
        assert!(
            words.iter().all(|word| said.contains(word)),
            "git {line} did not say {words:?}: {said}"
        );
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.dir.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn commit(&self, path: &str, content: impl AsRef<[u8]>) -> String {
        self.write(path, content);
        self.git("add --all");
        self.git("commit --message=change");
        self.git("rev-parse HEAD")
    }

    pub fn tip(&self, name: &str) -> Option<String> {
        self.github.refs(APP).unwrap().remove(name)
    }

    /// A request with the token that may do everything, to `path` below the repository's API address.
    pub fn api(&self, method: Method, path: &str) -> RequestBuilder {
        request(method, &format!("{}/api/v3/repos/{APP}{path}", self.github.url()))
            .bearer_auth(self.github.token())
    }

    pub fn get(&self, path: &str) -> Answer {
        send(self.api(Method::GET, path))
    }
}

pub fn git_command(dir: &Path, line: &str) -> Command {
    let mut command = Command::new("git");
    command
        .args(line.split(' '))
        .current_dir(dir)
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap());
    command.env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_TERMINAL_PROMPT", "0");
    for role in ["AUTHOR", "COMMITTER"] {
        command
            .env(format!("GIT_{role}_NAME"), "agent")
            .env(format!("GIT_{role}_EMAIL"), "agent@example.com");
    }
    command
}

#[track_caller]
pub fn succeeded(output: Output) -> String {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim().into()
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
    /// Null if the body is not JSON.
    pub json: Value,
}

impl Answer {
    pub fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }

    /// The status, and the error's message.
    pub fn refusal(&self) -> (u16, &str) {
        (self.status, self.json["message"].as_str().unwrap_or(&self.text))
    }
}

pub fn request(method: Method, url: &str) -> RequestBuilder {
    let client = reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .redirect(reqwest::redirect::Policy::none());
    client.user_agent("tests").build().unwrap().request(method, url)
}

pub fn try_send(request: RequestBuilder) -> reqwest::Result<Answer> {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let response = request.send().await?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let text = response.text().await?;
        Ok(Answer { status, headers, json: serde_json::from_str(&text).unwrap_or_default(), text })
    })
}

pub fn send(request: RequestBuilder) -> Answer {
    try_send(request).unwrap()
}

/// The text at `pointer` in each item of a JSON array.
pub fn column<'a>(array: &'a Value, pointer: &str) -> Vec<&'a str> {
    array
        .as_array()
        .unwrap()
        .iter()
        .map(|item| item.pointer(pointer).unwrap().as_str().unwrap())
        .collect()
}

/// A JWT of `app` that ends `seconds` from now.
pub fn jwt(app: &test_backend::App, seconds: i64) -> String {
    signed_jwt(app.id, &app.private_key_pem, seconds)
}

pub fn signed_jwt(app_id: u64, private_key_pem: &str, seconds: i64) -> String {
    let now = jiff::Timestamp::now().as_second();
    let claims =
        serde_json::json!({ "iss": app_id.to_string(), "iat": now - 60, "exp": now + seconds });
    let key = jsonwebtoken::EncodingKey::from_rsa_pem(private_key_pem.as_bytes()).unwrap();
    jsonwebtoken::encode(&jsonwebtoken::Header::new(jsonwebtoken::Algorithm::RS256), &claims, &key)
        .unwrap()
}

/// A request to `path` below `/api/v3`.
pub fn rest(github: &Backend, method: Method, path: &str, token: &str) -> RequestBuilder {
    request(method, &format!("{}/api/v3{path}", github.url())).bearer_auth(token)
}
