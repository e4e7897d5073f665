use futures_util::{StreamExt, stream};
use github_client::{ByteStream, LfsObject, LfsOperation, LfsStatus};
use sha2::{Digest, Sha256};
use test_backend::{Backend, Effect, Fault, On, Options};

use crate::fixture::*;

fn object(content: &str) -> LfsObject {
    let oid = Sha256::digest(content).iter().map(|byte| format!("{byte:02x}")).collect();
    LfsObject { oid, size: content.len() as u64 }
}

fn body(content: &str) -> ByteStream {
    let pieces = content.as_bytes().chunks(50_000).map(|piece| Ok(piece.to_vec().into()));
    stream::iter(Vec::from_iter(pieces)).boxed()
}

#[tokio::test]
async fn objects_go_up_and_come_down_and_storage_never_sees_the_credential() {
    let f = Fixture::new();
    for content in [incompressible_text(300_000), String::new()] {
        let LfsObject { oid, size } = object(&content);
        f.repository.lfs_upload(&oid, size, body(&content)).await.unwrap();
        assert_eq!(f.github.lfs_object(NAME, &oid).unwrap().unwrap(), content.as_bytes());
        let download = f.repository.lfs_download(&oid, size).await.unwrap();
        assert_eq!(read_to_end(download).await.unwrap(), content.as_bytes());
    }
    let transfers = f.requests(On::LfsTransfer);
    assert_eq!(Vec::from_iter(transfers[..3].iter().map(|r| &r.method)), ["PUT", "POST", "GET"]);
    assert!(transfers.iter().all(|request| request.token != Some(f.github.token())));
    let requests = f.requests(On::Any);
    assert!(requests.iter().all(|request| request.headers["user-agent"].starts_with("git-lfs/")));
}

#[tokio::test]
async fn a_large_batch_is_answered_object_by_object_in_order() {
    let f = Fixture::new();
    f.github.add_lfs_object(NAME, b"120").unwrap();
    let objects: Vec<_> = (0..150).map(|n| object(&n.to_string())).collect();
    let mut right = vec![LfsStatus::NeedsUpload; 150];
    right[120] = LfsStatus::Present;
    assert_eq!(f.repository.lfs_batch(LfsOperation::Upload, &objects).await.unwrap(), right);
    let down = f.repository.lfs_batch(LfsOperation::Download, &objects[119..121]).await.unwrap();
    assert!(matches!(down[..], [LfsStatus::Failed { code: 404, .. }, LfsStatus::Present]));
    assert_error!(f.repository.lfs_download(&objects[0].oid, 1).await, Missing, "git lfs push");
}

#[tokio::test]
async fn a_body_that_ends_badly_or_has_the_wrong_length_stores_nothing() {
    let f = Fixture::new();
    let content = incompressible_text(120_000);
    let LfsObject { oid, size } = object(&content);
    let vetoed = body(&content).chain(stream::iter([Err(std::io::Error::other("wrong hash"))]));
    for (body, words) in [
        (vetoed.boxed(), "wrong hash"),
        (body(&content[1..]), "not 120000 bytes"),
        (body(&content).chain(body("x")).boxed(), "not 120000 bytes"),
    ] {
        assert_error!(f.repository.lfs_upload(&oid, size, body).await, Refused, words);
        assert_eq!(f.github.lfs_object(NAME, &oid).unwrap(), None);
    }
}

#[tokio::test]
async fn a_failing_download_is_retried_and_never_shows_its_link() {
    let f = Fixture::new();
    let oid = f.github.add_lfs_object(NAME, b"content").unwrap();
    f.once(On::LfsTransfer, Effect::DropRequest);
    assert_eq!(
        read_to_end(f.repository.lfs_download(&oid, 7).await.unwrap()).await.unwrap(),
        b"content"
    );

    let f = f.impatient();
    for effect in [Effect::DropRequest, answer(403, &[], "bad signature=abc")] {
        let fault = f.github.inject(Fault::new(On::LfsTransfer, effect));
        let error = f.repository.lfs_download(&oid, 7).await.err().unwrap().to_string();
        assert!(!error.contains("signature") && !error.contains("_lfs"), "{error}");
        fault.release();
    }
}

#[tokio::test]
async fn a_links_headers_are_not_sent_to_another_origin() {
    let (f, elsewhere) = (Fixture::new(), Backend::start(Options::default()).unwrap());
    let link =
        serde_json::json!({ "href": f.github.url() + "/_lfs/a", "header": { "x-key": "k" } });
    let batch = serde_json::json!({ "objects": [{ "oid": "a", "actions": { "download": link } }] });
    f.once(On::Lfs, answer(200, &[], &batch.to_string()));
    f.once(On::LfsTransfer, answer(302, &[("location", &(elsewhere.url() + "/_lfs/b"))], ""));
    elsewhere.inject(Fault::new(On::Any, answer(200, &[], "content")));

    assert_eq!(
        read_to_end(f.repository.lfs_download("a", 7).await.unwrap()).await.unwrap(),
        b"content"
    );
    assert_eq!(f.requests(On::LfsTransfer)[0].headers["x-key"], "k");
    let headers = &elsewhere.requests()[0].headers;
    assert!(!headers.contains_key("x-key") && !headers.contains_key("authorization"));
    assert!(headers["user-agent"].starts_with("git-lfs/"));
}
