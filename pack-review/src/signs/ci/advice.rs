//! Sentences for `vaubaan exposure`: how to close a job, and what was assumed.

use super::{
    Scope,
    events::Event,
    holds::{self, Hold},
    jobs::Job,
    text::shown,
    workflows::Workflow,
};
use crate::{
    Policy,
    workflow::{folders, platform::Platform},
};

/// The ways to close an exposed job. `branches` are the patterns that open its `push` trigger.
pub(super) fn remedies(job: &Job, events: &[&Event], branches: &[&str]) -> Vec<String> {
    let default_branch = events.first().and_then(|it| it.branches.scope.default_branch);
    let main = default_branch.unwrap_or("main");
    let (mut remedies, platform) = (Vec::new(), job.any_start.platform);
    if events.iter().any(|event| event.runs_head()) {
        remedies.push(format!(
            "Run it only after a merge: `if: github.event_name == 'push' && github.ref == 'refs/heads/{main}'`."
        ));
    }
    if events.iter().any(|event| !event.runs_head()) {
        let all_jobs_hold = job.holds.iter().any(|it| matches!(it, Hold::UnlimitedToken(_)));
        let instead =
            if all_jobs_hold { "" } else { " Run the head's code in a job that holds nothing." };
        remedies.push(format!("Do not check out the head in this job.{instead}"));
    }
    if events.len() == 1 && !branches.is_empty() {
        remedies.push(match branches {
            ["**"] => format!("Limit the trigger: `push: {{ branches: [{main}] }}`."),
            _ => format!(
                "Take {} out of the `push` filter, or add it to the policy's `protected`.",
                branches.join(", ")
            ),
        });
    }
    if platform.has_environments {
        remedies.push(match holds::environments(&job.definition.job, &job.any_start).last() {
        Some(name) => format!("Make the environment {} require a reviewer, and list it in `[ci] gated_environments`.", shown(name)),
        None => "Give it an `environment` that requires a reviewer, and list that in `[ci] gated_environments`.".to_owned(),
    });
    }
    for hold in &job.holds {
        let remedy = match hold {
            Hold::Secret(_) => {
                "Move the steps that need a secret to a job that runs none of the repository's files. \
                 List a secret that can do no harm in `[ci] harmless_secrets`."
            }
            Hold::AllSecrets(_) => "Name the secrets that the job needs, instead of passing all.",
            Hold::Write(_) | Hold::WriteAll if job.has_default_token => {
                "Set `permissions: { contents: read }`."
            }
            Hold::Write(_) | Hold::WriteAll => {
                "Lower its `permissions` to `read`, and write from a job that runs none of the repository's files."
            }
            Hold::UnlimitedToken(name) => &format!(
                "On Gitea 1.26 or later, make the jobs' token read-only in the repository's Actions settings, \
                 and list {name} in `[ci] harmless_secrets`. Earlier versions and Forgejo cannot limit it."
            ),
            Hold::OidcToken(key) => {
                &format!("Set `{key}` only on a job that runs none of the repository's files.")
            }
            Hold::SelfHosted(_) if platform.has_hosted_runners => {
                "Run it on a GitHub-hosted runner."
            }
            Hold::SelfHosted(_) => {
                "Run it on a runner that starts a new container for each job, under a label other than `self-hosted`."
            }
        };
        if !remedies.iter().any(|it| it == remedy) {
            remedies.push(remedy.to_owned());
        }
    }
    remedies
}

pub(super) fn assumptions(
    Scope { forge, policy, default_branch }: Scope,
    workflows: &[Workflow],
) -> Vec<String> {
    let named = |patterns: &[String]| {
        let name =
            |it: &String| it.replace("@default", default_branch.unwrap_or("the default branch"));
        let mut names = Vec::from_iter(patterns.iter().map(name));
        names.sort();
        names.dedup();
        if names.is_empty() { "none".to_owned() } else { names.join(", ") }
    };
    let mut assumptions = vec![format!(
        "The agent may push to the branches {}. Protected: {}.",
        named(policy.branches()),
        named(policy.protected())
    )];
    let without_workflows = workflows.is_empty().then(|| folders::platform(forge, ""));
    let platforms = workflows.iter().map(|it| it.platform).chain(without_workflows);
    for sentence in platforms.flat_map(|platform| of_platform(platform, policy)) {
        if !assumptions.contains(&sentence) {
            assumptions.push(sentence);
        }
    }
    assumptions
        .push("Each secret is of value, unless it is in `[ci] harmless_secrets`.".to_owned());
    assumptions
}

fn of_platform(platform: &Platform, policy: &Policy) -> Vec<String> {
    let mut sentences = Vec::from_iter(platform.unlimited_token.map(|name| {
        if policy.ci.is_harmless(name) {
            format!("At Gitea and Forgejo, `permissions` limits a job's token, since {name} is in `[ci] harmless_secrets`.")
        } else {
            format!("At Gitea and Forgejo, each job's token can write, unless {name} is in `[ci] harmless_secrets`.")
        }
    }));
    if holds::unlimited_token(platform, policy).is_none() {
        let token = if policy.ci.default_token_writes() { "can write" } else { "can only read" };
        sentences.push(format!(
            "The token of a job without `permissions` {token} (`[ci] default_token`)."
        ));
    }
    let environments = if platform.has_environments {
        "An environment makes nobody approve a run, unless it is in `[ci] gated_environments`."
    } else {
        "At Gitea and Forgejo, an environment makes nobody approve a run."
    };
    sentences.push(environments.to_owned());
    if !platform.has_hosted_runners {
        sentences.push(
            "At Gitea and Forgejo, a runner is of value only under the label `self-hosted`."
                .to_owned(),
        );
    }
    sentences
}
