use std::collections::BTreeSet;

use super::*;
use crate::domain::{Kind, person::ProviderGrant};

type Alter<'a> = &'a dyn Fn(&mut Facts);

fn answer(facts: &Facts, push: &Push) -> String {
    let own_terms = (push.status() == Status::Reviewing).then(|| self::facts("", "").agent.terms());
    match facts.may_land(push, own_terms.as_ref()) {
        Ok(()) => "yes".to_owned(),
        Err(Obstacle::Refused(why)) => why.cause.code().to_string(),
        Err(Obstacle::NeedsReview) => "review".to_owned(),
        Err(Obstacle::NeedsApproval) => "approval".to_owned(),
        Err(Obstacle::Paused(_)) => "paused".to_owned(),
    }
}

#[test]
fn each_obstacle_in_each_state() {
    let updates = [moving("refs/heads/a", '1', '2')];
    let pushes = [
        reviewed(&updates, &[]),
        reviewed(&updates, &["sql"]),
        held(&[]),
        held(&["r1"]),
        after(held(&["r1"]), [Event::StartLanding]),
        after(reviewed(&updates, &[]), [Event::StartLanding]),
    ];
    let cases: [(Alter, &str); 11] = [
        (&|_| {}, "yes approval approval yes yes yes"),
        (&|it| it.agent.key.expires_at = Some(start()), "denied denied approval yes yes yes"),
        (&|it| it.agent.mission.expires_at = start(), "denied denied approval yes yes yes"),
        (
            &|it| it.agent.key.revoked_at = Some(start()),
            "denied denied denied denied denied denied",
        ),
        (
            &|it| it.agent.mission.stopped_at = Some(start()),
            "denied denied denied denied denied denied",
        ),
        (
            &|it| it.agent.mission.repositories = RepoPatterns::parse(&["a/b".to_owned()]).unwrap(),
            "denied denied denied denied denied denied",
        ),
        (
            &|it| *it = facts("require_signed_push = true", ""),
            "denied denied denied denied denied denied",
        ),
        (&|it| it.pause.paused = true, "unavailable unavailable approval paused paused paused"),
        (
            &|it| it.agent.mission.policy_version = 2,
            "unavailable unavailable review review review review",
        ),
        (
            &|it| *it = facts("require_signed_commits = true", ""),
            "yes approval review review review review",
        ),
        (
            &|it| (it.pause.paused, it.agent.mission.policy_version) = (true, 2),
            "unavailable unavailable approval paused paused paused",
        ),
    ];
    for (n, (alter, expected)) in cases.into_iter().enumerate() {
        let mut facts = facts("", "");
        alter(&mut facts);
        assert_eq!(
            pushes.each_ref().map(|push| answer(&facts, push)).join(" "),
            expected,
            "case {n}"
        );
    }
}

#[test]
fn a_certificate_counts_only_while_its_key_is_the_missions() {
    let key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIBjeb4QYA9QbUXISYmqhTINI+THHQHnfqjoa1gf/qNGy";
    let signer = "SHA256:M55mZrxnzmHGH61lK0PM/BWx5fa1p0SY0pTrQsdCSK4".to_owned();
    let certificate = Some(Certificate { signer, text: String::new() });
    let push = Push {
        origin: Origin::Agent(Box::new(AgentRequest { certificate, ..*request() })),
        ..held(&["r1"])
    };
    let mut facts = facts("", "");
    assert_eq!(answer(&facts, &push), "denied");
    facts.agent.mission.signing_keys.push(key.to_owned());
    // Other signing keys are other terms, so the push is reviewed under them first.
    assert_eq!(facts.may_land(&push, Some(&facts.agent.terms())), Ok(()));
}

#[test]
fn a_vote_counts_only_while_its_voter_may_approve_for_its_own_push_and_for_a_later_one() {
    let grant = |until| {
        Some(ProviderGrant { role: Some(Role::Reviewer), groups: vec!["dba".to_owned()], until })
    };
    let from_provider = |it: &mut Facts, until| {
        (it.voters[0].role, it.voters[0].groups, it.voters[0].provider_grant) =
            (None, Vec::new(), grant(until));
    };
    let cases: [(Alter, bool); 10] = [
        (&|_| {}, true),
        (&|it| it.voters[0].disabled_at = Some(start()), false),
        (&|it| it.voters[0].last_disabled_at = Some(start()), false),
        (&|it| it.voters[0].last_disabled_at = Some(start() - HOUR), true),
        (&|it| it.voters[0].groups.clear(), false),
        (&|it| it.voters[0].repositories = RepoPatterns::parse(&["a/b".to_owned()]).ok(), false),
        (&|it| from_provider(it, start() + HOUR), true),
        (&|it| from_provider(it, start()), false),
        (&|it| it.rules.current = facts("creator_may_approve = false", "").agent.policy, true),
        (
            &|it| {
                it.rules.current =
                    facts("creator_may_approve = false", "approvals = 2\nreviewers = ['dba']")
                        .agent
                        .policy
            },
            false,
        ),
    ];
    let approved = after(held(&["r1", "r2", "r3"]), [Event::StartLanding]);
    for (n, (alter, counts)) in cases.into_iter().enumerate() {
        let mut facts = facts("", "approvals = 2\nreviewers = ['dba']");
        alter(&mut facts);
        assert_eq!(facts.is_approved(&approved), counts, "case {n}");
        assert_eq!(facts.disabled_voters(&approved).len(), usize::from(n == 2), "case {n}");
        facts.covering = vec![after(approved.clone(), [land()])];
        assert_eq!(
            facts.is_approved(&reviewed(&approved.updates, &["sql"])),
            counts,
            "covering, case {n}"
        );
    }
}

#[test]
fn a_rule_that_no_longer_asks_keeps_the_terms_that_the_push_was_held_under() {
    for (effect, anyone_may_waive) in [("allow", false), ("deny", true)] {
        let mut facts = facts("", "reviewers = ['r2']");
        let policy = format!("[rules.sql]\neffect = '{effect}'\nreason = 'SQL'\npaths = ['*.sql']");
        facts.rules.current = Arc::new(Policy::parse(&policy).unwrap());
        assert!(
            !facts.is_approved(&held(&["r1"])) && facts.is_approved(&held(&["r2"])),
            "{effect}"
        );
        let (person, rules) = (facts.voters[0].person(start()).unwrap(), ["sql".to_owned()].into());
        assert_eq!(facts.rules.may_waive(&person, &rules).is_ok(), anyone_may_waive);
    }
}

#[test]
fn a_push_with_a_waived_secret_is_reviewed_again_before_it_lands() {
    let (facts, mut push) = (facts("", ""), held(&["r1"]));
    push.summary.has_waived_secrets = true;
    assert_eq!(facts.may_land(&push, None), Err(Obstacle::NeedsReview));
    assert_eq!(facts.may_land(&push, Some(&facts.agent.terms())), Ok(()));
}

#[test]
fn who_may_approve_reject_and_waive() {
    let rules = BTreeSet::from(["sql".to_owned()]);
    for (settings, terms, voter, role, expected) in [
        ("", "", 2, Role::Reviewer, [true, true, true]),
        ("", "reviewers = ['dba']", 0, Role::Reviewer, [true, true, true]),
        ("", "reviewers = ['dba']", 2, Role::Reviewer, [false, false, false]),
        ("", "reviewers = ['dba']", 2, Role::Admin, [false, true, false]),
        ("", "reviewers = ['dba']", 0, Role::Auditor, [false, false, false]),
        ("", "approvals = 2", 0, Role::Reviewer, [true, true, false]),
        ("creator_may_approve = false", "", 0, Role::Reviewer, [false, true, false]),
        ("creator_may_approve = false", "", 1, Role::Reviewer, [true, true, true]),
    ] {
        let facts = facts(settings, terms);
        let (person, tally) = (
            Person { role, ..facts.voters[voter].person(start()).unwrap() },
            facts.tally(&held(&[])),
        );
        let answers = [
            tally.may_approve(&person),
            tally.may_reject(&person),
            facts.rules.may_waive(&person, &rules),
        ];
        assert_eq!(answers.map(|it| it.is_ok()), expected, "{settings} {terms} {voter} {role}");
    }
}

#[test]
fn a_ballot_must_be_in_time_for_the_push_as_it_is_and_give_a_reason_to_reject() {
    let (person, scanner) = (facts("", "").voters[0].person(start()).unwrap(), Scanner::builtin());
    let (push, longest) = (held(&[]), "x".repeat(2000));
    for (push, now, reason, digest, approves, expected) in [
        (&push, start(), "", None, true, None),
        (&push, start(), &longest, Some(&push.identity), false, None),
        (&push, start(), " ", None, false, Some(Kind::Invalid)),
        (&push, start(), &format!("{longest}x"), None, true, Some(Kind::Invalid)),
        (&push, start(), "", Some(&longest), true, Some(Kind::Conflict)),
        (&push, start() + HOUR, "", None, true, Some(Kind::Conflict)),
        (&after(held(&[]), [Event::StartLanding]), start(), "", None, true, Some(Kind::Conflict)),
    ] {
        let ballot = Ballot { reason: Some(reason.to_owned()), updates_digest: digest.cloned() };
        assert_eq!(
            ballot.cast(&person, approves, push, &scanner, now).err().map(|it| it.kind),
            expected
        );
    }
    let cancelled = after(push, [Event::Cancel("The mission was stopped.".to_owned())]);
    let why = Ballot::default().cast(&person, true, &cancelled, &scanner, start()).unwrap_err();
    assert!(why.message.ends_with("nothing to decide. The mission was stopped."), "{why}");
}

#[test]
fn the_view_of_a_hold_marks_a_vote_that_no_rule_counts() {
    let push = held(&["r1", "r3"]);
    let mut view = PushView::new(&push, &Urls::new("http://gateway/"), start());
    assert!(view.has_diff && view.cancellable && !view.at_github && !view.is_ignored(&vote("r3")));
    assert_eq!(
        view.reason,
        Some(format!("Waiting for a reviewer: http://gateway/pushes/{}", push.id))
    );
    view.requirements = facts("", "reviewers = ['dba']").tally(&push).requirements;
    assert_eq!(["r1", "r3"].map(|name| view.is_ignored(&vote(name))), [false, true]);
}

#[test]
fn an_agent_that_is_turned_away_is_told_why() {
    let cases: [(Alter, &str); 5] = [
        (&|it| it.agent.mission.stopped_at = Some(start()), "Mission m was stopped."),
        (&|it| it.agent.key.revoked_at = Some(start()), "This key was revoked."),
        (&|it| it.agent.mission.expires_at = start(), "Mission m and its keys expired"),
        (&|it| it.agent.key.expires_at = Some(start()), "This key expired"),
        (&|_| {}, "a/b is outside mission m, which may reach acme/app."),
    ];
    for (alter, expected) in cases {
        let mut facts = facts("", "");
        alter(&mut facts);
        let why = facts.agent.may_reach(&"a/b".parse().unwrap()).unwrap_err().message;
        assert!(why.starts_with(expected), "{why}");
    }
}

#[test]
fn a_push_is_seen_by_its_mission_and_by_the_reviewers_of_its_repository() {
    let (push, facts) = (held(&[]), facts("", ""));
    let person = facts.voters[0].person(start()).unwrap();
    let limited = Person { repositories: Some(facts.agent.mission.repositories.clone()), ..person };
    let (mission, repository) = ("other".parse().unwrap(), "a/b".parse().unwrap());
    let other = Push { mission, repository, ..push.clone() };
    for caller in [Caller::Person(&limited), Caller::Agent(&facts.agent)] {
        assert!(caller.may_see(&push) && !caller.may_see(&other));
    }
}
