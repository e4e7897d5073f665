//! A repository as people type it: `OWNER/REPO`, or any address that git takes for it.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use url::Url;

use super::{Kind, NamePart, RepoName, Result, text};

/// Many times the longest host name with the longest repository name.
const LONGEST: usize = 2000;

/// In lower case, and without the user name or password that it was typed with. The name may have wildcards.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct RepoAddress {
    /// All that precedes the owner, with a final slash. `None` for a bare name.
    place: Option<Box<Url>>,
    /// `owner/repo`, without `.git`.
    name: String,
}

impl RepoAddress {
    pub fn has_host(&self) -> bool {
        self.place.is_some()
    }

    fn parse(typed: &str) -> Option<Self> {
        let lower = typed.trim().to_ascii_lowercase();
        let (server, path) = split(&lower).filter(|_| lower.len() <= LONGEST)?;
        let mut segments = Vec::from_iter(path.split('/').filter(|it| !it.is_empty()));
        segments.pop_if(|last| *last == ".git");
        let (repo, owner) = (segments.pop()?, segments.pop()?);
        let folders = String::from_iter(segments.iter().map(|folder| format!("{folder}/")));
        let place = match server {
            None if folders.is_empty() => None,
            None if segments[0].contains('.') => Some(format!("https://{folders}")),
            None => return None,
            Some((scheme, authority)) => Some(format!("{scheme}://{authority}/{folders}")),
        };
        let place = place.map(|url| Url::parse(&url).map(Box::new)).transpose().ok()?;
        let name = format!("{owner}/{repo}");
        // With its wildcards filled in, it must be a name.
        name.replace(['*', '?'], "x").parse::<RepoName>().ok()?;
        Some(Self { place, name: name.strip_suffix(".git").unwrap_or(&name).to_owned() })
    }
}

/// The scheme and the host with its port, if there are any, and the path. All but HTTP counts as `ssh`.
fn split(address: &str) -> Option<(Option<(&str, &str)>, &str)> {
    let (scheme, authority, path) = match (address.split_once("://"), address.split('/').next()?) {
        (Some((scheme, rest)), _) => {
            let (authority, path) = rest.split_once('/')?;
            match scheme.strip_prefix("git+").unwrap_or(scheme) {
                scheme @ ("http" | "https") => (scheme, authority, without_query(path)),
                "ssh" | "ssh+git" | "git" => ("ssh", authority, path),
                _ => return None,
            }
        }
        (None, start) => match start.rfind(':') {
            Some(colon) => ("ssh", &address[..colon], &address[colon + 1..]),
            None => return Some((None, address)),
        },
    };
    let host = authority.rsplit('@').next().filter(|host| !host.is_empty())?;
    Some((Some((scheme, host)), path))
}

/// Drops what a browser adds, such as `?tab=readme#usage`. Any other `?` is a wildcard.
fn without_query(path: &str) -> &str {
    let path = path.split_once('#').map_or(path, |(path, _)| path);
    path.rsplit_once('?').filter(|(_, query)| query.contains('=')).map_or(path, |(path, _)| path)
}

impl FromStr for RepoAddress {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        Self::parse(typed).ok_or_else(|| {
            // What precedes an `@` may be a password.
            let shown = text::cut(typed.rsplit('@').next().unwrap_or_default(), 200);
            format!(
                "{shown:?} is not a repository. Write OWNER/REPO, like acme/app, or its address, like \
                 https://github.com/acme/app."
            )
        })
    }
}

impl fmt::Display for RepoAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.place.as_deref().map_or("", Url::as_str), self.name)
    }
}

impl TryFrom<String> for RepoAddress {
    type Error = String;

    fn try_from(typed: String) -> Result<Self, String> {
        typed.parse()
    }
}

impl From<RepoAddress> for String {
    fn from(address: RepoAddress) -> Self {
        address.to_string()
    }
}

/// What people type to find a repository.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged, try_from = "String")]
pub(crate) enum RepoPart {
    Address(RepoAddress),
    Part(NamePart),
}

impl FromStr for RepoPart {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        match RepoAddress::parse(typed) {
            Some(address) if address.has_host() => Ok(Self::Address(address)),
            Some(bare) => bare.name.parse().map(Self::Part),
            None if typed.contains(':') => typed.parse().map(Self::Address),
            None => typed.parse().map(Self::Part),
        }
    }
}

impl TryFrom<String> for RepoPart {
    type Error = String;

    fn try_from(typed: String) -> Result<Self, String> {
        typed.parse()
    }
}

/// The hosts at which an address means one of the upstream's repositories.
#[derive(Clone)]
pub(crate) struct Hosts {
    upstream: Url,
    /// The folder of the gateway's own remotes.
    gateway: Option<Url>,
}

impl Hosts {
    pub fn new(upstream: Url, gateway: Option<&Url>) -> Self {
        Self { upstream, gateway: gateway.and_then(|url| url.join("/git/").ok()) }
    }

    /// `owner/repo`, which may have wildcards.
    fn pattern<'a>(&self, address: &'a RepoAddress) -> Result<&'a str> {
        let is_ours = |place: &Url| match place.scheme() {
            // SSH has a port and folders of its own.
            "ssh" => host(place) == host(&self.upstream) && place.path() == "/",
            _ => self.gateway.iter().chain([&self.upstream]).any(|ours| is_same_site(place, ours)),
        };
        if address.place.as_deref().is_none_or(is_ours) {
            return Ok(&address.name);
        }
        Err(Kind::Invalid.error(format!(
            "{address} is not a repository at {upstream}, the only host that this gateway stands in for. \
             Write OWNER/REPO, or {upstream}/OWNER/REPO with nothing after it.",
            upstream = self.upstream.as_str().trim_end_matches('/')
        )))
    }

    /// Each item of a list that may have wildcards, as `owner/repo`.
    pub fn patterns(&self, typed: &[String]) -> Result<Vec<String>> {
        typed.iter().map(|typed| Ok(self.pattern(&parsed(typed)?)?.to_owned())).collect()
    }

    pub fn name(&self, address: &RepoAddress) -> Result<RepoName> {
        parsed(self.pattern(address)?)
    }

    pub fn name_in(&self, typed: &str) -> Result<RepoName> {
        self.name(&parsed(typed)?)
    }

    /// For a filter by one repository.
    pub fn filter(&self, address: Option<RepoAddress>) -> Result<Option<RepoName>> {
        address.map(|address| self.name(&address)).transpose()
    }

    /// For a filter by part of a name. An address stands only for its own repository.
    pub fn filter_part(&self, typed: Option<RepoPart>) -> Result<Option<NamePart>> {
        Ok(match typed {
            Some(RepoPart::Address(address)) => Some(NamePart::whole(&self.name(&address)?)),
            Some(RepoPart::Part(part)) => Some(part),
            None => None,
        })
    }
}

fn parsed<T: FromStr<Err = String>>(typed: &str) -> Result<T> {
    typed.parse().map_err(|why: String| Kind::Invalid.error(why))
}

/// A URL's host, with github.com's other names taken for it.
pub(crate) fn host(url: &Url) -> &str {
    match url.host_str().unwrap_or_default().trim_end_matches('.') {
        "www.github.com" | "ssh.github.com" => "github.com",
        host => host,
    }
}

/// `http` and `https` are alike, each with its usual port.
fn is_same_site(one: &Url, other: &Url) -> bool {
    let folder = |url: &Url| url.path().trim_end_matches('/').to_ascii_lowercase();
    (host(one), one.port(), folder(one)) == (host(other), other.port(), folder(other))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hosts(upstream: &str) -> Hosts {
        Hosts::new(upstream.parse().unwrap(), Some(&"https://gateway.test:8417".parse().unwrap()))
    }

    #[test]
    fn every_spelling_is_one_name_also_after_being_sent_on() {
        let starts = "/ github.com/ https://github.com/ HTTP://WWW.GitHub.com:80// git+https://github.com/ \
            https://user:secret@github.com:443/ git@github.com: git@GitHub.com:/ github.com: \
            org-123@github.com: ssh://git@github.com:22/ git+ssh://git@github.com/ ssh+git://github.com/ \
            git://github.com/ ssh://git@ssh.github.com:443/ https://agent:secret@gateway.test:8417/git/";
        let github = hosts("https://github.com");
        for start in starts.split_whitespace().chain(["", " "]) {
            for end in ["acme/app", "Acme//App.GIT", "acme/app/", "acme/app.git//", "acme/app/.git"]
            {
                let sent = format!("{start}{end}").parse::<RepoAddress>().unwrap().to_string();
                assert!(!sent.contains("secret"), "{sent}");
                assert_eq!(github.name_in(&sent).unwrap().as_str(), "acme/app", "{start}{end}");
            }
        }
    }

    #[test]
    fn an_address_elsewhere_or_of_something_else_is_refused_without_its_password() {
        for typed in [
            "",
            "acme/app/x",
            "acme/app.git.git",
            "acme/*",
            "../acme/app",
            "gitlab.com/acme/app",
            "git@gitlab.com:acme/app",
            "https://github.com@other.test/acme/app",
            "https://github.com.other.test/acme/app",
            "https://gist.github.com/acme/app",
            "https://github.com:8443/acme/app",
            "https://user:secret@github.com/acme",
            "https://user:secret@github.com/acme/app/tree/main",
            "https://gateway.test:8417/acme/app",
            "https:///acme/app",
            "file:///acme/app",
        ] {
            let error = hosts("https://github.com").name_in(typed).unwrap_err();
            assert!(!error.message.contains("secret"), "{typed}");
        }
    }

    #[test]
    fn another_upstream_has_its_own_port_and_folder() {
        let own = hosts("https://git.test:3000/gitea/");
        for (typed, is_ours) in [
            ("https://git.test:3000/gitea/acme/app", true),
            ("ssh://git@git.test:2222/acme/app", true),
            ("https://git.test:3000/acme/app", false),
            ("https://git.test/gitea/acme/app", false),
            ("https://github.com/acme/app", false),
        ] {
            assert_eq!(own.name_in(typed).is_ok(), is_ours, "{typed}");
        }
    }

    #[test]
    fn a_wildcard_stays_and_a_browsers_query_goes() {
        let typed = ["acme/*", "acme/app-?", "acme/app?tab=readme#usage"];
        let typed = typed.map(|path| format!("https://github.com/{path}"));
        let patterns = hosts("https://github.com").patterns(&typed).unwrap();
        assert_eq!(patterns, ["acme/*", "acme/app-?", "acme/app"]);
    }
}
