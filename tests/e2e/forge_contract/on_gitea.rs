//! A real Gitea as a `Host`. The gateway has an account of its own, with write access.

use std::collections::BTreeMap;

use tests::*;

use super::host::{Host, Pull};

const APP: &str = "/repos/acme/app";

pub(crate) struct OnGitea {
    pub world: World,
    pub gitea: Gitea,
}

impl OnGitea {
    /// Posts below the repository's address as another account, and gives the answer.
    fn post_as(&self, login: &str, path: &str, body: Value) -> Value {
        let answer = self
            .gitea
            .api(Method::POST, &format!("{APP}{path}"))
            .header("sudo", login)
            .json(&body)
            .call();
        assert!(answer.status < 300, "{answer:?}");
        answer.json()
    }

    /// A call of the protocol that runners speak, in its JSON form.
    fn as_runner(&self, runner: &Value, method: &str, body: Value) -> Value {
        let text = |field: &str| runner[field].as_str().unwrap_or_default().to_owned();
        let call =
            post(&format!("{}/api/actions/runner.v1.RunnerService/{method}", self.gitea.url));
        let call =
            call.header("x-runner-uuid", text("uuid")).header("x-runner-token", text("token"));
        call.json(&body).call().has_status(200).json()
    }

    /// Puts the gateway's account in the team Owners, to which Gitea lists the runs of Actions.
    pub fn make_gateway_an_owner(&self) {
        let owners = &self.gitea.read("/orgs/acme/teams")[0]["id"];
        self.gitea.send(
            Method::PUT,
            &format!("/teams/{owners}/members/{}", Gitea::GATEWAY),
            json!({}),
        );
    }
}

impl Host for OnGitea {
    const NAME: &str = "Gitea";
    const WORKFLOW: &str = ".gitea/workflows/ci.yml";

    fn prepare() -> Self {
        let world = World::builder().prepare();
        Self { gitea: Gitea::behind(&world), world }
    }

    fn world(&self) -> &World {
        &self.world
    }

    fn refs(&self) -> BTreeMap<String, String> {
        self.gitea.refs()
    }

    fn git(&self, args: &[&str]) -> String {
        self.gitea.git(args)
    }

    fn person(&self) -> WorkingCopy {
        let token = self.gitea.token_of("person", &["write:repository"]);
        self.world.clone_from(&self.gitea.remote(REPOSITORY, &token), &[])
    }

    fn admin_token(&self) -> String {
        self.gitea.token.clone()
    }

    fn pulls(&self) -> Vec<Pull> {
        let pull = |it: &Value| Pull {
            head: it["head"]["label"].as_str().unwrap().into(),
            is_draft: it["draft"] == true,
            is_open: it["state"] == "open",
        };
        self.gitea
            .read(&format!("{APP}/pulls?state=all&limit=50"))
            .as_array()
            .unwrap()
            .iter()
            .rev()
            .map(pull)
            .collect()
    }

    fn statuses(&self, commit: &str) -> Vec<String> {
        let all = self.gitea.read(&format!("{APP}/statuses/{commit}"));
        let own = all.as_array().unwrap().iter().filter(|it| it["context"] == "vaubaan");
        own.map(|it| it["description"].as_str().unwrap().into()).collect()
    }

    fn review(&self, summary: &str, path: &str, comment: &str) {
        let comments = [json!({ "path": path, "new_position": 1, "body": comment })];
        self.post_as(
            "person",
            "/pulls/1/reviews",
            json!({ "event": "REQUEST_CHANGES", "body": summary, "comments": comments }),
        );
    }

    fn strangers_issue(&self, title: &str, comment: &str) -> u64 {
        self.gitea.add_account("stranger");
        self.gitea.send(Method::PATCH, APP, json!({ "private": false }));
        let number = self.post_as("stranger", "/issues", json!({ "title": title }))["number"]
            .as_u64()
            .unwrap();
        self.post_as("person", &format!("/issues/{number}/comments"), json!({ "body": comment }));
        number
    }

    /// No runner program is at hand, so this takes the job as a runner would, and reports its log and its result.
    fn fail_job(&self, branch: &str, output: &str) {
        self.make_gateway_an_owner();
        let token =
            &self.post_as(Gitea::ADMIN, "/actions/runners/registration-token", json!({}))["token"];
        let runner = json!({ "name": "runner", "token": token, "labels": ["ubuntu-latest"] });
        let runner = &self.as_runner(&Value::Null, "Register", runner)["runner"];
        let id = eventually_some("Gitea has a job for the branch", || {
            let task = self.as_runner(runner, "FetchTask", json!({}))["task"].take();
            (task["context"]["sha"].as_str() == self.tip(branch).as_deref())
                .then(|| task["id"].clone())
        });
        let now = jiff::Timestamp::now().to_string();
        let rows =
            Vec::from_iter(output.lines().map(|line| json!({ "time": now, "content": line })));
        self.as_runner(runner, "UpdateLog", json!({ "taskId": id, "rows": rows, "noMore": true }));
        self.as_runner(
            runner,
            "UpdateTask",
            json!({ "state": { "id": id, "result": "RESULT_FAILURE", "stoppedAt": now } }),
        );
    }

    fn squash_and_delete(&self, branch: &str) {
        let number = &self.post_as(
            "person",
            "/pulls",
            json!({ "head": branch, "base": "main", "title": "Merge" }),
        )["number"];
        let merge = json!({ "Do": "squash", "delete_branch_after_merge": true });
        eventually("Gitea has checked the pull request, and merges it", || {
            self.gitea
                .api(Method::POST, &format!("{APP}/pulls/{number}/merge"))
                .json(&merge)
                .call()
                .status
                == 200
        });
    }
}
