//! Creating and finding missions, and the forms for their keys.

use tests::*;

use super::{
    agent, hold,
    visitor::{Visitor, Words, capture, field, link},
};

fn create(admin: &Visitor, policy: &str, text: &str, more: &[(&str, &str)]) -> Response {
    let fields =
        [("name", "m"), ("repositories", "acme/*"), ("policy", policy), ("policy_text", text)];
    admin.post("/missions", &[&fields, more].concat())
}

#[test]
fn the_policy_that_was_chosen_is_the_one_that_is_stored() {
    let world = World::new();
    let admin = Visitor::admin(&world);
    let both = create(&admin, "hardened", "lfs = false", &[]).has_status(400);
    both.says("Empty the box").says("lfs = false</textarea>").says("value=\"hardened\" checked");
    create(&admin, "own", " \r\n", &[]).has_status(400).says("Paste your policy");
    assert_eq!(world.cli_json(&["mission", "list"]), json!([]));

    let page = create(&admin, "hardened", "\r\n", &[]).has_status(200).text();
    let url = capture(&page, "git clone ([^<]+)<");
    let agent = world.clone_from(&url.replace("REPO", "app"), &[]);
    let root = world.upstream().tip("main");
    agent.git(&["commit", "--amend", "--message", "Rewritten"]);
    agent.push("--force main").fails().says("denied");
    assert_eq!(world.upstream().tip("main"), root);
}

#[test]
fn a_pasted_policy_keeps_its_line_numbers() {
    let world = World::new();
    let admin = Visitor::admin(&world);
    for start in ["\r\n\r\n", "\u{feff}\n\n", "\r\n\r\n\u{feff}"] {
        let text = format!("{start}extends = 'guarded'\r\nmood = 1\r\n");
        create(&admin, "own", &text, &[]).has_status(400).says("line 4: unknown key");
    }
    let linted = create(&admin, "own", "\r\nextends = 'open'\r\nprotected = ['a']", &[]);
    Words::of(&linted.has_status(200).text()).says("line 3: protected replaces");
}

#[test]
fn a_confirmation_counts_only_for_the_policy_that_it_was_given_for() {
    let world = World::new();
    let admin = Visitor::admin(&world);
    let asked = create(&admin, "own", "lfs = false", &[]).has_status(409).says("guards nothing");
    let confirmed = field(&asked.text(), "confirmed");
    let confirmed = [("confirmed", confirmed.as_str())];
    let other = "extends = 'open'\ncreator_may_approve = false";
    create(&admin, "own", other, &confirmed).has_status(409).says("Nobody can approve");
    assert_eq!(world.cli_json(&["mission", "list"]), json!([]));
    create(&admin, "own", "lfs = false", &confirmed).has_status(200).says("vbk_");
    admin.reads("/missions/m").says("The policy guards nothing");
}

#[test]
fn a_bad_duration_keeps_its_form_and_a_new_key_shows_its_id_and_expiry() {
    let world = World::new();
    let (agent, admin) = (agent(&world, "guarded"), Visitor::admin(&world));
    let push = hold(&agent);
    let rotate = format!("/keys/{}/rotate", world.push_record(&push)["key_id"].as_str().unwrap());
    for path in ["/missions/fix-ci/keys", &rotate] {
        let page = admin.post(path, &[("duration", "1M")]).has_status(400).says("1min or 1month");
        let form =
            format!("(?s) open>\\s*<summary[^\n]*\\s*<form[^>]*action=\"{path}\">(.*?)</form>");
        assert_eq!(field(&capture(&page.text(), &form), "duration"), "1M");
    }
    let page = Words::of(&admin.post(&rotate, &[]).has_status(200).text());
    let key = &world.cli_json(&["key", "list"])[0];
    let date = &key["expires_at"].as_str().unwrap()[..19];
    let about = format!("Its id is {}, and it expires at {date}Z", key["id"].as_str().unwrap());
    page.says(&about).says("were cancelled").says(&push);
    admin.reads("/missions/fix-ci").says(&format!("expires {date}Z"));
}

#[test]
fn the_list_is_searched_filtered_and_counted_across_its_pages() {
    let world = World::new();
    let admin = Visitor::admin(&world);
    for name in (0..101).map(|n| format!("Run-{n}")).chain(["new".to_owned()]) {
        let new = json!({ "name": name, "repositories": [REPOSITORY] });
        world.api(Method::POST, "/missions").json(&new).call().has_status(201);
    }
    world.cli(&["mission", "stop", "new"]).succeeds();
    admin.reads("/missions").says("102 missions");
    admin.reads("/missions?state=stopped").says("1 mission found").never_says("Run-");
    let found = admin.page("/missions?search=+rUN-&state=active");
    Words::of(&found).says("101 missions found");
    let rest = admin.page(&link(&found, "Show more").unwrap());
    assert_eq!(rest.matches("class=\"title\"").count(), 1);
    admin.get("/missions?search=kept&state=lost").has_status(400).says("value=\"kept\"");
    admin.reads("/missions/new").says("No pushes yet");
}

#[test]
fn a_missions_page_shows_its_pushes_and_who_stopped_it() {
    let world = World::new();
    let (agent, admin) = (agent(&world, "guarded"), Visitor::admin(&world));
    agent.push("fix").succeeds();
    hold(&agent);
    admin.reads("/missions/fix-ci").says("1 held 1 landed").says("Held Update branch fix");
    let other = Visitor::added(&world, &[("name", "admin-2"), ("role", "admin")]);
    other.post("/missions/fix-ci/stop", &[]).has_status(303);
    let at = world.cli_json(&["mission", "show", "fix-ci"])["stopped_at"].take();
    let date = &at.as_str().unwrap()[..19];
    admin.reads("/missions/fix-ci").says(&format!("stopped {date}Z")).says(") by admin-2");
}

#[test]
fn a_key_or_grace_that_is_cut_short_says_why_and_a_rotated_key_is_marked() {
    let world = World::new();
    world.mission("m", "open");
    let admin = Visitor::admin(&world);
    let cut = "The new key is cut short: it ends with its mission";
    admin.post("/missions/m/keys", &[("duration", "90d")]).says(cut);
    world.cli(&["key", "issue", "m", "--expires", "90d"]).says(cut);
    admin.reads("/missions/m").never_says("already rotated");

    let issue = |life| world.cli_json(&["key", "issue", "m", "--expires", life])["id"].take();
    let rotate = |id: &Value, grace| {
        world.cli(&["key", "rotate", id.as_str().unwrap(), "--grace", grace]).succeeds()
    };
    let id = issue("8h");
    rotate(&id, "10m").never_says("cut short").never_says("rotated already");
    admin.reads("/missions/m").says("This key is already rotated");
    world.cli(&["key", "list"]).says("(already rotated)");
    let keys = world.cli_json(&["key", "list", "--mission", "m"]);
    assert!(keys.as_array().unwrap().iter().all(|key| key["in_grace"] == (key["id"] == id)));
    let again =
        admin.post(&format!("/keys/{}/rotate", id.as_str().unwrap()), &[("duration", "2h")]);
    again.says("had been rotated already").says("ends with its earlier grace");
    rotate(&issue("1h"), "2h").says("ends with its own life");
    rotate(&issue("90d"), "60d").says(cut).says("The grace is cut short");
}
