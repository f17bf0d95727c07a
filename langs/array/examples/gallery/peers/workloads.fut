-- The ten workloads in Futhark. Each has an entry point that makes its data, as `rust/data.rs`
-- does, one that is timed, and one that takes the checksum of its result.

def hashes (len: i64) (seed: u32) : [len]u32 =
  tabulate len (\i -> let x = (u32.i64 i + (seed << 28)) * 0x9E3779B1
                      in ((x ^ (x >> 15)) * 0x85EBCA6B) >> 8)

def noise (len: i64) (seed: u32) : [len]f32 = map (\x -> f32.u32 x / 16777216) (hashes len seed)

def grid (rows: i64) (columns: i64) (seed: u32) : [rows][columns]f32 =
  unflatten (noise (rows * columns) seed)

def indices (len: i64) (seed: u32) (below: i64) : [len]i32 =
  map (\x -> i32.i64 (i64.u32 x % below)) (hashes len seed)

def sparse (side: i64) : ([]i64, []i32) =
  let ends = scan (+) 0 (map (\x -> 1 + i64.u32 (x % 31)) (hashes side 1))
  in ([0] ++ ends, indices (last ends) 2 side)

def checksum [n] (xs: [n]f32) : f64 =
  f64.sum (map2 (\i x -> f64.f32 (f32.abs x) * f64.i64 (1 + i % 7)) (iota n) xs)

def sum_rows (offsets: []i64) (rows: i64) (term: i64 -> f32) : [rows]f32 =
  tabulate rows (\row -> loop sum = 0 for i in offsets[row]..<offsets[row + 1] do sum + term i)

entry k_means_data (count: i64) = grid count 16 1

entry k_means [n][d] (points: [n][d]f32) : [16][d]f32 =
  loop centres = copy (take 16 points) for _round < 5 do
    let nearest point =
      (loop (least, best) = (f32.inf, 0) for c < 16 do
         let distance = f32.sum (map2 (\p q -> (p - q) * (p - q)) point centres[c])
         in if distance < least then (distance, c) else (least, best)).1
    let clusters = map nearest points
    let sums = hist (map2 (+)) (replicate d 0) 16 clusters points
    let sizes = hist (+) 0i32 16 clusters (replicate n 1)
    in map2 (\sum size -> map (/ f32.i32 (i32.max size 1)) sum) sums sizes

entry k_means_checksum (xs: [][]f32) = checksum (flatten xs)

entry matrix_product_data (side: i64) = (grid side side 1, grid side side 2)

entry matrix_product [n][m][p] (a: [n][m]f32) (b: [m][p]f32) : [n][p]f32 =
  map (\row -> map (\column -> f32.sum (map2 (*) row column)) (transpose b)) a

entry matrix_product_checksum (xs: [][]f32) = checksum (flatten xs)

entry sparse_product_data (side: i64) =
  let (offsets, columns) = sparse side
  in (offsets, columns, noise (length columns) 3, noise side 4)

entry sparse_product [n] (offsets: []i64) (columns: []i32) (values: []f32) (xs: [n]f32) =
  sum_rows offsets n (\i -> values[i] * xs[columns[i]])

entry sparse_product_checksum (xs: []f32) = checksum xs

entry softmax_data (rows: i64) = grid rows 1024 1

entry softmax (xs: [][]f32) =
  map (\row -> let most = f32.maximum row
               let powers = map (\x -> f32.exp (x - most)) row
               let sum = f32.sum powers
               in map (/ sum) powers) xs

entry softmax_checksum (xs: [][]f32) = checksum (flatten xs)

entry layer_norm_data (rows: i64) = (grid rows 1024 1, noise 1024 2, noise 1024 3)

entry layer_norm [n] (xs: [][n]f32) (gains: [n]f32) (biases: [n]f32) =
  map (\row -> let mean = f32.sum row / f32.i64 n
               let variance = f32.sum (map (\x -> (x - mean) * (x - mean)) row) / f32.i64 n
               let scale = 1 / f32.sqrt (variance + 1e-5)
               in map3 (\x gain bias -> (x - mean) * scale * gain + bias) row gains biases) xs

entry layer_norm_checksum (xs: [][]f32) = checksum (flatten xs)

entry jacobi_data (side: i64) = grid side side 1

entry jacobi [n][m] (sources: [n][m]f32) : [n][m]f32 =
  loop u = replicate n (replicate m 0) for _round < 100 do
    let at y x = if y >= 0 && y < n && x >= 0 && x < m then u[y, x] else 0
    in tabulate_2d n m (\y x ->
         (at (y - 1) x + at y (x - 1) + at y (x + 1) + at (y + 1) x + sources[y, x]) * 0.25)

entry jacobi_checksum (xs: [][]f32) = checksum (flatten xs)

entry life_data (side: i64) : [side][side]u8 =
  unflatten (map (\x -> u8.bool (x % 3 == 0)) (hashes (side * side) 1))

entry life [n][m] (cells: [n][m]u8) : [n][m]u8 =
  let before i len = if i == 0 then len - 1 else i - 1
  let after i len = if i == len - 1 then 0 else i + 1
  in loop cells for _round < 50 do
       tabulate_2d n m (\y x ->
         let sides y = cells[y, before x m] + cells[y, after x m]
         let row y = sides y + cells[y, x]
         let around = row (before y n) + sides y + row (after y n)
         in u8.bool (around == 3 || (around == 2 && cells[y, x] == 1)))

entry life_checksum (xs: [][]u8) = checksum (map f32.u8 (flatten xs))

entry bfs_data (count: i64) : [count][8]i32 = unflatten (indices (count * 8) 1 count)

entry bfs [n][d] (edges: [n][d]i32) : [n]i32 =
  let start = tabulate n (\i -> if i == 0 then 0 else -1)
  let (levels, _, _) =
    loop (levels, frontier, level) = (start, [0i64], 1) while length frontier > 0 do
      let fresh to = if levels[to] < 0 then i64.i32 to else -1
      let targets = flatten (map (\from -> map fresh edges[from]) frontier)
      let levels = scatter levels targets (map (const level) targets)
      in (levels, filter (\i -> levels[i] == level) (iota n), level + 1)
  in levels

entry bfs_checksum (xs: []i32) = checksum (map f32.i32 xs)

entry page_rank_data (count: i64) = sparse count

entry page_rank [m] (offsets: []i64) (linkers: [m]i32) : []f32 =
  let n = length offsets - 1
  let degrees = hist (+) 0i32 n (map i64.i32 linkers) (replicate m 1)
  in loop ranks = replicate n 1 for _round < 10 do
       let shares = map2 (\rank degree -> rank / f32.i32 (i32.max degree 1)) ranks degrees
       in map (\sum -> sum * 0.85 + 0.15) (sum_rows offsets n (\i -> shares[linkers[i]]))

entry page_rank_checksum (xs: []f32) = checksum xs

entry fft_data (len: i64) = (map (\x -> x - 0.5) (noise len 1), map (\x -> x - 0.5) (noise len 2))

entry fft [n] (re: [n]f32) (im: [n]f32) : ([n]f32, [n]f32) =
  let roots = tabulate (n / 2) (\k -> let angle = f32.i64 k * (-2 * f32.pi / f32.i64 n)
                                      in (f32.cos angle, f32.sin angle))
  let rounds = i64.i32 (i64.ctz n)
  in unzip (loop xs = zip re im for round < rounds do
       tabulate n (\i ->
         let size = 1 << round
         let k = i & (size - 1)
         let from = ((i >> 1) & -size) | k
         let (a, b, w) = (xs[from], xs[from + n / 2], roots[k << (rounds - 1 - round)])
         let sign = f32.i64 (1 - ((i >> round) & 1) * 2)
         in (a.0 + sign * (b.0 * w.0 - b.1 * w.1), a.1 + sign * (b.0 * w.1 + b.1 * w.0))))

entry fft_checksum [n] (re: [n]f32) (im: [n]f32) = checksum (flatten (map2 (\a b -> [a, b]) re im))
