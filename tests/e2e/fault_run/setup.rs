//! The gateways of a run, their missions, and who else can reach GitHub.

use std::net::TcpStream;

use fastrand::Rng;
use test_backend::RefMove;
use tests::*;

use super::bypasses::WATCHED;

const MISSIONS: usize = 4;
const LIMITED: &str = "main agent-* shared-* proposal-* mark-*";

/// Who the gateway is at GitHub, and what GitHub tells it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Host {
    App,
    Token,
    /// A personal token, and no activity API.
    WithoutActivity,
}

pub struct Setup {
    replicas: Vec<Gateway>,
    pub missions: Vec<Mission>,
    pub world: World,
    pub host: Host,
    pub person_token: String,
    /// A token of the App's that the gateway did not ask for.
    pub leaked_token: Option<String>,
}

impl Setup {
    pub fn new(gateways: usize, host: Host) -> Self {
        let world = World::builder()
            .env("VAUBAAN_GITHUB_PATIENCE", "3s")
            .env("VAUBAAN_WATCH_BRANCHES", &WATCHED.map(|start| format!("{start}*")).join(","))
            .env("VAUBAAN_WATCH_EVERY", "1s")
            .prepare();
        assert!(gateways == 1 || world.postgres_url().is_some(), "set VAUBAAN_TEST_POSTGRES");
        let github = &world.github;
        github.switch(|switches| switches.activity_api = host != Host::WithoutActivity);
        let app = (host == Host::App).then(|| world.use_app());
        let leaked_token = app.map(|app| github.add_app_token(app.installation_id).unwrap());
        let person_token = github.add_token("person", Permissions::all());
        world.gateway.start();
        let mission = |n| {
            let place = if n == MISSIONS - 1 { "gateway" } else { "github" };
            // The first mission is not told of the branches that outsiders make.
            let branches = if n == 0 { LIMITED } else { "**" };
            let branches = Vec::from_iter(branches.split(' '));
            let policy =
                format!("extends = 'guarded'\nhold_at = '{place}'\nbranches = {branches:?}");
            world.mission(&format!("mission-{n}"), &policy)
        };
        let missions = (0..MISSIONS).map(mission).collect();
        let replicas = (1..gateways).map(|_| world.replica()).collect();
        Self { replicas, missions, world, host, person_token, leaked_token }
    }

    pub fn gateways(&self) -> Vec<&Gateway> {
        [&self.world.gateway].into_iter().chain(&self.replicas).collect()
    }

    /// Any gateway that is listening, as a load balancer would choose.
    pub fn any_gateway(&self, dice: &mut Rng) -> &Gateway {
        let mut gateways = self.gateways();
        dice.shuffle(&mut gateways);
        let listens =
            |gateway: &&Gateway| TcpStream::connect(gateway.url().replace("http://", "")).is_ok();
        eventually_some("a gateway listens", || gateways.iter().copied().find(listens))
    }

    /// A merge has no token.
    pub fn is_gateways(&self, moved: &RefMove) -> bool {
        let token = &moved.token;
        !token.is_empty()
            && *token != self.person_token
            && Some(token) != self.leaked_token.as_ref()
    }
}
