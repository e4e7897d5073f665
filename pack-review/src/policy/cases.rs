//! A team's own test cases for its policy: a described push, and the verdict that it should get.

use std::{collections::BTreeSet, path::Path};

use gix::{ObjectId, hash::Kind};
use serde::Serialize;

use super::{
    Policy,
    load::Loader,
    read::{ACTIONS, EFFECTS},
    source::{self, Diagnostic, Field, PolicyError, Result, Source},
};
use crate::{
    Action, Change, Effect, Entry, RepoPath, Secret, Update,
    facts::{ChangeFacts, CommitFacts, Content, Facts, RefFacts},
};

const MAX_COMMITS: u64 = 1_000_000;

#[rustfmt::skip]
const CASE_KEYS: &[&str] = &[
    "name", "expect", "rules", "branch", "tag", "action", "own", "paths", "link_paths", "submodule_paths", "commits",
    "size", "binary", "added_text", "secret", "message", "author", "signed",
];

/// How one case came out.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CaseResult {
    pub name: String,
    pub line: usize,
    pub passed: bool,
    pub expected: Effect,
    pub verdict: Effect,
    /// The rules that should fire, if the case says.
    pub expected_rules: Option<BTreeSet<String>>,
    /// The rules that fired; or `branches`, `tags` or `limits`, if that setting refuses the push.
    pub rules: BTreeSet<String>,
}

/// Runs a file of cases against the policy that it names, or against `policy` if one is given.
pub fn run_policy_cases(file: &Path, policy: Option<Policy>) -> Result<Vec<CaseResult>> {
    let name = file.display().to_string();
    let text = source::read_file(file).map_err(|message| {
        PolicyError(Diagnostic { file: Some(name.clone()), line: None, message })
    })?;
    let source = Source::parse(Some(&name), &text)?;
    let root = source.root();
    let Some(cases) =
        root.get("cases").map(Field::items).transpose()?.filter(|cases| !cases.is_empty())
    else {
        return Err(root.error(
            "there are no `[[cases]]`; this takes a file of cases, which names its `policy`",
        ));
    };
    root.only(&["policy", "default_branch", "cases"])?;
    let policy = match (policy, root.get("policy")) {
        (Some(policy), _) => policy,
        (None, Some(field)) => {
            Loader::default()
                .named(&field.text()?, file.parent().unwrap_or(file), &|fault| field.error(fault))?
        }
        (None, None) => {
            return Err(root.error("name the policy to test, as in `policy = \"policy.toml\"`"));
        }
    };
    let default_branch = root.get("default_branch").map(Field::text).transpose()?;
    cases
        .into_iter()
        .map(|case| run(case, &policy, default_branch.as_deref().unwrap_or("main")))
        .collect()
}

fn run(table: Field, policy: &Policy, default_branch: &str) -> Result<CaseResult> {
    table.only(CASE_KEYS)?;
    let expect = table
        .get("expect")
        .ok_or_else(|| table.error("this case needs `expect`: allow, ask or deny"))?;
    let expected = expect.choice(EFFECTS, Effect::as_str)?;
    let expected_rules =
        table.optional("rules", |field| field.list(Field::text))?.map(BTreeSet::from_iter);
    let (verdict, rules) = verdict(policy, &facts(table, policy, default_branch)?, default_branch);
    let line = table.note("").line.unwrap_or(1);
    Ok(CaseResult {
        name: table
            .optional("name", Field::text)?
            .unwrap_or_else(|| format!("the case on line {line}")),
        line,
        passed: verdict == expected
            && expected_rules.as_ref().is_none_or(|expected| *expected == rules),
        expected,
        verdict,
        expected_rules,
        rules,
    })
}

fn verdict(policy: &Policy, facts: &Facts, default_branch: &str) -> (Effect, BTreeSet<String>) {
    let refused = |setting: &str| (Effect::Deny, BTreeSet::from([setting.to_owned()]));
    let name = &facts.refs[0].update.name;
    if !policy.may_push(name, Some(default_branch)) {
        return refused(if policy.may_write() && name.starts_with("refs/tags/") {
            "tags"
        } else {
            "branches"
        });
    }
    let mut sizes = facts.changes.iter().filter_map(|change| Some(change.content.as_ref()?.size));
    if facts.commits.len() as u64 > policy.limits.commits
        || facts.changes.len() as u64 > policy.limits.paths
        || sizes.any(|size| size > policy.limits.file_size)
    {
        return refused("limits");
    }
    let judgement = policy.judge(facts);
    (judgement.verdict, judgement.findings.into_iter().map(|finding| finding.rule).collect())
}

/// The push that a case describes. One commit id stands for all of its commits, which are alike.
fn facts(case: Field, policy: &Policy, default_branch: &str) -> Result<Facts> {
    let id = ObjectId::null(Kind::Sha1).into();
    let update = update(case)?;
    let is_delete = update.action == Action::Delete;
    let count = case.optional("commits", Field::count)?.unwrap_or(u64::from(!is_delete));
    if count > MAX_COMMITS {
        return Err(case.error("`commits` can be at most 1_000_000"));
    }
    let secret = case.optional("secret", Field::flag)?.unwrap_or(false).then(|| Secret {
        kind: String::new(),
        commit: id,
        path: None,
        line: 1,
        masked: String::new(),
        fingerprint: String::new(),
    });
    let changes = changes(case, policy, &secret)?;
    if (is_delete && count > 0) || (count == 0 && !changes.is_empty()) {
        return Err(case.error("paths come with commits, and a delete brings neither"));
    }
    let text = |key| case.optional(key, Field::raw).map(|text| text.unwrap_or_default().as_bytes());
    let mut matched = policy.match_commit(text("author")?, text("message")?);
    // A case that does not give the author or message is not about the rules that ask for it.
    matched.retain(|name| {
        policy.rule(name).is_some_and(|rule| {
            (case.get("author").is_some()
                || (rule.when.authors.is_none() && rule.when.except_authors.is_none()))
                && (case.get("message").is_some()
                    || (rule.when.message.is_none() && rule.when.except_message.is_none()))
        })
    });
    let signed = case.optional("signed", Field::flag)?.unwrap_or(true);
    let branch = update.name.strip_prefix("refs/heads/");
    let pushed = RefFacts {
        protected: branch.is_some_and(|branch| policy.is_protected(branch, Some(default_branch))),
        own: case.optional("own", Field::flag)?.unwrap_or(false) && branch.is_some(),
        commits: (0..count as u32).collect(),
        changes: (0..changes.len() as u32).collect(),
        secrets: secret.into_iter().filter(|_| changes.is_empty()).collect(),
        update,
    };
    let commits = (0..count).map(|_| CommitFacts {
        id,
        matched: matched.clone(),
        signed,
        secrets: Vec::new(),
    });
    Ok(Facts { refs: vec![pushed], commits: commits.collect(), changes })
}

fn update(case: Field) -> Result<Update> {
    let action = case.optional("action", |field| field.choice(ACTIONS, Action::as_str))?;
    let full = |prefix, name: String| format!("{prefix}{}", name.trim_start_matches(prefix));
    let (name, action) =
        match (case.optional("branch", Field::text)?, case.optional("tag", Field::text)?, action) {
            (Some(branch), None, _) => {
                (full("refs/heads/", branch), action.unwrap_or(Action::Update))
            }
            (None, Some(tag), Some(Action::Update)) => (full("refs/tags/", tag), Action::Force),
            (None, Some(tag), _) => (full("refs/tags/", tag), action.unwrap_or(Action::Create)),
            _ => return Err(case.error("this case needs either `branch` or `tag`")),
        };
    Ok(Update { name, old: None, new: None, action })
}

fn changes(case: Field, policy: &Policy, secret: &Option<Secret>) -> Result<Vec<ChangeFacts>> {
    let id = ObjectId::null(Kind::Sha1).into();
    let added_text = case.optional("added_text", Field::raw)?.unwrap_or_default();
    let size = case.optional("size", Field::size)?.unwrap_or(added_text.len() as u64);
    let binary = case.optional("binary", Field::flag)?.unwrap_or(false);
    let mut changes = Vec::new();
    for (key, mode) in
        [("paths", 0o100644), ("link_paths", 0o120000), ("submodule_paths", 0o160000)]
    {
        for path in case.optional(key, |field| field.list(path))?.unwrap_or_default() {
            let entry = Entry { mode, id };
            let mut content = Content {
                size,
                binary,
                secrets: secret.iter().cloned().collect(),
                ..Content::default()
            };
            added_text
                .lines()
                .for_each(|line| policy.match_added(&path, line.as_bytes(), &mut content.matched));
            let change = Change { path, commit: Some(id), old: None, new: Some(entry) };
            changes
                .push(ChangeFacts { change, content: (!entry.is_submodule()).then_some(content) });
        }
    }
    match ["added_text", "size", "binary"].into_iter().find_map(|key| case.get(key)) {
        Some(field) if changes.is_empty() => {
            Err(field.error(format!("`{}` describes files; add `paths`", field.key)))
        }
        _ => Ok(changes),
    }
}

fn path(item: Field) -> Result<RepoPath> {
    let text = item.text()?;
    let path = text.trim_start_matches("./").trim_start_matches('/');
    if path.is_empty() || path.ends_with('/') || path.contains(['\\', '*']) {
        return Err(
            item.error(format!("{text:?} must be the path of one file, such as \"src/main.rs\""))
        );
    }
    Ok(path.as_bytes().into())
}
