//! An auditor reads everything, and changes only their own tokens and sessions.

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;
use tests::*;

use super::{agent, hold, visitor::Visitor};
use crate::{
    audit::verify,
    people::{self, add},
    waivers::{assert_denied, commit_secret, push_and_waive},
};

/// A gateway with a landed, a refused and a held push, on which `auditor-1` gave a waiver while still a reviewer.
struct Scene {
    world: World,
    token: String,
    held: String,
}

impl Scene {
    fn new() -> Self {
        let world = World::new();
        let (token, agent) = (add(&world, "auditor-1"), agent(&world, "guarded"));
        add(&world, "dba");
        world.cli(&["template", "create", "fix-ci", "--repo", REPOSITORY]).succeeds();
        world.cli(&["policy", "put", "company", "guarded"]).succeeds();
        agent.commit_file("a", "a");
        agent.push("fix:landed").succeeds();
        let held = hold(&agent);
        let other = world.clone_as(&world.mission("leak", "guarded"));
        commit_secret(&other, "settings.py");
        push_and_waive(&world, &other, &token);
        world.cli(&["user", "update", "auditor-1", "--role", "Auditor"]).succeeds();
        assert_denied(&world, &other);
        Self { world, token, held }
    }

    /// The actions of the entries by `auditor-1` that follow their change of role.
    fn auditors_actions(&self) -> BTreeSet<String> {
        let entries = self.world.cli_json(&["audit", "list", "--person", "auditor-1"]);
        let entries = entries.as_array().unwrap().iter();
        let actions = entries.map(|entry| entry["action"].as_str().unwrap().to_owned());
        actions.take_while(|action| action != "user.updated").collect()
    }
}

#[test]
fn an_auditor_exports_the_log_and_changes_only_their_own_tokens() {
    let scene = Scene::new();
    let Scene { world, token, .. } = &scene;
    let cli = |words: &str| world.gateway.cli_as(token, &Vec::from_iter(words.split(' ')));
    cli("user update auditor-1 --role admin").exits(1).says("Only an admin");
    verify(world, &cli("audit export").succeeds().stdout, &[]).succeeds();
    cli("login").succeeds();
    let issued = cli("user token issue auditor-1 --json").succeeds().json();
    cli(&format!("user token revoke auditor-1 {}", issued["id"].as_str().unwrap())).succeeds();
    let own = ["audit.exported", "link.issued", "token.issued", "token.revoked"];
    assert_eq!(Vec::from_iter(scene.auditors_actions()), own);
}

/// Follows every link from the inbox on. Gives each page's address, and the fields of each form by its address.
pub(super) fn crawl(
    visitor: &Visitor,
) -> (BTreeSet<String>, BTreeMap<String, BTreeMap<String, String>>) {
    let [link, form, action, field] = [
        r#"<a [^>]*href="(/[^"\#]*)"#,
        r#"(?s)<form [^>]*method="post".*?</form>"#,
        r#"action="([^"]+)""#,
        r#"name="(\w+)" value="([^"]+)""#,
    ]
    .map(|pattern| Regex::new(pattern).unwrap());
    let (mut due, mut pages, mut forms) = (vec!["/".to_owned()], BTreeSet::new(), BTreeMap::new());
    while let Some(path) = due.pop() {
        if !pages.insert(path.clone()) {
            continue;
        }
        let page = visitor.page(&path).replace("&#38;", "&").replace("&amp;", "&");
        due.extend(link.captures_iter(&page).map(|found| found[1].to_owned()));
        for html in form.find_iter(&page).map(|found| found.as_str()) {
            let fields = field.captures_iter(html);
            let fields = fields.map(|it| (it[1].to_owned(), it[2].replace("&#34;", "\"")));
            let fields = BTreeMap::from_iter(fields);
            forms.extend(action.captures_iter(html).map(|it| (it[1].to_owned(), fields.clone())));
        }
    }
    (pages, forms)
}

/// Sends a form that `crawl` found for someone else, with its empty fields filled in.
pub(super) fn submit(
    visitor: &Visitor,
    path: &str,
    mut fields: BTreeMap<String, String>,
) -> Response {
    let typed = [
        ("name", "new"),
        ("repositories", REPOSITORY),
        ("reason", "No"),
        ("text", "extends = 'open'"),
    ];
    fields.extend(typed.map(|(name, value)| (name.to_owned(), value.to_owned())));
    fields.remove("csrf");
    visitor.post(path, &Vec::from_iter(fields.iter().map(|(name, value)| (&**name, &**value))))
}

#[test]
fn every_page_opens_for_an_auditor_and_every_form_of_an_admin_refuses_them() {
    let scene = Scene::new();
    let auditor = Visitor::with_token(&scene.world, &scene.token);
    let (pages, offered) = crawl(&auditor);
    for path in offered.keys() {
        assert!(path == "/logout" || is_own(path), "an auditor is offered {path}");
    }
    auditor.reads("/missions/fix-ci").never_says("Undo");
    let held = format!("/pushes/{}", scene.held);
    for path in ["/waivers", "/missions/fix-ci", "/people/dba", "/audit", "/tokens", &held] {
        assert!(pages.contains(path), "{path} is not among {pages:?}");
    }
    auditor.reads(&held).says("pull_request_target").says("You are an auditor");

    let (_, mut forms) = crawl(&Visitor::admin(&scene.world));
    forms.retain(|path, _| path != "/logout" && !is_own(path));
    assert!(forms.len() >= 20, "{forms:?}");
    for (path, fields) in forms {
        let answer = submit(&auditor, &path, fields);
        assert_eq!(answer.status, 403, "{path}: {answer:?}");
        let is_for_the_role = |why| answer.text().contains(why);
        assert!(["Only an admin", "You are an auditor"].into_iter().any(is_for_the_role), "{path}");
    }
    assert_eq!(Vec::from_iter(scene.auditors_actions()), ["link.issued", "user.signed_in"]);
}

/// Whether a form changes only the auditor's own tokens and links.
fn is_own(path: &str) -> bool {
    ["/tokens", "/people/auditor-1/tokens", "/people/auditor-1/link"]
        .iter()
        .any(|own| path.starts_with(own))
}

#[test]
fn an_approval_stops_counting_when_its_reviewer_becomes_an_auditor() {
    let world = World::new();
    let tokens = ["reviewer-1", "reviewer-2"].map(|name| add(&world, name));
    let mission = world.mission("schema", &people::migrations("approvals = 2"));
    let (id, _) = people::hold(&world.clone_as(&mission), "fix");
    world.gateway.cli_as(&tokens[0], &["push", "approve", &id]).succeeds();
    world.cli(&["user", "update", "reviewer-1", "--role", "auditor"]).succeeds();
    world.gateway.cli_as(&tokens[1], &["push", "approve", &id]).succeeds();
    assert_eq!(world.push_record(&id)["requirements"][0]["approved_by"], json!(["reviewer-2"]));
    assert_eq!(world.upstream().tip("fix"), None);

    let limited = ["user", "add", "auditor-1", "--role", "auditor", "--repo", REPOSITORY];
    world.cli(&limited).exits(1).says("An auditor sees every repository");
}
