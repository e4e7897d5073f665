//! Listing bypasses, and an admin's acknowledging them.

use super::{Bypasses, audit};
use crate::{
    domain::{
        BypassIdPrefix, Kind, Person, Result,
        bypass::{
            Acknowledge, Acknowledged, Acknowledgement, Bypass, Earlier, Filter, ListedBypass,
            OpenBypasses,
        },
        person::Sight,
    },
    store::{self, Conn, Tx},
};

pub(crate) const MAX_LISTED: u32 = 1000;
/// So many are acknowledged in one transaction, so that pushes do not wait long for the write lock.
const PER_TRANSACTION: u32 = 100;

impl Bypasses {
    /// Up to `limit` of those that the person may see, last reported first, starting below `before`.
    pub async fn list(
        &self,
        by: &Person,
        filter: &Filter,
        before: Option<&BypassIdPrefix>,
        limit: u32,
    ) -> Result<Vec<ListedBypass>> {
        let mut conn = self.store.read().await?;
        let before = match before {
            Some(id) => Some(get(&mut conn, by, id).await?.report),
            None => None,
        };
        store::bypasses::list(&mut conn, by.sight(), filter, before, limit.min(MAX_LISTED)).await
    }

    /// Of those that the person may see.
    pub async fn open(&self, by: &Person) -> Result<OpenBypasses> {
        store::bypasses::count_open(&mut self.store.read().await?, by.sight(), Filter::default())
            .await
    }

    /// One that is acknowledged already keeps its first acknowledgement.
    pub async fn acknowledge(
        &self,
        by: &Person,
        id: &BypassIdPrefix,
        wanted: Acknowledge,
    ) -> Result<Acknowledged> {
        by.require_admin()?;
        let note = wanted.checked_note(&self.scanner)?;
        let mut tx = self.store.write().await?;
        let ListedBypass { bypass, report } = get(&mut tx, by, id).await?;
        if wanted.report.is_some_and(|seen| seen != report) {
            return Err(Kind::Conflict.error(format!(
                "Nothing was acknowledged: bypass {} has been reported again since you saw it. Look at it again.",
                bypass.id
            )));
        }
        let given = Acknowledgement { by: by.name.clone(), at: tx.now(), note };
        let mut acknowledged_count = 0;
        if bypass.acknowledged.is_none() {
            record(&mut tx, by, bypass.clone(), &given).await?;
            acknowledged_count += 1;
        }
        while let Some(earlier) = wanted.earlier {
            let (filter, all) = (earlier.filter(&bypass), Sight::Everything);
            let batch =
                store::bypasses::list(&mut tx, all, &filter, Some(report), PER_TRANSACTION).await?;
            if batch.is_empty() {
                break;
            }
            acknowledged_count += batch.len();
            for one in batch {
                record(&mut tx, by, one.bypass, &given).await?;
            }
            tx.commit().await?;
            tx = self.store.write().await?;
        }
        let of_ref = Filter { without_leaks: false, ..Earlier::Ref.filter(&bypass) };
        let still_open_count =
            store::bypasses::count_open(&mut tx, Sight::Everything, of_ref).await?.count;
        let all =
            store::bypasses::count_open(&mut tx, Sight::Everything, Filter::default()).await?;
        let open_leak_count = all.leaked_credential_count;
        let bypass = get(&mut tx, by, &bypass.id.into()).await?;
        tx.commit().await.map(|()| Acknowledged {
            bypass,
            acknowledged_count,
            still_open_count,
            open_leak_count,
        })
    }
}

async fn record(tx: &mut Tx, by: &Person, bypass: Bypass, given: &Acknowledgement) -> Result<()> {
    store::bypasses::acknowledge(tx, &bypass.id, given).await?;
    let bypass = Bypass { acknowledged: Some(given.clone()), ..bypass };
    store::audit::record(tx, audit(by.actor(), "bypass.acknowledged", &bypass)).await
}

/// The one bypass whose id starts so, if the person may see it.
async fn get(conn: &mut Conn, by: &Person, id: &BypassIdPrefix) -> Result<ListedBypass> {
    let mut found = store::bypasses::starting_with(conn, id).await?;
    found.retain(|it| !by.is_launcher() && by.may_see(&it.bypass.repository));
    match (found.pop(), found.is_empty()) {
        (Some(only), true) => Ok(only),
        (Some(_), false) => Err(Kind::Invalid
            .error(format!("Several bypasses' ids start with {id}. Give more of the id."))),
        (None, _) => Err(Kind::NotFound
            .error(format!("There is no bypass {id}. `vaubaan bypass list` shows them."))),
    }
}
