//! Apps that are made from a manifest. There is no page to confirm on: the form makes the App at once.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::{
    app::{self, App},
    common_json::{self, CREATED_AT, merged},
};
use crate::{
    Backend, OAuthApp, Permissions,
    access::{Level, random_secret},
    reply::{Outcome, Reply},
    server::{Call, form},
    state::{BackendState, lock},
};

const CODE_LIFETIME: Duration = Duration::from_secs(3600);
const MAX_NAME: usize = 34;

#[derive(Clone, Deserialize)]
struct Manifest {
    name: String,
    url: Url,
    redirect_url: Url,
    #[serde(default)]
    callback_urls: Vec<Url>,
    #[serde(default)]
    default_permissions: BTreeMap<String, Level>,
    /// It is only checked: GitHub requires the address even of a webhook that is off.
    #[serde(rename = "hook_attributes")]
    _hook: Option<Hook>,
}

#[derive(Clone, Deserialize)]
struct Hook {
    #[serde(rename = "url")]
    _url: Url,
}

#[derive(Clone)]
pub(crate) struct Registration {
    pub slug: String,
    organization: Option<String>,
    manifest: Manifest,
    app: App,
    client: OAuthApp,
    /// The `state` of the form that made it.
    state: Option<String>,
    /// `None` once it has been exchanged.
    code: Option<String>,
    made_at: Instant,
    is_installed: bool,
}

impl Registration {
    pub(super) fn owner(&self) -> &str {
        self.organization.as_deref().unwrap_or("operator")
    }

    /// Whether a sign-in may return to `uri`. On loopback, any port will do.
    pub fn has_callback(&self, uri: &Url) -> bool {
        let without_port = |url: &Url| {
            let mut url = url.clone();
            if url.host_str() == Some("127.0.0.1") {
                let _ = url.set_port(None);
            }
            url
        };
        self.manifest.callback_urls.iter().any(|own| without_port(own) == without_port(uri))
    }

    /// A person's token has the App's permissions, whatever scope was asked for.
    pub fn may_read_members(&self) -> bool {
        self.is_installed && self.manifest.default_permissions.contains_key("members")
    }

    pub(super) fn describe(&self, base_url: &str) -> Value {
        let Self { slug, manifest, app, client, .. } = self;
        let kind = if self.organization.is_some() { "Organization" } else { "User" };
        json!({
            "id": app.id, "node_id": format!("A_{}", app.id), "slug": slug, "name": manifest.name,
            "owner": merged(common_json::user(base_url, self.owner()), json!({ "type": kind })),
            "client_id": client.client_id, "description": null, "external_url": manifest.url,
            "html_url": format!("{base_url}/github-apps/{slug}"),
            "permissions": manifest.default_permissions, "events": [],
            "created_at": CREATED_AT, "updated_at": CREATED_AT,
        })
    }
}

impl BackendState {
    pub(super) fn registration(&self, app_id: u64) -> Option<Registration> {
        lock(&self.registrations).iter().find(|found| found.app.id == app_id).cloned()
    }

    pub(crate) fn registration_of_client(&self, client_id: &str) -> Option<Registration> {
        lock(&self.registrations).iter().find(|found| found.client.client_id == client_id).cloned()
    }

    pub(super) fn bot(&self, app_id: u64) -> Option<String> {
        self.registration(app_id).map(|found| format!("{}[bot]", found.slug))
    }

    /// Only an App from a manifest can be without its installation.
    pub(super) fn is_installed(&self, app_id: u64) -> bool {
        self.registration(app_id).is_none_or(|found| found.is_installed)
    }
}

/// The pages that a browser uses.
pub(crate) fn page(call: &Call) -> Outcome {
    match (call.method(), &call.segments()[..]) {
        ("POST", ["settings", ..]) => register(call, None),
        ("POST", ["organizations", organization, ..]) => register(call, Some(organization)),
        (method, ["github-apps", slug, ..]) => install(call, slug, method == "POST"),
        _ => Err(Reply::text(404, "Not Found")),
    }
}

fn register(call: &Call, organization: Option<&str>) -> Outcome {
    let invalid = |why: &str| Reply::text(422, &format!("Invalid GitHub App configuration: {why}"));
    let text = form(&call.body).remove("manifest").unwrap_or_default();
    let manifest: Manifest =
        serde_json::from_str(&text).map_err(|error| invalid(&error.to_string()))?;
    let words = manifest.name.split(|c: char| !c.is_ascii_alphanumeric());
    let slug = Vec::from_iter(words.filter(|word| !word.is_empty())).join("-").to_lowercase();
    if slug.is_empty() || manifest.name.chars().count() > MAX_NAME {
        return Err(invalid("a name has 1 to 34 characters"));
    }
    let state = call.parameter("state").map(String::from);
    let mut back = manifest.redirect_url.clone();
    let backend = Backend::attach(call.state.clone());
    let mut all = lock(&call.state.registrations);
    let code = match all.iter().find(|other| other.slug == slug) {
        // At GitHub, a form that is posted twice only shows the page to confirm on twice.
        Some(Registration { code: Some(code), state: own, .. }) if *own == state => code.clone(),
        Some(_) => return Err(invalid("the name is already taken")),
        None => {
            let code = random_secret("", 40);
            all.push(Registration {
                app: backend.install_app(permissions(&manifest)),
                client: backend.add_oauth_app(),
                organization: organization.map(Into::into),
                state: state.clone(),
                code: Some(code.clone()),
                made_at: Instant::now(),
                is_installed: false,
                slug,
                manifest,
            });
            code
        }
    };
    back.query_pairs_mut().append_pair("code", &code).extend_pairs(state.map(|it| ("state", it)));
    Ok(Reply::empty(302).header("location", back))
}

fn permissions(manifest: &Manifest) -> Permissions {
    Permissions { levels: manifest.default_permissions.clone(), repositories: None }
}

/// The field `without` leaves out a permission, like one that the owner has yet to accept.
fn install(call: &Call, slug: &str, is_confirmed: bool) -> Outcome {
    let mut all = lock(&call.state.registrations);
    let found = all.iter_mut().find(|found| found.slug == slug);
    let found = found.ok_or_else(|| Reply::text(404, "Not Found"))?;
    let body = if is_confirmed {
        let without = form(&call.body).remove("without").unwrap_or_default();
        app::grant(&call.state, found.app.id, permissions(&found.manifest).without(&without));
        found.is_installed = true;
        format!("<p>{slug} is installed.</p>")
    } else {
        format!("<form method=post><button>Install {slug}</button></form>")
    };
    let page = format!("<!doctype html><title>{slug}</title>{body}");
    Ok(Reply::new(200, "text/html; charset=utf-8", page))
}

pub(super) fn convert(call: &Call, code: &str) -> Outcome {
    let mut all = lock(&call.state.registrations);
    let found = all
        .iter_mut()
        .find(|found| {
            found.code.as_deref() == Some(code) && found.made_at.elapsed() < CODE_LIFETIME
        })
        .ok_or_else(Reply::not_found)?;
    found.code = None;
    let secrets = json!({
        "pem": found.app.private_key_pem, "client_secret": found.client.client_secret,
        "webhook_secret": null,
    });
    Ok(Reply::json(201, &merged(found.describe(&call.state.url), secrets)))
}
