//! The gateway's settings: gathering them, and reading those that several modules need.

mod data_dir;
mod forge;
mod rows;
mod stored_app;
mod table;
mod watch;

use std::{
    fs,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs},
    path::PathBuf,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use pack_review::Scanner;
use secrecy::SecretString;
use url::Url;

pub(crate) use data_dir::DataDir;
pub(crate) use forge::{
    CompareMode, ForgeSettings, forge_kind, github, github_url, github_with_token, posts_statuses,
};
pub(crate) use github_client::Trust;
pub(crate) use rows::*;
pub(crate) use stored_app::{Draft, Record, StoredApp, app_conflicts};
pub(crate) use table::{Layer, Setting, Values, read_text, variable};
pub(crate) use watch::WatchSettings;

use crate::domain::{Urls, time};

/// Gathers flags, the environment, the settings file and, for the server's own commands, the stored App.
pub(crate) fn gather(flags: Layer, for_server: bool) -> Result<Values> {
    let values = explicit(flags, for_server)?;
    if for_server { with_stored_app(values) } else { Ok(values) }
}

/// Adds the App in the data folder, if there is one, as the last source.
pub(crate) fn with_stored_app(values: Values) -> Result<Values> {
    let layer = StoredApp::of(&values)?.map(|app| app.layer_under(&values)).unwrap_or_default();
    Ok(values.or(layer))
}

/// Gathers flags, the environment and the settings file.
///
/// Reviewers run commands inside clones that agents have written to, and a settings file can send a
/// token anywhere. So only the server's own commands take one from a git work tree unasked.
fn explicit(flags: Layer, for_server: bool) -> Result<Values> {
    let all = [COMMON, OF_SERVER].concat();
    let values = Values::default().or(flags).or(table::from_environment(&all));
    let mut path = values.optional::<PathBuf>(&CONFIG)?;
    let here = PathBuf::from("vaubaan.toml");
    if path.is_none() && here.exists() {
        if for_server
            || !std::env::current_dir()?.ancestors().any(|folder| folder.join(".git").exists())
        {
            path = Some(here);
        } else {
            eprintln!(
                "note: vaubaan.toml is inside a git work tree, so it is read only with --config vaubaan.toml"
            );
        }
    }
    let in_data_dir =
        || Some(data_dir(&values).ok()?.path().join("vaubaan.toml")).filter(|path| path.exists());
    let Some(path) = path.or_else(in_data_dir) else { return Ok(values) };
    let layer =
        table::from_toml(&read_text(&path)?, &all).with_context(|| path.display().to_string())?;
    Ok(values.or(layer))
}

pub(crate) fn data_dir(values: &Values) -> Result<DataDir> {
    DataDir::new(values.optional(&DATA_DIR)?)
}

pub(crate) fn database_url(values: &Values) -> Result<SecretString> {
    values.secret(&DATABASE_URL)?.map_or_else(|| Ok(data_dir(values)?.sqlite_url()?.into()), Ok)
}

pub(crate) fn listen(values: &Values) -> Result<SocketAddr> {
    let text: String = values.required(&LISTEN)?;
    let address = text.to_socket_addrs().ok().and_then(|mut addresses| addresses.next());
    address.with_context(|| {
        format!("VAUBAAN_LISTEN is {text:?}. Give an address and a port, like 127.0.0.1:8417.")
    })
}

/// The address by which this machine reaches a listener.
pub(crate) fn reachable(mut address: SocketAddr) -> SocketAddr {
    match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        _ => {}
    }
    address
}

/// An http or https address that carries no credential.
pub(crate) fn web_url(values: &Values, setting: &Setting) -> Result<Option<Url>> {
    let Some(text) = values.optional::<String>(setting)? else { return Ok(None) };
    let name = setting.variable();
    let url = text.parse::<Url>().ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.with_context(|| {
        format!("{name} must be an address that starts with https:// or http://.")
    })?;
    ensure!(
        url.username().is_empty() && url.password().is_none(),
        "{name} must not hold a user name or password."
    );
    Ok(Some(url))
}

pub(crate) fn public_url(values: &Values) -> Result<Option<Url>> {
    let url = web_url(values, &PUBLIC_URL)?;
    ensure!(
        url.as_ref().is_none_or(|url| &url[url::Position::BeforePath..] == "/"),
        "VAUBAAN_PUBLIC_URL must have no path, like https://git.example.com. Give the gateway a host name or a port of its own."
    );
    Ok(url)
}

/// Where a gateway with these settings has GitHub send a browser after a sign-in.
pub(crate) fn github_callback_url(values: &Values) -> Result<Url> {
    let scheme = if values.is_set(&TLS_CERT_FILE) { "https" } else { "http" };
    let base = match public_url(values)? {
        Some(url) => url.into(),
        None => format!("{scheme}://{}", reachable(listen(values)?)),
    };
    Ok(Urls::new(&base).sign_in_callback("github").parse()?)
}

pub(crate) fn extra_roots(values: &Values) -> Result<Option<Vec<u8>>> {
    let read = |path: PathBuf| {
        fs::read(&path).with_context(|| format!("VAUBAAN_EXTRA_ROOTS: {}", path.display()))
    };
    values.optional(&EXTRA_ROOTS)?.map(read).transpose()
}

/// The system's authorities and the extra roots.
pub(crate) fn trust(values: &Values) -> Result<Trust> {
    Ok(Trust::system_and(extra_roots(values)?.as_deref())?)
}

/// An HTTP client for everything but the forge. It trusts the extra roots, and follows no redirect.
pub(crate) fn http_client(values: &Values) -> Result<reqwest::ClientBuilder> {
    http_client_trusting(&trust(values)?)
}

pub(crate) fn http_client_trusting(trust: &Trust) -> Result<reqwest::ClientBuilder> {
    Ok(reqwest::Client::builder()
        .user_agent(concat!("vaubaan/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(Duration::from_secs(10))
        .tls_backend_preconfigured(trust.tls_backend()?))
}

pub(crate) fn scanner(values: &Values) -> Result<Scanner> {
    let Some(path) = values.optional::<PathBuf>(&SECRET_RULES)? else {
        return Ok(Scanner::builtin());
    };
    Scanner::with_gitleaks(&read_text(&path)?)
        .with_context(|| format!("VAUBAAN_SECRET_RULES: {}", path.display()))
}

pub(crate) fn duration(values: &Values, setting: &Setting) -> Result<Duration> {
    time::lenient_duration(&values.required::<String>(setting)?).with_context(|| setting.variable())
}

/// `None` is for ever.
pub(crate) fn keep_details_for(values: &Values) -> Result<Option<Duration>> {
    let text = values.optional::<String>(&KEEP_DETAILS_FOR)?;
    let text = text.filter(|text| !text.replace(' ', "").eq_ignore_ascii_case("forever"));
    let read = |text: String| time::check_age_to_remove(&text).and(time::duration(&text));
    text.map(read).transpose().with_context(|| KEEP_DETAILS_FOR.variable())
}

/// A warning for each setting whose duration has the unit `M`.
pub(crate) fn ambiguous_durations(values: &Values) -> Vec<String> {
    let warning = |setting: &Setting| {
        let why = time::check_unambiguous(&values.required::<String>(setting).ok()?).err()?;
        Some(format!("{} is read as minutes. {why}", setting.variable()))
    };
    let durations =
        [CLIENT_TIMEOUT, GITHUB_PATIENCE, GROUPS_FOR, RESTORE_POINTS_FOR, SESSION_FOR, WATCH_EVERY];
    durations.iter().filter_map(warning).collect()
}

pub(crate) fn size(values: &Values, setting: &Setting) -> Result<u64> {
    Ok(values.required::<ByteSize>(setting)?.as_u64())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(ascii_case_insensitive, parse_err_ty = String, parse_err_fn = not_a_mode)]
pub(crate) enum Switch {
    #[strum(serialize = "on", serialize = "true")]
    On,
    #[strum(serialize = "off", serialize = "false")]
    Off,
}

fn not_a_mode(text: &str) -> String {
    format!("{text:?} is not a mode")
}

/// The settings that the life cycle of a push depends on.
#[derive(Clone)]
pub(crate) struct PushSettings {
    /// Where packs are spooled.
    pub scratch: PathBuf,
    pub compare: CompareMode,
    pub staging: Switch,
    pub posts_statuses: bool,
    pub github_patience: Duration,
    pub restore_points_for: Duration,
    pub max_pack_size: u64,
    pub max_held_pack_size: u64,
    pub max_spool_size: u64,
    pub max_reviews: usize,
}

impl PushSettings {
    pub fn read(values: &Values) -> Result<Self> {
        Ok(Self {
            scratch: data_dir(values)?.scratch(),
            compare: ForgeSettings::read(values)?.compare,
            staging: values.required(&STAGING)?,
            posts_statuses: posts_statuses(values)?,
            github_patience: duration(values, &GITHUB_PATIENCE)?,
            restore_points_for: duration(values, &RESTORE_POINTS_FOR)?,
            max_pack_size: size(values, &MAX_PACK_SIZE)?,
            max_held_pack_size: size(values, &MAX_HELD_PACK_SIZE)?,
            max_spool_size: size(values, &MAX_SPOOL_SIZE)?,
            max_reviews: values.required::<std::num::NonZeroU16>(&MAX_REVIEWS)?.get().into(),
        })
    }

    /// How much of a refused pack is read and thrown away, so that git gets to hear why.
    pub fn max_discarded(&self) -> u64 {
        self.max_pack_size.max(1 << 30).saturating_mul(2)
    }
}
