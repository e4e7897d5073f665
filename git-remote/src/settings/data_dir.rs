//! The data folder, and the files in it by which the CLI finds the local gateway.

use std::{
    fs,
    io::{self, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use secrecy::SecretString;

use super::read_text;
use crate::domain::token;

const ADMIN_TOKEN_FILE: &str = "admin-token";

#[derive(Clone)]
pub(crate) struct DataDir(PathBuf);

impl DataDir {
    pub(super) fn new(chosen: Option<PathBuf>) -> Result<Self> {
        let path = chosen.or_else(|| Some(dirs::data_dir()?.join("vaubaan")));
        Ok(Self(std::path::absolute(
            path.context("There is no home folder to keep data in. Set VAUBAAN_DATA_DIR.")?,
        )?))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Makes the folder, private to the user, if it is not there.
    pub fn create(&self) -> Result<()> {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(self.scratch()).with_context(
            || {
                format!(
                    "cannot make the data folder {}; set VAUBAAN_DATA_DIR to a writable place",
                    self.0.display()
                )
            },
        )
    }

    /// Where packs are spooled. The files have no names, so they vanish with the process that made them.
    pub fn scratch(&self) -> PathBuf {
        self.0.join("tmp")
    }

    pub(super) fn sqlite_url(&self) -> Result<String> {
        let url = url::Url::from_file_path(self.0.join("vaubaan.db"))
            .ok()
            .context("the data folder is not absolute")?;
        Ok(format!("sqlite://{}", url.path()))
    }

    /// The contents of a small private file, if it exists.
    pub fn read(&self, name: &str) -> Result<Option<String>> {
        let path = self.0.join(name);
        Ok(path.exists().then(|| read_text(&path)).transpose()?.map(|text| text.trim().to_owned()))
    }

    /// Replaces a small private file, all at once. One that has this text is left, so a gateway can start on a full disk.
    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        if self.read(name).is_ok_and(|own| own.as_deref() == Some(text)) {
            return Ok(());
        }
        let write = || -> io::Result<()> {
            let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
            writeln!(file, "{text}")?;
            file.as_file().sync_all()?;
            file.persist(self.0.join(name))?;
            Ok(())
        };
        write().with_context(|| format!("cannot write {name} in {}", self.0.display()))
    }

    pub fn admin_token_file(&self) -> PathBuf {
        self.0.join(ADMIN_TOKEN_FILE)
    }

    pub fn admin_token(&self) -> Result<Option<SecretString>> {
        Ok(self.read(ADMIN_TOKEN_FILE)?.filter(|token| !token.is_empty()).map(Into::into))
    }

    pub fn generate_admin_token(&self) -> Result<SecretString> {
        let token = token::generate(token::TOKEN_PREFIX);
        self.write(ADMIN_TOKEN_FILE, &token)?;
        Ok(token.into())
    }

    pub fn gateway_url(&self) -> Result<Option<String>> {
        self.read("gateway-url")
    }

    pub fn record_gateway_url(&self, url: &str) -> Result<()> {
        self.write("gateway-url", url)
    }
}
