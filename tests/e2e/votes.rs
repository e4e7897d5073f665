//! A vote counts only while its voter may approve, and only for what the voter was shown.

use tests::*;

use crate::people::{add, hold, migrations};

/// A migration that is held on the branch `fix`, for the group `dba` to approve.
struct Held {
    world: World,
    agent: WorkingCopy,
    id: String,
    tip: String,
    /// The tokens of `reviewer-1` and `reviewer-2`, who are both in the group.
    tokens: [String; 2],
}

impl Held {
    fn new(approvals: u32) -> Self {
        let world = World::new();
        let tokens = [1, 2].map(|n| add(&world, &format!("reviewer-{n} --group dba")));
        let policy = migrations(&format!("reviewers = ['dba']\napprovals = {approvals}"));
        let agent = world.clone_as(&world.mission("schema", &policy));
        let (id, tip) = hold(&agent, "fix");
        Self { world, agent, id, tip, tokens }
    }

    fn approve(&self, token: &str) -> Output {
        self.world.gateway.cli_as(token, &["push", "approve", &self.id])
    }

    /// Runs `user` with these space-separated arguments.
    #[track_caller]
    fn user(&self, arguments: &str) -> Value {
        self.world.cli_json(&Vec::from_iter(["user"].into_iter().chain(arguments.split(' '))))
    }

    fn record(&self) -> Value {
        self.world.push_record(&self.id)
    }

    /// Pushes the same commits again with these options. The hold must stay the same one.
    #[track_caller]
    fn repeat(&self, options: &str) {
        let pushed = self.agent.push(&format!("{options} HEAD:refs/heads/fix"));
        assert_eq!(pushed.fails().says("(held: ").push_id(), self.id);
    }

    #[track_caller]
    fn assert_held(&self) {
        assert_eq!(self.world.upstream().tip("fix"), None);
        assert_eq!(self.record()["state"], "held");
    }

    #[track_caller]
    fn assert_landed(&self) {
        assert_eq!(self.world.upstream().tip("fix").as_ref(), Some(&self.tip));
    }

    /// Has `reviewer-1` approve during a pause, runs the `user` command, and resumes.
    fn change_the_approver_before_the_landing(&self, change: &str) {
        self.world.gateway.set("VAUBAAN_GITHUB_PATIENCE", "2s").restart();
        self.world.cli(&["pause"]).succeeds();
        self.approve(&self.tokens[0]).exits(1).says("has not landed yet");
        assert_eq!(self.record()["state"], "landing");
        self.user(change);
        self.world.cli(&["resume"]).succeeds();
        eventually("the push stops landing", || self.record()["state"] != "landing");
    }

    /// Rewords the commit, and forces the branch to it.
    fn amend(&self, message: &str) -> Output {
        self.agent.git(&["commit", "--amend", "--message", message]);
        self.agent.push("--force HEAD:refs/heads/fix")
    }
}

#[track_caller]
fn voters(votes: &Value) -> Vec<&str> {
    let votes = votes.as_array().expect("the record has this list");
    votes.iter().map(|vote| vote["person"].as_str().unwrap()).collect()
}

#[test]
fn a_push_whose_approver_is_disabled_before_it_lands_is_held_again() {
    let held = Held::new(1);
    held.change_the_approver_before_the_landing("disable reviewer-1");
    held.assert_held();
    assert_eq!(held.record()["votes"], json!([]));
    held.approve(&held.tokens[1]).succeeds();
    held.assert_landed();
}

#[test]
fn a_push_whose_approver_leaves_the_group_before_it_lands_is_held_again() {
    let held = Held::new(1);
    held.change_the_approver_before_the_landing("update reviewer-1 --no-groups");
    held.assert_held();
    assert_eq!(held.record()["requirements"][0]["approved_by"], json!([]));
    held.approve(&held.tokens[1]).succeeds();
    held.assert_landed();
}

#[test]
fn the_approval_of_a_person_who_was_disabled_covers_no_later_push() {
    let held = Held::new(1);
    held.approve(&held.tokens[0]).succeeds();
    held.amend("Covered").succeeds().says("under the approval");
    let covered = held.agent.head();
    for change in ["disable reviewer-1", "enable reviewer-1"] {
        held.user(change);
        held.amend(change).fails().says("(held: ").never_says("under the approval");
        assert_eq!(held.world.upstream().tip("fix").as_ref(), Some(&covered));
    }
}

#[test]
fn disabling_a_person_voids_their_vote_for_good() {
    let held = Held::new(2);
    held.approve(&held.tokens[0]).succeeds();
    held.user("disable reviewer-1");
    held.approve(&held.tokens[1]).succeeds();
    held.user("enable reviewer-1");
    let record = held.record();
    assert_eq!(record["requirements"][0]["approved_by"], json!(["reviewer-2"]));
    assert_eq!(voters(&record["votes"]), ["reviewer-2"]);
    assert_eq!(voters(&record["void_votes"]), ["reviewer-1"]);
    held.assert_held();

    held.approve(held.user("token issue reviewer-1")["token"].as_str().unwrap()).succeeds();
    held.assert_landed();
}

#[test]
fn a_push_lands_by_itself_when_a_voter_rejoins_the_group() {
    let held = Held::new(2);
    held.approve(&held.tokens[0]).succeeds();
    held.user("update reviewer-1 --no-groups");
    held.approve(&held.tokens[1]).succeeds();
    held.assert_held();
    held.user("update reviewer-1 --group dba");
    held.world.wait_for_state(&held.id, "landed");
    held.assert_landed();
}

#[test]
fn the_pull_request_that_a_hold_would_open_is_shown() {
    let held = Held::new(1);
    let before = held.record();
    held.repeat(
        "-o pr.title=Add-an-index -o pr.body=It-is-faster -o pr.base=next-release -o pr.draft",
    );
    assert_eq!(
        held.record()["requested_pull_request"],
        json!({ "title": "Add-an-index", "body": "It-is-faster", "base": "next-release", "draft": true })
    );
    assert_eq!(before.get("requested_pull_request"), Some(&Value::Null));
    let shown = held.world.cli(&["push", "show", &held.id]).succeeds();
    shown.says("Add-an-index").says("It-is-faster").says("next-release");
}

#[test]
fn asking_for_another_pull_request_voids_the_votes_and_the_digest() {
    let held = Held::new(2);
    let world = &held.world;
    world.upstream().git(&["branch", "next", "main"]);
    let digest = || held.record()["updates_digest"].as_str().unwrap().to_owned();
    let approve = |token: &str, digest: &str| {
        world.gateway.cli_as(token, &["push", "approve", &held.id, "--digest", digest])
    };
    // Each request differs from the one before in one respect.
    for request in [
        "-o pr.title=First",
        "-o pr.title=Second",
        "-o pr.title=Second -o pr.body=Text",
        "-o pr.title=Second -o pr.body=Text -o pr.base=next",
        "-o pr.title=Second -o pr.body=Text -o pr.base=next -o pr.draft",
    ] {
        held.approve(&held.tokens[0]).succeeds();
        let old = digest();
        held.repeat(request);
        let record = held.record();
        assert_eq!(record["votes"], json!([]), "{request}");
        assert_eq!(voters(&record["void_votes"]).last(), Some(&"reviewer-1"), "{request}");
        assert_ne!(record["updates_digest"], old, "{request}");

        let vote =
            world.gateway.request(Method::POST, &format!("/api/v1/pushes/{}/approve", held.id));
        let vote = vote.bearer_auth(&held.tokens[1]).json(&json!({ "updates_digest": old }));
        vote.call().has_status(409);
        approve(&held.tokens[1], &old).exits(1).says("Look at the push again");
    }
    approve(&held.tokens[1], &digest()).succeeds();
    held.assert_held();
    approve(&held.tokens[0], &digest()).succeeds();
    held.assert_landed();
    let opened = eventually_some("the pull request is opened", || {
        world.github.pull_requests(REPOSITORY).unwrap().pop()
    });
    assert_eq!((&*opened.title, &*opened.base, opened.draft), ("Second", "next", true));
}

#[test]
fn asking_for_the_same_pull_request_or_for_none_keeps_the_votes() {
    let held = Held::new(2);
    held.repeat("-o pr.title=First");
    held.approve(&held.tokens[0]).succeeds();
    let digest = held.record()["updates_digest"].take();
    for options in ["-o pr.title=First", "", "-o note=Still-waiting"] {
        held.repeat(options);
        let record = held.record();
        assert_eq!(voters(&record["votes"]), ["reviewer-1"], "{options}");
        assert_eq!(record["updates_digest"], digest, "{options}");
    }
    held.approve(&held.tokens[1]).succeeds();
    held.assert_landed();
    let opened = eventually_some("the pull request is opened", || {
        held.world.github.pull_requests(REPOSITORY).unwrap().pop()
    });
    assert_eq!(opened.title, "First");
}
