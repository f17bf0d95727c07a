//! A kernel's parameters, and matching arguments to them.

use ilx::{Name, Scalar};

use crate::{Buffer, Device, Element, Error, Layout, RawBuffer};

/// One argument of a launch. Make it with `into`, from a `&Buffer` or any [`Element`].
#[derive(Clone, Debug)]
pub struct Argument<'a>(Given<'a>);

#[derive(Clone, Debug)]
enum Given<'a> {
    Buffer(&'a RawBuffer),
    Value(Layout, Vec<u8>),
}

impl<'a> From<&'a RawBuffer> for Argument<'a> {
    fn from(buffer: &'a RawBuffer) -> Argument<'a> {
        Argument(Given::Buffer(buffer))
    }
}

impl<'a, T: Element> From<&'a Buffer<T>> for Argument<'a> {
    fn from(buffer: &'a Buffer<T>) -> Argument<'a> {
        buffer.raw().into()
    }
}

impl<T: Element> From<T> for Argument<'_> {
    fn from(value: T) -> Self {
        let layout = T::layout();
        let mut bytes = vec![0; layout.extent().size()];
        value.encode(&mut bytes);
        Argument(Given::Value(layout, bytes))
    }
}

/// A parameter of the ILX function.
#[derive(Clone, Debug)]
pub(crate) struct Parameter {
    pub name: Name,
    /// The value's type, or that of the buffer's elements.
    pub layout: Layout,
    pub passing: Passing,
}

#[derive(Clone, Debug)]
pub(crate) enum Passing {
    /// As a pointer and a length.
    Buffer { written: bool },
    /// As one C parameter for each slot. Drivers disagree on how to pass a struct by value.
    Slots { slots: Vec<Scalar>, parts: Vec<Part> },
}

/// Where a slot's value is in the flat bytes of an argument.
#[derive(Clone, Debug)]
pub(crate) enum Part {
    Scalar {
        offset: usize,
        slot: usize,
    },
    /// The parts of whichever case the tag at `offset` names.
    Cases {
        offset: usize,
        cases: Vec<Vec<Part>>,
    },
}

/// An argument of the C function.
pub(crate) enum Passed<'a> {
    Memory(&'a RawBuffer),
    Bytes(Vec<u8>),
}

/// Checks `args` against the parameters of `kernel`, and gives the C function's arguments.
pub(crate) fn pass<'a>(
    kernel: &str,
    device: &Device,
    params: &[Parameter],
    args: &[Argument<'a>],
) -> Result<Vec<Passed<'a>>, Error> {
    if args.len() != params.len() {
        let (expected, found) = (params.len(), args.len());
        return Err(Error::Mismatch(format!(
            "`{kernel}` takes {expected} arguments, but the launch gives {found}"
        )));
    }
    let mut passed = Vec::new();
    let mut lent: Vec<(&RawBuffer, &Name, bool)> = Vec::new();
    for (param, Argument(given)) in params.iter().zip(args) {
        let mismatch =
            |problem| Error::Mismatch(format!("`{}` of `{kernel}` {problem}", param.name));
        match (&param.passing, given) {
            (&Passing::Buffer { written }, &Given::Buffer(buffer))
                if buffer.layout().fits(&param.layout) =>
            {
                if buffer.device() != device {
                    return Err(mismatch("is given a buffer of another device".into()));
                }
                if let Some((_, other, _)) = lent
                    .iter()
                    .find(|(other, _, changed)| other.is(buffer) && (written || *changed))
                {
                    return Err(mismatch(format!(
                        "is given the same buffer as `{other}`, and the kernel writes to it"
                    )));
                }
                lent.push((buffer, &param.name, written));
                let length = (buffer.len() as i64).to_ne_bytes();
                passed.extend([Passed::Memory(buffer), Passed::Bytes(length.into())]);
            }
            (Passing::Slots { slots, parts }, Given::Value(layout, bytes))
                if layout.fits(&param.layout) =>
            {
                let mut values: Vec<_> = slots.iter().map(|s| vec![0; s.size() as usize]).collect();
                unpack(parts, bytes, &mut values);
                for (&slot, mut value) in slots.iter().zip(values) {
                    // Checks rely on a `bool` being 0 or 1, and `Element` is safe to implement.
                    if slot == Scalar::Bool {
                        value[0] = value[0].min(1);
                    }
                    passed.push(Passed::Bytes(value));
                }
            }
            (passing, _) => {
                let expected = match passing {
                    Passing::Buffer { .. } => format!("buffer<{}>", param.layout),
                    Passing::Slots { .. } => param.layout.to_string(),
                };
                let found = match given {
                    Given::Buffer(buffer) => format!("buffer<{}>", buffer.layout()),
                    Given::Value(layout, _) => layout.to_string(),
                };
                return Err(mismatch(format!("has type `{expected}`, but is given `{found}`")));
            }
        }
    }
    Ok(passed)
}

fn unpack(parts: &[Part], bytes: &[u8], slots: &mut [Vec<u8>]) {
    for part in parts {
        match *part {
            Part::Scalar { offset, slot } => {
                let size = slots[slot].len();
                slots[slot].copy_from_slice(&bytes[offset..][..size]);
            }
            Part::Cases { offset, ref cases } => {
                let tag = u32::decode(&bytes[offset..][..4]);
                if let Some(parts) = tag.and_then(|tag| cases.get(tag as usize)) {
                    unpack(parts, bytes, slots);
                }
            }
        }
    }
}
