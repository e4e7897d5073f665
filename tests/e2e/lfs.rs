//! The LFS API, spoken by hand. `peers.rs` runs git-lfs itself.

use aws_lc_rs::digest;
use reqwest::RequestBuilder;
use tests::*;

fn noise(size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    fastrand::Rng::with_seed(7).fill(&mut bytes);
    bytes
}

fn oid(content: &[u8]) -> String {
    hex::encode(digest::digest(&digest::SHA256, content))
}

fn batch(mission: &Mission, operation: &str, content: &[u8]) -> RequestBuilder {
    let objects = [json!({ "oid": oid(content), "size": content.len() })];
    let body = json!({ "operation": operation, "objects": objects });
    mission.request(Method::POST, "/info/lfs/objects/batch").json(&body)
}

/// The request that a batch's answer asks for.
fn follow(answer: &Response, method: Method, action: &str) -> RequestBuilder {
    let link = &answer.json()["objects"][0]["actions"][action];
    let authorization = link["header"]["Authorization"].as_str().unwrap();
    request(method, link["href"].as_str().unwrap()).header("authorization", authorization)
}

/// An upload that claims to be `claimed`, with no batch before it.
fn put(mission: &Mission, claimed: &[u8], sent: &[u8]) -> RequestBuilder {
    let path = format!("/info/lfs/objects/{}?size={}", oid(claimed), claimed.len());
    mission.request(Method::PUT, &path).body(sent.to_vec())
}

fn stored(world: &World, content: &[u8]) -> Option<Vec<u8>> {
    world.github.lfs_object(REPOSITORY, &oid(content)).unwrap()
}

#[track_caller]
fn assert_refused(request: RequestBuilder, status: u16, words: &str) {
    let answer = request.call().has_status(status);
    assert_eq!(answer.header("content-type"), Some("application/vnd.git-lfs+json"));
    assert!(answer.json()["message"].as_str().unwrap().contains(words), "{answer:?}");
}

#[test]
fn objects_go_up_and_come_down_through_any_replica_and_upstream_stays_unseen() {
    let world = World::new();
    let (mission, replica) = (world.mission("assets", "guarded"), world.replica());
    for content in [noise(700_000), Vec::new()] {
        let up = batch(&mission, "upload", &content).call().has_status(200);
        follow(&up, Method::PUT, "upload").body(content.clone()).call().has_status(200);
        assert!(stored(&world, &content) == Some(content.clone()));
        let again = batch(&mission, "upload", &content).call().json();
        assert_eq!(again["objects"][0], json!({ "oid": oid(&content), "size": content.len() }));

        let down = batch(&mission, "download", &content).call().has_status(200);
        let moved = down.text().replace(&world.gateway.url(), &replica.url());
        let moved = Response { body: moved.into(), ..down.clone() };
        assert!(follow(&moved, Method::GET, "download").call().has_status(200).body == content);
        for text in [up.text(), down.text(), world.gateway.log()] {
            assert!(!text.contains("signature") && !text.contains(&world.github.token()), "{text}");
        }
        assert!(!(up.text() + &down.text()).contains(&format!("{}/", world.github.url())));
    }
    assert!(!format!("{:?}", world.github.requests()).contains(&mission.key));
}

#[test]
fn transfers_and_refusals_are_audited() {
    let world = World::new();
    let mission = world.mission("assets", "guarded");
    put(&mission, b"right", b"wrong").call().has_status(400);
    put(&mission, b"right", b"right").call().has_status(200);
    follow(&batch(&mission, "download", b"right").call(), Method::GET, "download").call();
    let log = world.cli(&["audit", "list", "--json"]).succeeds().says(&oid(b"right"));
    let count = |action| log.stdout.matches(action).count();
    assert_eq!(["lfs.upload", "lfs.refused", "lfs.download"].map(count), [2, 1, 1]);
}

#[test]
fn a_corrupt_upload_never_reaches_upstream_whole() {
    let world = World::new();
    let (mission, content) = (world.mission("assets", "guarded"), noise(300_000));
    let mut flipped = content.clone();
    flipped[0] ^= 1;
    for (sent, words) in [
        (flipped, "does not match its id"),
        (content[1..].to_vec(), "is not 300000 bytes long"),
        ([&content[..], b"x"].concat(), "is not 300000 bytes long"),
    ] {
        assert_refused(put(&mission, &content, &sent), 400, words);
        assert!(stored(&world, &content).is_none() && stored(&world, &sent).is_none());
    }
    let transfers =
        world.github.requests().into_iter().filter(|seen| On::LfsTransfer.matches(seen));
    transfers.for_each(|seen| assert!(seen.bytes_in < 300_000, "{seen:?}"));
}

#[test]
fn policy_limits_and_a_pause_stop_uploads_with_or_without_a_batch() {
    let world = World::new();
    let refused = |mission: &Mission, content: &[u8], status, words| {
        assert_refused(batch(mission, "upload", content), status, words);
        assert_refused(put(mission, content, content), status, words);
        assert_eq!(stored(&world, content), None);
    };
    world.github.add_lfs_object(REPOSITORY, b"old").unwrap();
    for (name, policy) in [("hard", "hardened"), ("reader", "extends = 'open'\nbranches = []")] {
        let mission = world.mission(name, policy);
        refused(&mission, b"new", 403, "does not allow LFS uploads");
        follow(&batch(&mission, "download", b"old").call(), Method::GET, "download")
            .call()
            .says("old");
    }
    let limits = "extends = 'open'\n[limits]\nlfs_file_size = '1KiB'\nlfs_bytes_per_day = '2KiB'";
    let mission = world.mission("small", limits);
    refused(&mission, &[0; 1025], 413, "lfs_file_size");
    world.cli(&["pause"]).succeeds();
    refused(&mission, b"new", 503, "paused");
    world.cli(&["resume"]).succeeds();
    for content in [[1; 1024], [2; 1024]] {
        batch(&mission, "upload", &content).call().has_status(200);
        put(&mission, &content, &content).call().has_status(200);
    }
    refused(&mission, b"new", 413, "lfs_bytes_per_day");
}

#[test]
fn stopping_the_mission_ends_an_upload_in_flight() {
    let world = World::new();
    let mission = world.mission("assets", "guarded");
    let slow = world.github.inject(Fault::new(On::Lfs, Effect::PauseBefore));
    std::thread::scope(|scope| {
        let upload = scope.spawn(|| put(&mission, b"late", b"late").call());
        slow.wait_for_hit();
        world.cli(&["mission", "stop", "assets"]).succeeds();
        slow.release();
        upload.join().unwrap().says("was stopped");
    });
    assert_eq!(stored(&world, b"late"), None);
}

#[test]
fn only_a_working_key_for_the_repository_gets_in() {
    let world = World::new();
    let outsider = world.mission_with("other", &["--repo", "acme/other"]);
    let object = format!("/info/lfs/objects/{}?size=1", oid(b"a"));
    for (method, path) in [
        (Method::POST, "/info/lfs/objects/batch"),
        (Method::GET, &object),
        (Method::PUT, &object),
        (Method::GET, "/info/lfs/locks"),
    ] {
        let anonymous = || world.gateway.request(method.clone(), &format!("/git/acme/app{path}"));
        assert_refused(anonymous(), 401, "needs a key");
        assert!(anonymous().call().header("lfs-authenticate").is_some());
        assert_refused(
            outsider.with_key("vbk_none").request(method.clone(), path),
            403,
            "not known",
        );
        assert_refused(outsider.request(method, path), 403, "outside mission other");
    }
    assert!(!world.github.requests().iter().any(|seen| On::Lfs.matches(seen)));
}

#[test]
fn bad_requests_locks_and_missing_objects_are_answered_in_the_form_of_lfs() {
    let world = World::new();
    let mission = world.mission("assets", "guarded");
    let post = |path: &str| mission.request(Method::POST, &format!("/info/lfs/{path}"));
    let good = json!({ "oid": oid(b"a"), "size": 1 });
    for (field, value, status, words) in [
        ("operation", json!("delete"), 422, "unknown variant"),
        ("objects", json!([{ "oid": "../a", "size": 1 }]), 400, "not a SHA-256"),
        ("objects", json!([{ "oid": oid(b"a"), "size": -1 }]), 422, "-1"),
        ("objects", json!(vec![&good; 1001]), 413, "1000 objects"),
        ("transfers", json!(["ssh"]), 422, "basic"),
        ("hash_algo", json!("sha512"), 409, "SHA-256"),
    ] {
        let mut body = json!({ "operation": "upload", "objects": [good] });
        body[field] = value;
        assert_refused(post("objects/batch").json(&body), status, words);
    }
    for path in ["locks", "locks/verify", "locks/1/unlock"] {
        assert_refused(post(path), 501, "locks");
    }
    let missing = batch(&mission, "download", b"a").call().has_status(200).json();
    assert_eq!(missing["objects"][0]["error"]["code"], 404);
    let path = format!("/info/lfs/objects/{}", oid(b"a"));
    assert_refused(mission.request(Method::GET, &path), 400, "batch");
    assert_refused(mission.request(Method::GET, &format!("{path}?size=1")), 404, "git lfs push");
}

#[test]
fn links_use_the_address_that_the_client_used() {
    let world = World::builder().env("VAUBAAN_PUBLIC_URL", "https://git.example.com").start();
    let mission = world.mission("assets", "guarded");
    let proxied = [("x-forwarded-host", "inner.example.com"), ("x-forwarded-proto", "https")];
    for (headers, address) in [
        (&[][..], &*world.gateway.url()),
        (&[("host", "git.example.com")], "https://git.example.com"),
        (&[("host", "other.example.com")], "https://other.example.com"),
        (&proxied, "https://inner.example.com"),
    ] {
        let ask = batch(&mission, "upload", b"a");
        let ask = headers.iter().fold(ask, |ask, (name, value)| ask.header(*name, *value));
        ask.call().says(&format!("\"{address}/git/acme/app.git/info/lfs/objects/"));
    }
}

#[test]
fn links_from_a_listener_with_tls_keep_it_under_any_name() {
    let world = World::builder().prepare();
    let own = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
    let gateway = &world.gateway;
    gateway.set("VAUBAAN_TLS_CERT_FILE", &world.sandbox.write("cert.pem", own.cert.pem()));
    gateway.set(
        "VAUBAAN_TLS_KEY_FILE",
        &world.sandbox.write("key.pem", own.signing_key.serialize_pem()),
    );
    gateway.start();
    let create = ["mission", "create", "assets", "--repo", REPOSITORY, "--json"];
    let mission = gateway.local_command(&create).run().succeeds().json();

    let roots = [reqwest::Certificate::from_der(own.cert.der()).unwrap()];
    let client = reqwest::Client::builder().no_proxy().tls_certs_only(roots).build().unwrap();
    let objects =
        gateway.url().replace("127.0.0.1", "localhost") + "/git/acme/app.git/info/lfs/objects/";
    let body = json!({ "operation": "upload", "objects": [{ "oid": oid(b"a"), "size": 1 }] });
    let ask = client.post(format!("{objects}batch")).bearer_auth(mission["key"].as_str().unwrap());
    ask.json(&body).call().has_status(200).says(&objects);
}
