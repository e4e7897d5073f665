//! The base URLs of a forge: one for the web and git, and one for the REST API.

use url::{Host, Url};

use crate::{Error, ForgeKind};

pub(crate) struct BaseUrls {
    pub forge: ForgeKind,
    web: Url,
    api: Url,
}

impl BaseUrls {
    pub fn new(forge: ForgeKind, web: Url, api: Option<Url>) -> Result<Self, Error> {
        check(&web, "VAUBAAN_GITHUB_URL")?;
        let api = api.unwrap_or_else(|| (forge.traits().api_url)(&web));
        check(&api, "VAUBAAN_GITHUB_API_URL")?;
        Ok(Self { forge, web, api })
    }

    /// Whether the host is on this machine and speaks plain HTTP, as in the demo. Such requests
    /// bypass any proxy, which could read the token and could not reach the host.
    pub fn is_local(&self) -> bool {
        self.web.scheme() == "http"
            && self.web.host().is_some_and(|host| match host {
                Host::Domain(name) => name == "localhost",
                Host::Ipv4(ip) => ip.is_loopback(),
                Host::Ipv6(ip) => ip.is_loopback(),
            })
    }

    pub fn web(&self, path: &str) -> Url {
        join_path(&self.web, path)
    }

    pub fn api(&self, path: &str) -> Url {
        join_path(&self.api, path)
    }
}

pub(crate) fn join_path(base: &Url, path: &str) -> Url {
    let mut url = base.clone();
    url.set_path(&format!("{}/{path}", base.path().trim_end_matches('/')));
    url
}

/// Checks a configured URL. The error message leaves the URL out, because it may hold a password.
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

#[cfg(test)]
mod tests {
    use super::*;

    fn of_github(web: &str) -> Result<BaseUrls, Error> {
        BaseUrls::new(ForgeKind::GitHub, web.parse().unwrap(), None)
    }

    #[test]
    fn the_api_address_follows_from_the_web_address() {
        for (web, api) in [
            ("https://GitHub.com/", "https://api.github.com/user"),
            ("https://acme.ghe.com", "https://api.acme.ghe.com/user"),
            ("https://notgithub.com", "https://notgithub.com/api/v3/user"),
            ("http://git.example:8080/hub/", "http://git.example:8080/hub/api/v3/user"),
        ] {
            assert_eq!(of_github(web).unwrap().api("user").as_str(), api);
        }
        let gitea =
            BaseUrls::new(ForgeKind::Gitea, "https://git.example/tea".parse().unwrap(), None);
        assert_eq!(gitea.unwrap().api("user").as_str(), "https://git.example/tea/api/v1/user");
    }

    #[test]
    fn only_plain_http_on_loopback_goes_round_a_proxy() {
        let local = |web: &str| of_github(web).unwrap().is_local();
        assert!(local("http://127.0.0.1:9") && local("http://localhost") && local("http://[::1]"));
        assert!(!local("https://localhost") && !local("http://git.example"));
    }

    #[test]
    fn an_address_with_a_password_is_refused_without_showing_it() {
        for web in ["https://x:hunter2@git.example", "ssh://git.example", "https://a/?hunter2"] {
            let error = of_github(web).err().unwrap().to_string();
            assert!(error.contains("VAUBAAN_GITHUB_URL") && !error.contains("hunter2"));
        }
    }
}
