//! Limiting a query of pushes to those that someone may see.

use super::{Conn, conditions::Conditions};
use crate::domain::{PersonName, Result, person::Sight};

/// Up to so many missions of one creator are looked up by name. With more, it is quicker to read the pushes in
/// their own order, and to look up the mission of each.
const FEW_MISSIONS: u32 = 1000;

/// Keeps the rows of the table `pushes` that are within sight.
pub(super) async fn narrow(
    conn: &mut Conn,
    conditions: &mut Conditions,
    sight: Sight<'_>,
) -> Result<()> {
    let condition = match sight {
        Sight::Everything => conditions.covered_by(None),
        Sight::Repositories(patterns) => conditions.covered_by(Some(patterns)),
        Sight::MissionsOf(creator) => match few_missions(conn, creator).await? {
            Some(names) => format!("pushes.mission IN {}", conditions.list(names)),
            None => has_creator(conditions, creator),
        },
    };
    conditions.add(|_| condition);
    Ok(())
}

/// The names of the creator's missions, unless there are many.
pub(super) async fn few_missions(
    conn: &mut Conn,
    creator: &PersonName,
) -> Result<Option<Vec<String>>> {
    let mut conditions = Conditions::default();
    conditions.add(|it| created_by(it, creator));
    let found: Vec<(String,)> =
        conditions.fetch(conn, "SELECT name FROM missions", "", FEW_MISSIONS + 1).await?;
    Ok((found.len() <= FEW_MISSIONS as usize)
        .then(|| found.into_iter().map(|(name,)| name).collect()))
}

/// A condition on the table `missions`.
pub(super) fn created_by(conditions: &mut Conditions, creator: &PersonName) -> String {
    format!("lower(missions.created_by) = lower({})", conditions.text(creator))
}

/// A condition on the table `pushes`.
pub(super) fn has_creator(conditions: &mut Conditions, creator: &PersonName) -> String {
    let created_by = created_by(conditions, creator);
    format!("EXISTS (SELECT 1 FROM missions WHERE missions.name = pushes.mission AND {created_by})")
}
