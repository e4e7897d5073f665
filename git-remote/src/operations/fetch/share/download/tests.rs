use futures_util::TryStreamExt;
use tokio::task::JoinHandle;

use super::*;
use crate::operations::disk::{Disk, User};

const PACK: &str = "000dpackfile\n0009\x01PACK";

/// A download with so many blocks of room, one reader of it, and the means to feed it.
fn start(
    blocks: usize,
) -> (Arc<Download>, Reader, mpsc::Sender<io::Result<Bytes>>, JoinHandle<bool>) {
    let usage = Disk::new(std::env::temp_dir()).usage(User::Cache);
    let download =
        Download::new(tempfile::tempfile().unwrap(), Arc::new(Semaphore::new(blocks)), usage);
    let (github, mut sent) = mpsc::channel(16);
    let answer = stream::poll_fn(move |context| sent.poll_recv(context)).boxed();
    let reader = download.join().unwrap();
    (download.clone(), reader, github, tokio::spawn(download.run(async { Ok(answer) })))
}

async fn read(reader: Reader) -> Option<Bytes> {
    let chunks: Vec<_> = reader.stream().await.unwrap().try_collect().await.ok()?;
    Some(chunks.concat().into())
}

#[tokio::test]
async fn readers_get_bytes_as_they_come_and_the_last_to_leave_ends_the_download() {
    let (download, mut first, github, task) = start(1);
    github.send(Ok(PACK.into())).await.unwrap();
    assert_eq!(first.next().await.unwrap().unwrap(), PACK);
    let mut second = download.join().unwrap();
    drop(first);
    assert_eq!(second.next().await.unwrap().unwrap(), PACK);
    assert!(!github.is_closed());
    drop(second);
    assert!(!task.await.unwrap() && github.is_closed() && download.join().is_none());
}

#[tokio::test]
async fn when_the_room_runs_out_every_reader_still_gets_everything() {
    let (download, first, github, task) = start(1);
    let (second, space) = (download.join().unwrap(), download.space.clone());
    let packet = format!("ea65\x01{}", "x".repeat(60_000));
    let chunks = [vec![PACK.to_owned()], vec![packet; 10], vec!["0000".to_owned()]].concat();
    for chunk in &chunks {
        github.send(Ok(chunk.clone().into())).await.unwrap();
    }
    drop(github);
    let (first, second) = tokio::join!(read(first), read(second));
    assert!(first.unwrap() == chunks.concat() && second.unwrap() == chunks.concat());
    assert!(!task.await.unwrap() && download.join().is_none());
    drop(download);
    assert_eq!(space.available_permits(), 1);
}

#[tokio::test]
async fn a_discarded_file_fails_only_the_readers_that_still_need_it() {
    let (download, mut ahead, github, _task) = start(1);
    let behind = download.join().unwrap();
    github.send(Ok(PACK.into())).await.unwrap();
    assert_eq!(ahead.next().await.unwrap().unwrap(), PACK);
    download.discard();
    assert!(download.file.metadata().unwrap().len() == 0 && download.join().is_none());
    assert_eq!(read(behind).await, None);
    github.send(Ok("0000".into())).await.unwrap();
    drop(github);
    assert_eq!(read(ahead).await.unwrap(), "0000");
}

#[tokio::test]
async fn a_cut_answer_ends_in_an_error_and_is_not_kept() {
    let (download, reader, github, task) = start(1);
    github.send(Ok(PACK.into())).await.unwrap();
    github.send(Err(io::ErrorKind::ConnectionReset.into())).await.unwrap();
    assert_eq!(read(reader).await, None);
    assert!(!task.await.unwrap() && download.join().is_none());
}
