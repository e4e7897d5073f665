//! The request log.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::{Arc, Mutex},
};

use serde::Serialize;

use crate::state::lock;

/// The most requests that the log keeps. The oldest request is dropped first.
const CAPACITY: usize = 100_000;

/// What a request asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Kind {
    /// `info/refs?service=git-upload-pack`.
    FetchAdvertisement,
    /// `info/refs?service=git-receive-pack`.
    PushAdvertisement,
    /// The `ls-refs` command of protocol v2.
    LsRefs,
    /// Any other request to upload-pack.
    Fetch,
    /// A request to receive-pack with at least one ref command.
    Push,
    /// The empty request that git sends before a large push.
    PushProbe,
    /// The compare API.
    Compare,
    /// Minting an installation token.
    AccessToken,
    /// The rest of the REST API.
    Api,
    /// The LFS batch and lock API.
    Lfs,
    /// A signed LFS link: upload, download or verify.
    LfsTransfer,
    /// OAuth sign-in.
    SignIn,
    /// Nothing that the stand-in serves.
    #[default]
    Unknown,
    /// The signed link to a job's log.
    JobLog,
    /// A page on which an App is made or installed.
    AppPage,
}

/// One ref update that a push asks for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct RefCommand {
    /// The full name of the ref.
    #[serde(rename = "ref")]
    pub name: String,
    /// The claimed old id; `None` to create.
    pub old: Option<String>,
    /// `None` to delete.
    pub new: Option<String>,
}

impl RefCommand {
    pub(crate) fn is_custom(&self) -> bool {
        !self.name.starts_with("refs/heads/") && !self.name.starts_with("refs/tags/")
    }
}

/// A request, logged on arrival and completed as it is answered.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Request {
    /// Counts from 1, in order of arrival.
    pub number: u64,
    /// What the request asks for.
    pub kind: Kind,
    /// The HTTP method.
    pub method: String,
    /// The path and query, as sent.
    pub path: String,
    /// The headers, by lower-case name.
    pub headers: BTreeMap<String, String>,
    /// `OWNER/NAME`, as the request spelled it.
    pub repository: Option<String>,
    /// The token or JWT that came with the request, valid or not.
    pub token: Option<String>,
    /// The answer's HTTP status. `None` until the request is answered, and permanently if the
    /// stand-in dropped the connection.
    pub status: Option<u16>,
    /// The bytes of the request's body that were read.
    pub bytes_in: u64,
    /// The bytes of the answer's body that were sent.
    pub bytes_out: u64,
    /// For `ls-refs` and `fetch`, the lines sent, such as `want ID` and `filter tree:0`.
    pub arguments: Vec<String>,
    /// For a push, its ref commands.
    pub commands: Vec<RefCommand>,
    /// For a push, the capabilities asked for, such as `atomic`.
    pub capabilities: Vec<String>,
    /// For a push, its options.
    pub push_options: Vec<String>,
    /// For a push with a pack, the number of objects that the pack declares.
    pub pack_objects: Option<u32>,
}

pub(crate) type Entry = Arc<Mutex<Request>>;

#[derive(Default)]
pub(crate) struct Log {
    entries: VecDeque<Entry>,
    count: u64,
}

impl Log {
    pub fn add(&mut self, request: Request) -> Entry {
        self.count += 1;
        let entry = Arc::new(Mutex::new(Request { number: self.count, ..request }));
        if self.entries.len() == CAPACITY {
            self.entries.pop_front();
        }
        self.entries.push_back(entry.clone());
        entry
    }

    pub fn requests(&self) -> Vec<Request> {
        self.entries.iter().map(|entry| lock(entry).clone()).collect()
    }

    pub fn clear(&mut self) {
        self.entries.clear();
    }
}
