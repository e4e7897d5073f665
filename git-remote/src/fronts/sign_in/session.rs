//! A browser that is signed in, and the cookies that say so.

use std::time::Duration;

use axum::http::HeaderMap;
use axum_extra::extract::{
    CookieJar,
    cookie::{Cookie, SameSite},
};

use super::SignIn;
use crate::domain::{Person, Result, form::Seal, token};

const MAX_NEXT: usize = 2000;

#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(super) enum CookieKind {
    Session,
    /// A sign-in that has gone to a provider, and not yet come back.
    Attempt,
    /// Marks a browser that has signed in before. It admits nobody.
    Browser,
    /// The page that a sign-in link leads to.
    Next,
}

impl SignIn {
    /// Browsers let no other host, and no plain-HTTP page, set a `__Host-` cookie.
    fn cookie_name(&self, kind: CookieKind) -> String {
        format!("{}vaubaan_{kind}", if self.urls.is_https() { "__Host-" } else { "" })
    }

    pub(super) fn read_cookie(&self, kind: CookieKind, headers: &HeaderMap) -> Option<String> {
        Some(CookieJar::from_headers(headers).get(&self.cookie_name(kind))?.value().to_owned())
    }

    /// A cookie that lasts no time removes the browser's.
    pub(super) fn cookie(
        &self,
        kind: CookieKind,
        value: String,
        lasts: Duration,
    ) -> Cookie<'static> {
        let cookie = Cookie::build((self.cookie_name(kind), value))
            .max_age(lasts.try_into().unwrap_or_default());
        cookie
            .path("/")
            .http_only(true)
            .same_site(SameSite::Lax)
            .secure(self.urls.is_https())
            .build()
    }

    pub(in crate::fronts) async fn session(&self, headers: &HeaderMap) -> Result<Option<Session>> {
        let Some(secret) = self.read_cookie(CookieKind::Session, headers) else { return Ok(None) };
        let csrf = token::digest(format!("csrf {secret}"));
        let key = token::digest(format!("key {secret}"));
        Ok(self.people.of_session(&secret).await?.map(|person| Session { person, csrf, key }))
    }
}

/// The person whose browser sent the request.
#[derive(Clone)]
pub(crate) struct Session {
    pub person: Person,
    /// Goes in every form that changes something.
    pub csrf: String,
    /// Comes from the session's cookie, and is in no page or table.
    key: String,
}

impl Session {
    /// The seal for the value with this name. Only this session's browser can make it again.
    pub fn seal(&self, name: &str) -> Seal {
        Seal::new(format!("{} {name}", self.key))
    }
}

pub(crate) fn login_page(query: &[(&str, &str)]) -> String {
    format!(
        "/login?{}",
        url::form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish()
    )
}

/// `next` if every browser reads it as a path of this site, or else the front page.
pub(crate) fn local_path(next: Option<&str>) -> &str {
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
