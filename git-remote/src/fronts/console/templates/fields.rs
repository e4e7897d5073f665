//! The fields of a template's form and of the form for a mission from it, and what they ask for.

use serde::Deserialize;

use crate::{
    domain::{Error, Kind, Labels, Result, TemplateName, token},
    fronts::console::{filled, items},
    operations::missions::{NewMission, NewTemplate, TemplateChange, TemplateInFull},
};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Fields {
    pub name: String,
    pub repositories: String,
    pub policy: String,
    pub policy_text: String,
    /// The name under which `policy_text` is stored, such as that of the file that it came from.
    pub text_name: String,
    pub expires: String,
    pub launchers: String,
    pub labels: String,
    pub max_active: String,
    /// Of the template that the form was filled from.
    pub version: Option<i64>,
    /// A digest of each of the `editable` fields as the form was filled, with spaces between them.
    pub seen: String,
}

fn invalid(why: String) -> Error {
    Kind::Invalid.error(why)
}

/// A browser sends each line break as two characters.
fn with_plain_breaks(field: &str) -> String {
    field.replace("\r\n", "\n")
}

fn digest(field: &str) -> String {
    token::digest(with_plain_breaks(field))
}

impl Fields {
    pub fn of(TemplateInFull { template, policy_text, .. }: &TemplateInFull) -> Self {
        let name = template.policy.clone().unwrap_or_default();
        let (policy, text_name) =
            if policy_text.is_some() { (String::new(), name) } else { (name, String::new()) };
        let mut fields = Self {
            name: String::new(),
            repositories: template.repositories.join(" "),
            policy,
            policy_text: policy_text.clone().unwrap_or_default(),
            text_name,
            expires: template.expires.clone(),
            launchers: template.launcher_names().join(" "),
            labels: template.labels.to_string(),
            max_active: template.max_active.to_string(),
            version: Some(template.version),
            seen: String::new(),
        };
        fields.seen = fields.editable().map(|field| digest(field)).join(" ");
        fields
    }

    fn editable(&mut self) -> [&mut String; 8] {
        [
            &mut self.repositories,
            &mut self.policy,
            &mut self.policy_text,
            &mut self.text_name,
            &mut self.expires,
            &mut self.launchers,
            &mut self.labels,
            &mut self.max_active,
        ]
    }

    /// The form to show after a stale one was refused: its edits over the present values.
    pub fn over(mut self, mut present: Self) -> Self {
        let seen = std::mem::take(&mut self.seen);
        let mut seen = seen.split(' ');
        for (typed, field) in self.editable().into_iter().zip(present.editable()) {
            if seen.next() != Some(&digest(typed)) {
                std::mem::swap(typed, field);
            }
        }
        present
    }

    pub fn as_new(&self) -> Result<NewTemplate> {
        Ok(self.as_change()?.into_new(self.name.parse().map_err(invalid)?))
    }

    pub fn as_change(&self) -> Result<TemplateChange> {
        let text = filled(&self.policy_text).map(|_| with_plain_breaks(&self.policy_text));
        if text.is_some() && filled(&self.policy).is_some() {
            return Err(Kind::Invalid.error(
                "Nothing was saved: you named a policy, and the box for your own has text. Empty one of the two.",
            ));
        }
        let launchers =
            items(&self.launchers).into_iter().map(|name| name.parse().map_err(invalid));
        let not_a_number = |_| {
            Kind::Invalid.error("Write the most active missions as a whole number, such as 500.")
        };
        let max_active = filled(&self.max_active).map(|it| it.parse().map_err(not_a_number));
        Ok(TemplateChange {
            repositories: Some(items(&self.repositories)),
            policy: Some(if text.is_some() { &self.text_name } else { &self.policy }.clone()),
            policy_text: text,
            expires: filled(&self.expires),
            labels: Some(Labels::parse_line(&self.labels)?),
            signing_keys: None,
            launchers: Some(launchers.collect::<Result<_>>()?),
            max_active: max_active.transpose()?,
            seen_version: self.version,
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct MissionFields {
    pub name: String,
    pub repositories: String,
    pub expires: String,
    pub labels: String,
}

impl MissionFields {
    pub fn as_new(&self, template: &TemplateName) -> Result<NewMission> {
        Ok(NewMission {
            name: self.name.parse().map_err(invalid)?,
            template: Some(template.clone()),
            repositories: items(&self.repositories),
            policy: None,
            policy_text: None,
            expires: filled(&self.expires),
            signing_keys: Vec::new(),
            labels: Labels::parse_line(&self.labels)?,
        })
    }
}
