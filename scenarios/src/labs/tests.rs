use super::*;

const LAB: &str = r#"
    title = "Enough cores"
    question = "How many cores end the batch in time?"
    [numbers]
    length = { min = 10, max = 1000, step = 10 }
    deadline = "length * 2"
    [may_change]
    "vms.*.cores" = { min = 1, max = 4 }
    "vms.pool.sharing" = ["space-shared", "time-shared"]
    "jobs.extra" = "any"
    "vms.pool.load" = "any"
    [[step]]
    goal = "In time"
    points = 2
    [[step]]
    goal = "With twice the work too"
    set = { "jobs.batch.count" = 8 }
    [answers.makespan]
    ask = "How many minutes does it take on one core?"
    is = 'metrics["jobs.batch.makespan"] / 60'
"#;

const STARTING: &str = r#"
    [cloud.public]
    [vms.pool]
    at = "public"
    cores = 1
    memory = "1GiB"
    [jobs.batch]
    on = "pool"
    count = 4
    length = "{{length}}s"
    [objectives]
    "jobs.batch.makespan" = "<= {{deadline}}s"
"#;

fn lab_of(files: &[(&str, &str)]) -> Lab {
    let standard = [("lab.toml", LAB), ("handout.md", "Each takes {{length}} s."), ("start/scenario.toml", STARTING)];
    let files = standard.iter().chain(files).map(|(name, text)| (name.to_string(), text.as_bytes().to_vec()));
    Lab::read(unpack(&files.collect()).unwrap().path()).unwrap()
}

fn text_of(files: &Files, name: &str) -> String {
    String::from_utf8(files.iter().find(|(own, _)| own == name).unwrap().1.clone()).unwrap()
}

/// A student's folder in which the scenario has had some texts replaced.
fn edited(assignment: &Assignment, edits: &[(&str, &str)]) -> Files {
    let mut files = assignment.files().unwrap();
    let scenario = edits.iter().fold(text_of(&files, SCENARIO), |text, (old, new)| {
        assert!(text.contains(old));
        text.replace(old, new)
    });
    files.push((SCENARIO.to_owned(), scenario.into()));
    files
}

fn check(edits: &[(&str, &str)]) -> Outcome {
    let lab = lab_of(&[]);
    let assignment = lab.assign("ada").unwrap();
    assignment.check_files(&edited(&assignment, edits)).unwrap()
}

fn mistakes(outcome: &Outcome) -> &str {
    let State::Broken(mistakes) = &outcome.items[0].state else { panic!("{outcome:?}") };
    mistakes
}

#[test]
fn every_built_in_start_fails_and_every_solution_passes() {
    std::thread::scope(|scope| {
        for student in ["", "ada", "s1234567"] {
            scope.spawn(move || {
                for lab in Lab::built_in() {
                    let faults = lab.assign(student).and_then(|own| own.faults()).unwrap();
                    assert!(faults.is_empty(), "{} for `{student}`: {}", lab.name, faults.join("\n"));
                }
            });
        }
    });
}

#[test]
fn every_built_in_lab_has_hints_and_varies() {
    assert_eq!(Lab::built_in().len(), 15);
    for lab in Lab::built_in() {
        assert!(lab.assign("").unwrap().hints().len() >= 2, "{}", lab.name);
        let scenario = |student| text_of(&lab.assign(student).unwrap().files().unwrap(), SCENARIO);
        assert!(["a", "b", "c", "d"].into_iter().any(|student| scenario(student) != scenario("")), "{}", lab.name);
    }
}

#[test]
fn numbers_follow_the_id_but_not_its_case() {
    let lab = lab_of(&[]);
    let length = |student: &str| lab.assign(student).unwrap().numbers.number("length", None).unwrap();
    assert_eq!(length("ada"), length(" ADA "));
    let lengths: std::collections::BTreeSet<u32> = (0..60).map(|id| length(&id.to_string()) as u32).collect();
    assert!(lengths.len() > 35 && lengths.iter().all(|length| length % 10 == 0 && (10..=1000).contains(length)));
}

#[test]
fn formulas_are_written_as_people_would() {
    let numbers = Numbers::draw(&toml::from_str("seven = 7\nword = ['one']").unwrap(), "").unwrap();
    let filled = numbers.fill("{{seven / 2}} {{seven * 1e6}} {{0.1 + 0.2}} {{word}} { a = { b = 1 }}");
    assert_eq!(filled.unwrap(), "3.5 7000000 0.3 one { a = { b = 1 }}");
    assert!(numbers.fill("\n{{eight}}").unwrap_err().starts_with("on line 2: `eight`"));
}

#[test]
fn students_get_no_solution() {
    let lab = lab_of(&[("solution/scenario.toml", "vms.pool.cores = 4 # secret")]);
    let assignment = lab.assign("ada").unwrap();
    assert_eq!(assignment.faults().unwrap(), [""; 0]);
    assert!(assignment.files().unwrap().iter().all(|(_, text)| !str::from_utf8(text).unwrap().contains("secret")));
}

#[test]
fn a_lab_with_a_wrong_solution_or_an_easy_start_is_faulted() {
    let faults = |files: &[(&str, &str)]| lab_of(files).assign("ada").unwrap().faults().unwrap().join("\n");
    assert!(faults(&[("solution/scenario.toml", "vms.pool.cores = 2")]).starts_with("The solution fails Step 2"));
    assert!(faults(&[("solution/scenario.toml", "jobs.batch.count = 1")]).contains("`jobs.batch.count` is not yours"));
    assert!(faults(&[("start/scenario.toml", &STARTING.replace("cores = 1", "cores = 2"))]).contains("with no work"));
}

#[test]
fn steps_earn_their_points_in_order() {
    let outcome = check(&[]);
    assert!(matches!(&outcome.items[0].state, State::Failed(why) if why[0].starts_with("jobs.batch.makespan must be")));
    assert_eq!(outcome.items[1].state, State::Waiting);
    assert_eq!(check(&[("cores = 1", "cores = 2")]).points(), 2);
    // Eight jobs on three cores take 8/3 of a length, against a limit of 2.
    let near = check(&[("cores = 1", "cores = 3")]).items.remove(1).state;
    assert!(matches!(&near, State::Failed(why) if why[0].ends_with("33.3% too much.")), "{near:?}");
    assert_eq!(check(&[("cores = 1", "cores = 4")]).points(), 3);
}

#[test]
fn changes_that_are_not_allowed_earn_nothing() {
    let tricks = [
        ("count = 4", "count = 1", "jobs.batch.count"),
        ("\"<= ", "\">= ", "objectives.jobs.batch.makespan"),
        ("[objectives]", "[params]", "objectives"),
        ("cores = 1", "cores = 1\nspeed = \"9x\"", "vms.pool.speed"),
        ("cores = 1", "cores = 5", "vms.pool.cores` must be from `1` to `4"),
        ("cores = 1", "cores = \"4s\"", "vms.pool.cores"),
        ("cores = 1", "cores = nan", "vms.pool.cores"),
        ("cores = 1", "", "vms.pool.cores"),
        ("[cloud.public]", "duration = \"1s\"\n[cloud.public]", "duration"),
    ];
    for (old, new, path) in tricks {
        let outcome = check(&[(old, new)]);
        assert_eq!(outcome.points(), 0, "{new}");
        assert!(outcome.ignored.iter().any(|why| why.starts_with(&format!("`{path}`"))), "{outcome:?}");
    }
}

#[test]
fn only_the_files_that_may_be_edited_count() {
    let scenario = STARTING.replace("count = 4\n    length = \"{{length}}s\"", "trace = \"jobs.csv\"");
    let points = |settings: &str| {
        let files = [("start/scenario.toml", &*scenario), ("start/jobs.csv", "length\n9h\n"), ("lab.toml", settings)];
        let lab = lab_of(&files);
        let assignment = lab.assign("ada").unwrap();
        let mut files = assignment.files().unwrap();
        files.push(("jobs.csv".to_owned(), "length\n1s\n".into()));
        let outcome = assignment.check_files(&files).unwrap();
        (outcome.items[0].earned(), outcome.ignored.len())
    };
    assert_eq!(points(LAB), (0, 1));
    assert_eq!(points(&format!("may_edit = [\"jobs.csv\"]\n{LAB}")), (2, 0));
}

#[test]
fn an_answer_is_held_against_the_labs_own_scenario() {
    let lab = lab_of(&[]);
    let assignment = lab.assign("ada").unwrap();
    let minutes = 4.0 * assignment.numbers.number("length", None).unwrap() / 60.0;
    let state = |answer: String| {
        let mut files = edited(&assignment, &[("cores = 1", "cores = 4")]);
        files.push((ANSWERS.to_owned(), format!("\u{feff}makespan = {answer}\r\n").into()));
        assignment.check_files(&files).unwrap().items.remove(2).state
    };
    assert_eq!(state(format!("{:?}", minutes * 1.005)), State::Passed);
    assert_eq!(state(format!("\"{minutes}\"")), State::Passed);
    for wrong in [format!("{:?}", minutes * 1.02), format!("{:?}", minutes / 4.0), "nan".into(), "inf".into()] {
        assert!(matches!(state(wrong), State::Failed(_)));
    }
    assert!(matches!(state("\"3 minutes\"".into()), State::Broken(text) if text.contains("answers.toml:1")));
}

/// Checks a folder `inside` with these edits. Beside it is `outside`, with files that would serve.
fn check_beside_others(edits: &[(&str, &str)], prepare: impl Fn(&Path)) -> Outcome {
    let lab = lab_of(&[]);
    let assignment = lab.assign("ada").unwrap();
    let others = [
        ("jobs.csv", "length\n1s\n"),
        ("base.toml", "title = \"Secret\""),
        ("loads/a", "5\n5\n"),
        ("deal.rhai", "fn assign(job, vms) { vms[0] }"),
    ];
    let others = ["inside", "outside"]
        .into_iter()
        .flat_map(|folder| others.map(|(name, text)| (format!("{folder}/{name}"), text.as_bytes().to_vec())));
    let root = unpack(&others.collect()).unwrap();
    let at_root = |text: &str| text.replace("ROOT", &root.path().display().to_string());
    let edits: Vec<(&str, String)> = edits.iter().map(|(old, new)| (*old, at_root(new))).collect();
    let edits: Vec<(&str, &str)> = edits.iter().map(|(old, new)| (*old, new.as_str())).collect();
    for (name, contents) in edited(&assignment, &edits).into_iter().filter(|(name, _)| !name.contains('/')) {
        fs::write(root.path().join("inside").join(name), contents).unwrap();
    }
    prepare(root.path());
    assignment.check(&root.path().join("inside")).unwrap()
}

/// The ways to name a file, for files in `folder`.
fn uses(folder: &str) -> [(&'static str, String); 4] {
    [
        ("[cloud.public]", format!("extends = '{folder}/base.toml'\n[cloud.public]")),
        ("[objectives]", format!("[jobs.extra]\non = 'pool'\ntrace = '{folder}/jobs.csv'\n[objectives]")),
        ("cores = 1", format!("cores = 1\nload = {{ dir = '{folder}/loads', format = 'planetlab', repeat = true }}")),
        (
            "[objectives]",
            format!("[jobs.extra]\non = 'pool'\nlength = ['1s']\nassign = '{folder}/deal.rhai'\n[objectives]"),
        ),
    ]
}

#[test]
fn nothing_outside_a_students_folder_is_read() {
    for (old, new) in [".", "loads/..", "ROOT/inside"].into_iter().flat_map(uses) {
        let outcome = check_beside_others(&[(old, &new)], |_| {});
        assert!(matches!(outcome.items[0].state, State::Failed(_)), "{outcome:?}");
    }
    for (old, new) in ["../outside", "ROOT/outside", "loads/../../outside", "../missing"].into_iter().flat_map(uses) {
        assert!(mistakes(&check_beside_others(&[(old, &new)], |_| {})).contains("leads outside"), "{new}");
    }
}

#[cfg(unix)]
#[test]
fn no_link_leads_outside_a_students_folder() {
    let linked = |edits: &[(&str, &str)], link: &str, target: &str| {
        let outcome = check_beside_others(edits, |root| {
            fs::remove_file(root.join("inside").join(link)).ok();
            std::os::unix::fs::symlink(root.join("outside").join(target), root.join("inside").join(link)).unwrap();
        });
        assert!(mistakes(&outcome).contains("leads outside"), "{link}");
    };
    linked(&[], SCENARIO, "base.toml");
    uses("door").iter().for_each(|(old, new)| linked(&[(*old, new.as_str())], "door", "."));
    for ((old, new), file) in uses(".").iter().zip(["base.toml", "jobs.csv", "loads/a", "deal.rhai"]) {
        linked(&[(*old, new.as_str())], file, file);
        linked(&[(*old, new.as_str())], file, "missing");
    }
}

#[test]
fn a_mistake_in_a_lab_names_its_file() {
    let mistake = |old: &str, new: &str| {
        let lab = lab_of(&[("lab.toml", &LAB.replace(old, new))]);
        lab.assign("").and_then(|own| own.faults()).unwrap_err().to_string()
    };
    let cases = [
        ("points = 2", "point = 2", "unknown field `point`"),
        ("length * 2", "lenght * 2", "in `numbers.deadline`"),
        ("step = 10", "step = 0", "in `numbers.length`"),
        ("\"jobs.extra\"", "jobs.extra", "with the path in quotes"),
        ("batch.makespan\"]", "batch.span\"]", "in `answers.makespan`"),
    ];
    for (old, new, expected) in cases {
        let text = mistake(old, new);
        assert!(text.contains(expected) && text.contains("lab.toml"), "{text}");
    }
}
