//! Reads arbitrary bytes as the forge's answer in git's protocol. The first byte chooses the call.

#![no_main]

use std::sync::atomic::{AtomicU16, Ordering::Relaxed};

use futures_util::TryStreamExt;
use git_remote_fuzz::{TOKEN, answer, id, repository, run};
use github_client::{Fetch, Filter, PushRequest, RefCommand, Repository};

/// Each call has its own repository, since a failed push delays the next one to the same repository.
static CALLS: AtomicU16 = AtomicU16::new(0);

/// What the caller gets, and may show to an agent.
async fn outcome(repository: Repository, call: u8) -> String {
    match call {
        b'l' => {
            let listed = repository.refs(&["refs/heads/a", "refs/tags/"]).await;
            for (name, tip) in listed.iter().flat_map(|listed| &listed.refs) {
                assert!(name.starts_with("refs/heads/a") || name.starts_with("refs/tags/"));
                assert!(!tip.id.is_null(), "a listed ref exists");
            }
            format!("{:?}", listed.map(|listed| listed.refs.len()))
        }
        b'h' => format!("{:?}", repository.has(&[id(0x11), id(0x22)]).await),
        b'f' => {
            let (wants, filter) = (vec![id(0x11)], Filter::NoBlobs);
            match repository.fetch(&Fetch { wants, haves: vec![], depth: None, filter }).await {
                Ok(pack) => format!("{:?}", pack.map_ok(Vec::from).try_concat().await),
                Err(error) => error.to_string(),
            }
        }
        _ => {
            let create = |name: &str| RefCommand { name: name.into(), old: None, new: Some(id(1)) };
            let commands = vec![create("refs/heads/a"), create("refs/heads/b")];
            format!("{:?}", repository.push(PushRequest { commands, ..Default::default() }).await)
        }
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [call, body @ ..] = input else { return };
    let in_chunks = |chunk| {
        let answers = Vec::from_iter(answer(http::Response::builder(), body, chunk));
        let name = format!("acme/app-{}", CALLS.fetch_add(1, Relaxed));
        let repository = repository(&name, call.is_ascii_uppercase(), answers);
        run(outcome(repository, call.to_ascii_lowercase())).replace(&name, "acme/app")
    };
    let whole = in_chunks(usize::MAX);
    assert_eq!(whole, in_chunks(23), "chunks do not change an answer");
    assert!(!whole.contains(TOKEN), "the credential is in no error or report");
});
