//! What well-known programs and actions do with the repository's files.
//!
//! A command is written as its program and the subcommands that must follow. `|` separates
//! alternatives for one word. Lists of options and files are separated by spaces.

use crate::signs::ci::text::is_among;

/// A command that runs the rest of its words as another command.
pub(super) struct Wrapper {
    pub command: &'static str,
    /// The options that take a value.
    pub with_value: &'static str,
    /// The options whose value is the working directory.
    pub folder: &'static str,
    /// How many operands stand before the other command.
    pub operands: usize,
}

const fn wrapper(command: &'static str, with_value: &'static str) -> Wrapper {
    Wrapper { command, with_value, folder: "", operands: 0 }
}

pub(super) const UV_OPTIONS: &str = "--directory --project --package --python -p --with -w \
    --with-editable --with-requirements --group --only-group --no-group --extra --env-file --index \
    --index-url --default-index --extra-index-url --from --resolution --config-file --exclude-newer";

pub(super) const WRAPPERS: &[Wrapper] = &[
    wrapper("exec|command|builtin|nohup|setsid|call|cross-env|corepack|dbus-run-session", ""),
    wrapper(
        "time|nice|ionice|stdbuf|unbuffer|chronic|caffeinate|winpty|sccache|ccache",
        "-n -o -f",
    ),
    wrapper("sudo|doas", "-u -g -h -p --user --group"),
    Wrapper { folder: "-C --chdir", ..wrapper("env", "-u --unset -C --chdir") },
    Wrapper { operands: 1, ..wrapper("timeout|flock|taskset", "-s -k -w --signal --kill-after") },
    wrapper("xvfb-run", "-s -n -f -e -p -w --server-args --server-num --auth-file --error-file"),
    wrapper("xargs", "-n -I -P -L -d -a -s -E"),
    wrapper("retry|valgrind|strace|c8|nyc|dotenv|env-cmd", "-e -f -o -r -t --reporter"),
    wrapper("npx|pnpx|bunx", "-p --package"),
    Wrapper { folder: "--directory", ..wrapper("uv run", UV_OPTIONS) },
    wrapper("uv tool run", UV_OPTIONS),
    wrapper("uvx", UV_OPTIONS),
    wrapper(
        "poetry|pipenv|pdm|rye|hatch|pipx|pixi|conda|mamba|micromamba run",
        "-n -e --name --spec",
    ),
    wrapper("bundle|composer|asdf|rbenv|pyenv|opam exec", ""),
    wrapper("op|doppler|dotenvx|infisical|devbox run", "-f -p -c --env-file --project --config"),
    Wrapper { operands: 1, ..wrapper("rustup run", "") },
    Wrapper { operands: 1, ..wrapper("aws-vault|direnv exec", "") },
];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Language {
    Shell,
    Windows,
    JavaScript,
    Python,
    Ruby,
    /// Its scripts are in reach, and are not read.
    Other,
}

/// A program that runs the file that its first operand names.
pub(super) struct Interpreter {
    pub command: &'static str,
    pub language: Language,
    pub with_value: &'static str,
    /// The options whose value is the script's text.
    pub inline: &'static str,
    /// The options whose value is one more file to run.
    pub loads: &'static str,
}

const fn interpreter(
    command: &'static str,
    language: Language,
    with_value: &'static str,
) -> Interpreter {
    Interpreter { command, language, with_value, inline: "", loads: "" }
}

const NODE_OPTIONS: &str = "-e --eval -p --print -r --require --import --preload --loader \
    --experimental-loader --env-file --tsconfig -P --project -C --conditions --config --import-map";
const PYTHON_OPTIONS: &str = "-c -m -W -X --rcfile --source --include --omit --data-file";

pub(super) const INTERPRETERS: &[Interpreter] = &[
    interpreter("sh|bash|zsh|dash|ksh|ash|bats", Language::Shell, ""),
    interpreter("pwsh|powershell|cmd", Language::Windows, ""),
    Interpreter {
        inline: "-e --eval -p --print",
        loads: "-r --require --import --preload --loader --experimental-loader",
        ..interpreter(
            "node|nodejs|tsx|ts-node|ts-node-esm|esno|esr|jiti|zx|vite-node|babel-node|bun",
            Language::JavaScript,
            NODE_OPTIONS,
        )
    },
    interpreter("deno run", Language::JavaScript, "-c --config --import-map"),
    Interpreter { inline: "-c", ..interpreter("python|pypy|py", Language::Python, PYTHON_OPTIONS) },
    interpreter("coverage run", Language::Python, PYTHON_OPTIONS),
    Interpreter { inline: "-e", loads: "-r", ..interpreter("ruby", Language::Ruby, "-e -r -I") },
    Interpreter { inline: "-e -E", ..interpreter("perl", Language::Other, "-e -E -I -M") },
    Interpreter { inline: "-r", loads: "-f", ..interpreter("php", Language::Other, "-r -f -d -c") },
    Interpreter {
        inline: "-e -c",
        ..interpreter(
            "lua|luajit|Rscript|julia|groovy|elixir|escript|tclsh|expect|osascript|nu|fish|jbang|\
             kotlin|rust-script|ansible-playbook",
            Language::Other,
            "-e -c -i",
        )
    },
];

/// The language of a file that is run by its name alone, and has no `#!` line.
pub(super) fn language_of(extension: &str) -> Option<Language> {
    let table = [
        ("sh bash zsh bats", Language::Shell),
        ("ps1 psm1 bat cmd", Language::Windows),
        ("js mjs cjs jsx ts mts cts tsx", Language::JavaScript),
        ("py", Language::Python),
        ("rb", Language::Ruby),
    ];
    table.into_iter().find(|(extensions, _)| is_among(extension, extensions)).map(|it| it.1)
}

/// Commands that build, test or start the whole project.
pub(super) const PROJECT_COMMANDS: &[&str] = &[
    "cargo|cross build|b|test|t|run|r|check|c|clippy|bench|doc|nextest|llvm-cov|tarpaulin|miri|\
     publish|package|hack|fuzz|xtask|zigbuild|codspeed|insta|auditable",
    "go build|test|run|generate|install|tool",
    "gotestsum|ginkgo|goreleaser|mage|ko|xcaddy",
    "pytest|py.test|unittest|nose2|tox|nox|behave|sphinx-build|mkdocs|cibuildwheel|maturin|pyinstaller",
    "uv|poetry|pdm|hatch|flit build|test",
    "jest|vitest|mocha|ava|tap|uvu|karma|jasmine|cypress|wdio|webpack|rollup|parcel|tsup|tsdown|\
     unbuild|vite|vitepress|next|nuxt|nuxi|astro|gatsby|docusaurus|ng|react-scripts|storybook|\
     electron-builder|gulp|grunt|nx|turbo",
    "playwright|deno|bun test|bench",
    "mvn|mvnw|gradle|gradlew|sbt|ant|lein|bazel|bazelisk|buck2|msbuild|xcodebuild|fastlane",
    "dotnet|swift|zig|flutter|dart|stack|cabal|nix|dune build|test|run|publish|pack",
    "mix test|compile|run|release",
    "cc|c++|gcc|g++|clang|clang++|rustc|javac|cmake|ctest|ninja|meson|scons",
    "rake|rspec|rails|jekyll|phpunit|pest",
    "docker|podman|buildah build|bud|compose",
    "docker buildx build|bake",
    "docker-compose|earthly|task|invoke|pre-commit|prek",
    "terraform|tofu|terragrunt plan|apply",
    "pulumi|cdk up|preview|deploy|synth|diff",
];

/// Programs that run a file of a fixed name, like `make` does.
pub(super) const OWN_FILES: &[(&str, &str)] = &[
    ("tox", "tox.ini tox.toml"),
    ("nox", "noxfile.py"),
    ("invoke", "tasks.py"),
    ("task", "Taskfile.yml Taskfile.yaml"),
    ("mage", "magefile.go"),
    ("rake", "Rakefile"),
    ("fastlane", "fastlane/Fastfile"),
    ("gulp", "gulpfile.js gulpfile.mjs"),
    ("grunt", "Gruntfile.js"),
    ("goreleaser", ".goreleaser.yml .goreleaser.yaml"),
    ("pre-commit|prek", ".pre-commit-config.yaml"),
    ("eslint", "eslint.config.js eslint.config.mjs eslint.config.cjs eslint.config.ts"),
    ("gradlew", "gradle/wrapper/gradle-wrapper.jar gradle/wrapper/gradle-wrapper.properties"),
    ("mvnw", ".mvn/wrapper/maven-wrapper.jar .mvn/wrapper/maven-wrapper.properties"),
];

pub(super) const PYTHON_PROJECT: &str = "pyproject.toml setup.py setup.cfg";

/// Commands that install packages, with the files that say which. `npm.rs` and `install.rs` have
/// those that need more than a list.
pub(super) const INSTALLERS: &[(&str, &str)] = &[
    ("poetry install|sync|update|add", "pyproject.toml poetry.lock poetry.toml"),
    ("pdm install|sync|update|add", "pyproject.toml pdm.lock pdm.toml"),
    ("pipenv install|sync|update", "Pipfile Pipfile.lock"),
    ("pixi install|run", "pixi.toml pixi.lock"),
    ("cargo fetch|vendor", "Cargo.toml Cargo.lock .cargo/config.toml"),
    ("go get", "go.mod go.sum go.work"),
    ("go mod download|vendor", "go.mod go.sum go.work"),
    ("bundle install|update", "Gemfile Gemfile.lock .bundle/config *.gemspec"),
    ("composer install|update|require", "composer.json composer.lock"),
    ("deno install", "deno.json deno.jsonc deno.lock package.json"),
    ("dotnet restore", "nuget.config packages.lock.json Directory.Packages.props"),
    ("mix deps.get", "mix.exs mix.lock"),
    ("flutter|dart pub get", "pubspec.yaml pubspec.lock"),
    ("pod install", "Podfile Podfile.lock"),
];

/// Actions that stand for a command: the action, the input that must be set, and the command.
pub(super) const ACTIONS: &[(&str, &str, &str)] = &[
    ("docker/build-push-action", "", "docker build"),
    ("docker/bake-action", "", "docker buildx bake"),
    ("goreleaser/goreleaser-action", "args", "goreleaser"),
    ("gradle/gradle-build-action", "arguments", "gradle"),
    ("github/codeql-action/autobuild", "", "make"),
    ("actions-rs/cargo", "", "cargo build"),
    ("pyo3/maturin-action", "", "maturin"),
    ("pypa/cibuildwheel", "", "cibuildwheel"),
    ("pre-commit/action", "", "pre-commit"),
    ("cypress-io/github-action", "", "npm ci; cypress"),
    ("pnpm/action-setup", "run_install", "pnpm install"),
    ("bahmutov/npm-install", "", "npm ci"),
    ("ruby/setup-ruby", "bundler-cache", "bundle install"),
    ("ramsey/composer-install", "", "composer install"),
];

/// The last words of the names of inputs that actions run as shell commands.
pub(super) const COMMAND_INPUTS: &str = "run command commands cmd script exec build start publish";

/// How many of `words` the pattern takes, if they are that command. `program` stands for the first.
pub(super) fn matched(pattern: &str, program: &str, words: &[String]) -> Option<usize> {
    pattern.contains(program).then_some(())?;
    let mut expected = pattern.split(' ');
    let fits = |choices: &str, word: &str| choices.split('|').any(|choice| choice == word);
    fits(expected.next()?, program).then_some(())?;
    let mut taken = 1;
    for choices in expected {
        // Options may stand before a subcommand, and a word after an option may be its value.
        let is_option = |index: usize| words[index].starts_with(['-', '+']);
        let mut before = (taken..words.len())
            .skip_while(|&it| !fits(choices, &words[it]) && (is_option(it) || is_option(it - 1)));
        taken = before.next().filter(|&index| fits(choices, &words[index]))? + 1;
    }
    Some(taken)
}
