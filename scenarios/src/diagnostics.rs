//! Mistakes, as people are shown them.

use std::fmt;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use models::Problem;
use serde::Serialize;

use crate::layers::Source;

/// One mistake, with its place and its likely fix.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Diagnostic {
    /// What is wrong.
    pub message: String,
    /// The likely fix.
    pub help: Option<String>,
    /// The path of the setting, if it concerns one.
    pub key: Option<String>,
    /// The file, or `--set`.
    pub file: Option<String>,
    /// The line, from 1.
    pub line: Option<usize>,
    /// What the line holds.
    pub excerpt: Option<String>,
    /// The bytes of the excerpt that are wrong.
    #[serde(skip)]
    span: Range<usize>,
}

impl Diagnostic {
    /// `text` states the cause, and after a line break the fix, if there is one.
    pub(crate) fn new(text: impl AsRef<str>) -> Diagnostic {
        Problem::new(&models::Key::default(), text).into()
    }

    pub(crate) fn in_file(self, source: &Source) -> Diagnostic {
        Diagnostic { file: Some(source.name.clone()), ..self }
    }

    pub(crate) fn at(self, source: &Source, span: &Range<usize>) -> Diagnostic {
        let text = &source.text;
        let from = text.floor_char_boundary(span.start);
        let start = text[..from].rfind('\n').map_or(0, |end| end + 1);
        let line = text[start..].lines().next().unwrap_or_default();
        let within = |at: usize| line.floor_char_boundary(at.saturating_sub(start));
        Diagnostic {
            line: Some(text[..start].matches('\n').count() + 1),
            excerpt: Some(line.to_owned()),
            span: within(from)..within(span.end),
            ..self.in_file(source)
        }
    }

    fn group(&self) -> Group<'_> {
        let mut group = Group::with_title(Level::ERROR.primary_title(&self.message));
        match (&self.file, self.line, &self.excerpt) {
            (Some(file), Some(line), Some(excerpt)) => {
                let mark = AnnotationKind::Primary.span(self.span.clone()).label(self.key.as_deref());
                group = group.element(Snippet::source(excerpt).path(file).line_start(line).annotation(mark));
            }
            (Some(file), ..) => group = group.element(Origin::path(file)),
            _ => {}
        }
        // Unlike a title, a message is not cleaned by the renderer, and this one may quote the user.
        group.elements(self.help.iter().map(|help| Level::HELP.message(help.replace(char::is_control, " "))))
    }
}

impl From<Problem> for Diagnostic {
    fn from(problem: Problem) -> Diagnostic {
        let key = Some(clipped(problem.key.to_string())).filter(|key| !key.is_empty());
        let (message, help) = (clipped(problem.message), problem.help.map(clipped));
        let plain = Diagnostic { message, help, key, ..Diagnostic::default() };
        let Some(excerpt) = problem.excerpt else { return plain };
        let (file, line) = (Some(excerpt.file.display().to_string()), Some(excerpt.line as usize));
        Diagnostic { file, line, span: 0..excerpt.text.len(), excerpt: Some(excerpt.text), ..plain }
    }
}

/// A message may quote a value of any length.
fn clipped(text: String) -> String {
    const LONGEST: usize = 1500;
    if text.len() > LONGEST { format!("{}…", &text[..text.floor_char_boundary(LONGEST)]) } else { text }
}

/// All the mistakes that were found. There is at least one.
#[derive(Clone, PartialEq, Serialize)]
pub struct Diagnostics(pub Vec<Diagnostic>);

impl Diagnostics {
    /// The mistakes with their excerpts, for a terminal.
    pub fn render(&self, in_color: bool) -> String {
        let renderer = if in_color { Renderer::styled() } else { Renderer::plain() };
        let each: Vec<String> = self.0.iter().map(|diagnostic| renderer.render(&[diagnostic.group()])).collect();
        // The renderer replaces only the control characters of ASCII.
        each.join("\n\n").replace(|c: char| c.is_control() && !c.is_ascii(), "\u{fffd}")
    }
}

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.render(false))
    }
}

/// As people read it, because this is what `unwrap` and `main` print.
impl fmt::Debug for Diagnostics {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "\n{self}")
    }
}

impl std::error::Error for Diagnostics {}
