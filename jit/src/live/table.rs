//! Numbers the things of a live program, and forgets them with their modules.

use std::hash::Hash;
use std::ops::{Index, IndexMut};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// The added modules that something is made of, by number. It is freed when any of them is, and
/// whatever reaches it keeps them all. What has none lasts as long as the program.
#[derive(Clone, Default)]
pub(super) struct Owners(SmallVec<[u32; 4]>);

impl Owners {
    /// The module that a program is compiled from is number 0, and is never freed.
    pub fn of(module: u32) -> Owners {
        Owners([module].into_iter().filter(|&module| module != 0).collect())
    }

    pub fn add(&mut self, other: &Owners) {
        for module in other.iter() {
            if !self.0.contains(&module) {
                self.0.push(module);
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> {
        self.0.iter().copied()
    }

    /// Whether what these own is sure to last as long as what `other` own.
    pub fn outlast(&self, other: &Owners) -> bool {
        self.iter().all(|module| other.0.contains(&module))
    }
}

/// Interns keys. A number is not used again until all the others have been, so a stale one is
/// nobody's.
#[derive(Clone)]
pub(super) struct Table<K, V = ()> {
    numbers: FxHashMap<K, u32>,
    entries: FxHashMap<u32, Entry<K, V>>,
    next: u32,
}

#[derive(Clone)]
pub(super) struct Entry<K, V> {
    pub key: K,
    pub owners: Owners,
    pub value: V,
}

impl<K, V> Default for Table<K, V> {
    fn default() -> Table<K, V> {
        Table { numbers: FxHashMap::default(), entries: FxHashMap::default(), next: 0 }
    }
}

impl<K: Clone + Eq + Hash, V> Table<K, V> {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn find(&self, key: &K) -> Option<u32> {
        self.numbers.get(key).copied()
    }

    pub fn get(&self, number: u32) -> Option<&Entry<K, V>> {
        self.entries.get(&number)
    }

    /// In no order.
    pub fn iter(&self) -> impl Iterator<Item = (u32, &Entry<K, V>)> {
        self.entries.iter().map(|(&number, entry)| (number, entry))
    }

    /// The number of `key`. If it is new, `make` gives its value.
    pub fn intern(&mut self, key: K, owners: Owners, make: impl FnOnce() -> V) -> u32 {
        if let Some(number) = self.find(&key) {
            return number;
        }
        // The ids of other crates keep the last number for "none".
        while self.entries.contains_key(&self.next) || self.next == u32::MAX {
            self.next = self.next.wrapping_add(1);
        }
        let number = self.next;
        self.next += 1;
        self.numbers.insert(key.clone(), number);
        self.entries.insert(number, Entry { key, owners, value: make() });
        number
    }

    /// Removes the entries that `is_dead` picks, and gives their values.
    pub fn remove(&mut self, mut is_dead: impl FnMut(u32, &Entry<K, V>) -> bool) -> Vec<V> {
        let dead = self.entries.extract_if(|&number, entry| is_dead(number, entry));
        let forget = |(_, entry): (u32, Entry<K, V>)| {
            self.numbers.remove(&entry.key);
            entry.value
        };
        dead.map(forget).collect()
    }
}

impl<K, V> Index<u32> for Table<K, V> {
    type Output = Entry<K, V>;

    fn index(&self, number: u32) -> &Entry<K, V> {
        self.entries.get(&number).expect("what is alive refers to nothing that is dead")
    }
}

impl<K, V> IndexMut<u32> for Table<K, V> {
    fn index_mut(&mut self, number: u32) -> &mut Entry<K, V> {
        self.entries.get_mut(&number).expect("what is alive refers to nothing that is dead")
    }
}
