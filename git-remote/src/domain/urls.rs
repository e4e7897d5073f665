//! The addresses by which agents and people reach the gateway, and the forge that it is in front of.

use std::sync::Arc;

use super::{ForgeKind, PushId};

#[derive(Clone)]
pub(crate) struct Urls {
    base: Arc<str>,
    pub forge: ForgeKind,
    /// The forge's address, unless it is the default one.
    pub forge_url: Option<Arc<url::Url>>,
}

impl Urls {
    pub fn new(public_url: &str) -> Self {
        Self {
            base: public_url.trim_end_matches('/').into(),
            forge: ForgeKind::default(),
            forge_url: None,
        }
    }

    pub fn for_forge(self, forge: ForgeKind, url: Option<url::Url>) -> Self {
        Self { forge, forge_url: url.map(Arc::new), ..self }
    }

    /// The public address, without a final slash.
    pub fn base(&self) -> &str {
        &self.base
    }

    pub fn is_https(&self) -> bool {
        self.base.starts_with("https:")
    }

    /// The console's page for a push.
    pub fn push(&self, id: &PushId) -> String {
        format!("{}/pushes/{id}", self.base)
    }

    /// Where a sign-in provider sends the browser back to.
    pub fn sign_in_callback(&self, provider: &str) -> String {
        format!("{}/login/{provider}/callback", self.base)
    }

    /// The git address of a repository, or of a pattern of them.
    pub fn remote(&self, repository: &str) -> String {
        format!("{}/git/{repository}.git", self.base)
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
