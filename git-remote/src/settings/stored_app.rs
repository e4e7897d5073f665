//! The GitHub App that `vaubaan github connect` keeps in the data folder. It is the last source of settings.

mod draft;

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use secrecy::SecretString;
use serde::{Deserialize, Serialize};
use url::Url;

pub(crate) use draft::Draft;

use super::{DataDir, Layer, Values, read_text, rows::*};
use crate::domain::is_loopback;

const FOLDER: &str = "github-app";
const RECORD: &str = "app.toml";
const KEY: &str = "key.pem";
const CLIENT_SECRET: &str = "client-secret";

/// What is not secret of the App.
#[derive(Serialize, Deserialize)]
pub(crate) struct Record {
    pub id: u64,
    pub client_id: String,
    /// Where the App was made. It is not used with another GitHub.
    pub github_url: Url,
    pub github_api_url: Option<Url>,
    /// The address for sign-in that GitHub was given. Its API does not tell.
    pub callback_url: Url,
}

pub(crate) struct StoredApp {
    pub record: Record,
    pub folder: PathBuf,
}

impl StoredApp {
    pub fn read(data_dir: &DataDir) -> Result<Option<Self>> {
        let folder = data_dir.path().join(FOLDER);
        let path = folder.join(RECORD);
        // An operator may keep a key of their own in a folder of this name.
        if !path.exists() {
            return Ok(None);
        }
        let parse = |text: String| {
            toml::from_str(&text).map_err(|why| anyhow!("{}: {}", path.display(), why.message()))
        };
        let record = read_text(&path).and_then(parse).with_context(|| {
            format!(
                "the stored GitHub App cannot be read; repair {}, or move it away",
                folder.display()
            )
        })?;
        Ok(Some(Self { record, folder }))
    }

    /// The App of the data folder that the settings name, if there is such a folder.
    pub(super) fn of(values: &Values) -> Result<Option<Self>> {
        if !super::forge_kind(values).is_ok_and(|forge| forge.traits().has_apps) {
            return Ok(None);
        }
        super::data_dir(values).map_or(Ok(None), |data_dir| Self::read(&data_dir))
    }

    pub fn key(&self) -> Result<SecretString> {
        Ok(read_text(&self.folder.join(KEY))?.into())
    }

    /// Every setting that the App stands for.
    pub fn settings(&self) -> Layer {
        let Record { id, client_id, github_url, github_api_url, .. } = &self.record;
        let file = |name| self.folder.join(name).display().to_string();
        let mut all = Layer::from([
            (GITHUB_URL.name.into(), github_url.as_str().trim_end_matches('/').into()),
            (GITHUB_APP_ID.name.into(), id.to_string()),
            (GITHUB_APP_KEY.file_form(), file(KEY)),
            (GITHUB_CLIENT_ID.name.into(), client_id.clone()),
            (GITHUB_CLIENT_SECRET.file_form(), file(CLIENT_SECRET)),
        ]);
        all.extend(
            github_api_url.as_ref().map(|url| (GITHUB_API_URL.name.into(), url.to_string())),
        );
        all
    }

    /// Those of its settings that go with `values`. A secret is never paired with another id or host.
    pub(super) fn layer_under(&self, values: &Values) -> Layer {
        if self.other_host(values).is_some() {
            return Layer::new();
        }
        let mut layer = self.settings();
        if self.other_credential(values).is_some() {
            layer.remove(GITHUB_APP_ID.name);
            layer.remove(&GITHUB_APP_KEY.file_form());
        }
        if !self.signs_in(values) {
            layer.remove(&GITHUB_CLIENT_SECRET.file_form());
        }
        layer
    }

    /// A sentence, if the settings name another GitHub than the App's, or another address for its API.
    pub fn other_host(&self, values: &Values) -> Option<String> {
        let bare = |url: &Url| url.as_str().trim_end_matches('/').to_owned();
        let Record { github_url, github_api_url, .. } = &self.record;
        let own = [(GITHUB_URL, Some(github_url)), (GITHUB_API_URL, github_api_url.as_ref())];
        own.into_iter().filter(|(setting, _)| values.is_set(setting)).find_map(|(setting, own)| {
            let named = bare(&super::web_url(values, &setting).ok()??);
            (own.map(bare).as_ref() != Some(&named)).then(|| {
                format!(
                    "The GitHub App in {} was made at {}, and is not used, since {} is {named}. \
                     Unset that, correct `{}` in the folder's {RECORD}, or move the folder away.",
                    self.folder.display(),
                    bare(own.unwrap_or(github_url)),
                    setting.variable(),
                    setting.name,
                )
            })
        })
    }

    /// A sentence, if the settings give a token or another App.
    fn other_credential(&self, values: &Values) -> Option<String> {
        let id = values.optional::<String>(&GITHUB_APP_ID).ok().flatten();
        let is_other = |id: String| id != self.record.id.to_string() && id != self.record.client_id;
        let setting = match values.is_set(&GITHUB_TOKEN) {
            true => GITHUB_TOKEN,
            false => id.is_some_and(is_other).then_some(GITHUB_APP_ID)?,
        };
        Some(format!(
            "{} is set, so the gateway uses it and not the GitHub App in {}. To use that App, unset it, \
             also in vaubaan.toml.",
            setting.variable(),
            self.folder.display()
        ))
    }

    fn signs_in(&self, values: &Values) -> bool {
        let id = values.optional::<String>(&GITHUB_CLIENT_ID).ok().flatten();
        id.is_none_or(|id| id == self.record.client_id)
    }

    /// A sentence, if sign-in would come back to an address that GitHub was not given.
    fn other_callback(&self, values: &Values) -> Option<String> {
        let needed = super::github_callback_url(values).ok().filter(|_| self.signs_in(values))?;
        let mut given = self.record.callback_url.clone();
        // GitHub lets a loopback address have any port.
        if is_loopback(&given) {
            given.set_port(needed.port()).ok()?;
        }
        (given != needed).then(|| {
            format!(
                "Sign-in with GitHub comes back to {needed}, and the App was given {}. Correct \
                 VAUBAAN_PUBLIC_URL, or put the new callback URL on the App's settings page and in {}.",
                self.record.callback_url,
                self.folder.join(RECORD).display()
            )
        })
    }
}

/// A warning for each way in which the settings disagree with the stored App.
pub(crate) fn app_conflicts(values: &Values) -> Vec<String> {
    let Ok(Some(app)) = StoredApp::of(values) else { return Vec::new() };
    match app.other_host(values) {
        Some(other_host) => vec![other_host],
        None => {
            app.other_credential(values).into_iter().chain(app.other_callback(values)).collect()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The names that the App adds to these settings.
    fn added(explicit: &[(&str, &str)]) -> String {
        let text = "id = 7\nclient_id = 'Iv1'\ngithub_url = 'https://git.example'\n\
                    callback_url = 'https://gateway.example/login/github/callback'";
        let app = StoredApp { record: toml::from_str(text).unwrap(), folder: "/app".into() };
        let layer = explicit.iter().map(|(name, value)| (name.to_string(), value.to_string()));
        let added = app.layer_under(&Values::default().or(layer.collect()));
        Vec::from_iter(added.into_keys()).join(" ").replace("github_", "")
    }

    #[test]
    fn a_stored_secret_goes_only_with_its_own_id_and_host() {
        let all = "app_id app_key_file client_id client_secret_file url";
        assert_eq!(added(&[]), all);
        assert_eq!(added(&[("github_url", "https://GIT.example/"), ("github_app_id", "7")]), all);
        assert_eq!(added(&[("github_url", "https://other.example")]), "");
        assert_eq!(added(&[("github_api_url", "https://other.example")]), "");
        assert_eq!(added(&[("github_app_id", "8")]), "client_id client_secret_file url");
        assert_eq!(added(&[("github_token_file", "/t")]), "client_id client_secret_file url");
        assert_eq!(added(&[("github_client_id", "Ov2")]), "app_id app_key_file client_id url");
    }
}
