//! A gateway and a stand-in, and the ways from a local repository to its upstream.

use std::{cell::Cell, env, process::Command};

use tests::World;

use crate::{
    race::Race,
    repository::{Change, MAIN, Repository},
};

pub const GUARDED: &str = "extends = \"guarded\"\n";
pub const LARGE_ALLOWED: &str = "extends = \"guarded\"\n[rules.large-push]\neffect = \"allow\"\n";
pub const WORK: &str = "refs/heads/work";

pub struct Rig {
    pub world: World,
    policy_file: String,
    names: Cell<usize>,
}

/// A local repository, its upstream, and the URL by which the one reaches the other.
pub struct Route {
    pub local: Repository,
    pub upstream: Repository,
    pub name: String,
    pub url: String,
}

impl Rig {
    pub fn new(policy: &str) -> Self {
        Self::in_world(World::new(), policy)
    }

    pub fn in_world(world: World, policy: &str) -> Self {
        let policy_file = world.sandbox.write("policy.toml", policy);
        Self { world, policy_file, names: Cell::new(0) }
    }

    pub fn seed(&self, commits: usize, files: usize) -> Repository {
        Repository::generate(&self.world.sandbox, commits, files)
    }

    /// The history of `HEAD` in the clone that `variable` names, or else `generated`. With a word that says which.
    pub fn history(
        &self,
        variable: &str,
        generated: impl FnOnce() -> Repository,
    ) -> (Repository, &'static str) {
        match env::var(variable) {
            Ok(clone) => (Repository::fetch(&self.world.sandbox, &clone), "real"),
            Err(_) => (generated(), "generated"),
        }
    }

    /// The reviewed way against the direct one. `prepare` gives a side's commands.
    pub fn race(&self, rounds: usize, prepare: impl FnMut(usize) -> Vec<Command>) -> Race {
        Race::against_direct(&self.world, &self.world, rounds, prepare)
    }

    /// A word that this rig has not used.
    pub fn fresh_name(&self) -> String {
        format!("n{}", self.names.replace(self.names.get() + 1))
    }

    /// Copies of `seed`, joined without the gateway.
    pub fn direct(&self, seed: &Repository) -> Route {
        let (github, name) = (&self.world.github, format!("bench/{}", self.fresh_name()));
        let folder = github.create_repository(&name, "main").expect("the name is valid and free");
        let url = github.remote(&name, &github.token());
        Route { local: seed.copy(), upstream: seed.copy_into(folder), name, url }
    }

    /// Copies of `seed`, joined through the gateway by a mission of their own.
    pub fn reviewed(&self, seed: &Repository) -> Route {
        let route = self.direct(seed);
        Route { url: self.mission_url(&route), ..route }
    }

    /// The URL by which a new mission reaches the route's upstream.
    pub fn mission_url(&self, route: &Route) -> String {
        let args = ["--repo", &route.name, "--policy", &self.policy_file];
        self.world.mission_with(&self.fresh_name(), &args).remote_for(&route.name)
    }

    /// The reviewed route, then the direct one.
    pub fn both(&self, seed: &Repository) -> [Route; 2] {
        [self.reviewed(seed), self.direct(seed)]
    }
}

impl Route {
    pub fn push(&self, refspec: &str) -> Command {
        self.local.command(&["push", &self.url, refspec])
    }

    /// Adds commits to `branch`, which starts at `main`, and gives the command that pushes it.
    pub fn advance(&self, branch: &str, count: usize, change: Change) -> Command {
        let exists = !self.local.git(&["for-each-ref", branch]).is_empty();
        self.local.add(branch, if exists { branch } else { MAIN }, count, change);
        self.push(branch)
    }

    pub fn one_commit(&self, branch: &str) -> Command {
        self.advance(branch, 1, Change::Sources(1))
    }

    /// Somebody else's commit on `main`, which the local repository does not have.
    pub fn move_main(&self) {
        self.upstream.add(MAIN, MAIN, 1, Change::Sources(2));
    }
}
