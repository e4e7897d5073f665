//! What admins do with people.

mod change;
mod credentials;
mod repeat;
mod sign_in;
mod types;

use std::{sync::Arc, time::Duration};

use arc_swap::ArcSwap;
use serde_json::json;

pub(crate) use change::{UserChange, UserSettings};
pub(crate) use credentials::LINK_PATH;
pub(crate) use sign_in::{MissingGroups, ProviderUser, SignInProblem};
pub(crate) use types::*;

use super::push::{self, Lifecycle, PushTx};
use crate::{
    domain::{
        Hosts, Kind, Person, PersonName, Result, Urls,
        audit::Entry,
        person::{Account, Identity, Role},
    },
    store::{self, Conn, Tx},
};
use credentials::{ALL, SIGN_INS};

const MAX_PEOPLE: i64 = 50_000;

pub(crate) struct People {
    pub lifecycle: Arc<Lifecycle>,
    pub hosts: Hosts,
    pub urls: Urls,
    pub admin_token_digest: ArcSwap<String>,
    /// How long a sign-in to the console lasts.
    pub session_for: Duration,
    /// How long the role and groups from a provider last without a new sign-in.
    pub groups_for: Duration,
}

impl People {
    /// The first admin, then everyone else by name.
    pub async fn list(&self, by: &Person) -> Result<Vec<UserView>> {
        by.require_auditor()?;
        let others = store::people::list(&mut self.lifecycle.read().await?).await?;
        Ok([Account::first_admin()]
            .iter()
            .chain(&others)
            .map(|it| UserView::new(it, self.lifecycle.now()))
            .collect())
    }

    pub async fn show(&self, by: &Person, name: &PersonName) -> Result<UserView> {
        let mut conn = self.lifecycle.read().await?;
        Ok(UserView::new(&get_to_read(&mut conn, by, name).await?, conn.now()))
    }

    pub async fn add(&self, by: &Person, new: NewUser) -> Result<AddedUser> {
        by.require_admin()?;
        let NewUser { name, role, groups, repositories, slack_id, identity } = new;
        if name.is_workload() {
            return Err(Kind::Invalid.error(format!(
                "The name {name} stands for a template's workloads. Choose one without `:`."
            )));
        }
        let mut account = Account::new(name, Some(Role::Reviewer), self.lifecycle.now());
        let (groups, repositories) = (Some(groups), Some(self.hosts.patterns(&repositories)?));
        UserChange { role, groups, repositories, slack_id, ..UserChange::default() }
            .apply(&mut account, self.lifecycle.now())?;

        let mut tx = self.lifecycle.begin().await?;
        if let Some(Account { name, .. }) = store::people::find(&mut tx, &account.name).await? {
            return Err(Kind::Conflict.error(format!(
                "The name {name} is taken, and names are never reused. Choose another."
            )));
        }
        check_room(&mut tx).await?;
        if let Some(identity) = &identity {
            bind(&mut tx, by, &mut account, identity).await?;
        }
        let view = save(&mut tx, by, "user.added", &account).await?;
        let issued = self.add_token(&mut tx, by, &account, None).await?;
        tx.commit().await?;
        Ok(AddedUser { view, token: issued.token, token_id: issued.view.id })
    }

    pub async fn update(
        &self,
        by: &Person,
        name: &PersonName,
        mut change: UserChange,
    ) -> Result<UserView> {
        let (tx, mut account) = self.edit(by, name).await?;
        change.repositories =
            change.repositories.map(|typed| self.hosts.patterns(&typed)).transpose()?;
        change.apply(&mut account, tx.now())?;
        finish(tx, by, "user.updated", &account).await
    }

    /// Ends the person's sessions, links and tokens, and voids their votes and waivers. Enabling them brings none back.
    pub async fn disable(&self, by: &Person, name: &PersonName) -> Result<UserView> {
        let (mut tx, mut account) = self.edit(by, name).await?;
        account.disabled_at.get_or_insert(tx.now());
        account.last_disabled_at = Some(tx.now());
        account.provider_grant = None;
        store::people::delete_credentials(&mut tx, &account.name, ALL).await?;
        finish(tx, by, "user.disabled", &account).await
    }

    pub async fn enable(&self, by: &Person, name: &PersonName) -> Result<UserView> {
        let (tx, mut account) = self.edit(by, name).await?;
        account.disabled_at = None;
        finish(tx, by, "user.enabled", &account).await
    }

    /// Gives the person another identity, and ends their sessions. Their name, votes and tokens stay.
    pub async fn move_to(
        &self,
        by: &Person,
        name: &PersonName,
        identity: Identity,
    ) -> Result<UserView> {
        let (mut tx, mut account) = self.edit(by, name).await?;
        bind(&mut tx, by, &mut account, &identity).await?;
        store::people::delete_credentials(&mut tx, &account.name, SIGN_INS).await?;
        finish(tx, by, "user.moved", &account).await
    }

    /// Starts a change to someone other than the first admin.
    async fn edit(&self, by: &Person, name: &PersonName) -> Result<(PushTx<'_>, Account)> {
        by.require_admin()?;
        let mut tx = self.lifecycle.begin().await?;
        let account = get(&mut tx, name).await?;
        if account.is_first_admin() {
            return Err(Kind::Conflict.error(
            "The first admin is whoever holds VAUBAAN_ADMIN_TOKEN, and cannot be changed. Change that token instead.",
        ));
        }
        Ok((tx, account))
    }
}

async fn save(tx: &mut Tx, by: &Person, action: &str, account: &Account) -> Result<UserView> {
    if let Some(id) = &account.slack_id
        && let Some(other) = store::people::by_slack_id(tx, id).await?
        && other.name != account.name
    {
        return Err(Kind::Conflict.error(format!(
            "Slack member {id} is {0}. To unlink them: vaubaan user update {0} --slack-id ''",
            other.name
        )));
    }
    store::people::save(tx, account).await?;
    let view = UserView::new(account, tx.now());
    store::audit::record(tx, Entry::new(by.actor(), action).detail(json!(view))).await?;
    Ok(view)
}

async fn finish(
    mut tx: PushTx<'_>,
    by: &Person,
    action: &str,
    account: &Account,
) -> Result<UserView> {
    let view = save(&mut tx, by, action, account).await?;
    recount_votes(&mut tx, &account.name).await?;
    tx.commit().await?;
    Ok(view)
}

/// An identity is one person's. It can be taken only from someone who is disabled.
async fn bind(tx: &mut Tx, by: &Person, account: &mut Account, written: &Identity) -> Result<()> {
    let identity = Identity::new(&written.issuer, written.subject.trim())?;
    let holder = store::people::by_identity(tx, &identity).await?;
    if let Some(mut holder) = holder.filter(|holder| holder.name != account.name) {
        if holder.disabled_at.is_none() {
            return Err(Kind::Conflict.error(format!(
                "{0} has that identity. If they are the same person, first: vaubaan user disable {0}",
                holder.name
            )));
        }
        holder.set_identity(None);
        save(tx, by, "user.moved", &holder).await?;
    }
    account.set_identity(Some(identity));
    Ok(())
}

/// A change to a person can make their votes count, or cease to.
async fn recount_votes(tx: &mut PushTx<'_>, name: &PersonName) -> Result<()> {
    let voted_on = store::pushes::voted_on_by(tx, name).await?;
    push::recount(tx, voted_on).await
}

async fn get(conn: &mut Conn, name: &PersonName) -> Result<Account> {
    store::people::find(conn, name).await?.ok_or_else(|| {
        Kind::NotFound
            .error(format!("Nobody is named {name}. `vaubaan user list` shows who is here."))
    })
}

/// Anyone's account for an admin or an auditor, and for a reviewer their own.
async fn get_to_read(conn: &mut Conn, by: &Person, name: &PersonName) -> Result<Account> {
    if !by.name.eq_ignore_ascii_case(name) {
        by.require_auditor()?;
    }
    get(conn, name).await
}

/// The account whose credentials are to change: anyone's for an admin, and for others their own.
async fn get_for(conn: &mut Conn, by: &Person, name: &PersonName) -> Result<Account> {
    if !by.name.eq_ignore_ascii_case(name) {
        by.require_admin()?;
    }
    get(conn, name).await
}

async fn check_room(conn: &mut Conn) -> Result<()> {
    if store::people::count(conn).await? >= MAX_PEOPLE {
        return Err(Kind::Limit.error(format!("A gateway holds at most {MAX_PEOPLE} people.")));
    }
    Ok(())
}
