//! Labels, finished missions and the pages of the list of missions.

use tests::*;

fn labelled(world: &World, name: &str, labels: &[&str]) -> Mission {
    let labels = labels.iter().flat_map(|label| ["--label", label]);
    world.mission_with(name, &Vec::from_iter(["--repo", REPOSITORY].into_iter().chain(labels)))
}

fn column(list: &Value, field: &str) -> Vec<String> {
    list.as_array().unwrap().iter().map(|it| it[field].as_str().unwrap().to_owned()).collect()
}

fn hold(agent: &WorkingCopy, branch: &str, options: &str) -> String {
    agent.branch(branch).commit_file(WORKFLOW, format!("# {branch}"));
    agent.push(&format!("{branch} {options}")).fails().push_id()
}

#[test]
fn labels_show_on_a_missions_pushes_and_filter_both_lists() {
    let world = World::new();
    let first = labelled(&world, "first", &["ticket=APP-12", "team=Web <apps>, 50%"]);
    let second = labelled(&world, "second", &["ticket=APP-13", "team=Web <apps>, 50%"]);
    let id = hold(&world.clone_as(&first), "one", "");
    hold(&world.clone_as(&second), "two", "");

    let labels = json!({ "ticket": "APP-12", "team": "Web <apps>, 50%" });
    assert_eq!(world.push_record(&id)["labels"], labels);
    assert_eq!(world.cli_json(&["mission", "show", "first"])["labels"], labels);
    world.cli(&["push", "show", &id]).says("Label:       ticket=APP-12");
    world.cli(&["push", "list"]).says("ticket=APP-13");
    for (list, field) in [("mission", "name"), ("push", "mission")] {
        let with = |labels: &[&str]| {
            let labels = labels.iter().flat_map(|label| ["--label", label]);
            column(
                &world.cli_json(&Vec::from_iter([list, "list"].into_iter().chain(labels))),
                field,
            )
        };
        assert_eq!(with(&["team=Web <apps>, 50%"]), ["second", "first"]);
        assert_eq!(with(&["team=web <apps>, 50%", " Ticket = app-12"]), ["first"]);
        assert!(with(&["team=Web%"]).is_empty() && with(&["ticket=APP-1"]).is_empty());
        world.cli(&[list, "list", "--label", "ticket"]).exits(2).says("Write NAME=VALUE");
    }

    let create = |labels| {
        let new = json!({ "name": "bad", "repositories": [REPOSITORY], "labels": labels });
        world.api(Method::POST, "/missions").json(&new).call().has_status(400)
    };
    create(json!({ "a": "one\ntwo" })).says("on one line");
    create(json!({ "a": "1", "A": "2" })).says("cannot also be");
    world.cli(&["mission", "show", "bad"]).exits(1);
}

#[test]
fn a_finished_missions_keys_stop_and_its_hold_lands_with_its_pull_request() {
    let world = World::new();
    let mission = world.mission("run", "guarded");
    let agent = world.clone_as(&mission);
    let id = hold(&agent, "fix", "-o pr");
    world.cli(&["mission", "finish", "run"]).succeeds().says("still land on approval: 1");

    agent.try_git(&["fetch"]).fails().says("Mission run is finished");
    world.cli(&["key", "issue", "run"]).exits(1).says("finished for good");
    world.cli(&["mission", "update", "run", "--expires", "1d"]).exits(1).says("finished for good");
    let again = world.cli_json(&["mission", "finish", "run"]);
    assert_eq!([&again["state"], &again["finished_by"]], ["finished", "admin"]);
    assert_eq!(again["keys"][0]["state"], "finished");
    let entries = world.cli_json(&["audit", "list", "--action", "mission.finished"]);
    assert_eq!(entries.as_array().unwrap().len(), 1);

    world.cli(&["push", "approve", &id]).succeeds();
    assert_eq!(world.upstream().tip("fix"), Some(agent.head()));
    assert_eq!(world.cli_json(&["push", "wait", &id])["pull_request"]["number"], 1);
}

#[test]
fn a_finished_mission_can_still_be_stopped_and_a_stopped_one_stays_stopped() {
    let world = World::new();
    let id = hold(&world.clone_as(&world.mission("run", "guarded")), "fix", "");
    world.cli(&["mission", "finish", "run"]).succeeds();
    world.cli(&["mission", "stop", "run"]).succeeds();
    assert_eq!(world.push_record(&id)["state"], "cancelled");
    world.cli(&["mission", "finish", "run"]).succeeds().says("stopped already");
    assert_eq!(world.upstream().tip("fix"), None);
}

#[test]
fn missions_come_in_pages_that_neither_skip_nor_repeat() {
    let world = World::new();
    let names = ["a", "b", "c", "d", "e"];
    names.iter().for_each(|name| drop(world.mission(name, "open")));
    world.cli(&["mission", "finish", "b"]).succeeds();
    world.cli(&["mission", "stop", "c"]).succeeds();
    let get = |query: &str| world.api(Method::GET, &format!("/missions?{query}")).call();
    let page = |query: &str| column(&get(query).has_status(200).json(), "name").concat();

    assert_eq!([page(""), page("limit=2")], ["edcba", "ed"]);
    world.mission("f", "open");
    assert_eq!([page("limit=2&before=d"), page("limit=2&before=b")], ["cb", "a"]);
    let states = ["active&before=e", "finished", "stopped", "expired"];
    assert_eq!(states.map(|state| page(&format!("state={state}"))), ["da", "b", "c", ""]);
    get("before=gone").has_status(404).says("no mission gone");
    world.cli(&["mission", "list", "--limit", "2"]).says("the newest 2").never_says("\nd ");
}
