//! The settings that are tuned.

use models::questions::Literal;
use results::Unit;
use scenarios::Loaded;

use super::super::rounded;
use super::origin;
use crate::Error;

/// Each costs a run of every load at every step, and a few figures cannot settle more.
const MOST_KNOBS: usize = 12;

/// A number in the scenario. The search moves it by its shift: the logarithm of a factor.
pub struct Knob {
    pub path: String,
    pub stated: Literal,
    number: f64,
    /// What follows the number of a quantity.
    unit: Option<String>,
    is_whole: bool,
}

impl Knob {
    fn new(loaded: &Loaded, path: String, stated: Literal) -> Option<Knob> {
        let (number, unit) = match &stated {
            Literal::Integer(number) => (*number as f64, None),
            Literal::Float(number) => (*number, None),
            Literal::Text(text) => match stated.measure() {
                // A time may be written in several units at once.
                Some((seconds @ ..1.0, Unit::Seconds)) => (seconds * 1e3, Some("ms".to_owned())),
                Some((seconds, Unit::Seconds)) => (seconds, Some("s".to_owned())),
                _ => {
                    let (digits, unit) =
                        text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.' && c != '_')?);
                    (digits.replace('_', "").parse().ok()?, Some(unit.to_owned()))
                }
            },
            _ => return None,
        };
        let takes_fractions = || loaded.variant(&origin(), &[format!("{path}={}", number + 0.5)]).is_ok();
        let is_whole = matches!(stated, Literal::Integer(_)) && !takes_fractions();
        Some(Knob { path, stated, number, unit, is_whole })
    }

    /// Those at some paths. A table or a list stands for each number in it.
    pub fn all(loaded: &Loaded, paths: &[String]) -> Result<Vec<Knob>, Error> {
        let mut knobs: Vec<Knob> = Vec::new();
        for path in paths.iter().map(|path| path.trim()) {
            let stated = loaded.setting(path).ok_or_else(|| {
                let settings = loaded.settings();
                let near = models::language::nearest(path, settings.keys().map(String::as_str));
                let fix = near.map_or("give it a first guess there, or with --set".to_owned(), |near| {
                    format!("did you mean `{near}`?")
                });
                Error::Other(format!("the scenario does not state `{path}`, so it cannot be tuned\n{fix}"))
            })?;
            let mut found: Vec<Knob> = leaves(path.to_owned(), stated)
                .into_iter()
                .filter_map(|(path, stated)| Knob::new(loaded, path, stated))
                .collect();
            if found.is_empty() {
                return Err(Error::Other(format!(
                    "`{path}` has no number to tune\nto try other choices, use `cirrosim sweep`"
                )));
            }
            found.retain(|knob| knob.number > 0.0);
            if found.is_empty() {
                return Err(Error::Other(format!(
                    "`{path}` is zero, and tuning goes by factors\ngive it a first guess above zero"
                )));
            }
            found.retain(|knob| knobs.iter().all(|other| other.path != knob.path));
            knobs.extend(found);
        }
        if knobs.len() > MOST_KNOBS {
            return Err(Error::Other(format!(
                "at most {MOST_KNOBS} numbers can be tuned at once, and these are {}",
                knobs.len()
            )));
        }
        Ok(knobs)
    }

    pub fn is_time(&self) -> bool {
        matches!(self.unit.as_deref(), Some("ms" | "s" | "MI"))
    }

    /// The shift nearest to this one that gives a value which the setting can have.
    pub fn snapped(&self, shift: f64) -> f64 {
        let number = self.number * shift.exp();
        ((if self.is_whole { number.round().max(1.0) } else { rounded(number) }) / self.number).ln()
    }

    /// The least change of a shift that is sure to change the value.
    pub fn least_step(&self, shift: f64) -> f64 {
        if self.is_whole { (self.number * shift.exp()).recip().ln_1p() } else { 0.0 }
    }

    pub fn value(&self, shift: f64) -> Literal {
        let number = self.number * shift.exp();
        match &self.unit {
            Some(unit) => Literal::Text(format!("{}{unit}", rounded(number))),
            None if self.is_whole => Literal::Integer(number.round() as i64),
            None => Literal::Float(rounded(number)),
        }
    }
}

fn leaves(path: String, value: Literal) -> Vec<(String, Literal)> {
    let inner: Vec<(String, Literal)> = match value {
        Literal::Table(table) => table.into_iter().collect(),
        Literal::List(items) => {
            items.into_iter().enumerate().map(|(position, item)| (position.to_string(), item)).collect()
        }
        single => return vec![(path, single)],
    };
    inner.into_iter().flat_map(|(name, value)| leaves(format!("{path}.{name}"), value)).collect()
}
