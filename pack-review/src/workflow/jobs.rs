//! Changes to jobs: which exist, where they run, and what they may do.

use super::{
    Notes, compare_rest, compare_secrets, expressions, is_untrusted_trigger, quote, steps,
    triggers, yaml::Node,
};

/// Well above the number of permission scopes that GitHub knows. GitHub rejects a file with an
/// unknown scope.
const MAX_SCOPES: usize = 40;

pub(super) fn compare(old_root: &Node, new_root: &Node, notes: &mut Notes) {
    let empty = Node::empty();
    let (old_jobs, new_jobs) =
        (old_root.get("jobs").unwrap_or(&empty), new_root.get("jobs").unwrap_or(&empty));
    let (old_grant, new_grant) = (old_root.get("permissions"), new_root.get("permissions"));
    compare_permissions("The workflow", old_grant, new_grant, notes);
    for (name, _) in old_jobs.entries().filter(|(name, _)| new_jobs.get(name).is_none()) {
        notes.risky(format!("Removes the job {}, and whatever it checked.", quote(name)));
    }
    let is_open = |root| triggers(root).into_keys().any(is_untrusted_trigger);
    let (was_open, now_open) = (is_open(old_root), is_open(new_root));
    for (name, new) in new_jobs.entries() {
        let subject = format!("The job {}", quote(name));
        let old = old_jobs.get(name).unwrap_or_else(|| {
            notes.plain(format!("Adds the job {}.", quote(name)));
            &empty
        });
        if old.get("permissions") != new.get("permissions") {
            let (before, after) =
                (old.get("permissions").or(old_grant), new.get("permissions").or(new_grant));
            compare_permissions(&subject, before, after, notes);
        }
        if now_open && checks_out_pull_request(new) && !(was_open && checks_out_pull_request(old)) {
            notes.risky(format!("{subject} checks out a pull request's code in a run that has the repository's secrets."));
        }
        compare_job(&subject, old, new, notes);
    }
}

fn compare_job(subject: &str, old: &Node, new: &Node, notes: &mut Notes) {
    let inherits = |job: &Node| job.get("secrets").and_then(Node::text) == Some("inherit");
    if inherits(new) && !(inherits(old) && old.get("uses") == new.get("uses")) {
        notes.risky(format!("{subject} passes all secrets to the workflow that it calls."));
    }
    compare_secrets(subject, Some(old), Some(new), notes);
    compare_runners(subject, old, new, notes);
    steps::compare(subject, old, new, notes);
    compare_rest(subject, old, new, &["name", "permissions", "runs-on", "steps", "uses"], notes);
}

fn checks_out_pull_request(job: &Node) -> bool {
    let inputs = steps::of(job).into_iter().filter_map(|step| step.get("with"));
    let mut targets = inputs
        .flat_map(|with| [with.get("ref"), with.get("repository")])
        .flatten()
        .filter_map(Node::text);
    targets.any(expressions::names_pull_request_head)
}

/// The labels that a job may run on. For `${{ matrix.KEY }}`, they are that key's values.
fn runners(job: &Node) -> Vec<&str> {
    let mut labels = Vec::new();
    for label in job.get("runs-on").map(Node::texts).unwrap_or_default() {
        let key = label
            .strip_prefix("${{")
            .and_then(|rest| rest.strip_suffix("}}")?.trim().strip_prefix("matrix."));
        let matrix = job.get("strategy").and_then(|strategy| strategy.get("matrix"));
        // The matrix is consulted only if the job has exactly one label, which keeps the work
        // linear.
        let values = key.zip(matrix).filter(|_| labels.is_empty()).map(|(key, matrix)| {
            let entries =
                matrix.get("include").map(Node::items).unwrap_or_default().iter().chain([matrix]);
            Vec::from_iter(entries.filter_map(|row| row.get(key)).flat_map(Node::texts))
        });
        labels.extend(values.filter(|values| !values.is_empty()).unwrap_or_else(|| vec![label]));
    }
    labels
}

fn compare_runners(subject: &str, old: &Node, new: &Node, notes: &mut Notes) {
    let (before, after) = (runners(old), runners(new));
    if before == after || after.is_empty() {
        return;
    }
    let is_hosted = |label: &&str| {
        label.split_once('-').is_some_and(|(system, version)| {
            matches!(system, "ubuntu" | "windows" | "macos")
                && version.split('-').all(|part| {
                    matches!(part, "latest" | "arm" | "slim" | "intel" | "large" | "xlarge")
                        || part.parse::<f32>().is_ok()
                })
        })
    };
    let labels = quote(after.join(", "));
    if after.iter().any(|label| label.eq_ignore_ascii_case("self-hosted")) {
        notes.risky(format!("{subject} runs on a self-hosted runner: {labels}."));
    } else if !notes.platform.has_hosted_runners {
        // The label may name a machine with more access than the earlier one.
        notes.add(!before.is_empty(), format!("{subject} now runs on {labels}."));
    } else if !after.iter().all(is_hosted)
        || new.get("runs-on").is_some_and(|on| on.get("group").is_some())
    {
        notes.risky(format!("{subject} runs on {labels}, which may be a self-hosted runner."));
    } else if !before.is_empty() {
        notes.plain(format!("{subject} now runs on {labels}."));
    }
}

/// What a `permissions` value grants for one scope: 0 for nothing, 1 to read, 2 to write.
pub(crate) fn level(grant: &Node, scope: &str) -> u8 {
    match grant.get(scope).unwrap_or(grant).text().map(str::to_lowercase).as_deref() {
        None | Some("none" | "") => 0,
        Some("read" | "read-all") => 1,
        Some(_) => 2,
    }
}

fn compare_permissions(subject: &str, old: Option<&Node>, new: Option<&Node>, notes: &mut Notes) {
    if old == new {
        return;
    }
    if notes.platform.unlimited_token.is_some() {
        notes.plain("Forgejo, and Gitea before 1.26, ignore `permissions`: each job's token can write the repository.");
    }
    let Some(new) = new else {
        return notes.risky(format!("{subject} drops its `permissions`, and gets the repository's default, which may be write."));
    };
    let whole = new.text().map(|grant| ("", grant.to_owned()));
    let scopes =
        new.entries().take(MAX_SCOPES).map(|(scope, access)| (scope, format!("{scope}: {access}")));
    let mut widened = false;
    for (scope, grant) in whole.into_iter().chain(scopes) {
        let after = level(new, scope);
        if after > old.map_or(0, |old| level(old, scope)) {
            widened = true;
            notes.add(after == 2, format!("{subject} gets the permission {}.", quote(grant)));
        }
    }
    if !widened {
        notes.plain(format!("{subject} narrows its permissions."));
    }
}
