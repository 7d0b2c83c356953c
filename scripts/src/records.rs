//! The read-only things that scripts are handed. Unlike Rhai's own maps, they cost little to pass around.

use std::collections::BTreeSet;
use std::fmt;
use std::rc::Rc;

use models::language::suggestion;
use rhai::{Array, Dynamic, Engine, INT};
use sim_core::{Duration, Time};

use crate::engine::Outcome;
use crate::source::words;

#[derive(Clone)]
pub struct Record(Rc<Contents>);

struct Contents {
    noun: &'static str,
    /// What tells it from others of its kind.
    id: usize,
    names: &'static [&'static str],
    values: Box<[Dynamic]>,
}

/// Makes a record from its noun, its id and its fields.
macro_rules! record {
    ($noun:expr, $id:expr, { $($name:ident: $value:expr),* $(,)? }) => {
        $crate::records::Record::make(
            $noun,
            $id,
            &[$(stringify!($name)),*],
            Box::new([$($crate::records::Field::value($value)),*]),
        )
    };
}
pub(crate) use record;

impl Record {
    pub fn make(noun: &'static str, id: usize, names: &'static [&'static str], values: Box<[Dynamic]>) -> Dynamic {
        Dynamic::from(Record(Rc::new(Contents { noun, id, names, values })))
    }

    #[inline]
    fn get(&self, name: &str) -> Outcome<Dynamic> {
        let Contents { noun, names, values, .. } = &*self.0;
        names.iter().position(|own| *own == name).map(|position| values[position].clone()).ok_or_else(|| {
            format!("a {noun} has no `{name}`\n{}", suggestion(name, names.iter().copied()).unwrap_or_default()).into()
        })
    }

    fn is(&self, other: &Record) -> bool {
        (self.0.noun, self.0.id) == (other.0.noun, other.0.id)
    }
}

impl fmt::Display for Record {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let show = |value: &Dynamic| match value.as_array_ref() {
            Ok(items) => format!("[{}]", items.iter().map(label).collect::<Vec<_>>().join(", ")),
            _ => format!("{value:?}"),
        };
        let fields = self.0.names.iter().zip(&self.0.values).map(|(name, value)| format!("{name}: {}", show(value)));
        write!(formatter, "{} {{ {} }}", self.0.noun, fields.collect::<Vec<_>>().join(", "))
    }
}

/// A record's name, or else the value itself.
fn label(value: &Dynamic) -> String {
    let named = |record: &Record| record.get("name").map_or_else(|_| record.0.id.to_string(), |name| name.to_string());
    value.read_lock::<Record>().map_or_else(|| format!("{value:?}"), |record| named(&record))
}

/// The id of a value that is a record of one kind.
pub fn id_of(value: &Dynamic, noun: &str) -> Option<usize> {
    value.read_lock::<Record>().filter(|record| record.0.noun == noun).map(|record| record.0.id)
}

/// The ids in a list of two records.
pub fn pair_of(value: &Dynamic, [first, second]: [&str; 2]) -> Option<(usize, usize)> {
    match &value.as_array_ref().ok()?[..] {
        [one, other] => id_of(one, first).zip(id_of(other, second)),
        _ => None,
    }
}

/// A value, for a message.
pub fn describe(value: &Dynamic) -> String {
    match (value.read_lock::<Record>(), value.as_array_ref()) {
        (Some(record), _) => format!("the {} {}", record.0.noun, label(value)),
        (_, Ok(items)) => format!("a list of {}", items.len()),
        _ if value.is_unit() => "nothing".to_owned(),
        _ => format!("{value:?}").chars().take(100).collect(),
    }
}

/// Lets a script read records. Rhai needs a getter for each name, and the script can ask only for those in its `text`.
pub fn register(engine: &mut Engine, text: &str) {
    engine.register_type_with_name::<Record>("record");
    for name in words(text).filter(|word| word.len() <= 40).collect::<BTreeSet<_>>() {
        let own = name.to_owned();
        engine.register_get(name, move |record: &mut Record| record.get(&own));
    }
    engine.register_fn("==", |record: &mut Record, other: Record| record.is(&other));
    engine.register_fn("!=", |record: &mut Record, other: Record| !record.is(&other));
    for name in ["to_string", "to_debug"] {
        engine.register_fn(name, |record: &mut Record| record.to_string());
    }
}

/// What a record can hold. Only what counts things is a whole number.
pub trait Field {
    fn value(self) -> Dynamic;
}

macro_rules! fields {
    ($($type:ty: |$own:ident| $value:expr;)*) => {$(
        impl Field for $type {
            fn value(self) -> Dynamic {
                let $own = self;
                $value.into()
            }
        }
    )*};
}

fields! {
    f64: |number| number;
    bool: |truth| truth;
    usize: |count| count as INT;
    u32: |count| INT::from(count);
    String: |text| text;
    &str: |text| text.to_owned();
    Duration: |span| span.as_secs_f64();
    Time: |time| time.as_secs_f64();
    Array: |items| Dynamic::from_array(items);
}

impl<T: Field> Field for Option<T> {
    fn value(self) -> Dynamic {
        self.map_or(Dynamic::UNIT, T::value)
    }
}

/// Records that are made again only when their stamps change. Most things are the same from one call to the next.
pub struct Shelf<Stamp>(Vec<Option<(Stamp, Dynamic)>>);

impl<Stamp: PartialEq> Shelf<Stamp> {
    pub fn new() -> Self {
        Self(Vec::new())
    }

    pub fn get(&mut self, place: usize, stamp: Stamp, make: impl FnOnce(&Stamp) -> Dynamic) -> Dynamic {
        if self.0.len() <= place {
            self.0.resize_with(place + 1, || None);
        }
        match &mut self.0[place] {
            Some((old, record)) if *old == stamp => record.clone(),
            stale => {
                let record = make(&stamp);
                stale.insert((stamp, record)).1.clone()
            }
        }
    }
}
