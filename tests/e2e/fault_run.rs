//! Agents, reviewers and people at work while gateways are killed and GitHub misbehaves. Afterwards, each
//! promise is checked against upstream's ref log. `docs/reliability.md` has the method and the variables.

mod author;
mod bypasses;
mod evidence;
mod outsider;
mod promises;
mod run;
mod setup;

use std::collections::BTreeSet;

use tests::*;

use evidence::{Evidence, Record};
pub(crate) use run::Plan;
use setup::{Host, Setup};

fn keeps_its_promises(replicas: usize, host: Host, plan: Plan) {
    println!("{plan:?}");
    let setup = Setup::new(replicas, host);
    let history = setup.run(&plan);
    let evidence = Evidence::gather(&setup, history);
    println!("{}", evidence.figures());
    let broken = promises::check(&evidence);
    let listed: Vec<_> =
        broken.iter().map(|(promise, how)| format!("{promise:?}: {how}")).collect();
    assert!(broken.is_empty(), "{} broken, with {plan:?}:\n{}", broken.len(), listed.join("\n"));
    assert!(evidence.records.iter().any(|record| record.state == "landed"), "nothing landed");
}

#[test]
fn one_gateway() {
    keeps_its_promises(1, Host::App, Plan::from_environment(60, 3));
}

#[test]
fn without_an_activity_api() {
    keeps_its_promises(1, Host::WithoutActivity, Plan::from_environment(24, 1));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn two_replicas() {
    keeps_its_promises(2, Host::App, Plan::from_environment(60, 3));
}

/// Spoils a calm run in one way after another, and expects the checker to name the promise each time.
#[test]
fn the_checker_notices_each_broken_promise() {
    use promises::Promise::*;
    let setup = Setup::new(1, Host::Token);
    let history = setup.run(&Plan::calm());
    let sound = Evidence::gather(&setup, history.clone());
    assert_eq!(promises::check(&sound), []);
    let broken = |evidence: &Evidence| -> BTreeSet<_> {
        promises::check(evidence).into_iter().map(|(promise, _)| promise).collect()
    };
    let spoil = |promise, how: fn(&mut Evidence)| {
        let mut evidence = sound.clone();
        how(&mut evidence);
        assert!(broken(&evidence).contains(&promise), "{promise:?} went unnoticed");
    };
    spoil(OnlyAllowedMoves, |evidence| evidence.history.approvals_sent.clear());
    spoil(OnlyAllowedMoves, |evidence| evidence.moves.extend(evidence.moves.clone()));
    spoil(OnlyAllowedMoves, |evidence| evidence.moves.clear());
    spoil(OkMeansMoved, |evidence| {
        evidence.history.attempts.iter_mut().for_each(|attempt| attempt.moves_so_far = 0);
    });
    spoil(NothingOverwritten, |evidence| evidence.on_main.clear());
    spoil(NothingOverwritten, |evidence| {
        evidence.moves.iter_mut().for_each(|moved| moved.old = None)
    });
    spoil(UncheckedIsNeitherAllowedNorDenied, |evidence| {
        evidence.records.iter_mut().for_each(|record| record.compare = "unavailable".into());
    });
    spoil(UncheckedIsNeitherAllowedNorDenied, |evidence| {
        let denied = author::Heard::Refused("denied".into());
        evidence.history.attempts.iter_mut().for_each(|attempt| attempt.heard = denied.clone());
    });
    spoil(ExactReview, |evidence| {
        evidence.records.iter_mut().for_each(|record| record.commit_count += 1)
    });
    spoil(ExactReview, |evidence| {
        evidence.records.iter_mut().for_each(|record| record.paths.clear())
    });
    spoil(DecisionsStand, |evidence| {
        evidence.records.iter_mut().for_each(|record| record.state = "failed".into());
    });
    spoil(AuditVerifies, |evidence| evidence.audit.clear());
    spoil(AuditVerifies, |evidence| evidence.audited_bypasses.extend_from_within(..));
    spoil(NoBypassMissed, |evidence| evidence.watch.reports.clear());
    spoil(NoBypassMissed, |evidence| evidence.watch.reports[0].actor = None);
    spoil(NoBypassInvented, |evidence| evidence.watch.reports.extend_from_within(..));
    spoil(NoBypassInvented, |evidence| evidence.watch.bypasses.clear());

    // A deletion that a person made first has no move of the gateway's, but the ref must be gone.
    let mut forestalled = sound.clone();
    let is_deletion = |record: &&mut Record| record.updates.iter().all(|it| it.new.is_none());
    let record = forestalled.records.iter_mut().find(is_deletion).unwrap();
    let name = record.updates.first().unwrap().name.clone();
    let place = sound.moves.iter().position(|it| it.name == name && it.new.is_none()).unwrap();
    record.updates = [author::Update { name, old: None, new: None }].into();
    assert_eq!(broken(&forestalled), [OnlyAllowedMoves].into());
    forestalled.moves[place].token = "a person's".into();
    assert_eq!(promises::check(&forestalled), []);
    forestalled.moves.remove(place);
    assert_eq!(broken(&forestalled), [OkMeansMoved, ExactReview].into());

    // What a faulty gateway would leave behind, this time in the world itself.
    let (world, token) = (&setup.world, setup.world.github.token());
    let denied = history.attempts.iter().find(|attempt| attempt.work.must_be_denied()).unwrap();
    let commit = &denied.work.commits[0];
    let mut leak = world.sandbox.git(&["push", &world.github.remote(REPOSITORY, &token)]);
    leak.args(["heads/leak", "vaubaan/leak"].map(|name| format!("{commit}:refs/{name}")));
    leak.current_dir(&denied.folder).run().succeeds();
    world.sandbox.write(world.gateway.data_dir().join("leak"), &token);
    let found = broken(&Evidence::gather(&setup, history));
    for promise in [OnlyAllowedMoves, DeniedSendsNothing, CredentialStaysSecret, NothingLeftOver] {
        assert!(found.contains(&promise), "{promise:?} went unnoticed");
    }
}
