//! Input without end, or that leaves the repository, gives a bounded and clear result.

use super::*;

#[track_caller]
fn assert_unreadable(workflow: &str, files: Pairs, path: &str, why: &str) {
    let unreadable = Repository::new(workflow, files).exposure("").unreadable;
    assert!(
        unreadable.iter().any(|it| it.path == path && it.why.contains(why)),
        "{why}: {unreadable:?}"
    );
}

#[test]
fn files_that_cannot_be_followed() {
    let huge = format!("{{ \"a\": \"{}\" }}", "x".repeat(2 << 20));
    let cases: &[(&str, Pairs, &str, &str)] = &[
        ("../a.sh", &[], CI, "outside the repository"),
        ("./a", &[("a", "-> ../b")], "a", "leaves the repository"),
        ("./a", &[("a", "-> /bin/sh")], "a", "leaves the repository"),
        ("./a", &[("a", "-> a")], "a", "without end"),
        ("./a", &[("a", "if then (")], "a", "cannot be parsed"),
        ("npm test", &[("package.json", "{")], "package.json", "not valid JSON"),
        ("npm test", &[("package.json", &huge)], "package.json", "larger than 1 MiB"),
    ];
    for (script, files, path, why) in cases {
        assert_unreadable(&running(script), files, path, why);
    }
}

#[test]
fn a_script_that_cannot_be_parsed_is_still_read_line_by_line() {
    let exposure = Repository::new(&running("./a"), &[("a", "fi\n./b")]).exposure("");
    assert_eq!(exposure.jobs[0].files, ["a", "b"]);
}

#[test]
fn workflows_without_end() {
    let cycle = "on: push\njobs: { a: { uses: ./.github/workflows/ci.yml } }";
    assert_unreadable(cycle, &[], CI, "cycle");
    let aliases = (1..30).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1));
    assert_unreadable(&format!("a0: &a0 x\n{}", String::from_iter(aliases)), &[], CI, "repeats");
}

#[test]
fn scripts_that_nest_or_grow_without_end() {
    let nested =
        |open: &str, close: &str, depth| format!("{}x{}", open.repeat(depth), close.repeat(depth));
    let calls = (0..40).map(|n| format!("f{n}() {{ f{0}; f{0}; }}\n", n + 1));
    for (script, why) in [
        (nested("( ", " )", 100), "nest too deep"),
        (nested("(", "", 100), "nest too deep"),
        (nested("if x; then ", "; fi", 10_000), "nest too deep"),
        (nested("case x in x) ", " ; esac", 100), "nest too deep"),
        (nested("$(", ")", 4_000), "nest too deep"),
        (nested("$(", ")", 100_000), "nest too deep"),
        (format!("echo $(x){}", nested("${a[", "]}", 100)), "nest too deep"),
        ("x 99999999999>y".to_owned(), "nest too deep"),
        (format!("X=x\n{}", "X=$X$X\n".repeat(100)), "than can be followed"),
        (String::from_iter(calls) + "f0", "than can be followed"),
    ] {
        let path = if why.contains("followed") { CI } else { "a" };
        assert_unreadable(&running("./a"), &[("a", &script)], path, why);
    }
    let doubling = (0..60).map(|n| format!("V{n} = $(V{0})$(V{0})\n", n + 1));
    let makefile = String::from_iter(doubling) + "a:\n\t$(V0)\n";
    assert_unreadable(&running("make"), &[("Makefile", &makefile)], CI, "than can be followed");
}

#[test]
fn a_chain_has_an_end() {
    let mut repository = Repository::new(&running("./0"), &[]);
    repository.0.extend((0..100).map(|n| (n.to_string(), format!("./{}", n + 1))));
    let exposure = repository.exposure("");
    assert_eq!(exposure.unreadable[0].why, "is at the end of a chain of more than 64 scripts");
}

#[test]
fn many_workflows_stay_within_the_budget() {
    let script =
        "if [ -n \"$X\" ]; then echo \"$(date) ${Y:-y}\" | tee log; fi\n".repeat(100) + "./b";
    let mut repository = Repository::new("", &[("a", &script)]);
    let workflow = |n| (format!(".github/workflows/{n}.yml"), running(&format!("./a {n}\nnpm ci")));
    repository.0.extend((0..200).map(workflow));
    let exposure = repository.exposure("");
    assert_eq!((exposure.jobs.len(), exposure.unreadable), (200, Vec::new()));
}
