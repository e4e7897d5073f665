//! The stand-in as a program, for use in any CI.

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
    process::ExitCode,
    time::Duration,
};

use clap::Parser;
use test_backend::{Backend, Error, Options};
use tokio::signal::unix::{SignalKind, signal};

/// A GitHub stand-in: git over HTTP, the REST API under /api/v3, and a control API under /_control.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// The address to listen on; port 0 picks a free one
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8418")]
    listen: SocketAddr,
    /// The token that may do everything [default: a random one, which is printed]
    #[arg(long, env = "TEST_BACKEND_TOKEN", hide_env_values = true, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    token: Option<String>,
    /// A repository to create: empty, or a copy of the one at PATH. May be repeated
    #[arg(long = "repo", value_name = "OWNER/NAME[=PATH]")]
    repositories: Vec<String>,
    /// Keep the repositories in this folder, and serve those already there [default: a temporary folder]
    #[arg(long, value_name = "FOLDER")]
    root: Option<PathBuf>,
    /// Milliseconds to add to every request
    #[arg(long, value_name = "MILLISECONDS", default_value_t = 0)]
    delay: u32,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    match serve(Arguments::parse()).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

async fn serve(arguments: Arguments) -> Result<(), Error> {
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let defaults = Options::default();
    let token = arguments.token.clone().unwrap_or(defaults.token);
    let github = Backend::start(Options {
        root: arguments.root,
        listen: arguments.listen,
        token,
        ..defaults
    })?;
    github.switch(|switches| switches.delay = Duration::from_millis(arguments.delay.into()));
    for repository in &arguments.repositories {
        match repository.split_once('=') {
            Some((name, source)) => github.import_repository(name, Path::new(source))?,
            None => github
                .repository_path(repository)
                .or_else(|_| github.create_repository(repository, "main"))?,
        };
    }
    github.set_reset_point()?;
    println!("test-backend is listening on {}", github.url());
    if arguments.token.is_none() {
        println!("token: {}", github.token());
    }
    tokio::select! {
        _ = interrupt.recv() => Ok(()),
        _ = terminate.recv() => Ok(()),
    }
}
