//! What a program printed, and its stable form for snapshots.

use std::{fmt, path::Path, sync::LazyLock};

use regex::Regex;
use serde_json::Value;

use crate::sandbox::FOLDER_PREFIX;

/// How a program ended. `Display` is [normalized](normalize), for `insta::assert_snapshot!`; `Debug` is not.
#[derive(Clone)]
pub struct Output {
    /// The exit code; `None` if a signal ended it, or it still runs.
    pub status: Option<i32>,
    /// Standard output.
    pub stdout: String,
    /// Standard error.
    pub stderr: String,
    /// Standard output, byte for byte.
    pub stdout_bytes: Vec<u8>,
    command: String,
}

impl Output {
    pub(crate) fn new(
        command: &str,
        status: Option<i32>,
        stdout_bytes: Vec<u8>,
        stderr: &[u8],
    ) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            status,
            stdout: text(&stdout_bytes),
            stderr: text(stderr),
            stdout_bytes,
            command: command.into(),
        }
    }

    /// Whether it exited with 0.
    pub fn is_success(&self) -> bool {
        self.status == Some(0)
    }

    /// Whether either stream has `text`.
    pub fn contains(&self, text: &str) -> bool {
        self.stdout.contains(text) || self.stderr.contains(text)
    }

    /// Asserts that it exited with 0.
    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.exits(0)
    }

    /// Asserts that it did not exit with 0.
    #[track_caller]
    pub fn fails(self) -> Self {
        assert!(!self.is_success(), "expected a failure: {self:?}");
        self
    }

    /// Asserts the exit code.
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert!(self.status == Some(code), "expected exit code {code}: {self:?}");
        self
    }

    /// Asserts that either stream has `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.contains(text), "expected {text:?}: {self:?}");
        self
    }

    /// Asserts that neither stream has `text`.
    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!self.contains(text), "did not expect {text:?}: {self:?}");
        self
    }

    /// Standard output, parsed.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("not JSON ({error}): {self:?}"))
    }

    /// The id in the first `/pushes/ID` link that it printed.
    #[track_caller]
    pub fn push_id(&self) -> String {
        let after =
            [&self.stderr, &self.stdout].into_iter().find_map(|text| text.split_once("/pushes/"));
        let Some((_, after)) = after else { panic!("no link to a push: {self:?}") };
        after.chars().take_while(char::is_ascii_alphanumeric).collect()
    }

    fn show(
        &self,
        formatter: &mut fmt::Formatter<'_>,
        clean: impl Fn(&str) -> String,
    ) -> fmt::Result {
        for (name, text) in [("stdout", clean(&self.stdout)), ("stderr", clean(&self.stderr))] {
            if !text.is_empty() {
                writeln!(formatter, "--- {name}\n{}", text.trim_end())?;
            }
        }
        match self.status {
            Some(code) => write!(formatter, "--- exit code {code}"),
            None => write!(formatter, "--- no exit code"),
        }
    }
}

impl fmt::Debug for Output {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "`{}`", self.command)?;
        self.show(formatter, str::to_string)
    }
}

impl fmt::Display for Output {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let program = Path::new(self.command.split(' ').next().unwrap_or_default());
        let is_git =
            program.file_name().is_some_and(|name| name.to_string_lossy().starts_with("git"));
        // Git rewords its own advice from one version to the next.
        let stable = |line: &&str| !(is_git && line.starts_with("hint:"));
        self.show(formatter, |text| {
            normalize(&text.split_inclusive('\n').filter(stable).collect::<String>())
        })
    }
}

/// Replaces what differs from run to run: ports, keys, push ids, temporary paths, times, progress that was
/// overwritten, and the spaces that git puts after `remote:` lines.
pub fn normalize(text: &str) -> String {
    static RULES: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
        let folder = format!(r"(/[A-Za-z0-9_.-]+)*/{FOLDER_PREFIX}[A-Za-z0-9]+");
        let rules = [
            (r"(?m)[ \t\r]+$", ""),
            (r"(?m)^.*\r", ""),
            (
                r"(?m)^remote: (Enumerating|Counting|Compressing) objects: .*\n|^remote: Total [0-9]+ \(delta .*\n",
                "",
            ),
            (&folder, "[TMP]"),
            (r"(127\.0\.0\.1|localhost):[0-9]+", "$1:[PORT]"),
            (r"vbk_[A-Za-z0-9_-]+", "[KEY]"),
            (
                r"[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}(:[0-9]{2}(\.[0-9]+)?)?(Z| UTC|\+00:00)?",
                "[TIME]",
            ),
            (r"(?-u:\b)[a-z0-9]{16}(?-u:\b)", "[ID]"),
        ];
        rules
            .map(|(pattern, stable)| (Regex::new(pattern).expect("the patterns are valid"), stable))
            .into()
    });
    RULES
        .iter()
        .fold(text.into(), |text, (pattern, stable)| pattern.replace_all(&text, *stable).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_varies_is_replaced_and_object_ids_stay() {
        let commit = "3f1c".repeat(10);
        let stderr = format!(
            "remote: waiting 1s   \rremote: held until 2026-03-04T05:06:07.8Z        \nhint: pull first\n\
             see http://127.0.0.1:4312/pushes/k3j5h6g7f8d9s0a1 for {commit}\nvbk_a-B_1 in /tmp/vaubaan-test-x1Y/data\n"
        );
        let output = Output::new("/usr/bin/git push", Some(1), Vec::new(), stderr.as_bytes());
        let expected = format!(
            "--- stderr\nremote: held until [TIME]\nsee http://127.0.0.1:[PORT]/pushes/[ID] for {commit}\n\
             [KEY] in [TMP]/data\n--- exit code 1"
        );
        assert_eq!(output.to_string(), expected);
        assert_eq!(output.push_id(), "k3j5h6g7f8d9s0a1");
    }
}
