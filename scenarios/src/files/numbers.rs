//! Numbers in cells, with either decimal mark and with their thousands grouped.

use models::inputs::DecimalMark;

/// How one file writes its numbers.
#[derive(Clone, Copy)]
pub struct Numbers {
    /// `None` while the file has not shown which it uses.
    mark: Option<DecimalMark>,
    /// Whether 1.234 is a fraction unless the file shows otherwise. Files with semicolons mostly have decimal commas.
    trusts_point: bool,
}

impl Numbers {
    /// Learns the decimal mark from the first cells that can be read only one way.
    pub fn new<'a>(stated: Option<DecimalMark>, separator: u8, mut cells: impl Iterator<Item = &'a str>) -> Numbers {
        let shown = || {
            cells.find_map(|cell| match (read(cell, DecimalMark::Point), read(cell, DecimalMark::Comma)) {
                (Some(_), None) => Some(DecimalMark::Point),
                (None, Some(_)) => Some(DecimalMark::Comma),
                _ => None,
            })
        };
        Numbers { mark: stated.or_else(shown), trusts_point: separator != b';' }
    }

    /// The same, with the mark that more cells show, if it is not known yet.
    pub fn or_learned<'a>(self, cells: impl Iterator<Item = &'a str>) -> Numbers {
        Numbers { mark: Numbers::new(self.mark, b',', cells).mark, ..self }
    }

    /// Whether a cell is a number in some convention.
    pub fn could_be(cell: &str) -> bool {
        read(cell, DecimalMark::Point).or_else(|| read(cell, DecimalMark::Comma)).is_some()
    }

    /// The number in a cell that has only that, neither grouped nor negative, as nearly all have. It agrees with
    /// [`parse`](Self::parse), and spares making text of the cell.
    #[inline(always)]
    pub fn plain(self, cell: &[u8]) -> Option<f64> {
        let has_point = self.mark.map_or(self.trusts_point, |mark| mark == DecimalMark::Point);
        let number = if has_point { fast_float2::parse(cell).ok() } else { self.plain_without_point(cell) };
        number.filter(|number| (0.0..f64::INFINITY).contains(number))
    }

    fn plain_without_point(self, cell: &[u8]) -> Option<f64> {
        let mut buffer = [0; 32];
        let digits = buffer.get_mut(..cell.len())?;
        for (digit, byte) in digits.iter_mut().zip(cell) {
            *digit = match byte {
                b'0'..=b'9' => *byte,
                b',' if self.mark.is_some() => b'.',
                _ => return None,
            };
        }
        fast_float2::parse(digits).ok()
    }

    /// The number in a cell, if there is one.
    pub fn parse(self, cell: &str) -> Result<Option<f64>, String> {
        if let Some(mark) = self.mark {
            return Ok(read(cell, mark));
        }
        match (read(cell, DecimalMark::Point), self.trusts_point && !cell.contains(',')) {
            (number, true) => Ok(number),
            (point, false) => match (point, read(cell, DecimalMark::Comma)) {
                (Some(point), Some(comma)) if point != comma => Err(format!(
                    "`{cell}` could be {point} or {comma}\nsay which mark comes before a fraction: add decimal = \".\" or decimal = \",\" beside `file`"
                )),
                (point, comma) => Ok(point.or(comma)),
            },
        }
    }
}

#[inline]
fn read(cell: &str, mark: DecimalMark) -> Option<f64> {
    let plain = if mark == DecimalMark::Point { cell.parse().ok() } else { None };
    plain.or_else(|| read_grouped(cell, mark)).filter(|number: &f64| number.is_finite())
}

#[cold]
fn read_grouped(cell: &str, mark: DecimalMark) -> Option<f64> {
    let (decimal, grouping) = if mark == DecimalMark::Point { ('.', ',') } else { (',', '.') };
    let (whole, fraction) = cell.split_once(decimal).unwrap_or((cell, ""));
    let groups: Vec<&str> = whole.split([grouping, ' ', '\u{a0}', '\u{202f}', '\'', '’']).collect();
    let first = groups[0].trim_start_matches(['-', '+']);
    let is_grouped =
        (1..=3).contains(&first.len()) && !first.starts_with('0') && groups[1..].iter().all(|group| group.len() == 3);
    let digits = if cell.contains(decimal) { format!("{}.{fraction}", groups.concat()) } else { groups.concat() };
    digits.parse().ok().filter(|_| groups.len() == 1 || is_grouped)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 1000, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_quick_way_agrees_with_the_general_one(cell in "[-+ ]?[0-9]{0,5}[.,e]?[0-9]{0,4}[.,]?", trusts_point: bool) {
            for mark in [None, Some(DecimalMark::Point), Some(DecimalMark::Comma)] {
                let numbers = Numbers { mark, trusts_point };
                if let Some(number) = numbers.plain(cell.as_bytes()) {
                    prop_assert_eq!(numbers.parse(&cell), Ok(Some(number)));
                } else {
                    prop_assert!(cell.is_empty() || !cell.bytes().all(|byte| byte.is_ascii_digit()));
                }
            }
        }
    }
}
