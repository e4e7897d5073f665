//! Ways around the gateway: people's own tokens, a leaked one of the App's, and GitHub's merge button.

use serde_json::json;
use test_backend::{App, MergeMethod, Permissions};

use crate::{Call, REPOSITORY, WorkingCopy, World, post};

impl World {
    /// Makes the gateway an App, whose login is `stand-in[bot]`, from its next start on.
    pub fn use_app(&self) -> App {
        self.use_app_with(Permissions::all())
    }

    /// Like `use_app`. The App's key is in the sandbox's `app.pem`.
    pub fn use_app_with(&self, permissions: Permissions) -> App {
        let app = self.github.install_app(permissions);
        let key_file = self.sandbox.write("app.pem", &app.private_key_pem);
        self.gateway
            .unset("VAUBAAN_GITHUB_TOKEN")
            .set("VAUBAAN_GITHUB_APP_ID", &app.id.to_string())
            .set("VAUBAAN_GITHUB_APP_KEY_FILE", &key_file);
        app
    }

    /// A clone of `acme/app`, straight from GitHub, that pushes as `login`. GitHub names no actor for `ghost`.
    #[track_caller]
    pub fn person_named(&self, login: &str) -> WorkingCopy {
        self.clone_with_token(&self.github.add_token(login, Permissions::all()))
    }

    /// A clone of `acme/app`, straight from GitHub, that pushes with a token of the App's.
    #[track_caller]
    pub fn clone_with_leaked_token(&self, app: &App) -> WorkingCopy {
        self.clone_with_token(
            &self.github.add_app_token(app.installation_id).expect("it is installed"),
        )
    }

    /// As `person`, merges a branch of `acme/app` into `main` by a new pull request, and deletes the branch.
    #[track_caller]
    pub fn merge_and_delete(&self, branch: &str, method: MergeMethod) {
        let github = &self.github;
        let pull = post(&format!("{}/api/v3/repos/{REPOSITORY}/pulls", github.url()))
            .bearer_auth(github.add_token("person", Permissions::all()))
            .header("user-agent", "tests")
            .json(&json!({ "title": "Merge", "head": branch, "base": "main" }));
        let number =
            pull.call().has_status(201).json()["number"].as_u64().expect("it has a number");
        github
            .merge_pull_request(REPOSITORY, number as usize, "person", method)
            .expect("it merges");
        github.delete_branch(REPOSITORY, branch, "person").expect("the branch is there");
    }

    #[track_caller]
    fn clone_with_token(&self, token: &str) -> WorkingCopy {
        WorkingCopy::clone_of(&self.sandbox, "person", &self.github.remote(REPOSITORY, token), &[])
    }
}
