//! Reading a tree's files once each, within a bound on all the work that they cause.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, HashMap},
    rc::Rc,
};

use super::UnreadableFile;
use crate::{
    Line,
    signs::Tree,
    workflow::yaml::{self, Node},
};

/// Above the size of an action's bundled JavaScript. Each parser has a lower bound of its own.
const MAX_FILE_SIZE: usize = 16 << 20;
const MAX_LINE_LENGTH: usize = 2000;
/// One step of work is a command, a word, a look-up in the tree, or `BYTES_PER_STEP` of text.
const MAX_STEPS: usize = 5_000_000;
const MAX_STEPS_PER_JOB: usize = 500_000;
const BYTES_PER_STEP: usize = 64;

/// A file as text, with `\n` as its line ending.
pub(super) struct Source {
    pub path: String,
    pub text: String,
    line_starts: Vec<usize>,
}

impl Source {
    fn new(path: &str, bytes: &[u8]) -> Self {
        let text =
            String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let breaks = memchr::memchr_iter(b'\n', text.as_bytes()).map(|index| index + 1);
        Self { path: path.to_owned(), line_starts: [0].into_iter().chain(breaks).collect(), text }
    }

    /// The number of the line that has this byte.
    pub fn line_at(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|&start| start <= offset)
    }

    /// A long line is cut between words, so that a secret in it can still be recognised and masked.
    pub fn line(&self, number: usize) -> Line {
        let start = self.line_starts.get(number.saturating_sub(1)).copied();
        let end = self.line_starts.get(number).copied().unwrap_or(self.text.len());
        let mut text = self.text[start.unwrap_or(end)..end].trim();
        if text.len() > MAX_LINE_LENGTH {
            let head = &text[..text.floor_char_boundary(MAX_LINE_LENGTH)];
            text = head.rsplit_once([' ', ',']).map_or("", |(words, _)| words);
        }
        Line { path: self.path.clone(), number: number as u64, text: text.to_owned() }
    }
}

/// The steps of work that have been spent.
#[derive(Default)]
pub(super) struct Budget {
    in_all: Cell<usize>,
    in_job: Cell<usize>,
}

impl Budget {
    /// Spends one step, and more for `bytes` of text. False once the budget is used up.
    pub fn spend(&self, bytes: usize) -> bool {
        if self.is_used_up() {
            return false;
        }
        for spent in [&self.in_all, &self.in_job] {
            spent.set(spent.get() + 1 + bytes / BYTES_PER_STEP);
        }
        !self.is_used_up()
    }

    fn is_used_up(&self) -> bool {
        self.in_all.get() > MAX_STEPS || self.in_job.get() > MAX_STEPS_PER_JOB
    }
}

/// What has been worked out from a text or a path, so that it is done once.
pub(super) struct Memo<T>(RefCell<HashMap<String, T>>);

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<T: Clone> Memo<T> {
    pub fn get(&self, key: &str, work_out: impl FnOnce() -> T) -> T {
        if let Some(known) = self.0.borrow().get(key) {
            return known.clone();
        }
        let value = work_out();
        self.0.borrow_mut().insert(key.to_owned(), value.clone());
        value
    }
}

pub(super) struct Files<'a> {
    pub tree: &'a dyn Tree,
    pub budget: Budget,
    pub parsed: super::reach::Parsed,
    sources: Memo<Option<Rc<Source>>>,
    documents: Memo<Option<Node>>,
    unreadable: RefCell<BTreeMap<String, String>>,
}

impl Drop for Files<'_> {
    fn drop(&mut self) {
        self.tree.spend(self.budget.in_all.get());
    }
}

impl<'a> Files<'a> {
    pub fn new(tree: &'a dyn Tree) -> Self {
        Self {
            tree,
            budget: Budget::default(),
            parsed: Default::default(),
            sources: Memo::default(),
            documents: Memo::default(),
            unreadable: RefCell::default(),
        }
    }

    pub fn source(&self, path: &str) -> Option<Rc<Source>> {
        self.budget.spend(0).then_some(())?;
        self.sources.get(path, || {
            let bytes = self.or_unreadable(path, self.tree.read(path)?)?;
            let fits = (bytes.len() <= MAX_FILE_SIZE).then_some(()).ok_or("is larger than 16 MiB");
            self.or_unreadable(path, fits)?;
            self.budget.spend(bytes.len());
            Some(Rc::new(Source::new(path, &bytes)))
        })
    }

    pub fn yaml(&self, path: &str) -> Option<Node> {
        self.budget.spend(0).then_some(())?;
        self.documents.get(path, || {
            let bytes = self.or_unreadable(path, self.tree.read(path)?)?;
            // Valid YAML that is no mapping has no jobs or steps, so it hides none.
            let document = self.or_unreadable(path, yaml::parse_document(&bytes))?;
            self.budget.spend(bytes.len());
            Some(document)
        })
    }

    /// Gives `work` the budget of one job. If that is not enough, `workflow` is unreadable.
    pub fn within_budget<T>(&self, workflow: &str, work: impl FnOnce() -> T) -> T {
        self.budget.in_job.set(0);
        let result = work();
        if self.budget.is_used_up() {
            self.mark_unreadable(workflow, "leads to more commands and files than can be followed");
        }
        result
    }

    /// `why` completes "It …". The first reason for a path is kept.
    pub fn mark_unreadable(&self, path: &str, why: impl Into<String>) {
        self.unreadable.borrow_mut().entry(path.to_owned()).or_insert_with(|| why.into());
    }

    pub fn or_unreadable<T>(&self, path: &str, read: Result<T, impl Into<String>>) -> Option<T> {
        read.map_err(|why| self.mark_unreadable(path, why)).ok()
    }

    pub fn unreadable(&self) -> Vec<UnreadableFile> {
        let unreadable = self.unreadable.borrow().clone();
        unreadable.into_iter().map(|(path, why)| UnreadableFile { path, why }).collect()
    }
}
