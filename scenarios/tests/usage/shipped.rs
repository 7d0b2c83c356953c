//! The scenarios that come with the program and its manual.

use std::fs;
use std::path::{Path, PathBuf};

use scenarios::examples::EXAMPLES;

use crate::Project;

fn files_in(folder: &str, extension: &str) -> Vec<PathBuf> {
    let entries = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder).read_dir().unwrap();
    let paths = entries.map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|own| own == extension)).collect()
}

#[test]
fn every_example_is_built_in_and_runs_with_its_own_files() {
    assert_eq!(files_in("examples", "toml").len(), EXAMPLES.len());
    for example in EXAMPLES.iter() {
        let (name, text) = example.files[0];
        let results = Project::new(example.files).run(name, &[]);
        assert_eq!(results.title, example.title());
        assert!(!results.summary.is_empty(), "{name} has no answer");
        assert!(
            results.objectives_held() || text.contains("misses"),
            "{name} does not say that it misses an objective"
        );
    }
}

/// A block that begins with a title is a whole scenario. It may use the examples' files.
#[test]
fn every_scenario_in_the_manual_is_sound() {
    let mut checked = 0;
    for page in files_in("../docs", "md").into_iter().chain(files_in("..", "md")) {
        let text = fs::read_to_string(&page).unwrap().replace("\r\n", "\n");
        let blocks = text.split("```toml\n").skip(1).filter_map(|rest| rest.split("```").next());
        for block in blocks.filter(|block| block.starts_with("title =")) {
            let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/manual.toml");
            let outcome = scenarios::from_text(path, block, &[""; 0]).and_then(|loaded| loaded.check());
            assert!(outcome.is_ok(), "in {}: {:?}", page.display(), outcome.err());
            checked += 1;
        }
    }
    assert!(checked > 0);
}
