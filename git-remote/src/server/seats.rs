//! Keeps one mission from taking every connection.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError, Weak},
};

use axum::http::Extensions;

use crate::{
    error::{Kind, Result},
    ids::MissionName,
};

/// Each mission has a token, of which each of its connections holds a clone.
pub(super) struct Seats {
    per_mission: usize,
    tokens: Mutex<HashMap<MissionName, Weak<()>>>,
}

/// One connection's seat. It belongs to the mission that made the connection's latest request, if any did.
#[derive(Clone)]
pub(crate) struct Seat {
    seats: Arc<Seats>,
    token: Arc<Mutex<Option<Arc<()>>>>,
}

impl Seats {
    pub fn new(per_mission: usize) -> Arc<Self> {
        Arc::new(Self { per_mission, tokens: Mutex::default() })
    }

    pub fn empty(self: &Arc<Self>) -> Seat {
        Seat { seats: self.clone(), token: Arc::default() }
    }
}

impl Seat {
    /// Frees the seat, and offers it to a new request.
    pub(super) fn offer(&self, request: &mut Extensions) {
        self.hold(None);
        request.insert(self.clone());
    }

    /// Counts the request's connection as the mission's.
    pub fn take(request: &Extensions, mission: &MissionName) -> Result<()> {
        let Some(seat) = request.get::<Self>() else { return Ok(()) };
        let Seats { per_mission, tokens } = &*seat.seats;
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
        seat.hold(Some(token));
        Ok(())
    }

    fn hold(&self, token: Option<Arc<()>>) {
        *self.token.lock().unwrap_or_else(PoisonError::into_inner) = token;
    }
}
