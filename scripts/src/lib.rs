//! Policies written in Rhai. Each implements the trait that the built-in policies of its kind do, by copying the view
//! that it is given into read-only records and calling a function of the script.

mod engine;
mod jobs;
mod machines;
mod program;
mod records;
mod services;
mod sorting;
mod source;

use std::path::PathBuf;
use std::rc::Rc;

use models::Problem;
use models::policies::{Context, Maker, Policy, Role, Script};
use program::{Function, Instance, Program};

/// A function that makes a script a policy, and the policy that it makes.
type Entry = (Function, fn(Instance) -> Policy);

fn entries(role: Role) -> Vec<Entry> {
    match role {
        Role::Placement => vec![
            (Function::quick("place", &["vm", "hosts"]), machines::placer),
            (Function { has_state: false, ..Function::quick("score", &["vm", "host"]) }, machines::scorer),
        ],
        Role::Migration => vec![(Function::searching("migrate", &["hosts"]), machines::migrator)],
        Role::Assignment => vec![
            (Function::quick("assign", &["job", "vms"]), jobs::assigner),
            (Function::searching("assign_batch", &["jobs", "vms"]), jobs::batch_assigner),
        ],
        Role::Scheduling => vec![
            (Function::quick("rank", &["job"]), jobs::ranker),
            (Function::quick("rank", &["job", "waited"]), jobs::ranker),
        ],
        Role::Balancing => vec![(Function::quick("balance", &["request", "replicas"]), services::balancer)],
        Role::Routing => vec![(Function::quick("route", &["request", "sites"]), services::router)],
        Role::Scaling => vec![(Function::quick("scale", &["pool"]), services::sizer)],
    }
}

/// Compiles a script and runs its top, or finds its first mistake. Messages call it `path`.
pub fn compile(script: Script, path: PathBuf, context: &Context) -> Result<Maker, Problem> {
    let program = Rc::new(Program::new(script, path, context)?);
    let entries = entries(context.role());
    let defined: Vec<Entry> = entries.iter().copied().filter(|(function, _)| program.has(*function)).collect();
    let (function, make) = match defined[..] {
        [entry] => entry,
        // `score` is a likely name for a helper of `place`.
        [entry, _] if context.role() == Role::Placement => entry,
        [] => return Err(program.lacks(entries.iter().map(|(function, _)| *function).collect())),
        [(first, _), (second, _), ..] => {
            let text = format!("the script has both `{first}` and `{second}`\nremove or rename one of them");
            return Err(program.source.problem(program.source.definition(second.name), text));
        }
    };
    for helper in [program::INIT].into_iter().chain((context.role() == Role::Routing).then_some(services::OBSERVE)) {
        if program.has_named(helper.name) && !program.has(helper) {
            return Err(program.lacks(vec![helper]));
        }
    }
    program.source.definition(function.name).into_iter().for_each(|line| context.defined_at(line));
    Ok(Rc::new(move |_: &Context| Ok(make(Instance::new(program.clone(), function)))))
}
