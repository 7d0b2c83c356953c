//! Policies in Rust, and stepping.

use models::Key;
use models::language::Work;
use models::policies::*;
use sim_core::{Duration, Id};

use crate::{BATCH, DATACENTER, QUEUE, SERVICE, assert_same, builder, metric};

/// Prefers hosts by how full they would be, times a factor.
struct Fullness(f64);

impl Placer for Fullness {
    fn score(&mut self, host: &Standing, vm: &Request) -> f64 {
        let cpu_left = (host.free_cores() - f64::from(vm.cores())) / f64::from(host.cores());
        self.0 * (cpu_left + (host.free_memory() - vm.memory()) as f64 / host.memory() as f64)
    }
}

#[test]
fn a_registered_policy_takes_parameters_in_every_variant() {
    let loaded = builder(DATACENTER)
        .policy("mine", |context| Ok(Policy::Placer(Box::new(Fullness(context.number("factor", 1.0)?)))))
        .set("datacenter.dc.placement", "mine")
        .set("datacenter.dc.consolidation", "{}")
        .load()
        .unwrap();
    let run = |setting: &str| loaded.variant(&Key::default(), &[setting]).unwrap().run().unwrap();
    assert_same(&loaded.run().unwrap(), &run("datacenter.dc.placement=best-fit"));
    assert_same(&run("policy.mine.params.factor=-1"), &run("datacenter.dc.placement=worst-fit"));
}

/// Always chooses what is not there.
struct Wild;

impl Placer for Wild {
    fn place(&mut self, _: &Search) -> Option<usize> {
        Some(99)
    }
}

impl Migrator for Wild {
    fn plan(&mut self, _: &[Standing]) -> Vec<(VmId, usize)> {
        vec![(VmId::from_index(9999), 0)]
    }
}

impl Assigner for Wild {
    fn assign(&mut self, _: &JobRow, _: Fleet) -> VmId {
        VmId::from_index(99)
    }
}

impl BatchAssigner for Wild {
    fn begin(&mut self, _: &[JobRow], _: Fleet) {}

    fn next(&mut self, _: Fleet) -> Option<(usize, VmId)> {
        None
    }
}

impl Balancer for Wild {
    fn pick(&mut self, _: &[u32], _: u32) -> usize {
        99
    }
}

impl Router for Wild {
    fn choose(&mut self, _: Option<PlaceId>, _: &[Destination]) -> Option<usize> {
        Some(99)
    }
}

#[test]
fn an_illegal_choice_is_an_error_and_no_panic() {
    type Case = (&'static str, &'static str, fn() -> Policy, &'static str);
    let cases: [Case; 7] = [
        (DATACENTER, "datacenter.dc.placement", || Policy::Placer(Box::new(Wild)), "host 99"),
        (DATACENTER, "datacenter.dc.consolidation.policy", || Policy::Migrator(Box::new(Wild)), "at 5 min: it moved"),
        (BATCH, "jobs.batch.assign", || Policy::Assigner(Box::new(Wild)), "does not take these jobs"),
        (BATCH, "jobs.batch.assign", || Policy::BatchAssigner(Box::new(Wild)), "no VM"),
        (SERVICE, "service.api.balancer", || Policy::Balancer(Box::new(Wild)), "replica 99 of 3"),
        (SERVICE, "traffic.users.route", || Policy::Router(Box::new(Wild)), "site 99 of 2"),
        (SERVICE, "traffic.users.route", || Policy::Placer(Box::new(Wild)), "cannot be used for routing"),
    ];
    for (scenario, setting, make, words) in cases {
        let loaded = builder(scenario).policy("wild", move |_| Ok(make())).set(setting, "wild").load().unwrap();
        let found = loaded.run().expect_err("it was accepted");
        assert!(found.0[0].message.contains(words) && found.0[0].key.as_deref() == Some(setting), "{found:?}");
    }
}

#[test]
fn stepping_and_reading_change_no_result() {
    for (scenario, path) in
        [(SERVICE, "traffic.users.arrived"), (BATCH, "jobs.batch.completed"), (DATACENTER, "datacenter.dc.energy")]
    {
        let loaded = builder(scenario).load().unwrap();
        let (whole, mut run) = (loaded.run().unwrap(), loaded.start().unwrap());
        let (probe, mut sum) = (run.probe(path).unwrap(), 0.0);
        while run.advance_by(Duration::SECOND * 7) && run.step() {
            sum += run.read(&probe).unwrap();
        }
        sum += run.read(&probe).unwrap();
        assert!((sum / metric(&whole, path) - 1.0).abs() < 1e-9, "{path} sums to {sum}");
        assert!(run.probe(path).is_err());
        assert_same(&run.finish().unwrap(), &whole);
    }
}

#[test]
fn a_program_can_submit_jobs_between_steps() {
    let mut run = builder(QUEUE).load().unwrap().start().unwrap();
    let job = JobRow { number: 3, ..JobRow::new(Work(5e9), 1) };
    assert!(run.advance_to(Duration::SECOND * 45));
    assert_eq!(run.now().as_secs_f64(), 45.0);
    run.submit("batch", job).unwrap();
    assert!(run.submit("bacth", job).unwrap_err().to_string().contains("did you mean `batch`?"));
    assert!(run.submit("batch", JobRow::new(Work(f64::NAN), 1)).is_err());
    assert!(!run.advance_to(Duration::HOUR) && run.submit("batch", job).is_err());
    let results = run.finish().unwrap();
    assert_eq!(metric(&results, "jobs.batch.makespan"), 65.0);
    assert!((metric(&results, "jobs.batch.wait.mean") - (30.0 + 50.0 + 15.0) / 4.0).abs() < 1e-6);
}
