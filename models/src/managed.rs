//! What the models of managed services have in common: where they are, what they charge, and how their bytes move.

use std::task::Poll;

use sim_core::{Duration, Id};

use crate::billing::{ItemCharge, LineId, Measure, open_item};
use crate::catalog::UnitPrice;
use crate::compute::SiteId;
use crate::monitor::Cause;
use crate::network::{self, Delivery, End, PlaceId, Recipient, Shipment};
use crate::setup::{Setup, position_in};
use crate::storage::{self, Access, AccessId, Direction};
use crate::world::{Event, Waiter, World};
use crate::{Key, Scenario};

/// The sites of some names. Mistakes are left to [`check_sites`].
pub(crate) fn sites_of(scenario: &Scenario, names: &[String]) -> Vec<SiteId> {
    let position = |name: &String| {
        let cloud = position_in(&scenario.cloud, "cloud", name).map(|cloud| scenario.datacenter.len() + cloud);
        position_in(&scenario.datacenter, "datacenter", name).or(cloud)
    };
    names.iter().filter_map(position).map(SiteId::from_index).collect::<indexmap::IndexSet<_>>().into_iter().collect()
}

pub(crate) fn check_sites(setup: &mut Setup, key: &Key, names: &[String]) -> Vec<SiteId> {
    let scenario = setup.scenario;
    if names.is_empty() {
        setup.refuse(key, "this list is empty");
    }
    names.iter().for_each(|name| {
        _ = setup.find(key, name, &[("datacenter", &scenario.datacenter), ("cloud", &scenario.cloud)])
    });
    sites_of(scenario, names)
}

/// Opens the lines of one table.
#[derive(Clone, Copy)]
pub(crate) struct Bill<'a> {
    pub key: &'a Key,
    pub kind: &'static str,
    pub project: Option<&'a str>,
}

impl Bill<'_> {
    /// What is in a datacenter is paid for only at a stated price.
    pub fn open(
        &self,
        world: &mut World,
        setup: &mut Setup,
        site: SiteId,
        (item, measure): (&str, Measure),
        price: Option<UnitPrice>,
    ) -> Option<LineId> {
        let Bill { key, kind, project } = *self;
        (price.is_some() || !world.compute.is_datacenter(site)).then(|| {
            open_item(world, setup, ItemCharge { kind, site, key, project, item, measure, price, pools: Vec::new() })
        })
    }
}

/// Compiles a `read` or a `write` whose operations each bring their own size. `sized_by` says what gives them that.
pub(crate) fn connector(
    world: &mut World,
    setup: &mut Setup,
    key: &Key,
    (access, direction): (&Access, Direction),
    from: &[PlaceId],
    sized_by: &str,
) -> Option<AccessId> {
    if access.size.is_some() {
        setup.refuse(&key.at("size"), format!("the size is that of {sized_by}\nremove `size`"));
    }
    storage::compile_unsized(world, setup, key, access, direction, &[], from)
}

pub(crate) fn is_down(world: &World, end: End) -> bool {
    !world.faults.damage.is_none() && world.faults.damage.harm_at(&world.compute, end).blocks()
}

/// Sends a message, and says how that has ended if it takes no time. Otherwise `waiter` is told, or `arrival` happens.
#[inline]
pub(crate) fn send(
    world: &mut World,
    shipment: Shipment,
    waiter: Waiter,
    arrival: impl Into<Event> + Copy,
) -> Poll<Option<Cause>> {
    match network::send(world, shipment, Recipient::Told(waiter)) {
        Delivery::After(Duration::ZERO) => return Poll::Ready(None),
        Delivery::NoRoute => return Poll::Ready(Some(network::why_no_path(world, shipment.from, shipment.to))),
        Delivery::After(delay) => world.kernel.queue.schedule(world.kernel.now() + delay, arrival),
        Delivery::AsFlow => {}
    }
    Poll::Pending
}
