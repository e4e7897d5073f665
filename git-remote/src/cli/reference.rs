//! The reference of commands and settings, made from the program's own tables so that it cannot go stale.

use clap::{Arg, Command};

use crate::settings::{self, Setting};

pub(super) fn markdown(mut root: Command) -> String {
    root.build();
    let mut page = String::from(
        "# Command and settings reference\n\n\
         This page is the output of `vaubaan reference`.\n\n\
         Commands that print data take `--json`. Exit codes: 0 done, 1 refused or failed, 2 wrong usage. `push wait` has two more.\n\n\
         ## Settings\n\n\
         Each setting is a flag (`--public-url`), a variable (`VAUBAAN_PUBLIC_URL`) and a key in `vaubaan.toml` \
         (`public_url`), in that order of precedence. A secret has no flag, and has a second form \
         (`VAUBAAN_GITHUB_TOKEN_FILE`, `github_token_file`) that names a file holding it. A list is comma-separated, \
         or a TOML array, whose items stay whole. \
         Inside a git work tree, only `serve`, `doctor`, `backup` and `restore` read `./vaubaan.toml` without `--config`, \
         since an agent may have written it.\n\n\
         | Variable | Default | Meaning |\n|---|---|---|\n",
    );
    page.extend([settings::COMMON, settings::OF_SERVER].concat().iter().map(setting));
    page += "\n## Commands\n";
    root.get_subcommands_mut().for_each(|command| describe(command, &mut page));
    page
}

fn cell(text: impl ToString) -> String {
    text.to_string().replace('|', "\\|").replace('\n', " ")
}

fn setting(setting: &Setting) -> String {
    let secret = if setting.secret { " (secret)" } else { "" };
    let default = setting.default.map(|value| format!("`{value}`")).unwrap_or_default();
    format!("| `{}`{secret} | {default} | {} |\n", setting.variable(), cell(setting.help))
}

fn describe(command: &mut Command, page: &mut String) {
    if command.get_name() == "help" {
        return;
    }
    if !command.has_subcommands() || !command.is_subcommand_required_set() {
        let usage = command.render_usage().to_string();
        let about = command.get_about().map(ToString::to_string).unwrap_or_default();
        *page += &format!(
            "\n### `{}`\n\n{about}.\n",
            usage.trim_start_matches("Usage: ").lines().next().unwrap_or_default()
        );
        let is_own = |arg: &&Arg| {
            !arg.is_global_set()
                && arg.get_help_heading() != Some("Settings")
                && arg.get_id() != "help"
        };
        let rows: String = command.get_arguments().filter(is_own).filter_map(argument).collect();
        if !rows.is_empty() {
            *page += &format!("\n| Argument | Meaning |\n|---|---|\n{rows}");
        }
        page.extend(command.get_after_help().map(|examples| format!("\n```\n{examples}\n```\n")));
    }
    command.get_subcommands_mut().for_each(|command| describe(command, page));
}

fn argument(arg: &Arg) -> Option<String> {
    Some(format!("| `{}` | {} |\n", cell(arg), cell(arg.get_help()?)))
}
