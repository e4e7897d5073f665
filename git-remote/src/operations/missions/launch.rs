//! Creating a mission from a template.

use super::{CreatedMission, Missions, NewMission, policy::ChosenPolicy, templates};
use crate::{
    domain::{
        Kind, Labels, MissionName, Person, PersonName, RepoPatterns, Result, TemplateName,
        audit::Actor,
        mission::Mission,
        template::{Narrowed, Request, Template},
        time,
    },
    operations::idempotency,
    store::{self, Tx},
};

impl Missions {
    /// For the template's launchers, and for admins, whom it limits alike.
    pub(super) async fn create_from(
        &self,
        by: &Person,
        template: &TemplateName,
        new: NewMission,
    ) -> Result<CreatedMission> {
        by.require_launcher()?;
        let mut tx = self.lifecycle.begin().await?;
        // The person may have been disabled since their request was authenticated.
        let present =
            store::people::find(&mut tx, &by.name).await?.and_then(|it| it.person(tx.now()));
        if present.is_none_or(|present| present.role != by.role) {
            return Err(Kind::Forbidden.error("Your role has just changed. Ask an admin."));
        }
        let template = templates::get_for(&mut tx, by, template).await?;
        let narrowed = template.narrow(self.request_of(&template, &new)?)?;
        let created =
            self.launch(&mut tx, &template, new.name, narrowed, &by.name, by.actor()).await?;
        idempotency::record_issued(&mut tx, by, &created.key_id).await?;
        tx.commit().await.map(|()| created)
    }

    fn request_of(&self, template: &Template, new: &NewMission) -> Result<Request> {
        if new.policy.is_some() || new.policy_text.is_some() || !new.signing_keys.is_empty() {
            return Err(Kind::Forbidden.error(format!(
                "A mission from template {} has the template's policy and signing keys. Give neither, \
                 or ask an admin to change the template.",
                template.name
            )));
        }
        template.check_labels(&new.labels)?;
        self.request(&new.repositories, new.expires.as_deref(), new.labels.clone())
    }

    pub(super) fn request(
        &self,
        repositories: &[String],
        expires: Option<&str>,
        labels: Labels,
    ) -> Result<Request> {
        let typed = self.hosts.patterns(repositories)?;
        Ok(Request {
            repositories: (!typed.is_empty()).then(|| RepoPatterns::parse(&typed)).transpose()?,
            life: expires.map(time::duration).transpose()?,
            labels,
        })
    }

    /// Stores a mission and its first key. The caller has checked that `creator` may use the template, and commits.
    pub(super) async fn launch(
        &self,
        tx: &mut Tx,
        template: &Template,
        name: MissionName,
        Narrowed { repositories, life, labels }: Narrowed,
        creator: &PersonName,
        actor: Actor<'_>,
    ) -> Result<CreatedMission> {
        let active = store::templates::active_missions(tx, &template.name).await?;
        let an_hour_ago = tx.now() - time::HOUR;
        let recent = store::templates::missions_since(tx, &template.name, an_hour_ago).await?;
        template.check_room(active, recent)?;
        // Neither its spelling nor a way to its keys is given, since the mission may be somebody else's.
        if store::missions::find(tx, &name).await?.is_some() {
            return Err(Kind::Conflict.error(format!(
                "The name {name} is taken, and a mission's name is never reused. Choose another."
            )));
        }
        let policy = ChosenPolicy::of_template(tx, template).await?.version(1, creator, tx.now());
        let mission = Mission {
            name,
            repositories,
            policy_version: policy.version,
            signing_keys: template.signing_keys.clone(),
            labels,
            template: Some(template.name.clone()),
            created_by: creator.clone(),
            created_at: tx.now(),
            expires_at: tx.now() + life,
            finished_at: None,
            stopped_at: None,
        };
        self.add(tx, actor, mission, policy).await
    }
}
