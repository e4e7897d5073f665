//! The providers that people sign in through, and what their groups mean here.

use anyhow::{Context, Result, ensure};
use github_client::{SignIn, SignInConfig};
use secrecy::SecretString;
use url::Url;

use super::oidc::Oidc;
use crate::{
    domain::{
        RepoName, Urls,
        person::{Identity, Role},
        token,
    },
    fronts::http,
    operations::people::{MissingGroups, ProviderUser},
    settings::{self, Setting, Values},
};

pub(crate) struct Provider {
    /// Its name in routes.
    pub slug: &'static str,
    pub label: String,
    /// Whether a newcomer in one of its groups becomes a person here. Only one provider may do so,
    /// or someone with an account at each would have two votes.
    enrols: bool,
    /// The only groups that count. At many providers anyone can make a group, and name it after a rule's reviewer.
    listed: Vec<(String, Option<Role>)>,
    protocol: Protocol,
}

enum Protocol {
    Oidc(Box<Oidc>),
    Github { app: SignIn, issuer: Url },
}

/// What a provider says of someone whom it has signed in.
pub(super) struct Claims {
    pub identity: Identity,
    /// What they call themselves. It proves nothing.
    pub login: String,
    pub groups: Result<Vec<String>, MissingGroups>,
}

/// The values that tie a provider's answer to the browser that asked. All follow from that browser's secret.
pub(super) struct Attempt {
    pub redirect_uri: String,
    pub state: String,
    pub nonce: String,
    pub verifier: String,
}

impl Provider {
    pub(super) fn attempt(&self, gateway_url: &str, secret: &str) -> Attempt {
        let derive = |purpose| token::digest(format!("{purpose} {} {secret}", self.slug));
        Attempt {
            redirect_uri: Urls::new(gateway_url).sign_in_callback(self.slug),
            state: derive("state"),
            nonce: derive("nonce"),
            verifier: derive("verifier"),
        }
    }

    pub(super) async fn authorize_url(&self, attempt: &Attempt) -> Result<Url> {
        match &self.protocol {
            Protocol::Oidc(oidc) => oidc.authorize_url(attempt).await,
            Protocol::Github { app, .. } => {
                Ok(app.authorize_url(&attempt.redirect_uri, &attempt.state, &attempt.verifier))
            }
        }
    }

    pub(super) async fn finish(&self, attempt: &Attempt, code: &str) -> Result<Claims> {
        match &self.protocol {
            Protocol::Oidc(oidc) => oidc.finish(attempt, code).await,
            Protocol::Github { app, issuer } => {
                let teams: Vec<_> = self.listed.iter().map(|(team, _)| team.clone()).collect();
                let user =
                    app.finish(&attempt.redirect_uri, code, &attempt.verifier, &teams).await?;
                let identity = Identity::new(issuer.as_str(), &user.id.to_string())?;
                Ok(Claims { identity, login: user.login, groups: Ok(user.teams) })
            }
        }
    }

    /// The user, with the highest role that their groups give and those of their groups that count.
    pub(super) fn user(&self, claims: &Claims) -> ProviderUser {
        let own = claims.groups.as_deref().unwrap_or_default();
        let held = || self.listed.iter().filter(|(group, _)| own.contains(group));
        let groups = std::collections::BTreeSet::from_iter(held().map(|(group, _)| group.clone()));
        ProviderUser {
            identity: claims.identity.clone(),
            login: claims.login.clone(),
            role: held().filter_map(|(_, role)| *role).max(),
            groups: groups.into_iter().collect(),
            missing_groups: claims
                .groups
                .as_ref()
                .err()
                .copied()
                .filter(|_| !self.listed.is_empty()),
            may_enrol: self.enrols,
        }
    }
}

pub(crate) fn read(values: &Values) -> Result<Vec<Provider>> {
    let oidc = oidc(values)?;
    let github = github(values, oidc.is_none())?;
    Ok(oidc.into_iter().chain(github).collect())
}

fn listed(values: &Values, settings: [&Setting; 4]) -> Result<Vec<(String, Option<Role>)>> {
    let roles = settings.into_iter().zip([
        Some(Role::Admin),
        Some(Role::Reviewer),
        Some(Role::Auditor),
        None,
    ]);
    let mut listed = Vec::new();
    for (setting, role) in roles {
        listed.extend(values.list(setting)?.into_iter().map(|group| (group, role)));
    }
    Ok(listed)
}

fn client(values: &Values, id: &Setting, secret: &Setting) -> Result<(String, SecretString)> {
    let missing = || format!("{} is not set. {}", secret.variable(), secret.help);
    Ok((values.required(id)?, values.secret(secret)?.with_context(missing)?))
}

fn oidc(values: &Values) -> Result<Option<Provider>> {
    let listed = listed(
        values,
        [
            &settings::OIDC_ADMINS,
            &settings::OIDC_REVIEWERS,
            &settings::OIDC_AUDITORS,
            &settings::OIDC_OTHERS,
        ],
    )?;
    let Some(issuer) = settings::web_url(values, &settings::OIDC_ISSUER)? else {
        let is_unused =
            listed.is_empty() && values.optional::<String>(&settings::OIDC_CLIENT_ID)?.is_none();
        ensure!(is_unused, "OpenID Connect is only partly set up. Set VAUBAAN_OIDC_ISSUER.");
        return Ok(None);
    };
    let (client_id, client_secret) =
        client(values, &settings::OIDC_CLIENT_ID, &settings::OIDC_CLIENT_SECRET)?;
    let label = issuer.host_str().unwrap_or_default().to_owned();
    let oidc = Oidc {
        http: http::oidc::client(values)?,
        issuer,
        client_id,
        client_secret,
        scopes: values.list(&settings::OIDC_SCOPES)?,
        groups_claim: values.required(&settings::OIDC_GROUPS_CLAIM)?,
        discovered: Default::default(),
    };
    Ok(Some(Provider {
        slug: "oidc",
        label,
        enrols: true,
        listed,
        protocol: Protocol::Oidc(Box::new(oidc)),
    }))
}

fn github(values: &Values, enrols: bool) -> Result<Option<Provider>> {
    let listed = listed(
        values,
        [
            &settings::GITHUB_ADMINS,
            &settings::GITHUB_REVIEWERS,
            &settings::GITHUB_AUDITORS,
            &settings::GITHUB_OTHERS,
        ],
    )?;
    if listed.is_empty() && values.optional::<String>(&settings::GITHUB_CLIENT_ID)?.is_none() {
        return Ok(None);
    }
    let forge = settings::forge_kind(values)?;
    ensure!(
        forge.traits().has_apps,
        "VAUBAAN_GITHUB_CLIENT_ID and the teams sign people in at GitHub, and VAUBAAN_FORGE is {}. Unset them, and \
         sign people in with VAUBAAN_OIDC_ISSUER.",
        forge.as_str()
    );
    for (team, _) in &listed {
        ensure!(
            team.parse::<RepoName>().is_ok(),
            "{team:?} is not a GitHub team. Write ORG/TEAM, as in the team's address."
        );
    }
    let (client_id, client_secret) =
        client(values, &settings::GITHUB_CLIENT_ID, &settings::GITHUB_CLIENT_SECRET)?;
    let github_client::Config { url, api_url, extra_roots_pem, .. } = settings::github(values)?;
    let issuer = url.clone();
    let app =
        SignIn::new(SignInConfig { url, api_url, client_id, client_secret, extra_roots_pem })?;
    let protocol = Protocol::Github { app, issuer };
    Ok(Some(Provider { slug: "github", label: "GitHub".to_owned(), enrols, listed, protocol }))
}
