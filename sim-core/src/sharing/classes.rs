//! The classes of one group. Nearly every group has just one, which is kept in the group itself.

use super::class::Class;

pub(super) struct Classes<T> {
    first: Class<T>,
    others: Vec<Class<T>>,
}

impl<T> Default for Classes<T> {
    fn default() -> Self {
        Classes { first: Class::new(0.0), others: Vec::new() }
    }
}

impl<T> Classes<T> {
    #[inline(always)]
    pub fn is_single(&self) -> bool {
        self.others.is_empty()
    }

    #[inline(always)]
    pub fn get_mut(&mut self, position: u32) -> Option<&mut Class<T>> {
        if position == 0 { Some(&mut self.first) } else { self.others.get_mut(position as usize - 1) }
    }

    #[inline(always)]
    pub fn for_each(&mut self, mut visit: impl FnMut(u32, &mut Class<T>)) {
        visit(0, &mut self.first);
        if !self.is_single() {
            std::hint::cold_path();
            (1..).zip(&mut self.others).for_each(|(position, class)| visit(position, class));
        }
    }

    /// The weight and demand of each class that has tasks.
    #[inline(always)]
    pub fn claims(&self) -> impl Iterator<Item = (f64, f64)> + Clone {
        let busy = [&self.first].into_iter().chain(&self.others).filter(|class| class.weight > 0);
        busy.map(|class| (class.weight as i64 as f64, class.weight as i64 as f64 * class.pace_cap))
    }

    /// The class for tasks with this cap on their pace, and its position.
    #[inline(always)]
    pub fn for_cap(&mut self, pace_cap: f64) -> (u32, &mut Class<T>) {
        if self.first.pace_cap == pace_cap { (0, &mut self.first) } else { self.find_or_add(pace_cap) }
    }

    #[inline(never)]
    fn find_or_add(&mut self, pace_cap: f64) -> (u32, &mut Class<T>) {
        let all = || [&self.first].into_iter().chain(&self.others);
        let found = all().position(|class| class.pace_cap == pace_cap);
        let position = found.or_else(|| all().position(|class| class.weight == 0)).unwrap_or_else(|| {
            self.others.reserve_exact(1);
            self.others.push(Class::new(pace_cap));
            self.others.len()
        });
        let class = self.get_mut(position as u32).expect("it was found or added");
        class.pace_cap = pace_cap;
        (position as u32, class)
    }
}
