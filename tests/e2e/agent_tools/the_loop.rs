//! From an issue to a green pull request: reading issues and logs, commenting, editing and rerunning.

use test_backend::{Job, NewJob};
use tests::*;

use super::mcp::{Tools, hold};

/// The two halves of a made-up token.
const TOKEN: [&str; 2] = ["ghp_", "Zk3q9XvB7mLw2RtY8nHc5JdF4sGp6UaE1oKi"];

/// The mission `m`, whose push to `fix` has opened pull request 1.
fn start(world: &World) -> (Tools, WorkingCopy) {
    let mission = world.mission("m", "guarded");
    let agent = world.clone_as(&mission);
    agent.branch("fix").commit_file("a", "a");
    agent.push("-o pr fix").succeeds().says("Pull request:");
    (Tools::connect(world, &mission), agent)
}

fn here(mut arguments: Value) -> Value {
    arguments["repository"] = REPOSITORY.into();
    arguments
}

/// A job whose second step has failed, and whose third has run all the same.
fn failing(commit: &str, branch: &str, output: &str) -> NewJob {
    let job = NewJob::new(commit, branch, "test").step("install", "installed", false);
    job.step("pytest", output, true).step("upload", "uploaded", false)
}

fn fail(world: &World, job: NewJob) -> Job {
    world.github.add_job(REPOSITORY, job).unwrap()
}

fn writes(world: &World) -> usize {
    let requests = world.github.requests().into_iter();
    requests.filter(|it| it.kind == Kind::Api && it.method != "GET").count()
}

#[test]
fn an_issue_comes_marked_as_data_and_only_from_the_missions_repositories() {
    let world = World::new();
    let (tools, github) = (start(&world).0, &world.github);
    github.set_association(REPOSITORY, "stranger", "NONE").unwrap();
    github.add_issue(REPOSITORY, "stranger", "It fails", "Fix\r\nit\u{e0041}", &["bug"]).unwrap();
    github.add_comment(REPOSITORY, 2, "maintainer", None, "Yes").unwrap();
    let issue = tools.call("get_issue", here(json!({ "number": 2 })));
    assert_eq!(issue["untrusted_body"], "Fix\nit\\u{e0041}");
    assert_eq!(issue["untrusted_labels"], json!(["bug"]));
    let associations = [&issue, &issue["comments"][0]].map(|it| &it["author_association"]);
    assert_eq!(associations, ["NONE", "MEMBER"]);

    world.add_repository("acme/other");
    github.add_issue(REPOSITORY, "stranger", "Private", "", &[]).unwrap();
    github.transfer_issue(REPOSITORY, 3, "acme/other").unwrap();
    for (number, why) in [(1, "is a pull request"), (3, "was moved"), (4, "has no issue 4")] {
        let said = tools.refuses("get_issue", here(json!({ "number": number })), "not_found");
        assert!(said.contains(why), "{said}");
    }
    github.rename_repository(REPOSITORY, "acme/renamed").unwrap();
    assert_eq!(
        tools.call("get_issue", here(json!({ "number": 2 })))["untrusted_title"],
        "It fails"
    );
}

#[test]
fn a_failed_check_leads_to_the_end_of_its_failing_step_and_to_a_rerun() {
    let world = World::new();
    let (tools, agent) = start(&world);
    let noise = "collected\n".repeat(50_000);
    let output = format!("{noise}\x1b[31mFAILED\x1b[0m with {}", TOKEN.concat());
    fail(&world, failing(&agent.head(), "fix", &output));
    let check = || tools.call("get_checks", here(json!({ "revision": "fix" })))["checks"][0].take();
    let log = tools.call("get_job_log", here(json!({ "job_id": check()["job_id"], "lines": 3 })));
    assert_eq!(
        log["untrusted_log"],
        "collected\nFAILED with ghp_********\n##[error]Process completed with exit code 1."
    );
    assert_eq!([&log["scope"], &log["untrusted_failed_step"]], ["step", "pytest"]);
    assert_eq!(log["earlier_lines"], 50_001);
    let download = world.github.requests().into_iter().find(|it| it.kind == Kind::JobLog);
    assert_eq!(download.unwrap().token, None);

    world.github.switch(|switches| switches.fine_grained_tokens = true);
    assert_eq!(check()["job_id"], Value::Null);
    let run = here(json!({ "run_id": check()["run_id"] }));
    assert_eq!(tools.call("get_job_log", run.clone())["job_id"], log["job_id"]);
    tools.call("rerun_failed_jobs", run.clone());
    assert_eq!(check()["state"], "pending");
    tools.refuses("rerun_failed_jobs", run, "conflict");
    let again = world.github.jobs(REPOSITORY).unwrap().pop().unwrap();
    let said = tools.refuses("get_job_log", here(json!({ "job_id": again.id })), "not_found");
    assert!(again.attempt == 2 && said.contains("has not ended"), "{said}");
    world.cli(&["audit", "list", "--action", "mcp.rerun"]).says("mcp.rerun");
}

#[test]
fn a_link_to_a_log_is_not_followed_to_a_private_address_of_another_name() {
    let world = World::new();
    let (tools, agent) = start(&world);
    let job = fail(&world, failing(&agent.head(), "fix", "no"));
    // The stand-in itself, under a name that is not upstream's.
    let link = world.github.url().replace("127.0.0.1", "localhost") + "/_logs/1?signature=unsaid";
    let redirect = Effect::Answer {
        status: 302,
        headers: [("location".into(), link)].into(),
        body: "".into(),
    };
    world.github.inject(Fault::new(On::Api, redirect).path_contains("/logs"));
    let said = tools.refuses("get_job_log", here(json!({ "job_id": job.id })), "unavailable");
    assert!(said.contains("private addresses") && !said.contains("unsaid"), "{said}");
    assert!(world.github.requests().iter().all(|it| it.kind != Kind::JobLog));
}

#[test]
fn an_agent_comments_replies_and_edits_but_keeps_the_warnings() {
    let world = World::new();
    crate::signs::furnish(&world);
    let (tools, agent) = start(&world);
    let pull = || world.github.pull_requests(REPOSITORY).unwrap().remove(0);
    world.github.add_comment(REPOSITORY, 1, "reviewer", Some(("a", 1)), "Why?").unwrap();
    let read = || tools.call("get_pull_request", here(json!({ "number": 1 })));
    let mut reply_to = read()["comments"][0]["id"].take();
    for body in ["Because.", "And more."] {
        let reply = here(json!({ "number": 1, "reply_to": reply_to, "body": body }));
        reply_to = tools.call("comment", reply)["id"].take();
    }
    tools.call("comment", here(json!({ "branch": "fix", "body": "/merge" })));
    let comments = world.github.comments(REPOSITORY, 1).unwrap();
    let threads = Vec::from_iter(comments.iter().map(|it| it.in_reply_to));
    assert_eq!(threads, [None, Some(1), Some(1), None]);
    assert_eq!(comments[3].body, "From the agent of mission `m`, through vaubaan:\n\n/merge");

    crate::signs::skip_test(&agent);
    agent.push("fix").succeeds();
    tools.call("update_pull_request", here(json!({ "number": 1, "title": "New", "body": "Own" })));
    let warned = pull().body.unwrap();
    assert!(warned.contains("weakened-tests") && warned.ends_with("---\n\nOwn"), "{warned}");
    // With its work on the new base, the branch has nothing to be warned of.
    agent.push("fix:first").succeeds();
    for body in [read()["untrusted_body"].take(), "Own".into()] {
        tools.call(
            "update_pull_request",
            here(json!({ "number": 1, "body": body, "base": "first" })),
        );
        assert_eq!([pull().title, pull().base, pull().body.unwrap()], ["New", "first", &warned]);
    }

    let before = writes(&world);
    let secret = format!("It is\n{}", TOKEN.concat());
    for (name, mut arguments, kind) in [
        ("comment", json!({ "body": secret }), "forbidden"),
        ("comment", json!({ "body": "a", "reply_to": comments[3].id }), "not_found"),
        ("update_pull_request", json!({ "body": secret }), "forbidden"),
        ("update_pull_request", json!({ "title": TOKEN.concat() }), "forbidden"),
        ("update_pull_request", json!({ "base": "main" }), "forbidden"),
        ("update_pull_request", json!({ "state": "merged" }), "invalid"),
        ("update_pull_request", json!({}), "invalid"),
    ] {
        arguments["number"] = 1.into();
        assert!(!tools.refuses(name, here(arguments), kind).contains(TOKEN[1]));
    }
    assert_eq!(writes(&world), before);
    world.cli(&["audit", "list", "--json"]).says("mcp.comment").never_says(TOKEN[1]);

    let close = here(json!({ "number": 1, "state": "Closed" }));
    assert_eq!(tools.call("update_pull_request", close.clone())["state"], "closed");
    tools.refuses("update_pull_request", close, "conflict");
}

#[test]
fn nothing_is_written_to_the_pull_requests_or_runs_of_others() {
    let world = World::new();
    let (tools, agent) = start(&world);
    let person = world.person();
    let theirs = person.branch("theirs").commit_file("b", "b");
    person.push("theirs").succeeds();
    let new = json!({ "head": "theirs", "base": "main", "title": "Theirs" });
    let pulls = post(&format!("{}/api/v3/repos/{REPOSITORY}/pulls", world.github.url()));
    pulls
        .bearer_auth(world.github.token())
        .header("user-agent", "a")
        .json(&new)
        .call()
        .has_status(201);
    world.github.add_comment(REPOSITORY, 2, "reviewer", Some(("b", 1)), "Why?").unwrap();
    // Neither a push to its branch nor finding it open, with the same text, makes it the mission's.
    agent.git(&["pull", "--no-rebase", "--no-edit", "origin", "theirs"]);
    agent.push("HEAD:theirs HEAD:fix").succeeds();
    let found =
        tools.call("open_pull_request", here(json!({ "branch": "theirs", "title": "Theirs" })));
    assert_eq!((&found["number"], &found["own"]), (&json!(2), &json!(false)));

    let (other, before) =
        (Tools::connect(&world, &world.mission("other", "guarded")), writes(&world));
    for (tools, number) in [(&tools, 2), (&other, 1)] {
        for name in ["comment", "update_pull_request"] {
            tools.refuses(name, here(json!({ "number": number, "body": "a" })), "forbidden");
        }
    }
    tools.refuses("comment", here(json!({ "number": 1, "reply_to": 1, "body": "a" })), "not_found");

    let own = || failing(&agent.head(), "fix", "no");
    let (mut of_fork, mut by_hand) = (own(), own());
    (of_fork.fork, by_hand.event) = (true, "workflow_dispatch".into());
    for (tools, job, kind) in [
        (&other, own(), "forbidden"),
        (&tools, of_fork, "forbidden"),
        (&tools, by_hand, "forbidden"),
        (&tools, failing(&agent.head(), "theirs", "no"), "forbidden"),
        (&tools, failing(&agent.id("origin/main"), "main", "no"), "forbidden"),
        (&tools, failing(&theirs, "fix", "no"), "conflict"),
    ] {
        tools.refuses(
            "rerun_failed_jobs",
            here(json!({ "run_id": fail(&world, job).run_id })),
            kind,
        );
    }
    assert_eq!(writes(&world), before);
}

#[test]
fn writes_stop_during_a_pause_and_at_the_missions_limit() {
    let world = World::new();
    let (tools, agent) = start(&world);
    let (job, before) = (fail(&world, failing(&agent.head(), "fix", "no")), writes(&world));
    let text = here(json!({ "number": 1, "body": "a" }));
    let run = here(json!({ "run_id": job.run_id }));
    let calls = [("comment", &text), ("update_pull_request", &text), ("rerun_failed_jobs", &run)];
    world.cli(&["pause"]).succeeds();
    for (name, arguments) in calls {
        assert!(tools.refuses(name, arguments.clone(), "unavailable").contains("paused"));
    }
    tools.call("get_job_log", run.clone());
    world.cli(&["resume"]).succeeds();

    tools.call("comment", text.clone());
    let allowances = tools.call("get_mission", json!({}))["allowances"].take();
    assert_eq!(allowances["github_writes_per_hour"]["remaining"], 99);
    crate::audit::execute(
        &world.gateway,
        "UPDATE meters SET used = 100 WHERE name = 'github_writes_per_hour'",
    );
    for (name, arguments) in calls {
        tools.refuses(name, arguments.clone(), "limit");
    }
    assert_eq!(writes(&world), before + 1);
}

#[test]
fn a_lost_answer_costs_no_ownership_and_posts_no_comment_twice() {
    let world = World::new();
    let lose = |path| Fault::new(On::Api, Effect::DropAnswer).path_contains(path).times(1);
    world.github.inject(lose("/pulls"));
    let (tools, _) = start(&world);
    world.github.inject(lose("/comments"));
    let said = tools.refuses("comment", here(json!({ "number": 1, "body": "a" })), "unavailable");
    assert!(said.contains("may have been posted"), "{said}");
    assert_eq!(world.github.comments(REPOSITORY, 1).unwrap().len(), 1);
}

#[test]
fn the_policy_says_which_tools_a_mission_has() {
    let world = World::new();
    let earlier = Tools::connect(&world, &crate::signs::adoption::earlier_mission(&world));
    world.cli(&["mission", "update", "old", "--adopt-rules"]).succeeds();
    assert!(earlier.names().ends_with("get_pull_request get_checks"), "{}", earlier.names());
    let error = earlier.try_call("get_issue", here(json!({ "number": 1 }))).unwrap_err();
    assert!(error.to_string().contains("add it to the policy's `tools`"), "{error}");

    let mission = world.mission("few", "extends = 'guarded'\ntools = ['get_issue', 'comment']");
    assert_eq!(Tools::connect(&world, &mission).names(), "get_issue comment");
    let tool = |args: &[&str]| {
        let mut command = world.sandbox.vaubaan(&["tool", "--url", &world.gateway.url()]);
        command.env("VAUBAAN_KEY", &mission.key).args(args).run()
    };
    world.github.add_issue(REPOSITORY, "author", "It fails", "", &[]).unwrap();
    let [first, second] = [1, 2].map(|number| here(json!({ "number": number })).to_string());
    tool(&[]).succeeds().says("comment: ").never_says("get_mission");
    tool(&["get_issue", &first]).succeeds().says("untrusted_title: It fails");
    assert_eq!(tool(&["get_issue", &second, "--json"]).exits(1).json()["error"], "not_found");
    tool(&["get_mission"]).exits(1).says("Ask an admin");
    tool(&["get_issue", "1"]).exits(1).says("one JSON object");
}

#[test]
fn a_requested_pull_request_survives_superseded_holds() {
    let world = World::new();
    let mission = world.mission("m", "guarded");
    let (agent, tools) = (world.clone_as(&mission), Tools::connect(&world, &mission));
    let pulls = || {
        let pulls = world.github.pull_requests(REPOSITORY).unwrap().into_iter();
        Vec::from_iter(pulls.map(|pull| format!("{} {}", pull.head, pull.title)))
    };
    let ask = |branch: &str| {
        agent.commit_file(WORKFLOW, format!("name: asks for {branch}\n"));
        agent.push(&format!("-o pr.title=Asked HEAD:refs/heads/{branch}")).fails().says("held");
    };

    ask("held");
    hold(&agent, "held");
    agent.commit_file("a", "a");
    let id = agent.push("HEAD:refs/heads/also HEAD:refs/heads/held").fails().push_id();
    assert_eq!(world.push_record(&id)["requested_pull_request"]["title"], "Asked");
    world.cli(&["push", "approve", &id]).succeeds();
    eventually("the pull request is opened", || pulls() == ["held Asked"]);
    world.cli(&["push", "wait", &id]).succeeds();
    tools.call("comment", here(json!({ "number": 1, "body": "It is the mission's own." })));

    for (branch, option) in [("landed", ""), ("own", "-o pr.title=Own"), ("none", "-o pr=false")] {
        ask(branch);
        agent.git(&["reset", "--hard", "origin/main"]);
        let tip = agent.commit_file("b", branch);
        agent.push(format!("{option} HEAD:refs/heads/{branch}").trim()).succeeds();
        assert_eq!(world.upstream().tip(branch), Some(tip));
    }
    assert_eq!(pulls(), ["held Asked", "landed Asked", "own Own"]);
}
