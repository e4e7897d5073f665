//! The log, on standard error.

use anyhow::bail;
use tracing::{Metadata, level_filters::LevelFilter};
use tracing_subscriber::{
    Layer, field::MakeExt, filter::filter_fn, fmt, layer::SubscriberExt, util::SubscriberInitExt,
};

use crate::{
    domain::text,
    settings::{self, Values},
};

/// Libraries log addresses, headers and bodies, which hold credentials. So only our own crates are logged.
const OWN_CRATES: [&str; 3] = ["vaubaan", "github_client", "pack_review"];

pub(crate) fn start_logging(values: &Values) -> anyhow::Result<()> {
    Ok(logger(values)?.try_init()?)
}

pub(super) fn logger(values: &Values) -> anyhow::Result<impl SubscriberInitExt> {
    let level: LevelFilter = values.required(&settings::LOG_LEVEL)?;
    let is_wanted = move |about: &Metadata<'_>| {
        let is_own =
            about.target().split("::").next().is_some_and(|name| OWN_CRATES.contains(&name));
        // Spans carry the push id, so they are kept at every level.
        is_own && (about.is_span() || *about.level() <= level)
    };
    let lines =
        fmt::layer().with_writer(std::io::stderr).with_target(false).log_internal_errors(false);
    let one_line = fmt::format::debug_fn(|out, field, value| {
        let value = text::plain(format_args!("{value:?}"));
        if field.name() == "message" {
            out.write_str(&value)
        } else {
            write!(out, "{field}={value}")
        }
    });
    let lines = match values.required::<String>(&settings::LOG_FORMAT)?.to_lowercase().as_str() {
        "json" => lines.json().flatten_event(true).with_span_list(false).boxed(),
        "text" => lines.with_ansi(false).fmt_fields(one_line.delimited(" ")).boxed(),
        other => bail!("VAUBAAN_LOG_FORMAT is {other:?}. Write json or text."),
    };
    // A filter on the layer alone loses the line that follows a library's `enabled!`.
    Ok(tracing_subscriber::registry().with(lines).with(filter_fn(is_wanted)))
}
