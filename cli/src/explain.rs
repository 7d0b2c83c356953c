//! `cirrosim explain`.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Subcommand};
use experiments::explain::{explain, how_to_go_on, nothing_found, observe};
use models::language::{Quantity, Span};
use models::{Log, Pick, Watch};
use reports::Output;
use results::{FORMAT, Journal, count_of};

use crate::Input;
use crate::console::{Failure, columns, command_line, has_color, print};
use crate::run::advance_with_progress;

const MOST_ENTRIES: i64 = 5_000_000;

#[derive(Subcommand)]
pub enum Question {
    /// Show one request step by step, as a waterfall
    Request {
        #[command(flatten)]
        input: Input,
        /// slowest; a typical one at a percentile, such as p99 or p50; failed; unfinished; or a name from the log,
        /// such as users-120
        #[arg(default_value = "slowest", value_parser = which_request)]
        which: Which,
        /// Choose only among the requests of this traffic
        #[arg(long, value_name = "NAME")]
        about: Option<String>,
        #[command(flatten)]
        period: Period,
        #[command(flatten)]
        answer: Answer,
    },
    /// Say why a VM went where it did, or nowhere
    Vm(Story),
    /// Say why a pod went where it did, or nowhere
    Pod(Story),
    /// Say what happened to a job
    Job(Story),
    /// Say why autoscalers acted, or held back
    Scaling(Story),
    /// Work out the lines of the bill
    Bill {
        #[command(flatten)]
        input: Input,
        /// A table, an item, a kind of cost, a site or a project, such as vms.web or network [default: all]
        name: Option<String>,
        /// The most lines to show
        #[arg(long, value_name = "N", default_value = "10", value_parser = clap::value_parser!(u32).range(1..=10_000))]
        limit: u32,
        #[command(flatten)]
        answer: Answer,
    },
    /// Print what happened, a line for each event
    Log {
        #[command(flatten)]
        input: Input,
        #[command(flatten)]
        filter: Filter,
        /// Only what went wrong
        #[arg(long)]
        problems: bool,
        /// Add the reasons for placements and for scaling
        #[arg(long)]
        why: bool,
        /// The most events to show
        #[arg(long, value_name = "N", default_value = "1000", value_parser = clap::value_parser!(u32).range(1..=MOST_ENTRIES))]
        limit: u32,
        /// Print the events as JSON
        #[arg(long)]
        json: bool,
    },
    /// Write a trace to open at https://ui.perfetto.dev, beside the run's report
    Trace {
        #[command(flatten)]
        input: Input,
        #[command(flatten)]
        filter: Filter,
        /// The most requests to draw. They are taken evenly from the whole time
        #[arg(long, value_name = "N", default_value = "2000", value_parser = clap::value_parser!(u32).range(1..=200_000))]
        requests: u32,
        /// The most other events to draw
        #[arg(long, value_name = "N", default_value = "200000", value_parser = clap::value_parser!(u32).range(1..=MOST_ENTRIES))]
        limit: u32,
        /// The folder to write to [default: NAME-trace]
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
    },
}

#[derive(Args)]
pub struct Story {
    #[command(flatten)]
    input: Input,
    /// One thing, such as web-3; a table, such as web; or a machine, for what was on it [default: all]
    name: Option<String>,
    #[command(flatten)]
    period: Period,
    /// The most events to show
    #[arg(long, value_name = "N", default_value = "20", value_parser = clap::value_parser!(u32).range(1..=10_000))]
    limit: u32,
    #[command(flatten)]
    answer: Answer,
}

#[derive(Args)]
pub struct Period {
    /// Begin at this time into the run, such as 90s or 2h
    #[arg(long, value_name = "TIME", value_parser = time)]
    from: Option<Span>,
    /// End at this time into the run
    #[arg(long, value_name = "TIME", value_parser = time)]
    until: Option<Span>,
}

#[derive(Args)]
pub struct Filter {
    /// The kinds of event, with commas between [default: all]
    #[arg(long, value_name = "KINDS", value_delimiter = ',', value_parser = logs())]
    only: Vec<Log>,
    /// Things, tables or machines, with commas between, such as web-3, vms.web or node-0
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    about: Vec<String>,
    #[command(flatten)]
    period: Period,
}

#[derive(Args)]
pub struct Answer {
    /// Also write the answer to this folder, as a page with its charts and tables
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print the answer as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone)]
pub enum Which {
    Picked(Pick),
    Named(String),
}

fn which_request(text: &str) -> Result<Which, String> {
    let percentile = text.strip_prefix('p').filter(|digits| digits.starts_with(|c: char| c.is_ascii_digit()));
    let share = percentile.and_then(|digits| match digits.parse::<f64>().ok()? {
        percent @ ..=100.0 => Some(percent / 100.0),
        // As in the metric p999.
        _ => format!("0.{digits}").parse().ok().filter(|_| digits.starts_with("99")),
    });
    Ok(Which::Picked(match (text, share) {
        ("slowest", _) | (_, Some(1.0)) => Pick::Slowest,
        ("failed", _) => Pick::Failed,
        ("unfinished", _) => Pick::Unfinished,
        (_, Some(share)) => Pick::Quantile(share),
        _ if text.rsplit_once('-').is_some_and(|(_, number)| number.parse::<u64>().is_ok()) => {
            return Ok(Which::Named(text.to_owned()));
        }
        _ => {
            return Err("write slowest, failed, unfinished, a percentile such as p99, or a name such as users-120; \
                to name some traffic, use --about"
                .to_owned());
        }
    }))
}

fn time(text: &str) -> Result<Span, String> {
    Span::parse(text).map_err(|_| "write a time with its unit, such as 90s or 2h".to_owned())
}

fn logs() -> impl TypedValueParser<Value = Log> {
    let named = |name: String| Log::EVENTS.into_iter().find(|log| log.name() == name).expect("it is one of them");
    PossibleValuesParser::new(Log::EVENTS.map(Log::name)).map(named)
}

impl Period {
    fn watch(&self) -> Watch {
        let all = Watch::default();
        Watch { from: self.from.map_or(all.from, Span::time), until: self.until.map_or(all.until, Span::time), ..all }
    }
}

impl Filter {
    fn watch(self, limit: u32) -> Watch {
        let logs = if self.only.is_empty() { Log::EVENTS.to_vec() } else { self.only };
        Watch { logs, about: self.about, most: limit as usize, ..self.period.watch() }
    }
}

pub fn run(question: Question) -> Result<(), Failure> {
    let with_reasons = |log: Log, name: Option<String>, limit: u32, rest: Watch| Watch {
        logs: vec![log],
        about: name.into_iter().collect(),
        most: limit as usize,
        with_reasons: true,
        ..rest
    };
    let tell = |log: Log, Story { input, name, period, limit, answer }: Story| {
        give(&input, with_reasons(log, name, limit, period.watch()), &answer)
    };
    match question {
        Question::Request { input, which, about, period, answer } => {
            let (pick, about) = match which {
                Which::Picked(pick) => (pick, about),
                Which::Named(name) => (Pick::Sample(1), Some(name)),
            };
            give(&input, Watch { pick: Some(pick), about: about.into_iter().collect(), ..period.watch() }, &answer)
        }
        Question::Vm(story) => tell(Log::Vms, story),
        Question::Pod(story) => tell(Log::Pods, story),
        Question::Job(story) => tell(Log::Jobs, story),
        Question::Scaling(story) => tell(Log::Scaling, story),
        Question::Bill { input, name, limit, answer } => {
            give(&input, with_reasons(Log::Bill, name, limit, Watch::default()), &answer)
        }
        Question::Log { input, filter, problems, why, limit, json } => {
            log(&input, &Watch { only_problems: problems, with_reasons: why, ..filter.watch(limit) }, json)
        }
        Question::Trace { input, filter, requests, limit, out } => {
            let mut watch = filter.watch(limit);
            watch.pick = watch.logs.contains(&Log::Requests).then_some(Pick::Sample(requests as usize));
            watch.logs.retain(|log| *log != Log::Requests);
            trace(&input, &watch, out)
        }
    }
}

fn load(input: &Input) -> Result<scenarios::Loaded, Failure> {
    if input.changes.replications.is_some() {
        return Err(Failure::Other(
            "an explanation is of one run; choose which with --seed, not --replications".into(),
        ));
    }
    Ok(input.load()?)
}

fn as_json(journal: &Journal, problems: &[results::Entry]) -> String {
    let Journal { entries, cut, requests, field, .. } = journal;
    reports::json(&serde_json::json!({
        "format": FORMAT, "entries": entries, "cut": cut, "problems": problems, "request": requests.first(), "field": field,
    }))
}

fn give(input: &Input, watch: Watch, answer: &Answer) -> Result<(), Failure> {
    let (loaded, output) = (load(input)?, answer.out.as_deref().map(Output::new).transpose()?);
    let mut explanation = explain(&loaded, watch, advance_with_progress)?;
    let words: Vec<String> = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    explanation.results.command = Some(command_line(["cirrosim"].into_iter().chain(words.iter().map(String::as_str))));
    let json = as_json(&explanation.journal, &explanation.problems);
    let report = output.map(|output| output.finish_document(&explanation.document(true), &json)).transpose()?;
    if answer.json {
        return print(&json);
    }
    let text = reports::explanation(&explanation.document(false), columns(), has_color(&std::io::stdout()));
    print(&text)?;
    report.map_or(Ok(()), |path| print(&format!("\nReport: {}\n", path.display())))
}

fn log(input: &Input, watch: &Watch, json: bool) -> Result<(), Failure> {
    let (results, journal) = observe(&load(input)?.without_plots(), watch, advance_with_progress)?;
    if json {
        return print(&as_json(&journal, &[]));
    }
    if journal.entries.is_empty() {
        let text = nothing_found(watch, &journal);
        // With a name, the likeliest cause is that it is misspelled.
        return if watch.about.is_empty() || watch.only_problems {
            print(&format!("Nothing to show: {text}.\n"))
        } else {
            Err(Failure::Other(text))
        };
    }
    let text = reports::event_log(&journal.entries, results.notation(), columns(), has_color(&std::io::stdout()));
    print(&text)?;
    how_to_go_on(&journal, results.notation()).map_or(Ok(()), |more| print(&format!("\n{more}\n")))
}

fn trace(input: &Input, watch: &Watch, out: Option<PathBuf>) -> Result<(), Failure> {
    const FILE: &str = "trace.json";
    let loaded = load(input)?;
    let folder =
        out.unwrap_or_else(|| format!("{}-trace", input.file.file_stem().unwrap_or_default().display()).into());
    let mut output = Output::new(&folder)?;
    let (mut results, journal) = observe(&loaded, watch, advance_with_progress)?;
    if !watch.about.is_empty() && journal.entries.len() + journal.earlier.len() + journal.requests.len() == 0 {
        return Err(Failure::Other(nothing_found(watch, &journal)));
    }
    let period = [watch.from, watch.until].map(|time| time.as_secs_f64());
    output.add_file(FILE, reports::perfetto(&results, &journal, period).as_bytes())?;
    (results.command, results.settings) = (Some(input.command("run", results.seed)), loaded.settings());
    output.finish(&results)?;
    let [events, requests] = [(journal.entries.len(), "event"), (journal.requests.len(), "request")]
        .map(|(count, noun)| count_of(count as u64, noun));
    let more = how_to_go_on(&journal, results.notation()).map(|more| more + "\n").unwrap_or_default();
    print(&format!(
        "Trace: {}, with {events} and {requests}.\n{more}Open it at https://ui.perfetto.dev, with \"Open trace file\".\n",
        folder.join(FILE).display()
    ))
}
