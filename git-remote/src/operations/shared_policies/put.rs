//! A new version of a shared policy. Everything slow is done before the one transaction that stores it.

use std::{collections::HashSet, sync::Arc};

use serde_json::json;
use tokio::task::spawn_blocking;

use super::{NewVersion, PutPolicy, SharedPolicies, everyone, followers};
use crate::{
    domain::{
        Kind, Person, PolicyName, PushId, Result,
        audit::Entry,
        policy_warnings::{self, Warning},
        shared_policy::{Extension, Plan},
        template::Template,
        token,
    },
    store::{self, Conn},
};

/// How often a version is planned again because another shared policy changed meanwhile.
const ATTEMPTS: usize = 10;

impl SharedPolicies {
    pub async fn put(&self, by: &Person, name: &PolicyName, new: NewVersion) -> Result<PutPolicy> {
        by.require_admin()?;
        let new = Arc::new(new);
        for _ in 0..ATTEMPTS {
            let mut conn = self.lifecycle.read().await?;
            let latest = store::shared_policies::latest(&mut conn).await?;
            let (followers, people) =
                (followers(&mut conn, &latest, name).await?, everyone(&mut conn).await?);
            let (own_name, own, author, now) =
                (name.clone(), new.clone(), by.name.clone(), conn.now());
            let plan =
                move || Plan::new(&latest, &own_name, &own.text, own.base_version, (&author, now));
            let plan = Arc::new(spawn_blocking(plan).await??);
            let checked = check_extensions(&mut conn, &plan, HashSet::new()).await?;
            let changed = !plan.difference.is_empty();
            let holds = if changed && !new.dry_run {
                drop(conn);
                let Some(holds) = self.store(by, &plan, checked).await? else { continue };
                if let Ok(conn) = self.lifecycle.read().await {
                    // Loading it starts the metrics of its rules.
                    let _ = store::policies::compiled(&conn, plan.next.expanded.clone());
                }
                self.lifecycle.wait_until_judged(&holds).await;
                holds
            } else {
                store::shared_policies::holds_under(&mut conn, &plan.changed()).await?
            };
            let mut warnings = Warning::of_lint(plan.lint.clone());
            warnings.extend(policy_warnings::of_policy(&plan.policy, people));
            return Ok(PutPolicy {
                about: (&plan.next).into(),
                changed,
                dry_run: new.dry_run,
                difference: plan.difference.clone(),
                followers,
                hold_count: holds.len(),
                warnings,
            });
        }
        Err(Kind::Conflict
            .error("Nothing was changed, because the shared policies keep changing. Try again."))
    }

    /// Returns the holds that are to be judged again, or `None` if the plan is out of date.
    async fn store(
        &self,
        by: &Person,
        plan: &Arc<Plan>,
        checked: HashSet<Extension>,
    ) -> Result<Option<Vec<PushId>>> {
        let (mut tx, next) = (self.lifecycle.begin().await?, &plan.next);
        if store::shared_policies::revision(&mut tx).await? + 1 != next.revision {
            return Ok(None);
        }
        check_extensions(&mut tx, plan, checked).await?;
        for policy in plan.inherited.iter().chain([next]) {
            store::shared_policies::add(&mut tx, policy).await?;
        }
        let holds = store::shared_policies::judge_holds_again(&mut tx, &plan.changed()).await?;
        let detail = json!({
            "policy": next.name,
            "version": next.version,
            "revision": next.revision,
            "extends": next.extends,
            "text_digest": token::digest(&next.written),
            "inherited_by": Vec::from_iter(plan.inherited.iter().map(|it| &it.name)),
        });
        store::audit::record(&mut tx, Entry::new(by.actor(), "policy.put").detail(detail)).await?;
        tx.commit().await.map(|()| Some(holds))
    }
}

/// Fails if the plan would break the own policy of a mission or a template. Skips those in `checked`, and adds the others.
async fn check_extensions(
    conn: &mut Conn,
    plan: &Arc<Plan>,
    mut checked: HashSet<Extension>,
) -> Result<HashSet<Extension>> {
    let missions = store::shared_policies::extensions(conn, &plan.changed()).await?;
    let (templates, plan) = (store::templates::list(conn).await?, plan.clone());
    let of_template = |it: Template| {
        Some(Extension {
            follows: it.follows()?,
            written: it.policy_text?,
            owner: format!("template {}", it.name),
        })
    };
    spawn_blocking(move || {
        for extension in templates.into_iter().filter_map(of_template).chain(missions) {
            if !checked.contains(&extension) {
                plan.check(&extension)?;
                checked.insert(extension);
            }
        }
        Ok(checked)
    })
    .await?
}
