//! The row that compares the gateway with itself, with commit statuses on and off.

use tests::{World, eventually};

use crate::{
    Scale,
    race::{Race, SUBJECT},
    rig::{GUARDED, Rig, WORK},
    table::Row,
};

/// What two runs of the same work differ by.
const NOISE: f64 = 1.05;

pub fn one_commit(scale: Scale) -> Vec<Row> {
    let rigs = ["on", "off"].map(|setting| {
        Rig::in_world(World::builder().env("VAUBAAN_COMMIT_STATUS", setting).start(), GUARDED)
    });
    let routes =
        rigs.each_ref().map(|rig| rig.reviewed(&rig.seed(scale.size(200), scale.size(500))));
    // The rounds stay within one minute's pace, so that statuses are being posted throughout.
    let race = Race::run(rigs.each_ref().map(|rig| &rig.world), scale.rounds(15), |side| {
        vec![routes[side].one_commit(WORK)]
    });
    let (github, route) = (&rigs[SUBJECT].world.github, &routes[SUBJECT]);
    let tip = route.upstream.git(&["rev-parse", WORK]);
    eventually("the last tip has its status", || {
        github.statuses(&route.name).is_ok_and(|all| all.iter().any(|it| it.commit == tip))
    });
    let target = format!("no longer: at most {NOISE} ×");
    let met = race.delayed_ratio() <= NOISE;
    vec![Row::new("Commit statuses on against off: one commit, warm", &race, target, met)]
}
