use pack_review::Effect::Allow;

use super::*;

fn attempts(sent: bool) -> Attempts {
    Attempts { sent, unanswered_until: None, postponed_because: None, give_up_at: start() + DAY }
}

fn clean_up(staging_removed: bool, restore_points_removed: bool) -> Event {
    Event::CleanUp { staging_removed, restore_points_removed, pull_request: None }
}

fn forced() -> Push {
    reviewed(&[update("refs/heads/a".to_owned(), id('1'), id('2'), Action::Force)], &[])
}

/// The effects of an event, in a few words each.
fn effects(push: &Push, event: Event) -> String {
    let words = |effect: Effect| match effect {
        Effect::Audit(entry) => entry.action,
        Effect::Schedule(kind, at) => format!("{kind}+{}h", at.since(start()).as_secs() / 3600),
        Effect::Webhook(event) => format!("webhook:{event}"),
        other => format!("{other:?}"),
    };
    Vec::from_iter(step(push, event, start()).unwrap().1.into_iter().map(words)).join(" ")
}

#[test]
fn every_event_in_every_state() {
    let landing = after(held(&["r1"]), [Event::StartLanding]);
    let states = [
        forced(),
        held(&["r1"]),
        landing.clone(),
        after(landing, [send()]),
        after(forced(), [Event::StartLanding, land()]),
        after(held(&[]), [Event::Reject(vote("r1"))]),
        after(held(&[]), [Event::Cancel(String::new())]),
    ];
    let refuse = |cause: Cause| Event::Refuse(cause.because("why"));
    // From: reviewing, held, landing, landing and sent, landed, rejected, cancelled. `=`
    // keeps the status, and `-` is refused.
    for (event, expected) in [
        (Event::Receive, "= - - - - - -"),
        (Event::Repeat(request()), "- = = = - = -"),
        (Event::Stage(Vec::new()), "= - - - - - -"),
        (Event::Review(Box::default()), "= - - - - - -"),
        (Event::Check(Allow, Vec::new()), "refused/check - - - - - -"),
        (Event::Duplicate(PushId::random()), "refused/superseded - - - - - -"),
        (Event::Interrupt(start()), "failed/unavailable - - - - - -"),
        (refuse(Cause::Denied), "refused/denied refused/denied failed/denied failed/denied - - -"),
        (refuse(Cause::Stale), "refused/stale refused/stale stale stale - - -"),
        (
            refuse(Cause::Upstream),
            "failed/upstream failed/upstream failed/upstream failed/upstream - - -",
        ),
        (hold(), "held - held held - - -"),
        (Event::Approve(vote("r2")), "- = - - - - -"),
        (Event::Reject(vote("r2")), "- rejected - - - - -"),
        (Event::VoidVotes(Vec::new()), "- = = = - - -"),
        (Event::Expire, "- expired - - - - -"),
        (
            Event::Supersede { by: PushId::random() },
            "superseded superseded superseded superseded - - -",
        ),
        (
            Event::Inherit {
                from: PushId::random(),
                branch: "a".into(),
                wanted: Default::default(),
            },
            "= = = = = - -",
        ),
        (Event::Cancel(String::new()), "- cancelled cancelled - - - -"),
        (Event::Withdraw(String::new()), "- - cancelled cancelled - - -"),
        (Event::StartLanding, "landing landing - - - - -"),
        (send(), "- - = = - - -"),
        (Event::Postpone(attempts(false)), "- - = = - - -"),
        (land(), "- - landed landed - - -"),
        (Event::DropRestorePoints, "- - - - = - -"),
        (clean_up(true, true), "- - - - = = ="),
    ] {
        let outcome = |push: &Push| match step(push, event.clone(), start() + HOUR) {
            Err(_) => "-".to_owned(),
            Ok((next, _)) if next.status() == push.status() => "=".to_owned(),
            Ok((next, _)) => {
                match (next.status().to_string(), next.state.code().map(|code| code.to_string())) {
                    (status, Some(code)) if code != status => format!("{status}/{code}"),
                    (status, _) => status,
                }
            }
        };
        assert_eq!(states.each_ref().map(outcome).join(" "), expected, "{event:?}");
    }
    assert!(step(&states[1], Event::Expire, start()).is_err(), "a hold does not expire early");
    assert!(
        step(&after(held(&[]), [Event::StartLanding, land()]), Event::DropRestorePoints, start())
            .is_err()
    );
}

#[test]
fn each_change_brings_its_audit_entry_its_job_and_its_notifications() {
    let staged = after(forced(), [Event::Stage(OwnRef::numbered("s", id('2')))]);
    let (held, landing) =
        (after(staged.clone(), [hold()]), after(staged.clone(), [Event::StartLanding]));
    let (landed, expired) =
        (after(landing.clone(), [land()]), after(held.clone(), [Event::Cancel(String::new())]));
    let denied = Event::Refuse(Cause::Denied.because("why"));
    for (push, event, expected) in [
        (&staged, Event::Receive, "Save push.received fail_review+0h"),
        (&staged, Event::Review(Box::default()), ""),
        (&forced(), denied.clone(), "Save push.refused Unschedule DeletePack"),
        (&staged, denied.clone(), "Save push.refused clean_up+0h DeletePack"),
        (&staged, hold(), "Save push.held expire+1h webhook:push.held PostCards"),
        (&staged, Event::StartLanding, "Save push.landing land+0h"),
        (&held, Event::Repeat(request()), "Save push.repeated"),
        (&held, Event::Approve(vote("r1")), "Save push.approved UpdateCards"),
        (&held, Event::StartLanding, "Save push.landing land+0h webhook:push.decided UpdateCards"),
        (&landing, Event::Repeat(request()), "push.repeated"),
        (&landing, Event::Postpone(attempts(true)), "Save Retry"),
        (
            &landing,
            denied,
            "Save push.failed clean_up+0h DeletePack webhook:push.failed UpdateCards ReplyToCards",
        ),
        (
            &landing,
            land(),
            "Save RecordMoves QueueStatuses push.landed clean_up+24h DeletePack webhook:push.landed UpdateCards",
        ),
        (&landed, Event::DropRestorePoints, "Save push.restore_points_dropped clean_up+0h"),
        (&landed, clean_up(true, false), "Save clean_up+24h"),
        (&landed, clean_up(true, true), "Save Unschedule"),
        (&expired, clean_up(false, false), "Save Retry"),
        (&expired, clean_up(true, false), "Save Unschedule"),
    ] {
        assert_eq!(effects(push, event.clone()), expected, "{event:?} when {}", push.status());
    }
}

#[test]
fn a_landing_records_why_it_may_land_and_is_tried_for_three_days() {
    let (mut covered, mut undo) = (forced(), forced());
    covered.summary.covered_by.insert(PushId::random());
    undo.origin =
        Origin::Undo { by: "admin".parse().unwrap(), undoes: [covered.id.clone()].into() };
    let authorities = [forced(), held(&["r1"]), covered, undo].map(|push| {
        let State::Landing(landing) = after(push, [Event::StartLanding]).state else { panic!() };
        assert_eq!(landing.attempts.give_up_at, start() + 3 * DAY);
        landing.authority
    });
    assert!(matches!(
        authorities,
        [Authority::Policy, Authority::Votes(_), Authority::EarlierApproval, Authority::Admin]
    ));
}

#[test]
fn a_hold_has_its_code_and_keeps_its_votes_when_it_ends() {
    assert_eq!(held(&[]).state.code().unwrap().to_string(), "held");
    assert_eq!(after(held(&["r1"]), [Event::Cancel(String::new())]).state.votes().len(), 1);
}

#[test]
fn a_person_votes_once_and_a_void_vote_leaves_room_for_another() {
    let names =
        |votes: &[Vote]| Vec::from_iter(votes.iter().map(|it| it.person.to_string())).join(" ");
    let void = Event::VoidVotes(vec!["r1".parse().unwrap()]);
    assert_eq!(effects(&held(&["r1"]), void.clone()), "Save push.votes_voided UpdateCards");
    assert_eq!(effects(&held(&["r2"]), void.clone()), "Save UpdateCards");
    let push = after(
        held(&["r1", "r2", "r1"]),
        [void, Event::Approve(vote("r1")), Event::StartLanding, hold()],
    );
    let kept = push.state.hold().unwrap();
    assert_eq!(
        (names(&kept.votes), names(&kept.void_votes)),
        ("r2 r1".to_owned(), "r1".to_owned())
    );
}

#[test]
fn only_a_changed_pull_request_voids_the_votes_and_the_digest() {
    let asking = |title: &str| {
        let pull_request =
            Some(NewPullRequest { title: Some(title.to_owned()), ..NewPullRequest::default() });
        Event::Repeat(Box::new(AgentRequest { pull_request, ..*request() }))
    };
    let voted = after(held(&[]), [asking("a"), Event::Approve(vote("r1"))]);
    let same = after(voted.clone(), [asking("a"), Event::Repeat(request())]);
    assert_eq!((same.vote_digest(), same.state.votes().len()), (voted.vote_digest(), 1));
    let swapped_back = after(voted.clone(), [asking("b"), asking("a")]);
    assert!(
        swapped_back.vote_digest() != voted.vote_digest() && swapped_back.state.votes().is_empty()
    );
    assert!(voted.vote_digest() != voted.identity && held(&[]).vote_digest() == voted.identity);

    let (person, seen) = (facts("", "").voters[1].person(start()).unwrap(), voted.vote_digest());
    let ballot = Ballot { reason: Some("No".to_owned()), updates_digest: Some(seen) };
    let counts = |approves| {
        ballot.cast(&person, approves, &swapped_back, &Scanner::builtin(), start()).is_ok()
    };
    assert_eq!([true, false].map(counts), [false, true], "only a rejection outlasts the change");

    let landed = after(voted, [Event::StartLanding, land()]);
    let view = |push: &Push| PushView::new(push, &Urls::new(""), start());
    assert!(landed.needs_clean_up(start()) && !view(&landed).is_done() && !view(&same).is_done());
    let pull_request =
        Some(PullRequestOutcome { number: Some(1), url: None, error: None, note: None });
    let opened =
        Event::CleanUp { staging_removed: true, restore_points_removed: false, pull_request };
    assert_eq!(effects(&landed, opened.clone()), "Save push.pull_request Unschedule");
    assert!(
        view(&after(landed, [opened])).is_done()
            && view(&after(same, [Event::Cancel(String::new())])).is_done()
    );
}

#[test]
fn a_landing_keeps_dropped_tips_and_a_hold_at_the_gateway_gets_a_ref_that_goes_at_once() {
    let restore_points = |push: Push| match after(push, [Event::StartLanding, land()]).state {
        State::Landed(landed) => {
            (landed.restore_points.iter().map(|it| it.id).next(), landed.restorable_until)
        }
        other => panic!("{other:?}"),
    };
    let in_database = |push: Push| Push { objects: Objects::Database, ..push };
    assert_eq!(restore_points(forced()), (id('1'), Some(start() + DAY)));
    assert_eq!(restore_points(in_database(forced())), (id('1'), Some(start() + DAY)));
    assert_eq!(restore_points(held(&[])), (None, None));
    assert_eq!(restore_points(in_database(held(&[]))), (id('2'), Some(start())));
    assert_eq!(
        after(in_database(held(&[])), [Event::Cancel(String::new())]).objects,
        Objects::Nowhere
    );

    let landed = after(forced(), [Event::StartLanding, land()]);
    for (now, is_kept) in [(start() + HOUR, true), (start() + DAY, false)] {
        assert_eq!(PushView::new(&landed, &Urls::new(""), now).restorable, is_kept);
        assert_eq!(landed.needs_clean_up(now), !is_kept);
    }
    assert!(matches!(
        step(&landed, clean_up(true, false), start() + DAY).unwrap().1[1],
        Effect::Retry
    ));
}

#[test]
fn a_refusal_keeps_few_of_many_refs_and_a_hold_keeps_all() {
    let updates =
        Vec::from_iter((0..400).map(|n| moving(&format!("refs/heads/{n:0117}"), '-', '1')));
    let mut push = reviewed(&updates, &[]);
    let finding = pack_review::Finding::new(
        "rule",
        pack_review::Effect::Deny,
        updates[350].name.clone(),
        String::new(),
    );
    push.summary.findings.push(summary::ShortFinding::whole(&finding));
    let refused = after(push.clone(), [Event::Refuse(Cause::Denied.because("why"))]);
    assert_eq!(
        (refused.updates.len(), &refused.updates[96], refused.update_count),
        (97, &updates[350], 400)
    );
    assert_eq!(after(push, [hold(), Event::Cancel(String::new())]).updates, updates);
}

#[test]
fn a_refusal_keeps_little_of_long_paths_and_texts() {
    let (mut push, long) = (forced(), "x".repeat(100_000));
    let mut finding =
        pack_review::Finding::new("rule", pack_review::Effect::Deny, String::new(), String::new());
    finding.paths = vec![long.as_bytes()[..1000].into(); 20];
    push.summary.findings = vec![summary::ShortFinding::whole(&finding); 50];
    let certificate = Some(Certificate { signer: String::new(), text: long.clone() });
    let request =
        AgentRequest { note: Some(long.clone()), options: vec![long], certificate, ..*request() };
    push.origin = Origin::Agent(Box::new(request));
    let view = PushView::new(
        &after(push, [Event::Refuse(Cause::Denied.because("why"))]),
        &Urls::new(""),
        start(),
    );
    assert!((24_000..32_000).contains(&serde_json::to_vec(&view).unwrap().len()));
    assert_eq!(
        (view.findings.len(), view.findings[0].paths.len(), view.findings[0].path_count),
        (3, 3, 20)
    );
}

#[test]
fn its_audit_entries_and_its_refs_at_github_name_the_push() {
    let push = forced();
    let entry = push.audit(Actor::Gateway, "push.held");
    assert_eq!(
        [entry.mission, entry.repository, entry.push],
        ["m", "acme/app", &push.id].map(|it| Some(it.to_owned()))
    );
    assert_eq!(push.staging_prefix(), format!("refs/vaubaan/{}-", push.id));
    assert_eq!(push.restore_point_prefix(), format!("refs/vaubaan/undo/{}-", push.id));
}

fn send() -> Event {
    Event::Send { staged: Vec::new(), approvers: Default::default() }
}
