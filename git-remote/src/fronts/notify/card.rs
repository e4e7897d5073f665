//! A push as a Slack message. All that comes from the push goes in plain-text blocks, escaped.

use serde_json::{Value, json};

use crate::domain::{
    push::{
        NewPullRequest, PushView, Requirement, Status, Vote,
        history::Earlier,
        view::{Finding, Listed},
    },
    refs::short_name,
    text,
};

pub(super) const APPROVE: &str = "approve";
pub(super) const REJECT: &str = "reject";
pub(super) const REASON: &str = "reason";

/// Slack takes 3,000 characters in a section.
const MAX_SECTION: usize = 2900;
const MAX_LINE: usize = 500;
const LISTED: usize = 5;
/// Of the pushes that a push follows. Rejected ones come first.
const LISTED_EARLIER: usize = 3;
/// Everyone in a channel reads its cards, so they have no lines of files.
const PER_FINDING: Listed = Listed { paths: LISTED, sentences: 3, lines: 0 };

/// The arguments that `chat.postMessage` and `chat.update` share.
pub(super) fn message(push: &PushView, takes_clicks: bool) -> Value {
    let PushView { mission, repository, url, .. } = push;
    let title = format!("{}: {mission} pushed to {repository}", headline(push.state));
    let refs = push.updates.iter().map(|update| {
        let tip = update.new.map(|new| format!(" to {}", new.short())).unwrap_or_default();
        format!("{} {}{tip}", update.action.as_str(), short_name(&update.name))
    });
    let asked: Vec<_> = push.findings.iter().filter(|it| !it.observed).collect();

    let mut sections = vec![
        vec![title.clone()],
        [first(refs, push.updates.len()), Vec::from_iter(push.size())].concat(),
        push.unvouched_note().into_iter().collect(),
        push.labels.iter().map(|label| label.to_string()).collect(),
    ];
    let mut earlier = Vec::from_iter(&push.earlier);
    earlier.sort_by_key(|it| it.rejected_by.is_none());
    earlier.truncate(LISTED_EARLIER);
    sections.extend(earlier.iter().map(|it| earlier_push(it)));
    sections.extend(asked.iter().take(LISTED).map(|it| finding("Rule", it)));
    sections.push(Vec::from_iter(rest(asked.len())));
    sections.extend(push.warnings.iter().take(LISTED).map(|it| finding("Warning", it)));
    sections.push(Vec::from_iter(rest(push.warning_count)));
    sections.push(Vec::from_iter(push.note.iter().map(|note| format!("The agent says: {note}"))));
    sections.push(push.requested_pull_request.iter().flat_map(pull_request).collect());
    sections.push(push.votes.iter().filter(|vote| vote.approves).map(approval).collect());
    sections.push(
        push.requirements.iter().filter(|need| !need.is_met()).map(missing_approvals).collect(),
    );
    sections.push(Vec::from_iter(push.reason.clone().filter(|_| push.state != Status::Held)));

    let mut blocks: Vec<_> =
        sections.iter().filter(|lines| !lines.is_empty()).map(|lines| section(lines)).collect();
    blocks.push(link(url, "See the diff"));
    blocks
        .extend(earlier.iter().map(|it| link(&it.url, &format!("See the earlier push {}", it.id))));
    if push.state == Status::Held && takes_clicks {
        blocks.extend(controls(push));
    }
    json!({ "text": escape(&title), "blocks": blocks })
}

/// The message about a push that was approved and then did not land.
pub(super) fn failure(push: &PushView) -> Value {
    let PushView { mission, repository, url, .. } = push;
    let title = format!("Approved, but not landed: {mission} pushed to {repository}");
    let details = push.reason.iter().chain(push.messages.iter().take(LISTED)).cloned();
    let lines = Vec::from_iter([title.clone()].into_iter().chain(details));
    json!({ "text": escape(&title), "blocks": [section(&lines), link(url, "See the push")] })
}

pub(super) fn link(url: &str, label: &str) -> Value {
    let text = json!({ "type": "mrkdwn", "text": format!("<{}|{label}>", escape(url)) });
    json!({ "type": "section", "text": text })
}

fn headline(state: Status) -> String {
    match state {
        Status::Held => "Held for review".to_owned(),
        Status::Landing => "Approved, and landing".to_owned(),
        Status::Landed => "Approved and landed".to_owned(),
        Status::Rejected => "Rejected".to_owned(),
        other => format!("Not landed ({other})"),
    }
}

fn finding(label: &str, finding: &Finding) -> Vec<String> {
    let Finding { rule, name, .. } = finding;
    let heading = format!("{label} {rule} on {}: {}", short_name(name), finding.reason());
    let item = |line: String| match line.strip_prefix("  ") {
        Some(note) => format!("    ◦ {note}"),
        None => format!("• {line}"),
    };
    [heading].into_iter().chain(finding.details(PER_FINDING).into_iter().map(item)).collect()
}

fn earlier_push(earlier: &Earlier) -> Vec<String> {
    let Earlier { id, mission, ended_at, reason, since, .. } = earlier;
    let mut lines =
        vec![format!("Earlier push {id} of {mission}: {} at {ended_at}", earlier.outcome())];
    lines.extend(
        reason
            .iter()
            .map(|it| format!("Reason: {}", Vec::from_iter(it.split_whitespace()).join(" "))),
    );
    lines.push(earlier.in_common().to_owned());
    if let Some(since) = since {
        lines.push(since.summary());
        lines.extend(first(since.files.iter().map(|it| format!("• {}", it.line())), since.total()));
    }
    [lines, earlier.remarks.clone()].concat()
}

fn pull_request(NewPullRequest { title, body, base, draft }: &NewPullRequest) -> Vec<String> {
    let (kind, base) =
        (if *draft { "draft pull request" } else { "pull request" }, base.as_deref());
    let mut lines =
        vec![format!("On landing it opens a {kind} into {}", base.unwrap_or("the default branch"))];
    lines.extend(title.iter().map(|title| format!("Title: {title}")));
    lines.extend(body.iter().map(|body| format!("Description: {body}")));
    lines
}

fn approval(vote: &Vote) -> String {
    let reason = vote.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    format!("Approved by {}{reason}", vote.person)
}

fn missing_approvals(need: &Requirement) -> String {
    let whom = need.due_from();
    format!("Rule {} needs {} from {whom}", need.rule, text::count(need.missing(), "more approval"))
}

fn first(lines: impl Iterator<Item = String>, total: usize) -> Vec<String> {
    lines.take(LISTED).chain(rest(total)).collect()
}

fn rest(total: usize) -> Option<String> {
    (total > LISTED).then(|| format!("… and {} more", total - LISTED))
}

fn controls(push: &PushView) -> [Value; 2] {
    let value = format!("{} {}", push.id, push.updates_digest);
    let button = |action, label, style| json!({ "type": "button", "action_id": action, "text": plain(label), "style": style, "value": value });
    let mut approve = button(APPROVE, "Approve", "primary");
    approve["confirm"] = json!({
        "title": plain("Approve this push?"),
        "text": plain("It lands as soon as it has all the approvals that it needs."),
        "confirm": plain("Approve"),
        "deny": plain("Cancel"),
    });
    let field = json!({ "type": "plain_text_input", "action_id": REASON, "max_length": 500 });
    [
        json!({ "type": "input", "block_id": REASON, "label": plain("Reason (needed to reject; the agent reads it)"), "element": field }),
        json!({ "type": "actions", "elements": [approve, button(REJECT, "Reject", "danger")] }),
    ]
}

/// No line can break itself in two, and so pass for one of the gateway's own.
pub(super) fn section(lines: &[String]) -> Value {
    let lines =
        Vec::from_iter(lines.iter().map(|line| text::cut(&escape(&text::plain(line)), MAX_LINE)));
    json!({ "type": "section", "text": plain(&text::cut(&lines.join("\n"), MAX_SECTION)) })
}

fn plain(text: &str) -> Value {
    json!({ "type": "plain_text", "text": text, "emoji": false })
}

/// Slack reads `<…>` as a link or a mention.
pub(super) fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
