//! The language and the readers, as people use them.

mod layers;
mod loads;
mod mistakes;
mod series;
mod shipped;

use std::fs;

use results::Results;
use scenarios::{Diagnostic, Diagnostics, Loaded};
use tempfile::TempDir;

/// A sound scenario of 15 lines: 100 requests of 10 ms, on VMs that cost $0.02 in all.
const BASE: &str = r#"duration = "10s"
[cloud.public]
[vms.web]
at = "public"
count = 2
cores = 1
memory = "1GiB"
price = "$0.001/s"
[service.api]
on = "web"
cpu = "10ms"
[traffic.users]
to = "api"
rate = "10/s"
arrivals = "even"
"#;

/// Some files in a folder of their own.
struct Project(TempDir);

impl Project {
    fn new(files: &[(&str, impl AsRef<[u8]>)]) -> Project {
        let project = Project(TempDir::new().unwrap());
        files.iter().for_each(|(name, contents)| project.write(name, contents));
        project
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    fn load(&self, name: &str, overrides: &[&str]) -> Result<Loaded, Diagnostics> {
        scenarios::load(&self.0.path().join(name), overrides)
    }

    #[track_caller]
    fn run(&self, name: &str, overrides: &[&str]) -> Results {
        self.load(name, overrides).unwrap().run().unwrap()
    }

    #[track_caller]
    fn mistakes(&self, name: &str, overrides: &[&str]) -> Vec<Diagnostic> {
        self.load(name, overrides).and_then(|loaded| loaded.check()).err().expect("it was accepted").0
    }
}

/// Checks that there are just these mistakes, each at its line and with these words in its message or its help.
#[track_caller]
fn assert_mistakes(found: Vec<Diagnostic>, expected: &[(usize, &str)]) {
    let fits = |(mistake, (line, words)): (&Diagnostic, &(usize, &str))| {
        let text = format!("{}; {}", mistake.message, mistake.help.as_deref().unwrap_or_default());
        mistake.line == Some(*line) && mistake.file.is_some() && mistake.excerpt.is_some() && text.contains(words)
    };
    let all_fit = found.len() == expected.len() && found.iter().zip(expected).all(fits);
    assert!(all_fit, "expected {expected:?}, found {:?}", Diagnostics(found));
}
