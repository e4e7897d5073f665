//! The program, and its control API.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
};

use reqwest::Method;
use serde_json::json;

use crate::support::*;

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

fn program() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_test-backend"));
    command.args(["--listen", "127.0.0.1:0", "--token", "made-up"]);
    command
}

#[test]
fn it_serves_a_copy_and_is_controlled_over_http() {
    let (fixture, root) = (Fixture::new(), tempfile::tempdir().unwrap());
    let mut command = program();
    command
        .arg("--root")
        .arg(root.path())
        .arg(format!("--repo=acme/copy={}", fixture.dir.path().display()));
    let mut running = Running(command.stdout(Stdio::piped()).spawn().unwrap());
    let greeting =
        BufReader::new(running.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let url = greeting.strip_prefix("test-backend is listening on ").unwrap();
    let control = |method, path: &str| {
        request(method, &format!("{url}/_control/{path}")).bearer_auth("made-up")
    };
    let push = format!("push {}/acme/copy main:new", url.replace("://", "://x:made-up@"));

    assert_eq!(send(request(Method::GET, &format!("{url}/_control/requests"))).status, 401);
    let fault = json!({ "on": "push", "effect": { "answer": { "status": 502 } }, "times": 1 });
    assert_eq!(send(control(Method::POST, "faults").json(&fault)).status, 204);
    fixture.git_fails(&push, &["502"]);
    assert_eq!(
        send(control(Method::PATCH, "switches").json(&json!({ "declining_hook": "closed" })))
            .status,
        204
    );
    fixture.git_fails(&push, &["closed"]);
    assert!(
        send(control(Method::PATCH, "switches").json(&json!({ "dealy": 5 })))
            .text
            .contains("unknown field `dealy`")
    );
    send(control(Method::PATCH, "switches").json(&json!({ "declining_hook": null })));
    fixture.git(&push);
    assert_eq!(
        column(&send(control(Method::GET, "ref-log/acme/copy")).json, "/new"),
        [&fixture.root]
    );
    let requests = send(control(Method::GET, "requests")).json;
    assert_eq!(column(&requests, "/kind").iter().filter(|kind| **kind == "push").count(), 3);

    assert_eq!(send(control(Method::POST, "reset")).status, 204);
    let refs =
        fixture.git(&format!("ls-remote --heads {}", root.path().join("acme/copy.git").display()));
    assert_eq!(refs, format!("{}\trefs/heads/main", fixture.root));
}

#[test]
fn a_bad_repository_name_is_explained() {
    let output = program().args(["--repo", "app"]).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("write OWNER/NAME"));
}
