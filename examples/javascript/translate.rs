//! Translates an erased module, and what it uses of the prelude, into one script for Node.
//!
//! The script names things by their ids: `f7` is a function, `d7` a declared type and `t7` any type.
//! Generic code is shared, and takes its type arguments as the list `T`. The operand stack becomes
//! the variables `s0`, `s1` and so on, and labels become the cases of a `switch` in a loop.

use ilx_jit::ilx::*;
use indexmap::IndexSet;

/// The script that runs the `main` of `module`, which must be erased. It has only what `main` reaches.
pub fn script(module: &Verified) -> Result<String, String> {
    let main = module.function_named("main").ok_or("the module has no `main`")?;
    let mut this = Translator { module, types: module.types.clone(), mentioned: IndexSet::new() };
    let main = this.mention(Item::Function(main));
    let zeros = join(module.static_ids(), |id| {
        format!("[{}, zero({})]", id.index(), this.ty(module[id].ty))
    });
    let mut definitions = Vec::new();
    while let Some(&item) = this.mentioned.get_index(definitions.len()) {
        definitions.push(match item {
            Item::Function(id) => this.function(id)?,
            Item::Declaration(id) => this.declaration(id),
            Item::Type(ty) => this.type_definition(ty),
        });
    }
    let start = format!("const T = NONE, statics = Object.fromEntries([{zeros}]);\nrun({main});");
    Ok([include_str!("runtime.js"), &definitions.join("\n"), &start].join("\n"))
}

/// Runs `script` on a thread of its own, since Node's first has room for only some thousands of calls.
pub fn on_large_stack(script: &str) -> String {
    let options = "{eval: true, resourceLimits: {stackSizeMb: 64}}";
    let worker = format!("new (require('worker_threads').Worker)(`(${{script}})()`, {options})");
    format!(
        "function script() {{\n{script}\n}}\n{worker}.on('exit', code => process.exitCode = code);\n"
    )
}

/// Something that the script must define.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Item {
    Function(FuncId),
    Declaration(TypeId),
    Type(Type),
}

struct Translator<'m> {
    module: &'m Verified,
    /// The module's types, and those that queries have added.
    types: Types,
    mentioned: IndexSet<Item>,
}

impl Translator<'_> {
    fn mention(&mut self, item: Item) -> String {
        self.mentioned.insert(item);
        match item {
            Item::Function(id) => format!("f{}", id.index()),
            Item::Declaration(id) => format!("d{}", id.index()),
            Item::Type(ty) => format!("t{}", ty.index()),
        }
    }

    /// An expression for `ty`, in code whose type arguments are `T`.
    fn ty(&mut self, ty: Type) -> String {
        format!("resolve({}, T)", self.mention(Item::Type(ty)))
    }

    fn type_definition(&mut self, ty: Type) -> String {
        let value = match self.types[ty].clone() {
            TypeKind::Var(index) => format!("T[{index}]"),
            kind => format!("type({}, {})", self.head(ty), self.list(kind.children())),
        };
        format!("function t{}(T) {{ return {value}; }}", ty.index())
    }

    fn list(&mut self, types: impl IntoIterator<Item = Type>) -> String {
        format!("list({})", join(types, |ty| self.ty(ty)))
    }

    /// What stands for the outermost constructor of `ty`.
    fn head(&mut self, ty: Type) -> String {
        match self.types[ty] {
            TypeKind::Named(id, _) => self.mention(Item::Declaration(id)),
            TypeKind::Scalar(scalar) => format!("'{}'", scalar.name()),
            TypeKind::Buffer(space, _) => format!("'Buffer{space:?}'"),
            TypeKind::Unit => "'unit'".into(),
            TypeKind::Str => "'str'".into(),
            TypeKind::Object => "'object'".into(),
            TypeKind::Array(_) => "'array'".into(),
            TypeKind::Weak(..) => "'weak'".into(),
            TypeKind::FnPtr(..) => "'fnptr'".into(),
            _ => "'other'".into(),
        }
    }

    /// A function from type arguments to what the runtime must know of a declared type.
    fn declaration(&mut self, id: TypeId) -> String {
        let module = self.module;
        let vars: Vec<_> =
            (0..module[id].generics.len()).map(|i| self.types.var(i as u32)).collect();
        let ty = self.types.named(id, &vars);
        let fields = module.fields(&mut self.types, ty);
        let is_mutable = fields.iter().any(|(field, _)| field.mutable);
        let fields = self.list(fields.into_iter().map(|(_, ty)| ty));
        let parts = match &module[id].kind {
            DeclKind::Struct => "isStruct: true".into(),
            DeclKind::Union(cases) => {
                let cases = join(0..cases.len() as u32, |case| {
                    let fields = module.case_fields(&mut self.types, ty, case);
                    self.list(fields)
                });
                format!("cases: [{cases}]")
            }
            _ => {
                let base = module.base_type(&mut self.types, ty).unwrap_or(Type::OBJECT);
                format!("base: {}, methods: {{{}}}", self.ty(base), self.method_table(id, ty))
            }
        };
        let identity = module.has_identity(id) || is_mutable;
        let index = id.index();
        format!(
            "function d{index}(T) {{ return {{fields: {fields}, identity: {identity}, {parts}}}; }}"
        )
    }

    /// For each method that `class` or a base introduces, what runs on an instance of `class`.
    fn method_table(&mut self, class: TypeId, ty: Type) -> String {
        let module = self.module;
        let ancestors = std::iter::successors(Some(class), |&id| module.base_class(id));
        let methods = ancestors.flat_map(|id| module.methods(id));
        join(methods.filter(|&&method| module.root_method(method) == method), |&root| {
            let method = FuncRef { id: module.implementation(class, root), type_args: [].into() };
            format!("{}: {}", root.index(), self.pointer(Some(ty), &method))
        })
    }

    /// A function with its type arguments. A method's begin with those of the class that declares it.
    fn pointer(&mut self, receiver: Option<Type>, function: &FuncRef) -> String {
        let declarer = receiver.zip(self.module[function.id].owner());
        let declarer = declarer.and_then(|(ty, id)| self.module.as_base(&mut self.types, ty, id));
        let mut args: Vec<_> = declarer.iter().flat_map(|&ty| self.types[ty].children()).collect();
        args.extend(&function.type_args);
        format!("pointer({}, {})", self.mention(Item::Function(function.id)), self.list(args))
    }

    fn function(&mut self, id: FuncId) -> Result<String, String> {
        let (module, function) = (self.module, &self.module[id]);
        let args = join(0..function.params.len(), |index| format!("a{index}"));
        let receiver = if function.owner().is_some() { "self, " } else { "" };
        let name = quoted(function.name.as_bytes());
        let mut lines = vec![format!("function f{}(T, {receiver}{args}) {{ // {name}", id.index())];
        for &case in module.cases(id) {
            let FunctionKind::Case { pattern, .. } = module[case].kind else { continue };
            let call = format!("{}(T[0].args, {args})", self.mention(Item::Function(case)));
            lines.push(format!("if (T[0].head === {}) return {call};", self.head(pattern)));
        }
        match &function.body {
            Some(body) => self.body(body, module.stacks(BodyId::Function(id)), &mut lines)?,
            None => lines.push(format!("return host({name})({args});")),
        }
        Ok(lines.join("\n  ") + "\n}")
    }

    fn body(&mut self, body: &Body, stacks: Stacks, lines: &mut Vec<String>) -> Result<(), String> {
        let depths = (0..body.code.len()).filter_map(|at| Some(stacks.before(at)?.depth()));
        let slots = join(0..=depths.max().unwrap_or(0), |slot| format!("s{slot}"));
        lines.push(format!("let label = -1, handler = -1, {slots};"));
        for (index, local) in body.locals.iter().enumerate() {
            lines.push(format!("let l{index} = zero({});", self.ty(local.ty)));
        }
        lines.push("for (;;) try { switch (label) { case -1:".into());
        let mut handlers = vec![-1];
        for (at, (instr, _)) in body.code.iter().enumerate() {
            let mut line = String::new();
            match instr {
                Instr::Label(label) => line = format!("case {}: ", label.index()),
                Instr::Try(label) => handlers.push(label.index() as i64),
                Instr::EndTry => drop(handlers.pop()),
                _ => {
                    if let Some(stack) = stacks.before(at) {
                        lines.push(format!("  {};", self.instruction(instr, stack)?));
                    }
                    continue;
                }
            }
            lines.push(format!("{line}handler = {};", handlers[handlers.len() - 1]));
        }
        lines.push("} } catch (error) { s0 = caught(error, handler); label = handler; }".into());
        Ok(())
    }

    /// The statement for one instruction, which finds operands of the types in `stack`.
    fn instruction(&mut self, instr: &Instr, stack: Stack) -> Result<String, String> {
        use Instr::*;
        let depth = stack.depth();
        let top = |count: usize| join(depth - count..depth, |slot| format!("s{slot}"));
        let set = |pops: usize, value: String| format!("s{} = {value}", depth - pops);
        // Each of these calls the runtime on the top operands, and the first keeps the result.
        let apply = |pops, function: &str| set(pops, format!("{function}({})", top(pops)));
        let effect = |pops, function: &str| format!("{function}({})", top(pops));
        let x = format!("s{}", depth.saturating_sub(1));
        let scalar = || stack.peek(0).as_scalar().map_or("", Scalar::name);
        let goto =
            |label: &ilx_jit::ilx::Label| format!("{{ label = {}; continue; }}", label.index());
        // Most instructions that name a type name just one.
        let ty = instr.types().first().map(|&ty| self.ty(ty)).unwrap_or_default();
        Ok(match instr {
            Loc(_) | Pop | Opaque | Barrier | Independent | KeepAlive | Collect => String::new(),
            Const(literal) => set(0, number(*literal)),
            Str(bytes) => set(0, format!("literal({})", quoted(bytes))),
            Unit => set(0, "undefined".into()),
            Zero(_) => set(0, format!("zero({ty})")),
            LoadSelf => set(0, "self".into()),
            Load(place) => set(0, variable(*place)?),
            Store(place) => format!("{} = {x}", variable(*place)?),
            Address(place) => {
                set(0, format!("{{get: () => {0}, set: v => {0} = v}}", variable(*place)?))
            }
            LoadIndirect => set(1, format!("{x}.get()")),
            StoreIndirect => format!("s{}.set({x})", depth - 2),
            Dup => set(0, x),

            Unary(op) => apply(1, &format!("ops.{}.{}", scalar(), op.name())),
            Binary(op) => apply(2, &format!("ops.{}.{}", scalar(), op.name())),
            Checked(op, label) => {
                let result = apply(2, &format!("ops.{}['{}']", scalar(), op.name()));
                format!("if (({result}) === null) {}", goto(label))
            }
            Math(op) => apply(op.arity(), &format!("ops.{}.{}", scalar(), op.name())),
            Compare(op) => apply(2, &format!("compare.{}", op.name())),
            Convert(to) => apply(1, &format!("ops.{}.conv", to.name())),
            Bitcast(to) => {
                set(1, format!("ops.{}.fromBits(ops.{}.bits({x}))", to.name(), scalar()))
            }

            Branch(label) => goto(label),
            BranchIf(when, label) => format!("if ({x} === {when}) {}", goto(label)),
            Switch(labels) => {
                let arms =
                    labels.iter().zip(0..).map(|(label, i)| format!("case {i}n: {}", goto(label)));
                format!("switch ({x}) {{ {} }}", arms.collect::<String>())
            }
            Return => format!("return {x}"),
            Throw | Rethrow(_) => format!("throw new Thrown(some({x}))"),
            Trap => "trap('unreachable')".into(),
            Call(callee) | TailCall(callee) => {
                let (pops, target) = self.callee(callee, stack)?;
                let args = format!("({target}, [{}])", top(pops));
                match (instr, callee) {
                    (TailCall(_), _) => format!("return new TailCall{args}"),
                    (_, Callee::Guarded(_)) => set(pops, format!("guard{args}")),
                    _ => set(pops, format!("call{args}")),
                }
            }
            FunctionPointer(function) => set(0, self.pointer(None, function)),

            NewObject(class) => {
                let count = self.module.fields(&mut self.types, *class).len();
                set(count, format!("construct({ty}, 0, [{}])", top(count)))
            }
            LoadField(field) => set(1, format!("some({x}).fields[{}]", field.index)),
            StoreField(field) => format!("some(s{}).fields[{}] = {x}", depth - 2, field.index),
            FieldAddress(field) => set(1, format!("address(some({x}).fields, {})", field.index)),
            NewData(case) => {
                let count = self.module.case_fields(&mut self.types, case.union, case.index).len();
                set(count, format!("construct({ty}, {}, [{}])", case.index, top(count)))
            }
            IsData(case) => set(1, format!("some({x}).tag === {}", case.index)),
            LoadData(case, field) => set(1, format!("fieldsOf({x}, {})[{field}]", case.index)),
            StoreData(case, field) => {
                format!("fieldsOf(s{}, {})[{field}] = {x}", depth - 2, case.index)
            }
            DataCase(_, arms) => {
                let arms = arms.iter().map(|(case, label)| format!("case {case}: {}", goto(label)));
                format!("switch (some({x}).tag) {{ {} }}", arms.collect::<String>())
            }

            NewArray(_) => apply(2, "newArray"),
            Length => set(1, format!("BigInt({x}.length)")),
            LoadElement => self.if_flat(stack.peek(1)) + &apply(2, "loadElement"),
            StoreElement => self.if_flat(stack.peek(2)) + &effect(3, "storeElement"),
            ElementAddress => apply(2, "elementAddress"),
            CopyElements => effect(5, "copyElements"),
            FillElements => effect(4, "fillElements"),
            Slice => apply(3, "slice"),
            Concat => apply(2, "concat"),
            NewStr => apply(3, "newString"),
            NewBytes => apply(3, "elements"),
            CompareStr => set(2, format!("BigInt(Buffer.compare({}))", top(2))),
            SameStr => apply(2, "Object.is"),
            Box(_) => set(1, format!("box({ty}, {x})")),
            Unbox(_) | CastClass(_) => set(1, format!("unbox({ty}, {x})")),
            IsInstance(_) => set(1, format!("isInstance({ty}, {x})")),
            IsNull => set(1, format!("{x} === null")),

            NewWeak(_) => apply(2, "Array.of"),
            LoadKey(label) => format!("if ({x} === null) {} {x} = {x}[0]", goto(label)),
            LoadValue(label) => format!("if ({x} === null) {} {x} = {x}[1]", goto(label)),
            IdentityHash(_) => set(1, format!("identityHash({ty}, {x})")),

            NewBuffer(_, _, length) => set(0, format!("Array({length}).fill(zeroBytes({ty}))")),
            ConstBuffer(_, literals) => set(0, format!("[{}]", join(literals, |&c| number(c)))),
            StorePart(path) => {
                let path = join(path, |field| field.index.to_string());
                self.if_flat(stack.peek(2)) + &format!("storePart([{path}], {})", top(3))
            }
            Atomic(op) => {
                let pops = if *op == AtomicOp::CompareExchange { 4 } else { 3 };
                set(pops, format!("atomic(ops.{}, '{}', {})", scalar(), op.name(), top(pops)))
            }
            WorkItem(query, _) => set(0, format!("{}n", u8::from(!query.name().ends_with("_id")))),
            _ => return Err(format!("{instr:?} has no translation")),
        })
    }

    /// How many operands a call takes, and an expression for the function that it runs.
    fn callee(&mut self, callee: &Callee, stack: Stack) -> Result<(usize, String), String> {
        let arity = |function: &FuncRef| self.module[function.id].params.len();
        let checked = |pops: usize| format!("some(s{})", stack.depth() - pops);
        Ok(match callee {
            Callee::Function(function) => (arity(function), self.pointer(None, function)),
            Callee::Guarded(function) => (arity(function) + 2, self.pointer(None, function)),
            Callee::Method(class, method) => {
                let pops = arity(method) + 1;
                (pops, format!("({}, {})", checked(pops), self.pointer(Some(*class), method)))
            }
            Callee::Virtual(_, method) => {
                let pops = arity(method) + 1;
                let root = self.module.root_method(method.id).index();
                let own = self.list(method.type_args.iter().copied());
                (pops, format!("dispatch({}, {root}, {own})", checked(pops)))
            }
            // The pointer is a last argument too, which JavaScript lets a function ignore.
            Callee::Pointer(ty) => (self.types[*ty].children().count(), checked(1)),
            _ => return Err(format!("{callee:?} has no translation")),
        })
    }

    /// Generic code may hold a buffer of a type that is not flat, and must trap if it uses one.
    fn if_flat(&mut self, container: Type) -> String {
        let TypeKind::Buffer(_, element) = self.types[container] else { return String::new() };
        format!("zeroBytes({}); ", self.ty(element))
    }
}

fn variable(place: Place) -> Result<String, String> {
    match place {
        Place::Arg(index) => Ok(format!("a{index}")),
        Place::Local(index) => Ok(format!("l{index}")),
        Place::Static(id) => Ok(format!("statics[{}]", id.index())),
        _ => Err("the module is not erased".into()),
    }
}

fn number(literal: Literal) -> String {
    format!("ops.{}.fromBits({}n)", literal.scalar().name(), literal.bits())
}

/// A string with a character for each byte. Its escapes mean the same in Rust and in JavaScript.
fn quoted(bytes: &[u8]) -> String {
    format!("'{}'", bytes.escape_ascii())
}

fn join<T>(items: impl IntoIterator<Item = T>, show: impl FnMut(T) -> String) -> String {
    items.into_iter().map(show).collect::<Vec<_>>().join(", ")
}
