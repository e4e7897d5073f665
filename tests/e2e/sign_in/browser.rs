//! As much of a browser as signing in needs: cookies and redirects.

use std::collections::BTreeMap;

use reqwest::RequestBuilder;
use tests::*;

#[derive(Default)]
pub(crate) struct Browser {
    pub cookies: BTreeMap<String, String>,
    /// What a proxy in front of the gateway would say its address is.
    pub forwarded_for: Option<&'static str>,
}

impl Browser {
    pub fn prepare(&self, mut request: RequestBuilder) -> RequestBuilder {
        if let Some(address) = self.forwarded_for {
            request = request.header("x-forwarded-for", address);
        }
        let cookies = self.cookies.iter().map(|(name, value)| format!("{name}={value}"));
        request.header("cookie", Vec::from_iter(cookies).join("; "))
    }

    pub fn send(&mut self, request: RequestBuilder) -> Response {
        let answer = self.prepare(request).call();
        for cookie in answer.headers.get_all("set-cookie") {
            let pair = cookie.to_str().unwrap().split(';').next().unwrap();
            let (name, value) = pair.split_once('=').unwrap();
            self.cookies.insert(name.into(), value.into());
        }
        self.cookies.retain(|_, value| !value.is_empty());
        answer
    }

    /// Gives the address that `url` redirects to.
    #[track_caller]
    pub fn visit(&mut self, url: &str) -> String {
        let answer = self.send(get(url));
        answer.header("location").unwrap_or_else(|| panic!("no redirect: {answer:?}")).to_owned()
    }

    /// Goes to a provider that consents at once, and gives the address that it sends the browser back to.
    pub fn leave_for(&mut self, gateway: &Gateway, provider: &str) -> String {
        let there = self.visit(&format!("{}/login/{provider}", gateway.url()));
        self.visit(&there)
    }

    /// Gives the path on which the sign-in ends.
    pub fn sign_in(&mut self, gateway: &Gateway, provider: &str) -> String {
        let back = self.leave_for(gateway, provider);
        self.visit(&back)
    }

    /// Signing out without the form's token is forbidden in a session, and does nothing outside one.
    pub fn is_signed_in(&self, gateway: &Gateway) -> bool {
        let request = gateway.request(Method::POST, "/logout").form(&[("csrf", "")]);
        let answer = self.prepare(request).call();
        assert!([303, 403].contains(&answer.status), "{answer:?}");
        answer.status == 403
    }
}

/// Everyone but the first admin.
pub(super) fn others(world: &World) -> Vec<Value> {
    world.cli_json(&["user", "list"]).as_array().unwrap()[1..].to_vec()
}
