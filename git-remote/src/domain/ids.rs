//! Names and ids. Each is checked as it enters, so none can carry markup or control characters.

use super::token::random_text;

/// Declares a string type that holds only what `$valid` accepts.
macro_rules! checked_text {
    ($(#[$doc:meta])* $name:ident, $valid:expr, $expected:literal) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, utoipa::ToSchema)]
        #[serde(try_from = "String")]
        pub(crate) struct $name(String);

        impl std::ops::Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                let text = text.trim();
                if $valid(text) {
                    return Ok(Self(text.to_owned()));
                }
                Err(format!("{:?} is not {}", $crate::domain::text::cut(text, 80), $expected))
            }
        }

        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                text.parse()
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

const ID_LENGTH: usize = 16;
/// Starts the name under which workloads act. No account can have such a name.
const WORKLOAD: &str = "workload:";

fn is_id(text: &str) -> bool {
    text.len() == ID_LENGTH && text.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit())
}

fn is_id_prefix(text: &str) -> bool {
    (1..=ID_LENGTH).contains(&text.len()) && text.bytes().all(|b| b.is_ascii_alphanumeric())
}

/// The lowest and the highest id that start with `prefix`.
fn id_bounds(prefix: &str) -> (String, String) {
    let start = prefix.to_ascii_lowercase();
    (format!("{start:0<ID_LENGTH$}"), format!("{start:z<ID_LENGTH$}"))
}

fn is_name(text: &str, punctuation: &[u8]) -> bool {
    text.len() <= 100
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.bytes().all(|b| b.is_ascii_alphanumeric() || punctuation.contains(&b))
}

checked_text!(PushId, is_id, "a push id (16 letters and digits; `vaubaan push list` shows them)");
checked_text!(
    /// A push id or its start, in any letter case.
    PushIdPrefix,
    is_id_prefix,
    "a push id or its start (up to 16 letters and digits; `vaubaan push list` shows them)"
);
checked_text!(
    BypassId,
    is_id,
    "a bypass id (16 letters and digits; `vaubaan bypass list` shows them)"
);
checked_text!(
    /// A bypass id or its start, in any letter case.
    BypassIdPrefix,
    is_id_prefix,
    "a bypass id or its start (up to 16 letters and digits; `vaubaan bypass list` shows them)"
);
checked_text!(KeyId, is_id, "a key id (16 letters and digits; `vaubaan key list` shows them)");
checked_text!(
    WaiverId,
    is_id,
    "a waiver id (16 letters and digits; `vaubaan waiver list` shows them)"
);
checked_text!(
    MissionName,
    |text| is_name(text, b"-_."),
    "a mission name (up to 100 letters, digits, `-`, `_` and `.`, starting with a letter or digit)"
);
checked_text!(
    TemplateName,
    |text| is_name(text, b"-_."),
    "a template name (up to 100 letters, digits, `-`, `_` and `.`, starting with a letter or digit)"
);
checked_text!(
    /// A person's name at the gateway. It never changes and is never reused.
    PersonName,
    |text: &str| is_name(text.strip_prefix(WORKLOAD).unwrap_or(text), b"-_.@+"),
    "a person's name (up to 100 letters, digits and `-_.@+`, starting with a letter or digit)"
);

impl PushId {
    pub fn random() -> Self {
        Self(random_text(ID_LENGTH))
    }
}

impl PushIdPrefix {
    /// The lowest and the highest id that start with it.
    pub fn bounds(&self) -> (String, String) {
        id_bounds(self)
    }
}

impl BypassIdPrefix {
    /// The lowest and the highest id that start with it.
    pub fn bounds(&self) -> (String, String) {
        id_bounds(self)
    }
}

impl From<BypassId> for BypassIdPrefix {
    fn from(id: BypassId) -> Self {
        Self(id.0)
    }
}

impl BypassId {
    pub fn random() -> Self {
        Self(random_text(ID_LENGTH))
    }
}

impl KeyId {
    pub fn random() -> Self {
        Self(random_text(ID_LENGTH))
    }
}

impl WaiverId {
    pub fn random() -> Self {
        Self(random_text(ID_LENGTH))
    }
}

impl PersonName {
    /// Whoever holds `VAUBAAN_ADMIN_TOKEN`.
    pub fn first_admin() -> Self {
        Self("admin".to_owned())
    }

    /// Stands for the workloads that a template trusts.
    pub fn workload(template: &TemplateName) -> Self {
        Self(format!("{WORKLOAD}{template}"))
    }

    pub fn is_workload(&self) -> bool {
        self.starts_with(WORKLOAD)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_ids_hold_only_plain_characters() {
        let (id, long) = ("a1".repeat(8), "a".repeat(100));
        let is_id = |text: &str| text.parse::<PushId>().is_ok_and(|id| id.to_string() == text);
        assert_eq!([&*id, &id[1..], &id.to_uppercase()].map(is_id), [true, false, false]);
        let is_name = |text: &str| MissionName::try_from(text.to_owned()).is_ok();
        let names = ["a-b", &long, &format!("{long}a"), "-a", "a b"];
        assert_eq!(names.map(is_name), [true, true, false, false, false]);
    }
}
