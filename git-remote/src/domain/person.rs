//! Auditors, reviewers, admins and launchers: what is stored about them, and what it entitles them to.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    Kind, PersonName, RepoName, RepoPatterns, Result, Time, audit::Actor, mission::Mission, text,
};

const MAX_IDENTITY_PART: usize = 255;

/// An auditor reads everything and changes nothing. A reviewer decides pushes. An admin may do all that either may.
/// A launcher creates missions from templates, and sees only those missions.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    ToSchema,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub(crate) enum Role {
    Auditor,
    Reviewer,
    Admin,
    /// Only an admin gives it, and it is never compared with a provider's role.
    Launcher,
}

impl Role {
    /// The role's name in a sentence, such as "an admin".
    pub fn with_article(self) -> String {
        format!("{} {self}", if matches!(self, Self::Auditor | Self::Admin) { "an" } else { "a" })
    }
}

/// Someone who has proved who they are, and is not disabled.
#[derive(Clone, Debug)]
pub(crate) struct Person {
    pub name: PersonName,
    pub role: Role,
    pub groups: Vec<String>,
    /// `None`: every repository. A launcher has the empty set, so that it sees nothing for being in a repository.
    pub repositories: Option<RepoPatterns>,
    /// The API request that they are making, if it carries an `Idempotency-Key`.
    pub request: Option<super::idempotency::KeyedRequest>,
}

/// The pushes that someone may see. Every list, count and search of pushes is limited by it.
#[derive(Clone, Copy)]
pub(crate) enum Sight<'a> {
    Everything,
    Repositories(&'a RepoPatterns),
    /// Those of the missions that this person created.
    MissionsOf(&'a PersonName),
}

impl Person {
    /// A workload acts as a launcher that has no account.
    pub fn workload(name: PersonName) -> Self {
        let repositories = Some(RepoPatterns::NONE);
        Self { name, role: Role::Launcher, groups: Vec::new(), repositories, request: None }
    }

    pub fn actor(&self) -> Actor<'_> {
        Actor::Person(&self.name)
    }

    pub fn require_admin(&self) -> Result<()> {
        self.require(&[Role::Admin], "Only an admin may do this. Ask one to.")
    }

    /// For reading missions, people and the audit log, which admins may do too.
    pub fn require_auditor(&self) -> Result<()> {
        let why = "Only an admin or an auditor may see this. Ask one.";
        self.require(&[Role::Auditor, Role::Admin], why)
    }

    /// For votes and waivers, which admins may give too.
    pub fn require_reviewer(&self) -> Result<()> {
        let why = match self.role {
            Role::Launcher => {
                "You are a launcher, who starts missions and decides no push. Ask a reviewer."
            }
            _ => "You are an auditor, who may read but not decide. Ask a reviewer.",
        };
        self.require(&[Role::Reviewer, Role::Admin], why)
    }

    /// For creating a mission from a template, and finishing or stopping one, which admins may do too.
    pub fn require_launcher(&self) -> Result<()> {
        self.require(
            &[Role::Launcher, Role::Admin],
            "Only an admin or a launcher may do this. Ask one to.",
        )
    }

    /// For reading missions, keys and templates. Gives the creator to whose missions the person is limited, if any.
    pub fn require_mission_reader(&self) -> Result<Option<&PersonName>> {
        match self.sight() {
            Sight::MissionsOf(creator) => Ok(Some(creator)),
            _ => self.require_auditor().map(|()| None),
        }
    }

    pub fn is_launcher(&self) -> bool {
        self.role == Role::Launcher
    }

    pub fn sight(&self) -> Sight<'_> {
        match &self.repositories {
            _ if self.is_launcher() => Sight::MissionsOf(&self.name),
            Some(patterns) => Sight::Repositories(patterns),
            None => Sight::Everything,
        }
    }

    fn require(&self, roles: &[Role], why_not: &str) -> Result<()> {
        if roles.contains(&self.role) { Ok(()) } else { Err(Kind::Forbidden.error(why_not)) }
    }

    /// Whether the mission is within what the role reaches: a launcher reaches only those that it created.
    pub fn reaches(&self, mission: &Mission) -> bool {
        !self.is_launcher() || mission.created_by.eq_ignore_ascii_case(&self.name)
    }

    /// Whether the person sees all pushes and waivers of the repository.
    pub fn may_see(&self, repository: &RepoName) -> bool {
        self.repositories.as_ref().is_none_or(|patterns| patterns.cover(repository))
    }

    /// Whether a rule's `reviewers` entry means this person, by name or by group.
    pub fn is_named_by(&self, reviewer: &str) -> bool {
        self.name.eq_ignore_ascii_case(reviewer)
            || self.groups.iter().any(|group| group.eq_ignore_ascii_case(reviewer))
    }
}

#[derive(Clone)]
pub(crate) struct Account {
    pub name: PersonName,
    /// The role that an admin gave.
    pub role: Option<Role>,
    /// The groups that an admin gave.
    pub groups: Vec<String>,
    pub repositories: Option<RepoPatterns>,
    pub slack_id: Option<String>,
    pub identity: Option<Identity>,
    pub provider_grant: Option<ProviderGrant>,
    pub created_at: Time,
    pub disabled_at: Option<Time>,
    /// When the person was last disabled. Enabling them does not clear it.
    pub last_disabled_at: Option<Time>,
}

/// What a provider's groups gave at the latest sign-in.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Vouched)]
pub(crate) struct ProviderGrant {
    pub role: Option<Role>,
    pub groups: Vec<String>,
    /// It lapses then, unless the person signs in again.
    pub until: Time,
}

/// Who someone is at a sign-in provider. Unlike a login or an e-mail address, it never changes hands.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Identity {
    /// The OpenID Connect issuer, or GitHub's address.
    pub issuer: String,
    /// The ID token's `sub`, or the GitHub account's number.
    pub subject: String,
}

impl Identity {
    /// Checks both parts, and writes the issuer in the one form that is stored.
    pub fn new(issuer: &str, subject: &str) -> Result<Self> {
        let is_valid = |part: &str| {
            (1..=MAX_IDENTITY_PART).contains(&part.len()) && !part.contains(text::is_deceptive)
        };
        let url =
            url::Url::parse(issuer).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        match url {
            Some(url) if is_valid(url.as_str()) && is_valid(subject) => Ok(Self {
                issuer: url.as_str().trim_end_matches('/').to_owned(),
                subject: subject.to_owned(),
            }),
            _ => Err(Kind::Invalid.error(format!(
                "An issuer is an https:// address, and a subject is the provider's id for the person. \
                 Each has 1 to {MAX_IDENTITY_PART} visible characters."
            ))),
        }
    }
}

impl Account {
    pub fn new(name: PersonName, role: Option<Role>, created_at: Time) -> Self {
        Self {
            name,
            role,
            groups: Vec::new(),
            repositories: None,
            slack_id: None,
            identity: None,
            provider_grant: None,
            created_at,
            disabled_at: None,
            last_disabled_at: None,
        }
    }

    pub fn first_admin() -> Self {
        Self::new(PersonName::first_admin(), Some(Role::Admin), Time::from_millis(0))
    }

    pub fn is_first_admin(&self) -> bool {
        self.name == PersonName::first_admin()
    }

    /// Also drops the role and groups that the former identity's provider gave.
    pub fn set_identity(&mut self, identity: Option<Identity>) {
        (self.identity, self.provider_grant) = (identity, None);
    }

    fn grant(&self, now: Time) -> Option<&ProviderGrant> {
        self.provider_grant.as_ref().filter(|grant| now < grant.until)
    }

    pub fn has_provided_groups(&self, now: Time) -> bool {
        self.grant(now).is_some_and(|grant| !grant.groups.is_empty())
    }

    pub fn provided_role(&self, now: Time) -> Option<Role> {
        self.grant(now)?.role
    }

    /// The role that applies while the person is not disabled: the higher of the given and the provided one,
    /// except that no provider can give more to someone whom an admin has made an auditor or a launcher.
    pub fn combined_role(&self, now: Time) -> Option<Role> {
        match self.role {
            Some(Role::Auditor | Role::Launcher) => self.role,
            given => given.max(self.provided_role(now)),
        }
    }

    /// The limit on repositories, unless the role has none. An admin could lift a limit on themselves, and an
    /// auditor's export of the audit log covers every repository. A launcher is limited by its templates.
    pub fn limit(&self, now: Time) -> Option<&RepoPatterns> {
        let applies = self.combined_role(now).is_none_or(|role| role == Role::Reviewer);
        self.repositories.as_ref().filter(|_| applies)
    }

    /// `None` for someone who is disabled, or has no role.
    pub fn person(&self, now: Time) -> Option<Person> {
        let role = self.combined_role(now)?;
        let granted_groups = self.grant(now).into_iter().flat_map(|grant| &grant.groups);
        self.disabled_at.is_none().then(|| Person {
            name: self.name.clone(),
            role,
            groups: self.groups.iter().chain(granted_groups).cloned().collect(),
            repositories: match role {
                Role::Launcher => Some(RepoPatterns::NONE),
                _ => self.limit(now).cloned(),
            },
            request: None,
        })
    }

    /// Whether a vote or waiver that the person gave at `given_at` is void.
    ///
    /// Disabling is the answer to a leaked token, so it voids them for good.
    pub fn has_voided(&self, given_at: Time) -> bool {
        self.last_disabled_at.is_some_and(|disabled_at| given_at <= disabled_at)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum CredentialKind {
    /// An API token.
    Token,
    /// A one-time sign-in link.
    Link,
    Session,
}

/// A secret by which a person proves who they are. Only its digest is stored.
pub(crate) struct Credential {
    pub id: String,
    pub kind: CredentialKind,
    pub person: PersonName,
    pub digest: String,
    pub created_at: Time,
    pub expires_at: Option<Time>,
}

impl Credential {
    pub fn is_live(&self, now: Time) -> bool {
        self.expires_at.is_none_or(|end| now < end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_identity_is_a_web_address_and_a_visible_subject() {
        assert_eq!(
            Identity::new("https://ID.example.com/", "1").unwrap().issuer,
            "https://id.example.com"
        );
        let long = format!("https://a/{}", "b".repeat(MAX_IDENTITY_PART));
        for (issuer, subject) in
            [("ftp://a", "1"), ("https://a", ""), ("https://a", "\u{202e}"), (&long, "1")]
        {
            assert!(Identity::new(issuer, subject).is_err(), "{issuer} {subject}");
        }
    }

    #[test]
    fn a_providers_role_goes_with_its_identity_and_an_admin_has_no_limit() {
        let (now, until) = (Time::from_millis(0), Time::from_millis(1));
        let mut account = Account::new("r1".parse().unwrap(), Some(Role::Reviewer), now);
        account.repositories = RepoPatterns::parse(&["a/b".to_owned()]).ok();
        account.provider_grant =
            Some(ProviderGrant { role: Some(Role::Admin), groups: Vec::new(), until });
        let sees_all =
            |account: &Account| account.person(now).unwrap().may_see(&"c/d".parse().unwrap());
        assert!(
            sees_all(&account)
                && !account.is_first_admin()
                && Account::first_admin().is_first_admin()
        );
        account.set_identity(None);
        assert!(!sees_all(&account));
    }

    #[test]
    fn a_launcher_sees_no_repository_and_has_no_other_role() {
        let now = Time::from_millis(0);
        let account = Account::new("runner".parse().unwrap(), Some(Role::Launcher), now);
        let (launcher, repository) = (account.person(now).unwrap(), "a/b".parse().unwrap());
        assert!(!launcher.may_see(&repository) && account.voter(now, &repository, now).is_none());
        let others =
            [launcher.require_admin(), launcher.require_auditor(), launcher.require_reviewer()];
        assert!(others.iter().all(Result::is_err));
        assert_eq!(launcher.require_mission_reader().unwrap(), Some(&launcher.name));
    }

    #[test]
    fn the_higher_role_applies_except_to_someone_who_was_made_an_auditor_or_a_launcher() {
        use Role::{Admin, Auditor, Launcher, Reviewer};
        let (now, until) = (Time::from_millis(0), Time::from_millis(1));
        for (given, provided, expected) in [
            (None, Auditor, Auditor),
            (Some(Reviewer), Auditor, Reviewer),
            (Some(Reviewer), Admin, Admin),
            (Some(Admin), Auditor, Admin),
            (Some(Auditor), Reviewer, Auditor),
            (Some(Auditor), Admin, Auditor),
            (Some(Launcher), Auditor, Launcher),
            (Some(Launcher), Reviewer, Launcher),
            (Some(Launcher), Admin, Launcher),
        ] {
            let mut account = Account::new("r1".parse().unwrap(), given, now);
            account.provider_grant =
                Some(ProviderGrant { role: Some(provided), groups: Vec::new(), until });
            assert_eq!(account.combined_role(now), Some(expected), "{given:?} {provided}");
            assert_eq!(account.combined_role(until), given);
        }
    }
}
