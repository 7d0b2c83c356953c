//! Messages that are passed on in a circle would never be done with.

use petgraph::graph::{DiGraph, NodeIndex};
use sim_core::Id;

use super::{Messaging, TopicId};
use crate::Key;
use crate::setup::Setup;

/// Which topics pass their messages on to which. It has no cycles.
pub(crate) struct Onward(DiGraph<(), ()>);

impl Onward {
    /// Adds a way, unless it closes a circle.
    fn try_add(&mut self, from: TopicId, to: TopicId) -> bool {
        let [from, to] = [from, to].map(|topic| NodeIndex::new(topic.index()));
        let is_open = !petgraph::algo::has_path_connecting(&self.0, to, from, None);
        self.0.extend_with_edges(is_open.then_some((from, to)));
        is_open
    }

    /// Adds the way that the setting at `key` makes, or refuses it.
    pub fn add(&mut self, setup: &mut Setup, key: &Key, from: TopicId, to: TopicId) {
        if !self.try_add(from, to) {
            setup.refuse(key, "messages would come back to the topic that they left\nuse another topic");
        }
    }
}

impl Messaging {
    /// The ways that subscriptions make, with the settings that make them.
    fn ways(&self) -> impl Iterator<Item = (Key, TopicId, TopicId)> {
        self.subscriptions.iter().filter(|own| !own.cursors.is_empty()).flat_map(|own| {
            let ways = [("forward", own.rules.forward.map(|(to, _)| to)), ("dead_letter", own.rules.dead_letters)];
            let key = |name: &str| Key::of("subscription", &own.name).at(name).at("to");
            ways.into_iter().filter_map(move |(name, to)| Some((key(name), own.topic, to?)))
        })
    }

    fn no_ways(&self) -> Onward {
        let mut graph = DiGraph::new();
        self.topics.iter().for_each(|_| _ = graph.add_node(()));
        Onward(graph)
    }

    pub(super) fn refuse_loops(&self, setup: &mut Setup) {
        let mut onward = self.no_ways();
        self.ways().for_each(|(key, from, to)| onward.add(setup, &key, from, to));
    }

    /// The ways of subscriptions, to which another model can add its own.
    pub fn onward(&self) -> Onward {
        let mut onward = self.no_ways();
        self.ways().for_each(|(_, from, to)| _ = onward.try_add(from, to));
        onward
    }
}
