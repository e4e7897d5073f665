//! Commits, and the comparison of two.

use serde_json::{Value, json};

use super::{
    Scope,
    diff::{self, File},
    page::Page,
    shapes::merged,
};
use crate::{
    Effect, Error,
    git::is_object_id,
    reply::{Outcome, Reply},
};

const MAX_UNPAGED_COMMITS: usize = 250;
const MAX_FILES: usize = 300;
pub(super) const MAX_FILES_OF_A_COMMIT: usize = 3000;
const EMPTY_TREE: &str = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";

#[derive(Clone)]
pub(super) struct Commit {
    pub id: String,
    /// Whether it is on the right of a `LEFT...RIGHT` range.
    on_right: bool,
    tree: String,
    parents: Vec<String>,
    author: [String; 3],
    committer: [String; 3],
    message: String,
}

impl Commit {
    /// As `git/commits` gives it.
    pub fn git_json(&self, scope: &Scope) -> Value {
        let (api, html, id) = (&scope.api_url, &scope.html_url, &self.id);
        let person = |[name, email, date]: &[String; 3]| json!({ "name": name, "email": email, "date": date });
        let parent = |id| json!({ "sha": id, "url": format!("{api}/commits/{id}"), "html_url": format!("{html}/commit/{id}") });
        json!({
            "sha": id, "node_id": format!("C_{id}"),
            "url": format!("{api}/git/commits/{id}"), "html_url": format!("{html}/commit/{id}"),
            "author": person(&self.author), "committer": person(&self.committer), "message": self.message,
            "tree": { "sha": self.tree, "url": format!("{api}/git/trees/{}", self.tree) },
            "parents": self.parents.iter().map(parent).collect::<Value>(),
            "verification": {
                "verified": false, "reason": "unsigned", "signature": null, "payload": null, "verified_at": null,
            },
        })
    }

    fn json(&self, scope: &Scope) -> Value {
        let url = format!("{}/commits/{}", scope.api_url, self.id);
        let mut outer = json!({ "comments_url": format!("{url}/comments"), "url": url, "author": null, "committer": null });
        let mut inner = merged(self.git_json(scope), json!({ "comment_count": 0 }));
        for name in ["sha", "node_id", "html_url", "parents"] {
            outer[name] = inner.as_object_mut().and_then(|fields| fields.remove(name)).into();
        }
        outer["commit"] = inner;
        outer
    }
}

fn log(scope: &Scope, args: &[&str]) -> Result<Vec<Commit>, Error> {
    let format = "--format=%m%x00%H%x00%T%x00%P%x00%an%x00%ae%x00%ad%x00%cn%x00%ce%x00%cd%x00%B";
    let output = scope.git().text(
        &[&["log", "-z", "--date=format-local:%Y-%m-%dT%H:%M:%SZ", format], args, &["--"]].concat(),
    )?;
    let fields: Vec<_> = output.split('\0').collect();
    let commits = fields.chunks_exact(11).map(|field| Commit {
        on_right: field[0] == ">",
        id: field[1].into(),
        tree: field[2].into(),
        parents: field[3].split_whitespace().map(Into::into).collect(),
        author: [field[4], field[5], field[6]].map(Into::into),
        committer: [field[7], field[8], field[9]].map(Into::into),
        message: field[10].trim_end().into(),
    });
    Ok(commits.collect())
}

/// The commits that refs or ids stand for, each once; `None` if the API does not know one of them.
fn resolve(scope: &Scope, names: &[&str]) -> Option<Vec<Commit>> {
    let plain =
        |name: &&str| !name.starts_with(['-', '^']) && !name.contains("..") && !name.contains(':');
    let revisions: Vec<_> = names.iter().map(|name| format!("{name}^{{commit}}")).collect();
    let args: Vec<_> =
        ["--no-walk=unsorted"].into_iter().chain(revisions.iter().map(String::as_str)).collect();
    let commits = names.iter().all(plain).then(|| log(scope, &args).ok())??;
    let lag = scope.call.switches.api_lag;
    (lag.is_zero()
        || !commits.iter().any(|commit| scope.repository.arrived_within(&commit.id, lag)))
    .then_some(commits)
}

pub(super) fn find(scope: &Scope, name: &str) -> Outcome<Commit> {
    if let Some(commit) = resolve(scope, &[name]).and_then(|mut commits| commits.pop()) {
        return Ok(commit);
    }
    scope.require_commits()?;
    Err(Reply::error(422, &format!("No commit found for SHA: {name}")))
}

pub(super) fn list(scope: &Scope) -> Outcome {
    scope.require_commits()?;
    let tip = find(scope, scope.call.parameter("sha").unwrap_or("HEAD"))
        .map_err(|_| Reply::not_found())?;
    Ok(Page::answer(scope, &log(scope, &[&tip.id])?, |commit| commit.json(scope)))
}

pub(super) fn get(scope: &Scope, name: &str) -> Outcome {
    let (commit, page) = (find(scope, name)?, Page::sized(scope, MAX_FILES, MAX_FILES));
    let parent = commit.parents.first().map_or(EMPTY_TREE, String::as_str);
    let (files, total) = diff::files(scope, parent, &commit.id, page.range(MAX_FILES_OF_A_COMMIT))?;
    let files: Value = files.iter().map(|file| file.json(scope, &commit.id)).collect();
    let reply = Reply::json(200, &merged(commit.json(scope), json!({ "files": files })));
    Ok(page.link(scope, total.min(MAX_FILES_OF_A_COMMIT), reply))
}

/// How two commits stand to each other.
pub(super) struct Comparison {
    pub base: Commit,
    pub head: Commit,
    pub merge_base: Commit,
    /// Oldest first.
    pub ahead: Vec<Commit>,
    behind: usize,
}

impl Comparison {
    pub fn of(scope: &Scope, base_name: &str, head_name: &str) -> Outcome<Self> {
        let ends = resolve(scope, &[base_name, head_name]).unwrap_or_default();
        let (Some(base), Some(head)) = (ends.first().cloned(), ends.last().cloned()) else {
            return Err(Reply::not_found());
        };
        let range = format!("{}...{}", base.id, head.id);
        let commits = log(scope, &["--left-right", "--date-order", "--reverse", &range])?;
        let (ahead, behind): (Vec<_>, Vec<_>) =
            commits.into_iter().partition(|commit| commit.on_right);
        let merge_base = match (ahead.len(), behind.len()) {
            (_, 0) => base.clone(),
            (0, _) => head.clone(),
            _ => {
                let unrelated = || {
                    Reply::error(
                        404,
                        &format!("No common ancestor between {base_name} and {head_name}."),
                    )
                };
                let id = scope
                    .git()
                    .text(&["merge-base", &base.id, &head.id])
                    .map_err(|_| unrelated())?;
                log(scope, &["--no-walk", &id])?.pop().ok_or_else(unrelated)?
            }
        };
        Ok(Self { base, head, merge_base, ahead, behind: behind.len() })
    }

    fn summary(&self, scope: &Scope) -> Value {
        let status = match (self.ahead.len(), self.behind) {
            (0, 0) => "identical",
            (_, 0) => "ahead",
            (0, _) => "behind",
            _ => "diverged",
        };
        let path = format!("compare/{}...{}", self.base.id, self.head.id);
        let html_url = format!("{}/{path}", scope.html_url);
        json!({
            "url": format!("{}/{path}", scope.api_url), "html_url": html_url, "permalink_url": html_url,
            "diff_url": format!("{html_url}.diff"), "patch_url": format!("{html_url}.patch"),
            "base_commit": self.base.json(scope), "merge_base_commit": self.merge_base.json(scope),
            "status": status, "ahead_by": self.ahead.len(), "behind_by": self.behind, "total_commits": self.ahead.len(),
        })
    }
}

pub(super) fn compare(scope: &Scope, range: &str) -> Outcome {
    let (base, head) = range.split_once("...").ok_or_else(Reply::not_found)?;
    let (base, head) = (without_owner(scope, base), without_owner(scope, head));
    let mut comparison = Comparison::of(scope, base, head)?;
    check_known(scope, base, &comparison.base)?;
    check_known(scope, head, &comparison.head)?;
    if let Some(Effect::CompareExtraCommit(id)) = &scope.call.effect {
        comparison.ahead.insert(0, Commit { id: id.clone(), ..comparison.head.clone() });
    }
    let (page, ahead) = (Page::sized(scope, MAX_UNPAGED_COMMITS, 100), &comparison.ahead);
    let paged = ["page", "per_page"].iter().any(|name| scope.call.parameter(name).is_some());
    let listed = if paged {
        page.slice(ahead)
    } else {
        &ahead[ahead.len().saturating_sub(MAX_UNPAGED_COMMITS)..]
    };
    let mut answer = comparison.summary(scope);
    answer["commits"] = listed.iter().map(|commit| commit.json(scope)).collect();
    if page.number == 1 {
        let (mut files, _) =
            diff::files(scope, &comparison.merge_base.id, &comparison.head.id, 0..MAX_FILES)?;
        if let Some(Effect::CompareExtraPath(path)) = &scope.call.effect {
            files.truncate(MAX_FILES - 1);
            files.insert(files.partition_point(|file| file.name < *path), File::invented(path));
        }
        answer["files"] = files.iter().map(|file| file.json(scope, &comparison.head.id)).collect();
    }
    let reply = Reply::json(200, &answer);
    Ok(if paged { page.link(scope, ahead.len(), reply) } else { reply })
}

/// `OWNER:ref` is `ref` for the repository's own owner. There are no forks.
pub(super) fn without_owner<'a>(scope: &Scope, name: &'a str) -> &'a str {
    let own = |owner: &str| scope.repository.owner().eq_ignore_ascii_case(owner);
    name.split_once(':').filter(|(owner, _)| own(owner)).map_or(name, |(_, name)| name)
}

/// Applies the switches for what GitHub may or may not be able to compare.
fn check_known(scope: &Scope, name: &str, commit: &Commit) -> Outcome<()> {
    let switches = &scope.call.switches;
    let is_tag_id = is_object_id(name) && !name.eq_ignore_ascii_case(&commit.id);
    let holders =
        ["for-each-ref", "--count=1", "--contains", &commit.id, "refs/heads/", "refs/tags/"];
    let unknown = (is_tag_id && !switches.compare_peels_tag_ids)
        || (!switches.compare_sees_custom_refs && scope.git().text(&holders)?.is_empty());
    if unknown { Err(Reply::not_found()) } else { Ok(()) }
}
