//! Strongly connected components, by Tarjan's algorithm without recursion.

/// The components of a graph on `0..edges.len()`, each before any that reaches it.
pub fn components(edges: &[Vec<usize>]) -> Vec<Vec<usize>> {
    const UNSEEN: usize = 0;
    const PLACED: usize = usize::MAX;
    let mut low = vec![UNSEEN; edges.len()];
    let (mut open, mut path, mut components) = (Vec::new(), Vec::new(), Vec::new());
    for root in 0..edges.len() {
        if low[root] != UNSEEN {
            continue;
        }
        open.push(root);
        low[root] = open.len();
        path.push((root, 0, open.len()));
        while let Some((node, next, height)) = path.last_mut() {
            let (node, height) = (*node, *height);
            match edges[node].get(*next) {
                Some(&successor) if low[successor] == UNSEEN => {
                    open.push(successor);
                    low[successor] = open.len();
                    path.push((successor, 0, open.len()));
                }
                Some(&successor) => {
                    low[node] = low[node].min(low[successor]);
                    *next += 1;
                }
                None => {
                    path.pop();
                    if low[node] == height {
                        let component = open.split_off(height - 1);
                        component.iter().for_each(|&member| low[member] = PLACED);
                        components.push(component);
                    }
                }
            }
        }
    }
    components
}

/// Which nodes can reach themselves.
pub fn on_cycle(edges: &[Vec<usize>]) -> Vec<bool> {
    let mut cyclic = vec![false; edges.len()];
    for component in components(edges) {
        for &node in &component {
            cyclic[node] = component.len() > 1 || edges[node].contains(&node);
        }
    }
    cyclic
}

#[test]
fn cycles_are_told_from_the_paths_between_them() {
    let edges = [vec![1], vec![0, 2], vec![3], vec![3], vec![0]];
    assert_eq!(components(&edges), [vec![3], vec![2], vec![0, 1], vec![4]]);
    assert_eq!(on_cycle(&edges), [true, true, false, true, false]);
}
