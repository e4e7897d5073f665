//! Step 7, read back: what GitHub's refs say about a landing.

use github_client::Refs;
use pack_review::{Oid, Update};

use super::{record::Details, review::tip_of};

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Reading<'a> {
    Landed,
    /// Every ref is still at its old id.
    Ready,
    /// Somebody else moved this ref.
    Stale(&'a Update),
    /// The ref has moved on, and there is no witness: it landed if `new` is an ancestor of `tip`.
    Depends {
        update: &'a Update,
        new: Oid,
        tip: Oid,
    },
}

/// `unsure` says that a request of ours may have taken effect.
///
/// Somebody may have moved a ref since, so the gateway's own refs are the better witness: the request
/// that moves the refs also creates the restore points and deletes the staging refs.
pub(super) fn read<'a>(details: &'a Details, refs: &Refs, unsure: bool) -> Reading<'a> {
    let moved = details.updates.iter().find(|update| tip_of(refs, &update.name) != update.old);
    let not_landed = moved.map_or(Reading::Ready, Reading::Stale);
    let exists = |name: &String| refs.refs.contains_key(name);
    let landed = match (details.restore_points.first(), details.staging.first()) {
        _ if !unsure => false,
        (Some(point), _) => exists(&point.name),
        (None, Some(staged)) => !exists(&staged.name),
        (None, None) => {
            return moved.map_or(Reading::Ready, |update| by_value(details, refs, update));
        }
    };
    if landed { Reading::Landed } else { not_landed }
}

fn by_value<'a>(details: &'a Details, refs: &Refs, moved: &'a Update) -> Reading<'a> {
    let changing = || details.updates.iter().filter(|update| update.old != update.new);
    if changing().any(|update| tip_of(refs, &update.name) == update.old) {
        // The request was atomic, so one ref left behind means that none of them is our doing.
        return Reading::Stale(moved);
    }
    if changing().any(|update| tip_of(refs, &update.name) == update.new) {
        return Reading::Landed;
    }
    match moved.new.zip(tip_of(refs, &moved.name)) {
        Some((new, tip)) => Reading::Depends { update: moved, new, tip },
        None => Reading::Stale(moved),
    }
}

#[cfg(test)]
mod tests {
    use github_client::Ref;
    use pack_review::Action;

    use super::*;
    use crate::push::record::OwnRef;

    fn id(digit: char) -> Oid {
        digit.to_string().repeat(40).parse().unwrap()
    }

    fn refs(tips: &[(&str, char)]) -> Refs {
        let refs = tips
            .iter()
            .map(|&(name, digit)| (name.to_owned(), Ref { id: id(digit).into(), peeled: None }));
        Refs { refs: refs.collect(), ..Refs::default() }
    }

    fn one_to_two() -> Details {
        let update = Update {
            name: "b".to_owned(),
            old: Some(id('1')),
            new: Some(id('2')),
            action: Action::Update,
        };
        Details { updates: vec![update], ..Details::default() }
    }

    #[test]
    fn a_staging_ref_is_a_witness_only_after_a_request_was_sent() {
        let details =
            Details { staging: vec![OwnRef { name: "s".to_owned(), id: id('2') }], ..one_to_two() };
        assert_eq!(read(&details, &refs(&[("b", '3')]), true), Reading::Landed);
        assert_eq!(read(&details, &refs(&[("b", '1')]), false), Reading::Ready);
        assert_eq!(read(&details, &refs(&[("b", '1'), ("s", '2')]), true), Reading::Ready);
        assert_eq!(
            read(&details, &refs(&[("b", '2'), ("s", '2')]), true),
            Reading::Stale(&details.updates[0])
        );
    }

    #[test]
    fn a_restore_point_shows_a_landing_that_was_since_reversed() {
        let details = Details {
            restore_points: vec![OwnRef { name: "u".to_owned(), id: id('1') }],
            ..one_to_two()
        };
        assert_eq!(read(&details, &refs(&[("b", '1'), ("u", '1')]), true), Reading::Landed);
        assert_eq!(read(&details, &refs(&[("b", '1')]), true), Reading::Ready);
    }

    #[test]
    fn without_a_witness_the_value_and_then_ancestry_decide() {
        let details = one_to_two();
        let update = &details.updates[0];
        assert_eq!(read(&details, &refs(&[("b", '2')]), true), Reading::Landed);
        assert_eq!(
            read(&details, &refs(&[("b", '3')]), true),
            Reading::Depends { update, new: id('2'), tip: id('3') }
        );
        assert_eq!(read(&details, &refs(&[]), true), Reading::Stale(update));
    }
}
