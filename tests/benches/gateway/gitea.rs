//! The rows that compare the gateway with going to a real Gitea directly. Both go through one relay, for the delay.

use std::env;

use serde_json::json;
use tests::{Gitea, Relay, World};

use crate::{
    Scale,
    race::Race,
    repository::{Change, MAIN},
    rig::{LARGE_ALLOWED, Rig, Route, WORK},
    table::Row,
};

pub fn pushes(scale: Scale) -> Vec<Row> {
    if env::var_os("VAUBAAN_TEST_GITEA").is_none() {
        eprintln!("The rows `gitea` are not run. For them: eval \"$(.ci/peers DIR)\"");
        return Vec::new();
    }
    [
        ("Gitea: one commit, warm", "required", 1, 15),
        ("Gitea: one commit, with `VAUBAAN_COMPARE=off`", "off", 1, 15),
        (&*format!("Gitea: {} commits †", scale.size(500)), "required", scale.size(500), 5),
    ]
    .map(|(work, compare, commits, rounds)| {
        Row::without_target(work, &race(scale, compare, commits, rounds))
    })
    .into()
}

fn race(scale: Scale, compare: &str, commits: usize, rounds: usize) -> Race {
    let rig =
        Rig::in_world(World::builder().env("VAUBAAN_COMPARE", compare).prepare(), LARGE_ALLOWED);
    let gitea = Gitea::behind(&rig.world);
    let relay = Relay::start(&gitea.url);
    rig.world.gateway.set("VAUBAAN_GITHUB_URL", &relay.url).start();
    gitea.create("/orgs", json!({ "username": "bench" }));
    let token = gitea.token_of(Gitea::GATEWAY, &Gitea::SCOPES);
    let [reviewed, direct] = rig.both(&rig.seed(scale.size(200), scale.size(500)));
    for route in [&reviewed, &direct] {
        gitea.add_repository(&route.name);
        route.local.git(&["push", &gitea.remote(&route.name, &token), MAIN]);
    }
    let relayed = relay.url.replace("://", &format!("://token:{token}@"));
    let routes = [reviewed, Route { url: format!("{relayed}/{}.git", direct.name), ..direct }];
    Race::against_direct(&rig.world, &relay, scale.rounds(rounds), |side| {
        vec![routes[side].advance(WORK, commits, Change::Sources(1))]
    })
}
