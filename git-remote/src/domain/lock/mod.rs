//! The lock: the forge's rule by which only the gateway may write agents' branches.

pub(crate) mod globs;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::{ForgeKind, Kind, LockHolder, RepoName, Result, text};

/// What a lock takes from people, and what it leaves open.
pub(crate) fn costs(forge: ForgeKind) -> Vec<String> {
    let open = "Tags and all other branches stay open to anybody who has write access. So keep agents to the locked branches, with `branches` in their policy.";
    forge.traits().lock.costs.iter().chain([&open]).map(ToString::to_string).collect()
}

/// What a credential sees of a repository's lock.
pub(crate) enum Sight {
    /// The lock, or that there is none.
    Seen(Option<Lock>),
    /// Only the repository's admins may see it.
    Hidden,
}

/// A lock as the forge has it. Anybody who administers the repository may have edited it.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct Lock {
    /// The ruleset's id at GitHub, and 0 at any other forge.
    pub id: u64,
    /// Its page there.
    pub url: String,
    /// False if it has been disabled.
    pub enforced: bool,
    /// Globs of the branches that it covers.
    pub branches: Vec<String>,
    /// Globs of the branches that it leaves out.
    pub excluded: Vec<String>,
    /// The patterns of other rules that it goes before, and that so may not apply to its branches. Empty at GitHub.
    #[serde(default)]
    pub overrides: Vec<String>,
    /// What anybody may still do to its branches: `create`, `push to` or `delete`.
    pub open_to: Vec<String>,
    /// Rules that somebody has added to it.
    pub other_rules: Vec<String>,
    /// Whether the gateway may push past it. Null if the forge does not say.
    pub gateway_bypasses: Option<bool>,
    /// Who else may bypass it. Null if the credential that read it may not see that.
    pub others_who_bypass: Option<Vec<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum LockState {
    /// There is no lock, or it is disabled.
    Unlocked,
    Locked,
    /// The lock is in force, and is not as `vaubaan lock` makes it.
    Altered,
    /// The lock keeps the gateway out too.
    Blocking,
    /// The forge shows the lock only to the repository's admins, and the gateway is none. Never at GitHub.
    Unknown,
}

/// Whether a repository's agent branches are locked, and what locking some would do.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct LockReport {
    #[schema(value_type = String)]
    pub repository: RepoName,
    /// The repository's page at the forge.
    pub repository_url: String,
    /// The kind of host that keeps it.
    #[serde(default)]
    #[schema(value_type = String, example = "github")]
    pub forge: ForgeKind,
    /// Null in a repository that has none yet.
    pub default_branch: Option<String>,
    /// The gateway's App, which a lock at GitHub names. Null if the gateway uses a token.
    pub app_id: Option<u64>,
    /// The gateway's account, which a lock at Gitea names. Null at GitHub.
    #[serde(default)]
    pub account: Option<String>,
    /// Whether that App or account may write the lock itself.
    pub app_may_administer: bool,
    pub state: LockState,
    /// The state, in sentences.
    pub summary: String,
    pub lock: Option<Lock>,
    /// The globs that were asked for, without braces. If none were, the fields below are empty.
    pub branches: Vec<String>,
    /// What locks them: a ruleset for GitHub's import or its API, or Gitea's `branch_protections`.
    #[schema(value_type = Option<Object>)]
    pub ruleset: Option<Value>,
    /// How that differs from what the forge had.
    pub changes: Vec<String>,
    pub costs: Vec<String>,
    /// Whether the forge now has that ruleset. Only `vaubaan lock --apply` sets it.
    pub applied: bool,
}

impl Lock {
    fn covering(&self, branch: &str) -> Option<&String> {
        let covers = |glob: &&String| *glob == "@default" || globs::covers(glob, branch);
        self.branches.iter().find(covers).filter(|_| !self.excluded.iter().any(|it| covers(&it)))
    }

    /// Each way in which it has been edited, as a sentence on that and a sentence on its repair.
    fn edits(&self) -> Vec<(String, String)> {
        let others = self.others_who_bypass.as_deref().unwrap_or_default();
        let edit = |items: &[String], between: &str, found: &str, repair: &str| {
            let list = items.join(between);
            (!items.is_empty()).then(|| (found.replace("{}", &list), repair.replace("{}", &list)))
        };
        let edits = [
            edit(others, ", ", "It can also be bypassed by {}.", "Takes the bypass from {}."),
            edit(
                &self.open_to,
                " or ",
                "Anybody may {} those branches.",
                "Lets nobody else {} the branches.",
            ),
            edit(&self.excluded, ", ", "It leaves out {}.", "Ends the exception for {}."),
            edit(&self.other_rules, ", ", "It also has the rules {}.", "Removes the rules {}."),
        ];
        edits.into_iter().flatten().collect()
    }
}

/// The state of a repository that has `lock`, and that in sentences.
fn judge(
    forge: ForgeKind,
    lock: Option<&Lock>,
    default_branch: Option<&str>,
) -> (LockState, String) {
    let lock = match lock {
        Some(lock) if lock.enforced && !lock.branches.is_empty() => lock,
        Some(_) => {
            return (LockState::Unlocked, "The lock is disabled, so it stops nobody.".into());
        }
        None => {
            let open =
                "There is no lock, so anybody with write access can push to agents' branches.";
            return (LockState::Unlocked, open.into());
        }
    };
    let mut faults = Vec::from_iter(lock.edits().into_iter().map(|(found, _)| found));
    let locked_default = default_branch.filter(|name| lock.covering(name).is_some());
    faults.extend(locked_default.map(|name| format!("It covers the default branch, {name}.")));
    let unsaid = format!("{forge} does not say whether the gateway can bypass it.");
    let (state, gateway) = match lock.gateway_bypasses {
        Some(false) => {
            (LockState::Blocking, "The gateway cannot bypass it, so its pushes there are refused.")
        }
        bypasses => (
            if faults.is_empty() { LockState::Locked } else { LockState::Altered },
            bypasses.map_or(&*unsaid, |_| "The gateway can bypass it."),
        ),
    };
    let others = match &lock.others_who_bypass {
        None => Some(format!("{forge} shows only an admin whether others can.")),
        Some(others) => others.is_empty().then(|| "Nobody else can.".into()),
    };
    let overrides = Some(lock.overrides.join(", ")).filter(|it| !it.is_empty());
    let overrides = overrides
        .map(|rules| format!("On its branches, it applies instead of the rules for {rules}."));
    let first = format!("A lock is in force for {}. {gateway}", lock.branches.join(", "));
    let sentences = [first].into_iter().chain(others).chain(faults).chain(overrides);
    (state, Vec::from_iter(sentences).join(" "))
}

/// What locking `branches` changes, given the lock that there is. They replace its branches.
pub(crate) fn changes(lock: Option<&Lock>, branches: &[String]) -> Vec<String> {
    let Some(lock) = lock else {
        return vec![format!("Creates the lock for {}.", branches.join(", "))];
    };
    let beyond = |verb: &str, these: &[String], those: &[String], ending: &str| {
        let globs = Vec::from_iter(these.iter().filter(|it| !those.contains(it)).cloned());
        (!globs.is_empty()).then(|| format!("{verb} {}{ending}", globs.join(", ")))
    };
    let changes = [
        beyond("Adds", branches, &lock.branches, " to the lock."),
        beyond(
            "Takes",
            &lock.branches,
            branches,
            " out of the lock. To keep a pattern, name it too.",
        ),
        (!lock.enforced).then(|| "Enables the lock again.".into()),
        (lock.gateway_bypasses == Some(false)).then(|| "Lets the gateway bypass the lock.".into()),
    ];
    changes
        .into_iter()
        .flatten()
        .chain(lock.edits().into_iter().map(|(_, repair)| repair))
        .collect()
}

impl LockReport {
    /// The same report, with what a credential has seen of the lock.
    pub fn seeing(self, sight: Sight) -> Self {
        let (forge, is_planned) = (self.forge, !self.branches.is_empty());
        let (lock, changes, (state, summary)) = match sight {
            Sight::Seen(lock) => {
                let judged = judge(forge, lock.as_ref(), self.default_branch.as_deref());
                (lock.clone(), changes(lock.as_ref(), &self.branches), judged)
            }
            Sight::Hidden => {
                let change = format!(
                    "Makes the lock for {}, in the place of any present one.",
                    self.branches.join(", ")
                );
                let summary = format!(
                    "{forge} shows the lock only to the repository's admins, and the gateway's account is none. To see \
                     it, run `vaubaan lock --repo {} --token-file FILE` with an admin's token.",
                    self.repository
                );
                (None, vec![change], (LockState::Unknown, summary))
            }
        };
        Self {
            state,
            summary,
            lock,
            changes: if is_planned { changes } else { Vec::new() },
            ..self
        }
    }

    /// Who the gateway is to a lock. `None` if no lock can name it.
    pub fn holder(&self) -> Option<LockHolder> {
        self.app_id.map(LockHolder::App).or_else(|| self.account.clone().map(LockHolder::Account))
    }

    /// For whom `branches` can be locked here, or why they cannot.
    pub fn lockable(&self, branches: &[String]) -> Result<LockHolder> {
        let repository = &self.repository;
        let holder = self.holder().ok_or_else(|| {
            Kind::Conflict.error(
                "The gateway uses a personal token, so GitHub cannot tell it from the token's owner, and there is no \
                 App for a lock to name. Run `vaubaan github connect` to give the gateway an App.",
            )
        })?;
        let default = self.default_branch.as_deref().ok_or_else(|| {
            Kind::Conflict.error(format!(
                "{repository} has no default branch yet, and a lock must not cover it. Push that branch first."
            ))
        })?;
        let ignores_case = self.forge.traits().lock.names_ignore_case;
        let is_its_name =
            |glob: &str| ignores_case && glob.to_lowercase() == default.to_lowercase();
        match branches.iter().find(|glob| globs::covers(glob, default) || is_its_name(glob)) {
            None => Ok(holder),
            Some(glob) => Err(Kind::Invalid.error(format!(
                "{glob} covers {default}, the default branch of {repository}, where nobody could then merge a pull \
                 request. Name only agents' branches, like agent/**."
            ))),
        }
    }

    /// Those of the globs `watched` that may cover a branch which others than the gateway are known to be able to write.
    pub fn unlocked<'a>(&self, watched: &'a [String]) -> Vec<&'a str> {
        let lock = self
            .lock
            .as_ref()
            .filter(|it| it.enforced && it.excluded.is_empty() && it.open_to.is_empty())
            .filter(|it| it.others_who_bypass.as_ref().is_none_or(Vec::is_empty));
        let is_locked = |glob: &str| lock.is_some_and(|it| globs::lies_within(glob, &it.branches));
        watched.iter().map(String::as_str).filter(|glob| !is_locked(glob)).collect()
    }

    /// The globs to offer for a lock: those of the present one, and then `more`, less any that would be refused.
    pub fn suggestion(&self, more: &[String]) -> Vec<String> {
        let present = self.lock.iter().flat_map(|it| &it.branches);
        let plain =
            present.chain(more).filter_map(|it| globs::parse(std::slice::from_ref(it)).ok());
        let allowed = plain.flatten().filter(|it| self.lockable(std::slice::from_ref(it)).is_ok());
        globs::parse(&Vec::from_iter(allowed)).unwrap_or_else(|_| vec!["agent/**".into()])
    }

    /// The command that locks `branches` here.
    pub fn command(&self, branches: &[String]) -> String {
        let branches = text::shell_word(&branches.join(","));
        format!("vaubaan lock --repo {} --branches {branches} --apply", self.repository)
    }
}
