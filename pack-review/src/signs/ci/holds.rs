//! What a job holds that is of value: secrets, a token that can write, or a self-hosted runner.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::LazyLock,
};

use regex::Regex;

use super::{
    context::{Context, entries},
    text::{is_known, shown},
    value::Value,
};
use crate::{
    Policy,
    text::regex,
    workflow::{expressions, jobs::level, platform::Platform, yaml::Node},
};

const WRITE: u8 = 2;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Hold {
    Secret(String),
    /// With the words by which the workflow asks for them.
    AllSecrets(&'static str),
    Write(&'static str),
    WriteAll,
    /// A token that `permissions` does not limit, with its name among the secrets.
    UnlimitedToken(&'static str),
    /// With the key that asks for it.
    OidcToken(&'static str),
    /// With its label.
    SelfHosted(String),
}

pub(super) type Holds = BTreeSet<Hold>;

impl Hold {
    /// Whether a job with `others` has this already.
    pub fn is_within(&self, others: &Holds) -> bool {
        let has_all_secrets = || others.iter().any(|it| matches!(it, Self::AllSecrets(_)));
        others.contains(self)
            || match self {
                Self::Secret(_) | Self::AllSecrets(_) => has_all_secrets(),
                Self::Write(_) => others.contains(&Self::WriteAll),
                _ => false,
            }
    }
}

impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Secret(name) => write!(f, "secrets.{name}"),
            Self::AllSecrets(words) | Self::OidcToken(words) => f.write_str(words),
            Self::Write(scope) => write!(f, "{scope}: write"),
            Self::WriteAll => f.write_str("write-all"),
            Self::UnlimitedToken(_) => f.write_str("a token that can write"),
            Self::SelfHosted(label) if label == "self-hosted" => f.write_str("self-hosted runner"),
            Self::SelfHosted(label) => write!(f, "self-hosted runner {label}"),
        }
    }
}

/// The secrets that a workflow's jobs can read.
#[derive(Clone)]
pub(super) enum Secrets {
    /// The workflow is not called by another, and reads the repository's.
    Own,
    Inherited,
    /// For each name in the called workflow, what the caller passes under it.
    Passed(BTreeMap<String, Holds>),
}

impl Secrets {
    /// What a job holds, with the `env` of its workflow.
    pub fn of_job(
        &self,
        job: &Node,
        env: Option<&Node>,
        platform: &Platform,
        policy: &Policy,
    ) -> Holds {
        let texts = Vec::from_iter([job].into_iter().chain(env).flat_map(Node::texts));
        let mut holds = self.read_by(&texts, platform, policy);
        // An environment gives a called workflow its secrets, whatever the caller passes.
        if job.get("environment").is_some() {
            holds.extend(Self::Own.read_by(&texts, platform, policy));
        }
        match (self, job.text_of("secrets")) {
            (Self::Passed(passed), Some("inherit")) => {
                holds.extend(passed.values().flatten().cloned())
            }
            (Self::Inherited, _) | (_, Some("inherit")) => {
                holds.insert(Hold::AllSecrets("secrets: inherit"));
            }
            _ => {}
        }
        holds
    }

    /// The secrets of the workflow that `caller` calls.
    pub fn passed_by(&self, caller: &Node, platform: &Platform, policy: &Policy) -> Self {
        match (self, caller.text_of("secrets")) {
            (Self::Passed(_), Some("inherit")) => self.clone(),
            (_, Some("inherit")) => Self::Inherited,
            _ => Self::Passed(BTreeMap::from_iter(entries(caller.get("secrets")).map(
                |(name, value)| {
                    (name.to_uppercase(), self.read_by(&value.texts(), platform, policy))
                },
            ))),
        }
    }

    fn read_by(&self, texts: &[&str], platform: &Platform, policy: &Policy) -> Holds {
        let mut holds = Holds::new();
        for name in expressions::secrets(texts.iter().copied(), platform) {
            match (self, name.as_str()) {
                (_, name) if platform.token_names.contains(&name) => {}
                (Self::Passed(passed), "") => holds.extend(passed.values().flatten().cloned()),
                (Self::Passed(passed), _) => {
                    holds.extend(passed.get(&name).into_iter().flatten().cloned());
                }
                (_, "") => {
                    let dumps = texts.iter().any(|it| it.to_lowercase().contains("tojson(secrets"));
                    holds.insert(Hold::AllSecrets(if dumps {
                        "toJSON(secrets)"
                    } else {
                        "secrets[…]"
                    }));
                }
                _ => holds.extend((!policy.ci.is_harmless(&name)).then_some(Hold::Secret(name))),
            }
        }
        holds
    }
}

/// What the token can write under these `permissions`.
pub(super) fn token(permissions: Option<&Node>, platform: &Platform, policy: &Policy) -> Vec<Hold> {
    if let Some(name) = unlimited_token(platform, policy) {
        return vec![Hold::UnlimitedToken(name)];
    }
    let writes = |scope: &&str| match permissions {
        Some(grant) => level(grant, scope) == WRITE,
        None => policy.ci.default_token_writes() && *scope != "id-token",
    };
    match permissions.and_then(Node::text) {
        Some("write-all") => vec![Hold::WriteAll],
        _ => platform.scopes.iter().copied().filter(writes).map(Hold::Write).collect(),
    }
}

/// The name of the jobs' token, if it counts whatever their `permissions` say.
pub(super) fn unlimited_token(platform: &Platform, policy: &Policy) -> Option<&'static str> {
    platform.unlimited_token.filter(|name| !policy.ci.is_harmless(name))
}

/// `holders` are the job, its callers, and their workflows.
pub(super) fn oidc_token<'a>(
    mut holders: impl Iterator<Item = &'a Node>,
    platform: &Platform,
) -> Option<Hold> {
    let key = platform.oidc_key?;
    let asks =
        |holder: &Node| holder.text_of(key).is_some_and(|it| !it.eq_ignore_ascii_case("false"));
    holders.any(asks).then_some(Hold::OidcToken(key))
}

/// The labels that the job may run on. A group without labels counts as a label.
pub(super) fn runner_labels(job: &Node, context: &Context) -> Vec<String> {
    let runs_on = job.get("runs-on").map(|it| it.get("labels").unwrap_or(it));
    let values = runs_on.into_iter().flat_map(Node::texts).flat_map(|it| context.values(it));
    let texts = values.flat_map(Value::items).filter(|it| matches!(it, Value::Text(_)));
    texts.map(|it| it.text().to_lowercase()).filter(|label| !label.is_empty()).collect()
}

/// Whether the label looks like that of a runner from GitHub, or from a service that rents them out
/// for one job: it names an image, a number of cores, or the service.
pub(super) fn names_hosted_image(label: &str) -> bool {
    static HOSTED: LazyLock<Regex> = LazyLock::new(|| {
        regex(concat!(
            "ubuntu|windows-|macos-|-latest|[0-9]-?(?:v?cpu|core)|",
            "^(?:blacksmith|buildjet|codspeed|depot|namespace|nscloud|ubicloud|warp)(?:-|$)",
        ))
    });
    HOSTED.is_match(label) && !label.contains("self-hosted")
}

pub(super) fn runner(labels: &[String], platform: &Platform) -> Vec<Hold> {
    if labels.iter().any(|label| label == "self-hosted") {
        return vec![Hold::SelfHosted("self-hosted".to_owned())];
    }
    // Where every runner is the owner's, a label does not say whether its machine is of value.
    if !platform.has_hosted_runners {
        return Vec::new();
    }
    let own = labels.iter().filter(|label| is_known(label) && !names_hosted_image(label));
    own.map(|label| Hold::SelfHosted(shown(label))).collect()
}

/// Whether each environment that the job can name makes a person approve the run.
pub(super) fn is_gated(job: &Node, context: &Context, policy: &Policy) -> bool {
    let names = environments(job, context);
    !names.is_empty() && names.iter().all(|name| is_known(name) && policy.ci.is_gated(name))
}

pub(super) fn environments(job: &Node, context: &Context) -> Vec<String> {
    let name = job.get("environment").and_then(|it| it.text().or(it.text_of("name")));
    name.map(|name| context.texts(name)).unwrap_or_default()
}
