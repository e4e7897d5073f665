//! What admins do with templates. A change to one, or its removal, leaves its missions as they are.

mod types;

use serde_json::json;

pub(crate) use types::*;

use super::{Missions, checked_signing_keys, policy::ChosenPolicy};
use crate::{
    domain::{
        Kind, Labels, Person, PersonName, RepoPatterns, Result, TemplateName,
        audit::Entry,
        person::{Account, Role},
        template::Template,
        text, time, token,
        workload::{Trust, repositories::has_claim},
    },
    store::{self, Conn, Tx},
};

const MAX_TEMPLATES: i64 = 1000;
const MAX_LAUNCHERS: usize = 200;
const DEFAULT_EXPIRES: &str = "30d";
const DEFAULT_MAX_ACTIVE: i64 = 10_000;
const HIGHEST_MAX_ACTIVE: i64 = 100_000;

impl Missions {
    pub async fn create_template(&self, by: &Person, new: NewTemplate) -> Result<TemplateInFull> {
        by.require_admin()?;
        let mut tx = self.lifecycle.begin().await?;
        if let Some(Template { name, .. }) = store::templates::find(&mut tx, &new.name).await? {
            return Err(Kind::Conflict.error(format!(
                "There is a template {name} already. Choose another name, or change it: vaubaan template update {name}"
            )));
        }
        if store::templates::count(&mut tx).await? >= MAX_TEMPLATES {
            return Err(Kind::Limit
                .error(format!("A gateway holds at most {MAX_TEMPLATES} templates. Remove one.")));
        }
        let mut template = Template {
            name: new.name.clone(),
            version: 1,
            repositories: Vec::new(),
            policy: None,
            policy_text: None,
            expires: DEFAULT_EXPIRES.to_owned(),
            labels: Labels::default(),
            signing_keys: Vec::new(),
            launchers: Vec::new(),
            trust: None,
            max_active: DEFAULT_MAX_ACTIVE,
            created_by: by.name.clone(),
            created_at: tx.now(),
            updated_by: by.name.clone(),
            updated_at: tx.now(),
        };
        self.apply(&mut tx, &mut template, new.into_change()).await?;
        save(&mut tx, by, "template.created", &template).await?;
        tx.commit().await?;
        in_full(&mut self.lifecycle.read().await?, by, template).await
    }

    /// By name. A launcher gets those that name it.
    pub async fn list_templates(&self, by: &Person) -> Result<Vec<TemplateView>> {
        by.require_mission_reader()?;
        let (mut conn, mut views) = (self.lifecycle.read().await?, Vec::new());
        for template in store::templates::list(&mut conn).await? {
            if template.is_open_to(by) {
                views.push(view(&mut conn, by, template).await?);
            }
        }
        Ok(views)
    }

    pub async fn show_template(&self, by: &Person, name: &TemplateName) -> Result<TemplateInFull> {
        by.require_mission_reader()?;
        let mut conn = self.lifecycle.read().await?;
        let template = get_for(&mut conn, by, name).await?;
        in_full(&mut conn, by, template).await
    }

    pub async fn update_template(
        &self,
        by: &Person,
        name: &TemplateName,
        change: TemplateChange,
    ) -> Result<TemplateInFull> {
        by.require_admin()?;
        let mut tx = self.lifecycle.begin().await?;
        let before = get_for(&mut tx, by, name).await?;
        if change.seen_version.is_some_and(|seen| seen != before.version) {
            return Err(Kind::Conflict.error(format!(
                "Nothing was saved: {} has changed template {name} meanwhile. Look at the present values, \
                 and save again if you still want yours.",
                before.updated_by
            )));
        }
        let mut template = before.clone();
        self.apply(&mut tx, &mut template, change).await?;
        if template != before {
            template.version += 1;
            (template.updated_by, template.updated_at) = (by.name.clone(), tx.now());
            save(&mut tx, by, "template.updated", &template).await?;
        }
        tx.commit().await?;
        in_full(&mut self.lifecycle.read().await?, by, template).await
    }

    /// Gives the template as it was.
    pub async fn remove_template(&self, by: &Person, name: &TemplateName) -> Result<TemplateView> {
        by.require_admin()?;
        let mut tx = self.lifecycle.begin().await?;
        let template = get_for(&mut tx, by, name).await?;
        store::templates::delete(&mut tx, &template.name).await?;
        store::audit::record(&mut tx, audit(by, "template.removed", &template)).await?;
        let removed = view(&mut tx, by, template).await?;
        tx.commit().await.map(|()| removed)
    }

    /// Those with a claim come last and stay as written, since a claim's name has its letter case.
    fn template_repositories(&self, typed: Vec<String>) -> Result<Vec<String>> {
        let (with_claims, mut plain): (Vec<_>, Vec<_>) =
            typed.into_iter().partition(|it| has_claim(it));
        if !plain.is_empty() {
            plain = RepoPatterns::parse(&self.hosts.patterns(&plain)?)?.as_slice().to_vec();
        }
        Ok(plain.into_iter().chain(with_claims.iter().map(|it| it.trim().to_owned())).collect())
    }

    /// After an error, the template must not be saved.
    async fn apply(
        &self,
        conn: &mut Conn,
        template: &mut Template,
        change: TemplateChange,
    ) -> Result<()> {
        let has_new_repositories = change.repositories.is_some();
        if let Some(typed) = change.repositories {
            template.repositories = self.template_repositories(typed)?;
        }
        template.trust = match (change.trust, change.remove_trust) {
            (Some(_), true) => {
                return Err(
                    Kind::Invalid.error("remove_trust goes with no trust. Leave one of them out.")
                );
            }
            (Some(trust), false) => Some(trust.checked()?),
            (None, remove) => template.trust.take().filter(|_| !remove),
        };
        // Ending a trust must work at once, whatever claims the repositories have.
        if has_new_repositories {
            template.check_repositories()?;
        }
        if change.policy.is_some() || change.policy_text.is_some() {
            let name = change.policy.as_deref().filter(|name| !name.trim().is_empty());
            let chosen = ChosenPolicy::read(conn, name, change.policy_text.as_deref()).await?;
            template.policy = chosen.map(|chosen| chosen.shown_name());
            template.policy_text = change.policy_text;
        }
        if let Some(expires) = change.expires {
            time::duration(&expires)?;
            template.expires = Vec::from_iter(expires.split_whitespace()).join(" ");
        }
        if let Some(labels) = change.labels {
            template.labels = labels;
        }
        template.check_labels(&template.labels)?;
        if let Some(keys) = change.signing_keys {
            template.signing_keys = checked_signing_keys(keys)?;
        }
        if let Some(launchers) = change.launchers {
            template.launchers = checked_launchers(launchers)?;
        }
        template.max_active = change.max_active.unwrap_or(template.max_active);
        if !(1..=HIGHEST_MAX_ACTIVE).contains(&template.max_active) {
            return Err(Kind::Invalid.error(format!(
                "A template allows 1 to {HIGHEST_MAX_ACTIVE} active missions at once. Give a number in that range."
            )));
        }
        Ok(())
    }
}

/// A template that does not name a launcher is answered to it like one that does not exist.
pub(super) async fn get_for(conn: &mut Conn, by: &Person, name: &TemplateName) -> Result<Template> {
    store::templates::find(conn, name).await?.filter(|it| it.is_open_to(by)).ok_or_else(|| {
        Kind::NotFound.error(match by.is_launcher() {
            true => format!(
                "There is no template {name} that names you as a launcher. `vaubaan template list` shows yours, \
                 and an admin can add you to another."
            ),
            false => format!("There is no template {name}. `vaubaan template list` shows them."),
        })
    })
}

fn checked_launchers(mut names: Vec<PersonName>) -> Result<Vec<PersonName>> {
    if names.len() > MAX_LAUNCHERS {
        return Err(Kind::Invalid
            .error(format!("A template may name {MAX_LAUNCHERS} launchers. Give fewer.")));
    }
    names.sort_by_key(|name| name.to_ascii_lowercase());
    names.dedup_by_key(|name| name.to_ascii_lowercase());
    Ok(names)
}

async fn save(tx: &mut Tx, by: &Person, action: &str, template: &Template) -> Result<()> {
    store::templates::save(tx, template).await?;
    store::audit::record(tx, audit(by, action, template)).await
}

fn audit(by: &Person, action: &str, template: &Template) -> Entry {
    Entry::new(by.actor(), action).detail(json!({
        "template": template.name,
        "version": template.version,
        "repositories": template.repositories,
        "policy": template.policy,
        "policy_digest": template.policy_text.as_ref().map(token::digest),
        "expires": template.expires,
        "labels": template.labels,
        "signing_keys": template.signing_keys,
        "launchers": template.launchers,
        "trust": template.trust.as_ref().map(Trust::to_record),
        "max_active": template.max_active,
    }))
}

async fn view(conn: &mut Conn, by: &Person, template: Template) -> Result<TemplateView> {
    let active = store::templates::active_missions(conn, &template.name).await?;
    Ok(TemplateView::new(template, active, by))
}

async fn in_full(conn: &mut Conn, by: &Person, template: Template) -> Result<TemplateInFull> {
    let (mut warnings, mut notes) = (Vec::new(), Vec::new());
    // Both name people, whom a launcher may not list.
    if !by.is_launcher() {
        for name in &template.launchers {
            notes.extend(launcher_note(name, store::people::find(conn, name).await?));
        }
        notes.extend(template.trust.as_ref().and_then(Trust::warning).map(str::to_owned));
        let chosen = ChosenPolicy::of_template(conn, &template).await?;
        let workload = template.trust.as_ref().map(|_| PersonName::workload(&template.name));
        let creator = template.launchers.first().or(workload.as_ref()).unwrap_or(&by.name);
        let repositories = template.widest_repositories()?;
        warnings = chosen.warnings(conn, creator, &repositories).await?;
    }
    let policy_text = template.policy_text.clone();
    Ok(TemplateInFull { template: view(conn, by, template).await?, policy_text, warnings, notes })
}

/// Why the name does not count as a launcher of a template that has it, if it does not.
fn launcher_note(name: &PersonName, account: Option<Account>) -> Option<String> {
    let word = text::shell_word(name);
    match account {
        None => Some(format!(
            "Nobody is named {name} yet. To add them: `vaubaan user add {word} --role launcher`"
        )),
        Some(account) if account.role != Some(Role::Launcher) => {
            Some(format!("{name} does not have the role launcher, so naming them has no effect."))
        }
        Some(account) => account.disabled_at.map(|_| format!("{name} is disabled.")),
    }
}
