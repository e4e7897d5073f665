//! The CLI's connection to a gateway's API.

mod failure;
mod trust;

use std::{
    io::{self, IsTerminal},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail};
use console::Term;
use hyper_util::client::proxy::matcher::Matcher;
use reqwest::{Method, RequestBuilder, Response};
use secrecy::{ExposeSecret, SecretString};
use serde::{Serialize, de::DeserializeOwned};
use url::Url;

use crate::{
    domain::is_loopback,
    fronts::api::{Problem, idempotency},
    settings::{self, Values},
};

pub(super) use failure::Misconfigured;

pub(super) struct Client {
    http: reqwest::Client,
    url: String,
    /// The proxy that requests go through, if any.
    proxy: Option<String>,
    token: SecretString,
}

/// The gateway that the settings name, or else the one that last served the local data folder.
pub(super) fn gateway_url(values: &Values) -> Result<Url> {
    if let Some(url) = settings::web_url(values, &settings::URL)? {
        return Ok(url);
    }
    let data_dir = settings::data_dir(values)?;
    let local = data_dir.gateway_url()?.with_context(|| {
        format!(
            "No gateway has run with the data folder {}. Start one with `vaubaan serve`, or set VAUBAAN_URL.",
            data_dir.path().display()
        )
    })?;
    Ok(local.parse()?)
}

fn proxy_for(url: &Url) -> Option<String> {
    let proxy = Matcher::from_system().intercept(&url.as_str().parse().ok()?)?;
    Some(proxy.uri().to_string())
}

/// The data folder's own token goes only to this machine, or to the gateway of that folder.
fn token(values: &Values, url: &Url) -> Result<Option<SecretString>> {
    if let Some(token) = values.secret(&settings::TOKEN)?.or(values.secret(&settings::ADMIN_TOKEN)?)
    {
        return Ok(Some(token));
    }
    let data_dir = settings::data_dir(values)?;
    let is_local = is_loopback(url)
        || data_dir.gateway_url()?.is_some_and(|local| local.parse().as_ref() == Ok(url));
    if is_local { data_dir.admin_token() } else { Ok(None) }
}

pub(super) fn mission_key() -> Option<SecretString> {
    let key = std::env::var("VAUBAAN_KEY").ok()?;
    (!key.trim().is_empty()).then(|| key.trim().into())
}

/// Reads a token from the terminal, which does not show it.
fn ask_for_token(url: &Url) -> Result<SecretString> {
    let (terminal, mut typed) = (Term::stderr(), String::new());
    if io::stdin().is_terminal() && terminal.is_term() {
        terminal.write_str(&format!("Your API token for {url} (not shown): "))?;
        typed = terminal.read_secure_line().context("cannot read the token")?;
    }
    if typed.trim().is_empty() {
        bail!(
            "There is no API token. Set VAUBAAN_TOKEN to yours, or run this in a terminal and paste the token there. \
             An admin can issue one: vaubaan user token issue NAME"
        );
    }
    Ok(typed.trim().into())
}

impl Client {
    pub fn new(values: &Values) -> Result<Self> {
        let url = gateway_url(values)?;
        let token = token(values, &url)?
            .context("There is no API token. Set VAUBAAN_TOKEN to yours, or to the admin token.")?;
        Self::with_token(values, url, token)
    }

    /// A client for someone who may have no settings yet. It asks for the token that it lacks.
    pub fn for_login(values: &Values) -> Result<Self> {
        let url = gateway_url(values).context(
            "The gateway's address is needed, as in `vaubaan login --url https://git.example.com`",
        )?;
        let token = token(values, &url)?.map_or_else(|| ask_for_token(&url), Ok)?;
        Self::with_token(values, url, token)
    }

    /// A client for the MCP tools, with a mission's key.
    pub fn for_agent(values: &Values, key: SecretString) -> Result<Self> {
        Self::with_token(values, gateway_url(values)?, key)
    }

    pub fn mcp(&self) -> RequestBuilder {
        let request = self.http.post(format!("{}/mcp", self.url));
        let request = request.header("accept", "application/json, text/event-stream");
        request.bearer_auth(self.token.expose_secret())
    }

    /// A client that falls back on the mission's key in `VAUBAAN_KEY` if there is no API token.
    pub fn for_finish(values: &Values) -> Result<Self> {
        let url = gateway_url(values)?;
        match (token(values, &url)?, mission_key()) {
            (None, Some(key)) => Self::with_token(values, url, key),
            _ => Self::new(values),
        }
    }

    pub fn with_token(values: &Values, url: Url, token: SecretString) -> Result<Self> {
        let http = settings::http_client_trusting(&trust::of_gateway(values, &url)?)?
            .read_timeout(Duration::from_secs(30 * 60));
        let (http, proxy) =
            if is_loopback(&url) { (http.no_proxy(), None) } else { (http, proxy_for(&url)) };
        let url = url.as_str().trim_end_matches('/').to_owned();
        Ok(Self { http: http.build()?, url, proxy, token })
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http
            .request(method, format!("{}/api/v1{path}", self.url))
            .bearer_auth(self.token.expose_secret())
    }

    /// A successful response, or the gateway's own sentence about why not.
    pub async fn response(&self, request: RequestBuilder) -> Result<Response> {
        self.successful(self.any_response(request).await?).await
    }

    /// A response of any status, or why none came.
    pub async fn any_response(&self, request: RequestBuilder) -> Result<Response> {
        let why = |error| failure::unanswered(&error, &self.url, self.proxy.as_deref());
        request.send().await.map_err(why)
    }

    pub async fn successful(&self, response: Response) -> Result<Response> {
        if response.status().is_success() {
            return Ok(response);
        }
        let foreign = failure::foreign(&response, &self.url);
        bail!(response.json::<Problem>().await.map_or(foreign, |problem| problem.message))
    }

    pub async fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        self.read(self.any_response(request).await?).await
    }

    /// The data in a successful response.
    pub async fn read<T: DeserializeOwned>(&self, response: Response) -> Result<T> {
        let response = self.successful(response).await?;
        let foreign = failure::foreign(&response, &self.url);
        let body = response.bytes().await;
        let body = body.map_err(|error| anyhow!(failure::broken_off(&error, &self.url)))?;
        serde_json::from_slice(&body).map_err(|why| match why.is_data() {
            true => anyhow!(
                "The gateway's answer cannot be read ({why}). Use the gateway's version of vaubaan."
            ),
            false => anyhow!(foreign),
        })
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.send(self.request(Method::GET, path)).await
    }

    /// A POST that happens once for its `Idempotency-Key`, if it has one.
    pub fn post_once(
        &self,
        path: &str,
        key: Option<&str>,
        body: &impl Serialize,
    ) -> RequestBuilder {
        let request = self.request(Method::POST, path).json(body);
        key.into_iter().fold(request, |request, key| request.header(idempotency::HEADER, key))
    }

    pub async fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T> {
        self.send(self.request(Method::POST, path).json(body)).await
    }
}
