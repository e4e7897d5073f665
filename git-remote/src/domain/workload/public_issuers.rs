//! Issuers that give a token to anyone, so that a trust must name whose workloads it means.

use std::collections::BTreeMap;

use crate::domain::{Kind, Result};

struct PublicIssuer {
    issuer: &'static str,
    /// Claims that name an owner when they are written in full.
    owners: &'static [&'static str],
    /// Claims that name an owner before their first `/`.
    paths: &'static [&'static str],
    /// Claims that end with a ref or an environment.
    refs: &'static [&'static str],
    /// The claim to suggest.
    best: &'static str,
}

const ALL: [PublicIssuer; 2] = [
    PublicIssuer {
        issuer: "https://token.actions.githubusercontent.com",
        owners: &[
            "repository_owner_id",
            "repository_owner",
            "repository_id",
            "enterprise_id",
            "enterprise",
        ],
        paths: &["repository", "workflow_ref", "sub"],
        refs: &["ref", "environment", "workflow_ref", CALLED_WORKFLOW, "sub"],
        best: "repository_owner_id",
    },
    PublicIssuer {
        issuer: "https://gitlab.com",
        owners: &["namespace_id", "namespace_path", "project_id"],
        paths: &["project_path", "namespace_path", "sub"],
        refs: &["ref", "ref_path", "ref_protected", "environment", "ci_config_ref_uri", "sub"],
        best: "namespace_id",
    },
];

/// Names a reusable workflow, which is not the repository that calls it.
const CALLED_WORKFLOW: &str = "job_workflow_ref";
const ANYONE_MAY_CALL: &str = "Only job_workflow_ref limits this trust, so every repository that can call that \
    workflow matches it. If the workflow is public, that is anyone's. Add repository_owner_id.";
const ANY_BRANCH: &str = "A job on any branch matches this trust, an agent's own branch included, so an agent \
    whose code gets a token could start further missions. Add a claim that names the ref, such as ref = \"refs/heads/main\".";

/// Fails if a stranger's workload can match the claims. Gives a warning if that depends on settings at the issuer,
/// or if a job on an agent's branch can.
pub(super) fn check(
    issuer: &str,
    claims: &BTreeMap<String, Vec<String>>,
) -> Result<Option<&'static str>> {
    let Some(public) = ALL.iter().find(|it| it.issuer == issuer.trim_end_matches('/')) else {
        return Ok(None);
    };
    let has = |name: &str, is_fixed: fn(&str) -> bool| {
        claims.get(name).is_some_and(|globs| globs.iter().all(|glob| is_fixed(glob)))
    };
    if public.owners.iter().any(|name| has(name, is_literal))
        || public.paths.iter().any(|name| has(name, has_literal_owner))
    {
        let names_ref = public.refs.iter().any(|name| has(name, |glob| !glob.ends_with('*')));
        return Ok((!names_ref).then_some(ANY_BRANCH));
    }
    if has(CALLED_WORKFLOW, has_literal_owner) {
        return Ok(Some(ANYONE_MAY_CALL));
    }
    Err(Kind::Invalid.error(format!(
        "Anyone can get a token from {issuer} that matches these claims. Add one that names you without a wildcard, such as {}.",
        public.best
    )))
}

fn is_literal(glob: &str) -> bool {
    !glob.contains(['*', '?'])
}

fn has_literal_owner(glob: &str) -> bool {
    is_literal(glob.split('/').next().unwrap_or_default())
}
