use super::{
    tips::{Review, describe},
    *,
};

const SECOND: Duration = Duration::from_secs(1);

fn start() -> Time {
    Time::from_millis(0)
}

/// A new push lands one and the same commit on `name`, and says `description` of it.
fn land(
    earlier: Option<CommitStatus>,
    name: &str,
    description: Option<&str>,
) -> Option<CommitStatus> {
    let review = description
        .map(|it| Review { description: it.into(), is_approval: it.starts_with("approved") });
    let tip = Tip { name: name.into(), commit: "a".repeat(40).parse().unwrap(), review };
    let by = (&"acme/app".parse().unwrap(), &PushId::random());
    CommitStatus::after_landing(earlier, by, tip, 0, start())
}

fn in_state(description: &str, state: State) -> Option<CommitStatus> {
    land(None, "a", Some(description)).map(|status| CommitStatus { state, ..status })
}

fn failure(is_about_commit: bool) -> Result<(), NotPosted> {
    Err(NotPosted { why: "No.".into(), is_about_commit })
}

#[test]
fn only_an_approval_replaces_what_a_commit_was_given() {
    use State::*;
    assert!(land(None, "a", None).is_none());
    for (earlier, state, later, expected) in [
        ("approved by ann", Posted, Some("allowed"), ("approved by ann", Posted)),
        ("approved by ann", Replaced, Some("allowed"), ("approved by ann", Waiting)),
        ("approved by ann", Posted, Some("approved by bob"), ("approved by bob", Waiting)),
        ("allowed", Posted, Some("approved by ann"), ("approved by ann", Waiting)),
        ("allowed", Posted, None, ("allowed", Posted)),
        ("allowed", Dropped, None, ("allowed", Waiting)),
    ] {
        let status = land(in_state(earlier, state), "b", later).unwrap();
        assert_eq!((&*status.description, status.state), expected, "{earlier} {state} {later:?}");
        assert_eq!(status.refs, ["a", "b"]);
    }
}

#[test]
fn an_approval_waits_for_a_try_that_is_under_way_and_outlasts_it() {
    let mut sent = land(None, "a", Some("allowed")).unwrap();
    sent.claim(start());
    let mut status = land(Some(sent.clone()), "main", Some("approved by ann")).unwrap();
    assert!(status.due_at > start() + TRY_FOR);
    status.record_try(&sent, Ok(()), None, start() + SECOND);
    assert_eq!((status.state, status.due_at), (State::Waiting, start() + SECOND));
}

#[test]
fn only_the_latest_refs_are_kept() {
    let first = land(None, "first", Some("allowed"));
    let status = (0..500).fold(first, |status, n| land(status, &n.to_string(), None)).unwrap();
    assert_eq!((status.refs.len(), &*status.refs[MAX_REFS - 1]), (MAX_REFS, "499"));
}

#[test]
fn waits_double_with_the_repositorys_failures_and_an_unknown_commit_is_given_up() {
    let waits = |is_about_commit| {
        let (mut status, mut waits) = (land(None, "a", Some("allowed")).unwrap(), Vec::new());
        while status.state == State::Waiting && waits.len() < 13 {
            let (sent, now) = (status.clone(), status.due_at);
            status.record_try(&sent, failure(is_about_commit), sent.failing_since, now);
            waits.push(status.due_at.since(now).as_secs());
        }
        waits
    };
    assert_eq!(waits(false), [1, 1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 900, 900]);
    assert_eq!(waits(true), [1, 1, 2, 4, 8, 16, 32, 64, 128, 256, 0]);

    let mut newcomer = land(None, "a", Some("allowed")).unwrap();
    newcomer.record_try(&newcomer.clone(), failure(false), Some(start()), start() + HOUR);
    assert_eq!(newcomer.due_at, start() + HOUR + LONGEST_WAIT);
}

#[test]
fn names_give_way_to_the_rest_of_the_description() {
    let text = |names: &[&str], is_covered, remarks: &[&str]| {
        let names = Vec::from_iter(names.iter().map(|name| name.parse().unwrap()));
        describe(&names, is_covered, remarks.iter().map(ToString::to_string))
    };
    assert_eq!(text(&[], false, &[]), "allowed");
    assert_eq!(text(&["ann", "bob"], false, &["1 warning"]), "approved by ann, bob; 1 warning");
    assert_eq!(text(&[], true, &[]), "approved in an earlier push");
    let long = &*"a".repeat(100);
    assert_eq!(
        text(&[long; 30], false, &["2 warnings"]),
        format!("approved by {long} and 29 more; 2 warnings")
    );
    assert_eq!(
        text(&[long; 2], true, &["2 warnings"]),
        "approved by 2 reviewers in an earlier push; 2 warnings"
    );
}
