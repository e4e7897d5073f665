//! What admins do with people.

use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::{
    Account, Identity, Person, Purpose, Role,
    account::{self, Vouched},
    tokens,
};
use crate::{
    audit::Entry,
    error::{Kind, Result},
    gateway::Gateway,
    ids::PersonName,
    missions::RepoPatterns,
    store::{self, Json, Text, Tx},
    text,
    time::Time,
};

const MAX_GROUPS: usize = 200;
const MAX_GROUP_NAME: usize = 200;

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = User)]
pub(crate) struct UserView {
    pub name: PersonName,
    /// The role in force. Null for someone who is disabled, or whose provider gives none now.
    pub role: Option<Role>,
    /// The role that an admin gave.
    pub given_role: Option<Role>,
    /// The groups that an admin gave.
    pub groups: Vec<String>,
    /// Empty: every repository.
    pub repositories: Vec<String>,
    pub slack_id: Option<String>,
    pub identity: Option<Identity>,
    pub vouched: Option<Vouched>,
    /// Null for the first admin.
    pub created_at: Option<Time>,
    pub disabled_at: Option<Time>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct AddedUser {
    #[serde(flatten)]
    pub view: UserView,
    /// Their API token, shown this once.
    pub token: String,
    pub token_id: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NewUser {
    pub name: PersonName,
    /// Default: reviewer.
    pub role: Option<Role>,
    #[serde(default)]
    pub groups: Vec<String>,
    /// Globs. Empty: every repository.
    #[serde(default)]
    pub repositories: Vec<String>,
    /// A Slack member id, like U0123ABCD.
    pub slack_id: Option<String>,
    /// Lets them sign in through a provider.
    pub identity: Option<Identity>,
}

/// What is left out stays as it is. A list replaces the present one.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct UserChange {
    pub role: Option<Role>,
    /// Takes back the role that an admin gave, so that only their provider's groups give one.
    #[serde(default)]
    pub role_from_provider: bool,
    pub groups: Option<Vec<String>>,
    /// Empty: every repository.
    pub repositories: Option<Vec<String>>,
    /// Empty: none.
    pub slack_id: Option<String>,
}

impl From<&Account> for UserView {
    fn from(account: &Account) -> Self {
        let repositories = account.repositories.as_ref().map(|limit| limit.as_slice().to_vec());
        Self {
            name: account.name.clone(),
            role: account.person().map(|person| person.role),
            given_role: account.given_role(),
            groups: account.member_of.to_vec(),
            repositories: repositories.unwrap_or_default(),
            slack_id: account.slack_id.clone(),
            identity: account.identity(),
            vouched: account.vouched.as_deref().cloned(),
            created_at: (!account.is_first_admin()).then_some(account.created_at),
            disabled_at: account.disabled_at,
        }
    }
}

impl UserChange {
    fn apply(self, account: &mut Account) -> Result<()> {
        match (self.role, self.role_from_provider) {
            (Some(role), false) => account.role = Some(Text(role)),
            (None, false) => {}
            (None, true) if account.issuer.is_some() => account.role = None,
            _ => {
                return Err(Kind::Invalid.error(
                    "A role comes from a provider only for someone who has an identity there, and is given no other.",
                ));
            }
        }
        if let Some(groups) = self.groups {
            account.member_of = Json(checked_groups(&groups)?);
        }
        if let Some(written) = self.repositories {
            let limit = (!written.is_empty()).then(|| RepoPatterns::parse(&written));
            account.repositories = limit.transpose()?.map(Json);
        }
        if let Some(id) = self.slack_id {
            account.slack_id = checked_slack_id(&id)?;
        }
        if account.given_role() == Some(Role::Admin) && account.repositories.is_some() {
            return Err(Kind::Invalid.error(
                "An admin sees every repository. Make them a reviewer, or lift the limit on repositories.",
            ));
        }
        Ok(())
    }
}

fn checked_groups(written: &[String]) -> Result<Vec<String>> {
    let mut groups: Vec<_> = written.iter().map(|group| group.trim().to_owned()).collect();
    let is_fit = |group: &String| {
        (1..=MAX_GROUP_NAME).contains(&group.len()) && !group.contains(text::is_deceptive)
    };
    if groups.len() > MAX_GROUPS || !groups.iter().all(is_fit) {
        return Err(Kind::Invalid.error(format!(
            "Give up to {MAX_GROUPS} groups, each of 1 to {MAX_GROUP_NAME} visible characters."
        )));
    }
    groups.sort();
    groups.dedup();
    Ok(groups)
}

fn checked_slack_id(written: &str) -> Result<Option<String>> {
    let id = written.trim().to_ascii_uppercase();
    let is_id = id.starts_with(['U', 'W'])
        && id.len() <= 32
        && id.bytes().all(|b| b.is_ascii_alphanumeric());
    if !is_id && !id.is_empty() {
        return Err(Kind::Invalid.error(
            "A Slack member id looks like U0123ABCD. In Slack, open the profile and choose \"Copy member ID\".",
        ));
    }
    Ok(is_id.then_some(id))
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
    let view = UserView::from(account);
    Entry::new(by.actor(), action).detail(json!(view)).record(tx).await?;
    Ok(view)
}

/// Starts a change to someone other than the first admin.
async fn edit(gateway: &Gateway, by: &Person, name: &PersonName) -> Result<(Tx, Account)> {
    by.require_admin()?;
    let mut tx = gateway.store.write().await?;
    let account = account::get(&mut tx, name).await?;
    if account.is_first_admin() {
        return Err(Kind::Conflict.error(
            "The first admin is whoever holds VAUBAAN_ADMIN_TOKEN, and cannot be changed. Change that token instead.",
        ));
    }
    Ok((tx, account))
}

async fn finish(mut tx: Tx, by: &Person, action: &str, account: &Account) -> Result<UserView> {
    let view = save(&mut tx, by, action, account).await?;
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

/// The first admin, then everyone else by name.
pub(crate) async fn list(gateway: &Gateway, by: &Person) -> Result<Vec<UserView>> {
    by.require_admin()?;
    let others = store::people::list(&mut *gateway.store.read().await?).await?;
    Ok([Account::first_admin()].iter().chain(&others).map(Into::into).collect())
}

pub(crate) async fn show(gateway: &Gateway, by: &Person, name: &PersonName) -> Result<UserView> {
    Ok((&account::get_for(&mut *gateway.store.read().await?, by, name).await?).into())
}

pub(crate) async fn add(gateway: &Gateway, by: &Person, new: NewUser) -> Result<AddedUser> {
    by.require_admin()?;
    let NewUser { name, role, groups, repositories, slack_id, identity } = new;
    let mut account = Account::new(name, Some(Role::Reviewer));
    let (groups, repositories) = (Some(groups), Some(repositories));
    UserChange { role, role_from_provider: false, groups, repositories, slack_id }
        .apply(&mut account)?;

    let mut tx = gateway.store.write().await?;
    if let Some(Account { name, .. }) = account::find(&mut tx, &account.name).await? {
        return Err(Kind::Conflict.error(format!(
            "The name {name} is taken, and names are never reused. Choose another."
        )));
    }
    account::check_room(&mut tx).await?;
    if let Some(identity) = &identity {
        bind(&mut tx, by, &mut account, identity).await?;
    }
    let view = save(&mut tx, by, "user.added", &account).await?;
    let issued = tokens::add(gateway, &mut tx, by, &account, None).await?;
    tx.commit().await?;
    Ok(AddedUser { view, token: issued.token, token_id: issued.view.id })
}

pub(crate) async fn update(
    gateway: &Gateway,
    by: &Person,
    name: &PersonName,
    change: UserChange,
) -> Result<UserView> {
    let (tx, mut account) = edit(gateway, by, name).await?;
    change.apply(&mut account)?;
    finish(tx, by, "user.updated", &account).await
}

/// Ends the person's sessions, links and tokens. Enabling them again brings none back.
pub(crate) async fn disable(gateway: &Gateway, by: &Person, name: &PersonName) -> Result<UserView> {
    let (mut tx, mut account) = edit(gateway, by, name).await?;
    account.disabled_at.get_or_insert_with(Time::now);
    account.vouched = None;
    store::people::delete_credentials(&mut tx, &account.name, Purpose::ALL).await?;
    finish(tx, by, "user.disabled", &account).await
}

pub(crate) async fn enable(gateway: &Gateway, by: &Person, name: &PersonName) -> Result<UserView> {
    let (tx, mut account) = edit(gateway, by, name).await?;
    account.disabled_at = None;
    finish(tx, by, "user.enabled", &account).await
}

/// Gives the person another identity, and ends their sessions. Their name, votes and tokens stay.
pub(crate) async fn move_to(
    gateway: &Gateway,
    by: &Person,
    name: &PersonName,
    identity: Identity,
) -> Result<UserView> {
    let (mut tx, mut account) = edit(gateway, by, name).await?;
    bind(&mut tx, by, &mut account, &identity).await?;
    store::people::delete_credentials(&mut tx, &account.name, Purpose::SIGN_INS).await?;
    finish(tx, by, "user.moved", &account).await
}
