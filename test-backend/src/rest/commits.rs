//! Commits, and the comparison of two.

use serde_json::{Value, json};

use super::{
    RepoContext,
    common_json::merged,
    diff::{self, File},
    page::Page,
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
    /// The commit in the format of the `git/commits` endpoint.
    pub fn git_json(&self, context: &RepoContext) -> Value {
        let (api, html, id) = (&context.api_url, &context.html_url, &self.id);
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

    fn json(&self, context: &RepoContext) -> Value {
        let url = format!("{}/commits/{}", context.api_url, self.id);
        let mut outer = json!({ "comments_url": format!("{url}/comments"), "url": url, "author": null, "committer": null });
        let mut inner = merged(self.git_json(context), json!({ "comment_count": 0 }));
        for name in ["sha", "node_id", "html_url", "parents"] {
            outer[name] = inner.as_object_mut().and_then(|fields| fields.remove(name)).into();
        }
        outer["commit"] = inner;
        outer
    }
}

fn log(context: &RepoContext, args: &[&str]) -> Result<Vec<Commit>, Error> {
    let format = "--format=%m%x00%H%x00%T%x00%P%x00%an%x00%ae%x00%ad%x00%cn%x00%ce%x00%cd%x00%B";
    let output = context.git().text(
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

/// Resolves refs or ids to commits, without duplicates; `None` if the API does not know one of the
/// names.
fn resolve(context: &RepoContext, names: &[&str]) -> Option<Vec<Commit>> {
    let plain =
        |name: &&str| !name.starts_with(['-', '^']) && !name.contains("..") && !name.contains(':');
    let revisions: Vec<_> = names.iter().map(|name| format!("{name}^{{commit}}")).collect();
    let args: Vec<_> =
        ["--no-walk=unsorted"].into_iter().chain(revisions.iter().map(String::as_str)).collect();
    let commits = names.iter().all(plain).then(|| log(context, &args).ok())??;
    let lag = context.call.switches.api_lag;
    (lag.is_zero()
        || !commits.iter().any(|commit| context.repository.pushed_within(&commit.id, lag)))
    .then_some(commits)
}

pub(super) fn find(context: &RepoContext, name: &str) -> Outcome<Commit> {
    if let Some(commit) = resolve(context, &[name]).and_then(|mut commits| commits.pop()) {
        return Ok(commit);
    }
    context.require_commits()?;
    Err(Reply::error(422, &format!("No commit found for SHA: {name}")))
}

pub(super) fn list(context: &RepoContext) -> Outcome {
    context.require_commits()?;
    let tip = find(context, context.call.parameter("sha").unwrap_or("HEAD"))
        .map_err(|_| Reply::not_found())?;
    Ok(Page::answer(context, &log(context, &[&tip.id])?, |commit| commit.json(context)))
}

pub(super) fn get(context: &RepoContext, name: &str) -> Outcome {
    let (commit, page) = (find(context, name)?, Page::sized(context, MAX_FILES, MAX_FILES));
    let parent = commit.parents.first().map_or(EMPTY_TREE, String::as_str);
    let (files, total) =
        diff::files(context, parent, &commit.id, page.range(MAX_FILES_OF_A_COMMIT))?;
    let files: Value = files.iter().map(|file| file.json(context, &commit.id)).collect();
    let reply = Reply::json(200, &merged(commit.json(context), json!({ "files": files })));
    Ok(page.link(context, total.min(MAX_FILES_OF_A_COMMIT), reply))
}

/// The merge base of two commits, and the commits that only one of the two reaches.
pub(super) struct Comparison {
    pub base: Commit,
    pub head: Commit,
    pub merge_base: Commit,
    /// Oldest first.
    pub ahead: Vec<Commit>,
    behind: usize,
}

impl Comparison {
    pub fn of(context: &RepoContext, base_name: &str, head_name: &str) -> Outcome<Self> {
        let ends = resolve(context, &[base_name, head_name]).unwrap_or_default();
        let (Some(base), Some(head)) = (ends.first().cloned(), ends.last().cloned()) else {
            return Err(Reply::not_found());
        };
        let range = format!("{}...{}", base.id, head.id);
        let commits = log(context, &["--left-right", "--date-order", "--reverse", &range])?;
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
                let id = context
                    .git()
                    .text(&["merge-base", &base.id, &head.id])
                    .map_err(|_| unrelated())?;
                log(context, &["--no-walk", &id])?.pop().ok_or_else(unrelated)?
            }
        };
        Ok(Self { base, head, merge_base, ahead, behind: behind.len() })
    }

    fn summary(&self, context: &RepoContext) -> Value {
        let status = match (self.ahead.len(), self.behind) {
            (0, 0) => "identical",
            (_, 0) => "ahead",
            (0, _) => "behind",
            _ => "diverged",
        };
        let path = format!("compare/{}...{}", self.base.id, self.head.id);
        let html_url = format!("{}/{path}", context.html_url);
        json!({
            "url": format!("{}/{path}", context.api_url), "html_url": html_url, "permalink_url": html_url,
            "diff_url": format!("{html_url}.diff"), "patch_url": format!("{html_url}.patch"),
            "base_commit": self.base.json(context), "merge_base_commit": self.merge_base.json(context),
            "status": status, "ahead_by": self.ahead.len(), "behind_by": self.behind, "total_commits": self.ahead.len(),
        })
    }
}

pub(super) fn compare(context: &RepoContext, range: &str) -> Outcome {
    let (base, head) = range.split_once("...").ok_or_else(Reply::not_found)?;
    let (base, head) = (without_owner(context, base), without_owner(context, head));
    let mut comparison = Comparison::of(context, base, head)?;
    check_known(context, base, &comparison.base)?;
    check_known(context, head, &comparison.head)?;
    if let Some(Effect::CompareExtraCommit(id)) = &context.call.effect {
        comparison.ahead.insert(0, Commit { id: id.clone(), ..comparison.head.clone() });
    }
    let (page, ahead) = (Page::sized(context, MAX_UNPAGED_COMMITS, 100), &comparison.ahead);
    let paged = ["page", "per_page"].iter().any(|name| context.call.parameter(name).is_some());
    let listed = if paged {
        page.slice(ahead)
    } else {
        &ahead[ahead.len().saturating_sub(MAX_UNPAGED_COMMITS)..]
    };
    let mut answer = comparison.summary(context);
    answer["commits"] = listed.iter().map(|commit| commit.json(context)).collect();
    if page.number == 1 {
        let (mut files, _) =
            diff::files(context, &comparison.merge_base.id, &comparison.head.id, 0..MAX_FILES)?;
        if let Some(Effect::CompareExtraPath(path)) = &context.call.effect {
            files.truncate(MAX_FILES - 1);
            files.insert(files.partition_point(|file| file.name < *path), File::fake(path));
        }
        answer["files"] =
            files.iter().map(|file| file.json(context, &comparison.head.id)).collect();
    }
    let reply = Reply::json(200, &answer);
    Ok(if paged { page.link(context, ahead.len(), reply) } else { reply })
}

/// Strips `OWNER:` from `OWNER:ref` if that is the repository's own owner. The stand-in has no
/// forks.
pub(super) fn without_owner<'a>(context: &RepoContext, name: &'a str) -> &'a str {
    let own = |owner: &str| context.repository.owner().eq_ignore_ascii_case(owner);
    name.split_once(':').filter(|(owner, _)| own(owner)).map_or(name, |(_, name)| name)
}

/// Applies the switches for what GitHub may or may not be able to compare.
fn check_known(context: &RepoContext, name: &str, commit: &Commit) -> Outcome<()> {
    let switches = &context.call.switches;
    let is_tag_id = is_object_id(name) && !name.eq_ignore_ascii_case(&commit.id);
    let containing_refs =
        ["for-each-ref", "--count=1", "--contains", &commit.id, "refs/heads/", "refs/tags/"];
    let unknown = (is_tag_id && !switches.compare_peels_tag_ids)
        || (!switches.compare_sees_custom_refs && context.git().text(&containing_refs)?.is_empty());
    if unknown { Err(Reply::not_found()) } else { Ok(()) }
}
