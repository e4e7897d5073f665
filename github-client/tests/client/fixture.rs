//! A stand-in with one repository, and a work tree to make objects in.

use std::io::{Seek, Write};
use std::process::{Command, Stdio};
use std::{fs, fs::File, path::Path, sync::Arc, time::Duration};

use futures_util::TryStreamExt;
use github_client::{
    ByteStream, Client, Config, Credentials, ObjectId, PushReport, PushRequest, RefCommand,
    Repository,
};
use tempfile::TempDir;
use test_backend::{Backend, Effect, Fault, FaultHandle, On, Options, Permissions, Request};

pub const NAME: &str = "acme/app";
pub const MAIN: &str = "refs/heads/main";
pub const PATIENCE: Duration = Duration::from_secs(20);

pub struct Fixture {
    pub github: Backend,
    pub client: Client,
    pub repository: Repository,
    /// The one commit on `main`.
    pub base: ObjectId,
    work: TempDir,
}

impl Fixture {
    pub fn new() -> Self {
        let (github, work) = (Backend::start(Options::default()).unwrap(), TempDir::new().unwrap());
        git(work.path(), &["init", "--initial-branch=main", "--template="], b"");
        let base = commit(work.path(), &[("README", "one\ntwo\nthree\n")]);
        let upstream = github.create_repository(NAME, "main").unwrap();
        git(work.path(), &["push", upstream.to_str().unwrap(), "main"], b"");
        let client = connect(&github.url(), token(&github.token()), PATIENCE);
        Self { repository: client.repository(&NAME.parse().unwrap()), client, github, base, work }
    }

    pub fn using(self, credentials: Credentials, patience: Duration) -> Self {
        let client = connect(&self.github.url(), credentials, patience);
        Self { repository: client.repository(&NAME.parse().unwrap()), client, ..self }
    }

    pub fn impatient(self) -> Self {
        let credentials = token(&self.github.token());
        self.using(credentials, Duration::from_millis(300))
    }

    pub fn with_token(self, permissions: Permissions) -> Self {
        let credentials = token(&self.github.add_token("operator", permissions));
        self.using(credentials, PATIENCE)
    }

    pub fn with_app(self, permissions: Permissions) -> Self {
        let app = self.github.install_app(permissions);
        let key_pem = app.private_key_pem.into();
        self.using(Credentials::App { id: app.id.to_string(), key_pem }, PATIENCE)
    }

    pub fn other(&self, name: &str) -> Repository {
        self.client.repository(&name.parse().unwrap())
    }

    pub fn git(&self, args: &[&str]) -> String {
        String::from_utf8(git(self.work.path(), args, b"")).unwrap().trim().to_owned()
    }

    pub fn id(&self, revision: &str) -> ObjectId {
        self.git(&["rev-parse", revision]).parse().unwrap()
    }

    pub fn commit(&self, files: &[(&str, &str)]) -> ObjectId {
        commit(self.work.path(), files)
    }

    /// A push that creates `name` at `tip`, with the objects that `main` lacks.
    pub fn creating(&self, name: &str, tip: ObjectId) -> PushRequest {
        let revisions = format!("{tip}\n^{}\n", self.base);
        let args = ["pack-objects", "--revs", "--stdout"];
        let pack = file_of(&git(self.work.path(), &args, revisions.as_bytes()));
        PushRequest { pack: Some(Arc::new(pack)), ..moving(name, None, Some(tip)) }
    }

    pub async fn stage(&self, tip: ObjectId) {
        let push = self.creating(&format!("refs/vaubaan/{tip}"), tip);
        assert_accepted(self.repository.push(push).await);
    }

    /// A packless push that creates the branch `name` at `base`.
    pub fn branching(&self, name: &str) -> PushRequest {
        moving(&format!("refs/heads/{name}"), None, Some(self.base))
    }

    pub fn upstream(&self, name: &str) -> Option<ObjectId> {
        self.github.refs(NAME).unwrap().get(name).map(|id| id.parse().unwrap())
    }

    pub fn once(&self, on: On, effect: Effect) -> FaultHandle {
        self.github.inject(Fault::new(on, effect).times(1))
    }

    pub fn requests(&self, on: On) -> Vec<Request> {
        self.github.requests().into_iter().filter(|request| on.matches(request)).collect()
    }

    /// The sorted ids in a pack, which real git must be able to index with no other objects.
    pub async fn ids_in(&self, pack: ByteStream) -> Vec<ObjectId> {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("a.pack"), read_to_end(pack).await.unwrap()).unwrap();
        git(folder.path(), &["index-pack", "a.pack"], b"");
        let index = fs::read(folder.path().join("a.idx")).unwrap();
        let listing = String::from_utf8(git(self.work.path(), &["show-index"], &index)).unwrap();
        listing.lines().map(|line| line.split(' ').nth(1).unwrap().parse().unwrap()).collect()
    }
}

pub fn token(token: &str) -> Credentials {
    Credentials::Token(token.into())
}

pub fn connect(url: &str, credentials: Credentials, patience: Duration) -> Client {
    let url = url.parse().unwrap();
    Client::new(Config { url, api_url: None, credentials, extra_roots_pem: None, patience })
        .unwrap()
}

pub fn moving(name: &str, old: Option<ObjectId>, new: Option<ObjectId>) -> PushRequest {
    PushRequest {
        commands: vec![RefCommand { name: name.into(), old, new }],
        ..PushRequest::default()
    }
}

pub fn answer(status: u16, headers: &[(&str, &str)], body: &str) -> Effect {
    let headers = headers.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    Effect::Answer { status, headers, body: body.into() }
}

#[track_caller]
pub fn assert_accepted(result: Result<PushReport, github_client::Error>) {
    assert!(matches!(result, Ok(PushReport::Accepted { .. })), "{result:?}");
}

/// Asserts that a result is this kind of error, and that its text holds each of these.
macro_rules! assert_error {
    ($result:expr, $kind:ident $(, $words:expr)*) => {
        match $result.map(drop) {
            Err(github_client::Error::$kind(_text)) => {$(assert!(_text.contains($words), "{_text}");)*}
            other => panic!("expected {}, got {other:?}", stringify!($kind)),
        }
    };
}
pub(crate) use assert_error;

pub async fn read_to_end(stream: ByteStream) -> std::io::Result<Vec<u8>> {
    stream.map_ok(Vec::from).try_concat().await
}

pub async fn wait_for_hit(fault: &FaultHandle) {
    let hit = async {
        while fault.hits() == 0 {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), hit).await.unwrap();
}

/// Text that does not compress.
pub fn incompressible_text(length: usize) -> String {
    let mut rng = fastrand::Rng::with_seed(7);
    std::iter::repeat_with(|| rng.alphanumeric()).take(length).collect()
}

fn commit(work: &Path, files: &[(&str, &str)]) -> ObjectId {
    for (path, content) in files {
        fs::create_dir_all(work.join(path).parent().unwrap()).unwrap();
        fs::write(work.join(path), content).unwrap();
    }
    git(work, &["add", "--all"], b"");
    git(work, &["commit", "--allow-empty", "--message=change"], b"");
    ObjectId::from_hex(git(work, &["rev-parse", "HEAD"], b"").trim_ascii()).unwrap()
}

fn file_of(bytes: &[u8]) -> File {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(bytes).unwrap();
    file
}

pub fn git(folder: &Path, args: &[&str], input: &[u8]) -> Vec<u8> {
    let mut stdin = file_of(input);
    stdin.rewind().unwrap();
    let output = Command::new("git")
        .env_clear()
        .envs(std::env::vars_os().filter(|(name, _)| name == "PATH"))
        .env("GIT_CONFIG_NOSYSTEM", "1")
        .args(["-c", "user.name=agent", "-c", "user.email=agent@example.com", "-c", "gc.auto=0"])
        .args(args)
        .current_dir(folder)
        .stdin(Stdio::from(stdin))
        .output()
        .unwrap();
    assert!(output.status.success(), "git {args:?}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}
