//! The listener: starting, stopping, TLS, probes, metrics and the log.

mod bounds;
mod github_errors;
mod replaced_files;
mod sharing;
mod small_disk;

use std::{io::Write, net::TcpStream};

use tests::*;

/// The troubles that the API gives to the admin.
fn troubles(world: &World) -> Vec<Value> {
    let mut status = world.api(Method::GET, "/status").call().has_status(200).json();
    serde_json::from_value(status["troubles"].take()).unwrap()
}

fn doctor(world: &World) -> Output {
    world.gateway.local_command(&["doctor"]).run()
}

fn connect(world: &World, sent: &str) -> TcpStream {
    let mut stream = TcpStream::connect(&world.gateway.settings()["VAUBAAN_LISTEN"]).unwrap();
    stream.set_read_timeout(Some(std::time::Duration::from_secs(45))).unwrap();
    stream.write_all(sent.as_bytes()).unwrap();
    stream
}

pub(crate) fn metric(world: &World, name: &str) -> Option<f64> {
    let text = world.gateway.request(Method::GET, "/metrics").call().has_status(200).text();
    text.lines().find_map(|line| line.strip_prefix(&format!("vaubaan_{name} "))?.parse().ok())
}

/// A push that stays under review until the fault is released.
fn push_in_flight(world: &World) -> (Running, test_backend::FaultHandle, WorkingCopy) {
    let agent = world.clone_as(&world.mission("fix-ci", "guarded"));
    agent.commit_file("a", "a");
    let pause = world.github.inject(Fault::new(On::Compare, Effect::PauseBefore));
    let push = agent.spawn_push("HEAD:refs/heads/fix");
    pause.wait_for_hit();
    (push, pause, agent)
}

fn begin_to_stop(world: &World) {
    world.gateway.signal("TERM");
    eventually("the gateway is stopping", || world.gateway.log().contains("stopping"));
}

#[test]
fn sigterm_lets_a_push_finish_and_does_not_wait_for_idle_connections() {
    let world = World::builder().env("VAUBAAN_CLIENT_TIMEOUT", "1h").start();
    let _idle = ["", "GET /hea", "GET /healthz HTTP/1.1\r\nhost: a\r\n\r\n"]
        .map(|sent| connect(&world, sent));
    let (push, pause, agent) = push_in_flight(&world);
    begin_to_stop(&world);
    pause.release();
    push.wait().succeeds();
    world.gateway.wait().succeeds().never_says("gave up");
    assert_eq!(world.upstream().tip("fix"), Some(agent.head()));
    assert!(world.upstream().staging_refs().is_empty());
}

#[test]
fn sigterm_ends_a_wait_and_keeps_the_hold() {
    let world = World::new();
    let agent = world.clone_as(&world.mission("fix-ci", "guarded"));
    agent.commit_file(WORKFLOW, "on: pull_request\n");
    let mut push = agent.spawn_push("-o wait HEAD:refs/heads/fix");
    push.wait_for_text("/pushes/");
    world.gateway.terminate().succeeds().never_says("gave up");
    let id = push.wait().fails().says("held").push_id();
    world.gateway.start();
    assert_eq!(world.push_record(&id)["state"], "held");
}

#[test]
fn a_second_signal_ends_it_at_once() {
    let world = World::new();
    let (push, _pause, _agent) = push_in_flight(&world);
    begin_to_stop(&world);
    world.gateway.terminate().exits(1).says("second signal");
    push.wait().fails();
    assert_eq!(world.upstream().tip("fix"), None);
}

#[test]
fn a_taken_port_and_bad_settings_are_explained() {
    let world = World::new();
    let serve =
        |name, value| world.gateway.local_command(&["serve"]).env(name, value).run().exits(1);
    serve("VAUBAAN_LOG_LEVEL", "WARN").says("in use").says("VAUBAAN_LISTEN");
    serve("VAUBAAN_LOG_LEVEL", "loud").says("VAUBAAN_LOG_LEVEL");
    serve("VAUBAAN_LOG_FORMAT", "xml").says("json or text");
    serve("VAUBAAN_MAX_CONNECTIONS", "0").says("VAUBAAN_MAX_CONNECTIONS");
    serve("VAUBAAN_TLS_CERT_FILE", "cert.pem").says("VAUBAAN_TLS_KEY_FILE");
}

#[test]
fn with_tls_git_pushes_and_the_local_cli_trusts_only_its_own_gateway() {
    let world = World::builder().prepare();
    let [own, other] =
        [(); 2].map(|()| rcgen::generate_simple_self_signed(["localhost".into()]).unwrap());
    let as_on_windows = |pem: String| format!("\u{feff}{}", pem.replace('\n', "\r\n"));
    let gateway = &world.gateway;
    gateway.set(
        "VAUBAAN_TLS_CERT_FILE",
        &world.sandbox.write("cert.pem", as_on_windows(own.cert.pem())),
    );
    gateway.set(
        "VAUBAAN_TLS_KEY_FILE",
        &world.sandbox.write("key.pem", other.signing_key.serialize_pem()),
    );
    gateway.try_start().unwrap_err().says("must be the key of the first certificate");
    world.sandbox.write("key.pem", as_on_windows(own.signing_key.serialize_pem()));
    gateway.start();
    assert!(gateway.url().starts_with("https://127.0.0.1:"));

    let create = ["mission", "create", "fix-ci", "--repo", REPOSITORY, "--json"];
    let mission = gateway.local_command(&create).run().succeeds().json();
    let login = format!("agent:{}@localhost", mission["key"].as_str().unwrap());
    let remote = mission["remotes"][0].as_str().unwrap().replace("127.0.0.1", &login);
    let trust = format!("http.sslCAInfo={}", world.sandbox.write("roots.pem", own.cert.pem()));
    let agent = world.clone_from(&remote, &["-c", &trust]);
    let tip = agent.commit_file("a", "a");
    agent.push("HEAD:refs/heads/fix").succeeds();
    assert_eq!(world.upstream().tip("fix"), Some(tip));

    std::fs::write(gateway.data_dir().join("gateway-certificate"), "another's").unwrap();
    gateway.local_command(&["mission", "list"]).run().exits(1).says("certificate");
}

#[test]
fn readiness_follows_the_disk_and_the_database() {
    let world = World::new();
    let probe = |path| world.gateway.request(Method::GET, path).call();
    probe("/readyz").has_status(200);
    let scratch = world.gateway.data_dir().join("tmp");
    std::fs::remove_dir(&scratch).unwrap();
    probe("/readyz").has_status(503).says("data folder");
    probe("/healthz").has_status(200);
    // With no disk to share a pack on, a clone is streamed.
    world.clone_as(&world.mission("fix-ci", "guarded"));
    std::fs::create_dir(&scratch).unwrap();
    probe("/readyz").has_status(200);
    crate::audit::execute(&world.gateway, "ALTER TABLE audit RENAME TO away");
    probe("/readyz").has_status(503).says("database");
}

#[test]
fn metrics_count_pushes_and_name_nobody() {
    let world = World::new();
    let (push, pause, agent) = push_in_flight(&world);
    pause.release();
    push.wait().succeeds();
    agent.commit_file(WORKFLOW, "on: pull_request\n");
    world.github.inject(Fault::new(On::Compare, Effect::server_error(502)).times(1));
    let id = agent.push("HEAD:refs/heads/fix").fails().push_id();
    world.push_record(&id);
    world.gateway.request(Method::GET, "/acme/app").call().has_status(404);

    for name in [
        r#"pushes_total{state="landed",code=""}"#,
        r#"pushes_total{state="held",code="held"}"#,
        r#"push_duration_seconds_count{state="landed"}"#,
        r#"http_requests_total{route="/api/v1/pushes/{id}",status="200"}"#,
        r#"http_requests_total{route="other",status="404"}"#,
        "pushes_held",
        "github_retries_total",
    ] {
        assert_eq!(metric(&world, name), Some(1.0), "{name}");
    }
    let text = world.gateway.request(Method::GET, "/metrics").call().text();
    assert!(!["acme", "fix-ci", "admin", &id].iter().any(|name| text.contains(name)), "{text}");
}

#[test]
fn the_log_has_the_push_id_and_no_credential_path_or_query_at_any_level() {
    let world = World::builder().env("VAUBAAN_LOG_LEVEL", "trace").env("RUST_LOG", "trace").start();
    let mission = world.mission("fix-ci", "guarded");
    let agent = world.clone_as(&mission);
    agent.commit_file(WORKFLOW, "on: pull_request\n");
    let id = agent.push("HEAD:refs/heads/fix").fails().push_id();
    for path in ["/healthz?code=planted", "/pushes/planted", "/planted"] {
        world.gateway.request(Method::GET, path).call();
    }
    let log = world.gateway.terminate().stderr;
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().any(|line| line["push"] == id && line["state"] == "held"));
    assert!(lines.iter().any(|line| line["route"] == "/healthz"));
    for secret in ["planted", &mission.key, &world.github.token(), &world.gateway.admin_token()] {
        assert!(!log.contains(secret), "{secret}");
    }

    world.gateway.set("VAUBAAN_LOG_LEVEL", "Info").set("VAUBAAN_LOG_FORMAT", "Text").start();
    world.cli(&["push", "approve", &id]).succeeds();
    world.gateway.terminate().says(&format!("push changed state push={id}")).never_says("DEBUG");
}
