//! Control routes for tokens, Apps, teams, sign-in and the quota.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    input::{invalid, is_slug, login, no_fields, one_of, parse, refusal, unchanged},
    no_such_route,
};
use crate::{
    App, Backend, Membership, OAuthApp, Permissions,
    reply::{Outcome, Reply},
    repository,
    state::lock,
};

/// [`Permissions`], in JSON. By default everything, in every repository.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Grant {
    read_only: bool,
    without: Vec<String>,
    repositories: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NewToken {
    login: String,
    #[serde(default)]
    permissions: Grant,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WithPermissions {
    #[serde(default)]
    permissions: Grant,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TeamMember {
    team: String,
    login: String,
    state: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct BrowserUser {
    login: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Quota {
    limit: u64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NewAppToken {
    installation_id: u64,
}

pub(super) fn change(github: &Backend, method: &str, path: &[&str], body: &[u8]) -> Outcome {
    let permissions = || parse::<WithPermissions>(body)?.permissions.checked();
    match (method, path) {
        ("POST", ["tokens"]) => {
            let new: NewToken = parse(body)?;
            let token = github.add_token(login(&new.login)?, new.permissions.checked()?);
            return created(json!({ "token": token }));
        }
        ("POST", ["apps"]) => {
            let App { id, installation_id, private_key_pem } = github.install_app(permissions()?);
            return created(
                json!({ "id": id, "installation_id": installation_id, "private_key_pem": private_key_pem }),
            );
        }
        ("POST", ["app-tokens"]) => {
            let token = github.add_app_token(parse::<NewAppToken>(body)?.installation_id);
            return created(json!({ "token": token.map_err(refusal)? }));
        }
        ("POST", ["oauth-apps"]) => {
            no_fields(body)?;
            let OAuthApp { client_id, client_secret } = github.add_oauth_app();
            return created(json!({ "client_id": client_id, "client_secret": client_secret }));
        }
        ("PUT", ["tokens", token]) => github.set_permissions(token, permissions()?),
        ("DELETE", ["tokens", token]) => revoke_token(github, token)?,
        ("DELETE", ["app-tokens"]) => github.expire_app_tokens(),
        ("PUT", ["memberships"]) => set_membership(github, parse(body)?)?,
        ("PUT", ["sign-in"]) => {
            github.sign_in_as(parse::<BrowserUser>(body)?.login.as_deref().map(login).transpose()?);
        }
        ("PUT", ["quota"]) => github.set_rest_quota(parse::<Quota>(body)?.limit),
        _ => return Err(no_such_route()),
    }
    Ok(Reply::empty(204))
}

fn created(answer: Value) -> Outcome {
    Ok(Reply::json(201, &answer))
}

impl Grant {
    fn checked(self) -> Outcome<Permissions> {
        let all = Permissions::all();
        let names: Vec<_> = all.levels.keys().map(String::as_str).collect();
        let mut permissions = if self.read_only { Permissions::read_only() } else { all.clone() };
        for name in &self.without {
            permissions = permissions.without(one_of("without", name, &names)?);
        }
        for name in self.repositories.iter().flatten() {
            repository::check_name(name).map_err(refusal)?;
        }
        permissions.repositories = self.repositories;
        Ok(permissions)
    }
}

fn revoke_token(github: &Backend, token: &str) -> Outcome<()> {
    if !lock(&github.state.tokens).contains_key(token) {
        return Err(unchanged(404, "there is no such token; give one that is still valid"));
    }
    github.revoke_token(token);
    Ok(())
}

fn set_membership(github: &Backend, member: TeamMember) -> Outcome<()> {
    let team = &member.team;
    if !team.split_once('/').is_some_and(|(owner, slug)| is_slug(owner) && is_slug(slug)) {
        return Err(invalid(format!("{team:?} is not a team; write ORGANIZATION/SLUG")));
    }
    let membership = match one_of("state", &member.state, &["active", "pending", "none"])? {
        "active" => Membership::Active,
        "pending" => Membership::Pending,
        _ => Membership::None,
    };
    github.set_membership(team, login(&member.login)?, membership);
    Ok(())
}
