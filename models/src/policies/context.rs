//! What a user's policy can ask of the run.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use indexmap::IndexSet;
use results::{Notation, Unit};
use sim_core::{Id, Stream, Time};

use super::{OwnPolicy, Role};
use crate::language::suggestion;
use crate::network::PlaceId;
use crate::questions::Literal;
use crate::{Excerpt, Key, Problem};

/// A policy's parameters, its random draws, the simulated time, and a way to stop the run. A policy may keep a clone.
#[derive(Clone)]
pub struct Context {
    pub(super) post: Rc<Post>,
    pub(super) stream: Stream,
}

/// A policy, at one of the settings that name it.
pub(super) struct Post {
    pub line: Rc<Line>,
    pub key: Key,
    pub name: String,
    pub role: Role,
    pub settings: OwnPolicy,
    pub asked_for: RefCell<IndexSet<String>>,
    pub definition: OnceCell<Excerpt>,
    /// Their names, for a router.
    pub places: Vec<String>,
}

/// What passes between a world and its users' policies. They are called from deep in the models, and passing this
/// along instead would slow the built-in ones.
#[derive(Default)]
pub(super) struct Line {
    pub now: Cell<Time>,
    pub fault: OnceCell<Problem>,
}

impl Context {
    /// What the policy is to decide.
    pub fn role(&self) -> Role {
        self.post.role
    }

    /// What the scenario calls it.
    pub fn name(&self) -> &str {
        &self.post.name
    }

    /// The simulated time.
    pub fn now(&self) -> Time {
        self.post.line.now.get()
    }

    /// The start of its own random draws, which the run's seed fixes. Take it once, and keep it.
    pub fn stream(&self) -> Stream {
        self.stream.clone()
    }

    /// One of the `params` of its table. Those that it has not asked for by the time it is made are mistakes.
    pub fn param(&self, name: &str) -> Option<&Literal> {
        self.post.asked_for.borrow_mut().insert(name.to_owned());
        self.post.settings.params.get(name)
    }

    /// A parameter that is a number, or a quantity in base units.
    pub fn number(&self, name: &str, default: f64) -> Result<f64, Problem> {
        let Some(stated) = self.param(name) else { return Ok(default) };
        let number = stated.measure().map(|(number, _)| number).or_else(|| stated.plain().parse().ok());
        number.filter(|number| number.is_finite()).ok_or_else(|| {
            self.bad_param(name, format!("expected a number or a quantity, not {stated}\nthe default is {default}"))
        })
    }

    /// A mistake in a parameter. `text` is as for [`Problem::new`].
    pub fn bad_param(&self, name: &str, text: impl AsRef<str>) -> Problem {
        Problem::new(&Key::of("policy", self.name()).at("params").at(name), text)
    }

    /// The name of a place, for a router.
    pub fn place_name(&self, place: PlaceId) -> &str {
        self.post.places.get(place.index()).map_or("", String::as_str)
    }

    /// Stops the run after the present event. `text` is as for [`Problem::new`]. The policy may be asked for more
    /// decisions until then, which do not matter.
    pub fn fail(&self, text: impl AsRef<str>) {
        self.fail_at(self.post.definition.get().cloned(), text);
    }

    /// As [`fail`](Self::fail), for a line of a script.
    pub fn fail_at(&self, line: Option<Excerpt>, text: impl AsRef<str>) {
        self.post.line.fault.get_or_init(|| {
            let at = Notation::PLAIN.value(Unit::Seconds, self.now().as_secs_f64());
            let text = format!("the policy `{}` failed at {at}: {}", self.name(), text.as_ref());
            Problem { excerpt: line.map(Box::new), ..Problem::new(&self.post.key, text) }
        });
    }

    /// Whether some policy has stopped the run.
    pub fn has_failed(&self) -> bool {
        self.post.line.fault.get().is_some()
    }

    /// Names the line of a script that is to answer for its choices.
    pub fn defined_at(&self, line: Excerpt) {
        self.post.definition.get_or_init(|| line);
    }

    /// A slip in the name of a parameter would otherwise change nothing, without a word.
    pub(super) fn unused_params(&self) -> Vec<Problem> {
        let asked_for = self.post.asked_for.borrow();
        let unused = self.post.settings.params.keys().filter(|name| !asked_for.contains(*name));
        let problem = |name: &String| {
            let help = suggestion(name, asked_for.iter().map(String::as_str));
            let help = help.unwrap_or(format!("a script asks at its top: const X = param(\"{name}\", DEFAULT);"));
            self.bad_param(name, format!("the policy does not ask for `{name}`\n{help}"))
        };
        unused.map(problem).collect()
    }
}
