//! Providers that leave a person's groups out, and groups with commas in their names.

use tests::*;

use super::{
    browser::{Browser, others},
    provider::Provider,
};
use crate::{
    console::{people::save, visitor::Visitor},
    people::{add, hold, migrations},
};

const REFUSED: &str = "/login?problem=groups";

fn sign_in_with(world: &World, provider: &Provider, mut claims: Value) -> String {
    claims["sub"] = "1".into();
    let mut ledger = provider.ledger.lock().unwrap();
    (ledger.claims, ledger.userinfo) = (claims, json!({ "sub": "1" }));
    drop(ledger);
    Browser::default().sign_in(&world.gateway, "oidc")
}

#[test]
fn a_sign_in_without_the_list_of_groups_fails_and_changes_nobody() {
    let (world, provider) = (World::builder().prepare(), Provider::start());
    provider.serve(&world.gateway).start();
    let mut browser = Browser::default();
    provider.next_is("1", "reviewer-1", &["staff", "dba"]);
    assert_eq!(browser.sign_in(&world.gateway, "oidc"), "/");
    let name = others(&world)[0]["name"].as_str().unwrap().to_owned();
    let token = world.cli_json(&["user", "token", "issue", &name])["token"].take();
    let policy = migrations("reviewers = ['dba']\napprovals = 2");
    let (id, _) = hold(&world.clone_as(&world.mission("schema", &policy)), "fix");
    world.gateway.cli_as(token.as_str().unwrap(), &["push", "approve", &id]).succeeds();
    let before = (others(&world), world.push_record(&id));

    for (claims, advice) in [
        (json!({ "_claim_names": { "groups": "src1" } }), "too many"),
        (json!({ "hasgroups": true }), "too many"),
        (json!({}), "Google"),
        (json!({ "groups": [{ "id": "staff" }] }), "VAUBAAN_OIDC_GROUPS_CLAIM"),
    ] {
        let logged = world.gateway.log().len();
        assert_eq!(sign_in_with(&world, &provider, claims), REFUSED);
        eventually("the operator is told", || world.gateway.log()[logged..].contains(advice));
    }
    assert_eq!((others(&world), world.push_record(&id)), before);
    assert!(browser.is_signed_in(&world.gateway));
    world.gateway.cli_as(token.as_str().unwrap(), &["push", "list"]).succeeds();
    world.gateway.request(Method::GET, REFUSED).call().says("did not say which groups");
}

#[test]
fn a_null_in_place_of_the_list_means_no_group_and_ends_the_role() {
    let (world, provider) = (World::builder().prepare(), Provider::start());
    provider.serve(&world.gateway).start();
    let mut browser = Browser::default();
    provider.next_is("1", "reviewer-1", &["staff"]);
    assert_eq!(browser.sign_in(&world.gateway, "oidc"), "/");
    let ended_at = sign_in_with(&world, &provider, json!({ "groups": null }));
    assert_eq!(ended_at, "/login?problem=no_role");
    assert!(!browser.is_signed_in(&world.gateway));
}

#[test]
fn a_provider_that_never_sends_groups_signs_in_those_whom_an_admin_added() {
    let (world, provider) = (World::builder().prepare(), Provider::start());
    provider.serve(&world.gateway).start();
    assert_eq!(sign_in_with(&world, &provider, json!({})), REFUSED);
    assert!(others(&world).is_empty());
    add(&world, &format!("lead --issuer {} --subject 1", provider.server.url));
    for _ in 0..2 {
        assert_eq!(sign_in_with(&world, &provider, json!({})), "/");
    }
}

#[test]
fn a_distinguished_name_is_one_group_in_the_settings_the_cli_and_the_console() {
    let (world, provider) = (World::builder().prepare(), Provider::start());
    let (admins, dba) = ("Admins, Europe", "cn=dba,ou=groups,dc=example");
    let file = world.sandbox.write("settings.toml", format!("oidc_admin_groups = [{admins:?}]"));
    let gateway = provider.serve(&world.gateway).unset("VAUBAAN_OIDC_ADMIN_GROUPS");
    gateway
        .set("VAUBAAN_CONFIG", &file)
        .set("VAUBAAN_OIDC_RULE_GROUPS", &format!("web,{dba}"))
        .start();
    let ends = |groups| sign_in_with(&world, &provider, json!({ "groups": groups }));
    assert_eq!(ends(["Europe", "ou=groups"]), "/login?problem=no_role");
    assert_eq!(ends([admins, dba]), "/");
    let user = &others(&world)[0];
    assert_eq!(
        (&user["role"], &user["vouched"]["groups"]),
        (&json!("admin"), &json!([admins, dba]))
    );

    add(&world, &format!("lead --group {dba}"));
    let admin = Visitor::admin(&world);
    assert_eq!(world.cli_json(&["user", "show", "lead"])["groups"], json!([dba]));
    save(&admin, &admin.page("/people/lead"), &[("groups", &format!("{dba}, web"))])
        .has_status(303);
    assert_eq!(world.cli_json(&["user", "show", "lead"])["groups"], json!([dba, "web"]));
}
