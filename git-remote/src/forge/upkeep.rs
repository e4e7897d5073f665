//! How the forge has been answering, and replacing the credential for it.

use github_client::TroubleKind;

use super::Forge;
use crate::domain::{
    RepoName, Time,
    status::{Trouble, TroubledPart},
};

impl Forge {
    /// Each kind of failure, and how many calls have ended in it.
    pub fn error_counts(&self) -> impl Iterator<Item = (&'static str, u64)> {
        TroubleKind::ALL.iter().map(|&kind| (kind.name(), self.client.error_count(kind)))
    }

    /// One for each way in which calls are failing.
    pub fn troubles(&self) -> Vec<Trouble> {
        let all = self.client.troubles();
        let of_kind = |&kind: &TroubleKind| {
            let alike = Vec::from_iter(all.iter().filter(|it| it.kind == kind));
            let latest = alike.iter().max_by_key(|it| it.last_at)?;
            let calls = Vec::from_iter(alike.iter().map(|it| it.traffic.to_string())).join(", ");
            let place = latest.repository.as_ref().map(|name| format!("{name}: "));
            Some(Trouble {
                part: TroubledPart::Github,
                kind: Some(kind.name().to_owned()),
                message: format!("{} Failing: {calls}.", kind.summary_at(self.kind())),
                detail: Some(place.unwrap_or_default() + &latest.detail),
                fix: kind.fix_at(self.kind()),
                since: alike.iter().map(|it| Time::from_millis(it.since.as_millisecond())).min(),
                last_at: Time::from_millis(latest.last_at.as_millisecond()),
            })
        };
        TroubleKind::ALL.iter().filter_map(of_kind).collect()
    }

    /// Brings the troubles up to date. False if there is neither an API nor a repository to try.
    pub async fn try_credential(&self, repository: Option<RepoName>) -> bool {
        self.client.try_credential(self.has_api, repository).await
    }

    /// Takes the credential and the extra roots from `config`, unless the forge refuses that credential.
    pub async fn replace_credential(&self, config: github_client::Config) -> anyhow::Result<()> {
        Ok(self.client.replace_credential(config, self.has_api).await?)
    }
}
