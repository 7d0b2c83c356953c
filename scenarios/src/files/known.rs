//! What the names in a trace stand for, worked out once for each.

use std::collections::HashMap;

use foldhash::fast::RandomState;

/// Names are told apart by their bytes, whatever their encoding.
pub struct Known<T>(HashMap<Box<[u8]>, T, RandomState>);

impl<T> Default for Known<T> {
    fn default() -> Self {
        Known(HashMap::default())
    }
}

impl<T: Clone> Known<T> {
    #[inline]
    pub fn get(&self, name: &[u8]) -> Option<T> {
        self.0.get(name).cloned()
    }

    #[cold]
    pub fn learn(&mut self, name: &[u8], meaning: T) -> T {
        self.0.insert(name.into(), meaning.clone());
        meaning
    }
}

impl Known<u32> {
    /// Names are numbered from 0, in the order in which they come.
    #[inline]
    pub fn number(&mut self, name: &[u8]) -> u32 {
        self.get(name).unwrap_or_else(|| self.learn(name, self.0.len() as u32))
    }
}
