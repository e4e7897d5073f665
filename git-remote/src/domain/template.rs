//! Templates: the most that a mission may have which a launcher creates.

use std::time::Duration;

use super::{
    Kind, Labels, Person, PersonName, RepoPatterns, Result, TemplateName, Time,
    labels::Label,
    text, time,
    workload::{Claims, Trust, repositories},
};

/// A template gives twice its `max_active` missions in an hour, and at least so many.
const LEAST_HOURLY: i64 = 1000;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Template {
    pub name: TemplateName,
    /// 1 at first, and one more after each change.
    pub version: i64,
    /// Patterns, as text. One that has `{claims.NAME}` counts only for a workload.
    pub repositories: Vec<String>,
    /// A policy's name or, with `policy_text`, a name for that text. With neither, a mission gets the default.
    pub policy: Option<String>,
    pub policy_text: Option<String>,
    /// The longest that a mission lasts, as it was written.
    pub expires: String,
    /// Every mission gets them.
    pub labels: Labels,
    pub signing_keys: Vec<String>,
    pub launchers: Vec<PersonName>,
    /// Which workloads may exchange their token for a mission.
    pub trust: Option<Trust>,
    /// How many of its missions may be active at once.
    pub max_active: i64,
    pub created_by: PersonName,
    pub created_at: Time,
    pub updated_by: PersonName,
    pub updated_at: Time,
}

/// What someone asks of a template. What is `None` is the template's own.
#[derive(Default)]
pub(crate) struct Request {
    pub repositories: Option<RepoPatterns>,
    pub life: Option<Duration>,
    pub labels: Labels,
}

/// What a mission gets from a template and a request. Its policy and signing keys are always the template's.
#[derive(Debug)]
pub(crate) struct Narrowed {
    pub repositories: RepoPatterns,
    pub life: Duration,
    pub labels: Labels,
}

impl Template {
    /// The shared policy that it names, or that its own text extends.
    pub fn follows(&self) -> Option<super::PolicyName> {
        match (&self.policy_text, &self.policy) {
            (Some(text), _) => super::PolicyName::extended_by(text).ok()?,
            (None, name) => super::PolicyName::in_reference(name.as_deref()?).ok()?,
        }
    }

    /// A launcher may see and use only a template that names it. Other roles are not limited by the list.
    pub fn is_open_to(&self, person: &Person) -> bool {
        !person.is_launcher()
            || self.launchers.iter().any(|name| name.eq_ignore_ascii_case(&person.name))
    }

    /// The template with the workload's claims in its repositories.
    pub fn for_workload(&self, claims: &Claims) -> Result<Self> {
        let filled = self.repositories.iter().map(|it| repositories::fill(it, claims));
        Ok(Self { repositories: filled.collect::<Result<_>>()?, ..self.clone() })
    }

    /// All that its missions could reach, whatever their claims.
    pub fn widest_repositories(&self) -> Result<RepoPatterns> {
        let widest = self.repositories.iter().map(|it| repositories::widest(it));
        RepoPatterns::parse(&widest.collect::<Result<Vec<_>>>()?)
    }

    /// Fails for repositories that are written wrongly, or that nothing could fill in.
    pub fn check_repositories(&self) -> Result<()> {
        self.widest_repositories()?;
        match self.repositories.iter().find(|it| repositories::has_claim(it)) {
            Some(pattern) if self.trust.is_none() => Err(Kind::Invalid.error(format!(
                "{pattern} needs a workload's token, and the template would trust none. \
                 Give it a trust (--trust FILE), or repositories without claims."
            ))),
            _ => Ok(()),
        }
    }

    /// Fails for a label that the template's workloads get from their tokens.
    pub fn check_labels(&self, labels: &Labels) -> Result<()> {
        self.trust.as_ref().map_or(Ok(()), |_| super::workload::check_not_from_claims(labels))
    }

    /// Fails if the request asks for more than the template allows.
    pub fn narrow(&self, request: Request) -> Result<Narrowed> {
        Ok(Narrowed {
            repositories: self.narrow_repositories(request.repositories)?,
            life: self.narrow_life(request.life)?,
            labels: self.add_labels(&request.labels)?,
        })
    }

    fn narrow_repositories(&self, wanted: Option<RepoPatterns>) -> Result<RepoPatterns> {
        let plain = self.repositories.iter().filter(|it| !repositories::has_claim(it));
        let plain = Vec::from_iter(plain.cloned());
        if plain.is_empty() {
            return Err(Kind::Forbidden.error(format!(
                "Template {0} takes its repositories from a workload's token. In that workload, run: vaubaan key exchange {0}",
                self.name
            )));
        }
        let allowed = RepoPatterns::parse(&plain)?;
        let Some(wanted) = wanted else { return Ok(allowed) };
        let Some(beyond) = allowed.first_beyond(&wanted) else { return Ok(wanted) };
        let about_wikis = if beyond.ends_with(".wiki") { RepoPatterns::ABOUT_WIKIS } else { "" };
        Err(Kind::Forbidden.error(format!(
            "{beyond} is outside template {}, which allows {}.{about_wikis} Ask for repositories within those, \
             or ask an admin to change the template.",
            self.name,
            text::cut(&allowed.to_string(), 500)
        )))
    }

    fn narrow_life(&self, wanted: Option<Duration>) -> Result<Duration> {
        let Self { name, expires, .. } = self;
        let longest = time::duration(expires)?;
        if wanted.is_some_and(|wanted| wanted > longest) {
            return Err(Kind::Forbidden.error(format!(
                "A mission from template {name} lasts at most {expires}. Ask for no more than that, \
                 or ask an admin to change the template."
            )));
        }
        Ok(wanted.unwrap_or(longest))
    }

    /// The template's labels and the request's. A request may repeat one of the template's, but not change it.
    fn add_labels(&self, wanted: &Labels) -> Result<Labels> {
        let is_changed = |own: &Label| {
            let (own, mut wanted) = (own.folded(), wanted.iter().map(|label| label.folded()));
            wanted.any(|label| label.name == own.name && label != own)
        };
        if let Some(own) = self.labels.iter().find(is_changed) {
            return Err(Kind::Forbidden.error(format!(
                "Template {} sets the label {own}, which a mission cannot change. Leave that label out.",
                self.name
            )));
        }
        Labels::new(self.labels.iter().chain(wanted.iter()))
    }

    /// Fails if one more mission would be too many, at once or within an hour.
    pub fn check_room(&self, active: i64, in_last_hour: i64) -> Result<()> {
        let Self { name, max_active, .. } = self;
        let hourly = (2 * max_active).max(LEAST_HOURLY);
        if in_last_hour >= hourly {
            return Err(Kind::Limit.error(format!(
                "Template {name} has given {hourly} missions within an hour, which is its limit. Retry later, \
                 or ask an admin to raise the template's --max-active."
            )));
        }
        if active < *max_active {
            return Ok(());
        }
        Err(Kind::Limit.error(format!(
            "Template {name} allows {} at once. Finish one whose run is over, or ask an admin to raise \
             the template's --max-active.",
            text::count(*max_active as usize, "active mission")
        )))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::time::HOUR;

    fn template() -> Template {
        let (admin, start) = (PersonName::first_admin(), Time::from_millis(0));
        Template {
            name: "ci".parse().unwrap(),
            version: 1,
            repositories: vec!["acme/*".to_owned(), "tools/lint".to_owned()],
            policy: None,
            policy_text: None,
            expires: "8h".to_owned(),
            labels: Labels::parse(["team=web"]).unwrap(),
            signing_keys: Vec::new(),
            launchers: Vec::new(),
            trust: None,
            max_active: 2,
            created_by: admin.clone(),
            created_at: start,
            updated_by: admin,
            updated_at: start,
        }
    }

    #[test]
    fn a_request_for_nothing_gets_all_that_the_template_allows() {
        let Narrowed { repositories, life, labels } =
            template().narrow(Request::default()).unwrap();
        assert_eq!(repositories.as_slice(), ["acme/*", "tools/lint"]);
        assert_eq!((life, labels), (8 * HOUR, template().labels));
    }

    #[test]
    fn finishing_missions_makes_room_only_up_to_an_hourly_bound() {
        assert!(template().check_room(1, LEAST_HOURLY - 1).is_ok());
        assert!(template().check_room(0, LEAST_HOURLY).unwrap_err().message.contains("an hour"));
        assert!(
            Template { max_active: LEAST_HOURLY, ..template() }.check_room(0, LEAST_HOURLY).is_ok()
        );
    }

    #[test]
    fn a_request_can_only_narrow() {
        for (repositories, life, label, refusal) in [
            ("acme/a* tools/lint", 8 * HOUR, "team=web", None),
            ("acme/app tools/*", HOUR, "run=1", Some("tools/* is outside")),
            ("acme/app.wiki", HOUR, "run=1", Some("ends in .wiki")),
            ("acme/app", 8 * HOUR + Duration::from_millis(1), "run=1", Some("at most 8h")),
            ("acme/app", HOUR, "TEAM=ops", Some("sets the label team=web")),
        ] {
            let patterns = Vec::from_iter(repositories.split(' ').map(str::to_owned));
            let request = Request {
                repositories: RepoPatterns::parse(&patterns).ok(),
                life: Some(life),
                labels: Labels::parse([label]).unwrap(),
            };
            match (template().narrow(request), refusal) {
                (Ok(narrowed), None) => assert_eq!(narrowed.repositories.as_slice(), patterns),
                (Err(error), Some(words)) => assert!(error.message.contains(words), "{error}"),
                (other, _) => panic!("{repositories} {label}: {other:?}"),
            }
        }
    }
}
