//! Finding a host for a VM: an index of room, filters over it, and a policy that chooses among what is left.

mod policies;
mod room;
mod views;

use std::collections::{BTreeMap, BTreeSet};

pub use policies::Placer;
pub(super) use room::{Claim, Gpus, NO_ROOM, Room, Shape, Stock, WHOLE_GPU, instructions};
use sim_core::{Id, Tournament};
pub use views::{Guest, Request, Standing};

use super::{Compute, HostGroupId, HostId, Placement, PoolId, Spread, VmId, VmState};

/// The room on the hosts of one zone, by their position in it.
#[derive(Default)]
pub(super) struct Vacancies {
    rooms: Tournament<Room>,
    /// For a policy that compares hosts. Those of one group with the same room form a class, which one host can stand
    /// for, so that a thousand idle hosts cost no more than one.
    classes: Option<BTreeSet<(Room, HostGroupId, u32)>>,
}

impl Vacancies {
    pub fn new(hosts: &[(Room, HostGroupId)], compares: bool) -> Self {
        let open = hosts.iter().zip(0..).filter(|((room, _), _)| *room != NO_ROOM);
        Self {
            rooms: Tournament::new(&hosts.iter().map(|(room, _)| *room).collect::<Vec<_>>()),
            classes: compares.then(|| open.map(|((room, group), at)| (*room, *group, at)).collect()),
        }
    }

    pub fn room(&self, position: u32) -> Room {
        self.rooms.get(position as usize)
    }

    pub fn set(&mut self, position: u32, group: HostGroupId, room: Room) {
        if let Some(classes) = &mut self.classes {
            classes.remove(&(self.rooms.get(position as usize), group, position));
            classes.extend((room != NO_ROOM).then_some((room, group, position)));
        }
        self.rooms.set(position as usize, room);
    }

    fn has(&self, wanted: impl Fn(Room) -> bool) -> bool {
        self.rooms.first(0, |room| room != NO_ROOM && wanted(room)).is_some()
    }
}

/// Where a pool's VMs may go.
#[derive(Default)]
pub(super) struct Rules {
    pub affinity: Vec<PoolId>,
    /// Both the pools that it names and those that name it.
    pub anti_affinity: Vec<PoolId>,
    pub spread: Option<Spread>,
    /// Whether consolidation must leave them where they are.
    pub is_pinned: bool,
    /// How many of its VMs are in each rack or on each host that it spreads over, by the first host there.
    pub crowds: BTreeMap<HostId, u32>,
    /// How far the last search in each zone got.
    progress: Vec<Progress>,
}

/// Until room is freed, a search need not look again at what an earlier one passed over.
#[derive(Clone, Copy, Default)]
struct Progress {
    epoch: u64,
    crowd: u32,
    position: usize,
}

/// The hosts of one zone that could take a VM.
pub struct Search<'a> {
    compute: &'a Compute,
    vacancies: &'a Vacancies,
    hosts: std::ops::Range<usize>,
    vm: Request,
    needs_company: bool,
    /// The most VMs of the pool that may be in the same rack or on the same host already.
    crowd: u32,
    /// No host before this is admitted.
    start: usize,
    /// Whether hosts of one class can differ in score.
    scores_load: bool,
    /// In a plan that is being made: the only hosts to admit, in order, as they would be by then.
    offers: Option<&'a [Standing<'a>]>,
}

impl<'a> Search<'a> {
    fn new(compute: &'a Compute, vm: Request, zone: usize) -> Self {
        let pool = &compute.pools[vm.pool];
        let hardware = &compute.hardware[pool.home()];
        let is_company = |other: &VmId| {
            let host = compute.vms[*other].destination().filter(|_| compute.vms[*other].state != VmState::Stopped);
            Some(*other) != vm.vm && host.is_some_and(|host| compute.hosts[host].is_open())
        };
        Search {
            compute,
            vacancies: &hardware.zones[zone].vacancies,
            hosts: hardware.zones[zone].hosts.clone(),
            vm,
            needs_company: pool
                .rules
                .affinity
                .iter()
                .any(|pool| compute.pools[*pool].members.iter().rev().any(is_company)),
            crowd: u32::MAX,
            start: 0,
            scores_load: hardware.placement == Some(Placement::PowerAware),
            offers: None,
        }
    }

    /// A search among some hosts of a zone that can all take the VM.
    pub(super) fn among(compute: &'a Compute, vm: Request, zone: usize, offers: &'a [Standing<'a>]) -> Self {
        Search { offers: Some(offers), ..Search::new(compute, vm, zone) }
    }

    /// The VM that needs a host.
    pub fn guest(&self) -> Guest<'a> {
        Guest { compute: self.compute, request: self.vm }
    }

    /// The hosts that it admits, in order.
    pub fn candidates(&self) -> impl Iterator<Item = Standing<'a>> {
        let positions = std::iter::successors(self.first_from(0), |last| self.first_from(last + 1));
        positions.map(|position| match self.offers {
            Some(offers) => offers[offers.partition_point(|offer| offer.position() < position)],
            None => self.compute.standing(self.id(position)),
        })
    }

    /// How many hosts the zone has.
    pub fn hosts(&self) -> usize {
        self.hosts.len()
    }

    fn id(&self, position: usize) -> HostId {
        HostId::from_index(self.hosts.start + position)
    }

    /// Whether the VM may go to the host at a position, which must be below [`hosts`](Self::hosts).
    pub fn admits(&self, position: usize) -> bool {
        if let Some(offers) = self.offers {
            return offers.binary_search_by_key(&position, Standing::position).is_ok();
        }
        let (compute, id) = (self.compute, self.id(position));
        let (host, rules) = (&compute.hosts[id], &compute.pools[self.vm.pool].rules);
        let crowd = |spread| rules.crowds.get(&compute.domain(id, spread)).copied().unwrap_or(0);
        self.vm.shape.fits(self.vacancies.room(position as u32))
            && compute.host_groups[host.group].stock.holds(host.taken, &self.vm.shape)
            && self.vm.vm.is_none_or(|vm| compute.vms[vm].host != Some(id))
            && !compute.any_of(&host.vms, &rules.anti_affinity)
            && (!self.needs_company || compute.any_of(&host.vms, &rules.affinity))
            && rules.spread.is_none_or(|spread| crowd(spread) <= self.crowd)
    }

    /// The first host from `start` on that is admitted.
    pub fn first_from(&self, start: usize) -> Option<usize> {
        if let Some(offers) = self.offers {
            return offers.get(offers.partition_point(|offer| offer.position() < start)).map(Standing::position);
        }
        let next = |start: usize| self.vacancies.rooms.first(start, |room| self.vm.shape.fits(room));
        let mut position = next(start.max(self.start))?;
        while !self.admits(position) {
            position = next(position + 1)?;
        }
        Some(position)
    }

    /// The first of the admitted hosts with the lowest score.
    pub fn best(&self, mut score: impl FnMut(&Standing) -> f64) -> Option<usize> {
        let Some(classes) = &self.vacancies.classes else {
            let scores = self.candidates().map(|host| (score(&host), host.position()));
            return scores.reduce(|best, next| if next.0 < best.0 { next } else { best }).map(|(_, position)| position);
        };
        let (mut best, mut rest) = (None, classes.range(..));
        while let Some(&(room, group, position)) = rest.next() {
            let fits = self.vm.shape.fits(room);
            if fits && !self.admits(position as usize) {
                continue;
            }
            if fits {
                let host = self.compute.standing(self.id(position as usize));
                let candidate = (score(&host), position as usize);
                best = Some(best.filter(|best| *best < candidate).unwrap_or(candidate));
                if self.scores_load && host.taken.cpu > 0 {
                    continue;
                }
            }
            if rest.clone().next().is_some_and(|next| (next.0, next.1) == (room, group)) {
                rest = classes.range((room, group, u32::MAX)..);
            }
        }
        best.map(|(_, position)| position)
    }
}

impl Compute {
    /// Whether any of `vms` belongs to one of `pools`.
    #[inline]
    pub(super) fn any_of(&self, vms: &[VmId], pools: &[PoolId]) -> bool {
        !pools.is_empty() && vms.iter().any(|vm| pools.contains(&self.vms[*vm].pool))
    }

    /// The first host of the rack that a host is in, or the host itself.
    pub(super) fn domain(&self, id: HostId, spread: Spread) -> HostId {
        let host = &self.hosts[id];
        let rack_size = self.hardware[self.host_groups[host.group].site].zones[host.zone as usize].rack_size;
        HostId::from_index(id.index() - if spread == Spread::Racks { (host.position % rack_size) as usize } else { 0 })
    }

    /// Lends out a zone's policy, so that it can look at everything else.
    pub(super) fn with_placer<T>(
        &mut self,
        (site, zone): (super::SiteId, usize),
        task: impl FnOnce(&Compute, &mut dyn Placer) -> T,
    ) -> T {
        let mut placer = std::mem::replace(&mut self.hardware[site].zones[zone].placer, Box::new(policies::FirstFit));
        let result = task(self, &mut *placer);
        self.hardware[site].zones[zone].placer = placer;
        result
    }

    /// A host in the first of the pool's zones that has one, starting from the zone at position `turn` among them.
    pub(super) fn find_host(&mut self, vm: Request, turn: usize) -> Option<HostId> {
        let zones = self.pools[vm.pool].zones.len();
        (turn..turn + zones).find_map(|turn| self.find_host_in(vm, self.pools[vm.pool].zones[turn % zones]))
    }

    fn find_host_in(&mut self, vm: Request, zone: usize) -> Option<HostId> {
        let (site, rules) = (self.pools[vm.pool].home(), &self.pools[vm.pool].rules);
        let (epoch, placement) = (self.hardware[site].epoch, self.hardware[site].placement);
        let (resumes, spreads) = (vm.vm.is_none() && rules.affinity.is_empty(), rules.spread.is_some());
        let from = rules.progress.get(zone).copied().filter(|last| resumes && last.epoch == epoch).unwrap_or_default();
        let (id, crowd, position) = self.with_placer((site, zone), |compute, placer| {
            let mut search = Search { crowd: from.crowd, start: from.position, ..Search::new(compute, vm, zone) };
            loop {
                if let Some(position) = placer.place(&search) {
                    return Some((search.id(position), search.crowd, position));
                }
                if !spreads || search.first_from(0).is_some() {
                    return None;
                }
                Search::new(compute, vm, zone).first_from(0)?;
                (search.crowd, search.start) = (search.crowd + 1, 0);
            }
        })?;
        if resumes {
            let progress = &mut self.pools[vm.pool].rules.progress;
            progress.resize(progress.len().max(zone + 1), Progress::default());
            progress[zone] =
                Progress { epoch, crowd, position: position * usize::from(placement == Some(Placement::FirstFit)) };
        }
        Some(id)
    }

    /// Whether a VM may go to a host that the user has named.
    pub(super) fn may_go_to(&self, vm: Request, id: HostId) -> bool {
        let host = &self.hosts[id];
        Search::new(self, vm, host.zone as usize).admits(host.position as usize)
    }

    /// What keeps a VM off every host.
    pub(super) fn shortage(&self, pool: PoolId, vm: Shape) -> String {
        let pool = &self.pools[pool];
        let zones = pool.zones.iter().map(|zone| &self.hardware[pool.home()].zones[*zone].vacancies);
        type Test = fn(&Shape, Room) -> bool;
        let any = |has: Test| zones.clone().any(|zone| zone.has(|room| has(&vm, room)));
        if any(Shape::fits) {
            let has_rules = !pool.rules.affinity.is_empty() || !pool.rules.anti_affinity.is_empty();
            return match (has_rules, vm.reserved > 0.0) {
                _ if self.hardware[pool.home()].placement.is_none() => "room that the `placement` policy accepts",
                (true, _) => "room that the affinity rules allow",
                (_, true) => "unreserved CPU",
                _ => "room",
            }
            .to_owned();
        }
        let needs: [(&str, Test); 3] =
            [("CPU", Shape::has_cpu_in), ("memory", Shape::has_memory_in), ("GPU capacity", Shape::has_gpus_in)];
        let needs = &needs[..if vm.gpus > 0 { 3 } else { 2 }];
        // If each is free somewhere, it is all of them together that are short.
        let each_is_free = needs.iter().all(|(_, has)| any(*has));
        results::list_of(needs.iter().filter(|(_, has)| each_is_free || !any(*has)).map(|(name, _)| name), "and")
    }
}
