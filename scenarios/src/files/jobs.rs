//! Jobs from CSV and from the Standard Workload Format.

use std::io::{BufRead, BufReader, Read};

use models::Problem;
use models::inputs::{JobRow, JobTrace};
use models::jobs::{Gpus, priority};
use models::language::{Span, Work};
use sim_core::{Duration, Time};

use super::Location;
use super::columns::Column;
use super::known::Known;
use super::ordered::Rows;
use super::table::Table;
use super::times::{Stamp, Times};

const TIME_HEADINGS: &[&str] =
    &["time", "submit", "submitted", "submit_time", "arrival", "arrival_time", "timestamp", "date"];
const CORE_HEADINGS: &[&str] = &["cores", "cpus", "vcpus", "pes", "processors"];
const GPU_HEADINGS: &[&str] = &["gpus", "gpu"];
/// In a trace with dates, a longer one is a date that was mistaken for a deadline.
const LATEST_DEADLINE: Duration = Duration::from_nanos(3 * 365 * Duration::DAY.as_nanos());

const NO_JOBS: &str = "this trace has no jobs";

pub struct Csv {
    table: Table,
    time: Option<(usize, Times)>,
    length: Column<Work>,
    cores: Option<usize>,
    /// `None` if the file has none of these columns.
    extras: Option<Extras>,
    /// The positions of all of the above.
    read: Vec<usize>,
}

/// The columns in which a blank cell means the default.
struct Extras {
    gpus: Option<usize>,
    priority: Option<usize>,
    estimate: Option<Column<Work>>,
    deadline: Option<Column<Span>>,
    due: Option<(usize, Times)>,
    user: Option<usize>,
    /// The number of each user so far.
    users: Known<u32>,
}

impl Csv {
    pub fn open(location: Location, settings: &JobTrace) -> Result<Csv, Problem> {
        let table = Table::open(location, settings.decimal)?;
        let length = Column::needed(&table, "a trace of jobs", &["length"], Some(Work::MI))?;
        let estimate = Column::find(&table, &["estimate"], length.unit)?;
        let deadline = Column::find(&table, &["deadline"], Column::SECONDS)?;
        let mut read = vec![length.position];
        read.extend(estimate.iter().map(|it| it.position).chain(deadline.iter().map(|it| it.position)));
        let mut find = |names: &[&str]| table.column(names).inspect(|column| read.push(*column));
        let times = |column| table.times(column, settings.date_format.as_deref()).map(|times| (column, times));
        let (cores, time) = (find(CORE_HEADINGS), find(TIME_HEADINGS).map(times).transpose()?);
        let extras = Extras {
            gpus: find(GPU_HEADINGS),
            priority: find(&["priority"]),
            estimate,
            deadline,
            due: find(&["due"]).map(times).transpose()?,
            user: find(&["user"]),
            users: Known::default(),
        };
        if extras.deadline.is_some() && extras.due.is_some() {
            return Err(table.problem("the columns `deadline` and `due` do not go together\nremove one of them"));
        }
        // Jobs without times all come at once, unless some other column could be the times.
        let is_unread = |column: &usize| !read.contains(column) && !table.sample(*column).is_empty();
        if time.is_none() && (0..table.headings.len()).any(|column| is_unread(&column)) {
            return Err(table.missing("a trace of jobs", "time"));
        }
        if table.is_empty() {
            return Err(table.problem(NO_JOBS));
        }
        let has_extras = read.len() > 1 + usize::from(cores.is_some()) + usize::from(time.is_some());
        Ok(Csv { table, time, length, cores, extras: has_extras.then_some(extras), read })
    }
}

impl Extras {
    #[inline(never)]
    fn read(&mut self, table: &Table, submitted: Stamp, row: &mut JobRow) -> Result<(), Problem> {
        let filled = |column: Option<usize>| column.filter(|column| table.is_filled(*column));
        // Both checks refuse NaN, and so text.
        let number = |column| table.number(column).map(|number| number.unwrap_or(f64::NAN));
        if let Some(column) = filled(self.gpus) {
            row.gpus = Gpus::new(number(column)?).map_err(|text| table.problem(text))?;
        }
        if let Some(column) = filled(self.priority) {
            row.priority = priority(number(column)?).map_err(|text| table.problem(text))?;
        }
        if let Some(column) = &self.estimate {
            row.estimate = column.amount(table)?.map_or(row.length, |nanos| Work(nanos.abs()));
        }
        if let Some(column) = &self.deadline {
            let help = "a `deadline` counts from the job's submission; for dates and times, head the column `due`";
            let nanos = column.amount(table).map_err(|problem| Problem { help: Some(help.to_owned()), ..problem })?;
            if nanos.is_some_and(|nanos| submitted.is_date() && nanos > LATEST_DEADLINE.as_nanos_f64()) {
                return Err(table.problem(format!("this deadline looks like a Unix time\n{help}")));
            }
            row.deadline = nanos.map_or(Duration::MAX, Duration::from_nanos_f64);
        }
        if let Some((column, times)) = self.due.as_ref().filter(|(column, _)| filled(Some(*column)).is_some()) {
            let due = table.time(*column, times)?;
            if due.is_date() != submitted.is_date() {
                return Err(table.problem("`due` and the time of submission must both be dates, or neither"));
            } else if due < submitted {
                return Err(table.problem("this job is due before it is submitted\nfor a time that counts from submission, head the column `deadline`"));
            }
            row.deadline = due.since(submitted);
        }
        if let Some(column) = filled(self.user) {
            row.user = 1 + self.users.number(table.bytes(column).trim_ascii());
        }
        Ok(())
    }
}

impl Rows for Csv {
    type Row = JobRow;

    #[inline(always)]
    fn next_row(&mut self) -> Result<Option<(Stamp, JobRow)>, Problem> {
        if !self.table.next_row()? {
            return Ok(None);
        }
        let table = &self.table;
        let stamp = match &self.time {
            Some((column, times)) => table.time(*column, times)?,
            None => Stamp::after(Duration::ZERO),
        };
        let length = self.length.amount(table)?.ok_or_else(|| table.problem("this job has no length"))?;
        let cores = match self.cores {
            Some(column) => table.number(column)?.unwrap_or(0.0),
            None => 1.0,
        };
        let mut row = job(Work(length), cores).map_err(|text| table.problem(text))?;
        if let Some(extras) = &mut self.extras {
            extras.read(table, stamp, &mut row)?;
        }
        Ok(Some((stamp, row)))
    }

    #[inline]
    fn place(row: JobRow, at: Time, position: u64) -> JobRow {
        JobRow { at, number: position, ..row }
    }

    fn unread_columns(&self) -> Vec<String> {
        self.table.headings_besides(&self.read)
    }
}

#[inline]
fn job(length: Work, cores: f64) -> Result<JobRow, &'static str> {
    if length.0 > Span::LONGEST.as_nanos_f64() {
        return Err("this job is longer than 100 years");
    }
    if cores < 1.0 || f64::from(cores as u32) != cores {
        return Err("a job needs a whole number of cores, at least 1");
    }
    // "-0" is a zero too.
    Ok(JobRow::new(Work(length.0.abs()), cores as u32))
}

/// Why a job of a log cannot be replayed. A log has -1 for what it does not know.
const GAPS: [&str; 3] = ["they have no submit time", "they have no run time", "they have no number of processors"];
const SWF_FIELDS: usize = 18;
const LONGEST_LINE: usize = 1 << 16;

pub struct Swf {
    location: Location,
    text: BufReader<Box<dyn Read>>,
    line: Vec<u8>,
    lines_read: u64,
    /// Whether the last line ended in a CR, which an LF may follow.
    after_return: bool,
    has_jobs: bool,
    skipped: [u64; GAPS.len()],
}

impl Swf {
    pub fn open(location: Location) -> Result<Swf, Problem> {
        Ok(Swf {
            text: BufReader::new(location.open()?),
            location,
            line: Vec::new(),
            lines_read: 0,
            after_return: false,
            has_jobs: false,
            skipped: [0; GAPS.len()],
        })
    }

    fn problem(&self, text: impl AsRef<str>) -> Problem {
        self.location.problem_at(self.lines_read, &String::from_utf8_lossy(&self.line), text)
    }

    /// Moves to the next line, and says whether there is one. A line ends in an LF, a CR or both.
    fn next_line(&mut self) -> Result<bool, Problem> {
        self.line.clear();
        self.lines_read += 1;
        while self.line.len() <= LONGEST_LINE {
            let bytes = self.text.fill_buf().map_err(|error| self.location.unreadable(&error))?;
            if bytes.is_empty() {
                return Ok(!self.line.is_empty());
            }
            let start = usize::from(std::mem::take(&mut self.after_return) && bytes[0] == b'\n');
            let end = (start..bytes.len()).find(|position| matches!(bytes[*position], b'\n' | b'\r'));
            self.line.extend(&bytes[start..end.unwrap_or(bytes.len())]);
            self.after_return = end.is_some_and(|end| bytes[end] == b'\r');
            let used = end.map_or(bytes.len(), |end| end + 1);
            self.text.consume(used);
            if end.is_some() {
                return Ok(true);
            }
        }
        Err(self.problem("this line is longer than 64 KiB"))
    }

    /// The first fields of the present line: number, submit time, wait, run time, processors, CPU time, memory,
    /// requested processors, time and memory, status and user.
    fn fields(&self) -> Result<[f64; 12], Problem> {
        let (mut fields, mut count) = ([0.0; 12], 0);
        for word in self.line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()) {
            if let Some(field) = fields.get_mut(count) {
                let number = fast_float2::parse(word).ok().filter(|number: &f64| number.is_finite());
                *field = number
                    .ok_or_else(|| self.problem(format!("`{}` is not a number", String::from_utf8_lossy(word))))?;
            }
            count += 1;
        }
        if count < SWF_FIELDS {
            return Err(self.problem(format!(
                "a job in the Standard Workload Format has {SWF_FIELDS} fields, and this line has {count}"
            )));
        }
        Ok(fields)
    }
}

impl Rows for Swf {
    type Row = JobRow;

    fn next_row(&mut self) -> Result<Option<(Stamp, JobRow)>, Problem> {
        while self.next_line()? {
            if matches!(self.line.trim_ascii_start(), [] | [b';', ..]) {
                continue;
            }
            self.has_jobs = true;
            let [number, submit, _, run_time, allocated, _, _, requested, requested_time, _, _, user] =
                self.fields()?;
            let cores = if allocated > 0.0 { allocated } else { requested };
            if let Some(gap) =
                [submit < 0.0, run_time < 0.0, cores <= 0.0].into_iter().position(|is_missing| is_missing)
            {
                self.skipped[gap] += 1;
                continue;
            }
            let row = job(Work(run_time * 1e9), cores).map_err(|text| self.problem(text))?;
            let estimate = if requested_time > 0.0 { Work(requested_time * 1e9) } else { row.length };
            let row = JobRow { number: number as u64, estimate, user: (user + 1.0) as u32, ..row };
            return Ok(Some((Stamp::after(Duration::from_secs_f64(submit)), row)));
        }
        if self.has_jobs { Ok(None) } else { Err(self.location.problem(NO_JOBS)) }
    }

    fn place(row: JobRow, at: Time, _: u64) -> JobRow {
        JobRow { at, ..row }
    }

    fn skipped(&self) -> Vec<(&'static str, u64)> {
        GAPS.into_iter().zip(self.skipped).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The rows of a file with this text, or what is wrong with it.
    fn read<R: Rows<Row = JobRow>>(
        text: &str,
        open: fn(Location) -> Result<R, Problem>,
    ) -> Result<Vec<JobRow>, Problem> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        let mut rows = open(Location { key: models::Key::top("trace"), path: file.path().to_owned() })?;
        std::iter::from_fn(|| rows.next_row().transpose()).map(|row| row.map(|(_, row)| row)).collect()
    }

    fn csv(text: &str) -> Result<Vec<JobRow>, Problem> {
        read(text, |location| Csv::open(location, &JobTrace::default()))
    }

    #[test]
    fn optional_columns_are_read_and_may_be_blank() {
        let text = "time,Length (min),estimate,GPUs,priority,deadline (h),user\n0,2,3,0.5,7,1.5,ann\n1,1,,,,,\n2,1,9s,2,0,90s,bo\n3,1,,,,,ann";
        let rows = csv(text).unwrap();
        let (gpus, deadline) = (Gpus::new(0.5).unwrap(), Duration::MINUTE * 90);
        assert_eq!(
            rows[0],
            JobRow { estimate: Work(180e9), gpus, priority: 7, deadline, user: 1, ..JobRow::new(Work(120e9), 1) }
        );
        assert_eq!(rows[1], JobRow::new(Work(60e9), 1));
        assert_eq!(
            (rows[2].estimate, rows[2].deadline, rows[2].user, rows[3].user),
            (Work(9e9), Duration::SECOND * 90, 2, 1)
        );
    }

    #[test]
    fn due_is_on_the_clock_of_the_submissions() {
        for text in ["time,length,due\n100,1,160", "time,length,due\n2027-03-05 23:59:30,1,2027-03-06 00:00:30"] {
            assert_eq!(csv(text).unwrap()[0].deadline, Duration::MINUTE);
        }
    }

    #[test]
    fn what_could_be_misread_is_refused() {
        for (text, expected) in [
            ("time,length,due\n100,1,60", "due before it is submitted"),
            ("time,length,due\n100,1,2027-03-06 00:00:30", "must both be dates"),
            ("time,length,deadline\n1800000000,1,1800000060", "looks like a Unix time"),
            ("time,length,deadline,due\n0,1,2,3", "do not go together"),
            ("time,length,priority\n0,1,high", "a priority is a whole number"),
            ("time,length,gpus\n0,1,1.5", "whole number of GPUs"),
            ("time,length\n46461.41,1\n46461.42,1", "count of days"),
            ("start,length\n5,1", "needs a column headed `time`"),
            ("time,length\n", NO_JOBS),
        ] {
            let message = csv(text).unwrap_err().message;
            assert!(message.contains(expected), "{message}");
        }
        assert!(csv("time (s),length\n46461.41,1").is_ok());
    }

    #[test]
    fn a_log_gives_estimates_and_users_whatever_its_line_ends() {
        let lines = [
            "; A log",
            "4 0 -1 10 2 -1 -1 -1 60 -1 1 3 -1 -1 -1 -1 -1 -1",
            "9 5 -1 7 -1 -1 -1 8 -1 -1 1 -1 -1 -1 -1 -1 -1 -1",
        ];
        let first = JobRow { number: 4, estimate: Work(60e9), user: 4, ..JobRow::new(Work(10e9), 2) };
        for end in ["\n", "\r\n", "\r"] {
            assert_eq!(
                read(&lines.join(end), Swf::open).unwrap(),
                [first, JobRow { number: 9, ..JobRow::new(Work(7e9), 8) }]
            );
            let problem = read(&[lines[0], lines[1], "", "1 2 3"].join(end), Swf::open).unwrap_err();
            assert_eq!(problem.excerpt.unwrap().line, 4);
        }
        assert_eq!(read(lines[0], Swf::open).unwrap_err().message, NO_JOBS);
    }
}
