//! Keeps the slots of an object in variables when nothing but loads and stores ever sees it.
//!
//! This is scalar replacement of aggregates. It is for objects with identity, such as a `ref` or a
//! local whose address was taken. Loads from any other fold in the simplifier.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::catalog::Catalog;
use crate::ssa::*;

pub fn replace_objects(catalog: &Catalog, func: &mut Function) -> bool {
    let mut objects = FxHashMap::<Value, SmallVec<[Var; 2]>>::default();
    for (value, inst) in func.insts() {
        if matches!(inst.op, Op::New(shape) if catalog.world.shapes[shape].has_identity) {
            objects.insert(value, SmallVec::new());
        }
    }
    if objects.is_empty() {
        return false;
    }
    for (_, inst) in func.insts() {
        let is_access = match (inst.op, inst.args.first().map(|&object| func.values[object].op)) {
            (Op::Load { shape, .. } | Op::Store(shape, _), Some(Op::New(made))) => {
                catalog.extends(made, shape)
            }
            (Op::KeepAlive, _) => true,
            _ => false,
        };
        inst.args[usize::from(is_access)..].iter().for_each(|arg| drop(objects.remove(arg)));
    }
    func.blocks
        .values()
        .flat_map(|block| block.exit.uses())
        .for_each(|arg| drop(objects.remove(&arg)));
    if objects.is_empty() {
        return false;
    }

    let (mut variables, mut aliases) = (Variables::default(), Aliases::default());
    for block in func.blocks.keys() {
        for inst in std::mem::take(&mut func.blocks[block].insts) {
            let ValueData { op, args, position, .. } = func.values[inst].clone();
            let object = if let Op::New(_) = op { Some(&inst) } else { args.first() };
            let Some(vars) = object.and_then(|object| objects.get_mut(object)) else {
                func.blocks[block].insts.push(inst);
                continue;
            };
            match op {
                Op::Load { slot, .. } => {
                    aliases.set(inst, variables.read(func, block, vars[slot as usize]))
                }
                Op::Store(_, slot) => variables.write(block, vars[slot as usize], args[1]),
                // Nothing can refer to the object weakly, but it would have kept its slots alive.
                Op::KeepAlive => {
                    for &var in vars.iter() {
                        let slot = variables.read(func, block, var);
                        if func.ty(slot) == Ty::Ref {
                            func.append(block, op, &[slot], Ty::Void, position);
                        }
                    }
                }
                _ => {
                    vars.extend(args.iter().map(|&arg| variables.declare(func.ty(arg))));
                    vars.iter().zip(args).for_each(|(&var, arg)| variables.write(block, var, arg));
                }
            }
        }
    }
    variables.finish(func, aliases);
    true
}
