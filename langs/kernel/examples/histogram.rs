//! A histogram of bytes: each work-group counts in local memory, and then adds to the total.

use ilx_kernel::*;

/// The number of bins, and of items in a work-group.
pub const BINS: usize = 256;

/// The bytes, and the bins to add them to.
pub type Histogram = (Global<u8>, Global<u32>);

/// The kernel. It is launched over [`grid`].
pub fn definition() -> Result<Definition<Histogram>, DefinitionError> {
    kernel!(histogram, |bytes: Global<u8>, bins: Global<u32>| {
        let counts = local_slice::<u32>(BINS as u32).named("counts");
        for_step(global_id(0), bytes.len(), global_size(0), |i| {
            counts.at(bytes.get(i)).atomic_increment();
        });
        barrier();
        let bin = local_id(0).named("bin");
        bins.at(bin).atomic_add(counts.get(bin));
    })
}

/// Knowing the size of a group, the translator sees that `bin` is within `counts`.
pub fn options() -> Options {
    Options::default().with_group_size([BINS])
}

/// This many groups.
pub fn grid(groups: usize) -> Grid {
    Grid::new([groups * BINS], [BINS])
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let device = Device::best()?;
    let bytes = device.buffer(include_bytes!("histogram.rs"))?;
    let bins = device.zeroed(BINS)?;
    let kernel = definition()?.compile_with(&device, &options())?;
    // SAFETY: every write is atomic, and the barrier that all items reach precedes the plain reads.
    unsafe { kernel.launch_trusted(grid(4), (&bytes, &bins))? };
    for (letter, count) in ('a'..='z').zip(bins.read(usize::from(b'a')..BINS)?) {
        println!("{letter} {}", "*".repeat(count as usize / 2));
    }
    Ok(())
}
