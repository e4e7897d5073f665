//! What `install-hook`, `package-source` and `new-package` find in a push, and what they leave alone.

use std::sync::Arc;

use pack_review::{Effect, Finding, Oid, Policy, Report, ReviewInput};

use crate::world::{MAIN, TOPIC, World, put, put_as, remove, rules};

const MANIFEST: &str = r#"{"workspaces": ["packages/*"], "scripts": {"prepare": "husky"},
"dependencies": {"left": "^1.0.0"}}"#;

const LOCK: &str = r#"{"lockfileVersion": 3, "packages": {
"": {"dependencies": {"left": "^1.0.0"}},
"node_modules/left": {"version": "1.0.0", "integrity": "sha512-left", "hasInstallScript": true,
  "resolved": "https://registry.example.com/left/-/left-1.0.0.tgz", "dependencies": {"pad": "2"}},
"node_modules/pad": {"version": "2.0.0", "integrity": "sha512-pad",
  "resolved": "https://registry.example.com/pad/-/pad-2.0.0.tgz"}
}}"#;

const CRATE: &str = "[package]\nname = \"app\"\n[dependencies]\n";

fn project() -> (World, Oid) {
    let files = [
        ("package.json", MANIFEST),
        ("package-lock.json", LOCK),
        ("packages/core/package.json", r#"{"name": "core"}"#),
        ("app/Cargo.toml", CRATE),
        ("built/Cargo.toml", CRATE),
        ("built/build.rs", "fn main() {}"),
        ("tool/build.rs", "fn main() {}"),
        ("requirements.txt", "left==1.0\n"),
        ("go.mod", "module app\nrequire a.example/left v1.0.0\n"),
        ("broken/package.json", "{"),
    ];
    World::with_main(&String::from_iter(files.map(|(path, text)| put(path, text))))
}

fn report_of(world: &mut World, root: Oid, edits: &str) -> Report {
    let tip = world.commit(&[root], edits);
    world.report(world.push(&[(TOPIC, tip)]))
}

fn sentences<'a>(findings: &'a [Finding], rule: &str) -> Vec<&'a str> {
    let findings = findings.iter().filter(|finding| finding.rule == rule);
    findings.flat_map(|finding| &finding.evidence).map(|it| it.text.as_str()).collect()
}

fn assert_held(rule: &str, cases: &[(String, &str)]) {
    let (mut world, root) = project();
    for (edits, sentence) in cases {
        let report = report_of(&mut world, root, edits);
        let found = sentences(&report.findings, rule);
        assert!(matches!(found[..], [text] if text.contains(sentence)), "{edits}: {found:?}");
        assert_eq!(report.verdict, Effect::Ask, "{edits}");
    }
}

#[test]
fn a_new_or_changed_install_hook_is_held() {
    let scripted = LOCK.replace(r#""sha512-pad""#, r#""sha512-pad", "hasInstallScript": true"#);
    assert_held(
        "install-hooks",
        &[
            (
                put("package.json", &MANIFEST.replace("husky", "sh x")),
                "`sh x` on install (prepare)",
            ),
            (put("package-lock.json", &scripted), "pad 2.0.0 now runs a script on install"),
            (put(".npmrc", "script-shell=./x\r\n"), "sets script-shell"),
            (put("binding.gyp", "{}"), "binding.gyp is new"),
            (put("app/build.rs", "fn main() {}"), "app/build.rs is new"),
            (put("tool/Cargo.toml", CRATE), "makes Cargo run build.rs"),
            (put(".cargo/config.toml", "build.rustc-wrapper = 'x'"), "sets build.rustc-wrapper"),
            (put("Setup.py", "run()"), "Setup.py is new"),
            (put("lib/a.pth", "import a"), "lib/a.pth is new"),
            (put("package.json", r#"{"scripts": {}, "scripts": {}}"#), "could not be read"),
            (put_as("120000", "package.json", "other.json"), "could not be read"),
        ],
    );
}

#[test]
fn another_source_for_a_package_is_held() {
    let lock = |from, to| put("package-lock.json", &LOCK.replace(from, to));
    let moved = "left 1.0.0 now comes from other.example.net; the rest of this lock file uses \
                 registry.example.com";
    assert_held(
        "package-sources",
        &[
            (lock("registry.example.com/left", "other.example.net/left"), moved),
            (
                lock("registry.example.com", "proxy.example"),
                "and 1 other package now come from proxy",
            ),
            (lock("pad/-/pad", "bad/-/bad"), "names another package"),
            (lock("sha512-pad", "sha512-bad"), "pad 2.0.0 has another hash"),
            (put("package.json", &MANIFEST.replace("^1.0.0", "npm:bad@1")), "another name"),
            (
                put("app/Cargo.toml", &format!("{CRATE}a.path = '../../a'")),
                "outside this repository",
            ),
            (
                put("requirements.txt", "--extra-index-url https://x.example\nleft"),
                "from x.example",
            ),
            (
                put("go.mod", "module app\nreplace a.example/left => b.example/l v1.0.0"),
                "b.example/l",
            ),
        ],
    );
}

#[test]
fn routine_changes_land_without_a_word() {
    let bump = |text: &str| text.replace("1.0.0", "1.1.0").replace("sha512-left", "sha512-newer");
    let cases = [
        put("package.json", &bump(MANIFEST)) + &put("package-lock.json", &bump(LOCK)),
        put("package.json", &MANIFEST.replace("prepare", "lint")),
        put("package.json", &format!("\u{feff}{}", MANIFEST.replace('\n', "\r\n\t"))),
        put("packages/web/package.json", r#"{"dependencies": {"core": "*"}}"#),
        put(".npmrc", "ignore-scripts=true"),
        put("built/build.rs", "fn main() { println!() }") + &put("app/src/build.rs", ""),
        put("app/Cargo.toml", &format!("{CRATE}built.path = '../built'")),
        put("model.pth", "PK\x03\x04\0\0"),
        put("requirements.txt", "Left==2.0  # newer\n"),
        remove("package-lock.json") + &remove("built/build.rs"),
    ];
    let (mut world, root) = project();
    for edits in cases {
        let report = report_of(&mut world, root, &edits);
        assert_eq!((report.findings, report.warnings), (vec![], vec![]), "{edits}");
    }
}

#[test]
fn a_new_package_warns_with_what_brought_it_in_and_is_held_when_hardened() {
    let (mut world, root) = project();
    let tip = world.commit(&[root], &put("package-lock.json", &LOCK.replace("pad", "fresh")));
    let report = world.report(world.push(&[(TOPIC, tip)]));
    let [evidence] = &report.warnings[0].evidence[..] else { panic!("{report:?}") };
    assert!(evidence.text.starts_with("fresh 2.0.0 is a new package, brought in by left"));
    assert_eq!((report.verdict, evidence.lines[0].number), (Effect::Allow, 5));
    assert_eq!(evidence.chain, ["left", "fresh"]);

    let policy = Arc::new(Policy::preset("hardened").unwrap());
    let report = world.report(ReviewInput { policy, ..world.push(&[(TOPIC, tip)]) });
    assert_eq!(sentences(&report.findings, "new-packages").len(), 1);
}

#[test]
fn a_file_that_was_unreadable_before_only_warns() {
    let (mut world, root) = project();
    let report = report_of(&mut world, root, &put("broken/package.json", "{{"));
    assert_eq!(report.verdict, Effect::Allow);
    assert!(sentences(&report.warnings, "install-hooks")[0].contains("could not be read"));
}

#[test]
fn a_hook_that_is_removed_again_is_held_and_one_merged_from_main_is_not() {
    let (mut world, root) = project();
    let added = world.commit(&[root], &put("package.json", &MANIFEST.replace("husky", "sh x")));
    let undone = world.commit(&[added], &put("package.json", MANIFEST));
    assert_eq!(rules(&world.report(world.push(&[(TOPIC, undone)]))), ["install-hooks"]);

    world.publish(&[(MAIN, added)]);
    let bumped = MANIFEST.replace("1.0.0", "1.1.0");
    let topic = world.commit(&[root], &put("package.json", &bumped));
    let merge =
        world.commit(&[topic, added], &put("package.json", &bumped.replace("husky", "sh x")));
    assert_eq!(world.report(world.push(&[(TOPIC, merge)])).verdict, Effect::Allow);
}

#[test]
fn a_token_in_a_proxys_address_is_not_in_the_report() {
    let (mut world, root) = project();
    let proxied = LOCK.replace("registry.example.com", "agent:hunter2@proxy.example");
    let report = report_of(&mut world, root, &put("package-lock.json", &proxied));
    let json = serde_json::to_string(&report).unwrap();
    assert!(json.contains("proxy.example") && !json.contains("hunter2"), "{json}");
}
