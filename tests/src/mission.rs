//! A mission, as its agent knows it.

use reqwest::{Method, RequestBuilder};

use crate::{Call, Gateway, REPOSITORY, RawPush, Response, request};

/// A mission and one of its keys.
#[derive(Clone, Debug)]
pub struct Mission {
    /// Its name.
    pub name: String,
    /// The key that the methods here use.
    pub key: String,
    /// The git URLs that `mission create` printed, without credentials.
    pub remotes: Vec<String>,
    gateway_url: String,
}

impl Mission {
    /// Runs `mission create NAME` with `args`.
    #[track_caller]
    pub(crate) fn create(gateway: &Gateway, name: &str, args: &[&str]) -> Self {
        let created = gateway.cli_json(&[&["mission", "create", name], args].concat());
        let text = |value: &serde_json::Value| {
            value.as_str().expect("name, key and remotes are text").to_string()
        };
        let remotes =
            created["remotes"].as_array().expect("remotes is an array").iter().map(text).collect();
        Self {
            name: text(&created["name"]),
            key: text(&created["key"]),
            remotes,
            gateway_url: gateway.url(),
        }
    }

    /// The same mission with another key.
    pub fn with_key(&self, key: &str) -> Self {
        Self { key: key.into(), ..self.clone() }
    }

    /// The same mission through another replica.
    pub fn through(&self, gateway: &Gateway) -> Self {
        Self { gateway_url: gateway.url(), ..self.clone() }
    }

    /// The gateway's git URL for `acme/app`, with the key in it.
    pub fn remote(&self) -> String {
        self.remote_for(REPOSITORY)
    }

    /// The gateway's git URL for any repository, with the key in it.
    pub fn remote_for(&self, repository: &str) -> String {
        format!(
            "{}/git/{repository}.git",
            self.gateway_url.replacen("://", &format!("://agent:{}@", self.key), 1)
        )
    }

    /// A request with the key, to a path below `acme/app`'s git URL, such as `/info/refs?service=git-upload-pack`.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let url = format!("{}/git/{REPOSITORY}.git{path}", self.gateway_url);
        request(method, &url).basic_auth("agent", Some(&self.key))
    }

    /// A POST to `git-upload-pack` or `git-receive-pack`, with its content type.
    pub fn rpc(&self, service: &str, body: impl Into<Vec<u8>>) -> RequestBuilder {
        let request = self.request(Method::POST, &format!("/{service}"));
        request.header("content-type", format!("application/x-{service}-request")).body(body.into())
    }

    /// Sends a push that was put together by hand.
    #[track_caller]
    pub fn raw_push(&self, push: &RawPush) -> Response {
        self.rpc("git-receive-pack", push.to_bytes()).call()
    }
}
