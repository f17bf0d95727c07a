//! The derive macro of `ilx-kernel`, which re-exports it.

#![forbid(unsafe_code)]

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{DeriveInput, Fields, Ident, Member, Type, parse_quote};

/// Lets a `Copy` struct or enum, whose fields are all data, be used in kernels and buffers.
///
/// On a device it has the layout that `#[repr(C)]` gives a struct and `#[repr(C, u32)]` an enum,
/// with cases numbered from 0 in order, whatever its own `repr` and discriminants are.
///
/// For a type `Name` it also declares `NameExp`, the same with an `Exp` for each field, and for a
/// struct `NameVar`, with a `Var` for each.
#[proc_macro_derive(Data)]
pub fn derive_data(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let mut input = syn::parse_macro_input!(input as DeriveInput);
    for param in input.generics.type_params_mut() {
        param.bounds.push(parse_quote!(::ilx_kernel::Data));
    }
    let refuse = |message| syn::Error::new_spanned(&input.ident, message).into_compile_error();
    let derived = match &input.data {
        _ if input.generics.lifetimes().next().is_some() => refuse("data cannot borrow"),
        syn::Data::Struct(data) => derive_struct(&input, &Record::new(&input.ident, &data.fields)),
        syn::Data::Enum(data) if data.variants.is_empty() => refuse("an enum needs a case"),
        syn::Data::Enum(data) => {
            let cases = data.variants.iter().map(|case| Record::new(&case.ident, &case.fields));
            derive_enum(&input, &cases.collect::<Vec<_>>())
        }
        syn::Data::Union(_) => refuse("a `union` has no tag; use an enum"),
    };
    derived.into()
}

/// A struct, or a case of an enum. Braces build and match either, even with numbered fields.
struct Record<'a> {
    ident: &'a Ident,
    fields: &'a Fields,
    members: Vec<Member>,
    types: Vec<&'a Type>,
    names: Vec<String>,
    /// A local variable for each field.
    locals: Vec<Ident>,
}

impl<'a> Record<'a> {
    fn new(ident: &'a Ident, fields: &'a Fields) -> Record<'a> {
        let locals: Vec<_> = (0..fields.len()).map(|i| format_ident!("field{i}")).collect();
        let name = |(field, local): (&syn::Field, &Ident)| {
            field.ident.as_ref().unwrap_or(local).unraw().to_string()
        };
        Record {
            ident,
            fields,
            members: fields.members().collect(),
            types: fields.iter().map(|field| &field.ty).collect(),
            names: fields.iter().zip(&locals).map(name).collect(),
            locals,
        }
    }

    fn name(&self) -> String {
        self.ident.unraw().to_string()
    }

    /// Binds each field to its local.
    fn pattern(&self) -> TokenStream {
        let Record { members, locals, .. } = self;
        quote!({ #(#members: #locals),* })
    }

    /// The fields, each computed from its number.
    fn build(&self, field: impl Fn(u32) -> TokenStream) -> TokenStream {
        let (members, values) = (&self.members, (0..self.members.len() as u32).map(field));
        quote!({ #(#members: #values),* })
    }

    /// The declaration of the fields, each as a `wrapper` of its type.
    fn wrapped(&self, wrapper: TokenStream) -> TokenStream {
        let fields = self.fields.iter().map(|syn::Field { vis, ident, colon_token, ty, .. }| {
            quote!(#vis #ident #colon_token #wrapper<#ty>)
        });
        match self.fields {
            Fields::Named(_) => quote!({ #(#fields),* }),
            Fields::Unnamed(_) => quote!(( #(#fields),* )),
            Fields::Unit => quote!(),
        }
    }

    fn extent(&self) -> TokenStream {
        let types = &self.types;
        quote!(derived::Extent::of_struct(&[#(<#types as ::ilx_kernel::Element>::EXTENT),*]))
    }

    fn layout(&self) -> TokenStream {
        let (name, Record { names, types, .. }) = (self.name(), self);
        let fields = quote!([#((#names, <#types as ::ilx_kernel::Element>::layout())),*]);
        quote!(derived::Record::new(#name, #fields))
    }

    fn declared(&self) -> TokenStream {
        let Record { names, types, .. } = self;
        quote!(&[#((#names, types.of::<#types>())),*])
    }

    /// The locals as a slice of `Dyn`, whether they hold constants or `Exp`s.
    fn erased(&self) -> TokenStream {
        let Record { locals, types, .. } = self;
        quote!(&[#(::core::convert::Into::<::ilx_kernel::Exp<#types>>::into(#locals).erase()),*])
    }
}

/// The bodies of the items that structs and enums share.
struct Shared {
    extent: TokenStream,
    is_native: TokenStream,
    layout: TokenStream,
    encode: TokenStream,
    decode: TokenStream,
    declare: TokenStream,
}

fn derive_struct(input: &DeriveInput, record: &Record) -> TokenStream {
    let DeriveInput { vis, ident, generics, .. } = input;
    let (params, args, bounds) = generics.split_for_impl();
    let (exp, var) = (format_ident!("{ident}Exp"), format_ident!("{ident}Var"));
    let companion = |name: &Ident, what: &str, wrapper| {
        let (doc, fields) =
            (format!("The fields of a [`{ident}`] as {what}."), record.wrapped(wrapper));
        let rest = match record.fields {
            Fields::Named(_) => quote!(#bounds #fields),
            Fields::Unnamed(_) | Fields::Unit => quote!(#fields #bounds;),
        };
        companion(&doc, quote!(#vis struct #name #params #rest))
    };
    let exp_struct = companion(&exp, "values of a kernel", quote!(::ilx_kernel::Exp));
    let var_struct = companion(&var, "places that a kernel can assign", quote!(::ilx_kernel::Var));

    let (name, members, count) = (record.name(), &record.members, record.members.len() as u32);
    let (pattern, erased, declared) = (record.pattern(), record.erased(), record.declared());
    let (layout, read) = (record.layout(), record.build(|_| quote!(fields.read()?)));
    let exps = record.build(|index| quote!(unsafe { derived::field(whole, #index) }));
    let vars = record.build(|index| quote!(unsafe { derived::field_var(whole, #index, #count) }));
    let types = &record.types;
    let shared = Shared {
        extent: record.extent(),
        is_native: quote! {
            #(<#types as ::ilx_kernel::Native>::IS_NATIVE &&)*
            derived::lies_in_order::<Self>(&[#((
                <#types as ::ilx_kernel::Element>::EXTENT,
                ::core::mem::offset_of!(Self, #members),
            )),*])
        },
        layout: quote!(derived::Layout::Struct(#layout)),
        encode: quote! {
            let mut fields = derived::FieldWriter::of_struct(bytes);
            #(fields.write(&{ self.#members });)*
        },
        decode: quote! {
            let mut fields = derived::FieldReader::of_struct(bytes);
            ::core::option::Option::Some(Self #read)
        },
        declare: quote!({ let fields = #declared; types.structure(#name, fields) }),
    };
    let convert =
        |from: &Ident| quote!(let #from #pattern = value; unsafe { derived::construct(#erased) });
    let own = quote! {
        impl #params ::ilx_kernel::Struct for #ident #args #bounds {
            type Exps = #exp #args;
            type Vars = #var #args;

            #[track_caller]
            fn exps(whole: ::ilx_kernel::Exp<Self>) -> Self::Exps {
                #exp #exps
            }

            #[track_caller]
            fn vars(whole: ::ilx_kernel::Var<Self>) -> Self::Vars {
                #var #vars
            }
        }
    };
    let implementations = implement(input, shared, &exp, convert, own);
    quote!(#exp_struct #var_struct #implementations)
}

fn derive_enum(input: &DeriveInput, cases: &[Record]) -> TokenStream {
    let DeriveInput { vis, ident, generics, .. } = input;
    let (params, args, bounds) = generics.split_for_impl();
    let (name, exp) = (ident.unraw().to_string(), format_ident!("{ident}Exp"));
    let each = |make: &dyn Fn(&Record, u32) -> TokenStream| -> Vec<TokenStream> {
        cases.iter().zip(0..).map(|(case, tag)| make(case, tag)).collect()
    };
    let (count, tags) = (cases.len() as u32, each(&|_, tag| quote!(#tag)));
    let idents: Vec<_> = cases.iter().map(|case| case.ident).collect();
    let names = cases.iter().map(Record::name);

    let wrapped = each(&|case, _| case.wrapped(quote!(::ilx_kernel::Exp)));
    let doc = format!("The cases of a [`{ident}`], with values of a kernel for their fields.");
    let exp_enum =
        companion(&doc, quote!(#vis enum #exp #params #bounds { #(#idents #wrapped),* }));

    let (patterns, erased) = (each(&|case, _| case.pattern()), each(&|case, _| case.erased()));
    let (extents, layouts) = (each(&|case, _| case.extent()), each(&|case, _| case.layout()));
    let declared = each(&|case, _| case.declared());
    let reads = each(&|case, _| case.build(|_| quote!(fields.read()?)));
    let writes = each(&|Record { locals, .. }, _| quote!(#(fields.write(#locals);)*));
    let exps =
        each(&|case, tag| case.build(|i| quote!(unsafe { derived::case_field(whole, #tag, #i) })));
    let shared = Shared {
        extent: quote!(derived::Extent::of_union(&[#(#extents),*])),
        is_native: quote!(false),
        layout: quote!(derived::Layout::Union(#name.into(), ::std::vec![#(#layouts),*])),
        encode: quote!(match self {
            #(Self::#idents #patterns => {
                let mut fields = derived::FieldWriter::of_case::<Self>(bytes, #tags);
                #writes
            })*
        }),
        decode: quote! {
            let (tag, mut fields) = derived::FieldReader::of_case::<Self>(bytes)?;
            match tag {
                #(#tags => ::core::option::Option::Some(Self::#idents #reads),)*
                _ => ::core::option::Option::None,
            }
        },
        declare: quote! {
            let cases: &[(_, &[_])] = &[#((#names, #declared)),*];
            types.union(#name, cases)
        },
    };
    let convert = |from: &Ident| {
        quote!(match value {
            #(#from::#idents #patterns => unsafe { derived::variant(#tags, #erased) },)*
        })
    };
    let own = quote! {
        impl #params ::ilx_kernel::Union for #ident #args #bounds {
            type Cases = #exp #args;

            const COUNT: u32 = #count;

            #[track_caller]
            fn case(whole: ::ilx_kernel::Exp<Self>, case: u32) -> Self::Cases {
                match case {
                    #(#tags => #exp::#idents #exps,)*
                    _ => ::core::unreachable!("cases are numbered below `COUNT`"),
                }
            }
        }
    };
    let implementations = implement(input, shared, &exp, convert, own);
    quote!(#exp_enum #implementations)
}

fn companion(doc: &str, declaration: TokenStream) -> TokenStream {
    quote! {
        #[doc = #doc]
        #[derive(Clone, Copy, Debug)]
        #[allow(dead_code, missing_docs, nonstandard_style)]
        #declaration
    }
}

/// Every implementation: the shared ones, `own`, and for both the type and `exp` the conversion
/// whose body `convert` gives.
fn implement(
    input: &DeriveInput,
    Shared { extent, is_native, layout, encode, decode, declare }: Shared,
    exp: &Ident,
    convert: impl Fn(&Ident) -> TokenStream,
    own: TokenStream,
) -> TokenStream {
    let (ident, (params, args, bounds)) = (&input.ident, input.generics.split_for_impl());
    let conversions = [ident, exp].map(|from| {
        let body = convert(from);
        quote! {
            impl #params ::core::convert::From<#from #args> for ::ilx_kernel::Exp<#ident #args>
            #bounds
            {
                #[track_caller]
                fn from(value: #from #args) -> Self { #body }
            }
        }
    });
    quote! {
        #[allow(unused_mut, unused_variables)]
        const _: () = {
            use ::ilx_kernel::derived;

            impl #params ::ilx_kernel::Element for #ident #args #bounds {
                const EXTENT: derived::Extent = #extent;
                fn layout() -> derived::Layout { #layout }
                fn encode(&self, bytes: &mut [u8]) { #encode }
                fn decode(bytes: &[u8]) -> ::core::option::Option<Self> { #decode }
            }

            unsafe impl #params ::ilx_kernel::Native for #ident #args #bounds {
                const IS_NATIVE: bool = #is_native;
            }

            impl #params ::ilx_kernel::Ty for #ident #args #bounds {
                fn declare(types: &mut derived::Declarer) -> derived::Type { #declare }
            }

            #(#conversions)*
            #own
        };
    }
}
