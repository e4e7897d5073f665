use std::collections::BTreeMap;

use super::{
    deletions::Deletions,
    gaps::gaps,
    sightings::{Listed, Sighting, in_activity, in_listing},
    tips::{Listing, OwnMoves, Tips},
    *,
};
use crate::domain::{bypass::Bypass, refs::Refs, time::DAY};

/// `None` for `-`.
fn id(digit: char) -> Option<Oid> {
    digit.to_string().repeat(40).parse().ok()
}

/// Reads steps such as `12 2-`.
fn steps(text: &str) -> Vec<Step> {
    let step = |pair: &[u8]| Step { old: id(pair[0].into()), new: id(pair[1].into()) };
    text.split_whitespace().map(|pair| step(pair.as_bytes())).collect()
}

/// Reads moves such as `agent/x:12 main:2-`.
fn moves(text: &str) -> Vec<Move> {
    let moved = |(name, step)| Move { name: format!("{BRANCHES}{name}"), step: steps(step)[0] };
    text.split_whitespace().filter_map(|it| it.split_once(':')).map(moved).collect()
}

/// Reads a listing such as `agent/x=1 main=2`.
fn refs(text: &str) -> Refs {
    let tip =
        |(name, digit): (&str, &str)| Some((format!("{BRANCHES}{name}"), id(digit.parse().ok()?)?));
    Refs { head: None, tips: text.split(' ').filter_map(|it| tip(it.split_once('=')?)).collect() }
}

fn patterns(text: &str) -> BranchPatterns {
    BranchPatterns::new(&Vec::from_iter(text.split(' ').map(str::to_owned))).unwrap()
}

fn landed(after: i64, text: &str) -> OwnMoves {
    OwnMoves { landed: (after + 1..).zip(moves(text)).collect(), ..OwnMoves::default() }
}

/// A look under `agent/**`, asked for after the gateway's move number `after`.
fn look(tips: &Tips, listed: &str, after: i64, own: &OwnMoves) -> (Tips, Vec<Move>) {
    let (refs, patterns, left_at) = (&refs(listed), &patterns("agent/**"), &BTreeMap::new());
    tips.compare(&Listing { refs, patterns, after, left_at }, own, |_| Verdict::Bypass)
}

fn first_look(listed: &str) -> Tips {
    let (tips, bypasses) = look(&Tips::default(), listed, 0, &OwnMoves::default());
    assert_eq!(bypasses, []);
    tips
}

#[test]
fn a_gap_is_wherever_the_gateways_moves_do_not_join() {
    for (from, own, to, expected) in [
        ('1', "", '1', ""),
        ('-', "", '1', "-1"),
        ('1', "12 23", '3', ""),
        ('1', "23 12", '3', ""),
        ('1', "13 12 21", '3', ""),
        ('-', "-1 1-", '-', ""),
        ('1', "12", '1', "21"),
        ('1', "23", '3', "12"),
        ('1', "12 34", '5', "23 45"),
        ('1', "23", '1', "12 31"),
        ('1', "21 13", '3', "12"),
        ('1', "23 32", '1', "12 21"),
        ('-', "-1 -2", '2', "1-"),
    ] {
        assert_eq!(gaps(id(from), &steps(own), id(to)), steps(expected), "{from} [{own}] {to}");
    }
}

#[test]
fn no_gap_is_invented_and_no_move_to_a_fresh_id_is_missed_whatever_the_order_of_recording() {
    let mut random = fastrand::Rng::with_seed(15);
    for _ in 0..20_000 {
        let (mut tip, mut own, mut outside) = (id('0'), Vec::new(), Vec::new());
        let mut fresh = "abcdef".chars().map(id);
        for _ in 0..random.usize(..7) {
            let is_own = random.usize(..3) > 0;
            let reused = id(random.choice(['-', '0', '1', '2']).unwrap());
            let new = if is_own || random.bool() { reused } else { fresh.next().unwrap() };
            let step = Step { old: std::mem::replace(&mut tip, new), new };
            if step.old != step.new {
                if is_own { own.push(step) } else { outside.push(step) }
            }
        }
        random.shuffle(&mut own);
        let found = gaps(id('0'), &own, tip);
        let is_cycle = own.iter().all(|step| own.iter().any(|next| next.old == step.new));
        for gap in found.iter().filter(|_| outside.is_empty() || !is_cycle) {
            assert!(outside.iter().any(|it| it.new == gap.new), "{own:?} {outside:?} {found:?}");
        }
        for step in outside.iter().filter(|step| step.new >= id('a')) {
            let shows = step.new == tip || own.iter().any(|it| it.old == step.new);
            assert_eq!(found.iter().any(|gap| gap.new == step.new), shows, "{own:?} {outside:?}");
        }
    }
}

#[test]
fn a_bypass_is_found_once_and_only_on_watched_branches() {
    let tips = first_look("agent/a=1 agent/b=1 agent/c=1 main=1");
    let (listed, own) = ("agent/a=2 agent/b=3 agent/d=4 main=5", landed(0, "agent/a:12"));
    let (tips, bypasses) = look(&tips, listed, 1, &own);
    assert_eq!(bypasses, moves("agent/b:13 agent/c:1- agent/d:-4"));
    assert_eq!(look(&tips, listed, 1, &OwnMoves::default()), (tips, Vec::new()));
}

#[test]
fn a_branch_with_a_landing_during_the_listing_is_judged_at_the_next_look() {
    let tips = first_look("agent/a=1");
    let in_flight =
        OwnMoves { in_flight: moves("agent/a:23 agent/b:-7"), ..landed(0, "agent/a:12") };
    let (tips, bypasses) = look(&tips, "agent/a=3 agent/b=7", 1, &in_flight);
    assert_eq!(bypasses, []);
    // The listing is older than these records.
    let (tips, bypasses) =
        look(&tips, "agent/a=3", 1, &landed(1, "agent/a:23 agent/b:-7 agent/a:45"));
    assert_eq!((bypasses, tips.through), (Vec::new(), 4));
    assert_eq!(look(&tips, "agent/a=5 agent/b=7", 4, &OwnMoves::default()).1, moves("agent/a:34"));
}

#[test]
fn a_request_that_was_never_answered_accounts_for_its_own_move_alone() {
    let own = OwnMoves { unconfirmed: moves("agent/a:12 agent/b:12"), ..OwnMoves::default() };
    let (_, bypasses) = look(&first_look("agent/a=1 agent/b=1"), "agent/a=2 agent/b=3", 0, &own);
    assert_eq!(bypasses, moves("agent/b:13"));
}

#[test]
fn a_branch_that_is_watched_for_the_first_time_is_compared_only_with_where_the_gateway_left_it() {
    let (refs, patterns) =
        (&refs("agent/a=2 bot/a=1 bot/b=3 bot/c=5"), &patterns("agent/** bot/*"));
    let left_at = &BTreeMap::from([(format!("{BRANCHES}bot/b"), id('2'))]);
    let own = OwnMoves { in_flight: moves("bot/c:45"), ..OwnMoves::default() };
    let listing = Listing { refs, patterns, after: 0, left_at };
    let (tips, bypasses) = first_look("agent/a=1").compare(&listing, &own, |_| Verdict::Bypass);
    assert_eq!(bypasses, moves("agent/a:12 bot/b:23"));
    let is_new = tips.newcomers(patterns);
    assert!(is_new("refs/heads/bot/c") && !is_new("refs/heads/bot/a"));
}

#[test]
fn a_deletion_waits_until_it_is_known_whether_the_branch_was_merged() {
    let (refs, patterns, left_at) = (&refs(""), &patterns("agent/**"), &BTreeMap::new());
    let (listing, own) = (Listing { refs, patterns, after: 0, left_at }, OwnMoves::default());
    let mut deletions = Deletions::default();
    moves("agent/a:1- agent/b:2- agent/b:3- agent/c:4- agent/c:5- agent/d:6-")
        .iter()
        .for_each(|it| deletions.add(it));
    let answers = [Some(false), Some(false), Some(true), Some(false), None, None];
    deletions.questions().zip(answers).for_each(|((.., place), answer)| *place = answer);
    let mut waiting = moves("agent/a:1- agent/c:4- agent/c:5- agent/c:56 agent/e:1-");
    waiting.retain(|it| deletions.is_unanswered(it));
    assert_eq!(waiting, moves("agent/c:5-"));
    let tips = first_look("agent/a=1 agent/b=2 agent/c=4 agent/d=6");
    let (tips, bypasses) = tips.compare(&listing, &own, |moved| deletions.judge_listed(moved));
    assert_eq!(bypasses, moves("agent/a:1-"));
    assert_eq!(look(&tips, "", 0, &own).1, moves("agent/c:4- agent/d:6-"));
}

#[test]
fn a_branch_was_watched_while_the_patterns_of_that_time_covered_it() {
    let (mut tips, refs, left_at) = (first_look(""), &refs(""), &BTreeMap::new());
    for (at, text) in [(10, "{agent,bot}/**"), (20, "{agent,bot}/**"), (30, "**")] {
        let listing = Listing { refs, patterns: &patterns(text), after: 0, left_at };
        let (mut next, _) = tips.compare(&listing, &OwnMoves::default(), |_| Verdict::Bypass);
        next.note_change_of_patterns(&tips, Time::from_millis(at));
        tips = next;
    }
    let watched_since = |branch| {
        (0..40).find(|at| tips.was_watched(&format!("{BRANCHES}{branch}"), Time::from_millis(*at)))
    };
    assert_eq!(["agent/x", "bot/x", "main"].map(watched_since), [0, 10, 30].map(Some));
}

#[test]
fn a_push_suspects_only_tips_that_nothing_explains() {
    let tips = first_look("agent/a=1 agent/b=1 agent/c=1 agent/d=1");
    let own = OwnMoves { in_flight: moves("agent/b:12"), ..landed(0, "agent/a:12 agent/c:12") };
    let refs = refs("agent/a=1 agent/b=2 agent/c=3 agent/d=4 agent/e=5 main=6");
    let expected =
        moves("agent/c:23 agent/d:14 agent/e:-5").into_iter().map(|it| (it.name, it.step.old));
    assert_eq!(tips.unexplained(&refs, &patterns("agent/**"), &own), expected.collect());
    assert!(tips.has_gap("refs/heads/agent/a", id('1'), &own));
    assert!(!tips.has_gap("refs/heads/agent/a", id('2'), &own));
}

#[test]
fn both_sources_make_one_report_of_a_move_in_either_order() {
    let repository = "acme/app".parse().unwrap();
    let reports = |sources: &[&str]| {
        let (mut reports, mut now) = (Vec::<Bypass>::new(), Time::from_millis(1_000_000));
        for source in sources {
            let previous_at = now;
            if source.starts_with("listed-days-later") {
                now = now + 2 * DAY;
            }
            let moved = &moves(source)[0];
            let (name, Step { old, new }) = (moved.name.clone(), moved.step);
            let entry =
                Activity { id: 0, name, old, new, actor: Some("a".into()), by_app: false, at: now };
            let how = Listed { previous_at, asked_at: now, is_last: true };
            match match source.starts_with("listed") {
                true => in_listing(&repository, moved, how, &reports, now),
                false => in_activity(&repository, &entry, &reports, now),
            } {
                Sighting::New(new) => reports.insert(0, new),
                Sighting::Again(same) => {
                    *reports.iter_mut().find(|it| it.id == same.id).unwrap() = same.clone()
                }
            }
        }
        assert!(reports.iter().all(|it| it.actor.is_some() == it.logged));
        Vec::from_iter(reports.iter().rev().map(|it| Step { old: it.old, new: it.new }))
    };
    assert_eq!(reports(&["logged:12", "logged:23", "listed:13"]), steps("12 23"));
    assert_eq!(reports(&["listed:13", "logged:12", "logged:23"]), steps("13 12"));
    assert_eq!(reports(&["listed:12", "logged:12", "logged:21", "logged:12"]), steps("12 21 12"));
    assert_eq!(reports(&["logged:12", "listed-days-later:12"]), steps("12"));
    assert_eq!(reports(&["logged:12", "logged:21", "listed-days-later:12"]), steps("12 21 12"));
}

#[test]
fn each_run_of_doctor_accounts_for_its_own_branches_at_its_own_time() {
    let [first, between, second] = [0, 1, 2].map(|days| Time::from_millis(0) + days * DAY);
    let is_doctors =
        |branch: &str, at| is_doctors(&format!("{BRANCHES}{branch}"), at, &[first, second]);
    assert!(is_doctors("vaubaan-doctor-a", first) && is_doctors("vaubaan-doctor-b", second));
    assert!(!is_doctors("vaubaan-doctor-a", between) && !is_doctors("main", first));
}

#[test]
fn looks_are_late_after_three_periods_and_the_status_says_so() {
    let (listed, every) = (Time::from_millis(0), Duration::from_secs(300));
    let is_late = |periods| WatcherStatus::is_late(listed, every, listed + every * periods);
    assert_eq!([3, 4].map(is_late), [false, true]);
    let status = WatcherStatus { late_since: Some(listed), ..WatcherStatus::default() };
    assert!(status.gaps()[0].contains("has not been listed since 1970"));
}

#[test]
fn a_listing_asks_only_for_what_the_patterns_can_match() {
    let expected = ["agent/", "release-", "exact", ""].map(|it| format!("{BRANCHES}{it}"));
    assert_eq!(prefixes(&patterns("agent/** release-[0-9]* exact {a,b}/*")), expected);
}
