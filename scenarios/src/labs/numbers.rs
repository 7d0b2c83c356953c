//! The numbers of one student, and formulas of them.

use indexmap::IndexMap;
use models::questions::Literal;
use results::Results;
use rhai::{Dynamic, Engine, Map, Scope};
use serde::Deserialize;
use sim_core::{Seed, Stream};

/// Ten digits hide the errors of rounding, as in 0.1 + 0.2.
const DECIMALS_KEPT: usize = 9;

pub struct Numbers {
    engine: Engine,
    scope: Scope<'static>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Range {
    min: f64,
    max: f64,
    step: Option<f64>,
}

impl Numbers {
    /// Each draw depends only on the student and the number's name, so editing a lab shifts no other.
    pub fn draw(stated: &IndexMap<String, Literal>, student: &str) -> Result<Numbers, String> {
        let mut numbers = Numbers { engine: Engine::new(), scope: Scope::new() };
        for (name, stated) in stated {
            let value = numbers.value_of(stated, &mut Seed(0).stream(&format!("{student}\n{name}")));
            numbers.scope.push_dynamic(name.as_str(), value.map_err(|text| format!("in `numbers.{name}`: {text}"))?);
        }
        Ok(numbers)
    }

    fn value_of(&self, stated: &Literal, stream: &mut Stream) -> Result<Dynamic, String> {
        match stated {
            Literal::Text(formula) => self.evaluate(formula, self.scope.clone()),
            Literal::List(choices) if choices.is_empty() => Err("there is nothing to choose from".to_owned()),
            Literal::List(choices) => Ok(dynamic(&choices[stream.below(choices.len())])),
            Literal::Table(_) => {
                let range = stated.to_string().parse::<toml::Value>().and_then(toml::Value::try_into);
                let Range { min, max, step } = range.map_err(|error: toml::de::Error| error.message().to_owned())?;
                let step = step.unwrap_or(1.0);
                let steps = rounded((max - min) / step).floor();
                if step <= 0.0 || !(0.0..1e9).contains(&steps) {
                    return Err(
                        "expected `min` to be at most `max`, and less than a billion times `step` below it".into()
                    );
                }
                Ok(Dynamic::from_float(rounded(min + step * stream.below(steps as usize + 1) as f64)))
            }
            _ => Ok(dynamic(stated)),
        }
    }

    /// A text in which each `{{formula}}` has become its value.
    pub fn fill(&self, text: &str) -> Result<String, String> {
        replace_formulas(text, |formula| {
            let value = self.evaluate(formula, self.scope.clone())?;
            Ok(value.as_float().map_or_else(|_| value.to_string(), |number| rounded(number).to_string()))
        })
    }

    /// The value of a formula, which may also use the `metrics` of a run.
    pub fn number(&self, formula: &str, run: Option<&Results>) -> Result<f64, String> {
        let metrics = run.into_iter().flat_map(|run| &run.metrics);
        let metrics: Map =
            metrics.filter_map(|(path, value)| Some((path.as_str().into(), Dynamic::from_float((*value)?)))).collect();
        let mut scope = self.scope.clone();
        scope.push_dynamic("metrics", Dynamic::from_map(metrics));
        let number = self.evaluate(formula, scope)?.as_float().ok().filter(|number| number.is_finite());
        number.ok_or_else(|| format!("`{formula}` gives no number"))
    }

    /// Every number has a fraction, so that a division by one of them loses nothing.
    fn evaluate(&self, formula: &str, mut scope: Scope) -> Result<Dynamic, String> {
        match self.engine.eval_expression_with_scope::<Dynamic>(&mut scope, formula) {
            Ok(value) => Ok(value.as_int().map_or(value, |whole| Dynamic::from_float(whole as f64))),
            Err(error) => Err(format!("`{}` cannot be worked out: {error}", formula.trim())),
        }
    }
}

/// A text with what `value` gives in place of each `{{formula}}`.
pub fn replace_formulas(text: &str, value: impl Fn(&str) -> Result<String, String>) -> Result<String, String> {
    let mut pieces = text.split("{{");
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let at = |text: &str| format!("on line {}: {text}", filled.matches('\n').count() + 1);
        let (formula, after) = piece.split_once("}}").ok_or_else(|| at("`{{` is not closed"))?;
        let value = value(formula).map_err(|text| at(&text))?;
        filled.extend([value.as_str(), after]);
    }
    Ok(filled)
}

fn dynamic(literal: &Literal) -> Dynamic {
    match literal {
        Literal::Integer(whole) => Dynamic::from_float(*whole as f64),
        Literal::Float(number) => Dynamic::from_float(*number),
        Literal::Boolean(value) => Dynamic::from_bool(*value),
        Literal::List(items) => Dynamic::from_array(items.iter().map(dynamic).collect()),
        other => other.plain().into(),
    }
}

fn rounded(number: f64) -> f64 {
    format!("{number:.DECIMALS_KEPT$e}").parse().unwrap_or(number)
}
