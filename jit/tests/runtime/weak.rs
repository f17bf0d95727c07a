//! Ephemerons, through both kinds of collection.

use ilx_jit::Options;

use crate::{Runner, check, repeat};

/// A node holds one ephemeron, from a node to a node. `probe` says whether a node is alive.
const NODES: &str = "
class Node [number: i64, mut edge: weak<Node, Node>] {}
static nodes: array<Node>
static probes: array<weak<Node>>

fn node(i: i64): Node { ldsfld nodes; ldarg i; ldelem; ret }
fn make(i: i64): unit {
  ldsfld nodes; ldarg i; ldarg i; ldzero weak<Node, Node>; newobj Node; stelem
  ldsfld probes; ldarg i; ldarg i; call node; ldunit; newweak weak<Node>; stelem
  ldunit; ret
}
fn link(holder: i64, key: i64, value: i64): unit {
  ldarg holder; call node
  ldarg key; call node; ldarg value; call node; newweak weak<Node, Node>; stfld Node::edge
  ldunit; ret
}
fn start(count: i64): unit {
  ldarg count; ldzero Node; newarr Node; stsfld nodes
  ldarg count; ldzero weak<Node>; newarr weak<Node>; stsfld probes
  ldunit; ret
}
fn keep_first(count: i64): unit { ldsfld nodes; ldc i64 0; ldarg count; slice; stsfld nodes; ldunit; ret }
fn probe(i: i64): unit {
  ldsfld probes; ldarg i; ldelem; ldkey dead; ldfld Node::number; tail call print_i64
dead:
  ldc i64 -1; tail call print_i64
}
";

/// Random graphs, in which some nodes and ephemerons are old and some young. Minor collections must
/// clear nothing that is alive, and `collect` all that is not.
#[test]
fn exactly_what_is_reachable_stays() {
    const COUNT: usize = 24;
    const ROOTS: usize = 9;
    let mut random = fastrand::Rng::with_seed(1);
    let (mut rounds, mut expected) = (String::new(), Vec::new());
    for _ in 0..6 {
        let edges: Vec<_> = (0..COUNT).map(|_| [(); 2].map(|()| random.usize(..COUNT))).collect();
        let mut is_live: Vec<bool> = (0..COUNT).map(|i| i < ROOTS).collect();
        for (holder, &[key, value]) in edges.iter().enumerate().cycle().take(COUNT * COUNT) {
            is_live[value] |= is_live[holder] && is_live[key];
        }
        let pause = random.usize(..2 * COUNT);
        let wait = |step| if step == pause { "collect\n" } else { "" };
        rounds += &format!("ldc i64 {COUNT}; call start; pop\n");
        rounds += &repeat(COUNT, |i| format!("{}ldc i64 {i}; call make; pop\n", wait(i)));
        rounds += &repeat(COUNT, |i| {
            let [key, value] = edges[i];
            format!(
                "{}ldc i64 {i}; ldc i64 {key}; ldc i64 {value}; call link; pop\n",
                wait(COUNT + i)
            )
        });
        rounds +=
            &format!("ldc i64 {ROOTS}; call keep_first; pop; ldc i64 2000; call churn; pop\n");
        let probe = |i| format!("ldc i64 {i}; call probe; pop\n");
        rounds.extend((0..COUNT).filter(|&i| is_live[i]).map(probe));
        expected.extend((0..COUNT).filter(|&i| is_live[i]).map(|i| i as i64));
        rounds += &format!("collect\n{}", repeat(COUNT, probe));
        expected.extend((0..COUNT).map(|i| if is_live[i] { i as i64 } else { -1 }));
    }
    let source = format!("{NODES}fn main(): unit {{\n{rounds}ldunit; ret }}");
    let roomy = Options::default().optimise(false).nursery_size(16 << 10);
    assert_eq!(Runner::new(&source, &roomy).run(), Ok(expected.clone()));
    check(&source, &expected);
}

/// Each node holds the ephemeron that leads to the next, and they are made in a scattered order. To
/// go over the list once for each link would take hours.
#[test]
fn a_long_chain_is_followed_once() {
    let source = "
        fn main(): unit {
          local i: i64
          local at: i64
          ldc i64 100003; call start; pop
        make:
          ldloc i; call make; pop
          ldloc i; ldc i64 1; add; dup; stloc i; ldc i64 100003; clt; brtrue make
        link:
          ldloc i; ldc i64 7919; mul; ldc i64 100003; rem; dup; stloc at
          ldloc at; ldloc at; ldc i64 1; add; ldc i64 100003; rem; call link; pop
          ldloc i; ldc i64 1; sub; dup; stloc i; ldc i64 0; cgt; brtrue link
          ldc i64 1; call keep_first; pop; collect; ldc i64 100002; call probe; pop
          ldc i64 0; call keep_first; pop; collect; ldc i64 100002; tail call probe
        }";
    let mut runner = Runner::new(&format!("{NODES}{source}"), &Options::default());
    assert_eq!(runner.run(), Ok(vec![100_002, -1]));
}

#[test]
fn a_young_key_dies_in_a_minor_collection() {
    let source = "
        fn main(): unit {
          ldc i64 1; call start; pop; ldc i64 0; call make; pop
          ldc i64 0; ldc i64 0; ldc i64 0; call link; pop; ldc i64 0; call keep_first; pop
          ldc i64 50000; call churn; pop; ldc i64 0; tail call probe
        }";
    let mut runner = Runner::new(&format!("{NODES}{source}"), &Options::default());
    assert_eq!(runner.run(), Ok(vec![-1]));
    assert_eq!(runner.stats().major_collections, 0);
}
