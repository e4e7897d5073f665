//! Other people's clients, which `.ci/peers` installs: several gits, git-lfs, libgit2 and dulwich.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use tests::*;

/// The value of a variable that `.ci/peers` prints.
pub(crate) fn program(variable: &str) -> PathBuf {
    let missing = || panic!("{variable} is not set. Run: eval \"$(.ci/peers DIR)\"");
    env::var_os(variable).unwrap_or_else(missing).into()
}

/// Runs git with git-lfs first on its path.
#[track_caller]
pub(crate) fn with_lfs(mut git: Command) -> Output {
    let lfs = program("VAUBAAN_TEST_GIT_LFS");
    assert!(lfs.is_file(), "VAUBAAN_TEST_GIT_LFS names {lfs:?}, which is not there");
    let path = env::var("PATH").unwrap();
    git.env("PATH", format!("{}:{path}", lfs.parent().unwrap().display())).run()
}

pub(crate) fn install_lfs(world: &World) {
    with_lfs(world.sandbox.git(&["lfs", "install", "--skip-repo"])).succeeds();
}

/// Commits 3 MB of noise as `model.bin`, in LFS.
pub(crate) fn commit_large_file(agent: &WorkingCopy, seed: u64) {
    agent.write_noise("model.bin", 3_000_000, seed);
    for args in [&["lfs", "track", "*.bin"][..], &["add", "--all"], &["commit", "-m", "Add it"]] {
        with_lfs(agent.command(args)).succeeds();
    }
}

/// `model.bin`, from a new clone.
pub(crate) fn clone_large_file(world: &World, url: &str, env: &[(&str, &str)]) -> Vec<u8> {
    let folder = world.sandbox.fresh_path("reader");
    let mut clone = world.sandbox.git(&["clone", url, folder.to_str().unwrap()]);
    clone.envs(env.iter().copied());
    with_lfs(clone).succeeds();
    fs::read(folder.join("model.bin")).unwrap()
}

/// A client as three command lines, which take the URL and the folder, and for a push the refspec.
struct Client {
    program: PathBuf,
    clone: &'static [&'static str],
    fetch: &'static [&'static str],
    push: &'static [&'static str],
}

impl Client {
    fn run(&self, world: &World, folder: &Path, args: &[&str], last: &str) -> Output {
        world.sandbox.command(&self.program).current_dir(folder).args(args).arg(last).run()
    }

    /// The client does all that touches the network. The commits are made with the usual git.
    fn works(&self) {
        println!("{}", self.program.display());
        let world = World::new();
        let (mission, upstream) = (world.mission("fix-ci", "guarded"), world.upstream());
        let home = world.sandbox.fresh_path("peer");
        fs::create_dir(&home).unwrap();
        self.run(&world, &home, self.clone, &mission.remote()).succeeds();
        let folder = home.join("app");
        let git = |args: &[&str]| {
            let output = world.sandbox.git(args).current_dir(&folder).run();
            output.succeeds().stdout.trim().to_owned()
        };
        let commit = |path: &str| {
            world.sandbox.write(folder.join(path), "# changed\n");
            git(&["commit", "--all", "--message", "Change it"]);
            git(&["rev-parse", "HEAD"])
        };
        let push = |refspec: &str| self.run(&world, &folder, self.push, refspec);
        assert_eq!(upstream.tip("main"), Some(git(&["rev-parse", "HEAD"])));

        let person = world.person();
        let newer = person.commit_file("NEWS", "news\n");
        person.push("main").succeeds();
        self.run(&world, &folder, self.fetch, "origin").succeeds();
        assert_eq!(git(&["rev-parse", "origin/main"]), newer);

        git(&["switch", "--create", "fix"]);
        let safe = commit("src/lib.rs");
        push("refs/heads/fix:refs/heads/fix").succeeds().says("vaubaan: landed");
        assert_eq!(upstream.tip("fix"), Some(safe.clone()));

        let risky = commit(WORKFLOW);
        let held = push("refs/heads/fix:refs/heads/fix").says("held: http").says("workflows (ask)");
        assert_eq!(upstream.tip("fix"), Some(safe));
        world.cli(&["push", "approve", &held.push_id()]).succeeds();
        assert_eq!(upstream.tip("fix"), Some(risky));

        push("+refs/heads/fix:refs/heads/main")
            .says("denied: The mission's policy forbids this push")
            .says("protected-rewrite (deny)");
        assert_eq!(upstream.tip("main"), Some(newer));
    }
}

#[test]
#[ignore = "needs the gits that .ci/peers lists"]
fn every_git_clones_fetches_pushes_and_reads_the_reasons() {
    for program in env::split_paths(&program("VAUBAAN_TEST_GITS")) {
        Client { program, clone: &["clone"], fetch: &["fetch"], push: &["push", "origin"] }.works();
    }
}

#[test]
#[ignore = "needs pygit2"]
fn libgit2_clones_fetches_pushes_and_reads_the_reasons() {
    const PUSH: &str = "import pygit2, sys
show = pygit2.RemoteCallbacks()
show.sideband_progress = show.push_update_reference = print
pygit2.Repository('.').remotes['origin'].push(sys.argv[1:], show)";
    let client = Client {
        program: program("VAUBAAN_TEST_PYTHON"),
        clone: &["-c", "import pygit2, sys; pygit2.clone_repository(sys.argv[1], 'app')"],
        fetch: &["-c", "import pygit2, sys; pygit2.Repository('.').remotes[sys.argv[1]].fetch()"],
        push: &["-c", PUSH],
    };
    client.works();
}

#[test]
#[ignore = "needs dulwich"]
fn dulwich_clones_fetches_pushes_and_reads_the_reasons() {
    let client = Client {
        program: program("VAUBAAN_TEST_PYTHON"),
        clone: &["-c", "import dulwich.porcelain as git, sys; git.clone(sys.argv[1], 'app')"],
        fetch: &["-c", "import dulwich.porcelain as git, sys; git.fetch('.', sys.argv[1])"],
        push: &["-c", "import dulwich.porcelain as git, sys; git.push('.', 'origin', sys.argv[1])"],
    };
    client.works();
}

#[test]
#[ignore = "needs git-lfs"]
fn git_lfs_pushes_through_a_hold_and_fetches() {
    let world = World::new();
    install_lfs(&world);
    let mission = world.mission("assets", "guarded");
    let (agent, reader) = (world.clone_as(&mission), world.clone_as(&mission));
    let push = |refspec| with_lfs(agent.command(&["push", "origin", refspec]));
    let content = |copy: &WorkingCopy| fs::read(copy.path().join("model.bin")).unwrap();

    commit_large_file(&agent, 1);
    let id = push("main").fails().says("held").says("repo-control").never_says("lock").push_id();
    world.cli(&["push", "approve", &id]).succeeds();
    assert!(clone_large_file(&world, &mission.remote(), &[]) == content(&agent));

    commit_large_file(&agent, 2);
    push("main:refs/heads/next").succeeds();
    with_lfs(reader.command(&["pull", "origin", "next"])).succeeds();
    assert!(content(&reader) == content(&agent));

    push(":main").fails().says("denied");
    with_lfs(agent.command(&["lfs", "lock", "model.bin"]))
        .fails()
        .says("does not pass on LFS locks");
}

#[test]
#[ignore = "needs git-lfs"]
fn git_lfs_works_after_setup_and_by_another_address_than_the_public_one() {
    let world = World::builder().prepare();
    world.gateway.set("VAUBAAN_PUBLIC_URL", &world.github.url()).start();
    install_lfs(&world);
    let mission = world.mission("assets", "open");
    let agent = world.clone_as(&mission);
    crate::agent_tools::setup(&world, &["--apply"]).run().succeeds();
    let address = format!("{}/{REPOSITORY}", world.github.url());
    agent.git(&["remote", "set-url", "origin", &address]);
    commit_large_file(&agent, 1);
    let mut push = agent.command(&["push", "origin", "main"]);
    push.env("VAUBAAN_KEY", &mission.key);
    with_lfs(push).succeeds();

    let cloned = clone_large_file(&world, &address, &[("VAUBAAN_KEY", &mission.key)]);
    assert!(cloned == fs::read(agent.path().join("model.bin")).unwrap());
    assert_eq!(crate::agent_tools::files_with(world.sandbox.path(), &mission.key), [""; 0]);

    // git-lfs would ask the helper again for as long as it is told 401.
    world.cli(&["mission", "stop", "assets"]).succeeds();
    let mut upload = agent.command(&["lfs", "push", "--all", "origin"]);
    upload.env("VAUBAAN_KEY", &mission.key);
    with_lfs(upload).fails().says("was stopped");
}

#[test]
#[ignore = "needs git-lfs"]
fn git_lfs_shows_why_an_upload_is_refused() {
    let world = World::new();
    install_lfs(&world);
    let main = world.upstream().tip("main");
    let refused = |name: &str, policy: &str, spoil: fn(&WorkingCopy), reason: &str| {
        let agent = world.clone_as(&world.mission(name, &format!("extends = 'open'\n{policy}")));
        agent.git(&["config", "lfs.transfer.maxretries", "1"]);
        commit_large_file(&agent, 1);
        spoil(&agent);
        with_lfs(agent.command(&["push", "origin", "main"])).fails().says(reason);
        assert_eq!(world.upstream().tip("main"), main);
    };
    refused("off", "lfs = false", |_| (), "does not allow LFS uploads");
    refused("large", "limits.lfs_file_size = '1MiB'", |_| (), "lfs_file_size is 1.0 MiB");
    refused("much", "limits.lfs_bytes_per_day = '1MiB'", |_| (), "lfs_bytes_per_day is 1.0 MiB");
    let corrupt = |agent: &WorkingCopy| {
        let pointer = agent.git(&["cat-file", "blob", "HEAD:model.bin"]);
        let oid = &pointer.split_once("sha256:").unwrap().1[..64];
        let path = format!(".git/lfs/objects/{}/{}/{oid}", &oid[..2], &oid[2..4]);
        agent.write_noise(path, 3_000_000, 2);
    };
    refused("corrupt", "", corrupt, "does not match its id");
}
