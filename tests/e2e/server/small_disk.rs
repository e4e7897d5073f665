//! A gateway whose data folder, with its SQLite database, is on a small disk.

use std::{fs, io, path::PathBuf};

use tests::*;

use super::metric;

const MIB: usize = 1 << 20;
const TO_FIX: &str = "HEAD:refs/heads/fix";

struct SmallDisk {
    gateway: Running,
    world: World,
    mission: Mission,
    /// The disk, which is mounted only for the gateway's process.
    path: PathBuf,
}

impl SmallDisk {
    fn new(size: &str) -> Self {
        let world = World::builder().env("VAUBAAN_DATABASE_URL", "").start();
        world.gateway.kill();
        let script = "mount -t tmpfs -o size=$1 tmpfs \"$VAUBAAN_DATA_DIR\" && exec \"$0\" serve";
        let mut unshare = world.sandbox.command("unshare");
        unshare.args(["--map-root-user", "--mount", "sh", "-c", script]).arg(vaubaan_binary());
        let mut gateway = unshare.arg(size).envs(world.gateway.settings()).start();
        gateway.wait_for_text("is listening on");
        let path = format!("/proc/{}/root{}", gateway.pid(), world.gateway.data_dir().display());
        Self { gateway, mission: world.mission("m", "guarded"), world, path: path.into() }
    }

    fn fill(&self) {
        let mut file = fs::File::create(self.path.join("filler")).unwrap();
        let error = io::copy(&mut io::repeat(1), &mut file).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::StorageFull);
    }

    fn make_room(&self) {
        fs::remove_file(self.path.join("filler")).unwrap();
    }

    fn readiness(&self) -> Response {
        self.world.gateway.request(Method::GET, "/readyz").call()
    }

    fn add_noise_upstream(&self, size: usize) {
        let person = self.world.person();
        person.write_noise("noise.bin", size, 1).commit("Add noise");
        person.push("main").succeeds();
    }
}

#[test]
#[ignore = "needs unshare, and the right to mount a tmpfs"]
fn shared_clones_leave_a_small_disk_to_pushes() {
    let disk = SmallDisk::new("24m");
    disk.add_noise_upstream(16 * MIB);
    let agent = disk.world.clone_as(&disk.mission);
    let tip = agent.write_noise("more.bin", 8 * MIB, 2).commit("Add more");
    disk.readiness().has_status(200);
    agent.push(TO_FIX).succeeds();
    assert_eq!(disk.world.upstream().tip("fix"), Some(tip));
}

#[test]
#[ignore = "needs unshare, and the right to mount a tmpfs"]
fn a_kept_pack_is_dropped_when_the_disk_fills() {
    let disk = SmallDisk::new("64m");
    disk.add_noise_upstream(8 * MIB);
    let agent = [(); 2].map(|()| disk.world.clone_as(&disk.mission));
    assert_eq!(metric(&disk.world, "shared_clones_total"), Some(1.0));
    disk.fill();
    // The filler may have taken the pack's room too.
    let filler = fs::File::options().write(true).open(disk.path.join("filler")).unwrap();
    filler.set_len(filler.metadata().unwrap().len().min(54 * MIB as u64)).unwrap();
    let tip = agent[0].write_noise("more.bin", 3 * MIB, 2).commit("Add more");
    agent[0].push(TO_FIX).succeeds();
    assert_eq!(disk.world.upstream().tip("fix"), Some(tip));
}

#[test]
#[ignore = "needs unshare, and the right to mount a tmpfs"]
fn on_a_full_disk_clones_work_and_every_failure_names_the_disk() {
    let mut disk = SmallDisk::new("16m");
    let agent = disk.world.clone_as(&disk.mission);
    let first = agent.commit_file("a", "a");
    agent.write_noise("large.bin", 16 * MIB, 1).commit("Add a large file");
    agent.push(TO_FIX).fails().says("disk is full").says("/pushes/");
    agent.git(&["reset", "--hard", &first]);

    let pause = disk.world.github.inject(Fault::new(On::BranchPush, Effect::PauseAfter).times(1));
    let push = agent.spawn_push(TO_FIX);
    pause.wait_for_hit();
    disk.fill();
    pause.release();
    push.wait().succeeds();
    assert_eq!(disk.world.upstream().tip("fix"), Some(first));

    disk.readiness().has_status(503).says("disk is full");
    disk.world.clone_as(&disk.mission);
    let second = agent.commit_file("b", "b");
    agent.push(TO_FIX).fails().says("disk is full");
    for command in [&["audit", "export"][..], &["pause"], &["login"]] {
        disk.world.cli(command).exits(1).says("disk is full");
    }
    disk.gateway.wait_for_text("the disk is full");

    disk.make_room();
    disk.readiness().has_status(200);
    eventually("the landing is recorded", || disk.world.pushes()[0]["state"] == "landed");
    agent.push(TO_FIX).succeeds();
    assert_eq!(disk.world.upstream().tip("fix"), Some(second));
}
