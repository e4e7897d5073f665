//! Step 3, review locally: gathers what `pack-review` needs, and runs it off the async threads.

use std::{
    collections::BTreeSet,
    fs::File,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use github_client::{Refs, RepoName};
use pack_review::{Command, Effect, Oid, RepoPath, Report, Review, Scanner, Signers, Tip};

use super::{BRANCHES, Code, Refusal, short_name, source::source};
use crate::{
    error::{Error, Kind, Result},
    gateway::Gateway,
    missions::Agent,
    store, text,
};

const MAX_REVIEW_TIME: Duration = Duration::from_secs(15 * 60);

pub(super) fn tip_of(refs: &Refs, name: &str) -> Option<Oid> {
    refs.refs.get(name).map(|found| found.id.into())
}

/// The default branch, by its full name. An empty repository has none yet.
pub(super) fn default_branch(refs: &Refs) -> Option<&str> {
    refs.head.as_deref().filter(|_| refs.refs.keys().any(|name| name.starts_with(BRANCHES)))
}

/// Stock git deletes a ref whose claimed old id it does not have, so no unlisted id is ever passed on.
pub(super) fn check_old_ids(commands: &[Command], refs: &Refs) -> Result<(), Refusal> {
    if let Some(command) =
        commands.iter().find(|command| tip_of(refs, &command.name) != command.old)
    {
        return Err(stale(&command.name, command.old, tip_of(refs, &command.name)));
    }
    match commands.iter().find(|command| command.old == command.new) {
        Some(Command { name, new: None, .. }) => Err(Code::Stale.because(format!(
            "{name} does not exist, so there is nothing to delete. Run git fetch --prune."
        ))),
        _ => Ok(()),
    }
}

pub(super) fn stale(name: &str, expected: Option<Oid>, found: Option<Oid>) -> Refusal {
    let show = |id: Option<Oid>| id.map_or("absent".to_owned(), |id| format!("at {}", id.short()));
    Code::Stale.because(format!(
        "{name} is now {}, and was {} when this push was made. Nothing was overwritten. Fetch, rebase and push again.",
        show(found),
        show(expected)
    ))
}

/// Whether the policy's `branches` and `tags` let the mission push to these refs at all.
pub(super) fn check_scope(agent: &Agent, commands: &[Command], refs: &Refs) -> Result<(), Refusal> {
    let (policy, mission) = (&agent.policy, &agent.mission.name);
    let allowed = |name: &str| policy.may_push(name, default_branch(refs).map(short_name));
    let Some(command) = commands.iter().find(|command| !allowed(&command.name)) else {
        return Ok(());
    };
    let short = short_name(&command.name);
    let (kinds, patterns) = if command.name.starts_with(BRANCHES) {
        ("branches", policy.branches())
    } else {
        ("tags", policy.tags())
    };
    if !policy.may_write() || patterns.is_empty() {
        return Err(Code::Denied.because(format!(
            "Mission {mission} may not push {kinds}. Ask an admin if it should."
        )));
    }
    let advice =
        command.new.zip(other_branch(agent, refs, short.rsplit('/').next().unwrap_or(short)));
    let advice = advice.filter(|_| kinds == "branches").map(|(id, name)| {
        let refspec = text::shell_word(&format!("{}:{name}", id.short()));
        format!("Push it under an allowed name: git push origin {refspec}")
    });
    let reason = format!(
        "Mission {mission} may not push to {short}. Allowed {kinds}: {}",
        patterns.join(", ")
    );
    Err(Code::Denied.because(reason).with(advice.into_iter().collect()))
}

/// A branch that the mission may create without more ado, named after `stem` where a pattern leaves room.
fn other_branch(agent: &Agent, refs: &Refs, stem: &str) -> Option<String> {
    let (policy, default) = (&agent.policy, default_branch(refs).map(short_name));
    let named =
        |pattern: &String| format!("{BRANCHES}{}", pattern.replace("**", "*").replace('*', stem));
    policy.branches().iter().map(named).find(|name| {
        policy.may_push(name, default)
            && !policy.is_protected(short_name(name), default)
            && pack_review::check_ref_name(name).is_ok()
    })
}

/// Where a rule keeps a push off a branch whatever it changes, the way to propose it instead.
pub(super) fn detour(agent: &Agent, refs: &Refs, report: &Report, stem: &str) -> Option<String> {
    let mut denying = report.findings.iter().filter(|it| it.effect == Effect::Deny && !it.observed);
    let first = denying.clone().next().filter(|first| first.name.starts_with(BRANCHES))?;
    if denying.any(|it| !(it.paths.is_empty() && it.commits.is_empty() && it.secrets.is_empty())) {
        return None;
    }
    let tip = report.updates.iter().find(|update| update.name == first.name)?.new?;
    let refspec =
        text::shell_word(&format!("{}:{}", tip.short(), other_branch(agent, refs, stem)?));
    Some(format!("Push to a new branch and open a pull request: git push -o pr origin {refspec}"))
}

/// git cannot keep a branch `a` beside a branch `a/b`. Better to say so now than after an approval.
pub(super) fn check_room_for_names(commands: &[Command], refs: &Refs) -> Result<(), Refusal> {
    for Command { name, .. } in commands.iter().filter(|command| command.old.is_none()) {
        let mut above = name.match_indices('/').map(|(end, _)| &name[..end]);
        let inside = format!("{name}/");
        let below = refs.refs.range(inside.clone()..).next().map(|(other, _)| other.as_str());
        let clash = above
            .find(|it| refs.refs.contains_key(*it))
            .or(below.filter(|it| it.starts_with(&inside)));
        if let Some(other) = clash {
            return Err(Code::Invalid
                .because(format!("{name} cannot exist beside {other}. Push under another name.")));
        }
    }
    Ok(())
}

/// A report lists paths, so one that names a new file after a secret must not be kept either.
pub(super) fn check_file_names(scanner: &Scanner, report: &Report) -> Result<(), Refusal> {
    for added in report.files.iter().filter(|file| file.old.is_none() && file.commit.is_some()) {
        let path = added.path.to_string();
        let masked = scanner.mask(&path);
        if masked != path {
            return Err(Code::Denied.because(format!(
                "The name of the file {masked} holds a secret. Rename it in every commit that has it, and push again."
            )));
        }
    }
    Ok(())
}

pub(super) fn denial(report: &Report) -> Refusal {
    let denying = report
        .findings
        .iter()
        .filter(|finding| finding.effect == Effect::Deny && !finding.observed);
    let rules: Vec<_> =
        denying.map(|finding| finding.rule.as_str()).collect::<BTreeSet<_>>().into_iter().collect();
    Code::Denied.because(format!("The mission's policy forbids this push ({}).", rules.join(", ")))
}

pub(super) async fn review(
    gateway: &Gateway,
    agent: &Agent,
    repository: &RepoName,
    commands: Vec<Command>,
    pack: Option<File>,
    refs: &Refs,
) -> Result<Reviewed> {
    let mission = &agent.mission;
    let mut conn = gateway.store.read().await?;
    let mut own = BTreeSet::new();
    for Command { name, old, .. } in &commands {
        let landing =
            store::history::unbroken_landing(&mut conn, repository, name, &mission.name, *old)
                .await?;
        own.extend(landing.filter(|landing| landing.own == 1).map(|_| name.clone()));
    }
    let branches = refs.refs.iter().filter(|(name, _)| name.starts_with(BRANCHES));
    let cancel = Arc::new(AtomicBool::new(false));
    let push = pack_review::Push {
        commands,
        pack,
        branches: branches.map(|(name, found)| (name.clone(), found.id.into())).collect(),
        default_branch: default_branch(refs).map(str::to_owned),
        policy: agent.policy.clone(),
        scanner: gateway.scanner.clone(),
        signers: Signers::parse(&mission.signing_keys)
            .map_err(|cause| Error::internal("signing keys", cause))?,
        own,
        distrusted: store::history::distrusted(&mut conn, repository).await?,
        waivers: store::history::waivers(&mut conn, repository).await?,
        cancel: cancel.clone(),
    };
    drop(conn);
    let source = source(gateway, repository);
    let work = tokio::task::spawn_blocking(move || pack_review::review(push, source));
    let Ok(outcome) = tokio::time::timeout(MAX_REVIEW_TIME, work).await else {
        cancel.store(true, Ordering::Relaxed);
        return Err(Kind::Unavailable
            .error("The review did not end within 15 minutes. Push fewer commits at a time."));
    };
    match outcome? {
        Ok(review) => Ok(Reviewed(Arc::new(Mutex::new(review)))),
        Err(error @ pack_review::Error::Missing(_)) => {
            // A `.have` line may have named a commit that GitHub has since dropped.
            let mut tx = gateway.store.write().await?;
            store::history::set_served(&mut tx, &mission.name, repository, &[]).await?;
            tx.commit().await?;
            Err(error.into())
        }
        Err(error) => Err(error.into()),
    }
}

/// A finished review, which can still be asked about the objects it saw.
pub(super) struct Reviewed(Arc<Mutex<Review>>);

fn lock(review: &Mutex<Review>) -> MutexGuard<'_, Review> {
    review.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Reviewed {
    pub fn report(&self) -> Report {
        lock(&self.0).report().clone()
    }

    pub fn tips(&self) -> Vec<Tip> {
        lock(&self.0).tips()
    }

    pub async fn write_pack(&self) -> Result<File> {
        Ok(self.blocking(Review::write_pack).await??)
    }

    pub async fn remember(&self) -> Result<()> {
        self.blocking(Review::remember).await
    }

    pub async fn cross_check(
        &self,
        tip: Tip,
        base: Oid,
        paths: Vec<RepoPath>,
        commits: Vec<Oid>,
    ) -> Result<Vec<String>> {
        Ok(self.blocking(move |review| review.cross_check(&tip, base, &paths, &commits)).await??)
    }

    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Review) -> T + Send + 'static,
    ) -> Result<T> {
        let review = self.0.clone();
        Ok(tokio::task::spawn_blocking(move || work(&mut lock(&review))).await?)
    }
}
