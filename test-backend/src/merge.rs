//! What a person does on a pull request's page: merging it, and deleting its branch.

use std::time::Duration;

use crate::{Backend, Error, Permissions, access::Token, repository::Repository, state::lock};

/// How a pull request is merged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum MergeMethod {
    /// A merge commit, so that the base has the branch's commits.
    #[default]
    Merge,
    /// One new commit with the branch's changes.
    Squash,
}

impl Backend {
    /// Merges an open pull request as `login`, whatever rules the base has, and returns the base's
    /// new tip. The head branch stays.
    pub fn merge_pull_request(
        &self,
        repository: &str,
        number: usize,
        login: &str,
        method: MergeMethod,
    ) -> Result<String, Error> {
        let repository = self.state.repository(repository)?;
        let _writing = start_writing(&repository);
        let pull =
            lock(&repository.pulls).iter().find(|it| it.number == number && it.open).cloned();
        let pull = pull.ok_or(Error::NoPullRequest(number))?;
        let (git, base_name) = (&repository.git, format!("refs/heads/{}", pull.base));
        let (head, base) = (tip(&repository, &pull.head)?, tip(&repository, &pull.base)?);
        let tree = git.text(&["merge-tree", "--write-tree", &base, &head]);
        let tree = tree.map_err(|_| Error::CannotMerge(number))?;
        let message = format!("{} (#{number})", pull.title);
        let mut commit = vec!["commit-tree", &tree, "-m", &message, "-p", &base];
        if method == MergeMethod::Merge {
            commit.extend(["-p", &head]);
        }
        let author = git.clone().with("author.name", login);
        let merged = author.with("author.email", "noreply@github.invalid").text(&commit)?;
        update(&repository, &base_name, &["update-ref", &base_name, &merged], login)?;
        if let Some(entry) = lock(&repository.activity).last() {
            entry.kind.get_or_init(|| "pr_merge");
        }
        self.change_pull(&repository.name(), number, |pull| pull.set_merged([head, base]))?;
        Ok(merged)
    }

    /// Deletes a branch, by its short name, as `login`, whatever rules it has.
    pub fn delete_branch(&self, repository: &str, branch: &str, login: &str) -> Result<(), Error> {
        let (repository, name) =
            (self.state.repository(repository)?, format!("refs/heads/{branch}"));
        let _writing = start_writing(&repository);
        tip(&repository, branch)?;
        update(&repository, &name, &["update-ref", "-d", &name], login)
    }
}

/// `blocking_lock` would panic if the caller is async.
fn start_writing(repository: &Repository) -> tokio::sync::MutexGuard<'_, ()> {
    loop {
        match repository.writing.try_lock() {
            Ok(guard) => return guard,
            Err(_) => std::thread::sleep(Duration::from_millis(1)),
        }
    }
}

fn tip(repository: &Repository, branch: &str) -> Result<String, Error> {
    let tips = repository.tips([format!("refs/heads/{branch}").as_str()]);
    tips.into_values().next().ok_or_else(|| Error::NoBranch(branch.into()))
}

/// Runs a git command that moves the ref `name`. The move is logged with no token and no request.
fn update(repository: &Repository, name: &str, args: &[&str], login: &str) -> Result<(), Error> {
    let before = repository.tips([name]);
    repository.git.bytes(args)?;
    let person = Token::personal(String::new(), login, Permissions::all());
    repository.record_moves(&[name], &before, &person, 0);
    Ok(())
}
