//! The state of the running stand-in: repositories, tokens, switches, faults and the request log.

mod reset;
mod snapshot;

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Instant,
};

use crate::{
    Error, Membership, Permissions, Switches,
    access::Token,
    faults::Faults,
    git::Git,
    log::Log,
    quota::Quotas,
    repository::{self, Repository},
    rest::{app::Installation, registration::Registration},
    sign_in::SignIn,
};

/// Locks `mutex`, ignoring poisoning. No code in this crate leaves locked data half updated.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) struct BackendState {
    pub url: String,
    /// The token that may do everything.
    pub token: String,
    pub switches: Mutex<Switches>,
    pub faults: Mutex<Faults>,
    pub log: Mutex<Log>,
    pub quotas: Mutex<Quotas>,
    pub tokens: Mutex<HashMap<String, Token>>,
    pub installations: Mutex<Vec<Installation>>,
    /// The Apps that were made from a manifest. Lock it before `installations` and `sign_in`.
    pub registrations: Mutex<Vec<Registration>>,
    /// By lower-case `ORGANIZATION/TEAM/LOGIN`.
    pub memberships: Mutex<HashMap<String, Membership>>,
    pub sign_in: Mutex<SignIn>,
    /// When the last reset ended. A request holds it for reading while its work is done.
    pub last_reset: tokio::sync::RwLock<Instant>,
    /// How much the control API has seeded since then. A control request holds it throughout.
    pub seeded_bytes: Mutex<usize>,
    reset_point: Mutex<reset::ResetPoint>,
    git: Git,
    /// By lower-case name, former names included.
    repositories: Mutex<HashMap<String, Arc<Repository>>>,
}

impl BackendState {
    /// Serves the repositories at `root/OWNER/NAME.git`.
    pub fn open(root: &Path, program: &Path, url: String, token: String) -> Result<Self, Error> {
        fs::create_dir_all(root)?;
        let state = Self {
            url,
            token,
            switches: Default::default(),
            faults: Default::default(),
            log: Default::default(),
            quotas: Default::default(),
            tokens: Default::default(),
            installations: Default::default(),
            registrations: Default::default(),
            memberships: Default::default(),
            sign_in: Default::default(),
            last_reset: Instant::now().into(),
            seeded_bytes: Default::default(),
            reset_point: Default::default(),
            git: Git::new(program, &root.canonicalize()?),
            repositories: Default::default(),
        };
        state.add_first_token();
        for owner in fs::read_dir(root)? {
            let owner = owner?;
            for folder in fs::read_dir(owner.path()).into_iter().flatten() {
                let path =
                    format!("{}/{}", owner.file_name().display(), folder?.file_name().display());
                if let Some(name) = path.strip_suffix(".git") {
                    state.register(name);
                }
            }
        }
        Ok(state)
    }

    pub fn add_token(&self, token: Token) -> String {
        let value = token.value.clone();
        lock(&self.tokens).insert(value.clone(), token);
        value
    }

    pub fn usable_token(&self, value: &str) -> Option<Token> {
        lock(&self.tokens).get(value).filter(|token| token.is_usable()).cloned()
    }

    /// Adds a repository. `fill` creates its folder, which is removed again if `fill` fails.
    pub fn add_repository(
        &self,
        name: &str,
        fill: impl FnOnce(&Git) -> Result<(), Error>,
    ) -> Result<PathBuf, Error> {
        self.check_free(name)?;
        let git = self.git_for(name);
        if git.dir().exists() {
            return Err(Error::Exists(name.into()));
        }
        fill(&git).inspect_err(|_| drop(fs::remove_dir_all(git.dir())))?;
        self.register(name);
        Ok(git.dir().into())
    }

    pub fn rename_repository(&self, from: &str, to: &str) -> Result<(), Error> {
        let repository = self.repository(from)?;
        self.check_free(to)?;
        repository.rename(to);
        lock(&self.repositories).insert(to.to_lowercase(), repository);
        Ok(())
    }

    /// Finds a repository by its name or a former one, in any letter case.
    pub fn repository(&self, name: &str) -> Result<Arc<Repository>, Error> {
        lock(&self.repositories)
            .get(&name.to_lowercase())
            .cloned()
            .ok_or_else(|| Error::NoRepository(name.into()))
    }

    pub fn repository_by_id(&self, id: &str) -> Option<Arc<Repository>> {
        lock(&self.repositories)
            .values()
            .find(|repository| id.parse() == Ok(repository.id))
            .cloned()
    }

    /// The repositories of any owner that are, or were, called `short_name`.
    pub fn repositories_named(&self, short_name: &str) -> Vec<Arc<Repository>> {
        let ending = format!("/{}", short_name.to_lowercase());
        lock(&self.repositories)
            .iter()
            .filter(|(name, _)| name.ends_with(&ending))
            .map(|(_, found)| found.clone())
            .collect()
    }

    /// Whether `permissions` cover `repository`, under its current name or a former one. The REST
    /// API knows no wiki, so none is visible.
    pub fn is_visible(&self, repository: &Repository, permissions: &Permissions) -> bool {
        let is_it =
            |name: &String| self.repository(name).is_ok_and(|named| named.id == repository.id);
        repository.wiki_of().is_none()
            && permissions.repositories.as_ref().is_none_or(|names| names.iter().any(is_it))
    }

    /// Like `is_visible`, but git also serves the wiki of a visible repository.
    pub fn is_visible_to_git(&self, repository: &Repository, permissions: &Permissions) -> bool {
        match repository.wiki_of().map(|name| self.repository(&name)) {
            Some(Ok(parent)) => self.is_visible(&parent, permissions),
            Some(Err(_)) => permissions.repositories.is_none(),
            None => self.is_visible(repository, permissions),
        }
    }

    fn add_first_token(&self) {
        self.add_token(Token::personal(self.token.clone(), "operator", Permissions::all()));
    }

    fn check_free(&self, name: &str) -> Result<(), Error> {
        repository::check_name(name)?;
        if self.repository(name).is_ok() { Err(Error::Exists(name.into())) } else { Ok(()) }
    }

    fn git_for(&self, name: &str) -> Git {
        self.git.at(&self.git.dir().join(format!("{name}.git")))
    }

    fn register(&self, name: &str) {
        let mut repositories = lock(&self.repositories);
        let id = 1000 + repositories.len() as u64;
        repositories
            .insert(name.to_lowercase(), Arc::new(Repository::new(id, name, self.git_for(name))));
    }
}
