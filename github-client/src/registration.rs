//! Making a GitHub App from a manifest, and reading what it and its installations may do.

use std::{collections::BTreeMap, time::Duration};

use secrecy::SecretString;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::json;
use strum::VariantArray;
use url::Url;

use crate::app::{Access, App};
use crate::http::{BaseUrls, Call, Http};
use crate::name::is_name;
use crate::{Error, ForgeKind};

/// How long a call keeps retrying. It is short, because a person is waiting.
const PATIENCE: Duration = Duration::from_secs(10);
/// GitHub's levels of access, lowest first.
const LEVELS: [&str; 3] = ["read", "write", "admin"];

/// The form that has GitHub make an App. A person's browser must post it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AppForm {
    /// Where the form is posted.
    pub action: Url,
    /// The value of its one field, `manifest`.
    pub manifest: String,
    /// The permissions in the manifest, each like `contents: write`.
    pub permissions: Vec<String>,
}

/// What differs between the Apps of two gateways.
#[derive(Clone, Copy, Debug)]
pub struct AppManifest<'a> {
    /// The name that GitHub's page proposes.
    pub name: &'a str,
    /// The organization that will own the App. With `None`, the person who posts the form does.
    pub organization: Option<&'a str>,
    /// The App's home page.
    pub homepage: &'a str,
    /// Where GitHub sends the browser after a sign-in.
    pub callback_url: &'a str,
    /// Where GitHub sends the browser once the App is made, with `code` and `state`.
    pub redirect_url: &'a str,
    /// A fresh random string.
    pub state: &'a str,
}

/// The credentials of a new App. GitHub gives them once.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NewApp {
    /// The App's id.
    pub id: u64,
    /// Its private key.
    pub key_pem: SecretString,
    /// Its client id, for sign-in.
    pub client_id: String,
    /// That client's secret.
    pub client_secret: SecretString,
}

/// An App, as GitHub describes it now.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RegisteredApp {
    /// The App's name in addresses.
    pub slug: String,
    /// The login of the account that owns it.
    pub owner: String,
    /// That account's number.
    pub owner_id: u64,
    /// Whether that account is an organization.
    pub is_of_organization: bool,
    /// The page on which it is installed.
    pub install_url: Url,
    /// The page of its settings.
    pub settings_url: Url,
    /// The permissions that the gateway uses and the App lacks, each like `contents: write`.
    pub lacks: Vec<String>,
}

/// An App's installation on an account.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AppInstallation {
    /// The installation's id.
    pub id: u64,
    /// The page of its settings.
    pub settings_url: Url,
    /// Whether it is suspended, and so gives no token.
    pub is_suspended: bool,
    /// The permissions that the gateway uses and the installation lacks.
    pub lacks: Vec<String>,
}

/// The calls by which an App is made and set up.
pub struct AppRegistry {
    urls: BaseUrls,
    http: Http,
}

type Granted = BTreeMap<String, String>;

#[derive(Deserialize)]
struct Conversion {
    id: u64,
    pem: String,
    client_id: String,
    client_secret: String,
}

#[derive(Deserialize)]
struct Described {
    slug: String,
    html_url: Url,
    owner: Owner,
    permissions: Granted,
}

#[derive(Deserialize)]
struct Owner {
    id: u64,
    login: String,
    #[serde(rename = "type")]
    kind: String,
}

#[derive(Deserialize)]
struct Installed {
    id: u64,
    permissions: Granted,
    suspended_at: Option<String>,
}

impl AppRegistry {
    /// Checks the settings, which are those of [`Config`](crate::Config). Sends nothing.
    pub fn new(url: Url, api_url: Option<Url>, extra_roots: Option<&[u8]>) -> Result<Self, Error> {
        let urls = BaseUrls::new(ForgeKind::GitHub, url, api_url)?;
        Ok(Self { http: Http::new(&urls, extra_roots, PATIENCE)?, urls })
    }

    /// The form for a private App with the permissions that the gateway uses, and no webhook.
    pub fn form(&self, app: AppManifest) -> Result<AppForm, Error> {
        if let Some(wrong) = app.organization.filter(|name| !is_name(name)) {
            return Err(Error::Refused(format!(
                "{wrong:?} is not an organization's name. Write it as in its address at GitHub."
            )));
        }
        let mut action = self.settings_url(app.organization, "apps/new");
        action.query_pairs_mut().append_pair("state", app.state);
        // GitHub refuses `hook_attributes` without an address, even if the webhook is off.
        let manifest = json!({
            "name": app.name, "url": app.homepage, "public": false,
            "redirect_url": app.redirect_url, "callback_urls": [app.callback_url],
            "default_permissions": used(app.organization.is_some()),
        });
        let permissions = lacking(&Granted::new(), app.organization.is_some());
        Ok(AppForm { action, manifest: manifest.to_string(), permissions })
    }

    /// Exchanges the code that GitHub gave the browser. A code works once, within an hour.
    pub async fn convert(&self, code: &str) -> Result<NewApp, Error> {
        if !is_name(code) {
            return Err(Error::Refused("That is not a code of GitHub's. Copy it again.".into()));
        }
        let url = self.urls.api(&format!("app-manifests/{code}/conversions"));
        let answer = self.http.read(&Call::rest(url).json(&json!({})), &None).await;
        let answer = answer.map_err(|failure| {
            failure.into_error(|rejection| match rejection.status {
                404 => format!(
                    "GitHub does not know that code ({rejection}): it has been used already, has \
                     expired after an hour, or was not copied whole. Run this again, and paste the \
                     whole code. If that fails too, delete the App at GitHub, and make a new one."
                ),
                _ => format!("GitHub does not take that code ({rejection}). Run this again."),
            })
        })?;
        let Conversion { id, pem, client_id, client_secret } = answer.json()?;
        Ok(NewApp { id, key_pem: pem.into(), client_id, client_secret: client_secret.into() })
    }

    /// The App that has this id and key.
    pub async fn app(&self, id: u64, key_pem: &SecretString) -> Result<RegisteredApp, Error> {
        let Described { slug, html_url, owner, permissions } = self.get(id, key_pem, "app").await?;
        if !is_name(&slug) || !is_name(&owner.login) || !html_url.scheme().starts_with("http") {
            return Err(Error::unreadable(ForgeKind::GitHub, "a bad name or address of an App"));
        }
        // The path of an App's page differs between github.com and Enterprise Server.
        let mut install_url = html_url.clone();
        install_url.set_path(&format!("{}/installations/new", html_url.path()));
        let organization = (owner.kind == "Organization").then_some(owner.login.as_str());
        Ok(RegisteredApp {
            settings_url: self.settings_url(organization, &format!("apps/{slug}")),
            lacks: lacking(&permissions, organization.is_some()),
            is_of_organization: organization.is_some(),
            owner: owner.login,
            owner_id: owner.id,
            slug,
            install_url,
        })
    }

    /// The installation of `app`, which has this id and key. A private App has at most one.
    pub async fn installation(
        &self,
        id: u64,
        key_pem: &SecretString,
        app: &RegisteredApp,
    ) -> Result<Option<AppInstallation>, Error> {
        let found: Vec<Installed> = self.get(id, key_pem, "app/installations").await?;
        let organization = app.is_of_organization.then_some(app.owner.as_str());
        Ok(found.first().map(|found| AppInstallation {
            id: found.id,
            settings_url: self.settings_url(organization, &format!("installations/{}", found.id)),
            is_suspended: found.suspended_at.is_some(),
            lacks: lacking(&found.permissions, app.is_of_organization),
        }))
    }

    async fn get<T: DeserializeOwned>(
        &self,
        id: u64,
        key_pem: &SecretString,
        path: &str,
    ) -> Result<T, Error> {
        let app = App::new(&id.to_string(), key_pem)?;
        let answer = self.http.read(&Call::rest(self.urls.api(path)), &app).await;
        let answer = answer.map_err(|failure| {
            failure.into_error(|rejection| {
                format!(
                    "GitHub does not accept the key of App {id} ({rejection}). Check that the App \
                     and its key still exist there, and this machine's clock."
                )
            })
        });
        answer?.json()
    }

    fn settings_url(&self, organization: Option<&str>, page: &str) -> Url {
        match organization {
            Some(name) => self.urls.web(&format!("organizations/{name}/settings/{page}")),
            None => self.urls.web(&format!("settings/{page}")),
        }
    }
}

fn rank(level: &str) -> Option<usize> {
    LEVELS.iter().position(|known| *known == level)
}

/// The highest level of each permission that any call asks for. Every token has Metadata, and
/// sign-in reads an organization's teams with Members.
fn used(is_of_organization: bool) -> BTreeMap<&'static str, &'static str> {
    let mut all = Vec::from_iter(Access::VARIANTS.iter().flat_map(|access| access.permissions()));
    // With Administration, the App's key could lift the rules that bind it.
    all.retain(|(name, _)| *name != "administration");
    all.push(("metadata", "read"));
    all.extend(is_of_organization.then_some(("members", "read")));
    all.sort_by_key(|(_, level)| rank(level));
    all.into_iter().fold(BTreeMap::new(), |mut highest, (name, level)| {
        highest.insert(name, level);
        highest
    })
}

fn lacking(granted: &Granted, is_of_organization: bool) -> Vec<String> {
    let is_lacking =
        |(name, level): &(&str, &str)| granted.get(*name).and_then(|own| rank(own)) < rank(level);
    let lacking = used(is_of_organization).into_iter().filter(is_lacking);
    lacking.map(|(name, level)| format!("{name}: {level}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lower_level_is_lacking_and_a_higher_one_is_not() {
        let all = used(false).into_iter().map(|(name, level)| (name.into(), level.into()));
        let mut granted = Granted::from_iter(all);
        assert_eq!(lacking(&granted, true), ["members: read"]);
        granted.insert("contents".into(), "read".into());
        granted.insert("issues".into(), "write".into());
        assert_eq!(lacking(&granted, false), ["contents: write"]);
    }
}
