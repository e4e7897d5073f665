//! The CLI's connection to a gateway's API.

use std::{
    io::{self, IsTerminal},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail};
use console::Term;
use reqwest::{Method, RequestBuilder, Response};
use secrecy::{ExposeSecret, SecretString};
use serde::{Serialize, de::DeserializeOwned};
use url::Url;

use crate::{
    domain::text,
    fronts::api::Problem,
    settings::{self, Values},
};

pub(super) struct Client {
    http: reqwest::Client,
    url: String,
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

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(url::Host::Ipv4(address)) => address.is_loopback(),
        Some(url::Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(url::Host::Domain("localhost")),
    }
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

    fn with_token(values: &Values, url: Url, token: SecretString) -> Result<Self> {
        let http = settings::http_client(values)?.read_timeout(Duration::from_secs(30 * 60));
        let http = match crate::server::local_tls(values, &url)? {
            Some(tls) => http.tls_backend_preconfigured(tls),
            None => http,
        };
        let http = if is_loopback(&url) { http.no_proxy() } else { http };
        Ok(Self { http: http.build()?, url: url.as_str().trim_end_matches('/').to_owned(), token })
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
        request.send().await.map_err(|cause| {
            let cause = anyhow!(cause.without_url()).root_cause().to_string();
            anyhow!("The gateway at {} does not answer ({cause}). Start it with `vaubaan serve`, or set VAUBAAN_URL.", self.url)
        })
    }

    pub async fn successful(&self, response: Response) -> Result<Response> {
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        match response.json::<Problem>().await {
            Ok(problem) => bail!("{}", problem.message),
            Err(_) => bail!(
                "{} answered {status}, and not as a gateway would. Check VAUBAAN_URL.",
                text::plain(&self.url)
            ),
        }
    }

    pub async fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        self.response(request).await?.json().await.context("the gateway's answer cannot be read")
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.send(self.request(Method::GET, path)).await
    }

    pub async fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T> {
        self.send(self.request(Method::POST, path).json(body)).await
    }
}
