//! The rows on what it costs to watch many repositories as an App.
//!
//! The hour's REST requests are extrapolated from two minutes in which the watcher wants far more than it may have.

use std::{
    thread,
    time::{Duration, Instant},
};

use tests::{
    Call, Effect, Fault, Method, On, Permissions, Run, World, eventually, eventually_some,
};

use crate::{Scale, race::with_peak_memory, repository::Repository, table::Row};

/// The least that GitHub gives an installation in an hour.
const QUOTA: u64 = 5000;
const HOUR: Duration = Duration::from_secs(3600);
/// Long enough for the watcher to use up what it may spend ahead of its rate.
const WARM_UP: Duration = Duration::from_secs(40);
const STEADY: Duration = Duration::from_secs(80);
const PUSH_EVERY: Duration = Duration::from_millis(250);

pub fn cost(scale: Scale) -> Vec<Row> {
    let builder = World::builder().env("VAUBAAN_WATCH_BRANCHES", "agent/**");
    let world = builder.env("VAUBAAN_WATCH_EVERY", "24h").prepare();
    world.use_app();
    world.github.set_rest_quota(QUOTA);
    world.gateway.start();
    let names = Vec::from_iter((0..scale.size(1000)).map(|n| format!("fleet/app-{n}")));
    let seed = Repository::generate(&world.sandbox, 2, 1);
    (0..10).for_each(|n| drop(seed.git(&["branch", &format!("agent/{n}"), "refs/heads/main"])));
    let mission = world.mission_with("fleet", &["--repo", "fleet/*"]);
    for name in &names {
        seed.copy_into(world.github.create_repository(name, "main").expect("the name is free"));
        world.try_git(&["ls-remote", &mission.remote_for(name)]).succeeds();
    }
    eventually("each repository has had its first look", || looks(&world) >= names.len());
    vec![one_round(&world, names.len()), one_hour(&world, &seed, &names, scale)]
}

fn looks(world: &World) -> usize {
    let metrics = world.gateway.request(Method::GET, "/metrics").call().text();
    let count =
        |line: &str| line.strip_prefix("vaubaan_watch_looks_total{outcome=\"ok\"} ")?.parse().ok();
    metrics.lines().find_map(count).expect("the gateway counts its looks")
}

/// With a shorter period than before, every repository is due at once.
fn start_looking(world: &World, every: &str) {
    world.gateway.set("VAUBAAN_WATCH_EVERY", every).start();
}

fn one_round(world: &World, repositories: usize) -> Row {
    world.gateway.terminate();
    world.github.clear_requests();
    world.github.switch(|switches| switches.delay = Duration::from_millis(50));
    let started = Instant::now();
    start_looking(world, "5m");
    let ((), memory) = with_peak_memory(world, || {
        while looks(world) < repositories && started.elapsed() < Duration::from_secs(300) {
            thread::sleep(Duration::from_millis(100));
        }
    });
    let took = started.elapsed();
    // The second round has begun for a few repositories, so the two counts are taken between looks.
    let (looks, requests) = eventually_some("no look is under way", || {
        let requests = world.github.requests();
        thread::sleep(Duration::from_millis(200));
        let looks = looks(world);
        (world.github.requests().len() == requests.len()).then_some((looks, requests))
    });
    let for_tokens = requests.iter().filter(|it| is_for_a_token(&it.path)).count();
    let for_looks = requests.len() - for_tokens;
    let work = format!("Watching {repositories} unchanged repositories, one round after a restart");
    let counted = format!("{for_looks} for {looks} looks, and {for_tokens} for a token");
    let is_met = looks >= repositories && for_looks == looks;
    Row::of_requests(work, Some(took), counted, memory, "one request for a look", is_met)
}

fn is_for_a_token(path: &str) -> bool {
    path.ends_with("/installation") || path.ends_with("/access_tokens")
}

/// The watcher looks without a pause, and a person pushes to a watched branch of one repository after another.
fn one_hour(world: &World, seed: &Repository, names: &[String], scale: Scale) -> Row {
    let github = &world.github;
    let [warm_up, steady] = [WARM_UP, STEADY].map(|it| if scale.quick { it / 40 } else { it });
    world.gateway.terminate();
    // These faults change nothing, and count more requests than the stand-in's log keeps.
    let count = |on| Fault::new(on, Effect::Delay(Duration::ZERO));
    let counters =
        [count(On::AccessToken), count(On::Api).path_contains("/installation"), count(On::Api)];
    let [minted, found, others] = counters.map(|fault| github.inject(fault));
    let (token, started) = (github.add_token("person", Permissions::all()), Instant::now());
    let is_running = || started.elapsed() < warm_up + steady;
    let pushes = names.iter().cycle().enumerate().map(|(n, name)| {
        seed.command(&[
            "push",
            &github.remote(name, &token),
            &format!("main:refs/heads/agent/new-{n}"),
        ])
    });
    let most = (warm_up + steady).div_duration_f64(PUSH_EVERY) as usize;
    let pushes = Vec::from_iter(pushes.take(most));
    start_looking(world, "1s");
    let mut times = Vec::new();
    let ((), memory) = with_peak_memory(world, || {
        thread::scope(|scope| {
            scope.spawn(|| {
                for (n, mut push) in (0..).zip(pushes).take_while(|_| is_running()) {
                    thread::sleep((PUSH_EVERY * n).saturating_sub(started.elapsed()));
                    push.run().succeeds();
                }
            });
            while is_running() {
                times.resize(others.hits() as usize, started.elapsed());
                thread::sleep(Duration::from_millis(10));
            }
        })
    });

    let late = &times[times.partition_point(|at| *at < warm_up)..];
    let per_second = match late {
        [first, .., last] if last > first => {
            (late.len() - 1) as f64 / (*last - *first).as_secs_f64()
        }
        _ => late.len() as f64 / steady.as_secs_f64(),
    };
    let to_come = (per_second * (HOUR - warm_up - steady).as_secs_f64()).ceil() as u64;
    // A token is renewed after 50 minutes.
    let for_tokens = 2 * (minted.hits() + found.hits());
    let total = times.len() as u64 + to_come + for_tokens;
    let work = format!(
        "Watching {} repositories that keep being bypassed, REST requests in the first hour",
        names.len()
    );
    let counted = format!(
        "{total}: {} measured, {to_come} at the same rate, {for_tokens} for tokens",
        times.len()
    );
    let target = format!("at most {}", QUOTA / 10);
    Row::of_requests(work, None, counted, memory, &target, total <= QUOTA / 10)
}
