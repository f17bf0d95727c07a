//! `syntax-rules`, in which `library.scm` defines all but seven of the special forms.

use std::collections::HashMap;

use crate::read::{Datum, Name};

/// What each variable of a pattern matched, and under how many `...`, each of which makes a list.
type Matches = HashMap<Name, (usize, Datum)>;

/// Rewrites `form` by the first rule that fits it, and marks the names that this introduces.
pub fn rewrite(syntax_rules: &Datum, form: &Datum, mark: u64) -> Option<Datum> {
    let [_, literals, rules @ ..] = syntax_rules.items() else { return None };
    rules.iter().find_map(|rule| {
        let [pattern, template] = rule.items() else { return None };
        let mut matches = Matches::new();
        fit(pattern.items().get(1..)?, &form.items()[1..], literals, &mut matches)?;
        fill(template, &matches, mark)
    })
}

fn fit(patterns: &[Datum], forms: &[Datum], literals: &Datum, out: &mut Matches) -> Option<()> {
    match (patterns, forms) {
        ([], []) => return Some(()),
        ([Datum::Dot, _], _) => return fit(&patterns[1..], &[Datum::list(forms)], literals, out),
        ([repeated, dots, after @ ..], _) if dots.is("...") => {
            let (many, last) = forms.split_at(forms.len().checked_sub(after.len())?);
            let mut each = vec![Matches::new(); many.len()];
            for (form, out) in many.chunks(1).zip(&mut each) {
                fit(&patterns[..1], form, literals, out)?;
            }
            for name in names(repeated) {
                let found = || each.iter().filter_map(|matches| matches.get(name));
                let all = Datum::List(found().map(|found| found.1.clone()).collect());
                out.insert(name.clone(), (1 + found().next().map_or(0, |found| found.0), all));
            }
            return fit(after, last, literals, out);
        }
        ([Datum::Symbol(name), ..], [form, ..]) => {
            (!literals.items().contains(&patterns[0]) || form.is(&name.text)).then_some(())?;
            out.insert(name.clone(), (0, form.clone()));
        }
        ([Datum::List(inner), ..], [Datum::List(form), ..]) => fit(inner, form, literals, out)?,
        _ => (patterns.first() == forms.first()).then_some(())?,
    }
    fit(&patterns[1..], &forms[1..], literals, out)
}

fn fill(template: &Datum, matches: &Matches, mark: u64) -> Option<Datum> {
    let mut parts = match template {
        Datum::Symbol(name) if let Some(found) = matches.get(name) => return Some(found.1.clone()),
        Datum::Symbol(name) => return Some(Datum::Symbol(Name { mark, ..name.clone() })),
        Datum::List(parts) => parts.iter().peekable(),
        _ => return Some(template.clone()),
    };
    let mut items = Vec::new();
    while let Some(part) = parts.next() {
        if parts.next_if(|next| next.is("...")).is_none() {
            items.push(fill(part, matches, mark)?);
            continue;
        }
        let used = || names(part).into_iter().filter_map(|name| matches.get_key_value(name));
        let repeated = used().filter(|(_, found)| found.0 > 0);
        for index in 0..repeated.map(|(_, found)| found.1.items().len()).min()? {
            let one = used().map(|(name, (depth, all))| match depth.checked_sub(1) {
                Some(depth) => (name.clone(), (depth, all.items()[index].clone())),
                None => (name.clone(), (0, all.clone())),
            });
            items.push(fill(part, &one.collect(), mark)?);
        }
    }
    Some(Datum::list(&items))
}

fn names(datum: &Datum) -> Vec<&Name> {
    match datum {
        Datum::Symbol(name) if !datum.is("...") => vec![name],
        _ => datum.items().iter().flat_map(names).collect(),
    }
}
