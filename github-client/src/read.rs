//! Reading refs and objects over smart HTTP.

use std::{collections::BTreeMap, io};

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use tokio::time::Instant;

use crate::app::Access;
use crate::http::{Answer, Backoff, Call};
use crate::wire::{self, EMPTY_PACK, WireError, fetch::PackReader};
use crate::{ByteStream, Error, ObjectId, Repository, TroubleKind};

/// A repository's refs at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Refs {
    /// The full name of the default branch, even if it has no commit yet.
    pub head: Option<String>,
    /// By full name. Names that are not UTF-8 are left out.
    pub refs: BTreeMap<String, Ref>,
}

/// What a ref points at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ref {
    /// The ref's value.
    pub id: ObjectId,
    /// For an annotated tag, the object that it finally names.
    pub peeled: Option<ObjectId>,
}

/// The objects to ask for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fetch {
    /// Objects of any kind. GitHub sends these even if the filter would leave them out.
    pub wants: Vec<ObjectId>,
    /// Commits whose history is left out.
    pub haves: Vec<ObjectId>,
    /// How many generations of commits to fetch; all if `None`.
    pub depth: Option<u32>,
    /// What is left out below the wanted objects.
    pub filter: Filter,
}

/// The two filters that GitHub is known to accept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Filter {
    /// `blob:none`
    NoBlobs,
    /// `tree:0`, which leaves out blobs too.
    NoTrees,
}

impl Repository {
    /// The default branch, and the refs whose names start with one of `prefixes`, in one request.
    pub async fn refs(&self, prefixes: &[&str]) -> Result<Refs, Error> {
        self.run_command(wire::ls_refs::request(prefixes), |body| {
            wire::ls_refs::parse(body, prefixes)
        })
        .await
    }

    /// Those of `commits` that GitHub acknowledges having. Git may leave out the ancestors of a
    /// commit that it has acknowledged. An acknowledged commit need not be on any branch.
    pub async fn has(&self, commits: &[ObjectId]) -> Result<Vec<ObjectId>, Error> {
        if commits.is_empty() {
            return Ok(Vec::new());
        }
        self.run_command(wire::fetch::has_request(commits), wire::fetch::parse_acks).await
    }

    /// The body of `GET info/refs`, streamed unchanged.
    pub async fn advertise_upload_pack(&self, v2: bool) -> Result<ByteStream, Error> {
        Ok(self
            .open_stream(&self.advertisement_call("git-upload-pack", v2), &mut self.backoff())
            .await?
            .body)
    }

    /// The answer to a `git-upload-pack` request, streamed unchanged. `request` must not be
    /// compressed.
    pub async fn upload_pack(&self, v2: bool, request: Bytes) -> Result<ByteStream, Error> {
        Ok(self.open_stream(&self.upload_pack_call(v2, request), &mut self.backoff()).await?.body)
    }

    /// Fetches a pack. The pack is not thin: no object in it is a delta against an object outside
    /// it.
    pub async fn fetch(&self, fetch: &Fetch) -> Result<ByteStream, Error> {
        if fetch.wants.is_empty() {
            return Ok(stream::iter([Ok(Bytes::from_static(EMPTY_PACK))]).boxed());
        }
        let call = self.upload_pack_call(true, wire::fetch::request(fetch).into());
        let mut backoff = self.backoff();
        loop {
            let answer = self.open_stream(&call, &mut backoff).await?;
            let mut pack = FetchAnswer { answer, reader: PackReader::default() };
            match pack.next().await {
                Ok(Some(first)) => return Ok(stream::iter([Ok(first)]).chain(pack.rest()).boxed()),
                Ok(None) => return Err(pack.answer.unreadable("no pack")),
                Err(error) if error.is_transient() && self.state.http.wait(&mut backoff).await => {}
                Err(error) => return Err(explain(error, &pack.answer)),
            }
        }
    }

    /// Runs a protocol v2 command whose answer is read whole.
    pub(crate) async fn run_command<T>(
        &self,
        request: Vec<u8>,
        parse: impl Fn(&[u8]) -> Result<T, WireError>,
    ) -> Result<T, Error> {
        let call = self.upload_pack_call(true, request.into());
        let mut backoff = self.backoff();
        loop {
            let answer = self.read(Access::Read, &call).await;
            if let Err(failure) = &answer
                && self.has_other_token(failure).await?
            {
                continue;
            }
            let answer = answer.map_err(|failure| self.explain(Access::Read, failure))?;
            let error = match parse(&answer.body) {
                Ok(found) => return Ok(found),
                Err(error) => error,
            };
            if answer.body.is_empty() || matches!(error, WireError::Malformed(_)) {
                self.check_protocol().await?;
            }
            if !error.is_transient() || !self.state.http.wait(&mut backoff).await {
                return Err(explain(error, &answer));
            }
        }
    }

    /// Finds out why a command got no usable answer. Git closes the connection without a message if
    /// the client assumes the wrong hash or protocol version, so this reads the advertisement.
    async fn check_protocol(&self) -> Result<(), Error> {
        let answer =
            self.read(Access::Read, &self.advertisement_call("git-upload-pack", true)).await;
        let answer = answer.map_err(|failure| self.explain(Access::Read, failure))?;
        let advertisement = String::from_utf8_lossy(&answer.body);
        if advertisement.contains("object-format=sha256") {
            return Err(Error::sha256());
        }
        if !advertisement.is_empty() && !advertisement.contains("version 2") {
            return Err(Error::Refused(
                "The upstream host does not answer in git's protocol version 2. The gateway's \
                 operator should check VAUBAAN_GITHUB_URL, and that no proxy drops the \
                 Git-Protocol header."
                    .into(),
            ));
        }
        Ok(())
    }

    fn backoff(&self) -> Backoff {
        self.state.http.backoff(Instant::now()).watching(self.is_watching)
    }

    async fn open_stream(&self, call: &Call<'_>, backoff: &mut Backoff) -> Result<Answer, Error> {
        let answer = self.send(Access::Read, call, backoff).await;
        answer.map_err(|failure| self.explain(Access::Read, failure))
    }

    pub(crate) fn advertisement_call(&self, service: &str, v2: bool) -> Call<'static> {
        let mut url = self.git_url("info/refs");
        url.query_pairs_mut().append_pair("service", service);
        with_protocol_version(Call::git(url), v2)
    }

    fn upload_pack_call(&self, v2: bool, request: Bytes) -> Call<'static> {
        with_protocol_version(Call::git(self.git_url("git-upload-pack")), v2)
            .header("accept", "application/x-git-upload-pack-result")
            .post("application/x-git-upload-pack-request", request)
    }
}

fn with_protocol_version(call: Call<'_>, v2: bool) -> Call<'_> {
    if v2 { call.header("git-protocol", "version=2") } else { call }
}

/// A `fetch` answer being read.
struct FetchAnswer {
    answer: Answer,
    reader: PackReader,
}

impl FetchAnswer {
    async fn next(&mut self) -> Result<Option<Bytes>, WireError> {
        loop {
            match self.reader.next() {
                Err(WireError::Truncated) => match self.answer.body.next().await {
                    Some(Ok(bytes)) => self.reader.feed(&bytes),
                    _ => return Err(WireError::Truncated),
                },
                Ok(None) => {
                    // The connection is reused for the next request only if the body is read to its
                    // end.
                    self.answer.body.next().await;
                    return Ok(None);
                }
                piece => return piece,
            }
        }
    }

    fn rest(self) -> ByteStream {
        let pieces = stream::try_unfold(self, |mut pack| async {
            match pack.next().await {
                Ok(piece) => Ok(piece.map(|piece| (piece, pack))),
                Err(error) => Err(io::Error::other(explain(error, &pack.answer))),
            }
        });
        pieces.boxed()
    }
}

fn explain<Body>(error: WireError, answer: &Answer<Body>) -> Error {
    let forge = answer.forge;
    match error {
        WireError::Truncated => Error::unavailable(format!("{forge:#}'s answer was cut short")),
        WireError::Malformed(why) => answer.unreadable(why),
        WireError::Sha256 => Error::sha256(),
        WireError::Remote(message) if message.contains("not our ref") => Error::Missing(format!(
            "{forge:#} does not have an object that is needed ({}). Fetch, then push again.",
            answer.sanitize(&message)
        )),
        WireError::Remote(message) => {
            answer.report(TroubleKind::Server, &message);
            Error::unavailable(format!(
                "{forge:#} ended the request ({})",
                answer.sanitize(&message)
            ))
        }
    }
}
