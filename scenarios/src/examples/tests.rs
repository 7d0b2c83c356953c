use results::Cell;

use super::*;

fn example(name: &str) -> &'static Example {
    EXAMPLES.iter().find(|example| example.name == name).unwrap()
}

#[test]
fn an_example_has_what_it_names_and_what_that_names() {
    let names = |name| example(name).files.iter().map(|file| file.0).collect::<Vec<_>>();
    assert_eq!(EXAMPLES[0].name, "first");
    assert_eq!(names("replay"), ["replay.toml", "replay.csv"]);
    assert_eq!(
        names("hybrid-gated-egress"),
        ["hybrid-gated-egress.toml", "hybrid-gated-both.toml", "hybrid-meshed.toml"]
    );
}

/// How long each job of one of CloudSim's examples ran, by its set and then its number.
fn run_times(number: usize) -> Vec<f64> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("examples/cloudsim-{number}.toml"));
    let results = crate::load(&path, &[""; 0]).unwrap().run().unwrap();
    let table = results.tables.iter().find(|table| table.name == "jobs").unwrap();
    let [set, job, ran] =
        ["Set", "Job", "Ran for"].map(|label| table.columns.iter().position(|own| own.label == label).unwrap());
    let figure = |cell: &Cell| if let Cell::Number(Some(figure)) = cell { *figure } else { f64::NAN };
    let mut rows: Vec<_> = table.rows.iter().collect();
    rows.sort_by_key(|row| (row[set].written(None, results.notation()), figure(&row[job]) as u32));
    rows.iter().map(|row| figure(&row[ran])).collect()
}

/// The times are those that `CloudSimExampleTest` of CloudSim 7.0.1 demands of each cloudlet.
#[test]
fn cloudsims_examples_give_cloudsims_answers() {
    let sixth = (0..40).map(|job| if job % 12 < 4 { 4.0 } else { 3.0 }).collect();
    let expected: [Vec<f64>; 9] = [
        vec![400.0],
        vec![1000.0; 2],
        vec![160.0, 80.0],
        vec![160.0; 2],
        vec![160.0; 2],
        sixth,
        vec![320.0; 10],
        vec![320.0; 20],
        vec![10.0, 100.0, 1000.0, 30.0, 210.0, 1110.0],
    ];
    for (number, expected) in (1..).zip(expected) {
        let times = run_times(number);
        let agrees = times.iter().zip(&expected).all(|(time, expected)| (time - expected).abs() < 1e-6);
        assert!(agrees && times.len() == expected.len(), "example {number}: {times:?}");
    }
}
