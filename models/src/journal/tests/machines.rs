use super::*;

fn datacenter(placement: &str, count: u32) -> String {
    format!(
        "duration = '1s'
        datacenter.d.placement = '{placement}'
        datacenter.d.hosts.big = {{ cores = 8, memory = '32GiB' }}
        datacenter.d.hosts.small = {{ cores = 4, memory = '16GiB' }}
        datacenter.d.hosts.thin = {{ cores = 8, memory = '4GiB' }}
        vms.a = {{ at = 'd', count = {count}, cores = 4, memory = '8GiB' }}"
    )
}

#[test]
fn a_placement_shows_the_hosts_and_their_scores() {
    let entries = ask(&datacenter("best-fit", 1), Log::Vms, &["a-0"]);
    assert_eq!(lines(&entries), ["0 a-0 was placed on small-0 in d.", "0 a-0 is running."]);
    // It would take all the CPU and half the memory of the small host, and a half and a quarter of the big one.
    let rows = "small-0|chosen|0|4|17179869184|0.75\nbig-0|could take it|0|8|34359738368|0.375\nthin-0|short of memory";
    assert_reasons(&entries[0], &["Of 3 hosts, 1 was short of memory and 2 could take it.", "best-fit", rows]);
}

#[test]
fn asking_why_does_not_disturb_any_placement() {
    for placement in ["first-fit", "next-fit", "round-robin", "random", "worst-fit", "dot-product"] {
        let entries = ask(&datacenter(placement, 3), Log::Vms, &[]);
        let placed: Vec<_> = entries.iter().filter(|entry| !entry.reasons.is_empty()).collect();
        assert_eq!(placed.len(), 3);
        placed.iter().for_each(|entry| {
            assert_reasons(entry, &[placement, &format!("{}|chosen", entry.place.as_ref().unwrap())])
        });
    }
}

#[test]
fn a_vm_that_fits_nowhere_says_what_each_host_lacks() {
    let entries = ask(&datacenter("first-fit", 5), Log::Vms, &["a-3"]);
    assert!(entries[0].is_problem && entries[0].sentence().starts_with("a-3 and 1 more had to"), "{entries:?}");
    assert_reasons(&entries[0], &["2 were short of CPU, 1 was short of memory and none could take it"]);
}

#[test]
fn an_autoscaler_says_what_it_saw_and_what_held_it_back() {
    let text = "
        duration = '9min'
        cloud.c = {}
        vms.a = { at = 'c', cores = 1, memory = '1GiB', boot = '0s', autoscale = { max = 4, rate = '2/s', cooldown = '3min' } }
        service.s = { on = 'a', cpu = '1ms' }
        traffic.t = { to = 's', arrivals = 'even', rate = [
            { from = '0min', value = '1/s' }, { from = '1min', value = '9/s' }, { from = '3min', value = '3/s' }] }";
    let entries = ask(text, Log::Scaling, &["a"]);
    let expected = [
        "0 vms.a began with 1 VM.",
        "120 vms.a grew from 1 VM to 4 VMs.",
        "240 vms.a stayed at 4 VMs, though it wanted 2 VMs.",
        "360 vms.a shrank from 4 VMs to 2 VMs.",
    ];
    assert_eq!(lines(&entries), expected);
    assert_reasons(&entries[1], &["To have `rate` at 2/s takes 4.5", "it wanted 5 VMs", "Its `max` is 4 VMs"]);
    assert_reasons(&entries[2], &["`cooldown` of 3 min, and 60 s ago that was 4 VMs"]);
}

/// Two nodes of 4 cores.
fn cluster(rest: &str) -> String {
    format!(
        "duration = '5min'
        cloud.c = {{}}
        vms.n = {{ at = 'c', count = 2, cores = 4, memory = '16GiB' }}
        cluster.k.nodes = 'n'
        {rest}"
    )
}

#[test]
fn a_pod_says_which_nodes_it_fits_and_how_they_scored() {
    let text = cluster(
        "pods.p = { on = 'k', replicas = 4, requests = { cpu = 1.5 } }\npods.q = { on = 'k', from = '1min', replicas = 2, requests = { cpu = 3 } }",
    );
    let entries = ask(&text, Log::Pods, &["p-1"]);
    assert_eq!(
        lines(&entries),
        ["0 p-1 was created, and requests 1.5 cores.", "0 p-1 was scheduled on n-1.", "0 p-1 is ready."]
    );
    assert_reasons(&entries[1], &["It fits 2 of 2 nodes.", "n-1|chosen|4|", "n-0|fits|2.5|"]);

    let entries = ask(&text, Log::Pods, &["q-1"]);
    assert_eq!(lines(&entries)[1..], ["60 q-1 fits no node, and waits.", "300 q-1 was still pending at the end."]);
    assert_reasons(&entries[1], &["2 nodes are short of CPU (by 2 cores at best)"]);
}

#[test]
fn a_pod_that_preempts_names_its_victims() {
    let text = cluster(
        "pods.p = { on = 'k', replicas = 2, requests = { cpu = 3 } }\npods.q = { on = 'k', from = '1min', pod.priority = 5, requests = { cpu = 3 } }",
    );
    let entries = ask(&text, Log::Pods, &[]);
    let victim = entries.iter().find(|entry| entry.text.starts_with("was evicted")).unwrap();
    let binding = entries.iter().find(|entry| entry.subject == "q-0" && entry.place.is_some()).unwrap();
    assert_eq!(victim.place, binding.place);
    assert_reasons(binding, &["make room on 2 nodes", &format!("{} (priority 0)", victim.subject)]);
}

#[test]
fn a_pod_autoscaler_shows_its_arithmetic() {
    let text = cluster(
        "service.s = { on = 'k', cpu = '1ms', requests = { cpu = 0.1 }, autoscale = { max = 20, rate = '2/s', initial = 1 } }
        traffic.t = { to = 's', arrivals = 'even', rate = '11/s' }",
    );
    let entries = ask(&text, Log::Scaling, &[]);
    assert_eq!(lines(&entries)[1..], ["15 service.s grew from 1 to 4 pods.", "30 service.s grew from 4 to 6 pods."]);
    assert_reasons(&entries[1], &["It wanted 6 pods. But it may grow only so fast", "rate = 2/s|11"]);
}
