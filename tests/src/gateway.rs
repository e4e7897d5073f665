//! One `vaubaan serve` process, and its clients.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    process::Command,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    thread,
};

use reqwest::{Method, RequestBuilder};
use serde_json::Value;

use crate::{Output, Run, Running, Sandbox, eventually, eventually_some, request};

const GREETING: &str = "vaubaan is listening on ";

/// A gateway that can be stopped and started again, from any thread. Its log is printed if the test fails.
pub struct Gateway {
    sandbox: Arc<Sandbox>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    settings: BTreeMap<String, String>,
    process: Option<Running>,
    url: Option<String>,
    /// The log of its earlier runs.
    earlier_log: String,
}

impl Gateway {
    pub(crate) fn new(sandbox: Arc<Sandbox>, settings: BTreeMap<String, String>) -> Self {
        Self { sandbox, state: Mutex::new(State { settings, ..Default::default() }) }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The environment variables that it starts with.
    pub fn settings(&self) -> BTreeMap<String, String> {
        self.state().settings.clone()
    }

    /// Sets an environment variable, from the next start on.
    pub fn set(&self, name: &str, value: &str) -> &Self {
        self.state().settings.insert(name.into(), value.into());
        self
    }

    /// Removes an environment variable, from the next start on.
    pub fn unset(&self, name: &str) -> &Self {
        self.state().settings.remove(name);
        self
    }

    /// `http://127.0.0.1:PORT`, which a restart keeps.
    #[track_caller]
    pub fn url(&self) -> String {
        self.state().url.clone().expect("the gateway has been started")
    }

    /// Its data folder.
    pub fn data_dir(&self) -> PathBuf {
        self.settings().remove("VAUBAAN_DATA_DIR").expect("VAUBAAN_DATA_DIR is set").into()
    }

    /// The first admin's API token.
    pub fn admin_token(&self) -> String {
        self.settings().remove("VAUBAAN_ADMIN_TOKEN").expect("VAUBAAN_ADMIN_TOKEN is set")
    }

    /// Its process id, while it runs.
    pub fn pid(&self) -> Option<u32> {
        self.state()
            .process
            .as_mut()
            .and_then(|process| process.is_running().then(|| process.pid()))
    }

    /// All that it has logged, over every run.
    pub fn log(&self) -> String {
        let mut state = self.state();
        let current = state.process.as_mut().map(|process| process.output().stderr);
        state.earlier_log.clone() + &current.unwrap_or_default()
    }

    /// Starts it, and waits until it listens.
    #[track_caller]
    pub fn start(&self) {
        // While it was down, its port may have been lent to some outgoing connection.
        eventually("the gateway's port is free", || match self.try_start() {
            Ok(()) => true,
            Err(output) if output.contains("in use") => false,
            Err(output) => panic!("the gateway did not start: {output:?}"),
        });
    }

    /// Starts it; if it exits instead of listening, returns how.
    #[track_caller]
    pub fn try_start(&self) -> Result<(), Output> {
        assert_eq!(self.pid(), None, "the gateway is already running");
        self.end(Running::kill);
        // In the test's own process group, so that interrupting the test ends it too.
        self.state().process =
            Some(Running::spawn(&mut self.local_command(&["serve"]), b"", false));
        let output = eventually_some("the gateway prints its address", || {
            let mut state = self.state();
            let process = state.process.as_mut()?;
            let (running, output) = (process.is_running(), process.output());
            (!running || output.stdout.contains('\n')).then_some(output)
        });
        let Some(url) = output.stdout.lines().next().and_then(|line| line.strip_prefix(GREETING))
        else {
            return Err(self.end(Running::kill).unwrap_or(output));
        };
        self.set("VAUBAAN_LISTEN", url.rsplit('/').next().unwrap_or(url));
        self.state().url = Some(url.into());
        Ok(())
    }

    /// `kill -9`; nothing happens if it is not running.
    pub fn kill(&self) {
        self.end(Running::kill);
    }

    /// Sends it a signal by name, such as `TERM` or `STOP`, and does not wait.
    #[track_caller]
    pub fn signal(&self, name: &str) {
        self.state().process.as_mut().expect("the gateway is running").signal(name);
    }

    /// Waits until it exits.
    #[track_caller]
    pub fn wait(&self) -> Output {
        self.end(Running::wait).expect("the gateway was running")
    }

    /// Sends SIGTERM, and waits until it exits.
    #[track_caller]
    pub fn terminate(&self) -> Output {
        self.signal("TERM");
        self.wait()
    }

    /// `kill -9` if it is running, then a start on the same port.
    #[track_caller]
    pub fn restart(&self) {
        self.kill();
        self.start();
    }

    fn end(&self, how: impl FnOnce(Running) -> Output) -> Option<Output> {
        let process = self.state().process.take()?;
        let output = how(process);
        self.state().earlier_log += &output.stderr;
        Some(output)
    }

    /// `vaubaan` with the server's own settings, as `doctor`, `backup` and `restore` need.
    pub fn local_command(&self, args: &[&str]) -> Command {
        let mut command = self.sandbox.vaubaan(args);
        command.envs(self.settings());
        command
    }

    /// `vaubaan` as a client of this gateway, holding `token`.
    pub fn cli_command(&self, token: &str, args: &[&str]) -> Command {
        let mut command = self.sandbox.vaubaan(args);
        command.env("VAUBAAN_URL", self.url()).env("VAUBAAN_TOKEN", token);
        command
    }

    /// Runs the CLI holding `token`.
    #[track_caller]
    pub fn cli_as(&self, token: &str, args: &[&str]) -> Output {
        self.cli_command(token, args).run()
    }

    /// Runs the CLI as the first admin.
    #[track_caller]
    pub fn cli(&self, args: &[&str]) -> Output {
        self.cli_as(&self.admin_token(), args)
    }

    /// Runs the CLI as the first admin with `--json`; it must succeed.
    #[track_caller]
    pub fn cli_json(&self, args: &[&str]) -> Value {
        self.cli(&[args, &["--json"]].concat()).succeeds().json()
    }

    /// Signs the holder of an API token in to the console. Returns the value for a `Cookie` header.
    #[track_caller]
    pub fn sign_in(&self, token: &str) -> String {
        let link = self.cli_as(token, &["login", "--json"]).succeeds().json();
        let answer =
            crate::Call::call(crate::get(link["url"].as_str().expect("a link is printed")));
        let cookies = answer.headers.get_all("set-cookie").iter();
        Vec::from_iter(cookies.filter_map(|it| it.to_str().ok()?.split(';').next())).join("; ")
    }

    /// A request with no credentials, to a path such as `/healthz`.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        request(method, &format!("{}{path}", self.url()))
    }

    /// A request as the first admin, to a path below `/api/v1`, such as `/missions`.
    pub fn api(&self, method: Method, path: &str) -> RequestBuilder {
        self.request(method, &format!("/api/v1{path}")).bearer_auth(self.admin_token())
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        self.kill();
        if thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            eprintln!(
                "--- the end of the gateway's log\n{}",
                lines[lines.len().saturating_sub(200)..].join("\n")
            );
        }
    }
}
