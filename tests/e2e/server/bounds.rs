//! Slow clients are cut off, and patient ones are not.

use std::{
    io::{ErrorKind, Read, Write},
    net::TcpStream,
    thread::sleep,
    time::Duration,
};

use tests::*;

use super::{connect, metric, push_in_flight};

fn impatient() -> World {
    World::builder().env("VAUBAAN_CLIENT_TIMEOUT", "2s").start()
}

/// All that the gateway sends before it hangs up, which it must.
fn rest(mut stream: TcpStream) -> String {
    let mut bytes = Vec::new();
    if let Err(error) = stream.read_to_end(&mut bytes) {
        assert_eq!(error.kind(), ErrorKind::ConnectionReset);
    }
    String::from_utf8_lossy(&bytes).into()
}

fn post(world: &World, path: &str, token: &str, length: usize) -> TcpStream {
    let headers = format!("host: a\r\nauthorization: Bearer {token}\r\ncontent-length: {length}");
    connect(world, &format!("POST {path} HTTP/1.1\r\n{headers}\r\n\r\n"))
}

#[test]
fn silent_idle_stalled_and_trickling_clients_are_cut_off() {
    let world = impatient();
    let upload = || post(&world, "/api/v1/missions", &world.gateway.admin_token(), 1 << 20);
    let [silent, halfway, idle] = ["", "GET /hea", "GET /healthz HTTP/1.1\r\nhost: a\r\n\r\n"]
        .map(|sent| connect(&world, sent));
    let (stalled, mut trickling) = (upload(), upload());
    eventually("a trickle is cut off", || trickling.write_all(b" ").is_err());
    assert_eq!(rest(silent), "");
    assert!(!rest(halfway).contains("200"));
    assert!(rest(idle).ends_with("ok\n"));
    assert!(rest(stalled).contains("too slow"));
}

#[test]
fn a_client_that_stops_reading_a_clone_is_cut_off() {
    let world = impatient();
    let (mission, person) = (world.mission("fix-ci", "guarded"), world.person());
    let tip = person.write_noise("data.bin", 16 << 20, 1).commit("Add data");
    person.push("main").succeeds();
    let request =
        [pkt_line(format!("want {tip} side-band-64k\n")), b"0000".into(), pkt_line("done\n")]
            .concat();
    let mut stream = post(&world, "/git/acme/app.git/git-upload-pack", &mission.key, request.len());
    stream.write_all(&request).unwrap();
    stream.read_exact(&mut [0; 1024]).unwrap();
    eventually("only the scrape is connected", || metric(&world, "http_connections") == Some(1.0));
    assert!(!rest(stream).ends_with("\r\n0\r\n\r\n"));
}

#[test]
fn a_long_upload_a_slow_review_and_a_wait_all_outlast_the_timeout() {
    let world = impatient();
    let (push, pause, agent) = push_in_flight(&world);
    let mission = world.mission("steady", "guarded");
    let steady = world.clone_as(&mission);
    let tip =
        steady.write_noise("data.bin", 200_000, 1).commit_file(WORKFLOW, "on: pull_request\n");
    let raw = RawPush::new(NO_ID, &tip, "refs/heads/steady")
        .option("wait")
        .pack(steady.pack(&["HEAD", "^HEAD~"]));
    let bytes = raw.to_bytes();
    let mut stream = post(&world, "/git/acme/app.git/git-receive-pack", &mission.key, bytes.len());
    for chunk in bytes.chunks(5_000) {
        stream.write_all(chunk).unwrap();
        sleep(Duration::from_millis(100));
    }
    pause.release();
    push.wait().succeeds();
    assert_eq!(world.upstream().tip("fix"), Some(agent.head()));

    let id = world.last_push()["id"].as_str().unwrap().to_owned();
    world.wait_for_state(&id, "held");
    sleep(Duration::from_secs(3));
    world.cli(&["push", "approve", &id]).succeeds();
    assert!(rest(stream).contains("ok refs/heads/steady"));
}

#[test]
fn past_the_connection_limit_a_client_waits_and_idle_ones_make_way() {
    let world = World::builder()
        .env("VAUBAAN_MAX_CONNECTIONS", "1")
        .env("VAUBAAN_CLIENT_TIMEOUT", "1h")
        .start();
    let request = "GET /healthz HTTP/1.1\r\nhost: a\r\n\r\n";
    let (mut first, mut second) = (connect(&world, ""), connect(&world, request));
    eventually("the second waits", || world.gateway.log().contains("new connections wait"));
    second.set_nonblocking(true).unwrap();
    assert_eq!(second.read(&mut [0]).unwrap_err().kind(), ErrorKind::WouldBlock);
    second.set_nonblocking(false).unwrap();

    first.write_all(request.as_bytes()).unwrap();
    assert!(rest(first).ends_with("ok\n"));
    world.clone_as(&world.mission("fix-ci", "guarded"));
    assert!(rest(second).ends_with("ok\n"));
}

#[test]
fn oversized_headers_are_refused() {
    let world = World::new();
    let ask = |size| world.gateway.request(Method::GET, "/healthz").header("a", "a".repeat(size));
    ask(60 << 10).call().has_status(200);
    ask(64 << 10).call().has_status(431);
}

#[test]
fn a_mission_that_holds_half_of_the_connections_gets_no_more() {
    let world = World::builder().env("VAUBAAN_MAX_CONNECTIONS", "4").start();
    let (greedy, other) = (world.mission("greedy", "open"), world.mission("other", "open"));
    let list = |mission: &Mission| world.try_git(&["ls-remote", &mission.remote()]);
    let ask = format!(
        "GET /git/acme/app.git/info/refs?service=git-upload-pack HTTP/1.1\r\n\
         host: a\r\nauthorization: Bearer {}\r\n\r\n",
        greedy.key
    );
    let held = [(); 2].map(|()| connect(&world, &ask));
    held.iter().for_each(|mut stream| stream.read_exact(&mut [0]).unwrap());
    list(&greedy).fails().says("The mission has 2 connections open");
    list(&other).succeeds();
    drop(held);
    eventually("the mission is served again", || list(&greedy).is_success());
}

/// The most memory that the gateway's process has held so far, in MiB.
#[cfg(target_os = "linux")]
fn peak_memory(world: &World) -> u64 {
    let path = format!("/proc/{}/status", world.gateway.pid().unwrap());
    let status = std::fs::read_to_string(path).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim().trim_end_matches(" kB").parse::<u64>().unwrap() >> 10
}

#[test]
#[cfg(target_os = "linux")]
fn unfinished_compressed_fetch_requests_share_one_budget_of_memory() {
    let world = World::builder().env("VAUBAAN_CLIENT_TIMEOUT", "1h").start();
    let (greedy, other) = (world.mission("greedy", "open"), world.mission("other", "open"));
    let tip = world.upstream().tip("main").unwrap();
    let have = pkt_line(format!("have {tip}\n"));
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(&[pkt_line(format!("want {tip}\n")), b"0000".into()].concat()).unwrap();
    encoder.write_all(&have.repeat((30 << 20) / have.len())).unwrap();
    encoder.flush().unwrap();
    let body = encoder.get_ref();
    let head = format!(
        "POST /git/acme/app.git/git-upload-pack HTTP/1.1\r\nhost: a\r\nauthorization: Bearer {}\r\n\
         content-type: application/x-git-upload-pack-request\r\n\
         content-encoding: gzip\r\ncontent-length: {}\r\n\r\n",
        greedy.key,
        body.len() + 100
    );
    let _unfinished = [(); 48].map(|()| {
        let mut stream = connect(&world, &head);
        stream.set_write_timeout(Some(Duration::from_secs(1))).unwrap();
        // The gateway may refuse a request, or leave it unread.
        drop(stream.write_all(body));
        stream
    });
    eventually("the gateway has read all that it will", || {
        let before = peak_memory(&world);
        sleep(Duration::from_secs(2));
        peak_memory(&world) == before
    });

    assert_eq!(world.clone_as(&other).head(), tip);
    let peak = peak_memory(&world);
    assert!(peak < 384, "the gateway's memory reached {peak} MiB");
}

#[test]
fn a_revoked_key_is_refused_before_its_body_and_keeps_nobody_out() {
    let world = World::builder()
        .env("VAUBAAN_MAX_CONNECTIONS", "4")
        .env("VAUBAAN_CLIENT_TIMEOUT", "1h")
        .start();
    let revoked = world.mission("revoked", "open");
    let keys = world.cli_json(&["key", "list"]);
    world.cli(&["key", "revoke", keys[0]["id"].as_str().unwrap()]).succeeds();
    let agent = world.clone_as(&world.mission("good", "open"));
    let tip = agent.commit_file("a", "a");

    let _left_open = [(); 8].map(|()| {
        let mut stream = post(&world, "/git/acme/app.git/git-receive-pack", &revoked.key, 1 << 20);
        let mut status = [0; 12];
        stream.read_exact(&mut status).expect("the answer comes before the body is sent");
        assert_eq!(String::from_utf8_lossy(&status), "HTTP/1.1 401");
        stream
    });
    agent.push("HEAD:refs/heads/fix").succeeds();
    assert_eq!(world.upstream().tip("fix"), Some(tip));
}
