//! The index of missions by their labels.

use sqlx::AssertSqlSafe;

use super::{Conn, Tx, column::placeholders, conditions::Conditions};
use crate::domain::{Labels, Result, labels::Label, mission::Mission};

pub(super) async fn index(tx: &mut Tx, mission: &Mission) -> Result<()> {
    if mission.labels.is_empty() {
        return Ok(());
    }
    let rows = placeholders(mission.labels.iter().len(), 3);
    let sql = format!("INSERT INTO mission_labels (mission, name, value) VALUES {rows}");
    let mut query = sqlx::query(AssertSqlSafe(sql));
    for Label { name, value } in mission.labels.iter().map(|label| label.folded()) {
        query = query.bind(&mission.name).bind(name).bind(value);
    }
    query.execute(tx.sql()).await?;
    Ok(())
}

/// Keeps the rows whose mission has all the labels. `column` names the mission, with its table: `pushes.mission`.
///
/// A ticket's label has a few missions, whose rows are best found by name. A team's has so many that
/// it is quicker to read the list in its own order, and to look up each row.
pub(super) async fn narrow(
    conn: &mut Conn,
    conditions: &mut Conditions,
    column: &str,
    labels: &Labels,
) -> Result<()> {
    for label in labels.iter() {
        let mut having = Conditions::default();
        having.add(|it| is(it, &label));
        if let Some(names) = having.few_names(conn, "SELECT mission FROM mission_labels").await? {
            conditions.one_of(column, Some(names));
        } else {
            conditions.add(|it| {
                let is = is(it, &label);
                format!("EXISTS (SELECT 1 FROM mission_labels WHERE {is} AND mission_labels.mission = {column})")
            });
        }
    }
    Ok(())
}

/// A query for the missions that have all the labels, of which there is at least one.
pub(super) fn missions_with(conditions: &mut Conditions, labels: &Labels) -> String {
    let one =
        |label| format!("SELECT mission FROM mission_labels WHERE {}", is(conditions, &label));
    Vec::from_iter(labels.iter().map(one)).join(" INTERSECT ")
}

fn is(conditions: &mut Conditions, label: &Label) -> String {
    let Label { name, value } = label.folded();
    let (name, value) = (conditions.text(name), conditions.text(value));
    format!("mission_labels.name = {name} AND mission_labels.value = {value}")
}
