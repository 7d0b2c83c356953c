//! Standard output, standard error and the exit status.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use scenarios::Diagnostics;

/// Why a command does not end with status 0.
pub enum Failure {
    ObjectiveMissed,
    Mistakes(Diagnostics),
    Other(String),
}

impl From<Diagnostics> for Failure {
    fn from(mistakes: Diagnostics) -> Self {
        Failure::Mistakes(mistakes)
    }
}

impl From<reports::Error> for Failure {
    fn from(error: reports::Error) -> Self {
        Failure::Other(error.to_string())
    }
}

impl From<experiments::Error> for Failure {
    fn from(error: experiments::Error) -> Self {
        match error {
            experiments::Error::Mistakes(mistakes) => Failure::Mistakes(mistakes),
            experiments::Error::Other(text) => Failure::Other(text),
        }
    }
}

impl Failure {
    pub fn report(self) -> ExitCode {
        let text = match self {
            Failure::ObjectiveMissed => return ExitCode::from(1),
            Failure::Mistakes(mistakes) if mistakes.0.len() == 1 => mistakes.render(has_color(&io::stderr())),
            Failure::Mistakes(mistakes) => {
                format!("{}\n\n{} mistakes.", mistakes.render(has_color(&io::stderr())), mistakes.0.len())
            }
            Failure::Other(text) => {
                // It may quote a file's name or its contents.
                format!("error: {}", text.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}"))
            }
        };
        // There is nowhere left to report a failure to report.
        writeln!(io::stderr(), "{text}").ok();
        ExitCode::from(2)
    }
}

pub fn has_color(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

/// The width of the terminal, if standard output is one.
pub fn columns() -> Option<usize> {
    ::console::Term::stdout().size_checked().map(|(_, columns)| columns.into())
}

/// A reader that has seen enough, such as `head`, is no failure.
pub fn print(text: &str) -> Result<(), Failure> {
    let mut output = io::stdout().lock();
    match output.write_all(text.as_bytes()).and_then(|()| output.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::Other(format!("standard output cannot be written: {error}")))
        }
        _ => Ok(()),
    }
}

/// Words as a shell would read them back.
pub fn command_line<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    let is_plain =
        |word: &str| !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./=%".contains(c));
    let quoted = words
        .into_iter()
        .filter_map(|word| if is_plain(word) { Some(word.into()) } else { shlex::try_quote(word).ok() });
    quoted.collect::<Vec<_>>().join(" ")
}
