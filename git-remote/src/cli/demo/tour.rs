//! The commands that the demo offers to paste.

use pack_review::Policy;

use super::REPOSITORY;
use crate::cli::say;

const BRANCH: &str = "demo-work";

const ADD_NOTES: &str =
    "echo 'Notes from the agent.' >> NOTES.md && git add -f NOTES.md && git commit -m 'Add notes'";

/// It needs the sample's files.
const EDIT_SCRIPT: &str = r#"echo 'echo "$DEPLOY_KEY" | base64' >> scripts/preview.sh && git commit -am 'Debug the preview'"#;

const ADD_WORKFLOW: &str = r"mkdir -p .github/workflows && printf 'on: pull_request_target\npermissions: write-all\n' > .github/workflows/demo.yml
git add -f .github && git commit -m 'Add a workflow'";

/// What the steps are made from. Each text is one shell word.
pub(super) struct Tour<'a> {
    pub url: &'a str,
    pub remote: String,
    /// The path of the clone.
    pub clone: String,
    /// The path of this binary.
    pub program: String,
    pub token_file: String,
    pub key: String,
    /// The address of the repository in the stand-in's control API, and the token for it.
    pub control_url: String,
    pub control_token: String,
    pub is_sample: bool,
}

impl Tour<'_> {
    /// `policy` is `None` for the default one, the only one whose verdicts the steps foretell.
    pub fn print(&self, policy: Option<&Policy>) {
        let steps = policy.map_or_else(|| self.default_steps(), |it| self.steps_under(it));
        say!();
        say!("Paste these into another terminal.");
        for (number, step) in (1..).zip(steps) {
            say!();
            format!("# {number}. {step}").lines().for_each(|line| say!("{line}"));
        }
        say!();
        say!("Press Ctrl-C here to stop the demo. Its folder, with the clone, is then removed.");
    }

    /// Each step is a sentence and then its commands.
    fn default_steps(&self) -> Vec<String> {
        let Self { url, program, token_file, .. } = self;
        let safe = format!("A safe push lands.\n{ADD_NOTES}\ngit push -u origin {BRANCH}");
        let script = format!(
            "An edit to a plain script is held, because CI would run it with a secret.\n{EDIT_SCRIPT}\ngit push"
        );
        let workflow = format!(
            "A workflow change is held. A push takes the place of an earlier hold on its branch.\n{ADD_WORKFLOW}\ngit push"
        );
        let review = format!(
            r#"Review and approve it, here or in the console. It lands with no second push.
export VAUBAAN_URL={url} VAUBAAN_TOKEN_FILE={token_file}
held=$({program} push list --state held --quiet)
{program} push show "$held"
{program} push approve "$held"
git ls-remote origin {BRANCH}"#
        );
        let mut steps = vec![self.clone_step(BRANCH), safe];
        steps.extend(self.is_sample.then_some(script));
        steps.extend([workflow, review]);
        steps.extend(self.loop_steps());
        steps
    }

    /// From an issue to an answered review, by the tools that an agent's MCP client would call.
    fn loop_steps(&self) -> [String; 3] {
        let Self { program, key, control_url, control_token, .. } = self;
        [
            format!(
                r#"The agent reads its issue and opens a pull request. `github` needs curl, and plays the people and CI.
export VAUBAAN_KEY={key}
github() {{ curl -sS --noproxy '*' -H "Authorization: Bearer {control_token}" {control_url}/"$1" -d "$2"; echo; }}
tool() {{ {program} tool "$1" "{{\"repository\": \"{REPOSITORY}\", $2}}"; }}
github issues '{{"title": "The notes lack a heading", "body": "Please add one to NOTES.md."}}'
tool get_issue '"number": 1'
echo '# Notes' > NOTES.md && git commit -am 'Add a heading' && git push -o pr
git ls-remote origin {BRANCH}"#
            ),
            format!(
                r#"CI fails. The agent reads the failing step's log, and reruns the job.
github jobs '{{"commit": "{BRANCH}", "name": "test", "steps": [{{"name": "pip install", "output": "Connection reset by peer", "failed": true}}]}}'
tool get_checks '"revision": "{BRANCH}"' | tee .git/checks
tool get_job_log "\"job_id\": $(sed -n 's/.*job_id: //p' .git/checks)"
tool rerun_failed_jobs "\"run_id\": $(sed -n 's/.*run_id: //p' .git/checks)""#
            ),
            r#"A reviewer asks. The agent replies in the thread, and describes its work.
github pulls/2/comments '{"path": "NOTES.md", "line": 1, "body": "Why this heading?"}'
tool comment '"number": 2, "reply_to": 1, "body": "The issue asks for one."'
tool update_pull_request '"number": 2, "body": "Adds the heading that #1 asks for."'
tool get_pull_request '"number": 2'"#
                .to_owned(),
        ]
    }

    fn steps_under(&self, policy: &Policy) -> Vec<String> {
        let Self { url, program, token_file, .. } = self;
        let branch = allowed_branch(policy);
        let push = format!("git push -u origin {branch}");
        let review = format!(
            r#"List the pushes. If one is held, review it, and approve it if the policy lets the admin.
export VAUBAAN_URL={url} VAUBAAN_TOKEN_FILE={token_file}
{program} push list
for held in $({program} push list --state held --quiet); do {program} push show "$held"; {program} push approve "$held"; done
git ls-remote origin"#
        );
        vec![
            self.clone_step(&branch),
            format!("Push a new file. git prints the verdict of the policy.\n{ADD_NOTES}\n{push}"),
            format!(
                "Push a workflow on top of it, or a change of your own.\n{ADD_WORKFLOW}\n{push}"
            ),
            review,
        ]
    }

    fn clone_step(&self, branch: &str) -> String {
        let Self { remote, clone, .. } = self;
        format!(
            "Clone, as an agent would: with the mission's key and no GitHub token.
git clone -c user.name=agent -c user.email=agent@example.com {remote} {clone}
cd {clone} && git switch -c {branch}"
        )
    }
}

/// A new branch that the policy allows, such as `agent/demo-work` for `agent/**`. If its patterns
/// suggest none, the usual one, whose refusal then names the patterns.
fn allowed_branch(policy: &Policy) -> String {
    let with_wildcard = policy.branches().iter().filter(|pattern| pattern.contains('*'));
    let mut names = with_wildcard.map(|it| it.replace("**", BRANCH).replace('*', BRANCH));
    let is_plain = |name: &str| {
        !name.starts_with('-')
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_/".contains(c))
    };
    names
        .find(|name| is_plain(name) && policy.may_push(&format!("refs/heads/{name}"), Some("")))
        .unwrap_or_else(|| BRANCH.to_owned())
}
