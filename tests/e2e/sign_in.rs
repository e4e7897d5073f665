//! Signing in to the console: by link, by OpenID Connect and by GitHub.

pub(crate) mod browser;
mod github;
mod groups;
mod oidc;
mod provider;
mod roles;

use tests::*;

use crate::people::add;
use browser::Browser;

fn link(world: &World, words: &[&str]) -> String {
    world.cli_json(&[&["login"], words].concat())["url"].as_str().unwrap().to_owned()
}

fn signed_in(world: &World, words: &[&str]) -> Browser {
    let mut browser = Browser::default();
    assert_eq!(browser.visit(&link(world, words)), "/");
    assert!(browser.is_signed_in(&world.gateway));
    browser
}

#[test]
fn a_link_works_once_and_its_session_on_every_replica() {
    let world = World::new();
    let replica = world.replica();
    let url = link(&world, &[]);
    request(Method::HEAD, &url).call().has_status(204);

    let mut browser = Browser::default();
    assert!(!browser.is_signed_in(&world.gateway));
    assert_eq!(browser.visit(&url.replace(&world.gateway.url(), &replica.url())), "/");
    assert!(browser.is_signed_in(&world.gateway) && browser.is_signed_in(&replica));

    let mut late = Browser::default();
    assert_eq!(late.visit(&url), "/login?problem=link");
    assert!(!late.is_signed_in(&world.gateway));
    assert!(!replica.log().contains(url.rsplit('=').next().unwrap()));
}

#[test]
fn signing_out_takes_the_sessions_own_form_and_ends_it_at_the_gateway() {
    let world = World::new();
    let (mut browser, mut other) = (signed_in(&world, &[]), signed_in(&world, &[]));
    let page = browser.send(world.gateway.request(Method::GET, "/")).has_status(200).text();
    let field = regex::Regex::new(r#"name="csrf" value="(\w+)""#).unwrap();
    let csrf = &field.captures(&page).unwrap()[1];
    let sign_out = || world.gateway.request(Method::POST, "/logout").form(&[("csrf", csrf)]);
    other.send(sign_out()).has_status(403);

    let mut copy = Browser { cookies: browser.cookies.clone(), ..Browser::default() };
    assert_eq!(browser.send(sign_out()).header("location"), Some("/login"));
    assert!(!browser.cookies.contains_key("vaubaan_session"));
    let page = format!("{}/missions?a=b", world.gateway.url());
    assert_eq!(copy.visit(&page), "/login?next=%2Fmissions%3Fa%3Db");
    assert!(other.is_signed_in(&world.gateway));
}

#[test]
fn no_credential_does_the_work_of_another_kind() {
    let world = World::new();
    let token = add(&world, "reviewer-1");
    let browser = signed_in(&world, &["--user", "reviewer-1"]);
    let url = link(&world, &["--user", "reviewer-1"]);
    let (link_base, link_secret) = url.rsplit_once('=').unwrap();
    let session = &browser.cookies["vaubaan_session"];

    for secret in [session, link_secret] {
        world.gateway.cli_as(secret, &["user", "show"]).exits(1);
    }
    browser.prepare(world.gateway.request(Method::GET, "/api/v1/user")).call().has_status(401);
    for secret in [&token, link_secret, &world.mission("fix-ci", "open").key] {
        let mut other = Browser::default();
        other.cookies.insert("vaubaan_session".into(), secret.into());
        assert!(!other.is_signed_in(&world.gateway));
    }
    assert_eq!(Browser::default().visit(&format!("{link_base}={token}")), "/login?problem=link");
}

#[test]
fn cookies_are_safe_and_next_stays_on_this_site() {
    let public = "https://git.example.com";
    let world = World::builder().env("VAUBAAN_PUBLIC_URL", public).start();
    let follow = |next: &str| {
        get(&link(&world, &[]).replace(public, &world.gateway.url()))
            .query(&[("next", next)])
            .call()
    };
    let answer = follow("/pushes?state=held");
    assert_eq!(answer.header("location"), Some("/pushes?state=held"));
    assert_eq!(answer.header("cache-control"), Some("no-store"));
    let cookie = answer.header("set-cookie").unwrap();
    assert!(cookie.starts_with("__Host-vaubaan_session="), "{cookie}");
    for attribute in ["Path=/", "HttpOnly", "SameSite=Lax", "Secure"] {
        assert!(cookie.split("; ").any(|it| it == attribute), "{cookie}");
    }
    assert_eq!(follow("//elsewhere.example.com").header("location"), Some("/"));
}

/// A script that signs in by a link may read only the first `Set-Cookie` header.
#[test]
fn the_session_cookie_always_comes_first() {
    let world = World::new();
    for _ in 0..12 {
        let answer = get(&link(&world, &[])).call();
        let first = answer.header("set-cookie").unwrap();
        assert!(first.starts_with("vaubaan_session="), "{first}");
    }
}

#[test]
fn disabling_ends_sessions_links_and_tokens_for_good() {
    let world = World::new();
    let token = add(&world, "reviewer-1");
    let browser = signed_in(&world, &["--user", "reviewer-1"]);
    let unused = link(&world, &["--user", "reviewer-1"]);
    for command in ["disable", "enable"] {
        world.cli(&["user", command, "reviewer-1"]).succeeds();
        assert!(!browser.is_signed_in(&world.gateway));
        assert_eq!(Browser::default().visit(&unused), "/login?problem=link");
        world.gateway.cli_as(&token, &["user", "show"]).exits(1);
        assert_eq!(world.cli(&["login", "--user", "reviewer-1"]).is_success(), command == "enable");
    }
}

#[test]
fn a_new_admin_token_ends_the_first_admins_sessions_and_links_only() {
    let world = World::new();
    add(&world, "reviewer-1");
    let (admin, reviewer) = (signed_in(&world, &[]), signed_in(&world, &["--user", "reviewer-1"]));
    let unused = link(&world, &[]);
    world.gateway.restart();
    assert!(admin.is_signed_in(&world.gateway));

    world.gateway.set("VAUBAAN_ADMIN_TOKEN", &(world.gateway.admin_token() + "2")).restart();
    assert!(!admin.is_signed_in(&world.gateway));
    assert_eq!(Browser::default().visit(&unused), "/login?problem=link");
    assert!(reviewer.is_signed_in(&world.gateway));
}

#[test]
fn a_session_ends_when_its_time_is_up() {
    let world = World::builder().env("VAUBAAN_SESSION_FOR", "1s").start();
    let mut browser = Browser::default();
    assert_eq!(browser.visit(&link(&world, &[])), "/");
    eventually("the session ends", || !browser.is_signed_in(&world.gateway));
}

#[test]
fn a_provider_that_is_half_set_up_stops_the_start() {
    for (name, value, cause) in [
        ("VAUBAAN_OIDC_ADMIN_GROUPS", "ops", "VAUBAAN_OIDC_ISSUER"),
        ("VAUBAAN_GITHUB_CLIENT_ID", "app", "VAUBAAN_GITHUB_CLIENT_SECRET"),
        ("VAUBAAN_GITHUB_ADMIN_TEAMS", "ops", "ORG/TEAM"),
    ] {
        World::builder().env(name, value).prepare().gateway.try_start().unwrap_err().says(cause);
    }
}
