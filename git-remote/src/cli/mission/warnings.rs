//! The warnings about a mission's policy, and the question that some of them raise at a terminal.

use std::io::{self, IsTerminal};

use anyhow::{Result, bail};

use crate::{
    cli::{Client, output::agrees},
    domain::{
        MissionName,
        policy_warnings::{Warning, WarningCode},
        text,
    },
    operations::missions::{CheckedPolicy, MissionChange, PolicyCheck},
};

/// Prints each warning about a policy once.
#[derive(Default)]
pub(in crate::cli) struct Warnings {
    /// Of the policy file. The gateway does not know the file's name, nor the lines of files that were merged.
    lint: Vec<Warning>,
    may_ask: bool,
    printed: Vec<Warning>,
}

impl Warnings {
    /// `may_ask` is false if a flag says not to ask.
    pub fn new(lint: Vec<Warning>, may_ask: bool) -> Self {
        // A script may inherit a terminal's input, so output that is captured also means that nobody is there.
        let is_attended =
            io::stdin().is_terminal() && io::stdout().is_terminal() && io::stderr().is_terminal();
        Self { lint, may_ask: may_ask && is_attended, printed: Vec::new() }
    }

    /// Puts the file's lint in the place of the gateway's, and prints the warnings that are new.
    pub fn print(&mut self, warnings: &mut Vec<Warning>) {
        warnings.retain(|warning| warning.code != WarningCode::Lint);
        warnings.splice(..0, self.lint.clone());
        for warning in warnings.iter().filter(|warning| !self.printed.contains(warning)) {
            eprintln!("warning: {}", text::plain(warning));
        }
        self.printed.clone_from(warnings);
    }

    /// Asks the person at the terminal, if there is one, before a policy that needs confirmation is stored.
    pub async fn confirm(
        &mut self,
        client: &Client,
        mission: Option<&MissionName>,
        change: &MissionChange,
    ) -> Result<()> {
        if !self.may_ask || (change.policy.is_none() && change.repositories.is_none()) {
            return Ok(());
        }
        let check = PolicyCheck {
            mission: mission.cloned(),
            repositories: change.repositories.clone(),
            policy: change.policy.clone(),
            policy_text: change.policy_text.clone(),
        };
        let CheckedPolicy { warnings, .. } = client.post("/policy-check", &check).await?;
        self.ask_about(warnings)
    }

    pub fn may_ask(&self) -> bool {
        self.may_ask
    }

    /// Prints the warnings, and fails if one needs confirmation and the person does not give it.
    pub fn ask_about(&mut self, mut warnings: Vec<Warning>) -> Result<()> {
        self.print(&mut warnings);
        if warnings.iter().any(Warning::needs_confirmation) && !agrees("Use this policy anyway?")? {
            bail!("Nothing was changed. Change the policy, or run the command again with --yes.");
        }
        Ok(())
    }
}
