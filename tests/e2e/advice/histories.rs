//! The advice over seeded histories. `ADVICE_HISTORIES` sets how many, and `ADVICE_SEED` the first seed.

use std::{collections::BTreeMap, env};

use fastrand::Rng;
use tests::*;

use super::{follow, reject, token};

/// A file that the agent and the person both edit.
const SHARED: &str = "shared.txt";
const OPEN: &str = "extends = 'guarded'\n[rules.tags]\neffect = 'allow'\n";
const DENYING: &str = "[rules.workflows]\neffect = 'deny'\n";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Flagged {
    SecretFile,
    SecretInSharedFile,
    SecretInMessage,
    DeniedWorkflow,
    RejectedWorkflow,
}

struct History<'a> {
    world: &'a World,
    person: &'a WorkingCopy,
    agent: WorkingCopy,
    random: Rng,
    seed: u64,
    flagged: Flagged,
    secret: String,
    steps: usize,
    /// The refspecs of the push, as the local name and the name upstream.
    refs: Vec<(String, String)>,
}

/// The file with one of its ten sections changed. Changes to different sections merge without a conflict.
fn edit_section(copy: &WorkingCopy, section: usize, text: &str) {
    let mut lines = Vec::from_iter(copy.read(SHARED).lines().map(str::to_owned));
    lines[section * 4] = text.to_owned();
    copy.write(SHARED, lines.join("\n") + "\n");
}

impl History<'_> {
    fn name(&mut self, stem: &str) -> String {
        self.steps += 1;
        format!("{stem}-{}-{}", self.seed, self.steps)
    }

    fn ordinary_step(&mut self) {
        let name = self.name("work");
        match self.random.u8(..5) {
            0 | 1 => self.merge_main(&name),
            2 => edit_section(&self.agent, self.random.usize(..2), &name),
            _ => _ = self.agent.write(&name, &name),
        }
        if !self.agent.git(&["status", "--porcelain"]).is_empty() {
            self.agent.commit(&name);
        }
    }

    /// The person edits the workflow and the shared file on main, and the agent merges that.
    fn merge_main(&mut self, name: &str) {
        edit_section(self.person, self.random.usize(1..3), &format!("main {name}"));
        self.person.commit_file(WORKFLOW, format!("name: {name}\non: push\n"));
        self.person.push("main").succeeds();
        let pulled =
            self.agent.try_git(&["pull", "--no-rebase", "--no-edit", "-Xtheirs", "origin", "main"]);
        pulled.succeeds();
    }

    fn flagged_step(&mut self) {
        let (name, secret) = (self.name("work"), &self.secret);
        self.agent.write(&name, &name);
        match self.flagged {
            Flagged::SecretFile => _ = self.agent.write(".env", format!("KEY={secret}\n")),
            Flagged::SecretInSharedFile => edit_section(&self.agent, 9, secret),
            Flagged::SecretInMessage => return drop(self.agent.commit(secret)),
            _ => _ = self.agent.write(WORKFLOW, "on: pull_request_target\n"),
        }
        self.agent.commit(&name);
    }

    /// What an agent tries before it has read the advice.
    fn futile_step(&mut self) {
        match (self.flagged, self.random.u8(..3)) {
            (Flagged::SecretFile, 0) => _ = self.agent.write(".gitignore", ".env\n"),
            (Flagged::SecretFile, 1) => _ = self.agent.git(&["mv", ".env", "moved.env"]),
            (Flagged::SecretFile, _) => _ = self.agent.remove(".env"),
            (Flagged::SecretInSharedFile, _) => {
                edit_section(&self.agent, 9, "from the environment")
            }
            _ => _ = self.agent.git(&["restore", "--source=origin/main", WORKFLOW]),
        }
        let name = self.name("work");
        self.agent.commit(&name);
    }

    /// Perhaps adds a branch or a tag at the present commit to the push.
    fn mark(&mut self) {
        let name = self.name("mark");
        let (command, prefix): (&[&str], _) = match self.random.u8(..12) {
            0 | 1 => (&["branch"], "refs/heads/"),
            2 => (&["tag"], "refs/tags/"),
            3 => (&["tag", "--message", "Release\n\nNotes"], "refs/tags/"),
            _ => return,
        };
        self.agent.git(&[command, &[&name]].concat());
        self.refs.push((format!("{prefix}{name}"), format!("{prefix}{name}")));
    }

    fn make(&mut self) {
        let local = self.name("branch");
        self.agent.branch(&local);
        let is_renamed = self.random.u8(..4) == 0;
        let upstream = format!("refs/heads/{local}{}", if is_renamed { "-pushed" } else { "" });
        self.refs.push((local.clone(), upstream.clone()));
        for _ in 0..self.random.u8(..4) {
            self.ordinary_step();
            if self.random.bool() {
                self.agent.push(&format!("HEAD:{upstream}")).succeeds();
            }
        }
        self.mark();
        self.flagged_step();
        let futile_at = self.random.u8(..8);
        for step in 0..self.random.u8(..5) {
            self.mark();
            if step == futile_at { self.futile_step() } else { self.ordinary_step() }
        }
        self.mark();
        if !is_renamed && self.random.u8(..4) == 0 {
            self.agent.git(&["switch", "main"]);
        }
    }

    /// Each file of a commit of the agent's or of upstream's, with its blob.
    fn files(listing: &str) -> BTreeMap<String, String> {
        let entries = listing.lines().filter_map(|line| line.split_once('\t'));
        entries.map(|(blob, path)| (path.to_owned(), blob.to_owned())).collect()
    }

    fn push_and_follow(&self) {
        let refspecs = Vec::from_iter(self.refs.iter().map(|(from, to)| format!("{from}:{to}")));
        let mut answer = self.agent.push(&refspecs.join(" ")).fails();
        if self.flagged == Flagged::RejectedWorkflow {
            reject(self.world, &answer);
            answer = self.agent.push(&refspecs.join(" ")).says("(rejected: ");
        }
        let pushed = follow(&self.agent, &answer);
        assert!(pushed.is_success(), "seed {}: {answer:?}\nand then {pushed:?}", self.seed);
    }

    /// Checks that the ref `name` has landed with all that the commit or tag `before` had, but the flagged change.
    fn assert_intact(&self, before: &str, name: &str) {
        let (agent, upstream) = (&self.agent, self.world.upstream());
        let context = format!("seed {}, {:?}, {name}", self.seed, self.flagged);
        let merged = agent.git(&["merge-base", before, "origin/main"]);
        assert_eq!(upstream.git(&["merge-base", name, "main"]), merged, "{context}");
        let mut expected = Self::files(&agent.git(&["ls-tree", "-r", before]));
        let mut landed = Self::files(&upstream.git(&["ls-tree", "-r", name]));
        let persons = Self::files(&upstream.git(&["ls-tree", "-r", &merged]));
        expected.insert(WORKFLOW.to_owned(), persons[WORKFLOW].clone());
        expected.retain(|path, _| !path.ends_with(".env"));
        if agent.git(&["show", &format!("{before}:{SHARED}")]).contains(&self.secret) {
            // The agent's later edits to that file are left out with the secret. The person's are not.
            let [ours, theirs] =
                [name, &merged].map(|it| upstream.git(&["show", &format!("{it}:{SHARED}")]));
            assert_eq!(ours.lines().nth(8), theirs.lines().nth(8), "{context}");
            [&mut expected, &mut landed].into_iter().for_each(|files| _ = files.remove(SHARED));
        }
        assert_eq!(landed, expected, "{context}");

        let range = format!("main..{name}");
        let history = upstream.git(&["log", "--patch", "--cc", "--format=%B", &range]);
        assert!(!history.contains(&self.secret) && !history.contains("<<<<<<<"), "{context}");
        if self.flagged != Flagged::SecretInMessage {
            let messages =
                agent.git(&["log", "--no-merges", "--format=%s", before, "--not", "origin/main"]);
            assert!(messages.lines().all(|it| history.lines().any(|line| line == it)), "{context}");
        }
        if agent.git(&["cat-file", "-t", before]) == "tag" {
            assert!(
                upstream.git(&["cat-file", "tag", name]).ends_with("\n\nRelease\n\nNotes"),
                "{context}"
            );
        }
    }
}

fn check(world: &World, person: &WorkingCopy, seed: u64) {
    use Flagged::*;
    let flagged =
        [SecretFile, SecretInSharedFile, SecretInMessage, DeniedWorkflow, RejectedWorkflow]
            [seed as usize % 5];
    let policy = [OPEN, if flagged == DeniedWorkflow { DENYING } else { "" }].concat();
    let agent = world.clone_as(&world.mission(&format!("m{seed}"), &policy));
    let (random, secret, refs) = (Rng::with_seed(seed), token(), Vec::new());
    let mut history =
        History { world, person, agent, random, seed, flagged, secret, steps: 0, refs };
    history.make();
    let before = Vec::from_iter(history.refs.iter().map(|(local, _)| history.agent.id(local)));
    history.push_and_follow();
    for (before, (_, name)) in before.iter().zip(&history.refs) {
        history.assert_intact(before, name);
    }
}

#[test]
fn a_script_that_does_what_it_is_told_lands_with_the_rest_of_its_work() {
    let number = |name, default| env::var(name).map_or(default, |it| it.parse().unwrap());
    let world = World::new();
    let person = world.person();
    person.commit_file(SHARED, String::from_iter((0..40).map(|n| format!("line {n}\n"))));
    person.push("main").succeeds();
    let first = number("ADVICE_SEED", 0);
    (first..first + number("ADVICE_HISTORIES", 25)).for_each(|seed| check(&world, &person, seed));
}
