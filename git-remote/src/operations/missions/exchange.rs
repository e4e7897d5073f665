//! Creating a mission for a workload, in exchange for its OIDC token.

use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::{CreatedMission, Missions};
use crate::{
    domain::{
        Error, Kind, Labels, MissionName, Person, PersonName, Result, TemplateName,
        audit::Entry,
        idempotency::KeyedRequest,
        template::Template,
        time::HOUR,
        token,
        workload::{Jwt, KeySet, Trust, Workload, not_trusted},
    },
    operations::idempotency,
    store::{self, Tx},
};

/// How long a used token is remembered past its end, for replicas whose clocks differ.
const REMEMBERED_PAST_END: std::time::Duration = HOUR;
/// Of the template's name, at the start of its missions' names.
const MAX_STEM: usize = 80;

/// What a workload asks of a template.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Exchange {
    /// Default: all that the template allows.
    #[serde(default)]
    pub repositories: Vec<String>,
    /// Added to those of the template and of the token's claims, which they cannot change.
    #[serde(default)]
    pub labels: Labels,
    /// How long from now the mission lasts. Default: as long as the template allows.
    pub expires: Option<String>,
}

/// A token that names the issuer which a template trusts, and that has yet to be verified.
pub(crate) struct Candidate {
    template: Template,
    pub trust: Trust,
    pub jwt: Jwt,
}

/// A workload that this version of a template trusts.
pub(crate) struct Trusted {
    template: Template,
    workload: Workload,
}

pub(crate) enum Exchanged {
    Now(CreatedMission),
    /// By an earlier request with the same token and `Idempotency-Key`.
    Before(CreatedMission),
}

impl Trusted {
    pub fn name(&self) -> PersonName {
        PersonName::workload(&self.template.name)
    }
}

impl Missions {
    /// Anyone can cause this, so it only reads.
    pub async fn candidate(&self, name: &TemplateName, token: &str) -> Result<Candidate> {
        let jwt = Jwt::read(token, self.lifecycle.now())?;
        let template = store::templates::find(&mut self.lifecycle.read().await?, name).await?;
        let trust = template.as_ref().and_then(|template| template.trust.clone());
        match template.zip(trust.filter(|trust| trust.has_issuer(&jwt.issuer()))) {
            Some((template, trust)) => Ok(Candidate { template, trust, jwt }),
            None => Err(not_trusted(name, &jwt)),
        }
    }

    /// `name` is the template's as the caller spelt it, so that a refusal does not show that it exists.
    pub fn verify(
        &self,
        name: &TemplateName,
        candidate: Candidate,
        keys: &KeySet,
    ) -> Result<Trusted> {
        let Candidate { template, trust, jwt } = candidate;
        Ok(Trusted { template, workload: trust.verify(name, jwt, keys, self.urls.base())? })
    }

    /// The token is used up in the transaction that creates the mission, so a refusal leaves it usable.
    pub async fn exchange(
        &self,
        trusted: Trusted,
        asked: Exchange,
        request: Option<KeyedRequest>,
    ) -> Result<Exchanged> {
        let by = Person::workload(trusted.name());
        // Workloads share a name and can share every identifying claim, so only its token makes a caller.
        let request = request.map(|request| request.within(&trusted.workload.token_digest));
        let mut tx = self.lifecycle.begin().await?;
        let template = store::templates::find(&mut tx, &trusted.template.name).await?;
        let template =
            template.filter(|now| now.trust == trusted.template.trust).ok_or_else(|| {
                Kind::Conflict.error("The template has just been changed. Send the token again.")
            })?;
        if let Some(request) = &request
            && idempotency::has_issued(&mut tx, request).await?
        {
            drop(tx);
            return self.repeat_creation(&by, request).await.map(Exchanged::Before);
        }
        let by = Person { request, ..by };
        let created = self.launch_for(&mut tx, &by, &template, &trusted.workload, asked).await?;
        idempotency::record_issued(&mut tx, &by, &created.key_id).await?;
        tx.commit().await.map(|()| Exchanged::Now(created))
    }

    async fn launch_for(
        &self,
        tx: &mut Tx,
        by: &Person,
        template: &Template,
        Workload { claims, token_digest, token_expires_at }: &Workload,
        Exchange { repositories, labels, expires }: Exchange,
    ) -> Result<CreatedMission> {
        if let Some(mission) = store::used_tokens::mission(tx, token_digest).await? {
            return Err(Kind::Unauthenticated.error(format!(
                "This token was used already, for mission {mission}, and a token works once. Get a new one from its issuer. \
                 If you did not use it, have an admin stop that mission."
            )));
        }
        let request =
            self.request(&repositories, expires.as_deref(), claims.labels_with(&labels)?)?;
        let narrowed = template.for_workload(claims)?.narrow(request)?;
        let name = format!("{:.MAX_STEM$}-{}", template.name, token::random_text(12));
        let name: MissionName = name.parse().map_err(|why| Error::internal("exchange", why))?;
        let until = *token_expires_at + REMEMBERED_PAST_END;
        store::used_tokens::add(tx, token_digest, &name, until).await?;
        let created = self.launch(tx, template, name, narrowed, &by.name, by.actor()).await?;
        let detail = json!({
            "template": template.name,
            "template_version": template.version,
            "issuer": template.trust.as_ref().map(|trust| &trust.issuer),
            "token_digest": token_digest,
        });
        let entry = Entry::new(by.actor(), "mission.exchanged").mission(&created.mission.name);
        store::audit::record(tx, entry.detail(detail)).await?;
        Ok(created)
    }

    /// The workload, if this is a key to the named mission, and a workload started that mission. The key may
    /// have ended with its mission, so that finishing twice is no error, but not by itself.
    ///
    /// Such a mission is one run, so its key may finish it. Any other may be shared by several agents.
    pub async fn workload_with_key(&self, name: &str, key: &str) -> Result<Option<Person>> {
        let conn = &mut self.lifecycle.read().await?;
        let key = store::missions::key_by_digest(conn, &token::digest(key)).await?;
        let key = key
            .filter(|it| {
                it.revoked_at.is_none() && it.expires_at.is_none_or(|end| conn.now() < end)
            })
            .filter(|it| it.mission.eq_ignore_ascii_case(name.trim()));
        let Some(key) = key else { return Ok(None) };
        let creator = store::missions::get(conn, &key.mission).await?.created_by;
        Ok(creator.is_workload().then(|| Person::workload(creator)))
    }
}
