use super::*;
use crate::domain::push::undo::{MissionUndo, UndoResult::*, Undoes, Undone, plan};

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
        ("12 21u", "a=4", false, vec![(Unchanged, '1', '1')]),
    ] {
        let moves = moves("a", steps);
        let restorable = moves.iter().filter(|_| is_restorable).map(|it| it.push.clone()).collect();
        let planned = plan(&moves, &restorable, &Undone::default(), &refs(listed))
            .into_iter()
            .map(|it| (it.line.result, it.line.from, it.line.to));
        let expected = expected.into_iter().map(|(result, from, to)| (result, id(from), id(to)));
        assert_eq!(Vec::from_iter(planned), Vec::from_iter(expected), "{steps} at {listed}");
    }
}

/// For each undo by its place in `moves`, the places of the moves whose pushes it names.
fn undoes(moves: &[RefMove], places: &[(usize, &[usize])]) -> Undoes {
    let push = |place: &usize| moves[*place].push.clone();
    places.iter().map(|(undo, of)| (push(undo), of.iter().map(push).collect())).collect()
}

#[test]
fn a_move_is_undone_while_its_undo_stands() {
    for (steps, places, expected) in [
        ("12 21u", &[(1, &[0][..])][..], "1-"),
        ("12 21u 12", &[(1, &[0])], "1--"),
        ("12 21u 12u", &[(1, &[0]), (2, &[1])], "-2-"),
        ("12 21u 12u 21u", &[(1, &[0]), (2, &[1]), (3, &[2])], "1-3-"),
        ("12 23 32u 21u", &[(2, &[1]), (3, &[0, 1, 2])], "333-"),
        ("12 23 32u 21u 12u", &[(2, &[1]), (3, &[0, 1, 2]), (4, &[3])], "-2-4-"),
        // The undo names the first push for the sake of another ref.
        ("12 34 43u", &[(2, &[0, 1])], "-2-"),
    ] {
        let moves = moves("a", steps);
        let undone = Undone::new(&moves, &undoes(&moves, places));
        let place_of_undo = |moved: &RefMove| match undone.refs_of(&moved.push).next() {
            Some((_, undo)) => moves.iter().position(|it| it.push == *undo).unwrap().to_string(),
            None => "-".to_owned(),
        };
        assert_eq!(String::from_iter(moves.iter().map(place_of_undo)), expected, "{steps}");
    }
}

#[test]
fn a_deleted_ref_waits_for_the_refs_in_its_way_or_is_skipped() {
    for (moved, listed, expected) in [
        ([("a", "1-"), ("a/b", "-2")], "a/b=2", [(Planned, "a/b"), (Planned, "")]),
        ([("a", "-2"), ("a/b/c", "1-")], "a=2", [(Planned, ""), (Planned, "a")]),
        ([("a", "1-"), ("a/b", "-2")], "a/b=2 a/c=3", [(Skipped, ""), (Planned, "")]),
        ([("a", "1-"), ("a/b", "-2")], "a/b=3", [(Skipped, ""), (Skipped, "")]),
        ([("a", "1-"), ("a/b", "2-")], "ab=3", [(Planned, ""), (Skipped, "")]),
    ] {
        let moves = moved.map(|(name, steps)| moves(name, steps)).concat();
        let restorable = moves.iter().map(|it| it.push.clone()).collect();
        let steps = plan(&moves, &restorable, &Undone::default(), &refs(listed));
        let planned =
            Vec::from_iter(steps.iter().map(|it| (it.line.result, it.waits_for.concat())));
        assert_eq!(planned, expected.map(|(result, name)| (result, name.to_owned())), "{moved:?}");
    }
}

#[test]
fn older_work_is_counted_as_left_out_unless_it_is_undone() {
    let mut moves = moves("a", "12 23 34 43u 35");
    moves[4].landed_at = start() + DAY;
    let undoes = undoes(&moves, &[(3, &[2])]);
    let span = |since| MissionUndo { since, until: None, dry_run: true };
    let left_out = |since| span(since).left_out(&moves, &Undone::new(&moves, &undoes));
    let since = Some(moves[4].landed_at);
    assert_eq!(left_out(since).map(|it| (it.push_count, it.ref_count)), Some((2, 1)));
    assert_eq!(span(since).select(&moves, &undoes).len(), 1);
    assert_eq!((left_out(None), span(None).select(&moves, &undoes).len()), (None, 5));
}

#[test]
fn a_missing_id_decides_an_updates_action() {
    let actions =
        [('-', '1'), ('1', '2'), ('1', '-')].map(|(old, new)| moving("a", old, new).action);
    assert_eq!(actions, [Action::Create, Action::Update, Action::Delete]);
}
