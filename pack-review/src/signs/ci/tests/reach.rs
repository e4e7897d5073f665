//! Which files an exposed job runs.

use super::*;

#[test]
fn a_hit_has_its_sentence_chain_and_lines() {
    let manifest = "{\n  \"scripts\": {\n    \"ship\": \"node tools/ship.js\"\n  }\n}";
    let files = [("package.json", manifest), ("tools/ship.js", "")];
    let exposure =
        Repository::new(&running("echo\nnpm run ship\n./a.sh\ncargo test\nnpm ci"), &files)
            .exposure("");
    let hit = exposure.reach("tools/ship.js", Jobs::All).unwrap();
    let job = "in ci.yml, job deploy, with secrets.AWS_KEY";
    assert_eq!(hit.text, format!("tools/ship.js runs {job} (npm run ship → tools/ship.js)."));
    assert_eq!(hit.chain, ["npm run ship", "tools/ship.js"]);
    assert_eq!(
        Vec::from_iter(hit.lines.iter().map(|it| (&*it.path, it.number, &*it.text))),
        [(CI, 10, "npm run ship"), ("package.json", 3, "\"ship\": \"node tools/ship.js\"")]
    );
    let text = |path| exposure.reach(path, Jobs::All).unwrap().text;
    assert_eq!(text("a.sh"), format!("a.sh runs {job}."));
    assert_eq!(text("A.sh"), format!("A.sh runs {job} (a.sh)."));
    assert_eq!(
        text("package-lock.json"),
        format!("package-lock.json decides what is installed {job} (npm ci → package-lock.json).")
    );
    let project = |path| exposure.runs_project(path, Jobs::All).map(|hit| hit.text);
    assert_eq!(project("src/lib.rs"), Some(format!("The project's code runs {job} (cargo test).")));
    assert_eq!(["docs/a.md", "logo.PNG", "LICENSE-MIT"].map(project), [None, None, None]);
    assert!(
        ["license.py", "CMakeLists.txt", "docs/conf.py"].map(project).iter().all(Option::is_some)
    );
}

#[test]
fn commands_that_run_a_file() {
    for script in [
        "t/a.sh",
        "./t/../t/a.sh x",
        "bash -euo pipefail t/a.sh",
        "sh < t/a.sh",
        "cat t/a.sh | bash -s x",
        ". t/a.sh",
        "source \"$GITHUB_WORKSPACE/t/a.sh\"",
        "${{ github.workspace }}/t/a.sh",
        "cd t && ./a.sh",
        "(cd x); t/a.sh",
        "pushd x; popd; t/a.sh",
        "cd x; cd -; t/a.sh",
        "if x; then cd y; fi; t/a.sh",
        "D=t; \"${D}\"/a.sh",
        "export D=t; bash -c '$D/a.sh'",
        "${D:-t}/a.sh",
        "if x; then N=a; else N=b; fi; t/$N.sh",
        "C=(bash t/a.sh); \"${C[@]}\"",
        "C='bash t/a.sh'; $C",
        "go() { bash \"$1\"; }; go t/a.sh",
        "echo \"$(t/a.sh)\"",
        "X=`t/a.sh`",
        "diff <(t/a.sh) x",
        "[[ -n $(t/a.sh) ]]",
        "cat <<EOF\n$(t/a.sh)\nEOF",
        "bash <<'EOF'\nt/a.sh\nEOF",
        "case $X in y) t/a.sh;; esac",
        "while x; do t/a.sh; done",
        "eval 't/a.sh'",
        "trap t/a.sh EXIT",
        "for n in a b; do t/$n.sh; done",
        "for f in t/*.sh; do sh \"$f\"; done",
        "t/$UNKNOWN.sh",
        "A=1 sudo -E -u ci env B=2 timeout -s KILL 5m xvfb-run -a t/a.sh",
        "npx cross-env A=1 t/a.sh",
        "env -C t ./a.sh",
        "poetry run t/a.sh",
        "uv --directory t run --with x ./a.sh",
        "PATH=$PWD/t:$PATH; a.sh",
        "$(git rev-parse --show-toplevel)/t/a.sh",
        "\"$UNKNOWN\"/t/a.sh",
        "find t -name '*.sh' -exec bash {} \\;",
        "find t -name '*.sh' | xargs -n 1 bash",
        "mise exec -- t/a.sh",
        "$SHELL t/a.sh",
        "docker run -v $PWD:/w image /w/t/a.sh",
        "x \\\n  && t/a.sh # comment",
    ] {
        assert_reach(&running(script), &[("t/a.sh", "")], "t/a.sh t !t/other.txt");
    }
}

#[test]
fn commands_that_only_read_a_file() {
    for script in [
        "cat t/a.sh",
        "shellcheck t/a.sh",
        "chmod +x t/a.sh",
        "echo t/a.sh",
        "# t/a.sh",
        "bash -n t/a.sh",
        "echo 'x; t/a.sh'",
        "cat <<EOF\nt/a.sh\nEOF",
        "./other.sh t/a.sh",
        "python x.py t/a.sh",
        "git diff -- t/a.sh",
        "cd x && t/a.sh",
        "command -v t/a.sh",
        "/usr/bin/t/a.sh",
        "x > t/a.sh",
        "./$X",
    ] {
        assert_reach(&running(script), &[("t/a.sh", "")], "!t/a.sh !PROJECT");
    }
}

#[test]
fn scripts_are_followed_to_the_end() {
    let cases: &[(&str, Pairs, &str)] = &[
        ("t/a", &[("t/a", "#!/bin/sh\n. \"$(dirname \"$0\")/b\""), ("t/b", "./c; t/a")], "t/b c"),
        (
            "t/a",
            &[("t/a", "H=$(cd \"$(dirname \"${BASH_SOURCE[0]}\")/..\" >/dev/null && pwd)\n$H/b")],
            "b !t/b",
        ),
        ("t/a", &[("t/a", "\u{feff}cd \"${0%/*}\"\r\n\t./b\r\n")], "t/b"),
        ("t/a x/b", &[("t/a", "exec \"$@\"")], "x/b"),
        ("bash hooks/*.sh", &[], "hooks/new.sh !hooks/notes.txt"),
        ("./run", &[("run", "-> t/real"), ("t/real", "./b")], "run t/real b"),
        ("bin/a", &[("bin", "-> x/../t"), ("t/a", "")], "bin t/a"),
        ("vendor/x/a.sh", &[("vendor/x", "<submodule>")], "vendor/x .gitmodules"),
        (
            "pwsh -File t/a.ps1",
            &[("t/a.ps1", "if ($x) { & \"$PSScriptRoot\\b.ps1\" }\n. .\\c.ps1")],
            "t/b.ps1 c.ps1",
        ),
        ("node -r ./pre.js --no-warnings t/a", &[("t/a.js", "")], "pre.js t/a.js"),
        (
            "npx tsx t/a.ts",
            &[
                ("t/a.ts", "import { b } from './b.js'\n// require('./c')"),
                ("t/b.ts", "require('./d')"),
            ],
            "t/b.ts t/d.js !t/c.js !PROJECT",
        ),
        (
            "node t/a.js",
            &[(
                "t/a.js",
                "execSync(`bash t/b.sh ${x}`); spawn('node', ['t/c.js']); read('t/d.sh')",
            )],
            "t/b.sh t/c.js !t/d.sh",
        ),
        (
            "node t/a.js",
            &[
                ("t/a.js", "require('../src')"),
                ("src/index.js", "require('./b')"),
                ("src/b.js", ""),
            ],
            "src/index.js !src/b.js PROJECT",
        ),
        (
            "python3.12 -u t/a.py",
            &[
                ("t/a.py", "import os, b as x\nfrom c import d"),
                ("t/b.py", ""),
                ("t/c/d.py", ""),
                ("t/e.py", ""),
            ],
            "t/b.py t/c/d.py t/os.py !t/e.py",
        ),
        (
            "uv run t/a.py",
            &[("t/a.py", "subprocess.run([sys.executable, 't/b.py'], cwd='t/c.py')")],
            "t/b.py uv.lock",
        ),
        ("python -m t.a -c x", &[("t/a.py", "from . import b"), ("t/b.py", "")], "t/a.py t/b.py"),
        (
            "python -m app",
            &[
                ("app/__init__.py", ""),
                ("app/__main__.py", "import app.b"),
                ("app/b.py", "import app.c"),
                ("app/c.py", ""),
            ],
            "app/__main__.py !app/c.py PROJECT",
        ),
        ("python - <<EOF\nimport t.b\nEOF", &[("t/b.py", "")], "t/b.py"),
        ("bundle exec ruby t/a.rb", &[("t/a.rb", "require_relative 'b'")], "t/b.rb"),
        ("go run ./tools/gen", &[("tools/gen/main.go", "")], "tools/gen/new.go PROJECT"),
        ("npx webpack --config w.js src/a.js", &[], "w.js !src/a.js PROJECT"),
    ];
    for (script, files, expected) in cases {
        assert_reach(&running(script), files, expected);
    }
}

#[test]
fn make_and_just_run_only_what_the_target_needs() {
    let makefile = "include mk/*.mk\nTOOL ?= ./t/tool\nV := $(shell ./version)\n\
        first:\n\t@./first\nship: pack | x.gen\n\t-cd t && \\\n\t  ./ship $$HOME\nifdef X\n\t$(TOOL)\nendif\n\
        pack: data.txt\n\t$(MAKE) -C sub -j 4 inner\n\t$(call step,called)\n%.gen:\n\t./gen-$*\n\
        build:\n\t$(CC) a.c\ndefine step\n@./$(1)\nendef\n";
    let justfile = "import 'more.just'\nmod sub\ndir := 't'\nalias s := ship\nfirst:\n  ./first\n\n\
        # Ships.\n[private]\nship to='x': (pack 'a')\n  @{{ dir / 'ship' }}\n  ./to-{{to}}\n";
    let files = [
        ("Makefile", makefile),
        ("mk/a.mk", "lint:\n\t./lint\n"),
        ("sub/Makefile", "inner:\n\t./inner\n"),
        ("justfile", justfile),
        ("more.just", "pack x:\n  #!/bin/sh\n  cd t\n  ./pack\n"),
        ("sub/mod.just", "inner:\n  ./inner\n"),
    ];
    for (script, expected) in [
        ("make", "Makefile GNUmakefile mk/a.mk mk/new.mk version first !t/ship !PROJECT"),
        (
            "make ship",
            "t/ship t/tool sub/Makefile sub/inner gen-x called !data.txt !first !lint !PROJECT",
        ),
        ("make ship TOOL=./other", "other !t/tool"),
        ("make lint", "lint"),
        ("make build", "PROJECT !a.c"),
        ("make -f sub/Makefile", "inner !Makefile"),
        ("make $TARGET", "first lint t/ship"),
        ("just", "justfile more.just first !t/ship"),
        ("cd sub; just s prod", "t/ship t/pack to-prod !first"),
        ("just sub::inner", "sub/inner"),
    ] {
        assert_reach(&running(script), &files, expected);
    }
}

#[test]
fn package_scripts_and_installs() {
    let top = r#"{ "workspaces": ["p/*"], "scripts": { "preship": "./pre", "ship": "run-s step:*",
        "step:a": "./a && npm run ship", "other": "./other", "test": "vitest", "any": "node",
        "postinstall": "./hook", "prepublishOnly": "./publish" } }"#;
    let files = [
        ("package.json", top),
        (
            "p/x/package.json",
            r#"{ "name": "@s/x", "scripts": { "ship": "./x", "prepare": "./hook" } }"#,
        ),
        ("p/y/package.json", r#"{ "name": "y", "scripts": { "ship": "./y" } }"#),
        ("examples/package.json", "{}"),
        ("r/dev.txt", "-r base.txt # all\n-e ./lib\nflask"),
        ("lib/setup.py", ""),
    ];
    for (script, expected) in [
        ("npm run ship", "package.json .npmrc pre a !other !hook !package-lock.json !PROJECT"),
        ("yarn ship", "a"),
        ("pnpm --silent run ship", "a"),
        ("bun run ship", "a"),
        ("node --run ship", "a"),
        ("bun t/a.ts", "t/a.ts !package.json"),
        ("npm run any -- t/a.js", "t/a.js"),
        ("pnpm tsx t/a.ts", "t/a.ts"),
        ("npm test", "PROJECT"),
        ("npm publish", "publish"),
        ("npm --prefix p/x run ship", "p/x/x !a"),
        ("npm run ship -w y", "p/y/y !p/x/x"),
        ("pnpm --filter @s/x ship", "p/x/x !p/y/y"),
        ("yarn workspace y run ship", "p/y/y !p/x/x"),
        ("pnpm -r ship", "p/x/x p/y/y"),
        (
            "npm ci",
            "package-lock.json .npmrc p/y/package.json hook p/x/hook !examples/package.json !yarn.lock",
        ),
        ("cd p/x && pnpm i --ignore-scripts", "pnpm-lock.yaml .pnpmfile.cjs !hook"),
        ("yarn --frozen-lockfile", "yarn.lock .yarnrc.yml"),
        ("npm install -g tool; pip install tool", "!package.json !pyproject.toml"),
        ("python -m pip install -r r/dev.txt", "r/dev.txt r/base.txt lib/setup.py"),
        ("pip3 install -e '.[test]'", "pyproject.toml setup.py"),
        ("uv sync --locked", "pyproject.toml uv.lock"),
        ("uv run --no-project x", "!uv.lock"),
        ("poetry install", "poetry.lock"),
        ("go mod download", "go.mod go.sum"),
    ] {
        assert_reach(&running(script), &files, expected);
    }
}

#[test]
fn commands_that_run_the_whole_project() {
    for script in [
        "cargo +nightly test",
        "uv run pytest -x",
        "python -m pytest",
        "go test ./...",
        "./gradlew check",
        "mvn -B verify",
        "docker build .",
    ] {
        assert_reach(&running(script), &[], "PROJECT !src/main.rs");
    }
    for script in ["cargo fmt --check", "go version", "docker login", "ruff check ."] {
        assert_reach(&running(script), &[], "!PROJECT");
    }
}

#[test]
fn steps_and_actions() {
    let composite = "inputs: { tool: { default: a } }\nruns:\n  using: composite\n  steps:\n  \
        - { run: '${{ github.action_path }}/own.sh; ./${{ inputs.tool }}', shell: bash }\n  - uses: ./act/c";
    let files = [
        ("act/c/action.yml", composite),
        ("act/n/action.yaml", "runs: { using: node20, main: dist/main.js, post: post.js }"),
        ("act/d/action.yml", "runs: { using: docker, image: Dockerfile }"),
        ("act/d/Dockerfile", "FROM x\nCOPY entry.sh /entry.sh"),
    ];
    for (steps, expected) in [
        ("- uses: ./act/c", "act/c/action.yml act/c/own.sh a !act/c/README.md"),
        ("- { uses: ./act/c, with: { tool: b } }", "b !a"),
        ("- uses: ./act/n", "act/n/action.yml act/n/dist/main.js act/n/post.js"),
        ("- uses: ./act/d", "act/d/Dockerfile act/d/entry.sh"),
        ("- uses: ./act/new", "act/new/action.yml"),
        ("- parallel: [{ uses: $/act/n }, { parallel: [{ run: ./b }] }]", "act/n/post.js b !a"),
        ("- uses: $/act/c", "act/c/action.yml act/c/own.sh a"),
        (
            "- { uses: actions/github-script@v7, with: { script: \"require('./t/a.js')\" } }",
            "t/a.js",
        ),
        (
            "- uses: actions/github-script@v7\n  with:\n    script: await import('${{ github.workspace }}/t/a.js')",
            "t/a.js",
        ),
        ("- { uses: acme/retry@v1, with: { command: ./a, path: ./b } }", "a !b"),
        ("- uses: docker/build-push-action@v6", "PROJECT"),
        ("- { run: ./a, working-directory: t }", "t/a !a"),
        ("- { run: ./a, if: github.ref == 'refs/heads/main' }", "!a"),
        ("- { run: '$A; ${{ env.B }}', env: { A: ./a, B: ./b } }", "a b"),
        ("- run: echo \"D=t\" >> $GITHUB_ENV\n- run: $D/a", "t/a"),
        ("- { run: '.\\t\\a.ps1 -X', shell: pwsh }", "t/a.ps1"),
        ("- { run: \"os.system('./a')\", shell: python }", "a"),
    ] {
        assert_reach(&with_steps(steps), &files, expected);
    }
    let settings = "    defaults: { run: { working-directory: t } }\n    strategy: { matrix: { n: [a, b], include: [{ n: c }] } }";
    assert_reach(
        &(running("./${{ matrix.n }}.sh") + settings),
        &[],
        "t/a.sh t/b.sh t/c.sh !t/d.sh",
    );
}
