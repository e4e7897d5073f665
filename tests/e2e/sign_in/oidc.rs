//! OpenID Connect, against a small provider and against Gitea.

use jsonwebtoken::{Algorithm, EncodingKey};
use tests::*;

use super::{
    browser::{Browser, others},
    provider::{Provider, new_key},
};
use crate::people::{add, hold, migrations};

fn start() -> (World, Provider) {
    let (world, provider) = (World::builder().prepare(), Provider::start());
    provider.serve(&world.gateway).start();
    provider.next_is("1", "reviewer-1", &["staff"]);
    (world, provider)
}

fn sign_in(world: &World) -> String {
    Browser::default().sign_in(&world.gateway, "oidc")
}

fn token_of(world: &World, subject: &str) -> String {
    let user =
        others(world).into_iter().find(|user| user["identity"]["subject"] == subject).unwrap();
    world.cli_json(&["user", "token", "issue", user["name"].as_str().unwrap()])["token"]
        .as_str()
        .unwrap()
        .into()
}

#[test]
fn groups_give_roles_and_are_read_again_at_each_sign_in() {
    let (world, provider) = start();
    provider.next_is("1", "reviewer-1", &["dba", "visitors"]);
    assert_eq!(sign_in(&world), "/login?problem=no_role");
    assert!(others(&world).is_empty());

    let mut browser = Browser::default();
    for (groups, role) in [(["ops", "staff"], "admin"), (["dba", "staff"], "reviewer")] {
        provider.next_is("1", "reviewer-1", &groups);
        assert_eq!(browser.sign_in(&world.gateway, "oidc"), "/");
        let [user] = &others(&world)[..] else { panic!("one subject is one person") };
        assert_eq!((&user["role"], &user["vouched"]["groups"]), (&json!(role), &json!(groups)));
    }
    let token = token_of(&world, "1");
    assert!(browser.is_signed_in(&world.gateway));

    provider.next_is("1", "reviewer-1", &[]);
    assert_eq!(sign_in(&world), "/login?problem=no_role");
    assert!(!browser.is_signed_in(&world.gateway));
    world.gateway.cli_as(&token, &["user", "show"]).exits(1);
}

#[test]
fn a_role_from_a_provider_lapses_without_a_new_sign_in() {
    let (world, _provider) = start();
    world.gateway.set("VAUBAAN_GROUPS_FOR", "2s").restart();
    assert_eq!(sign_in(&world), "/");
    let token = token_of(&world, "1");
    eventually("the role lapses", || {
        world.gateway.cli_as(&token, &["push", "list"]).contains("lapsed")
    });
}

#[test]
fn groups_can_come_from_userinfo_about_the_same_subject() {
    let (world, provider) = start();
    provider.ledger.lock().unwrap().claims = json!({ "sub": "1" });
    for (subject, end) in [("2", "/login?problem=provider"), ("1", "/")] {
        provider.ledger.lock().unwrap().userinfo =
            json!({ "sub": subject, "groups": "staff", "email": "dba@example.com" });
        assert_eq!(sign_in(&world), end);
    }
    assert!(others(&world)[0]["name"].as_str().unwrap().starts_with("dba+"));
}

#[test]
fn a_chosen_name_gains_no_person_no_rule_and_no_second_vote() {
    let (world, provider) = start();
    add(&world, "lead --role admin");
    let policy = migrations("reviewers = ['dba', 'security', 'admin']\napprovals = 2");
    let (id, tip) = hold(&world.clone_as(&world.mission("schema", &policy)), "fix");
    let approve =
        |subject| world.gateway.cli_as(&token_of(&world, subject), &["push", "approve", &id]);

    provider.next_is("1", "Lead@example.com", &["staff"]);
    assert_eq!(sign_in(&world), "/login?problem=unlinked");
    for (subject, login) in [("2", "security"), ("3", "admin")] {
        provider.next_is(subject, login, &["staff", "security", "DBA"]);
        assert_eq!(sign_in(&world), "/");
        approve(subject).exits(1).says("to decide");
    }
    for login in ["reviewer-1", "renamed"] {
        provider.next_is("4", login, &["staff", "dba"]);
        assert_eq!(sign_in(&world), "/");
        approve("4").succeeds();
    }
    assert_eq!(world.upstream().tip("fix"), None);

    provider.next_is("5", "reviewer-1", &["staff", "dba"]);
    assert_eq!(sign_in(&world), "/");
    approve("5").succeeds();
    assert_eq!(world.upstream().tip("fix"), Some(tip));
}

#[test]
fn an_id_token_is_refused_unless_all_of_it_is_right() {
    let (world, provider) = start();
    let ledger = || provider.ledger.lock().unwrap();
    for (claim, value) in [
        ("iss", json!("https://id.example.com")),
        ("aud", json!("another-client")),
        ("azp", json!("another-client")),
        ("exp", json!(1_000_000)),
        ("nonce", json!("another-sign-in")),
        ("nonce", Value::Null),
        ("sub", json!("")),
    ] {
        provider.next_is("1", "reviewer-1", &["staff"]);
        ledger().claims[claim] = value;
        assert_eq!(sign_in(&world), "/login?problem=provider", "{claim}");
    }
    provider.next_is("1", "reviewer-1", &["staff"]);
    let (secret, next_key) = (ledger().secret.clone(), new_key());
    let shared_key = EncodingKey::from_secret(secret.as_bytes()).unwrap();
    for signer in [(Algorithm::HS256, shared_key), (Algorithm::ES256, next_key.clone())] {
        ledger().signer = signer;
        assert_eq!(sign_in(&world), "/login?problem=provider");
    }
    assert!(others(&world).is_empty());

    ledger().published = next_key;
    assert_eq!(sign_in(&world), "/", "a rotated key works at once");
    assert!(!world.gateway.log().contains(&secret));
}

#[test]
fn a_sign_in_ends_only_in_its_own_browser_but_on_any_replica() {
    let (world, provider) = start();
    world.gateway.set("VAUBAAN_PUBLIC_URL", &world.gateway.url());
    let replica = world.replica();
    let (mut browser, mut other) = (Browser::default(), Browser::default());
    let there = browser.visit(&format!("{}/login/oidc?next=%2Fpushes%2F1", world.gateway.url()));
    let back = browser.visit(&there);

    assert_eq!(other.visit(&back), "/login?problem=attempt");
    other.leave_for(&world.gateway, "oidc");
    assert_eq!(other.visit(&back), "/login?problem=attempt");
    assert_eq!(provider.ledger.lock().unwrap().exchanges, 0);

    assert_eq!(browser.visit(&back.replace(&world.gateway.url(), &replica.url())), "/pushes/1");
    assert!(browser.is_signed_in(&world.gateway));
    assert_eq!(browser.visit(&back), "/login?problem=attempt");
}

#[test]
fn failures_are_limited_without_locking_others_out() {
    let (world, provider) = start();
    let mut regular = Browser::default();
    assert_eq!(regular.sign_in(&world.gateway, "oidc"), "/");

    let mut failing = Browser::default();
    let wrong = failing.leave_for(&world.gateway, "oidc").replace("code=", "code=wrong");
    let ends: Vec<_> = (0..22).map(|_| failing.visit(&wrong)).collect();
    assert_eq!(ends[19..21], ["/login?problem=provider", "/login?problem=too_many"]);
    assert_eq!(provider.ledger.lock().unwrap().exchanges, 1 + 20);

    assert_eq!(regular.sign_in(&world.gateway, "oidc"), "/");
    let mut proxied = Browser { forwarded_for: Some("192.0.2.1"), ..Browser::default() };
    assert_eq!(proxied.sign_in(&world.gateway, "oidc"), "/");
    super::signed_in(&world, &[]);
}

#[test]
fn a_person_moves_to_a_new_issuer_and_stays_out_when_disabled() {
    let (world, _old) = start();
    let mut browser = Browser::default();
    assert_eq!(browser.sign_in(&world.gateway, "oidc"), "/");
    let name = others(&world)[0]["name"].as_str().unwrap().to_owned();

    let new = Provider::start();
    new.serve(&world.gateway).restart();
    new.next_is("1", "reviewer-1", &["staff"]);
    assert_eq!(sign_in(&world), "/login?problem=unlinked");
    assert!(world.gateway.log().contains(&new.server.url), "the log has what the admin needs");

    world.cli(&["user", "move", &name, "--issuer", &new.server.url, "--subject", "1"]).succeeds();
    assert!(!browser.is_signed_in(&world.gateway));
    assert_eq!(sign_in(&world), "/");
    assert_eq!(others(&world).len(), 1);

    world.cli(&["user", "disable", &name]).succeeds();
    assert_eq!(sign_in(&world), "/login?problem=disabled");
}

/// Posts the form with `action` on one of Gitea's pages, with its hidden fields and `typed`.
fn submit(
    browser: &mut Browser,
    gitea: &Gitea,
    page: &str,
    action: &str,
    typed: &[(&str, &str)],
) -> Response {
    let html = browser.send(get(page)).has_status(200).text();
    let hidden = regex::Regex::new(r#"<input type="hidden" name="(\w+)" value="([^"]*)""#).unwrap();
    let fields = hidden.captures_iter(&html).map(|field| field.extract::<2>().1.into());
    let fields: Vec<(&str, &str)> = fields.chain(typed.iter().copied()).collect();
    browser.send(post(&format!("{}{action}", gitea.url)).form(&fields))
}

#[test]
#[ignore = "needs Gitea"]
fn gitea_signs_in_a_member_of_a_team_and_nobody_else() {
    let (gitea, world) = (Gitea::start(), World::new());
    gitea.signs_in_to(&world.gateway).set("VAUBAAN_OIDC_REVIEWER_GROUPS", "acme:owners").restart();

    let mut browser = Browser::default();
    let account = [("user_name", Gitea::ADMIN), ("password", &gitea.password)];
    submit(&mut browser, &gitea, &format!("{}/user/login", gitea.url), "/user/login", &account)
        .has_status(303);
    let consent = browser.visit(&format!("{}/login/oidc", world.gateway.url()));
    let granted =
        submit(&mut browser, &gitea, &consent, "/login/oauth/grant", &[("granted", "true")]);
    assert_eq!(
        browser.visit(granted.has_status(303).header("location").unwrap()),
        "/login?problem=no_role"
    );

    gitea.create("/orgs", json!({ "username": "acme" }));
    assert_eq!(browser.sign_in(&world.gateway, "oidc"), "/");
    assert!(browser.is_signed_in(&world.gateway));
    let user = &others(&world)[0];
    assert_eq!(
        (&user["role"], &user["identity"]["issuer"]),
        (&json!("reviewer"), &json!(gitea.url))
    );
}
