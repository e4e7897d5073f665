//! What is left for the operator to do after a restore.

use serde::Serialize;

use crate::{
    domain::{push::Push, text},
    server::backup::{AuditKey, KeyState, Restored},
};

/// Of held pushes, and of landing ones, so many are named. `push list` has the rest.
const MAX_NAMED: usize = 20;

#[derive(Serialize)]
pub(super) struct Step {
    pub text: String,
    /// Words in capitals are to be filled in.
    pub commands: Vec<String>,
}

/// The steps in their order. `program` is the shell words that run `vaubaan` with the restore's settings.
pub(super) fn after(restored: &Restored, program: &str) -> Vec<Step> {
    let step = |text: &str, arguments: &[&str]| Step {
        text: text.to_owned(),
        commands: arguments.iter().map(|words| format!("{program} {words}")).collect(),
    };
    let start = match restored.has_admin_token {
        true => "Start the gateway, and leave it running.",
        false => {
            "Start the gateway, and leave it running. A backup holds no settings and no admin token: it makes a new \
             admin-token in the data folder, and the earlier one no longer works."
        }
    };
    let mut steps = Vec::from_iter(keep_audit_key(&restored.audit_key));
    steps.push(step(start, &["serve"]));
    steps.extend(held(&restored.contents.held, program));
    steps.extend(landing(&restored.contents.landing, program));
    steps.extend([
        step(
            "Keys revoked and missions stopped since the backup work again, under the policies that they had then. End them anew.",
            &["key list", "key revoke ID", "mission list --state active", "mission stop NAME"],
        ),
        step(
            "People disabled since the backup are back, as are earlier roles, revoked tokens and ended sessions. End them anew.",
            &["user list", "user disable NAME", "user token list NAME", "user token revoke NAME ID"],
        ),
        step(
            "Waivers revoked since the backup count again. Revoke them anew.",
            &["waiver list", "waiver revoke ID"],
        ),
        step(
            "Missions, keys, people and tokens made since the backup are unknown, and the audit log has nothing of that time. Make them anew.",
            &[],
        ),
    ]);
    if restored.contents.was_watching {
        steps.push(step(
            "Bypasses since the backup are forgotten, leaked credentials too, and their commits now count as reviewed. \
             The watcher starts afresh. Check the watched branches against Slack's or the webhook's reports, or \
             each repository's Activity page.",
            &[],
        ));
    }
    if restored.contents.paused {
        steps
            .push(step("Pushes are paused. When all the above is done, resume them.", &["resume"]));
    }
    steps.extend(verify_with_both_keys(restored, program));
    steps
}

fn keep_audit_key(key: &AuditKey) -> Option<Step> {
    let text = match key.state {
        KeyState::Kept => return None,
        KeyState::Missing => {
            "The audit key is not in a backup, and not in this data folder, so the gateway would make a new audit key \
             when it starts. To keep the old one, first copy its file, or set VAUBAAN_AUDIT_KEY_FILE."
        }
        KeyState::Other => {
            "The audit key here did not sign the restored log, so it is a new audit key to those who verify exports. \
             To keep the old one, first copy its file, and unset VAUBAAN_AUDIT_KEY or VAUBAAN_AUDIT_KEY_FILE."
        }
    };
    let path = text::shell_word(&key.file.to_string_lossy());
    Some(Step {
        text: text.to_owned(),
        commands: vec![format!("cp OLD_DATA_DIR/audit-key {path}")],
    })
}

fn verify_with_both_keys(restored: &Restored, program: &str) -> Option<Step> {
    let signers = restored.contents.signers.iter();
    let earlier = String::from_iter(signers.map(|signer| format!(" --key {signer}")));
    (restored.audit_key.state != KeyState::Kept).then(|| Step {
        text: "With a new audit key, an export verifies only with the old public key and the new one. Give both to \
            whoever verifies exports."
            .to_owned(),
        commands: vec![
            format!("{program} audit export > audit.jsonl"),
            format!("{program} audit verify audit.jsonl{earlier} --key \"$({program} audit key)\""),
        ],
    })
}

fn held(pushes: &[Push], program: &str) -> Option<Step> {
    let reject =
        |push: &Push| format!("push reject {} --reason 'Rejected before the restore.'", push.id);
    (!pushes.is_empty()).then(|| Step {
        text: format!(
            "Held again: {}. A push that was rejected, cancelled or approved since the backup comes back as held, \
             and can be approved. Ask the reviewers, and reject anew each that was rejected.",
            pushes.len()
        ),
        commands: for_each(pushes, "held", program, |push| Some(reject(push))),
    })
}

fn landing(pushes: &[Push], program: &str) -> Option<Step> {
    // A request that was sent cannot be cancelled, but no further one is sent for a revoked key.
    let stop = |push: &Push| match push.state.is_waiting() {
        true => Some(format!("push cancel {}", push.id)),
        false => push.request().map(|request| format!("key revoke {}", request.key)),
    };
    (!pushes.is_empty()).then(|| Step {
        text: format!(
            "Landing again: {}. Such a push lands if its refs are where they were, even if it was cancelled or \
             undone since the backup, so pushes have been paused. Stop each that must not land.",
            pushes.len()
        ),
        commands: for_each(pushes, "landing", program, stop),
    })
}

/// The command that lists the pushes in `state`, then one for each push, with a comment that says which it is.
fn for_each(
    pushes: &[Push],
    state: &str,
    program: &str,
    arguments: impl Fn(&Push) -> Option<String>,
) -> Vec<String> {
    let command = |push: &Push| {
        let Push { id, mission, repository, .. } = push;
        Some(format!("{program} {}  # {id} of {mission} to {repository}", arguments(push)?))
    };
    let list = format!("{program} push list --state {state}");
    [list].into_iter().chain(pushes.iter().take(MAX_NAMED).filter_map(command)).collect()
}
