//! What a script can call, and what it cannot exceed.

use std::cell::{Cell, RefCell, RefMut};
use std::io::Write;
use std::rc::Rc;
use std::time::{Duration, Instant};

use models::Problem;
use models::policies::Context;
use models::questions::Literal;
use rhai::{Array, Dynamic, Engine, EvalAltResult, FuncRegistration, INT, Map, Position};
use sim_core::Stream;

pub type Outcome<T> = Result<T, Box<EvalAltResult>>;

const MOST_ITEMS: usize = 1_000_000;
const MOST_TEXT: usize = 16 << 20;
const MOST_PRINTS: u32 = 1000;
const MOST_CHARACTERS_PRINTED: usize = 10_000;

/// What one call has used of what it may.
#[derive(Default)]
pub struct Allowance {
    steps: Cell<u64>,
    most_steps: Cell<u64>,
    since: Cell<Option<Instant>>,
    /// What it has exceeded, and at which step.
    excess: RefCell<Option<(String, u64)>>,
    /// Whether it has read the time or made a draw.
    pub has_looked_out: Cell<bool>,
}

impl Allowance {
    const STEPS_BETWEEN_LOOKS: u64 = 1024;
    /// Rhai forgets the line at which it stops a script, so the script first gets these steps to fail at a variable.
    const STEPS_OF_GRACE: u64 = 100;

    pub fn renew(&self, most_steps: u64) {
        self.steps.set(0);
        self.most_steps.set(most_steps);
        self.since.set(None);
        self.excess.take();
        self.has_looked_out.set(false);
    }

    /// Why the call must stop at once, if it must.
    #[inline]
    fn step(&self) -> Option<Dynamic> {
        let steps = self.steps.get() + 1;
        self.steps.set(steps);
        if steps > self.most_steps.get() || steps.is_multiple_of(Self::STEPS_BETWEEN_LOOKS) {
            self.look(steps)
        } else {
            None
        }
    }

    #[cold]
    fn look(&self, steps: u64) -> Option<Dynamic> {
        if let Some((text, since)) = &*self.excess.borrow() {
            return (steps > since + Self::STEPS_OF_GRACE).then(|| text.clone().into());
        }
        // A step on a long list can take thousands of times as long as a usual one.
        let (most, since) = (self.most_steps.get(), self.since.get().unwrap_or_else(Instant::now));
        let patience = Duration::from_secs(10 + most / 3_000_000);
        self.since.set(Some(since));
        let limit = match steps > most {
            true => format!("{most} steps"),
            false => (since.elapsed() > patience).then(|| format!("{} seconds", patience.as_secs()))?,
        };
        let help = "is this an endless loop? If not, raise `max_steps` in a [policy] table";
        self.excess.replace(Some((format!("one call took more than {limit}\n{help}"), steps)));
        None
    }
}

pub fn new(context: &Context, allowance: Rc<Allowance>) -> Engine {
    let mut engine = Engine::new();
    engine.set_max_array_size(MOST_ITEMS).set_max_map_size(MOST_ITEMS).set_max_string_size(MOST_TEXT);
    engine.set_max_expr_depths(64, 64).set_fail_on_invalid_map_property(true).disable_symbol("eval");
    add_chance(&mut engine, context, allowance.clone());
    let counter = allowance.clone();
    engine.on_progress(move |_| counter.step());
    let no_sleep = || -> Outcome<()> { Err("a script cannot sleep\nsimulated time passes between its calls".into()) };
    engine.register_fn("sleep", move |_: INT| no_sleep()).register_fn("sleep", move |_: f64| no_sleep());

    let (clock, params, print) = (context.clone(), context.clone(), printer(context.clone()));
    engine.register_fn("now", move || {
        allowance.has_looked_out.set(true);
        clock.now().as_secs_f64()
    });
    engine.register_fn("param", move |name: &str, default: Dynamic| -> Outcome<Dynamic> {
        param(&params, name, default)
            .map_err(|problem| EvalAltResult::ErrorTerminated(Dynamic::from(problem), Position::NONE).into())
    });
    engine.on_print(print.clone()).on_debug(move |text, _, _| print(text));
    crate::sorting::register(&mut engine);
    engine
}

/// Lets every function read some constants, and ends a call that has used its allowance at the next variable.
pub fn resolve_variables(engine: &mut Engine, constants: Map, allowance: Rc<Allowance>) {
    #[allow(deprecated, reason = "Rhai marks it as volatile in this way")]
    engine.on_var(move |name, place, context| match &*allowance.excess.borrow() {
        Some((text, _)) => Err(text.into()),
        None if place > 0 || context.scope().contains(name) => Ok(None),
        None => Ok(constants.get(name).cloned()),
    });
}

/// A whole or a decimal number.
pub fn number(value: &Dynamic) -> Option<f64> {
    value.as_float().ok().or(value.as_int().ok().map(|number| number as f64))
}

/// A script's random draws.
struct Dice(RefCell<Stream>, Rc<Allowance>);

impl Dice {
    fn stream(&self) -> RefMut<'_, Stream> {
        self.1.has_looked_out.set(true);
        self.0.borrow_mut()
    }
}

fn add_chance(engine: &mut Engine, context: &Context, allowance: Rc<Allowance>) {
    let dice = Rc::new(Dice(RefCell::new(context.stream()), allowance));
    let (for_units, for_numbers) = (dice.clone(), dice.clone());
    engine.register_fn("random", move || for_units.stream().unit());
    engine.register_fn("random", move |bound: INT| -> Outcome<INT> {
        match bound {
            1.. => Ok(for_numbers.stream().below(bound as usize) as INT),
            _ => Err(format!("random({bound}) has no number to choose from").into()),
        }
    });
    FuncRegistration::new("shuffle").with_purity(false).register_into_engine(engine, move |list: &mut Array| {
        (1..list.len()).rev().for_each(|last| list.swap(last, dice.stream().below(last + 1)));
    });
}

/// Writes to standard error, since standard output may hold the results.
fn printer(context: Context) -> impl Fn(&str) + Clone {
    let count = Rc::new(Cell::new(0u32));
    move |text| {
        let text = match count.replace(count.get().saturating_add(1)) {
            ..MOST_PRINTS => text,
            MOST_PRINTS => "(the rest is left out)",
            _ => return,
        };
        let harmless =
            |c: char| if c.is_control() && !matches!(c, '\n' | '\t') { char::REPLACEMENT_CHARACTER } else { c };
        let text: String = text.chars().take(MOST_CHARACTERS_PRINTED).map(harmless).collect();
        _ = writeln!(std::io::stderr().lock(), "[{} s] {}: {text}", context.now().as_secs_f64(), context.name());
    }
}

/// The stated value, as the type of the default.
fn param(context: &Context, name: &str, default: Dynamic) -> Result<Dynamic, Problem> {
    let Some(stated) = context.param(name) else { return Ok(default) };
    let refuse = |expected: &str| {
        Err(context.bad_param(name, format!("expected {expected}, not {stated}\nthe script's default is {default:?}")))
    };
    match stated {
        Literal::Integer(number) if default.is_int() => Ok((*number).into()),
        _ if default.is_int() || default.is_float() => match context.number(name, 0.0) {
            Ok(number) if default.is_float() => Ok(number.into()),
            Ok(number) if number.fract() == 0.0 => Ok((number as INT).into()),
            _ => refuse(if default.is_int() { "a whole number" } else { "a number or a quantity" }),
        },
        _ if default.is_unit() || value(stated).type_name() == default.type_name() => Ok(value(stated)),
        _ if default.is_bool() => refuse("true or false"),
        _ if default.is_array() => refuse("a list"),
        _ if default.is_map() => refuse("a table"),
        _ => refuse("a text in quotes"),
    }
}

fn value(literal: &Literal) -> Dynamic {
    match literal {
        Literal::Text(text) => text.clone().into(),
        Literal::Integer(number) => (*number).into(),
        Literal::Float(number) => (*number).into(),
        Literal::Boolean(truth) => (*truth).into(),
        Literal::List(items) => Dynamic::from_array(items.iter().map(value).collect()),
        Literal::Table(table) => {
            Dynamic::from_map(table.iter().map(|(key, item)| (key.as_str().into(), value(item))).collect::<Map>())
        }
    }
}
