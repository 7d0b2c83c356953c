//! The `database` and `api` tables.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::catalog::UnitPrice;
use crate::language::{Amount, Bandwidth, Names, Number, Rate, Share, Size, Span, Work};
use crate::services::RateLimit;

/// A managed database. Steps and traffic call `NAME.read`, `NAME.write` and `NAME.scan`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Database {
    /// What it is. This sets its rules and the defaults of the other keys.
    pub kind: DatabaseKind,
    /// The sites that its replicas are dealt to in turn, and then their zones. The first has its primary or leader.
    pub at: Names,
    /// The project that pays for it. Default: none.
    pub project: Option<String>,
    /// How many copies of the data there are: Bigtable's clusters, or a quorum's N. Default: its kind's.
    pub replicas: Option<u32>,
    /// The nodes, or shards, of each replica. Default: 1.
    pub nodes: Option<u32>,
    /// Changes to that number, in order of time, for Bigtable and Spanner.
    #[serde(default)]
    pub resize: Vec<NodeResize>,
    /// How that number follows the load, for Bigtable and Spanner. Default: it does not.
    pub autoscale: Option<NodeAutoscale>,
    /// How many operations each node computes at once. Default: 4 for SQL, and otherwise 1.
    pub cores: Option<u32>,
    /// For SQL, the memory of each instance, which is paid for. Default: 4 GiB for each core.
    pub memory: Option<Size>,
    /// The work of each operation at each node that does it. Default: its kind's.
    #[serde(default)]
    pub cpu: OperationWork,
    /// What each operation takes besides, which uses up nothing. Default: no time.
    pub latency: Option<Amount<Span>>,
    /// How many operations each node's disk does. Default: no limit.
    pub iops: Option<Rate>,
    /// The share of reads that need no disk. Every write needs it. Default: `"0%"`.
    pub buffer_hit_rate: Option<Share>,
    /// For Bigtable, what its data is on. Default: `"ssd"`.
    pub medium: Option<BigtableMedium>,
    /// How much each replica holds at the start. Default: nothing is paid for, and its tablets are spread already.
    pub stored: Option<Size>,
    /// Its rows, and which of them are asked for.
    #[serde(default)]
    pub rows: DatabaseRows,
    /// For a sharded store, how many replicas a read waits for. Default: its kind's.
    pub read_quorum: Option<u32>,
    /// For a sharded store, how many replicas a write waits for. Default: its kind's.
    pub write_quorum: Option<u32>,
    /// Which replica takes an operation. Default: `"primary"` for SQL and documents, and otherwise `"nearest"`.
    pub routing: Option<ReplicaRouting>,
    /// The most operations under way. More are rejected as `throttled`. Default: no limit.
    pub connections: Option<u32>,
    /// For SQL, how many copies take reads and lag behind. They are dealt to the sites after the first. Default: 0.
    pub read_replicas: Option<u32>,
    /// For SQL, whether a standby in a second zone has every write before it is answered. Default: `false`.
    #[serde(default)]
    pub high_availability: bool,
    /// How long it takes to replace a primary that has failed. Default: `"60s"` for SQL, `"10s"` for documents and no
    /// time for Spanner.
    pub failover: Option<Span>,
    /// Times at which it is made to fail over.
    #[serde(default)]
    pub forced_failovers: Vec<Span>,
    /// Its backups, and when one is restored. Default: none.
    pub backups: Option<DatabaseBackups>,
    /// The price of each node of each replica. Default: the catalog's.
    pub price: Option<UnitPrice>,
    /// The price of what each replica stores. Default: the catalog's.
    pub storage_price: Option<UnitPrice>,
}

/// What a database is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum DatabaseKind {
    /// Ranges of keys on nodes, in clusters that each take writes and pass them on.
    Bigtable,
    /// One primary with locks on rows, as Cloud SQL has.
    Sql,
    /// Ranges of keys on nodes, with writes that a majority of replicas must have.
    Spanner,
    /// A sharded store in the manner of Dynamo.
    KeyValue,
    /// A sharded store whose writes go to a primary.
    Document,
    /// A sharded store whose writes are cheaper than its reads.
    Column,
    /// A sharded store whose reads visit three shards.
    Graph,
    /// An index whose reads visit every shard.
    Search,
    /// A sharded store in memory.
    Cache,
}

/// The work of each operation.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "work of operations")]
pub struct OperationWork {
    /// Of a read.
    pub read: Option<Amount<Work>>,
    /// Of a write.
    pub write: Option<Amount<Work>>,
    /// Of a scan. Default: what its `response_size`, or else 1 MB, takes at its kind's rate.
    pub scan: Option<Amount<Work>>,
}

/// What Bigtable's data is on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum BigtableMedium {
    /// A node does 17,000 reads or 14,000 writes a second, and serves 5 TiB.
    Ssd,
    /// A node does 500 reads or 10,000 writes a second, and serves 16 TiB.
    Hdd,
}

/// A database's rows.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "rows")]
pub struct DatabaseRows {
    /// How many are in use. Default: 1000000.
    pub count: Option<u32>,
    /// The size of one, unless a call states its own sizes. Default: `"1KiB"`.
    pub size: Option<Size>,
    /// What their keys are like. Default: `"uniform"`.
    #[serde(default)]
    pub keys: RowKeys,
    /// How many salts or fields keys begin with. Default: 100.
    pub prefixes: Option<u32>,
    /// The exponent of Zipf's law, for rows with `"zipf"` (default: 1) and for fields with `"field-promoted"` (default: 0).
    pub skew: Option<Number>,
}

/// The design of row keys.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum RowKeys {
    /// Hashed, and equally popular.
    #[default]
    Uniform,
    /// Hashed, and some far more popular than others.
    Zipf,
    /// Each write adds a row at the end. Reads are of any row.
    Sequential,
    /// Each write adds a row at the end, and reads are of the latest rows.
    Timestamp,
    /// Timestamps behind one of some salts. A scan visits every node.
    Salted,
    /// Timestamps behind a field, such as a device's name.
    FieldPromoted,
}

/// Which replica takes an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ReplicaRouting {
    /// The primary takes all. For Bigtable this is single-cluster routing, which does not fail over by itself.
    Primary,
    /// The nearest that is up, and equally near ones in turn. Where there is a primary, writes still go to it.
    Nearest,
}

/// A new number of nodes.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "resize of nodes")]
pub struct NodeResize {
    /// When it happens.
    pub from: Span,
    /// The nodes of each replica.
    pub nodes: u32,
}

/// Grows at once to what CPU and storage need, and shrinks by a tenth each ten minutes.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "autoscaling of nodes")]
pub struct NodeAutoscale {
    /// The fewest nodes. Default: 1.
    pub min: Option<u32>,
    /// The most nodes.
    pub max: u32,
    /// The target for CPU. Default: `"60%"`.
    pub cpu: Option<Share>,
    /// The target for storage. Default: `"50%"`.
    pub storage: Option<Share>,
}

/// Snapshots, which slow nothing. The first is there at the start.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "backups")]
pub struct DatabaseBackups {
    /// The time between them.
    pub every: Span,
    /// Times at which the latest is restored. The database is down meanwhile, and later writes are lost.
    #[serde(default)]
    pub restores: Vec<Span>,
    /// How fast one is restored. Default: `"100MB/s"`.
    pub throughput: Option<Bandwidth>,
}

/// A service that is paid for by the call, such as vision, speech, translation or prediction.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Api {
    /// The cloud or datacenter that answers.
    pub at: String,
    /// The project that pays for it. Default: none.
    pub project: Option<String>,
    /// How long it takes to answer, however busy it is.
    pub latency: Amount<Span>,
    /// Its quota. Calls beyond it are rejected as `throttled`, and are free. Default: no limit.
    pub rate_limit: Option<RateLimit>,
    /// The price of its units, such as `"$1.50/1000"`.
    pub price: Option<UnitPrice>,
    /// How many units a call is: images, characters or spans of audio. Default: 1.
    pub units: Option<Amount<Number>>,
}
