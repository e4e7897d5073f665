//! Follows a job's steps to the repository's files that they run.
//!
//! Nothing is executed. Every branch of a script counts as taken, and a value that is known only
//! when the job runs is kept as an unknown part of a text.

mod actions;
mod address;
mod command;
mod expand;
mod imports;
mod install;
mod interpreters;
mod just;
mod make;
mod makefile;
mod mentions;
mod npm;
mod options;
mod paths;
mod programs;
mod shell;
mod simple;
mod steps;
mod syntax;
mod utilities;
mod variables;
mod workspaces;

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    hash::{BuildHasher, Hash},
    rc::Rc,
    sync::Arc,
};

use globset::GlobMatcher;

use super::{
    context::Context,
    files::{Files, Memo, Source},
    jobs::Job,
    text::shown,
};
use crate::Line;
pub(super) use address::{below, extension, file_name};
use paths::Checkout;
use variables::Variables;

/// How many scripts, targets and actions may lead from a step to a file.
const MAX_CHAIN: usize = 64;
/// How many bytes of a command or a path a chain shows.
const MAX_NAME: usize = 256;

/// The parsers' results, which all jobs of a tree share.
#[derive(Default)]
pub(super) struct Parsed {
    programs: Memo<Result<Rc<brush_parser::ast::Program>, &'static str>>,
    makefiles: Memo<Option<Rc<makefile::Parts>>>,
    packages: Memo<Option<Rc<serde_json::Value>>>,
    members: Memo<Vec<workspaces::Package>>,
    mentions: Memo<Rc<[mentions::Mention]>>,
    globs: Memo<Option<GlobMatcher>>,
}

/// The last step of a chain that leads from a job to a file.
#[derive(Debug)]
pub(super) struct Link {
    /// A command, such as `npm run ship`, or a path.
    pub name: String,
    /// The line that names it.
    pub line: Arc<Line>,
    pub from: Option<Arc<Link>>,
}

impl Link {
    /// The whole chain, outermost first.
    pub fn chain(&self) -> Vec<&Link> {
        let mut chain = Vec::from_iter(std::iter::successors(Some(self), |it| it.from.as_deref()));
        chain.reverse();
        chain
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Runs,
    /// A manifest, a lock file or a package manager's settings.
    Installs,
}

#[derive(Clone, Debug)]
pub(super) struct Reached {
    pub role: Role,
    pub link: Arc<Link>,
    pub exists: bool,
    /// Set if the path is a pattern, which files that are added later may match too.
    pub pattern: Option<GlobMatcher>,
}

/// What a job runs on one event.
#[derive(Default)]
pub(super) struct Reach {
    pub files: BTreeMap<String, Reached>,
    /// The first command that builds or tests the whole project.
    pub project: Option<Arc<Link>>,
    /// The folders of the local actions that the job uses.
    pub actions: BTreeSet<String>,
    /// Whether the job has the agent's code at some point.
    pub has_head: bool,
}

pub(super) fn follow(job: &Job, start: &Context, files: &Files) -> Reach {
    let Some(source) = files.source(job.workflow()) else { return Reach::default() };
    let mut walk = Walk {
        files,
        reach: Reach::default(),
        checkouts: Vec::new(),
        has_fetched_head: false,
        exported: Variables::default(),
        place: Place::new(source, 1),
        link: None,
        active: Vec::new(),
        nesting: 0,
        done: HashSet::new(),
    };
    walk.job(job, start);
    walk.reach
}

/// A line of a file.
#[derive(Clone)]
struct Place {
    source: Rc<Source>,
    number: usize,
}

impl Place {
    fn new(source: Rc<Source>, number: usize) -> Self {
        Self { source, number }
    }
}

struct Walk<'a> {
    files: &'a Files<'a>,
    reach: Reach,
    checkouts: Vec<Checkout>,
    has_fetched_head: bool,
    /// What steps have written to `$GITHUB_ENV` and `$GITHUB_PATH`.
    exported: Variables,
    /// The line being read, and the chain that led to it.
    place: Place,
    link: Option<Arc<Link>>,
    /// The chain's names, each with its working directory.
    active: Vec<(String, String)>,
    /// How many lists of shell commands, or references to make variables, are open.
    nesting: usize,
    done: HashSet<u64>,
}

impl Walk<'_> {
    fn spend(&self, bytes: usize) -> bool {
        self.files.budget.spend(bytes)
    }

    fn next_link(&self, name: &str) -> Arc<Link> {
        let line = self.place.source.line(self.place.number);
        // The result keeps a copy of the whole chain for each file.
        self.spend(1024 + line.text.len() + self.active.len() * MAX_NAME);
        let name = &name[..name.floor_char_boundary(MAX_NAME)];
        Arc::new(Link { name: shown(name), line: Arc::new(line), from: self.link.clone() })
    }

    /// Runs `inside` with `name` added to the chain, unless that would close a cycle.
    fn enter(&mut self, name: &str, folder: &str, inside: impl FnOnce(&mut Self)) {
        let key = (name.to_owned(), folder.to_owned());
        if self.active.contains(&key) || !self.spend(0) {
            return;
        }
        if self.active.len() >= MAX_CHAIN {
            return self.cannot_read("is at the end of a chain of more than 64 scripts");
        }
        let outer = (self.place.clone(), self.link.clone());
        self.link = Some(self.next_link(name));
        self.active.push(key);
        inside(self);
        self.active.pop();
        (self.place, self.link) = outer;
    }

    /// False if the same work has been done for this job, with the same checkouts.
    fn is_new(&mut self, work: impl Hash) -> bool {
        let digest = self.done.hasher().hash_one((work, self.checkouts.len()));
        self.done.insert(digest)
    }

    /// Notes that `command` runs any source file, if the agent's code is in or below `folder`.
    fn runs_project(&mut self, folder: &str, command: &str) {
        if self.reach.project.is_none() && self.may_hold_head(folder) {
            self.reach.project = Some(self.next_link(command));
        }
    }

    /// Marks the file being read as unreadable. `why` completes "It …".
    fn cannot_read(&self, why: &str) {
        self.files.mark_unreadable(&self.place.source.path, why);
    }
}
