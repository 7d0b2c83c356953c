//! Policies that are not built in: the traits to implement, and the read-only views that they decide on.
//!
//! | Setting | Trait | Sees |
//! |---|---|---|
//! | `placement` | [`Placer`] | [`Search`], [`Standing`], [`Guest`] |
//! | `consolidation.policy` | [`Migrator`] | [`Standing`], [`Guest`] |
//! | `assign` | [`Assigner`] or [`BatchAssigner`] | [`JobRow`], [`Fleet`], [`Worker`] |
//! | `scheduler` | [`Ranker`] | [`Claim`] |
//! | `balancer` | [`Balancer`] | [`Member`] |
//! | `route` | [`Router`] | [`Destination`] |
//! | `autoscale.policy` | [`Sizer`] | [`PoolView`] |
//!
//! An illegal choice stops the run with an error.

mod context;
mod guards;
mod settings;

use std::rc::Rc;

pub use context::Context;
use context::{Line, Post};
use guards::{Guarded, GuardedBatch};
use indexmap::IndexSet;
use settings::is_among;
pub use settings::{Choice, Mention, OwnPolicy};
use sim_core::{Seed, Time};

pub use crate::compute::VmId;
pub use crate::compute::consolidation::Migrator;
pub use crate::compute::placement::{Guest, Placer, Request, Search, Standing};
pub use crate::inputs::JobRow;
use crate::jobs::assign;
pub use crate::jobs::assign::{Assigner, BatchAssigner, Fleet, Worker};
pub use crate::jobs::schedule::{Claim, Ranker};
use crate::language::nearest;
use crate::model::Model;
use crate::monitor::Report;
pub use crate::network::PlaceId;
pub use crate::scaling::policies::{Policy as Sizer, View as PoolView};
pub use crate::services::balancers::{Balancer, Interest, Member};
pub use crate::services::routers::{Destination, Router};
use crate::setup::Setup;
use crate::{Key, Problem, World};

/// What a policy decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The host of a VM.
    Placement,
    /// Which VMs move, and where.
    Migration,
    /// The VM of a job.
    Assignment,
    /// The order of waiting jobs.
    Scheduling,
    /// The replica of a request.
    Balancing,
    /// The site of a request.
    Routing,
    /// The size of a pool.
    Scaling,
}

/// A policy of any kind.
#[allow(missing_docs, reason = "each holds the trait of its name")]
pub enum Policy {
    Placer(Box<dyn Placer>),
    Migrator(Box<dyn Migrator>),
    Assigner(Box<dyn Assigner>),
    BatchAssigner(Box<dyn BatchAssigner>),
    Ranker(Box<dyn Ranker>),
    Balancer(Box<dyn Balancer>),
    Router(Box<dyn Router>),
    Sizer(Box<dyn Sizer>),
}

impl Policy {
    fn role(&self) -> Role {
        match self {
            Policy::Placer(_) => Role::Placement,
            Policy::Migrator(_) => Role::Migration,
            Policy::Assigner(_) | Policy::BatchAssigner(_) => Role::Assignment,
            Policy::Ranker(_) => Role::Scheduling,
            Policy::Balancer(_) => Role::Balancing,
            Policy::Router(_) => Role::Routing,
            Policy::Sizer(_) => Role::Scaling,
        }
    }
}

/// Makes a policy for each zone, set of jobs, queue, balancer, call or pool that needs one, and once more on trial.
pub type Maker = Rc<dyn Fn(&Context) -> Result<Policy, Problem>>;

/// A script that has been read.
pub struct Script<'a> {
    /// The setting that names it.
    pub key: &'a Key,
    /// Its path, as that has it.
    pub file: &'a str,
    /// What it says.
    pub text: String,
    /// The most steps of one call, if that is stated.
    pub max_steps: Option<u64>,
}

/// Where the policies come from that are not built in.
pub trait Library {
    /// Those that were written in Rust, by name.
    fn registered(&self) -> Vec<(&str, Maker)> {
        Vec::new()
    }

    /// The policy in a script.
    fn compile(&self, script: Script, _context: &Context) -> Result<Maker, Problem> {
        Err(Problem::new(script.key, "scripts cannot be run here"))
    }
}

/// No policies.
impl Library for () {}

#[derive(Default)]
pub(crate) struct Policies {
    /// Only if the scenario uses one of its own.
    line: Option<Rc<Line>>,
}

#[derive(Clone, Copy)]
pub(crate) enum Event {}

impl Policies {
    /// Tells them the time, and says whether the run may go on.
    #[inline]
    pub fn allow(&self, now: Time) -> bool {
        self.line.as_ref().is_none_or(|line| {
            line.now.set(now);
            line.fault.get().is_none()
        })
    }
}

impl Model for Policies {
    type Event = Event;

    fn build(_: &mut World, setup: &mut Setup) {
        let (scenario, registered) = (setup.scenario, setup.library.registered());
        let names: IndexSet<&str> =
            scenario.policy.keys().map(String::as_str).chain(registered.iter().map(|(name, _)| *name)).collect();
        // The built-in one would run in its place, without a word.
        for name in names.into_iter().filter(|name| is_built_in(name)) {
            let text = format!("`{name}` is the name of a built-in policy\ngive yours another, such as `my-{name}`");
            setup.refuse(&Key::of("policy", name), text);
        }
        for (name, settings) in &scenario.policy {
            let key = Key::of("policy", name);
            if settings.script.is_none() && !registered.iter().any(|(own, _)| *own == name.as_str()) {
                setup.refuse(&key, format!("this policy has no `script`\nadd one, such as script = \"{name}.rhai\""));
            }
            if settings.max_steps == Some(0) {
                setup.refuse(&key.at("max_steps"), "this must be at least 1");
            }
        }
    }

    fn handle(_: &mut World, event: Event) {
        match event {}
    }

    fn close(world: &mut World) {
        if let Some(problem) = world.policies.line.as_ref().and_then(|line| line.fault.get()) {
            world.run.fail(problem.clone());
        }
    }

    fn report(_: &World, _: &mut Report) {}
}

/// A user's policy, which has been tried and can be made.
#[derive(Clone)]
pub(crate) struct Own {
    post: Rc<Post>,
    maker: Maker,
    seed: Seed,
}

impl<BuiltIn> Choice<BuiltIn> {
    /// The user's policy that the setting at `key` names, unless it is built in or its mistake has been reported.
    pub(crate) fn own(&self, world: &mut World, setup: &mut Setup, key: &Key, role: Role) -> Option<Own> {
        let Choice::Own(mention) = self else { return None };
        let own = Own::new(world, setup, key, mention, role).map_err(|problems| setup.problems.extend(problems));
        own.ok()
    }
}

impl Own {
    fn new(world: &mut World, setup: &Setup, key: &Key, mention: &Mention, role: Role) -> Result<Own, Vec<Problem>> {
        let name = &mention.name;
        let table = setup.scenario.policy.get(name);
        let places = world.network.places().filter(|_| role == Role::Routing).map(|(_, place)| place.name.clone());
        let post = Rc::new(Post {
            line: world.policies.line.get_or_insert_default().clone(),
            key: key.clone(),
            name: name.clone(),
            role,
            settings: table.cloned().unwrap_or_default(),
            asked_for: Default::default(),
            definition: Default::default(),
            places: places.collect(),
        });
        let seed = world.run.seed();
        let context = Context { post: post.clone(), stream: seed.stream(&key.to_string()) };
        let compile = |key: &Key, file: &str| {
            let script = Script { key, file, text: setup.inputs.text(key, file)?, max_steps: post.settings.max_steps };
            setup.library.compile(script, &context)
        };
        let registered = setup.library.registered().into_iter().find(|(own, _)| *own == name.as_str());
        let maker = match (&post.settings.script, registered) {
            (Some(file), _) => compile(&Key::of("policy", name).at("script"), file),
            (None, Some((_, maker))) => Ok(maker),
            // The table's mistake has been reported.
            _ if table.is_some() => return Err(Vec::new()),
            _ if name.to_lowercase().ends_with(".rhai") => compile(key, name),
            _ => Err(unknown(setup, key, mention)),
        };
        let maker = maker.map_err(|problem| vec![problem])?;
        let made_for = maker(&context).map_err(|problem| vec![problem])?.role();
        let mut problems = context.unused_params();
        if made_for != role {
            let text = format!("a policy for {made_for:?} cannot be used for {role:?}").to_lowercase();
            problems.push(Problem::new(key, text));
        }
        if problems.is_empty() { Ok(Own { post, maker, seed }) } else { Err(problems) }
    }

    /// `instance` tells its random draws from those of the setting's other instances.
    pub fn context(&self, instance: &str) -> Context {
        Context { post: self.post.clone(), stream: self.seed.stream(&format!("{}.{instance}", self.post.key)) }
    }

    /// An instance, with its choices checked where the models would not; or `None` once the run has been stopped.
    fn make<T>(&self, instance: &str, unwrap: impl FnOnce(Policy, Context) -> Option<T>) -> Option<T> {
        let context = self.context(instance);
        let policy = (self.maker)(&context).map_err(|problem| context.fail(problem.message)).ok()?;
        let made = unwrap(policy, context.clone());
        if made.is_none() {
            context.fail("it was made as another kind of policy than before");
        }
        made
    }

    pub fn placer(&self, zone: usize) -> Option<Box<dyn Placer>> {
        self.make(&zone.to_string(), |policy, context| match policy {
            Policy::Placer(placer) => Some(Box::new(Guarded(placer, context)) as Box<dyn Placer>),
            _ => None,
        })
    }

    pub fn migrator(&self, zone: usize) -> Option<(Box<dyn Migrator>, Context)> {
        self.make(&zone.to_string(), |policy, context| match policy {
            Policy::Migrator(migrator) => Some((migrator, context)),
            _ => None,
        })
    }

    pub fn assigner(&self) -> Option<assign::Policy> {
        self.make("", |policy, context| match policy {
            Policy::Assigner(own) => Some(assign::Policy::Single(Box::new(Guarded(own, context)))),
            Policy::BatchAssigner(own) => {
                Some(assign::Policy::Batch(Box::new(GuardedBatch::new(Guarded(own, context)))))
            }
            _ => None,
        })
    }

    pub fn ranker(&self, queue: &str) -> Option<(Box<dyn Ranker>, Context)> {
        self.make(queue, |policy, context| match policy {
            Policy::Ranker(ranker) => Some((ranker, context)),
            _ => None,
        })
    }

    pub fn balancer(&self, rotation: &str) -> Option<Box<dyn Balancer>> {
        self.make(rotation, |policy, context| match policy {
            Policy::Balancer(balancer) => Some(Box::new(Guarded(balancer, context)) as Box<dyn Balancer>),
            _ => None,
        })
    }

    pub fn router(&self, call: &str) -> Option<Box<dyn Router>> {
        self.make(call, |policy, context| match policy {
            Policy::Router(router) => Some(Box::new(Guarded(router, context)) as Box<dyn Router>),
            _ => None,
        })
    }

    pub fn sizer(&self) -> Option<Box<dyn Sizer>> {
        self.make("", |policy, _| if let Policy::Sizer(sizer) = policy { Some(sizer) } else { None })
    }
}

fn is_built_in(name: &str) -> bool {
    let kinds = [
        is_among::<crate::compute::Placement>,
        is_among::<crate::compute::ConsolidationPolicy>,
        is_among::<crate::jobs::AssignPolicy>,
        is_among::<crate::jobs::SchedulerPolicy>,
        is_among::<crate::services::Balancing>,
        is_among::<crate::network::Routing>,
        is_among::<crate::scaling::ScalingPolicy>,
    ];
    kinds.iter().any(|has| has(name))
}

fn unknown(setup: &Setup, key: &Key, Mention { name, built_in }: &Mention) -> Problem {
    let registered = setup.library.registered().into_iter().map(|(name, _)| name);
    let own = setup.scenario.policy.keys().map(String::as_str).chain(registered);
    let known: IndexSet<&str> = built_in.iter().copied().chain(own).collect();
    let all = results::list_of(known.iter().map(|name| format!("`{name}`")), "and");
    let near = nearest(name, known.iter().copied()).map(|near| format!("did you mean `{near}`?"));
    let help = near.unwrap_or(format!("the choices are {all}, or a script whose name ends in .rhai"));
    Problem::new(key, format!("`{name}` is not one of the choices\n{help}"))
}
