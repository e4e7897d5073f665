//! The gateway's own disk or database fails, and comes back.

use std::{
    io,
    net::{Shutdown, SocketAddr, TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use super::*;

/// Replaces the gateway with one whose writes fail, as on a full disk, past a limit on the size of files.
fn serve_with_file_limit(world: &World, blocks: &str) -> Running {
    world.gateway.kill();
    let script = "trap '' XFSZ; ulimit -S -f \"$1\"; exec \"$0\" serve";
    let mut shell = world.sandbox.command("sh");
    shell.args(["-c", script]).arg(vaubaan_binary()).arg(blocks).envs(world.gateway.settings());
    let mut gateway = shell.start();
    gateway.wait_for_text("is listening on");
    gateway
}

#[test]
fn a_pack_that_the_disk_has_no_room_for_is_turned_away() {
    let scene = Scene::new();
    // A block has 512 or 1,024 bytes, depending on the shell.
    let _gateway = serve_with_file_limit(&scene.world, "8192");
    let large = scene.agent.write_noise("large.bin", 9 << 20, 1).commit("Add a large file");
    scene.agent.push(TO_WORK).fails().says("(unavailable: ").says("disk");
    scene.assert_dropped("failed", "unavailable");
    assert!(!scene.world.upstream().has_object(&large));

    scene.agent.git(&["reset", "--hard", &scene.tip]);
    scene.assert_pushing_again_lands();
}

#[test]
#[ignore = "needs prlimit"]
fn service_resumes_once_the_disk_has_room_again() {
    let scene = Scene::new();
    let mut gateway = serve_with_file_limit(&scene.world, "unlimited");
    let pid = format!("--pid={}", gateway.pid());
    let limit = |size: &str| {
        let mut prlimit = scene.world.sandbox.command("prlimit");
        prlimit.args([&pid, &format!("--fsize={size}:")]).run().succeeds();
    };
    let (push, pause) = scene.push_until(On::BranchPush, Effect::PauseAfter);
    // From here no file can be written: not the database, the spool or the log.
    limit("0");
    pause.release();
    push.wait().succeeds();
    let next = scene.agent.commit_file("notes.txt", "second\n");
    scene.agent.push(TO_WORK).fails().says("The gateway's").never_says("denied");
    assert!(!scene.world.upstream().has_object(&next));

    limit("unlimited");
    // With PostgreSQL, the push that was turned away has a record too.
    eventually("the landing is recorded once", || {
        records(&scene.world.gateway).iter().filter(|record| record["state"] == "landed").count()
            == 1
    });
    assert_eq!(scene.landings(), [Some(scene.tip.clone())]);
    scene.assert_nothing_left();
    scene.agent.push(TO_WORK).succeeds();
    assert_eq!(scene.landings(), [Some(scene.tip.clone()), Some(next)]);
    assert!(gateway.is_running());
}

/// A TCP relay on loopback. While it is cut, it has no list of connections, and closes each new one.
#[derive(Clone)]
struct Link(Arc<Mutex<Option<Vec<TcpStream>>>>);

impl Link {
    fn to(target: SocketAddr) -> (Self, SocketAddr) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (link, address) = (Self(Arc::new(Mutex::new(Some(Vec::new())))), listener.local_addr());
        let relay = link.clone();
        thread::spawn(move || {
            listener.incoming().flatten().for_each(|client| drop(relay.carry(client, target)));
        });
        (link, address.unwrap())
    }

    fn carry(&self, client: TcpStream, target: SocketAddr) -> io::Result<()> {
        let mut connections = self.0.lock().unwrap();
        let Some(connections) = connections.as_mut() else { return Ok(()) };
        let server = TcpStream::connect(target)?;
        for (from, to) in [(&client, &server), (&server, &client)] {
            let (mut from, mut to) = (from.try_clone()?, to.try_clone()?);
            to.set_nodelay(true)?;
            thread::spawn(move || {
                drop(io::copy(&mut from, &mut to));
                to.shutdown(Shutdown::Both)
            });
        }
        connections.extend([client, server]);
        Ok(())
    }

    fn cut(&self) {
        for connection in self.0.lock().unwrap().take().unwrap_or_default() {
            drop(connection.shutdown(Shutdown::Both));
        }
    }

    fn mend(&self) {
        *self.0.lock().unwrap() = Some(Vec::new());
    }
}

fn scene_with_database_link() -> (Scene, Link) {
    let world = World::builder().prepare();
    let mut url =
        url::Url::parse(&world.postgres_url().expect("VAUBAAN_TEST_POSTGRES is set")).unwrap();
    let (link, address) = Link::to(url.socket_addrs(|| Some(5432)).unwrap()[0]);
    url.set_ip_host(address.ip()).and_then(|()| url.set_port(Some(address.port()))).unwrap();
    world.gateway.set("VAUBAAN_DATABASE_URL", url.as_str()).start();
    (Scene::in_world(world, "guarded"), link)
}

#[test]
#[ignore = "needs PostgreSQL"]
fn without_its_database_the_gateway_lands_nothing_and_then_resumes() {
    let (scene, link) = scene_with_database_link();
    let (push, pause) = scene.push_until(On::Compare, Effect::PauseBefore);
    link.cut();
    pause.release();
    push.wait().fails().says("(unavailable: ").says("/pushes/").never_says("denied");
    scene.agent.push(TO_WORK).fails().says("database").says("503");

    link.mend();
    scene.assert_dropped("failed", "unavailable");
    scene.assert_pushing_again_lands();
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_landing_that_could_not_be_recorded_is_recorded_later() {
    let (scene, link) = scene_with_database_link();
    let (push, pause) = scene.push_until(On::BranchPush, Effect::PauseAfter);
    link.cut();
    pause.release();
    push.wait().succeeds();
    link.mend();
    scene.assert_landed_once();
}
