//! A reduction that takes its operator as a closure. No closure reaches the device.

use ilx_kernel::*;

/// The items in a work-group.
pub const GROUP: u32 = 256;

/// Combines one value from each item of the group, and gives every item the result.
fn reduce_group<T: Data>(combine: Exp<Func2<T, T, T>>, own: Exp<T>) -> Exp<T> {
    let (partial, item) = (local_slice::<T>(GROUP).named("partial"), local_id(0).named("item"));
    partial.set(item, own);
    barrier();
    let half = var("width", i64::from(GROUP / 2));
    let halve = || {
        when(item.lt(half.get()), || {
            partial.set(item, combine.call2(partial.get(item), partial.get(item + half.get())));
        });
        barrier();
        half.update(|half| half >> 1);
    };
    while_loop(|| half.get().gt(0), halve);
    partial.get(0)
}

/// The values, and a result for each group.
pub type Reduction<T> = (Global<T>, Global<T>);

/// The kernel, for an associative and commutative `operator` and its `neutral` element.
pub fn definition<T: Data>(
    neutral: T,
    operator: impl FnOnce() -> Exp<Func2<T, T, T>>,
) -> Result<Definition<Reduction<T>>, DefinitionError> {
    kernel!(reduction, |values: Global<T>, results: Global<T>| {
        let (combine, own) = (operator(), var("own", neutral));
        for_step(global_id(0), values.len(), global_size(0), |i| {
            own.set(combine.call2(own.get(), values.get(i)));
        });
        let result = reduce_group(combine, own.get());
        when(local_id(0).eq(0), || results.set(group_id(0), result));
    })
}

/// Knowing the size of a group, the translator sees that `item` is within `partial`.
pub fn options() -> Options {
    Options::default().with_group_size([GROUP as usize])
}

/// This many groups.
pub fn grid(groups: usize) -> Grid {
    Grid::new([groups * GROUP as usize], [GROUP as usize])
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let device = Device::best()?;
    let values: Vec<i64> = (1..=1_000_000).collect();
    let (values, partial, total) = (device.buffer(&values)?, device.zeroed(64)?, device.zeroed(1)?);
    let sum = definition(0, || lambda2(|a: Exp<i64>, b| a + b))?;
    let greatest = definition(i64::MIN, || lambda2(|a: Exp<i64>, b| a.max(b)))?;
    for (name, definition) in [("sum", sum), ("greatest", greatest)] {
        let kernel = definition.compile_with(&device, &options())?;
        // SAFETY: a barrier ends each round of the tree, and all items run the same rounds.
        unsafe {
            kernel.launch_trusted(grid(64), (&values, &partial))?;
            kernel.launch_trusted(grid(1), (&partial, &total))?;
        }
        println!("the {name} of 1 to 1000000 is {}", total.to_vec()?[0]);
    }
    Ok(())
}
