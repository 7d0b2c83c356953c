//! The `bucket` tables.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::catalog::UnitPrice;
use crate::demand::Profile;
use crate::language::{Amount, Bandwidth, Named, Names, OrList, OrTable, Rate, Share, Size, Span};

/// A store of objects, with the classes and rules of its cloud's provider.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Bucket {
    /// Its cloud or datacenter, or several that each keep a copy.
    pub at: Names,
    /// How widely it is kept. Default: by how many places `at` names.
    pub redundancy: Option<Redundancy>,
    /// The project whose quotas and bill it counts toward.
    pub project: Option<String>,
    /// The class of new objects. Default: the warmest.
    pub class: Option<String>,
    /// Changes to the provider's classes, and classes of your own, which count as colder in the order written.
    #[serde(default)]
    pub classes: Named<ObjectClass>,
    /// What it holds at the start.
    pub objects: Option<OrList<Objects, Objects>>,
    /// Objects that arrive in bulk, besides those that services and jobs write.
    pub ingest: Option<OrList<Ingest, Ingest>>,
    /// How often objects are read in bulk as they age, besides what services and jobs read.
    pub reads: Option<OrList<BulkReads, BulkReads>>,
    /// What the owners of objects replace or delete.
    #[serde(default)]
    pub churn: Vec<Churn>,
    /// Rules that move objects to colder classes, or delete them.
    #[serde(default)]
    pub lifecycle: Vec<LifecycleRule>,
    /// Whether an object that is replaced or deleted stays as a noncurrent version. Default: false.
    #[serde(default)]
    pub versioning: bool,
    /// How long what has been deleted is still kept and billed. Default: `"7d"` on GCP, otherwise no time.
    pub soft_delete: Option<Span>,
    /// The age before which an object cannot be deleted or replaced.
    pub retention: Option<OrTable<Span, Retention>>,
    /// Times during which no object can be deleted or replaced.
    #[serde(default)]
    pub holds: Vec<Hold>,
    /// The key that is called for each object that is read or written.
    pub encryption_key: Option<String>,
    /// The kind of its objects, on Azure. Default: `"block"`.
    pub blob: Option<Blob>,
    /// Larger objects are uploaded in parts of this size, each a billed request. Default: the provider's largest.
    pub part_size: Option<Size>,
    /// How fast objects are restored from a class that is offline. Default: `"standard"`.
    pub restore: Option<RestoreSpeed>,
    /// How long a restored copy is kept, at the price of the warmest class. Default: `"1d"`.
    pub restored_for: Option<Span>,
    /// The most reads that it takes. Default: the provider's limit, or none.
    pub read_limit: Option<Rate>,
    /// The most writes that it takes. Default: the provider's limit, or none.
    pub write_limit: Option<Rate>,
    /// Over how many prefixes requests are spread, on AWS, whose limits are for each. Default: 1.
    pub prefixes: Option<u32>,
}

/// How widely a bucket is kept.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Redundancy {
    /// In the zones of one region. It outlives a zone.
    #[default]
    Regional,
    /// In two regions. It outlives one.
    DualRegion,
    /// In three regions or more.
    MultiRegion,
}

/// The terms of a class of storage. What is not stated is the provider's, or else ideal.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "object class")]
pub struct ObjectClass {
    /// What each read or write takes besides moving its bytes.
    pub first_byte: Option<Amount<Span>>,
    /// The most that one connection carries.
    pub throughput: Option<Bandwidth>,
    /// An object that leaves sooner is billed for the rest of this time.
    pub min_duration: Option<Span>,
    /// A smaller object is billed as this large.
    pub min_size: Option<Size>,
    /// The age before which no lifecycle rule may move an object here.
    pub min_age: Option<Span>,
    /// What is billed with each object at this class's price.
    pub overhead: Option<Size>,
    /// What is billed with each object at the warmest class's price.
    pub warm_overhead: Option<Size>,
    /// The chance that an object lasts a year.
    pub durability: Option<Share>,
    /// Whether it is kept in the site's first zone only, and is down when that is.
    pub zonal: Option<bool>,
    /// How long restores take. With this, the class is offline, and each read waits for one.
    pub restore: Option<RestoreTimes>,
    /// What it costs. Default: the catalog's prices.
    pub prices: Option<ClassPrices>,
}

/// How long a restore takes, at each speed that is offered.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "restore times")]
pub struct RestoreTimes {
    /// At the fastest speed.
    pub expedited: Option<Amount<Span>>,
    /// At the usual speed.
    pub standard: Option<Amount<Span>>,
    /// At the cheapest speed.
    pub bulk: Option<Amount<Span>>,
}

/// The prices of a class.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "class prices")]
pub struct ClassPrices {
    /// For what it holds, such as `"$0.02/GiB/mo"`.
    pub storage: Option<UnitPrice>,
    /// For writes, and for moves into the class, such as `"$0.005/1000"`.
    pub write: Option<UnitPrice>,
    /// For reads.
    pub read: Option<UnitPrice>,
    /// For what is read, such as `"$0.01/GiB"`.
    pub retrieval: Option<UnitPrice>,
}

/// How fast an object is restored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum RestoreSpeed {
    /// The fastest. Azure calls it high priority.
    Expedited,
    /// The usual one.
    #[default]
    Standard,
    /// The cheapest.
    Bulk,
}

/// A kind of blob on Azure.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Blob {
    /// Up to 50,000 blocks of 4,000 MiB. Only these have tiers.
    #[default]
    Block,
    /// Up to 50,000 blocks of 4 MiB.
    Append,
    /// Up to 8 TiB, written 4 MiB at a time.
    Page,
}

/// Objects that are there at the start.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "objects")]
pub struct Objects {
    /// How many.
    pub count: u64,
    /// The size of each.
    pub size: Amount<Size>,
    /// How old each is. Lifecycle rules for younger ages have already moved it. Default: new.
    pub age: Option<Amount<Span>>,
    /// The class that they were written in. Default: the bucket's.
    pub class: Option<String>,
}

/// Objects that arrive steadily, by `rate` or `throughput`, or in batches, by `count`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "ingest")]
pub struct Ingest {
    /// The size of each.
    pub size: Amount<Size>,
    /// How many arrive.
    pub rate: Option<Profile<Rate>>,
    /// How much arrives, such as `"2TB/d"`.
    pub throughput: Option<Bandwidth>,
    /// How many are in a batch.
    pub count: Option<u64>,
    /// The time from one batch to the next. Default: there is one batch.
    pub every: Option<Span>,
    /// How much more arrives with each year after `from`, compounded. Default: no growth.
    pub growth: Option<Share>,
    /// The class that they are written in. Default: the bucket's.
    pub class: Option<String>,
    /// When the first arrive. Default: at the start.
    pub from: Option<Span>,
    /// When no more do. Default: at the end.
    pub until: Option<Span>,
}

/// How often each live object is read whole, from some age until that of the next entry.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "bulk reads")]
pub struct BulkReads {
    /// Default: from when it is written.
    pub age: Option<Span>,
    /// For each object, such as `"2/mo"`.
    pub rate: Rate,
    /// Where the readers are, which decides what egress is billed. Default: beside the bucket.
    pub origin: Option<String>,
}

/// What becomes of some of the objects that reach an age.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "churn")]
pub struct Churn {
    /// The age.
    pub age: Span,
    /// The share that is replaced by new objects of the same size.
    pub replace: Option<Share>,
    /// The share that is deleted.
    pub delete: Option<Share>,
}

/// Moves or deletes the objects that meet all its conditions.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "lifecycle rule")]
pub struct LifecycleRule {
    /// It acts on live objects, this long after they were written.
    pub age: Option<Span>,
    /// It acts on old versions, this long after they were replaced or deleted.
    pub noncurrent: Option<Span>,
    /// The least size that it acts on. Default: 128 KiB for a move on AWS, otherwise any.
    pub min_size: Option<Size>,
    /// The greatest size that it acts on. Default: any.
    pub max_size: Option<Size>,
    /// The class that it moves them to.
    pub class: Option<String>,
    /// Whether it deletes them. Default: false.
    #[serde(default)]
    pub delete: bool,
}

/// A retention policy.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "retention")]
pub struct Retention {
    /// The age before which an object cannot be deleted or replaced.
    pub period: Span,
    /// Whether the period can only be lengthened, as with a bucket lock or S3's compliance mode. Default: false.
    #[serde(default)]
    pub locked: bool,
    /// Later periods, which apply to the objects already there too.
    #[serde(default)]
    pub changes: Vec<RetentionChange>,
}

/// A new retention period.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "retention change")]
pub struct RetentionChange {
    /// When it applies.
    pub from: Span,
    /// The period.
    pub period: Span,
}

/// A hold on every object of a bucket, such as a legal one.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "hold")]
pub struct Hold {
    /// When it is placed. Default: at the start.
    pub from: Option<Span>,
    /// When it is released. Default: never.
    pub until: Option<Span>,
    /// Whether the retention period starts again at its release. Default: false.
    #[serde(default)]
    pub event_based: bool,
}
