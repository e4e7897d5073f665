//! Fetches the history that queries about ancestors ask for, in few requests. One fetch serves many queries.

use std::collections::BTreeSet;

use super::{GUESS_BYTES, Graph, Node};
use crate::{
    error::{Error, Result},
    store::Store,
};

/// After this many fetches for one set of queries, the next fetch is for all history.
const ROUNDS: usize = 8;

/// Once so few guesses are left, each is tried before more history is fetched. History can be all of the
/// repository, as when one side is a project that was merged in as a subtree.
const FEW_GUESSES: usize = 4;

/// The history that a query needs: what `wants` reach and `have` does not.
pub(super) struct HistoryRequest {
    pub wants: Vec<Node>,
    pub have: Node,
    /// A commit that probably reaches all of `wants`. If so, a fetch with this commit as its `have`
    /// comes back empty, which proves it.
    pub likely_have: Node,
}

/// The `wants` and the `likely_have` of a request.
type Guess = (Vec<Node>, Node);

impl HistoryRequest {
    fn guess(&self) -> Guess {
        (self.wants.clone(), self.likely_have)
    }
}

/// A guess that has not been `tried`, if the requests have few.
fn next_guess(requests: &[HistoryRequest], tried: &BTreeSet<Guess>) -> Option<Guess> {
    let guesses = BTreeSet::from_iter(requests.iter().map(HistoryRequest::guess));
    let are_few = guesses.len() <= FEW_GUESSES && tried.len() <= ROUNDS;
    guesses.difference(tried).next().filter(|_| are_few).cloned()
}

fn contradiction() -> Error {
    Error::unavailable("upstream's answers about its history do not add up")
}

impl Graph {
    /// Calls `queries` until that returns an answer, and between calls fetches the history that was
    /// requested. Small fetches that would prove the likely answer are tried first.
    pub fn fetch_until_answered<T>(
        &mut self,
        store: &mut Store,
        mut queries: impl FnMut(&mut Self) -> Result<Option<T>>,
    ) -> Result<T> {
        let (mut round, mut tried) = (0, BTreeSet::new());
        while round <= ROUNDS + 1 {
            self.search.requests.clear();
            if let Some(answer) = queries(self)? {
                return Ok(answer);
            }
            let mut requests = std::mem::take(&mut self.search.requests);
            if round == 0 {
                round = 1;
                if let Some(guess) = self.fetch_with_likely_have(store, &requests)? {
                    tried.insert(guess);
                    continue;
                }
            } else if let Some(guess) = next_guess(&requests, &tried) {
                self.try_guess(store, &guess)?;
                tried.insert(guess);
                continue;
            }
            if round == 1 {
                self.postpone_oldest(&mut requests);
            }
            self.fetch_requested(store, &requests, round)?;
            round += 1;
        }
        Err(contradiction())
    }

    /// Like `fetch_until_answered`, for queries whose likely answer a fetch has already failed to prove.
    pub(super) fn fetch_without_guesses<T>(
        &mut self,
        store: &mut Store,
        mut queries: impl FnMut(&mut Self) -> Result<Option<T>>,
    ) -> Result<T> {
        for round in 1..=ROUNDS + 1 {
            self.search.requests.clear();
            if let Some(answer) = queries(self)? {
                return Ok(answer);
            }
            let requests = std::mem::take(&mut self.search.requests);
            self.fetch_requested(store, &requests, round)?;
        }
        Err(contradiction())
    }

    /// Fetches for all requests with the `likely_have` of the last one, and returns that request's guess.
    /// Fetches nothing if the requests have many different `likely_have`s.
    fn fetch_with_likely_have(
        &mut self,
        store: &mut Store,
        requests: &[HistoryRequest],
    ) -> Result<Option<Guess>> {
        let likely = BTreeSet::from_iter(requests.iter().map(|request| request.likely_have));
        let Some(last) = requests.last().filter(|_| likely.len() <= FEW_GUESSES) else {
            return Ok(None);
        };
        let wants = requests.iter().flat_map(|request| &request.wants).copied();
        self.fetch_wanted(store, wants, last.likely_have)?;
        Ok(Some(last.guess()))
    }

    /// Makes the fetch that would prove the guess, and gives it up if it grows large.
    fn try_guess(&mut self, store: &mut Store, (wants, have): &Guess) -> Result<()> {
        let fetch = |store: &mut Store| self.fetch_wanted(store, wants.iter().copied(), *have);
        store.try_with_fetch_limit(GUESS_BYTES, fetch).map(drop)
    }

    /// Takes out the requests with the oldest quarter of the `have`s. One fetch serves all the others, and goes back
    /// to the oldest `have` among them. The oldest of all are the likeliest to be of an unrelated history, and
    /// once few requests are left, their guesses are tried.
    fn postpone_oldest(&self, requests: &mut Vec<HistoryRequest>) {
        let time = |request: &HistoryRequest| self.vertices[request.have].time;
        let times = Vec::from_iter(BTreeSet::from_iter(requests.iter().map(time)));
        if let Some(&from) = times.get(times.len() / 4) {
            requests.retain(|request| time(request) >= from);
        }
    }

    /// Fetches back to the oldest `have` of the requests, which satisfies at least one of them. From round `ROUNDS`
    /// on, fetches all history.
    fn fetch_requested(
        &mut self,
        store: &mut Store,
        requests: &[HistoryRequest],
        round: usize,
    ) -> Result<()> {
        let wants = requests.iter().flat_map(|request| &request.wants).copied();
        let haves = requests.iter().map(|request| request.have);
        match haves.min_by_key(|&have| self.vertices[have].time).filter(|_| round < ROUNDS) {
            Some(oldest) => self.fetch_wanted(store, wants, oldest),
            None => {
                let nodes = 0..self.vertices.len();
                let unknown = Vec::from_iter(nodes.filter(|&it| self.vertices[it].parents_unknown));
                let nothing = self.tip_set([]);
                self.fetch_wanted(store, wants.chain(unknown), nothing)
            }
        }
    }

    /// Like `fetch`, but `wants` may repeat a commit, include `have`, or be empty.
    fn fetch_wanted(
        &mut self,
        store: &mut Store,
        wants: impl Iterator<Item = Node>,
        have: Node,
    ) -> Result<()> {
        let wants = Vec::from_iter(BTreeSet::from_iter(wants.filter(|&want| want != have)));
        if wants.is_empty() { Ok(()) } else { self.fetch(store, &wants, have) }
    }
}
