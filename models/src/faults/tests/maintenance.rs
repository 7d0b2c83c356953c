use super::*;

#[test]
fn hosts_are_emptied_in_turn_and_no_vm_is_lost() {
    let results = with(
        DATACENTER,
        "fault.x = { target = 'rack-0', each = 'host', effect = 'maintenance', batch = 1, lasts = '20s' }",
    );
    // Each sends two VMs, one after the other, and is then out.
    expect(&results, &[("fault.x.downtime", 2.0 * (16.0 + 20.0)), ("fault.x.struck.max", 1.0)]);
    expect(&results, &[("vms.web.running.mean", 4.0), ("datacenter.dc.migrations", 4.0)]);
    assert_eq!(texts(&results, "vms", "Host"), "node-2 node-2 node-0 node-0");
}

#[test]
fn a_window_ends_even_if_its_hosts_could_not_be_emptied() {
    let results = with(DATACENTER, "fault.x = { target = 'dc', effect = 'maintenance', from = '10s', until = '40s' }");
    expect(&results, &[("fault.x.downtime", 30.0), ("vms.web.running.mean", 4.0)]);
    let results = with(DATACENTER, "fault.x = { target = 'dc', effect = 'maintenance', lasts = '1s' }");
    assert!(results.notices.iter().any(|notice| notice.text.contains("still waiting for datacenter.dc to be empty")));
}

const UPDATE: &str = "service.web = { on = 'web', steps = [{ wait = '10ms' }] }
    traffic.t = { to = 'web', rate = '20/s' }
    fault.x = { target = 'vms.web', effect = 'maintenance', from = '10s', batch = 2";

#[test]
fn a_rolling_update_replaces_each_vm_once_and_loses_no_request() {
    let results = with(CLOUD, &format!("{UPDATE}, lasts = '5s' }}"));
    expect(&results, &[("vms.web.started", 12.0), ("traffic.t.error_rate", 0.0), ("vms.web.running.max", 6.0)]);
    assert_near(&results, "fault.x.downtime", 3.0 * 15.0, 1e-3);
    assert_near(&results, "vms.web.running.mean", 6.0 - 6.0 * 0.15, 1e-3);
}

#[test]
fn with_a_surge_the_pool_is_never_short() {
    let results = with(CLOUD, &format!("{UPDATE}, surge = true }}"));
    expect(&results, &[("vms.web.started", 12.0), ("traffic.t.error_rate", 0.0), ("vms.web.running.final", 6.0)]);
    assert_near(&results, "vms.web.running.mean", 6.0, 1e-3);
    assert_near(&results, "cost.total", 600.0 + 6.0 * 10.0, 1e-3);
}

#[test]
fn a_vm_whose_target_fails_moves_to_another() {
    let faults = "fault.x = { target = 'node-0', effect = 'maintenance', batch = 1 }
        fault.y = { target = 'node-2', from = '4s' }";
    let results = with(DATACENTER, faults);
    assert_eq!(texts(&results, "vms", "Host"), "node-3 node-3 node-1 node-1");
    expect(
        &results,
        &[("datacenter.dc.migration.aborted", 2.0), ("fault.x.downtime", 20.0), ("fault.y.vms_lost", 0.0)],
    );
}

#[test]
fn a_host_that_is_cut_off_is_emptied_when_it_is_back() {
    let faults = "fault.x = { target = 'node-0', effect = 'maintenance', batch = 1 }
        fault.y = { target = 'node-0', effect = 'cut-off', from = '4s', until = '30s' }";
    expect(&with(DATACENTER, faults), &[("fault.x.downtime", 46.0), ("vms.web.running.mean", 4.0)]);
}
