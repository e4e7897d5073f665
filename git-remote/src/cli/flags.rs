//! A flag for each setting that is not a secret, made from the settings table.

use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};

use crate::settings::{self, Layer, Setting};

pub(super) type CommonFlags = Flags<false>;
pub(super) type ServerFlags = Flags<true>;

pub(super) struct Flags<const SERVER: bool>(pub Layer);

impl<const SERVER: bool> Flags<SERVER> {
    fn settings() -> impl Iterator<Item = Setting> {
        let settings = if SERVER { settings::OF_SERVER } else { settings::COMMON };
        settings.iter().copied().filter(|setting| !setting.secret)
    }
}

impl<const SERVER: bool> Args for Flags<SERVER> {
    fn augment_args(command: Command) -> Command {
        command.args(Self::settings().map(|setting| {
            let default =
                setting.default.map(|value| format!(" Default: {value}.")).unwrap_or_default();
            Arg::new(setting.name)
                .long(setting.flag())
                .value_name("VALUE")
                .help(format!("{}{default}", setting.help))
                .help_heading(if SERVER { "Settings" } else { "Common options" })
                .global(!SERVER)
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<const SERVER: bool> FromArgMatches for Flags<SERVER> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |setting: Setting| {
            Some((setting.name.to_owned(), matches.get_one::<String>(setting.name)?.clone()))
        };
        Ok(Self(Self::settings().filter_map(given).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.0.extend(Self::from_arg_matches(matches)?.0);
        Ok(())
    }
}
