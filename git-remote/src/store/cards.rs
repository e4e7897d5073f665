//! The Slack cards of pushes whose outcome Slack has yet to show.

use serde::{Deserialize, Serialize};

use super::{Conn, Json, Tx};
use crate::domain::{PushId, Result};

/// A message, as Slack names it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Posted {
    pub channel: String,
    pub ts: String,
}

pub(crate) async fn channels(conn: &mut Conn, push: &PushId) -> Result<Vec<String>> {
    let query = sqlx::query_scalar("SELECT channel FROM slack_cards WHERE push = $1");
    Ok(query.bind(push).fetch_all(conn.sql()).await?)
}

pub(crate) async fn posted(
    conn: &mut Conn,
    push: &PushId,
    channel: &str,
) -> Result<Option<Posted>> {
    let query = sqlx::query_scalar::<_, Json<Posted>>(
        "SELECT posted FROM slack_cards WHERE push = $1 AND channel = $2 AND posted IS NOT NULL",
    );
    Ok(query.bind(push).bind(channel).fetch_optional(conn.sql()).await?.map(|posted| posted.0))
}

/// `None` notes a card that is yet to be posted, unless the push has one in that channel.
pub(crate) async fn save(
    tx: &mut Tx,
    push: &PushId,
    channel: &str,
    posted: Option<&Posted>,
) -> Result<()> {
    let query = sqlx::query(
        "INSERT INTO slack_cards VALUES ($1, $2, $3)
         ON CONFLICT (push, channel) DO UPDATE SET posted = coalesce(excluded.posted, slack_cards.posted)",
    );
    query.bind(push).bind(channel).bind(posted.map(Json)).execute(tx.sql()).await?;
    Ok(())
}

/// Forgets the cards that will not change again.
pub(crate) async fn prune(tx: &mut Tx) -> Result<()> {
    let query = sqlx::query(
        "DELETE FROM slack_cards
         WHERE NOT EXISTS (SELECT 1 FROM jobs WHERE jobs.push = slack_cards.push AND kind = 'slack')
             AND NOT EXISTS (
                 SELECT 1 FROM pushes WHERE id = slack_cards.push AND state IN ('held', 'landing'))",
    );
    query.execute(tx.sql()).await?;
    Ok(())
}
