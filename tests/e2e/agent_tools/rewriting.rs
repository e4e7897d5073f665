//! Which addresses lead to the gateway after `vaubaan setup`, and by which certificate.

use tests::*;

use super::setup;
use crate::connection::{as_openssl_makes, by_name, serve_self_signed};

const GATEWAY: &str = "https://gateway.invalid";

fn apply(sandbox: &Sandbox, args: &[&str]) {
    sandbox.vaubaan(&["setup", "--url", GATEWAY, "--apply"]).args(args).run().succeeds();
}

/// Where git would go. It contacts nothing.
fn target(sandbox: &Sandbox, address: &str) -> String {
    sandbox.git(&["ls-remote", "--get-url", address]).run().succeeds().stdout.trim().to_owned()
}

#[test]
fn each_form_of_githubs_address_is_rewritten_and_no_other_hosts() {
    let starts = "https://github.com/ http://github.com/ https://www.github.com/ https://github.com:443/ \
        http://github.com:80/ https://GitHub.com/ https://github.com// https://git@github.com/ \
        https://login@github.com/ git@github.com: git@github.com:/ git@GitHub.com: github.com: \
        org-123@github.com: ssh://git@github.com/ ssh://github.com/ ssh://git@github.com:22/ \
        git+ssh://git@github.com/ ssh+git://git@github.com/ git://github.com/ ssh://git@ssh.github.com:443/";
    let users = ["--user", "org-123", "--user", "login"];
    for owners in [&[][..], &["--owner", "acme"]] {
        let sandbox = Sandbox::default();
        apply(&sandbox, &[&users, owners].concat());
        let addresses = starts.split_whitespace().map(|start| format!("{start}acme/app"));
        for address in addresses.chain(["https://github.com/Acme/app".to_owned()]) {
            let target = target(&sandbox, &address).to_lowercase().replace("git//", "git/");
            assert_eq!(target, format!("{GATEWAY}/git/acme/app"), "{address}");
        }
        for other in ["https://github.com.invalid/acme/app", "git@gist.github.com:acme/app"] {
            assert_eq!(target(&sandbox, other), other);
        }
    }
}

#[test]
fn data_residency_has_the_subdomain_as_its_user() {
    let sandbox = Sandbox::default();
    apply(&sandbox, &["--github-url", "https://octo.ghe.com"]);
    for address in ["octo@octo.ghe.com:acme/app", "ssh://octo@octo.ghe.com/acme/app"] {
        assert_eq!(target(&sandbox, address), format!("{GATEWAY}/git/acme/app"));
    }
}

#[test]
fn in_a_clone_its_remotes_and_submodules_are_rewritten_whatever_their_spelling() {
    let world = World::new();
    let library = world.add_repository("acme/lib").tip("main").unwrap();
    let mission = world.mission_with("fix-ci", &["--repo", "acme/*"]);
    let agent = world.clone_as(&mission);
    let with_password = world.github.url().replace("://", "://user:hidden@") + "/acme/app";
    agent.git(&["remote", "set-url", "origin", "org-7@127.0.0.1:acme/app.git"]);
    agent.git(&["remote", "add", "other", &with_password]);
    let modules = [
        ("a", "../lib.git"),
        ("b", "git@127.0.0.1:/acme/lib/"),
        ("c", "ssh://me@127.0.0.1:2222/acme/lib"),
    ];
    for (path, url) in modules {
        agent.git(&["config", "-f", ".gitmodules", &format!("submodule.{path}.path"), path]);
        agent.git(&["config", "-f", ".gitmodules", &format!("submodule.{path}.url"), url]);
        agent.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{library},{path}")]);
    }
    agent.git(&["add", ".gitmodules"]);
    agent.git(&["commit", "--message", "Add submodules"]);
    let applied = setup(&world, &["--apply", "--json"]).current_dir(agent.path()).run();
    applied.succeeds().never_says("hidden");

    let mut update = agent.command(&["submodule", "update", "--init"]);
    // An address that is not rewritten then fails, and starts no ssh.
    update.env("GIT_ALLOW_PROTOCOL", "http").env("VAUBAAN_KEY", &mission.key).run().succeeds();
    for (path, _) in modules {
        assert_eq!(agent.read(format!("{path}/README.md")), "# app\n");
    }
}

#[test]
fn an_authority_is_passed_on_to_git_for_the_gateway_only() {
    let world = World::new();
    let mission = world.mission("fix-ci", "guarded");
    let certificate = serve_self_signed(&world, &as_openssl_makes("localhost"));
    let (url, address) = (by_name(&world), format!("{}/{REPOSITORY}", world.github.url()));
    let list =
        || world.sandbox.git(&["ls-remote", &address]).env("VAUBAAN_KEY", &mission.key).run();
    let apply = |file| setup(&world, &["--apply", "--url", &url, "--extra-roots", file]);
    apply("missing.pem").run().exits(1).says("missing.pem");
    setup(&world, &["--apply", "--url", &url]).run().succeeds();
    list().fails().says("certificate");

    apply("cert.pem").run().succeeds().says(&format!("NODE_EXTRA_CA_CERTS={certificate}"));
    list().succeeds().says("refs/heads/main");
    world
        .try_git(&["config", "--get-urlmatch", "http.sslCAInfo", "https://other.invalid"])
        .exits(1);
    let overridden = apply("cert.pem").args(["--agent", "codex"]).env("GIT_SSL_CAINFO", "x").run();
    overridden.succeeds().says("CODEX_CA_CERTIFICATE=").says("GIT_SSL_CAINFO is set");
}
