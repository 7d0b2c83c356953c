use results::Results;

use crate::testing::{assert_near, metric, mistakes, run};

/// Two sites joined by `link`, with a pool and a service that takes no time at `there`.
fn two_sites(link: &str, rest: &str) -> String {
    format!(
        r#"
        duration = "100s"
        cloud = {{ here = {{}}, there = {{}} }}
        link.wan = {{ between = ["here", "there"], {link} }}
        vms.far = {{ at = "there", cores = 1, memory = "1GiB" }}
        service.api = {{ on = "far", cpu = "0ms" }}
        {rest}"#
    )
}

fn copy(name: &str, more: &str) -> String {
    format!("transfers.{name} = {{ origin = \"here\", to = \"there\", {more} }}\n")
}

/// `hosts` hosts of 10 Gbps, and transfers of 1.25 GB: one second at full speed.
fn fabric(hosts: u32, network: &str, transfers: &str) -> String {
    format!(
        r#"
        datacenter.dc.network = {{ {network} }}
        datacenter.dc.hosts.node = {{ count = {hosts}, cores = 1, memory = "1GiB", nic = "10Gbps" }}
        transfers.x = {{ size = "1.25GB", {transfers} }}"#
    )
}

#[track_caller]
fn assert_is(results: &Results, path: &str, expected: f64) {
    assert_near(results, path, expected, 1e-8);
}

#[test]
fn a_transfer_takes_its_size_over_the_bandwidth_plus_the_latency() {
    for (link, size, seconds) in [
        (r#"bandwidth = "10MB/s", latency = "5ms""#, "100MB", 10.005),
        (r#"bandwidth = "20MB/s", rtt = "10ms""#, "100MB", 5.005),
        (r#"bandwidth = "1Gbps""#, "1GB", 8.0),
        (r#"kind = "vpn""#, "1.25GB", 8.0),
        (r#"latency = "5ms""#, "0B", 0.005),
    ] {
        assert_is(&run(&two_sites(link, &copy("x", &format!("size = \"{size}\"")))), "transfers.x.makespan", seconds);
    }
}

#[test]
fn a_link_is_fully_used_while_a_transfer_lasts() {
    let results = run(&two_sites(r#"bandwidth = "1Gbps""#, &copy("x", r#"size = "1GB""#)).replace("100s", "8s"));
    assert_is(&results, "link.wan.outward_utilization.mean", 1.0);
    assert_eq!((metric(&results, "link.wan.return_utilization.mean"), metric(&results, "link.wan.bytes")), (0.0, 1e9));
    assert!(results.summary.iter().any(|line| line.text.contains("run out was the bandwidth of here → there (wan)")));
}

#[test]
fn flows_that_overlap_share_a_link_and_the_other_direction_is_free() {
    let back = r#"transfers.back = { origin = "there", to = "here", size = "100MB" }"#;
    let transfers = copy("a", r#"size = "100MB""#) + &copy("b", r#"size = "100MB", from = "0.5s""#) + back;
    let results = run(&two_sites(r#"bandwidth = "100MB/s""#, &transfers));
    assert_eq!(["a", "b", "back"].map(|name| metric(&results, &format!("transfers.{name}.makespan"))), [1.5, 2.0, 1.0]);
}

#[test]
fn weights_streams_and_caps_set_the_shares() {
    // The cap holds the first to 10. The other 90 go 1 : 2 : 6.
    let transfers = [
        copy("capped", r#"size = "10MB", bandwidth = "10MB/s", weight = 50"#),
        copy("plain", r#"size = "10MB""#),
        copy("heavy", r#"size = "20MB", weight = 2"#),
        copy("many", r#"size = "60MB", weight = 2, streams = 3"#),
    ];
    let results = run(&two_sites(r#"bandwidth = "100MB/s""#, &transfers.concat()));
    ["capped", "plain", "heavy", "many"]
        .iter()
        .for_each(|name| assert_is(&results, &format!("transfers.{name}.makespan"), 1.0));
}

#[test]
fn a_long_link_holds_each_stream_to_a_window_for_each_round_trip() {
    let link = r#"bandwidth = "10Gbps", rtt = "100ms""#;
    assert_is(&run(&two_sites(link, &copy("x", r#"size = "400MiB""#))), "transfers.x.makespan", 10.05);
    assert_is(&run(&two_sites(link, &copy("x", r#"size = "400MiB", streams = 4"#))), "transfers.x.makespan", 2.55);
    let wide = copy("x", r#"size = "400MiB""#) + r#"network.tcp_window = "8MiB""#;
    assert_is(&run(&two_sites(link, &wide)), "transfers.x.makespan", 5.05);
}

#[test]
fn oversubscription_slows_only_what_leaves_the_rack() {
    let tree = "hosts_per_rack = 8, oversubscription = 4";
    assert_is(&run(&fabric(16, tree, r#"origin = "node""#)), "transfers.x.makespan", 4.0);
    assert_is(&run(&fabric(8, tree, r#"origin = "node""#)), "transfers.x.makespan", 1.0);
    // Each uplink carries 8 x 8 transfers at twice a host's speed.
    assert_is(&run(&fabric(16, tree, r#"origin = "node", pattern = "all-to-all""#)), "transfers.x.makespan", 32.0);
    assert_is(
        &run(&fabric(16, "", r#"origin = "node", to = "node-3", pattern = "incast""#)),
        "transfers.x.makespan",
        15.0,
    );
}

#[test]
fn sprayed_fabrics_never_block_and_ecmp_collides_as_balls_in_bins() {
    for shape in [r#"topology = "fat-tree""#, r#"topology = "leaf-spine", hosts_per_rack = 16, spines = 16"#] {
        let sprayed = fabric(1024, &format!(r#"{shape}, multipath = "spray""#), r#"origin = "node""#);
        assert_is(&run(&sprayed), "transfers.x.makespan", 1.0);
    }
    // Each rack's 16 flows pick among 16 spines, and meet the same flows again on the way down. A flow shares its
    // spine with 15/16 others on average.
    let hashed = fabric(4096, r#"topology = "leaf-spine", hosts_per_rack = 16, spines = 16"#, r#"origin = "node""#);
    assert_near(&run(&hashed), "transfers.x.latency.mean", 1.0 + 15.0 / 16.0, 0.04);
}

#[test]
fn a_route_has_as_many_hops_as_the_shape_says() {
    // With four ports, a rack has two hosts and a pod four.
    for (to, hops) in [(1, 2.0), (2, 4.0), (4, 6.0), (15, 6.0)] {
        let network = r#"topology = "fat-tree", hop_latency = "1us", latency = "10us""#;
        let results =
            run(&fabric(16, network, &format!(r#"origin = "node-0", to = "node-{to}""#)).replace("1.25GB", "0B"));
        assert_is(&results, "transfers.x.makespan", (10.0 + hops) * 1e-6);
    }
}

#[test]
fn a_hundred_thousand_hosts_make_a_petabit() {
    let pair = r#"origin = "node-0", to = "node-99999""#;
    for (network, bits) in [
        (r#"topology = "fat-tree""#, 1e15),
        ("", 1e15),
        (r#"topology = "leaf-spine", hosts_per_rack = 40, oversubscription = 4"#, 0.25e15),
    ] {
        assert_is(&run(&fabric(100_000, network, pair)), "datacenter.dc.bisection_bandwidth", bits / 8.0);
    }
}

#[test]
fn a_graph_is_crossed_by_the_path_of_least_latency() {
    let graph = r#"racks = ["a", "b"], graph.edges = [
        { between = ["a", "b"], bandwidth = "10Gbps", latency = "90us" },
        { between = ["a", "c"], bandwidth = "5Gbps", latency = "10us" },
        { between = ["b", "c"], bandwidth = "2Gbps", latency = "20us" },
    ]"#;
    let results = run(&fabric(4, graph, r#"origin = "node-0", to = "node-2""#));
    assert_is(&results, "transfers.x.makespan", 5.000_03);
    // Either way round, from one rack to the other and back.
    assert_is(&results, "datacenter.dc.bisection_bandwidth", 2.0 * 12e9 / 8.0);
}

#[test]
fn a_cloud_vm_sends_as_fast_as_its_cores_allow() {
    for (cores, gbps) in [(1, 2.0), (4, 10.0), (8, 16.0), (64, 32.0)] {
        let results = run(&format!(
            r#"cloud.gcp = {{ provider = "gcp", region = "us-central1" }}
            vms.a = {{ at = "gcp", count = 2, cores = {cores}, memory = "1GiB" }}
            transfers.x = {{ origin = "a-0", to = "a-1", size = "1GB" }}"#
        ));
        assert_is(&results, "transfers.x.makespan", 8.0 / gbps + 35e-6);
    }
}

#[test]
fn a_hypervisor_takes_its_share_of_the_nic_and_adds_its_delay() {
    for ends in [r#"origin = "v", to = "node-1""#, r#"origin = "node-1", to = "v""#] {
        let vm = r#"vms.v = { at = "dc", cores = 1, memory = "512MiB", hypervisor = "type-2" }"#;
        let results = run(&format!("{vm}{}", fabric(2, "", &format!("{ends}, streams = 4"))));
        assert_is(&results, "transfers.x.makespan", 1.0 / 0.29 + 15e-6);
    }
}

#[test]
fn flows_move_to_a_standby_link_or_fail_by_name() {
    let (primary, transfer) = (r#"bandwidth = "10MB/s", until = "4s""#, copy("x", r#"size = "100MB", every = "50s""#));
    let standby = r#"link.spare = { between = ["there", "here"], bandwidth = "2MB/s", standby = true }"#;
    let saved = run(&two_sites(primary, &format!("{transfer}{standby}")));
    assert_is(&saved, "transfers.x.latency.min", 4.0 + 30.0);
    assert_is(&saved, "link.spare.return_utilization.mean", 0.8);
    assert_eq!(metric(&saved, "network.bytes"), 200e6);

    let lost = run(&two_sites(primary, &transfer));
    let counts = ["failed", "rejected", "errors.no_route"].map(|name| metric(&lost, &format!("transfers.x.{name}")));
    assert_eq!((counts, metric(&lost, "network.bytes")), ([1.0, 1.0, 2.0], 40e6));
}

#[test]
fn requests_fail_by_name_while_there_is_no_route() {
    let traffic = r#"traffic.t = { to = "api", origin = "here", rate = "1/s", arrivals = "even" }"#;
    let results = run(&two_sites(r#"latency = "300ms", until = "40.1s""#, traffic));
    // The request sent at 40 s arrives, but its answer has no way back.
    assert_eq!(
        ["completed", "errors.no_route"].map(|name| metric(&results, &format!("traffic.t.{name}"))),
        [40.0, 60.0]
    );
    assert_eq!(metric(&results, "service.api.completed"), 41.0);
}

#[test]
fn a_call_pays_the_round_trip_and_both_sizes() {
    for (response, seconds) in [("50kB", 0.05), ("500kB", 0.5)] {
        let traffic = format!(
            r#"traffic.t = {{ to = "api", origin = "here", rate = "1/s", arrivals = "even", request_size = "1kB", response_size = "{response}" }}"#
        );
        let results = run(&two_sites(r#"bandwidth = "1MB/s", rtt = "80ms""#, &traffic));
        assert_is(&results, "traffic.t.latency.mean", 0.081 + seconds);
        assert_is(&results, "traffic.t.time.network", 0.081 + seconds);
        assert_is(&results, "link.wan.return_utilization.mean", seconds);
    }
}

#[test]
fn a_server_still_gets_a_request_whose_client_gave_up_on_the_way() {
    let traffic = r#"traffic.t = { to = "api", origin = "here", rate = "1/s", arrivals = "even", timeout = "10ms" }"#;
    let results = run(&two_sites(r#"latency = "50ms""#, traffic));
    assert_eq!([metric(&results, "traffic.t.errors.timeout"), metric(&results, "service.api.completed")], [100.0; 2]);
}

/// Responses that take a millisecond on average and load the link to 50%, beside some flows that never end.
fn small_messages(flows: u32, small_message: &str) -> Results {
    let bulk = format!(r#"transfers.bulk = {{ origin = "there", to = "here", size = "1TB", count = {flows} }}"#);
    let traffic = r#"traffic.t = { to = "api", origin = "here", rate = "500/s", response_size = { dist = "exponential", mean = "5kB" } }"#;
    run(&two_sites(
        r#"bandwidth = "5MB/s""#,
        &format!("{bulk}\n{traffic}\nnetwork.small_message = \"{small_message}\""),
    ))
}

#[test]
fn small_messages_queue_as_theory_says_by_the_short_cut_and_as_flows() {
    // Processor sharing with k permanent customers: (k + 1) x the time alone / (1 - load).
    for (flows, small_message) in [(0, "1MB"), (0, "0B"), (3, "1MB"), (3, "0B")] {
        let results = small_messages(flows, small_message);
        assert_near(
            &results,
            "traffic.t.latency.mean",
            f64::from(flows + 1) * 0.002,
            if small_message == "0B" { 0.04 } else { 0.08 },
        );
        assert_near(&results, "link.wan.return_utilization.mean", if flows > 0 { 1.0 } else { 0.5 }, 0.015);
    }
}

#[test]
fn the_short_cut_has_the_mean_of_fair_sharing_whatever_the_sizes() {
    // First come, first served would be 25% below with the one, and 75% above with the other.
    for size in [r#""5kB""#, r#"{ dist = "lognormal", mean = "5kB", stddev = "10kB" }"#] {
        let traffic = format!(
            r#"traffic.t = {{ to = "api", origin = "here", rate = "1000/s", response_size = {size} }}
            transfers.bulk = {{ origin = "there", to = "here", size = "1TB", count = 3 }}
            network.small_message = "1GB""#
        );
        assert_near(&run(&two_sites(r#"bandwidth = "10MB/s""#, &traffic)), "traffic.t.latency.mean", 0.004, 0.08);
    }
}

#[test]
fn small_messages_take_their_bytes_from_flows() {
    let rest = r#"transfers.bulk = { origin = "there", to = "here", size = "100MB" }
        traffic.t = { to = "api", origin = "here", rate = "300/s", arrivals = "even", response_size = "10kB" }"#;
    assert_near(
        &run(&two_sites(r#"bandwidth = "5MB/s""#, rest)),
        "transfers.bulk.makespan",
        100.0 / (5.0 - 3.0),
        0.002,
    );
}

#[test]
fn small_messages_cannot_pass_a_link_faster_than_it_goes() {
    let traffic = r#"traffic.t = { to = "api", origin = "here", rate = "200/s", arrivals = "even", response_size = "10kB" }
        objectives."traffic.t.latency.p99" = "< 1s""#;
    let results = run(&two_sites(r#"bandwidth = "1MB/s""#, traffic));
    assert_near(&results, "traffic.t.completed", 10_000.0, 0.001);
    assert!(metric(&results, "link.wan.return_utilization.mean") <= 1.0 + 1e-9 && !results.objectives_held());
}

/// A service in Virginia and in Ireland, and users in London.
fn two_regions(cpu_in_ireland: &str, traffic: &str) -> Results {
    run(&format!(
        r#"duration = "200s"
        cloud.us = {{ provider = "aws", region = "us-east-1" }}
        cloud.eu = {{ provider = "aws", region = "eu-west-1" }}
        location.london = {{ last_mile = "5ms" }}
        network.rtt.london = {{ us = "80ms", "eu-west-1" = "10ms" }}
        vms.us = {{ at = "us", cores = 64, memory = "1GiB" }}
        vms.eu = {{ at = "eu", cores = 64, memory = "1GiB", {cpu_in_ireland} }}
        service.web = {{ on = ["us", "eu"], cpu = "10ms" }}
        traffic.t = {{ to = "web", origin = "london", rate = "100/s", {traffic} }}"#
    ))
}

#[test]
fn traffic_is_routed_by_distance_speed_or_weight() {
    let (near, far) = (0.030, 0.100);
    assert_is(&two_regions(r#"speed = "1x""#, r#"route = "closest""#), "location.london.latency.max", near);
    assert_near(
        &two_regions(r#"speed = "1x""#, r#"route = "any""#),
        "traffic.t.latency.mean",
        (near + far) / 2.0,
        0.001,
    );
    let weighted = two_regions(r#"speed = "1x""#, r#"route = { us = "25%", eu = "75%" }"#);
    assert_near(&weighted, "traffic.t.latency.mean", 0.25 * far + 0.75 * near, 0.015);
    // At a twentieth of the speed Ireland takes 220 ms, so only the trials go there.
    assert_near(
        &two_regions(r#"speed = "0.05x""#, r#"route = "fastest""#),
        "traffic.t.latency.mean",
        0.98 * far + 0.02 * 0.22,
        0.01,
    );
    assert_near(
        &two_regions(r#"until = "100s""#, r#"route = "closest""#),
        "traffic.t.latency.mean",
        (near + far) / 2.0,
        0.015,
    );
}

#[test]
fn an_edge_cache_answers_its_share_nearby() {
    let results = two_regions(r#"speed = "1x""#, r#"cache = { hit_rate = "70%", rtt = "2ms" }"#);
    assert_near(&results, "traffic.t.latency.mean", 0.7 * 0.012 + 0.3 * 0.030, 0.015);
    assert_near(
        &results,
        "service.web.arrived",
        metric(&results, "traffic.t.arrived") - metric(&results, "traffic.t.cache_hits"),
        0.001,
    );
}

#[test]
fn regions_are_as_far_apart_as_they_were_measured() {
    for (from, to, milliseconds) in [("us-east-1", "eu-west-1", 69.7), ("europe-west1", "us-east1", 93.0)] {
        let results = run(&format!(
            r#"duration = "10s"
            cloud.c.region = "{to}"
            location.l.region = "{from}"
            vms.v = {{ at = "c", cores = 1, memory = "1GiB" }}
            service.s = {{ on = "v", cpu = "0ms" }}
            traffic.t = {{ to = "s", origin = "l", rate = "1/s" }}"#
        ));
        assert_near(&results, "traffic.t.latency.mean", milliseconds / 1e3, 0.002);
    }
}

#[test]
fn calls_that_keep_to_their_zone_save_its_latency_and_its_egress() {
    let with_route = |route: &str| {
        run(&format!(
            r#"duration = "1024s"
            cloud.c = {{ zones = ["a", "b"], network = {{ latency = "1ms", zone_latency = "4ms", egress.zones = "$0.01/GiB" }} }}
            vms.web = {{ at = "c", cores = 1, memory = "1GiB", zones = "a" }}
            vms.db = {{ at = "c", cores = 1, memory = "1GiB", count = 2 }}
            service.web = {{ on = "web", steps = [{{ call = "db", route = "{route}" }}] }}
            service.db = {{ on = "db", cpu = "0ms", response_size = "32KiB" }}
            traffic.t = {{ to = "web", rate = "64/s", arrivals = "even" }}"#
        ))
    };
    let (anywhere, own_zone) = (with_route("closest"), with_route("own-zone"));
    // A window of 4 MiB for each round trip adds 1/128 of one to 32 KiB.
    assert_is(&anywhere, "traffic.t.latency.mean", 0.005 * (1.0 + 1.0 / 128.0));
    assert_is(&own_zone, "traffic.t.latency.mean", 0.002 * (1.0 + 1.0 / 128.0));
    assert_eq!([anywhere, own_zone].map(|results| metric(&results, "cost.network")), [0.01, 0.0]);
}

#[test]
fn daily_shapes_follow_the_users_own_clock() {
    // Users are active from midnight to 6:00, which in Tokyo is from 15:00 to 21:00 UTC.
    let arrivals = |duration: &str, zone: &str| {
        let results = run(&format!(
            r#"duration = "{duration}"
            cloud.c = {{}}
            location.l.time_zone = "{zone}"
            vms.v = {{ at = "c", cores = 1, memory = "1GiB" }}
            service.s = {{ on = "v", cpu = "1ms" }}
            traffic.t = {{ to = "s", origin = "l", rate = "1/min", arrivals = "even", daily = ["1x", "0x", "0x", "0x"] }}"#
        ));
        metric(&results, "traffic.t.arrived")
    };
    assert_eq!(
        [arrivals("14h", "Asia/Tokyo"), arrivals("16h", "Asia/Tokyo"), arrivals("16h", "UTC+9")],
        [0.0, 60.0, 60.0]
    );
    assert_eq!(arrivals("6h", "-05:30"), 30.0);
}

#[test]
fn places_reach_each_other_through_sites_but_not_through_users() {
    let chain = |middle: &str| {
        format!(
            r#"cloud = {{ a = {{}}, c = {{}}, d = {{}} }}
            location.users = {{}}
            link.first = {{ between = ["a", "{middle}"], latency = "10ms", bandwidth = "2MB/s" }}
            link.second = {{ between = ["c", "{middle}"], latency = "20ms", bandwidth = "1MB/s" }}
            transfers.x = {{ origin = "a", to = "c", size = "1MB" }}"#
        )
    };
    assert_is(&run(&chain("d")), "transfers.x.makespan", 1.03);
    assert!(mistakes(&chain("users")).contains("there is no route from `a` to `c`"));
}

#[test]
fn a_backbone_comes_before_the_built_in_round_trips_and_after_links_and_stated_ones() {
    let with = |more: &str| {
        run(&format!(
            r#"cloud = {{ a.region = "us-east1", b.region = "us-east4" }}
            network.backbone = {{ bandwidth = "1MB/s", edges = [{{ between = ["a", "m"] }}, {{ between = ["m", "b"] }}] }}
            transfers.x = {{ origin = "a", to = "b", size = "4MiB" }}
            {more}"#
        ))
    };
    assert_is(&with(""), "transfers.x.makespan", 4.194_304);
    assert_is(&with(r#"network.rtt.a.b = "1s""#), "transfers.x.makespan", 1.5);
    // The link carries 2 MB before it goes down.
    let link = r#"link.l = { between = ["a", "b"], bandwidth = "2MB/s", latency = "0ms", until = "1s" }"#;
    assert_is(&with(link), "transfers.x.makespan", 3.194_304);
}

#[test]
fn a_flow_that_ends_as_its_link_goes_down_has_arrived() {
    let results = run(&two_sites(r#"bandwidth = "1MB/s", until = "1s""#, &copy("x", r#"size = "1MB""#)));
    assert_is(&results, "transfers.x.makespan", 1.0);
}

#[test]
fn the_streams_of_a_user_share_that_users_connection() {
    let results = run(r#"cloud.a = {}
        location.u.bandwidth = "1MB/s"
        transfers.x = { origin = "a", to = "u", size = "5MB", streams = 10 }"#);
    assert_is(&results, "transfers.x.makespan", 5.0);
}

#[test]
fn hosts_that_are_nodes_have_no_further_cable_and_are_no_gateway_of_another_zone() {
    let edges = (0..4).map(|host| format!(r#"{{ between = ["node-{host}", "s"], bandwidth = "1Gbps" }}"#));
    let network = format!(r#"hop_latency = "1us", graph.edges = [{}]"#, edges.collect::<Vec<_>>().join(", "));
    for zones in ["", "\ndatacenter.dc.zones = [\"a\", \"b\"]"] {
        let results = run(&(fabric(4, &network, r#"origin = "node""#) + zones));
        assert_is(&results, "transfers.x.makespan", 10.000_002);
    }
}

#[test]
fn a_sender_that_meets_itself_takes_the_next_receiver() {
    let results = run(&fabric(4, "", r#"origin = ["node-0", "node-1"], to = "node""#));
    assert_eq!(["completed", "makespan"].map(|name| metric(&results, &format!("transfers.x.{name}"))), [2.0, 1.0]);
}

#[test]
fn the_bytes_of_huge_transfers_add_up() {
    assert_is(&run(&fabric(40, "", r#"origin = "node""#).replace("1.25GB", "1000PB")), "transfers.x.bytes", 4e19);
}

#[test]
fn a_drawing_shows_a_busy_cable_at_the_far_end_of_any_fabric() {
    // One flow fills each cable of its path, and no other.
    for (hosts, network, full) in [
        (5000, "", 2),
        (5000, "hosts_per_rack = 2, oversubscription = 2", 2),
        (1024, r#"topology = "fat-tree""#, 4),
        (100_000, r#"topology = "fat-tree""#, 4),
    ] {
        let results = run(&fabric(hosts, network, &format!(r#"origin = "node-0", to = "node-{}""#, hosts - 1)));
        let chart = results.charts.iter().find(|chart| chart.name == "fabric-dc").unwrap();
        let loads = &chart.series[0].values;
        assert!(loads.len() <= 400);
        assert_eq!(loads.iter().filter(|load| **load > Some(0.99)).count(), full, "{hosts} {network}");
    }
}

#[test]
fn mistakes_in_a_network_are_named() {
    let pair = r#"origin = "node-0", to = "node-1""#;
    let far = "location.island = {}\ntraffic.t = { to = \"api\", origin = \"island\", rate = \"1/s\" }";
    let cases = [
        (two_sites(r#"latency = "1ms""#, far), "traffic.t.to: there is no route from `island` to `there`"),
        (two_sites(r#"bandwidth = "0Gbps""#, ""), "link.wan.bandwidth: a bandwidth must be at least"),
        (two_sites(r#"latency = "1ms", rtt = "2ms""#, ""), "`latency` and `rtt` do not go together"),
        (two_sites(r#"latency = "1ms""#, r#"network.rtt.here.ther = "1ms""#), "did you mean `there`?"),
        (fabric(4, r#"topology = "tree""#, pair), "add `hosts_per_rack`"),
        (fabric(4, "spines = 2", pair), "`spines` means nothing"),
        (fabric(17, r#"topology = "fat-tree", ports = 4"#, pair), "room for 16 hosts, not 17"),
        (
            fabric(4, "hosts_per_rack = 2, oversubscription = 2", pair).replace(r#", nic = "10Gbps""#, ""),
            "give all hosts a `nic`",
        ),
        (fabric(4, r#"graph.edges = [{ between = ["a", "b"] }, { between = ["c", "d"] }]"#, pair), "no route from `c`"),
        (fabric(4, "", r#"origin = "node-0", to = "node-4""#), "`node` has 4, numbered from 0"),
        (fabric(4, r#"graph.edges = [{ between = ["a", "node-4"] }]"#, pair), "there is no host `node-4`"),
        (fabric(200_000, r#"topology = "fat-tree", hosts_per_rack = 1"#, pair), "raise `hosts_per_rack`"),
        (fabric(4, "", r#"origin = ["node-0", "node-0"]"#), "in this list twice"),
        (two_sites("count = 1", r#"network.backbone.edges = [{ between = ["a", "b"] }]"#), "joins no two places"),
        (two_sites("count = 1", r#"network.rtt.here.here = "1ms""#), "between two places"),
        (two_sites("count = 1", r#"link.own.between = ["here", "cloud.here"]"#), "two names for one place"),
        (
            two_sites("count = 1", "")
                .replace("here = {}, t", r#"here = { provider = "aws", region = "us-east1" }, t"#),
            "another provider's region",
        ),
        (fabric(4, "", r#"origin = "node-0""#), "only to itself"),
        (fabric(2000, "", r#"origin = "node", pattern = "all-to-all""#), "a round would have 4000000 transfers"),
        (fabric(4, "", r#"origin = "node", every = "1h""#), "never stop"),
    ];
    for (scenario, expected) in cases {
        let found = mistakes(&scenario);
        assert!(found.contains(expected), "{found}");
    }
}
