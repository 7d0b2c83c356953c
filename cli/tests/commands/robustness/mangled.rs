//! However a scenario or a file of data is mangled, it is used or refused. Nothing panics, hangs or exhausts memory.

use std::fs;
use std::ops::Range;
use std::path::Path;

use scenarios::examples::EXAMPLES;

use super::{Dice, Ending, PATIENCE, Verdict, generator, in_brief, try_cases};
use crate::desk::Desk;

#[rustfmt::skip]
const ODD_NUMBERS: &[&str] = &[
    "0", "0", "1", "2", "-1", "0.5", "0.000000001", "1e-300", "99", "65536", "1e9", "4294967295", "4294967296", "1e18",
    "9223372036854775807", "18446744073709551616", "1e300",
];
#[rustfmt::skip]
const ODD_VALUES: &[&str] = &[
    "", "nan", "inf", "null", "true", "0", "\"\"", "\"é\"", "\"${x}\"", "[]", "[[]]", "{}", "[{}]", "\"100y\"", "\"1ns\"",
    "1979-05-27", "\"9999-12-31\"", "0000-01-01T00:00:00Z", "{ dist = 'pareto', shape = 0.01, min = '1s' }",
];
const ODD_BYTES: &[u8] = b"\",.;:-\t\r\n[{< \0\x01\x7f\x80\xc3\xff";
/// A mangled scenario may rightly ask for years of work, so its run is given only so many seconds.
const GLANCE: u32 = 1;

#[test]
fn a_mangled_example_is_run_or_refused() {
    try_cases(100, |desk, dice| {
        let files = dice.pick(&EXAMPLES[..]).files;
        for (name, text) in files {
            desk.write(name, text.split_inclusive('\n').filter(|line| !line.starts_with('#')).collect::<String>());
        }
        let (name, text) = files[0];
        mangle(desk, dice.pick(files).0, dice);
        let asked = ["sweep", "plan"].into_iter().find(|question| text.contains(&format!("\n[{question}")));
        try_command(desk, &format!("{} {name} --json", asked.unwrap_or("run")))
    });
}

#[test]
fn a_mangled_random_scenario_is_run_or_refused() {
    try_cases(30, |desk, dice| {
        let text = generator::write_scenario(desk, dice)?;
        (0..5).try_for_each(|_| {
            desk.write("s.toml", &text);
            mangle(desk, "s.toml", dice);
            try_command(desk, "run s.toml --json")
        })
    });
}

#[test]
fn every_sample_is_sound_as_it_is() {
    for sample in samples() {
        let desk = Desk::new();
        desk.printed(&set_out(&desk, &sample).0).unwrap();
    }
}

#[test]
fn a_mangled_file_of_data_is_read_or_refused() {
    let samples = samples();
    try_cases(300, |desk, dice| {
        let (command, files) = set_out(desk, dice.pick(&samples).as_str());
        mangle(desk, dice.pick(&files).as_str(), dice);
        try_command(desk, &command)
    });
}

/// The parts of `samples.txt`. The scenario that they all extend is added to each.
fn samples() -> Vec<String> {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/commands/robustness/samples.txt");
    let text = fs::read_to_string(path).unwrap().replace("\r\n", "\n");
    let (preamble, samples) = text.split_once("\n== ").unwrap();
    let shared = &preamble[preamble.find("\n-- ").unwrap()..];
    samples.split("\n== ").map(|sample| format!("{sample}{shared}")).collect()
}

/// Writes a sample's files, and returns its command and the names of its files of data.
fn set_out(desk: &Desk, sample: &str) -> (String, Vec<String>) {
    let mut parts = sample.split("\n-- ");
    let (mut commands, mut names): (Vec<&str>, _) = (parts.next().unwrap().split(" && ").collect(), Vec::new());
    for part in parts {
        let (heading, text) = part.split_once('\n').unwrap_or((part, ""));
        let (name, source) = heading.split_once(" < ").unwrap_or((heading, ""));
        if !source.is_empty() {
            desk.write(name, fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join(source)).unwrap());
        } else if !text.trim().is_empty() {
            desk.write(name, text);
        }
        names.extend((!["s.toml", "base.toml"].contains(&name)).then(|| name.to_owned()));
    }
    let last = commands.pop().unwrap();
    commands.into_iter().for_each(|command| _ = desk.printed(command).unwrap());
    (last.to_owned(), names)
}

fn try_command(desk: &Desk, command: &str) -> Verdict {
    let words: Vec<&str> = command.split(' ').collect();
    let is_simulated = ["run", "sweep", "plan"].contains(&words[0]);
    if words[0] == "calibrate" && command.contains("--measured") {
        return desk.capped(GLANCE, command).map(drop);
    }
    let quick = if is_simulated { format!("check {}", words[1]) } else { command.to_owned() };
    match desk.capped(PATIENCE, &quick)? {
        Ending::OutOfTime => Err(format!("`{quick}` hangs")),
        Ending::Done(_) if is_simulated => desk.capped(GLANCE, command).map(drop),
        Ending::Done(scenario) if words[0] == "import" && !command.contains("--outages") => {
            desk.write("imported.toml", scenario);
            match desk.capped(PATIENCE, "check imported.toml --json")? {
                // What was imported may be impossible, but it must be TOML.
                Ending::Refused(found, errors) if found.contains("\"key\": null") => Err(in_brief(&errors)),
                _ => Ok(()),
            }
        }
        _ => Ok(()),
    }
}

fn mangle(desk: &Desk, name: &str, dice: &mut Dice) {
    let mut bytes = fs::read(desk.path(name)).unwrap();
    let is_text = str::from_utf8(&bytes).is_ok();
    for _ in 0..*dice.pick(&[1, 1, 2, 3]) {
        let is_digit = |byte: u8| byte.is_ascii_digit() || byte == b'.';
        let is_value = |byte: u8| !b" \t\n,;=:[]{}<>".contains(&byte);
        let is_line = |byte: u8| byte != b'\n';
        let at = dice.below(bytes.len() + 1);
        let (range, new): (Range<usize>, Vec<u8>) = match if is_text { dice.below(20) } else { 17 + dice.below(3) } {
            0..10 => (stretch(&bytes, is_digit, dice), dice.pick(ODD_NUMBERS).as_bytes().into()),
            10..12 => (stretch(&bytes, is_value, dice), dice.pick(ODD_VALUES).as_bytes().into()),
            12 => (stretch(&bytes, is_value, dice), bytes[stretch(&bytes, is_value, dice)].into()),
            13..15 => (stretch(&bytes, is_line, dice), Vec::new()),
            15 => (stretch(&bytes, is_line, dice), bytes[stretch(&bytes, is_line, dice)].into()),
            16 => (at..bytes.len(), Vec::new()),
            17 => (at..bytes.len().min(at + 1), vec![*dice.pick(ODD_BYTES)]),
            _ => (at..bytes.len().min(at + 1), vec![dice.below(256) as u8]),
        };
        bytes.splice(range, new);
    }
    desk.write(name, bytes);
}

/// One of the longest stretches of bytes that all pass a test. None is the end of a name, such as `web-1`.
fn stretch(bytes: &[u8], test: impl Fn(u8) -> bool, dice: &mut Dice) -> Range<usize> {
    let begins =
        |at: usize| test(bytes[at]) && bytes[..at].last().is_none_or(|it| !test(*it) && !it.is_ascii_lowercase());
    let starts: Vec<usize> = (0..bytes.len()).filter(|at| begins(*at)).collect();
    let start = if starts.is_empty() { 0 } else { *dice.pick(&starts) };
    start..start + bytes[start..].iter().take_while(|byte| test(**byte)).count()
}
