//! Someone at the console whose browser runs no script.

use regex::Regex;
use tests::*;

pub struct Visitor<'a> {
    world: &'a World,
    cookies: String,
    pub csrf: String,
}

impl<'a> Visitor<'a> {
    pub fn admin(world: &'a World) -> Self {
        Self::with_token(world, &world.gateway.admin_token())
    }

    /// Has the admin add a person on the people page, and signs in as them.
    pub fn added(world: &'a World, fields: &[(&str, &str)]) -> Self {
        let page = Self::admin(world).post("/people", fields).has_status(200).text();
        Self::with_token(world, &capture(&page, "<pre>([^<]+)</pre>"))
    }

    pub fn with_token(world: &'a World, token: &str) -> Self {
        let cookies = world.gateway.sign_in(token);
        let visitor = Self { world, cookies, csrf: String::new() };
        Self { csrf: field(&visitor.page("/"), "csrf"), ..visitor }
    }

    pub fn get(&self, path: &str) -> Response {
        self.world.gateway.request(Method::GET, path).header("cookie", &self.cookies).call()
    }

    #[track_caller]
    pub fn page(&self, path: &str) -> String {
        self.get(path).has_status(200).text()
    }

    /// What a page says, without its markup.
    #[track_caller]
    pub fn reads(&self, path: &str) -> Words {
        Words::of(&self.page(path))
    }

    pub fn post_as_is(&self, path: &str, form: &[(&str, &str)]) -> Response {
        let request = self.world.gateway.request(Method::POST, path);
        request.header("cookie", &self.cookies).form(form).call()
    }

    pub fn post(&self, path: &str, form: &[(&str, &str)]) -> Response {
        self.post_as_is(path, &[form, &[("csrf", &self.csrf)]].concat())
    }

    /// Opens a held push, and presses `approve` or `reject`.
    #[track_caller]
    pub fn vote(&self, id: &str, button: &str, reason: &str) -> Response {
        let digest = field(&self.page(&format!("/pushes/{id}")), "updates_digest");
        self.post(
            &format!("/pushes/{id}/{button}"),
            &[("updates_digest", &digest), ("reason", reason)],
        )
    }
}

pub struct Words(pub String);

impl Words {
    pub fn of(html: &str) -> Self {
        let text = Regex::new("<[^>]*>").unwrap().replace_all(html, "");
        Self(Vec::from_iter(text.split_whitespace()).join(" "))
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.0.contains(text), "expected {text:?}: {}", self.0);
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!self.0.contains(text), "did not expect {text:?}: {}", self.0);
        self
    }
}

#[track_caller]
pub fn capture(html: &str, pattern: &str) -> String {
    let found = Regex::new(pattern).unwrap().captures(html);
    found.unwrap_or_else(|| panic!("no {pattern}: {html}"))[1].to_owned()
}

#[track_caller]
pub fn field(html: &str, name: &str) -> String {
    capture(html, &format!("name=\"{name}\" value=\"([^\"]*)\""))
}

/// Where the link whose words start with `label` leads.
pub fn link(html: &str, label: &str) -> Option<String> {
    let found = Regex::new(&format!("href=\"([^\"]*)\"[^>]*>{label}")).unwrap().captures(html)?;
    Some(found[1].replace("&#38;", "&").replace("&amp;", "&"))
}
