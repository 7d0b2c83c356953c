//! A script's text, and its mistakes in the terms of someone who is new to Rhai.

use std::path::PathBuf;

use models::{Excerpt, Key, Problem};
use rhai::{EvalAltResult, ParseError, ParseErrorType, Position};

pub struct Source {
    pub key: Key,
    pub path: PathBuf,
    pub text: String,
}

/// The words of a text that could be names.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

impl Source {
    fn excerpt(&self, index: usize, line: &str) -> Excerpt {
        Excerpt { file: self.path.clone(), line: index as u64 + 1, text: line.trim_end().chars().take(200).collect() }
    }

    /// The line at a position, or the last if that is past the end.
    pub fn line(&self, position: Position) -> Option<Excerpt> {
        self.text.lines().enumerate().take(position.line()?).last().map(|(index, line)| self.excerpt(index, line))
    }

    /// The line on which a function begins.
    pub fn definition(&self, function: &str) -> Option<Excerpt> {
        let defines = |line: &str| {
            let code = line.split("//").next().unwrap_or_default();
            words(code).zip(words(code).skip(1)).any(|pair| pair == ("fn", function))
        };
        self.text.lines().enumerate().find(|(_, line)| defines(line)).map(|(index, line)| self.excerpt(index, line))
    }

    pub fn problem(&self, line: Option<Excerpt>, text: impl AsRef<str>) -> Problem {
        Problem { excerpt: line.map(Box::new), ..Problem::new(&self.key, text) }
    }

    pub fn syntax_problem(&self, ParseError(kind, position): ParseError) -> Problem {
        let line = self.line(position);
        let text = match *kind {
            _ if line.as_ref().is_some_and(|line| line.text.contains(['“', '”', '‘', '’'])) => {
                format!("{}\nuse straight quotes: \"", sentence(kind.to_string()))
            }
            ParseErrorType::VariableUndefined(ref name) => undefined(name),
            _ if self.text.matches('{').count() != self.text.matches('}').count() => {
                format!("{}\nthe script has unequal numbers of `{{` and `}}`", sentence(kind.to_string()))
            }
            _ => sentence(kind.to_string()),
        };
        self.problem(line, text)
    }
}

fn undefined(name: &str) -> String {
    format!(
        "there is no variable `{name}` here\na function sees its arguments, its own `let`s, `this`, and the `const`s at the top"
    )
}

/// Messages begin in lower case.
fn sentence(text: String) -> String {
    let mut characters = text.chars();
    characters.next().into_iter().flat_map(char::to_lowercase).chain(characters).collect()
}

/// The innermost error, and the innermost position that is not in a function that `is_built_in`.
pub fn innermost(mut error: EvalAltResult, is_built_in: impl Fn(&str) -> bool) -> (EvalAltResult, Position) {
    let (mut position, mut is_in_script) = (Position::NONE, true);
    loop {
        position = Some(error.take_position()).filter(|own| is_in_script && !own.is_none()).unwrap_or(position);
        let EvalAltResult::ErrorInFunctionCall(function, _, inner, _) = error else { return (error, position) };
        (error, is_in_script) = (*inner, !is_built_in(&function));
    }
}

/// The cause, and after a line break the fix.
pub fn explain(error: &EvalAltResult) -> String {
    match error {
        EvalAltResult::ErrorTerminated(text, _) | EvalAltResult::ErrorRuntime(text, _) if text.is_string() => {
            text.to_string()
        }
        EvalAltResult::ErrorVariableNotFound(name, _) => undefined(name),
        EvalAltResult::ErrorPropertyNotFound(name, _) => {
            format!("`{name}` has not been given a value\nstate begins in `fn init() {{ this.{name} = …; }}`")
        }
        EvalAltResult::ErrorUnboundThis(_) => {
            "there is no `this` here\ncall a helper as `this.helper()`; for a closure, copy what it needs into a `let`; `score` has no state"
                .to_owned()
        }
        EvalAltResult::ErrorAssignmentToConstant(..) | EvalAltResult::ErrorNonPureMethodCallOnConstant(..) => {
            "a `const` cannot be changed\nkeep what changes in `this`".to_owned()
        }
        EvalAltResult::ErrorDataRace(..) => {
            "a closure uses the list that it is called on\ncopy what it needs into a `let` first".to_owned()
        }
        EvalAltResult::ErrorFunctionNotFound(text, _) if text.ends_with("cannot be sorted") => {
            "these items have no order of their own\nsay what to sort by: list.sort_by_key(|item| …)".to_owned()
        }
        EvalAltResult::ErrorFunctionNotFound(signature, _) => {
            let has = |types: [&str; 2]| types.iter().any(|name| signature.contains(name));
            let help = match () {
                () if has(["(()", ", ()"]) => "\n`()` is no value; compare with `()` before you use what may be missing",
                () if has(["i64", "f64"]) => "\ni64 is a whole number and f64 a decimal one; `to_int()` and `to_float()` convert",
                () => "",
            };
            format!("there is no function `{signature}`{help}")
        }
        EvalAltResult::ErrorDotExpr(text, _) if text.starts_with("No writable") => {
            "what a script is handed is read-only\nkeep your own figures in a variable or in `this`".to_owned()
        }
        EvalAltResult::ErrorDataTooLarge(..) => {
            "a value has grown too large\nit can hold a million items, and 16 MiB of text".to_owned()
        }
        EvalAltResult::ErrorStackOverflow(_) => "functions call each other too deeply\nuse a loop".to_owned(),
        other => sentence(other.to_string()),
    }
}
