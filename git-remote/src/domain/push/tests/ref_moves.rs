use super::*;
use crate::domain::push::undo::{UndoResult::*, plan};

/// The moves of one ref by steps such as `-1`: from no id to id 1. A third letter makes the step
/// approved (`a`), forced (`f`), another mission's (`o`) or an undo (`u`).
fn moves(name: &str, steps: &str) -> Vec<RefMove> {
    let mut moves = Vec::<RefMove>::new();
    for step in steps.split(' ').map(|step| Vec::from_iter(step.chars())) {
        let action = if step.get(2) == Some(&'f') { Action::Force } else { Action::Update };
        let mut push = reviewed(&[update(name.to_owned(), id(step[0]), id(step[1]), action)], &[]);
        match step.get(2) {
            Some('a') => push = after(push, [hold()]),
            Some('o') => push.mission = "other".parse().unwrap(),
            Some('u') => {
                push.origin = Origin::Undo { by: PersonName::first_admin(), undoes: [].into() }
            }
            _ => {}
        }
        moves.push(RefMove::new(&push, &push.updates[0], moves.last().cloned()));
    }
    moves
}

#[test]
fn ownership_and_an_approval_last_while_only_the_mission_moves_the_branch() {
    for (steps, own, approval) in [
        ("-1 12f", true, None),
        ("-1 12a 23", true, Some(1)),
        ("12a 23a 34", false, Some(1)),
        ("-1a 23", false, None),
        ("-1a 12o 23", false, None),
        ("-1a 12u", false, None),
        ("-1a 12u 23", false, None),
        ("-1a 1- -2", true, None),
        ("1- -1u", false, None),
    ] {
        let moves = moves("refs/heads/a", steps);
        let last = moves.last().unwrap();
        assert_eq!(
            (last.own, last.approval.as_ref()),
            (own, approval.map(|n: usize| &moves[n].push)),
            "{steps}"
        );
    }
    assert!(!moves("refs/tags/v1", "-1")[0].own);
}

#[test]
fn an_undo_restores_only_the_latest_series_and_only_if_nothing_is_lost() {
    for (steps, listed, is_restorable, expected) in [
        ("12 23", "a=3", false, vec![(Planned, '3', '1')]),
        ("12 23", "a=1", false, vec![(Unchanged, '3', '1')]),
        ("12 23", "a=4", false, vec![(Skipped, '3', '1')]),
        ("12 34", "a=4", false, vec![(Planned, '4', '3'), (Skipped, '2', '1')]),
        ("12 32", "a=2", false, vec![(Planned, '2', '3'), (Skipped, '2', '1')]),
        ("12 31", "a=1", false, vec![(Planned, '1', '3'), (Skipped, '2', '1')]),
        ("12f", "a=2", true, vec![(Planned, '2', '1')]),
        ("12f", "a=2", false, vec![(Skipped, '2', '1')]),
        ("-1 12f", "a=2", false, vec![(Planned, '2', '-')]),
    ] {
        let moves = moves("a", steps);
        let restorable = moves.iter().filter(|_| is_restorable).map(|it| it.push.clone()).collect();
        let planned = plan(&moves, &restorable, &refs(listed))
            .into_iter()
            .map(|it| (it.line.result, it.line.from, it.line.to));
        let expected = expected.into_iter().map(|(result, from, to)| (result, id(from), id(to)));
        assert_eq!(Vec::from_iter(planned), Vec::from_iter(expected), "{steps} at {listed}");
    }
}

#[test]
fn a_missing_id_decides_an_updates_action() {
    let actions =
        [('-', '1'), ('1', '2'), ('1', '-')].map(|(old, new)| moving("a", old, new).action);
    assert_eq!(actions, [Action::Create, Action::Update, Action::Delete]);
}
