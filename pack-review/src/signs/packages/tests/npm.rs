//! Manifests and settings of npm, pnpm, Yarn and Bun.

use super::{ADDED, check, check_in};

#[test]
fn a_script_is_found_when_it_is_new_or_changed() {
    let script = |name: &str, command: &str| format!(r#"{{"scripts": {{"{name}": "{command}"}}}}"#);
    let hooks = [
        "preinstall",
        "install",
        "postinstall",
        "prepublish",
        "preprepare",
        "prepare",
        "postprepare",
    ];
    for hook in hooks {
        let (one, other) = (script(hook, "node a.js"), script(hook, "node b.js"));
        let bumped = one.replacen('{', r#"{"version": "2.0.0", "#, 1);
        check(
            "package.json",
            &[
                (
                    ADDED,
                    &one,
                    &[&format!("H package.json now runs `node a.js` on install ({hook}).")],
                ),
                (&one, &other, &["H `node b.js`"]),
                (&one, &bumped, &[]),
                (&one, "{}", &[]),
            ],
        );
    }
    check(
        "package.json",
        &[
            ("{}", &script("test", "jest"), &[]),
            ("{}", &script("prepublishOnly", "tsc"), &[]),
            ("{}", &script(r"post\u0069nstall", "x"), &["H (postinstall)"]),
            ("{}", "{\n\t// why\n\t\"scripts\": {\"install\": \"x\", /* c */},\n}", &["H `x`"]),
        ],
    );
}

#[test]
fn a_dependency_is_found_when_it_leaves_the_registry() {
    let with = |spec: &str| format!(r#"{{"dependencies": {{"left": "{spec}"}}}}"#);
    let cases: [(&str, &[&str]); 20] = [
        ("^2.0.0", &[]),
        ("latest", &[]),
        ("catalog:", &[]),
        ("workspace:*", &[]),
        ("workspace:~", &[]),
        ("workspace:../../left", &["S outside"]),
        ("npm:^2.0.0", &[]),
        ("npm:left@2", &[]),
        ("file:../left", &[]),
        ("patch:left@npm%3A1.0.0#./left.patch", &[]),
        ("file:../../left", &["S ../../left, outside this repository"]),
        ("link:/opt/left", &["S outside"]),
        ("~/left", &["S outside"]),
        (
            "npm:@other/left@1",
            &["S left is now another name for the package @other/left.", "N @other/left"],
        ),
        ("npm:other", &["S the package other", "N other"]),
        ("someone/left#main", &["S left now comes from the git repository someone/left#main."]),
        ("git@example.com:a/left.git", &["S git repository"]),
        ("git+https://example.com/left.git", &["S git repository"]),
        ("https://example.com/left.tgz", &["S from https://example.com/left.tgz."]),
        ("patch:left@https%3A//example.com/l.tgz#./left.patch", &["S https://example.com/l.tgz"]),
    ];
    for (spec, expected) in cases {
        check("app/package.json", &[(&with("^1.0.0"), &with(spec), expected)]);
    }
    check("package.json", &[(&with("npm:other@1"), &with("npm:other@2"), &[])]);
    check_in(
        &[("vendor", "-> ../elsewhere")],
        "package.json",
        &[(&with("1"), &with("file:vendor/left"), &["S outside"])],
    );
}

#[test]
fn overrides_and_permissions_are_read_wherever_a_tool_takes_them() {
    check(
        "package.json",
        &[
            ("{}", r#"{"overrides": {"a": "2", "b": {".": "1", "c": "$c"}}}"#, &[]),
            (
                "{}",
                r#"{"overrides": {"a@1": {"b": {".": "github:x/b"}}}}"#,
                &["S b now comes from"],
            ),
            ("{}", r#"{"resolutions": {"**/@s/b": "npm:c@1"}}"#, &["S @s/b is now another name"]),
            ("{}", r#"{"pnpm": {"overrides": {"a>b@>=1": "npm:b@2", "c": "-"}}}"#, &[]),
            (
                "{}",
                r#"{"pnpm": {"overrides": {"a>b": "https://x.example/b"}}}"#,
                &["S b now comes"],
            ),
            ("{}", r#"{"pnpm": {"onlyBuiltDependencies": ["a"]}}"#, &["H a may now run"]),
            (
                r#"{"trustedDependencies": ["a", "b"]}"#,
                r#"{"trustedDependencies": ["c", "a"]}"#,
                &["H c may"],
            ),
            (
                "{}",
                r#"{"dependenciesMeta": {"a": {"built": true}, "b": {"built": false}}}"#,
                &["H a may"],
            ),
            (r#"{"pnpm": {"neverBuiltDependencies": ["a"]}}"#, "{}", &["H no longer has a in"]),
            ("{}", r#"{"workspaces": ["a/*", "../b/*"]}"#, &["S ../b/*, outside"]),
            ("{}", r#"{"packageManager": "pnpm@9.1.0+sha512.abc"}"#, &[]),
            (
                "{}",
                r#"{"packageManager": "yarn@https://x.example/y.js"}"#,
                &["S yarn now comes from"],
            ),
        ],
    );
    check(
        "pnpm-workspace.yaml",
        &[
            ("packages: [a]", "packages: [a, b]\nallowBuilds: {a: false}", &[]),
            (
                "onlyBuiltDependencies: [a]",
                "allowBuilds:\n  a: true\n  b: true",
                &["H b may now run"],
            ),
            ("", "dangerouslyAllowAllBuilds: true", &["H dangerouslyAllowAllBuilds"]),
            ("dangerouslyAllowAllBuilds: false", "", &[]),
            ("catalog: {a: ^1}", "catalog: {a: ^2, b: ^1}", &["N b is a new dependency"]),
            ("", "overrides:\n  a: github:x/a # why", &["S a now comes from"]),
            ("", "configDependencies: {a: 1.0.0+sha512-x}", &["H a can now run code"]),
        ],
    );
}

#[test]
fn a_name_is_new_unless_the_manifest_had_it_or_the_workspace_has_it() {
    let tree = [
        ("package.json", r#"{"workspaces": ["packages/*", "./tools/**"]}"#),
        ("packages/core/package.json", r#"{"name": "@app/core"}"#),
        ("tools/a/b/package.json", r#"{"name": "deep"}"#),
        ("other/package.json", r#"{"name": "other"}"#),
    ];
    check_in(
        &tree,
        "packages/web/package.json",
        &[
            (r#"{"devDependencies": {"a": "1"}}"#, r#"{"dependencies": {"a": "2"}}"#, &[]),
            ("{}", r#"{"dependencies": {"@app/core": "*", "deep": "1.0.0"}}"#, &[]),
            ("{}", r#"{"optionalDependencies": {"other": "*"}}"#, &["N other is a new dependency"]),
            (
                r#"{"dependencies": {"a": "workspace:*"}}"#,
                r#"{"dependencies": {"a": "1"}}"#,
                &["N a is"],
            ),
        ],
    );
}

#[test]
fn settings_are_found_in_the_direction_that_runs_more_or_leaves_the_registry() {
    check(
        ".npmrc",
        &[
            (ADDED, "# registry=https://x.example\nsave-exact=true\nignore-scripts", &[]),
            ("", "registry=https://registry.yarnpkg.com/", &[]),
            ("", "registry = \"https://x.example/npm/\"", &["S from x.example/npm (registry)."]),
            ("", "registry=http://registry.npmjs.org ; old", &["S http://registry.npmjs.org"]),
            ("", "@s:registry=https://x.example", &["S (@s:registry)"]),
            ("", "registry=${MIRROR}", &["S `${MIRROR}`"]),
            ("registry=https://x.example", "registry=https://x.example/ # same", &[]),
            (
                "registry=https://x.example",
                "registry=https://registry.npmjs.org",
                &["S registry.npmjs.org"],
            ),
            (
                "",
                "git=./g\nnode-options=--require ./x.js\n\tscript-shell=./s",
                &["H git", "H node-options", "H script-shell"],
            ),
            ("ignore-scripts=false", "ignore-scripts=true", &[]),
            ("ignore-scripts=true", "ignore-scripts=false", &["H sets ignore-scripts to `false`"]),
            ("ignore-scripts=true", "", &["H no longer has ignore-scripts"]),
            ("ignore-scripts=true", "[off]\nignore-scripts=true", &["H no longer has"]),
        ],
    );
    check(
        ".yarnrc",
        &[
            ("", "# yarn lockfile v1\n--install.frozen-lockfile true", &[]),
            (
                "",
                "\"@s:registry\" \"https://x.example\"\nyarn-path ./y.js",
                &["S x.example", "H `./y.js`"],
            ),
            ("--install.ignore-scripts true", "", &["H no longer has"]),
        ],
    );
    check(
        ".yarnrc.yml",
        &[
            ("", "nodeLinker: node-modules\nenableScripts: false", &[]),
            ("enableScripts: false", "enableScripts: true", &["H enableScripts"]),
            (
                "yarnPath: a.cjs",
                "yarnPath: b.cjs\nplugins:\n  - path: p.cjs",
                &["H b.cjs", "H p.cjs"],
            ),
            (
                "",
                "npmScopes:\n  s:\n    npmRegistryServer: https://x.example",
                &["S (npmScopes.s)"],
            ),
            ("", "npmRegistryServer: https://x.example", &["S x.example"]),
        ],
    );
    check(
        "bunfig.toml",
        &[
            ("", "[test]\ncoverage = true", &[]),
            (
                "",
                "[install]\nregistry = { url = 'https://x.example', token = 't' }",
                &["S x.example"],
            ),
            ("", "[install.scopes]\ns = 'https://x.example'", &["S (scopes.s)"]),
            ("", "preload = ['./a.ts']", &["H ./a.ts"]),
        ],
    );
}

#[test]
fn any_change_to_a_file_that_is_a_hook_is_found() {
    for path in ["binding.gyp", "a/.pnpmfile.cjs", ".pnpmfile.mjs", ".yarn/releases/yarn.cjs"] {
        check(path, &[(ADDED, "a\n", &["H is new"]), ("a\n", "a\nb\n", &["H has changed"])]);
    }
}
