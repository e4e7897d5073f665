//! Signing people in to the console with their GitHub account.

use std::{sync::Arc, time::Duration};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use sha2::{Digest, Sha256};
use url::Url;

use crate::http::{BaseUrls, Call, Credential, Failure, Http, printable};
use crate::name::is_name;
use crate::{Error, ForgeKind};

/// How long a call keeps retrying. It is short, because a person is waiting at the browser.
const PATIENCE: Duration = Duration::from_secs(5);

/// An OAuth app, or a GitHub App's client credentials.
#[derive(Clone, Debug)]
pub struct SignInConfig {
    /// GitHub's web address.
    pub url: Url,
    /// The REST API's address. If `None`, it is derived from `url`.
    pub api_url: Option<Url>,
    /// The app's client id.
    pub client_id: String,
    /// The app's client secret.
    pub client_secret: SecretString,
    /// Certificates to trust beside the system's.
    pub extra_roots_pem: Option<Vec<u8>>,
}

/// GitHub's OAuth web flow, with PKCE. Cheap to clone.
#[derive(Clone)]
pub struct SignIn(Arc<OAuthApp>);

struct OAuthApp {
    urls: BaseUrls,
    http: Http,
    id: String,
    secret: SecretString,
}

/// A person who has signed in at GitHub.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct SignedIn {
    /// The account's id. Unlike a login, an id never changes or passes to another account.
    pub id: u64,
    /// The account's current login.
    pub login: String,
    /// Of the teams given to [`SignIn::finish`], those in which the person is an active member.
    #[serde(skip)]
    pub teams: Vec<String>,
}

#[derive(Deserialize)]
struct TokenAnswer {
    access_token: Option<String>,
    error: Option<String>,
    error_description: Option<String>,
}

#[derive(Deserialize)]
struct Membership {
    state: String,
}

impl SignIn {
    /// Checks the settings. Sends nothing.
    pub fn new(config: SignInConfig) -> Result<Self, Error> {
        let urls = BaseUrls::new(ForgeKind::GitHub, config.url, config.api_url)?;
        Ok(Self(Arc::new(OAuthApp {
            http: Http::new(&urls, config.extra_roots_pem.as_deref(), PATIENCE)?,
            urls,
            id: config.client_id.trim().to_owned(),
            secret: config.client_secret.expose_secret().trim().into(),
        })))
    }

    /// Where to send the browser. `state` and `verifier` are fresh random strings that the caller
    /// keeps until GitHub redirects the browser back; `verifier` has 43 to 128 URL-safe characters.
    pub fn authorize_url(&self, redirect_uri: &str, state: &str, verifier: &str) -> Url {
        let mut url = self.0.urls.web("login/oauth/authorize");
        url.query_pairs_mut().extend_pairs([
            ("client_id", self.0.id.as_str()),
            ("redirect_uri", redirect_uri),
            ("scope", "read:org"),
            ("state", state),
            ("code_challenge", &URL_SAFE_NO_PAD.encode(Sha256::digest(verifier))),
            ("code_challenge_method", "S256"),
        ]);
        url
    }

    /// Exchanges the code for the person's identity, and checks their membership of `teams`, each
    /// written `org/team`. The person's access token is used only for these requests, and is not
    /// kept.
    pub async fn finish(
        &self,
        redirect_uri: &str,
        code: &str,
        verifier: &str,
        teams: &[String],
    ) -> Result<SignedIn, Error> {
        let token = Some(self.exchange(redirect_uri, code, verifier).await?);
        let answer = self.0.http.read(&Call::rest(self.0.urls.api("user")), &token).await;
        let mut person: SignedIn = answer.map_err(|failure| self.explain(failure))?.json()?;
        if !is_name(&person.login) {
            return Err(Error::unreadable(ForgeKind::GitHub, "a bad login"));
        }
        for team in teams {
            if self.is_member(&token, team, &person.login).await? {
                person.teams.push(team.clone());
            }
        }
        Ok(person)
    }

    async fn exchange(
        &self,
        redirect_uri: &str,
        code: &str,
        verifier: &str,
    ) -> Result<Credential, Error> {
        let OAuthApp { urls, http, id, secret } = &*self.0;
        let form = url::form_urlencoded::Serializer::new(String::new())
            .append_pair("client_id", id)
            .append_pair("client_secret", secret.expose_secret())
            .append_pair("redirect_uri", redirect_uri)
            .append_pair("code", code)
            .append_pair("code_verifier", verifier)
            .finish();
        let call = Call::rest(urls.web("login/oauth/access_token"))
            .header("accept", "application/json")
            .post("application/x-www-form-urlencoded", form);
        let answer = http.read(&call, &None).await;
        let answer: TokenAnswer = answer.map_err(|failure| self.explain(failure))?.json()?;
        match answer.access_token {
            Some(token) => Credential::new(&token.into()),
            None => {
                let why = answer.error_description.or(answer.error).unwrap_or_default();
                Err(Error::Refused(self.refusal(&why)))
            }
        }
    }

    async fn is_member(
        &self,
        token: &Option<Credential>,
        team: &str,
        login: &str,
    ) -> Result<bool, Error> {
        let parts = team.trim().split_once('/').filter(|(org, slug)| is_name(org) && is_name(slug));
        let (org, slug) = parts.ok_or_else(|| {
            Error::Refused(format!(
                "{team:?} is not a GitHub team. The gateway's operator must write it as ORG/TEAM, \
                 with the name in the team's address."
            ))
        })?;
        let team = format!("{org}/teams/{slug}").to_ascii_lowercase();
        let call = Call::rest(self.0.urls.api(&format!("orgs/{team}/memberships/{login}")));
        match self.0.http.read(&call, token).await {
            Ok(answer) => Ok(answer.json::<Membership>()?.state == "active"),
            Err(Failure::Rejected(rejection)) if rejection.status == 404 => Ok(false),
            Err(failure) => Err(self.explain(failure)),
        }
    }

    fn explain(&self, failure: Failure) -> Error {
        failure.into_error(|rejection| self.refusal(&rejection.to_string()))
    }

    fn refusal(&self, why: &str) -> String {
        let why = printable(&why.replace(self.0.secret.expose_secret(), "[credential]"));
        format!(
            "GitHub refused the sign-in ({why}). Sign in again; if it persists, the gateway's \
             operator should check the OAuth app's settings."
        )
    }
}
