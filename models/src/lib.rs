//! The cloud models of cirrosim. They touch no files and no terminal.
//!
//! A [`Scenario`] holds the settings of every model. [`World::build`] checks what they mean and makes the world, which
//! runs to [`Results`](results::Results). Each model is one folder, and one line of the list in `model.rs`.

mod billing;
pub mod catalog;
pub mod cluster;
pub mod compute;
mod databases;
mod demand;
pub mod faults;
mod finance;
pub mod functions;
mod hybrid;
pub mod inputs;
pub mod jobs;
mod journal;
pub mod language;
mod managed;
mod messaging;
mod model;
mod monitor;
mod network;
pub mod policies;
pub mod questions;
mod quotas;
mod recovery;
mod run;
pub mod sampling;
pub mod scaling;
mod scenario;
mod services;
mod setup;
mod storage;
mod streaming;
#[cfg(test)]
mod testing;
mod traffic;
pub mod transfers;
mod warehouse;
mod watchdog;
mod workflows;
mod world;

pub use journal::{Log, Pick, Watch};
pub use monitor::{MetricInfo, Objective, Period};
pub use scenario::Scenario;
pub use setup::{Excerpt, Key, Problem};
pub use world::{Probe, World};
