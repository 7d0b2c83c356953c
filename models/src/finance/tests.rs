use crate::testing::{assert_near, metric, mistakes, run};

const POOL: &str = "[cloud.c]\n[vms.a]\nat = 'c'\ncores = 1\nmemory = '1GiB'\nprice = '$1/h'\n";
/// A request each minute, which takes 10 ms.
const SHOP: &str = "[service.s]\non = 'a'\ncpu = '10ms'\n[traffic.t]\nto = 's'\nrate = '1/min'\n";

#[test]
fn a_budget_raises_its_alerts_in_each_month() {
    let results = run(&format!("duration = '1200h'\n{POOL}[budget.b]\namount = '$600'"));
    let alerts = results.notices.iter().filter(|notice| notice.text.starts_with("budget.b"));
    assert_eq!(alerts.map(|notice| notice.time.unwrap() / 3600.0).collect::<Vec<_>>(), [300.0, 540.0, 600.0, 1030.0]);
    assert_eq!(metric(&results, "budget.b.exceeded_after"), 600.0 * 3600.0);
    assert_eq!((metric(&results, "budget.b.spent.max"), metric(&results, "budget.b.raised")), (730.0, 4.0));
}

#[test]
fn a_budget_counts_only_its_own_lines_and_period() {
    let other = "[project.p]\n[vms.b]\nat = 'c'\ncores = 1\nmemory = '1GiB'\nprice = '$0.25/h'\nproject = 'p'\n";
    let budget = "[budget.b]\namount = '$250'\nperiod = 'run'\nproject = 'p'\nalerts = ['100%']";
    let results = run(&format!("duration = '1000h'\n{POOL}{other}{budget}"));
    assert_eq!((metric(&results, "budget.b.used.max"), metric(&results, "budget.b.raised")), (1.0, 1.0));
    assert_eq!(results.metric("budget.b.exceeded_after"), None);
}

#[test]
fn a_short_run_is_held_against_a_monthly_budget_by_projection() {
    let results = run(&format!("duration = '1h'\n{POOL}[budget.b]\namount = '$365'"));
    assert_eq!((metric(&results, "budget.b.projected"), metric(&results, "budget.b.raised")), (2.0, 0.0));
    assert!(results.summary.iter().any(|said| said.text.contains("would use 200% of budget.b")));
}

#[test]
fn profit_is_revenue_less_costs_and_penalties() {
    let level =
        |limit, owed| format!("{{ metric = 'traffic.t.latency.p50', limit = '< {limit}', every = '4h', {owed} }}");
    let levels = [level("5ms", "penalty = '$2'"), level("6ms", "refund = '10%'"), level("1s", "penalty = '$99'")];
    let contract = format!("fee = '$3/h'\nrevenue.'traffic.t.completed' = '$20/1000'\nsla = [{}]", levels.join(", "));
    let results = run(&format!("duration = '10h'\n{POOL}{SHOP}[contract.k]\n{contract}"));
    let revenue = 30.0 + 0.02 * metric(&results, "traffic.t.completed");
    assert_near(&results, "profit.revenue", revenue, 1e-12);
    assert_eq!(metric(&results, "contract.k.breaches"), 6.0);
    assert_near(&results, "profit.total", revenue * 0.9 - 3.0 * 2.0 - 10.0, 1e-12);
}

#[test]
fn a_service_level_is_judged_by_the_month_unless_it_says_otherwise() {
    let sla = "[contract.k]\nsla = [{ metric = 'vms.a.running.mean', limit = '>= 0.9', penalty = '$100' }]";
    let results = run(&format!("duration = '4mo'\n{POOL}until = '1400h'\n{sla}"));
    assert_eq!(metric(&results, "profit.penalties"), 200.0);
}

#[test]
fn services_divide_their_machines_by_the_work_that_they_did() {
    let services =
        "[service.s]\non = 'a'\nsteps = [{ cpu = '10ms' }, { call = 'db' }]\n[service.db]\non = 'a'\ncpu = '30ms'\n";
    let results =
        run(&format!("duration = '1h'\n{POOL}{services}[traffic.t]\nto = 's'\nrate = '1/min'\nuntil = '50min'"));
    assert_near(&results, "service.s.cost.machines", 0.25, 1e-9);
    assert_near(&results, "service.db.cost.machines", 0.75, 1e-9);
}

#[test]
fn mistakes_are_named() {
    for (table, expected) in [
        ("[budget.b]\namount = '$0'", "more than zero"),
        ("[budget.b]\namount = '€5'", "use one currency"),
        ("[budget.b]\namount = '$5'\nkind = 'comput'", "did you mean `compute`?"),
        ("[budget.b]\namount = '$5'\nproject = 'p'", "no project"),
        ("[contract.k]\nrevenue.'traffic.t.complete' = '$1'", "did you mean `traffic.t.completed`?"),
        ("[contract.k]\nrevenue.'traffic.t.latency.p99' = '$1'", "counts no requests or bytes"),
        ("[contract.k]\nrevenue.'traffic.t.completed' = '$1/GiB'", "metered by requests"),
        ("[contract.k]\nsla = [{ metric = 'traffic.t.latency.p99', limit = '< 1s' }]", "add a `penalty`"),
        ("[cloud.d]\nbilling.trial = true", "only a `provider` has a trial"),
        ("[cloud.d]\nbilling.discount.stroage = '5%'", "did you mean `storage`?"),
        ("[billing]\nexchange_rate = '$2'", "a dollar costs one dollar"),
    ] {
        let found = mistakes(&format!("duration = '1h'\n{POOL}{SHOP}{table}"));
        assert!(found.contains(expected), "{table}: {found}");
    }
}
