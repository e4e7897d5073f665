//! Which commits a push is found by.

use std::collections::{HashMap, HashSet};

use pack_review::{Oid, Report, Update};

use crate::domain::{
    push::{Push, Status},
    refs::BRANCHES,
};

/// A push that ended with neither a hold nor a landing is found by this many commits at most.
const MAX_OF_REFUSED: usize = 100;

/// A new commit of a push, or the tip of one of its refs.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct PushedCommit {
    pub id: Oid,
    /// A pushed ref that reaches it. `None` if the report does not show which.
    pub name: Option<String>,
    /// It was on none of the repository's branches before the push.
    pub is_new: bool,
}

/// Each of the push's new commits and tips once.
pub(crate) fn pushed_commits(push: &Push, report: &Report) -> Vec<PushedCommit> {
    if push.request().is_some_and(|request| request.check_only) {
        return Vec::new();
    }
    let commits = report.commits.iter().map(|commit| (commit.id, commit.parents.as_slice()));
    let mut updates = Vec::from_iter(&push.updates);
    updates
        .sort_by_key(|it| (!report.protected.contains(&it.name), !it.name.starts_with(BRANCHES)));
    let mut all = assign(&updates, &Vec::from_iter(commits));
    let has_passed = matches!(push.status(), Status::Landing | Status::Landed);
    if !has_passed && push.state.hold().is_none() {
        all.truncate(MAX_OF_REFUSED);
    }
    all
}

/// Gives each new commit, which comes with its parents, to the first update whose tip reaches it.
/// The tips that are not new commits come last.
fn assign(updates: &[&Update], commits: &[(Oid, &[Oid])]) -> Vec<PushedCommit> {
    let parents = HashMap::<_, _>::from_iter(commits.iter().copied());
    let (mut names, mut other_tips, mut seen) = (HashMap::new(), Vec::new(), HashSet::new());
    for (tip, name) in updates.iter().filter_map(|it| Some((it.new?, &it.name))) {
        if !parents.contains_key(&tip) && seen.insert(tip) {
            other_tips.push((tip, name));
        }
        let mut next = vec![tip];
        while let Some(id) = next.pop() {
            if let Some(parents) = parents.get(&id).filter(|_| !names.contains_key(&id)) {
                names.insert(id, name);
                next.extend(*parents);
            }
        }
    }
    // What no tip reaches came with an annotated tag, and a report does not say what a tag points to.
    let tags = Vec::from_iter(other_tips.iter().filter(|(_, name)| !name.starts_with(BRANCHES)));
    let only_tag = if let [(_, name)] = tags[..] { Some(*name) } else { None };
    let new = commits.iter().map(|&(id, _)| (id, names.get(&id).copied().or(only_tag), true));
    let old = other_tips.iter().map(|&(id, name)| (id, Some(name), false));
    new.chain(old)
        .map(|(id, name, is_new)| PushedCommit { id, name: name.cloned(), is_new })
        .collect()
}

#[cfg(test)]
mod tests {
    use pack_review::Action;

    use super::*;

    fn id(digit: char) -> Oid {
        digit.to_string().repeat(40).parse().unwrap()
    }

    /// `3` merges `1` and `2`, `4` follows `1`, and `5` is alone. Each found commit is "DIGIT REF NEW".
    fn found(tips: &[(&str, char)]) -> Vec<String> {
        let update = |&(name, tip): &(&str, char)| Update {
            name: format!("refs/{name}"),
            old: None,
            new: Some(id(tip)),
            action: Action::Create,
        };
        let updates = Vec::from_iter(tips.iter().map(update));
        let graph = [('5', "0"), ('4', "1"), ('3', "12"), ('2', "0"), ('1', "0")]
            .map(|(commit, parents)| (id(commit), Vec::from_iter(parents.chars().map(id))));
        let commits = Vec::from_iter(graph.iter().map(|(id, parents)| (*id, &parents[..])));
        let words = |it: &PushedCommit| {
            let name = it.name.as_ref().map_or("?", |name| &name["refs/".len()..]);
            format!("{} {name} {}", &it.id.to_string()[..1], it.is_new)
        };
        assign(&Vec::from_iter(&updates), &commits).iter().map(words).collect()
    }

    #[test]
    fn a_commit_belongs_to_the_first_ref_that_reaches_it_through_any_parent() {
        let tips = [("heads/a", '3'), ("heads/b", '4'), ("heads/c", '0'), ("heads/d", '0')];
        let expected = [
            "5 tags/v1 true",
            "4 heads/b true",
            "3 heads/a true",
            "2 heads/a true",
            "1 heads/a true",
            "0 heads/c false",
            "a tags/v1 false",
        ];
        assert_eq!(found(&[&tips[..], &[("tags/v1", 'a')]].concat()), expected);
    }

    #[test]
    fn no_ref_is_guessed_among_several_annotated_tags() {
        assert_eq!(found(&[("tags/v1", 'a'), ("tags/v2", 'b')])[0], "5 ? true");
    }
}
