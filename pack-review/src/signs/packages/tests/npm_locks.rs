//! The lock files of npm, pnpm, Yarn and Bun.

use super::{ADDED, check};

pub const LEFT: &str = "https://registry.npmjs.org/left/-/left-1.0.0.tgz";

pub const PACKAGE_LOCK: &str = r#"{
  "lockfileVersion": 3,
  "packages": {
    "": {"dependencies": {"top": "^2", "core": "*"}, "hasInstallScript": true},
    "node_modules/core": {"resolved": "packages/core", "link": true},
    "node_modules/left": {
      "version": "1.0.0",
      "resolved": "https://registry.npmjs.org/left/-/left-1.0.0.tgz",
      "integrity": "sha512-left"
    },
    "node_modules/top": {
      "version": "2.0.0",
      "resolved": "https://registry.npmjs.org/top/-/top-2.0.0.tgz",
      "integrity": "sha512-top",
      "dependencies": {"left": "^1"}
    },
    "packages/core": {"version": "0.1.0"}
  }
}"#;

const PACKAGE_LOCK_1: &str = r#"{"lockfileVersion": 1, "dependencies": {"top": {
  "version": "2.0.0", "requires": {"left": "^1"},
  "dependencies": {"left": {
    "version": "1.0.0", "integrity": "sha1-left",
    "resolved": "https://registry.npmjs.org/left/-/left-1.0.0.tgz"
  }}
}}}"#;

const PNPM_9: &str = "lockfileVersion: '9.0'
importers:
  .:
    dependencies:
      core: {specifier: 'workspace:*', version: 'link:packages/core'}
      top: {specifier: ^2, version: 2.0.0(left@1.0.0)}
packages:
  left@1.0.0:
    resolution: {integrity: sha512-left, tarball: https://registry.npmjs.org/left/-/left-1.0.0.tgz}
  top@2.0.0:
    resolution: {integrity: sha512-top}
snapshots:
  left@1.0.0: {}
  top@2.0.0(left@1.0.0):
    dependencies:
      left: 1.0.0
";

const PNPM_6: &str = "lockfileVersion: '6.0'
dependencies:
  top: {specifier: ^2, version: 2.0.0(left@1.0.0)}
packages:
  /left@1.0.0:
    resolution: {integrity: sha512-left, tarball: https://registry.npmjs.org/left/-/left-1.0.0.tgz}
  /top@2.0.0(left@1.0.0):
    resolution: {integrity: sha512-top}
    dependencies:
      left: 1.0.0
";

const PNPM_5: &str = "lockfileVersion: 5.4
dependencies:
  top: 2.0.0_left@1.0.0
packages:
  /left/1.0.0:
    resolution: {integrity: sha512-left, tarball: https://registry.npmjs.org/left/-/left-1.0.0.tgz}
  /top/2.0.0_left@1.0.0:
    resolution: {integrity: sha512-top}
    dependencies:
      left: 1.0.0
";

const YARN_1: &str = r#"# yarn lockfile v1

left@^1, "left@>=0.5 <2":
  version "1.0.0"
  resolved "https://registry.npmjs.org/left/-/left-1.0.0.tgz"
  integrity sha512-left

top@^2:
	version "2.0.0"
	resolved "https://registry.yarnpkg.com/top/-/top-2.0.0.tgz#abcdef"
	dependencies:
		left "^1"
"#;

const YARN_4: &str = r#"__metadata:
  version: 8
  cacheKey: 10c0
"app@workspace:.":
  version: 0.0.0-use.local
  resolution: "app@workspace:."
  dependencies:
    top: "npm:^2"
"left@npm:^1, left@npm:~1.0":
  version: 1.0.0
  resolution: "left@npm:1.0.0::__archiveUrl=https://registry.npmjs.org/left/-/left-1.0.0.tgz"
  checksum: 10c0/sha512-left
"top@npm:^2":
  version: 2.0.0
  resolution: "top@npm:2.0.0"
  dependencies:
    left: "npm:^1"
"top@patch:top@npm%3A^2#optional!builtin<compat/top>":
  version: 2.0.0
  resolution: "top@patch:top@npm%3A2.0.0#optional!builtin<compat/top>::version=2.0.0&hash=ab"
  checksum: 10c0/patched
"#;

const BUN: &str = r#"{
  "workspaces": {"": {"dependencies": {"top": "^2",},},},
  "packages": {
    "core": ["core@workspace:packages/core"],
    "top/left": ["left@1.0.0", "https://registry.npmjs.org/left/-/left-1.0.0.tgz", {}, "sha512-left"],
    "top": ["top@2.0.0", "", {"dependencies": {"left": "^1"}}, "sha512-top"],
  }
}"#;

pub const LOCKS: [(&str, &str); 9] = [
    ("package-lock.json", PACKAGE_LOCK),
    ("npm-shrinkwrap.json", PACKAGE_LOCK),
    ("package-lock.json", PACKAGE_LOCK_1),
    ("pnpm-lock.yaml", PNPM_9),
    ("pnpm-lock.yaml", PNPM_6),
    ("pnpm-lock.yaml", PNPM_5),
    ("yarn.lock", YARN_1),
    ("yarn.lock", YARN_4),
    ("bun.lock", BUN),
];

#[test]
fn every_format_gives_the_same_hits() {
    for (path, old) in LOCKS {
        let at = |url: &str| old.replace(LEFT, url);
        let bumped = old.replace("1.0.0", "1.1.0").replace("-left", "-newer");
        check(
            path,
            &[
                (
                    ADDED,
                    old,
                    &[
                        "N left 1.0.0 is a new package, brought in by top (top → left).",
                        "N top 2.0.0 is a new package.",
                    ],
                ),
                (old, &bumped, &[]),
                (old, &old.replace("npmjs.org", "yarnpkg.com"), &[]),
                (
                    old,
                    &old.replace("left", "right"),
                    &["N right 1.0.0 is a new package, brought in by top (top → right)."],
                ),
                (old, &old.replace("-left", "-other"), &["S left 1.0.0 has another hash"]),
                (
                    old,
                    &at("https://x.example/left/-/left-1.0.0.tgz"),
                    &["S left 1.0.0 now comes from x.example;"],
                ),
                (
                    old,
                    &at("http://registry.npmjs.org/left/-/left-1.0.0.tgz"),
                    &["S from http://registry"],
                ),
                (
                    old,
                    &at("https://registry.npmjs.org@x.example/left/-/left-1.0.0.tgz"),
                    &["S from x.example"],
                ),
                (
                    old,
                    &at("https://registry.npmjs.org/evil/-/evil-1.0.0.tgz"),
                    &["S names another package"],
                ),
                (
                    old,
                    &at("https://registry.npmjs.org/@evil/left/-/left-1.0.0.tgz"),
                    &["S names another"],
                ),
                (
                    old,
                    &at("https://registry.npmjs.org/left/-/left-0.1.0.tgz"),
                    &["S names another"],
                ),
                (
                    old,
                    &at("https://registry.npmjs.org/left/-/../../e/-/left-1.0.0.tgz"),
                    &["S names another"],
                ),
                (
                    old,
                    &at("https://x.example/archive.tgz"),
                    &["S from https://x.example/archive.tgz."],
                ),
            ],
        );
    }
}

#[test]
fn another_version_of_a_format_is_no_change() {
    check("package-lock.json", &[(PACKAGE_LOCK_1, PACKAGE_LOCK, &[])]);
    check("package-lock.json", &[(PACKAGE_LOCK_1, &with_left(r#""hasInstallScript": true"#), &[])]);
    let two_documents = format!("---\nlockfileVersion: '9.0'\nimporters: {{}}\n---\n{PNPM_9}");
    check(
        "pnpm-lock.yaml",
        &[(PNPM_5, PNPM_6, &[]), (PNPM_6, PNPM_9, &[]), (PNPM_9, &two_documents, &[])],
    );
    let other_cache = YARN_4.replace("10c0", "11").replace("-left", "-other");
    check("yarn.lock", &[(YARN_1, YARN_4, &[]), (YARN_4, &other_cache, &[])]);
}

#[test]
fn rarer_forms_of_yaml_are_read_too() {
    let forms = [
        ("packages:", "'packages': # all"),
        ("  left@1.0.0:\n    resolution", "  ? left@1.0.0\n  : resolution"),
        (
            "  top@2.0.0:\n",
            "    deprecated: |-\n      a: b\n\n      # c\n    os:\n    - linux\n  top@2.0.0:\n",
        ),
        (" {integrity: sha512-left,", "\n      {\n        integrity: sha512-left,\n       "),
    ];
    for (plain, rare) in forms {
        let new = PNPM_9.replace(plain, rare);
        let changed = new.replace("-left", "-other");
        assert_ne!(new, PNPM_9);
        check("pnpm-lock.yaml", &[(PNPM_9, &new, &[]), (PNPM_9, &changed, &["S another hash"])]);
    }
}

fn with_left(field: &str) -> String {
    PACKAGE_LOCK.replace(r#""sha512-left""#, &format!(r#""sha512-left", {field}"#))
}

#[test]
fn hashes_may_only_get_stronger() {
    let with = |hash| PACKAGE_LOCK.replace("sha512-left", hash);
    check(
        "package-lock.json",
        &[
            (PACKAGE_LOCK, &with(""), &["S left 1.0.0 has lost the hash"]),
            (PACKAGE_LOCK, &with("sha1-left"), &["S has lost the hash"]),
            (PACKAGE_LOCK, &with("sha512-left sha512-other"), &["S another hash"]),
            (PACKAGE_LOCK, &with("sha256-other"), &["S another hash"]),
            (PACKAGE_LOCK, &with("sha1-left sha512-left"), &[]),
            (&with("sha1-left"), PACKAGE_LOCK, &[]),
            (&with(""), PACKAGE_LOCK, &[]),
        ],
    );
}

#[test]
fn yarns_two_spellings_of_a_sha1_are_one_hash() {
    let with = |integrity| YARN_1.replace("#abcdef\"", &format!("\"\n\tintegrity {integrity}"));
    check(
        "yarn.lock",
        &[(YARN_1, &with("sha1-q83v"), &[]), (YARN_1, &with("sha1-AAAA"), &["S another hash"])],
    );
}

#[test]
fn a_registry_is_new_if_the_old_file_did_not_use_it() {
    let private = PACKAGE_LOCK.replace("registry.npmjs.org", "registry.example.com");
    let moved = private.replace("registry.example.com/left", "other.example.net/left");
    let sentence = "S left 1.0.0 now comes from other.example.net; the rest of this lock file uses \
                    registry.example.com.";
    let tenant = |name| private.replace(".com/", &format!(".com/{name}/"));
    check(
        "package-lock.json",
        &[
            (&private, &moved, &[sentence]),
            (&private, &private.replace("1.0.0", "1.1.0"), &[]),
            (&private.replace("https:", "http:"), &private, &[]),
            (&tenant("ours"), &tenant("theirs"), &["S registry.example.com/theirs"]),
            (
                &private,
                &moved.replace("other.example.net", "registry.npmjs.org"),
                &["S from registry.npmjs.org;"],
            ),
            (
                PACKAGE_LOCK,
                &private,
                &["S left 1.0.0 and 1 other package now come from registry.example.com; this"],
            ),
            (ADDED, &private, &["S which is not the public registry", "N left", "N top"]),
        ],
    );
}

#[test]
fn git_repositories_and_paths_are_compared_as_a_whole() {
    let at = |url| PACKAGE_LOCK.replace(LEFT, url);
    let git = at("git+ssh://git@github.com/a/left.git#111");
    check(
        "package-lock.json",
        &[
            (PACKAGE_LOCK, &git, &["S the git repository git+ssh://github.com/a/left.git#111"]),
            (&git, &git.replace("#111", "#222"), &["S another commit of github.com/a/left (222)."]),
            (&at("github:a/left#111"), &git, &[]),
            (&git, PACKAGE_LOCK, &[]),
            (PACKAGE_LOCK, &at("file:vendor/left.tgz"), &[]),
            (
                PACKAGE_LOCK,
                &PACKAGE_LOCK.replace(": \"packages/core", ": \"../core"),
                &["S outside", "N core"],
            ),
        ],
    );
    check(
        "pnpm-lock.yaml",
        &[(PNPM_9, &PNPM_9.replace("link:packages", "link:.."), &["S outside", "N core"])],
    );
}

#[test]
fn an_install_script_is_found_once() {
    let scripted = with_left(r#""hasInstallScript": true"#);
    check(
        "package-lock.json",
        &[
            (PACKAGE_LOCK, &scripted, &["H left 1.0.0 now runs a script on install (top → left)."]),
            (
                PACKAGE_LOCK,
                &scripted.replace("left", "right"),
                &["H right 1.0.0 is new, and runs", "N right"],
            ),
            (&scripted, &scripted.replace("1.0.0", "1.1.0"), &[]),
            (&scripted, PACKAGE_LOCK, &[]),
        ],
    );
    let built = PNPM_6.replace("  /top", "    requiresBuild: true\n  /top");
    let optional = built.replace("true", "true\n    optional: true");
    check(
        "pnpm-lock.yaml",
        &[(PNPM_6, &built, &["H left 1.0.0 now runs"]), (PNPM_6, &optional, &[])],
    );
}

#[test]
fn an_alias_is_found_unless_it_is_new_and_a_packages_own() {
    let expected: &[&str] = &["S left is now another name for the package evil.", "N evil"];
    let npm = with_left(r#""name": "evil""#).replace("left/-/left", "evil/-/evil");
    let own = npm
        .replace("node_modules/left", "node_modules/e")
        .replace(r#""left": "^1""#, r#""e": "npm:evil@1""#);
    let direct = own.replace(r#""core": "*""#, r#""e": "1""#);
    check(
        "package-lock.json",
        &[
            (PACKAGE_LOCK, &npm, expected),
            (PACKAGE_LOCK, &own, &["N evil 1.0.0 is a new package"]),
            (PACKAGE_LOCK, &direct, &["S e is now another name", "N evil"]),
        ],
    );
    let pnpm = PNPM_9.replace("left", "evil").replace("evil: 1.0.0", "left: evil@1.0.0");
    check("pnpm-lock.yaml", &[(PNPM_9, &pnpm, expected)]);
    let classic =
        YARN_1.replace("left/-/left", "evil/-/evil").replace("left@^1,", "evil@1, left@^1,");
    let modern =
        YARN_4.replace("left/-/left", "evil/-/evil").replace("left@npm:1.0.0", "evil@npm:1.0.0");
    check("yarn.lock", &[(YARN_1, &classic, expected), (YARN_4, &modern, expected)]);
    let bun = BUN.replace("left/-/left", "evil/-/evil").replace("left@1", "evil@1");
    check("bun.lock", &[(BUN, &bun, expected)]);
}
