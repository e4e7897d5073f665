use std::sync::Arc;

use super::*;

/// One commit's changes, each a path with its old and new text. An empty text is no file.
fn sentences(changes: &[(&str, &str, &str)]) -> Vec<String> {
    let difference = |&(path, old, new): &(&str, &str, &str)| {
        let read = |text: &str| {
            (!text.is_empty()).then(|| Inventory::of(path, &Ok(Arc::new(text.into()))))
        };
        Difference::new(path, 0, vec![read(old)], read(new)).filter(|_| reads(path))
    };
    let differences = Vec::from_iter(changes.iter().filter_map(difference));
    hits(&Vec::from_iter(&differences)).concat().into_iter().map(|hit| hit.text).collect()
}

/// A path, a test named `sums` or the like, and the same test with a mark.
const TESTS: &[(&str, &str, &str)] = &[
    (
        "src/lib.rs",
        "#[test]\nfn sums() {\n    a();\n}",
        "#[test]\n#[ignore = \"slow\"]\nfn sums() {\n    a();\n}",
    ),
    (
        "tests/a.rs",
        "#[tokio::test]\nasync fn sums() {}",
        "#[ignore]\n#[tokio::test]\nasync fn sums() {}",
    ),
    (
        "test_a.py",
        "def test_sums():\n    a()",
        "@pytest.mark.skip(\n    reason='x'\n)\ndef test_sums():\n    a()",
    ),
    ("tests/a.py", "def test_sums():\n\ta()", "@pytest.mark.xfail\ndef test_sums():\n\ta()"),
    (
        "a_test.py",
        "def test_sums(self):\n  a()",
        "@unittest.skip('x')\ndef test_sums(self):\n  a()",
    ),
    ("a.test.ts", "it('sums', () => {\n  a()\n})", "it.skip('sums', () => {\n  a()\n})"),
    ("test/a.js", "test(\"sums\", a)", "test.only(\"sums\", a)"),
    ("a.spec.js", "it(`sums`, a)", "xit(`sums`, a)"),
    (
        "a_test.go",
        "func Test_sums(t *testing.T) {\n\ta()\n}",
        "func Test_sums(t *testing.T) {\n\tt.Skip(\"x\")\n\ta()\n}",
    ),
    ("src/test/ATest.java", "@Test\nvoid sums() {\n}", "@Disabled\n@Test\nvoid sums() {\n}"),
    (
        "ATests.cs",
        "[Fact]\npublic void sums()\n{\n}",
        "[Fact(Skip = \"x\")]\npublic void sums()\n{\n}",
    ),
    ("spec/a_spec.rb", "it 'sums' do\n  a\nend", "xit 'sums' do\n  a\nend"),
    (
        "tests/ATest.php",
        "function test_sums() {\n}",
        "function test_sums() {\n  $this->markTestSkipped('x');\n}",
    ),
    ("ATests.swift", "func test_sums() {\n}", "func test_sums() {\n  throw XCTSkip()\n}"),
    ("a_test.cc", "TEST(A, sums) {\n}", "TEST(A, sums) {\n  GTEST_SKIP();\n}"),
    ("a.bats", "@test \"sums\" {\n}", "@test \"sums\" {\n  skip\n}"),
];

#[test]
fn each_language_has_its_tests_and_marks_found() {
    for &(path, plain, marked) in TESTS {
        let only = |changes: &[(&str, &str, &str)], part: &str| {
            let found = sentences(changes);
            assert!(
                found.len() == 1 && found[0].contains(part) && found[0].contains("sums`"),
                "{path}: {found:?}"
            );
        };
        only(&[(path, plain, marked)], "marks the test");
        only(
            &[(path, plain, &format!("\u{feff}{}", marked.replace('\n', "\r\n")))],
            "marks the test",
        );
        only(&[(path, plain, "\n")], "loses the test");
        only(&[(path, plain, "")], "is deleted, with the test");
        let comment = if path.ends_with(".py") || path.ends_with(".rb") { "# " } else { "// " };
        let commented = String::from_iter(plain.lines().map(|line| format!("{comment}{line}\n")));
        only(&[(path, plain, &commented)], "loses the test");

        let (renamed, moved) = (marked.replace("sums", "adds"), format!("other/{path}"));
        assert_eq!(sentences(&[(path, marked, plain)]), [""; 0], "{path}: a mark is removed");
        assert_eq!(sentences(&[(path, marked, &renamed)]), [""; 0], "{path}: a test is renamed");
        assert_eq!(
            sentences(&[(path, marked, ""), (&moved, "", marked)]),
            [""; 0],
            "{path}: moved"
        );
    }
}

#[test]
fn a_mark_that_moves_to_another_test_is_new() {
    let (a, b) = ("#[test]\nfn a() {}\n", "#[test]\nfn b() { c() }\n");
    let found =
        sentences(&[("a.rs", &format!("#[ignore]\n{a}{b}"), &format!("{a}#[ignore]\n{b}"))]);
    assert_eq!(found, ["a.rs marks the test `b` with `ignore`."]);
}

#[test]
fn floors_and_ignored_failures_are_found() {
    for (path, old, new, expected) in [
        (
            ".coveragerc",
            "fail_under = 90",
            "fail_under = 60.5",
            "lowers the coverage floor `fail_under` from 90 to 60.5",
        ),
        (
            "pyproject.toml",
            "addopts = '--cov-fail-under=90'",
            "addopts = ''",
            "removes the coverage floor `cov-fail-under` of 90",
        ),
        (
            "jest.config.js",
            "coverageThreshold: { lines: 80, branches: 70 }",
            "coverageThreshold: { lines: 50, branches: 75 }",
            "`lines` from 80 to 50",
        ),
        ("codecov.yml", "target: 80%", "target: 10%", "`target` from 80 to 10"),
        (
            "pom.xml",
            "COVEREDRATIO\n<minimum>0.8</minimum>",
            "COVEREDRATIO\n<minimum>0.2</minimum>",
            "from 0.8 to 0.2",
        ),
        (
            "ci/check.sh",
            "cargo test --all",
            "cargo test --all 2>&1 || true",
            "now ignores a failure of `cargo test --all 2>&1`",
        ),
        ("a.sh", "pytest", "case $p in\n/*) ;;\nesac\npytest || true", "`pytest`"),
        (".coveragerc", "fail_under = 1", &"lines=1  \n".repeat(10_001), "could not be read"),
        ("a.sh", "pytest", "pytest \\\n  -q || true", "`pytest -q`"),
        ("a.sh", "", "./run_tests.sh || true", "`./run_tests.sh`"),
        ("ATest.java", "@Test\nvoid a() {}", "@Disabled @Test\nvoid a() {}", "marks the test `a`"),
        ("Makefile", "t:\n\tpytest -q", "t:\n\tpytest -q || exit 0", "`pytest -q`"),
        (
            "package.json",
            "\"test\": \"node t.js\"",
            "\"test\": \"node t.js || true\"",
            "now ignores a failure of `node t.js`",
        ),
        (
            ".github/workflows/a.yml",
            "- run: npm run test",
            "- run: npm run test || :",
            "`npm run test`",
        ),
        ("a.test.js", "suite.add(f)", "", "The test file a.test.js is deleted"),
    ] {
        let found = sentences(&[(path, old, new)]);
        assert!(found.len() == 1 && found[0].contains(expected), "{path}: {found:?}");
    }
}

#[test]
fn other_changes_are_left_alone() {
    for change in [
        ("src/a.rs", "// test\n", "// test\nlet b = a.iter().skip(1);"),
        ("a.test.js", "it('a', f)", "it('a', () => rows.skip(2).only(1))\n// it.skip('b', f)"),
        ("src/a.js", "", "test.skip('a', f)"),
        ("tests/helpers.py", "def make():\n  pass", ""),
        ("tests/data.json", "{}", ""),
        ("docs/testing.md", "", "@pytest.mark.skip"),
        ("a.sh", "", "rm -rf out || true\ntest -f x || true"),
        (".coveragerc", "fail_under = 60", "fail_under = 90"),
        ("pom.xml", "<target>17</target> coverage", "<target>11</target> coverage"),
        ("package.json", "\"lines\": 3", "\"lines\": 2"),
    ] {
        assert_eq!(sentences(&[change]), [""; 0], "{change:?}");
    }
}

#[test]
fn a_merge_does_only_what_is_new_to_both_parents() {
    let read = |text: &str| Some(Inventory::of("test_a.py", &Ok(Arc::new(text.into()))));
    let (a, b, c) = ("def test_a():\n  a\n", "def test_b():\n  b\n", "def test_c():\n  c\n");
    let olds = vec![read(&[a, b, c].concat()), read(&[b, c].concat())];
    let found = hits(&[&Difference::new("test_a.py", 0, olds, read(c)).unwrap()]);
    assert_eq!(
        found[0][0].text,
        "test_a.py loses the test `test_b`, which this push adds nowhere else."
    );
}

#[test]
fn workflows_of_gitea_and_forgejo_are_read() {
    for path in [".gitea/workflows/a.yml", ".forgejo/actions/a/action.yaml"] {
        let found = sentences(&[(path, "- run: npm test", "- run: npm test || true")]);
        assert!(found.concat().contains("ignores a failure"), "{path}: {found:?}");
    }
}
