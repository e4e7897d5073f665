//! Finds a commit's exposure, and keeps it for other commits in which the same files are the same.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use sha2::{Digest, Sha256};

use super::trees::{Answers, CommitTree, Recording, kind_of};
use crate::{
    Entry, Exposure,
    signs::{
        FileKind,
        ci::{self, Scope},
    },
    text::extension,
    workflow::folders,
};

/// The most memory for all kept exposures and their questions together.
const MAX_KEPT_BYTES: usize = 32 << 20;
/// How many kept exposures of the same workflows are tried for one commit.
const MAX_CANDIDATES: usize = 4;
/// The most scripts that are fetched ahead of need: beside each missing file, and in a whole tree.
const MAX_NEIGHBOURS: usize = 64;
const MAX_SCRIPTS: usize = 300;
/// The most folders that are searched for those scripts.
const MAX_FOLDERS: usize = 1_000;

/// A digest of the scope, and the folders such as `.github`.
type Key = ([u8; 32], [Option<Entry>; folders::ALL.len()]);

struct Known {
    key: Key,
    answers: Answers,
    exposure: Arc<Exposure>,
    bytes: usize,
}

/// Exposures, most recently found first. One is used again only where the object ids of all that
/// it read are the same, so repositories can share the list.
#[derive(Clone, Default)]
pub(crate) struct Exposures(Arc<Mutex<VecDeque<Arc<Known>>>>);

/// What was read of the commits that wait for the next request. Another commit with the same
/// workflows is likely to read the same paths, so it waits too, instead of parsing them in vain.
#[derive(Default)]
pub(super) struct Waiting(HashMap<Key, Answers>);

impl Exposures {
    /// `None` if objects must be fetched first.
    pub(super) fn of(
        &self,
        tree: CommitTree,
        scope: Scope,
        waiting: &mut Waiting,
    ) -> Option<Arc<Exposure>> {
        let files = tree.files;
        let key = (digest(scope), files.attempt(|| folders::ALL.map(|it| tree.entry(it.top())))?);
        let same_key = Vec::from_iter(self.lock().iter().filter(|it| it.key == key).cloned());
        for known in same_key.iter().take(MAX_CANDIDATES) {
            if files.attempt(|| known.answers.hold_in(tree))? {
                return Some(known.exposure.clone());
            }
        }
        if let Some(answers) = waiting.0.get(&key) {
            prefetch(tree, answers);
            return None;
        }
        let recording = Recording { tree, answers: Default::default() };
        let found = files.attempt(|| ci::exposure(&recording, scope));
        let answers = recording.answers.into_inner();
        let Some(exposure) = found.map(Arc::new) else {
            prefetch(tree, &answers);
            waiting.0.insert(key, answers);
            return None;
        };
        // The lines and indexes that its JSON leaves out take a few times as much again.
        let bytes =
            1024 + answers.bytes() + 8 * serde_json::to_vec(&*exposure).map_or(0, |it| it.len());
        files.store(|store| store.count_decoded(bytes as u64));
        // A result that rests on a failed or abandoned read says nothing about another push.
        if files.is_intact() {
            self.keep(Known { key, answers, exposure: exposure.clone(), bytes });
        }
        Some(exposure)
    }

    fn keep(&self, known: Known) {
        let (mut all, mut room) = (self.lock(), MAX_KEPT_BYTES);
        all.push_front(Arc::new(known));
        all.retain(|known| room.checked_sub(known.bytes).map(|left| room = left).is_some());
    }

    fn lock(&self) -> MutexGuard<'_, VecDeque<Arc<Known>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn digest(Scope { forge, policy, default_branch }: Scope) -> [u8; 32] {
    let all = (forge, default_branch, policy.branches(), policy.protected(), policy.ci.written());
    Sha256::digest(format!("{all:?}")).into()
}

/// Once the workflows are read and name scripts, adds the files that those scripts are likely to
/// name to the same request. Otherwise each link of a chain would take a request of its own.
fn prefetch(tree: CommitTree, answers: &Answers) {
    let is_missing =
        |entry: &Entry| kind_of(*entry) == FileKind::File && !tree.files.has_blob(entry.id);
    let reads =
        answers.reads.keys().filter_map(|path| Some((path, tree.entry(path).filter(is_missing)?)));
    let missing = reads.map(|(path, entry)| {
        tree.files.prefetch(entry.id);
        path.rsplit_once('/').unwrap_or(("", path))
    });
    let scripts = Vec::from_iter(
        missing.filter(|(folder, _)| folders::ALL.iter().all(|it| it.path != *folder)),
    );
    for (folder, name) in scripts.iter().take(MAX_SCRIPTS) {
        let entries = tree.entry(folder).and_then(|it| tree.open(it)).unwrap_or_default();
        let alike = entries.iter().filter(|(other, _)| extension(other) == extension(name));
        let alike = alike.map(|(_, entry)| entry).filter(|it| is_missing(it));
        alike.take(MAX_NEIGHBOURS).for_each(|entry| tree.files.prefetch(entry.id));
    }
    if !scripts.is_empty() {
        common_scripts(tree).iter().for_each(|entry| tree.files.prefetch(entry.id));
    }
}

/// The files that CI commonly runs by name, from the top folder downwards.
fn common_scripts(tree: CommitTree) -> Vec<Entry> {
    let (mut pending, mut scripts) = (VecDeque::from_iter(tree.entry("")), Vec::new());
    for _ in 0..MAX_FOLDERS {
        let Some(folder) = pending.pop_front().and_then(|it| tree.open(it)) else { break };
        for (name, entry) in folder.iter() {
            let is_script = matches!(extension(name), "sh" | "bash" | "mk")
                || ["Makefile", "justfile", "package.json", "action.yml", "action.yaml"]
                    .contains(&name.as_str());
            match kind_of(*entry) {
                FileKind::Folder if pending.len() < MAX_FOLDERS => pending.push_back(*entry),
                FileKind::File if is_script && scripts.len() < MAX_SCRIPTS => scripts.push(*entry),
                _ => {}
            }
        }
    }
    scripts
}
