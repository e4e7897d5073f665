//! The beginnings of addresses that git is to send to the gateway instead.
//!
//! git compares an address with each `insteadOf` letter for letter, so every spelling must be listed.

use std::collections::BTreeSet;

use url::{Position, Url};

use super::below;
use crate::domain::{Hosts, address};

/// One `url` section of git's configuration.
pub(super) struct Rewrite {
    pub to: String,
    pub from: BTreeSet<String>,
}

pub(super) struct Upstream<'a> {
    pub url: &'a Url,
    /// The user names that addresses may have, besides the usual ones.
    pub users: &'a [String],
    /// Addresses that are known to be in use, on any host.
    pub seen: &'a [String],
}

impl Upstream<'_> {
    /// One rewrite for each owner, or with no owner one for all.
    pub fn rewrites(&self, gateway: &Url, owners: &[String]) -> Vec<Rewrite> {
        if owners.is_empty() {
            return vec![self.rewrite(gateway, "")];
        }
        owners.iter().map(|owner| self.rewrite(gateway, &format!("{owner}/"))).collect()
    }

    /// `owner` is empty, or ends in a slash.
    fn rewrite(&self, gateway: &Url, owner: &str) -> Rewrite {
        let host = address::host(self.url);
        let starts = self.web_starts().into_iter().chain(self.ssh_starts());
        let mut from = BTreeSet::from_iter(starts.map(|start| start + owner));
        from.insert(below(self.url, owner));
        for host in letter_cases(host) {
            let web = self.web_start(self.url.scheme(), "", &host);
            for start in [web, format!("git@{host}:"), format!("ssh://git@{host}/")] {
                from.extend(letter_cases(owner).map(|owner| format!("{start}{owner}")));
            }
        }
        // Without an owner, the slash is passed on, and the gateway ignores it.
        if !owner.is_empty() {
            let (web, users) = (below(self.url, ""), self.users());
            let starts = users.iter().map(|user| format!("{user}{host}:")).chain([web]);
            from.extend(starts.map(|start| format!("{start}/{owner}")));
        }
        for address in self.seen {
            if !from.iter().any(|start| address.starts_with(start)) {
                from.extend(self.start_of(address, owner));
            }
        }
        Rewrite { to: below(gateway, &format!("git/{owner}")), from }
    }

    /// Each with its `@`, and the lack of one.
    fn users(&self) -> Vec<String> {
        // With data residency, the user for SSH is the enterprise's subdomain.
        let enterprise = address::host(self.url).strip_suffix(".ghe.com");
        let named = self.users.iter().map(String::as_str).chain(enterprise).chain(["git"]);
        named.map(|user| format!("{user}@")).chain([String::new()]).collect()
    }

    fn web_start(&self, scheme: &str, user: &str, host: &str) -> String {
        let rest = self.url[Position::AfterHost..Position::AfterPath].trim_end_matches('/');
        format!("{scheme}://{user}{host}{rest}/")
    }

    fn web_starts(&self) -> Vec<String> {
        let host = address::host(self.url);
        let mut starts = Vec::new();
        for (scheme, port) in [("https", 443), ("http", 80)] {
            let mut hosts = vec![host.to_owned()];
            hosts.extend(self.url.port().is_none().then(|| format!("{host}:{port}")));
            hosts.extend((host == "github.com").then(|| format!("www.{host}")));
            for user in self.users() {
                starts.extend(hosts.iter().map(|host| self.web_start(scheme, &user, host)));
            }
        }
        starts
    }

    /// With those of git's own protocol.
    fn ssh_starts(&self) -> Vec<String> {
        let host = address::host(self.url);
        let mut starts = vec![format!("git://{host}/"), format!("git://{host}:9418/")];
        for user in self.users() {
            starts.push(format!("{user}{host}:"));
            for scheme in ["ssh", "git+ssh", "ssh+git"] {
                starts.extend(["", ":22"].map(|port| format!("{scheme}://{user}{host}{port}/")));
            }
            if host == "github.com" {
                starts
                    .extend([format!("ssh://{user}ssh.{host}:443/"), format!("{user}ssh.{host}:")]);
            }
        }
        starts
    }

    /// What precedes the owner in one of the upstream's addresses, with the owner if only that one is wanted.
    /// An address with a password, or with a user name that may be a token, is not copied.
    fn start_of(&self, address: &str, owner: &str) -> Option<String> {
        let hosts = Hosts::new(self.url.clone(), None);
        let name = hosts.name_in(address).ok()?;
        let own = format!("{}/", name.owner());
        let at = address.to_ascii_lowercase().rfind(&own)?;
        let is_wanted = owner.is_empty() || owner.eq_ignore_ascii_case(&own);
        let start = address.get(..at + owner.len()).filter(|_| is_wanted)?;
        let user = start.rsplit("://").next()?.rsplit_once('@').map_or("", |(user, _)| user);
        let is_login = user.len() <= 39 && !user.contains(':');
        // With the rest behind it, the start must still be the same repository's.
        let rest = hosts.name_in(&address[at..]).ok()?;
        (is_login && address[..at].contains(':') && rest == name).then(|| start.to_owned())
    }
}

/// A name as it is, and as people capitalise it.
fn letter_cases(name: &str) -> impl Iterator<Item = String> {
    let lower = name.to_ascii_lowercase();
    let mut capitalised = lower.clone();
    capitalised.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
    let as_the_brand = lower.replace("github", "GitHub");
    [name.to_owned(), name.to_ascii_uppercase(), lower, capitalised, as_the_brand].into_iter()
}
