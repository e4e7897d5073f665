//! What `doctor` needs of the database that the settings name, whether or not a gateway runs on it.

use std::sync::Arc;

use anyhow::Result;
use secrecy::ExposeSecret;

use crate::{
    clock,
    domain::{MissionName, RepoName, mission::PresetAdditions},
    settings::{self, Values},
    store::{self, Store},
};

/// The active missions that lack rules of their preset. Creates and migrates nothing.
pub(crate) async fn preset_additions(
    values: &Values,
) -> Result<Vec<(MissionName, PresetAdditions)>> {
    let store = open(values).await?;
    let policies = async { store::missions::active_policies(&mut store.read().await?).await }.await;
    store.close().await;
    let lacking =
        |(name, policy): (_, Arc<_>)| PresetAdditions::of(&name, &policy).map(|it| (name, it));
    Ok(policies?.into_iter().filter_map(lacking).collect())
}

/// Tells the watcher that the branches of `doctor --write` are about to appear in a repository.
pub(crate) async fn announce_probes(values: &Values, repository: &RepoName) -> Result<()> {
    let store = open(values).await?;
    let announce = async {
        let mut tx = store.write().await?;
        store::watch::own_moves::add_doctor_run(&mut tx, repository).await?;
        tx.commit().await
    };
    let announced = announce.await;
    store.close().await;
    Ok(announced?)
}

async fn open(values: &Values) -> Result<Store> {
    let url = settings::database_url(values)?;
    Store::open_as_it_is(url.expose_secret(), Arc::new(clock::now)).await
}
