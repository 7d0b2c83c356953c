//! From settings to warehouses.

use indexmap::IndexMap;
use sim_core::{Duration, GroupId, GroupSpec, Time, Timer};

use super::memory::Memory;
use super::report::{Probes, Total};
use super::slots::{ON_DEMAND, Reservation, Slots};
use super::tables::{BLOCK, Contents, Read, Table};
use super::{Query, QueryState, TableRead, Warehouse, WarehouseMemory, WarehouseState, WarehouseTable, calls};
use crate::billing::{LineId, Measure};
use crate::compute::SiteId;
use crate::language::{Bandwidth, OrList, Size, Span, weights};
use crate::managed::{Bill, check_sites, connector, sites_of};
use crate::network::{End, PlaceId};
use crate::quotas::{self, AccountId};
use crate::services::Offer;
use crate::setup::Setup;
use crate::storage::{Access, Direction};
use crate::world::World;
use crate::{Key, Scenario};

const MOST_SLOTS: u32 = 1_000_000;
const MOST_PARTITIONS: u32 = 10_000;
const MOST_VARIANTS: u32 = 1_000_000;

pub(super) fn offers(scenario: &Scenario) -> Vec<Offer> {
    let offer = |((name, own), number): ((&String, &Warehouse), u32)| {
        let tables = own.tables.iter().filter(|(_, table)| table.external.is_none()).map(|(name, _)| name);
        Offer {
            key: Key::of("warehouse", name),
            sites: sites_of(scenario, std::slice::from_ref(&own.at)),
            operations: own.queries.keys().chain(tables).cloned().collect(),
            number,
            begin: calls::begin,
        }
    };
    scenario.warehouse.iter().zip(0..).map(offer).collect()
}

pub(super) fn build(world: &mut World, setup: &mut Setup) {
    for (name, settings) in &setup.scenario.warehouse {
        let key = Key::of("warehouse", name);
        let site = check_sites(setup, &key.at("at"), std::slice::from_ref(&settings.at)).pop();
        // External tables go last, so that the others have the positions that they have among the operations.
        let mut tables: IndexMap<_, _> =
            settings.tables.iter().map(|(name, own)| (name.clone(), own.clone())).collect();
        tables.sort_by(|_, a: &WarehouseTable, _, b| a.external.is_some().cmp(&b.external.is_some()));
        let settings = &Warehouse { tables, ..settings.clone() };
        let warehouse = Builder { world, setup, key, settings, site }.warehouse();
        world.warehouse.all.push(warehouse);
    }
}

struct Builder<'a, 's> {
    world: &'a mut World,
    setup: &'a mut Setup<'s>,
    key: Key,
    settings: &'a Warehouse,
    site: Option<SiteId>,
}

impl Builder<'_, '_> {
    fn warehouse(mut self) -> WarehouseState {
        let (settings, key, seed) = (self.settings, self.key.clone(), self.world.run.seed());
        if settings.scan_rate.is_none() && !settings.queries.is_empty() {
            let text =
                "A slot reads 100 MB/s and shuffles 25 MB/s, which are round figures of ours. State `scan_rate`.";
            self.world.monitor.assume(&key, text);
        }
        if settings.queries.is_empty() && settings.tables.values().all(|table| table.external.is_some()) {
            self.setup.refuse(&key, "there is nothing here to call\nadd a query, or a table that is not `external`");
        }
        let slots = self.slots();
        let tables: Vec<Table> = settings.tables.iter().map(|(name, table)| self.table(name, table)).collect();
        let parent = settings.reservation.map(|_| self.world.sharing.add_group(GroupSpec::root(slots.most.into())));
        let spec = GroupSpec { parent, gauge: Some(slots.used), ..GroupSpec::root(slots.most.into()) };
        let (mut groups, mut queries) = (IndexMap::new(), Vec::new());
        for (name, query) in &settings.queries {
            let project = query.project.as_ref().or(settings.project.as_ref());
            let group = *groups.entry(project).or_insert_with(|| self.world.sharing.add_group(spec));
            queries.push(self.query(name, query, &tables, (group, slots.most)));
        }
        let concurrency = settings.concurrency.unwrap_or(u32::MAX);
        WarehouseState {
            name: key.0[1].clone(),
            path: key.to_string(),
            service: self.world.services.offered(&key),
            end: self.site.map_or(End::Outside, |site| End::Place(site.into())),
            tables,
            queries,
            slots,
            memory: settings.memory.as_ref().map(|memory| self.memory(memory)),
            room: self.setup.within(&key.at("concurrency"), concurrency, 1, u32::MAX),
            queue: Default::default(),
            latency: settings.latency.as_ref().map(|latency| latency.draw(seed, &key.at("latency").to_string())),
            scan_rate: self.rate("scan_rate", settings.scan_rate, 100e6),
            shuffle_rate: self.rate("shuffle_rate", settings.shuffle_rate, 25e6),
            account: self.account(&key, settings.project.as_deref()),
            inserts: self.line(("inserts", Measure::Bytes), None, "streaming inserts"),
            luck: seed.stream(&key.at("paths").to_string()),
            history: Default::default(),
        }
    }

    fn rate(&mut self, name: &str, stated: Option<Bandwidth>, usual: f64) -> f64 {
        let rate = stated.map_or(usual, |rate| rate.0);
        if rate < 1.0 {
            self.setup.refuse(&self.key.at(name), "this must be at least 1B/s");
        }
        rate
    }

    fn at_least(&mut self, key: &Key, span: Span, (least, written): (Duration, &str)) -> Duration {
        if span.0 < least {
            self.setup.refuse(key, format!("this must be at least {written}"));
        }
        span.0.max(least)
    }

    fn line(&mut self, (item, measure): (&str, Measure), project: Option<&str>, description: &str) -> Option<LineId> {
        let bill = Bill { key: &self.key, kind: "warehouse", project: project.or(self.settings.project.as_deref()) };
        let line = bill.open(self.world, self.setup, self.site?, (&format!("warehouse-{item}"), measure), None)?;
        self.world.ledger.describe(line, description);
        Some(line)
    }

    fn account(&mut self, key: &Key, project: Option<&str>) -> Option<AccountId> {
        let site = self.site.map(|site| self.world.compute.sites[site].path.clone()).unwrap_or_default();
        quotas::account(self.world, self.setup, key, &site, project)
    }

    fn slots(&mut self) -> Slots {
        let (key, used) = (self.key.at("reservation"), self.world.kernel.stats.gauge());
        let Some(stated) = self.settings.reservation else {
            return Slots { most: ON_DEMAND, used, wanted: 0, reservation: None };
        };
        let baseline = self.setup.within(&key.at("slots"), stated.slots.unwrap_or(0), 0, MOST_SLOTS);
        if baseline == 0 && stated.max.is_none() {
            self.setup.refuse(&key, "this has no slots\nadd `slots`, `max` or both");
        }
        let least = baseline.max(1);
        let most = self.setup.within(&key.at("max"), stated.max.unwrap_or(least), least, MOST_SLOTS);
        let line = self.line(("slot", Measure::Time), None, "slots");
        line.inspect(|line| self.world.ledger.name_thing(*line, "slot"));
        let held = self.world.kernel.stats.gauge();
        let reservation = Reservation { baseline, line, held, kept_until: Time::ZERO, timer: Timer::default() };
        Slots { most, used, wanted: 0, reservation: Some(reservation) }
    }

    fn memory(&mut self, settings: &WarehouseMemory) -> Memory {
        let (key, all) = (self.key.at("memory"), &self.settings.tables);
        let stated = settings.tables.as_ref().map(|names| self.setup.find_all(&key.at("tables"), names, "table", all));
        if stated.iter().flatten().any(|table| all[*table].external.is_some()) {
            self.setup.refuse(&key.at("tables"), "an external table cannot be kept in memory\nremove it from here");
        }
        let speedup = settings.speedup.map_or(10.0, |factor| factor.0);
        if speedup < 1.0 {
            self.setup.refuse(&key.at("speedup"), "this must be at least 1x");
        } else if settings.speedup.is_none() {
            self.world
                .monitor
                .assume(&self.key, "A slot reads ten times as fast from memory, which is a figure of ours.");
        }
        Memory {
            size: settings.size.0,
            speedup,
            tables: stated.unwrap_or_else(|| (0..all.len()).filter(|table| all[*table].external.is_none()).collect()),
            line: self.line(("memory", Measure::ByteTime), None, "memory"),
            held: Default::default(),
        }
    }

    fn table(&mut self, name: &str, settings: &WarehouseTable) -> Table {
        let (key, is_external) = (self.key.at("tables").at(name), settings.external.is_some());
        self.setup.check_name(&key, name);
        self.setup.at_most_one(&key, &[("partitions", settings.partitions.is_some()), ("age", settings.age.is_some())]);
        let inner = [("clustered", settings.clustered), ("row_size", settings.row_size.is_some())];
        match is_external {
            true => self.setup.refuse_stated(&key, &inner, "tables that are not `external`"),
            false => self.setup.refuse_stated(&key, &[("columnar", settings.columnar.is_some())], "`external` tables"),
        }
        if settings.row_size == Some(Size(0)) {
            self.setup.refuse(&key.at("row_size"), "this must be more than zero");
        }
        let columns = settings.columns.as_ref().and_then(|columns| {
            let stated: Vec<_> = columns.values().copied().map(Some).collect();
            let (_, weights) = self.setup.accept(&key.at("columns"), weights(&stated))?;
            Some((0..stated.len()).map(|column| weights.share(column)).collect())
        });
        let size = settings.size.unwrap_or_default().0;
        let (of_partitions, partitions) = (key.at("partitions"), settings.partitions.unwrap_or_default());
        let span = settings.partitions.map(|own| {
            self.at_least(&of_partitions.at("every"), own.every.unwrap_or(Span(Duration::DAY)), (Duration::HOUR, "1h"))
        });
        if span.is_some() && size > 0 && partitions.count.is_none() {
            self.setup.refuse(&of_partitions, "this does not say how many partitions share the `size`\nadd `count`");
        }
        let count = self.setup.within(&of_partitions.at("count"), partitions.count.unwrap_or(1), 1, MOST_PARTITIONS);
        settings
            .load
            .inspect(|load| _ = self.at_least(&key.at("load").at("every"), load.every, (Duration::MINUTE, "1min")));
        let lines =
            [("storage", "storage"), ("long-term", "long-term storage")].map(|(item, kind)| match is_external {
                true => None,
                false => self.line((item, Measure::ByteTime), None, &format!("{kind} of {name}")),
            });
        let stats = &mut self.world.kernel.stats;
        Table {
            name: name.to_owned(),
            columns: columns.unwrap_or(vec![1.0]),
            is_clustered: settings.clustered,
            is_columnar: settings.columnar.unwrap_or(true),
            is_external,
            row_size: settings.row_size.map_or(1024, |size| size.0),
            span,
            expiry: partitions.expiry.map(|expiry| expiry.0),
            load: settings.load,
            lines,
            stored: [stats.figure(), stats.figure()],
            inserted: Total::new(stats),
            contents: Contents::new(size, span, count, settings.age.unwrap_or_default().0),
        }
    }

    fn find_table(&mut self, key: &Key, name: &str) -> Option<usize> {
        self.setup.find(key, name, &[("table", &self.settings.tables)]).map(|(_, position)| position)
    }

    fn read(&mut self, key: &Key, settings: &TableRead, tables: &[Table], slots: u32) -> Option<Read> {
        let position = self.find_table(&key.at("table"), &settings.table)?;
        let (table, stated) = (&tables[position], &self.settings.tables[position]);
        let mut columns = match (&settings.columns, &stated.columns) {
            (Some(names), Some(all)) => self.setup.find_all(&key.at("columns"), names, "column", all),
            (Some(_), None) => {
                let text = format!("`{}` does not say what columns it has\ngive it `columns`", table.name);
                self.setup.refuse(&key.at("columns"), text);
                Vec::new()
            }
            (None, _) => (0..table.columns.len()).collect(),
        };
        // The weights of the columns may have been refused.
        columns.retain(|column| *column < table.columns.len());
        let last = self.setup.lasting(&key.at("last"), settings.last).filter(|_| table.span.is_some());
        let (last, matches) = (last.unwrap_or(Duration::MAX), settings.matches.map_or(1.0, |share| share.0));
        let mut read = Read { table: position, columns, last, matches, access: None };
        if let Some(external) = &stated.external {
            let blocks = (table.bytes_for(&read, Time::ZERO) as f64 / BLOCK).ceil() as u32;
            let streams = external.streams.or(external.bucket.as_ref().map(|_| blocks.clamp(1, slots.min(10_000))));
            let (access, key) = (Access { streams, ..external.clone() }, self.key.at("tables").at(&table.name));
            let from: Vec<PlaceId> = self.site.into_iter().map(PlaceId::from).collect();
            let (known, access) = (self.setup.problems.len(), (&access, Direction::Read));
            read.access = connector(self.world, self.setup, &key.at("external"), access, &from, "what a query reads");
            // Each query that reads the table finds the same mistakes in it.
            let mut found = self.setup.problems.split_off(known);
            found.retain(|problem| !self.setup.problems.contains(problem));
            self.setup.problems.extend(found);
        }
        Some(read)
    }

    fn query(&mut self, name: &str, settings: &Query, tables: &[Table], (group, slots): (GroupId, u32)) -> QueryState {
        let (key, seed) = (self.key.at("queries").at(name), self.world.run.seed());
        self.setup.check_name(&key, name);
        if self.settings.tables.contains_key(name) {
            self.setup.refuse(&key, "a table has this name too, so a call could mean either\nrename one of them");
        }
        if settings.read.as_slice().is_empty() {
            self.setup.refuse(&key.at("read"), "this list is empty");
        }
        let reads = settings.read.as_slice().iter().enumerate().filter_map(|(position, read)| {
            let key =
                if matches!(settings.read, OrList::One(_)) { key.at("read") } else { key.at("read").at(position) };
            self.read(&key, read, tables, slots)
        });
        let reads: Vec<Read> = reads.collect();
        let into = settings.into.as_ref().and_then(|table| self.find_table(&key.at("into"), table));
        if into.is_some_and(|table| tables[table].is_external) {
            self.setup.refuse(&key.at("into"), "an external table cannot be written\nname another");
        }
        let is_in_files = |read: &Read| {
            self.settings.tables[read.table].external.as_ref().is_some_and(|external| external.bucket.is_none())
        };
        let is_cached = settings.cache.unwrap_or(true) && settings.into.is_none() && !reads.iter().any(is_in_files);
        let (project, is_on_demand) = (settings.project.as_deref(), self.settings.reservation.is_none());
        let account = match project {
            Some(_) => self.account(&key, project),
            // A mistake in the warehouse's project is reported once, with its own account.
            None if self.settings.project.iter().any(|own| !self.setup.scenario.project.contains_key(own)) => None,
            None => self.account(&key, self.settings.project.as_deref()),
        };
        QueryState {
            name: name.to_owned(),
            path: key.to_string(),
            reads,
            work_per_byte: settings.cpu_per_gb.map_or(0.0, |work| work.0 / 1e9),
            work: settings.cpu.as_ref().map(|work| work.draw(seed, &key.at("cpu").to_string())),
            shuffle: settings.shuffle.map_or(0.0, |factor| factor.0),
            parallelism: settings
                .parallelism
                .map(|most| self.setup.within(&key.at("parallelism"), most, 1, MOST_SLOTS)),
            result: settings.result.unwrap_or_default().0,
            into,
            variants: self.setup.within(&key.at("variants"), settings.variants.unwrap_or(1), 1, MOST_VARIANTS),
            arrived: 0,
            cache: is_cached.then(Default::default),
            max_billed: settings.max_billed.filter(|_| is_on_demand).map_or(u64::MAX, |size| size.0),
            group,
            account: account.filter(|_| is_on_demand),
            line: is_on_demand
                .then(|| self.line(("scan", Measure::Bytes), project, &format!("query {name}")))
                .flatten(),
            luck: seed.stream(&key.at("variants").to_string()),
            probes: Probes::new(&mut self.world.kernel.stats),
        }
    }
}
