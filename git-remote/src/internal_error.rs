//! Faults of the gateway's own, as opposed to those of a request.

use crate::domain::{Error, Kind};

const FULL: &str = "is full";
const UNWRITABLE: &str = "is full or cannot be written";
/// The words in which the system, SQLite and PostgreSQL report a lack of room, and what each says of the disk.
const DISK_FAULTS: [(&str, &str); 6] = [
    ("No space left on device", FULL),
    ("database or disk is full", FULL),
    ("Disk quota exceeded", FULL),
    ("Quota exceeded", FULL),
    ("File too large", UNWRITABLE),
    ("disk I/O error", UNWRITABLE),
];

fn disk_fault(cause: &str) -> Option<&'static str> {
    DISK_FAULTS.iter().find(|(words, _)| cause.contains(words)).map(|(_, fault)| *fault)
}

impl Error {
    /// A fault of the gateway's own. The cause goes to the log. The caller learns only which part
    /// failed, and whether a full disk is why.
    pub fn internal(part: &str, cause: impl std::fmt::Display) -> Self {
        let cause = cause.to_string();
        if let Some(fault) = disk_fault(&cause) {
            return Self::of_disk(part, fault, &cause);
        }
        tracing::error!(?cause, "{part} failed");
        Kind::Unavailable.error(format!(
            "The gateway's {part} failed. Try again in a minute; if it lasts, ask its operator to read the log."
        ))
    }

    /// For work that is turned away because only so many bytes are free.
    pub fn disk_full(part: &str, free: u64) -> Self {
        Self::of_disk(part, FULL, &format!("{free} bytes are free"))
    }

    fn of_disk(part: &str, fault: &str, cause: &str) -> Self {
        tracing::error!(?cause, "{part} failed: the disk {fault}");
        let disk = if part == "database" { "database failed because its disk" } else { "disk" };
        Kind::Unavailable.error(format!(
            "The gateway's {disk} {fault}. Ask its operator to make room, then try again."
        ))
    }
}

impl From<std::io::Error> for Error {
    fn from(cause: std::io::Error) -> Self {
        Self::internal("disk", cause)
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(cause: tokio::task::JoinError) -> Self {
        Self::internal("worker", cause)
    }
}

impl From<pack_review::Error> for Error {
    fn from(cause: pack_review::Error) -> Self {
        use pack_review::Error::{Invalid, Limit, Missing, Unavailable};
        match cause {
            Invalid(message) | Missing(message) => Kind::Invalid.error(message),
            Limit(message) => Kind::Limit.error(message),
            // A review writes packs, and reports a failed write in the system's words.
            Unavailable(message)
                if message.contains("os error") && disk_fault(&message).is_some() =>
            {
                Self::internal("review", message)
            }
            Unavailable(message) => Kind::Unavailable.error(message),
        }
    }
}
