//! A push as a Slack message. All that comes from the push goes in plain-text blocks, escaped.

use serde_json::{Value, json};

use crate::{
    push::{Brief, Push, Requirement, State, Vote, short_name},
    text,
};

pub(super) const APPROVE: &str = "approve";
pub(super) const REJECT: &str = "reject";
pub(super) const REASON: &str = "reason";

/// Slack takes 3,000 characters in a section.
const MAX_SECTION: usize = 2900;
const MAX_LINE: usize = 500;
const LISTED: usize = 5;

/// The arguments that `chat.postMessage` and `chat.update` share.
pub(super) fn message(push: &Push, needs: &[Requirement], url: &str, takes_clicks: bool) -> Value {
    let Push { details, mission, repository, .. } = push;
    let title = format!("{}: {mission} pushed to {repository}", headline(push.state));
    let refs = details.updates.iter().map(|update| {
        let tip = update.new.map(|new| format!(" to {}", new.short())).unwrap_or_default();
        format!(
            "{} {}{tip}",
            json!(update.action).as_str().unwrap_or_default(),
            short_name(&update.name)
        )
    });
    let size = format!(
        "{}, {}",
        text::count(details.commit_count, "commit"),
        text::count(details.path_count, "path")
    );
    let asked: Vec<_> = details.findings.iter().filter(|brief| !brief.finding.observed).collect();

    let mut sections =
        vec![vec![title.clone()], [first(refs, details.updates.len()), vec![size]].concat()];
    sections.extend(asked.iter().take(LISTED).map(|brief| finding(brief)));
    sections.push(Vec::from_iter(rest(asked.len())));
    sections
        .push(Vec::from_iter(details.note.iter().map(|note| format!("The agent says: {note}"))));
    sections.push(details.votes.iter().filter(|vote| vote.approves).map(approval).collect());
    sections.push(needs.iter().filter(|need| !need.is_met()).map(lack).collect());
    sections.push(Vec::from_iter(push.reason.clone().filter(|_| push.state != State::Held)));

    let mut blocks: Vec<_> =
        sections.iter().filter(|lines| !lines.is_empty()).map(|lines| section(lines)).collect();
    let link = json!({ "type": "mrkdwn", "text": format!("<{}|See the diff>", escape(url)) });
    blocks.push(json!({ "type": "section", "text": link }));
    if push.state == State::Held && takes_clicks {
        blocks.extend(controls(push));
    }
    json!({ "text": escape(&title), "blocks": blocks })
}

fn headline(state: State) -> String {
    match state {
        State::Held => "Held for review".to_owned(),
        State::Landing => "Approved, and landing".to_owned(),
        State::Landed => "Approved and landed".to_owned(),
        State::Rejected => "Rejected".to_owned(),
        other => format!("Not landed ({other})"),
    }
}

fn finding(Brief { finding, path_count }: &Brief) -> Vec<String> {
    let heading =
        format!("Rule {} on {}: {}", finding.rule, short_name(&finding.name), finding.message);
    [vec![heading], first(finding.paths.iter().map(|path| format!("• {path}")), *path_count)]
        .concat()
}

fn approval(vote: &Vote) -> String {
    let reason = vote.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    format!("Approved by {}{reason}", vote.person)
}

fn lack(need: &Requirement) -> String {
    let missing = (need.approvals.max(1) as usize).saturating_sub(need.approved_by.len());
    let whom = if need.reviewers.is_empty() {
        "any reviewer".to_owned()
    } else {
        need.reviewers.join(", ")
    };
    format!("Rule {} needs {} from {whom}", need.rule, text::count(missing, "more approval"))
}

fn first(lines: impl Iterator<Item = String>, total: usize) -> Vec<String> {
    lines.take(LISTED).chain(rest(total)).collect()
}

fn rest(total: usize) -> Option<String> {
    (total > LISTED).then(|| format!("… and {} more", total - LISTED))
}

fn controls(push: &Push) -> [Value; 2] {
    let value = format!("{} {}", push.id, push.identity);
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
fn section(lines: &[String]) -> Value {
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
