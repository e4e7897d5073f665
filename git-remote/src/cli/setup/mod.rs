//! `vaubaan setup`: what an agent's sandbox needs. It never reads the key, and calls no server.

mod apply;
mod merge;

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::{Value, json};
use url::Url;

use super::{Output, client, output::say};
use crate::settings::{self, Values};

const HELPER: &str = "!f() { test \"$1\" = get || return 0; if test -n \"$VAUBAAN_KEY\"; \
    then printf 'username=agent\\npassword=%s\\n' \"$VAUBAAN_KEY\"; \
    else echo 'vaubaan: Set VAUBAAN_KEY to the key of your mission.' >&2; echo quit=1; fi; }; f";

const INSTRUCTIONS: &str = "\
Your git remote is a gateway, vaubaan, that reviews each push. Push as usual, and read the
`remote:` lines: they name each rule that fired and the command to run next. `held` means that a
person must approve. The push then lands by itself, so do not work around it; `git push -o wait`
waits for the decision. `denied` means that the policy forbids it: take the change out of your
commits. `git push -o check` tells you the verdict beforehand, `-o note=TEXT` explains a risky
change to the reviewer, and `-o pr` opens a pull request. The `vaubaan` MCP tools show your rules,
your pushes and your pull request's checks and comments. Never print or commit `VAUBAAN_KEY`.
";

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  export VAUBAAN_KEY=vbk_…\n  vaubaan setup --url https://git.example.com --apply"
)]
pub(super) struct Args {
    /// Write it to git's global configuration and to the two files below, keeping what they hold
    #[arg(long)]
    apply: bool,
    /// Send only this owner's repositories through the gateway, so that others can still be cloned; repeatable
    #[arg(long, value_name = "OWNER", value_parser = owner)]
    owner: Vec<String>,
    /// The address that the gateway stands in for. Default: VAUBAAN_GITHUB_URL, or https://github.com
    #[arg(long, value_name = "URL")]
    github_url: Option<String>,
    /// The JSON file that lists the agent's MCP servers
    #[arg(long, value_name = "FILE", default_value = ".mcp.json")]
    mcp_file: PathBuf,
    /// The Markdown file with the agent's instructions
    #[arg(long, value_name = "FILE", default_value = "AGENTS.md")]
    instructions_file: PathBuf,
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
    instructions: &'static str,
    /// What `--apply` did.
    files: Vec<apply::File>,
}

/// One `url` section of git's configuration.
struct Rewrite {
    to: String,
    from: [String; 3],
}

pub(super) async fn run(args: Args, values: &Values, out: Output) -> Result<()> {
    let gateway = client::gateway_url(values)?;
    let flag =
        args.github_url.iter().map(|url| (settings::GITHUB_URL.name.to_owned(), url.clone()));
    let flag = Values::default().or(flag.collect());
    let github = settings::web_url(
        if args.github_url.is_some() { &flag } else { values },
        &settings::GITHUB_URL,
    )?;
    let rewrites =
        rewrites(&gateway, &github.context("VAUBAAN_GITHUB_URL is not set")?, &args.owner);
    let server = json!({
        "type": "http",
        "url": below(&gateway, "mcp"),
        "headers": { "Authorization": "Bearer ${VAUBAAN_KEY}" },
    });
    let mut setup = Setup {
        git_config: git_config(&gateway, &rewrites),
        mcp: json!({ "mcpServers": { "vaubaan": server } }),
        instructions: INSTRUCTIONS,
        files: Vec::new(),
    };
    if !args.apply {
        return out.print(&setup, show);
    }
    setup.files = apply::apply(&setup, &args)?;
    out.print(&setup, |setup| setup.files.iter().for_each(|file| say!("{file}")))?;
    apply::check_other_rewrites(&rewrites)
}

fn below(url: &Url, path: &str) -> String {
    format!("{}/{path}", url.as_str().trim_end_matches('/'))
}

fn rewrites(gateway: &Url, github: &Url, owners: &[String]) -> Vec<Rewrite> {
    let host = github.host_str().unwrap_or_default();
    let rewrite = |prefix: &str| Rewrite {
        to: below(gateway, &format!("git/{prefix}")),
        from: [
            below(github, prefix),
            format!("git@{host}:{prefix}"),
            format!("ssh://git@{host}/{prefix}"),
        ],
    };
    if owners.is_empty() {
        return vec![rewrite("")];
    }
    owners.iter().map(|owner| rewrite(&format!("{owner}/"))).collect()
}

fn git_config(gateway: &Url, rewrites: &[Rewrite]) -> String {
    let quoted = |text: &str| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""));
    let mut lines = Vec::new();
    for Rewrite { to, from } in rewrites {
        lines.push(format!("[url {}]", quoted(to)));
        lines.extend(from.iter().map(|prefix| format!("\tinsteadOf = {}", quoted(prefix))));
    }
    // git-lfs asks for credentials without a path.
    lines.push(format!("[credential {}]", quoted(&gateway.origin().ascii_serialization())));
    lines.push("\t# The empty value drops earlier helpers, which might store the key.".to_owned());
    lines.extend(["\thelper =".to_owned(), format!("\thelper = {}", quoted(HELPER))]);
    lines.join("\n") + "\n"
}

fn show(setup: &Setup) {
    for (heading, text) in [
        ("At the end of ~/.gitconfig", &*setup.git_config),
        ("In the agent's list of MCP servers", &format!("{:#}", setup.mcp)),
        ("In the agent's instructions", setup.instructions),
    ] {
        say!("# {heading}");
        text.lines().for_each(|line| say!("{line}"));
        say!();
    }
    say!("# Next: add --apply to write these, and give the agent its key as VAUBAAN_KEY.");
}
