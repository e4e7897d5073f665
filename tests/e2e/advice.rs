//! An agent gets out of a refusal by doing only what the `remote:` lines say.

mod histories;

use tests::*;

const RISKY: &str = "on: pull_request_target\n";

fn token() -> String {
    "ghp_".chars().chain(std::iter::repeat_with(fastrand::alphanumeric).take(36)).collect()
}

fn start(policy: &str) -> (World, WorkingCopy) {
    let world = World::new();
    let agent = world.clone_as(&world.mission("m", policy));
    agent.branch("fix");
    (world, agent)
}

/// The commands in the `remote:` lines: each starts a line, or follows a colon.
fn commands(answer: &Output) -> Vec<String> {
    let lines = answer.stderr.lines().filter_map(|line| line.strip_prefix("remote:"));
    let command = |line: &str| match line.starts_with("git ") {
        true => Some(line.to_owned()),
        false => line.split_once(": git ").map(|(_, rest)| format!("git {rest}")),
    };
    lines.map(str::trim).filter_map(command).collect()
}

/// Runs the printed commands up to the first push, and returns the answer to that push.
#[track_caller]
pub(crate) fn follow(agent: &WorkingCopy, answer: &Output) -> Output {
    for command in commands(answer) {
        let output = agent.shell(&command);
        if command.contains("git push ") {
            return output;
        }
        assert!(output.is_success(), "{output:?}\nafter {answer:?}");
    }
    panic!("no push was advised: {answer:?}")
}

/// Rejects the push that `held` is the answer to.
fn reject(world: &World, held: &Output) {
    world.cli(&["push", "reject", &held.push_id(), "--reason", "Leave that alone."]).succeeds();
}

#[test]
fn a_rejected_change_below_the_tip_is_named_and_taken_out() {
    let (world, agent) = start("guarded");
    let flagged = agent.write("a", "a").commit_file(WORKFLOW, RISKY);
    agent.commit_file("b", "b");
    reject(&world, &agent.push("fix").says(&format!("commit {}", &flagged[..10])));
    let rejected = agent.push("fix").says("(rejected: ");
    agent.git(&["restore", "--source=main", WORKFLOW]);
    follow(&agent, &rejected).succeeds();
    assert_eq!(world.upstream().git(&["diff", "--name-only", "main", "fix"]), "a\nb");
}

#[test]
fn a_hold_for_a_change_that_was_undone_shows_how_to_drop_it() {
    let (world, agent) = start("guarded");
    agent.commit_file(WORKFLOW, RISKY);
    agent.git(&["restore", "--source=main", WORKFLOW]);
    agent.commit_file("a", "a");
    follow(&agent, &agent.push("fix").says("(held: ")).succeeds();
    assert_eq!(world.upstream().git(&["log", "--format=", "--name-only", "main..fix"]), "a");
}

#[test]
fn the_same_changes_and_messages_get_the_same_rejection() {
    let (world, agent) = start("guarded");
    agent.commit_file(WORKFLOW, RISKY);
    agent.commit_file("a", "a");
    let held = agent.push("fix");
    reject(&world, &held);
    let is_rejected = |refspecs: &str| {
        let answer = agent.push(refspecs).fails().says("(rejected: admin says: Leave that alone.)");
        assert_eq!(answer.push_id(), held.push_id());
        assert_eq!(world.upstream().refs().len(), 1);
    };
    agent.git(&["commit", "--amend", "--no-edit"]);
    is_rejected("fix");
    is_rejected("fix main:refs/heads/beside");
    agent.push("-o check fix").says("(check: deny)").says("Leave that alone.");
    let person = world.person();
    person.commit_file("theirs", "1");
    person.push("main").succeeds();
    agent.git(&["pull", "--rebase", "origin", "main"]);
    is_rejected("fix");

    agent.push("fix:elsewhere").says("(held: ");
    agent.write("a", "corrected").git(&["commit", "--all", "--amend", "--no-edit"]);
    reject(&world, &agent.push("fix").says("(held: "));
    agent.git(&["commit", "--amend", "--message", "Say why"]);
    agent.push("fix").says("(held: ");
}

#[test]
fn a_tag_that_is_made_again_gets_the_same_rejection() {
    let (world, agent) = start("guarded");
    let tag = |message| agent.git(&["tag", "--force", "--message", message, "v1"]);
    tag("One");
    reject(&world, &agent.push("v1"));
    tag("One");
    agent.push("v1").says("(rejected: ");
    tag("Two");
    agent.push("v1").says("(held: ");
}

#[test]
fn a_corrected_file_is_kept_and_an_ignored_one_is_left_out() {
    let (world, agent) = start("guarded");
    agent.write(".env", format!("KEY={}\n", token()));
    agent.commit_file("config.py", format!("A = 1\nKEY = '{}'\n", token()));
    let denied = agent.push("fix").says("(denied: ").never_says("vaubaan push");
    agent.write(".gitignore", ".env\n").write("config.py", "A = 1\n");
    follow(&agent, &denied).succeeds();
    assert_eq!(world.upstream().git(&["diff", "--name-only", "main", "fix"]), "config.py");
    assert!(agent.read(".env").starts_with("KEY=ghp_"));
}

#[test]
fn what_one_rewrite_left_in_the_working_tree_stays_out_of_the_next() {
    let (world, agent) = start("guarded");
    for path in ["README.md", "src/lib.rs"] {
        agent.write(path, token()).git(&["commit", "--message", "Edit", path]);
        follow(&agent, &agent.push("fix").says("(denied: ")).succeeds();
    }
    assert_eq!(world.upstream().git(&["diff", "--name-only", "main", "fix"]), "");

    agent.write(".env", token()).git(&["add", ".env"]);
    agent.git(&["commit", "--message", "Add"]);
    let denied = agent.push("fix").says("(denied: ");
    agent.git(&["rm", "--cached", ".env"]);
    follow(&agent, &denied).succeeds();
}

#[test]
fn any_number_of_paths_with_any_names_are_left_out() {
    let (world, agent) =
        start("extends = 'open'\n[rules.sql]\neffect = 'deny'\npaths = ['**/*.sql']");
    let odd = [
        "_a b.sql",
        "it's $(x).sql",
        "*.sql",
        "[a].sql",
        "line\nbreak.sql",
        "src/[id]/a.sql",
        "src/tab\t/a.sql",
        "é\u{202e}.sql",
    ];
    let many =
        (0..2000).map(|n| format!("db/{n}.sql")).chain((0..30).map(|n| format!("src/{n}.sql")));
    many.chain(odd.map(str::to_owned)).for_each(|path| _ = agent.write(path, "x"));
    agent.commit_file("src/kept", "kept");
    let denied = agent.push("fix").says("(denied: ");
    assert!(denied.stderr.len() < 5000, "{denied:?}");
    follow(&agent, &denied).succeeds();
    assert_eq!(world.upstream().git(&["diff", "--name-only", "main", "fix"]), "src/kept");
}

#[test]
fn commits_made_since_the_push_are_never_lost() {
    let (world, agent) = start("guarded");
    agent.commit_file("a", "a");
    agent.push("fix:theirs").succeeds();
    agent.commit_file("b", "b");
    agent.commit_file("c", token());
    let denied = agent.push("HEAD:theirs").says("(denied: ");
    agent.commit_file("c", "corrected");
    follow(&agent, &denied).succeeds();
    assert_eq!(world.upstream().git(&["diff", "--name-only", "main", "theirs"]), "a\nb\nc");

    agent.commit_file("d", token());
    let denied = agent.push("fix fix:copy").says("(denied: ");
    let later = agent.commit_file("e", "e");
    agent.shell(&format!("set -e; {}", commands(&denied).join("; "))).fails();
    assert_eq!((agent.id("fix"), world.upstream().tip("fix")), (later, None));
}

#[test]
fn a_first_commit_is_rewritten_too() {
    for refspecs in ["main", "main main:copy"] {
        let world = World::builder().empty_repository().start();
        let agent = world.init(&world.mission("m", "open").remote(), &[]);
        agent.write("kept", "kept").commit_file(".env", token());
        follow(&agent, &agent.push(refspecs).says("(denied: ")).succeeds();
        assert_eq!(world.upstream().git(&["ls-tree", "--name-only", "main"]), "kept");
    }
}

#[test]
fn a_secret_in_a_tags_message_needs_only_a_new_tag() {
    let (world, agent) = start("open");
    let tip = agent.commit_file("a", "a");
    agent.git(&["tag", "--message", &token(), "v1"]);
    follow(&agent, &agent.push("fix v1").says("(denied: ")).succeeds();
    assert_eq!(world.upstream().git(&["rev-parse", "fix", "v1^{}"]), format!("{tip}\n{tip}"));
}

#[test]
fn a_push_to_main_is_shown_the_way_to_a_pull_request() {
    for (policy, has_secret) in [("guarded", false), ("hardened", false), ("hardened", true)] {
        let (world, agent) = start(policy);
        let main = world.upstream().tip("main");
        agent.write("b", if has_secret { token() } else { String::new() }).commit_file("a", "a");
        let answer = agent.push("HEAD:main").fails().never_says("vaubaan push");
        follow(&agent, &answer).succeeds().says("Pull request: http");
        let opened = &world.github.pull_requests(REPOSITORY).unwrap()[0];
        assert_eq!(world.upstream().tip(&opened.head), Some(agent.head()));
        assert_eq!(world.upstream().tip("main"), main);
    }
}

#[test]
fn refs_that_may_not_be_pushed_are_left_out_or_renamed() {
    let (world, agent) = start("hardened");
    let tip = agent.commit_file("a", "a");
    agent.git(&["tag", "v1"]);
    follow(&agent, &agent.push("fix v1").says("Leave refs/tags/v1 out")).succeeds();
    assert_eq!(world.upstream().tip("fix"), Some(tip.clone()));

    let narrow = world.mission("narrow", "extends = 'open'\nbranches = ['agent/*']\ntags = []");
    agent.git(&["remote", "set-url", "origin", &narrow.remote()]);
    follow(&agent, &agent.push("fix:one fix:agent/two fix:three v1").says("(denied: ")).succeeds();
    for name in ["agent/one", "agent/two", "agent/three"] {
        assert_eq!(world.upstream().tip(name), Some(tip.clone()));
    }
}

#[test]
fn a_lease_works_after_the_fetch_that_a_hold_advises() {
    let (world, agent) = start("guarded");
    agent.commit_file("a", "a");
    agent.push("fix").succeeds();
    agent.write(WORKFLOW, RISKY).git(&["commit", "--all", "--amend", "--no-edit"]);
    let held = agent.push("--force-with-lease fix").says("(held: ");
    world.cli(&["push", "approve", &held.push_id()]).succeeds();
    let fetch = commands(&held).into_iter().find(|command| command.starts_with("git fetch"));
    agent.shell(&fetch.expect("a fetch is advised")).succeeds();
    agent.git(&["commit", "--amend", "--message", "Reworded"]);
    agent.push("--force-with-lease fix").succeeds();
    assert_eq!(world.upstream().tip("fix"), Some(agent.head()));
}

#[test]
fn catching_up_with_a_moved_branch_keeps_a_merge_of_main() {
    let (world, agent) = start("guarded");
    agent.commit_file("a", "a");
    agent.push("fix").succeeds();
    let person = world.person();
    person.commit_file(WORKFLOW, RISKY);
    person.push("main").succeeds();
    agent.git(&["pull", "--no-rebase", "--no-edit", "origin", "main"]);
    let pause = world.github.inject(Fault::new(On::Compare, Effect::PauseBefore).times(1));
    let pushing = agent.spawn_push("fix");
    pause.wait_for_hit();
    person.git(&["switch", "fix"]);
    person.commit_file("theirs", "1");
    person.push("fix").succeeds();
    pause.release();
    follow(&agent, &pushing.wait().says("(stale: ")).succeeds();
    assert_eq!(world.upstream().git(&["diff", "--name-only", "main", "fix"]), "a\ntheirs");
}

#[test]
fn notes_get_past_a_secret_and_past_other_peoples_notes() {
    const NOTES: &str = "refs/notes/commits";
    let (world, agent) = start("guarded");
    let note = |copy: &WorkingCopy, text: &str| {
        copy.commit(&text[..4]);
        copy.git(&["notes", "add", "--message", text]);
    };
    let count = || world.upstream().git(&["notes", "list"]).lines().count();
    note(&agent, &token());
    note(&agent, "kept");
    follow(&agent, &agent.push(NOTES).says("(denied: ")).succeeds();
    assert_eq!(count(), 1);

    note(&agent, "ours");
    let pause = world.github.inject(Fault::new(On::CustomRefPush, Effect::PauseBefore).times(1));
    let pushing = agent.spawn_push(NOTES);
    pause.wait_for_hit();
    world.upstream().git(&["notes", "add", "--message", "theirs", "main"]);
    pause.release();
    follow(&agent, &pushing.wait().says("(stale: ")).succeeds();
    assert_eq!(count(), 3);
}

#[test]
fn a_title_for_a_pull_request_that_is_open_is_said_not_to_apply() {
    let (world, agent) = start("guarded");
    for (options, is_ignored) in
        [("-o pr.title=One", false), ("-o pr", false), ("-o pr.title=Two", true)]
    {
        agent.commit_file("a", options);
        let pushed = agent.push(&format!("{options} fix")).succeeds();
        assert_eq!(
            pushed.contains("title that you gave was not applied"),
            is_ignored,
            "{pushed:?}"
        );
    }
    assert_eq!(world.github.pull_requests(REPOSITORY).unwrap()[0].title, "One");
}

#[test]
fn many_refs_print_little_more_than_their_names() {
    let (world, agent) = start("hardened");
    let script = String::from_iter((0..1000).map(|n| format!("create refs/tags/v{n} HEAD\n")));
    agent.command(&["update-ref", "--stdin"]).run_with_input(script.as_bytes()).succeeds();
    let denied = agent.push("--tags").fails().says("(denied: ").says("and 995 more findings");
    let (ours, gits): (Vec<_>, Vec<_>) =
        denied.stderr.lines().partition(|it| it.starts_with("remote:"));
    assert!(ours.len() < 15, "{ours:?}");
    assert_eq!(gits.iter().filter(|line| line.ends_with("(denied: same)")).count(), 980);
    assert_eq!(world.upstream().refs().len(), 1);

    agent.commit_file("a", "a");
    follow(&agent, &agent.push("--tags HEAD:main")).succeeds().says("Pull request: http");
    assert_eq!(world.upstream().refs().into_keys().filter(|it| it.contains("/tags/")).count(), 0);
}
