//! Swarm testing (Groce et al., 2012): each seed switches some productions off and favours others,
//! so that programs differ in kind and not only in detail.

use std::hash::{DefaultHasher, Hash, Hasher};

use fastrand::Rng;

/// The taste of one program.
#[derive(Clone, Copy)]
pub struct Swarm(pub u64);

impl Swarm {
    /// What to multiply the weight of `feature` by.
    pub fn favour(self, feature: impl Hash) -> u32 {
        let mut hasher = DefaultHasher::new();
        (self.0, feature).hash(&mut hasher);
        [0, 1, 1, 4][hasher.finish() as usize % 4]
    }
}

/// Picks an index with a chance in proportion to its weight, and zeroes that weight.
pub fn draw(rng: &mut Rng, weights: &mut [u32]) -> Option<usize> {
    let total = Some(weights.iter().sum::<u32>()).filter(|&total| total > 0)?;
    let mut ticket = rng.u32(..total);
    for (index, weight) in weights.iter_mut().enumerate() {
        if ticket < *weight {
            *weight = 0;
            return Some(index);
        }
        ticket -= *weight;
    }
    unreachable!("the ticket is below the total")
}
