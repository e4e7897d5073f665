//! The row for the console.

use std::time::{Duration, Instant};

use tests::{Call, Method, Run};

use crate::{
    Scale,
    repository::Change,
    rig::{GUARDED, Rig, WORK},
    table::Row,
};

pub fn large_push_page(scale: Scale) -> Vec<Row> {
    let (rig, files) = (Rig::new(GUARDED), scale.size(20_000));
    let route = rig.reviewed(&rig.seed(2, files));
    let id = route.advance(WORK, 1, Change::Sources(files)).run().says("held").push_id();
    let gateway = &rig.world.gateway;
    let cookies = gateway.sign_in(&gateway.admin_token());
    let seconds = [0, 50].map(|delay| {
        rig.world.github.switch(|switches| switches.delay = Duration::from_millis(delay));
        let open = |_| {
            gateway.restart();
            let started = Instant::now();
            let page = gateway.request(Method::GET, &format!("/pushes/{id}"));
            page.header("cookie", &cookies).call().has_status(200);
            started.elapsed()
        };
        let mut times = Vec::from_iter((0..scale.rounds(5)).map(open));
        times.sort();
        times[times.len() / 2].as_secs_f64()
    });
    vec![Row::of_time(
        format!("The console's page for {files} held files, empty cache"),
        seconds,
        1.0,
    )]
}
