//! `batch_task.csv` of Alibaba's 2018 cluster trace. Its rows are in no order, so they are sorted twice: into jobs,
//! and those by time.

use std::collections::HashMap;

use models::Problem;
use models::inputs::{GraphRow, TaskRow, Trace, WorkflowTrace};
use models::language::Work;
use sim_core::{Duration, Time};

use crate::files::Location;
use crate::files::columns::length;
use crate::files::ordered::{Tally, unsortable};
use crate::files::packed::Packed;
use crate::files::sorter::{Sorted, Sorter};
use crate::files::table::Table;

const HEADINGS: [&str; 6] = ["task_name", "instance_num", "job_name", "start_time", "end_time", "plan_cpu"];
/// Where those are in the published file, which has no headings.
const POSITIONS: [usize; 6] = [0, 1, 2, 5, 6, 7];
/// The trace cuts names off at this length.
const LONGEST_NAME: usize = 50;
const MOST_INSTANCES: f64 = 1e7;

/// A row of the file.
struct Task {
    job: String,
    name: String,
    /// `None` if it never started.
    start: Option<Duration>,
    run_time: Duration,
    count: u32,
    cores: f64,
}

impl Packed for Task {
    type Shelf = ();

    fn pack(self, (): &mut (), words: &mut Vec<u64>) {
        words.extend([self.start.map_or(u64::MAX, Duration::as_nanos), self.run_time.as_nanos(), self.cores.to_bits()]);
        words.extend([u64::from(self.count), (self.job.len() as u64) << 32 | self.name.len() as u64]);
        let text = self.job + self.name.as_str();
        let word = |chunk: &[u8]| chunk.iter().rev().fold(0, |word, byte| word << 8 | u64::from(*byte));
        words.extend(text.as_bytes().chunks(8).map(word));
    }

    fn unpack((): &(), words: &[u64]) -> Task {
        let (&[start, run_time, cores, count, lengths], text) = words.split_first_chunk().expect("it was packed");
        let mut bytes = text.iter().flat_map(|word| word.to_le_bytes());
        let mut text =
            |length: u32| String::from_utf8(bytes.by_ref().take(length as usize).collect()).unwrap_or_default();
        Task {
            job: text((lengths >> 32) as u32),
            name: text(lengths as u32),
            start: (start != u64::MAX).then(|| Duration::from_nanos(start)),
            run_time: Duration::from_nanos(run_time),
            count: count as u32,
            cores: f64::from_bits(cores),
        }
    }
}

pub struct Jobs {
    location: Location,
    /// By the start of their job, and those of one job together.
    tasks: Sorted<Task>,
    upcoming: Option<(i128, Task)>,
    /// The start of the first job.
    origin: i128,
    assumed: Tally,
    unstarted: u64,
}

pub fn read(location: Location, settings: &WorkflowTrace) -> Result<Jobs, Problem> {
    let (mut table, mut assumed) = (Table::open(location.clone(), settings.decimal)?, Tally::default());
    let columns = match () {
        _ if table.is_empty() => return Err(table.problem("this trace has no tasks")),
        _ if !table.headings.is_empty() => {
            HEADINGS.iter().map(|name| table.needed("Alibaba's list of tasks", &[name])).collect::<Result<_, _>>()?
        }
        _ if table.width() > POSITIONS[5] => POSITIONS.to_vec(),
        _ => return Err(location.problem("this has too few columns\nexpected the nine of Alibaba's `batch_task.csv`")),
    };
    assumed.add("Each instance of a task takes as long as the whole task did, on the reference core, and no memory.");
    let failed = |error: std::io::Error| unsortable(&location.key, &error);
    let mut by_job = Sorter::default();
    while table.next_row()? {
        let task = task(&table, &columns, &mut assumed)?;
        by_job.push(rank_of(&task.job), task).map_err(failed)?;
    }
    let (mut by_job, mut by_time, mut unstarted) = (by_job.finish().map_err(failed)?, Sorter::default(), 0);
    let mut alike: Vec<Task> = Vec::new();
    while let Some((rank, task)) = by_job.pop().map_err(failed)? {
        alike.push(task);
        if by_job.next_rank() == Some(rank) {
            continue;
        }
        while let Some(job) = alike.first().map(|task| task.job.clone()) {
            let start = alike.iter().filter(|task| task.job == job).filter_map(|task| task.start).min();
            for task in alike.extract_if(.., |task| task.job == job) {
                match start {
                    Some(start) => by_time.push(start.as_nanos().into(), task).map_err(failed)?,
                    None => unstarted += 1,
                }
            }
        }
    }
    let mut tasks = by_time.finish().map_err(failed)?;
    let upcoming = tasks.pop().map_err(failed)?;
    let (origin, _) = upcoming.as_ref().ok_or_else(|| location.problem("no task of this trace ever starts"))?;
    Ok(Jobs { origin: *origin, location, tasks, upcoming, assumed, unstarted })
}

/// The same for all rows of a job, and in order for names such as `j_9` and `j_10`.
fn rank_of(job: &str) -> i128 {
    job.bytes().fold(0u64, |rank, byte| rank.wrapping_mul(31).wrapping_add(byte.into())).into()
}

fn task(table: &Table, columns: &[usize], assumed: &mut Tally) -> Result<Task, Problem> {
    let [name, job] = [0, 2].map(|which| table.text(columns[which]));
    if name.is_empty() || job.is_empty() {
        return Err(table.problem(format!("this row has no `{}`", HEADINGS[if job.is_empty() { 2 } else { 0 }])));
    }
    // The trace has a blank or 0 for what it does not know.
    let known = |which: usize| match table.cell(columns[which]) {
        "" => Ok(None),
        _ => table.sure_number(columns[which]).map(|number| Some(number).filter(|number| *number > 0.0)),
    };
    let (count, start, end, percent) = (known(1)?, known(3)?, known(4)?, known(5)?);
    if count.is_some_and(|count| count.fract() > 0.0 || count > MOST_INSTANCES) {
        return Err(table.problem(format!("`instance_num` must be a whole number, up to {MOST_INSTANCES}")));
    }
    let seconds = start.zip(end).map(|(start, end)| end - start).filter(|seconds| *seconds >= 0.0);
    for (is_missing, text) in [
        (count.is_none(), "A task that has no `instance_num` has one instance."),
        (percent.is_none(), "A task that has no `plan_cpu` needs one core."),
        (seconds.is_none(), "A task that the trace does not see to its end takes no time."),
    ] {
        is_missing.then(|| assumed.add(text));
    }
    Ok(Task {
        job,
        name,
        start: start.map(|start| length(table, start * 1e9)).transpose()?,
        run_time: length(table, seconds.unwrap_or(0.0) * 1e9)?,
        count: count.unwrap_or(1.0) as u32,
        cores: percent.map_or(1.0, |percent| percent / 100.0),
    })
}

/// A task's own number, and those of the tasks that it waits for: `J4_2_3` is 4, and waits for 2 and 3.
fn numbers(name: &str) -> impl Iterator<Item = u32> {
    // The last number of a name that was cut off may have lost digits.
    let whole = name.rsplit_once('_').filter(|_| name.len() == LONGEST_NAME).map_or(name, |(whole, _)| whole);
    let parts = whole.strip_prefix(|letter: char| letter.is_ascii_alphabetic()).unwrap_or_default().split('_');
    parts.map_while(|part| part.parse().ok())
}

impl Jobs {
    fn next_job(&mut self) -> Result<Option<GraphRow>, Problem> {
        let Some((start, name)) = self.upcoming.as_ref().map(|(start, task)| (*start, task.job.clone())) else {
            return Ok(None);
        };
        let mut tasks = Vec::new();
        while let Some((_, task)) = self.upcoming.take_if(|(_, task)| task.job == name) {
            let (run_time, Task { name, count, cores, .. }) = (Work(task.run_time.as_nanos_f64()), task);
            tasks.push(TaskRow { name, count, cores, memory: 0, run_time, parents: Vec::new(), input: 0, output: 0 });
            self.upcoming = self.tasks.pop().map_err(|error| unsortable(&self.location.key, &error))?;
        }
        let own = tasks.iter().zip(0..).filter_map(|(task, position)| Some((numbers(&task.name).next()?, position)));
        let positions: HashMap<u32, u32> = own.collect();
        for TaskRow { name, parents, .. } in &mut tasks {
            for number in numbers(name).skip(1) {
                match positions.get(&number) {
                    Some(position) => parents.push((*position, 0)),
                    None => self.assumed.add("A task does not wait for one that is missing from the trace."),
                }
            }
            parents.sort_unstable();
            parents.dedup();
        }
        Ok(Some(GraphRow { at: Time::ZERO + Duration::from_nanos((start - self.origin) as u64), name, tasks }))
    }
}

impl Iterator for Jobs {
    type Item = Result<GraphRow, Problem>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_job().transpose()
    }
}

impl Trace<GraphRow> for Jobs {
    fn skipped(&self) -> Vec<(&'static str, u64)> {
        vec![("their job never starts", self.unstarted)]
    }

    fn assumptions(&self) -> Vec<&'static str> {
        self.assumed.kinds()
    }
}
