// What translated code calls. An integer is a BigInt, a `str` a Buffer, and an array or buffer an
// Array. Any other value with parts is `{type, tag, fields}`.
'use strict';

// Calls and exceptions. A tail call returns to the nearest `call`, which is its trampoline.
class TailCall { constructor(callee, args) { this.callee = callee; this.args = args; } }
class Thrown { constructor(value) { this.value = value; } }
class Trap { constructor(kind) { this.kind = kind; } }
const trap = kind => { throw new Trap(kind); };
const trapOf = error => error instanceof Thrown ? 'uncaught exception' : error instanceof RangeError ? 'stack overflow' : error.kind;
const some = value => value === null ? trap('null reference') : value;
const caught = (error, handler) => { if (handler < 0 || !(error instanceof Thrown)) throw error; return error.value; };
function call(callee, args) {
  let result = callee.code(callee.T, ...args);
  while (result instanceof TailCall) result = result.callee.code(result.callee.T, ...result.args);
  return result;
}
function guard(callee, args) {
  const instead = {'out of memory': some(args.pop()), 'stack overflow': some(args.pop())};
  try { return call(callee, args); } catch (error) { throw trapOf(error) in instead ? new Thrown(instead[trapOf(error)]) : error; }
}

// Types, their lists and function pointers are interned, so `===` compares them.
const remember = (map, key, make) => map.get(key) ?? (map.set(key, make()), map.get(key));
const newList = types => Object.assign(types, {known: new Map()});
const NONE = newList([]);
const list = (...types) => types.reduce((T, next) => remember(T.known, next, () => newList([...T, next])), NONE);
const type = (head, args) => remember(args.known, head, () => ({head, args, constants: []}));
const pointer = (code, T) => remember(T.known, code, () => ({code, T}));
const resolve = (written, T) => remember(T.known, written, () => written(T));
const describe = type => type.info ??= typeof type.head === 'function' ? type.head(type.args) : {};
const isObjectType = type => type.head === 'object' || 'base' in describe(type);
const isScalar = type => typeof type.head === 'string' && type.head in ops;
function dispatch(object, method, own) {
  const found = describe(object.type).methods[method];
  return own === NONE ? found : pointer(found.code, list(...found.T, ...own));
}

// Data. What has neither fields nor identity is one constant, and so is any case without fields.
function construct(type, tag, fields) {
  const isConstant = fields.length === 0 && (describe(type).cases || !describe(type).identity);
  return isConstant ? type.constants[tag] ??= {type, tag, fields} : {type, tag, fields};
}
function zero(type) {
  const {isStruct, fields, cases} = describe(type), bare = cases?.indexOf(NONE);
  if (isStruct) return type.zero ??= construct(type, 0, fields.map(zero));
  if (bare >= 0) return construct(type, bare, []);
  if (type.head === 'array' || type.head.startsWith?.('Buffer')) return type.zero ??= [];
  return isScalar(type) ? ops[type.head].fromBits(0n) : type.head === 'str' ? literal('') : type.head === 'unit' ? undefined : null;
}
const fieldsOf = (union, tag) => some(union).tag === tag ? union.fields : trap('invalid cast');
const box = (of, value) => isObjectType(of) ? value : {type: type('box', list(of)), fields: [value]};
function isInstance(wanted, object) {
  if (object?.type.head === 'box') return wanted.head === 'object' || object.type.args[0] === wanted;
  for (let type = object?.type; type; type = describe(type).base) if (type === wanted) return true;
  return false;
}
function unbox(wanted, object) {
  if (isObjectType(wanted)) return object === null || isInstance(wanted, object) ? object : trap('invalid cast');
  return isInstance(wanted, some(object)) ? object.fields[0] : trap('invalid cast');
}
function equal(a, b) {
  if (a instanceof Buffer) return a.equals(b);
  const {isStruct, identity} = a?.type ? describe(a.type) : {};
  return isStruct && !identity ? a.fields.every((field, i) => equal(field, b.fields[i])) : a === b;
}
const hashes = new WeakMap();
const isKey = type => isObjectType(type) || describe(type).identity || type.head === 'array' || type.head === 'str';
const identityHash = (type, key) => key && isKey(type) ? remember(hashes, key, () => BigInt(Math.floor(Math.random() * 2 ** 32))) : 0n;
const compare = {ceq: equal, cne: (a, b) => !equal(a, b), clt: (a, b) => a < b, cle: (a, b) => a <= b, cgt: (a, b) => a > b, cge: (a, b) => a >= b};

// Arrays, strings and buffers.
const range = (array, start, length) =>
  start < 0 || length < 0 || start + length > array.length ? trap('index out of range') : [Number(start), Number(start + length)];
const index = (array, i) => range(array, i, 1n)[0];
const newArray = (length, value) => length < 0 ? trap('index out of range') : length > 1 << 25 ? trap('out of memory') : Array(Number(length)).fill(value);
const loadElement = (array, i) => array instanceof Buffer ? BigInt(array[index(array, i)]) : array[index(array, i)];
const storeElement = (array, i, value) => array[index(array, i)] = value;
const address = (parts, i) => ({get: () => parts[i], set: value => parts[i] = value});
const elementAddress = (array, i) => address(array, index(array, i));
const literals = new Map(), literal = text => remember(literals, text, () => Buffer.from(text, 'latin1'));
const elements = (from, start, length) => Array.from(from.slice(...range(from, start, length)), x => from instanceof Buffer ? BigInt(x) : x);
const newString = (bytes, start, length) => Buffer.from(elements(bytes, start, length).map(Number));
const slice = (from, start, length) => (from instanceof Buffer ? newString : elements)(from, start, length);
const concat = (a, b) => a instanceof Buffer ? Buffer.concat([a, b]) : a.concat(b);
const fillElements = (array, start, length, value) => array.fill(value, ...range(array, start, length));
function copyElements(to, at, from, start, length) {
  const [first] = range(to, at, length);
  elements(from, start, length).forEach((value, i) => to[first + i] = value);
}
const replaced = (whole, [at, ...path], value) => at === undefined ? value : {...whole, fields: whole.fields.with(at, replaced(whole.fields[at], path, value))};
const storePart = (path, buffer, i, value) => storeElement(buffer, i, replaced(loadElement(buffer, i), path, value));
// The value whose bytes are all zero. This traps unless the type is flat.
function zeroBytes(type, outer = []) {
  if (isScalar(type) || type.head === 'unit') return zero(type);
  const {isStruct, identity, fields, cases} = describe(type);
  if (!(isStruct || cases) || identity || outer.includes(type) || outer.length > 100) trap('invalid cast');
  return type.zeroBytes ??= construct(type, 0, (cases ?? [fields]).map(fields => fields.map(field => zeroBytes(field, [...outer, type])))[0]);
}
function atomic(op, name, buffer, i, value, replacement) {
  const old = loadElement(buffer, i);
  storeElement(buffer, i, name === 'exchange' ? value : name in op ? op[name](old, value) : op.bits(old) === op.bits(value) ? replacement : old);
  return old;
}

// Arithmetic: `ops.i32.add` and so on.
function integer(width, isSigned) {
  const wrap = x => isSigned ? BigInt.asIntN(width, x) : BigInt.asUintN(width, x), bits = x => BigInt.asUintN(width, x);
  const least = wrap(isSigned ? 1n << BigInt(width - 1) : 0n), most = wrap(least - 1n), count = n => n & BigInt(width - 1);
  const divisor = x => x || trap('divide by zero'), exact = x => wrap(x) === x ? x : null;
  const digits = x => bits(x).toString(2).padStart(width, '0'), rotl = (a, n) => wrap(bits(a) << count(n) | bits(a) >> count(-n));
  return {
    bits, fromBits: wrap, neg: a => wrap(-a), abs: a => wrap(a < 0 ? -a : a), not: a => wrap(~a),
    conv: x => typeof x !== 'number' ? wrap(BigInt(x)) : x <= least ? least : x >= most ? most : BigInt(Math.trunc(x) || 0),
    add: (a, b) => wrap(a + b), sub: (a, b) => wrap(a - b), mul: (a, b) => wrap(a * b), div: (a, b) => wrap(a / divisor(b)), rem: (a, b) => a % divisor(b),
    min: (a, b) => a < b ? a : b, max: (a, b) => a < b ? b : a, and: (a, b) => a & b, or: (a, b) => a | b, xor: (a, b) => a ^ b,
    shl: (a, n) => wrap(a << count(n)), shr: (a, n) => a >> count(n), rotl, rotr: (a, n) => rotl(a, -n), mulhi: (a, b) => a * b >> BigInt(width),
    'add.ovf': (a, b) => exact(a + b), 'sub.ovf': (a, b) => exact(a - b), 'mul.ovf': (a, b) => exact(a * b),
    clz: a => BigInt(digits(a).search(/1|$/)), ctz: a => BigInt(/0*$/.exec(digits(a))[0].length), popcnt: a => BigInt(digits(a).split('1').length - 1),
  };
}
function float(Floats, Bits, round) {
  const floats = new Floats(1), bits = new Bits(floats.buffer), word = Bits === Uint32Array ? Number : BigInt;
  const exact = {
    neg: a => -a, add: (a, b) => a + b, sub: (a, b) => a - b, mul: (a, b) => a * b, div: (a, b) => a / b, fmod: (a, b) => a % b,
    nearest: a => Math.abs(a % 1) === 0.5 ? 2 * Math.round(a / 2) : Math.round(a), exp2: a => 2 ** a,
    pow: (a, b) => a === 1 || a === -1 && Math.abs(b) === Infinity ? 1 : a ** b,
    // A sticky bit keeps a long integer from being rounded twice on its way to 32 bits.
    conv: x => Number(word === Number && typeof x === 'bigint' && BigInt.asIntN(54, x) !== x && x & 0xfffn ? x & ~0xfffn | 0x800n : x),
  };
  const rounded = [...Object.getOwnPropertyNames(Math), ...Object.keys(exact)].map(name => [name, (...xs) => round((exact[name] ?? Math[name])(...xs))]);
  return {...Object.fromEntries(rounded), bits: x => (floats[0] = x, BigInt(bits[0])), fromBits: x => (bits[0] = word(x), floats[0])};
}
const ops = {
  bool: {fromBits: Boolean, not: a => !a, and: (a, b) => a && b, or: (a, b) => a || b, xor: (a, b) => a !== b},
  f32: float(Float32Array, Uint32Array, Math.fround), f64: float(Float64Array, BigUint64Array, x => x),
  ...Object.fromEntries([8, 16, 32, 64].flatMap(width => [['i' + width, integer(width, true)], ['u' + width, integer(width, false)]])),
};

// The host, which has the imports and the exit status of `ilx run`.
function showFloat(x) {
  if (!Number.isFinite(x)) return String(x).replace('Infinity', 'inf');
  if (x !== 0 && (Math.abs(x) < 1e-4 || Math.abs(x) >= 1e16)) return x.toExponential().replace('+', '');
  return Object.is(x, -0) ? '-0.0' : Number.isInteger(x) ? x.toFixed(1) : String(x);
}
const print = text => void process.stdout.write(text);
const imports = new Map([['print_str', print], ['print_i64', x => print(x + '\n')], ['print_f64', x => print(showFloat(x) + '\n')]]);
const host = name => imports.get(name) ?? trap(`nothing offers the import ${name}`);
function run(main) {
  try { call(pointer(main, NONE), []); } catch (error) {
    if (!trapOf(error)) throw error;
    process.stderr.write(`trap: ${trapOf(error)}\n`);
    process.exitCode = 3;
  }
}
