//! What people send and get when they work with templates.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::domain::{
    Labels, Person, PersonName, TemplateName, Time,
    policy_warnings::Warning,
    template::Template,
    workload::{Trust, repositories::has_claim},
};

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NewTemplate {
    pub name: TemplateName,
    /// The most that its missions may reach: `OWNER/REPO`, with `*` and `?` as wildcards. With a `trust`,
    /// `{claims.NAME}` stands for the text of a token's claim.
    pub repositories: Vec<String>,
    /// The policy of its missions, as in `NewMission`. Default: what a mission gets when none is named.
    pub policy: Option<String>,
    pub policy_text: Option<String>,
    /// The longest that one of its missions lasts. Default: `30d`.
    pub expires: Option<String>,
    /// Every one of its missions gets them.
    #[serde(default)]
    pub labels: Labels,
    /// Every one of its missions gets them.
    #[serde(default)]
    pub signing_keys: Vec<String>,
    /// The launchers who may use it. Admins always may.
    #[serde(default)]
    pub launchers: Vec<PersonName>,
    /// The workloads that may exchange their OIDC token for a mission. Default: none.
    pub trust: Option<Trust>,
    /// How many of its missions may be active at once. Default: 10,000.
    pub max_active: Option<i64>,
}

/// Fields are as in `NewTemplate`. One that is left out stays as it is, and a list replaces the old one.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct TemplateChange {
    pub repositories: Option<Vec<String>>,
    /// Empty: what a mission gets when none is named.
    pub policy: Option<String>,
    pub policy_text: Option<String>,
    pub expires: Option<String>,
    pub labels: Option<Labels>,
    pub signing_keys: Option<Vec<String>>,
    pub launchers: Option<Vec<PersonName>>,
    pub trust: Option<Trust>,
    /// Trust no workload any more. Not with `trust`.
    #[serde(default)]
    pub remove_trust: bool,
    pub max_active: Option<i64>,
    /// The `version` that you last read. The change is refused if the template has another by now.
    pub seen_version: Option<i64>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Template)]
pub(crate) struct TemplateView {
    pub name: TemplateName,
    /// 1 at first, and one more after each change.
    pub version: i64,
    pub repositories: Vec<String>,
    /// Null: what a mission gets when none is named.
    pub policy: Option<String>,
    pub expires: String,
    pub labels: Labels,
    pub signing_keys: Vec<String>,
    /// A launcher sees only its own name here.
    pub launchers: Vec<PersonName>,
    /// Null if it trusts no workload, and for a launcher.
    pub trust: Option<Trust>,
    pub max_active: i64,
    pub active_missions: i64,
    pub created_by: PersonName,
    pub created_at: Time,
    pub updated_by: PersonName,
    pub updated_at: Time,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct TemplateInFull {
    #[serde(flatten)]
    pub template: TemplateView,
    /// Null unless the template has a policy of its own.
    pub policy_text: Option<String>,
    /// About the policy, with the people that there are now. Empty for a launcher.
    pub warnings: Vec<Warning>,
    /// About each name in `launchers` that cannot use the template now, and a trust that strangers may match.
    pub notes: Vec<String>,
}

impl NewTemplate {
    pub(super) fn into_change(self) -> TemplateChange {
        TemplateChange {
            repositories: Some(self.repositories),
            policy: self.policy,
            policy_text: self.policy_text,
            expires: self.expires,
            labels: Some(self.labels),
            signing_keys: Some(self.signing_keys),
            launchers: Some(self.launchers),
            trust: self.trust,
            remove_trust: false,
            max_active: self.max_active,
            seen_version: None,
        }
    }
}

impl TemplateChange {
    /// The template that has these fields, and the default for each that is left out.
    pub fn into_new(self, name: TemplateName) -> NewTemplate {
        NewTemplate {
            name,
            repositories: self.repositories.unwrap_or_default(),
            policy: self.policy,
            policy_text: self.policy_text,
            expires: self.expires,
            labels: self.labels.unwrap_or_default(),
            signing_keys: self.signing_keys.unwrap_or_default(),
            launchers: self.launchers.unwrap_or_default(),
            trust: self.trust,
            max_active: self.max_active,
        }
    }
}

impl TemplateView {
    pub(super) fn new(mut template: Template, active_missions: i64, by: &Person) -> Self {
        template.launchers.retain(|name| !by.is_launcher() || name.eq_ignore_ascii_case(&by.name));
        Self {
            name: template.name,
            version: template.version,
            repositories: template.repositories,
            policy: template.policy,
            expires: template.expires,
            labels: template.labels,
            signing_keys: template.signing_keys,
            launchers: template.launchers,
            trust: template.trust.filter(|_| !by.is_launcher()),
            max_active: template.max_active,
            active_missions,
            created_by: template.created_by,
            created_at: template.created_at,
            updated_by: template.updated_by,
            updated_at: template.updated_at,
        }
    }

    pub fn policy_name(&self) -> &str {
        self.policy.as_deref().unwrap_or("default")
    }

    pub fn is_only_for_workloads(&self) -> bool {
        self.repositories.iter().all(|pattern| has_claim(pattern))
    }

    pub fn launcher_names(&self) -> Vec<String> {
        self.launchers.iter().map(ToString::to_string).collect()
    }
}
