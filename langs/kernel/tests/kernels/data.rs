//! Tuples, structs and unions, in buffers and as arguments.

use ilx_kernel::*;
use ilx_opencl::RawBuffer;

use crate::{Outcome, c_of};

/// Seven bytes of padding trail it.
#[derive(Clone, Copy, Debug, PartialEq, Data)]
#[repr(C)]
struct Padded {
    weight: f64,
    is_live: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Data)]
#[repr(C)]
struct Point<T>(T, T);

#[derive(Clone, Copy, Debug, PartialEq, Data)]
#[repr(C, u32)]
enum Shape {
    Empty,
    Circle { centre: Point<i16>, radius: f32 },
    Weighted(u8, Padded),
}

#[derive(Clone, Copy, Debug, PartialEq, Data)]
struct Nothing;

#[derive(Clone, Copy, Debug, PartialEq, Data)]
#[repr(C)]
struct Body {
    id: u8,
    nothing: Nothing,
    padded: Padded,
    at: Point<i16>,
    shape: Shape,
}

const SHAPES: [Shape; 3] = [
    Shape::Empty,
    Shape::Circle { centre: Point(-3, 4), radius: 1.5 },
    Shape::Weighted(200, Padded { weight: 0.25, is_live: true }),
];

fn size(shape: Exp<Shape>) -> Exp<f64> {
    shape.match_with(|shape| match shape {
        ShapeExp::Empty => (-1.0).into(),
        ShapeExp::Circle { centre, radius } => (radius + centre.split().0.cast::<f32>()).cast(),
        ShapeExp::Weighted(times, padded) => times.cast::<f64>() * padded.split().weight,
    })
}

#[test]
fn the_layout_is_that_of_repr_c() {
    fn same<T: Data>() {
        assert_eq!((T::EXTENT.size(), T::EXTENT.align()), (size_of::<T>(), align_of::<T>()));
        assert_eq!(T::layout().extent(), T::EXTENT);
    }
    same::<Padded>();
    same::<Point<i16>>();
    same::<Shape>();
    same::<Body>();
    let mut bytes = [0; size_of::<Shape>()];
    SHAPES[2].encode(&mut bytes);
    // SAFETY: if the layouts agree, these bytes are the value that was encoded.
    assert_eq!(unsafe { std::mem::transmute::<[u8; 32], Shape>(bytes) }, SHAPES[2]);
}

#[test]
fn nested_data_in_buffers_and_as_arguments() -> Outcome {
    type Report = (f64, Option<char>, bool);
    let definition = kernel!(data, |bodies: Global<Body>,
                                    given: Exp<(Shape, Padded)>,
                                    flags: Global<bool>,
                                    out: Global<Report>| {
        let (i, (shape, padded)) = (global_id(0), given.split());
        let (body, copy) = (bodies.at(i).split(), var("copy", padded));
        let letter = Exp::from_code(body.id.get().cast::<u32>() + 97);
        let letter = if_else(flags.get(i), || Some(letter), Exp::none);
        out.set(
            i,
            (size(body.shape.get()) + size(shape), letter, body.padded.get().split().is_live),
        );
        flags.at(i).update(|flag| !flag);
        copy.split().weight.update(|weight| weight * 2.0);
        body.padded.set(copy.get());
        body.at.split().1.update(|y| y + 1);
        body.shape.set(shape);
    })?;
    let device = device!();
    let kernel = definition.compile(device)?;
    let sizes = [-1.0, -1.5, 50.0];
    for (given, given_size) in SHAPES.into_iter().zip(sizes) {
        let before = [0, 1, 2].map(|id| {
            let padded = Padded { weight: 9.0, is_live: id == 1 };
            Body { id, nothing: Nothing, padded, at: Point(7, -1), shape: SHAPES[usize::from(id)] }
        });
        let (bodies, flags) = (device.buffer(&before)?, device.buffer(&[true, false, true])?);
        let (padded, out) = (Padded { weight: 4.0, is_live: true }, device.zeroed(3)?);
        kernel.launch(3, (&bodies, (given, padded), &flags, &out))?;

        let padded = Padded { weight: 8.0, ..padded };
        assert_eq!(
            bodies.to_vec()?,
            before.map(|b| Body { padded, at: Point(7, 0), shape: given, ..b })
        );
        assert_eq!(flags.to_vec()?, [false, true, false]);
        let letters = [Some('a'), None, Some('c')];
        assert_eq!(out.to_vec()?, [0, 1, 2].map(|i| (sizes[i] + given_size, letters[i], i == 1)));
    }
    Ok(())
}

#[test]
fn assigning_a_field_writes_no_other_byte() -> Outcome {
    let definition = kernel!(shift, |bodies: Global<Body>| {
        bodies.at(global_id(0)).split().at.split().1.set(0x0101);
    })?;
    insta::assert_snapshot!(c_of(&definition)?);
    let device = device!();
    let raw = RawBuffer::zeroed(device, Body::layout(), 1)?;
    let mut bytes = [0xee; size_of::<Body>()];
    raw.write(0, &bytes)?;
    definition.compile(device)?.launch(1, (&raw.clone().typed()?,))?;
    let mut expected = bytes;
    expected[std::mem::offset_of!(Body, at.1)..][..2].fill(1);
    raw.read(0, &mut bytes)?;
    assert_eq!(bytes, expected);
    Ok(())
}

#[test]
fn bad_bools_and_tags_are_not_read_back() -> Outcome {
    let device = device!();
    let flags = device.zeroed::<bool>(3)?;
    flags.raw().write(1, &[2])?;
    assert_eq!(
        flags.to_vec().unwrap_err().to_string(),
        "element 1 of the buffer is not a valid `bool`"
    );

    let shapes = device.buffer(&SHAPES)?;
    shapes.raw().write(2, &[3; size_of::<Shape>()])?;
    assert!(matches!(shapes.to_vec(), Err(Error::InvalidElement { index: 2, .. })));
    assert_eq!(shapes.read(0..2)?, SHAPES[..2]);
    Ok(())
}

/// A `bool` whose implementation writes 200.
#[derive(Clone, Copy)]
struct Loud;

impl Element for Loud {
    const EXTENT: ilx_opencl::Extent = bool::EXTENT;

    fn layout() -> ilx_opencl::Layout {
        bool::layout()
    }

    fn encode(&self, bytes: &mut [u8]) {
        bytes[0] = 200;
    }

    fn decode(_: &[u8]) -> Option<Loud> {
        None
    }
}

#[test]
fn a_bad_bool_argument_cannot_pass_an_index_out_of_range() -> Outcome {
    let definition = kernel!(pick, |flag: Exp<bool>, out: Global<i32>| {
        out.set(global_id(0), constant_slice(&[3, 4]).get(flag.cast::<i64>()));
    })?;
    let device = device!();
    let out = device.zeroed::<i32>(1)?;
    definition.compile(device)?.untyped().launch(1, &[Loud.into(), (&out).into()])?;
    assert_eq!(out.to_vec()?, [4]);
    Ok(())
}
