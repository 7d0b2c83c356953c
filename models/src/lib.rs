//! The cloud models of cirrosim. They touch no files and no terminal.
//!
//! A [`Scenario`] holds the settings of every model. [`World::build`] checks what they mean and makes the world, which
//! runs to [`Results`](results::Results). Each model is one folder, and one line of the list in `model.rs`.

pub mod billing;
pub mod catalog;
pub mod cluster;
pub mod compute;
pub mod databases;
pub mod demand;
pub mod faults;
pub mod finance;
pub mod functions;
pub mod hybrid;
pub mod inputs;
pub mod jobs;
mod journal;
pub mod language;
mod managed;
pub mod messaging;
mod model;
mod monitor;
pub mod network;
pub mod policies;
pub mod questions;
pub mod quotas;
pub mod recovery;
pub mod sampling;
pub mod scaling;
mod scenario;
pub mod services;
mod setup;
pub mod storage;
pub mod streaming;
#[cfg(test)]
mod testing;
pub mod traffic;
pub mod transfers;
pub mod warehouse;
mod watchdog;
pub mod workflows;
mod world;

pub use journal::{Log, Pick, Watch};
pub use monitor::{MetricInfo, Objective, Period};
pub use scenario::Scenario;
pub use setup::{Excerpt, Key, Problem};
pub use world::{Probe, World};
