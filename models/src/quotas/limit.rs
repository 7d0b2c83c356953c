//! The things that a quota can limit.

use results::{Notation, Unit};

/// What a quota limits. Amounts of `Disk`, `Stored`, and from `Published` on, are bytes. From `VmStarts` on they are
/// never given back, but counted by the minute, or for `Scanned` by the day.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Limit {
    Vms,
    Vcpus,
    Gpus,
    Addresses,
    Disk,
    Buckets,
    Stored,
    VmStarts,
    StorageReads,
    StorageWrites,
    KeyOperations,
    Invocations,
    Published,
    Delivered,
    Inserted,
    Scanned,
}

impl Limit {
    pub(super) const ALL: [Limit; 16] = {
        use Limit::*;
        [
            Vms,
            Vcpus,
            Gpus,
            Addresses,
            Disk,
            Buckets,
            Stored,
            VmStarts,
            StorageReads,
            StorageWrites,
            KeyOperations,
            Invocations,
            Published,
            Delivered,
            Inserted,
            Scanned,
        ]
    };

    /// Its key, how a sentence names it, what it refuses, and its unit.
    fn describe(self) -> (&'static str, &'static str, &'static str, Unit) {
        match self {
            Limit::Vms => ("vms", "VMs", "VM", Unit::Count),
            Limit::Vcpus => ("vcpus", "vCPUs", "VM", Unit::Count),
            Limit::Gpus => ("gpus", "GPUs", "VM", Unit::Count),
            Limit::Addresses => ("addresses", "addresses", "VM", Unit::Count),
            Limit::Disk => ("disk", "disk space", "disk", Unit::Bytes),
            Limit::Buckets => ("buckets", "buckets", "bucket", Unit::Count),
            Limit::Stored => ("stored", "stored bytes", "object", Unit::Bytes),
            Limit::VmStarts => ("vm_starts", "VM starts", "VM", Unit::PerSecond),
            Limit::StorageReads => ("storage_reads", "storage reads", "read", Unit::PerSecond),
            Limit::StorageWrites => ("storage_writes", "storage writes", "write", Unit::PerSecond),
            Limit::KeyOperations => ("key_operations", "key operations", "call", Unit::PerSecond),
            Limit::Invocations => ("invocations", "invocations", "call", Unit::PerSecond),
            Limit::Published => ("topic_writes", "publishing", "request", Unit::BytesPerSecond),
            Limit::Delivered => ("topic_reads", "deliveries", "request", Unit::BytesPerSecond),
            Limit::Inserted => ("table_writes", "streaming inserts", "request", Unit::BytesPerSecond),
            Limit::Scanned => ("scanned_per_day", "a day's queries", "scan", Unit::Bytes),
        }
    }

    pub(super) fn key(self) -> &'static str {
        self.describe().0
    }

    pub(super) fn label(self) -> &'static str {
        self.describe().1
    }

    /// What one thing that it refuses is called.
    pub(super) fn victim(self) -> &'static str {
        self.describe().2
    }

    pub(super) fn unit(self) -> Unit {
        self.describe().3
    }

    pub(super) fn is_rate(self) -> bool {
        matches!(self.unit(), Unit::PerSecond | Unit::BytesPerSecond)
    }

    pub(super) fn written(self, value: f64) -> String {
        Notation::PLAIN.value(self.unit(), value)
    }
}
