//! Policies written in Rhai.
