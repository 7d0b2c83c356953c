//! The `disk` and `file_share` tables.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::catalog::UnitPrice;
use crate::language::{Amount, Bandwidth, Names, Size, Span};

/// A block device: one for each VM of the pools that it is `on`, or one that is shared over the network `at` a site.
/// With neither, it is the kind of volume that pods claim.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Disk {
    /// The pools whose VMs each have one, as do the VMs that they burst into.
    pub on: Option<Names>,
    /// The datacenter or cloud of a shared one, as on a SAN.
    pub at: Option<String>,
    /// The zone of a shared one. Default: the first.
    pub zone: Option<String>,
    /// The project whose quotas and bill it counts toward. On VMs, it is theirs.
    pub project: Option<String>,
    /// What it is. This brings in its figures. Default: it has only the limits that are stated.
    #[serde(rename = "type")]
    pub kind: Option<DiskType>,
    /// How much it can hold.
    pub size: Size,
    /// How much it holds when it is new. Default: nothing.
    pub stored: Option<Size>,
    /// The most operations a second. For `gp3` and `premium-ssd-v2`, this many are bought.
    pub iops: Option<u32>,
    /// The most that it moves. For `gp3` and `premium-ssd-v2`, this much is bought.
    pub throughput: Option<Bandwidth>,
    /// The same for writes, if that differs.
    pub write_iops: Option<u32>,
    /// The same for writes, if that differs.
    pub write_throughput: Option<Bandwidth>,
    /// What each read or write takes besides its turn at those limits.
    pub latency: Option<Amount<Span>>,
    /// How far it may pass those limits while it has credits.
    pub burst: Option<DiskBurst>,
    /// The price of its size, such as `"$0.10/GiB/mo"`. Default: the catalog's.
    pub price: Option<UnitPrice>,
}

/// Files that any number of machines mount over the network. They share its limits.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileShare {
    /// Its datacenter or cloud.
    pub at: String,
    /// The one zone that it is in. Default: for Filestore and Azure Files the first, and otherwise all of them.
    pub zone: Option<String>,
    /// The project whose quotas and bill it counts toward.
    pub project: Option<String>,
    /// What it is. This brings in its figures. Default: it has only the limits that are stated.
    #[serde(rename = "type")]
    pub kind: Option<FileShareType>,
    /// How much it can hold.
    pub size: Size,
    /// How much it holds at the start. Default: nothing.
    pub stored: Option<Size>,
    /// The most operations a second.
    pub iops: Option<u32>,
    /// The most that it moves.
    pub throughput: Option<Bandwidth>,
    /// The same for writes, if that differs.
    pub write_iops: Option<u32>,
    /// The same for writes, if that differs.
    pub write_throughput: Option<Bandwidth>,
    /// What each read or write takes besides its turn at those limits.
    pub latency: Option<Amount<Span>>,
    /// How far it may pass those limits while it has credits.
    pub burst: Option<DiskBurst>,
    /// The price of its size, such as `"$0.30/GiB/mo"`. Default: the catalog's.
    pub price: Option<UnitPrice>,
}

/// A kind of disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum DiskType {
    /// A typical hard disk, which seeks and then transfers.
    Hdd,
    /// A typical SATA solid-state disk.
    Ssd,
    /// A typical NVMe solid-state disk.
    Nvme,
    /// GCP's disks in the VM's own host, in units of 375 GiB.
    LocalSsd,
    /// GCP's network volumes on hard disks.
    PdStandard,
    /// GCP's cheaper solid-state network volumes.
    PdBalanced,
    /// GCP's faster solid-state network volumes.
    PdSsd,
    /// AWS's network volumes whose IOPS follow their size, with burst credits.
    Gp2,
    /// AWS's network volumes whose IOPS and throughput are bought.
    Gp3,
    /// AWS's network volumes on hard disks, with burst credits for throughput.
    St1,
    /// Azure's network volumes whose IOPS and throughput are bought.
    #[serde(rename = "premium-ssd-v2")]
    PremiumSsdV2,
}

/// A kind of file share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum FileShareType {
    /// GCP's Filestore, Basic HDD.
    FilestoreHdd,
    /// GCP's Filestore, Basic SSD.
    FilestoreSsd,
    /// AWS's EFS with bursting throughput. It is billed, and earns credits, as if it were full.
    Efs,
    /// Azure Files, premium.
    AzureFiles,
}

/// Credits are earned while a disk is below its limits, and it starts with all that it can have.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "disk burst")]
pub struct DiskBurst {
    /// The most operations a second on credit.
    pub iops: Option<u32>,
    /// The most that it moves on credit.
    pub throughput: Option<Bandwidth>,
    /// How long all its credits last at that pace.
    pub lasts: Span,
}
