//! A word for each thing that SSA refers to. Names repeat, since a generic has many instances, so
//! all but the first thing of a name get a number: `Cons`, `Cons#2`.

use std::hash::Hash;
use std::ops::Index;

use ilx::{FuncId, Name};
use rustc_hash::FxHashMap;

use crate::ssa::Func;
use crate::world::{Contents, Object, Selector, Shape, ShapeKind, World};

#[derive(Default)]
pub struct Symbols {
    pub shapes: Words<Shape>,
    pub selectors: Words<Selector>,
    pub objects: Words<Object>,
    pub functions: Words<Func>,
    pub imports: Words<FuncId>,
}

impl Symbols {
    /// Adds what `world` has gained since the last call.
    pub fn update(&mut self, world: &World) {
        for (shape, data) in world.shapes.iter().skip(self.shapes.count()) {
            self.shapes.add(shape, &data.name);
        }
        for (selector, data) in world.selectors.iter().skip(self.selectors.count()) {
            self.selectors.add(selector, &data.name);
        }
        for (object, data) in world.objects.iter().skip(self.objects.count()) {
            let word = match &data.contents {
                Contents::Bytes(bytes) if world.shapes[data.shape].kind == ShapeKind::Str => {
                    format!("\"{}\"", bytes.escape_ascii())
                }
                _ => format!("&{}", self.shapes[data.shape]),
            };
            self.objects.add_word(object, word);
        }
    }
}

pub struct Words<K> {
    words: FxHashMap<K, Name>,
    /// What each word stands for, and how many things have asked for it.
    things: FxHashMap<Name, (K, usize)>,
}

impl<K> Default for Words<K> {
    fn default() -> Self {
        Words { words: FxHashMap::default(), things: FxHashMap::default() }
    }
}

impl<K: Copy + Eq + Hash> Words<K> {
    pub fn count(&self) -> usize {
        self.words.len()
    }

    /// A name that is not one plain word goes in backticks, with escapes as in a string.
    pub fn add(&mut self, thing: K, name: &str) {
        let is_plain = |c: char| c.is_alphanumeric() || "_.:@$'".contains(c);
        let word = if !name.is_empty() && name.chars().all(is_plain) {
            name.to_string()
        } else {
            format!("`{}`", name.escape_debug().to_string().replace('`', "\\`"))
        };
        self.add_word(thing, word);
    }

    fn add_word(&mut self, thing: K, word: String) {
        let mut word = Name::from(word);
        while let Some((_, count)) = self.things.get_mut(&word) {
            *count += 1;
            word = format!("{word}#{count}").into();
        }
        self.things.insert(word.clone(), (thing, 1));
        self.words.insert(thing, word);
    }

    #[cfg(test)]
    pub fn find(&self, word: &str) -> Option<K> {
        self.things.get(word).map(|&(thing, _)| thing)
    }
}

impl<K: Eq + Hash> Index<K> for Words<K> {
    type Output = Name;

    fn index(&self, thing: K) -> &Name {
        &self.words[&thing]
    }
}
