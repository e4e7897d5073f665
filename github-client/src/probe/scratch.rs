//! Probes that stage and land pushes as the gateway does, on temporary refs.
//!
//! The test commits share no history with the repository, so they contain none of its workflows.

use std::collections::BTreeMap;

use futures_util::TryStreamExt;
use tokio::time::Instant;

use super::access::UPSTREAM_MUST;
use super::{Finding, Probe, Uses, ensure, objects::Commit};
use crate::{
    Api, Compared, Diff, Fetch, Filter, ObjectId, PushReport, PushRequest, RefCommand, Repository,
};

pub(super) const FILE: &str = "doctor.txt";
pub(super) const STOP_STAGING: &str =
    "Set VAUBAAN_STAGING=off, so that commits are sent only in the request that lands them.";

/// The temporary branches and custom refs of one run. Their names have a prefix that is unique to
/// the run.
pub(super) struct ScratchRefs<'a> {
    pub repository: &'a Repository,
    run: String,
    uses: Uses,
}

impl Repository {
    /// Pushes tiny commits to temporary refs, checks on those refs each behaviour that the gateway
    /// relies on, and deletes the refs. The commits stay readable by id.
    pub async fn probe_writes(&self, api: bool) -> Vec<Probe> {
        self.probe_writes_for(Uses { api, compare: api, staging: true }).await
    }

    /// Like [`Self::probe_writes`], for a gateway that stages nothing.
    pub async fn probe_writes_without_staging(&self, api: bool) -> Vec<Probe> {
        self.probe_writes_for(Uses { api, compare: api, staging: false }).await
    }

    /// Like [`Self::probe_writes`], for what the gateway `uses`.
    pub async fn probe_writes_for(&self, uses: Uses) -> Vec<Probe> {
        let run = format!("{:08x}", fastrand::u32(..));
        let scratch = ScratchRefs { repository: self, run, uses };
        if let Err(why) = scratch.check_not_empty().await {
            let fix = "Give the scratch repository a first commit.";
            return vec![Probe::required("new-branch", Err(why)).or_fix(fix)];
        }
        let mut probes = Vec::new();
        if let Err(stopped) = scratch.run_probes(&mut probes).await {
            probes.push(stopped);
        }
        // These need none of the refs above, so they run even where a rule has refused those.
        probes.push(scratch.if_staging("branch-rules", scratch.branch_rules()).await);
        probes.push(self.probe_lfs_transfer().await);
        let [branches, custom] = scratch.prefixes();
        let fix = format!("Delete {branches}* and {custom}* with `git push --delete`.");
        probes.push(Probe::required("clean-up", scratch.clean_up().await).or_fix(fix));
        probes
    }
}

pub(super) fn command(name: &str, old: Option<ObjectId>, new: Option<ObjectId>) -> RefCommand {
    RefCommand { name: name.to_owned(), old, new }
}

impl ScratchRefs<'_> {
    pub fn branch(&self, name: &str) -> String {
        format!("refs/heads/vaubaan-doctor-{}-{name}", self.run)
    }

    pub fn custom(&self, name: &str) -> String {
        format!("refs/vaubaan/doctor-{}-{name}", self.run)
    }

    pub fn workflow_path(&self) -> String {
        format!("{}/vaubaan-doctor.yml", self.repository.forge().traits().workflow_folder)
    }

    fn prefixes(&self) -> [String; 2] {
        [self.branch(""), self.custom("")]
    }

    /// Runs `probe` only if the gateway stages pushes.
    async fn if_staging(&self, check: &'static str, probe: impl Future<Output = Probe>) -> Probe {
        if self.uses.staging { probe.await } else { Probe::without_staging(check) }
    }

    /// Appends each probe to `probes`. If a probe that later probes depend on fails, stops and
    /// returns that probe as the error.
    async fn run_probes(&self, probes: &mut Vec<Probe>) -> Result<(), Probe> {
        let failed = |check, why, fix| Probe::required(check, Err(why)).or_fix(fix);
        let rules =
            "Use a scratch repository whose rules let the credential push unsigned commits.";
        let base = self.create(&self.branch("main"), None, FILE, &self.run).await;
        let base = base.map_err(|why| failed("new-branch", why, rules))?.id;
        probes
            .push(Probe::required("new-branch", Ok("A push needs no advertisement first.".into())));

        let tip = self.create(&self.custom("staged"), Some(base), FILE, "staged").await;
        let allow = "Have the host's rules and hooks allow refs under refs/vaubaan/.";
        let tip = tip.map_err(|why| failed("custom-refs", why, allow))?;
        let listed = "A ref under refs/vaubaan/ is accepted and listed.";
        probes.push(Probe::required("custom-refs", Ok(listed.into())));

        probes.push(match self.repository.api_for_probe("compare-staged", self.uses.api) {
            Err(skipped) => skipped,
            Ok(_) if !self.uses.staging => Probe::without_staging("compare-staged"),
            Ok(_) if !self.uses.compare => Probe::without_compare("compare-staged"),
            Ok(api) => Probe::required("compare-staged", compare(&*api, base, tip.id).await)
                .or_fix("Set VAUBAAN_COMPARE=off; the gateway's own review then stands alone."),
        });
        for (check, finding) in [
            ("filters", self.filters(&tip).await),
            ("ancestry", self.ancestry(base, tip.id).await),
            ("compare-and-swap", self.stale_move(base, tip.id).await),
            ("atomic-landing", self.land(base, tip.id).await),
        ] {
            probes.push(Probe::required(check, finding).or_fix(UPSTREAM_MUST));
        }
        let traits = self.repository.forge().traits();
        let workflow = Probe::required("stage-workflow", self.workflow(base).await);
        probes.push(workflow.or_fix(traits.allow_workflows));
        if traits.has_push_protection {
            probes.push(self.if_staging("push-protection", self.push_protection(base)).await);
        }
        probes.push(match self.repository.api_for_probe("paths-filter", self.uses.api) {
            Err(skipped) => skipped,
            Ok(api) => self.if_staging("paths-filter", self.paths_filter(&*api, base)).await,
        });
        Ok(())
    }

    async fn check_not_empty(&self) -> Result<(), String> {
        let branches = self.repository.refs(&["refs/heads/"]).await?.refs;
        let why = "The repository is empty: a first branch would become the default, and stay.";
        ensure(!branches.is_empty(), why)
    }

    async fn refs(&self) -> Result<BTreeMap<String, ObjectId>, String> {
        let [branches, custom] = self.prefixes();
        let found = self.repository.refs(&[&branches, &custom]).await?.refs;
        Ok(found.into_iter().map(|(name, target)| (name, target.id)).collect())
    }

    /// Pushes. Returns GitHub's message if GitHub declines the push, and `None` if it accepts.
    pub async fn push(
        &self,
        commands: Vec<RefCommand>,
        objects: Option<&Commit>,
    ) -> Result<Option<String>, String> {
        let pack = objects.map(|commit| commit.pack.clone());
        Ok(
            match self.repository.push(PushRequest { commands, pack, options: Vec::new() }).await? {
                PushReport::Accepted { .. } => None,
                PushReport::Declined { reasons, messages, .. } => {
                    Some(reasons.into_values().chain(messages).collect::<Vec<_>>().join(" "))
                }
            },
        )
    }

    pub async fn must_push(
        &self,
        commands: Vec<RefCommand>,
        objects: Option<&Commit>,
    ) -> Result<(), String> {
        let declined = self.push(commands, objects).await?;
        declined.map_or(Ok(()), |message| {
            Err(format!("{:#} declined: {message}", self.repository.forge()))
        })
    }

    async fn create(
        &self,
        name: &str,
        parent: Option<ObjectId>,
        path: &str,
        content: &str,
    ) -> Result<Commit, String> {
        let commit = Commit::new(parent, path, content)?;
        self.must_push(vec![command(name, None, Some(commit.id))], Some(&commit)).await?;
        let listed = self.refs().await?.get(name) == Some(&commit.id);
        ensure(listed, format!("{name} was accepted, but is not listed."))?;
        Ok(commit)
    }

    /// The number of objects in the pack that answers a fetch.
    async fn count(&self, fetch: Fetch) -> Result<u32, String> {
        let pieces = self.repository.fetch(&fetch).await?.map_ok(Vec::from);
        let pack = pieces.try_concat().await.map_err(|error| error.to_string())?;
        let count = pack.get(8..).and_then(<[u8]>::first_chunk).ok_or("The pack has no header.")?;
        Ok(u32::from_be_bytes(*count))
    }

    async fn filters(&self, tip: &Commit) -> Finding {
        for (what, want, depth, filter, expected) in [
            ("A commit with blob:none", tip.id, Some(1), Filter::NoBlobs, 2),
            ("A commit with tree:0", tip.id, Some(1), Filter::NoTrees, 1),
            ("A tree by id", tip.tree_id, None, Filter::NoTrees, 1),
            ("A blob by id", tip.blob_id, None, Filter::NoTrees, 1),
        ] {
            let count =
                self.count(Fetch { wants: vec![want], haves: vec![], depth, filter }).await?;
            ensure(
                count == expected,
                format!("{what} gave {count} objects in place of {expected}."),
            )?;
        }
        Ok("blob:none and tree:0 work, and trees and blobs can be fetched by id.".into())
    }

    async fn ancestry(&self, base: ObjectId, tip: ObjectId) -> Finding {
        let has = self.repository.has(&[ObjectId::from([0x5a; 20]), tip]).await?;
        ensure(has == [tip], format!("Asked about {tip} and an unknown id, it knew {has:?}."))?;
        for (want, have, depth, expected) in [(tip, base, None, 1), (base, tip, Some(1), 0)] {
            let (wants, haves) = (vec![want], vec![have]);
            let count = self.count(Fetch { wants, haves, depth, filter: Filter::NoTrees }).await?;
            ensure(
                count == expected,
                format!("A fetch gave {count} commits in place of {expected}."),
            )?;
        }
        Ok(format!(
            "Fetches tell which commits {} has, and which are ancestors.",
            self.repository.forge()
        ))
    }

    async fn stale_move(&self, base: ObjectId, tip: ObjectId) -> Finding {
        let before = self.refs().await?;
        let valid = command(&self.custom("beside"), None, Some(base));
        let stale = command(&self.branch("main"), Some(tip), Some(base));
        let declined = self.push(vec![valid, stale], None).await?;
        ensure(declined.is_some(), "A push with a wrong old id was accepted.")?;
        ensure(self.refs().await? == before, "A declined push moved a ref.")?;
        Ok("A wrong old id on one ref stops the whole push.".into())
    }

    async fn land(&self, base: ObjectId, tip: ObjectId) -> Finding {
        let commands = vec![
            command(&self.branch("main"), Some(base), Some(tip)),
            command(&self.custom("staged"), Some(tip), None),
            command(&self.custom("undo"), None, Some(base)),
        ];
        self.must_push(commands.clone(), None).await?;
        let after = self.refs().await?;
        let moved = commands.iter().all(|command| after.get(&command.name) == command.new.as_ref());
        ensure(moved, "The push was accepted, but the refs read back otherwise.")?;
        Ok("One empty pack moved a branch, dropped the staging ref and kept the old tip.".into())
    }

    async fn workflow(&self, base: ObjectId) -> Finding {
        // The content is unique, because GitHub needs no permission for a workflow that it already
        // has. The workflow is never pushed to a branch, so it never runs.
        let jobs = "jobs: {idle: {runs-on: ubuntu-latest, steps: [{run: 'true'}]}}";
        let content = format!("name: doctor-{}\non: workflow_dispatch\n{jobs}\n", self.run);
        self.create(&self.custom("workflow"), Some(base), &self.workflow_path(), &content).await?;
        Ok("A workflow change can be staged.".into())
    }

    async fn clean_up(&self) -> Finding {
        let made = self.refs().await?;
        let deletions = made.iter().map(|(name, id)| command(name, Some(*id), None));
        self.must_push(deletions.collect(), None).await?;
        ensure(self.refs().await?.is_empty(), "Deleted refs are still listed.")?;
        Ok("Every ref made for these checks is gone.".into())
    }
}

async fn compare(api: &dyn Api, base: ObjectId, tip: ObjectId) -> Finding {
    let started = Instant::now();
    let actual = api.compare(base, tip).await.map_err(|why| why.to_string())?;
    let diffs = vec![Diff { from: Some(base), to: tip, paths: vec![FILE.to_owned()] }];
    let expected = Compared::Listed { commits: vec![tip], diffs, cut: false };
    ensure(actual == expected, format!("The API answered {actual:?} in place of {expected:?}."))?;
    Ok(format!("The API listed the staged commit after {} ms.", started.elapsed().as_millis()))
}
