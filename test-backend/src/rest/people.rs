//! The signed-in user, and teams.

use serde_json::{Value, json};

use super::{
    authenticate,
    shapes::{self, CREATED_AT, each, merged},
};
use crate::{
    Backend,
    access::Level,
    reply::{Outcome, Reply},
    server::Call,
    site::lock,
};

/// How a person stands to a team.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Membership {
    /// Not in it.
    None,
    /// Invited, and not yet a member.
    Pending,
    /// A member.
    Active,
}

impl Backend {
    /// Puts a person in a team, named `ORGANIZATION/SLUG`, or takes them out.
    pub fn set_membership(&self, team: &str, login: &str, membership: Membership) {
        lock(&self.site.memberships).insert(format!("{team}/{login}").to_lowercase(), membership);
    }
}

pub(super) fn user(call: &Call) -> Outcome {
    let token = authenticate(call)?;
    let login =
        token.login().ok_or_else(|| Reply::error(403, "Resource not accessible by integration"))?;
    let parts = [
        each("name bio blog company email hireable location", Value::Null),
        each("followers following public_gists public_repos", 0.into()),
        each("created_at updated_at", CREATED_AT.into()),
    ];
    Ok(Reply::json(200, &parts.into_iter().fold(shapes::user(&call.site.url, login), merged)))
}

pub(super) fn membership(call: &Call, organization: &str, team: &str, login: &str) -> Outcome {
    let may_look = authenticate(call)?.permissions.allows("members", Level::Read);
    let state = match lock(&call.site.memberships)
        .get(&format!("{organization}/{team}/{login}").to_lowercase())
    {
        Some(Membership::Active) if may_look => "active",
        Some(Membership::Pending) if may_look => "pending",
        _ => return Err(Reply::not_found()),
    };
    Ok(Reply::json(
        200,
        &json!({ "state": state, "role": "member", "url": format!("{}{}", call.site.url, call.request.path) }),
    ))
}
