//! `vaubaan demo`, by pasting what it prints.

use tests::*;

/// Runs the demo's commands in a shell. Returns what they printed.
fn take_the_tour(sandbox: &Sandbox, args: &[&str]) -> Output {
    let mut demo = sandbox.vaubaan(&["demo", "--listen", "127.0.0.1:0"]).args(args).start();
    let printed = demo.wait_for_text("Press Ctrl-C").stdout;
    let commands = printed.split_once("# 1.").unwrap().1.split_once("\n\nPress Ctrl-C").unwrap().0;
    let script = format!("# {commands}\necho \"local $(git rev-parse HEAD)\"; ls");
    let tour = sandbox.command("sh").args(["-c", &script]).run().succeeds();
    demo.signal("INT");
    demo.wait().succeeds();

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
