//! Replacing the user name and password with which the database is opened.

use anyhow::{Context, ensure};
use sqlx::{AnyConnection, Connection, any::AnyConnectOptions};
use url::Url;

use super::{ACQUIRE_WITHIN, Dialect, Store};

impl Store {
    /// Has new connections use `url`, if it names the database that is open, and that accepts it.
    pub async fn replace_login(&self, url: &str) -> anyhow::Result<()> {
        let place =
            |url: &Url| (url.host_str().map(str::to_owned), url.port(), url.path().to_owned());
        let options: AnyConnectOptions = url.parse().ok().context("It is not a database URL.")?;
        ensure!(
            place(&options.database_url) == place(&self.pool.connect_options().database_url),
            "It names another database, and moving to that needs a restart."
        );
        if self.dialect == Dialect::Postgres {
            let trial = tokio::time::timeout(ACQUIRE_WITHIN, AnyConnection::connect_with(&options));
            trial.await?.context("The database cannot be opened with it")?.close().await?;
            self.pool.set_connect_options(options.clone());
            self.write_pool.set_connect_options(options);
        }
        Ok(())
    }
}
