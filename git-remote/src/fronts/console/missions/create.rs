//! The form for a new mission, and its second step for a policy that needs confirmation.

use askama::Template;
use axum::{Form, extract::State};
use serde::Deserialize;
use serde_json::json;

use super::keys::first_key_page;
use crate::{
    domain::{Kind, Labels, PolicyName, Result, policy_warnings::Warning, token},
    fronts::console::{
        Use, filled, filters,
        frame::{Answer, Page, Viewer},
        items,
    },
    operations::{
        missions::{CreatedMission, Missions, NewMission, PolicyCheck},
        shared_policies::SharedPolicies,
    },
};

/// The value of `policy` that chooses `policy_text`.
const OWN: &str = "own";

const PRESETS: [(&str, &str); 3] = [
    ("guarded", "Holds changes to CI, repository control and protected branches."),
    ("open", "Holds only workflow changes and rewrites of others' work."),
    ("hardened", "Denies most of that, and holds at the gateway."),
];

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Fields {
    name: String,
    repositories: String,
    policy: String,
    policy_text: String,
    expires: String,
    labels: String,
    /// `NewMissionForm::confirmation` of the form on which the admin ticked the box.
    confirmed: String,
}

impl Fields {
    /// The text with every line in its place, so that messages have the right line numbers.
    fn pasted_policy(&self) -> Option<String> {
        let rest = self.policy_text.trim_start();
        let blank_lines = &self.policy_text[..self.policy_text.len() - rest.len()];
        let rest = rest.trim_start_matches('\u{feff}');
        (!rest.trim().is_empty()).then(|| format!("{blank_lines}{rest}"))
    }

    /// The preset or `OWN`. A request that chooses neither gets its text, or else the default.
    fn choice(&self) -> &str {
        match self.policy.trim() {
            "" if self.pasted_policy().is_some() => OWN,
            "" => PRESETS[0].0,
            chosen => chosen,
        }
    }

    fn read(&self) -> Result<NewMission> {
        let (policy, policy_text) = match (self.choice(), self.pasted_policy()) {
            (OWN, Some(text)) => (None, Some(text)),
            (OWN, None) => {
                return Err(Kind::Invalid
                    .error("Paste your policy into the box under “My own”, or choose a preset."));
            }
            (preset, None) => (Some(preset.to_owned()), None),
            (preset, Some(_)) => {
                return Err(Kind::Invalid.error(format!(
                    "Nothing was created: you chose {preset}, and the box for your own policy has text. \
                     Empty the box to use {preset}, or choose “My own” to use the text."
                )));
            }
        };
        Ok(NewMission {
            name: self.name.parse().map_err(|why: String| Kind::Invalid.error(why))?,
            template: None,
            repositories: items(&self.repositories),
            policy,
            policy_text,
            expires: filled(&self.expires),
            signing_keys: Vec::new(),
            labels: Labels::parse_line(&self.labels)?,
        })
    }
}

#[derive(Template)]
#[template(path = "missions/new.html")]
struct NewMissionForm<'a> {
    viewer: &'a Viewer,
    draft: Fields,
    warnings: Vec<Warning>,
    /// Each shared policy, as `@NAME`.
    shared: Vec<String>,
}

impl<'a> NewMissionForm<'a> {
    async fn new(policies: &SharedPolicies, viewer: &'a Viewer, mut draft: Fields) -> Result<Self> {
        let shared = policies.current_versions(&viewer.person).await?;
        let default = shared.iter().find(|it| it.name == PolicyName::of_default());
        if let Some(default) =
            default.filter(|_| draft.policy.trim().is_empty() && draft.choice() != OWN)
        {
            draft.policy = format!("@{}", default.name);
        }
        let shared = shared.iter().map(|it| format!("@{}", it.name)).collect();
        Ok(Self { viewer, draft, warnings: Vec::new(), shared })
    }

    /// `None` if no warning needs confirmation. It is a digest, so a tick counts only for the policy and warnings shown.
    fn confirmation(&self) -> Option<String> {
        let shown = json!([self.draft.choice(), self.draft.pasted_policy(), self.warnings]);
        let is_needed = self.warnings.iter().any(Warning::needs_confirmation);
        is_needed.then(|| token::digest(shown.to_string()))
    }

    async fn create(&mut self, missions: &Missions) -> Result<CreatedMission> {
        let (by, new) = (&self.viewer.person, self.draft.read()?);
        let check = PolicyCheck {
            mission: None,
            repositories: Some(new.repositories.clone()),
            policy: new.policy.clone(),
            policy_text: new.policy_text.clone(),
        };
        self.warnings = missions.check_policy(by, check).await?.warnings;
        if self.confirmation().is_some_and(|wanted| wanted != self.draft.confirmed) {
            return Err(Kind::Conflict.error(
                "Nothing was created yet. Change the policy, or confirm that you want it.",
            ));
        }
        missions.create(by, new).await
    }

    fn page(&self) -> Result<Page> {
        Page::new("New mission", self)
    }
}

pub(super) async fn form(State(policies): Use<SharedPolicies>, viewer: Viewer) -> Answer {
    viewer.person.require_admin()?;
    Ok(NewMissionForm::new(&policies, &viewer, Fields::default()).await?.page()?)
}

pub(super) async fn submit(
    State(missions): Use<Missions>,
    State(policies): Use<SharedPolicies>,
    viewer: Viewer,
    Form(draft): Form<Fields>,
) -> Answer {
    viewer.person.require_admin()?;
    let mut form = NewMissionForm::new(&policies, &viewer, draft).await?;
    Ok(match form.create(&missions).await {
        Ok(created) => first_key_page(&viewer, created)?,
        Err(error) => form.page()?.with_error(error),
    })
}
