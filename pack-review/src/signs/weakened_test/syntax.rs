//! Which files hold tests or their settings, and how each language writes a test and a skip mark.

use std::sync::LazyLock;

use regex::{Regex, RegexSet};

use crate::text::regex;

/// The patterns apply to one trimmed line.
pub(super) struct Language {
    /// Matches an attribute that makes the next function a test.
    pub attribute: Option<Regex>,
    /// Matches the first line of a test, or of any function if there is an `attribute`. The group
    /// that takes part in the match is the name.
    pub definition: Regex,
    /// Matches a skip or focus mark.
    pub mark: Regex,
    pub has_block_comments: bool,
}

/// Extensions, attribute, definition and mark.
#[rustfmt::skip]
const LANGUAGES: &[(&[&str], Option<&str>, &str, &str)] = &[
    (&["rs"], Some(r"^#\[(?:\w+::)*(?:test|rstest|test_case|wasm_bindgen_test)\b"), r"\bfn\s+(\w+)",
        r"(?:^|\]\s*)#\[(?:ignore\b|cfg_attr\(.*\bignore\b)"),
    (&["py"], None, r"^(?:async\s+)?def\s+(test\w*)",
        r"\bmark\.(?:skip|skipif|xfail)\b|\b(?:pytest\.(?:skip|xfail)|self\.skipTest)\(|^raise\s+(?:\w+\.)?SkipTest|^@(?:unittest\.)?(?:skip(?:If|Unless)?|expectedFailure)\b"),
    (&["js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts"], None,
        r#"(?:^|[\s{(;])(?:Deno\.)?[xf]?(?:it|test|specify)(?:\.\w+(?:\([^()]*\))?)*\(\s*(?:'([^']+)|"([^"]+)|`([^`]+))"#,
        r"\b(?:it|test|describe|suite|context|specify|this|t)(?:\.\w+)*\.(?:skip|skipIf|only|fixme)\s*[(.]|(?:^|[\s{(;])(?:x(?:it|test|describe|context)|fit|fdescribe)\(\s*['\x22`]"),
    (&["go"], None, r"^func\s+(?:\([^)]*\)\s*)?((?:Test|Fuzz)\w+)\(", r"\b(?:[tbf]|tb|T\(\))\.Skip(?:f|Now)?\("),
    (&["java", "kt", "scala", "groovy"], Some(r"(?:^|\s)@(?:[\w.]+\.)?(?:Test|ParameterizedTest|RepeatedTest|TestFactory)\b"),
        r"\bfun\s+`([^`]+)`|\b(?:void|fun|def|Stream<\w+>)\s+(\w+)\s*\(", r"(?:^|\s)@(?:[\w.]+\.)?(?:Disabled|Ignore)\b"),
    (&["cs"], Some(r"^\[(?:Test|TestCase|TestMethod|Fact|Theory)\b"), r"\b(?:void|Task)\s+(\w+)\s*\(",
        r"^\[(?:.*,\s*)?Ignore\b|^\[.*\bSkip\s*="),
    (&["rb"], None, r#"^(?:def\s+(test_\w+)|[xf]?(?:it|test|specify)[\s(]+(?:'([^']+)|"([^"]+)))"#,
        r"^(?:x(?:it|describe|context|specify)|fit|fdescribe|skip|pending)(?:$|[\s(]+['\x22]|\s+(?:if|unless)\b)"),
    (&["php"], None, r"\bfunction\s+(test\w+)", r"\bmarkTest(?:Skipped|Incomplete)\("),
    (&["swift"], None, r"\bfunc\s+(test\w+)", r"\bXCTSkip"),
    (&["c", "cc", "cpp", "cxx"], None, r"^TEST(?:_F|_P|_CASE)?\(\s*([^)]+)\)", r"\bDISABLED_|\bGTEST_SKIP\("),
    (&["bats"], None, r#"^@test\s+['"]([^'"]+)"#, r"^skip\b"),
];

pub(super) fn language(path: &str) -> Option<&'static Language> {
    static COMPILED: [std::sync::OnceLock<Language>; LANGUAGES.len()] =
        [const { std::sync::OnceLock::new() }; LANGUAGES.len()];
    let extension = path.rsplit_once('.')?.1.to_ascii_lowercase();
    let index = LANGUAGES.iter().position(|it| it.0.contains(&extension.as_str()))?;
    let (_, attribute, definition, mark) = LANGUAGES[index];
    Some(COMPILED[index].get_or_init(|| Language {
        attribute: attribute.map(ascii_regex),
        definition: ascii_regex(definition),
        mark: ascii_regex(mark),
        has_block_comments: !matches!(extension.as_str(), "py" | "rb" | "bats"),
    }))
}

/// With ASCII classes, a pattern compiles to a small automaton.
fn ascii_regex(pattern: &str) -> Regex {
    let pattern = pattern.replace(r"\b", r"(?-u:\b)").replace(r"\w", "[[:word:]]");
    regex(&pattern)
}

/// What a file's path says about it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// Its name is that of a test file.
    Test,
    /// It is code in a folder of tests, which may also hold helpers.
    InTestFolder,
    /// Rust code, any file of which can hold tests.
    RustSource,
    /// It can set a coverage floor or run a test command.
    Settings,
    /// It can run a test command.
    Script,
}

pub(super) fn role(path: &str) -> Option<Role> {
    #[rustfmt::skip]
    const ROLES: [(Role, &str); 5] = [
        (Role::Settings, r"(?i)(?:^|/)(?:package\.json|pyproject\.toml|(?:setup|tox|pytest)\.(?:cfg|ini)|\.coveragerc|\.?codecov\.ya?ml|\.(?:nyc|c8)rc[^/]*|(?:jest|vitest|vite|nyc|karma)\.conf[^/]*|\.?tarpaulin\.toml|pom\.xml|build\.gradle(?:\.kts)?|\.simplecov|(?:GNU)?makefile|\.?justfile|noxfile\.py|\.gitlab-ci\.yml)$|^\.(?:github|gitea|forgejo)/(?:workflows|actions)/.*\.ya?ml$"),
        (Role::Script, r"(?i)\.(?:sh|bash|mk)$"),
        (Role::Test, r"(?:^|/)(?:test_[^/]*\.(?:py|rb|c|cc|cpp)|tests\.(?:py|rs)|[^/]*[._-](?:test|spec|tests|unittest|cy|e2e)\.[a-z]+|[^/]*Tests?\.(?:java|kt|scala|groovy|cs|php|swift)|[^/]*\.bats|tests/[^/]*\.rs)$"),
        (Role::InTestFolder, r"(?i)(?:^|/)(?:tests?|__tests__|specs?|e2e|testing|[^/]*[._-]tests?)/|(?:^|/)(?:conftest\.py|test\.[a-z]+)$"),
        (Role::RustSource, r"\.rs$"),
    ];
    static PATHS: LazyLock<RegexSet> = LazyLock::new(|| {
        RegexSet::new(ROLES.map(|(_, pattern)| pattern))
            .expect("the patterns are fixed, and tested")
    });
    let role = ROLES[PATHS.matches(path).into_iter().next()?].0;
    (matches!(role, Role::Settings | Role::Script) || language(path).is_some()).then_some(role)
}

/// Matches a test command whose failure is ignored. The group is the command.
pub(super) static IGNORED_FAILURE: LazyLock<Regex> = LazyLock::new(|| {
    ascii_regex(concat!(
        r"(\b(?:pytest|tox|nox|unittest|jest|vitest|mocha|rspec|phpunit|ctest|bats|nextest|node --test|",
        r"(?:cargo|go|npm|pnpm|yarn|bun|deno|make|just|mvnw?|gradlew?|dotnet|mix|rake|playwright|swift)",
        r"(?: +[^ |&;]+){0,4}? +(?:test|check|verify))\b(?:[^|&;]|>&)*|(?:^| |[^ ]*/)(?:run[_-])?tests?\.sh\b[^|&;]*|",
        r#"^"test[^"]*"\s*:[^|]*)\|\|\s*(?:true\b|:|exit 0|echo\b)"#,
    ))
});

/// Matches a coverage floor. The groups are its name and its value.
pub(super) static FLOOR: LazyLock<Regex> = LazyLock::new(|| {
    ascii_regex(concat!(
        r"\b((?:cov-)?fail[_-]under(?:-[a-z]+)?|minimum(?:_coverage)?|branches|functions|lines|statements|target)",
        r#"["'>]?\s*[=: ]?\s*["']?([0-9]+(?:\.[0-9]+)?)(?:[^0-9A-Za-z._-]|$)"#,
    ))
});
