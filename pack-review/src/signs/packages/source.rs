//! Where a package comes from, and how addresses are compared and shown.

use std::{borrow::Cow, fmt, rc::Rc, sync::LazyLock};

use regex::Regex;

pub(super) const NPM: &str = "registry.npmjs.org";
pub(super) const CRATES_IO: &str = "crates.io";
pub(super) const PYPI: &str = "pypi.org";

/// Other addresses of the public registries.
const SAME_REGISTRY: [(&str, &str); 6] = [
    ("registry.yarnpkg.com", NPM),
    ("github.com/rust-lang/crates.io-index", CRATES_IO),
    ("index.crates.io", CRATES_IO),
    ("pypi.org/simple", PYPI),
    ("pypi.python.org/simple", PYPI),
    ("files.pythonhosted.org", PYPI),
];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Source {
    /// A path inside the repository, or a member of the workspace.
    Inside,
    /// Part of another package's archive.
    Bundled,
    /// Whichever registry the package manager is set to use.
    Configured,
    /// A registry's address, as [`registry`] writes it.
    Registry(Rc<str>),
    Git(Rc<str>),
    Url(Rc<str>),
    /// A registry's URL for another package or version.
    Misnamed(Rc<str>),
    /// A path that leaves the repository.
    Outside(Rc<str>),
}

impl Source {
    /// The address of a source that is neither a registry nor the repository.
    pub fn direct(&self) -> Option<&str> {
        match self {
            Self::Git(at) | Self::Url(at) | Self::Misnamed(at) | Self::Outside(at) => Some(at),
            _ => None,
        }
    }

    /// A git source's repository and commit.
    pub fn git_parts(&self) -> Option<(String, &str)> {
        let Self::Git(url) = self else { return None };
        let (url, commit) = url.rsplit_once('#').unwrap_or((url, ""));
        let url =
            url.replacen("github:", "github.com/", 1).replacen("github.com:", "github.com/", 1);
        let (_, host, rest) = split(&url);
        let path = without_query(rest).trim_end_matches('/').trim_end_matches(".git");
        Some(([host, path].concat(), commit.trim_start_matches("commit=")))
    }

    /// Equal for sources that give the same files. The versions of one lock file format spell a git
    /// URL differently.
    pub fn identity(&self) -> String {
        self.git_parts().map_or_else(|| self.to_string(), |(at, commit)| format!("{at}#{commit}"))
    }
}

/// Completes "It comes from …".
impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Inside => f.write_str("this repository"),
            Self::Bundled => f.write_str("another package's archive"),
            Self::Configured => f.write_str("the configured registry"),
            Self::Git(url) => write!(f, "the git repository {url}"),
            Self::Registry(at) | Self::Url(at) => f.write_str(at),
            Self::Misnamed(url) => write!(f, "{url}, which names another package or version"),
            Self::Outside(path) => write!(f, "{path}, outside this repository"),
        }
    }
}

/// A URL's scheme, its host and port, and the rest. As in browsers and Node.js, `\` ends the host.
fn split(url: &str) -> (&str, &str, &str) {
    let is_scheme = |it: &str| it.bytes().all(|b| b.is_ascii_alphanumeric() || b"+-.".contains(&b));
    let (scheme, rest) = url.split_once("://").filter(|it| is_scheme(it.0)).unwrap_or(("", url));
    let (authority, rest) = rest.split_at(rest.find(['/', '\\', '?', '#']).unwrap_or(rest.len()));
    (scheme, authority.rsplit('@').next().unwrap_or_default(), rest)
}

pub(super) fn without_query(url: &str) -> &str {
    url.split(['?', '#']).next().unwrap_or_default()
}

/// A registry's address without credentials, `https://` and a final slash. The path stays, because
/// one host can serve the registries of many owners.
pub(super) fn registry(url: &str) -> String {
    let (scheme, host, rest) = split(url.trim());
    let (host, path) = (host.to_ascii_lowercase(), without_query(rest).trim_end_matches('/'));
    if !scheme.is_empty() && !scheme.eq_ignore_ascii_case("https") {
        return format!("{}://{host}{path}", scheme.to_ascii_lowercase());
    }
    let address = [host.trim_end_matches(":443"), path].concat();
    let same = SAME_REGISTRY.iter().find(|(other, _)| *other == address);
    same.map_or(address, |(_, public)| (*public).to_owned())
}

/// The address that [`registry`] gives for the URL's host alone.
pub(super) fn host(url: &str) -> String {
    registry(&url[..url.len() - split(url).2.len()])
}

pub(super) fn is_public(registry: &str) -> bool {
    [NPM, CRATES_IO, PYPI].contains(&registry)
}

pub(super) fn decoded(text: &str) -> Cow<'_, str> {
    percent_encoding::percent_decode_str(text).decode_utf8_lossy()
}

/// The text without the credentials and query strings of its URLs. A query ends where a shell
/// would start another command, so that it cannot hide one.
pub(super) fn redacted(text: &str) -> String {
    static URL: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let plain = r#"\s"'`;|<>()"#;
        let credentials = r#"(?:[^\s"`|<>/\\?#]*@)?"#;
        let query = format!(r"(?:(\?)(?:[^{plain}#&]|&[^{plain}#&])*)?");
        Regex::new(&format!(r"(:\\?/\\?/){credentials}([^{plain}?,]*){query}")).ok()
    });
    if !text.contains(':') {
        return text.to_owned();
    }
    URL.as_ref().map(|url| url.replace_all(text, "$1$2$3").into_owned()).unwrap_or_default()
}

/// A line of settings without the token or password that it has beside a registry's URL.
pub(super) fn without_passwords(line: &str) -> String {
    static SETTING: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r#"(?i-u)([{,]\s*(?:token|password|npmAuth\w+)\s*[=:]\s*["']?)[\w.+/=:-]+"#).ok()
    });
    SETTING.as_ref().map(|it| it.replace_all(line, "$1…").into_owned()).unwrap_or_default()
}
