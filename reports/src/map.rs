//! Lays out the map of a system: work flows from left to right.

use std::collections::HashMap;

use results::{Map, Notation, Unit};

use crate::plot::shortened;

/// More boxes than this are a tangle, not a map.
const MOST_NODES: usize = 48;
pub const BOX: (usize, usize) = (176, 84);
const GAP: (usize, usize) = (40, 18);

pub struct Layout {
    pub width: usize,
    pub height: usize,
    pub boxes: Vec<Placed>,
    /// SVG path data.
    pub arrows: Vec<String>,
    pub omitted: usize,
}

pub struct Placed {
    pub x: usize,
    pub y: usize,
    pub kind: String,
    pub name: String,
    pub details: Vec<String>,
    /// The length of its bar, the figure beside it, and whether that is high.
    pub load: Option<(usize, String, bool)>,
}

pub fn lay_out(map: &Map) -> Option<Layout> {
    let positions: HashMap<&str, usize> =
        map.nodes.iter().enumerate().map(|(position, node)| (node.path.as_str(), position)).collect();
    let edges: Vec<(usize, usize)> = map
        .edges
        .iter()
        .filter_map(|(from, to)| Some((*positions.get(from.as_str())?, *positions.get(to.as_str())?)))
        .collect();
    let shown = nearest_to_sources(map.nodes.len(), &edges);
    let edges: Vec<(usize, usize)> =
        edges.into_iter().filter_map(|(from, to)| Some((rank(&shown, from)?, rank(&shown, to)?))).collect();
    if shown.len() < 2 {
        return None;
    }

    // Each box goes to the right of all that call it, unless services call each other.
    let mut columns = vec![0; shown.len()];
    let reaches = closure(shown.len(), &edges);
    for _ in 0..shown.len() {
        for &(from, to) in edges.iter().filter(|(from, to)| from < to || !reaches[*to][*from]) {
            columns[to] = columns[to].max(columns[from] + 1);
        }
    }
    let stacks: Vec<Vec<usize>> = (0..=*columns.iter().max()?)
        .map(|column| (0..shown.len()).filter(|node| columns[*node] == column).collect())
        .collect();
    let tallest = stacks.iter().map(Vec::len).max()?;
    // Arrows that pass a column, or go back, run along the top.
    let is_long = |(from, to): &(usize, usize)| columns[*to] != columns[*from] + 1;
    let top = if edges.iter().any(is_long) { 26 } else { 2 };
    let mut corners = vec![(0, 0); shown.len()];
    for (column, stack) in stacks.iter().enumerate() {
        for (row, node) in stack.iter().enumerate() {
            corners[*node] =
                (2 + column * (BOX.0 + GAP.0), top + (2 * row + tallest - stack.len()) * (BOX.1 + GAP.1) / 2);
        }
    }

    let arrows = edges.iter().map(|edge| {
        let [(x1, y1), (x2, y2)] = [corners[edge.0], corners[edge.1]].map(|(x, y)| (x as i64, (y + BOX.1 / 2) as i64));
        let (x1, x2, half) = (x1 + BOX.0 as i64, x2 - 2, GAP.0 as i64 / 2);
        let (out, back) = (x1 + half, x2 - half);
        if is_long(edge) {
            format!(
                "M{x1},{y1} C{out},{y1} {},10 {},10 L{},10 C{},10 {back},{y2} {x2},{y2}",
                x1 + 8,
                out + half,
                back - half,
                x2 - 8
            )
        } else {
            format!("M{x1},{y1} C{out},{y1} {back},{y2} {x2},{y2}")
        }
    });
    let arrows = arrows.collect();
    let boxes = shown.iter().zip(&corners).map(|(node, &(x, y))| {
        let node = &map.nodes[*node];
        let (kind, name) = node.path.split_once('.').unwrap_or(("", &node.path));
        let load = node.load.map(|load| {
            (
                (load.min(1.0) * 100.0) as usize,
                Notation::PLAIN.value(Unit::Share, (load * 100.0).round() / 100.0),
                load >= 0.8,
            )
        });
        let details = node.details.iter().take(2).map(|line| shortened(line, 27)).collect();
        Placed { x, y, kind: kind.to_owned(), name: shortened(name, 14), details, load }
    });
    Some(Layout {
        width: stacks.len() * (BOX.0 + GAP.0) - GAP.0 + 4,
        height: top + tallest * (BOX.1 + GAP.1) - GAP.1 + 2,
        boxes: boxes.collect(),
        arrows,
        omitted: map.nodes.len() - shown.len(),
    })
}

fn rank(shown: &[usize], node: usize) -> Option<usize> {
    shown.iter().position(|other| *other == node)
}

/// Nodes in the order that work reaches them, as many as can be shown.
fn nearest_to_sources(count: usize, edges: &[(usize, usize)]) -> Vec<usize> {
    let mut is_source = vec![true; count];
    edges.iter().for_each(|(_, to)| is_source[*to] = false);
    let mut order: indexmap::IndexSet<usize> =
        (0..count).filter(|node| is_source[*node]).take(MOST_NODES / 4).collect();
    for position in 0..MOST_NODES {
        let Some(&node) = order.get_index(position) else { break };
        order.extend(edges.iter().filter(|(from, _)| *from == node).map(|(_, to)| *to));
    }
    order.extend(0..count);
    order.into_iter().take(MOST_NODES).collect()
}

/// Whether each node reaches each other.
fn closure(count: usize, edges: &[(usize, usize)]) -> Vec<Vec<bool>> {
    let mut reaches = vec![vec![false; count]; count];
    edges.iter().for_each(|&(from, to)| reaches[from][to] = true);
    for via in 0..count {
        let onward = reaches[via].clone();
        for row in reaches.iter_mut().filter(|row| row[via]) {
            row.iter_mut().zip(&onward).for_each(|(own, onward)| *own |= onward);
        }
    }
    reaches
}
