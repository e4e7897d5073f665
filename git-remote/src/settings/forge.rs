//! Which forge the gateway is in front of, where that is, and how much of it is used.

use anyhow::{Context, Result, bail, ensure};
use github_client::Credentials;
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use super::{Switch, Values, app_conflicts, duration, extra_roots, not_a_mode, rows::*, web_url};
use crate::domain::ForgeKind;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(ascii_case_insensitive, parse_err_ty = String, parse_err_fn = not_a_mode)]
pub(crate) enum CompareMode {
    Required,
    #[strum(serialize = "best-effort", serialize = "best_effort")]
    BestEffort,
    Off,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ForgeSettings {
    pub kind: ForgeKind,
    /// Whether the gateway uses the forge's API.
    pub has_api: bool,
    pub compare: CompareMode,
}

impl ForgeSettings {
    pub fn read(values: &Values) -> Result<Self> {
        let (kind, compare) = (forge_kind(values)?, values.required(&COMPARE)?);
        if !kind.has_api() {
            ensure!(
                compare == CompareMode::Off || !values.is_set(&COMPARE),
                "With VAUBAAN_FORGE=git there is no compare API. Unset VAUBAAN_COMPARE, or name another forge."
            );
            return Ok(Self { kind, has_api: false, compare: CompareMode::Off });
        }
        // Where no forge is named, turning compare off turns the whole API off.
        Ok(Self { kind, has_api: compare != CompareMode::Off || values.is_set(&FORGE), compare })
    }
}

pub(crate) fn forge_kind(values: &Values) -> Result<ForgeKind> {
    values.required(&FORGE)
}

/// Whether landed tips get a commit status.
pub(crate) fn posts_statuses(values: &Values) -> Result<bool> {
    let is_on = values.required::<Switch>(&COMMIT_STATUS)? == Switch::On;
    let ForgeSettings { kind, has_api, .. } = ForgeSettings::read(values)?;
    let cause =
        if kind.has_api() { "VAUBAAN_COMPARE=off and no forge named" } else { "VAUBAAN_FORGE=git" };
    ensure!(
        !is_on || has_api,
        "VAUBAAN_COMMIT_STATUS=on needs the host's API, and with {cause} the gateway makes no API calls. Set \
         VAUBAAN_COMMIT_STATUS=off, or set VAUBAAN_FORGE to github or gitea."
    );
    Ok(is_on)
}

/// The forge's address. Only GitHub has a default one, to which another forge's token must not go.
pub(crate) fn github_url(values: &Values) -> Result<Url> {
    let kind = forge_kind(values)?;
    ensure!(
        kind == ForgeKind::default() || values.is_set(&GITHUB_URL),
        "VAUBAAN_FORGE is {}, so set VAUBAAN_GITHUB_URL to that host's address, like https://git.example.com.",
        kind.as_str()
    );
    let url = web_url(values, &GITHUB_URL)?.context("VAUBAAN_GITHUB_URL is not set")?;
    let api = ["/api/v1", "/api/v3"]
        .into_iter()
        .find(|api| url.path().trim_end_matches('/').ends_with(api));
    match api {
        Some(api) => {
            bail!("VAUBAAN_GITHUB_URL is the address of {kind}'s web pages. Leave out {api}.")
        }
        None => Ok(url),
    }
}

/// Where the forge is, and the gateway's credential there.
pub(crate) fn github(values: &Values) -> Result<github_client::Config> {
    let app = (values.optional(&GITHUB_APP_ID)?, values.secret(&GITHUB_APP_KEY)?);
    let forge = forge_kind(values)?;
    let credentials = match (values.secret(&GITHUB_TOKEN)?, app) {
        (_, (Some(_), _) | (_, Some(_))) if !forge.traits().has_apps => bail!(
            "{forge:#} has no Apps. Unset VAUBAAN_GITHUB_APP_ID and its key, and set VAUBAAN_GITHUB_TOKEN."
        ),
        (None, _) if !forge.traits().has_apps => {
            bail!(
                "The gateway has no credential for {forge}. Put an access token in VAUBAAN_GITHUB_TOKEN."
            )
        }
        (Some(token), (None, None)) => {
            let is_one_word = token.expose_secret().bytes().all(|byte| byte.is_ascii_graphic());
            ensure!(
                is_one_word,
                "VAUBAAN_GITHUB_TOKEN holds a space, a line break or a stray character. Copy it again."
            );
            Credentials::Token(token)
        }
        (None, (Some(id), Some(key_pem))) => Credentials::App { id, key_pem },
        (Some(_), _) => bail!("Both VAUBAAN_GITHUB_TOKEN and a GitHub App are set. Keep one."),
        (None, (None, None)) if let Some(conflict) = app_conflicts(values).pop() => bail!(conflict),
        (None, (None, None)) => bail!(
            "The gateway has no GitHub credential. `vaubaan github connect` makes one. \
             Set VAUBAAN_GITHUB_TOKEN, or VAUBAAN_GITHUB_APP_ID with VAUBAAN_GITHUB_APP_KEY_FILE, to use your own. \
             To try it without GitHub, run `vaubaan demo`."
        ),
        (None, _) => {
            bail!("A GitHub App needs both VAUBAAN_GITHUB_APP_ID and VAUBAAN_GITHUB_APP_KEY_FILE.")
        }
    };
    github_as(values, credentials)
}

/// The gateway's forge, with somebody else's token.
pub(crate) fn github_with_token(
    values: &Values,
    token: SecretString,
) -> Result<github_client::Config> {
    github_as(values, Credentials::Token(token))
}

fn github_as(values: &Values, credentials: Credentials) -> Result<github_client::Config> {
    Ok(github_client::Config {
        url: github_url(values)?,
        api_url: web_url(values, &GITHUB_API_URL)?,
        credentials,
        extra_roots_pem: extra_roots(values)?,
        patience: duration(values, &GITHUB_PATIENCE)?,
    })
}

#[cfg(test)]
mod tests {
    use super::{CompareMode::*, *};

    fn values(written: &str) -> Values {
        let pairs = written.split_whitespace().filter_map(|pair| pair.split_once('='));
        Values::default().or(pairs.map(|(name, value)| (name.into(), value.into())).collect())
    }

    #[test]
    fn compare_off_turns_the_api_off_only_where_no_forge_is_named() {
        for (written, kind, has_api, compare) in [
            ("", ForgeKind::GitHub, true, Required),
            ("compare=off", ForgeKind::GitHub, false, Off),
            ("compare=off forge=GitHub", ForgeKind::GitHub, true, Off),
            ("compare=off forge=gitea", ForgeKind::Gitea, true, Off),
            ("forge=FORGEJO", ForgeKind::Forgejo, true, Required),
            ("forge=git", ForgeKind::Git, false, Off),
        ] {
            assert_eq!(
                ForgeSettings::read(&values(written)).unwrap(),
                ForgeSettings { kind, has_api, compare }
            );
        }
    }

    #[test]
    fn settings_that_contradict_the_forge_are_refused_with_the_next_step() {
        let check = |written| {
            let values = values(written);
            posts_statuses(&values).and_then(|_| github(&values)).unwrap_err().to_string()
        };
        for (written, says) in [
            ("forge=gitlab", "github, gitea"),
            ("forge=gitea github_token=t", "set VAUBAAN_GITHUB_URL"),
            ("forge=git github_token=t", "set VAUBAAN_GITHUB_URL"),
            ("forge=gitea github_url=http://h", "no credential for Gitea"),
            ("forge=gitea github_token=t github_url=http://h/api/v1/", "Leave out /api/v1."),
            ("forge=gitea github_app_id=1", "Gitea has no Apps"),
            ("forge=git compare=required", "Unset VAUBAAN_COMPARE"),
            ("forge=git commit_status=on", "with VAUBAAN_FORGE=git"),
        ] {
            assert!(check(written).contains(says), "{written}: {}", check(written));
        }
    }
}
