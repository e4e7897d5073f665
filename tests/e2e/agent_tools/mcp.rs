//! `/mcp`, through the official client.

use rmcp::{
    RoleClient, ServiceError,
    model::{CallToolRequestParams, CallToolResult, ProtocolVersion},
    service::{ClientLifecycleMode, ClientServiceExt, RunningService},
    transport::{
        StreamableHttpClientTransport, streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use tests::*;

pub(crate) struct Tools(RunningService<RoleClient, ()>);

impl Tools {
    pub fn connect(world: &World, mission: &Mission) -> Self {
        Self::connect_by(world, mission, ClientLifecycleMode::Initialize)
    }

    fn connect_by(world: &World, mission: &Mission, handshake: ClientLifecycleMode) -> Self {
        let config = StreamableHttpClientTransportConfig::with_uri(world.gateway.url() + "/mcp");
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let config = config.auth_header(&mission.key);
        Self(block_on(async {
            let transport = StreamableHttpClientTransport::with_client(http, config);
            ().serve_with_lifecycle(transport, handshake).await.unwrap()
        }))
    }

    pub fn names(&self) -> String {
        let tools = block_on(self.0.list_all_tools()).unwrap();
        Vec::from_iter(tools.iter().map(|tool| &*tool.name)).join(" ")
    }

    pub fn try_call(&self, name: &str, arguments: Value) -> Result<CallToolResult, ServiceError> {
        let call = json!({ "name": name, "arguments": arguments });
        let call: CallToolRequestParams = serde_json::from_value(call).unwrap();
        block_on(self.0.call_tool(call))
    }

    #[track_caller]
    pub fn call(&self, name: &str, arguments: Value) -> Value {
        let result = self.try_call(name, arguments).unwrap();
        assert_eq!(result.is_error, Some(false), "{result:?}");
        result.structured_content.unwrap()
    }

    /// Gives the refusal's message.
    #[track_caller]
    pub fn refuses(&self, name: &str, arguments: Value, kind: &str) -> String {
        let result = self.try_call(name, arguments).unwrap();
        assert_eq!(result.is_error, Some(true), "{result:?}");
        let refusal = result.structured_content.unwrap();
        assert_eq!(refusal["error"], kind, "{refusal}");
        refusal["message"].as_str().unwrap().to_owned()
    }
}

/// Pushes a workflow change to a new branch, and gives the id of the hold.
pub(super) fn hold(agent: &WorkingCopy, branch: &str) -> String {
    agent.commit_file(WORKFLOW, format!("name: {branch}\n"));
    agent.push(&format!("HEAD:refs/heads/{branch}")).fails().push_id()
}

#[test]
fn a_mission_has_only_the_tools_that_it_may_use() {
    let world = World::new();
    let writer = world.mission("writer", "guarded");
    let reader =
        Tools::connect(&world, &world.mission("reader", "extends = 'open'\nbranches = []"));
    let own = "get_mission list_pushes get_push wait_for_push";
    let reads = "get_pull_request get_checks get_issue get_job_log";
    let writes = "comment update_pull_request rerun_failed_jobs";
    let all = format!("{own} cancel_push open_pull_request {reads} {writes}");
    assert_eq!(Tools::connect(&world, &writer).names(), all);
    assert_eq!(reader.names(), format!("{own} {reads}"));
    let open = json!({ "repository": REPOSITORY, "branch": "main", "title": "A" });
    for name in ["open_pull_request", "comment", "approve_push"] {
        let error = reader.try_call(name, open.clone()).unwrap_err();
        assert!(error.to_string().contains("no such tool"), "{error}");
    }
    world.gateway.set("VAUBAAN_COMPARE", "off").restart();
    assert_eq!(Tools::connect(&world, &writer).names(), format!("{own} cancel_push"));
}

#[test]
fn a_client_that_skips_the_handshake_gets_the_same_tools() {
    let world = World::new();
    let mission = world.mission("fix-ci", "guarded");
    let discover =
        ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::V_2026_07_28] };
    let tools = Tools::connect_by(&world, &mission, discover);
    assert_eq!(tools.names(), Tools::connect(&world, &mission).names());
    assert_eq!(tools.call("get_mission", json!({}))["name"], "fix-ci");
    for tool in block_on(tools.0.list_all_tools()).unwrap() {
        let arguments = tool.input_schema["properties"].as_object().unwrap();
        assert!(arguments.values().all(|schema| schema["description"].is_string()), "{tool:?}");
    }
}

#[test]
fn an_agent_reads_its_rules_and_follows_its_pushes_to_their_end() {
    let world = World::new();
    let mission = world.mission("fix-ci", "guarded");
    let (agent, tools) = (world.clone_as(&mission), Tools::connect(&world, &mission));
    let id = hold(&agent, "fix");

    let rules = tools.call("get_mission", json!({ "with_policy": true }));
    assert_eq!(rules["allowances"]["pushes_per_day"]["remaining"], 19_999);
    assert_eq!(rules["remotes"], json!(mission.remotes));
    assert!(rules["rules"].as_array().unwrap().iter().any(|rule| rule["name"] == "workflows"));
    assert!(rules["policy"].as_str().unwrap().contains(".github/workflows/**"));
    assert_eq!(tools.call("list_pushes", json!({ "state": "held" }))["pushes"][0]["id"], id);
    let held = tools.call("wait_for_push", json!({ "id": id, "seconds": 0 }));
    assert_eq!((&held["done"], &held["findings"][0]["paths"]), (&json!(false), &json!([WORKFLOW])));

    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| tools.call("wait_for_push", json!({ "id": id })));
        world.cli(&["push", "approve", &id]).succeeds();
        assert_eq!(waiting.join().unwrap()["state"], "landed");
    });
    assert_eq!(world.upstream().tip("fix"), Some(agent.head()));
    tools.refuses("cancel_push", json!({ "id": id }), "conflict");

    let id = hold(&agent, "second");
    world.cli(&["push", "reject", &id, "--reason", "Pin the action"]).succeeds();
    let rejected = tools.call("get_push", json!({ "id": id }));
    assert!(rejected["explanation"].as_str().unwrap().contains("Pin the action"));

    let id = hold(&agent, "third");
    assert_eq!(tools.call("cancel_push", json!({ "id": id }))["state"], "cancelled");
    world.upstream().wait_until_unstaged();
    assert_eq!(world.upstream().tip("third"), None);
    tools.refuses("get_push", json!({ "id": "../x" }), "invalid");
}

#[test]
fn another_missions_pushes_and_repositories_stay_out_of_reach() {
    let world = World::new();
    let id = hold(&world.clone_as(&world.mission("fix-ci", "guarded")), "fix");
    let other = Tools::connect(&world, &world.mission_with("other", &["--repo", "acme/other"]));
    assert_eq!(other.call("list_pushes", json!({}))["pushes"], json!([]));
    for name in ["get_push", "wait_for_push", "cancel_push"] {
        other.refuses(name, json!({ "id": id }), "not_found");
    }
    for (name, mut arguments) in [
        ("open_pull_request", json!({ "branch": "main", "title": "A" })),
        ("get_pull_request", json!({ "number": 1 })),
        ("get_checks", json!({ "revision": "main" })),
        ("get_issue", json!({ "number": 1 })),
        ("get_job_log", json!({ "job_id": 1 })),
        ("comment", json!({ "number": 1, "body": "A" })),
        ("update_pull_request", json!({ "number": 1, "body": "A" })),
        ("rerun_failed_jobs", json!({ "run_id": 1 })),
    ] {
        arguments["repository"] = REPOSITORY.into();
        other.refuses(name, arguments, "forbidden");
    }
    assert_eq!(world.push_record(&id)["state"], "held");
}

#[test]
fn a_pull_request_is_opened_once_and_what_others_say_is_marked() {
    let world = World::new();
    let mission = world.mission("fix-ci", "extends = 'guarded'\nbranches = ['agent/**']");
    let (agent, tools) = (world.clone_as(&mission), Tools::connect(&world, &mission));
    let tip = agent.commit_file("a", "a");
    agent.push("HEAD:refs/heads/agent/fix").succeeds();
    let from = |branch| json!({ "repository": REPOSITORY, "branch": branch, "title": "Fix it" });
    tools.refuses("open_pull_request", from("main"), "forbidden");
    tools.refuses("open_pull_request", from("agent/none"), "not_found");
    tools.refuses("open_pull_request", from("fork:agent/fix"), "invalid");
    world.cli(&["pause"]).succeeds();
    tools.refuses("open_pull_request", from("agent/fix"), "unavailable");
    world.cli(&["resume"]).succeeds();
    for _ in 0..2 {
        assert_eq!(tools.call("open_pull_request", from("agent/fix"))["number"], 1);
    }
    let pulls = world.github.pull_requests(REPOSITORY).unwrap();
    assert_eq!(
        Vec::from_iter(pulls.iter().map(|pull| (&*pull.head, &*pull.base))),
        [("agent/fix", "main")]
    );

    for _ in 0..31 {
        world.github.add_comment(REPOSITORY, 1, "reviewer-1", None, "Why?\r\n\u{e0041}").unwrap();
    }
    let read =
        tools.call("get_pull_request", json!({ "repository": REPOSITORY, "branch": "agent/fix" }));
    assert_eq!(read["comments"][0]["untrusted_body"], "Why?\n\\u{e0041}");
    assert!(read["notice"].as_str().unwrap().contains("other people"));
    let rest = json!({ "repository": REPOSITORY, "number": 1, "skip": read["next_skip"] });
    let rest = tools.call("get_pull_request", rest);
    assert_eq!((rest["comments"].as_array().unwrap().len(), &rest["next_skip"]), (1, &Value::Null));

    world.github.set_check_run(REPOSITORY, &tip, "lint", Some("success"), "clean").unwrap();
    world.github.set_status(REPOSITORY, &tip, "test", "failure", "2 failed").unwrap();
    for revision in ["agent/fix", &tip] {
        let checks =
            tools.call("get_checks", json!({ "repository": REPOSITORY, "revision": revision }));
        assert_eq!(checks["checks"][0]["untrusted_summary"], "2 failed");
    }
}

#[test]
fn a_fine_grained_token_gets_statuses_and_actions_runs_and_says_what_is_missing() {
    let world = World::new();
    world.github.switch(|switches| switches.fine_grained_tokens = true);
    let (tip, token) = (world.upstream().tip("main").unwrap(), world.github.token());
    world.github.set_check_run(REPOSITORY, &tip, "CI", Some("failure"), "2 failed").unwrap();
    world.github.set_status(REPOSITORY, &tip, "deploy", "success", "live").unwrap();
    let tools = Tools::connect(&world, &world.mission("fix-ci", "guarded"));
    let answer = tools.call("get_checks", checks_of_main());
    let states = answer["checks"].as_array().unwrap().iter().map(|check| &check["state"]);
    assert_eq!(Vec::from_iter(states), ["failure", "success"]);
    assert!(answer["unread"][0].as_str().unwrap().contains("fine-grained token"), "{answer}");

    world.github.set_permissions(&token, Permissions::all().without("actions").without("statuses"));
    tools.refuses("get_checks", checks_of_main(), "upstream");
}

#[test]
fn each_call_is_audited_without_the_secrets_in_it() {
    let world = World::new();
    let mission = world.mission("fix-ci", "guarded");
    let tools = Tools::connect(&world, &mission);
    tools.call("get_mission", json!({}));
    tools.refuses("get_push", json!({ "id": mission.key }), "invalid");
    tools.try_call("approve_push", json!({})).unwrap_err();
    let log = world.cli(&["audit", "list", "--json"]).succeeds().never_says(&mission.key);
    assert_eq!(log.says("approve_push").stdout.matches("mcp.call").count(), 3);
}

#[test]
fn a_request_needs_a_working_key_no_foreign_origin_and_no_session() {
    let world = World::new();
    let (mission, replica) = (world.mission("fix-ci", "guarded"), world.replica());
    let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": "get_mission" } });
    let bare = || {
        replica
            .request(Method::POST, "/mcp")
            .header("accept", "application/json, text/event-stream")
    };
    let ask = |key: &str| bare().bearer_auth(key).json(&call);

    ask(&mission.key).header("host", "git.example.com").call().has_status(200).says("fix-ci");
    ask(&mission.key).header("origin", replica.url()).call().has_status(200);
    for origin in ["https://example.com", "null"] {
        ask(&mission.key).header("origin", origin).call().has_status(403);
    }
    bare().json(&call).call().has_status(401).says("Bearer");
    ask(&world.gateway.admin_token()).call().says("not known here").says("\"isError\":true");
    ask("").call().has_status(200).says("not known here");
    let long = json!({ "padding": "a".repeat(512 << 10) });
    bare().bearer_auth(&mission.key).json(&long).call().has_status(413);
    world.cli(&["mission", "stop", "fix-ci"]).succeeds();
    ask(&mission.key).call().has_status(200).says("was stopped");
}

#[test]
fn a_client_with_a_dead_key_connects_reads_why_and_gets_nothing_else() {
    let world = World::new();
    let [revoked, stopped, expired] =
        ["revoked", "stopped", "expired"].map(|name| world.mission(name, "guarded"));
    let id = hold(&world.clone_as(&expired), "fix");
    let connected_before = Tools::connect(&world, &revoked);
    let key = world.cli_json(&["key", "list", "--mission", "revoked"])[0]["id"].take();
    world.cli(&["key", "revoke", key.as_str().unwrap()]).succeeds();
    world.cli(&["mission", "stop", "stopped"]).succeeds();
    world.cli(&["mission", "update", "expired", "--expires", "1s"]).succeeds();
    eventually("the mission expires", || {
        world.cli_json(&["mission", "show", "expired"])["state"] == "expired"
    });
    connected_before.refuses("get_mission", json!({}), "unauthenticated");

    let unknown = revoked.with_key("${VAUBAAN_KEY}");
    let discover = || ClientLifecycleMode::Discover {
        preferred_versions: vec![ProtocolVersion::V_2026_07_28],
    };
    for (mission, why) in [
        (revoked, "was revoked"),
        (stopped, "was stopped"),
        (expired, "expired at"),
        (unknown, "not known here"),
    ] {
        for handshake in [ClientLifecycleMode::Initialize, discover()] {
            let tools = Tools::connect_by(&world, &mission, handshake);
            let listed = block_on(tools.0.list_all_tools()).unwrap();
            assert!(listed.len() == 1 && format!("{listed:?}").contains(why), "{listed:?}");
            for name in ["get_mission", "get_push", "cancel_push"] {
                let result = tools.try_call(name, json!({ "id": id })).unwrap();
                let shown = format!("{result:?}");
                assert!(result.is_error == Some(true) && shown.contains(why), "{shown}");
                assert!(!shown.contains(REPOSITORY), "{shown}");
            }
        }
    }
    assert_eq!(world.push_record(&id)["state"], "held");
}

#[test]
fn a_tool_takes_a_repositorys_address_on_the_upstream_or_the_gateway_only() {
    let world = World::new();
    let mission = world.mission("fix-ci", "guarded");
    let tools = Tools::connect(&world, &mission);
    let of = |repository: &str| json!({ "repository": repository, "revision": "main" });
    for address in [&mission.remote(), "git@127.0.0.1:Acme/App.git"] {
        assert_eq!(tools.call("get_checks", of(address))["checks"], json!([]));
    }
    tools.refuses("get_checks", of("https://other.invalid/acme/app"), "invalid");
    let audited = world.cli_json(&["audit", "list", "--action", "mcp.call", "--repo", REPOSITORY]);
    assert_eq!(audited.as_array().unwrap().len(), 2);
}

/// How many REST requests the stand-in has had.
fn spent(world: &World) -> usize {
    world.github.requests().iter().filter(|request| On::Api.matches(request)).count()
}

fn checks_of_main() -> Value {
    json!({ "repository": REPOSITORY, "revision": "main" })
}

/// Has a new mission call `get_checks` until that fails, and returns the kind of the error.
fn use_up_the_share(world: &World, mission: &str) -> Value {
    let tools = Tools::connect(world, &world.mission(mission, "guarded"));
    let mut results = (0..=100).map(|_| tools.try_call("get_checks", checks_of_main()).unwrap());
    let failed = results.find(|result| result.is_error == Some(true)).expect("a call fails");
    failed.structured_content.unwrap()["error"].take()
}

#[test]
fn one_mission_gets_a_fifth_of_githubs_quota() {
    let world = World::new();
    world.github.set_rest_quota(100);
    let error = use_up_the_share(&world, "greedy");
    assert!((12..=28).contains(&spent(&world)), "{} requests, then {error}", spent(&world));
    assert_eq!(error, "limit");
    let other = Tools::connect(&world, &world.mission("other", "guarded"));
    assert_eq!(other.call("get_checks", checks_of_main())["checks"], json!([]));
}

#[test]
fn all_missions_together_leave_a_quarter_of_githubs_quota_for_compare() {
    let world = World::new();
    world.github.set_rest_quota(100);
    let mut errors = (0..10).map(|n| use_up_the_share(&world, &format!("greedy-{n}")));
    let error =
        errors.find(|error| error != "limit").expect("a mission is stopped within its share");
    assert!((67..=83).contains(&spent(&world)), "{} requests, then {error}", spent(&world));
    assert_eq!(error, "unavailable");

    let agent = world.clone_as(&world.mission("pusher", "guarded"));
    let tip = agent.commit_file("a", "a");
    agent.push("HEAD:refs/heads/fix").succeeds();
    assert_eq!(world.last_push()["compare"], "agreed");
    assert_eq!(world.upstream().tip("fix"), Some(tip));
}

#[test]
fn warnings_are_in_the_rules_the_push_and_the_pull_request() {
    let world = World::new();
    crate::signs::furnish(&world);
    let mission = world.mission("fix-ci", "guarded");
    let (agent, tools) = (world.clone_as(&mission), Tools::connect(&world, &mission));
    let rules = tools.call("get_mission", json!({}))["rules"].take();
    let rule = rules.as_array().unwrap().iter().find(|rule| rule["name"] == "weakened-tests");
    assert_eq!(rule.unwrap()["effect"], "warn");

    crate::signs::skip_test(&agent);
    agent.push("main:fix").succeeds();
    let push = tools.call("get_push", json!({ "id": world.last_push()["id"] }));
    assert_eq!(push["warnings"][0]["evidence"][0]["path"], crate::signs::TEST);
    assert!(push["explanation"].as_str().unwrap().contains("weakened-tests (warn)"));

    let new = json!({ "repository": REPOSITORY, "branch": "fix", "title": "Fix", "body": "`".repeat(65_536) });
    tools.call("open_pull_request", new);
    let body = world.github.pull_requests(REPOSITORY).unwrap().remove(0).body.unwrap();
    assert!(body.split_once("```").unwrap().0.contains("weakened-tests") && body.len() <= 65_536);
}

#[test]
fn the_tools_say_what_a_branch_or_its_pull_request_lacks() {
    let world = World::new();
    let mission = world.mission("m", "guarded");
    let (tools, agent) = (Tools::connect(&world, &mission), world.clone_as(&mission));
    let open = |branch: &str, title: &str| json!({ "repository": REPOSITORY, "branch": branch, "title": title });
    let landed = agent.commit_file("a", "a");
    agent.push("HEAD:refs/heads/fix").succeeds();
    let (id, flagged) = (hold(&agent, "fix"), agent.head());
    assert_eq!(
        tools.call("get_push", json!({ "id": id }))["findings"][0]["commits"],
        json!([flagged])
    );

    let opened = tools.call("open_pull_request", open("fix", "First"));
    assert_eq!([&opened["commit"], &opened["held_push"]], [&landed, &id]);
    assert!(opened["notes"].to_string().contains("is held for a reviewer"), "{opened}");
    let checks = tools.call("get_checks", json!({ "repository": REPOSITORY, "revision": "fix" }));
    let read = tools.call("get_pull_request", json!({ "repository": REPOSITORY, "number": 1 }));
    assert_eq!([&checks["held_push"], &read["held_push"]], [&id, &id]);
    let only_held = hold(&agent, "new");
    let refused = tools.try_call("open_pull_request", open("new", "New")).unwrap();
    assert!(refused.structured_content.unwrap().to_string().contains(&only_held));

    world.cli(&["push", "approve", &id]).succeeds();
    let ended = tools.call("get_push", json!({ "id": id }));
    assert!(ended["explanation"].to_string().contains("git fetch"), "{ended}");
    assert_eq!(tools.call("open_pull_request", open("fix", "First"))["notes"], json!([]));
    let found = tools.call("open_pull_request", open("fix", "Second"));
    assert!(found["notes"].to_string().contains("title that you gave was not applied"), "{found}");
    assert_eq!(world.github.pull_requests(REPOSITORY).unwrap()[0].title, "First");
}
