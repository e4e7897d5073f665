//! Keeps one mission from taking every connection.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError, Weak},
};

use axum::http::Extensions;

use crate::domain::{Kind, MissionName, Result};

/// Each mission has a token, of which each of its connections holds a clone.
pub(crate) struct MissionConnections {
    per_mission: usize,
    tokens: Mutex<HashMap<MissionName, Weak<()>>>,
}

/// Counts one connection as that of the mission that made its latest request, if a mission did.
#[derive(Clone)]
pub(crate) struct ConnectionSlot {
    all: Arc<MissionConnections>,
    token: Arc<Mutex<Option<Arc<()>>>>,
}

impl MissionConnections {
    pub fn new(per_mission: usize) -> Arc<Self> {
        Arc::new(Self { per_mission, tokens: Mutex::default() })
    }

    pub fn slot(self: &Arc<Self>) -> ConnectionSlot {
        ConnectionSlot { all: self.clone(), token: Arc::default() }
    }
}

impl ConnectionSlot {
    /// Stops counting the connection, and lets a new request count it again.
    pub(crate) fn offer(&self, request: &mut Extensions) {
        self.hold(None);
        request.insert(self.clone());
    }

    /// Counts the request's connection as the mission's.
    pub fn take(request: &Extensions, mission: &MissionName) -> Result<()> {
        let Some(slot) = request.get::<Self>() else { return Ok(()) };
        let MissionConnections { per_mission, tokens } = &*slot.all;
        let mut tokens = tokens.lock().unwrap_or_else(PoisonError::into_inner);
        let token = tokens.get(mission).and_then(Weak::upgrade).unwrap_or_default();
        if Arc::strong_count(&token) > *per_mission {
            return Err(Kind::Limit.error(format!(
                "The mission has {per_mission} connections open, which is the limit. Retry when one has ended."
            )));
        }
        if tokens.insert(mission.clone(), Arc::downgrade(&token)).is_none() {
            tokens.retain(|_, token| token.strong_count() > 0);
        }
        slot.hold(Some(token));
        Ok(())
    }

    fn hold(&self, token: Option<Arc<()>>) {
        *self.token.lock().unwrap_or_else(PoisonError::into_inner) = token;
    }
}
