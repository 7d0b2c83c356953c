//! The `warehouse` tables.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::language::{Amount, Bandwidth, Factor, Named, Names, OrList, Share, Size, Span, Weight, Work};
use crate::storage::Access;

/// A data warehouse, as BigQuery. A call to `NAME.QUERY` runs a query, and one to `NAME.TABLE` streams rows into a
/// table.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Warehouse {
    /// The cloud or datacenter that it is in.
    pub at: String,
    /// The project whose quotas and bill it counts toward.
    pub project: Option<String>,
    /// Slots that are paid for by the hour. Default: queries are paid for by the byte, and each project has 2,000 slots.
    pub reservation: Option<SlotReservation>,
    /// Memory that keeps the columns which were read last, as BI Engine does. Default: none.
    pub memory: Option<WarehouseMemory>,
    /// The most queries that run at once. Up to 1,000 more wait in order. Default: no limit.
    pub concurrency: Option<u32>,
    /// What the service takes to accept a query or an insert, besides the network. Default: no time.
    pub latency: Option<Amount<Span>>,
    /// How fast one slot reads a table. Default: `"100MB/s"`.
    pub scan_rate: Option<Bandwidth>,
    /// How fast one slot shuffles. Default: `"25MB/s"`.
    pub shuffle_rate: Option<Bandwidth>,
    /// Its tables, by name.
    pub tables: Named<WarehouseTable>,
    /// Its queries, by name.
    #[serde(default)]
    pub queries: Named<Query>,
}

/// Slots that all projects share equally, and within each project all queries.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "slot reservation")]
pub struct SlotReservation {
    /// How many are always paid for. Default: none.
    pub slots: Option<u32>,
    /// The most that it grows to, in steps of 50 that are kept for at least a minute. Default: it does not grow.
    pub max: Option<u32>,
}

/// An in-memory tier. What a query finds there is not billed.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "warehouse memory")]
pub struct WarehouseMemory {
    /// How much is paid for.
    pub size: Size,
    /// The tables that may use it. Default: all that are not external.
    pub tables: Option<Names>,
    /// How many times faster a slot reads from it. Default: `"10x"`.
    pub speedup: Option<Factor>,
}

/// A table, stored by column.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "warehouse table")]
pub struct WarehouseTable {
    /// What it holds at the start. Default: nothing.
    pub size: Option<Size>,
    /// The weight of each column in its size. Default: queries read whole rows.
    pub columns: Option<Named<Weight>>,
    /// How it is divided by time. Default: it is not.
    pub partitions: Option<TablePartitions>,
    /// Whether it is sorted by the column that the `matches` of its queries filter on. Default: false.
    #[serde(default)]
    pub clustered: bool,
    /// Without `partitions`: how long it has been unchanged at the start. Default: `"0s"`.
    pub age: Option<Span>,
    /// The size of a streamed row, and of an insert whose caller states no `request_size`. Default: `"1KiB"`.
    pub row_size: Option<Size>,
    /// Data that is added in bulk, which is free.
    pub load: Option<TableLoad>,
    /// The bucket or file share that holds its files, and is paid for in place of the warehouse's storage.
    pub external: Option<Access>,
    /// With `external`: whether columns can be read apart, as in Parquet but not in CSV. Default: true.
    pub columnar: Option<bool>,
}

/// Equal spans of time, each with the rows that were added in it.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "table partitions")]
pub struct TablePartitions {
    /// The span of each, of at least an hour. Default: `"1d"`.
    pub every: Option<Span>,
    /// How many of them, just before the start, share the table's `size`. It is needed if there is one.
    pub count: Option<u32>,
    /// How long after its end each is deleted. Default: never.
    pub expiry: Option<Span>,
}

/// A load that recurs.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "table load")]
pub struct TableLoad {
    /// The time to the first, and between them: at least a minute.
    pub every: Span,
    /// What each adds.
    pub size: Size,
}

/// A query. It reads, computes and shuffles, in that order.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "query")]
pub struct Query {
    /// What it reads of a table, or a list of these for a join.
    pub read: OrList<TableRead, TableRead>,
    /// Its work on a slot for each GB that it reads. Default: none.
    pub cpu_per_gb: Option<Work>,
    /// Its work besides that. Default: none.
    pub cpu: Option<Amount<Work>>,
    /// What it shuffles, against what it reads. Default: nothing.
    pub shuffle: Option<Factor>,
    /// The most slots that it can use. Default: one for each 64 MiB that it reads.
    pub parallelism: Option<u32>,
    /// The size of its result. Default: nothing.
    pub result: Option<Size>,
    /// The table that the result is added to, in place of going to the caller. Such a query is never cached.
    pub into: Option<String>,
    /// How many different texts it has, as for different customers. Each call has one at random. Default: 1.
    pub variants: Option<u32>,
    /// Whether its result may come from the cache. One that asks for the time, or is random, may not. Default: true.
    pub cache: Option<bool>,
    /// On demand, it is refused if it would be billed for more. Default: no limit.
    pub max_billed: Option<Size>,
    /// The project that runs it, and whose slots, quota and bill it uses. Default: the warehouse's.
    pub project: Option<String>,
}

/// The part of a table that a query asks for.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "table read")]
pub struct TableRead {
    /// The table.
    pub table: String,
    /// The columns that it names. Default: all.
    pub columns: Option<Names>,
    /// A filter to rows no older than this. It skips partitions, if there are any. Default: none.
    pub last: Option<Span>,
    /// A filter that this share of the rows pass. It skips blocks, if the table is `clustered`. Default: none.
    pub matches: Option<Share>,
}
