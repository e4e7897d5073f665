//! Running `git http-backend` with GitHub's settings.

use std::process::Stdio;

use axum::{body::Body, response::Response};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    process::{Child, ChildStdout},
};
use tokio_util::io::ReaderStream;

use crate::{
    Switches,
    git::Git,
    reply::{Outcome, Reply},
    repository::Repository,
    request_body::MAX_BUFFERED,
    route::Service,
    server::Call,
};

pub(super) const AGENT: &str = "git/github-stand-in";

pub(super) struct Cgi(Child);

impl Cgi {
    pub fn start(call: &Call, repository: &Repository, service: Service) -> Outcome<Self> {
        let mut command =
            configured(repository.git.clone(), &call.switches).command(&["http-backend"]);
        let endpoint =
            if call.method() == "GET" { "info/refs".into() } else { service.to_string() };
        command
            .env("GIT_PROJECT_ROOT", repository.git.dir())
            .env("GIT_HTTP_EXPORT_ALL", "1")
            .env("GIT_HTTP_MAX_REQUEST_BUFFER", MAX_BUFFERED.to_string())
            .env("GIT_USER_AGENT", AGENT)
            .env("REQUEST_METHOD", call.method())
            .env("PATH_INFO", format!("/{endpoint}"))
            .env("QUERY_STRING", format!("service={service}"))
            .env("CONTENT_TYPE", call.header("content-type").unwrap_or_default());
        if service == Service::UploadPack {
            command.env("GIT_PROTOCOL", call.header("git-protocol").unwrap_or_default());
        }
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        // Git is never killed, because that could leave a ref locked. Git exits when its pipes
        // close.
        Ok(Self(tokio::process::Command::from(command).spawn()?))
    }

    /// Writes part of the request to git. A failed write is ignored: git has stopped reading, and
    /// git's answer gives the reason.
    pub async fn send(&mut self, bytes: &[u8]) {
        if let Some(stdin) = &mut self.0.stdin
            && stdin.write_all(bytes).await.is_err()
        {
            self.0.stdin = None;
        }
    }

    /// Ends the request, and passes the answer on as git writes it.
    pub async fn stream(mut self) -> Outcome<Response> {
        let (reply, output) = self.head().await?;
        tokio::spawn(async move { self.0.wait().await });
        Ok(reply.streaming(Body::from_stream(ReaderStream::with_capacity(output, 1 << 16))))
    }

    /// Ends the request, and waits until git is done.
    pub async fn finish(mut self) -> Outcome {
        let (mut reply, mut output) = self.head().await?;
        output.read_to_end(&mut reply.body).await?;
        self.0.wait().await?;
        Ok(reply)
    }

    async fn head(&mut self) -> Outcome<(Reply, BufReader<ChildStdout>)> {
        self.0.stdin = None;
        let mut output =
            BufReader::new(self.0.stdout.take().expect("stdout is piped, and read once"));
        let mut reply = Reply::empty(200);
        loop {
            let mut line = String::new();
            if output.read_line(&mut line).await? == 0 {
                return Err(Reply::text(
                    500,
                    "git http-backend gave no answer; check that git is fully installed.",
                ));
            }
            match line.trim_end().split_once(": ") {
                Some(("Status", status)) => {
                    reply.status = status.get(..3).and_then(|code| code.parse().ok()).unwrap_or(500)
                }
                Some((name, value)) => reply = reply.header(name, value),
                None => return Ok((reply, output)),
            }
        }
    }
}

fn configured(git: Git, switches: &Switches) -> Git {
    let git = git
        .with("http.receivepack", true)
        .with("uploadpack.allowAnySHA1InWant", true)
        .with("uploadpack.allowFilter", switches.filters)
        .with("uploadpackfilter.allow", switches.other_filters)
        .with("uploadpackfilter.blob:none.allow", true)
        .with("uploadpackfilter.tree.allow", true)
        .with("uploadpackfilter.tree.maxDepth", 0)
        .with("uploadpackfilter.combine.allow", false)
        .with("receive.fsckObjects", true)
        .with("receive.advertisePushOptions", true)
        .with("receive.advertiseAtomic", switches.atomic)
        .with("receive.denyDeleteCurrent", "refuse")
        .with("receive.maxInputSize", switches.max_pack_size);
    let git =
        switches.hidden_refs.iter().fold(git, |git, prefix| git.with("receive.hideRefs", prefix));
    switches
        .relaxed_fsck_checks
        .iter()
        .fold(git, |git, check| git.with(&format!("receive.fsck.{check}"), "ignore"))
}
