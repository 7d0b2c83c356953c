//! Labs: exercises that check themselves. The page `docs/labs.md` describes their folders.

mod changes;
mod check;
mod handout;
mod numbers;
mod settings;
#[cfg(test)]
mod tests;
mod verify;

use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use changes::Freedom;
pub use check::{Item, Outcome, State};
use include_dir::{Dir, include_dir};
use models::language::{Quantity, Share, suggestion};
use numbers::{Numbers, replace_formulas};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use settings::{Question, Settings};
use tempfile::TempDir;

use crate::examples::text_files;
use crate::layers::{Fence, Source, read_text};
use crate::{Diagnostic, Diagnostics, files};

static BUILT_IN: Dir = include_dir!("$CARGO_MANIFEST_DIR/labs");

/// The parts of a lab's folder.
const SETTINGS: &str = "lab.toml";
const HANDOUT: &str = "handout.md";
const START: &str = "start/";
const SOLUTION: &str = "solution/";

/// The scenario in a student's folder.
pub const SCENARIO: &str = "scenario.toml";
const ANSWERS: &str = "answers.toml";
const ENROLLMENT: &str = "student.toml";
/// Where a student's folder keeps a lab that is not built in, without its solution.
const OWN_LAB: &str = ".lab";

/// The paths and contents of some files.
pub type Files = Vec<(String, Vec<u8>)>;

/// A lab as its author wrote it.
pub struct Lab {
    /// What commands call it.
    pub name: String,
    /// Where messages say that its files are.
    folder: String,
    is_built_in: bool,
    files: Files,
}

/// A lab with the numbers of one student.
pub struct Assignment<'a> {
    lab: &'a Lab,
    student: String,
    numbers: Numbers,
    settings: Settings,
    freedoms: Vec<Freedom>,
}

/// Which lab a folder was started for, and for whom.
#[derive(Deserialize, Serialize)]
pub struct Enrollment {
    lab: String,
    /// The student's id, which is empty if none was given.
    pub student: String,
}

impl Enrollment {
    /// That of a folder which `lab start` wrote.
    pub fn of(folder: &Path) -> Result<Enrollment, Diagnostics> {
        let path = fence(&[folder])?.admit(folder, ENROLLMENT).map_err(Diagnostic::new)?;
        if !path.exists() {
            let help = "go to the folder that `cirrosim lab start` made, or name it";
            return Err(Diagnostic::new(format!("there is no `{ENROLLMENT}` in `{}`\n{help}", folder.display())).into());
        }
        parse(path.display().to_string(), read_text(&path).map_err(Diagnostic::new)?)
    }

    /// The lab of the folder that this is from. It is the student's word, so marking does not use it.
    pub fn lab(&self, folder: &Path) -> Result<Lab, Diagnostics> {
        let own = folder.join(OWN_LAB);
        if own.is_dir() { Ok(Lab { name: self.lab.clone(), ..Lab::read(&own)? }) } else { Lab::named(&self.lab) }
    }
}

/// A student's id as it counts: neither case nor the spaces around it matter.
pub fn plain_id(student: &str) -> String {
    student.trim().to_lowercase()
}

impl Lab {
    /// The labs that come with the program, in the order of a course.
    pub fn built_in() -> Vec<Lab> {
        let mut folders: Vec<&Dir> = BUILT_IN.dirs().collect();
        folders.sort_by_key(|folder| folder.path());
        let lab = |dir: &'static Dir| {
            let folder = dir.path().to_string_lossy().into_owned();
            let files = text_files(dir).into_iter().map(|(path, text)| (path[folder.len() + 1..].into(), text.into()));
            let name = folder.trim_start_matches(|c: char| c.is_ascii_digit() || c == '-').to_owned();
            Lab { name, files: files.collect(), folder, is_built_in: true }
        };
        folders.into_iter().map(lab).collect()
    }

    /// The lab in a folder, or else the built-in one with this name or number.
    pub fn find(name: &str) -> Result<Lab, Diagnostics> {
        let folder = Path::new(name);
        if folder.join(SETTINGS).exists() {
            Lab::read(folder)
        } else if folder.components().count() > 1 {
            Err(Diagnostic::new(format!("there is no `{SETTINGS}` in `{name}`\nname the folder of a lab")).into())
        } else {
            Lab::named(name.trim_end_matches(std::path::is_separator))
        }
    }

    fn named(name: &str) -> Result<Lab, Diagnostics> {
        let labs = Lab::built_in();
        let help = suggestion(name, labs.iter().map(|lab| lab.name.as_str())).unwrap_or_default();
        let found = (1..).zip(labs).find(|(number, lab)| lab.name == name || name.parse::<u32>() == Ok(*number));
        found
            .map(|(_, lab)| lab)
            .ok_or_else(|| Diagnostic::new(format!("there is no lab called `{name}`\n{help}")).into())
    }

    fn read(folder: &Path) -> Result<Lab, Diagnostics> {
        fn add(files: &mut Files, folder: &Path, name: String) -> io::Result<()> {
            let path = folder.join(&name);
            if !path.is_dir() {
                files.push((name, fs::read(path)?));
                return Ok(());
            }
            for entry in path.read_dir()? {
                let inner = entry?.file_name().to_string_lossy().into_owned();
                if !inner.starts_with('.') {
                    add(files, folder, format!("{}/{inner}", name.trim_end_matches('/')))?;
                }
            }
            Ok(())
        }
        let mut files = Files::new();
        for part in [SETTINGS, HANDOUT, START, SOLUTION].into_iter().filter(|part| folder.join(part).exists()) {
            add(&mut files, folder, part.to_owned()).map_err(|error| unreadable(&folder.join(part), &error))?;
        }
        files.sort();
        let real = folder.canonicalize().map_err(|error| unreadable(folder, &error))?;
        let name = real.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Lab { name, folder: folder.display().to_string(), is_built_in: false, files })
    }

    /// The lab with the numbers that a student's id gives.
    pub fn assign(&self, student: &str) -> Result<Assignment<'_>, Diagnostics> {
        let student = plain_id(student);
        let written = self.text(SETTINGS)?;
        let mistake = |text: String| self.mistake(SETTINGS, text);
        // The file is TOML only once its formulas are gone, and it holds the numbers that they need.
        let blanked = replace_formulas(&written, |_| Ok("0".to_owned())).map_err(mistake)?;
        let stated: Settings = parse(self.path(SETTINGS), blanked)?;
        let numbers = Numbers::draw(&stated.numbers, &student).map_err(mistake)?;
        let settings: Settings = parse(self.path(SETTINGS), numbers.fill(&written).map_err(mistake)?)?;
        if settings.steps.is_empty() && settings.answers.is_empty() {
            return Err(mistake("this lab checks nothing\nadd a [[step]] or an [answers.NAME]".to_owned()));
        }
        settings.answers.values().try_for_each(|question| tolerance(question).map(drop)).map_err(mistake)?;
        for name in settings.may_edit.iter().map(String::as_str).chain([SCENARIO]) {
            self.contents(&format!("{START}{name}"))?;
        }
        if settings.may_edit.iter().any(|name| name == SCENARIO) {
            return Err(mistake(format!("`may_edit` cannot name `{SCENARIO}`\nlist its settings in `may_change`")));
        }
        let freedoms = Freedom::all(&settings.may_change).map_err(mistake)?;
        Ok(Assignment { lab: self, student, numbers, settings, freedoms })
    }

    fn contents(&self, name: &str) -> Result<&[u8], Diagnostics> {
        let file = self.files.iter().find(|(own, _)| own == name);
        file.map(|(_, bytes)| &bytes[..]).ok_or_else(|| self.mistake(name, format!("the lab has no `{name}`")))
    }

    fn text(&self, name: &str) -> Result<String, Diagnostics> {
        let bytes = files::decoded(io::Cursor::new(self.contents(name)?.to_vec()));
        io::read_to_string(bytes).map_err(|_| self.mistake(name, "this is not UTF-8 text\nsave it as UTF-8".into()))
    }

    fn path(&self, name: &str) -> String {
        Path::new(&self.folder).join(name).display().to_string()
    }

    /// A mistake of the lab's author.
    fn mistake(&self, file: &str, text: String) -> Diagnostics {
        let mut mistake = Diagnostic::new(text);
        mistake.file = Some(self.path(file));
        mistake.into()
    }
}

impl Assignment<'_> {
    /// Its heading.
    pub fn title(&self) -> &str {
        &self.settings.title
    }

    /// What it sets out to answer.
    pub fn question(&self) -> &str {
        &self.settings.question
    }

    /// From the gentlest to the plainest.
    pub fn hints(&self) -> &[String] {
        &self.settings.hints
    }

    /// What each mark is for: the steps, and then the answers.
    pub fn labels(&self) -> Vec<String> {
        let steps = (1..=self.settings.steps.len()).map(|number| format!("Step {number}"));
        steps.chain(self.settings.answers.keys().map(|name| format!("Answer {name}"))).collect()
    }

    /// The most points that can be had.
    pub fn points(&self) -> u32 {
        let steps = self.settings.steps.iter().map(|step| step.points);
        steps.chain(self.settings.answers.values().map(|question| question.points)).map(u32::from).sum()
    }

    /// The files in one of the lab's folders, with the student's numbers in those that are text.
    fn filled(&self, folder: &str) -> Result<Files, Diagnostics> {
        let files = self.lab.files.iter().filter_map(|(path, bytes)| Some((path, path.strip_prefix(folder)?, bytes)));
        let fill = |(path, name, bytes): (&String, &str, &Vec<u8>)| {
            let filled = str::from_utf8(bytes).ok().map(|text| self.numbers.fill(text)).transpose();
            let filled = filled.map_err(|text| self.lab.mistake(path, text))?;
            Ok((name.to_owned(), filled.map_or_else(|| bytes.clone(), String::into_bytes)))
        };
        files.map(fill).collect()
    }
}

fn tolerance(question: &Question) -> Result<f64, String> {
    Ok(Share::parse(&question.within)?.0)
}

fn parse<T: DeserializeOwned>(name: String, text: String) -> Result<T, Diagnostics> {
    let source = Source { name, folder: Default::default(), text, is_override: false };
    toml::from_str(&source.text)
        .map_err(|error| Diagnostic::new(error.message()).at(&source, &error.span().unwrap_or(0..0)).into())
}

fn fence(folders: &[&Path]) -> Result<Arc<Fence>, Diagnostics> {
    Fence::around(folders).map(Arc::new).map_err(|error| unreadable(folders[0], &error))
}

fn unreadable(path: &Path, error: &io::Error) -> Diagnostics {
    Diagnostic::new(files::unreadable(path, error)).into()
}

/// A temporary folder that holds some files. Of two with one name, it holds the later.
fn unpack(files: &Files) -> Result<TempDir, Diagnostics> {
    let unpack = || {
        let folder = TempDir::new()?;
        for (name, contents) in files {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap_or(folder.path()))?;
            fs::write(path, contents)?;
        }
        Ok(folder)
    };
    unpack()
        .map_err(|error: io::Error| Diagnostic::new(format!("a temporary folder cannot be written: {error}")).into())
}

/// What the path of each file in a temporary folder begins with. It means nothing to a reader.
fn prefix_of(folder: &TempDir) -> String {
    format!("{}{}", folder.path().display(), std::path::MAIN_SEPARATOR)
}
