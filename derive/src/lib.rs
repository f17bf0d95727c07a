//! `#[derive(Guest)]`, which `ilx::host`, `ilx-runtime` and `ilx-jit` re-export.
//!
//! A host may depend on any one of those alone, so each has a form of the macro whose output finds
//! the traits through that crate.

#![forbid(unsafe_code)]

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{Attribute, DeriveInput, Fields, Ident, LitStr, Member, Type, parse_quote};

/// Lets a struct or an enum cross as the struct or union of the same name. See `GuestType`.
#[proc_macro_derive(Guest, attributes(ilx))]
pub fn through_ilx(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    expand(input, quote!(::ilx::host))
}

/// Lets a struct or an enum cross as the struct or union of the same name. See `GuestType`.
#[proc_macro_derive(RuntimeGuest, attributes(ilx))]
pub fn through_runtime(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    expand(input, quote!(::ilx_runtime::ilx::host))
}

/// Lets a struct or an enum cross as the struct or union of the same name. See `GuestType`.
#[proc_macro_derive(JitGuest, attributes(ilx))]
pub fn through_jit(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    expand(input, quote!(::ilx_jit::ilx::host))
}

fn expand(input: proc_macro::TokenStream, host: TokenStream) -> proc_macro::TokenStream {
    let input = syn::parse_macro_input!(input as DeriveInput);
    derive(&input, &host).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// A struct, or a case of an enum. Braces build and match either, even with numbered fields.
struct Record<'a> {
    path: TokenStream,
    name: String,
    /// The names of the fields in the guest, unless they are numbered.
    field_names: Option<Vec<String>>,
    members: Vec<Member>,
    types: Vec<&'a Type>,
    /// A local variable for each field.
    locals: Vec<Ident>,
}

impl<'a> Record<'a> {
    fn new(path: TokenStream, name: String, fields: &'a Fields) -> syn::Result<Record<'a>> {
        let field_name = |field: &syn::Field| Some(guest_name(field.ident.as_ref()?, &field.attrs));
        let field_names: Option<syn::Result<_>> = fields.iter().map(field_name).collect();
        Ok(Record {
            path,
            name,
            field_names: field_names.transpose()?,
            members: fields.members().collect(),
            types: fields.iter().map(|field| &field.ty).collect(),
            locals: (0..fields.len()).map(|index| format_ident!("__field{index}")).collect(),
        })
    }

    fn declaration(&self, host: &TokenStream) -> TokenStream {
        let name = &self.name;
        let count = self.types.len();
        let fields = match &self.field_names {
            Some(names) => quote!(Named(&[#(#names),*])),
            None => quote!(Numbered(#count)),
        };
        quote!(#host::wire::Case { names: &[#name], fields: #host::wire::Fields::#fields })
    }
}

/// The name that `#[ilx(name = "..")]` gives, or else Rust's.
fn guest_name(ident: &Ident, attributes: &[Attribute]) -> syn::Result<String> {
    let mut name = ident.unraw().to_string();
    for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident("ilx")) {
        attribute.parse_nested_meta(|option| {
            if !option.path.is_ident("name") {
                return Err(option.error("expected `name = \"..\"`"));
            }
            name = option.value()?.parse::<LitStr>()?.value();
            Ok(())
        })?;
    }
    Ok(name)
}

fn records<'a>(input: &'a DeriveInput, name: &str) -> syn::Result<Vec<Record<'a>>> {
    let refuse = |message| Err(syn::Error::new_spanned(&input.ident, message));
    match &input.data {
        _ if input.generics.lifetimes().next().is_some() => refuse("a copy cannot borrow"),
        syn::Data::Struct(data) => Ok(vec![Record::new(quote!(Self), name.into(), &data.fields)?]),
        syn::Data::Enum(data) if data.variants.is_empty() => refuse("an enum needs a case"),
        syn::Data::Enum(data) => (data.variants.iter())
            .map(|case| {
                let ident = &case.ident;
                Record::new(quote!(Self::#ident), guest_name(ident, &case.attrs)?, &case.fields)
            })
            .collect(),
        syn::Data::Union(_) => refuse("a `union` has no tag; use an enum"),
    }
}

fn derive(input: &DeriveInput, host: &TokenStream) -> syn::Result<TokenStream> {
    let name = guest_name(&input.ident, &input.attrs)?;
    let records = records(input, &name)?;
    let is_union = matches!(input.data, syn::Data::Enum(_));
    let cases = records.iter().map(|record| record.declaration(host));
    let type_params = input.generics.type_params().map(|param| &param.ident);

    let field_types = records.iter().map(|Record { types, .. }| {
        quote!(::std::vec![#(<#types as #host::GuestType>::value_type()),*])
    });
    let writes = records.iter().enumerate().map(|(case, Record { path, members, locals, .. })| {
        quote! {
            #path { #(#members: #locals),* } => {
                #host::wire::write_case(__sink, &DECLARATION, #case, move |__fields| {
                    #(#host::ToGuest::write(#locals, __fields)?;)*
                    ::std::result::Result::Ok(())
                })
            }
        }
    });
    let reads = records.iter().enumerate().map(|(case, Record { path, members, .. })| {
        quote!(#case => #path { #(#members: #host::FromGuest::read(__fields)?),* },)
    });

    let described = implement(
        input,
        quote!(#host::GuestType),
        quote!(fn value_type() -> #host::ValueType),
        quote! {
            #host::wire::derived(
                &DECLARATION,
                ::std::vec![#(<#type_params as #host::GuestType>::value_type()),*],
                || ::std::vec![#(#field_types),*],
            )
        },
        |own| quote!(<#own as #host::GuestType>::value_type()),
    );
    let written = implement(
        input,
        quote!(#host::ToGuest),
        quote! {
            fn write<'__call>(self, __sink: &mut dyn #host::wire::Sink<'__call>)
                -> ::std::result::Result<(), #host::RunError>
            where
                Self: '__call
        },
        quote!(match self { #(#writes)* }),
        |_| quote!(#host::ToGuest::write(*self, __sink)),
    );
    let read = implement(
        input,
        quote!(#host::FromGuest),
        quote! {
            fn read(__source: &mut dyn #host::wire::Source)
                -> ::std::result::Result<Self, #host::RunError>
        },
        quote! {
            #host::wire::read_case(__source, &DECLARATION, |__case, __fields| {
                ::std::result::Result::Ok(match __case {
                    #(#reads)*
                    _ => ::std::unreachable!("the case is one of those declared"),
                })
            })
        },
        |_| quote!(#host::FromGuest::read(__source).map(::std::boxed::Box::new)),
    );
    Ok(quote! {
        const _: () = {
            static DECLARATION: #host::wire::Declaration = #host::wire::Declaration {
                name: #name,
                fits_any_name: false,
                is_union: #is_union,
                cases: &[#(#cases),*],
            };
            #described
            #written
            #read
        };
    })
}

/// Implements a trait of one method for the type, and for a box of it, which a recursive type needs.
/// One implementation for every box would overlap with the one for every `Convert`.
fn implement(
    input: &DeriveInput,
    bound: TokenStream,
    signature: TokenStream,
    body: TokenStream,
    boxed_body: impl FnOnce(&TokenStream) -> TokenStream,
) -> TokenStream {
    let mut generics = input.generics.clone();
    generics.type_params_mut().for_each(|param| param.bounds.push(parse_quote!(#bound)));
    let (params, args, conditions) = generics.split_for_impl();
    let ident = &input.ident;
    let own = quote!(#ident #args);
    let boxed_body = boxed_body(&own);
    quote! {
        #[automatically_derived]
        impl #params #bound for #own #conditions {
            #signature { #body }
        }

        #[automatically_derived]
        impl #params #bound for ::std::boxed::Box<#own> #conditions {
            #signature { #boxed_body }
        }
    }
}
