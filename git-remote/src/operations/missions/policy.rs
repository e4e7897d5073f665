//! The policy that a request chooses for a mission, and the warnings about it.

use std::sync::Arc;

use pack_review::Policy;

use super::{CheckedPolicy, Missions, PolicyCheck};
use crate::{
    domain::{
        Kind, Person, PersonName, PolicyName, RepoPatterns, Result, Time,
        mission::{Mission, PolicyVersion},
        policy_warnings::{self, Warning, WarningCode},
        shared_policy::SharedVersion,
        template::Template,
        text,
    },
    operations::shared_policies::everyone,
    store::{self, Conn},
};

const DEFAULT_PRESET: &str = "guarded";

impl Missions {
    /// The warnings that creating or changing a mission would give. Changes nothing.
    pub async fn check_policy(&self, by: &Person, check: PolicyCheck) -> Result<CheckedPolicy> {
        by.require_admin()?;
        let conn = &mut self.lifecycle.read().await?;
        let chosen =
            ChosenPolicy::read(conn, check.policy.as_deref(), check.policy_text.as_deref()).await?;
        let mission = match &check.mission {
            Some(name) => Some(store::missions::get(conn, name).await?),
            None => None,
        };
        let (chosen, difference) = match (chosen, &mission) {
            (Some(chosen), Some(mission)) => {
                let (current, now) = (ChosenPolicy::current(conn, mission).await?, conn.now());
                let [old, new] = [&current, &chosen].map(|it| it.version(0, &by.name, now));
                (chosen, Some(new.difference_from(&old)))
            }
            (Some(chosen), None) => (chosen, None),
            (None, Some(mission)) => (ChosenPolicy::current(conn, mission).await?, None),
            (None, None) => (ChosenPolicy::of_new(conn, None, None).await?, None),
        };
        let repositories = match (check.repositories, &mission) {
            (None, Some(mission)) => mission.repositories.clone(),
            (written, _) => {
                RepoPatterns::parse(&self.hosts.patterns(&written.unwrap_or_default())?)?
            }
        };
        let creator = mission.as_ref().map_or(&by.name, |mission| &mission.created_by);
        let warnings = chosen.warnings(conn, creator, &repositories).await?;
        Ok(CheckedPolicy { warnings, difference })
    }
}

pub(super) struct ChosenPolicy {
    name: String,
    /// With `{mission}` as it was written.
    pub policy: Arc<Policy>,
    written: Option<String>,
    /// The shared policy that it is, or extends.
    pub follows: Option<SharedVersion>,
    /// The warnings about the text that the request sent.
    pub lint: Vec<Warning>,
}

impl ChosenPolicy {
    /// From a request's `policy` and `policy_text`. `None` if it has neither.
    pub async fn read(
        conn: &mut Conn,
        name: Option<&str>,
        toml: Option<&str>,
    ) -> Result<Option<Self>> {
        Ok(match (name.map(str::trim), toml) {
            (name, Some(toml)) => Some(Self::parse(conn, name.unwrap_or("custom"), toml).await?),
            (Some(name), None) => Some(Self::named(conn, name).await?),
            (None, None) => None,
        })
    }

    /// Like `read`, with the default of a new mission: `@default` if there is one, else a preset.
    pub async fn of_new(conn: &mut Conn, name: Option<&str>, toml: Option<&str>) -> Result<Self> {
        let default = PolicyName::of_default();
        match Self::read(conn, name, toml).await? {
            Some(chosen) => Ok(chosen),
            None if store::shared_policies::find(conn, &default).await?.is_some() => {
                Self::shared(conn, &default).await
            }
            None => Self::named(conn, DEFAULT_PRESET).await,
        }
    }

    /// The policy that a mission from the template would get now.
    pub async fn of_template(conn: &mut Conn, template: &Template) -> Result<Self> {
        Self::of_new(conn, template.policy.as_deref(), template.policy_text.as_deref()).await
    }

    /// The policy that the mission has now.
    pub async fn current(conn: &mut Conn, mission: &Mission) -> Result<Self> {
        let PolicyVersion { name, written, .. } =
            store::missions::policy_version(conn, &mission.name, mission.policy_version).await?;
        let now = store::policies::current(conn, mission).await?;
        Ok(Self { name, policy: now.as_written, written, follows: now.shared, lint: Vec::new() })
    }

    /// The same choice, under the shared policy as it is now. In a transaction, this keeps a
    /// mission from following a policy that has been removed, or that its own text no longer fits.
    pub async fn confirmed(self, conn: &mut Conn) -> Result<Self> {
        let Some(SharedVersion { name, .. }) = &self.follows else { return Ok(self) };
        let now = Self::shared(conn, name).await?;
        match &self.written {
            _ if now.follows == self.follows => Ok(self),
            Some(written) => Self::parse(conn, &self.name, written).await,
            None => Ok(now),
        }
    }

    /// For the current policy of a mission that is to last longer. While a mission has expired, the
    /// shared policy that it follows may be removed, or stop fitting the mission's own text.
    pub async fn check_it_resolves(conn: &mut Conn, mission: &Mission) -> Result<()> {
        let Mission { name, policy_version, .. } = mission;
        let stored = store::missions::policy_version(conn, name, *policy_version).await?;
        if stored.follows.is_none() {
            return Ok(());
        }
        let outcome = Self::parse(conn, "custom", &stored.editable()).await;
        outcome.map(drop).map_err(|error| match error.kind {
            Kind::Invalid => Kind::Conflict.error(format!(
                "The policy of mission {name} no longer works: {}. Give it another with --policy as you extend it.",
                error.cause()
            )),
            _ => error,
        })
    }

    /// The same policy with the rules that its preset has gained, or `None` if there are none.
    pub fn with_preset_additions(self) -> Result<Option<Self>> {
        if let Some(SharedVersion { name, .. }) = &self.follows {
            return Err(Kind::Invalid.error(format!(
                "The mission follows @{name}, and gets new rules from there. To add them for all its \
                 missions, put that policy again: vaubaan policy put {name} FILE"
            )));
        }
        Ok(self.policy.preset_additions().map(|additions| {
            let is_same = |text: &String| {
                Policy::parse(text).is_ok_and(|it| it.to_toml() == additions.policy.to_toml())
            };
            let written = self.written.filter(is_same);
            Self { policy: Arc::new(additions.policy), written, ..self }
        }))
    }

    async fn named(conn: &mut Conn, name: &str) -> Result<Self> {
        if let Some(shared) = PolicyName::in_reference(name)? {
            return Self::shared(conn, &shared).await;
        }
        let policy = Policy::preset(name).map(Arc::new).ok_or_else(|| {
            Kind::Invalid.error(format!(
                "There is no preset {:?}. Choose open, guarded or hardened, name a shared policy as @NAME, \
                 or send policy_text.",
                text::cut(name, 200)
            ))
        })?;
        Ok(Self { name: name.to_owned(), policy, written: None, follows: None, lint: Vec::new() })
    }

    async fn shared(conn: &mut Conn, name: &PolicyName) -> Result<Self> {
        let shared = store::shared_policies::get(conn, name, Kind::Invalid).await?;
        let (version, revision) = (shared.version, shared.expanded_at);
        Ok(Self {
            name: format!("@{name}"),
            policy: store::policies::compiled(conn, shared.expanded)?,
            written: None,
            follows: Some(SharedVersion { name: shared.name, version, revision }),
            lint: Vec::new(),
        })
    }

    async fn parse(conn: &mut Conn, name: &str, toml: &str) -> Result<Self> {
        let base = match PolicyName::extended_by(toml)? {
            Some(name) => Some(Self::shared(conn, &name).await?),
            None => None,
        };
        let shared = |_: &str| Ok(Policy::clone(&base.as_ref().ok_or("it is missing")?.policy));
        let (policy, found) = Policy::parse_with(toml, &shared)
            .map_err(|error| Kind::Invalid.error(error.to_string()))?;
        let mut lint = Warning::of_lint(found);
        let mistaken_for = match Policy::preset(name) {
            Some(preset) => (preset.to_toml() != policy.to_toml()).then_some("preset"),
            None => Policy::shared_name(name).map(|_| "shared policy"),
        };
        if let Some(kind) = mistaken_for {
            let message = format!(
                "The policy is `policy_text` and not the {kind} {}, so it is listed as `custom`. \
                 For the {kind}, leave out `policy_text`.",
                text::cut(name, 200)
            );
            lint.push(Warning::new(WarningCode::Lint, message));
        }
        Ok(Self {
            name: if mistaken_for.is_some() { "custom" } else { name }.to_owned(),
            policy: Arc::new(policy),
            written: Some(toml.to_owned()),
            follows: base.and_then(|base| base.follows),
            lint,
        })
    }

    pub fn shown_name(&self) -> String {
        text::cut(&text::plain(&self.name), 200)
    }

    /// The policy as it is stored: expanded, and as it was written.
    pub fn version(&self, version: i64, by: &PersonName, now: Time) -> PolicyVersion {
        PolicyVersion {
            version,
            name: self.shown_name(),
            text: self.policy.to_toml(),
            written: self.written.clone(),
            follows: self.follows.as_ref().map(|shared| shared.name.clone()),
            created_by: by.clone(),
            created_at: now,
        }
    }

    /// All warnings about the policy, in a mission with this creator and these repositories.
    pub async fn warnings(
        &self,
        conn: &mut Conn,
        creator: &PersonName,
        repositories: &RepoPatterns,
    ) -> Result<Vec<Warning>> {
        let (policy, people) = (self.policy.clone(), everyone(conn).await?);
        Ok([self.lint.clone(), policy_warnings::of_mission(policy, creator, repositories, people)]
            .concat())
    }
}
