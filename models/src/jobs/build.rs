//! From the settings to the sets of jobs.

use sim_core::Id;

use super::dealing::Dealer;
use super::losses::Recovery;
use super::pool::Pool;
use super::probes::Probes;
use super::schedule::Discipline;
use super::source::Source;
use super::{AssignPolicy, Assignment, Jobs, SchedulerPolicy, Set};
use crate::Key;
use crate::compute::PoolId;
use crate::language::OrTable;
use crate::policies::{Choice, Role};
use crate::setup::Setup;
use crate::storage::{self, Direction};
use crate::world::World;

pub(super) fn build(world: &mut World, setup: &mut Setup) {
    let scenario = setup.scenario;
    let schedulings: Vec<Discipline> =
        scenario.vms.iter().map(|(name, vms)| Discipline::new(world, setup, &Key::of("vms", name), vms)).collect();
    world.jobs.pools = world
        .compute
        .pools
        .entries()
        .map(|(id, vms)| Pool::new(id, vms, schedulings[vms.origin.index()].clone()))
        .collect();
    for (name, settings) in &scenario.jobs {
        add_set(world, setup, name, settings);
    }
}

fn add_set(world: &mut World, setup: &mut Setup, name: &str, settings: &Jobs) {
    let key = Key::of("jobs", name);
    let pools = setup.find_all(&key.at("on"), &settings.on, "vms", &setup.scenario.vms);
    let pools: Vec<PoolId> =
        pools.into_iter().flat_map(|pool| world.compute.family(PoolId::from_index(pool))).collect();
    let (from, until) = setup.period(&key, settings.from, settings.until);
    let source = Source::new(world, setup, &key, settings, (from, until));
    let weight = settings.weight.map_or(1.0, |weight| weight.0);
    if !(1e-6..=1e6).contains(&weight) {
        setup.refuse(&key.at("weight"), "this must be from 0.000001 to 1000000");
    }

    let mut sites: Vec<_> = pools.iter().filter_map(|pool| Some(world.compute.pools[*pool].site?.into())).collect();
    sites.sort_unstable();
    sites.dedup();
    let takes_turns =
        pools.iter().any(|pool| world.jobs.pools[*pool].scheduling.policy == Some(SchedulerPolicy::RoundRobin));
    let [read, write] = [("read", &settings.read, Direction::Read), ("write", &settings.write, Direction::Write)].map(
        |(name, access, direction)| {
            let (access, key) = (access.as_ref()?, key.at(name));
            if takes_turns {
                let text = "a round-robin `scheduler` could cut this short for ever\nuse another scheduler, or time-shared VMs";
                setup.refuse(&key, text);
            }
            storage::compile(world, setup, &key, access, direction, &pools, &sites)
        },
    );

    let dealer = dealer(world, setup, &key.at("assign"), settings, &pools);
    let World { jobs, ledger, kernel: sim_core::Kernel { stats, .. }, .. } = world;
    for id in &pools {
        let pool = &mut jobs.pools[*id];
        pool.add_set(jobs.sets.next_id());
        pool.forecasts |= dealer.as_ref().is_some_and(|dealer| dealer.reads_forecasts);
        pool.lists_lodgers |= dealer.as_ref().is_some_and(|dealer| dealer.is_own);
        if dealer.is_none() {
            pool.queue.get_or_insert_with(|| jobs.queues.add(pool.scheduling.make(None), *id, None));
        }
    }
    let mut sizes: Vec<_> = pools.iter().map(|id| jobs.pools[*id].size).collect();
    sizes.sort_unstable_by(|a, b| b.cmp(a));
    sizes.dedup();
    let probes = Probes::new(stats, pools.iter().any(|pool| jobs.pools[*pool].is_rented));
    let set = Set {
        name: name.to_owned(),
        path: key.to_string(),
        pools,
        sizes,
        weight,
        source,
        until,
        dealer,
        payer: ledger.add_payer(stats),
        read,
        write,
        recovery: Recovery::new(setup, &key, settings),
        probes,
        last_end: None,
        noted: false,
        has_failures: false,
    };
    state_assumptions(world, &set, settings);
    world.jobs.sets.push(set);
    world.jobs.active += 1;
}

/// None if the jobs are to wait in their pools' queues.
fn dealer(world: &mut World, setup: &mut Setup, key: &Key, settings: &Jobs, pools: &[PoolId]) -> Option<Dealer> {
    let (policy, every, policy_key) = match settings.assign.clone() {
        Some(OrTable::Plain(policy)) => (policy, None, key.clone()),
        Some(OrTable::Table(Assignment { policy, every })) => (policy, every, key.at("policy")),
        None if pools.iter().all(|pool| !world.jobs.pools[*pool].is_time_shared) => return None,
        None => (Choice::BuiltIn(AssignPolicy::RoundRobin), None, key.clone()),
    };
    let own = policy.own(world, setup, &policy_key, Role::Assignment).and_then(|own| own.assigner());
    let stream = world.run.seed().stream(&key.to_string());
    let reads_forecasts = policy.built_in().is_none_or(AssignPolicy::reads_forecasts);
    Some(Dealer {
        is_own: own.is_some(),
        policy: own.unwrap_or_else(|| policy.built_in().unwrap_or(AssignPolicy::RoundRobin).make(stream)),
        every: setup.lasting(&key.at("every"), every),
        reads_forecasts,
        is_prompt: every.is_none() && !reads_forecasts,
        gathered: Vec::new(),
        held: Vec::new(),
    })
}

fn state_assumptions(world: &mut World, set: &Set, settings: &Jobs) {
    use SchedulerPolicy::{EarliestDeadline, EasyBackfill, FairShare, Fcfs, Priority, RoundRobin, ShortestFirst};
    let schedulings = || set.pools.iter().map(|pool| &world.jobs.pools[*pool].scheduling);
    let uses = |policies: &[SchedulerPolicy]| {
        schedulings().any(|scheduling| {
            scheduling.policy.is_some_and(|policy| policies.contains(&policy)) && scheduling.preempt != Some(false)
        })
    };
    let guesses = uses(&[ShortestFirst, EasyBackfill])
        || schedulings().any(|scheduling| scheduling.policy.is_none())
        || set.dealer.as_ref().is_some_and(|dealer| dealer.reads_forecasts);
    let assumptions = [
        (settings.assign.is_none() && set.dealer.is_some(), "Jobs are dealt to VMs round robin."),
        (set.dealer.is_none() && uses(&[Fcfs]), "Jobs wait in one first-come-first-served queue."),
        (
            guesses && settings.estimate.is_none() && settings.estimate_factor.is_none(),
            "Policies know the true length of a job that has no estimate.",
        ),
        (uses(&[EasyBackfill]), "A job that outruns its estimate is not stopped."),
        (uses(&[RoundRobin, Priority, EarliestDeadline]), "A suspended job keeps its work, and resumes at no cost."),
        (
            schedulings().any(|scheduling| scheduling.policy == Some(FairShare) && scheduling.half_life.is_none()),
            "For fair share, past use counts half after 7 days.",
        ),
    ];
    for (_, text) in assumptions.into_iter().filter(|(applies, _)| *applies) {
        world.monitor.assume(&set.path, text);
    }
}
