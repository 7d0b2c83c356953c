//! `balance`, `route` and `scale`.

use models::policies::{Balancer, Destination, Member, PlaceId, Policy, PoolView, Router, Sizer};
use rhai::Array;
use sim_core::{Duration, Id};

use crate::program::{Function, Instance};
use crate::records::{Field, Shelf, id_of, record};

pub const OBSERVE: Function = Function::quick("observe", &["origin", "site", "latency"]);

const REPLICA: &str = "replica";
const SITE: &str = "site";

struct Balancing {
    script: Instance,
    members: Vec<Member>,
    /// Stamped with identities and loads.
    shelf: Shelf<(u32, u32)>,
}

pub fn balancer(script: Instance) -> Policy {
    Policy::Balancer(Box::new(Balancing { script, members: Vec::new(), shelf: Shelf::new() }))
}

impl Balancer for Balancing {
    fn pick(&mut self, loads: &[u32], key: u32) -> usize {
        let Balancing { script, members, shelf } = self;
        let replicas =
            members.iter().zip(loads).enumerate().map(|(index, (&Member { identity, weight }, &load))| {
                shelf.get(index, (identity, load), |_| {
                record!(REPLICA, identity as usize, { requests: load, index: index, id: identity, weight: weight })
            })
            });
        let answer = script.ask((record!("request", 0, { key: key }), replicas.collect::<Array>()));
        let position = answer.and_then(|answer| {
            let id = id_of(&answer, REPLICA);
            let position = members.iter().position(|member| Some(member.identity as usize) == id);
            position.or_else(|| script.refuse(&answer, "one of the `replicas` of this call, such as replicas[0]"))
        });
        position.unwrap_or(0)
    }

    fn join(&mut self, member: Member) {
        self.members.push(member);
    }

    fn leave(&mut self, position: usize) {
        self.members.swap_remove(position);
        // Its identity may come back with another weight.
        self.shelf = Shelf::new();
    }
}

struct Routing {
    script: Instance,
    observes: bool,
}

pub fn router(script: Instance) -> Policy {
    Policy::Router(Box::new(Routing { observes: script.program.has(OBSERVE), script }))
}

impl Router for Routing {
    fn choose(&mut self, caller: Option<PlaceId>, options: &[Destination]) -> Option<usize> {
        let context = self.script.context();
        let request = record!("request", 0, { origin: caller.map(|place| context.place_name(place)) });
        let sites = options.iter().map(|Destination { site, round_trip }| {
            record!(SITE, site.index(), { name: context.place_name(*site), round_trip: *round_trip })
        });
        let sites: Array = sites.collect();
        let answer = self.script.ask((request, sites)).filter(|answer| !answer.is_unit())?;
        let position = options.iter().position(|option| Some(option.site.index()) == id_of(&answer, SITE));
        position
            .or_else(|| self.script.refuse(&answer, "one of the `sites` of this call, such as sites[0], or () for any"))
    }

    fn observe(&mut self, caller: Option<PlaceId>, site: PlaceId, latency: Option<Duration>) {
        if self.observes {
            let name = |place| self.script.context().place_name(place);
            let arguments = (caller.map(name).value(), name(site).value(), latency.value());
            self.script.call(OBSERVE, arguments);
        }
    }
}

struct Sizing(Instance);

pub fn sizer(script: Instance) -> Policy {
    Policy::Sizer(Box::new(Sizing(script)))
}

impl Sizer for Sizing {
    fn size(&mut self, view: PoolView) -> u32 {
        let pool = record!("pool", 0, {
            size: view.vms(),
            ready: view.ready(),
            cpu: view.cpu().unwrap_or(0.0),
            busy: view.busy(),
            rate: view.rate(),
            queue: view.queue(),
            latency: view.latency(),
            mean_latency: view.mean_latency(),
        });
        // One fewer than none is none, so that a script need not mind the floor.
        let vms = self.0.ask_for_number((pool,), f64::is_finite, "a number of VMs");
        view.size_for(vms.unwrap_or(0.0).max(0.0))
    }
}
