//! What a mission may write at the forge besides git: which pull requests and runs are its own, and
//! what text may go out.

use pack_review::{Oid, Policy, Scanner};

use super::{Warning, body::MAX_BODY};
use crate::domain::{
    Kind, MissionName, RepoName, Result,
    push::RefMove,
    refs::{BRANCHES, Refs, TAGS, short_name},
};

/// GitHub's limit, in characters.
const MAX_TITLE_CHARS: usize = 256;

/// A pull request that the gateway opened for a mission. One that it only found open has no such record.
pub(crate) struct Opened {
    pub repository: RepoName,
    pub number: u64,
    pub mission: MissionName,
    /// The full name of its head branch.
    pub branch: String,
    /// Those that its description has.
    pub warnings: Vec<Warning>,
}

/// Fails unless `text` may be published as the argument `name`. Text with a secret is refused whole,
/// since the scan may know only a part of the credential.
fn check_text(scanner: &Scanner, name: &str, text: &str, max: usize) -> Result<()> {
    let length = text.chars().count();
    if length > max {
        return Err(Kind::Invalid
            .error(format!("`{name}` has {length} characters, and {max} fit. Shorten it.")));
    }
    let masked = scanner.mask(text);
    match text.lines().zip(masked.lines()).position(|(line, masked)| line != masked) {
        None => Ok(()),
        Some(index) => Err(Kind::Forbidden.error(format!(
            "Line {} of `{name}` has what looks like a credential, so nothing was sent. Take it out.",
            index + 1
        ))),
    }
}

pub(crate) fn check_title(scanner: &Scanner, title: &str) -> Result<()> {
    if title.lines().count() != 1 {
        return Err(
            Kind::Invalid.error("`title` must be one line of text. Leave it out to keep it.")
        );
    }
    check_text(scanner, "title", title, MAX_TITLE_CHARS)
}

pub(crate) fn check_description(scanner: &Scanner, body: &str) -> Result<()> {
    check_text(scanner, "body", body, MAX_BODY)
}

/// A comment as it is posted. All missions are one account at the forge, so it starts by naming the
/// mission. That also keeps the agent's text from being a command to a bot that reads first lines.
pub(crate) fn comment(scanner: &Scanner, mission: &MissionName, body: &str) -> Result<String> {
    if body.trim().is_empty() {
        return Err(Kind::Invalid.error("`body` is empty. Give the comment's text."));
    }
    let start = format!("From the agent of mission `{mission}`, through vaubaan:\n\n");
    check_text(scanner, "body", body, MAX_BODY - start.len())?;
    Ok(start + body)
}

/// Fails unless a pull request may be turned to the branch `base`, a full name. Its approvals and its
/// automatic merge go with it, so it may lead only where the mission could push without one.
pub(crate) fn check_base(
    policy: &Policy,
    refs: &Refs,
    base: &str,
    merges_automatically: bool,
) -> Result<()> {
    let (name, default_branch) = (short_name(base), refs.head.as_deref().map(short_name));
    let why = if policy.is_protected(name, default_branch) {
        format!("{name} is protected")
    } else if !policy.may_push(base, default_branch) {
        format!("the mission may not push to {name}")
    } else if merges_automatically {
        "the pull request is set to merge automatically".to_owned()
    } else if refs.tip(base).is_none() {
        return Err(Kind::NotFound.error(format!("There is no branch {name}. Check the name.")));
    } else {
        return Ok(());
    };
    Err(Kind::Forbidden.error(format!(
        "The base cannot be changed, because {why}. Close this pull request and open another, or ask a person."
    )))
}

/// What is known of a run of CI that a push to the branch or tag `name`, or its pull request, started.
pub(crate) struct RunFacts<'a> {
    /// A short name.
    pub name: &'a str,
    pub commit: Oid,
    /// `HEAD`, and the branch and the tag of that name.
    pub refs: &'a Refs,
    /// The latest move of the branch that the gateway made.
    pub latest_move: Option<&'a RefMove>,
    /// Whether an open pull request from the branch is the mission's own.
    pub has_own_pull_request: bool,
}

/// Fails unless the run is on the mission's own work, and at its branch's tip.
pub(crate) fn check_rerun(mission: &MissionName, policy: &Policy, run: &RunFacts) -> Result<()> {
    let RunFacts { name, commit, refs, .. } = *run;
    let branch = format!("{BRANCHES}{name}");
    let default_branch = refs.head.as_deref().map(short_name);
    let moved = run.latest_move.filter(|it| it.mission == *mission && !it.is_undo);
    let is_own = moved.is_some_and(|it| {
        run.has_own_pull_request || (it.own && it.leads_to(mission, Some(commit)))
    });
    // A run does not say whether its ref is a branch or a tag, and a tag's run may be a release.
    let why = if refs.tip(&format!("{TAGS}{name}")).is_some() {
        format!("may be that of the tag {name}")
    } else if policy.is_protected(name, default_branch) {
        format!("is on the protected branch {name}")
    } else if moved.is_some() && refs.tip(&branch) != Some(commit) {
        return Err(Kind::Conflict.error(format!(
            "That run is for a commit that is no longer the tip of {name}. Call get_checks for the tip's runs."
        )));
    } else if !is_own || !policy.may_push(&branch, default_branch) {
        format!("is on {name}, which is not the branch or the pull request of mission {mission}")
    } else {
        return Ok(());
    };
    Err(Kind::Forbidden.error(format!("That run {why}. Ask a person to rerun it.")))
}

#[cfg(test)]
mod tests {
    use pack_review::Action;

    use super::*;
    use crate::domain::{PushId, Time, push::update};

    fn id(digit: char) -> Oid {
        digit.to_string().repeat(40).parse().unwrap()
    }

    fn policy() -> Policy {
        Policy::parse("branches = ['a/**', 'main']").unwrap()
    }

    fn refs(names: &str) -> Refs {
        let tips = names.split(' ').map(|name| (format!("refs/{name}"), id('1'))).collect();
        Refs { head: Some("refs/heads/main".into()), tips }
    }

    #[test]
    fn a_rerun_is_only_for_the_tip_of_the_missions_own_work() {
        let refs = refs("heads/main heads/a/fix heads/b heads/a/v1 tags/a/v1");
        let mission: MissionName = "m".parse().unwrap();
        // The latest move is by a mission, to a commit, and of a branch that it created or not.
        for (name, commit, moved, has_own_pull_request, expected) in [
            ("a/fix", '1', Some(("m", '1', true)), false, "ok"),
            ("a/fix", '1', Some(("m", '2', true)), true, "ok"),
            ("a/fix", '1', Some(("m", '1', false)), true, "ok"),
            ("a/fix", '1', Some(("m", '2', true)), false, "not the branch"),
            ("a/fix", '1', Some(("m", '1', false)), false, "not the branch"),
            ("a/fix", '1', Some(("other", '1', true)), true, "not the branch"),
            ("a/fix", '1', None, true, "not the branch"),
            ("a/fix", '2', Some(("m", '2', true)), true, "no longer the tip"),
            ("b", '1', Some(("m", '1', true)), true, "not the branch"),
            ("main", '1', Some(("m", '1', true)), true, "protected branch"),
            ("a/v1", '1', Some(("m", '1', true)), true, "the tag a/v1"),
        ] {
            let moved = moved.map(|(by, to, own)| RefMove {
                repository: "acme/app".parse().unwrap(),
                update: update(name.into(), None, Some(id(to)), Action::Create),
                mission: by.parse().unwrap(),
                push: PushId::random(),
                is_undo: false,
                own,
                approval: None,
                pushed_at: Time::from_millis(0),
                landed_at: Time::from_millis(0),
            });
            let (commit, latest_move) = (id(commit), moved.as_ref());
            let run = RunFacts { name, commit, refs: &refs, latest_move, has_own_pull_request };
            let said = check_rerun(&mission, &policy(), &run)
                .map_or_else(|it| it.message, |()| "ok".into());
            assert!(said.contains(expected), "{name} {moved:?}: {said}");
        }
    }

    #[test]
    fn a_new_base_is_one_that_the_mission_could_push_to() {
        let refs = refs("heads/main heads/a/first heads/b");
        for (base, merges_automatically, expected) in [
            ("a/first", false, None),
            ("a/first", true, Some(Kind::Forbidden)),
            ("main", false, Some(Kind::Forbidden)),
            ("b", false, Some(Kind::Forbidden)),
            ("a/none", false, Some(Kind::NotFound)),
        ] {
            let base = format!("{BRANCHES}{base}");
            let checked = check_base(&policy(), &refs, &base, merges_automatically);
            assert_eq!(checked.err().map(|it| it.kind), expected, "{base}");
        }
    }

    #[test]
    fn text_is_measured_in_characters_and_a_title_is_one_line() {
        let (scanner, mission) = (Scanner::builtin(), "m".parse().unwrap());
        let fits = |title: &str| check_title(&scanner, title).is_ok();
        assert_eq!(
            [&"漢".repeat(256), &"a".repeat(257), "", "a\nb"].map(fits),
            [true, false, false, false]
        );
        assert!(comment(&scanner, &mission, &"漢".repeat(65_000)).is_ok());
        assert!(comment(&scanner, &mission, &"a".repeat(65_530)).is_err());
        assert!(comment(&scanner, &mission, " \r\n").is_err());
    }
}
