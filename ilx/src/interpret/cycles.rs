//! Frees the cycles that counting references cannot, by trial deletion, as CPython does.
//!
//! A node that has more references than other nodes account for is held from outside: by the stack,
//! a static or the host. Whatever no such node reaches is dead. So this needs no list of roots.

use std::rc::Rc;

use super::heap::{Node, Val};

/// What [`Node::census`] is between collections, and again once a node is known to be live.
const UNCOUNTED: usize = 0;

/// Empties each dead node that `knots` reach. Every cycle must pass through one of them.
pub(super) fn collect(knots: impl Iterator<Item = Rc<Node>>) {
    // Counts the references to each node from `nodes` itself, and from the nodes in it.
    let mut nodes: Vec<Rc<Node>> = knots.collect();
    nodes.iter().for_each(|knot| knot.census.set(1));
    let mut counted = 0;
    while let Some(node) = nodes.get(counted).cloned() {
        counted += 1;
        for_each_child(&node, |child| {
            if child.census.get() == UNCOUNTED {
                child.census.set(1);
                nodes.push(Rc::clone(child));
            }
            child.census.update(|count| count + 1);
        });
    }

    let mut live = Vec::new();
    for node in &nodes {
        if node.census.get() == UNCOUNTED || node.census.get() == Rc::strong_count(node) {
            continue;
        }
        node.census.set(UNCOUNTED);
        live.push(Rc::clone(node));
        while let Some(node) = live.pop() {
            for_each_child(&node, |child| {
                if child.census.replace(UNCOUNTED) != UNCOUNTED {
                    live.push(Rc::clone(child));
                }
            });
        }
    }

    for dead in nodes.iter().filter(|node| node.census.get() != UNCOUNTED) {
        dead.parts.take();
    }
}

fn for_each_child(node: &Node, mut visit: impl FnMut(&Rc<Node>)) {
    for part in node.parts.borrow().iter() {
        if let Val::Node(child) = part {
            visit(child);
        }
    }
}
