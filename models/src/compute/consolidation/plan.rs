//! One round of consolidation in one zone, worked out on a copy of its hosts.

use sim_core::{Id, Stream};

use super::settings::Chooser;
use super::{Consolidator, History, statistics};
use crate::compute::placement::{Placer, Request, Search, Shape, Standing};
use crate::compute::{Compute, HostId, SiteId, VmId};

static NO_HISTORY: History = History::new();

pub struct Planner<'a> {
    compute: &'a Compute,
    consolidator: &'a Consolidator,
    placer: &'a mut dyn Placer,
    /// If the placer is a user's, which is shown all the hosts that would do: their zone.
    offers_in: Option<usize>,
    smallest: &'a [Shape],
    /// The hosts in use, and one spare of each row of like hosts.
    berths: Vec<Berth<'a>>,
    /// The positions of those that may take VMs.
    targets: Vec<usize>,
    moves: Vec<(VmId, HostId, &'static str)>,
}

/// A host as it will be if the plan is carried out.
struct Berth<'a> {
    id: HostId,
    standing: Standing<'a>,
    guests: Vec<Guest<'a>>,
    /// For a spare, the index past the last host of its row.
    row_end: Option<usize>,
    /// Whether VMs are coming or going, so that it is not to be emptied.
    is_busy: bool,
}

#[derive(Clone, Copy)]
struct Guest<'a> {
    id: VmId,
    history: &'a History,
    /// In reference cores.
    load: f64,
    may_move: bool,
}

impl<'a> Planner<'a> {
    pub fn new(compute: &'a Compute, (site, zone): (SiteId, usize), placer: &'a mut dyn Placer) -> Self {
        let hardware = &compute.hardware[site];
        let consolidator = hardware.consolidator.as_ref().expect("only a site that consolidates plans");
        let berths = hardware.zones[zone].occupied.iter().filter(|id| compute.hosts[**id].is_open()).map(|id| {
            let all = &compute.hosts[*id].vms;
            let staying = all.iter().filter(|vm| compute.vms[**vm].destination() == Some(*id));
            let mut guests = Vec::with_capacity(all.len() + 4);
            guests.extend(staying.map(|vm| Guest::new(compute, *vm)));
            let mut standing = compute.standing(*id);
            standing.load = guests.iter().map(|guest| guest.load).sum();
            let is_busy = all.iter().any(|vm| compute.vms[*vm].moving.is_some());
            Berth { id: *id, standing, guests, row_end: None, is_busy }
        });
        let berths = berths.filter(|berth| !berth.guests.is_empty()).collect();
        let mut planner = Planner {
            compute,
            consolidator,
            placer,
            offers_in: hardware.placement.is_none().then_some(zone),
            smallest: &hardware.smallest,
            berths,
            targets: Vec::new(),
            moves: Vec::new(),
        };
        planner.targets = (0..planner.berths.len()).filter(|berth| !planner.is_overloaded(*berth, None)).collect();
        for row in compute.sites[site].rows.iter().filter(|row| row.zone == zone) {
            let first = hardware.zones[zone].hosts.start + row.first_position as usize;
            planner.add_spare(first..first + row.numbers.len());
        }
        planner
    }

    /// The VMs to move, each with its target and the reason.
    pub fn plan(mut self, stream: &mut Stream) -> Vec<(VmId, HostId, &'static str)> {
        self.relieve_overloaded(stream);
        self.targets.retain(|berth| !self.berths[*berth].guests.is_empty());
        self.empty_underloaded();
        self.moves
    }

    /// Makes the first empty host among some a target.
    fn add_spare(&mut self, hosts: std::ops::Range<usize>) {
        let compute = self.compute;
        let is_spare = |id: &HostId| compute.hosts[*id].vms.is_empty() && compute.hosts[*id].is_open();
        if let Some(id) = hosts.clone().map(HostId::from_index).find(is_spare) {
            self.targets.push(self.berths.len());
            let (standing, row_end) = (compute.standing(id), Some(hosts.end));
            self.berths.push(Berth { id, standing, guests: Vec::new(), row_end, is_busy: true });
        }
    }

    /// Whether a host is overloaded, perhaps with one more VM, which brings the given load.
    #[inline]
    fn is_overloaded(&self, berth: usize, more: Option<(&History, f64)>) -> bool {
        let Berth { standing, guests, .. } = &self.berths[berth];
        let histories = guests.iter().map(|guest| guest.history).chain(more.map(|(history, _)| history));
        let load = standing.load + more.map_or(0.0, |(_, load)| load);
        self.consolidator.test.fails(load, standing.group.guest_capacity, histories)
    }

    fn relieve_overloaded(&mut self, stream: &mut Stream) {
        let mut leaving = Vec::new();
        for berth in
            (0..self.berths.len()).filter(|berth| self.targets.binary_search(berth).is_err()).collect::<Vec<_>>()
        {
            self.berths[berth].is_busy = true;
            // A VM that overloads a host by itself would only take the trouble along.
            while self.berths[berth].guests.len() > 1 && self.is_overloaded(berth, None) {
                let Some(position) = self.choose(&self.berths[berth].guests, stream) else { break };
                let guest = self.berths[berth].guests.remove(position);
                self.berths[berth].standing.load -= guest.load;
                leaving.push(guest);
            }
        }
        leaving.sort_by(|a, b| b.load.total_cmp(&a.load));
        for guest in leaving {
            let Some(target) = self.house(guest, None) else { continue };
            let berth = &mut self.berths[target];
            berth.is_busy = true;
            self.moves.push((guest.id, berth.id, "overload"));
            if let Some(end) = berth.row_end.take() {
                self.add_spare(self.berths[target].id.index() + 1..end);
            }
        }
    }

    fn empty_underloaded(&mut self) {
        let usage = |berth: &Berth| berth.standing.load / berth.standing.group.guest_capacity;
        let mut sources: Vec<(f64, usize)> =
            self.targets.iter().map(|berth| (usage(&self.berths[*berth]), *berth)).collect();
        sources.retain(|(usage, _)| *usage < self.consolidator.underload);
        sources.sort_by(|a, b| a.0.total_cmp(&b.0));
        let ceiling = self.consolidator.test.ceiling();
        let usable = |berth: &Berth| berth.standing.group.guest_capacity * ceiling;
        let mut slack: f64 = self
            .targets
            .iter()
            .map(|berth| &self.berths[*berth])
            .map(|berth| usable(berth) - berth.standing.load)
            .sum();
        let has_room = |host: &Standing| self.smallest.iter().any(|vm| host.group.stock.holds(host.taken, vm));
        self.targets.retain(|berth| has_room(&self.berths[*berth].standing));
        let (mut guests, mut housed) = (Vec::new(), Vec::new());
        for (_, source) in sources {
            let berth = &self.berths[source];
            if berth.is_busy || usable(berth) > slack || !berth.guests.iter().all(|guest| guest.may_move) {
                continue;
            }
            guests.clone_from(&self.berths[source].guests);
            guests.sort_by(|a, b| b.load.total_cmp(&a.load));
            housed.clear();
            housed.extend(guests.iter().map_while(|guest| self.house(*guest, Some(source))));
            if housed.len() < guests.len() {
                housed.iter().rev().for_each(|target| self.take_back(*target));
                continue;
            }
            self.targets.retain(|target| *target != source);
            slack -= usable(&self.berths[source]);
            for (guest, target) in guests.iter().zip(&housed) {
                self.berths[*target].is_busy = true;
                self.moves.push((guest.id, self.berths[*target].id, "underload"));
            }
        }
    }

    fn request(&self, guest: &Guest) -> Request {
        let vm = &self.compute.vms[guest.id];
        let shape = self.compute.pools[vm.pool].shape(vm.flavor);
        Request { pool: vm.pool, vm: Some(guest.id), shape, busy: guest.load / (f64::from(shape.cores) * vm.raw_speed) }
    }

    /// Puts a VM on the best of the targets that it would not overload, if there is one.
    fn house(&mut self, guest: Guest<'a>, source: Option<usize>) -> Option<usize> {
        let (compute, vm) = (self.compute, self.request(&guest));
        let rivals = &compute.pools[vm.pool].rules.anti_affinity;
        let ceiling = self.consolidator.test.ceiling();
        let mut best: Option<((f64, HostId), usize)> = None;
        let mut offers = Vec::new();
        for &target in &self.targets {
            let Berth { id, standing, guests, .. } = &self.berths[target];
            let load = vm.load_on(standing.group);
            let is_too_much = standing.load + load > standing.group.guest_capacity * ceiling && !guests.is_empty();
            if is_too_much || !standing.group.stock.holds(standing.taken, &vm.shape) || Some(target) == source {
                continue;
            }
            let rank = (if self.offers_in.is_some() { 0.0 } else { self.placer.score(standing, &vm) }, *id);
            let is_rival = |other: &Guest| compute.any_of(&[other.id], rivals);
            if best.is_none_or(|(best, _)| rank < best)
                && (guests.is_empty() || !self.is_overloaded(target, Some((guest.history, load))))
                && (rivals.is_empty()
                    || !(compute.any_of(&compute.hosts[*id].vms, rivals) || guests.iter().any(is_rival)))
            {
                match self.offers_in {
                    Some(_) => offers.push(target),
                    None => best = Some((rank, target)),
                }
            }
        }
        let target = match self.offers_in {
            Some(zone) => self.offer(vm, zone, offers)?,
            None => best?.1,
        };
        let Berth { standing, guests, .. } = &mut self.berths[target];
        let load = vm.load_on(standing.group);
        standing.taken = standing.taken.plus(standing.group.stock.claim_of(&vm.shape));
        (standing.load, standing.is_on) = (standing.load + load, true);
        guests.push(Guest { load, may_move: false, ..guest });
        Some(target)
    }

    /// The one of some targets that a user's placer chooses.
    fn offer(&mut self, vm: Request, zone: usize, mut targets: Vec<usize>) -> Option<usize> {
        targets.sort_by_key(|target| self.berths[*target].id);
        let berths = targets.iter().map(|target| &self.berths[*target]);
        let guests: Vec<Vec<VmId>> =
            berths.clone().map(|berth| berth.guests.iter().map(|guest| guest.id).collect()).collect();
        let mut offers: Vec<Standing> = berths.map(|berth| berth.standing).collect();
        offers.iter_mut().zip(&guests).for_each(|(offer, guests)| offer.vms = guests);
        let position = self.placer.place(&Search::among(self.compute, vm, zone, &offers))?;
        Some(targets[offers.partition_point(|offer| offer.position() < position)])
    }

    /// Undoes the last [`house`](Self::house) on a target.
    fn take_back(&mut self, target: usize) {
        let Some(guest) = self.berths[target].guests.pop() else { return };
        let shape = self.request(&guest).shape;
        let standing = &mut self.berths[target].standing;
        standing.taken = standing.taken.minus(standing.group.stock.claim_of(&shape));
        standing.load -= guest.load;
    }

    /// The position of the VM that is to leave next.
    fn choose(&self, guests: &[Guest], stream: &mut Stream) -> Option<usize> {
        let history = guests.iter().map(|guest| guest.history.len()).min().unwrap_or(0);
        let keys: Vec<f64> = match self.consolidator.chooser {
            Chooser::Random => guests.iter().map(|_| stream.unit()).collect(),
            Chooser::MinimumUtilization => guests.iter().map(|guest| self.request(guest).busy).collect(),
            // With no more loads than VMs, each would be explained in full.
            Chooser::MaximumCorrelation if history > guests.len() => {
                let series: Vec<&[f64]> = guests.iter().map(|guest| &guest.history[..history]).collect();
                statistics::multiple_correlations(&series).into_iter().map(|explained| -explained).collect()
            }
            _ => guests.iter().map(|guest| self.request(guest).shape.memory as f64).collect(),
        };
        (0..guests.len()).filter(|position| guests[*position].may_move).min_by(|a, b| keys[*a].total_cmp(&keys[*b]))
    }
}

impl<'a> Guest<'a> {
    fn new(compute: &'a Compute, id: VmId) -> Self {
        let vm = &compute.vms[id];
        let history = vm.meter.as_ref().map_or(&NO_HISTORY, |meter| &meter.history);
        let may_move = vm.moving.is_none() && !compute.pools[vm.pool].rules.is_pinned;
        Guest { id, history, load: history.first().copied().unwrap_or(0.0), may_move }
    }
}
