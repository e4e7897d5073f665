//! Taking replaced credential and certificate files into use while the gateway runs.
//!
//! The files are read by their paths and compared by content, so it does not matter whether one
//! is rewritten, renamed over or reached through a link that has changed.

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use arc_swap::ArcSwapOption;
use secrecy::ExposeSecret;
use strum::VariantArray;
use tokio::time::Instant;
use tokio_rustls::rustls::ServerConfig;

use super::tls::Tls;
use crate::{
    clock,
    domain::{
        job::back_off,
        status::{Trouble, TroubledPart},
        token,
    },
    fronts::{
        ForPeople,
        notify::{Slack, Webhook},
        sign_in,
    },
    settings::{self, Setting, Values},
};

const LOOK_EVERY: Duration = Duration::from_millis(250);
/// Files that could not be used are tried again, since GitHub or the database may accept them later.
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(120);
/// Nothing else shows that a file of the admin token was cut short.
const SHORTEST_ADMIN_TOKEN: usize = 16;

/// Settings whose files are taken into use together, or not at all.
#[derive(Clone, Copy, strum::Display, VariantArray)]
enum Group {
    #[strum(to_string = "the forge's credential")]
    Github,
    #[strum(to_string = "the TLS certificate")]
    Tls,
    #[strum(to_string = "the admin token")]
    AdminToken,
    #[strum(to_string = "the database URL")]
    Database,
    #[strum(to_string = "the webhook")]
    Webhook,
    #[strum(to_string = "Slack")]
    Slack,
    #[strum(to_string = "sign-in")]
    SignIn,
    #[strum(to_string = "the audit key")]
    AuditKey,
}

impl Group {
    fn settings(self) -> &'static [Setting] {
        use settings::*;
        match self {
            Self::Github => &[GITHUB_TOKEN, GITHUB_APP_KEY, EXTRA_ROOTS],
            Self::Tls => &[TLS_CERT_FILE, TLS_KEY],
            Self::AdminToken => &[ADMIN_TOKEN],
            Self::Database => &[DATABASE_URL],
            Self::Webhook => &[WEBHOOK_URL, WEBHOOK_SECRET, EXTRA_ROOTS],
            Self::Slack => &[SLACK_BOT_TOKEN, SLACK_APP_TOKEN, SLACK_SIGNING_SECRET, EXTRA_ROOTS],
            Self::SignIn => &[OIDC_CLIENT_SECRET, GITHUB_CLIENT_SECRET, EXTRA_ROOTS],
            Self::AuditKey => &[AUDIT_KEY],
        }
    }

    fn files(self, values: &Values) -> Result<Vec<PathBuf>> {
        if matches!(self, Self::AdminToken) && !values.is_set(&settings::ADMIN_TOKEN) {
            return Ok(vec![settings::data_dir(values)?.admin_token_file()]);
        }
        Ok(self.settings().iter().filter_map(|setting| values.file(setting)).collect())
    }
}

/// The digest of each of a group's files. `None` for one that cannot be read.
type Contents = Vec<Option<String>>;

async fn contents(files: &[PathBuf]) -> Contents {
    let mut all = Vec::new();
    for path in files {
        // A pipe, as a shell makes for `<(command)`, can be read only once.
        let is_file = tokio::fs::metadata(path).await.is_ok_and(|it| it.is_file());
        all.push(if is_file { tokio::fs::read(path).await.ok().map(token::digest) } else { None });
    }
    all
}

/// One group's files, and what has become of them.
#[derive(Clone)]
pub(super) struct Watched {
    group: Group,
    files: Vec<PathBuf>,
    in_use: Contents,
    last_seen: Contents,
    refused: Option<Refused>,
}

#[derive(Clone)]
struct Refused {
    contents: Contents,
    trouble: Trouble,
    tries: i64,
    retry_at: Instant,
}

/// Notes what the files hold. Call it before they are first used, so that no change is missed.
pub(super) async fn watch(values: &Values) -> Result<Vec<Watched>> {
    let mut all = Vec::new();
    for &group in Group::VARIANTS {
        let files = group.files(values)?;
        let in_use = contents(&files).await;
        all.push(Watched { group, files, last_seen: in_use.clone(), in_use, refused: None });
    }
    Ok(all)
}

impl Watched {
    async fn look(&mut self, reloader: &Reloader) {
        let found = contents(&self.files).await;
        // A file that differs from a moment ago may still be being written.
        if std::mem::replace(&mut self.last_seen, found.clone()) != found {
            return;
        }
        self.refused.take_if(|refused| refused.contents != found);
        let must_wait = self.refused.as_ref().is_some_and(|it| Instant::now() < it.retry_at);
        if found == self.in_use || must_wait {
            return;
        }
        match reloader.apply(self.group).await {
            Ok(()) => {
                // The data folder's admin token appears during the first start, and replaces nothing.
                if self.in_use.iter().any(Option::is_some) {
                    tracing::info!(of = %self.group, "read a replaced file");
                }
                (self.in_use, self.refused) = (found, None);
            }
            Err(why) => self.refuse(found, format!("{why:#}")),
        }
    }

    fn refuse(&mut self, contents: Contents, cause: String) {
        let (earlier, now) = (self.refused.take(), clock::now());
        if earlier.is_none() {
            tracing::error!(of = %self.group, cause, "a replaced file cannot be used, so the last good value stays");
        }
        let message = format!(
            "A replaced file for {} cannot be used, so the gateway keeps the last good value.",
            self.group
        );
        let fix = "Correct the file, or put the earlier one back.";
        let trouble = Trouble {
            detail: Some(cause),
            since: earlier.as_ref().map_or(Some(now), |it| it.trouble.since),
            ..Trouble::new(TroubledPart::Files, message, fix, now)
        };
        let tries = earlier.map_or(0, |it| it.tries + 1);
        let retry_at = Instant::now() + back_off(FIRST_RETRY, LONGEST_RETRY, tries);
        self.refused = Some(Refused { contents, trouble, tries, retry_at });
    }
}

/// The settings, and all that is built from their files.
#[derive(Clone)]
pub(super) struct Reloader {
    pub values: Values,
    pub watched: Vec<Watched>,
    pub for_people: ForPeople,
    pub tls: Arc<ArcSwapOption<ServerConfig>>,
    pub webhook: Arc<ArcSwapOption<Webhook>>,
    pub slack: Arc<ArcSwapOption<Slack>>,
}

impl Reloader {
    pub async fn run(self) {
        let mut watched = self.watched.clone();
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            for group in &mut watched {
                group.look(&self).await;
            }
            let troubles = watched.iter().filter_map(|it| Some(it.refused.clone()?.trouble));
            self.for_people.status.files.send_replace(troubles.collect());
        }
    }

    /// Reads the group's settings as a start does. After an error, nothing has changed.
    async fn apply(&self, group: Group) -> Result<()> {
        let (values, ForPeople { status, sign_in, .. }) = (&self.values, &self.for_people);
        match group {
            Group::Github => status.forge.replace_credential(settings::github(values)?).await?,
            Group::Tls => {
                let data_dir = settings::data_dir(values)?;
                self.tls.store(Tls::read(values)?.map(|tls| tls.publish(&data_dir)).transpose()?);
            }
            Group::AdminToken => self.replace_admin_token()?,
            Group::Database => {
                status.store.replace_login(settings::database_url(values)?.expose_secret()).await?
            }
            Group::Webhook => self.webhook.store(Webhook::read(values)?.map(Arc::new)),
            Group::Slack => self.slack.store(Slack::read(values)?.map(Arc::new)),
            Group::SignIn => sign_in.replace_providers(sign_in::provider::read(values)?),
            Group::AuditKey => anyhow::bail!("A new audit key needs a restart."),
        }
        Ok(())
    }

    fn replace_admin_token(&self) -> Result<()> {
        let new = match self.values.secret(&settings::ADMIN_TOKEN)? {
            Some(token) => token,
            None => (settings::data_dir(&self.values)?.admin_token()?)
                .context("The data folder's admin-token is missing or empty.")?,
        };
        let (new, in_use) = (new.expose_secret(), &self.for_people.people.admin_token_digest);
        ensure!(
            new.len() >= SHORTEST_ADMIN_TOKEN && !new.contains(char::is_whitespace),
            "A new admin token must be one word of at least {SHORTEST_ADMIN_TOKEN} characters."
        );
        in_use.store(Arc::new(token::digest(new)));
        Ok(())
    }
}
