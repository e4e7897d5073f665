//! What `connect` ends with: the App, how people get in, and how to carry its settings elsewhere.

use std::{collections::BTreeMap, path::PathBuf};

use serde::Serialize;
use url::Url;

use super::{AppInstallation, RegisteredApp, say};
use crate::{
    cli::doctor::Probe,
    domain::text::shell_word,
    settings::{self, StoredApp},
};

/// It holds no secret.
#[derive(Serialize)]
pub(super) struct Summary {
    app_id: u64,
    slug: String,
    owner: String,
    installation_id: u64,
    settings_url: Url,
    callback_url: Url,
    folder: PathBuf,
    /// The variables that stand for the folder, on a machine that lacks it.
    settings: BTreeMap<String, String>,
    pub doctor: Vec<Probe>,
    /// The lines that say how people other than the first admin get in.
    #[serde(skip)]
    admission: Vec<String>,
}

impl Summary {
    pub fn new(stored: &StoredApp, app: RegisteredApp, installation: &AppInstallation) -> Self {
        let variable = |(name, value): (String, _)| (settings::variable(&name), value);
        Self {
            admission: admission(stored, &app),
            app_id: stored.record.id,
            slug: app.slug,
            owner: app.owner,
            installation_id: installation.id,
            settings_url: app.settings_url,
            callback_url: stored.record.callback_url.clone(),
            folder: stored.folder.clone(),
            settings: stored.settings().into_iter().map(variable).collect(),
            doctor: Vec::new(),
        }
    }

    pub fn show(&self) {
        let Self { slug, owner, settings_url, callback_url, folder, .. } = self;
        say!();
        say!("{slug} is installed on {owner}. Start the gateway, or restart it: vaubaan serve");
        say!();
        say!(
            "A GitHub account alone lets nobody in. `vaubaan login` on this machine signs in the first admin."
        );
        self.admission.iter().for_each(|line| say!("{line}"));
        say!("Sign-in comes back to {callback_url}");
        say!("If the public URL changes, change the callback URL at {settings_url}");
        say!();
        say!("No backup holds {}, so keep a copy with your other secrets.", folder.display());
        say!(
            "For a replica or a container, copy it into that data folder, or mount its files and set:"
        );
        self.settings.iter().for_each(|(name, value)| say!("  {name}={}", shell_word(value)));
        say!();
    }
}

fn admission(stored: &StoredApp, app: &RegisteredApp) -> Vec<String> {
    let RegisteredApp { owner, owner_id, .. } = app;
    if app.is_of_organization {
        let file = stored.folder.with_file_name("vaubaan.toml");
        return vec![
            format!("To let teams sign in with GitHub, name them in {}:", file.display()),
            format!("  {} = [\"{owner}/TEAM\"]", settings::GITHUB_ADMINS.name),
            format!("  {} = [\"{owner}/TEAM\"]", settings::GITHUB_REVIEWERS.name),
        ];
    }
    let issuer = shell_word(stored.record.github_url.as_str().trim_end_matches('/'));
    vec![
        "To sign in with GitHub yourself, once the gateway runs:".to_owned(),
        format!("  vaubaan user add {owner} --role admin --issuer {issuer} --subject {owner_id}"),
    ]
}
