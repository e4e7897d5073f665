//! The seeded fault run.
