//! The page of waivers.

use tests::*;

use super::visitor::{Visitor, capture};
use crate::waivers::{assert_denied, commit_secret, push_and_waive};

#[test]
fn a_waiver_is_listed_for_its_repositorys_reviewers_and_revoked_by_an_admin() {
    let world = World::new();
    let agent = world.clone_as(&world.mission("fix-ci", "open"));
    let secret = commit_secret(&agent, "sample.env");
    push_and_waive(&world, &agent, &world.gateway.admin_token());

    let admin = Visitor::admin(&world);
    admin.reads("/waivers").says(REPOSITORY).says("sample.env").never_says(&secret);
    let revoke = capture(&admin.page("/waivers"), "action=\"(/waivers/[^/\"]+/revoke)\"");
    let outsider = Visitor::added(&world, &[("name", "reviewer-1"), ("repositories", "other/*")]);
    outsider.reads("/waivers").never_says("sample.env");
    let reviewer = Visitor::added(&world, &[("name", "reviewer-2")]);
    reviewer.post(&revoke, &[]).has_status(403);
    reviewer.reads("/waivers").says("sample.env");

    admin.post(&revoke, &[]).has_status(303);
    admin.reads("/waivers").never_says("sample.env");
    assert_denied(&world, &agent);
}
