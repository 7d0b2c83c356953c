//! Why a VM goes to one host and not to another, or to none.

use indexmap::IndexMap;
use results::{Cell, Notation, Reason, Section, Table, Unit, count_of, list_of};
use sim_core::Id;

use super::placement::{Gpus, Request};
use super::{Compute, HostId, Placement, Spread};

/// How many hosts are shown of those that could take a VM, and of those that have each obstacle.
const MOST_RIVALS: usize = 6;
const MOST_EXAMPLES: usize = 2;

impl Placement {
    /// Its name and its rule, and the heading of its score, if it has one.
    fn describe(self) -> (&'static str, &'static str, Option<(&'static str, Unit)>) {
        let fullness = Some(("Full with it", Unit::Share));
        match self {
            Placement::FirstFit => ("first-fit", "the first, in the order written", None),
            Placement::NextFit => ("next-fit", "the one that it chose last, or else the next", None),
            Placement::RoundRobin => ("round-robin", "the next after the one that it chose last", None),
            Placement::Random => ("random", "any, with equal chances", None),
            Placement::BestFit => ("best-fit", "the one that would be fullest, by CPU and memory", fullness),
            Placement::WorstFit => ("worst-fit", "the one that would be emptiest, by CPU and memory", fullness),
            Placement::DotProduct => {
                let rule = "the one whose free CPU and memory have the greatest dot product with the VM's";
                ("dot-product", rule, Some(("Dot product", Unit::Count)))
            }
            Placement::PowerAware => {
                let rule = "the one whose power would rise least, and last of all one that it would overload";
                ("power-aware", rule, Some(("Rise in power", Unit::Watts)))
            }
        }
    }

    /// A score as that heading has it.
    fn shown(self, score: f64) -> Option<f64> {
        match self {
            Placement::BestFit | Placement::WorstFit => Some(score.abs() / 2.0),
            Placement::DotProduct => Some(-score),
            // No host draws a megawatt: such a score stands for an overload.
            _ => Some(score).filter(|watts| *watts < 1e6),
        }
    }
}

impl Compute {
    /// What keeps a VM off a host, as the rest of "the host is".
    fn obstacle(&self, vm: Request, id: HostId) -> Option<&'static str> {
        let (host, pool) = (&self.hosts[id], &self.pools[vm.pool]);
        let room = self.hardware[pool.home()].zones[host.zone as usize].vacancies.room(host.position);
        let stock = &self.host_groups[host.group].stock;
        Some(match () {
            _ if host.bars > 0 => "down or in maintenance",
            _ if !host.is_open() => "draining or out of service",
            _ if vm.shape.cores > stock.cores => "built with too few cores",
            _ if vm.shape.speed.is_some_and(|speed| speed > stock.speed) => "too slow",
            _ if !vm.shape.has_cpu_in(room) && !vm.shape.has_memory_in(room) => "short of CPU and memory",
            _ if !vm.shape.has_cpu_in(room) => "short of CPU",
            _ if !vm.shape.has_memory_in(room) => "short of memory",
            _ if !vm.shape.has_gpus_in(room) => "short of GPUs",
            _ if !stock.holds(host.taken, &vm.shape) => "short of unreserved CPU",
            _ if self.any_of(&host.vms, &pool.rules.anti_affinity) => "ruled out by anti-affinity",
            _ if !self.may_go_to(vm, id) => "ruled out by affinity",
            _ => return None,
        })
    }

    /// How many of a pool's VMs are where a host is, by what the pool is spread over.
    fn crowd_at(&self, vm: Request, id: HostId) -> u32 {
        let rules = &self.pools[vm.pool].rules;
        rules.spread.and_then(|spread| rules.crowds.get(&self.domain(id, spread)).copied()).unwrap_or(0)
    }

    fn row_of(&self, id: HostId, verdict: &str) -> Vec<Cell> {
        let host = &self.hosts[id];
        let stock = &self.host_groups[host.group].stock;
        let [cpu, memory, ..] = stock.room(host.taken, &Gpus::default());
        let figures = [host.vms.len() as f64, cpu as f64 / stock.speed as f64];
        // A host with no stated memory has more than any real one.
        let memory = Some(memory as f64).filter(|bytes| *bytes < 1e18);
        [self.name_of_host(id).into(), verdict.into()]
            .into_iter()
            .chain(figures.map(Cell::from))
            .chain([memory.into()])
            .collect()
    }
}

/// Looks at every host of the zone of the `chosen` one, or else of all the pool's zones, before the VM has its room.
pub(super) fn reasons(compute: &mut Compute, vm: Request, chosen: Option<HostId>) -> Vec<Reason> {
    let (pool, site) = (&compute.pools[vm.pool], compute.pools[vm.pool].home());
    let zones = chosen.map_or(pool.zones.clone(), |host| vec![compute.hosts[host].zone as usize]);
    let hosts = zones.iter().flat_map(|zone| compute.hardware[site].zones[*zone].hosts.clone()).map(HostId::from_index);
    let least_crowd = chosen.map_or(u32::MAX, |host| compute.crowd_at(vm, host));
    let crowded = match pool.rules.spread {
        Some(Spread::Racks) => "in a rack with more of the pool's VMs",
        _ => "home to more of the pool's VMs",
    };
    let (mut able, mut others) = (Vec::new(), IndexMap::<&str, Vec<HostId>>::new());
    for host in hosts {
        match compute.obstacle(vm, host).or((compute.crowd_at(vm, host) > least_crowd).then_some(crowded)) {
            Some(obstacle) => others.entry(obstacle).or_default().push(host),
            None => able.push((0.0, host)),
        }
    }

    let placement: Option<Placement> = compute.hardware[site].placement;
    let scored = placement.and_then(|placement| placement.describe().2).filter(|_| chosen.is_some());
    if scored.is_some() {
        // These policies keep no state, so asking them changes nothing.
        compute.with_placer((site, zones[0]), |compute, placer| {
            able.iter_mut().for_each(|(score, host)| *score = placer.score(&compute.standing(*host), &vm));
        });
    }
    able.sort_by(|a, b| (Some(a.1) != chosen).cmp(&(Some(b.1) != chosen)).then(a.0.total_cmp(&b.0)));

    let all = able.len() + others.values().map(Vec::len).sum::<usize>();
    let number = |count: usize| Notation::number(count as f64, 1);
    let were = |count: usize| format!("{} {}", number(count), if count == 1 { "was" } else { "were" });
    let tally = others.iter().map(|(obstacle, hosts)| format!("{} {obstacle}", were(hosts.len())));
    let could = format!("{} could take it", if able.is_empty() { "none".to_owned() } else { number(able.len()) });
    let mut text = format!("Of {}, {}.", count_of(all as u64, "host"), list_of(tally.chain([could]), "and"));
    match (placement.map(Placement::describe), chosen) {
        _ if able.is_empty() => {}
        (Some((name, rule, _)), Some(_)) => text += &format!(" Among those, placement = \"{name}\" takes {rule}."),
        (_, Some(_)) => text += " The scenario's own `placement` policy chose among those.",
        (_, None) => text += " The `placement` policy took none of those.",
    }

    let mut columns = vec![("Host", None), ("Verdict", None), ("VMs", Some(Unit::Count))];
    columns.extend([("Free cores", Some(Unit::Count)), ("Free memory", Some(Unit::Bytes))]);
    columns.extend(scored.map(|(label, unit)| (label, Some(unit))));
    let mut table = Table::new("hosts", "The hosts, just before", Section::Load, &columns);
    let rivals = able.iter().take(MOST_RIVALS).map(|(score, host)| {
        let verdict = if Some(*host) == chosen { "chosen" } else { "could take it" };
        (*host, verdict, placement.and_then(|placement| placement.shown(*score)))
    });
    let examples =
        others.iter().flat_map(|(why, hosts)| hosts.iter().take(MOST_EXAMPLES).map(|host| (*host, *why, None)));
    for (host, verdict, score) in rivals.chain(examples) {
        table.rows.push(compute.row_of(host, verdict).into_iter().chain(scored.map(|_| score.into())).collect());
    }
    table.omitted = (all - table.rows.len()) as u64;
    vec![text.into(), table.into()]
}
