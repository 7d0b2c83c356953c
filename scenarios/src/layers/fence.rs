//! Keeping a scenario that is not trusted to the files in some folders.

use std::io;
use std::path::{Component, Path, PathBuf, absolute};
use std::sync::{Mutex, PoisonError};

/// The folders that a scenario may read.
pub struct Fence {
    /// As they were named, and as they are once links have been followed.
    named: Vec<PathBuf>,
    real: Vec<PathBuf>,
    refusal: Mutex<Option<String>>,
}

impl Fence {
    pub fn around(folders: &[&Path]) -> io::Result<Fence> {
        Ok(Fence {
            named: folders.iter().map(|folder| plain(folder)).collect::<io::Result<_>>()?,
            real: folders.iter().map(|folder| folder.canonicalize()).collect::<io::Result<_>>()?,
            refusal: Mutex::default(),
        })
    }

    /// The path `name` in `folder`, unless it leads outside. It is refused whether or not anything is there.
    pub fn admit(&self, folder: &Path, name: &str) -> Result<PathBuf, String> {
        let path = folder.join(name);
        let is_named_inside = plain(&path).is_ok_and(|plain| self.named.iter().any(|own| plain.starts_with(own)));
        // Whoever is given a folder reads the files in it.
        let entries = || path.read_dir().into_iter().flatten().flatten();
        if is_named_inside && self.holds(&path) && entries().all(|entry| self.holds(&entry.path())) {
            return Ok(path);
        }
        let text = format!("`{name}` leads outside your folder\ncopy what you need into the folder, and use no links");
        *self.refusal.lock().unwrap_or_else(PoisonError::into_inner) = Some(text.clone());
        Err(text)
    }

    /// Why a path has been refused since this was last asked, if one has.
    pub fn take_refusal(&self) -> Option<String> {
        self.refusal.lock().unwrap_or_else(PoisonError::into_inner).take()
    }

    /// Whether as much of a path as exists is really inside.
    fn holds(&self, path: &Path) -> bool {
        let Ok(path) = absolute(path) else { return false };
        let existing = path.ancestors().find(|part| part.symlink_metadata().is_ok());
        let real = existing.and_then(|part| part.canonicalize().ok());
        real.is_some_and(|real| self.real.iter().any(|own| real.starts_with(own)))
    }
}

/// A path from the root, with no `.` or `..`, found without looking at the disk.
fn plain(path: &Path) -> io::Result<PathBuf> {
    let mut plain = PathBuf::new();
    for part in absolute(path)?.components() {
        match part {
            Component::ParentDir => _ = plain.pop(),
            part => plain.push(part),
        }
    }
    Ok(plain)
}
