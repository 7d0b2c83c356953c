//! What watched runs tell, against arithmetic.

mod machines;
mod requests;

use results::{Cell, Entry, Journal, Reason, Results};
use sim_core::{Duration, Time};

use super::{Log, Watch};
use crate::testing::{NoFiles, build, run};

/// Every test also checks that watching changes no result.
fn watched(text: &str, watch: Watch) -> (Journal, Results) {
    let mut world = build(text, &NoFiles).unwrap_or_else(|problems| panic!("{problems:#?}"));
    world.watch(watch);
    let mut results = world.finish().unwrap();
    let journal = results.journal.take().unwrap();
    assert!(results == run(text), "watching changed the results");
    (journal, results)
}

fn asking(log: Log, about: &[&str]) -> Watch {
    let about = about.iter().map(|name| (*name).to_owned()).collect();
    Watch { logs: vec![log], about, with_reasons: true, ..Watch::default() }
}

fn ask(text: &str, log: Log, about: &[&str]) -> Vec<Entry> {
    watched(text, asking(log, about)).0.entries
}

fn lines(entries: &[Entry]) -> Vec<String> {
    entries.iter().map(|entry| format!("{} {}", entry.time, entry.sentence())).collect()
}

/// An entry's reasons, with a line for each row of a table.
fn reasons(entry: &Entry) -> String {
    let cell = |cell: &Cell| match cell {
        Cell::Number(Some(number)) => ((number * 1e6).round() / 1e6).to_string(),
        other => other.written(None, results::Notation::PLAIN),
    };
    let each = entry.reasons.iter().flat_map(|reason| match reason {
        Reason::Text(text) => vec![text.clone()],
        Reason::Table(table) => {
            table.rows.iter().map(|row| row.iter().map(cell).collect::<Vec<_>>().join("|")).collect()
        }
    });
    each.collect::<Vec<_>>().join("\n")
}

#[track_caller]
fn assert_reasons(entry: &Entry, expected: &[&str]) {
    let reasons = reasons(entry);
    expected.iter().for_each(|words| assert!(reasons.contains(words), "`{words}` is not in:\n{reasons}"));
}

fn second(count: u64) -> Time {
    (Duration::SECOND * count).into()
}

/// Three jobs of 10 s, which take turns on one core.
const JOBS: &str = "
    cloud.c = {}
    vms.a = { at = 'c', cores = 1, memory = '1GiB', sharing = 'space-shared' }
    jobs.j = { on = 'a', count = 3, length = '10s' }";

#[test]
fn a_job_is_told_from_submission_to_end() {
    assert_eq!(
        lines(&ask(JOBS, Log::Jobs, &["j-1"])),
        [
            "0 j-1 was submitted, with 10,000 MI for 1 core.",
            "10 j-1 started on a-0, after waiting 10 s.",
            "20 j-1 completed, 20 s after it was submitted."
        ]
    );
}

#[test]
fn entries_are_found_by_subject_table_and_machine() {
    for (about, count) in [("j-2", 3), ("j", 9), ("jobs.j", 9), ("a-0", 6), ("j-", 0), ("jobs.jo", 0), ("j-22", 0)] {
        assert_eq!(ask(JOBS, Log::Jobs, &[about]).len(), count, "{about}");
    }
}

#[test]
fn a_journal_keeps_to_its_period_and_its_limit() {
    let (journal, _) = watched(JOBS, Watch { from: second(5), until: second(10), ..asking(Log::Jobs, &[]) });
    assert_eq!(journal.entries.iter().map(|entry| entry.time).collect::<Vec<_>>(), [10.0, 10.0]);
    let states: Vec<_> = journal.earlier.iter().map(|entry| entry.state.as_deref().unwrap()).collect();
    assert_eq!((states, journal.cut), (vec!["running", "waiting", "waiting"], None));

    let (journal, _) = watched(JOBS, Watch { most: 6, ..asking(Log::Jobs, &[]) });
    assert_eq!((journal.entries.len(), journal.cut), (6, Some(20.0)));
    assert_eq!(watched(JOBS, Watch { most: 9, ..asking(Log::Jobs, &[]) }).0.cut, None);
}

#[test]
fn a_fault_comes_before_what_it_does() {
    let text = format!("{JOBS}\nfault.f = {{ target = 'a-0', from = '5s', until = '7s' }}");
    let (journal, _) = watched(&text, Watch { logs: Log::EVENTS.to_vec(), only_problems: true, ..Watch::default() });
    let expected = ["5 a-0 went down (fault.f).", "5 a-0 crashed.", "5 j-0 lost its VM, because a machine failed."];
    let (notices, others): (Vec<_>, Vec<_>) = journal.entries.into_iter().partition(|entry| entry.log == "notices");
    assert_eq!(lines(&others), expected);
    assert!(lines(&notices).contains(&"5 fault.f: a-0 went down.".to_owned()));
}

#[test]
fn a_line_of_the_bill_is_worked_out_from_use_to_cost() {
    // Two VMs for 90 min are four started hours. One job has a quarter of the work.
    let text = "
        duration = '90min'
        cloud.c.billing = { increment = '1h' }
        vms.a = { at = 'c', count = 2, cores = 1, memory = '1GiB', price = '$0.50/h' }
        jobs.small = { on = 'a', count = 1, length = '10s' }
        jobs.large = { on = 'a', count = 1, length = '30s' }";
    let [line] = &ask(text, Log::Bill, &["compute"])[..] else { panic!("there is one line") };
    assert_eq!(line.sentence(), "vms.a cost $2.00 for 1 core and 1 GiB (4 × VM-hour).");
    let expected =
        ["which added 1 × VM-hour", "at the stated price|4|0.5|2", "jobs.large|0.75|1.5\njobs.small|0.25|0.5"];
    assert_reasons(line, &expected);
}

#[test]
fn the_steps_of_each_line_add_up_to_the_bill() {
    let text = "
        duration = '50d'
        cloud.c = { provider = 'gcp', billing = { discount = '10%', free_tier = true } }
        location.home = {}
        vms.a = { at = 'c', count = 3, machine = 'n2-standard-4' }
        commitment.cores = { at = 'c', family = 'n2', cores = 4, memory = '16GiB', term = '1y' }
        transfers.t = { origin = 'a', to = 'home', size = '20TiB', count = 1 }";
    let (journal, results) = watched(text, asking(Log::Bill, &[]));
    let mut total = 0.0;
    for entry in &journal.entries {
        let Reason::Table(steps) = &entry.reasons[1] else { panic!("{entry:?}") };
        let amount = |row: &Vec<Cell>| if let Cell::Number(Some(amount)) = row[3] { amount } else { panic!("{row:?}") };
        let (cost, parts) = steps.rows.split_last().unwrap();
        assert!((parts.iter().map(amount).sum::<f64>() - amount(cost)).abs() < 1e-6, "{}", reasons(entry));
        total += amount(cost);
    }
    assert!((total - results.metric("cost.total").unwrap()).abs() < 1e-6);
    let all: String = journal.entries.iter().map(reasons).collect();
    for step in ["commitment.cores covered", "sustained-use discount", "negotiated discount of 10%", "the tier up to"] {
        assert!(all.contains(step), "`{step}` is not in:\n{all}");
    }
}
