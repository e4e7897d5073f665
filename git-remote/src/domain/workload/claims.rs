//! What a token says of its workload. A claim is always text, and never a pattern.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use crate::domain::{Kind, Labels, Result, labels::Label, text};

/// Of a claim in a label, so that all of one issuer's fit a mission.
const MAX_LABEL: usize = 300;
/// An object with a longer name is not opened. Each claim in it would copy that name, and anyone can send a token.
const MAX_PARENT: usize = 200;

/// Each label that identifies a workload, and the claim that it comes from.
const LABELS: [(&str, &str); 15] = [
    ("sub", "sub"),
    // GitHub Actions
    ("repository", "repository"),
    ("ref", "ref"),
    ("sha", "sha"),
    ("workflow", "workflow"),
    ("job_workflow_ref", "job_workflow_ref"),
    ("run_id", "run_id"),
    ("run_attempt", "run_attempt"),
    ("actor", "actor"),
    // Kubernetes
    ("namespace", "kubernetes.io.namespace"),
    ("serviceaccount", "kubernetes.io.serviceaccount.name"),
    ("pod", "kubernetes.io.pod.name"),
    // GitLab
    ("project_path", "project_path"),
    ("pipeline_id", "pipeline_id"),
    ("job_id", "job_id"),
];

/// Claims by name. A nested claim's name is its path, joined with dots.
#[derive(Debug)]
pub(crate) struct Claims(BTreeMap<String, Value>);

/// The values in nested objects, each under its path. Two paths can give the same name.
pub(super) fn flatten(object: &Map<String, Value>) -> Vec<(String, &Value)> {
    let (mut all, mut open) = (Vec::new(), vec![(String::new(), object)]);
    while let Some((prefix, object)) = open.pop() {
        for (key, value) in object {
            let name = format!("{prefix}{key}");
            match value {
                Value::Object(inner) if name.len() <= MAX_PARENT => open.push((name + ".", inner)),
                _ => all.push((name, value)),
            }
        }
    }
    all
}

/// Fails if one of the labels is one that a claim could give, so that nobody can pose as a workload.
pub(crate) fn check_not_from_claims(labels: &Labels) -> Result<()> {
    let is_reserved = |it: &Label| LABELS.iter().any(|(own, _)| own.eq_ignore_ascii_case(&it.name));
    match labels.iter().find(is_reserved) {
        None => Ok(()),
        Some(Label { name, .. }) => Err(Kind::Forbidden.error(format!(
            "In a template with a trust, the label {name} comes only from a token's claims. \
             Leave it out, or give yours another name."
        ))),
    }
}

/// A string, number or boolean as text.
pub(super) fn text_of(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

/// The items of a list, or else the one value.
pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

impl Claims {
    /// A name that two paths give has no value, so that neither can stand in for the other.
    pub(super) fn new(payload: &Map<String, Value>) -> Self {
        let mut claims = BTreeMap::new();
        for (name, value) in flatten(payload) {
            claims.entry(name).and_modify(|it| *it = Value::Null).or_insert_with(|| value.clone());
        }
        Self(claims)
    }

    /// `None` for a list, too.
    pub fn text(&self, name: &str) -> Option<String> {
        text_of(self.0.get(name)?)
    }

    /// The claim's one value, or those of its list.
    pub(super) fn texts(&self, name: &str) -> Vec<String> {
        self.0.get(name).map_or(&[][..], items).iter().filter_map(text_of).collect()
    }

    /// The labels that say which workload this is, and those that it asks for.
    ///
    /// It may not ask for a label that a claim could give, also when its token lacks that claim.
    pub fn labels_with(&self, asked: &Labels) -> Result<Labels> {
        check_not_from_claims(asked)?;
        let own = LABELS.iter().filter_map(|(label, claim)| {
            Label::new(
                label,
                &text::cut(&text::plain(self.text(claim)?).replace('\t', " "), MAX_LABEL),
            )
            .ok()
        });
        Labels::new(own.chain(asked.iter()))
    }
}
