//! The fields of a template's form and of the form for a mission from it, and what they ask for.

use serde::Deserialize;

use crate::{
    domain::{
        Error, Kind, Labels, Result, TemplateName, token,
        workload::{KeySet, Trust, TrustFile},
    },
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
    pub trust: String,
    pub trust_keys: String,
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
        let keys = template.trust.as_ref().and_then(|trust| trust.jwks.as_ref());
        let mut fields = Self {
            name: String::new(),
            repositories: template.repositories.join(" "),
            policy,
            policy_text: policy_text.clone().unwrap_or_default(),
            text_name,
            expires: template.expires.clone(),
            launchers: template.launcher_names().join(" "),
            labels: template.labels.to_string(),
            trust: template.trust.as_ref().map(Trust::to_toml).unwrap_or_default(),
            trust_keys: keys.and_then(|keys| serde_json::to_string(keys).ok()).unwrap_or_default(),
            max_active: template.max_active.to_string(),
            version: Some(template.version),
            seen: String::new(),
        };
        fields.seen = fields.editable().map(|field| digest(field)).join(" ");
        fields
    }

    fn editable(&mut self) -> [&mut String; 10] {
        [
            &mut self.repositories,
            &mut self.policy,
            &mut self.policy_text,
            &mut self.text_name,
            &mut self.expires,
            &mut self.launchers,
            &mut self.labels,
            &mut self.trust,
            &mut self.trust_keys,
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

    fn trust(&self) -> Result<Option<Trust>> {
        if filled(&self.trust).is_none() {
            return Ok(None);
        }
        let file = TrustFile::parse(&self.trust)?;
        let keys = filled(&self.trust_keys).map(|keys| KeySet::parse(&keys)).transpose()?;
        if file.jwks_file.is_some() && keys.is_none() {
            return Err(Kind::Invalid.error(
                "The console cannot read a jwks_file. Paste that file into the box for the issuer's keys.",
            ));
        }
        Ok(Some(file.with_keys(keys)))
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
        let trust = self.trust()?;
        Ok(TemplateChange {
            repositories: Some(items(&self.repositories)),
            policy: Some(if text.is_some() { &self.text_name } else { &self.policy }.clone()),
            policy_text: text,
            expires: filled(&self.expires),
            labels: Some(Labels::parse_line(&self.labels)?),
            signing_keys: None,
            launchers: Some(launchers.collect::<Result<_>>()?),
            remove_trust: trust.is_none(),
            trust,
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
