//! The two addresses of a GitHub.

use url::{Host, Url};

use crate::Error;

pub(crate) struct Site {
    web: Url,
    api: Url,
}

impl Site {
    pub fn new(web: Url, api: Option<Url>) -> Result<Self, Error> {
        check(&web, "VAUBAAN_GITHUB_URL")?;
        let api = api.unwrap_or_else(|| api_of(&web));
        check(&api, "VAUBAAN_GITHUB_API_URL")?;
        Ok(Self { web, api })
    }

    /// Plain HTTP on this machine, as in the demo. A proxy could read the token, and not help.
    pub fn is_local(&self) -> bool {
        self.web.scheme() == "http"
            && self.web.host().is_some_and(|host| match host {
                Host::Domain(name) => name == "localhost",
                Host::Ipv4(ip) => ip.is_loopback(),
                Host::Ipv6(ip) => ip.is_loopback(),
            })
    }

    pub fn web(&self, path: &str) -> Url {
        below(&self.web, path)
    }

    pub fn api(&self, path: &str) -> Url {
        below(&self.api, path)
    }
}

fn below(base: &Url, path: &str) -> Url {
    let mut url = base.clone();
    url.set_path(&format!("{}/{path}", base.path().trim_end_matches('/')));
    url
}

/// The message leaves the address out, since it may hold a password.
fn check(url: &Url, setting: &str) -> Result<(), Error> {
    let bare = url.username().is_empty()
        && url.password().is_none()
        && url.query().is_none()
        && url.fragment().is_none();
    if bare && matches!(url.scheme(), "http" | "https") {
        return Ok(());
    }
    Err(Error::Refused(format!(
        "{setting} must be an http or https address with no user name, password or query. Give \
         the token in VAUBAAN_GITHUB_TOKEN."
    )))
}

fn api_of(web: &Url) -> Url {
    let hosted = web.domain().filter(|host| *host == "github.com" || host.ends_with(".ghe.com"));
    hosted
        .and_then(|host| Url::parse(&format!("{}://api.{host}", web.scheme())).ok())
        .unwrap_or_else(|| below(web, "api/v3"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_api_address_follows_from_the_web_address() {
        for (web, api) in [
            ("https://GitHub.com/", "https://api.github.com/user"),
            ("https://acme.ghe.com", "https://api.acme.ghe.com/user"),
            ("https://notgithub.com", "https://notgithub.com/api/v3/user"),
            ("http://git.example:8080/hub/", "http://git.example:8080/hub/api/v3/user"),
        ] {
            assert_eq!(Site::new(web.parse().unwrap(), None).unwrap().api("user").as_str(), api);
        }
    }

    #[test]
    fn only_plain_http_on_loopback_goes_round_a_proxy() {
        let local = |web: &str| Site::new(web.parse().unwrap(), None).unwrap().is_local();
        assert!(local("http://127.0.0.1:9") && local("http://localhost") && local("http://[::1]"));
        assert!(!local("https://localhost") && !local("http://git.example"));
    }

    #[test]
    fn an_address_with_a_password_is_refused_without_showing_it() {
        for web in ["https://x:hunter2@git.example", "ssh://git.example", "https://a/?hunter2"] {
            let error = Site::new(web.parse().unwrap(), None).err().unwrap().to_string();
            assert!(error.contains("VAUBAAN_GITHUB_URL") && !error.contains("hunter2"));
        }
    }
}
