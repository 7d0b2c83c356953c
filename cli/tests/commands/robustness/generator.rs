//! Random valid scenarios, drawn from `scenarios.grammar`.
//!
//! That file is TOML with choices in it, in paragraphs. A line that is indented continues the one before.
//!
//! | Written | Means |
//! |---|---|
//! | `(a\|b)`, `(1..5)` | One of these |
//! | `(?text)` | The text, or nothing |
//! | `(@name)` | One of the things called so. `(^name)` is not the one that was last drawn |
//! | `¶` | A new line |
//! | `let name = text` | Names a text, whose choices are made anew at each use |
//! | `set name = text` | Names a text, whose choices are made now |
//! | `add names = text` | Likewise, and keeps what already has those names |
//! | `? line`, `?70 line` | The line, sometimes or 70% of the time |
//! | `repeat count` | Begins a paragraph that comes so many times. In each, `(@n)` is a number of its own |
//!
//! If nothing has a name that is asked for, the choice, the optional line or else the paragraph is left out.

use std::collections::HashMap;
use std::fs;

use scenarios::examples::EXAMPLES;
use serde_json::Value;

use super::{Dice, Ending, PATIENCE};
use crate::desk::Desk;

/// Writes a valid scenario to `s.toml`, and returns it.
pub fn write_scenario(desk: &Desk, dice: &mut Dice) -> Result<String, String> {
    let files = EXAMPLES.iter().flat_map(|example| example.files);
    files.filter(|(name, _)| name.ends_with(".rhai")).for_each(|(name, text)| desk.write(name, text));
    let mut lines: Vec<String> = draw(dice).lines().map(String::from).collect();
    loop {
        let text = lines.join("\n") + "\n";
        desk.write("s.toml", &text);
        let found = match desk.capped(PATIENCE, "check s.toml --json")? {
            Ending::Done(_) => return Ok(text),
            Ending::Refused(found, _) => serde_json::from_str::<Value>(&found).map_err(|error| error.to_string())?,
            Ending::OutOfTime => return Err("`check` hangs".into()),
        };
        for mistake in found["mistakes"].as_array().unwrap() {
            if mistake["message"].as_str().is_some_and(|message| message.starts_with("there is no key")) {
                return Err(format!("scenarios.grammar is out of date: {mistake}"));
            }
            let line = mistake["line"].as_u64().ok_or_else(|| format!("a mistake has no place: {mistake}"))?;
            blank_out(&mut lines[line as usize - 1..]);
        }
        lines.retain(|line| !line.is_empty());
    }
}

/// Empties the first line, and if that is the heading of a table, the rest of the table.
fn blank_out(lines: &mut [String]) {
    let is_heading = |line: &String| line.starts_with('[');
    let rest = if is_heading(&lines[0]) { lines[1..].iter().take_while(|line| !is_heading(line)).count() } else { 0 };
    lines[..=rest].iter_mut().for_each(String::clear);
}

fn draw(dice: &mut Dice) -> String {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/commands/robustness/scenarios.grammar");
    let mut grammar = String::new();
    for line in fs::read_to_string(path).unwrap().lines().filter(|line| !line.starts_with('#')) {
        grammar.extend([if line.starts_with(' ') { "" } else { "\n" }, line.trim_start()]);
    }
    // Some scenarios are plain, and some have nearly every option.
    let eagerness = *dice.pick(&[5, 12, 25]);
    let mut drawing = Drawing { dice, eagerness, named: HashMap::new(), drawn: HashMap::new() };
    let (mut scenario, mut numbers) = (String::new(), 1..);
    for paragraph in grammar.split("\n\n").map(str::trim) {
        let repeated = paragraph.strip_prefix("repeat ").and_then(|rest| rest.split_once('\n'));
        let (count, lines) = repeated.unwrap_or(("1", paragraph));
        for number in numbers.by_ref().take(drawing.text(count).unwrap().parse().unwrap()) {
            let before = drawing.named.clone();
            drawing.named.insert("n".into(), vec![number.to_string()]);
            match lines.lines().map(|line| drawing.line(line)).collect::<Option<String>>() {
                Some(tables) => scenario += &tables,
                None => drawing.named = before,
            }
        }
    }
    scenario
}

struct Drawing<'a> {
    dice: &'a mut Dice,
    /// The percentage of optional lines that are taken.
    eagerness: usize,
    named: HashMap<String, Vec<String>>,
    /// What was last drawn under each name.
    drawn: HashMap<String, String>,
}

impl Drawing<'_> {
    fn line(&mut self, line: &str) -> Option<String> {
        let (word, rest) = line.split_once(' ').unwrap_or((line, ""));
        if let Some(percent) = word.strip_prefix('?') {
            let is_taken = self.dice.below(100) < percent.parse().unwrap_or(self.eagerness);
            return Some(is_taken.then(|| self.line(rest)).flatten().unwrap_or_default());
        }
        if !["let", "set", "add"].contains(&word) {
            return Some(self.text(line)?.replace('¶', "\n") + "\n");
        }
        let (names, text) = rest.split_once(" =").expect(line);
        let text = if word == "let" { text.trim().to_owned() } else { self.text(text.trim())? };
        for name in self.text(names)?.split(' ') {
            let things = self.named.entry(name.to_owned()).or_default();
            things.retain(|_| word == "add");
            things.push(text.clone());
        }
        Some(String::new())
    }

    fn text(&mut self, text: &str) -> Option<String> {
        let Some((before, rest)) = text.split_once('(') else { return Some(text.to_owned()) };
        let end = outermost(rest, ')').next().expect(text);
        Some([before, &self.choice(&rest[..end])?, &self.text(&rest[end + 1..])?].concat())
    }

    /// What is between parentheses.
    fn choice(&mut self, inner: &str) -> Option<String> {
        if let Some(text) = inner.strip_prefix('?') {
            let is_taken = self.dice.below(100) < self.eagerness + 10;
            return Some(is_taken.then(|| self.text(text)).flatten().unwrap_or_default());
        }
        if let Some(name) = inner.strip_prefix(['@', '^']) {
            let name = self.text(name)?;
            let barred = self.drawn.get(&name).filter(|_| inner.starts_with('^'));
            let things: Vec<&String> = self.named.get(&name)?.iter().filter(|thing| Some(*thing) != barred).collect();
            let thing = (!things.is_empty()).then(|| self.dice.pick(&things).to_string())?;
            self.drawn.insert(name, thing.clone());
            return self.text(&thing);
        }
        if let Some((Ok(least), Ok(most))) =
            inner.split_once("..").map(|(a, b)| (a.parse::<usize>(), b.parse::<usize>()))
        {
            return Some((least + self.dice.below(most - least + 1)).to_string());
        }
        let (mut options, mut start) = (Vec::new(), 0);
        for end in outermost(inner, '|').chain([inner.len()]) {
            options.insert(self.dice.below(options.len() + 1), &inner[start..end]);
            start = end + 1;
        }
        options.into_iter().find_map(|option| self.text(option))
    }
}

/// Where a character is, outside any parentheses that open in the text.
fn outermost(text: &str, wanted: char) -> impl Iterator<Item = usize> {
    let mut depth = 0;
    text.char_indices().filter_map(move |(at, c)| {
        let is_found = c == wanted && depth == 0;
        depth += i32::from(c == '(') - i32::from(c == ')');
        is_found.then_some(at)
    })
}
