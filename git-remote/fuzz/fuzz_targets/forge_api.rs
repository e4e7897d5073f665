//! Reads arbitrary bytes as answers of the REST and LFS APIs.
//!
//! The first byte chooses the call, and is a capital for Gitea. Each answer follows a form feed: its
//! status, a line for each header, an empty line, and the body.

#![no_main]

use futures_util::{StreamExt, TryStreamExt, stream};
use git_remote_fuzz::{TOKEN, answer, id, repository, run};
use github_client::{
    CompareError, Error, LfsObject, LfsOperation, LockHolder, NewPullRequest, Repository,
};

fn parse(input: &[u8]) -> Option<reqwest::Response> {
    let end = input.windows(2).position(|pair| pair == b"\n\n")?;
    let mut lines = str::from_utf8(&input[..end]).ok()?.lines();
    let mut head = http::Response::builder().status(lines.next()?);
    for (name, value) in lines.filter_map(|line| line.split_once(": ")) {
        head = head.header(name, value);
    }
    answer(head, &input[end + 2..], 100)
}

async fn call(repository: Repository, which: u8, holder: LockHolder) -> Result<(), Error> {
    let api = repository.api().expect("both forges have one");
    let object = LfsObject { oid: "a".repeat(64), size: 2 };
    match which {
        b'a' => match api.compare(id(0x11), id(0x22)).await {
            Err(CompareError::Other(error)) => Err(error),
            _ => Ok(()),
        },
        b'b' => {
            let [head, base, title, body] = ["fix", "main", "Fix", ""].map(String::from);
            let new = NewPullRequest { head, base, title, body, draft: false };
            api.open_pull_request(&new).await.map(drop)
        }
        b'c' => api.merges_automatically(&api.pull_request(1).await?).await.map(drop),
        b'd' => api.find_pull_request("fix").await.map(drop),
        b'e' => api.has_merged_pull_request("fix", id(0x22)).await.map(drop),
        b'f' => api.pull_request_comments(1).await.map(drop),
        b'g' => api.reply(1, 7, "Done").await.map(drop),
        b'h' => api.issue(1).await.map(drop),
        b'i' => api.checks(id(0x22)).await.map(drop),
        b'j' => api.jobs(1).await.map(drop),
        b'k' => repository.job_log(&repository.job(1).await?, 3).await.map(drop),
        b'l' => api.lock(Some(&holder), true).await.map(drop),
        b'm' => api.put_lock(None, &holder, &["agent/**".into()]).await.map(drop),
        b'n' => repository.activity(None).await.map(drop),
        b'o' => repository.current_name().await.map(drop),
        b'p' => repository.lfs_batch(LfsOperation::Upload, &[object]).await.map(drop),
        b'q' => {
            let content = repository.lfs_download(&object.oid, object.size).await?;
            let content = content.map_ok(Vec::from).try_concat().await;
            assert!(content.iter().all(|it| it.len() == 2), "an object has the size asked for");
            Ok(())
        }
        b'r' => {
            let content = stream::iter([Ok("ab".into())]).boxed();
            repository.lfs_upload(&object.oid, object.size, content).await
        }
        b's' => repository.run(1).await.map(drop),
        _ => Ok(()),
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [which, answers @ ..] = input else { return };
    let answers = answers.split(|&byte| byte == b'\x0c').filter_map(parse).collect();
    let is_gitea = which.is_ascii_uppercase();
    let holder = if is_gitea { LockHolder::Account("gateway".into()) } else { LockHolder::App(1) };
    let repository = repository("acme/app", is_gitea, answers);
    if let Err(error) = run(call(repository, which.to_ascii_lowercase(), holder)) {
        assert!(!error.to_string().contains(TOKEN), "the credential is in no error: {error}");
    }
});
