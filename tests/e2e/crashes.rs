//! Crashes, restarts and GitHub's faults.
