//! The jobs that tell Slack and the webhook of bypasses. They have kinds of their own, so that thousands of
//! bypasses neither delay nor displace a notification about a push.

use super::{Text, Tx};
use crate::domain::{BypassId, Result, Time, job::JobKind, token};

/// When the receiver is away for long, the webhooks of all but this many of the latest reports are dropped.
const MAX_WEBHOOKS: i64 = 50_000;
/// There is one Slack job for all bypasses. Its body is the number of the last report that Slack has been told of.
const SLACK_JOB: &str = "bypasses";
const INSERT: &str =
    "INSERT INTO jobs (id, kind, push, seq, channel, body, created_at, tries, due_at)
    VALUES ($1, $2, $3, 0, '', $4, $5, 0, $6) ON CONFLICT (id) DO NOTHING";

async fn add(
    tx: &mut Tx,
    id: &str,
    kind: JobKind,
    about: &BypassId,
    body: &str,
    due_at: Time,
) -> Result<()> {
    let insert = sqlx::query(INSERT).bind(id).bind(Text(kind)).bind(about).bind(body);
    insert.bind(tx.now()).bind(due_at).execute(tx.sql()).await?;
    Ok(())
}

/// Queues the webhook of the report with this number.
pub(crate) async fn queue_webhook(
    tx: &mut Tx,
    about: &BypassId,
    report: i64,
    body: &str,
) -> Result<()> {
    // Each is due at once, and at a time of its own, so that the index gives them in the order of their reports.
    let (id, due_at) = (format!("msg_{}", token::random_text(24)), Time::from_millis(report));
    add(tx, &id, JobKind::BypassWebhook, about, body, due_at).await?;
    let oldest = sqlx::query(
        "DELETE FROM jobs WHERE kind = $1 AND push = (SELECT id FROM bypasses WHERE report = $2)",
    );
    let oldest = oldest.bind(Text(JobKind::BypassWebhook)).bind(report - MAX_WEBHOOKS);
    if oldest.execute(tx.sql()).await?.rows_affected() > 0 {
        tracing::error!("too many webhooks about bypasses wait, so the oldest was dropped");
    }
    Ok(())
}

/// Has Slack told of the report with this number at `due_at`, or with the message that is already due.
pub(crate) async fn queue_slack(
    tx: &mut Tx,
    about: &BypassId,
    report: i64,
    due_at: Time,
) -> Result<()> {
    add(tx, SLACK_JOB, JobKind::BypassSlack, about, &(report - 1).to_string(), due_at).await
}

/// Notes that Slack has been told of the reports up to this number, and releases the job until `due_at`.
pub(crate) async fn slack_was_told(tx: &mut Tx, report: i64, due_at: Time) -> Result<()> {
    let update = sqlx::query(
        "UPDATE jobs SET body = $2, due_at = $3, tries = 0, worker = NULL WHERE id = $1",
    );
    update.bind(SLACK_JOB).bind(report.to_string()).bind(due_at).execute(tx.sql()).await?;
    Ok(())
}
