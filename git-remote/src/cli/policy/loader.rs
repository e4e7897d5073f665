//! Reading the policy that a command names. The gateway is asked only if `@NAME` is met.

use std::{cell::RefCell, collections::HashMap};

use anyhow::Result;
use pack_review::{LoadedPolicy, Policy, PolicyError};
use tokio::{runtime::Handle, task::block_in_place};

use crate::{
    cli::Client,
    domain::{PolicyName, text::plain},
    operations::shared_policies::PolicyInFull,
};

pub(in crate::cli) struct Loader<'a> {
    connect: &'a dyn Fn() -> Result<Client>,
    fetched: RefCell<HashMap<PolicyName, Policy>>,
}

impl<'a> Loader<'a> {
    pub fn new(connect: &'a dyn Fn() -> Result<Client>) -> Self {
        Self { connect, fetched: RefCell::default() }
    }

    pub(super) fn client(&self) -> Result<Client> {
        (self.connect)()
    }

    /// The current version of a shared policy, or another.
    pub(super) fn fetch(&self, name: &PolicyName, version: Option<i64>) -> Result<PolicyInFull> {
        let query = version.map(|version| format!("?version={version}")).unwrap_or_default();
        let (client, path) = (self.client()?, format!("/policies/{name}{query}"));
        block_in_place(|| Handle::current().block_on(client.get(&path)))
    }

    pub(super) fn shared(&self, name: &str) -> Result<Policy, String> {
        let name: PolicyName = name.parse()?;
        if let Some(policy) = self.fetched.borrow().get(&name) {
            return Ok(policy.clone());
        }
        let found = self
            .fetch(&name, None)
            .map_err(|why| format!("cannot get @{name} from the gateway. {why:#}"))?;
        let policy = Policy::parse(&found.expanded).map_err(|why| {
            format!("@{name} cannot be read ({why}). Use the gateway's version of vaubaan.")
        })?;
        self.fetched.borrow_mut().insert(name, policy.clone());
        Ok(policy)
    }

    pub fn read(&self, reference: &str) -> Result<LoadedPolicy, PolicyError> {
        Policy::load_with(reference, &|name| self.shared(name))
    }

    /// Like `read`, and prints the warnings on standard error.
    pub fn load(&self, reference: &str) -> Result<Policy> {
        let loaded = self.read(reference)?;
        loaded.warnings.iter().for_each(|warning| eprintln!("warning: {}", plain(warning)));
        Ok(loaded.policy)
    }

    /// What to send the gateway of a policy that was read from files.
    pub fn text(&self, loaded: &LoadedPolicy) -> Result<Option<String>> {
        Ok(loaded.text(&|name| self.shared(name))?)
    }
}
