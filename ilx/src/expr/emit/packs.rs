//! Keeps a long chain of nested closures from copying every variable at every link.
//!
//! In `bind a (fun x -> bind b (fun y -> ...))` each closure captures all that the one around it
//! did, and one more. So a closure with many captures puts those that it inherits in *packs*: small
//! immutable objects, which the closures inside it capture whole. Packs are packed in their turn,
//! so a closure's size and the cost of a read are logarithmic in the length of the chain.
//!
//! A closure takes a pack only if it needs every member, so it keeps nothing alive for longer than
//! a flat one would (Shao and Appel, 1994).

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Emitter;
use super::closures::Environment;
use super::frame::{Frame, Storage};
use crate::Place;
use crate::expr::Var;

/// A closure with up to this many captures is flat, which is the quickest to read from.
const MAX_FLAT: usize = 32;

const MEMBERS: usize = 8;

pub(super) struct Pack {
    members: [Var; MEMBERS],
    /// How many packs deep its variables are.
    height: usize,
}

impl Emitter<'_> {
    /// What a closure that needs `env` should hold. This emits the code that makes any new packs.
    pub fn packed(&mut self, env: &Environment) -> Environment {
        let mut env = env.clone();
        if env.vars.len() <= MAX_FLAT {
            return env;
        }
        // What this body has bound stays loose, as it is seldom needed for long.
        let mut loose = Vec::new();
        let mut by_height: Vec<Vec<Var>> = Vec::new();
        for var in self.with_whole_packs(&env.vars) {
            let height = self.packs.get(&var).map_or(0, |pack| pack.height);
            if height > 0 {
                env.types.extend(self.tree.module.types[self.tree[var].ty].children());
            }
            if matches!(
                self.frame.storage[&var],
                Storage::Place(Place::Env(_)) | Storage::Packed { .. }
            ) {
                by_height.resize_with(by_height.len().max(height + 1), Vec::new);
                by_height[height].push(var);
            } else {
                loose.push(var);
            }
        }
        env.types.sort_unstable();
        env.types.dedup();

        for (height, vars) in (1..).zip(by_height) {
            let (groups, rest) = vars.as_chunks();
            for &members in groups {
                let contents = Environment { types: env.types.clone(), vars: members.into() };
                let pack = self.share("pack", &contents);
                self.packs.insert(pack, Pack { members, height });
                loose.push(pack);
            }
            loose.extend(rest);
        }
        Environment { vars: loose, ..env }
    }

    /// `vars`, with each of this body's packs in place of its members if all of them are there.
    fn with_whole_packs(&self, vars: &[Var]) -> IndexSet<Var, FxBuildHasher> {
        let holder = |var: Var| match self.frame.storage[&var] {
            Storage::Packed { pack, .. } => Some(pack),
            _ => None,
        };
        let mut needed = FxHashMap::<Var, usize>::default();
        for &var in vars {
            for pack in std::iter::successors(holder(var), |&pack| holder(pack)) {
                let count = needed.entry(pack).or_default();
                *count += 1;
                if *count < MEMBERS {
                    break;
                }
            }
        }
        let whole_holder = |var| holder(var).filter(|pack| needed.get(pack) == Some(&MEMBERS));
        let outermost =
            |&var: &Var| std::iter::successors(Some(var), |&it| whole_holder(it)).last();
        vars.iter().filter_map(outermost).collect()
    }

    /// If `pack` is one, lets the body of `frame` find what is in it.
    pub fn unpack(&self, frame: &mut Frame, pack: Var) {
        for (&member, index) in self.packs.get(&pack).iter().flat_map(|it| &it.members).zip(0..) {
            frame.storage.insert(member, Storage::Packed { pack, index });
            self.unpack(frame, member);
        }
    }
}
