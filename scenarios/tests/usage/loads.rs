//! Folders of VM load.

use crate::Project;

/// Two pools that each take half of the folder `day`, on hosts that draw a watt for each percent of load.
fn scenario(format: &str) -> String {
    let pool = |name| {
        let load = format!("{{ dir = 'day', format = '{format}', share = '50%' }}");
        format!("vms.{name} = {{ at = 'dc', cores = 1, memory = '1GiB', load = {load} }}\n")
    };
    let hosts = "datacenter.dc.hosts.node = { count = 4, cores = 1, memory = '1GiB', power = ['0W', '100W'] }";
    format!("duration = '10min'\n{hosts}\n{}{}", pool("a"), pool("b"))
}

/// The mean percentage of each pool.
fn loads(format: &str, files: &[(&str, &str)]) -> [f64; 2] {
    let project = Project::new(files);
    project.write("s.toml", scenario(format));
    let results = project.run("s.toml", &[]);
    ["a", "b"].map(|pool| (results.metric(&format!("vms.{pool}.cpu_utilization.mean")).unwrap() * 1e6).round() / 1e4)
}

fn mistake(format: &str, files: &[(&str, &str)]) -> String {
    let project = Project::new(files);
    project.write("s.toml", scenario(format));
    let mistake = project.mistakes("s.toml", &[]).remove(0);
    format!("{}: {}", mistake.line.unwrap_or(0), mistake.message)
}

#[test]
fn files_go_in_the_byte_order_of_their_names_however_they_were_made() {
    let mut files = [("day/10", "10\n10\n"), ("day/9", "20\n20\n"), ("day/B", "30\n50\n"), ("day/a", "80\n80\n")];
    for _ in 0..4 {
        files.rotate_left(1);
        assert_eq!(loads("planetlab", &files), [15.0, 60.0]);
    }
}

#[test]
fn planetlab_files_may_be_saved_in_many_ways() {
    for text in [
        "10\n15",
        "\u{feff}10\r\n15\r\n\r\n",
        "10\r15\r",
        " 10 \n\"15\"\n",
        "10%\n15 %\n",
        "12.5\n12.5\n",
        "12,5\n12,5\n",
    ] {
        assert_eq!(
            loads("planetlab", &[("day/a", text), ("day/b", "0\n0"), ("day/.DS_Store", "?")]),
            [12.5, 0.0],
            "{text:?}"
        );
    }
}

#[test]
fn what_would_shift_or_falsify_a_trace_is_refused_at_its_line() {
    for (text, expected) in
        [("1\n\n2\n", "2: this is not a percentage"), ("1\n2\n101\n", "3: this is not"), ("", "has no samples")]
    {
        let found = mistake("planetlab", &[("day/a", text), ("day/b", "0\n0")]);
        assert!(found.contains(expected), "{found}");
    }
    assert!(mistake("planetlab", &[("days/a", "1")]).contains("there is no folder"));
    assert!(mistake("bitbrains", &[("day/a", "1\n2"), ("day/b", "1\n2")]).contains("needs the columns"));
}

#[test]
fn bitbrains_traces_share_the_folders_clock() {
    let file = |rows: &[(u32, f64)]| {
        let rows =
            rows.iter().map(|(seconds, percent)| format!("{};\t2;\t99.0;\t{percent}\n", 1_372_629_804 + seconds));
        "Timestamp [ms];\tCPU cores;\tCPU usage [MHZ];\tCPU usage [%]\n".to_owned() + rows.collect::<String>().as_str()
    };
    // The first starts late, and the second has a gap.
    let (late, early) = (file(&[(300, 50.5), (600, 0.0)]), file(&[(0, 20.0), (450, 104.0)]));
    assert_eq!(loads("bitbrains", &[("day/1.csv", &late), ("day/2.csv", &early)]), [25.25, 40.0]);
}
