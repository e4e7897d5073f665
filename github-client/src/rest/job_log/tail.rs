//! Finds the end of the failing step in a log, as the log streams past.
//!
//! A log does not name its steps, and the API gives their times in whole seconds, which several
//! steps can share. So the log is split into sections at the lines with which the runner starts a
//! step, and the failing one is a section that has an error from the step's time. A composite
//! action is one step of several sections; of those, the last with an error is taken.

use std::collections::VecDeque;

use jiff::Timestamp;

use crate::Step;

/// The most bytes that are kept of one line.
const MAX_LINE: usize = 8 << 10;
const STEP_STARTS: [&str; 3] =
    ["##[group]Run ", "Post job cleanup.", "Cleaning up orphan processes"];
const ERROR: &str = "##[error]";

/// The end of a job's log, or of one step in it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct JobLog {
    /// Without their times, and otherwise as the job printed them.
    pub lines: Vec<String>,
    /// How many lines of the step, or of the log, came before these.
    pub earlier_lines: usize,
    /// Whether the lines are the failing step's. Otherwise they are the last of the whole log.
    pub is_failed_step: bool,
}

pub(super) struct Tail {
    step: Option<Step>,
    max_lines: usize,
    /// The line that has not ended yet.
    partial: Vec<u8>,
    last_lines: VecDeque<String>,
    line_count: usize,
    /// The time of the latest line that had one.
    time: Option<Timestamp>,
    /// How many lines came before the present section.
    section_start: usize,
    section_has_error: bool,
    found: Option<JobLog>,
    is_complete: bool,
}

impl Tail {
    pub fn new(failed_step: Option<&Step>, max_lines: usize) -> Self {
        Self {
            step: failed_step.cloned(),
            max_lines,
            partial: Vec::new(),
            last_lines: VecDeque::new(),
            line_count: 0,
            time: None,
            section_start: 0,
            section_has_error: false,
            found: None,
            is_complete: false,
        }
    }

    /// Whether the rest of the log cannot change the result.
    pub fn is_complete(&self) -> bool {
        self.is_complete
    }

    pub fn add(&mut self, chunk: &[u8]) {
        for piece in chunk.split_inclusive(|&byte| byte == b'\n') {
            let room = MAX_LINE - self.partial.len();
            self.partial.extend(&piece[..piece.len().min(room)]);
            if piece.ends_with(b"\n") {
                self.end_line();
            }
        }
    }

    pub fn finish(mut self) -> JobLog {
        if !self.partial.is_empty() {
            self.end_line();
        }
        self.end_section();
        self.found.take().unwrap_or_else(|| self.last(self.line_count))
    }

    fn end_line(&mut self) {
        let bytes = std::mem::take(&mut self.partial);
        if self.is_complete {
            return;
        }
        let line = String::from_utf8_lossy(&bytes);
        let (time, text) = split_time(line.trim_start_matches('\u{feff}'));
        self.time = time.or(self.time);
        let times = self.step.as_ref().map(|step| (step.started_at, step.completed_at));
        let is_before = |limit| self.time.zip(limit).is_some_and(|(time, limit)| time < limit);
        let (has_begun, goes_on) =
            times.map_or((false, false), |(start, end)| (!is_before(start), is_before(end)));
        if STEP_STARTS.iter().any(|start| text.starts_with(start)) {
            self.end_section();
            self.is_complete = self.found.is_some() && !goes_on;
        }
        self.section_has_error |= has_begun && text.starts_with(ERROR);
        self.line_count += 1;
        self.last_lines.push_back(text.to_owned());
        if self.last_lines.len() > self.max_lines {
            self.last_lines.pop_front();
        }
    }

    fn end_section(&mut self) {
        if self.section_has_error {
            let section = self.last(self.line_count - self.section_start);
            self.found = Some(JobLog { is_failed_step: true, ..section });
        }
        (self.section_start, self.section_has_error) = (self.line_count, false);
    }

    /// As many as are kept of the last `count` lines.
    fn last(&self, count: usize) -> JobLog {
        let kept = count.min(self.last_lines.len());
        let lines = self.last_lines.range(self.last_lines.len() - kept..).cloned().collect();
        JobLog { lines, earlier_lines: count - kept, is_failed_step: false }
    }
}

/// The time at the start of a line, if it has one, and the rest without the line's ending.
fn split_time(line: &str) -> (Option<Timestamp>, &str) {
    let line = line.trim_end_matches(['\n', '\r']);
    let (first, rest) = line.split_once(' ').unwrap_or((line, ""));
    match first.ends_with('Z').then(|| first.parse().ok()).flatten() {
        Some(time) => (Some(time), rest),
        None => (None, line),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// `log` has lines such as `3 text`, for the third second, with `|` between them. `>` starts a
    /// step, and `!` an error.
    fn tail(log: &str, seconds: Option<(u8, u8)>, max_lines: usize) -> JobLog {
        let time = |second| format!("2026-01-01T00:00:0{second}Z");
        let step = seconds.map(|(start, end)| {
            let step = json!({ "name": "", "started_at": time(start), "completed_at": time(end) });
            serde_json::from_value::<Step>(step).unwrap()
        });
        let log = log.replace('>', STEP_STARTS[0]).replace('!', ERROR);
        let lines = log.split('|').map(|line| line.split_once(' ').unwrap());
        let lines = lines.map(|(at, text)| format!("2026-01-01T00:00:0{at}.5000000Z {text}\r\n"));
        let log = format!("\u{feff}{}", String::from_iter(lines));
        let mut tail = Tail::new(step.as_ref(), max_lines);
        log.trim_end().as_bytes().chunks(7).for_each(|chunk| tail.add(chunk));
        tail.finish()
    }

    #[test]
    fn the_failing_step_is_told_from_its_neighbours() {
        for (case, log, seconds, expected) in [
            ("all in one second", "1 >a|1 x|1 >b|1 y|1 !1|1 >c|1 z", Some((1, 1)), ">b|y|!1"),
            ("an error that was passed over", "1 >a|1 !1|2 >b|3 !2|3 >c", Some((2, 3)), ">b|!2"),
            ("a later step fails too", "1 >a|2 !1|2 >b|2 !2", Some((1, 2)), ">a|!1"),
            ("a composite action", "1 >a|1 !1|2 >b|4 !2|4 >c", Some((1, 4)), ">b|!2"),
            ("clean-up", "1 >a|2 !1|2 é|2 Post job cleanup.|2 x", Some((1, 2)), ">a|!1|é"),
            ("times that are too early", "1 >a|5 !1|5 >b", Some((1, 2)), ">a|!1"),
            ("the last step", "1 >a|1 >b|2 !1", Some((1, 2)), ">b|!1"),
            ("no error", "1 >a|1 >b|2 x", Some((1, 2)), "whole >a|>b|x"),
            ("no failed step", "1 >a|1 !1|2 >b", None, "whole >a|!1|>b"),
        ] {
            let log = tail(log, seconds, 10);
            let lines = log.lines.join("|").replace(STEP_STARTS[0], ">").replace(ERROR, "!");
            let scope = if log.is_failed_step { "" } else { "whole " };
            assert_eq!(format!("{scope}{lines}"), expected, "{case}");
        }
    }

    #[test]
    fn only_the_last_lines_and_the_start_of_each_are_kept() {
        let log = format!("1 x|1 >a|{}1 {}|1 !1|1 >b", "1 y|".repeat(100), "z".repeat(100_000));
        let log = tail(&log, Some((1, 1)), 3);
        assert_eq!((log.earlier_lines, log.lines.len(), &*log.lines[0]), (100, 3, "y"));
        assert!((8000..=MAX_LINE).contains(&log.lines[1].len()));
    }
}
