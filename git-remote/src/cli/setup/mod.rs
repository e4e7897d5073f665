//! `vaubaan setup`: what an agent's sandbox needs. It never reads the key, and calls no server.

mod agent;
mod apply;
mod merge;
mod rewrite;
mod servers;

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;
use url::Url;

use super::{Output, client, output::say};
use crate::settings::{self, Values};
use agent::Agent;
use rewrite::{Rewrite, Upstream};

const HELPER: &str = "!f() { test \"$1\" = get || return 0; if test -n \"$VAUBAAN_KEY\"; \
    then printf 'username=agent\\npassword=%s\\n' \"$VAUBAAN_KEY\"; \
    else echo 'vaubaan: Set VAUBAAN_KEY to the key of your mission.' >&2; echo quit=1; fi; }; f";

const INSTRUCTIONS: &str = "\
Your git remote is a gateway, vaubaan, that reviews each push. Push as usual, and read the
`remote:` lines: they name each rule that fired, its commits, and the git commands to run next.
`held` means that a person must approve; you cannot. The push then lands by itself, so do not work
around it; `git push -o wait` waits for the decision. Run `git fetch` once it has landed. `denied`
means that the policy forbids it, and `rejected` that a reviewer does: take the change out of every
commit, as the lines show. `git push -o check` tells you the verdict beforehand, `-o note=TEXT`
explains a risky change to the reviewer, and `-o pr` opens a pull request. The `vaubaan` MCP tools
show your rules, your pushes, issues, and your pull request's checks, logs and comments, and let you
answer there. Never print or commit `VAUBAAN_KEY`.
";

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  export VAUBAAN_KEY=vbk_…\n  vaubaan setup --url https://git.example.com --agent codex --apply\n\n\
    If the repositories are not at github.com, add --github-url URL. \
    If the gateway's certificate is self-signed, or from a private authority, add --extra-roots FILE."
)]
pub(super) struct Args {
    /// Write it to git's global configuration and to the two files below, keeping what they hold
    #[arg(long)]
    apply: bool,
    /// Write the MCP entry in this agent's own file and form. Default: Claude Code's, with AGENTS.md
    #[arg(long, ignore_case = true)]
    agent: Option<Agent>,
    /// Send only this owner's repositories through the gateway, so that others can still be cloned; repeatable
    #[arg(long, value_name = "OWNER", value_parser = owner)]
    owner: Vec<String>,
    /// Also rewrite addresses with this user name, as in org-123@github.com:acme/app; repeatable
    #[arg(long, value_name = "NAME", value_parser = owner)]
    user: Vec<String>,
    /// The address that the gateway stands in for. Default: VAUBAAN_GITHUB_URL, or https://github.com
    #[arg(long, value_name = "URL")]
    github_url: Option<String>,
    /// The file that lists the agent's MCP servers. Default: .mcp.json; for cursor .cursor/mcp.json; for codex ~/.codex/config.toml
    #[arg(long, value_name = "FILE")]
    mcp_file: Option<PathBuf>,
    /// The Markdown file with the agent's instructions. Default: AGENTS.md; for claude CLAUDE.md
    #[arg(long, value_name = "FILE")]
    instructions_file: Option<PathBuf>,
}

fn owner(text: &str) -> Result<String, String> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    let name = Some(text.trim()).filter(|name| !name.is_empty() && name.chars().all(is_plain));
    name.map(str::to_owned).ok_or_else(|| "give a user or organisation, such as acme".to_owned())
}

#[derive(Serialize)]
struct Setup {
    git_config: String,
    mcp: Value,
    /// `mcp` in the syntax of the agent's file.
    mcp_text: String,
    mcp_file: PathBuf,
    instructions: &'static str,
    instructions_file: PathBuf,
    /// What is left to do by hand.
    notes: Vec<String>,
    /// What `--apply` did.
    files: Vec<apply::File>,
}

pub(super) async fn run(args: Args, values: &Values, out: Output) -> Result<()> {
    let (gateway, agent) = (client::gateway_url(values)?, args.agent.unwrap_or(Agent::Claude));
    let (url, seen) = (upstream_url(&args, values)?, apply::addresses_in_use());
    let rewrites =
        Upstream { url: &url, users: &args.user, seen: &seen }.rewrites(&gateway, &args.owner);
    let (authority, mcp) = (authority(&gateway, values)?, agent.mcp(&below(&gateway, "mcp")));
    let usual = if matches!(args.agent, Some(Agent::Claude)) { "CLAUDE.md" } else { "AGENTS.md" };
    let mut setup = Setup {
        git_config: git_config(&gateway, &rewrites, authority.as_deref()),
        mcp_text: agent.merge("", &mcp)?,
        mcp,
        mcp_file: args.mcp_file.map_or_else(|| agent.mcp_file(), Ok)?,
        instructions: INSTRUCTIONS,
        instructions_file: args.instructions_file.unwrap_or(usual.into()),
        notes: authority.map(|path| trust_notes(agent, &path)).unwrap_or_default(),
        files: Vec::new(),
    };
    if !args.apply {
        return out.print(&setup, show);
    }
    setup.files = apply::apply(&setup, agent)?;
    out.print(&setup, |setup| {
        setup.files.iter().for_each(|file| say!("{file}"));
        setup.notes.iter().for_each(|note| say!("{note}"));
    })?;
    apply::check_other_rewrites(&rewrites)
}

fn upstream_url(args: &Args, values: &Values) -> Result<Url> {
    let Some(url) = &args.github_url else { return settings::github_url(values) };
    let flag = [(settings::GITHUB_URL.name.to_owned(), url.clone())];
    settings::github_url(&Values::default().or(flag.into()))
}

/// The whole path of the file that git is to check the gateway's certificate by, if one is named.
fn authority(gateway: &Url, values: &Values) -> Result<Option<PathBuf>> {
    if gateway.scheme() != "https" {
        return Ok(None);
    }
    settings::trust(values)?;
    Ok(values.optional::<PathBuf>(&settings::EXTRA_ROOTS)?.map(std::path::absolute).transpose()?)
}

fn trust_notes(agent: Agent, authority: &Path) -> Vec<String> {
    let overriding = apply::path_in_variable("GIT_SSL_CAINFO").filter(|path| path != authority);
    let overridden = overriding.map(|path| {
        format!(
            "GIT_SSL_CAINFO is set, and git prefers it to its configuration. Unset it, or add {} to {}.",
            authority.display(),
            path.display()
        )
    });
    overridden.into_iter().chain([agent.trust_note(authority)]).collect()
}

fn below(url: &Url, path: &str) -> String {
    format!("{}/{path}", url.as_str().trim_end_matches('/'))
}

fn git_config(gateway: &Url, rewrites: &[Rewrite], authority: Option<&Path>) -> String {
    let quoted = |text: &str| {
        format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
    };
    let origin = quoted(&gateway.origin().ascii_serialization());
    let mut lines = Vec::new();
    for Rewrite { to, from } in rewrites {
        lines.push(format!("[url {}]", quoted(to)));
        lines.extend(from.iter().map(|prefix| format!("\tinsteadOf = {}", quoted(prefix))));
    }
    if let Some(path) = authority {
        lines.push(format!("[http {origin}]"));
        lines.push(format!("\tsslCAInfo = {}", quoted(&path.to_string_lossy())));
    }
    // git-lfs asks for credentials without a path.
    lines.push(format!("[credential {origin}]"));
    lines.push("\t# The empty value drops earlier helpers, which might store the key.".to_owned());
    lines.extend(["\thelper =".to_owned(), format!("\thelper = {}", quoted(HELPER))]);
    lines.join("\n") + "\n"
}

fn show(setup: &Setup) {
    for (heading, text) in [
        ("At the end of ~/.gitconfig", &*setup.git_config),
        (
            &format!("In the agent's list of MCP servers, {}", setup.mcp_file.display()),
            &setup.mcp_text,
        ),
        (
            &format!("In the agent's instructions, {}", setup.instructions_file.display()),
            setup.instructions,
        ),
    ] {
        say!("# {heading}");
        text.lines().for_each(|line| say!("{line}"));
        say!();
    }
    setup.notes.iter().for_each(|note| say!("# {note}"));
    say!("# Next: add --apply to write these, and give the agent its key as VAUBAAN_KEY.");
}
