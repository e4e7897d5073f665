//! Going back to the state at start-up, so that tests can share one stand-in.

use std::{collections::HashMap, fs, io, sync::Arc, time::Instant};

use super::{BackendState, lock, snapshot::Snapshot};
use crate::{Error, Switches, git::Git, repository::Repository};

/// What a reset puts back. It empties everything else.
#[derive(Default)]
pub(super) struct ResetPoint {
    switches: Switches,
    /// By id.
    repositories: HashMap<u64, SavedRepository>,
}

struct SavedRepository {
    name: String,
    /// The lower-case names under which it is found, former ones included.
    keys: Vec<String>,
    git: Git,
    files: Snapshot,
}

impl BackendState {
    pub fn set_reset_point(&self) -> Result<(), Error> {
        let mut repositories = HashMap::new();
        for (key, repository) in lock(&self.repositories).iter() {
            let saved = match repositories.remove(&repository.id) {
                Some(saved) => saved,
                None => SavedRepository {
                    name: repository.name(),
                    keys: Vec::new(),
                    git: repository.git.clone(),
                    files: Snapshot::take(repository.git.dir())?,
                },
            };
            repositories.entry(repository.id).or_insert(saved).keys.push(key.clone());
        }
        let switches = lock(&self.switches).clone();
        *lock(&self.reset_point) = ResetPoint { switches, repositories };
        Ok(())
    }

    /// Blocks until the requests that are doing their work have finished, and then resets.
    pub fn reset(&self) -> Result<(), Error> {
        let mut last_reset = self.last_reset.blocking_write();
        let point = lock(&self.reset_point);
        point.repositories.values().try_for_each(|saved| saved.files.check_objects())?;
        self.restore_repositories(&point.repositories)?;
        *lock(&self.switches) = point.switches.clone();
        lock(&self.faults).clear();
        *lock(&self.log) = Default::default();
        *lock(&self.quotas) = Default::default();
        *lock(&self.sign_in) = Default::default();
        lock(&self.installations).clear();
        lock(&self.registrations).clear();
        lock(&self.memberships).clear();
        lock(&self.tokens).clear();
        self.add_first_token();
        *last_reset = Instant::now();
        Ok(())
    }

    fn restore_repositories(&self, saved: &HashMap<u64, SavedRepository>) -> io::Result<()> {
        let mut repositories = lock(&self.repositories);
        for added in repositories.values().filter(|it| !saved.contains_key(&it.id)) {
            // A renamed repository comes up once for each of its names.
            if added.git.dir().exists() {
                fs::remove_dir_all(added.git.dir())?;
            }
        }
        saved.values().try_for_each(|saved| saved.files.restore())?;
        repositories.clear();
        for (id, SavedRepository { name, keys, git, .. }) in saved {
            let fresh = Arc::new(Repository::new(*id, name, git.clone()));
            repositories.extend(keys.iter().map(|key| (key.clone(), fresh.clone())));
        }
        Ok(())
    }
}
