//! A scenario from a list of VMs: RVTools' workbook or CSV, or plain columns of name, cores and memory.

use std::path::Path;

use indexmap::IndexMap;
use models::Problem;
use models::catalog::{Catalog, Machine, Provider};
use models::inputs::DecimalMark;
use models::language::{Quantity, Size, suggestion};
use results::{count_of, list_of};

use super::draft::{Block, Draft, plain_name, record, rounded, size};
use super::{for_command, problem, subject};
use crate::Diagnostics;
use crate::files::table::{Table, some_of};
use crate::files::{Location, extension, workbook};

const NAMES: &[&str] = &["vm", "vinfovmname", "name", "vm_name", "hostname", "server", "server_name", "host"];
const CORES: &[&str] = &["cpus", "vinfocpus", "cores", "vcpus", "vcpu", "cpu", "numcpu", "cpu_cores", "cpu_count"];
const MEMORY: &[&str] = &["memory", "vinfomemory", "ram", "mem"];
const DISK: &[&str] = &["total_disk_capacity", "provisioned", "vinfoprovisioned", "disk", "storage"];
const STATE: &[&str] = &["powerstate", "vinfopowerstate", "power_state", "state", "status"];
const GROUP: &[&str] = &["cluster", "vinfocluster", "group", "application"];
const NOT_RUNNING: [&str; 7] = ["poweredoff", "off", "suspended", "stopped", "shutoff", "deallocated", "terminated"];
const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;
/// Every provider's usual disk can be this large.
const LARGEST_DISK: u64 = 16 << 40;

/// How an inventory is read, and where its VMs go.
#[derive(Clone, Debug, Default)]
pub struct Inventory {
    /// Where the VMs run: `aws`, `gcp`, `azure`, or `datacenter` for the workbook's own hosts.
    pub to: String,
    /// The provider's region. Default: its usual one.
    pub region: Option<String>,
    /// The sheet of VMs. Default: `vInfo`, or else the first.
    pub sheet: Option<String>,
    /// What bare numbers of memory count, where the file leaves that open.
    pub memory_unit: Option<String>,
    /// The decimal mark, where the file leaves that open.
    pub decimal: Option<DecimalMark>,
}

/// VMs of one group and size.
#[derive(Default)]
struct Pool {
    names: Vec<String>,
    disk_bytes: u64,
}

/// By group, cores and bytes of memory.
type Pools = IndexMap<(String, u32, u64), Pool>;

/// The text of a scenario with the running VMs in a file.
pub fn inventory(path: &Path, settings: &Inventory) -> Result<String, Diagnostics> {
    describe(path, settings).map_err(for_command)
}

fn describe(path: &Path, settings: &Inventory) -> Result<String, Problem> {
    let location = Location::new(path);
    let is_workbook = workbook::EXTENSIONS.contains(&extension(path).as_str());
    let sheets = if is_workbook { workbook::sheet_names(&location)? } else { Vec::new() };
    let sheet = |name: &str| sheets.iter().map(String::as_str).find(|own| own.to_lowercase().ends_with(name));
    let open = |sheet: Option<&str>| Table::open_sheet(location.clone(), sheet, settings.decimal);

    let mut draft = Draft::new(&format!("The VMs of {}", subject(&[path])));
    let pools = read_vms(open(settings.sheet.as_deref().or(sheet("vinfo")))?, settings, &mut draft)?;
    let sum = |each: fn(u32, u64) -> u64| -> u64 {
        pools.iter().map(|((_, cores, memory), pool)| each(*cores, *memory) * pool.names.len() as u64).sum()
    };
    let (count, cores, mebibytes) = (sum(|_, _| 1), sum(|cores, _| cores.into()), sum(|_, memory| memory / MIB));
    draft.introduce(format!(
        "Imported from an inventory of {}, with {} and {} GiB of memory. It does not say what they do, so they are \
         idle: add a `load` to a pool, or services and traffic. What was assumed is marked, and what was left out is listed at the end.",
        count_of(count, "running VM"),
        count_of(cores, "core"),
        (mebibytes as f64 / 102.4).round() / 10.0
    ));
    draft.top.assume("duration", "1mo", "");
    let site = draft.name(&settings.to);
    let provider = Provider::ALL.into_iter().find(|provider| provider.key() == settings.to);
    match (provider, sheet("vhost")) {
        (Some(provider), _) => draft.add(cloud(&site, provider, settings.region.as_deref())?),
        (None, Some(hosts)) if settings.to == "datacenter" => {
            datacenter(open(Some(hosts))?, &site, (cores, mebibytes), &mut draft)?
        }
        (None, _) => {
            return Err(problem("this file has no sheet of hosts called `vHost`\nchoose --to aws, gcp or azure"));
        }
    }
    let offers = Provider::ALL.map(|it| (it, offer(it, settings.region.as_deref().filter(|_| Some(it) == provider))));
    pools.iter().for_each(|pool| describe_pool(pool, &site, provider, &offers, &mut draft));
    Ok(draft.to_string())
}

/// A column of sizes. Inventories write GB and MB for GiB and MiB.
struct Sizes {
    column: usize,
    unit: Option<u64>,
}

fn unit(word: &str) -> Option<u64> {
    let word = word.replace([' ', '_'], "").to_lowercase();
    let power = ["k", "m", "g", "t"]
        .iter()
        .position(|prefix| ["", "b", "ib"].iter().any(|end| word == format!("{prefix}{end}")));
    power.map(|power| 1024 << (10 * power)).or(["b", "bytes"].contains(&word.as_str()).then_some(1))
}

impl Sizes {
    fn find(table: &Table, names: &[&str], usual: Option<u64>) -> Option<Sizes> {
        names.iter().find_map(|name| {
            table.headings.iter().enumerate().find_map(|(column, heading)| match heading.name.strip_prefix(name)? {
                "" => Some(Sizes { column, unit: heading.unit.as_deref().and_then(unit).or(usual) }),
                suffix => Some(Sizes { column, unit: Some(unit(suffix)?) }),
            })
        })
    }

    fn bytes(&self, table: &Table) -> Result<Option<u64>, Problem> {
        let cell = table.cell(self.column);
        let (digits, word) = cell.split_at(cell.trim_end_matches(char::is_alphabetic).len());
        if !cell.is_empty() && !digits.ends_with(|c: char| c.is_ascii_digit() || c.is_whitespace()) {
            return Err(table.problem(format!("`{cell}` is not a size")));
        }
        let Some(each) = (if word.is_empty() { self.unit } else { unit(word) }) else {
            let fix = "put the unit in the heading, as in `memory (GiB)`, or add --memory-unit GiB";
            return if cell.is_empty() {
                Ok(None)
            } else {
                Err(table.problem(format!("`{cell}` does not say what it counts\n{fix}")))
            };
        };
        // Nobody counts thousandths of a MiB, so 4,096 and 4.096 are the same.
        let groups: Vec<&str> = digits.trim().split([',', '.']).collect();
        let is_grouped = each <= MIB && groups[1..].iter().all(|group| group.len() == 3);
        let number = table.numbers.parse(&if is_grouped { groups.concat() } else { digits.trim().to_owned() });
        match number.map_err(|text| table.problem(text))?.map(|number| number * each as f64) {
            Some(bytes @ 0.0..=1e15) => Ok(Some((bytes / MIB as f64).ceil() as u64 * MIB)),
            None if cell.is_empty() => Ok(None),
            _ => Err(table.problem(format!("`{cell}` is not a size"))),
        }
    }
}

fn read_vms(mut table: Table, settings: &Inventory, draft: &mut Draft) -> Result<Pools, Problem> {
    let what = "an inventory";
    let name = table.column(NAMES).ok_or_else(|| table.missing(what, "name"))?;
    let cores = table.column(CORES).ok_or_else(|| table.missing(what, "cores"))?;
    let is_rvtools = table.column(&NAMES[..2]).is_some() && table.column(&STATE[..2]).is_some();
    let stated = settings.memory_unit.as_ref().map(|word| {
        unit(word).ok_or_else(|| {
            problem(Size::parse(&format!("1{word}")).err().unwrap_or("write --memory-unit MiB or GiB".into()))
        })
    });
    let usual = stated.transpose()?.or(is_rvtools.then_some(MIB));
    let memory = Sizes::find(&table, MEMORY, usual).ok_or_else(|| table.missing(what, "memory"))?;
    let has_units = |disk: &Sizes| table.sample(disk.column).iter().all(|cell| cell.contains(char::is_alphabetic));
    let disk = Sizes::find(&table, DISK, is_rvtools.then_some(MIB));
    let (disk, unread) = match disk {
        Some(disk) if disk.unit.is_none() && !has_units(&disk) => (None, Some(disk.column)),
        disk => (disk, None),
    };
    unread.inspect(|column| draft.leave_out("Columns that have no unit", &table.headings[*column].written));
    let [state, group, template] = [STATE, GROUP, &["template", "vinfotemplate"]].map(|names| table.column(names));

    let mut pools = Pools::new();
    while table.next_row()? {
        let word = |column: Option<usize>| {
            column.map_or(String::new(), |it| table.cell(it).replace([' ', '_', '-'], "").to_lowercase())
        };
        let (is_total, name) = (table.is_total(name), table.text(name));
        let why = match () {
            () if ["true", "yes", "1"].contains(&word(template).as_str()) => Some("Templates"),
            () if NOT_RUNNING.contains(&word(state).as_str()) => Some("VMs that are not running"),
            () if name.is_empty() || is_total => Some("Rows of totals, or with no name"),
            () => None,
        };
        if let Some(why) = why {
            draft.leave_out(why, if name.is_empty() { "a row with no name".to_owned() } else { name });
            continue;
        }
        let count = table.optional_number(cores)?.unwrap_or(0.0);
        if count.fract() != 0.0 || count > 100_000.0 {
            return Err(table.problem("a VM has a whole number of cores, up to 100000"));
        }
        let Some(bytes) = memory.bytes(&table)?.filter(|bytes| *bytes > 0 && count > 0.0) else {
            draft.leave_out("VMs with no cores or no memory", name);
            continue;
        };
        let pool = pools
            .entry((
                group.map_or(String::new(), |column| plain_name(&table.text(column).to_lowercase())),
                count as u32,
                bytes,
            ))
            .or_default();
        pool.disk_bytes =
            pool.disk_bytes.saturating_add(disk.as_ref().map_or(Ok(None), |it| it.bytes(&table))?.unwrap_or(0));
        pool.names.push(name);
    }
    pools.sort_keys();
    pools.values_mut().for_each(|pool| pool.names.sort());
    if pools.is_empty() { Err(problem("this inventory has no running VMs")) } else { Ok(pools) }
}

fn cloud(site: &str, provider: Provider, region: Option<&str>) -> Result<Block, Problem> {
    let mut block = Block::new(&["cloud", site]);
    block.set("provider", provider.key());
    match region {
        Some(region) if provider.regions().any(|known| known == region) => block.set("region", region),
        Some(region) => {
            let help = suggestion(region, provider.regions()).unwrap_or_default();
            return Err(problem(format!("{} has no region called `{region}`\n{help}", provider.name())));
        }
        None => block.assume("region", Catalog::new(Some(provider), None, None).region().unwrap_or_default(), ""),
    }
    Ok(block)
}

/// Writes the hosts of RVTools' sheet `vHost`, for VMs with so many cores and MiB.
fn datacenter(mut table: Table, site: &str, (cores, mebibytes): (u64, u64), draft: &mut Draft) -> Result<(), Problem> {
    let count = table.needed("a sheet of hosts", &["cores", "vhostnumcpucores"])?;
    let memory = Sizes::find(&table, &["memory", "vhostmemorysize"], Some(MIB));
    let memory = memory.ok_or_else(|| table.missing("a sheet of hosts", "# Memory"))?;
    let mut kinds: IndexMap<(u32, u64), u32> = IndexMap::new();
    while table.next_row()? {
        match (table.number(count)?, memory.bytes(&table)?) {
            (Some(count @ 1.0..=1e5), Some(bytes @ 1..)) => *kinds.entry((count as u32, bytes)).or_default() += 1,
            _ => draft.leave_out("Hosts with no cores or no memory", table.text(0)),
        }
    }
    if kinds.is_empty() {
        return Err(table.problem("this sheet has no hosts"));
    }
    let sum = |each: fn(&(u32, u64)) -> u64| {
        kinds.iter().map(|(kind, count)| each(kind) as f64 * f64::from(*count)).sum::<f64>()
    };
    let ratios = [cores as f64 / sum(|kind| kind.0.into()), mebibytes as f64 / sum(|kind| kind.1 / MIB)];
    let [cpu, memory] = ratios.map(|ratio| ((ratio * 12.5).ceil() / 10.0).max(1.0));
    let mut block = Block::new(&["datacenter", site]);
    block.comment("Give the hosts a `price`, to compare them with a cloud.");
    block.assume("placement", "worst-fit", "VMs are spread over the hosts");
    let why = format!("a quarter over today's {} and {}", rounded(ratios[0]), rounded(ratios[1]));
    block.assume("overcommit", record!(cpu = cpu, memory = memory), &why);
    draft.add(block);
    for ((cores, bytes), count) in kinds {
        let mut block = Block::new(&["datacenter", site, "hosts", &draft.name(&format!("host-{cores}c"))]);
        block.set("count", count);
        block.set("cores", cores);
        block.set("memory", size(bytes));
        draft.add(block);
    }
    draft.leave_out("The same for every VM", "the host that it is on");
    Ok(())
}

/// The machine types that an ordinary VM could move to as it is, the cheapest first.
fn offer(provider: Provider, region: Option<&str>) -> Vec<Machine> {
    // Each provider marks its Arm families in their names.
    let is_arm = |family: &str| match provider {
        Provider::Aws => {
            family.trim_start_matches(char::is_alphabetic).trim_start_matches(char::is_numeric).starts_with('g')
        }
        Provider::Gcp => ["t2a", "c4a", "n4a"].contains(&family),
        Provider::Azure => family.get(1..2) == Some("p"),
    };
    let mut machines = Catalog::new(Some(provider), region, None).machines();
    machines.retain(|it| it.price.is_some() && it.gpus == 0.0 && it.burstable.is_none() && !is_arm(&it.family));
    machines.sort_by_key(|machine| machine.price.map(|price| price.0.amount));
    machines
}

fn describe_pool(
    ((group, cores, memory), pool): (&(String, u32, u64), &Pool),
    site: &str,
    provider: Option<Provider>,
    offers: &[(Provider, Vec<Machine>)],
    draft: &mut Draft,
) {
    let shape = format!("{cores}c-{}", size(*memory).to_lowercase().trim_end_matches("ib"));
    let name = draft.name(&if pool.names.len() == 1 { pool.names[0].clone() } else { format!("{group} {shape}") });
    let nearest = offers.iter().filter_map(|(provider, machines)| {
        Some((*provider, machines.iter().find(|it| it.cores >= *cores && it.memory.0 >= *memory)?))
    });
    let (own, others): (Vec<_>, Vec<_>) = nearest.partition(|(it, _)| Some(*it) == provider);
    let mut block = Block::new(&["vms", &name]);
    block.comment(format!(
        "{}, with {} and {}.",
        some_of(pool.names.clone()),
        count_of((*cores).into(), "core"),
        size(*memory)
    ));
    if !others.is_empty() {
        let each = others.iter().map(|(provider, machine)| format!("{} on {}", machine.name, provider.name()));
        block.comment(format!(
            "The nearest {}: {}.",
            if provider.is_some() { "elsewhere" } else { "in a cloud" },
            list_of(each, "and")
        ));
    }
    block.set("at", site);
    block.set("count", pool.names.len() as i64);
    if let Some((_, machine)) = own.first() {
        let why = format!(
            "the cheapest that is large enough, with {} and {}",
            count_of(machine.cores.into(), "core"),
            size(machine.memory.0)
        );
        block.assume("machine", machine.name.as_str(), &why);
    } else {
        block.set("cores", *cores);
        provider.inspect(|_| block.remark("no machine type in the catalog is this large"));
        block.set("memory", size(*memory));
    }
    draft.add(block);

    let each = (pool.disk_bytes / pool.names.len() as u64).next_multiple_of(GIB);
    if each > LARGEST_DISK {
        draft.leave_out("Disks of over 16 TiB", name);
    } else if each > 0 {
        let mut disk = Block::new(&["disk", &draft.name(&format!("{name}-disk"))]);
        disk.set("on", name);
        let kinds = [(Provider::Aws, "gp3"), (Provider::Gcp, "pd-balanced"), (Provider::Azure, "premium-ssd-v2")];
        kinds.into_iter().filter(|(it, _)| Some(*it) == provider).for_each(|(_, kind)| disk.assume("type", kind, ""));
        disk.set("size", size(each));
        if pool.names.len() > 1 {
            disk.remark("the mean of these VMs");
        }
        draft.add(disk);
    }
}
