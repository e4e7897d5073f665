//! The activity API: who moved which branch.

use std::{sync::OnceLock, time::Instant};

use base64::prelude::*;
use serde_json::{Value, json};

use super::{RepoContext, common_json};
use crate::{
    RefMove,
    git::Git,
    reply::{Outcome, Reply},
    state::lock,
};

const NO_ID: &str = "0000000000000000000000000000000000000000";

/// One move of a branch.
pub(crate) struct Activity {
    moved: RefMove,
    /// `None` for an account that was deleted.
    actor: Option<String>,
    at: (Instant, jiff::Timestamp),
    /// Worked out when it is first asked for, since that can take a git process.
    pub kind: OnceLock<&'static str>,
}

impl Activity {
    pub fn new(moved: &RefMove, actor: &str) -> Self {
        Self {
            moved: moved.clone(),
            actor: (actor != "ghost").then(|| actor.into()),
            at: (Instant::now(), jiff::Timestamp::now()),
            kind: OnceLock::new(),
        }
    }

    fn kind(&self, git: &Git) -> &'static str {
        self.kind.get_or_init(|| match (&self.moved.old, &self.moved.new) {
            (None, _) => "branch_creation",
            (_, None) => "branch_deletion",
            (Some(old), Some(new)) if git.is_ancestor(old, new) => "push",
            _ => "force_push",
        })
    }

    fn json(&self, context: &RepoContext, place: usize) -> Value {
        let (RefMove { name, old, new, .. }, url) = (&self.moved, &context.call.state.url);
        let id = (context.repository.id << 24) + place as u64;
        json!({
            "id": id, "node_id": format!("RA_{id}"), "ref": name,
            "before": old.as_deref().unwrap_or(NO_ID), "after": new.as_deref().unwrap_or(NO_ID),
            "timestamp": format!("{:.0}", self.at.1), "activity_type": self.kind(context.git()),
            "actor": self.actor.as_ref().map(|login| common_json::user(url, login)),
        })
    }
}

pub(super) fn list(context: &RepoContext) -> Outcome {
    let call = context.call;
    if !call.switches.activity_api {
        return Err(Reply::not_found());
    }
    let after = call.parameter("after").map(place_of).transpose()?;
    let size = call.parameter("per_page").and_then(|size| size.parse::<usize>().ok());
    let size = size.unwrap_or(30).clamp(1, 100);
    let is_ascending = call.parameter("direction") == Some("asc");

    // git moves a ref a moment before the push is logged. Only the switch for a delay may hide a move.
    drop(context.repository.writing.blocking_lock());
    let mut all = Vec::from_iter(lock(&context.repository.activity).iter().cloned().enumerate());
    if !is_ascending {
        all.reverse();
    }
    let mut wanted = all.into_iter().filter(|(place, entry)| {
        let name = &entry.moved.name;
        after.is_none_or(|after| if is_ascending { *place > after } else { *place < after })
            && entry.at.0.elapsed() >= call.switches.activity_lag
            && call
                .parameter("ref")
                .is_none_or(|it| name == it || *name == format!("refs/heads/{it}"))
            && call.parameter("actor").is_none_or(|it| entry.actor.as_deref() == Some(it))
            && call.parameter("activity_type").is_none_or(|it| entry.kind(context.git()) == it)
    });
    let page = Vec::from_iter(wanted.by_ref().take(size));
    let entries = page.iter().map(|(place, entry)| entry.json(context, *place));
    let reply = Reply::json(200, &entries.collect());
    Ok(match (page.last(), wanted.next()) {
        (Some((last, _)), Some(_)) => reply.header("link", next_link(context, *last)),
        _ => reply,
    })
}

fn next_link(context: &RepoContext, last: usize) -> String {
    let mut query = url::form_urlencoded::Serializer::new(String::new());
    query.extend_pairs(context.call.query.iter().filter(|(name, _)| *name != "after"));
    let query = query.append_pair("after", &BASE64_STANDARD.encode(format!("v1:{last}"))).finish();
    let (base_url, id) = (&context.call.state.url, context.repository.id);
    format!("<{base_url}/api/v3/repositories/{id}/activity?{query}>; rel=\"next\"")
}

fn place_of(cursor: &str) -> Outcome<usize> {
    let text = BASE64_STANDARD.decode(cursor).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    text.and_then(|text| text.strip_prefix("v1:")?.parse().ok())
        .ok_or_else(|| Reply::error(422, "Validation Failed"))
}
