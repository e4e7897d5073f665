//! The stand-in for GitHub as a `Host`. The gateway is an App.

use std::collections::BTreeMap;

use test_backend::NewJob;
use tests::*;

use super::host::{Host, Pull};

pub(super) struct StandIn(World);

impl Host for StandIn {
    const NAME: &str = "GitHub";
    const WORKFLOW: &str = WORKFLOW;

    fn prepare() -> Self {
        let world = crate::lock::world_without_administration();
        world.github.set_rest_quota(1_000_000);
        Self(world)
    }

    fn world(&self) -> &World {
        &self.0
    }

    fn refs(&self) -> BTreeMap<String, String> {
        self.0.upstream().refs()
    }

    fn git(&self, args: &[&str]) -> String {
        self.0.upstream().git(args)
    }

    fn person(&self) -> WorkingCopy {
        self.0.person()
    }

    fn admin_token(&self) -> String {
        self.0.github.token()
    }

    fn pulls(&self) -> Vec<Pull> {
        let pulls = self.0.github.pull_requests(REPOSITORY).unwrap().into_iter();
        pulls.map(|it| Pull { head: it.head, is_draft: it.draft, is_open: it.open }).collect()
    }

    fn statuses(&self, commit: &str) -> Vec<String> {
        let all = self.0.github.statuses(REPOSITORY).unwrap().into_iter();
        all.filter(|it| it.commit == commit && it.context == "vaubaan")
            .filter_map(|it| it.description)
            .collect()
    }

    fn review(&self, summary: &str, path: &str, comment: &str) {
        self.0.github.add_review(REPOSITORY, 1, "person", "CHANGES_REQUESTED", summary).unwrap();
        self.0.github.add_comment(REPOSITORY, 1, "person", Some((path, 1)), comment).unwrap();
    }

    fn strangers_issue(&self, title: &str, comment: &str) -> u64 {
        let github = &self.0.github;
        github.set_association(REPOSITORY, "stranger", "NONE").unwrap();
        let number = github.add_issue(REPOSITORY, "stranger", title, "", &[]).unwrap();
        github.add_comment(REPOSITORY, number, "person", None, comment).unwrap();
        number as u64
    }

    fn fail_job(&self, branch: &str, output: &str) {
        let job =
            NewJob::new(&self.tip(branch).unwrap(), branch, "test").step("test", output, true);
        self.0.github.add_job(REPOSITORY, job).unwrap();
    }

    fn squash_and_delete(&self, branch: &str) {
        self.0.merge_and_delete(branch, MergeMethod::Squash);
    }
}
