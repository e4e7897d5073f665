//! What the watcher looks at, and how often.

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use pack_review::BranchPatterns;

use super::{Values, WATCH_BRANCHES, WATCH_EVERY, duration};
use crate::domain::watch::WatcherStatus;

const SHORTEST_PERIOD: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub(crate) struct WatchSettings {
    pub branches: BranchPatterns,
    pub every: Duration,
}

impl WatchSettings {
    /// `None` if the watcher is off, which it is unless one of its settings is given.
    pub fn read(values: &Values) -> Result<Option<Self>> {
        let branches = BranchPatterns::new(&rejoin_braces(values.list(&WATCH_BRANCHES)?))
            .map_err(|why| anyhow!("VAUBAAN_WATCH_BRANCHES cannot be read: {why}."))?;
        let every = duration(values, &WATCH_EVERY)?;
        ensure!(every >= SHORTEST_PERIOD, "VAUBAAN_WATCH_EVERY is too short. Write one like 5m.");
        let is_on = !branches.texts().is_empty() || values.is_set(&WATCH_EVERY);
        Ok(is_on.then_some(Self { branches, every }))
    }

    /// Of a watcher with these settings that has not looked yet.
    pub fn status(&self, finds_leaks: bool) -> WatcherStatus {
        WatcherStatus {
            on: true,
            branches: self.branches.texts().to_vec(),
            every_ms: self.every.as_millis().try_into().unwrap_or(u64::MAX),
            finds_leaks,
            ..WatcherStatus::default()
        }
    }
}

/// Puts back together a glob such as `{agent,bot}/**`, which a list splits at its comma.
fn rejoin_braces(pieces: Vec<String>) -> Vec<String> {
    let mut globs: Vec<String> = Vec::new();
    for piece in pieces {
        match globs.last_mut() {
            Some(open) if open.matches('{').count() > open.matches('}').count() => {
                *open += &format!(",{piece}")
            }
            _ => globs.push(piece),
        }
    }
    globs
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(name: &str, value: &str) -> Result<Option<WatchSettings>> {
        WatchSettings::read(&Values::default().or([(name.to_owned(), value.to_owned())].into()))
    }

    #[test]
    fn globs_are_read_as_people_write_them() {
        let written = " refs/heads/agent/, {bot, ci}/*,runs/{mission}/** ";
        let settings = read("watch_branches", written).unwrap().unwrap();
        assert_eq!(settings.branches.texts(), ["agent/**", "{bot,ci}/*", "runs/*/**"]);
        assert_eq!(settings.every.as_secs(), 300);
        for (name, wrong) in [
            ("watch_branches", "agent/** bot/**"),
            ("watch_branches", "{agent"),
            ("watch_branches", "@default"),
            ("watch_every", "often"),
            ("watch_every", "1ms"),
        ] {
            let message = format!("{:#}", read(name, wrong).err().unwrap());
            assert!(message.contains(&name.to_uppercase()), "{message}");
        }
    }

    #[test]
    fn either_setting_turns_the_watcher_on() {
        assert!(read("watch_branches", " ").unwrap().is_none());
        assert!(read("watch_every", "5m").unwrap().is_some());
    }
}
