//! What the targets share: a runtime, and a forge whose answers are the input.

use std::{cell::RefCell, collections::VecDeque, io, sync::LazyLock, time::Duration};

use github_client::{Client, Config, Credentials, ForgeKind, ObjectId, Repository};
use tokio::runtime::{Builder, Runtime};

/// The gateway's credential, which some seeds repeat in an answer.
pub const TOKEN: &str = "credential-of-the-gateway";

thread_local! {
    static ANSWERS: RefCell<VecDeque<reqwest::Response>> = RefCell::default();
}

pub fn run<T>(work: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<Runtime> =
        LazyLock::new(|| Builder::new_current_thread().enable_time().build().unwrap());
    RUNTIME.block_on(work)
}

pub fn id(byte: u8) -> ObjectId {
    ObjectId::from([byte; 20])
}

/// A repository at Gitea or GitHub, whose requests get `answers` in turn, and HTTP 500 after them.
pub fn repository(name: &str, is_gitea: bool, answers: Vec<reqwest::Response>) -> Repository {
    static CLIENTS: LazyLock<[Client; 2]> =
        LazyLock::new(|| [ForgeKind::GitHub, ForgeKind::Gitea].map(client));
    let client = &CLIENTS[usize::from(is_gitea)];
    ANSWERS.set(answers.into());
    github_client::fuzzing::start(client, || {
        let failure = || answer(http::Response::builder().status(500), b"", 1).unwrap();
        ANSWERS.with_borrow_mut(VecDeque::pop_front).unwrap_or_else(failure)
    });
    client.repository(&name.parse().unwrap())
}

fn client(forge: ForgeKind) -> Client {
    let config = Config {
        url: "http://127.0.0.1:1".parse().unwrap(),
        api_url: None,
        credentials: Credentials::Token(TOKEN.into()),
        extra_roots_pem: None,
        patience: Duration::ZERO,
    };
    Client::for_forge(forge, config).unwrap()
}

/// An answer whose body arrives `chunk` bytes at a time. `None` if `head` is not valid HTTP.
pub fn answer(
    head: http::response::Builder,
    body: &[u8],
    chunk: usize,
) -> Option<reqwest::Response> {
    let chunks = Vec::from_iter(body.chunks(chunk).map(|chunk| io::Result::Ok(chunk.to_vec())));
    let body = reqwest::Body::wrap_stream(futures_util::stream::iter(chunks));
    head.body(body).ok().map(Into::into)
}
