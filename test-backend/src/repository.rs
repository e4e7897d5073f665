//! One hosted repository, and the record of its refs' moves.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    fs,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    time::{Duration, Instant},
};

use serde::Serialize;

use crate::{
    Comment, Error, Job, PullRequest,
    access::Token,
    git::{Git, is_object_id},
    lfs::Locks,
    rest::{activity::Activity, checks::Check, issues::Issue, statuses::PostedStatus},
    rulesets::Rulesets,
    state::lock,
};

const MAX_TAGS_WITH_EVENTS: usize = 3;

/// A change of one ref, as read from the repository just before and just after it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RefMove {
    /// The full name of the ref.
    #[serde(rename = "ref")]
    pub name: String,
    /// The ref's actual old id, whatever the client claimed; `None` if the ref was created.
    pub old: Option<String>,
    /// The ref's new id; `None` if the ref was deleted.
    pub new: Option<String>,
    /// The token that moved the ref; empty for a merge or deletion through the library or the control API.
    pub token: String,
    /// The [`Request::number`](crate::Request::number) of the request that moved it.
    pub request: u64,
    /// Whether GitHub would create an event for the move, which webhooks and workflows depend on.
    /// It creates none for a custom ref, nor for the tags of a request with more than three tags.
    pub has_event: bool,
}

pub(crate) struct Repository {
    pub id: u64,
    pub git: Git,
    /// Held while refs change, so that the moves are recorded exactly and in order.
    pub writing: tokio::sync::Mutex<()>,
    pub pushes_in_flight: AtomicUsize,
    /// The moves of branches, oldest first.
    pub activity: Mutex<Vec<Arc<Activity>>>,
    pub pulls: Mutex<Vec<PullRequest>>,
    pub issues: Mutex<Vec<Issue>>,
    pub comments: Mutex<Vec<Comment>>,
    /// Each `author_association` that was set, by lower-case login.
    pub associations: Mutex<HashMap<String, String>>,
    pub checks: Mutex<Vec<Check>>,
    pub statuses: Mutex<Vec<PostedStatus>>,
    pub jobs: Mutex<Vec<Job>>,
    pub lfs_locks: Mutex<Locks>,
    pub rulesets: Mutex<Rulesets>,
    /// Of the newest issue or pull request.
    last_number: AtomicUsize,
    name: Mutex<String>,
    moves: Mutex<Vec<(Instant, RefMove)>>,
}

/// The values of some refs at one moment; a ref that does not exist is absent.
pub(crate) type Tips = HashMap<String, String>;

impl Repository {
    pub fn new(id: u64, name: &str, git: Git) -> Self {
        Self {
            id,
            git,
            writing: Default::default(),
            pushes_in_flight: Default::default(),
            activity: Default::default(),
            pulls: Default::default(),
            issues: Default::default(),
            comments: Default::default(),
            associations: Default::default(),
            checks: Default::default(),
            statuses: Default::default(),
            jobs: Default::default(),
            last_number: Default::default(),
            lfs_locks: Default::default(),
            rulesets: Default::default(),
            name: Mutex::new(name.into()),
            moves: Default::default(),
        }
    }

    /// `OWNER/NAME`, as it is spelled now.
    pub fn name(&self) -> String {
        lock(&self.name).clone()
    }

    pub fn owner(&self) -> String {
        lock(&self.name).split('/').next().unwrap_or_default().into()
    }

    /// If this is a wiki, `OWNER/NAME.wiki`: the name of the repository that it belongs to.
    pub fn wiki_of(&self) -> Option<String> {
        self.name().to_lowercase().strip_suffix(".wiki").map(Into::into)
    }

    /// Takes the number for a new issue or pull request.
    pub fn next_number(&self) -> usize {
        self.last_number.fetch_add(1, Ordering::SeqCst) + 1
    }

    pub fn has_pull(&self, number: usize) -> bool {
        lock(&self.pulls).iter().any(|pull| pull.number == number)
    }

    pub fn has_issue(&self, number: usize) -> bool {
        lock(&self.issues).iter().any(|issue| issue.number == number)
    }

    pub fn association(&self, login: &str) -> String {
        lock(&self.associations).get(&login.to_lowercase()).cloned().unwrap_or("MEMBER".into())
    }

    pub fn rename(&self, name: &str) {
        *lock(&self.name) = name.into();
    }

    pub fn default_branch(&self) -> String {
        let head = fs::read_to_string(self.git.dir().join("HEAD")).unwrap_or_default();
        head.trim_end().trim_start_matches("ref: refs/heads/").into()
    }

    pub fn refs(&self) -> Result<BTreeMap<String, String>, Error> {
        let listing = self.git.text(&["for-each-ref", "--format=%(refname) %(objectname)"])?;
        Ok(listing
            .lines()
            .filter_map(|line| line.split_once(' '))
            .map(|(name, id)| (name.into(), id.into()))
            .collect())
    }

    /// Reads refs directly from their files, which saves starting two git processes for each push.
    pub fn tips<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Tips {
        let read = |name: &str| fs::read_to_string(self.git.dir().join(name)).ok();
        let (mut tips, mut not_loose) = (Tips::new(), BTreeSet::new());
        // Loose refs come first, since `git pack-refs` writes `packed-refs` before it removes them.
        for name in names.into_iter().filter(|it| it.starts_with("refs/") && !it.contains("..")) {
            match read(name) {
                Some(id) => _ = tips.insert(name.into(), id.trim_end().into()),
                None => _ = not_loose.insert(name),
            }
        }
        if !not_loose.is_empty() {
            let packed = fs::read(self.git.dir().join("packed-refs")).unwrap_or_default();
            let packed = String::from_utf8_lossy(&packed);
            let packed = packed.lines().filter_map(|line| line.split_once(' '));
            let wanted = packed.filter(|(_, name)| not_loose.contains(name));
            tips.extend(wanted.map(|(id, name)| (name.into(), id.into())));
        }
        tips.retain(|_, id| is_object_id(id));
        tips
    }

    /// Records each of `names` that no longer has the value it had in `before`.
    pub fn record_moves(&self, names: &[&str], before: &Tips, token: &Token, request: u64) {
        let after = self.tips(names.iter().copied());
        let is_tag = |name: &str| name.starts_with("refs/tags/");
        let has_few_tags = names.iter().filter(|name| is_tag(name)).count() <= MAX_TAGS_WITH_EVENTS;
        let moved =
            names.iter().filter(|name| before.get(**name) != after.get(**name)).map(|name| {
                RefMove {
                    name: name.to_string(),
                    old: before.get(*name).cloned(),
                    new: after.get(*name).cloned(),
                    token: token.value.clone(),
                    request,
                    has_event: name.starts_with("refs/heads/") || (is_tag(name) && has_few_tags),
                }
            });
        let branches = moved.clone().filter(|moved| moved.name.starts_with("refs/heads/"));
        lock(&self.activity).extend(branches.map(|it| Arc::new(Activity::new(&it, token.actor()))));
        lock(&self.moves).extend(moved.map(|moved| (Instant::now(), moved)));
    }

    pub fn moves(&self) -> Vec<RefMove> {
        lock(&self.moves).iter().map(|(_, moved)| moved.clone()).collect()
    }

    pub fn move_count(&self) -> usize {
        lock(&self.moves).len()
    }

    /// Whether the ref `name` was created less than `span` ago.
    pub fn created_within(&self, name: &str, span: Duration) -> bool {
        let moves = lock(&self.moves);
        let mut recent = moves.iter().rev().take_while(|(at, _)| at.elapsed() < span);
        recent.any(|(_, moved)| moved.name == name && moved.old.is_none())
    }

    /// Whether a ref was first moved to `id` less than `span` ago.
    pub fn pushed_within(&self, id: &str, span: Duration) -> bool {
        let moves = lock(&self.moves);
        moves
            .iter()
            .find(|(_, moved)| moved.new.as_deref() == Some(id))
            .is_some_and(|(at, _)| at.elapsed() < span)
    }
}

/// Makes an empty bare repository in the folder of `git`.
pub(crate) fn initialize(git: &Git, default_branch: &str) -> Result<(), Error> {
    fs::create_dir_all(git.dir())?;
    git.bytes(&["init", "--bare", "--template=", &format!("--initial-branch={default_branch}")])?;
    // The setting is written to the repository's config too, so that the reflog also records ref
    // changes that a test makes directly in the folder.
    let config = git.dir().join("config");
    Ok(fs::write(&config, fs::read_to_string(&config)? + "[core]\n\tlogAllRefUpdates = always\n")?)
}

pub(crate) fn check_name(name: &str) -> Result<(), Error> {
    let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    let valid = |part: &str| !matches!(part, "" | "." | "..") && part.bytes().all(plain);
    match name.split_once('/') {
        Some((owner, short)) if valid(owner) && valid(short) && !short.ends_with(".git") => Ok(()),
        _ => Err(Error::BadName(name.into())),
    }
}
