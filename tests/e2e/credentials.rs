//! GitHub credentials, and that they never leak.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::{fs, path::Path};

use base64::{Engine, engine::general_purpose::STANDARD};
use rcgen::{CertificateParams, KeyPair};
use test_backend::{Backend, Options};
use tests::*;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio_rustls::{TlsAcceptor, rustls};

use crate::connection::as_openssl_makes;

/// A running world whose gateway is a GitHub App, and that App's key.
pub(crate) fn world_with_app(builder: WorldBuilder) -> (World, String) {
    let world = builder.prepare();
    let app = world.use_app();
    // As an editor on Windows would save it.
    let saved = format!("\u{feff}{}", app.private_key_pem.replace('\n', "\r\n"));
    world.sandbox.write("app.pem", saved);
    world.gateway.start();
    (world, app.private_key_pem)
}

/// The credentials that GitHub was sent with these requests.
fn tokens(world: &World, on: On) -> BTreeSet<String> {
    let requests = world.github.requests().into_iter().filter(|request| on.matches(request));
    requests.filter_map(|request| request.token).collect()
}

#[test]
fn an_apps_tokens_are_narrowed_to_one_repository_and_to_the_call() {
    let (world, _) = world_with_app(World::builder());
    world.add_repository("acme/other");
    let agent = world.clone_as(&world.mission("fix", "guarded"));
    let tip = agent.commit_file("a", "a");
    agent.push("HEAD:refs/heads/fix").succeeds();
    assert_eq!(world.upstream().tip("fix"), Some(tip));

    let (reading, writing) = (tokens(&world, On::LsRefs), tokens(&world, On::Push));
    assert_eq!((reading.len(), writing.len()), (1, 1));
    let (reading, writing) = (reading.first().unwrap(), writing.first().unwrap());
    let direct = |repository, token| world.github.remote(repository, token);
    agent.try_git(&["push", &direct(REPOSITORY, reading), "HEAD:refs/heads/b"]).fails().says("403");
    for token in [reading, writing] {
        world.try_git(&["ls-remote", &direct(REPOSITORY, token)]).succeeds();
        world.try_git(&["ls-remote", &direct("acme/other", token)]).fails().says("not found");
    }
}

#[test]
fn a_token_that_expires_between_hold_and_approval_is_replaced() {
    let (world, _) = world_with_app(World::builder());
    let agent = world.clone_as(&world.mission("fix", "guarded"));
    let tip = agent.commit_file(WORKFLOW, "on: pull_request\n");
    let id = agent.push("HEAD:refs/heads/fix").fails().says("held").push_id();
    world.github.expire_app_tokens();
    world.cli(&["push", "approve", &id]).succeeds();
    assert_eq!(world.upstream().tip("fix"), Some(tip));
    assert_eq!(tokens(&world, On::Push).len(), 2);
}

#[test]
fn githubs_401_is_never_shown_as_the_agents() {
    let world = World::new();
    let agent = world.clone_as(&world.mission("fix", "guarded"));
    agent.commit_file("a", "a");
    world.github.revoke_token(&world.github.token());
    for output in [agent.try_git(&["fetch"]), agent.push("HEAD:refs/heads/fix")] {
        output.fails().says("the gateway's own credential").never_says("Authentication failed");
    }
    assert_eq!(world.upstream().tip("fix"), None);
}

#[test]
fn a_redirect_to_another_host_gets_no_credential() {
    let (world, elsewhere) = (World::new(), Backend::start(Options::default()).unwrap());
    let agent = world.clone_as(&world.mission("fix", "guarded"));
    agent.commit_file("a", "a");
    let headers = [("location".into(), format!("{}/acme/app.git/info/refs", elsewhere.url()))];
    let redirect = Effect::Answer { status: 307, headers: headers.into(), body: String::new() };
    for on in [On::Compare, On::Push, On::Git] {
        let fault = world.github.inject(Fault::new(on, redirect.clone()));
        agent.push("HEAD:refs/heads/fix").fails().says("another host");
        fault.release();
    }
    assert!(elsewhere.requests().is_empty());
    assert_eq!(world.upstream().tip("fix"), None);
}

/// An inspecting proxy: it answers `CONNECT`, ends TLS with its own certificate, and hands the
/// requests to the stand-in.
struct Proxy {
    url: String,
    certificate_pem: String,
    tunnels: Arc<AtomicUsize>,
    _runtime: tokio::runtime::Runtime,
}

impl Proxy {
    fn start(github: &Backend) -> Self {
        Self::with_certificate(github, &CertificateParams::new(["127.0.0.1".to_owned()]).unwrap())
    }

    fn with_certificate(github: &Backend, params: &CertificateParams) -> Self {
        let key = KeyPair::generate().unwrap();
        let certificate = params.self_signed(&key).unwrap();
        let key = key.serialize_der().try_into().unwrap();
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let config = rustls::ServerConfig::builder_with_provider(provider);
        let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let config = config.with_single_cert(vec![certificate.der().clone()], key).unwrap();
        let tls = TlsAcceptor::from(Arc::new(config));

        let runtime = tokio::runtime::Runtime::new().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let tunnels = Arc::new(AtomicUsize::new(0));
        let (count, upstream) = (tunnels.clone(), github.url().replace("http://", ""));
        runtime.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                count.fetch_add(1, SeqCst);
                tokio::spawn(tunnel(client, tls.clone(), upstream.clone()));
            }
        });
        Self { url, certificate_pem: certificate.pem(), tunnels, _runtime: runtime }
    }
}

async fn tunnel(client: TcpStream, tls: TlsAcceptor, upstream: String) -> std::io::Result<()> {
    let (mut client, mut head) = (BufReader::new(client), String::new());
    while client.read_line(&mut head).await? > "\r\n".len() {}
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    let (mut client, mut upstream) =
        (tls.accept(client).await?, TcpStream::connect(upstream).await?);
    tokio::io::copy_bidirectional(&mut client, &mut upstream).await.map(drop)
}

#[test]
fn https_goes_through_the_proxy_and_trusts_only_the_extra_roots_given() {
    let world = World::builder().env("VAUBAAN_GITHUB_PATIENCE", "1s").prepare();
    let proxy = Proxy::start(&world.github);
    // Bound but not listening, so only the proxy leads anywhere.
    let closed = TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    world.gateway.set("VAUBAAN_GITHUB_URL", &format!("https://{}", closed.local_addr().unwrap()));
    world.gateway.set("HTTPS_PROXY", &proxy.url);
    let doctor = || world.gateway.local_command(&["doctor"]);
    doctor().run().exits(1).says("certificate").says("VAUBAAN_EXTRA_ROOTS");
    assert!(world.github.requests().is_empty());

    let roots = world.sandbox.write("roots.pem", &proxy.certificate_pem);
    world.gateway.set("VAUBAAN_EXTRA_ROOTS", &roots);
    let tunnels = proxy.tunnels.load(SeqCst);
    doctor().env("NO_PROXY", "127.0.0.1").run().exits(1).says("could not be reached");
    assert_eq!(proxy.tunnels.load(SeqCst), tunnels);

    world.gateway.start();
    let agent = world.clone_as(&world.mission("fix", "guarded"));
    let tip = agent.commit_file("a", "a");
    agent.push("HEAD:refs/heads/fix").succeeds();
    assert_eq!(world.upstream().tip("fix"), Some(tip));
}

#[test]
fn an_upstream_may_have_a_self_signed_certificate_that_git_accepts() {
    let world = World::builder().env("VAUBAAN_GITHUB_PATIENCE", "100ms").prepare();
    world.gateway.set("VAUBAAN_GITHUB_URL", &world.github.url().replace("http:", "https:"));
    let serve_as = |name: &str| {
        let proxy = Proxy::with_certificate(&world.github, &as_openssl_makes(name));
        let roots = world.sandbox.write("roots.pem", &proxy.certificate_pem);
        world.gateway.set("HTTPS_PROXY", &proxy.url).set("VAUBAAN_EXTRA_ROOTS", &roots);
        proxy
    };
    let _for_another_host = serve_as("other.invalid");
    world.gateway.local_command(&["doctor"]).run().exits(1).says("certificate");
    assert!(world.github.requests().is_empty());

    let _proxy = serve_as("127.0.0.1");
    world.gateway.start();
    let agent = world.clone_as(&world.mission("fix", "guarded"));
    let tip = agent.commit_file("a", "a");
    agent.push("HEAD:refs/heads/fix").succeeds();
    assert_eq!(world.upstream().tip("fix"), Some(tip));
}

#[test]
fn a_machine_without_authorities_is_told_to_install_them() {
    let world = World::builder().prepare();
    world.gateway.set("VAUBAAN_GITHUB_URL", &world.github.url().replace("http:", "https:"));
    let mut doctor = world.gateway.local_command(&["doctor"]);
    doctor.env("SSL_CERT_FILE", world.sandbox.write("none.pem", "")).env_remove("SSL_CERT_DIR");
    doctor.run().exits(1).says("Install the system's CA certificates");
}

#[test]
fn replaced_extra_roots_are_trusted_without_a_restart() {
    let world = World::builder().env("VAUBAAN_GITHUB_PATIENCE", "100ms").prepare();
    let (proxy, former) = (Proxy::start(&world.github), Proxy::start(&world.github));
    world.gateway.set("VAUBAAN_GITHUB_URL", &world.github.url().replace("http:", "https:"));
    let roots = world.sandbox.write("roots.pem", &former.certificate_pem);
    world.gateway.set("HTTPS_PROXY", &proxy.url).set("VAUBAAN_EXTRA_ROOTS", &roots).start();
    let remote = world.mission("fix", "guarded").remote();
    world.try_git(&["ls-remote", &remote]).fails().says("certificate");
    world.sandbox.write("roots.pem", &proxy.certificate_pem);
    eventually("they are trusted", || world.try_git(&["ls-remote", &remote]).is_success());
    world.sandbox.write("roots.pem", "");
    eventually("the empty file is seen", || world.gateway.log().contains("last good value"));
    world.try_git(&["ls-remote", &remote]).succeeds();
}

/// Pushes that land, wait, and fail with GitHub echoing the credential. Returns what was printed.
fn work_with_an_indiscreet_github(world: &World, agent: &WorkingCopy) -> Vec<Output> {
    agent.commit_file("a", "a");
    let mut outputs = vec![agent.push("HEAD:refs/heads/landed").succeeds()];
    agent.commit_file("b", "b");
    for on in [On::Push, On::Compare, On::LsRefs] {
        let token = tokens(world, on).pop_first().unwrap();
        let echo = format!("echo {token} {}", STANDARD.encode(format!("x-access-token:{token}")));
        let mut effects = vec![Effect::error(400, &echo), Effect::error(503, &echo)];
        effects.extend((on == On::Push).then_some(Effect::RefusePush(echo)));
        for effect in effects {
            let fault = world.github.inject(Fault::new(on, effect));
            outputs.push(agent.push("HEAD:refs/heads/failed").fails());
            fault.release();
        }
    }
    agent.commit_file(WORKFLOW, "on: pull_request\n");
    outputs.push(agent.push("HEAD:refs/heads/held").fails().says("held"));
    outputs.push(world.gateway.local_command(&["doctor", "--repo", REPOSITORY]).run().succeeds());
    outputs
}

/// Everything that the gateway shows or stores, each with its name.
fn everything_shown(world: &World, mission: &Mission) -> Vec<(String, String)> {
    let mut shown = Vec::new();
    let ids = world.pushes().into_iter().map(|push| push["id"].as_str().unwrap().to_owned());
    let pages = ["/", "/pushes", "/missions/fix", "/people", "/audit", "/metrics", "/readyz"];
    let mut paths = pages.map(String::from).to_vec();
    paths.extend(["/api/v1/pushes", "/api/v1/audit/export"].map(String::from));
    paths.extend(ids.flat_map(|id| [format!("/pushes/{id}"), format!("/api/v1/pushes/{id}")]));
    let token = world.gateway.admin_token();
    let cookies = world.gateway.sign_in(&token);
    for path in paths {
        let request = world.gateway.request(Method::GET, &path).header("cookie", &cookies);
        let answer = request.bearer_auth(&token).call().has_status(200);
        shown.push((path, format!("{:?}{}", answer.headers, answer.text())));
    }
    let answer = mission.request(Method::GET, "/info/refs?service=git-upload-pack").call();
    shown.push(("the advertisement".into(), format!("{:?}{}", answer.headers, answer.text())));
    world.gateway.kill();
    shown.push(("the log".into(), world.gateway.log()));
    files_below(&world.gateway.data_dir(), &mut shown);
    shown
}

fn files_below(folder: &Path, found: &mut Vec<(String, String)>) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            files_below(&path, found);
        } else {
            let text = String::from_utf8_lossy(&fs::read(&path).unwrap()).into_owned();
            found.push((path.display().to_string(), text));
        }
    }
}

fn assert_nothing_leaks(world: &World, mut planted: Vec<String>) {
    let mission = world.mission("fix", "guarded");
    let outputs = work_with_an_indiscreet_github(world, &world.clone_as(&mission));
    assert!(outputs.iter().any(|output| output.contains("echo [credential] [credential]")));
    let mut shown = everything_shown(world, &mission);
    shown.extend(outputs.into_iter().map(|run| ("a command".into(), run.stdout + &run.stderr)));
    for token in tokens(world, On::Any) {
        planted.extend([STANDARD.encode(format!("x-access-token:{token}")), token]);
    }
    for (place, text) in shown {
        assert!(!planted.iter().any(|secret| text.contains(secret)), "a credential is in {place}");
    }
}

fn searchable() -> WorldBuilder {
    // SQLite, so that every table is in a file that can be searched.
    let builder =
        World::builder().env("VAUBAAN_DATABASE_URL", "").env("VAUBAAN_LOG_LEVEL", "debug");
    builder.env("VAUBAAN_GITHUB_PATIENCE", "500ms")
}

#[test]
fn a_token_is_in_no_log_answer_page_or_table() {
    assert_nothing_leaks(&searchable().start(), Vec::new());
}

#[test]
fn an_apps_key_and_tokens_are_in_no_log_answer_page_or_table() {
    let (world, key) = world_with_app(searchable());
    let lines = key.lines().filter(|line| line.len() == 64).map(String::from).collect();
    assert_nothing_leaks(&world, lines);
}
