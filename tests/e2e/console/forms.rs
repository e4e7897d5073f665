//! Forms that are sent twice, late, or to the wrong place.

use std::thread;

use regex::Regex;
use tests::*;

use super::{
    agent, hold,
    visitor::{Visitor, Words, capture, link},
};
use crate::{audit::execute, backup::unpacked, people::add};

/// One rendering of a form, filled in.
struct Form {
    action: String,
    fields: Vec<(String, String)>,
}

impl Form {
    #[track_caller]
    fn on(html: &str, action: &str, typed: &[(&str, &str)]) -> Self {
        let mut forms = html.split("<form").filter_map(|rest| Some(rest.split_once("</form>")?.0));
        let form =
            forms.find(|it| it.contains(&format!("action=\"{action}\"")) && it.contains("csrf"));
        let hidden = Regex::new(r#"type="hidden" name="(\w+)" value="([^"]*)""#).unwrap();
        let hidden = hidden.captures_iter(form.expect(action)).map(|it| it.extract::<2>().1.into());
        let fields = hidden.chain(typed.iter().copied()).map(|(a, b)| (a.into(), b.into()));
        Self { action: action.into(), fields: fields.collect() }
    }

    fn request(&self, gateway: &Gateway, cookies: &str) -> reqwest::RequestBuilder {
        gateway.request(Method::POST, &self.action).header("cookie", cookies).form(&self.fields)
    }

    fn send(&self, world: &World, by: &Visitor) -> Response {
        self.request(&world.gateway, &by.cookies).call()
    }
}

fn secret(answer: Response) -> String {
    capture(&answer.has_status(200).text(), "(vb[kt]_\\w{40})")
}

fn count(world: &World, action: &str) -> usize {
    world.cli_json(&["audit", "list", "--action", action]).as_array().unwrap().len()
}

#[track_caller]
fn location(answer: Response) -> String {
    answer.has_status(303).header("location").unwrap().to_owned()
}

/// Signs in by a link in a browser that has these cookies, and gives the page that the link leads to.
fn follow_link(world: &World, user: &str, cookies: &str) -> String {
    let link = world.cli_json(&["login", "--user", user]);
    location(get(link["url"].as_str().unwrap()).header("cookie", cookies).call())
}

fn first_cookie(answer: &Response) -> &str {
    answer.header("set-cookie").unwrap().split(';').next().unwrap()
}

#[test]
fn a_form_that_issues_a_secret_issues_one_however_often_it_is_sent() {
    let world = World::new();
    let replica = world.replica();
    let admin = Visitor::with_token(&world, &add(&world, "operator --role admin"));
    world.mission("fix-ci", "open");
    let rotate = capture(&admin.page("/missions/fix-ci"), "(/keys/\\w+/rotate)");
    let mission = [("name", "docs"), ("repositories", "acme/app"), ("policy", "open")];
    for (page, action, typed, issued) in [
        ("/missions/_new", "/missions", &mission[..], "key.issued"),
        ("/missions/fix-ci", "/missions/fix-ci/keys", &[], "key.issued"),
        ("/missions/fix-ci", &rotate, &[], "key.issued"),
        ("/people", "/people", &[("name", "dba")], "token.issued"),
        ("/tokens", "/tokens", &[], "token.issued"),
    ] {
        let (form, before) = (Form::on(&admin.page(page), action, typed), count(&world, issued));
        let send = |gateway| secret(form.request(gateway, &admin.cookies).call());
        let [first, second] = thread::scope(|scope| {
            [&world.gateway, &replica].map(|it| scope.spawn(move || send(it))).map(|it| it.join())
        })
        .map(Result::unwrap);
        assert_eq!([&second, &send(&world.gateway)], [&first; 2], "{action}");
        assert_eq!(count(&world, issued), before + 1, "{action}");
    }
    let anew = || secret(Form::on(&admin.page("/tokens"), "/tokens", &[]).send(&world, &admin));
    assert_ne!(anew(), anew());
    assert_ne!(secret(admin.post("/tokens", &[])), secret(admin.post("/tokens", &[])));
}

#[test]
fn a_result_is_in_no_backup_and_a_late_reload_does_nothing() {
    let world = World::new();
    let admin = Visitor::admin(&world);
    world.mission("fix-ci", "open");
    let form = Form::on(&admin.page("/missions/fix-ci"), "/missions/fix-ci/keys", &[]);
    let key = secret(form.send(&world, &admin));
    let query = sqlx::query_scalar::<_, Vec<u8>>("SELECT sealed FROM sealed_values");
    let sealed = block_on(query.fetch_one(&mut crate::audit::connect(&world.gateway))).unwrap();
    assert!(!String::from_utf8_lossy(&sealed).contains(&key));
    world.gateway.local_command(&["backup", "backup"]).run().succeeds();
    let backup = unpacked(&world, "backup");
    for table in ["form_submissions", "sealed_values"] {
        let mut from_table = backup.lines().skip_while(|line| !line.contains(table));
        assert!(!from_table.nth(1).unwrap().starts_with("{\"row\""), "{table}");
    }

    let later = Visitor::admin(&world);
    Words::of(&form.send(&world, &later).text()).says("sent already").never_says(&key);
    execute(&world.gateway, "UPDATE sealed_values SET expires_at = 0");
    Words::of(&form.send(&world, &admin).text()).says("This was done already").never_says(&key);
    admin.post("/logout", &[]).has_status(303);
    let login = location(form.send(&world, &admin));
    admin.reads(&login).says("had been sent already").never_says("Nothing was recorded");
    assert_eq!(count(&world, "key.issued"), 2);
}

#[test]
fn a_refused_form_can_be_sent_again() {
    let world = World::new();
    let admin = Visitor::admin(&world);
    add(&world, "dba --slack-id U0123ABCD");
    let typed = [("name", "reviewer-1"), ("slack_id", "U0123ABCD")];
    let form = Form::on(&admin.page("/people"), "/people", &typed);
    form.send(&world, &admin).has_status(409);
    world.cli(&["user", "update", "dba", "--slack-id", ""]).succeeds();
    secret(form.send(&world, &admin));
}

#[test]
fn a_vote_that_is_sent_twice_leads_to_the_push_both_times() {
    for (button, state) in [("approve", "landed"), ("reject", "rejected")] {
        let world = World::new();
        let (id, admin) = (hold(&agent(&world, "guarded")), Visitor::admin(&world));
        let page = format!("/pushes/{id}");
        let form = Form::on(&admin.page(&page), &format!("{page}/{button}"), &[("reason", "Why")]);
        let [first, second] = [(); 2].map(|()| location(form.send(&world, &admin)));
        assert_eq!(first, page);
        assert!(second.starts_with(&page), "{second}");
        admin.get(&second).has_status(200).says("It was carried out at").says(state);
        assert_eq!(world.push_record(&id)["state"], state);
    }
}

#[test]
fn a_repeat_says_when_its_form_was_carried_out() {
    let world = World::new();
    add(&world, "dba");
    let admin = Visitor::admin(&world);
    let disable = Form::on(&admin.page("/people/dba"), "/people/dba/disable", &[]);
    admin.reads(&location(disable.send(&world, &admin))).never_says("more than once");
    world.cli(&["user", "enable", "dba"]).succeeds();
    let issue = Form::on(&admin.page("/people/dba"), "/people/dba/tokens", &[]);
    secret(issue.send(&world, &admin));
    execute(&world.gateway, "UPDATE form_submissions SET created_at = 0");
    admin
        .reads(&location(disable.send(&world, &admin)))
        .says("carried out at 1970-01-01T00:00:00Z")
        .says("nothing was done again")
        .never_says("dba is disabled");
    Words::of(&issue.send(&world, &admin).text())
        .says("its first result, from 1970-01-01T00:00:00Z")
        .says("Things may have changed since");
}

#[test]
fn a_second_click_after_disabling_yourself_says_how_to_get_back_in() {
    let world = World::new();
    let admin = Visitor::with_token(&world, &add(&world, "operator --role admin"));
    let form = Form::on(&admin.page("/people/operator"), "/people/operator/disable", &[]);
    form.send(&world, &admin).has_status(303);
    let login = admin.reads(&location(form.send(&world, &admin)));
    login.says("or disable yourself").says("ask an admin for a sign-in link");
}

#[test]
fn a_draft_is_carried_out_once_and_is_then_gone() {
    let world = World::new();
    let token = add(&world, "dba");
    let (ended, typed) = (Visitor::with_token(&world, &token), [("expires", "7d")]);
    let form = Form::on(&ended.page("/tokens"), "/tokens", &typed);
    ended.post("/logout", &[]).has_status(303);
    let (login, dba) = (location(form.send(&world, &ended)), Visitor::with_token(&world, &token));
    let back = location(dba.get(&login));
    let tabs = [(); 2].map(|()| dba.get(&back).says("value=\"7d\"").text());
    let [first, second] =
        tabs.map(|tab| secret(Form::on(&tab, "/tokens", &typed).send(&world, &dba)));
    assert_eq!(first, second);
    dba.reads(&back).never_says("Nothing was recorded");
}

#[test]
fn a_draft_from_the_confirmation_of_a_new_mission_fills_in_its_form() {
    let world = World::new();
    let ended = Visitor::admin(&world);
    let typed = [("name", "docs"), ("repositories", "acme/app"), ("confirmed", "a-digest")];
    let form = Form::on(&ended.page("/missions/_new"), "/missions", &typed);
    ended.post("/logout", &[]).has_status(303);
    let request = form.request(&world.gateway, &ended.cookies);
    let login = location(request.header("referer", world.gateway.url() + "/missions").call());
    ended.reads(&login).says("acme/app").never_says("a-digest");
    let admin = Visitor::admin(&world);
    admin.get(&location(admin.get(&login))).says("filled in again").says("value=\"docs\"");
}

#[test]
fn an_undo_whose_connection_drops_goes_on_and_its_repeat_shows_the_result() {
    let world = World::new();
    let (agent, admin) = (agent(&world, "guarded"), Visitor::admin(&world));
    agent.commit_file("a", "a");
    agent.push("fix").succeeds();
    let page = format!("/pushes/{}/undo", world.last_push()["id"].as_str().unwrap());
    let form = Form::on(&admin.page(&page), &page, &[]);
    let github = world.github.inject(Fault::new(On::Any, Effect::PauseBefore).times(1));
    let request = form.request(&world.gateway, &admin.cookies);
    let first = block_on(async { [tokio::spawn(request.send())] });
    github.wait_for_hit();
    first[0].abort();
    thread::scope(|scope| {
        let second = scope.spawn(|| form.send(&world, &admin));
        github.release();
        second.join().unwrap().has_status(200).says("Restored").says("sent more than once");
    });
    assert_eq!(world.upstream().tip("fix"), None);
}

#[test]
fn a_form_without_a_session_is_not_recorded_and_comes_back_to_its_author() {
    let world = World::new();
    let id = hold(&agent(&world, "guarded"));
    add(&world, "reviewer-1");
    let sign_in = || {
        let token = world.cli_json(&["user", "token", "issue", "reviewer-1"]);
        Visitor::with_token(&world, token["token"].as_str().unwrap())
    };
    let (page, reason, before) = (format!("/pushes/{id}"), "漢".repeat(2000), sign_in());
    let form = Form::on(&before.page(&page), &format!("{page}/reject"), &[("reason", &reason)]);
    world.cli(&["user", "disable", "reviewer-1"]).succeeds();
    let login = before.get(&location(form.send(&world, &before)));
    Words::of(&login.text()).says("Nothing was recorded").says(&reason);
    assert_eq!(world.push_record(&id)["state"], "held");

    world.cli(&["user", "enable", "reviewer-1"]).succeeds();
    let (back, after) = (follow_link(&world, "reviewer-1", first_cookie(&login)), sign_in());
    assert!(back.starts_with(&page), "{back}");
    after.get(&back).says("Nothing was recorded").says(&format!(">{reason}</textarea>"));
    Visitor::admin(&world).reads(&back).never_says(&reason);
    world.cli(&["push", "approve", &id]).succeeds();
    after.reads(&back).says("What you typed").says(&reason);
}

#[test]
fn a_form_from_another_sign_in_is_given_back_unless_another_site_sent_it() {
    let world = World::new();
    world.mission("fix-ci", "open");
    let (earlier, admin) = (Visitor::admin(&world), Visitor::admin(&world));
    let page = earlier.page("/missions/fix-ci");
    let form = Form::on(&page, &capture(&page, "(/keys/\\w+/rotate)"), &[("duration", "36h")]);
    let refusal = form.send(&world, &admin).has_status(403).says("Nothing was recorded").text();
    let back = location(admin.get(&link(&refusal, "Go back").unwrap()));
    admin.get(&back).says("value=\"36h\"").says("class=\"popover\" open>");

    let foreign =
        form.request(&world.gateway, &admin.cookies).header("sec-fetch-site", "same-site");
    let refusal = foreign.call().has_status(403).text();
    assert!(!refusal.contains("36h") && !refusal.contains("draft="));
    assert_eq!(count(&world, "key.issued"), 1);
}

#[test]
fn a_stale_sign_out_offers_a_button_that_signs_out() {
    let world = World::new();
    let (earlier, admin) = (Visitor::admin(&world), Visitor::admin(&world));
    let stale = Form::on(&earlier.page("/"), "/logout", &[]).send(&world, &admin);
    let offer = stale.has_status(403).says("still signed in").text();
    admin.reads("/logout").says("Sign out admin");
    assert_eq!(location(Form::on(&offer, "/logout", &[]).send(&world, &admin)), "/login");
    admin.get("/").has_status(303);
    assert_eq!(earlier.get("/").status, 200);
}

#[test]
fn a_forms_address_opens_the_page_that_has_the_form() {
    let world = World::new();
    let (id, admin) = (hold(&agent(&world, "guarded")), Visitor::admin(&world));
    let key = format!("/keys/{}", world.push_record(&id)["key_id"].as_str().unwrap());
    let push = format!("/pushes/{id}");
    for (start, actions, page) in [
        (&*push, "approve reject cancel waive drop-restore-points", &*push),
        ("/missions/fix-ci", "stop keys", "/missions/fix-ci"),
        (&key, "rotate revoke", "/missions/fix-ci"),
        ("/people/admin", "disable enable", "/people/admin"),
        ("/tokens/any", "revoke", "/tokens"),
        ("/waivers/any", "revoke", "/waivers"),
        ("", "pause", "/"),
    ] {
        for action in actions.split(' ') {
            assert_eq!(location(admin.get(&format!("{start}/{action}"))), page);
        }
    }
}

#[test]
fn every_failure_has_the_frame_a_plain_heading_and_a_way_on() {
    let world = World::new();
    let dba = Visitor::added(&world, &[("name", "dba")]);
    let stranger = |path| world.gateway.request(Method::GET, path);
    for (answer, status, heading) in [
        (dba.get("/nowhere"), 404, "There is nothing here"),
        (dba.get("/people"), 403, "You may not do that"),
        (dba.get("/pushes/nonsense"), 400, "That could not be done"),
        (dba.post("/pushes", &[]), 405, "That could not be done"),
        (stranger("/nowhere").header("accept", "text/html").call(), 404, "There is nothing here"),
        (stranger("/login/nobody").call(), 404, "There is nothing here"),
        (stranger("/login?next=/a&next=/b").call(), 400, "That could not be done"),
    ] {
        assert!(answer.header("content-security-policy").is_some());
        answer.has_status(status).says(&format!("<h1>{heading}</h1>")).says("Go to the inbox");
    }
    let for_git = stranger("/acme/app.git/info/refs").call().has_status(404).text();
    assert!(for_git.starts_with("vaubaan: There is nothing here"), "{for_git}");
}

#[test]
fn a_pause_keeps_a_reason_that_fills_its_field() {
    let world = World::new();
    let (admin, reason) = (Visitor::admin(&world), "漢".repeat(500));
    admin.post("/pause", &[("paused", "true"), ("reason", &reason)]).has_status(303);
    admin.reads("/").says(&reason);
}

#[test]
fn a_sign_in_link_leads_to_the_page_that_was_asked_for() {
    let world = World::new();
    let open = |path: &str| world.gateway.request(Method::GET, path).call();
    let login = location(open("/pushes?state=held"));
    assert_eq!(follow_link(&world, "admin", first_cookie(&open(&login))), "/pushes?state=held");
    assert_eq!(location(Visitor::admin(&world).get(&login)), "/pushes?state=held");
    assert_eq!(follow_link(&world, "admin", "vaubaan_next=//elsewhere.example.com"), "/");
}

fn command_on_sign_in_page(url: &str) -> String {
    capture(&get(&format!("{url}/login")).call().text(), "<pre>([^<]+)</pre>").replace("&#39;", "'")
}

#[test]
fn the_sign_in_pages_command_works_as_copied_in_the_demo() {
    let sandbox = Sandbox::default();
    let mut demo = sandbox.vaubaan(&["demo", "--listen", "127.0.0.1:0"]).start();
    let url = capture(&demo.wait_for_text("Press Ctrl-C").stdout, "listening on (\\S+)");
    let pasted = sandbox.command("sh").args(["-c", &command_on_sign_in_page(&url)]).run();
    pasted.succeeds().says(&format!("{url}/login/link?token="));
}

/// The sign-in page's command, with the path of the binary under test.
fn remote_command(world: &World) -> String {
    let command = command_on_sign_in_page(&world.gateway.url());
    command.replacen("vaubaan", vaubaan_binary().to_str().unwrap(), 1)
}

#[test]
fn the_sign_in_pages_command_needs_only_a_token_on_another_machine() {
    let (world, elsewhere) = (World::new(), Sandbox::default());
    let paste = |token: &[(&str, String)]| {
        elsewhere.command("sh").args(["-c", &remote_command(&world)]).envs(token.to_vec()).run()
    };
    paste(&[]).exits(1).says("Set VAUBAAN_TOKEN").says("An admin can issue one");
    paste(&[("VAUBAAN_TOKEN", add(&world, "reviewer-1"))]).succeeds().says("as reviewer-1");
    elsewhere.vaubaan(&["login"]).run().exits(1).says("vaubaan login --url");
}
