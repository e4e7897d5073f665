//! Having a browser make the App, wherever that browser is, and storing what GitHub then gives.

use std::{
    env,
    io::{self, BufRead, IsTerminal, Read},
    net::Ipv4Addr,
    process::Stdio,
    thread,
};

use anyhow::{Context, Result, anyhow, bail};
use github_client::{AppManifest, Error, NewApp};
use tokio::{
    net::TcpListener,
    sync::mpsc,
    time::{Instant, sleep, timeout},
};

use super::{Connect, LOOK_EVERY, MAX_NAME};
use crate::{
    domain::{app_code::Returned, token},
    fronts::connect::{self, Form, Pages},
    settings::{self, DataDir, Draft, Record, StoredApp},
};

/// In bytes. What follows is read as another line.
const MAX_LINE: u64 = 16 << 10;

const FINISH_LATER: &str = "If GitHub has made the App, run this again within the hour, and paste only the \
    code: what stands between `code=` and `&` in the browser's address.";

impl Connect<'_> {
    pub(super) async fn create(&mut self, data_dir: &DataDir) -> Result<StoredApp> {
        let values = self.values;
        let (github_url, callback_url) =
            (settings::github_url(values)?, settings::github_callback_url(values)?);
        let github_api_url = settings::web_url(values, &settings::GITHUB_API_URL)?;
        let mut draft = Draft::begin(data_dir)?;
        let code = self.ask_for_code(&callback_url).await?;
        let app = self.registry.convert(&code).await.map_err(|why| match why {
            Error::Unavailable(_) => anyhow!("{why} {FINISH_LATER}"),
            _ => why.into(),
        })?;
        let client_id = app.client_id.clone();
        let record = Record { id: app.id, client_id, github_url, github_api_url, callback_url };
        self.store(&mut draft, &record, &app).await?;
        let stored = StoredApp::read(data_dir)?.context("the App's folder has been removed")?;
        self.tell(&format!("The App is made, and stored in {}.", stored.folder.display()));
        Ok(stored)
    }

    /// The key exists only in memory now, so a failure is tried again until the time is up.
    async fn store(&self, draft: &mut Draft, record: &Record, app: &NewApp) -> Result<()> {
        let Err(why) = draft.store(record, app) else { return Ok(()) };
        self.tell(&format!(
            "The App's key is not stored yet ({why:#}). Put that right; this keeps trying."
        ));
        let started = Instant::now();
        while started.elapsed() < self.args.timeout {
            sleep(LOOK_EVERY).await;
            if draft.store(record, app).is_ok() {
                return Ok(());
            }
        }
        Err(why.context(
            "The App's key could not be stored. Delete the App at GitHub, and run this again",
        ))
    }

    async fn ask_for_code(&mut self, callback_url: &url::Url) -> Result<String> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, self.args.port.unwrap_or(0)))
            .await
            .context("cannot listen on loopback; give another --port, or none")?;
        let (port, state) = (listener.local_addr()?.port(), token::generate(""));
        let form = self.form(callback_url, port, &state)?;
        let (owner, without_server) = (form.owner.clone(), form.data_url()?);
        let (sender, mut from_browser) = mpsc::channel(1);
        self.tell(&format!("This makes a private GitHub App of {owner}."));
        if self.args.org.is_none() {
            self.tell("It cannot reach an organization's repositories: for those, start again with --org ORG.");
        }
        if self.args.paste {
            drop(listener);
            self.tell("Paste this whole line into a browser's address bar:");
        } else {
            let url = connect::start_url(port, &state);
            self.pages = Some(Pages::serve(listener, form, state.clone(), sender));
            self.tell(&format!(
                "Open this in a browser:\n\n  {url}\n\n\
                 If the browser is on another machine, first run this there:\n\n  \
                 ssh -N -L {port}:127.0.0.1:{port} USER@THIS_SERVER\n\n\
                 Or, with no tunnel, paste this whole line into its address bar:"
            ));
            if !self.args.no_browser {
                open_browser(&url);
            }
        }
        self.tell(&format!(
            "\n{without_server}\n\n\
             With that line, GitHub ends at a page that does not load. Paste that page's address here.\n\
             Waiting…"
        ));
        let mut lines = lines_of_stdin();
        let wait = async {
            loop {
                tokio::select! {
                    Some(returned) = from_browser.recv() => return Ok(returned),
                    line = lines.recv() => match line {
                        Some(line) => if let Some(returned) = self.read_pasted(&line, &state) {
                            return Ok(returned);
                        },
                        None if self.args.paste => {
                            bail!("Standard input was closed before an address was pasted. {FINISH_LATER}")
                        }
                        None => {
                            self.tell("Standard input is closed, so only the first address can finish this.");
                            return from_browser.recv().await.context("the pages are no longer served");
                        }
                    },
                }
            }
        };
        match timeout(self.args.timeout, wait).await {
            Err(_) => bail!("Timed out: no App was made within {}. {FINISH_LATER}", self.waited()),
            Ok(returned) => match returned? {
                Returned::Code(code) => Ok(code),
                Returned::WrongState => bail!(
                    "The `state` that came back is wrong: the address is from another run, or was cut short, or \
                     is not from your form. Nothing was stored. {FINISH_LATER}"
                ),
            },
        }
    }

    fn form(&self, callback_url: &url::Url, port: u16, state: &str) -> Result<Form> {
        let organization = self.args.org.as_deref();
        let ending = organization.map_or_else(|| token::random_text(6), str::to_owned);
        let usual_name = String::from_iter(format!("vaubaan-{ending}").chars().take(MAX_NAME));
        let form = self.registry.form(AppManifest {
            name: self.args.name.as_ref().unwrap_or(&usual_name),
            organization,
            homepage: &callback_url.origin().ascii_serialization(),
            callback_url: callback_url.as_str(),
            redirect_url: &connect::return_url(port),
            state,
        })?;
        Ok(Form {
            action: form.action.into(),
            manifest: form.manifest,
            permissions: form.permissions,
            owner: organization.unwrap_or("your own account").to_owned(),
        })
    }

    fn read_pasted(&self, line: &str, state: &str) -> Option<Returned> {
        let returned = Returned::of_pasted(line, state);
        if returned.is_none() && !line.trim().is_empty() {
            self.tell("That has no code. Paste the address that GitHub ends at, which has `?code=` in it.");
        }
        returned
    }
}

/// The channel closes when standard input does. A thread reads it, since a read cannot be cancelled.
fn lines_of_stdin() -> mpsc::Receiver<String> {
    let (sender, lines) = mpsc::channel(1);
    thread::spawn(move || {
        loop {
            let mut line = Vec::new();
            let read = io::stdin().lock().take(MAX_LINE).read_until(b'\n', &mut line);
            let line = String::from_utf8_lossy(&line).into_owned();
            if !matches!(read, Ok(1..)) || sender.blocking_send(line).is_err() {
                return;
            }
        }
    });
    lines
}

/// Only for a person at this machine's own screen. The address is printed, so a failure needs no message.
fn open_browser(url: &str) {
    let is_set = |name| env::var_os(name).is_some_and(|value| !value.is_empty());
    let is_mac = cfg!(target_os = "macos");
    let has_screen = is_mac || is_set("DISPLAY") || is_set("WAYLAND_DISPLAY");
    if has_screen && !is_set("SSH_CONNECTION") && io::stdin().is_terminal() {
        let mut opener = tokio::process::Command::new(if is_mac { "open" } else { "xdg-open" });
        // In a group of its own, so that Ctrl-C here does not close the browser.
        opener.arg(url).process_group(0);
        let _ = opener.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    }
}
