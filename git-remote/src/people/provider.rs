//! The providers that people sign in through, and what their groups mean here.

use anyhow::{Context, Result, ensure};
use github_client::{SignIn, SignInConfig};
use secrecy::SecretString;
use url::Url;

use super::{Identity, Role, oidc::Oidc};
use crate::{
    settings::{self, Setting, Values},
    token,
};

pub(super) const SESSION_FOR: Setting =
    Setting::new("session_for", "How long a sign-in to the console lasts.").default("12h");
pub(super) const GROUPS_FOR: Setting = Setting::new(
    "groups_for",
    "How long the role and groups from a provider last for API tokens and Slack, without a new sign-in.",
)
.default("30d");
const OIDC_ISSUER: Setting =
    Setting::new("oidc_issuer", "An OpenID Connect provider to sign people in.");
const OIDC_CLIENT_ID: Setting =
    Setting::new("oidc_client_id", "The gateway's client id at that provider.");
const OIDC_CLIENT_SECRET: Setting =
    Setting::new("oidc_client_secret", "That client's secret.").secret();
const OIDC_SCOPES: Setting = Setting::new("oidc_scopes", "The scopes to ask for besides openid.")
    .default("profile,email,groups");
const OIDC_GROUPS_CLAIM: Setting =
    Setting::new("oidc_groups_claim", "The claim that lists a person's groups.").default("groups");
const OIDC_ADMINS: Setting =
    Setting::new("oidc_admin_groups", "The provider's groups whose members are admins.");
const OIDC_REVIEWERS: Setting =
    Setting::new("oidc_reviewer_groups", "The provider's groups whose members are reviewers.");
const OIDC_OTHERS: Setting = Setting::new(
    "oidc_rule_groups",
    "Further groups of the provider that rules may name. They give no role.",
);
const GITHUB_CLIENT_ID: Setting = Setting::new(
    "github_client_id",
    "The client id of a GitHub App or OAuth app to sign people in.",
);
const GITHUB_CLIENT_SECRET: Setting =
    Setting::new("github_client_secret", "That app's client secret.").secret();
const GITHUB_ADMINS: Setting =
    Setting::new("github_admin_teams", "Teams, as ORG/TEAM, whose members are admins.");
const GITHUB_REVIEWERS: Setting =
    Setting::new("github_reviewer_teams", "Teams, as ORG/TEAM, whose members are reviewers.");
const GITHUB_OTHERS: Setting =
    Setting::new("github_rule_teams", "Further teams that rules may name. They give no role.");

pub(crate) const SETTINGS: &[Setting] = &[
    SESSION_FOR,
    GROUPS_FOR,
    OIDC_ISSUER,
    OIDC_CLIENT_ID,
    OIDC_CLIENT_SECRET,
    OIDC_SCOPES,
    OIDC_GROUPS_CLAIM,
    OIDC_ADMINS,
    OIDC_REVIEWERS,
    OIDC_OTHERS,
    GITHUB_CLIENT_ID,
    GITHUB_CLIENT_SECRET,
    GITHUB_ADMINS,
    GITHUB_REVIEWERS,
    GITHUB_OTHERS,
];

pub(super) struct Configured {
    /// Its name in routes.
    pub slug: &'static str,
    pub label: String,
    /// Whether a newcomer in one of its groups becomes a person here. Only one provider may do so,
    /// or someone with an account at each would have two votes.
    pub enrols: bool,
    /// The only groups that count. At many providers anyone can make a group, and name it after a rule's reviewer.
    listed: Vec<(String, Option<Role>)>,
    protocol: Protocol,
}

enum Protocol {
    Oidc(Box<Oidc>),
    Github { app: SignIn, issuer: Url },
}

/// Someone whom a provider has vouched for.
pub(super) struct Visitor {
    pub identity: Identity,
    /// What they call themselves. It proves nothing.
    pub login: String,
    pub groups: Vec<String>,
}

/// The values that tie a provider's answer to the browser that asked. All follow from that browser's secret.
pub(super) struct Attempt {
    pub redirect_uri: String,
    pub state: String,
    pub nonce: String,
    pub verifier: String,
}

impl Configured {
    pub fn attempt(&self, gateway_url: &str, secret: &str) -> Attempt {
        let derive = |purpose| token::digest(format!("{purpose} {} {secret}", self.slug));
        Attempt {
            redirect_uri: format!("{gateway_url}/login/{}/callback", self.slug),
            state: derive("state"),
            nonce: derive("nonce"),
            verifier: derive("verifier"),
        }
    }

    pub async fn authorize_url(&self, attempt: &Attempt) -> Result<Url> {
        match &self.protocol {
            Protocol::Oidc(oidc) => oidc.authorize_url(attempt).await,
            Protocol::Github { app, .. } => {
                Ok(app.authorize_url(&attempt.redirect_uri, &attempt.state, &attempt.verifier))
            }
        }
    }

    pub async fn finish(&self, attempt: &Attempt, code: &str) -> Result<Visitor> {
        match &self.protocol {
            Protocol::Oidc(oidc) => oidc.finish(attempt, code).await,
            Protocol::Github { app, issuer } => {
                let teams: Vec<_> = self.listed.iter().map(|(team, _)| team.clone()).collect();
                let user =
                    app.finish(&attempt.redirect_uri, code, &attempt.verifier, &teams).await?;
                let identity = Identity::new(issuer.as_str(), &user.id.to_string())?;
                Ok(Visitor { identity, login: user.login, groups: user.teams })
            }
        }
    }

    /// The highest role that the visitor's groups give, and those of them that count.
    pub fn standing(&self, visitor: &Visitor) -> (Option<Role>, Vec<String>) {
        let held = || self.listed.iter().filter(|(group, _)| visitor.groups.contains(group));
        let groups: std::collections::BTreeSet<_> =
            held().map(|(group, _)| group.clone()).collect();
        (held().filter_map(|(_, role)| *role).max(), groups.into_iter().collect())
    }
}

pub(super) fn read(values: &Values) -> Result<Vec<Configured>> {
    let oidc = oidc(values)?;
    let github = github(values, oidc.is_none())?;
    Ok(oidc.into_iter().chain(github).collect())
}

fn listed(values: &Values, settings: [&Setting; 3]) -> Vec<(String, Option<Role>)> {
    let roles = settings.into_iter().zip([Some(Role::Admin), Some(Role::Reviewer), None]);
    roles
        .flat_map(|(setting, role)| {
            values.list(setting).into_iter().map(move |group| (group, role))
        })
        .collect()
}

fn client(values: &Values, id: &Setting, secret: &Setting) -> Result<(String, SecretString)> {
    let missing = || format!("{} is not set. {}", secret.variable(), secret.help);
    Ok((values.required(id)?, values.secret(secret)?.with_context(missing)?))
}

fn oidc(values: &Values) -> Result<Option<Configured>> {
    let listed = listed(values, [&OIDC_ADMINS, &OIDC_REVIEWERS, &OIDC_OTHERS]);
    let Some(issuer) = settings::web_url(values, &OIDC_ISSUER)? else {
        let is_unused = listed.is_empty() && values.optional::<String>(&OIDC_CLIENT_ID)?.is_none();
        ensure!(is_unused, "OpenID Connect is only partly set up. Set VAUBAAN_OIDC_ISSUER.");
        return Ok(None);
    };
    let (client_id, client_secret) = client(values, &OIDC_CLIENT_ID, &OIDC_CLIENT_SECRET)?;
    let label = issuer.host_str().unwrap_or_default().to_owned();
    let oidc = Oidc {
        http: settings::http_client(values)?.timeout(std::time::Duration::from_secs(10)).build()?,
        issuer,
        client_id,
        client_secret,
        scopes: values.list(&OIDC_SCOPES),
        groups_claim: values.required(&OIDC_GROUPS_CLAIM)?,
        discovered: Default::default(),
    };
    Ok(Some(Configured {
        slug: "oidc",
        label,
        enrols: true,
        listed,
        protocol: Protocol::Oidc(Box::new(oidc)),
    }))
}

fn github(values: &Values, enrols: bool) -> Result<Option<Configured>> {
    let listed = listed(values, [&GITHUB_ADMINS, &GITHUB_REVIEWERS, &GITHUB_OTHERS]);
    if listed.is_empty() && values.optional::<String>(&GITHUB_CLIENT_ID)?.is_none() {
        return Ok(None);
    }
    for (team, _) in &listed {
        ensure!(
            team.parse::<github_client::RepoName>().is_ok(),
            "{team:?} is not a GitHub team. Write ORG/TEAM, as in the team's address."
        );
    }
    let (client_id, client_secret) = client(values, &GITHUB_CLIENT_ID, &GITHUB_CLIENT_SECRET)?;
    let github_client::Config { url, api_url, extra_roots_pem, .. } = settings::github(values)?;
    let issuer = url.clone();
    let app =
        SignIn::new(SignInConfig { url, api_url, client_id, client_secret, extra_roots_pem })?;
    let protocol = Protocol::Github { app, issuer };
    Ok(Some(Configured { slug: "github", label: "GitHub".to_owned(), enrols, listed, protocol }))
}
