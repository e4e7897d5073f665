//! A person's form, their tokens, and what the console says after each.

use regex::Regex;
use tests::*;

use super::visitor::{Visitor, Words, capture};
use crate::people::add;

/// Saves the person's form that is on `page`, as a browser would after these edits.
pub fn save(visitor: &Visitor, page: &str, edits: &[(&str, &str)]) -> Response {
    let (action, form) = Regex::new(r#"(?s)action="(/people/[^/"]+)">(.*?)</form>"#)
        .unwrap()
        .captures(page)
        .map(|found| (found[1].to_owned(), found[2].replace("&#34;", "\u{1}")))
        .unwrap();
    let inputs = Regex::new(r#"<input[^>]* name="(\w+)" value="([^"]*)""#).unwrap();
    let inputs = inputs.captures_iter(&form);
    let mut fields =
        Vec::from_iter(inputs.map(|it| (it[1].to_owned(), it[2].replace('\u{1}', "\""))));
    let role = Regex::new(r#"value="(\w+)" selected"#).unwrap().captures(&form);
    fields.push(("role".to_owned(), role.map_or(String::new(), |role| role[1].to_owned())));
    let fields = fields.iter().map(|(name, value)| {
        let edit = edits.iter().find(|(edited, _)| edited == name);
        (name.as_str(), edit.map_or(value.as_str(), |(_, value)| value))
    });
    visitor.post_as_is(&action, &Vec::from_iter(fields))
}

/// What the page says that an answer redirects to.
#[track_caller]
pub fn then_reads(visitor: &Visitor, answer: Response) -> Words {
    visitor.reads(answer.has_status(303).header("location").unwrap())
}

#[test]
fn a_stale_form_changes_only_what_was_edited_in_it() {
    let world = World::new();
    add(&world, "dba --role admin");
    let admin = Visitor::admin(&world);
    let stale = admin.page("/people/dba");
    world.cli(&["user", "update", "dba", "--role", "reviewer", "--repo", "acme/app"]).succeeds();

    let answer = save(&admin, &stale, &[("slack_id", "U1")]);
    let user = world.cli_json(&["user", "show", "dba"]);
    assert_eq!(
        json!([user["role"], user["repositories"], user["slack_id"]]),
        json!(["reviewer", ["acme/app"], "U1"])
    );
    then_reads(&admin, answer)
        .says("Saved. dba is a reviewer.")
        .says("Another change had set the role and repositories meanwhile");
}

#[test]
fn going_back_to_take_back_a_change_is_a_conflict_that_can_be_saved() {
    let world = World::new();
    add(&world, "dba --repo acme/x");
    let admin = Visitor::admin(&world);
    let first = admin.page("/people/dba");
    let promoted = save(&admin, &first, &[("role", "admin"), ("repositories", "")]);
    then_reads(&admin, promoted).says("dba is an admin").never_says("Another change");

    let refused = save(&admin, &first, &[]).has_status(409).text();
    Words::of(&refused).says("the role and repositories of dba").says("meanwhile to: admin");
    then_reads(&admin, save(&admin, &refused, &[])).says("Saved. dba is a reviewer.");
    assert_eq!(world.cli_json(&["user", "show", "dba"])["repositories"], json!(["acme/x"]));
    then_reads(&admin, save(&admin, &admin.page("/people/dba"), &[])).says("Saved.");
}

#[test]
fn a_conflict_keeps_what_was_typed_and_shows_the_present_values() {
    let world = World::new();
    add(&world, "dba");
    let admin = Visitor::admin(&world);
    let (stale, seen) = (admin.page("/people/dba"), world.cli_json(&["user", "show", "dba"]));
    world.cli(&["user", "update", "dba", "--repo", "acme/app", "--group", "web"]).succeeds();

    let refused = save(&admin, &stale, &[("repositories", "tools/*"), ("slack_id", "U1")]);
    let refused = refused.has_status(409).says("value=\"tools/*\"").says("value=\"U1\"").text();
    Words::of(&refused).says("the repositories of dba").says("Changed meanwhile to: acme/app");
    let change = json!({ "repositories": [], "seen": seen });
    world.api(Method::PATCH, "/users/dba").json(&change).call().has_status(409);
    assert_eq!(world.cli_json(&["user", "show", "dba"])["slack_id"], Value::Null);

    save(&admin, &refused, &[]).has_status(303);
    let user = world.cli_json(&["user", "show", "dba"]);
    assert_eq!(
        json!([user["groups"], user["repositories"], user["slack_id"]]),
        json!([["web"], ["tools/*"], "U1"])
    );
}

#[test]
fn demoting_or_disabling_yourself_says_what_happened() {
    let world = World::new();
    let [first, second] = ["admin-1", "admin-2"]
        .map(|name| Visitor::added(&world, &[("name", name), ("role", "admin")]));
    let answer = save(&first, &first.page("/people/admin-1"), &[("role", "reviewer")]);
    then_reads(&first, answer).says("Saved. You are now a reviewer");

    second.reads("/people/admin-2").says("This is you.");
    then_reads(&second, second.post("/people/admin-2/disable", &[])).says("You disabled yourself");
}

#[test]
fn revoking_your_own_token_warns_first_and_reports_afterwards() {
    let world = World::new();
    let token = add(&world, "dba");
    let dba = Visitor::with_token(&world, &token);
    dba.reads("/tokens").says("This also signs you out").says("It is your only token.");
    dba.post("/tokens", &[("expires", "soon")]).has_status(400).says("value=\"soon\"");

    let page = dba.post("/tokens", &[("expires", "1h")]).has_status(200).text();
    let issued = &world.cli_json(&["user", "token", "list", "dba"])[0];
    let [id, expiry] = ["id", "expires_at"].map(|name| issued[name].as_str().unwrap());
    Words::of(&page)
        .says(&format!("Its id is {id}, and it expires at {}Z (in 1 hour)", &expiry[..19]))
        .never_says("only token");
    then_reads(&dba, dba.post(&format!("/tokens/{id}/revoke"), &[]))
        .says("Your token is revoked, which also signed you out");

    let dba = Visitor::with_token(&world, &token);
    let revoke = capture(&dba.page("/tokens"), "(/tokens/\\w+/revoke)");
    then_reads(&dba, dba.post(&revoke, &[]))
        .says("Your only token is revoked")
        .says("ask an admin for a sign-in link");
}

#[test]
fn an_admin_lets_an_enabled_person_back_in_and_revokes_their_token() {
    let world = World::new();
    add(&world, "dba");
    let admin = Visitor::admin(&world);
    then_reads(&admin, admin.post("/people/dba/disable", &[])).says("dba is disabled");
    admin.post("/people/dba/link", &[]).has_status(409);
    then_reads(&admin, admin.post("/people/dba/enable", &[])).says("Make a sign-in link");

    let link = capture(&admin.post("/people/dba/link", &[]).text(), "<pre>([^<]+)</pre>");
    assert_eq!(get(&link).call().header("location"), Some("/"));
    let mistyped = admin.post("/people/dba/tokens", &[("expires", "soon")]);
    mistyped.has_status(400).says("is not a duration").says("value=\"soon\"");
    let page = admin.post("/people/dba/tokens", &[("expires", "1h")]).says("expires at").text();
    let token = capture(&page, "<pre>([^<]+)</pre>");
    world.gateway.cli_as(&token, &["user", "show"]).succeeds().says("dba");

    let page = admin.page("/people/dba");
    Words::of(&page).says("It is their only token.").never_says(&token);
    let revoke = capture(&page, "(/people/dba/tokens/\\w+/revoke)");
    Visitor::added(&world, &[("name", "other")]).post(&revoke, &[]).has_status(403);
    then_reads(&admin, admin.post(&revoke, &[]))
        .says("The token is revoked, and dba is signed out");
    world.gateway.cli_as(&token, &["user", "show"]).exits(1);
}

#[test]
fn the_command_gives_a_tokens_expiry_and_says_when_the_last_is_revoked() {
    let world = World::new();
    add(&world, "dba");
    world.cli(&["user", "token", "issue", "dba", "--expires", "1h"]).says("It expires at 20");
    let tokens = world.cli_json(&["user", "token", "list", "dba"]);
    let revoke = |n: usize| {
        world.cli(&["user", "token", "revoke", "dba", tokens[n]["id"].as_str().unwrap()])
    };
    revoke(0).succeeds().says("signed out").never_says("only token");
    revoke(1).succeeds().says("It was their only token");
}
