//! What the token's scopes and its account allow. Gitea lists the scopes to no token.

use serde::de::IgnoredAny;
use serde_json::json;

use super::{Gitea, PUSH_PERMISSION, Record, checks, compare, pulls};
use crate::app::Access;
use crate::http::{Call, Failure, IS_ARCHIVED, IS_MIRROR};
use crate::probe::{Finding, ensure};
use crate::{ObjectId, Probe, ProbeResult};

pub(super) async fn probe(gitea: &Gitea, tip: ObjectId, compares: bool) -> Vec<Probe> {
    let compare =
        async { compare::compare(gitea, tip, tip).await.map(drop).map_err(|why| why.to_string()) };
    let first = async |access, list| {
        gitea.pager(access, list, &[], 1).rest(|_: IgnoredAny| Vec::<()>::new()).await
    };
    let (account, compare, pulls, comments, checks, issues, runs) = tokio::join!(
        account(gitea),
        Probe::of_compare(compares, compare),
        first(Access::ReadPulls, "pulls"),
        may_comment(gitea),
        checks::has_run(gitea, tip),
        first(Access::Issues, "issues"),
        checks::runs(gitea, tip),
    );
    let readable = |what: &str| format!("The credential may read {what}.");
    let pulls = match pulls {
        Ok(_) => Ok(readable("pull requests")),
        Err(failure) => Err(pulls::explain_list(gitea, failure).await.into()),
    };
    let issues = issues.map_err(|failure| match failure {
        Failure::Rejected(rejection) if rejection.status == 404 => {
            "The repository shows no issues.".to_owned()
        }
        failure => gitea.0.explain(Access::Issues, failure).into(),
    });
    vec![
        Probe::required("account", account),
        compare,
        Probe::optional("pull-requests", pulls),
        Probe::optional("comments", comments).or_fix("Make a token that has the scope write:issue too, for the MCP tools."),
        Probe::optional("checks", checks.map(|_| readable("statuses")).map_err(String::from)),
        Probe::optional("issues", issues.map(|_| readable("issues")))
            .or_fix("Turn issues on, and give the token the scope write:issue, for the MCP tool get_issue."),
        Probe::optional("job-logs", runs.map(|_| readable("Actions runs and their logs")).map_err(String::from))
            .or_fix("For the MCP tool get_job_log, turn Actions on, and make the gateway's account an owner of the repository. Its token can then change the lock too."),
        Probe::new("reruns", ProbeResult::Skipped, format!("The gateway cannot rerun jobs at {}.", gitea.0.forge())),
    ]
}

/// A status needs what a push needs. No status can be tried, since Gitea fails on an unknown commit.
pub(super) async fn statuses(gitea: &Gitea) -> Probe {
    let finding =
        account(gitea).await.map(|_| "A credential that may push may post commit statuses.".into());
    Probe::required("commit-status", finding)
}

/// Gitea lets an account that may only read begin a push, so the probe `write` cannot tell.
async fn account(gitea: &Gitea) -> Finding {
    let (Record { archived, mirror, permissions, .. }, name) =
        (gitea.record().await?, &gitea.0.name);
    ensure(!archived, format!("{name} {IS_ARCHIVED}"))?;
    ensure(!mirror, format!("{name} {IS_MIRROR}"))?;
    ensure(
        permissions.push,
        format!("The token's account may only read {name}. Grant {PUSH_PERMISSION}."),
    )?;
    Ok("The token's account may write the repository.".into())
}

/// Gitea checks the scope before it looks for the issue, and no issue has the number 0.
async fn may_comment(Gitea(repository): &Gitea) -> Finding {
    let call = Call::rest(repository.api_url("issues/0/comments")).json(&json!({}));
    match repository.read(Access::Issues, &call).await {
        Err(Failure::Rejected(rejection)) if rejection.status == 403 => {
            Err(format!("The credential may not comment ({rejection})."))
        }
        Err(Failure::Other(error)) => Err(error.into()),
        _ => Ok("The credential may comment.".into()),
    }
}
