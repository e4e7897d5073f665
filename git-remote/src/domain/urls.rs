//! The addresses by which agents and people reach the gateway.

use std::sync::Arc;

use super::PushId;

#[derive(Clone)]
pub(crate) struct Urls(Arc<str>);

impl Urls {
    pub fn new(public_url: &str) -> Self {
        Self(public_url.trim_end_matches('/').into())
    }

    /// The public address, without a final slash.
    pub fn base(&self) -> &str {
        &self.0
    }

    pub fn is_https(&self) -> bool {
        self.0.starts_with("https:")
    }

    /// The console's page for a push.
    pub fn push(&self, id: &PushId) -> String {
        format!("{}/pushes/{id}", self.0)
    }

    /// Where a sign-in provider sends the browser back to.
    pub fn sign_in_callback(&self, provider: &str) -> String {
        format!("{}/login/{provider}/callback", self.0)
    }

    /// The git address of a repository, or of a pattern of them.
    pub fn remote(&self, repository: &str) -> String {
        format!("{}/git/{repository}.git", self.0)
    }
}

pub(crate) fn is_loopback(url: &url::Url) -> bool {
    match url.host() {
        Some(url::Host::Ipv4(address)) => address.is_loopback(),
        Some(url::Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(url::Host::Domain("localhost")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_final_slash_is_not_repeated() {
        let urls = Urls::new("https://gateway/");
        assert_eq!(
            [urls.base(), &urls.remote("a/b")],
            ["https://gateway", "https://gateway/git/a/b.git"]
        );
        assert!(urls.is_https() && !Urls::new("http://gateway").is_https());
    }
}
