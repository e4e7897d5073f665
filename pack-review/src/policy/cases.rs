//! A team's own test cases for its policy: a described push, and the verdict that it should get.

use std::{collections::BTreeSet, path::Path, sync::Arc};

use gix::{ObjectId, hash::Kind};
use serde::{Deserialize, Serialize};
use toml::Spanned;

use super::{
    Policy, RuleEffect, SharedPolicies,
    load::Loader,
    source::{self, Diagnostic, PolicyError, Result, Source},
    values::{ActionName, Count, EffectName, FilePath, SignName, Size, Table, Text},
};
use crate::{
    Action, Change, Effect, Entry, Finding, Secret, Update,
    facts::{ChangeFacts, CommitFacts, Content, Facts, RefFacts},
    signs::{Basis, Hit},
};

const MAX_COMMITS: u64 = 1_000_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CasesFile {
    policy: Option<Spanned<Text>>,
    default_branch: Option<Text>,
    mission: Option<Text>,
    cases: Vec<Spanned<Table<Case>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Case {
    name: Option<Text>,
    expect: Option<EffectName>,
    rules: Option<Vec<Text>>,
    branch: Option<Text>,
    tag: Option<Text>,
    git_notes: Option<Text>,
    action: Option<ActionName>,
    own: bool,
    paths: Vec<FilePath>,
    link_paths: Vec<FilePath>,
    submodule_paths: Vec<FilePath>,
    commits: Option<Count>,
    size: Option<Spanned<Size>>,
    binary: Option<Spanned<bool>>,
    added_text: Option<Spanned<String>>,
    secret: bool,
    finds: Option<Spanned<Vec<SignName>>>,
    message: Option<String>,
    author: Option<String>,
    signed: Option<bool>,
}

/// The result of one case.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CaseResult {
    pub name: String,
    pub line: usize,
    pub passed: bool,
    /// `Allow` also where the case expects `warn`.
    pub expected: Effect,
    /// The case expects the push to land with a warning.
    pub expects_warning: bool,
    pub verdict: Effect,
    /// The rules that should fire, if the case says.
    pub expected_rules: Option<BTreeSet<String>>,
    /// The rules that fired; or `branches`, `tags`, `git_notes` or `limits`, if that setting refuses the push.
    pub rules: BTreeSet<String>,
    /// Those among `rules` that only warn.
    pub warnings: BTreeSet<String>,
}

/// Runs a file of cases against the policy that it names, or against `policy` if one is given.
pub fn run_policy_cases(file: &Path, policy: Option<Policy>) -> Result<Vec<CaseResult>> {
    run_file(file, policy, Loader::default())
}

/// Like [`run_policy_cases`], but the file's policy may be, or extend, a shared policy.
pub fn run_policy_cases_with(
    file: &Path,
    policy: Option<Policy>,
    shared: SharedPolicies,
) -> Result<Vec<CaseResult>> {
    run_file(file, policy, Loader { shared: Some(shared), ..Loader::default() })
}

fn run_file(file: &Path, policy: Option<Policy>, mut loader: Loader) -> Result<Vec<CaseResult>> {
    let name = file.display().to_string();
    let text = source::read_file(file).map_err(|message| {
        PolicyError(Diagnostic { file: Some(name.clone()), line: None, message })
    })?;
    let source = Source { file: Some(&name), text: &text };
    let written: CasesFile = source.parse(|table| {
        let cases = table.get("cases").map(Spanned::get_ref);
        cases.is_none_or(|cases| cases.as_array().is_some_and(|list| list.is_empty())).then_some(
            "there are no `[[cases]]`; this takes a file of cases, which names its `policy`",
        )
    })?;
    let policy = match (policy, &written.policy) {
        (Some(policy), _) => policy,
        (None, Some(name)) => {
            let fail = |fault| source.error(name.span(), fault);
            loader.load(&name.get_ref().0, file.parent().unwrap_or(file), &fail)?
        }
        (None, None) => {
            return Err(
                source.error(0..0, "name the policy to test, as in `policy = \"policy.toml\"`")
            );
        }
    };
    let policy = policy.for_mission(written.mission.as_ref().map_or("mission", |name| &name.0))?;
    let default_branch = written.default_branch.as_ref().map_or("main", |name| &name.0);
    written.cases.iter().map(|case| run(case, &policy, default_branch, source)).collect()
}

fn run(
    table: &Spanned<Table<Case>>,
    policy: &Policy,
    default_branch: &str,
    source: Source,
) -> Result<CaseResult> {
    let Table(case) = table.get_ref();
    let Some(EffectName(expected)) = case.expect else {
        return Err(
            source.error(table.span(), "this case needs `expect`: allow, warn, ask or deny")
        );
    };
    let (expected, expects_warning) = (expected.verdict(), expected == RuleEffect::Warn);
    let about_files = [
        ("added_text", case.added_text.as_ref().map(Spanned::span)),
        ("finds", case.finds.as_ref().map(Spanned::span)),
        ("size", case.size.as_ref().map(Spanned::span)),
        ("binary", case.binary.as_ref().map(Spanned::span)),
    ];
    if let Some((key, span)) = about_files.into_iter().find(|(_, span)| span.is_some())
        && [&case.paths, &case.link_paths, &case.submodule_paths].iter().all(|it| it.is_empty())
    {
        return Err(source.error(span, format!("`{key}` describes files; add `paths`")));
    }
    let facts =
        facts(case, policy, default_branch).map_err(|fault| source.error(table.span(), fault))?;
    let (verdict, mut rules, warnings) = verdict(policy, &facts, default_branch);
    rules.extend(warnings.iter().cloned());
    let expected_rules =
        case.rules.as_ref().map(|list| list.iter().map(|it| it.0.clone()).collect());
    let line = source.note(table.span(), "").line.unwrap_or(1);
    Ok(CaseResult {
        name: case
            .name
            .as_ref()
            .map_or_else(|| format!("the case on line {line}"), |it| it.0.clone()),
        line,
        passed: verdict == expected
            && !(expects_warning && warnings.is_empty())
            && expected_rules.as_ref().is_none_or(|expected| *expected == rules),
        expected,
        expects_warning,
        warnings,
        verdict,
        expected_rules,
        rules,
    })
}

/// The verdict, the rules that hold or deny, and the rules that warn.
fn verdict(
    policy: &Policy,
    facts: &Facts,
    default_branch: &str,
) -> (Effect, BTreeSet<String>, BTreeSet<String>) {
    let refused =
        |setting: &str| (Effect::Deny, BTreeSet::from([setting.to_owned()]), BTreeSet::new());
    let name = &facts.refs[0].update.name;
    if !policy.may_push(name, Some(default_branch)) {
        return refused(match policy.may_write() {
            true if name.starts_with("refs/tags/") => "tags",
            true if name.starts_with("refs/notes/") => "git_notes",
            _ => "branches",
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
    let rules = |findings: Vec<Finding>| findings.into_iter().map(|finding| finding.rule).collect();
    (judgement.verdict, rules(judgement.findings), rules(judgement.warnings))
}

/// The push that a case describes. One commit id stands for all of its commits, which are alike.
fn facts(
    case: &Case,
    policy: &Policy,
    default_branch: &str,
) -> std::result::Result<Facts, &'static str> {
    let id = ObjectId::null(Kind::Sha1).into();
    let update =
        update(case).ok_or("this case needs either `branch` or `tag`, or else `git_notes`")?;
    let is_delete = update.action == Action::Delete;
    let count = case.commits.as_ref().map_or(u64::from(!is_delete), |count| count.0);
    if count > MAX_COMMITS {
        return Err("`commits` can be at most 1_000_000");
    }
    let secret = case.secret.then(|| Secret {
        kind: String::new(),
        commit: id,
        path: None,
        line: 1,
        masked: String::new(),
        fingerprint: String::new(),
    });
    let changes = changes(case, policy, &secret);
    if (is_delete && count > 0) || (count == 0 && !changes.is_empty()) {
        return Err("paths come with commits, and a delete brings neither");
    }
    let [author, message] =
        [&case.author, &case.message].map(|it| it.as_deref().unwrap_or_default());
    let mut matched = policy.match_commit(author.as_bytes(), message.as_bytes());
    // If a case leaves out the author or the message, rules with a condition on that value do not fire.
    matched.retain(|name| {
        policy.rule(name).is_some_and(|rule| {
            (case.author.is_some()
                || (rule.when.authors.is_none() && rule.when.except_authors.is_none()))
                && (case.message.is_some()
                    || (rule.when.message.is_none() && rule.when.except_message.is_none()))
        })
    });
    let signed = case.signed.unwrap_or(true);
    let branch = update.name.strip_prefix("refs/heads/");
    let pushed = RefFacts {
        protected: branch.is_some_and(|branch| policy.is_protected(branch, Some(default_branch))),
        own: case.own && branch.is_some(),
        commits: (0..count as u32).collect(),
        changes: (0..changes.len() as u32).collect(),
        secrets: secret.into_iter().filter(|_| changes.is_empty()).collect(),
        hits: Vec::new(),
        update,
    };
    let commits = (0..count).map(|_| CommitFacts {
        id,
        matched: matched.clone(),
        signed,
        message: 0,
        secrets: Vec::new(),
    });
    Ok(Facts { refs: vec![pushed], commits: commits.collect(), changes })
}

/// `None` unless the case names one branch, tag or notes ref.
fn update(case: &Case) -> Option<Update> {
    let full = |prefix, name: &Text| format!("{prefix}{}", name.0.trim_start_matches(prefix));
    let action = case.action.as_ref().map(|action| action.0);
    let (name, action) = match (&case.branch, &case.tag, &case.git_notes) {
        (Some(name), None, None) => (full("refs/heads/", name), action.unwrap_or(Action::Update)),
        (None, None, Some(name)) => (full("refs/notes/", name), action.unwrap_or(Action::Update)),
        (None, Some(tag), None) if action == Some(Action::Update) => {
            (full("refs/tags/", tag), Action::Force)
        }
        (None, Some(tag), None) => (full("refs/tags/", tag), action.unwrap_or(Action::Create)),
        _ => return None,
    };
    let old = (action != Action::Create).then(|| ObjectId::null(Kind::Sha1).into());
    Some(Update { name, old, new: None, action })
}

fn changes(case: &Case, policy: &Policy, secret: &Option<Secret>) -> Vec<ChangeFacts> {
    let id = ObjectId::null(Kind::Sha1).into();
    let added_text = case.added_text.as_ref().map_or("", |text| text.get_ref());
    let size = case.size.as_ref().map_or(added_text.len() as u64, |size| size.get_ref().0);
    let binary = case.binary.as_ref().is_some_and(|binary| *binary.get_ref());
    let signs = case.finds.iter().flat_map(Spanned::get_ref);
    let hits =
        Vec::from_iter(signs.map(|sign| Arc::new(Hit::new(sign.0, Basis::File, String::new()))));
    let mut changes = Vec::new();
    for (paths, mode) in
        [(&case.paths, 0o100644), (&case.link_paths, 0o120000), (&case.submodule_paths, 0o160000)]
    {
        for FilePath(path) in paths {
            let entry = Entry { mode, id };
            let mut content = Content {
                size,
                binary,
                secrets: secret.iter().cloned().collect(),
                ..Content::default()
            };
            added_text
                .lines()
                .for_each(|line| policy.match_added(path, line.as_bytes(), &mut content.matched));
            let change =
                Change { path: path.clone(), commit: Some(id), old: None, new: Some(entry) };
            let content = (!entry.is_submodule()).then_some(content);
            changes.push(ChangeFacts { change, content, hits: hits.clone() });
        }
    }
    changes
}
