//! Breaks each rule, and each operation's typing in every way that one change can.

use super::{Rule, verify};
use crate::options::Options;
use crate::ssa::*;
use crate::testing::with_program;
use crate::world::{Position, World};

const MODULE: &str = r#"
    import fn print(x: i64): unit
    static total: i64
    class Cell [mut value: i64, fixed: f64] { virtual fn get(): i64 { ldc i64 0; ret } }
    fn f(cell: Cell): i64 {
      ldc i64 1; ldc u8 1; newarr u8; pop; ldstr "text"; pop; ldbuf i64 [1]; pop
      ldarg cell; ldunit; newweak weak<Cell>; pop
      ldarg cell; tail callvirt Cell::get
    }"#;

/// Every operation, well typed.
const OPERATIONS: &str = r#"f -> (i64) {
b0(v0: ref Cell, v1: i64, v2: f64, v3: bool, v4: u8, v5: memory.global):
  v10: i64 = neg(v1)
  v11: f64 = sqrt(v2)
  v12: bool = not(v3)
  v13: i64 = shl(v1, v1)
  v14: f64 = div(v2, nan.0x7ff8000000000001)
  v15: bool = ceq(v0, null)
  v16: bool = clt(1.5_f32, -inf_f32)
  v17: bool = below(v1, v1)
  v18: f32 = conv(v4)
  v19: u64 = bitcast(v2)
  v20: f64 = math pow(v2, v2)
  v21: ref = select(v3, v0, "text")
  trap_unless recheck.ranges(v3)
  assert_equal simplify(v4, 7_u8)
  assert_shape Cell peel-recursion(v0)
  v22: ref Cell = new Cell(v1, v2)
  v23: i64 = load_mut Cell 0(v0)
  v24: f64 = load Cell 1(v0)
  store Cell 0(v0, v1)
  v25: u32 = tag(v0)
  v26: bool = extends Cell(v0)
  v27: bool = has_shape Cell(v0)
  v28: ref = new_array array(v1, v4)
  v29: ref = new_copy str array(v28, v1, v1)
  v30: i64 = length(v28)
  v31: i64 = length_unbounded(v28)
  v32: u8 = load_element_mut array 0(v28, v1)
  v33: u8 = load_element str 0(v29, v1)
  store_element array 0(v28, v1, v4)
  v34: bool = str_equal(v29, v29)
  v35: i64 = slot_offset Cell 0()
  v36: i64 = element_offset array(v1)
  v37: i64 = load_at 0(v0, v1)
  store_at 0(v0, v1, v1)
  v38: i64 = load_global global0()
  store_global global0(v1)
  v39: ref = new_buffer memory.private i64 8 4()
  v40: ref = const_buffer table0()
  v41: memory.constant = buffer_memory(v40)
  v42: i64 = load_buffer i64 8 0(v41, v1)
  store_buffer type20 16 8(v5, v1, v2)
  v43: i64 = atomic add i64(v5, v1, v1)
  v44: f64 = atomic compare_exchange f64(v5, v1, v2, v2)
  v45: i64 = work_item local_id 2()
  barrier()
  independent(v3)
  v46: code = resolve lazy0()
  v50: f64x2 = vector splat(v2)
  v51: f64x2 = vector insert 1(v50, v2)
  v52: f64 = vector extract 1(v50)
  v53: i32x4 = vector load_buffer i32 4 0(v5, v1)
  vector store_buffer f64 8 0(v5, v1, v50)
  v54: f64x2 = vector sqrt(v50)
  v55: f64x2 = vector div(v50, v50)
  v56: i32x4 = vector shr(v53, 3_i32)
  v57: i64x2 = vector clt(v50, v50)
  v58: f64x2 = vector select(v57, v50, v50)
  v59: f32x4 = vector conv(v53)
  v60: u64x2 = vector bitcast(v50)
  v160: i64x2 = vector widen 1(v53)
  v161: f32x4 = vector narrow(v50, v50)
  v162: bool = vector any(v57)
  v61: bool = overflows mul(v4, v4)
  v62: i64 = popcnt(v1)
  v63: u8 = mulhi(v4, v4)
  v64: ref = new_copy str str(v29, v1, v1, v29, v1, v1)
  v65: i64 = str_compare(v29, v29)
  copy_elements array(v28, v1, v29, v1, v1)
  fill_elements array(v28, v1, v1, v4)
  v66: u32 = short_tag 1(v0)
  v67: i64 = hash 0(v0)
  v68: ref = new_weak weak(v0, null)
  v69: ref = load_weak key(v68)
  v70: bool = load_weak is_alive(v68)
  keep_alive(v0)
  collect()
  v71: i64 = origin()
  v72: code = method get(v0)
  v73: ref = capture()
  v74: bool = is_spent(v73)
  v75: ref = opaque(v0)
  abandon()
  return(v1)
}
"#;

/// What `f` and `print` take and give.
fn signature(callee: Callee) -> (Tys, Tys) {
    match callee {
        Callee::Direct(_) => ([Ty::Ref][..].into(), [Ty::I64][..].into()),
        _ => ([Ty::I64][..].into(), Tys::new()),
    }
}

fn with_symbols(test: impl FnOnce(&World, &Symbols)) {
    with_program(MODULE, &Options::default(), |program, _| {
        test(&program.catalog.world, program.runner.symbols(program.catalog, &program.functions));
    });
}

fn broken_rule(func: &Function, world: &World) -> Option<Rule> {
    verify(func, world, &signature).err().map(|fault| fault.rule)
}

#[test]
fn every_operation_prints_as_it_was_read() {
    with_symbols(|world, symbols| {
        let (id, func) = parse(OPERATIONS, symbols).unwrap();
        assert_eq!(broken_rule(&func, world), None);
        assert_eq!(Listing { id, func: &func, symbols }.to_string(), OPERATIONS);
    });
}

#[test]
fn every_operation_checks_its_operands_and_its_result() {
    with_symbols(|world, symbols| {
        let (_, mut func) = parse(OPERATIONS, symbols).unwrap();
        // No operation takes the address of code, and only one gives it.
        let misfit = func.add_param(Function::ENTRY, Ty::Code);
        for (inst, data) in func.insts() {
            let breaks_typing = |change: &dyn Fn(&mut ValueData)| {
                let mut broken = func.clone();
                change(&mut broken.values[inst]);
                broken.values[inst].shape = None;
                broken_rule(&broken, world) == Some(Rule::Typing)
            };
            let wrong = if data.ty == Ty::Code { Ty::Ref } else { Ty::Code };
            assert!(breaks_typing(&|it| it.ty = wrong), "the result of {:?}", data.op);
            assert!(breaks_typing(&|it| it.args.push(misfit)), "one more for {:?}", data.op);
            for index in 0..data.args.len() {
                assert!(breaks_typing(&|it| it.args[index] = misfit), "{index} of {:?}", data.op);
            }
        }
    });
}

/// Each line would be right but for one type or immediate.
#[test]
fn operations_check_what_they_are_applied_to() {
    let ill_typed = [
        "v9: i64 = sqrt(v1)",
        "v9: f64 = not(v2)",
        "v9: bool = neg(true)",
        "v9: bool = add(true, true)",
        "v9: f64 = rem(v2, v2)",
        "v9: f64 = xor(v2, v2)",
        "v9: f64 = clz(v2)",
        "v9: f64 = rotl(v2, v2)",
        "v9: bool = overflows add(v2, v2)",
        "v9: i32x4 = vector clz(v3)",
        "v9: i64 = add(v1, 1_u64)",
        "v9: i64 = math exp(v1)",
        "v9: f64 = math pow(v2)",
        "v9: bool = clt(v0, v0)",
        "v9: bool = below(1_u64, 1_u64)",
        "v9: bool = conv(v1)",
        "v9: i32 = bitcast(v2)",
        "v9: i64 = select(true, v1, v2)",
        "v9: f64 = load_mut Cell 0(v0)",
        "v9: ref = new Cell(v2, v1)",
        "store_global global0(v2)",
        "store_buffer i64 8 0(v4, v1, v1)",
        "v9: i64 = atomic add i64(v4, v1, v1)",
        "v9: i64 = atomic compare_exchange i64(v5, v1, v1)",
        "vector store_buffer i32 4 0(v4, v1, v3)",
        "v9: i32x4 = vector splat(v1)",
        "v9: i32x4 = vector div(v3, v3)",
        "v9: i32x4 = vector shl(v3, v3)",
        "v9: i32x4 = vector sqrt(v3)",
        "v9: u32x4 = vector ceq(v3, v3)",
        "v9: u32x4 = vector conv(v3)",
        "v9: i64x2 = vector bitcast(v3)",
        "v9: u64x2 = vector widen 0(v3)",
        "v9: i16x8 = vector narrow(v3)",
        "v9: i32 = vector any(v3)",
        "v9: i32x4 = add(v3, v3)",
    ];
    let ill_chosen = [
        "v9: ref = new array(1_u8)",
        "v9: i64 = load Cell 0(v0)",
        "v9: i64 = load Cell 2(v0)",
        "v9: u8 = load_mut array 0(v0)",
        "store Cell 2(v0, v1)",
        "v9: i64 = slot_offset Cell 2()",
        "v9: ref = new_array str(v1, 1_u8)",
        "v9: ref = new_copy array Cell(v0, v1, v1)",
        "fill_elements str(v0, v1, v1, 1_u8)",
        "v9: ref = new_weak Cell(v0, v0)",
        "v9: u32 = short_tag 3(v0)",
        "v9: u8 = load_element array 0(v0, v1)",
        "v9: i64 = load_element_mut Cell 0(v0, v1)",
        "store_element str 0(v0, v1, 1_u8)",
        "v9: i64 = element_offset Cell(v1)",
        "v9: i64 = load_global global1()",
        "v9: ref = const_buffer table1()",
        "v9: ref = new_buffer memory.global i64 8 4()",
        "v9: i64 = work_item global_id 3()",
        "v9: i32 = vector extract 4(v3)",
    ];
    with_symbols(|world, symbols| {
        for (rule, lines) in [(Rule::Typing, &ill_typed[..]), (Rule::Immediate, &ill_chosen)] {
            for line in lines {
                let params =
                    "v0: ref, v1: i64, v2: f64, v3: i32x4, v4: memory.constant, v5: memory.global";
                let text = format!("f -> () {{\nb0({params}):\n{line}\nreturn()\n}}");
                let (_, func) = parse(&text, symbols).unwrap();
                assert_eq!(broken_rule(&func, world), Some(rule), "{line}");
            }
        }
    });
}

#[test]
fn each_rule_of_form_can_be_broken() {
    let cases = [
        (Rule::Entry, "jump b0(v0, v1)"),
        (Rule::Reducible, "branch true, b1(), b2(); b1(): jump b2(); b2(): jump b1()"),
        (Rule::Placement, "v2: i64 = param(); return(v2)"),
        (Rule::Placement, "v2: ref = const(); return(v1)"),
        (Rule::SingleDefinition, "v2: i64 = neg(v1); v2: i64 = neg(v1); return(v2)"),
        (Rule::Dominance, "v2: i64 = neg(v3); v3: i64 = neg(v1); return(v2)"),
        (
            Rule::Dominance,
            "branch true, b1(), b2(); b1(): v2: i64 = neg(v1); jump b2(); b2(): return(v2)",
        ),
        (Rule::Annotation, "v2: i64 Cell = neg(v1); return(v2)"),
        (
            Rule::Typing,
            "jump b1(v1); b1(v2: i64): call_import print(v2) then b2; b2(): v3: void = neg(v1); return(v1)",
        ),
        (Rule::Edge, "jump b1(v0); b1(v2: i64): return(v2)"),
        (Rule::Edge, "jump b1(); b1(v2: i64): return(v2)"),
        (Rule::Exit, "branch v1, b1(), b1(); b1(): return(v1)"),
        (Rule::Exit, "switch 1.5, b1(); b1(): return(v1)"),
        (Rule::Exit, "switch v1"),
        (Rule::Exit, "return(v0)"),
        (Rule::Exit, "throw v1"),
        (Rule::Exit, "throw v0, v0"),
        (Rule::Call, "tail call f(v1)"),
        (Rule::Call, "call f(v0) then b1; b1(v2: ref): return(v1)"),
        (Rule::Call, "tail call_import print(v1)"),
        (Rule::Call, "tail call_virtual get(v0, v1)"),
        (Rule::Call, "tail call_code(v0)"),
        (Rule::Call, "tail call_handle Cell(v0, v0, v0)"),
        (Rule::Call, "tail call_suspend Cell(v1)"),
        (Rule::Call, "tail call_resume Cell(v0, v1, v0)"),
        (Rule::Call, "tail call_reply Cell(1.5)"),
        (Rule::Call, "call_reply Cell(v1) then b1; b1(v2: i64): return(v2)"),
        (
            Rule::Call,
            "call_guarded f(v0) then b1 catch b2; b1(v2: i64): return(v2); b2(v3: ref): throw v3",
        ),
        (Rule::Handler, "call f(v0) then b1 catch b2; b1(v2: i64): return(v2); b2(): return(v1)"),
        (Rule::Handler, "tail call_guarded f(v0, v0, v0)"),
        (Rule::Continuation, "call f(v0) then b1; b1(v2: i64): jump b1(v2)"),
    ];
    with_symbols(|world, symbols| {
        for (rule, code) in cases {
            let text =
                format!("f -> (i64) {{\nb0(v0: ref, v1: i64):\n{}\n}}", code.replace("; ", "\n"));
            let (_, func) = parse(&text, symbols).unwrap_or_else(|error| panic!("{code}: {error}"));
            assert_eq!(broken_rule(&func, world), Some(rule), "{code}");
        }
        let mut func = Function::new("f".into(), Tys::new());
        let null = func.constant(Const::Null);
        func.append(Function::ENTRY, Op::Select, &[null; 3], Ty::Ref, Position::default());
        let fault = verify(&func, world, &signature).unwrap_err().to_string();
        assert_eq!(
            fault,
            "v1 breaks the rule that operands and results have the types of their operation"
        );
    });
}

#[test]
fn a_mistake_in_the_text_has_its_line() {
    with_symbols(|_, symbols| {
        let error = parse("f -> () {\nb0():\n  v0: ref = new Absent()\n", symbols).unwrap_err();
        assert_eq!(error, "line 3: expected a shape, and found \"Absent\"");
    });
}
