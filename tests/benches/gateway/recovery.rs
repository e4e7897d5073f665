//! The rows on how soon a restarted gateway has cleared up after `kill -9`.

use std::time::{Duration, Instant};

use tests::{Call, Effect, Fault, Method, On, World, eventually};

use crate::{Scale, table::Row};

pub fn after_a_kill(scale: Scale) -> Vec<Row> {
    let cases = [
        ("during the comparison, until the push is dropped", On::Compare, "failed"),
        ("during the landing, until the push has landed", On::BranchPush, "landed"),
    ];
    let row = |(when, on, end)| {
        let seconds = [0, 50].map(|delay| {
            let rounds = (0..scale.rounds(3)).map(|_| recover(on, end, delay));
            rounds.max().unwrap_or_default().as_secs_f64()
        });
        Row::of_time(format!("Restart after `kill -9` {when}"), seconds, 10.0)
    };
    cases.map(row).into()
}

/// From the kill until the record has ended and no staging ref is left.
fn recover(on: On, end: &str, delay: u64) -> Duration {
    let world = World::new();
    let agent = world.clone_as(&world.mission("work", "guarded"));
    agent.commit_file("notes.txt", "first\n");
    world.github.switch(|switches| switches.delay = Duration::from_millis(delay));
    let pause = world.github.inject(Fault::new(on, Effect::PauseBefore).times(1));
    let push = agent.spawn_push("HEAD:refs/heads/work");
    pause.wait_for_hit();

    let killed = Instant::now();
    world.gateway.restart();
    push.wait().fails();
    eventually("the push ends", || {
        world.gateway.api(Method::GET, "/pushes").call().json()[0]["state"] == end
    });
    world.upstream().wait_until_unstaged();
    killed.elapsed()
}
