//! Timing two sides in turn, and watching the gateway and the stand-in meanwhile.

use std::{
    fs,
    process::Command,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use tests::{Kind, Relay, Run, World};

const DELAY: Duration = Duration::from_millis(50);
/// The last is only for a race against a direct push or clone.
const CONDITIONS: [(Duration, Credentials); 3] = [
    (Duration::ZERO, Credentials::UpFront),
    (DELAY, Credentials::UpFront),
    (DELAY, Credentials::AfterA401),
];
const SAMPLE_EVERY: Duration = Duration::from_millis(10);
const LONGEST_LAP: Duration = Duration::from_secs(1800);

/// When git sends the credentials that its URL has.
#[derive(Clone, Copy, PartialEq)]
enum Credentials {
    UpFront,
    /// As git does by default. The stand-in's 401 has the delay, and the gateway's has none.
    AfterA401,
}

/// What one side did in one round.
#[derive(Clone, Copy, Default)]
pub struct Lap {
    pub seconds: f64,
    pub requests: u64,
    /// Requests for a pack.
    pub fetches: u64,
    pub bytes_up: u64,
    pub bytes_down: u64,
    pub memory: u64,
    /// Commands that did not succeed.
    pub failures: u64,
}

/// What delays and counts the requests to upstream.
pub trait Network {
    fn set_delay(&self, delay: Duration);
    /// A lap with only the figures of the requests since the last call.
    fn take_traffic(&self) -> Lap;
}

impl Network for World {
    fn set_delay(&self, delay: Duration) {
        self.github.switch(|switches| switches.delay = delay);
    }

    fn take_traffic(&self) -> Lap {
        let requests = self.github.requests();
        self.github.clear_requests();
        let fetches = requests.iter().filter(|request| request.kind == Kind::Fetch).count() as u64;
        Lap { fetches, ..Lap::of_traffic(requests.iter().map(|it| (it.bytes_in, it.bytes_out))) }
    }
}

impl Network for Relay {
    fn set_delay(&self, delay: Duration) {
        Relay::set_delay(self, delay);
    }

    fn take_traffic(&self) -> Lap {
        Lap::of_traffic(self.take_requests().iter().map(|it| (it.bytes_in, it.bytes_out)))
    }
}

/// The rounds under each of the conditions. A round is the subject's lap, then the baseline's.
pub struct Race(Vec<Vec<[Lap; 2]>>);

pub const SUBJECT: usize = 0;
pub const BASELINE: usize = 1;

impl Race {
    /// The gateway against itself. `prepare` gives the commands that a side runs at once, in that side's
    /// world. It is not timed.
    pub fn run(
        worlds: [&World; 2],
        rounds: usize,
        prepare: impl FnMut(usize) -> Vec<Command>,
    ) -> Self {
        Self::under(&CONDITIONS[..2], worlds, worlds, rounds, prepare)
    }

    /// The gateway against going to `network` directly.
    pub fn against_direct(
        world: &World,
        network: &impl Network,
        rounds: usize,
        prepare: impl FnMut(usize) -> Vec<Command>,
    ) -> Self {
        Self::under(&CONDITIONS, [world; 2], [network; 2], rounds, prepare)
    }

    fn under(
        conditions: &[(Duration, Credentials)],
        worlds: [&World; 2],
        networks: [&impl Network; 2],
        rounds: usize,
        mut prepare: impl FnMut(usize) -> Vec<Command>,
    ) -> Self {
        let mut turn = 0;
        let mut round = |credentials| {
            let mut laps = [Lap::default(); 2];
            for side in [turn % 2, (turn + 1) % 2] {
                laps[side] =
                    Lap::run_through(worlds[side], networks[side], credentials, prepare(side));
            }
            turn += 1;
            laps
        };
        if rounds > 1 {
            round(Credentials::UpFront);
        }
        Self(Vec::from_iter(conditions.iter().map(|&(delay, credentials)| {
            networks.iter().for_each(|network| network.set_delay(delay));
            (0..rounds).map(|_| round(credentials)).collect()
        })))
    }

    /// The subject's time over the baseline's, under each condition.
    pub fn ratios(&self) -> Vec<f64> {
        let ratio = |[subject, baseline]: &[Lap; 2]| subject.seconds / baseline.seconds;
        self.0.iter().map(|rounds| median(rounds.iter().map(ratio))).collect()
    }

    pub fn delayed_ratio(&self) -> f64 {
        self.ratios()[1]
    }

    /// A side's median time under each condition.
    pub fn seconds(&self, side: usize) -> Vec<f64> {
        self.0.iter().map(|rounds| median(rounds.iter().map(|laps| laps[side].seconds))).collect()
    }

    /// A side's highest figure in any round with the delay and no 401.
    pub fn most(&self, side: usize, figure: fn(&Lap) -> u64) -> u64 {
        self.0[1].iter().map(|laps| figure(&laps[side])).max().unwrap_or(0)
    }

    pub fn memory(&self) -> u64 {
        self.0.iter().flatten().map(|laps| laps[SUBJECT].memory).max().unwrap_or(0)
    }

    pub fn failures(&self) -> u64 {
        self.0.iter().flatten().flatten().map(|lap| lap.failures).sum()
    }
}

impl Lap {
    /// Of requests, each with its bytes to and from upstream.
    fn of_traffic(requests: impl Iterator<Item = (u64, u64)>) -> Self {
        requests.fold(Self::default(), |lap, (up, down)| Self {
            requests: lap.requests + 1,
            bytes_up: lap.bytes_up + up,
            bytes_down: lap.bytes_down + down,
            ..lap
        })
    }

    pub fn bytes(&self) -> u64 {
        self.bytes_up + self.bytes_down
    }

    pub fn run(world: &World, commands: Vec<Command>) -> Self {
        Self::run_through(world, world, Credentials::UpFront, commands)
    }

    fn run_through(
        world: &World,
        network: &impl Network,
        credentials: Credentials,
        mut commands: Vec<Command>,
    ) -> Self {
        for command in commands.iter_mut().filter(|_| credentials == Credentials::UpFront) {
            command.env("GIT_CONFIG_COUNT", "1");
            command
                .env("GIT_CONFIG_KEY_0", "http.proactiveAuth")
                .env("GIT_CONFIG_VALUE_0", "basic");
        }
        network.take_traffic();
        let ((outputs, seconds), memory) = with_peak_memory(world, || {
            let start = Instant::now();
            let running: Vec<_> = commands.iter_mut().map(Run::start).collect();
            let outputs: Vec<_> =
                running.into_iter().map(|one| one.wait_up_to(LONGEST_LAP)).collect();
            (outputs, start.elapsed().as_secs_f64())
        });
        let failed: Vec<_> = outputs.iter().filter(|output| !output.is_success()).collect();
        failed.iter().take(1).for_each(|output| eprintln!("{output}"));
        Self { seconds, memory, failures: failed.len() as u64, ..network.take_traffic() }
    }
}

/// Does `work`, and also gives the gateway's highest anonymous memory meanwhile, in bytes.
pub fn with_peak_memory<T>(world: &World, work: impl FnOnce() -> T) -> (T, u64) {
    /// Ends the sampling even if the work panics.
    struct Finish<'a>(&'a AtomicBool);
    impl Drop for Finish<'_> {
        fn drop(&mut self) {
            self.0.store(true, Relaxed);
        }
    }
    let status = format!("/proc/{}/status", world.gateway.pid().expect("the gateway runs"));
    let sample =
        || kibibytes(&status, "RssAnon:").expect("Linux reports the gateway's memory") << 10;
    let done = AtomicBool::new(false);
    thread::scope(|scope| {
        let sampler = scope.spawn(|| {
            let mut peak = sample();
            while !done.load(Relaxed) {
                thread::sleep(SAMPLE_EVERY);
                peak = peak.max(sample());
            }
            peak
        });
        let finish = Finish(&done);
        let result = work();
        drop(finish);
        (result, sampler.join().expect("the gateway lives through the work"))
    })
}

/// The number after `label` in a file of `/proc`.
pub fn kibibytes(file: &str, label: &str) -> Option<u64> {
    let text = fs::read_to_string(file).ok()?;
    text.split_once(label)?.1.split_whitespace().next()?.parse().ok()
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}
