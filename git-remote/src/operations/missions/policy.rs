//! The policy that a request chooses for a mission, and the warnings about it.

use std::sync::Arc;

use pack_review::Policy;

use super::{CheckedPolicy, Missions, PolicyCheck};
use crate::{
    domain::{
        Kind, Person, PersonName, RepoPatterns, Result, Time,
        mission::{Mission, PolicyVersion},
        person::Account,
        policy_warnings::{self, Warning, WarningCode},
        template::Template,
        text,
    },
    store::{self, Conn},
};

const DEFAULT_POLICY: &str = "guarded";

impl Missions {
    /// The warnings that creating or changing a mission would give. Changes nothing.
    pub async fn check_policy(&self, by: &Person, check: PolicyCheck) -> Result<CheckedPolicy> {
        by.require_admin()?;
        let chosen = ChosenPolicy::read(check.policy.as_deref(), check.policy_text.as_deref())?;
        let conn = &mut self.lifecycle.read().await?;
        let mission = match &check.mission {
            Some(name) => Some(store::missions::get(conn, name).await?),
            None => None,
        };
        let chosen = match (chosen, &mission) {
            (Some(chosen), _) => chosen,
            (None, Some(mission)) => ChosenPolicy::current(conn, mission).await?,
            (None, None) => ChosenPolicy::preset(DEFAULT_POLICY)?,
        };
        let repositories = match (check.repositories, &mission) {
            (None, Some(mission)) => mission.repositories.clone(),
            (written, _) => {
                RepoPatterns::parse(&self.hosts.patterns(&written.unwrap_or_default())?)?
            }
        };
        let creator = mission.as_ref().map_or(&by.name, |mission| &mission.created_by);
        Ok(CheckedPolicy { warnings: chosen.warnings(conn, creator, &repositories).await? })
    }
}

pub(super) struct ChosenPolicy {
    name: String,
    pub policy: Arc<Policy>,
    /// The warnings about the text that the request sent.
    pub lint: Vec<Warning>,
}

impl ChosenPolicy {
    /// From a request's `policy` and `policy_text`. `None` if it has neither.
    pub fn read(name: Option<&str>, toml: Option<&str>) -> Result<Option<Self>> {
        let name = name.map(str::trim);
        match toml {
            Some(toml) => Self::parse(name.unwrap_or("custom"), toml).map(Some),
            None => name.map(Self::preset).transpose(),
        }
    }

    /// Like `read`, with the default of a new mission.
    pub fn of_new(name: Option<&str>, toml: Option<&str>) -> Result<Self> {
        Self::read(name, toml)?.map_or_else(|| Self::preset(DEFAULT_POLICY), Ok)
    }

    /// The policy that a mission from the template would get now.
    pub fn of_template(template: &Template) -> Result<Self> {
        Self::of_new(template.policy.as_deref(), template.policy_text.as_deref())
    }

    /// The policy that the mission has now.
    pub async fn current(conn: &mut Conn, mission: &Mission) -> Result<Self> {
        let Mission { name, policy_version, .. } = mission;
        Ok(Self {
            name: store::missions::policy_version(conn, name, *policy_version).await?.name,
            policy: store::missions::policy(conn, name, *policy_version).await?,
            lint: Vec::new(),
        })
    }

    /// The same policy with the rules that its preset has gained, or `None` if there are none.
    pub fn with_preset_additions(self) -> Option<Self> {
        Some(Self { policy: Arc::new(self.policy.preset_additions()?.policy), ..self })
    }

    fn preset(name: &str) -> Result<Self> {
        let policy = Policy::preset(name).ok_or_else(|| {
            Kind::Invalid.error(format!(
                "There is no preset {name:?}. Choose open, guarded or hardened, or send policy_text."
            ))
        })?;
        Ok(Self { name: name.to_owned(), policy: Arc::new(policy), lint: Vec::new() })
    }

    fn parse(name: &str, toml: &str) -> Result<Self> {
        let (policy, found) =
            Policy::parse_and_lint(toml).map_err(|error| Kind::Invalid.error(error.to_string()))?;
        let mut lint = Warning::of_lint(found);
        let is_misnamed = Policy::preset(name).is_some_and(|it| it.to_toml() != policy.to_toml());
        if is_misnamed {
            let message = format!(
                "The policy is `policy_text` and not the preset {name}, so it is listed as `custom`. \
                 For the preset, leave out `policy_text`."
            );
            lint.push(Warning::new(WarningCode::Lint, message));
        }
        let name = if is_misnamed { "custom" } else { name }.to_owned();
        Ok(Self { name, policy: Arc::new(policy), lint })
    }

    pub fn shown_name(&self) -> String {
        text::cut(&text::plain(&self.name), 200)
    }

    /// The policy as it is stored: expanded.
    pub fn version(&self, version: i64, by: &PersonName, now: Time) -> PolicyVersion {
        PolicyVersion {
            version,
            name: self.shown_name(),
            text: self.policy.to_toml(),
            created_by: by.clone(),
            created_at: now,
        }
    }

    /// All warnings about the policy, in a mission with this creator and these repositories.
    pub async fn warnings(
        self,
        conn: &mut Conn,
        creator: &PersonName,
        repositories: &RepoPatterns,
    ) -> Result<Vec<Warning>> {
        let accounts = store::people::list(conn).await?.into_iter().chain([Account::first_admin()]);
        // A role from a sign-in provider counts even if it has lapsed, since the next sign-in renews it.
        let people = accounts.filter_map(|account| account.person(account.created_at)).collect();
        Ok([self.lint, policy_warnings::of_mission(self.policy, creator, repositories, people)]
            .concat())
    }
}
