//! A series reads the same however it was saved, or is refused with the cause.

use std::io::Write;

use crate::{BASE, Project, assert_mistakes};

fn project(name: &str, contents: impl AsRef<[u8]>, settings: &str) -> Project {
    let rate = format!("{{ file = '{name}', unit = '/min'{settings} }}");
    let text = BASE.replace("duration = \"10s\"", "plot_interval = '1min'").replace("\"10/s\"", &rate);
    Project::new(&[("main.toml", text.as_bytes()), (name, contents.as_ref())])
}

/// Checks for 1200 and then 30.5 a minute, which make 1231 even arrivals, from 09:00 on 13 March if there are dates.
#[track_caller]
fn assert_reads(project: Project, has_dates: bool) {
    let results = project.run("main.toml", &[]);
    assert_eq!(results.metric("traffic.users.arrived"), Some(1231.0));
    assert_eq!(results.start, has_dates.then(|| jiff::civil::datetime(2027, 3, 13, 9, 0, 0, 0)));
    assert!((119.0..120.0).contains(&results.duration), "{}", results.duration);
}

#[test]
fn dates_and_numbers_are_read_as_tools_write_them() {
    for text in [
        "time,requests\n2027-03-13 09:00,1200\n2027-03-13 09:01,30.5\n",
        "2027-03-13T09:00:00Z,1200\n2027-03-13T10:01:00+01:00,30.5",
        "\u{feff}\"Time\",\"Requests\"\r\n1804928400000,1200\r\n1804928460000,30.5\r\n",
        "Timestamp [ms];\tRequests\n1804928400;\t1200\n1804928460;\t30.5\n",
        "Zeit;Anfragen\n13.03.2027 09:00;1.200\n13.03.2027 09:01;30,5\n",
        "date\tcount\n3/13/2027 9:00 AM\t1,200\n3/13/2027 9:01 AM\t30.5\n",
        "Weekly export\n\nrequests,time\n30.5,13/03/2027 09:01\n\n1200,13/03/2027 09:00\n,\n",
        ",time,requests\n0,2027-03-13 09:00:00,1200.0\n1,2027-03-13 09:01:00,30.5\n",
        "time,host,requests\n2027-03-13 09:00,a,1200\n2027-03-13 09:00,a,1200\n2027-03-13 09:01,a,30.5\n",
    ] {
        println!("{text}");
        assert_reads(project("load.csv", text, ""), true);
    }
}

#[test]
fn times_may_count_from_the_beginning() {
    for text in
        ["0,1200\n60,30.5", "TIME (MIN),N\n0,1200\n1,30.5", "t,n\n00:00,1200\n00:01,30.5", "t,n\n0s,1200\n1min,30.5"]
    {
        println!("{text}");
        assert_reads(project("load.csv", text, ""), false);
    }
}

#[test]
fn a_first_row_without_a_value_is_not_taken_for_the_headings() {
    let text = "time,errors,requests\n2027-03-13 08:59,N/A,N/A\n2027-03-13 09:00,0,1200\n2027-03-13 09:01,0,30.5\n";
    assert_reads(project("load.csv", text, ", column = 'requests'"), true);
}

#[test]
fn a_series_may_be_gzipped() {
    let mut zipped = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    zipped.write_all(b"0,1200\n60,30.5").unwrap();
    assert_reads(project("load.csv.gz", zipped.finish().unwrap(), ""), false);
}

#[test]
fn what_could_mean_two_things_is_refused_until_it_is_settled() {
    for (text, line, words, settings) in [
        ("t,n\n01/02/2027 09:00,1200\n01/02/2027 09:01,31", 2, "day or the month", ", date_format = '%d/%m/%Y %H:%M'"),
        ("t;n\n0;1.200\n60;31", 2, "could be 1.2 or 1200", ", decimal = ','"),
        ("t,errors,n\n0,1,1200\n60,1,31", 1, "several columns", ", column = 'n'"),
    ] {
        assert_mistakes(project("load.csv", text, "").mistakes("main.toml", &[]), &[(line, words)]);
        assert_eq!(
            project("load.csv", text, settings).run("main.toml", &[]).metric("traffic.users.arrived"),
            Some(1231.0)
        );
    }
}

#[test]
fn a_bad_row_is_shown_at_its_line() {
    for (text, line, words) in [
        ("t,n\r\n0,5\r\n\r\n60,many\r\n", 4, "`many` is not a number"),
        ("t,n\n0,5\n60,-5\n", 3, "negative"),
        ("t,n\n0,5\n60,1,200\n120,5\n180,5\n", 3, "more cells"),
        ("time,n\n2027-03-13,5\n2027-03-14,5\nTotal,10\n", 4, "`Total` is not a time"),
    ] {
        let found = project("load.csv", text, "").mistakes("main.toml", &[]);
        assert!(found[0].file.as_ref().unwrap().ends_with("load.csv"), "{found:?}");
        assert_mistakes(found, &[(line, words)]);
    }
    assert_mistakes(project("load.csv", "0,5\n60,5\n60,6", "").mistakes("main.toml", &[]), &[(14, "two values")]);
}

#[test]
fn gaps_follow_their_rule() {
    // A minute each of 60, 60 and 180 requests, with two minutes missing before the last.
    let text = "0,60\n60,60\n240,180\n300,0";
    for (rule, arrived) in [("hold", 420.0), ("zero", 300.0), ("line", 540.0)] {
        let results = project("load.csv", text, &format!(", gaps = '{rule}'")).run("main.toml", &[]);
        assert!((results.metric("traffic.users.arrived").unwrap() - arrived).abs() <= 1.0, "{rule}");
        assert!(results.notices.iter().any(|notice| notice.text.contains("1 gap of up to 3")), "{rule}");
    }
    let refused = project("load.csv", text, ", gaps = 'refuse'").mistakes("main.toml", &[]);
    assert_mistakes(refused, &[(14, "no samples between")]);
}

#[test]
fn a_series_that_repeats_grows_from_round_to_round() {
    let project = project("load.csv", "0,10\n60,10", ", repeat = true, growth = '100%/min'");
    let arrived = project.run("main.toml", &["duration=5min"]).metric("traffic.users.arrived").unwrap();
    assert!((arrived - (10.0 + 20.0 + 40.0 + 80.0 + 160.0)).abs() <= 1.0, "{arrived}");
}

#[test]
fn the_peak_is_the_busiest_stretch_as_long_as_the_run() {
    let project = project("load.csv", "t,n\n0,60\n60,600\n120,60\n180,420\n240,480\n300,60", ", from = 'peak'");
    for (duration, arrived) in [("30s", 300.0), ("2min", 900.0), ("4min", 1560.0)] {
        let results = project.run("main.toml", &[&format!("duration={duration}")]);
        let found = results.metric("traffic.users.arrived").unwrap();
        assert!((found - arrived).abs() <= 1.0, "{duration}: {found}");
    }
}
