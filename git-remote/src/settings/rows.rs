//! Every setting, in the order of the reference.

use super::Setting;

/// Declares a constant for each setting, and one that lists them all.
macro_rules! settings {
    ($(#[$doc:meta])* $list:ident: $($name:ident = $setting:expr;)*) => {
        $(pub(crate) const $name: Setting = $setting;)*
        $(#[$doc])*
        pub(crate) const $list: &[Setting] = &[$($name),*];
    };
}

settings! {
    /// Settings that every command takes.
    COMMON:
    CONFIG = Setting::new("config",
        "The settings file. Default: vaubaan.toml in the working folder, else in the data folder.");
    DATA_DIR = Setting::new("data_dir",
        "Holds the database, the admin token and the GitHub App. Default: vaubaan in the platform's data folder.");
    URL = Setting::new("url", "The gateway that commands talk to. Default: the gateway of the local data folder.");
    TOKEN = Setting::new("token",
        "Your API token, for commands. Default: the admin token of the local data folder.").secret();
    EXTRA_ROOTS = Setting::new("extra_roots",
        "A PEM file of certificate authorities, or of self-signed certificates, to trust besides the system's.");
}

settings! {
    /// Settings of the commands that open the database or talk to the forge.
    OF_SERVER:
    LISTEN = Setting::new("listen", "The address and port to serve on.").default("127.0.0.1:8417");
    PUBLIC_URL = Setting::new("public_url",
        "The address by which agents and people reach the gateway. Default: the listener's.");
    DATABASE_URL = Setting::new("database_url",
        "A postgres:// or sqlite:// URL. Default: SQLite in the data folder.").secret();
    ADMIN_TOKEN = Setting::new("admin_token",
        "The first admin's API token. Default: generated into the data folder.").secret();
    FORGE = Setting::new("forge",
        "The kind of host that keeps the repositories: github, gitea, forgejo, or git for one with no API. \
     The settings named github serve all of them.").default("github");
    GITHUB_URL = Setting::new("github_url", "The forge's address. Only GitHub has a default.").default("https://github.com");
    GITHUB_API_URL = Setting::new("github_api_url", "The forge's REST API. Default: follows from VAUBAAN_GITHUB_URL.");
    GITHUB_TOKEN = Setting::new("github_token",
        "A token that may write the repositories' contents and workflows.").secret();
    GITHUB_APP_ID = Setting::new("github_app_id", "A GitHub App's id, instead of a token.");
    GITHUB_APP_KEY = Setting::new("github_app_key", "The App's private key, in PEM.").secret();
    GITHUB_PATIENCE = Setting::new("github_patience",
        "How long a failing call to the forge is retried while git waits.").default("30s");
    COMPARE = Setting::new("compare",
        "Whether the forge's compare API must witness a push: required, best-effort or off. \
     With off and no VAUBAAN_FORGE, the gateway uses no API at all.").default("required");
    STAGING = Setting::new("staging",
        "Whether commits go to a ref under refs/vaubaan/ before they land: on or off. \
     With off, every hold is kept at the gateway, and no push is compared.").default("on");
    COMMIT_STATUS = Setting::new("commit_status",
        "Whether each landed tip gets the commit status `vaubaan`: on or off.").default("off");
    SECRET_RULES = Setting::new("secret_rules", "A gitleaks-format file of more secret rules.");
    RESTORE_POINTS_FOR = Setting::new("restore_points_for",
        "How long the old tip of a force push or delete is kept for undo.").default("14d");
    KEEP_DETAILS_FOR = Setting::new("keep_details_for",
        "How long an ended push keeps its list of files, its commit messages and its diff, like 90d. Default: for ever.");
    WATCH_BRANCHES = Setting::new("watch_branches",
        "Globs of the branches that only the gateway should move, like agent/**. Other moves are reported.").list();
    WATCH_EVERY = Setting::new("watch_every",
        "How often the watcher looks at each repository. It runs if this or VAUBAAN_WATCH_BRANCHES is set.").default("5m");
    MAX_PACK_SIZE = Setting::new("max_pack_size", "The largest pack that a push may send.").default("2GiB");
    MAX_HELD_PACK_SIZE = Setting::new("max_held_pack_size",
        "The largest pack that the database keeps for a hold at the gateway.").default("100MiB");
    MAX_SPOOL_SIZE = Setting::new("max_spool_size",
        "Disk for the packs being received and reviewed. One mission may use half.").default("20GiB");
    MAX_REVIEWS = Setting::new("max_reviews",
        "Packs reviewed at once; others wait. One mission may use half.").default("8");
    CACHE_SIZE = Setting::new("cache_size", "Memory for commits and trees that reviews have seen.").default("64MiB");
    PACK_CACHE_SIZE = Setting::new("pack_cache_size",
        "Disk for packs that several clones of one commit share.").default("2GiB");
    TLS_CERT_FILE = Setting::new("tls_cert_file",
        "A PEM file of the listener's certificate, followed by its chain. With it, the gateway speaks HTTPS.");
    TLS_KEY = Setting::new("tls_key", "That certificate's private key, in PEM.").secret();
    MAX_CONNECTIONS = Setting::new("max_connections",
        "Connections served at once; others wait. One mission may have half.").default("2048");
    CLIENT_TIMEOUT = Setting::new("client_timeout",
        "How long a client may take over its headers, stall an upload or a download, or stay idle.").default("60s");
    LOG_LEVEL = Setting::new("log_level", "How much to log: error, warn, info or debug.").default("info");
    LOG_FORMAT = Setting::new("log_format", "The log's form: json or text.").default("json");
    AUDIT_KEY = Setting::new("audit_key",
        "The private key that signs the audit log and receipts: 64 hex digits, as from `openssl rand -hex 32`. \
     Default: generated into the data folder.").secret();
    SESSION_FOR = Setting::new("session_for", "How long a sign-in to the console lasts.").default("12h");
    GROUPS_FOR = Setting::new("groups_for",
        "How long the role and groups from a provider last for API tokens and Slack, without a new sign-in.").default("30d");
    OIDC_ISSUER = Setting::new("oidc_issuer", "An OpenID Connect provider to sign people in.");
    OIDC_CLIENT_ID = Setting::new("oidc_client_id", "The gateway's client id at that provider.");
    OIDC_CLIENT_SECRET = Setting::new("oidc_client_secret", "That client's secret.").secret();
    OIDC_SCOPES = Setting::new("oidc_scopes",
        "The scopes to ask for besides openid.").default("profile,email,groups").list();
    OIDC_GROUPS_CLAIM = Setting::new("oidc_groups_claim",
        "The claim that lists a person's groups.").default("groups");
    OIDC_ADMINS = Setting::new("oidc_admin_groups", "The provider's groups whose members are admins.").list();
    OIDC_REVIEWERS = Setting::new("oidc_reviewer_groups", "The provider's groups whose members are reviewers.").list();
    OIDC_AUDITORS = Setting::new("oidc_auditor_groups", "The provider's groups whose members are auditors.").list();
    OIDC_OTHERS = Setting::new("oidc_rule_groups",
        "Further groups of the provider that rules may name. They give no role.").list();
    GITHUB_CLIENT_ID = Setting::new("github_client_id",
        "The client id of a GitHub App or OAuth app to sign people in.");
    GITHUB_CLIENT_SECRET = Setting::new("github_client_secret", "That app's client secret.").secret();
    GITHUB_ADMINS = Setting::new("github_admin_teams", "Teams, as ORG/TEAM, whose members are admins.").list();
    GITHUB_REVIEWERS = Setting::new("github_reviewer_teams", "Teams, as ORG/TEAM, whose members are reviewers.").list();
    GITHUB_AUDITORS = Setting::new("github_auditor_teams", "Teams, as ORG/TEAM, whose members are auditors.").list();
    GITHUB_OTHERS = Setting::new("github_rule_teams", "Further teams that rules may name. They give no role.").list();
    WEBHOOK_URL = Setting::new("webhook_url", "Where to post when a push is held, is decided, lands or fails to land.").secret();
    WEBHOOK_SECRET = Setting::new("webhook_secret",
        "Signs webhooks: whsec_ and 24 to 64 random bytes in base64. To rotate it, give two, with a comma between.").secret();
    SLACK_BOT_TOKEN = Setting::new("slack_bot_token",
        "A Slack bot token (xoxb-…) with chat:write, to post held pushes.").secret();
    SLACK_CHANNEL = Setting::new("slack_channel", "The Slack channel for rules that name none of their own.");
    SLACK_SIGNING_SECRET = Setting::new("slack_signing_secret",
        "The Slack app's signing secret, to take clicks at /slack/actions.").secret();
    SLACK_APP_TOKEN = Setting::new("slack_app_token",
        "An app-level token (xapp-…) with connections:write, to take clicks by Socket Mode.").secret();
    SLACK_API_URL = Setting::new("slack_api_url", "Slack's Web API.").default("https://slack.com/api");
}
