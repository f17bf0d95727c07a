//! A tiled matrix product: each work-group walks two rows of tiles through local memory.

use ilx_kernel::*;

/// The side of a tile, and of a work-group.
pub const TILE: i32 = 16;

/// The side `n`, and then `a`, `b` and their product, each `n` by `n` and stored by rows.
pub type Matrices = (Exp<i32>, Global<f32>, Global<f32>, Global<f32>);

/// The kernel. It is launched over [`grid`].
pub fn definition() -> Result<Definition<Matrices>, DefinitionError> {
    kernel!(matrix_product, |n: Exp<i32>, a: Global<f32>, b: Global<f32>, c: Global<f32>| {
        let [a_tile, b_tile] =
            ["a_tile", "b_tile"].map(|name| local_slice::<f32>((TILE * TILE) as u32).named(name));
        let (x, y) = (local_id(0).cast::<i32>().named("x"), local_id(1).cast::<i32>().named("y"));
        let column = global_id(0).cast::<i32>().named("column");
        let row = global_id(1).cast::<i32>().named("row");
        let is_inside = |row: Exp<i32>, column: Exp<i32>| row.lt(n) & column.lt(n);
        let entry = |matrix: Global<f32>, row, column| {
            if_else(is_inside(row, column), || matrix.get(row * n + column), || 0.0)
        };

        let sum = var("sum", 0.0);
        for_range(0, (n + (TILE - 1)) / TILE, |tile| {
            a_tile.set(y * TILE + x, entry(a, row, tile * TILE + x));
            b_tile.set(y * TILE + x, entry(b, tile * TILE + y, column));
            barrier();
            for_range(0, TILE, |k| {
                sum.update(|sum| sum + a_tile.get(y * TILE + k) * b_tile.get(k * TILE + x));
            });
            barrier();
        });
        when(is_inside(row, column), || c.set(row * n + column, sum.get()));
    })
}

/// Knowing that a group is a tile, the translator sees that no index into one can be out of range.
pub fn options() -> Options {
    Options::default().with_group_size([TILE as usize; 2])
}

/// An item for each entry of the product, rounded up to whole tiles.
pub fn grid(n: usize) -> Grid {
    Grid::covering([n, n], [TILE as usize; 2])
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let device = Device::best()?;
    let n = 500;
    let a: Vec<f32> = (0..n * n).map(|i| (i % 7) as f32).collect();
    let (a, c) = (device.buffer(&a)?, device.zeroed(n * n)?);
    let kernel = definition()?.compile_with(&device, &options())?;
    // SAFETY: barriers part each tile's writes from its reads, and all items run the same rounds.
    let time = unsafe { kernel.launch_trusted(grid(n), (n as i32, &a, &a, &c))? };
    println!("the square of a {n} by {n} matrix starts {:?}, after {time:?}", c.read(0..4)?);
    Ok(())
}
