//! Pushes that land or are refused.
