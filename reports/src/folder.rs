//! Writing a folder whole or not at all, and harming nothing that someone else put there.
//!
//! A hidden folder inside it holds a lock, the new files while they are made, and a list of the files that cirrosim
//! wrote, with their checksums. Only a file that still matches that list is ever replaced or removed.
//!
//! To publish, a draft of the new list is written, the old files are moved aside and the new ones moved in, and the
//! draft becomes the list. While there is a draft, all of that can be undone, by this run or by the next.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Component, Path, PathBuf};

use crate::Error;

const OWN: &str = ".cirrosim";
const LIST: &str = "files.json";
const DRAFT: &str = "files.draft";

/// The checksum of each file, by its name with forward slashes.
type Manifest = BTreeMap<String, String>;

pub struct Folder {
    path: PathBuf,
    manifest: Manifest,
    /// The files that are taken away first and put in last, so that a folder which has them is whole.
    seals: &'static [&'static str],
    /// Whether to take the folder away again if nothing comes of it.
    is_new: bool,
    lock: Option<File>,
}

/// Names the path in an error.
pub fn at<T>(path: &Path, result: io::Result<T>) -> Result<T, Error> {
    result.map_err(|error| Error::Io(path.to_owned(), error))
}

impl Folder {
    /// Locks a folder, making it if need be, and checks that its `seals` could be written there.
    pub fn claim(path: &Path, seals: &'static [&'static str]) -> Result<Folder, Error> {
        let (own, is_new) = (path.join(OWN), !path.exists());
        at(path, fs::create_dir_all(&own))?;
        let lock = at(path, File::create(own.join("lock")))?;
        // Some network file systems have no locks, which is no reason to write nothing.
        if let Err(fs::TryLockError::WouldBlock) = lock.try_lock() {
            return Err(Error::Busy(path.to_owned()));
        }
        let manifest = read(&own.join(LIST));
        let folder = Folder { path: path.to_owned(), manifest, seals, is_new, lock: Some(lock) };
        // A run that was killed leaves its work here.
        at(path, folder.tidy())?;
        seals.iter().try_for_each(|name| folder.check_free(name))?;
        Ok(folder)
    }

    /// Where a file is until it is published.
    pub fn staged(&self, name: &str) -> PathBuf {
        self.own("new").join(name)
    }

    /// Where an old file is while new ones are published.
    fn set_aside(&self, name: &str) -> PathBuf {
        self.own("old").join(name)
    }

    fn own(&self, name: &str) -> PathBuf {
        self.path.join(OWN).join(name)
    }

    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<(), Error> {
        let path = self.staged(name);
        at(&self.path.join(name), make_parent(&path).and_then(|()| fs::write(&path, bytes)))
    }

    /// Puts the new files in place of the old, and returns the folder's path.
    pub fn publish(self) -> Result<PathBuf, Error> {
        for (from, to) in self.prepare()? {
            at(if from.starts_with(self.own("")) { &to } else { &from }, fs::rename(&from, &to))?;
        }
        Ok(self.path.clone())
    }

    /// Does all that is slow or needs room, and returns the moves that are left.
    fn prepare(&self) -> Result<Vec<(PathBuf, PathBuf)>, Error> {
        let mut fresh = Manifest::new();
        at(&self.path, list(&self.staged(""), "", &mut fresh))?;
        fresh.keys().try_for_each(|name| self.check_free(name))?;
        let old = self.seals_first(&self.manifest).filter(|name| self.matches(&self.manifest, name));
        let out = old.map(|name| (self.path.join(name), self.set_aside(name)));
        let new = self.seals_first(&fresh).rev().map(|name| (self.staged(name), self.path.join(name)));
        let moves: Vec<_> = out.chain(new).chain([(self.own(DRAFT), self.own(LIST))]).collect();
        moves.iter().try_for_each(|(_, to)| at(to, make_parent(to)))?;
        let text = serde_json::to_string_pretty(&fresh).expect("names and checksums are text");
        at(&self.path, fs::write(self.own(DRAFT), text))?;
        Ok(moves)
    }

    /// Undoes a publication that was cut short, and drops what is not in place. It may be cut short itself.
    fn tidy(&self) -> io::Result<()> {
        if self.own(DRAFT).exists() {
            let fresh = read(&self.own(DRAFT));
            for name in self.seals_first(&fresh) {
                if !self.staged(name).exists() && self.matches(&fresh, name) {
                    fs::rename(self.path.join(name), self.staged(name))?;
                }
            }
            for name in self.seals_first(&self.manifest).rev() {
                if self.set_aside(name).exists() && self.path.join(name).symlink_metadata().is_err() {
                    fs::rename(self.set_aside(name), self.path.join(name))?;
                }
            }
            fs::remove_file(self.own(DRAFT))?;
        }
        fs::remove_dir_all(self.staged("")).ok();
        fs::remove_dir_all(self.set_aside("")).ok();
        Ok(())
    }

    fn seals_first<'a>(&self, manifest: &'a Manifest) -> std::vec::IntoIter<&'a String> {
        let mut names: Vec<&String> = manifest.keys().collect();
        names.sort_by_key(|name| !self.seals.contains(&name.as_str()));
        names.into_iter()
    }

    /// Whether the file of this name is as a list says.
    fn matches(&self, manifest: &Manifest, name: &str) -> bool {
        let path = self.path.join(name);
        let is_plain_file = path.symlink_metadata().is_ok_and(|metadata| metadata.is_file());
        is_plain_file && manifest.get(name).is_some_and(|listed| checksum(&path).is_ok_and(|sum| sum == *listed))
    }

    fn check_free(&self, name: &str) -> Result<(), Error> {
        let path = self.path.join(name);
        let is_foreign = path.symlink_metadata().is_ok() && !self.matches(&self.manifest, name);
        if is_foreign { Err(Error::Foreign(path)) } else { Ok(()) }
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        if self.tidy().is_ok() && !self.own(LIST).exists() {
            self.lock = None;
            fs::remove_dir_all(self.own("")).ok();
            if self.is_new {
                fs::remove_dir(&self.path).ok();
            }
        }
    }
}

/// A list that is missing or damaged names no file, and none names a file outside its folder.
fn read(path: &Path) -> Manifest {
    let listed = fs::read(path).ok().and_then(|text| serde_json::from_slice(&text).ok());
    let mut manifest: Manifest = listed.unwrap_or_default();
    manifest.retain(|name, _| Path::new(name).components().all(|part| matches!(part, Component::Normal(_))));
    manifest
}

fn make_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}

fn list(folder: &Path, prefix: &str, found: &mut Manifest) -> io::Result<()> {
    for entry in folder.read_dir()? {
        let entry = entry?;
        let name = format!("{prefix}{}", entry.file_name().display());
        if entry.file_type()?.is_dir() {
            list(&entry.path(), &format!("{name}/"), found)?;
        } else {
            found.insert(name, checksum(&entry.path())?);
        }
    }
    Ok(())
}

fn checksum(path: &Path) -> io::Result<String> {
    let (mut file, mut hasher, mut length) =
        (BufReader::with_capacity(1 << 16, File::open(path)?), crc32fast::Hasher::new(), 0);
    while let chunk @ [_, ..] = file.fill_buf()? {
        let read = chunk.len();
        hasher.update(chunk);
        length += read;
        file.consume(read);
    }
    Ok(format!("{length}:{:08x}", hasher.finalize()))
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD: [(&str, &str); 4] = [("seal", "1"), ("same", "s"), ("in/changed", "1"), ("in/gone", "1")];
    const NEW: [(&str, &str); 4] = [("seal", "2"), ("same", "s"), ("in/changed", "2"), ("more/added", "2")];

    fn staged(path: &Path, files: &[(&str, &str)]) -> Folder {
        let folder = Folder::claim(path, &["seal"]).unwrap();
        files.iter().for_each(|(name, text)| folder.write(name, text.as_bytes()).unwrap());
        folder
    }

    fn holds_just(path: &Path, files: &[(&str, &str)]) -> bool {
        let wanted = |name: &str| files.iter().find(|(own, _)| *own == name).map(|(_, text)| *text);
        OLD.iter().chain(&NEW).all(|(name, _)| fs::read_to_string(path.join(name)).ok().as_deref() == wanted(name))
    }

    #[test]
    fn a_kill_or_an_error_after_any_move_loses_nothing() {
        let all = OLD.len() + NEW.len() + 1;
        for (done, is_killed) in (0..=all).flat_map(|done| [(done, true), (done, false)]) {
            let place = tempfile::tempdir().unwrap();
            let path = place.path();
            staged(path, &OLD).publish().unwrap();
            let mut folder = staged(path, &NEW);
            folder.prepare().unwrap()[..done].iter().for_each(|(from, to)| fs::rename(from, to).unwrap());
            assert!(!path.join("seal").exists() || holds_just(path, &OLD) || holds_just(path, &NEW));
            if is_killed {
                folder.lock = None;
                std::mem::forget(folder);
                Folder::claim(path, &["seal"]).unwrap();
            } else {
                drop(folder);
            }
            assert!(holds_just(path, if done == all { &NEW } else { &OLD }), "after {done} moves");
            staged(path, &NEW).publish().unwrap();
            assert!(holds_just(path, &NEW));
        }
    }
}
