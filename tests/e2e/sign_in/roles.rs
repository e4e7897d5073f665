//! How the role that an admin gives combines with the one from a provider.

use tests::*;

use super::{browser::Browser, provider::Provider};
use crate::{
    console::{
        people::{save, then_reads},
        visitor::{Visitor, Words},
    },
    people::add,
};

/// A gateway with the person `lead`, who has an identity at its provider and these further arguments of `user add`.
fn start(arguments: &str) -> (World, Provider, String) {
    let (world, provider) = (World::builder().prepare(), Provider::start());
    provider.serve(&world.gateway).set("VAUBAAN_OIDC_AUDITOR_GROUPS", "compliance").start();
    let token =
        add(&world, &format!("lead --issuer {} --subject 1 {arguments}", provider.server.url));
    (world, provider, token)
}

/// Signs `lead` in as a member of these groups, and gives their record.
fn sign_in(world: &World, provider: &Provider, groups: &[&str]) -> Value {
    provider.next_is("1", "lead", groups);
    assert_eq!(Browser::default().sign_in(&world.gateway, "oidc"), "/");
    world.cli_json(&["user", "show", "lead"])
}

#[test]
fn a_providers_admin_cannot_be_made_a_reviewer_or_be_limited() {
    let (world, provider, _) = start("--role admin");
    let before = sign_in(&world, &provider, &["ops"]);
    let admin = Visitor::admin(&world);
    let edits = [("role", "reviewer"), ("repositories", "acme/app")];
    let refused = save(&admin, &admin.page("/people/lead"), &edits).has_status(409);
    refused.says("Take them out of the admin group").says("value=\"acme/app\"");
    world.cli(&["user", "update", "lead", "--role", "reviewer"]).exits(1).says("provider's groups");
    assert_eq!(world.cli_json(&["user", "show", "lead"]), before);

    sign_in(&world, &provider, &["staff"]);
    let saved = save(&admin, &admin.page("/people/lead"), &edits);
    then_reads(&admin, saved).says("Saved. lead is a reviewer.");
}

#[test]
fn a_limit_that_does_not_apply_is_not_shown_as_if_it_did() {
    let (world, provider, _) = start("--repo acme/app");
    let user = sign_in(&world, &provider, &["ops"]);
    assert_eq!(
        json!([user["role"], user["repositories"], user["given_repositories"]]),
        json!(["admin", [], ["acme/app"]])
    );
    let note = "the role reviewer and the limit to acme/app do not apply";
    world.cli(&["user", "show", "lead"]).says(note);
    let admin = Visitor::admin(&world);
    admin.reads("/people").says("Admin lead all repositories").says(note);
    let page = admin.page("/people/lead");
    Words::of(&page).says(note);
    save(&admin, &page, &[("slack_id", "U1")]).has_status(303);
    assert_eq!(sign_in(&world, &provider, &["staff"])["repositories"], json!(["acme/app"]));
}

#[test]
fn a_group_makes_an_auditor_and_none_raises_one_that_an_admin_made() {
    let (world, provider, token) = start("--role admin");
    let lead = Visitor::with_token(&world, &token);
    let gave_up = save(&lead, &lead.page("/people/lead"), &[("role", "")]);
    then_reads(&lead, gave_up).says("which gives you none");

    assert_eq!(sign_in(&world, &provider, &["compliance"])["role"], "auditor");
    assert_eq!(sign_in(&world, &provider, &["compliance", "staff"])["role"], "reviewer");
    world.cli(&["user", "update", "lead", "--role", "auditor"]).succeeds();
    assert_eq!(sign_in(&world, &provider, &["ops"])["role"], "auditor");
}

#[test]
fn no_group_raises_a_launcher() {
    let (world, provider, _) = start("--role launcher");
    assert_eq!(sign_in(&world, &provider, &["ops", "staff", "compliance"])["role"], "launcher");
}
