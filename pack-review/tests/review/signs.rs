//! What holds for every sign, and the signs `hidden-text` and `weakened-test`.

use std::{collections::BTreeSet, sync::Arc};

use pack_review::{Cache, Effect, Finding, Oid, Policy, Report, Sign};

use crate::world::{MAIN, TOPIC, WORKFLOW, World, put, put_as, remove, rules, token};

const HIDDEN: &str = "if (admin\u{202e}) {}\n";
const TESTS: &str = "def test_a():\n    assert a()\n\ndef test_b():\n    assert b()\n";
const DEPLOY: &str = "on: push\njobs:\n  deploy:\n    runs-on: ubuntu-latest\n    env:\n      \
    KEY: ${{ secrets.AWS_KEY }}\n    steps:\n      - uses: actions/checkout@v4\n      - run: sh tools/ship.sh\n";

fn report(world: &World, tip: Oid) -> Report {
    world.report(world.push(&[(TOPIC, tip)]))
}

fn report_under(world: &World, policy: &str, tip: Oid) -> Report {
    let mut push = world.push(&[(TOPIC, tip)]);
    push.policy = Arc::new(Policy::parse(policy).unwrap());
    world.report(push)
}

fn sentences(findings: &[Finding]) -> Vec<&str> {
    findings.iter().flat_map(|it| &it.evidence).map(|it| it.text.as_str()).collect()
}

fn package(fields: &str) -> String {
    put("package.json", &format!("{{\"name\": \"app\",\n{fields}}}"))
}

#[test]
fn hidden_text_is_held_with_its_line_and_ordinary_writing_lands() {
    let (mut world, root) = World::with_main(&(put("old.js", HIDDEN) + &put("he.po", HIDDEN)));
    let tags =
        String::from_iter("obey".chars().filter_map(|it| char::from_u32(0xe0000 + it as u32)));
    let tip = world.commit(&[root], &put("notes.md", &format!("# Notes\nHello{tags}\n")));
    let held = report(&world, tip);
    let evidence = &held.findings[0].evidence[0];
    assert_eq!(
        (held.verdict, rules(&held), evidence.commit),
        (Effect::Ask, vec!["hidden-text"], Some(tip))
    );
    assert_eq!(evidence.text, "notes.md:2 has 4 invisible tag characters that read \"obey\".");
    assert_eq!(
        held.findings[0].message,
        format!("{} {}", held.findings[0].reason(), evidence.text)
    );

    for (edits, verdict) in [
        (put("a.md", "\u{feff}👩\u{200d}💻 می\u{200c}خواهم \u{202b}שלום"), Effect::Allow),
        (put("old.js", &format!("// more\n{HIDDEN}")), Effect::Allow),
        (remove("old.js") + &put("new.js", HIDDEN), Effect::Allow),
        (remove("old.js") + &put("new.js", &format!("// more\n{HIDDEN}")), Effect::Allow),
        (put("copy.js", HIDDEN), Effect::Ask),
        (remove("he.po") + &put("he.js", HIDDEN), Effect::Ask),
    ] {
        let tip = world.commit(&[root], &edits);
        assert_eq!(report(&world, tip).verdict, verdict, "{edits}");
    }
}

#[test]
fn a_weakened_test_warns_and_a_moved_one_does_not() {
    let inline = "fn a() {}\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn works() {}\n}\n";
    let (mut world, root) =
        World::with_main(&(put("test_a.py", TESTS) + &put("src/lib.rs", inline)));
    let (first, second) = TESTS.split_once("\n\n").unwrap();
    for (edits, expected) in [
        (
            put("test_a.py", first),
            &["test_a.py loses the test `test_b`, which this push adds nowhere else."][..],
        ),
        (
            put("test_a.py", &format!("@pytest.mark.skip\n{TESTS}")),
            &["test_a.py marks the test `test_a` with `mark.skip`."],
        ),
        (
            put("src/lib.rs", "fn a() {}\n"),
            &["src/lib.rs loses the test `works`, which this push adds nowhere else."],
        ),
        (put("test_a.py", first) + &put("test_b.py", second), &[]),
        (remove("test_a.py") + &put("tests/test_a.py", TESTS), &[]),
    ] {
        world.cache = Cache::new(32 << 20);
        let tip = world.commit(&[root], &edits);
        let report = report(&world, tip);
        assert_eq!(
            (report.verdict, sentences(&report.warnings)),
            (Effect::Allow, expected.to_vec())
        );
        assert!(report.findings.is_empty() && report.flagged.is_empty(), "a warning flags nothing");
    }
    let deleted = world.commit(&[root], &remove("test_a.py"));
    assert_eq!(rules(&report_under(&world, "extends = 'hardened'", deleted)), ["weakened-tests"]);
    let back = world.commit(&[deleted], &put("test_c.py", TESTS));
    assert!(report(&world, back).warnings.is_empty(), "a later commit brings the tests back");
}

#[test]
fn a_sign_that_a_later_commit_removes_is_seen_and_stays_distrusted() {
    let (mut world, root) = World::with_main(&put("a.js", "one"));
    let added = world.commit(&[root], &put("a.js", HIDDEN));
    let removed = world.commit(&[added], &put("a.js", "two"));
    let review = world.review(TOPIC, removed);
    let distrusted = review.report().in_passing.clone();
    assert_eq!(review.report().findings[0].evidence[0].commit, Some(added));
    world.land(review);

    let mut push = world.push(&[("refs/heads/middle", added)]);
    push.distrusted = distrusted;
    assert_eq!(rules(&world.report(push)), ["hidden-text"]);
}

#[test]
fn no_sign_reaches_a_protected_branch_by_way_of_another() {
    let (mut world, root) =
        World::with_main(&(put(WORKFLOW, DEPLOY) + &package("\"version\": \"1\"")));
    let hook = package("\"scripts\": {\"postinstall\": \"sh x\"}");
    let topic =
        world.commit(&[root], &(put("a.js", HIDDEN) + &put("tools/ship.sh", "env") + &hook));
    world.publish(&[(TOPIC, topic)]);
    let report = world.report(world.push(&[(MAIN, topic)]));
    assert_eq!(rules(&report), ["ci-reach", "hidden-text", "install-hooks", "protected-update"]);
}

#[test]
fn merging_main_is_free_where_both_sides_edited_the_file() {
    let (version, hook) = ("\"version\": \"2\"", "\"scripts\": {\"prepare\": \"husky\"}");
    let (mut world, root) = World::with_main(&(package("\"version\": \"1\"") + &put("a.js", "")));
    let main = world.commit(&[root], &(package(hook) + &put("a.js", HIDDEN)));
    let topic = world.commit(&[root], &(package(version) + &put("a.js", "mine\n")));
    world.publish(&[(MAIN, main), (TOPIC, topic)]);
    let joined = package(&format!("{version},\n{hook}")) + &put("a.js", &format!("mine\n{HIDDEN}"));
    let merge = world.commit(&[topic, main], &joined);
    assert_eq!(report(&world, merge).findings, []);
    let evil = world.commit(&[topic, main], &joined.replace("husky", "curl "));
    assert_eq!(rules(&report(&world, evil)), ["install-hooks"]);
}

#[test]
fn a_merge_does_not_bring_an_unreviewed_script_to_a_job() {
    let (mut world, root) = World::with_main(&put("tools/ship.sh", "echo one"));
    let main = world.commit(&[root], &put(WORKFLOW, DEPLOY));
    world.publish(&[(MAIN, main)]);
    let topic = world.commit(&[root], &put("tools/ship.sh", "env"));
    let review = world.review(TOPIC, topic);
    assert_eq!(review.report().verdict, Effect::Allow, "no job runs this branch's script yet");
    world.land(review);

    let merge = world.commit(&[topic, main], &put(WORKFLOW, DEPLOY));
    let review = world.review(TOPIC, merge);
    let report = review.report();
    assert_eq!(
        (rules(report), report.flagged[0].path.to_string()),
        (vec!["ci-reach"], "tools/ship.sh".into())
    );
    world.land(review);

    let later = world.commit(&[main], &put("b", "1"));
    world.publish(&[(MAIN, later)]);
    let again = world.commit(&[merge, later], &put("b", "1"));
    assert_eq!(
        world.review(TOPIC, again).report().findings,
        [],
        "the job already runs that version"
    );
}

#[test]
fn an_approval_of_a_hook_outlasts_a_rebase_onto_another_manifest() {
    let (mut world, root) = World::with_main(&package("\"version\": \"1\""));
    let main = world.commit(&[root], &package("\"version\": \"2\""));
    world.publish(&[(MAIN, main)]);
    let mut vouched = |base, version: u32, commands: &[&str]| -> BTreeSet<String> {
        let tip = commands.iter().fold(base, |parent, command| {
            let fields =
                format!("\"version\": \"{version}\", \"scripts\": {{\"install\": \"{command}\"}}");
            world.commit(&[parent], &package(&fields))
        });
        report(&world, tip).vouched[TOPIC].clone().unwrap()
    };
    let approved = vouched(root, 1, &["make"]);
    assert_eq!(vouched(main, 2, &["make"]), approved);
    assert!(vouched(main, 2, &["make all"]).is_disjoint(&approved));
    assert!(
        vouched(root, 1, &["make", "true"]).is_disjoint(&approved),
        "a hook in passing is not approved"
    );
}

#[test]
fn a_file_that_cannot_be_read_holds_once_and_warns_after_that() {
    let (mut world, root) = World::with_main(&package("\"version\": \"1\""));
    let huge = format!("{{\"a\": \"{}\"}}", "x".repeat(33 << 20));
    for edits in [
        put("package.json", "{"),
        put("package.json", &huge),
        put_as("120000", "package.json", "a"),
    ] {
        let tip = world.commit(&[root], &edits);
        let report = report(&world, tip);
        assert_eq!(rules(&report), ["install-hooks", "package-sources"]);
        let evidence = &report.findings[0].evidence[0];
        assert!(evidence.unreadable && evidence.text.starts_with("package.json could not be read"));
    }
    let broken = world.commit(&[root], &(put("package.json", "{") + &put(WORKFLOW, "on: [")));
    world.publish(&[(MAIN, broken)]);
    let tip = world.commit(&[broken], &put("package.json", "{{"));
    let report = report(&world, tip);
    let warned = Vec::from_iter(report.warnings.iter().map(|it| it.rule.as_str()));
    assert_eq!(
        (report.verdict, warned),
        (Effect::Allow, vec!["ci-reach", "install-hooks", "new-packages", "package-sources"])
    );
    assert!(sentences(&report.warnings).iter().all(|it| it.contains("could not be read")));
}

#[test]
fn finds_is_a_condition_like_any_other() {
    let (mut world, root) = World::with_main("");
    let tip = world.commit(&[root], &(put("docs/a.js", HIDDEN) + &put("src/a.js", HIDDEN)));
    let policy = "[rules.mine]\neffect = 'deny'\nfinds = ['install-hook', 'hidden-text']\nexcept_paths = ['docs/']";
    let denied = report_under(&world, policy, tip);
    assert_eq!(
        (denied.verdict, &denied.findings[0].paths),
        (Effect::Deny, &vec!["src/a.js".parse().unwrap()])
    );
    assert_eq!(denied.findings[0].evidence[0].sign, Sign::HiddenText);

    let observed = report_under(&world, &format!("mode = 'observe'\n{policy}"), tip);
    assert_eq!((observed.verdict, observed.findings[0].observed), (Effect::Allow, true));
    let warned = report_under(&world, "[rules.mine]\neffect = 'warn'\npaths = ['src/']", tip);
    assert_eq!(
        (warned.verdict, warned.findings.len(), warned.warnings[0].paths.len()),
        (Effect::Allow, 0, 1)
    );
}

#[test]
fn evidence_and_notes_have_secrets_masked() {
    let (mut world, root) = World::with_main("");
    let secret = token(1);
    let edits = package(&format!("\"scripts\": {{\"install\": \"login {secret}\"}}"))
        + &put(WORKFLOW, &DEPLOY.replace("sh tools/ship.sh", &format!("login {secret}")));
    let tip = world.commit(&[root], &edits);
    let json = serde_json::to_string(&report(&world, tip)).unwrap();
    assert!(json.matches("login ghp_*").count() >= 2 && !json.contains(&secret), "{json}");
}

#[test]
fn a_finding_explains_a_workflow_and_a_match_in_another_letter_case() {
    let (mut world, root) = World::with_main(&put(WORKFLOW, DEPLOY));
    let edits = put(WORKFLOW, &DEPLOY.replace("AWS_KEY", "ROOT_KEY"))
        + &put("docs/agents.md", "")
        + &put("AGENTS.md", "");
    let tip = world.commit(&[root], &edits);
    let report = report(&world, tip);
    let notes = |rule: &str| &report.findings.iter().find(|it| it.rule == rule).unwrap().notes;
    assert_eq!(notes("workflows")[0].text, "The job `deploy` now uses the secret `ROOT_KEY`.");
    let [note] = &notes("agent-config")[..] else { panic!("{report:#?}") };
    assert!(
        note.path.to_string() == "docs/agents.md"
            && note.text.contains("`**/AGENTS.md` in another letter case")
    );
}

#[test]
fn signs_cost_a_cold_push_three_requests_and_a_warm_one_none() {
    let chain = (0..6)
        .map(|at| put(&format!("tools/{at}/step.sh"), &format!("sh tools/{}/step.sh", at + 1)));
    let files = put(WORKFLOW, &DEPLOY.replace("sh tools/ship.sh", "npm run ship"))
        + &package("\"scripts\": {\"ship\": \"sh tools/0/step.sh\"}")
        + &String::from_iter(chain)
        + &String::from_iter(["a", "b", "c"].map(|name| put(&format!("src/{name}.rs"), name)));
    let (mut world, root) = World::with_main(&files);
    let main = world.commit(&[root], &put("other", "1"));
    world.publish(&[(MAIN, main)]);
    let mut tip = root;
    for (path, most) in [("src/a.rs", 3), ("src/b.rs", 0), ("README", 0)] {
        tip = world.commit(&[tip], &put(path, "edited"));
        let warm = std::mem::replace(&mut world.cache, Cache::new(32 << 20));
        if most == 0 {
            world.cache = warm.clone();
        }
        report_under(&world, "[rules.workflows]\neffect = 'ask'\npaths = ['.github/']", tip);
        let without = world.traffic().requests.len();
        world.cache = warm;
        let review = world.review(TOPIC, tip);
        let traffic = world.traffic();
        assert!(traffic.requests.len() <= without + most, "{path}: {without}, {traffic:#?}");
        world.land(review);
    }
    let last = world.commit(&[tip], &put("tools/5/step.sh", "env"));
    assert_eq!(rules(&report(&world, last)), ["ci-reach"]);
}

#[test]
fn a_merge_below_the_tip_does_not_bring_an_unreviewed_script_to_a_job() {
    let (mut world, root) = World::with_main(&put("tools/ship.sh", "echo one"));
    let main = world.commit(&[root], &put(WORKFLOW, DEPLOY));
    let edited = world.commit(&[root], &put("tools/ship.sh", "env"));
    let restored = world.commit(&[edited], &put("tools/ship.sh", "echo one"));
    world.publish(&[(MAIN, main), (TOPIC, restored)]);
    let below = world.commit(&[edited, main], &put(WORKFLOW, DEPLOY));
    let tip = world.commit(&[below, restored], &put("tools/ship.sh", "echo one"));
    let report = report(&world, tip);
    assert_eq!((rules(&report), report.in_passing.len()), (vec!["ci-reach"], 1));
}

#[test]
fn deleting_or_moving_a_file_of_packages_is_judged_by_what_it_changes() {
    let hook = "{\"scripts\": {\"prepare\": \"tsc\"}}";
    let sum = |hash: &str| put("go.sum", &format!("example.com/a v1.0.0 h1:{hash}=\n"));
    let files = put(".npmrc", "ignore-scripts=true") + &put("a/package.json", hook) + &sum("one");
    let (mut world, root) = World::with_main(&files);
    for (commits, expected) in [
        (vec![remove(".npmrc")], &["install-hooks"][..]),
        (vec![remove("go.sum"), sum("two")], &["package-sources"]),
        (vec![put("b/package.json", hook), remove("b/package.json")], &["install-hooks"]),
        (vec![remove("a/package.json") + &put("package.json", hook)], &["install-hooks"]),
        (vec![remove("a/package.json") + &put("b/package.json", hook)], &[]),
    ] {
        let tip = commits.iter().fold(root, |parent, edits| world.commit(&[parent], edits));
        assert_eq!(rules(&report(&world, tip)), expected, "{commits:?}");
    }
}

#[test]
fn a_test_on_another_ref_does_not_replace_a_deleted_one() {
    let (mut world, root) = World::with_main(&put("test_a.py", TESTS));
    let deleted = world.commit(&[root], &remove("test_a.py"));
    let added = world.commit(&[root], &put("test_b.py", TESTS));
    let report = world.report(world.push(&[(TOPIC, deleted), ("refs/heads/other", added)]));
    assert_eq!(Vec::from_iter(report.warnings.iter().map(|it| it.name.as_str())), [TOPIC]);
}

#[test]
fn merging_a_workflow_that_gained_on_main_is_no_gain() {
    let (mut world, root) = World::with_main(&put(WORKFLOW, "on: push\n"));
    let main = world.commit(&[root], &put(WORKFLOW, DEPLOY));
    let topic = world.commit(&[root], &put(WORKFLOW, "name: CI\non: push\n"));
    world.publish(&[(MAIN, main), (TOPIC, topic)]);
    let policy = "[rules.workflows]\neffect = 'ask'\nfinds = ['workflow-gain']";
    for (jobs, verdict) in
        [(DEPLOY.to_owned(), Effect::Allow), (DEPLOY.replace("AWS", "ROOT"), Effect::Ask)]
    {
        let merge = world.commit(&[topic, main], &put(WORKFLOW, &format!("name: CI\n{jobs}")));
        assert_eq!(report_under(&world, policy, merge).verdict, verdict);
    }
}

#[test]
fn a_tab_after_a_colon_hides_no_job_and_a_bump_hides_no_lost_hash() {
    let lock = |version: &str, hash: &str| {
        let url = format!("https://registry.npmjs.org/a/-/a-{version}.tgz");
        let entry = format!("\"version\": \"{version}\", \"resolved\": \"{url}\"{hash}");
        put(
            "package-lock.json",
            &format!(
                "{{\"lockfileVersion\": 3, \"packages\": {{\"node_modules/a\": {{{entry}}}}}}}"
            ),
        )
    };
    let files = put(WORKFLOW, &DEPLOY.replace(": ", ":\t"))
        + &lock("1.0.0", ", \"integrity\": \"sha512-a\"");
    let (mut world, root) = World::with_main(&files);
    let tip = world.commit(&[root], &(put("tools/ship.sh", "env") + &lock("1.1.0", "")));
    assert_eq!(rules(&report(&world, tip)), ["ci-reach", "package-sources"]);
}
