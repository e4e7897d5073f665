//! A browser that is signed in, and the cookies that say so.

use std::{sync::Arc, time::Duration};

use axum::{
    extract::FromRequestParts,
    http::{HeaderMap, Method, request::Parts},
    response::{IntoResponse, Redirect, Response},
};
use axum_extra::extract::CookieJar;
use serde_json::json;

use super::{Account, Person, Purpose, credential};
use crate::{
    audit::{Actor, Entry},
    error::{Kind, Result},
    gateway::Gateway,
    store::{self, Tx},
    time::Time,
    token,
};

const MAX_NEXT: usize = 2000;

#[derive(Clone, Copy)]
pub(super) enum Cookie {
    Session,
    /// A sign-in that has gone to a provider, and not yet come back.
    Attempt,
    /// Marks a browser that has signed in before. It admits nobody.
    Browser,
}

impl Cookie {
    /// Browsers let no other host, and no plain-HTTP page, set a `__Host-` cookie.
    fn name(self, gateway: &Gateway) -> String {
        let name = match self {
            Self::Session => "session",
            Self::Attempt => "attempt",
            Self::Browser => "browser",
        };
        format!("{}vaubaan_{name}", if is_https(gateway) { "__Host-" } else { "" })
    }

    pub fn read(self, gateway: &Gateway, headers: &HeaderMap) -> Option<String> {
        Some(CookieJar::from_headers(headers).get(&self.name(gateway))?.value().to_owned())
    }

    /// A `Set-Cookie` value. `value` needs no quoting.
    pub fn set(self, gateway: &Gateway, value: &str, lasts: Duration) -> String {
        let (name, seconds) = (self.name(gateway), lasts.as_secs());
        let secure = if is_https(gateway) { "; Secure" } else { "" };
        format!("{name}={value}; Max-Age={seconds}; Path=/; HttpOnly; SameSite=Lax{secure}")
    }

    pub fn clear(self, gateway: &Gateway) -> String {
        self.set(gateway, "", Duration::ZERO)
    }
}

fn is_https(gateway: &Gateway) -> bool {
    gateway.url.starts_with("https:")
}

/// The person whose browser sent the request. A stranger is sent to sign in.
pub(crate) struct Session {
    pub person: Person,
    /// Goes in every form that changes something.
    pub csrf: String,
}

impl Session {
    pub fn check_csrf(&self, sent: &str) -> Result<()> {
        // Comparing digests takes the same time however much of the token is right.
        if token::digest(sent) == token::digest(&self.csrf) {
            return Ok(());
        }
        Err(Kind::Forbidden
            .error("The form is from another sign-in. Load the page again, and retry."))
    }

    /// The request's session, with the id of its credential.
    pub(super) async fn find(
        gateway: &Gateway,
        headers: &HeaderMap,
    ) -> Result<Option<(Self, String)>> {
        let Some(secret) = Cookie::Session.read(gateway, headers) else { return Ok(None) };
        let mut conn = gateway.store.read().await?;
        let found = credential::find(gateway, &mut conn, Purpose::Session, &secret).await?;
        let csrf = token::digest(format!("csrf {secret}"));
        Ok(found.and_then(|(credential, owner)| {
            Some((Self { person: owner.person()?, csrf }, credential.id))
        }))
    }
}

impl FromRequestParts<Arc<Gateway>> for Session {
    type Rejection = Response;

    async fn from_request_parts(
        parts: &mut Parts,
        gateway: &Arc<Gateway>,
    ) -> Result<Self, Response> {
        match Self::find(gateway, &parts.headers).await {
            Ok(Some((session, _))) => Ok(session),
            Ok(None) => {
                let page = parts.uri.path_and_query().filter(|_| parts.method == Method::GET);
                let next = local_path(page.map(|page| page.as_str()));
                Err(Redirect::to(&login_page(&[("next", next)])).into_response())
            }
            Err(error) => Err((error.kind.status(), error.message).into_response()),
        }
    }
}

/// Starts a session, and gives its secret.
pub(super) async fn start(
    gateway: &Gateway,
    tx: &mut Tx,
    owner: &Account,
    through: &str,
) -> Result<String> {
    let ends = Time::now() + gateway.people.session_for;
    let (_, secret) = credential::issue(gateway, tx, owner, Purpose::Session, Some(ends)).await?;
    let detail = json!({ "through": through, "vouched": owner.vouched.as_deref() });
    Entry::new(Actor::Person(&owner.name), "user.signed_in").detail(detail).record(tx).await?;
    Ok(secret)
}

pub(super) async fn end(gateway: &Gateway, headers: &HeaderMap, csrf: &str) -> Result<()> {
    let Some((session, id)) = Session::find(gateway, headers).await? else { return Ok(()) };
    session.check_csrf(csrf)?;
    let mut tx = gateway.store.write().await?;
    store::people::delete_credential(&mut tx, &id).await?;
    Entry::new(session.person.actor(), "user.signed_out").record(&mut tx).await?;
    tx.commit().await
}

pub(super) fn login_page(query: &[(&str, &str)]) -> String {
    format!(
        "/login?{}",
        url::form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish()
    )
}

/// `next` if every browser reads it as a path of this site, or else the front page.
pub(super) fn local_path(next: Option<&str>) -> &str {
    let is_local = |next: &&str| {
        next.starts_with('/')
            && !next.starts_with("//")
            && next.len() <= MAX_NEXT
            && next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\')
    };
    next.filter(is_local).unwrap_or("/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_local_path_is_followed() {
        assert_eq!(local_path(Some("/pushes/1?view=split")), "/pushes/1?view=split");
        for next in [
            "",
            "https://example.com",
            "//example.com",
            "/\\example.com",
            "/\t/example.com",
            "/a\r\nb",
        ] {
            assert_eq!(local_path(Some(next)), "/", "{next:?}");
        }
    }
}
