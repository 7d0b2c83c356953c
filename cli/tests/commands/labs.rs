//! Doing a lab, and marking it.

use std::fs;

use crate::desk::Desk;

fn edit(desk: &Desk, file: &str, old: &str, new: &str) {
    let text = desk.read(file);
    assert!(text.contains(old), "{text}");
    fs::write(desk.path(file), text.replacen(old, new, 1)).unwrap();
}

/// A lecturer's own lab, in which the student chooses how long a run is.
fn write_lab(desk: &Desk) {
    let lab = r#"
        title = "Enough"
        question = "How long do so many requests take to come?"
        hints = ["Fifty come each second."]
        numbers.wanted = { min = 100, max = 400 }
        may_change.duration = "any"
        [[step]]
        goal = "Enough have come."
        objectives = { "traffic.users.arrived" = ">= {{wanted}}" }
    "#;
    let start = desk.read("s.toml").replace("20s", "1s");
    let files = [
        ("lab.toml", lab),
        ("handout.md", "Get {{wanted}}."),
        ("start/scenario.toml", &start),
        ("solution/scenario.toml", "duration = '12s'"),
    ];
    for (name, text) in files {
        let path = desk.path("own").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
}

#[test]
fn the_first_lab_says_what_is_wrong_and_keeps_work() {
    let desk = Desk::new();
    assert!(desk.expect(0, "lab list").output.contains("first-datacenter"));
    assert!(desk.expect(2, "lab start first").errors.contains("did you mean `first-datacenter`?"));
    assert!(desk.expect(2, "lab check").errors.contains("cirrosim lab start"));
    desk.expect(0, "lab start first-datacenter");
    assert!(desk.expect(1, "lab check first-datacenter").output.contains("vms.workers.unplaced.max must be <= 0"));
    assert!(desk.expect(0, "lab hint 2 --in first-datacenter").output.starts_with("Hint 2 of"));

    edit(&desk, "first-datacenter/scenario.toml", "count = ", "count = 1");
    let output = desk.expect(1, "lab check first-datacenter").output;
    assert!(output.contains("done   Step 1") && output.contains("to do  Step 2"), "{output}");
    assert!(desk.expect(2, "lab start 1").errors.contains("already there"));
}

#[test]
fn a_lecturers_lab_travels_with_the_students_folder() {
    let desk = Desk::new();
    write_lab(&desk);
    desk.expect(0, "lab verify own ada grace");
    desk.expect(0, "lab start own --student ada");
    fs::remove_dir_all(desk.path("own")).unwrap();
    assert!(!desk.path("own-work/.lab/solution").exists());
    desk.expect(1, "lab check own-work");
    edit(&desk, "own-work/scenario.toml", "1s", "12s");
    desk.expect(0, "lab check own-work");
}

#[test]
fn marking_outlasts_bad_submissions_and_keeps_text_as_text() {
    let desk = Desk::new();
    write_lab(&desk);
    let submissions =
        [("=1+1", "\"1s\""), ("broken", "\"1s"), ("endless", "\"99y\""), ("forger", "\"1s\""), ("good/own", "\"12s\"")];
    for (folder, duration) in submissions {
        let student = folder.split('/').next().unwrap();
        desk.expect(0, &format!("lab start own --student '{student}' --out 'in/{folder}'"));
        edit(&desk, &format!("in/{folder}/scenario.toml"), "\"1s\"", duration);
    }
    edit(&desk, "in/forger/.lab/lab.toml", "{{wanted}}", "0");
    edit(&desk, "in/forger/student.toml", "forger", "good");
    desk.expect(0, "lab check in/forger");
    fs::write(desk.path("in/late.zip"), "").unwrap();

    assert!(desk.expect(0, "lab mark own in --time-limit 2s").output.starts_with("Of 6 submissions, 1 passed, and 2"));
    let marks = desk.read("marks.csv");
    let rows: Vec<&str> = marks.lines().collect();
    assert_eq!(rows[0], "Submission,Student,Passed,Points,Out of,Step 1,Remarks");
    assert!(rows[1].starts_with("'=1+1,'=1+1,no,0,1,0,"), "{marks}");
    assert!(rows[2].starts_with("broken,broken,no,0") && rows[2].contains("scenario.toml:2"), "{marks}");
    assert_eq!(rows[3], "endless,endless,no,0,1,0,It was stopped after 2 s.");
    assert!(rows[4].starts_with("forger,forger,no,0") && rows[4].contains("started as `good`"), "{marks}");
    assert_eq!(rows[5], "good,good,yes,1,1,1,");
    assert!(rows[6].contains("unpacked") && rows.len() == 7, "{marks}");
    assert!(desk.expect(2, "lab mark own in").errors.contains("already there"));
}
