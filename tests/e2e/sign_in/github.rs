//! Signing in with GitHub, against the stand-in.

use test_backend::Membership;
use tests::*;

use super::{
    browser::{Browser, others},
    provider::Provider,
};

fn prepare() -> World {
    let world = World::builder()
        .env("VAUBAAN_GITHUB_ADMIN_TEAMS", "acme/ops")
        .env("VAUBAAN_GITHUB_REVIEWER_TEAMS", "Acme/DBA")
        .prepare();
    let app = world.github.add_oauth_app();
    world
        .gateway
        .set("VAUBAAN_GITHUB_CLIENT_ID", &app.client_id)
        .set("VAUBAAN_GITHUB_CLIENT_SECRET", &app.client_secret);
    world.github.sign_in_as(Some("reviewer-1"));
    world
}

fn sign_in(world: &World) -> String {
    Browser::default().sign_in(&world.gateway, "github")
}

#[test]
fn only_an_active_member_of_a_team_gets_in() {
    let world = prepare();
    world.gateway.start();
    world.github.set_membership("acme/ops", "reviewer-1", Membership::Pending);
    assert_eq!(sign_in(&world), "/login?problem=no_role");
    assert!(others(&world).is_empty());

    for (team, role) in [("acme/dba", "reviewer"), ("acme/ops", "admin")] {
        world.github.set_membership(team, "reviewer-1", Membership::Active);
        assert_eq!(sign_in(&world), "/");
        let [user] = &others(&world)[..] else { panic!("one account is one person") };
        assert_eq!(user["role"], role);
        assert!(user["identity"]["subject"].as_str().unwrap().parse::<u64>().is_ok());
    }
    world.github.sign_in_as(None);
    assert_eq!(sign_in(&world), "/login?problem=declined");
}

#[test]
fn beside_another_provider_it_admits_only_people_whom_an_admin_has_linked() {
    let (world, provider) = (prepare(), Provider::start());
    provider.serve(&world.gateway).start();
    world.github.set_membership("acme/dba", "reviewer-1", Membership::Active);
    assert_eq!(sign_in(&world), "/login?problem=unlinked");

    let log = world.gateway.log();
    let subject = &regex::Regex::new(r#"subject\W+(\d+)"#).unwrap().captures(&log).unwrap()[1];
    crate::people::add(
        &world,
        &format!("dba-1 --issuer {} --subject {subject}", world.github.url()),
    );
    world.cli(&["user", "update", "dba-1", "--role-from-provider"]).succeeds().says("no role");
    assert_eq!(sign_in(&world), "/");
    assert_eq!(world.cli_json(&["user", "show", "dba-1"])["role"], "reviewer");
}
