//! Missions and their keys.
