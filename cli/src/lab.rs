//! `cirrosim lab`.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use clap::{Subcommand, ValueHint};
use console::Style;
use experiments::labs::{Marking, sheet};
use models::language::{Quantity, Span};
use results::{Notation, count_of};
use scenarios::labs::{Assignment, Enrollment, Lab, Outcome, State};

use crate::console::{Failure, command_line, has_color, print};
use crate::new::write_new;

#[derive(Subcommand)]
pub enum Action {
    /// List the built-in labs
    List,
    /// Write a lab's handout and starting scenario to a new folder
    Start {
        /// The name or number of a built-in lab, or the folder of another
        lab: String,
        /// Your id, which decides your numbers
        #[arg(long, value_name = "ID", default_value = "", hide_default_value = true)]
        student: String,
        /// The folder to write to [default: the lab's name]
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
    },
    /// Say what is still wrong. The exit status is 0 once nothing is
    Check {
        /// The folder that `lab start` wrote
        #[arg(default_value = ".", value_name = "DIR", value_hint = ValueHint::DirPath)]
        folder: PathBuf,
        /// Check against this lab, and not the one that the folder names
        #[arg(long)]
        lab: Option<String>,
        /// Check with this student's numbers, and not those that the folder names
        #[arg(long, value_name = "ID")]
        student: Option<String>,
        /// Print the findings as JSON
        #[arg(long)]
        json: bool,
    },
    /// Show a hint
    Hint {
        /// Which one. Later ones give more away
        #[arg(default_value_t = 1)]
        number: usize,
        /// The folder that `lab start` wrote
        #[arg(long = "in", default_value = ".", value_name = "DIR", value_hint = ValueHint::DirPath)]
        folder: PathBuf,
    },
    /// Mark a folder of submissions to one CSV file
    Mark {
        /// The name or number of a built-in lab, or the folder of another
        lab: String,
        /// A folder that holds a folder for each student, named by the student's id
        #[arg(value_name = "DIR", value_hint = ValueHint::DirPath)]
        submissions: PathBuf,
        /// The file to write, which must be new
        #[arg(long, value_name = "FILE", default_value = "marks.csv")]
        out: PathBuf,
        /// How long one submission may take
        #[arg(long, value_name = "TIME", default_value = "60s", value_parser = time_limit)]
        time_limit: Duration,
        /// Take each id from the submission's student.toml, where folders are not named by id
        #[arg(long)]
        trust_ids: bool,
    },
    /// Try a lab before setting it: its start must earn nothing, and its solution everything
    Verify {
        /// The folder of a lab, or the name or number of a built-in one
        lab: String,
        /// The ids to try it for [default: 20 made-up ones]
        #[arg(value_name = "ID")]
        students: Vec<String>,
    },
}

fn time_limit(text: &str) -> Result<Duration, String> {
    Ok(Duration::from_nanos(Span::parse(text)?.0.as_nanos()))
}

pub fn run(action: Action) -> Result<(), Failure> {
    match action {
        Action::List => list(),
        Action::Start { lab, student, out } => start(&lab, &student, out),
        Action::Check { folder, lab, student, json } => check(&folder, lab, student, json),
        Action::Hint { number, folder } => hint(number, &folder),
        Action::Mark { lab, submissions, out, time_limit, trust_ids } => {
            mark(&lab, &submissions, &out, time_limit, trust_ids)
        }
        Action::Verify { lab, students } => verify(&lab, students),
    }
}

fn list() -> Result<(), Failure> {
    let labs = Lab::built_in();
    let width = labs.iter().map(|lab| lab.name.len()).max().unwrap_or(0);
    let mut text = String::new();
    for (number, lab) in (1..).zip(&labs) {
        text += &format!("{number:2}  {:width$}  {}\n", lab.name, lab.assign("")?.question());
    }
    print(&format!("{text}\nBegin with: cirrosim lab start {}\n", labs[0].name))
}

fn start(name: &str, student: &str, out: Option<PathBuf>) -> Result<(), Failure> {
    let lab = Lab::find(name)?;
    let assignment = lab.assign(student)?;
    let is_lab = |folder: &Path| folder.join("lab.toml").exists();
    let folder = match out {
        // A solution must not end up among what is handed out.
        Some(folder) if is_lab(&folder) => {
            return Err(Failure::Other(format!(
                "`{}` holds a lab; choose another folder with --out",
                folder.display()
            )));
        }
        Some(folder) => folder,
        None if is_lab(Path::new(&lab.name)) => format!("{}-work", lab.name).into(),
        None => lab.name.clone().into(),
    };
    write_new(&folder, &assignment.files()?)?;
    print(&format!(
        "{}: {}\n\nRead {}. Then:\n  {}\n  cirrosim run scenario.toml\n  cirrosim lab check\n",
        assignment.title(),
        assignment.question(),
        folder.join("handout.md").display(),
        command_line(["cd", &folder.to_string_lossy()]),
    ))
}

fn check(folder: &Path, lab: Option<String>, student: Option<String>, json: bool) -> Result<(), Failure> {
    let lab = lab.map_or_else(|| Enrollment::of(folder)?.lab(folder), |name| Lab::find(&name))?;
    let student = student.map_or_else(|| Enrollment::of(folder).map(|enrollment| enrollment.student), Ok)?;
    let assignment = lab.assign(&student)?;
    let outcome = assignment.check(folder)?;
    print(&if json { reports::json(&outcome) } else { findings(&assignment, &outcome) })?;
    if outcome.passed() { Ok(()) } else { Err(Failure::ObjectiveMissed) }
}

fn findings(assignment: &Assignment, outcome: &Outcome) -> String {
    let plain = Style::new().force_styling(has_color(&io::stdout()));
    let mut text = format!("{}\n\n", plain.clone().bold().apply_to(assignment.title()));
    let mut shown = None;
    for item in &outcome.items {
        let (word, style, details) = match &item.state {
            State::Passed => ("done ", plain.clone().green(), String::new()),
            State::Waiting => ("later", plain.clone().dim(), String::new()),
            State::Failed(why) => ("to do", plain.clone().red(), why.join("\n")),
            State::Broken(mistakes) if shown.replace(mistakes) == Some(mistakes) => {
                ("to do", plain.clone().red(), String::new())
            }
            State::Broken(mistakes) => ("to do", plain.clone().red(), mistakes.clone()),
        };
        text += &format!("{}  {}: {}\n", style.apply_to(word), item.label, item.task);
        let lines = details.lines().chain(item.advice.iter().flat_map(|advice| advice.lines()));
        text.extend(lines.map(|line| format!("         {}\n", printable(line))));
    }
    if !outcome.ignored.is_empty() {
        text += "\nSome changes were left out, and the lab's own settings used:\n";
        text.extend(outcome.ignored.iter().map(|why| format!("  {}\n", printable(why))));
    }
    let points = format!("{} of {}", outcome.points(), count_of(assignment.points().into(), "point"));
    text += &match (outcome.passed(), assignment.hints()) {
        (true, _) => format!("\nPassed, with {points}.\n"),
        (false, []) => format!("\n{points} so far.\n"),
        (false, _) => format!("\n{points} so far. For a nudge: cirrosim lab hint\n"),
    };
    text
}

fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

fn hint(number: usize, folder: &Path) -> Result<(), Failure> {
    let enrollment = Enrollment::of(folder)?;
    let lab = enrollment.lab(folder)?;
    let assignment = lab.assign(&enrollment.student)?;
    let hints = assignment.hints();
    let hint = number.checked_sub(1).and_then(|at| hints.get(at));
    let hint = hint.ok_or_else(|| Failure::Other(format!("this lab has {}", count_of(hints.len() as u64, "hint"))))?;
    let next = (number < hints.len()).then(|| format!("\nFor the next: cirrosim lab hint {}\n", number + 1));
    print(&format!("Hint {number} of {}: {}\n{}", hints.len(), hint.trim(), next.unwrap_or_default()))
}

fn mark(name: &str, submissions: &Path, out: &Path, time_limit: Duration, trusts_ids: bool) -> Result<(), Failure> {
    if out.symlink_metadata().is_ok() {
        return Err(Failure::Other(format!(
            "`{}` is already there; move it, or name another with --out",
            out.display()
        )));
    }
    let lab = Lab::find(name)?;
    let assignment = lab.assign("")?;
    let program =
        std::env::current_exe().map_err(|error| Failure::Other(format!("cirrosim cannot be found: {error}")))?;
    let checker = |folder: &Path, student: &str| {
        let mut command = Command::new(&program);
        command.args(["lab", "check", "--json", &format!("--lab={name}"), &format!("--student={student}"), "--"]);
        command.arg(folder);
        command
    };
    let marks = Marking { checker: &checker, time_limit, trusts_ids }.mark_all(submissions)?;
    write_new(Path::new(""), &[(out, reports::csv(&sheet(&assignment, &marks), Notation::PLAIN))])?;
    let passed = marks.iter().filter(|mark| mark.outcome.as_ref().is_ok_and(Outcome::passed)).count();
    let unchecked = marks.iter().filter(|mark| mark.outcome.is_err()).count();
    let unchecked = if unchecked > 0 { format!(", and {unchecked} could not be checked") } else { String::new() };
    let all = count_of(marks.len() as u64, "submission");
    print(&format!("Of {all}, {passed} passed{unchecked}. Wrote {}.\n", out.display()))
}

fn verify(name: &str, mut students: Vec<String>) -> Result<(), Failure> {
    let lab = Lab::find(name)?;
    if students.is_empty() {
        students = [String::new()].into_iter().chain((1..20).map(|number| format!("s{number}"))).collect();
    }
    for student in &students {
        let faults = lab.assign(student)?.faults()?;
        if !faults.is_empty() {
            print(&format!("With --student \"{student}\":\n{}\n", faults.join("\n")))?;
            return Err(Failure::ObjectiveMissed);
        }
    }
    let all = count_of(students.len() as u64, "student");
    print(&format!("For {all}, the start earns nothing and the solution passes.\n"))
}
