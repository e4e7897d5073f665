//! The signed-in user, and teams.

use serde_json::{Value, json};

use super::{
    authenticate,
    common_json::{self, CREATED_AT, fields_with_value, merged},
};
use crate::{
    Backend,
    access::Level,
    reply::{Outcome, Reply},
    server::Call,
    state::lock,
};

/// A user's membership of a team.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Membership {
    /// Not a member.
    None,
    /// Invited, and not yet a member.
    Pending,
    /// A member.
    Active,
}

impl Backend {
    /// Puts a person in a team, named `ORGANIZATION/SLUG`, or takes them out.
    pub fn set_membership(&self, team: &str, login: &str, membership: Membership) {
        lock(&self.state.memberships).insert(format!("{team}/{login}").to_lowercase(), membership);
    }
}

pub(super) fn user(call: &Call) -> Outcome {
    let token = authenticate(call)?;
    let login =
        token.login().ok_or_else(|| Reply::error(403, "Resource not accessible by integration"))?;
    let parts = [
        fields_with_value("name bio blog company email hireable location", Value::Null),
        fields_with_value("followers following public_gists public_repos", 0.into()),
        fields_with_value("created_at updated_at", CREATED_AT.into()),
    ];
    Ok(Reply::json(200, &parts.into_iter().fold(common_json::user(&call.state.url, login), merged)))
}

pub(super) fn membership(call: &Call, organization: &str, team: &str, login: &str) -> Outcome {
    let may_look = authenticate(call)?.permissions.allows("members", Level::Read);
    let state = match lock(&call.state.memberships)
        .get(&format!("{organization}/{team}/{login}").to_lowercase())
    {
        Some(Membership::Active) if may_look => "active",
        Some(Membership::Pending) if may_look => "pending",
        _ => return Err(Reply::not_found()),
    };
    Ok(Reply::json(
        200,
        &json!({ "state": state, "role": "member", "url": format!("{}{}", call.state.url, call.request.path) }),
    ))
}
