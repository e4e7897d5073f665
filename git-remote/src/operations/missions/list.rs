//! Listing missions.

use super::{MissionView, Missions};
use crate::{
    domain::{
        Kind, MissionName, Person, RepoPart, Result,
        mission::{Filter, Mission},
    },
    store::{self, Conn},
};

pub(crate) const MAX_MISSIONS_LISTED: u32 = 1000;

impl Missions {
    /// Newest first, starting below `before`.
    pub async fn list(
        &self,
        by: &Person,
        filter: &Filter,
        before: Option<&MissionName>,
        limit: u32,
    ) -> Result<Vec<MissionView>> {
        let conn = &mut self.lifecycle.read().await?;
        let (filter, before) = self.query(conn, by, filter, before).await?;
        let limit = limit.clamp(1, MAX_MISSIONS_LISTED);
        let page = store::mission_list::page(conn, &filter, before.as_ref(), limit).await?;
        Ok(page.into_iter().map(|it| self.view(it.mission, it.policy, conn.now())).collect())
    }

    /// How many missions are listed below `before`. Counting stops at `most`.
    pub async fn count(
        &self,
        by: &Person,
        filter: &Filter,
        before: Option<&MissionName>,
        most: u32,
    ) -> Result<usize> {
        let conn = &mut self.lifecycle.read().await?;
        let (filter, before) = self.query(conn, by, filter, before).await?;
        store::mission_list::count(conn, &filter, before.as_ref(), most).await
    }

    /// What to ask the store on the person's behalf.
    async fn query(
        &self,
        conn: &mut Conn,
        by: &Person,
        filter: &Filter,
        before: Option<&MissionName>,
    ) -> Result<(Filter, Option<Mission>)> {
        let created_by = match (by.require_mission_reader()?, &filter.created_by) {
            (Some(own), Some(other)) if !own.eq_ignore_ascii_case(other) => {
                return Err(Kind::Forbidden.error(
                    "A launcher sees only the missions that it created. Name no other creator.",
                ));
            }
            (own, asked) => own.or(asked.as_ref()).cloned(),
        };
        let search = match filter.search.as_deref().map(str::parse) {
            Some(Ok(RepoPart::Address(address))) => Some(self.hosts.name(&address)?.to_string()),
            Some(Ok(RepoPart::Part(part))) => Some(part.into()),
            _ => filter.search.clone(),
        };
        let before = match before {
            Some(name) => Some(store::missions::get_for(conn, by, name).await?),
            None => None,
        };
        Ok((Filter { search, created_by, ..filter.clone() }, before))
    }
}
