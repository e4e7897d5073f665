//! What Gitea's own pre-receive hook prints when it declines a push.

use super::PUSH_PERMISSION;

/// The hook asks the server about each ref. It prints one of these if the server is stopping, or has failed.
const HOOK_FAULTS: [&str; 3] = [
    "Internal Server Connection Error",
    "Internal Server Error (no message for end users)",
    "Internal Server Error (no specific error)",
];

/// Whether a `remote:` line says that the hook could not judge the push, which may be accepted later.
pub(super) fn is_hook_fault(line: &str) -> bool {
    let (speaker, words) = line.trim().split_once(": ").unwrap_or_default();
    ["error", "Gitea", "Forgejo"].contains(&speaker) && HOOK_FAULTS.contains(&words)
}

/// The next step after a `remote:` line that names none.
pub(super) fn advise(line: &str) -> Option<String> {
    if line.contains("permission denied for writing") {
        Some(format!("The gateway's operator must give the gateway's token {PUSH_PERMISSION}."))
    } else if line.contains("is protected from deletion") {
        Some("Nobody can delete a protected branch there. Leave it, or ask one of the repository's admins.".into())
    } else {
        None
    }
}
