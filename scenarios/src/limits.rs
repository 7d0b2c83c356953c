//! How large a scenario may be as it is written. Its models have limits of their own.

use std::ops::Range;

use toml::Spanned;
use toml::de::DeValue;

pub const LARGEST_FILE: u64 = 16 << 20;
pub const MOST_FILES: usize = 64;
pub const DEEPEST: usize = 64;
pub const MOST_MISTAKES: usize = 100;
/// Parameters that use parameters could otherwise double a scenario with every line.
pub const MOST_BYTES_ADDED: usize = 64 << 20;
const MOST_VALUES: usize = 1_000_000;
const MOST_KEYS: usize = 20_000;
const LONGEST_KEY: usize = 1000;

/// A value takes some hundred bytes once it is parsed, so they are counted before that, by what separates them.
pub fn check_length<'a>(texts: impl Iterator<Item = &'a str>) -> Result<(), String> {
    if texts.flat_map(str::bytes).filter(|byte| b",\n".contains(byte)).count() <= MOST_VALUES {
        return Ok(());
    }
    Err(format!("a scenario can have at most {MOST_VALUES} values and lines\nput long lists in a `trace` or a series"))
}

pub fn check_shape(value: &Spanned<DeValue>, depth: usize) -> Result<(), (Range<usize>, String)> {
    match value.get_ref() {
        _ if depth > DEEPEST => Err((value.span(), too_deep())),
        DeValue::Array(items) => items.iter().try_for_each(|item| check_shape(item, depth + 1)),
        DeValue::Table(table) => table.iter().enumerate().try_for_each(|(position, (key, inner))| {
            if position == MOST_KEYS {
                Err((key.span(), format!("a table can have at most {MOST_KEYS} keys")))
            } else if key.get_ref().len() > LONGEST_KEY {
                Err((key.span().start..key.span().start + 1, format!("a key can have at most {LONGEST_KEY} bytes")))
            } else {
                check_shape(inner, depth + 1)
            }
        }),
        _ => Ok(()),
    }
}

pub fn too_deep() -> String {
    format!("tables and lists can have at most {DEEPEST} levels")
}
