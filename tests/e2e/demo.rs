//! `vaubaan demo`, by pasting what it prints and from scripts.

use tests::*;

/// Runs the demo's commands in a shell. Returns what they printed.
fn paste_the_tour(sandbox: &Sandbox, args: &[&str]) -> Output {
    let mut demo = sandbox.vaubaan(&["demo", "--listen", "127.0.0.1:0"]).args(args).start();
    let printed = demo.wait_for_text("Press Ctrl-C").stdout;
    let commands = printed.split_once("# 1.").unwrap().1.split_once("\n\nPress Ctrl-C").unwrap().0;
    let script = format!("# {commands}\necho \"local $(git rev-parse HEAD)\"; ls");
    assert_eq!(commands.contains("A safe push lands"), !args.contains(&"--policy"));
    let tour = sandbox.command("sh").args(["-c", &script]).run().succeeds();
    demo.signal("INT");
    demo.wait().succeeds();
    tour
}

/// Pastes the tour of the default policy, and checks that each step does what it says.
fn take_the_tour(sandbox: &Sandbox, args: &[&str]) -> Output {
    let tour = paste_the_tour(sandbox, args);
    let tip = tour.stdout.split_once("local ").unwrap().1[..40].to_owned();
    tour.says("landed (1 new commit")
        .says("(held: ")
        .says("+permissions: write-all")
        .says(&format!("{tip}\trefs/heads/demo-work"))
}

#[test]
fn the_tour_lands_holds_and_approves() {
    let tour = take_the_tour(&Sandbox::default(), &[]).says("README.md").says("ci-reach (ask)");
    tour.says("scripts/preview.sh runs in ").says("secrets.DEPLOY_KEY");
}

#[test]
#[ignore = "needs curl"]
fn the_tour_goes_from_an_issue_to_an_answered_review() {
    take_the_tour(&Sandbox::default(), &[])
        .says("untrusted_title: The notes lack a heading")
        .says("| Connection reset by peer")
        .says("state: pending")
        .says("| The issue asks for one.")
        .says("Adds the heading that #1 asks for.");
}

#[test]
fn the_demo_works_on_a_copy_of_a_local_repository() {
    let world = World::builder().prepare();
    let source = world.person();
    source.commit_file("only-here", "x");
    let before = source.git(&["for-each-ref"]);
    take_the_tour(&world.sandbox, &["--from", source.path().to_str().unwrap()]).says("only-here");
    assert_eq!(source.git(&["for-each-ref"]), before);
}

#[test]
fn the_demo_serves_on_loopback_only() {
    Sandbox::default()
        .vaubaan(&["demo", "--listen", "0.0.0.0:0"])
        .run()
        .exits(1)
        .says("loopback only");
}

#[test]
fn under_another_policy_the_tour_foretells_nothing_and_uses_an_allowed_branch() {
    let sandbox = Sandbox::default();
    let policy = sandbox.write("team.toml", "extends = 'guarded'\nbranches = ['agent/**']");
    let tour = paste_the_tour(&sandbox, &["--policy", &policy]);
    tour.says("Approved push").says("refs/heads/agent/demo-work");
    let tour = paste_the_tour(&sandbox, &["--policy", "hardened"]).says("workflows (deny)");
    tour.never_says("error: invalid value");
}

#[test]
fn a_bad_policy_is_reported_as_lint_does_before_anything_starts() {
    let sandbox = Sandbox::default();
    sandbox.write("bad.toml", "extends = 'guarded'\nbranchs = []");
    for policy in ["bad.toml", "missing.toml"] {
        let lint = sandbox.vaubaan(&["policy", "lint", policy]).run().exits(1);
        let demo = sandbox.vaubaan(&["demo", "--json", "--policy", policy]).run().exits(1);
        assert_eq!((&*demo.stdout, demo.stderr), ("", lint.stderr));
    }
    assert!(is_clean(&sandbox));
}

fn is_clean(sandbox: &Sandbox) -> bool {
    std::fs::read_dir(sandbox.path().join("tmp")).unwrap().next().is_none()
}

#[test]
fn a_script_runs_two_demos_at_once_and_stops_them_with_nothing_left() {
    let sandbox = Sandbox::default();
    let start = |policy| sandbox.vaubaan(&["demo", "--json", "--policy", policy]).start();
    let mut demos = [(start("open"), true), (start("hardened"), false)];
    for (demo, lands) in &mut demos {
        let ready = demo.wait_for_text("}\n").json();
        let field = |name: &str| ready[name].as_str().unwrap();
        let git = |args: &[&str]| sandbox.git(args).run();
        let upstream = || git(&["ls-remote", field("github_clone_url"), "refs/tags/v1"]).succeeds();
        let clone = sandbox.fresh_path("clone").display().to_string();
        assert!(field("clone_url").contains(field("key")));
        git(&["clone", field("clone_url"), &clone]).succeeds();
        let push = git(&["-C", &clone, "push", "origin", "HEAD:refs/tags/v1"]);
        assert_eq!((push.is_success(), upstream().contains("v1")), (*lands, *lands));

        let pushes = get(&format!("{}/api/v1/pushes", field("url")));
        pushes.bearer_auth(field("admin_token")).call().has_status(200).says("refs/tags/v1");
        let reset = post(&format!("{}/_control/reset", field("github_url")));
        reset.bearer_auth(field("github_token")).call().has_status(204);
        upstream().never_says("v1");
        git(&["ls-remote", field("clone_url")]).succeeds().says("refs/heads/main");
    }
    for (mut demo, _) in demos {
        demo.signal("TERM");
        assert_eq!(demo.wait().succeeds().stdout.lines().count(), 1);
    }
    assert!(is_clean(&sandbox));
}

#[test]
fn a_demo_that_is_stopped_while_it_starts_leaves_nothing() {
    let sandbox = Sandbox::default();
    let mut demo = sandbox.vaubaan(&["demo", "--json"]).start();
    eventually("the demo has made a folder", || !is_clean(&sandbox));
    demo.signal("TERM");
    demo.wait();
    assert!(is_clean(&sandbox));
}

#[test]
#[ignore = "needs jq"]
fn the_example_script_passes_with_its_policy_and_fails_with_a_wrong_one() {
    let sandbox = Sandbox::default();
    let examples = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/examples");
    let bin = sandbox.fresh_path("bin");
    std::fs::create_dir(&bin).unwrap();
    std::os::unix::fs::symlink(vaubaan_binary(), bin.join("vaubaan")).unwrap();
    let path = format!("{}:{}", bin.display(), std::env::var("PATH").unwrap());
    let script = |args: &[&str]| {
        sandbox.command(format!("{examples}/test-policy.sh")).env("PATH", &path).args(args).run()
    };
    script(&[]).succeeds().says("ok      a change to production is denied");
    let policy = std::fs::read_to_string(format!("{examples}/policy.toml")).unwrap();
    for (right, wrong, failure) in [
        ("agent/**", "bot/**", "FAILED  source code lands"),
        ("db/migrations", "migrations", "FAILED  a migration is held"),
        ("\"deny\"", "\"ask\"", "FAILED  a change to production is denied"),
        ("effect", "efect", "efect"),
    ] {
        script(&[&sandbox.write("wrong.toml", policy.replace(right, wrong))])
            .exits(1)
            .says(failure);
    }
    assert!(is_clean(&sandbox));
}
