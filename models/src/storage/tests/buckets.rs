//! Objects in bulk. Each answer is worked out from the provider's rule and list prices.

use results::Results;

use super::{CLOUDS, GIB, assert_all, months};
use crate::testing::{assert_near, metric, mistakes, run};

fn scenario(duration: &str, bucket: &str) -> String {
    format!("duration = \"{duration}\"\nplot_interval = \"{duration}\"\n{CLOUDS}\n[bucket.b]\n{bucket}")
}

fn keep(duration: &str, bucket: &str) -> Results {
    run(&scenario(duration, bucket))
}

#[track_caller]
fn check(duration: &str, bucket: &str, expected: &[(&str, f64)]) {
    assert_all(&keep(duration, bucket), "bucket.b", expected);
}

const THOUSAND: &str = r#"objects = { count = 1000, size = "1GiB" }"#;

#[test]
fn a_move_is_billed_as_a_write_in_the_new_class() {
    let bucket = r#"at = "gcp"
        objects = { count = 1024, size = "1GiB" }
        lifecycle = [{ age = "730h", class = "nearline" }]"#;
    assert_near(&keep("2190h", bucket), "cost.storage", 1024.0 * (0.020 + 2.0 * 0.010) + 1.024 * 0.01, 1e-9);
}

#[test]
fn deleting_early_costs_the_rest_of_the_minimum_duration() {
    for (cloud, class, price, minimum) in
        [("gcp", "coldline", 0.004, 90.0), ("aws", "standard-ia", 0.0125, 30.0), ("azure", "cool", 0.0115, 30.0)]
    {
        let bucket = format!(
            "at = '{cloud}'\nclass = '{class}'\nsoft_delete = '0d'\n{THOUSAND}\nlifecycle = [{{ age = '21d', delete = true }}]"
        );
        let (kept, early) = (1000.0 * price * months(21.0), 1000.0 * price * months(minimum - 21.0));
        check("100d", &bucket, &[("cost.storage", kept), ("cost.early_deletion", early), ("removed", 1000.0)]);
    }
}

#[test]
fn soft_deletion_is_billed_and_counts_toward_the_minimum() {
    let bucket = format!("at = 'gcp'\nclass = 'nearline'\n{THOUSAND}\nlifecycle = [{{ age = '10d', delete = true }}]");
    check("15d", &bucket, &[("soft_deleted_bytes", 1000.0 * GIB), ("live_bytes", 0.0)]);
    check("60d", &bucket, &[("cost.storage", 10.0 * months(17.0)), ("cost.early_deletion", 10.0 * months(13.0))]);
}

#[test]
fn only_gcs_lets_a_rule_move_objects_early_and_counts_their_time_before() {
    let rules = |cold| format!("lifecycle = [{{ age = '10d', class = '{cold}' }}, {{ age = '50d', delete = true }}]");
    let gcs = format!("at = 'gcp'\nclass = 'nearline'\nsoft_delete = '0d'\n{THOUSAND}\n{}", rules("coldline"));
    check("100d", &gcs, &[("cost.early_deletion", 4.0 * months(90.0 - 50.0))]);
    let azure = format!("at = 'azure'\nclass = 'cool'\n{THOUSAND}\n{}", rules("cold"));
    check("100d", &azure, &[("cost.early_deletion", 11.5 * months(30.0 - 10.0) + 4.5 * months(90.0 - 40.0))]);
}

#[test]
fn s3_bills_small_objects_as_128_kib_and_adds_40_kib_to_archived_ones() {
    let million = "objects = { count = 1048576, size = '1KiB' }";
    check("730h", &format!("at = 'aws'\nclass = 'standard-ia'\n{million}"), &[("cost.storage", 128.0 * 0.0125)]);
    let archived = 33.0 * 0.0036 + 8.0 * 0.023;
    check("730h", &format!("at = 'aws'\nclass = 'glacier-flexible'\n{million}"), &[("cost.storage", archived)]);
}

#[test]
fn s3_moves_small_objects_only_if_the_rule_says_so() {
    let bucket = |condition| {
        format!(
            "at = 'aws'\nobjects = [{{ count = 5, size = '127KiB' }}, {{ count = 7, size = '128KiB' }}]
            lifecycle = [{{ age = '30d', class = 'standard-ia'{condition} }}]"
        )
    };
    check("31d", &bucket(""), &[("moved", 7.0)]);
    check("31d", &bucket(", min_size = '0B'"), &[("moved", 12.0)]);
    check("31d", &bucket(", min_size = '0B', max_size = '127KiB'"), &[("moved", 5.0)]);
}

#[test]
fn deleting_beats_a_move_and_the_coldest_move_beats_the_others() {
    let moves = "{ age = '10d', class = 'nearline' }, { age = '10d', class = 'archive' }";
    let bucket = |more| format!("at = 'gcp'\nsoft_delete = '0d'\n{THOUSAND}\nlifecycle = [{moves}{more}]");
    check("20d", &bucket(""), &[("classes.archive.stored_bytes", 1000.0 * GIB), ("cost.requests", 0.05)]);
    check("20d", &bucket(", { age = '10d', delete = true }"), &[("moved", 0.0), ("removed", 1000.0)]);
}

#[test]
fn reads_follow_age_and_pay_for_retrieval() {
    let bucket = format!(
        "at = 'gcp'\n{THOUSAND}\nlifecycle = [{{ age = '1mo', class = 'coldline' }}]
        reads = [{{ rate = '10/mo' }}, {{ age = '1mo', rate = '2/mo' }}, {{ age = '2mo', rate = '0/mo' }}]"
    );
    let requests = 10.0 * 0.0004 + 2.0 * 0.01 + 0.02;
    check(
        "3mo",
        &bucket,
        &[("retrieved_objects", 12_000.0), ("cost.retrieval", 2000.0 * 0.02), ("cost.requests", requests)],
    );
}

#[test]
fn reads_from_elsewhere_are_billed_as_egress() {
    let text = r#"duration = "1mo"
        cloud.c.network.egress.internet = "$0.10/GiB"
        location.users = {}
        bucket.b = { at = "c", objects = { count = 100, size = "1GiB" }, reads = { rate = "3/mo", origin = "users" } }"#;
    assert_near(&run(text), "cost.network", 30.0, 1e-9);
}

#[test]
fn more_regions_cost_more_to_hold_and_to_write() {
    let bucket =
        |redundancy| format!("at = 'gcp'\nredundancy = '{redundancy}'\ningest = {{ count = 1000, size = '1GiB' }}");
    let fees = |storage| [("cost.storage", storage), ("cost.requests", 0.01), ("cost.replication", 20.0)];
    check("1mo", &bucket("dual-region"), &fees(2.0 * 22.0));
    check("1mo", &bucket("multi-region"), &fees(26.0));
}

#[test]
fn versions_pile_up_until_a_rule_deletes_them() {
    let bucket = format!("at = 'aws'\nversioning = true\n{THOUSAND}\nchurn = [{{ age = '1d', replace = '100%' }}]");
    check("30d", &bucket, &[("live_bytes", 1000.0 * GIB), ("noncurrent_bytes", 30_000.0 * GIB)]);
    let pruned = format!("{bucket}\nlifecycle = [{{ noncurrent = '7d', delete = true }}]");
    check("30d", &pruned, &[("noncurrent_bytes", 7000.0 * GIB), ("cost.requests", 30.0 * 0.005)]);
}

/// The day on which a rule for the tenth gets to delete.
fn day_of_deletion(protection: &str) -> f64 {
    let bucket = format!("at = 'aws'\n{THOUSAND}\nlifecycle = [{{ age = '10d', delete = true }}]\n{protection}");
    (metric(&keep("100d", &bucket), "bucket.b.stored_bytes.mean") / GIB / 10.0 * 1e6).round() / 1e6
}

#[test]
fn retention_and_holds_put_off_deletion() {
    assert_eq!(day_of_deletion("retention = '30d'"), 30.0);
    assert_eq!(day_of_deletion("retention = { period = '30d', changes = [{ from = '20d', period = '5d' }] }"), 20.0);
    let lengthened = "retention = { period = '30d', locked = true, changes = [{ from = '20d', period = '50d' }] }";
    assert_eq!(day_of_deletion(lengthened), 50.0);
    assert_eq!(day_of_deletion("retention = '30d'\nholds = [{ from = '5d', until = '40d' }]"), 40.0);
    assert_eq!(day_of_deletion("retention = '30d'\nholds = [{ until = '40d', event_based = true }]"), 70.0);
    assert_eq!(day_of_deletion("holds = [{ from = '11d' }]"), 10.0);
    assert_eq!(day_of_deletion("holds = [{ from = '9d' }]"), 100.0);
}

#[test]
fn retention_refuses_owners_but_lets_a_version_become_noncurrent() {
    let bucket = format!("at = 'aws'\nretention = '30d'\n{THOUSAND}\nchurn = [{{ age = '1d', delete = '40%' }}]");
    check("9d", &bucket, &[("refused.protected", 400.0), ("live_bytes", 1000.0 * GIB)]);
    check(
        "9d",
        &format!("versioning = true\n{bucket}"),
        &[("refused.protected", 0.0), ("noncurrent_bytes", 400.0 * GIB)],
    );
}

#[test]
fn large_objects_are_uploaded_in_parts() {
    // Ten parts, a request to begin and one to end.
    let s3 = "at = 'aws'\npart_size = '100MiB'\ningest = { count = 1000, size = '1000MiB' }";
    check("1d", s3, &[("cost.requests", 12.0 * 0.005)]);
    let append = "at = 'azure'\nblob = 'append'\ningest = { count = 1000, size = '1GiB' }";
    check("1d", append, &[("cost.requests", 257.0 * 0.0055)]);
}

#[test]
fn each_kind_of_object_has_its_greatest_size() {
    for (bucket, fits, too_large) in [
        ("at = 'gcp'", "5TiB", "5.001TiB"),
        ("at = 'aws'", "50000GiB", "50001GiB"),
        ("at = 'azure'", "200000000MiB", "200000001MiB"),
        ("at = 'azure'\nblob = 'append'", "200000MiB", "200001MiB"),
        ("at = 'azure'\nblob = 'page'", "8TiB", "8.001TiB"),
    ] {
        let with = |size| format!("{bucket}\nobjects = {{ count = 1, size = '{size}' }}");
        check("1d", &with(fits), &[("stored_objects", 1.0)]);
        assert!(mistakes(&scenario("1d", &with(too_large))).contains("holds objects of at most"), "{bucket}");
    }
}

#[test]
fn eleven_nines_lose_one_of_ten_million_objects_in_ten_thousand_years() {
    let results = keep("10y", "at = 'aws'\nobjects = { count = 10_000_000, size = '1MB' }");
    assert_near(&results, "bucket.b.expected_loss", 10.0 / 10_000.0, 1e-4);
}

#[test]
fn a_steady_flow_grows_as_its_integral() {
    // The window keeps the slices few.
    let flow = "at = 'azure'\ningest = { rate = '1000/s', size = '1MB', until = '10s' }";
    check("20s", flow, &[("stored_objects", 1e4), ("stored_bytes.mean", 0.75e10)]);
    let ramp = "at = 'azure'\ningest = { rate = [{ value = '2000/s', ramp = '10s' }], size = '1MB', until = '10s' }";
    check("20s", ramp, &[("stored_objects", 1e4)]);
    let yearly = "at = 'azure'\ningest = { count = 1000, every = '1y', growth = '50%', size = '1MB' }";
    check("3y", yearly, &[("stored_objects", 1000.0 + 1500.0 + 2250.0)]);
}

#[test]
fn old_objects_start_where_the_rules_have_put_them() {
    let bucket = "at = 'gcp'
        objects = { count = 1_000_000, size = '1MiB', age = { dist = 'uniform', min = '0d', max = '100d' } }
        lifecycle = [{ age = '30d', class = 'nearline' }]";
    let results = keep("10d", bucket);
    assert_near(&results, "bucket.b.classes.nearline.stored_bytes", 0.8e6 * super::MIB, 0.015);
    assert_near(&results, "bucket.b.moved", 0.1e6, 0.05);
    assert_eq!(metric(&results, "bucket.b.stored_objects"), 1e6);
}

#[test]
fn a_distribution_of_sizes_is_split_where_the_rules_are() {
    let bucket = "at = 'aws'
        objects = { count = 1_000_000, size = { dist = 'uniform', min = '0B', max = '512KiB' } }
        lifecycle = [{ age = '30d', class = 'standard-ia' }]";
    let results = keep("31d", bucket);
    assert_near(&results, "bucket.b.moved", 0.75e6, 0.015);
    assert_near(&results, "bucket.b.classes.standard-ia.stored_bytes", 0.75e6 * 320.0 * 1024.0, 0.015);
}

#[test]
fn sizes_with_a_long_tail_keep_their_mean() {
    let bucket = "at = 'aws'
        objects = { count = 1_000_000_000, size = { dist = 'lognormal', mean = '10MB', stddev = '200MB' } }";
    check("1d", bucket, &[("stored_bytes.final", 1e16)]);
}

#[test]
fn keys_are_billed_by_version_and_by_call() {
    let text = |cloud: &str| {
        format!(
            "duration = '4mo'\n{CLOUDS}
            encryption_key.k = {{ at = '{cloud}', rotation = '1mo', hit_rate = '75%' }}
            [bucket.b]
            at = '{cloud}'
            encryption_key = 'k'
            ingest = {{ count = 80_000, size = '1B' }}
            reads = {{ rate = '1/mo' }}"
        )
    };
    // A quarter of 80,000 writes and 320,000 reads.
    assert_all(&run(&text("gcp")), "encryption_key.k", &[("calls", 1e5), ("cost.total", 0.06 * 10.0 + 0.3)]);
    assert_all(&run(&text("aws")), "encryption_key.k", &[("cost.total", 1.0 + 2.0 + 3.0 + 3.0 + 0.3)]);
}

#[test]
fn quotas_keep_out_buckets_and_bytes() {
    let results = run(r#"duration = "10d"
        cloud.c.quota = { buckets = 1, stored = "25GB" }
        bucket.first = { at = "c", ingest = { count = 10, every = "1d", size = "1GB" }, lifecycle = [{ age = "5d", delete = true }] }
        bucket.second = { at = "c", objects = { count = 3, size = "1GB" } }"#);
    // Each five days take in 10, 10, 5, 0 and 0.
    assert_all(
        &results,
        "bucket.first",
        &[("stored_bytes.max", 25e9), ("written_objects", 50.0), ("refused.quota", 50.0)],
    );
    assert_all(&results, "bucket.second", &[("stored_bytes.max", 0.0), ("refused.quota", 3.0)]);
}

#[test]
fn a_bucket_of_ones_own_has_the_classes_and_prices_that_it_states() {
    let results = run(r#"duration = "3mo"
        datacenter.dc.hosts.node = { cores = 1, memory = "1GiB" }
        [bucket.b]
        at = "dc"
        classes.flash.prices.storage = "$30/TB/mo"
        classes.tape = { min_duration = "4mo", prices = { storage = "$1/TB/mo", write = "$2/1000" } }
        objects = { count = 1000, size = "1GB" }
        lifecycle = [{ age = "1mo", class = "tape" }, { age = "2mo", delete = true }]"#);
    assert_all(&results, "bucket.b", &[("cost.storage", 31.0), ("cost.early_deletion", 3.0), ("cost.requests", 2.0)]);
}

#[test]
fn mistakes_are_named() {
    for (bucket, expected) in [
        (
            "at = 'gcp'\nclass = 'nearlin'",
            "bucket.b.class: this bucket has no class called `nearlin`; did you mean `nearline`?",
        ),
        (
            "at = 'gcp'\nclass = 'coldline'\nlifecycle = [{ age = '1d', class = 'nearline' }]",
            "rules move only to colder ones",
        ),
        (
            "at = 'gcp'\nlifecycle = [{ age = '9d', class = 'nearline' }, { age = '1d', class = 'archive' }]",
            "lifecycle.0.class",
        ),
        ("at = 'aws'\nlifecycle = [{ age = '29d', class = 'standard-ia' }]", "sooner than after 30"),
        ("at = 'aws'\nlifecycle = [{ noncurrent = '1d', delete = true }]", "add versioning = true"),
        ("at = 'aws'\nlifecycle = [{ age = '1d' }]", "this rule does nothing"),
        (
            "at = 'aws'\nretention = { period = '2d', locked = true, changes = [{ from = '1d', period = '1d' }] }",
            "only be lengthened",
        ),
        (
            "at = 'aws'\nclass = 'deep-archive'\nrestore = 'expedited'\nreads = { rate = '1/y' }",
            "has no expedited restore",
        ),
        ("at = 'azure'\nblob = 'page'\nclass = 'cool'", "only block blobs have tiers"),
        ("at = ['gcp', 'aws']", "must have one provider"),
        ("at = 'gcp'\ningest = { size = '1MB' }", "does not say how much arrives"),
        ("at = 'gcp'\nobjects = { count = 9_000_000_000_000, size = '1TB' }", "at most 1000PB"),
        ("at = 'gpc'\nclass = 'nearline'", "did you mean `gcp`?"),
    ] {
        let found = mistakes(&scenario("1y", bucket));
        assert!(found.contains(expected) && found.lines().count() == 1, "{bucket}\n{found}");
    }
}
