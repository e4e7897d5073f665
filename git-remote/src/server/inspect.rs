//! Reading the database that the settings name, whether or not a gateway runs on it.

use std::sync::Arc;

use anyhow::Result;
use secrecy::ExposeSecret;

use crate::{
    clock,
    domain::{MissionName, mission::PresetAdditions},
    settings::{self, Values},
    store::{self, Store},
};

/// The active missions that lack rules of their preset. Creates and migrates nothing.
pub(crate) async fn preset_additions(
    values: &Values,
) -> Result<Vec<(MissionName, PresetAdditions)>> {
    let url = settings::database_url(values)?;
    let store = Store::open_as_it_is(url.expose_secret(), Arc::new(clock::now)).await?;
    let policies = async { store::missions::active_policies(&mut store.read().await?).await }.await;
    store.close().await;
    let lacking =
        |(name, policy): (_, Arc<_>)| PresetAdditions::of(&name, &policy).map(|it| (name, it));
    Ok(policies?.into_iter().filter_map(lacking).collect())
}
