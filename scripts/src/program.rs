//! A compiled script, and the instances that call it.

use std::fmt;
use std::path::PathBuf;
use std::rc::Rc;

use models::Problem;
use models::policies::{Context, Script};
use rhai::{AST, CallFnOptions, Dynamic, Engine, EvalAltResult, FuncArgs, Map, Scope};

use crate::engine::{self, Allowance};
use crate::records;
use crate::source::{self, Source};

const PRELUDE: &str = include_str!("prelude.rhai");
pub const INIT: Function = Function::quick("init", &[]);

/// A function that a script may define.
#[derive(Clone, Copy)]
pub struct Function {
    pub name: &'static str,
    pub arguments: &'static [&'static str],
    pub most_steps: u64,
    /// Whether it sees `this`.
    pub has_state: bool,
}

impl Function {
    /// One that makes a single choice.
    pub const fn quick(name: &'static str, arguments: &'static [&'static str]) -> Function {
        Function { name, arguments, most_steps: 20_000_000, has_state: true }
    }

    /// One that makes a whole plan.
    pub const fn searching(name: &'static str, arguments: &'static [&'static str]) -> Function {
        Function { name, arguments, most_steps: 500_000_000, has_state: true }
    }
}

impl fmt::Display for Function {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "fn {}({})", self.name, self.arguments.join(", "))
    }
}

pub struct Program {
    pub source: Source,
    engine: Engine,
    ast: AST,
    /// The functions of the prelude that the script has not replaced.
    built_in: Vec<String>,
    context: Context,
    allowance: Rc<Allowance>,
    most_steps: Option<u64>,
}

impl Program {
    pub fn new(script: Script, path: PathBuf, context: &Context) -> Result<Program, Problem> {
        let source = Source { key: script.key.clone(), path, text: script.text };
        let allowance = Rc::<Allowance>::default();
        let mut engine = engine::new(context, allowance.clone());
        records::register(&mut engine, &source.text);
        let prelude = engine.compile(PRELUDE).expect("the prelude is sound");
        let draft = engine.compile(&source.text).map_err(|error| source.syntax_problem(error))?;
        let names = |ast: &AST| ast.iter_functions().map(|function| function.name.to_owned()).collect::<Vec<_>>();
        let (mut built_in, own) = (names(&prelude), names(&draft));
        built_in.retain(|name| !own.contains(name));

        let mut constants: Map =
            [("MiB", 1 << 20), ("GiB", 1 << 30)].map(|(name, bytes)| (name.into(), f64::from(bytes).into())).into();
        engine::resolve_variables(&mut engine, constants.clone(), allowance.clone());
        let mut top = Scope::new();
        allowance.renew(script.max_steps.unwrap_or(INIT.most_steps));
        engine.run_ast_with_scope(&mut top, &prelude.merge(&draft)).map_err(|error| {
            let (error, position) = source::innermost(*error, |name| built_in.iter().any(|own| own == name));
            let in_param =
                if let EvalAltResult::ErrorTerminated(cause, _) = &error { cause.clone().try_cast() } else { None };
            in_param.unwrap_or_else(|| source.problem(source.line(position), source::explain(&error)))
        })?;

        constants
            .extend(top.iter().filter(|(_, is_constant, _)| *is_constant).map(|(name, _, value)| (name.into(), value)));

        // Now that every name is known, a misspelled one can be found. Constants are put in where they are used, but
        // not lists and maps, or a script that wrote to one would change a copy without a word.
        let mut known = Scope::new();
        for (name, value) in &constants {
            match value.is_array() || value.is_map() {
                true => known.push(name.as_str(), ()),
                false => known.push_constant_dynamic(name.as_str(), value.clone()),
            };
        }
        engine::resolve_variables(&mut engine, constants, allowance.clone());
        engine.set_strict_variables(true);
        let ast = engine.compile_with_scope(&known, &source.text).map_err(|error| source.syntax_problem(error))?;
        let (ast, context) = (prelude.merge(&ast), context.clone());
        Ok(Program { source, engine, ast, built_in, context, allowance, most_steps: script.max_steps })
    }

    pub fn has(&self, function: Function) -> bool {
        self.ast.iter_functions().any(|own| own.name == function.name && own.params.len() == function.arguments.len())
    }

    pub fn has_named(&self, name: &str) -> bool {
        self.ast.iter_functions().any(|own| own.name == name)
    }

    /// The mistake of having none of some functions.
    pub fn lacks(&self, functions: Vec<Function>) -> Problem {
        let wanted: Vec<String> = functions.iter().map(|function| format!("`{function} {{ … }}`")).collect();
        let (wanted, near) = (wanted.join(" or "), functions.iter().find(|function| self.has_named(function.name)));
        match near {
            Some(Function { name, .. }) => self.source.problem(
                self.source.definition(name),
                format!("`{name}` has the wrong number of arguments\nwrite {wanted}"),
            ),
            None => {
                let text = format!("`{}` has no function for this setting\nadd {wanted}", self.source.path.display());
                self.source.problem(None, text)
            }
        }
    }
}

/// A script with a state of its own.
pub struct Instance {
    pub program: Rc<Program>,
    /// What makes its choices.
    pub function: Function,
    /// Its `this`, from its first call.
    state: Option<Dynamic>,
}

impl Instance {
    pub fn new(program: Rc<Program>, function: Function) -> Instance {
        Instance { program, function, state: None }
    }

    pub fn context(&self) -> &Context {
        &self.program.context
    }

    /// What the script chooses, or `None` once the run has been stopped.
    pub fn ask(&mut self, arguments: impl FuncArgs) -> Option<Dynamic> {
        self.call(self.function, arguments)
    }

    pub fn call(&mut self, function: Function, arguments: impl FuncArgs) -> Option<Dynamic> {
        if self.state.is_none() {
            self.state = Some(Dynamic::from_map(Map::new()));
            if self.program.has(INIT) {
                _ = self.call(INIT, ())?;
            }
        }
        let Program { source, engine, ast, built_in, context, allowance, most_steps } = &*self.program;
        let state = self.state.as_mut().filter(|_| !context.has_failed())?;
        allowance.renew(most_steps.unwrap_or(function.most_steps));
        let mut options = CallFnOptions::new().eval_ast(false);
        options.this_ptr = function.has_state.then_some(state);
        match engine.call_fn_with_options::<Dynamic>(options, &mut Scope::new(), ast, function.name, arguments) {
            Ok(answer) => Some(answer.flatten()),
            Err(error) => {
                let (error, position) = source::innermost(*error, |name| built_in.iter().any(|own| own == name));
                context.fail_at(
                    source.line(position).or_else(|| source.definition(function.name)),
                    source::explain(&error),
                );
                None
            }
        }
    }

    /// Whether the last call would give the same answer to the same arguments at any time.
    pub fn was_repeatable(&self) -> bool {
        !self.function.has_state && !self.program.allowance.has_looked_out.get()
    }

    /// Stops the run because of an answer that is not `wanted`.
    pub fn refuse<T>(&self, answer: &Dynamic, wanted: &str) -> Option<T> {
        let (name, answer) = (self.function.name, records::describe(answer));
        self.context().fail(format!("`{name}` returned {answer}\nit must return {wanted}"));
        None
    }

    /// The number that the script chooses.
    pub fn ask_for_number(&mut self, arguments: impl FuncArgs, is_legal: fn(f64) -> bool, wanted: &str) -> Option<f64> {
        let answer = self.ask(arguments)?;
        engine::number(&answer).filter(|number| is_legal(*number)).or_else(|| self.refuse(&answer, wanted))
    }
}
