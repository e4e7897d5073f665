//! A value that one mission's requests share, such as its part of a limit, for as long as any of them uses it.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError, Weak},
};

use crate::domain::MissionName;

pub(crate) struct PerMission<T>(Mutex<HashMap<MissionName, Weak<T>>>);

impl<T> Default for PerMission<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> PerMission<T> {
    /// The value that the mission is using, or else a new one. Its `strong_count` is the number of its users.
    pub fn get(&self, mission: &MissionName, new: impl FnOnce() -> Arc<T>) -> Arc<T> {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain(|_, value| value.strong_count() > 0);
        let value = all.get(mission).and_then(Weak::upgrade).unwrap_or_else(new);
        all.insert(mission.clone(), Arc::downgrade(&value));
        value
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mission_shares_its_value_only_with_itself_and_only_while_it_is_used() {
        let all = PerMission::default();
        let get = |mission: &str, new: u8| all.get(&mission.parse().unwrap(), || Arc::new(new));
        let first = get("a", 1);
        assert_eq!([*get("a", 2), *get("b", 3)], [1, 3]);
        drop(first);
        assert_eq!(*get("a", 4), 4);
    }
}
