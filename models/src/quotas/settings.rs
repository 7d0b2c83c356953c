//! The settings of quotas.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Limit;
use crate::language::{Bandwidth, Named, Names, Rate, Size, Span};

/// An account within the clouds, with quotas of its own.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Project {
    /// Its quota in each cloud, by the cloud's name. What this does not state is as in the cloud's `quota`.
    #[serde(default)]
    pub quota: Named<Quota>,
}

/// Declares a table that has a key for each limit, and then keys of its own.
macro_rules! table_of_limits {
    ($(#[$meta:meta])* $name:ident { $($own:tt)* }) => {
        #[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        $(#[$meta])*
        pub struct $name {
            /// VMs, booting or running.
            pub vms: Option<u32>,
            /// Their cores.
            pub vcpus: Option<u32>,
            /// Their GPUs. A share of one counts as one.
            pub gpus: Option<u32>,
            /// Their `public_addresses`.
            pub addresses: Option<u32>,
            /// The size of all disks.
            pub disk: Option<Size>,
            /// Buckets.
            pub buckets: Option<u32>,
            /// What the buckets hold.
            pub stored: Option<Size>,
            /// How often VMs are started. Like every rate here, it is counted by the minute.
            pub vm_starts: Option<Rate>,
            /// How often objects are read.
            pub storage_reads: Option<Rate>,
            /// How often objects are written.
            pub storage_writes: Option<Rate>,
            /// How often encryption keys are used.
            pub key_operations: Option<Rate>,
            /// How often functions are called.
            pub invocations: Option<Rate>,
            /// How fast bytes are published to topics.
            pub topic_writes: Option<Bandwidth>,
            /// How fast subscriptions deliver bytes.
            pub topic_reads: Option<Bandwidth>,
            /// How fast bytes are streamed into the tables of warehouses.
            pub table_writes: Option<Bandwidth>,
            /// The bytes that on-demand queries are billed for in each day of the run.
            pub scanned_per_day: Option<Size>,
            $($own)*
        }

        impl $name {
            /// In things, bytes, or either a second.
            pub(super) fn of(&self, limit: Limit) -> Option<f64> {
                match limit {
                    Limit::Vms => self.vms.map(f64::from),
                    Limit::Vcpus => self.vcpus.map(f64::from),
                    Limit::Gpus => self.gpus.map(f64::from),
                    Limit::Addresses => self.addresses.map(f64::from),
                    Limit::Disk => self.disk.map(|size| size.0 as f64),
                    Limit::Buckets => self.buckets.map(f64::from),
                    Limit::Stored => self.stored.map(|size| size.0 as f64),
                    Limit::VmStarts => self.vm_starts.map(|rate| rate.0),
                    Limit::StorageReads => self.storage_reads.map(|rate| rate.0),
                    Limit::StorageWrites => self.storage_writes.map(|rate| rate.0),
                    Limit::KeyOperations => self.key_operations.map(|rate| rate.0),
                    Limit::Invocations => self.invocations.map(|rate| rate.0),
                    Limit::Published => self.topic_writes.map(|rate| rate.0),
                    Limit::Delivered => self.topic_reads.map(|rate| rate.0),
                    Limit::Inserted => self.table_writes.map(|rate| rate.0),
                    Limit::Scanned => self.scanned_per_day.map(|size| size.0 as f64),
                }
            }
        }
    };
}

table_of_limits! {
    /// The most that one project may have in one cloud. What is not stated has no limit.
    #[schemars(title = "quota")]
    Quota {
        /// Higher limits that are asked for.
        #[serde(default)]
        pub increases: Vec<QuotaIncrease>,
    }
}

table_of_limits! {
    /// A request for higher limits. It states the new values.
    #[schemars(title = "quota increase")]
    QuotaIncrease {
        /// When it is asked for. Default: when one of the limits that it raises first refuses something.
        pub from: Option<Span>,
        /// How long it then takes to be granted. Default: no time.
        pub delay: Option<Span>,
    }
}

/// A time in which zones start no VMs, though quota remains. Those that are running stay.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "stockout")]
pub struct Stockout {
    /// The zones. Default: all.
    pub zones: Option<Names>,
    /// The machine types that cannot be had. Default: no VM can.
    pub machines: Option<Names>,
    /// When it begins. Default: at the start.
    pub from: Option<Span>,
    /// When it ends. Default: never.
    pub until: Option<Span>,
}
