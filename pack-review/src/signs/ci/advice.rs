//! Sentences for `vaubaan exposure`: how to close a job, and what was assumed.

use super::{
    Scope,
    events::Event,
    holds::{self, Hold},
    jobs::Job,
    text::shown,
};

/// The ways to close an exposed job. `branches` are the patterns that open its `push` trigger.
pub(super) fn remedies(job: &Job, events: &[&Event], branches: &[&str]) -> Vec<String> {
    let default_branch = events.first().and_then(|it| it.branches.scope.default_branch);
    let main = default_branch.unwrap_or("main");
    let mut remedies = Vec::new();
    if events.iter().any(|event| event.runs_head()) {
        remedies.push(format!(
            "Run it only after a merge: `if: github.event_name == 'push' && github.ref == 'refs/heads/{main}'`."
        ));
    }
    if events.iter().any(|event| !event.runs_head()) {
        remedies.push("Do not check out the head in this job. Run the head's code in a job that holds nothing.".to_owned());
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
    remedies.push(match holds::environments(&job.definition.job, &job.any_start).last() {
        Some(name) => format!("Make the environment {} require a reviewer, and list it in `[ci] gated_environments`.", shown(name)),
        None => "Give it an `environment` that requires a reviewer, and list that in `[ci] gated_environments`.".to_owned(),
    });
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
            Hold::SelfHosted(_) => "Run it on a GitHub-hosted runner.",
        };
        if !remedies.iter().any(|it| it == remedy) {
            remedies.push(remedy.to_owned());
        }
    }
    remedies
}

pub(super) fn assumptions(Scope { policy, default_branch }: Scope) -> Vec<String> {
    let named = |patterns: &[String]| {
        let name =
            |it: &String| it.replace("@default", default_branch.unwrap_or("the default branch"));
        let mut names = Vec::from_iter(patterns.iter().map(name));
        names.sort();
        names.dedup();
        if names.is_empty() { "none".to_owned() } else { names.join(", ") }
    };
    let token = if policy.ci.default_token_writes() { "can write" } else { "can only read" };
    vec![
        format!(
            "The agent may push to the branches {}. Protected: {}.",
            named(policy.branches()),
            named(policy.protected())
        ),
        format!("The token of a job without `permissions` {token} (`[ci] default_token`)."),
        "An environment makes nobody approve a run, unless it is in `[ci] gated_environments`."
            .to_owned(),
        "Each secret is of value, unless it is in `[ci] harmless_secrets`.".to_owned(),
    ]
}
