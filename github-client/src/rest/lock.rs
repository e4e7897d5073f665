//! GitHub's lock: the one ruleset by which only the gateway's App may write some branches.

use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::app::Access;
use crate::client::Identity;
use crate::http::{Call, Failure, Rejection};
use crate::{Bypasser, Error, ForgeKind, Lock, LockHolder, Repository};

/// The lock is known by this name. GitHub keeps the names of a repository's rulesets unique.
const NAME: &str = "vaubaan lock";
/// Each rule of the lock, and what it keeps others from doing to a branch.
const RULES: [(&str, &str); 3] =
    [("creation", "create"), ("update", "push to"), ("deletion", "delete")];
const BRANCHES: &str = "refs/heads/";

/// The gateway's App, as one repository knows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct InstalledApp {
    /// Its number, also if the settings give its client id.
    pub id: u64,
    /// Whether it has write access to Administration, which writing the lock needs.
    pub may_administer: bool,
}

#[derive(Deserialize)]
struct Ruleset {
    id: u64,
    name: String,
    target: Option<String>,
    source_type: Option<String>,
    enforcement: String,
    conditions: Option<Conditions>,
    rules: Option<Vec<Rule>>,
    bypass_actors: Option<Vec<Actor>>,
    current_user_can_bypass: Option<String>,
}

#[derive(Deserialize)]
struct Conditions {
    ref_name: Option<RefNames>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RefNames {
    include: Vec<String>,
    exclude: Vec<String>,
}

#[derive(Deserialize)]
struct Rule {
    r#type: String,
}

#[derive(Deserialize)]
struct Actor {
    actor_id: Option<u64>,
    actor_type: String,
    bypass_mode: Option<String>,
}

impl Lock {
    /// The ruleset that locks `branches` for the App `app`, as GitHub's API and its import take it.
    pub fn ruleset(app: u64, branches: &[String]) -> Value {
        let include = Vec::from_iter(branches.iter().map(|glob| to_fnmatch(glob)));
        json!({
            "name": NAME,
            "target": "branch",
            "enforcement": "active",
            "conditions": { "ref_name": { "include": include, "exclude": [] } },
            "rules": RULES.map(|(rule, _)| json!({ "type": rule })),
            "bypass_actors": [{ "actor_type": "Integration", "actor_id": app, "bypass_mode": "always" }],
        })
    }
}

impl Repository {
    /// The gateway's App. `None` if the credential is a personal token.
    pub async fn installed_app(&self) -> Result<Option<InstalledApp>, Error> {
        let Identity::App(app) = &self.state.identity else { return Ok(None) };
        let installation = app.installation(&self.state, &self.name).await?;
        let id = installation
            .app_id
            .ok_or_else(|| Error::unreadable(ForgeKind::GitHub, "it names no App"))?;
        let level = installation.permissions.get("administration");
        Ok(Some(InstalledApp { id, may_administer: level.is_some_and(|it| it == "write") }))
    }

    /// Reads the lock. `as_admin` is for a credential with write access to Administration, and has
    /// an App ask for a token that is shown who may bypass the lock.
    pub async fn lock(&self, as_admin: bool) -> Result<Option<Lock>, Error> {
        let access = if as_admin { Access::Administer } else { Access::Read };
        let call = |path: &str| Call { expected: is_not_in_plan, ..Call::rest(self.api_url(path)) };
        let explain = |failure| match failure {
            // An Enterprise Server from before rulesets.
            Failure::Rejected(rejection) if rejection.status == 404 && !as_admin => {
                Error::Refused(format!("GitHub has no rulesets for {} ({rejection}).", self.name))
            }
            failure => self.explain_for_lock(access, failure),
        };
        let mut list = call("rulesets");
        list.url.set_query(Some("includes_parents=false"));
        let listed = self.pages_of::<Vec<Ruleset>>(access, list).await.map_err(explain)?;
        let is_own = |it: &Ruleset| {
            it.name == NAME && it.source_type.as_deref().is_none_or(|it| it == "Repository")
        };
        let Some(own) = listed.pages.into_iter().flatten().find(is_own) else {
            return if listed.cut {
                Err(Error::unreadable(ForgeKind::GitHub, "too many rulesets"))
            } else {
                Ok(None)
            };
        };
        let answer = self.read(access, &call(&format!("rulesets/{}", own.id))).await;
        Ok(Some(self.lock_from(answer.map_err(explain)?.json()?)))
    }

    /// Creates the lock, or overwrites the one that was read, with [`Lock::ruleset`].
    pub async fn put_lock(
        &self,
        existing: Option<u64>,
        app: u64,
        branches: &[String],
    ) -> Result<Lock, Error> {
        let (method, path) = match existing {
            Some(id) => (Method::PUT, format!("rulesets/{id}")),
            None => (Method::POST, "rulesets".to_owned()),
        };
        let call = Call::rest(self.api_url(&path)).json(&Lock::ruleset(app, branches));
        let call = Call { method, repeatable: existing.is_some(), ..call };
        let answer =
            self.read(Access::Administer, &call).await.map_err(|failure| match failure {
                Failure::Other(Error::Lost(_)) => Error::Lost(
                    "GitHub gave no complete answer, so the lock may have been made. Running the \
                 command again is safe."
                        .into(),
                ),
                failure => self.explain_for_lock(Access::Administer, failure),
            })?;
        Ok(self.lock_from(answer.json()?))
    }

    fn explain_for_lock(&self, access: Access, failure: Failure) -> Error {
        let name = &self.name;
        let is_admins_token =
            access == Access::Administer && matches!(self.state.identity, Identity::Token(_));
        let Failure::Rejected(rejection) = &failure else { return self.explain(access, failure) };
        Error::Refused(match rejection.status {
            _ if is_not_in_plan(rejection) => {
                format!("GitHub offers no rulesets, and so no lock, for {name} ({rejection})")
            }
            401 if is_admins_token => {
                format!(
                    "GitHub does not accept the admin's token ({rejection}). Give a current one."
                )
            }
            403 | 404 if is_admins_token => format!(
                "GitHub does not let that token change the rulesets of {name} ({rejection}). Give \
                 an admin's token that has {access} there (for a classic token, the `repo` scope)."
            ),
            422 => format!("GitHub refused the ruleset for {name} ({rejection}). Nothing changed."),
            _ => return self.explain(access, failure),
        })
    }

    fn lock_from(&self, ruleset: Ruleset) -> Lock {
        let names = ruleset.conditions.and_then(|it| it.ref_name).unwrap_or_default();
        let globs = |patterns: Vec<String>| patterns.iter().map(|it| from_fnmatch(it)).collect();
        let mut rules = Vec::from_iter(ruleset.rules.into_iter().flatten().map(|it| it.r#type));
        let lacking = RULES.iter().filter(|(rule, _)| !rules.iter().any(|it| it == rule));
        let open_to = lacking.map(|(_, verb)| *verb).collect();
        rules.retain(|it| RULES.iter().all(|(rule, _)| it != rule));
        Lock {
            id: ruleset.id,
            url: self.state.urls.web(&format!("{}/rules/{}", self.name, ruleset.id)).into(),
            is_enforced: ruleset.enforcement == "active"
                && ruleset.target.is_none_or(|it| it == "branch"),
            branches: globs(names.include),
            excluded: globs(names.exclude),
            overrides: Vec::new(),
            open_to,
            other_rules: rules,
            reader_bypasses: ruleset.current_user_can_bypass.as_deref().map(lets_push),
            bypassers: ruleset.bypass_actors.map(|all| all.into_iter().map(bypasser).collect()),
        }
    }
}

/// A free plan has no rulesets on private repositories.
fn is_not_in_plan(rejection: &Rejection) -> bool {
    rejection.status == 403 && rejection.mentions("upgrade to")
}

fn lets_push(bypass_mode: &str) -> bool {
    matches!(bypass_mode, "always" | "exempt")
}

fn bypasser(Actor { actor_id, actor_type, bypass_mode }: Actor) -> Bypasser {
    let name = match (actor_type.as_str(), actor_id) {
        ("OrganizationAdmin", _) => "the organization's admins".into(),
        ("DeployKey", _) => "every deploy key".into(),
        ("RepositoryRole", Some(5)) => "the repository's admins".into(),
        ("RepositoryRole", Some(id)) => format!("repository role {id}"),
        ("Integration", Some(id)) => format!("App {id}"),
        (kind, Some(id)) => format!("{} {id}", kind.to_lowercase()),
        (kind, None) => kind.into(),
    };
    let app = actor_id.filter(|_| actor_type == "Integration");
    Bypasser {
        name,
        holder: app.map(LockHolder::App),
        app,
        may_push: bypass_mode.as_deref().is_none_or(lets_push),
    }
}

/// GitHub matches with Ruby's `File.fnmatch`, in which `**` crosses segments only before a slash.
fn to_fnmatch(glob: &str) -> String {
    format!("{BRANCHES}{glob}{}", if glob.ends_with("**") { "/*" } else { "" })
}

/// The glob that covers what a pattern of GitHub's does.
fn from_fnmatch(pattern: &str) -> String {
    match pattern {
        "~ALL" => return "**".into(),
        "~DEFAULT_BRANCH" => return "@default".into(),
        _ => {}
    }
    let mut segments = Vec::from_iter(pattern.strip_prefix(BRANCHES).unwrap_or(pattern).split('/'));
    match segments.as_mut_slice() {
        [.., "**", "*" | "**"] => drop(segments.pop()),
        [.., last @ "**"] => *last = "*",
        _ => {}
    }
    let plain = |segment: &str| {
        let mut text = segment.replace('{', "[{]").replace('}', "[}]");
        while segment != "**" && text.contains("**") {
            text = text.replace("**", "*");
        }
        text
    };
    Vec::from_iter(segments.into_iter().map(plain)).join("/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn globs_are_written_and_read_in_githubs_syntax() {
        for (glob, pattern) in [
            ("agent/**", "refs/heads/agent/**/*"),
            ("agent/*", "refs/heads/agent/*"),
            ("**/fix", "refs/heads/**/fix"),
            ("a/**/b/**", "refs/heads/a/**/b/**/*"),
        ] {
            assert_eq!((&*to_fnmatch(glob), &*from_fnmatch(pattern)), (pattern, glob));
        }
        for (edited, glob) in [
            ("refs/heads/agent/**", "agent/*"),
            ("refs/heads/agent**/**/**", "agent*/**"),
            ("refs/heads/{a,b}", "[{]a,b[}]"),
            ("~ALL", "**"),
        ] {
            assert_eq!(from_fnmatch(edited), glob);
        }
    }
}
