//! The fields of a person's form, and the change that they ask for.

use serde::Deserialize;

use crate::{
    domain::{Kind, Result, groups},
    fronts::console::{filled, items, parsed},
    operations::people::{NewUser, UserChange, UserSettings},
};

/// A field that is `None` was not sent, or was not edited.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Fields {
    pub name: String,
    /// Blank: whatever their provider's groups give.
    pub role: Option<String>,
    pub groups: Option<String>,
    pub repositories: Option<String>,
    pub slack_id: Option<String>,
    /// The `UserSettings` that the form was filled from, as JSON.
    pub seen: String,
}

impl Fields {
    pub fn of(settings: &UserSettings) -> Self {
        Self {
            name: String::new(),
            role: Some(settings.given_role.map(|role| role.to_string()).unwrap_or_default()),
            groups: Some(settings.groups.join(", ")),
            repositories: Some(settings.given_repositories.join(" ")),
            slack_id: Some(settings.slack_id.clone().unwrap_or_default()),
            seen: serde_json::json!(settings).to_string(),
        }
    }

    fn combine(
        &self,
        other: &Self,
        pick: fn(&Option<String>, &Option<String>) -> Option<String>,
    ) -> Self {
        Self {
            name: self.name.clone(),
            role: pick(&self.role, &other.role),
            groups: pick(&self.groups, &other.groups),
            repositories: pick(&self.repositories, &other.repositories),
            slack_id: pick(&self.slack_id, &other.slack_id),
            seen: self.seen.clone(),
        }
    }

    /// Only the fields that differ from `settings`.
    fn changed_from(&self, settings: &UserSettings) -> Self {
        self.combine(&Self::of(settings), |new, old| new.clone().filter(|_| new != old))
    }

    fn seen(&self) -> Result<Option<UserSettings>> {
        let damaged = |_| Kind::Invalid.error("The form is damaged. Check it, and save again.");
        filled(&self.seen).map(|json| serde_json::from_str(&json).map_err(damaged)).transpose()
    }

    /// The form to show after a refusal, which has the edits over the present values, or all that was sent if
    /// nothing was edited. Beside it, the present values that have been set since the refused form was opened.
    pub fn over(&self, present: &UserSettings) -> (Self, Self) {
        let seen = self.seen().ok().flatten().unwrap_or_else(|| present.clone());
        let (present, edits) = (Self::of(present), self.changed_from(&seen));
        let edits = if self.as_change().is_ok_and(|it| it.is_empty()) { self } else { &edits };
        let draft = present.combine(edits, |present, edit| edit.clone().or(present.clone()));
        (draft, present.changed_from(&seen))
    }

    pub fn as_new(&self) -> Result<NewUser> {
        let change = self.as_change()?;
        Ok(NewUser {
            name: self.name.parse().map_err(|why: String| Kind::Invalid.error(why))?,
            role: change.role,
            groups: change.groups.unwrap_or_default(),
            repositories: change.repositories.unwrap_or_default(),
            slack_id: change.slack_id,
            identity: None,
        })
    }

    /// Has only the fields that were edited, so that the others keep what they hold by now.
    pub fn as_change(&self) -> Result<UserChange> {
        let seen = self.seen()?;
        let edits = seen.as_ref().map(|seen| self.changed_from(seen));
        let edits = edits.as_ref().unwrap_or(self);
        let role = edits.role.as_deref().map(parsed).transpose()?;
        Ok(UserChange {
            role: role.flatten(),
            role_from_provider: role == Some(None),
            groups: edits.groups.as_deref().map(groups::split),
            repositories: edits.repositories.as_deref().map(items),
            slack_id: edits.slack_id.clone(),
            seen,
        })
    }
}
