//! What differs between GitHub Actions, Gitea Actions and Forgejo Actions. `docs/exposure.md` says
//! which of these facts were observed and which come from documentation.

/// The rules by which one system runs workflows.
#[derive(Debug)]
pub(crate) struct Platform {
    /// The names of the `github` context. In upper case, each also starts the runner's variables.
    pub contexts: &'static [&'static str],
    /// The secrets that are the job's own token.
    pub token_names: &'static [&'static str],
    /// The scopes with which a token can change code, releases or deployments, or get cloud credentials.
    pub scopes: &'static [&'static str],
    /// Set where the token can write the repository whatever `permissions` says. It is the name
    /// under which a policy's `harmless_secrets` can state that this is not so, or does no harm.
    pub unlimited_token: Option<&'static str>,
    /// The key by which a workflow or job gets an OIDC token, if `permissions` is not the way.
    pub oidc_key: Option<&'static str>,
    /// Whether an `environment` can make a person approve a run.
    pub has_environments: bool,
    /// Whether the forge has runners of its own, so that a label tells those from the owner's.
    pub has_hosted_runners: bool,
    /// Whether a pull request runs its merge with the base. Otherwise it runs its head.
    pub runs_merge: bool,
    /// Whether each thing that happens to a pull request is also a trigger, such as `pull_request_sync`.
    pub has_webhook_triggers: bool,
    /// Whether workflows start from sub-folders too, and can be called in any folder.
    pub has_nested_workflows: bool,
    /// Whether `uses` can be a URL.
    pub has_action_urls: bool,
    /// Whether the runner builds an action with `using: go` from its source.
    pub has_go_actions: bool,
}

pub(crate) const GITHUB: Platform = Platform {
    contexts: &["github"],
    token_names: &["GITHUB_TOKEN"],
    scopes: &["contents", "packages", "id-token", "actions", "deployments", "pages"],
    unlimited_token: None,
    oidc_key: None,
    has_environments: true,
    has_hosted_runners: true,
    runs_merge: true,
    has_webhook_triggers: false,
    has_nested_workflows: false,
    has_action_urls: false,
    has_go_actions: false,
};

/// For the folders that either Gitea or Forgejo may run. `FORGEJO_TOKEN` is an ordinary secret at Gitea.
pub(crate) const GITEA: Platform = Platform {
    contexts: &["github", "gitea", "forgejo", "forge"],
    token_names: &["GITHUB_TOKEN", "GITEA_TOKEN"],
    scopes: &["contents", "code", "releases", "packages", "actions"],
    unlimited_token: Some("GITEA_TOKEN"),
    oidc_key: Some("enable-openid-connect"),
    has_environments: false,
    has_hosted_runners: false,
    runs_merge: false,
    has_webhook_triggers: true,
    has_nested_workflows: true,
    has_action_urls: true,
    has_go_actions: true,
};

/// For the folder that only Forgejo runs.
pub(crate) const FORGEJO: Platform =
    Platform { token_names: &["GITHUB_TOKEN", "GITEA_TOKEN", "FORGEJO_TOKEN"], ..GITEA };

impl Platform {
    /// The names of one of the runner's variables, such as `GITHUB_ENV` for `ENV`.
    pub fn variables(&self, suffix: &str) -> impl Iterator<Item = String> {
        self.contexts.iter().map(move |context| format!("{}_{suffix}", context.to_uppercase()))
    }

    /// An expression, with `github` in place of that context's other names.
    pub fn with_github_context(&self, expression: &str) -> String {
        let is_in_name = |it: char| it.is_ascii_alphanumeric() || matches!(it, '_' | '-' | '.');
        let mut renamed = String::new();
        for part in expression.split_inclusive(|it| !is_in_name(it)) {
            let end = part.find(|it| it == '.' || !is_in_name(it)).unwrap_or(part.len());
            let (first, rest) = part.split_at(end);
            let is_context = self.contexts.iter().any(|it| it.eq_ignore_ascii_case(first));
            renamed.extend([if is_context { "github" } else { first }, rest]);
        }
        renamed
    }

    /// An action's name without the scheme and host of its URL.
    pub fn without_host<'a>(&self, action: &'a str) -> &'a str {
        let url = action.strip_prefix("https://").or(action.strip_prefix("http://"));
        let path = url.filter(|_| self.has_action_urls).and_then(|it| it.split_once('/'));
        path.map_or(action, |(_, path)| path)
    }
}
