//! How the CLI reaches a gateway: which certificates it trusts, and what it says when it cannot.

use std::{io::Read, net::TcpListener, process::Command};

use axum::{Router, http::StatusCode, response::Redirect, routing::any};
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair, date_time_ymd};
use tests::*;

use crate::notifications::server::Server;

/// What `openssl req -x509 -subj /CN=NAME` makes: an authority, with no alternative name.
pub(crate) fn as_openssl_makes(name: &str) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, name);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params
}

/// Restarts the gateway with a self-signed certificate, and gives the path of that.
pub(crate) fn serve_self_signed(world: &World, params: &CertificateParams) -> String {
    let key = KeyPair::generate().unwrap();
    serve(world, &params.self_signed(&key).unwrap().pem(), &key)
}

fn serve(world: &World, certificate: &str, key: &KeyPair) -> String {
    let path = world.sandbox.write("cert.pem", certificate);
    let key = world.sandbox.write("key.pem", key.serialize_pem());
    world.gateway.set("VAUBAAN_TLS_CERT_FILE", &path).set("VAUBAAN_TLS_KEY_FILE", &key).restart();
    path
}

pub(crate) fn by_name(world: &World) -> String {
    world.gateway.url().replace("127.0.0.1", "localhost")
}

fn list(world: &World, url: &str) -> Command {
    let mut command = world.sandbox.vaubaan(&["mission", "list", "--url", url]);
    command.env("VAUBAAN_TOKEN", world.gateway.admin_token());
    command
}

#[test]
fn a_self_signed_certificate_that_git_accepts_can_be_trusted_in_each_way() {
    let world = World::builder().prepare();
    let path = serve_self_signed(&world, &as_openssl_makes("localhost"));
    let (url, run) = (by_name(&world), |command: &mut Command| command.run());
    run(&mut list(&world, &url)).exits(1).says("--extra-roots").never_says("vaubaan serve");
    let wait = world
        .sandbox
        .vaubaan(&["push", "wait", "4kq0c8x1m2vb7t9d", "--url", &url])
        .env("VAUBAAN_TOKEN", "any")
        .run();
    wait.exits(1).says("--extra-roots").never_says("Trying again");
    for variable in ["VAUBAAN_EXTRA_ROOTS", "GIT_SSL_CAINFO", "SSL_CERT_FILE"] {
        run(list(&world, &url).env(variable, &path)).succeeds();
    }
    let pem = std::fs::read_to_string(&path).unwrap().replace('\n', "\r\n");
    let as_on_windows = world.sandbox.write("roots.pem", format!("\u{feff}{pem}"));
    run(list(&world, &url).args(["--extra-roots", &as_on_windows])).succeeds();
    run(list(&world, &url).args(["--extra-roots", "key.pem"])).exits(1).says("BEGIN CERTIFICATE");

    let (clone, key) = (world.init(&url, &[]), format!("http.{url}.sslCAInfo"));
    clone.git(&["config", &key, &path]);
    run(list(&world, &url).current_dir(clone.path())).exits(1).says("--extra-roots");
    clone.git(&["config", "--global", &key, &path]);
    run(&mut list(&world, &url)).succeeds();
}

#[test]
fn a_trusted_certificate_must_still_have_the_name_and_be_valid() {
    let world = World::builder().prepare();
    type Change = fn(&mut CertificateParams);
    let cases: [(Change, &str); 4] = [
        (|it| *it = as_openssl_makes("other.invalid"), "is for another name"),
        (
            |it| {
                it.subject_alt_names =
                    vec![rcgen::SanType::DnsName("other.invalid".try_into().unwrap())]
            },
            "other.invalid",
        ),
        (|it| it.not_after = date_time_ymd(2001, 2, 3), "expired at 2001-02-03"),
        (|it| it.not_before = date_time_ymd(3001, 2, 3), "not valid before 3001-02-03"),
    ];
    for (change, words) in cases {
        let mut params = as_openssl_makes("localhost");
        change(&mut params);
        let path = serve_self_signed(&world, &params);
        list(&world, &by_name(&world)).env("VAUBAAN_EXTRA_ROOTS", path).run().exits(1).says(words);
    }
}

#[test]
fn a_private_authority_vouches_only_for_what_it_signed() {
    let world = World::builder().prepare();
    let [own, other, key] = [(); 3].map(|()| KeyPair::generate().unwrap());
    let authority = as_openssl_makes("Example CA");
    let leaf = CertificateParams::new(["localhost".to_owned()]).unwrap();
    let leaf = leaf.signed_by(&key, &Issuer::from_params(&authority, &own)).unwrap();
    serve(&world, &leaf.pem(), &key);
    let trusting = |key: &KeyPair, url: &str| {
        let path = world.sandbox.write("roots.pem", authority.self_signed(key).unwrap().pem());
        list(&world, url).env("VAUBAAN_EXTRA_ROOTS", path).run()
    };
    trusting(&own, &by_name(&world)).succeeds();
    trusting(&own, &world.gateway.url()).exits(1).says("is for another name");
    trusting(&other, &by_name(&world)).exits(1).says("is not signed by an authority");
}

#[test]
fn each_other_failure_to_connect_is_named_for_what_it_is() {
    let world = World::new();
    let fails = |command: &mut Command, words: &str| {
        command.run().exits(1).says(words).never_says("vaubaan serve");
    };
    let url = world.gateway.url();
    fails(&mut list(&world, &url.replace("http:", "https:")), "with http://");
    fails(list(&world, &url).env("VAUBAAN_TOKEN", "two\nlines"), "line break");
    serve_self_signed(&world, &as_openssl_makes("localhost"));
    fails(&mut list(&world, &url), "with https://");

    let routes = Router::new()
        .route("/moved/{*rest}", any(Redirect::permanent("/new/api/v1/missions")))
        .route("/down/{*rest}", any(StatusCode::BAD_GATEWAY))
        .route("/site/{*rest}", any("<html>"));
    let other = Server::start(routes);
    for (path, words) in [
        ("moved", "redirects to \"/new\""),
        ("down", "no answer from the gateway"),
        ("site", "not as a gateway would"),
    ] {
        fails(&mut list(&world, &format!("{}/{path}", other.url)), words);
    }
    // The request goes to the proxy, which is this server and opens no tunnel.
    let mut proxied = list(&world, "https://gateway.invalid");
    fails(proxied.env("HTTPS_PROXY", &other.url), &format!("The proxy at {}", other.url));

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let hanging_up = std::thread::spawn(move || listener.accept()?.0.read(&mut [0; 4096]));
    fails(&mut list(&world, &url), "may still have taken effect");
    hanging_up.join().unwrap().unwrap();
}
