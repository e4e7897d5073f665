//! The report.

use std::{fmt, fs, thread, time::Duration};

use tests::{Run, Sandbox};

use crate::{
    Scale,
    race::{BASELINE, Race, SUBJECT, kibibytes},
};

pub const MIB: u64 = 1 << 20;

pub const HEAD: &str = "\
| Work | Ratio at 0 ms | Ratio at 50 ms | With a 401 | Upstream requests (baseline) | Bytes to / from upstream | Peak memory | Target | Result |
|---|---|---|---|---|---|---|---|---|";

pub struct Row {
    work: String,
    figures: [String; 6],
    target: String,
    /// `None` if there is no target.
    met: Option<bool>,
    /// The target is met if the direct side pays for a 401.
    met_with_401: bool,
    failures: u64,
}

impl Row {
    pub fn new(work: impl Into<String>, race: &Race, target: impl Into<String>, met: bool) -> Self {
        let (ratios, subject, baseline) =
            (race.ratios(), race.seconds(SUBJECT), race.seconds(BASELINE));
        let ratio =
            |n: usize| format!("{:.2} × ({:.3} s / {:.3} s)", ratios[n], subject[n], baseline[n]);
        let requests = |side| race.most(side, |lap| lap.requests);
        let (up, down) =
            (race.most(SUBJECT, |lap| lap.bytes_up), race.most(SUBJECT, |lap| lap.bytes_down));
        let figures = [
            ratio(0),
            ratio(1),
            ratios.get(2).map(|ratio| format!("{ratio:.2} ×")).unwrap_or_default(),
            format!("{} ({})", requests(SUBJECT), requests(BASELINE)),
            format!("{} / {}", size(up), size(down)),
            size(race.memory()),
        ];
        Self { failures: race.failures(), ..Self::of(work.into(), figures, target.into(), met) }
    }

    fn of(work: String, figures: [String; 6], target: String, met: bool) -> Self {
        Self { work, figures, target, met: Some(met), met_with_401: false, failures: 0 }
    }

    /// For a race against the direct way. `is_met` gets a ratio at 50 ms.
    pub fn against_direct(
        work: impl Into<String>,
        race: &Race,
        target: impl Into<String>,
        is_met: impl Fn(f64) -> bool,
    ) -> Self {
        let row = Self::new(work, race, target, is_met(race.delayed_ratio()));
        Self { met_with_401: is_met(race.ratios()[2]), ..row }
    }

    pub fn without_target(work: &str, race: &Race) -> Self {
        Self { met: None, ..Self::new(work, race, "none", true) }
    }

    pub fn of_time(work: String, seconds: [f64; 2], limit: f64) -> Self {
        let figures = std::array::from_fn(|n| {
            seconds.get(n).map(|s| format!("{s:.3} s")).unwrap_or_default()
        });
        Self::of(work, figures, format!("under {limit} s"), seconds[1] < limit)
    }

    /// `took` is at 50 ms.
    pub fn of_requests(
        work: String,
        took: Option<Duration>,
        requests: String,
        memory: u64,
        target: &str,
        met: bool,
    ) -> Self {
        let took = took.map(|it| format!("{:.1} s", it.as_secs_f64())).unwrap_or_default();
        let figures = [String::new(), took, String::new(), requests, String::new(), size(memory)];
        Self::of(work, figures, target.into(), met)
    }

    pub fn of_memory(work: &str, memory: u64, limit: u64) -> Self {
        let mut figures: [String; 6] = Default::default();
        figures[5] = size(memory);
        let target = format!("at most {} MiB", limit / MIB);
        Self::of(work.into(), figures, target, memory <= limit)
    }
}

impl fmt::Display for Row {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let result = match (self.failures, self.met) {
            (0, None) => String::new(),
            (0, Some(true)) => "met".into(),
            (0, Some(false)) if self.met_with_401 => "**met only with the 401**".into(),
            (0, Some(false)) => "**missed**".into(),
            (failures, _) => format!("**missed**: {failures} commands failed"),
        };
        let Self { work, figures, target, .. } = self;
        write!(formatter, "| {work} | {} | {target} | {result} |", figures.join(" | "))
    }
}

pub fn size(bytes: u64) -> String {
    if bytes < MIB {
        format!("{:.1} KiB", bytes as f64 / 1024.0)
    } else {
        format!("{:.1} MiB", bytes as f64 / MIB as f64)
    }
}

/// The hardware and the programs, and how busy the machine was before the run.
pub fn conditions(scale: Scale) -> String {
    let read = |file| fs::read_to_string(file).unwrap_or_default();
    let (processors, load) = (read("/proc/cpuinfo"), read("/proc/loadavg"));
    let model =
        processors.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    let sandbox = Sandbox::default();
    format!(
        "{} cores of {}, {} GiB of memory, Linux {}, load {} at the start; {}, {}.{}",
        thread::available_parallelism().map_or(1, usize::from),
        model.map_or(std::env::consts::ARCH, |(_, name)| name),
        kibibytes("/proc/meminfo", "MemTotal:").unwrap_or(0).div_ceil(MIB),
        read("/proc/sys/kernel/osrelease").trim(),
        load.split(' ').next().unwrap_or_default(),
        sandbox.git(&["--version"]).run().stdout.trim(),
        sandbox.vaubaan(&["--version"]).run().stdout.trim(),
        if scale.quick { " **A quick run: these figures mean nothing.**" } else { "" },
    )
}
