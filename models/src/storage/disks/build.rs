//! Making disks and file shares from their settings.

use results::{Notation, Unit};
use sim_core::Id;

use super::report::{self, Probes};
use super::types::{ANY_SIZE, Burst, Figures, Limit, MIB, Offer};
use super::{Disk, DiskId, DiskState, DiskType, FileShare, Holders};
use crate::Key;
use crate::billing::{self, Measure};
use crate::compute::{PoolId, SiteId};
use crate::language::Span;
use crate::network;
use crate::setup::Setup;
use crate::storage::{Item, Store, StoreId, account_of, find_site, open_line, provider_of, written_size};
use crate::world::World;

/// What a scenario says of one limit.
#[derive(Clone, Copy)]
pub(super) struct Stated {
    rate: Option<f64>,
    write_rate: Option<f64>,
    burst: Option<(f64, Span)>,
}

impl Stated {
    pub fn over(self, usual: Limit) -> Limit {
        let rates = self.rate.map_or(usual.rates, |rate| [rate; 2]);
        let burst = self.burst.map(|(rate, lasts)| {
            let factor = rate / rates[0];
            Burst { factor, credits: (factor - 1.0) * lasts.0.as_secs_f64() }
        });
        let burst = burst.or(usual.burst.filter(|_| self.rate.is_none()));
        Limit { rates: [rates[0], self.write_rate.unwrap_or(rates[1])], burst }
    }
}

/// A file share is a shared disk, but for its types.
fn as_disk(share: &FileShare) -> Disk {
    let FileShare {
        at,
        zone,
        project,
        kind: _,
        size,
        stored,
        iops,
        throughput,
        write_iops,
        write_throughput,
        latency,
        burst,
        price,
    } = share.clone();
    let (on, at, kind) = (None, Some(at), None);
    Disk {
        on,
        at,
        zone,
        project,
        kind,
        size,
        stored,
        iops,
        throughput,
        write_iops,
        write_throughput,
        latency,
        burst,
        price,
    }
}

pub fn build(world: &mut World, setup: &mut Setup) {
    for (name, disk) in &setup.scenario.disk {
        let figures = disk.kind.map_or(Figures::IDEAL, |kind| kind.figures(disk.size.0, u32::MAX));
        add(world, setup, ("disk", name), disk, disk.kind.map(DiskType::offer), figures);
    }
    for (name, share) in &setup.scenario.file_share {
        let figures =
            share.kind.map_or(Figures { is_regional: true, ..Figures::IDEAL }, |kind| kind.figures(share.size.0));
        add(world, setup, ("file_share", name), &as_disk(share), share.kind.map(|kind| kind.offer()), figures);
    }
}

fn add(
    world: &mut World,
    setup: &mut Setup,
    (kind, name): (&str, &str),
    disk: &Disk,
    offer: Option<Offer>,
    figures: Figures,
) {
    let key = &Key::of(kind, name);
    check_size(setup, key, disk, offer.as_ref());
    let holders = holders(world, setup, key, disk, figures.is_regional);
    let mut store = Store::new(world, kind, name, disk.project.as_ref(), Vec::new());
    if let Holders::Vms(pools, _) = &holders {
        store.project = pools.first().and_then(|pool| world.compute.pools[*pool].project.clone());
    }
    let state = DiskState {
        store,
        kind: disk.kind,
        figures,
        stated: stated_limits(setup, key, disk, &figures),
        latency: disk.latency.as_ref().map(|latency| latency.draw(world.run.seed(), &key.at("latency").to_string())),
        size: disk.size.0,
        used_when_new: disk.stored.unwrap_or_default().0,
        lines: Vec::new(),
        accounts: Vec::new(),
        probes: Probes::new(&mut world.kernel.stats),
        noted: [false; 3],
        holders,
    };
    let homes: Vec<(SiteId, Vec<PoolId>)> = match &state.holders {
        Holders::Everyone(home, _) => home.iter().map(|(site, _)| (*site, Vec::new())).collect(),
        Holders::Pods(_) => Vec::new(),
        Holders::Vms(pools, _) => {
            let at =
                |site| pools.iter().copied().filter(|pool| world.compute.pools[*pool].site == Some(site)).collect();
            pools.iter().filter_map(|pool| world.compute.pools[*pool].site).map(|site| (site, at(site))).collect()
        }
    };
    let id = world.storage.disks.push(state);
    report::declare(world, id);
    if let Some(offer) = offer.as_ref().filter(|offer| offer.provider.is_none() || disk.latency.is_none()) {
        world.monitor.assume(key, offer.assumption);
    }
    homes.into_iter().for_each(|(site, pools)| settle(world, setup, id, site, &pools));
}

fn check_size(setup: &mut Setup, key: &Key, disk: &Disk, offer: Option<&Offer>) {
    let (size, sizes) = (disk.size.0, offer.map_or(ANY_SIZE, |offer| offer.sizes.clone()));
    if !sizes.contains(&size) {
        let what = offer.map_or("this".to_owned(), |offer| format!("the size of `{}`", offer.name));
        setup.refuse(
            &key.at("size"),
            format!("{what} must be from {} to {}", written_size(*sizes.start()), written_size(*sizes.end())),
        );
    } else if let Some(offer) = offer.filter(|offer| size % offer.unit != 0) {
        setup.refuse(&key.at("size"), format!("`{}` comes in units of {}", offer.name, written_size(offer.unit)));
    } else if disk.stored > Some(disk.size) {
        setup.refuse(&key.at("stored"), "this is more than its `size`");
    }
}

fn holders(world: &World, setup: &mut Setup, key: &Key, disk: &Disk, is_regional: bool) -> Holders {
    setup.at_most_one(key, &[("on", disk.on.is_some()), ("at", disk.at.is_some())]);
    setup.at_most_one(key, &[("on", disk.on.is_some()), ("project", disk.project.is_some())]);
    if disk.zone.is_some() && disk.at.is_none() {
        setup.refuse(&key.at("zone"), "only a shared disk has a zone of its own\nremove this, or add `at`");
    }
    if disk.kind == Some(DiskType::LocalSsd) && disk.on.is_none() {
        setup.refuse(&key.at("type"), "a local disk is part of its VM\nname the pools that it is `on`");
    }
    if let Some(on) = &disk.on {
        let named = setup.find_all(&key.at("on"), on, "vms", &setup.scenario.vms);
        let pools = named.into_iter().flat_map(|pool| world.compute.family(PoolId::from_index(pool)));
        return Holders::Vms(pools.collect(), Vec::new());
    }
    let Some(at) = &disk.at else {
        let services = setup.scenario.service.values().map(|service| &service.pod);
        let mut claims = services.chain(setup.scenario.pods.values().map(|pods| &pods.pod)).flatten();
        if !claims
            .any(|pod| pod.volume.as_ref().is_some_and(|name| key.0.last() == Some(name) || *name == key.to_string()))
        {
            let fix = "name the pools that it is `on`, or the site that it is `at`, or make it a pod's `volume`";
            setup.refuse(key, format!("no machine has this disk\n{fix}"));
        }
        return Holders::Pods(Default::default());
    };
    let home = find_site(setup, &key.at("at"), at).map(|site| {
        let zones = &world.compute.sites[site].zone_names;
        let zone = disk.zone.as_ref().and_then(|zone| setup.find(&key.at("zone"), zone, &[("zone", zones)]));
        (site, zone.map(|(_, zone)| zone as u32).or((!is_regional).then_some(0)))
    });
    Holders::Everyone(home, None)
}

fn stated_limits(setup: &mut Setup, key: &Key, disk: &Disk, figures: &Figures) -> [Stated; 2] {
    let burst = disk.burst.filter(|burst| setup.lasting(&key.at("burst").at("lasts"), Some(burst.lasts)).is_some());
    if burst.is_some_and(|burst| burst.iops.is_none() && burst.throughput.is_none()) {
        setup.refuse(&key.at("burst"), "this does not say how fast a burst is\nadd `iops` or `throughput`");
    }
    let mut count =
        |key: Key, iops: Option<u32>| iops.map(|iops| f64::from(setup.within(&key, iops, 1, 1_000_000_000)));
    let operations = Stated {
        rate: count(key.at("iops"), disk.iops),
        write_rate: count(key.at("write_iops"), disk.write_iops),
        burst: burst.and_then(|burst| Some((count(key.at("burst").at("iops"), burst.iops)?, burst.lasts))),
    };
    let mut pace = |key: Key, throughput| network::usable(setup, &key, throughput).map(|throughput| throughput.0);
    let bytes = Stated {
        rate: pace(key.at("throughput"), disk.throughput),
        write_rate: pace(key.at("write_throughput"), disk.write_throughput),
        burst: burst.and_then(|burst| Some((pace(key.at("burst").at("throughput"), burst.throughput)?, burst.lasts))),
    };
    let limits = [operations.over(figures.limits[0]), bytes.over(figures.limits[1])];
    for (name, limit) in ["iops", "throughput"].into_iter().zip(limits) {
        if limit.burst.is_some_and(|burst| !(1.0..=1e6).contains(&burst.factor) || burst.factor == 1.0) {
            let text = format!(
                "a burst must be faster than the usual limit, by up to a million times\nstate a lower `{name}` for the disk"
            );
            setup.refuse(&key.at("burst").at(name), text);
        }
    }
    if let Some(kind) = disk.kind.filter(|kind| kind.offer().is_provisioned) {
        let unsold = [
            ("write_iops", disk.write_iops.is_some()),
            ("write_throughput", disk.write_throughput.is_some()),
            ("burst", burst.is_some()),
        ];
        for (name, _) in unsold.into_iter().filter(|(_, is_stated)| *is_stated) {
            setup.refuse(
                &key.at(name),
                format!("`{}` has only the `iops` and `throughput` that are bought\nremove this", kind.offer().name),
            );
        }
        let most = kind.most_bought(disk.size.0, limits[0].rates[0]);
        let written = [Notation::number, |rate: f64, _| format!("{}/s", Notation::PLAIN.value(Unit::Bytes, rate))];
        for (which, (name, bound)) in [("iops", "size"), ("throughput", "iops")].into_iter().enumerate() {
            let range = [figures.limits[which].rates[0], most[which]];
            if !(range[0]..=range[1]).contains(&limits[which].rates[0]) {
                let [least, most] = range.map(|rate| written[which](rate, 6));
                setup.refuse(
                    &key.at(name),
                    format!("with this `{bound}`, `{}` has from {least} to {most}", kind.offer().name),
                );
            }
        }
    }
    [operations, bytes]
}

/// Readies a disk to have volumes at a site, on the VMs of some pools or else on their own.
fn settle(world: &mut World, setup: &mut Setup, id: DiskId, site: SiteId, pools: &[PoolId]) {
    let (scenario, state) = (setup.scenario, &mut world.storage.disks[id]);
    if state.store.sites.contains(&site) {
        return;
    }
    state.store.sites.push(site);
    let (key, project, size, bought) =
        (state.store.key.clone(), state.store.project.clone(), state.size, state.figures_on(u32::MAX));
    let included = state.figures;
    let (stem, offer, price) = match scenario.disk.get_index(id.index()) {
        Some((_, disk)) => ("disk", disk.kind.map(DiskType::offer), disk.price),
        None => {
            let share = &scenario.file_share[id.index() - scenario.disk.len()];
            ("file-share", share.kind.map(|kind| kind.offer()), share.price)
        }
    };
    // The VMs that a pool bursts into have disks like its own, whoever rents them out.
    let is_burst = !pools.is_empty() && pools.iter().all(|pool| world.compute.pools[*pool].origin != *pool);
    let provider = provider_of(scenario, site);
    if let Some(offer) =
        offer.as_ref().filter(|offer| offer.provider.is_some() && offer.provider != provider && !is_burst)
    {
        let (name, site) = (offer.name, &world.compute.sites[site].path);
        let fix = format!(
            "choose another type, or use a cloud with provider = \"{}\"",
            format!("{:?}", offer.provider.unwrap_or(network::Provider::Gcp)).to_lowercase()
        );
        setup.refuse(&key.at("type"), format!("{site} does not offer `{name}`\n{fix}"));
    }
    if pools.is_empty()
        && let Some(account) = account_of(world, setup, &key, site, project.as_deref())
    {
        world.storage.disks[id].accounts.push((site, account));
    }
    // In a datacenter, disks are part of the hardware unless they have a price.
    if price.is_none() && billing::cloud_of(scenario, site).is_none() {
        return;
    }
    let stem = offer.as_ref().map_or(stem.to_owned(), |offer| format!("{stem}-{}", offer.name));
    let mut items = vec![(stem.clone(), Measure::ByteTime, price, size)];
    if offer.is_some_and(|offer| offer.is_provisioned) {
        let megabyte = if provider == Some(network::Provider::Azure) { 1e6 } else { MIB };
        let extra = |which: usize, unit: f64| {
            ((bought.limits[which].rates[0] - included.limits[which].rates[0]) / unit).ceil() as u64
        };
        items.push((format!("{stem}-iops"), Measure::Time, None, extra(0, 1.0)));
        items.push((format!("{stem}-throughput"), Measure::Time, None, extra(1, megabyte)));
    }
    for (name, measure, price, amount) in items.into_iter().filter(|(.., amount)| *amount > 0) {
        let line = open_line(world, setup, StoreId::Disk(id), site, Item { name: &name, measure, price }, pools);
        world.storage.disks[id].lines.push((site, line, amount));
    }
}

/// The disk that the setting at `key` names, of which pods at some sites will claim volumes.
pub(crate) fn find_claimable(
    world: &mut World,
    setup: &mut Setup,
    key: &Key,
    name: &str,
    sites: &[SiteId],
) -> Option<DiskId> {
    let id = DiskId::from_index(setup.find(key, name, &[("disk", &setup.scenario.disk)])?.1);
    if !matches!(world.storage.disks[id].holders, Holders::Pods(_)) {
        setup.refuse(key, format!("pods cannot claim `{name}`, which has a place of its own\nremove its `on` or `at`"));
        return None;
    }
    sites.iter().for_each(|site| settle(world, setup, id, *site, &[]));
    Some(id)
}

/// Checks that work on some pools can reach a disk. Says whether it does so across the network.
pub fn prepare(world: &mut World, setup: &mut Setup, key: &Key, id: DiskId, pools: &[PoolId]) -> bool {
    let DiskState { holders, store: Store { path, .. }, .. } = &world.storage.disks[id];
    let text = match holders {
        Holders::Everyone(..) => return true,
        Holders::Vms(equipped, _) if !equipped.is_empty() => match pools.iter().find(|pool| !equipped.contains(pool)) {
            Some(pool) => {
                format!("the VMs of {} do not have {path}\nadd them to its `on`", world.compute.pools[*pool].path)
            }
            None if pools.is_empty() => {
                format!("this does not run on the VMs that have {path}\nuse a bucket or a file share")
            }
            None => return false,
        },
        _ => return false,
    };
    setup.refuse(key, text);
    false
}
