//! The files of Cargo and Go.

use super::{ADDED, check, check_in};

const PACKAGE: &str = "[package]\nname = 'app'\n";

pub const CARGO_LOCK: &str = r#"version = 4

[[package]]
name = "app"
version = "0.1.0"
dependencies = ["top"]

[[package]]
name = "left"
version = "1.0.0"
source = "registry+https://github.com/rust-lang/crates.io-index"
checksum = "aaaa"

[[package]]
name = "top"
version = "2.0.0"
source = "sparse+https://index.crates.io/"
dependencies = ["left 1.0.0"]
"#;

pub const GO_SUM: &str = "a.example/left v1.0.0 h1:code=\na.example/left v1.0.0/go.mod h1:mod=\n";

#[test]
fn a_first_build_script_is_found_in_either_order_of_arrival() {
    let tree = [
        ("a/Cargo.toml", PACKAGE),
        ("a/build.rs", ""),
        ("off/Cargo.toml", "package.build = false"),
    ];
    let off = format!("{PACKAGE}build = false");
    check_in(
        &tree,
        "a/build.rs",
        &[(ADDED, "fn main() {}", &["H a/build.rs is new"]), ("a", "b", &[])],
    );
    check_in(&tree, "a/src/build.rs", &[(ADDED, "fn build() {}", &[])]);
    check_in(&tree, "off/build.rs", &[(ADDED, "fn main() {}", &[])]);
    check_in(
        &tree,
        "a/Cargo.toml",
        &[
            (ADDED, PACKAGE, &["H a/Cargo.toml now makes Cargo run build.rs on build."]),
            ("[workspace]", PACKAGE, &["H build.rs"]),
            (&off, PACKAGE, &["H build.rs"]),
            (PACKAGE, &format!("{PACKAGE}build = 'src/x.rs'"), &["H src/x.rs"]),
            (PACKAGE, &format!("{PACKAGE}build = 'build.rs'"), &[]),
            (PACKAGE, &off, &[]),
        ],
    );
    check(
        "Cargo.toml",
        &[
            (ADDED, PACKAGE, &[]),
            ("", "[lib]\nproc-macro = true", &["H procedural macro"]),
            ("", "lib.crate-type = ['proc-macro']", &["H procedural macro"]),
            ("lib.proc_macro = true", "lib.proc-macro = true", &[]),
        ],
    );
}

#[test]
fn cargo_dependencies_are_read_in_every_table() {
    let tables = [
        "dependencies",
        "build-dependencies",
        "workspace.dependencies",
        "target.'cfg(unix)'.dev-dependencies",
    ];
    for table in tables {
        let with = |spec: &str| format!("[{table}]\nleft = {spec}");
        check(
            "a/Cargo.toml",
            &[
                ("", &with("'1'"), &["N left is a new dependency in a/Cargo.toml."]),
                ("", &with("{ workspace = true }"), &[]),
                ("", &with("{ path = '../left', package = 'other' }"), &[]),
                (&with("'1'"), &with("{ version = '2', package = 'left' }"), &[]),
                (&with("'1'"), &with("{ path = '../../left' }"), &["S outside"]),
                (
                    &with("'1'"),
                    &with("{ git = 'https://x.example/l', rev = 'ab' }"),
                    &["S x.example/l#ab"],
                ),
                (
                    &with("'1'"),
                    &with("{ version = '1', registry = 'ours' }"),
                    &["S the registry ours"],
                ),
                (
                    &with("'1'"),
                    &with("{ version = '1', package = 'evil' }"),
                    &["S another name", "N evil"],
                ),
            ],
        );
    }
    check(
        "Cargo.toml",
        &[
            ("", "[patch.crates-io]\nleft = { path = 'vendor/left' }", &[]),
            (
                "",
                "[patch.crates-io]\nleft = { git = 'https://x.example/l' }",
                &["S left now comes"],
            ),
            (
                "",
                "[replace]\n'left:1.0.0' = { git = 'https://x.example/l' }",
                &["S left:1.0.0 now comes"],
            ),
        ],
    );
}

#[test]
fn cargo_settings_that_run_programs_or_replace_sources_are_found() {
    let replaced = |by: &str| format!("[source.crates-io]\nreplace-with = 'm'\n[source.m]\n{by}");
    for path in [".cargo/config.toml", ".cargo/config"] {
        check(
            path,
            &[
                (ADDED, "[alias]\nb = 'build'\n[build]\nrustflags = ['-D', 'warnings']", &[]),
                ("", "[build]\nrustc-wrapper = './w'", &["H build.rustc-wrapper to `./w`"]),
                (
                    "",
                    "[target.x]\nrunner = ['a', 'b']\nlinker = 'l'",
                    &["H `[a, b]`", "H target.x.linker"],
                ),
                ("", "[target.x]\nrustflags = '-C linker=./l'", &["H linker=./l"]),
                ("", &replaced("directory = 'vendor'"), &[]),
                ("", &replaced("directory = '../vendor'"), &["S outside"]),
                ("", &replaced("registry = 'sparse+https://x.example/'"), &["S from x.example"]),
                ("", &replaced(""), &["S replace-with to `m`"]),
                ("", "[registries.ours]\nindex = 'https://x.example/i'", &["S x.example/i"]),
                ("", "[patch.crates-io]\nleft.git = 'https://x.example/l'", &["S left now comes"]),
            ],
        );
    }
}

#[test]
fn cargo_lock_is_read_in_its_first_and_its_present_format() {
    let old = CARGO_LOCK;
    let from =
        |source| old.replace("registry+https://github.com/rust-lang/crates.io-index", source);
    let first = |digit: &str| {
        let checksum = format!("[metadata]\n'checksum left 1.0.0 (x)' = '{}'", digit.repeat(64));
        old.replace("checksum = \"aaaa\"", "") + &checksum
    };
    check(
        "Cargo.lock",
        &[
            (old, &old.replace("1.0.0", "1.1.0").replace("aaaa", "bbbb"), &[]),
            (old, &old.replace("app", "member"), &[]),
            (
                old,
                &old.replace("left", "right"),
                &["N right 1.0.0 is a new package, brought in by top (top → right)."],
            ),
            (old, &old.replace("aaaa", "bbbb"), &["S another hash"]),
            (old, &old.replace("checksum", "# checksum"), &["S lost the hash"]),
            (
                old,
                &from("sparse+https://x.example/"),
                &["S x.example; the rest of this lock file uses crates.io."],
            ),
            (old, &from("git+https://x.example/l?rev=a#abc"), &["S the git repository"]),
            (&first("a"), &first("b"), &["S another hash"]),
            (&first("a"), &old.replace("aaaa", &"a".repeat(64)), &[]),
        ],
    );
}

#[test]
fn go_modules_are_found_when_new_or_replaced() {
    let old =
        "module app // ours\n\ngo 1.22\n\nrequire (\n\ta.example/left v1.0.0 // indirect\n)\n";
    let with = |line: &str| format!("{old}{line}\n");
    let tree = [("go.work", "use (\n./app\n./lib\n)"), ("lib/go.mod", "module a.example/lib")];
    check_in(
        &tree,
        "app/go.mod",
        &[
            (old, &old.replace("v1.0.0", "v1.1.0"), &[]),
            (old, &with("require \"a.example/right\" v1.0.0"), &["N a.example/right"]),
            (old, &with("require a.example/lib v0.0.0"), &[]),
            (old, &with("require b.example/x v0.0.0\nreplace b.example/x => ../x"), &[]),
            (old, &with("replace a.example/left => a.example/left v0.9.0"), &[]),
            (old, &with("replace a.example/left => ../../left"), &["S outside"]),
            (
                old,
                &with("replace(\na.example/left v1.0.0 => b.example/fork v1.0.0\n)"),
                &["S b.example/fork"],
            ),
        ],
    );
    check(
        "go.work",
        &[
            ("", "go 1.22\nuse ./a", &[]),
            ("", "use ../a", &["S outside"]),
            ("", "replace a.example/left => b.example/fork v1.0.0", &["S b.example/fork"]),
        ],
    );
    let only_mod = "a.example/left v1.0.0/go.mod h1:mod=\n";
    check(
        "go.sum",
        &[
            (GO_SUM, &GO_SUM.replace("v1.0.0", "v1.1.0").replace("h1:", "h1:x"), &[]),
            (GO_SUM, only_mod, &[]),
            (ADDED, only_mod, &[]),
            (ADDED, GO_SUM, &["N a.example/left v1.0.0 is a new package."]),
            (GO_SUM, &GO_SUM.replace("code", "other"), &["S another hash"]),
            (GO_SUM, &GO_SUM.replace("h1:mod", "h1:other"), &["S another hash"]),
        ],
    );
}
