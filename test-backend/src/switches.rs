//! Settings that can change while the stand-in runs.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// How the stand-in behaves. The defaults match GitHub's known behaviour, with no delay and no
/// rules. "Unknown of GitHub" marks a behaviour that GitHub does not document.
///
/// Switches apply to every repository. In JSON, durations are milliseconds.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Switches {
    /// A delay before every request is handled.
    #[serde(with = "milliseconds")]
    pub delay: Duration,
    /// Close every connection without an answer.
    pub down: bool,
    /// A push fails if another to the same repository is in flight when it arrives.
    pub overlapping_pushes_fail: bool,
    /// For this long after a push, the REST API does not know the commits that the push moved refs
    /// to, and opens no pull request from or into a branch that the push created.
    #[serde(with = "milliseconds")]
    pub api_lag: Duration,
    /// Whether there is an activity API; older Enterprise Servers have none.
    pub activity_api: bool,
    /// For this long, the activity API does not list a move. Unknown of GitHub.
    #[serde(with = "milliseconds")]
    pub activity_lag: Duration,
    /// A request body that stalls for this long gets 408.
    #[serde(with = "milliseconds")]
    pub stall_limit: Duration,
    /// How long a new installation token lasts.
    #[serde(with = "milliseconds")]
    pub app_token_lifetime: Duration,
    /// For this long, a new installation token is refused.
    #[serde(with = "milliseconds")]
    pub app_token_lag: Duration,
    /// Personal tokens are fine-grained: the Checks API is closed to them, and no answer lists
    /// their scopes.
    pub fine_grained_tokens: bool,
    /// LFS refuses a `User-Agent` that starts with `git/`, as GitHub is reported to.
    pub lfs_refuses_git_user_agent: bool,
    /// A token without `workflows` cannot create a ref whose tip has a workflow that differs from
    /// the default branch's, even if no new commit changes it.
    pub new_refs_need_current_workflows: bool,
    /// How many statuses, pull requests and comments one account may post in any minute. GitHub's
    /// limit is 80. By default there is none here.
    pub max_creations_per_minute: Option<usize>,
    /// The same for any hour. GitHub's limit is 500.
    pub max_creations_per_hour: Option<usize>,

    /// Short names of branches that cannot be forced or deleted (GH006).
    pub protected_branches: Vec<String>,
    /// Short names of branches that change only by pull request (GH006).
    pub locked_branches: Vec<String>,
    /// Branches whose short name ends with one of these take only signed commits (GH013). The
    /// signatures are not verified.
    pub signed_branch_suffixes: Vec<String>,
    /// The largest file, in bytes (GH001). GitHub's limit is 100 MiB. By default there is none
    /// here, because the check reads each pack a second time.
    pub max_file_size: Option<u64>,
    /// The largest pack, in bytes.
    pub max_pack_size: u64,
    /// The most refs in one push.
    pub max_refs_per_push: Option<usize>,
    /// Strings that push protection treats as secrets (GH013).
    pub blocked_secrets: Vec<String>,
    /// Files and folders that no new commit may change, on any ref (GH013).
    pub restricted_paths: Vec<String>,
    /// Refuse pointers to LFS objects that were not uploaded (GH008).
    pub require_lfs_objects: bool,
    /// A pre-receive hook prints this and declines every push.
    pub declining_hook: Option<String>,
    /// Whether the API offers rulesets. GitHub's free plans have none on private repositories.
    pub plan_has_rulesets: bool,

    /// Whether compare knows commits that no branch or tag holds. Unknown of GitHub.
    pub compare_sees_custom_refs: bool,
    /// Whether compare takes the id of an annotated tag. Unknown of GitHub.
    pub compare_peels_tag_ids: bool,
    /// Whether a token without the `workflows` permission may push a workflow file that only a
    /// custom ref already holds. Unknown of GitHub.
    pub custom_refs_exempt_workflows: bool,
    /// Whether push protection scans pushes to custom refs. Unknown of GitHub.
    pub scans_custom_refs: bool,
    /// Whether push protection and the rule on signed commits check commits that only a custom ref
    /// held when they reach a branch. Unknown of GitHub.
    pub rescans_moved_commits: bool,
    /// Whether a workflow's `paths` filter sees commits that a custom ref held before a branch was
    /// created at them. Unknown of GitHub.
    pub paths_filters_see_moved_commits: bool,
    /// Whether `blob:none` and `tree:0` work at all.
    pub filters: bool,
    /// Whether `blob:limit`, `object:type` and `sparse:oid` work. Unknown of GitHub.
    pub other_filters: bool,
    /// Whether `atomic` is advertised.
    pub atomic: bool,
    /// Whether a push may be gzipped. Unknown of GitHub.
    pub gzipped_pushes: bool,
    /// Prefixes that cannot be pushed to. Whether GitHub has more than `refs/pull/` is unknown.
    pub hidden_refs: Vec<String>,
    /// Names of fsck checks to skip, such as `zeroPaddedFilemode`. Unknown of GitHub.
    pub relaxed_fsck_checks: Vec<String>,
    /// Whether sign-in checks PKCE; older Enterprise Servers do not.
    pub pkce: bool,
    /// What LFS transfer links start with, in place of the stand-in's own URL.
    pub lfs_transfer_url: Option<String>,
}

impl Default for Switches {
    fn default() -> Self {
        Self {
            delay: Duration::ZERO,
            down: false,
            overlapping_pushes_fail: false,
            api_lag: Duration::ZERO,
            activity_api: true,
            activity_lag: Duration::ZERO,
            stall_limit: Duration::from_secs(60),
            app_token_lifetime: Duration::from_secs(3600),
            app_token_lag: Duration::ZERO,
            fine_grained_tokens: false,
            lfs_refuses_git_user_agent: true,
            new_refs_need_current_workflows: true,
            max_creations_per_minute: None,
            max_creations_per_hour: None,
            protected_branches: Vec::new(),
            locked_branches: Vec::new(),
            signed_branch_suffixes: Vec::new(),
            max_file_size: None,
            max_pack_size: 2 << 30,
            max_refs_per_push: None,
            blocked_secrets: Vec::new(),
            restricted_paths: Vec::new(),
            require_lfs_objects: false,
            declining_hook: None,
            plan_has_rulesets: true,
            compare_sees_custom_refs: true,
            compare_peels_tag_ids: false,
            custom_refs_exempt_workflows: false,
            scans_custom_refs: true,
            rescans_moved_commits: true,
            paths_filters_see_moved_commits: true,
            filters: true,
            other_filters: false,
            atomic: true,
            gzipped_pushes: false,
            hidden_refs: vec!["refs/pull/".into()],
            relaxed_fsck_checks: Vec::new(),
            pkce: true,
            lfs_transfer_url: None,
        }
    }
}

pub(crate) mod milliseconds {
    use std::time::Duration;

    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(duration: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u64(duration.as_millis().try_into().unwrap_or(u64::MAX))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
        u32::deserialize(deserializer).map(|count| Duration::from_millis(count.into()))
    }
}
