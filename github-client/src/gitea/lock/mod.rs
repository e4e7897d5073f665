//! Reading and writing the lock, which at Gitea is branch protection that names the token's account.

mod rules;

use reqwest::Method;
use serde_json::{Value, json};

use super::Gitea;
use crate::app::Access;
use crate::http::{Call, Failure, printable};
use crate::rest::comments::User;
use crate::{Error, Lock, LockHolder};
use rules::Rule;

const RULES: &str = "branch_protections";

/// The token's account, and whether it administers the repository.
pub(super) async fn holder(gitea: &Gitea) -> Result<(LockHolder, bool), Error> {
    let repository = &gitea.0;
    let user = async {
        let call = Call {
            expected: |it| it.status == 403,
            ..Call::rest(repository.state.urls.api("user"))
        };
        repository.read(Access::Read, &call).await.map_err(|failure| match failure {
            Failure::Rejected(rejection) if rejection.status == 403 => Error::Refused(format!(
                "A lock names the gateway's account, and {} does not tell which that is ({rejection}). The \
                 gateway's operator must give it a token that has the scope read:user too.",
                repository.forge()
            )),
            failure => repository.explain(Access::Read, failure),
        })
    };
    let (user, record) = tokio::try_join!(user, gitea.record())?;
    Ok((LockHolder::Account(user.json::<User>()?.login.to_lowercase()), record.permissions.admin))
}

pub(super) async fn read(gitea: &Gitea, holder: &LockHolder) -> Result<Option<Lock>, Error> {
    let url = gitea.0.state.urls.web(&format!("{}/settings/branches", gitea.0.name));
    Ok(rules::lock_among(&list(gitea).await?, account(holder)?, url.into()))
}

pub(super) fn definition(holder: &LockHolder, branches: &[String]) -> Result<Value, Error> {
    let account = account(holder)?;
    Ok(json!({ RULES: Vec::from_iter(branches.iter().map(|glob| rules::locking(account, glob))) }))
}

/// Each rule is a request of its own. Rules are deleted last, so that a failure unlocks no branch.
pub(super) async fn put(
    gitea: &Gitea,
    holder: &LockHolder,
    branches: &[String],
) -> Result<Lock, Error> {
    let (account, present) = (account(holder)?, list(gitea).await?);
    let is_dropped = |rule: &&Rule| rule.is_lock_for(account) && !branches.contains(&rule.glob());
    let dropped = Vec::from_iter(present.iter().filter(is_dropped));
    let (forge, refused) = (gitea.0.forge(), |why| Err(Error::Refused(why)));
    if let Some(edited) = dropped.iter().find(|rule| !rule.is_unedited(account)) {
        return refused(format!(
            "The rule for {} has settings that a lock does not make, so it is not deleted, and nothing was changed. \
             Name that pattern too, or delete the rule at {forge}.",
            printable(edited.pattern())
        ));
    }
    if let Some(taken) =
        present.iter().find(|rule| !rule.is_lock_for(account) && branches.contains(&rule.glob()))
    {
        return refused(format!(
            "{} already has a rule for {} that is not the lock's, and nothing was changed. Delete that rule at \
             {forge}, or lock another pattern.",
            gitea.0.name,
            printable(taken.pattern())
        ));
    }
    // The lowest number comes first, and 0 asks Gitea for the last place.
    let first = present.iter().map(Rule::priority).fold(0, i64::min).saturating_sub(1);
    for glob in branches {
        let mut rule = rules::locking(account, glob);
        rule["priority"] = first.into();
        let existing = present.iter().find(|it| it.pattern() == rules::pattern(glob));
        write(
            gitea,
            if existing.is_some() { Method::PATCH } else { Method::POST },
            existing,
            &rule,
        )
        .await?;
    }
    for rule in dropped {
        write(gitea, Method::DELETE, Some(rule), &json!({})).await?;
    }
    read(gitea, holder)
        .await?
        .ok_or_else(|| Error::unreadable(gitea.0.forge(), "the new rules are not listed"))
}

/// Without the rule that is named after the default branch, which is never the lock's and matches none of its branches.
async fn list(gitea: &Gitea) -> Result<Vec<Rule>, Error> {
    let mut rules: Vec<Rule> =
        gitea.get(Access::Administer, RULES).await.map_err(|failure| explain(gitea, failure))?;
    let default_branch = gitea.record().await?.default_branch;
    rules.retain(|rule| !rule.pattern().eq_ignore_ascii_case(&default_branch));
    Ok(rules)
}

async fn write(
    gitea: &Gitea,
    method: Method,
    rule: Option<&Rule>,
    body: &Value,
) -> Result<(), Error> {
    let mut url = gitea.0.api_url(RULES);
    if let Ok(mut path) = url.path_segments_mut() {
        path.extend(rule.map(Rule::pattern));
    }
    let call = Call { method, repeatable: false, ..Call::rest(url).json(body) };
    gitea
        .0
        .read(Access::Administer, &call)
        .await
        .map(drop)
        .map_err(|failure| explain(gitea, failure))
}

/// The token may be an admin's, and not the gateway's own.
fn explain(Gitea(repository): &Gitea, failure: Failure) -> Error {
    let (forge, name) = (repository.forge(), &repository.name);
    match failure {
        Failure::Rejected(rejection) if matches!(rejection.status, 401 | 403 | 404) => {
            Error::Refused(format!(
                "{forge} does not let that token manage the branch protection of {name} ({rejection}). Give a current \
             token that has {}.",
                repository.grant(Access::Administer)
            ))
        }
        Failure::Other(Error::Lost(_)) => Error::Lost(format!(
            "{forge} gave no complete answer, so the lock may have been made in part. Running the command again is safe."
        )),
        failure => repository.explain(Access::Administer, failure),
    }
}

fn account(holder: &LockHolder) -> Result<&str, Error> {
    match holder {
        LockHolder::Account(login) => Ok(login),
        LockHolder::App(_) => Err(Error::Refused(
            "Branch protection can name an account, and no App. Check VAUBAAN_FORGE.".into(),
        )),
    }
}
