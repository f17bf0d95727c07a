//! Frees the cycles that counting references cannot, by trial deletion, as CPython does.
//!
//! A node that has more references than other nodes account for is held from outside: by the stack,
//! a static or the host. Whatever no such node reaches is dead. So this needs no list of roots.
//!
//! It also clears weak references: reaching one does not reach its key, and reaches its value only
//! once something else has reached the key.

use std::cell::Cell;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::heap::{Kind, Node, Val};

/// What [`Node::counted_refs`] is between collections, and again once a node is known to be live.
const UNCOUNTED: usize = 0;

/// Empties each dead node that `knots` reach, and each weak reference to a dead key. Every cycle
/// must pass through a knot, and every weak reference be one.
pub(super) fn collect(knots: impl Iterator<Item = Rc<Node>>) {
    // Counts the references to each node and string from these lists, and from the nodes in them.
    let mut nodes: Vec<Rc<Node>> = knots.collect();
    let mut strings = Vec::new();
    nodes.iter().for_each(|knot| knot.counted_refs.set(1));
    let mut counted = 0;
    while let Some(node) = nodes.get(counted).cloned() {
        counted += 1;
        for part in node.parts.borrow().iter() {
            let Some(counter) = counter(part) else { continue };
            match part {
                _ if counter.get() != UNCOUNTED => {}
                Val::Node(child) => nodes.push(Rc::clone(child)),
                Val::Str(text) => strings.push(Rc::clone(text)),
                _ => unreachable!("nothing else is counted"),
            }
            counter.set(counter.get().max(1) + 1);
        }
    }

    let mut marker = Marker::default();
    for text in strings.iter().filter(|text| text.counted_refs.get() != Rc::strong_count(text)) {
        text.counted_refs.set(UNCOUNTED);
    }
    for node in nodes.iter().filter(|node| node.counted_refs.get() != Rc::strong_count(node)) {
        marker.mark_from(&Val::Node(Rc::clone(node)));
    }

    strings.iter().for_each(|text| text.counted_refs.set(UNCOUNTED));
    let dead = nodes.iter().filter(|node| node.counted_refs.get() != UNCOUNTED);
    for emptied in dead.chain(marker.waiting.values().flatten()) {
        emptied.parts.take();
    }
}

/// The count of a value that can die.
fn counter(value: &Val) -> Option<&Cell<usize>> {
    match value {
        Val::Node(node) => Some(&node.counted_refs),
        Val::Str(text) if !text.is_literal => Some(&text.counted_refs),
        _ => None,
    }
}

#[derive(Default)]
struct Marker {
    /// Live nodes whose parts are yet to be marked.
    pending: Vec<Rc<Node>>,
    /// Live weak references, by the counter of a key that is not known to be live.
    waiting: FxHashMap<*const Cell<usize>, Vec<Rc<Node>>>,
}

impl Marker {
    fn mark_from(&mut self, root: &Val) {
        self.mark(root);
        while let Some(node) = self.pending.pop() {
            let parts = node.parts.borrow();
            let key =
                parts.first().filter(|_| matches!(node.kind, Kind::Weak { can_be_cleared: true }));
            match key.and_then(counter).filter(|key| key.get() != UNCOUNTED) {
                Some(key) => self.waiting.entry(key).or_default().push(Rc::clone(&node)),
                None => parts.iter().for_each(|part| self.mark(part)),
            }
        }
    }

    fn mark(&mut self, value: &Val) {
        if let Some(counter) = counter(value)
            && counter.replace(UNCOUNTED) != UNCOUNTED
        {
            self.pending
                .extend(self.waiting.remove(&std::ptr::from_ref(counter)).unwrap_or_default());
            if let Val::Node(node) = value {
                self.pending.push(Rc::clone(node));
            }
        }
    }
}
