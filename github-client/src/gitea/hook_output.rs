//! The `remote:` lines that Gitea's own hooks print.

use super::PUSH_PERMISSION;
use crate::forge::HookLine;

/// The pre-receive hook asks the server about each ref. It prints one of these if the server is stopping, or has failed.
const FAULTS: [&str; 3] = [
    "Internal Server Connection Error",
    "Internal Server Error (no message for end users)",
    "Internal Server Error (no specific error)",
];

pub(super) fn read(line: &str) -> HookLine {
    let line = line.trim().trim_start_matches(['.', ' ']);
    let words = ["error:", "Gitea:", "Forgejo:"].iter().find_map(|start| line.strip_prefix(start));
    let is_count = line.starts_with("Process") && line.contains(" references");
    match words.map(str::trim) {
        None if is_count => HookLine::Noise,
        None => HookLine::Other,
        Some("") => HookLine::Noise,
        Some(words) if FAULTS.contains(&words) => HookLine::Fault,
        Some(words) if words.contains("permission denied for writing") => {
            HookLine::Refusal(format!("The gateway's operator must give the gateway's token {PUSH_PERMISSION}."))
        }
        Some(words) if words.contains("is protected from deletion") => HookLine::Refusal(
            "Nobody can delete a protected branch there. Leave it, or ask one of the repository's admins.".into(),
        ),
        Some(words) if words.contains("to protected branch") || words.contains("protected from force push") => HookLine::Refusal(
            "Branch protection does not let the gateway do that. Use another branch and a pull request, or ask one \
             of the repository's admins to check the branch's rule."
                .into(),
        ),
        Some(_) => HookLine::Other,
    }
}
