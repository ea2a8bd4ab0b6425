//! Finding calls and imports that lead nowhere. OPA refuses such a call when it compiles, but our evaluator meets it
//! only if the line is reached, and inside a function takes it for undefined. A rule would then never deny.

use std::collections::HashMap;

use regorus::{
    Value,
    unstable::{BUILTINS, Expr, Literal, Module, Query, Rule, RuleHead, Span},
};

use super::{legacy, load::path};

pub fn check(modules: &[&Module], data: &Value) -> Result<(), String> {
    let functions: HashMap<_, _> = modules.iter().flat_map(|module| functions(module)).collect();
    for module in modules {
        check_imports(module, modules, data)?;
        let mut pending = Vec::from_iter(module.policy.iter().flat_map(|rule| of_rule(rule)));
        while let Some(expression) = pending.pop() {
            pending.extend(inside(expression));
            let Expr::Call { span, fcn, params, .. } = expression else { continue };
            let name = path(fcn).join(".");
            let own = full_names(module, &path(fcn)).into_iter().find_map(|name| functions.get(&name).copied());
            let builtin = BUILTINS.get(name.as_str()).map(|(_, arity)| *arity).or(legacy::arity(&name));
            match own.or(builtin.map(usize::from)) {
                _ if name == "print" => {}
                None => {
                    return Err(at(span, format!("{name} is neither in this policy nor a built-in that nigari has")));
                }
                // One more argument takes the result.
                Some(arity) if params.len() == arity || params.len() == arity + 1 => {}
                Some(arity) => return Err(at(span, format!("{name} has {arity} parameters, not {}", params.len()))),
            }
        }
    }
    Ok(())
}

fn at(span: &Span, why: String) -> String {
    format!("{}:{}:{}: {why}", span.source.file(), span.line, span.col)
}

fn check_imports(module: &Module, modules: &[&Module], data: &Value) -> Result<(), String> {
    for import in &module.imports {
        let whole = path(&import.refr);
        let [root, wanted @ ..] = &whole[..] else { continue };
        let overlaps = |package: Vec<String>| package.starts_with(wanted) || wanted.starts_with(&package);
        let is_code = modules.iter().any(|module| overlaps(path(&module.package.refr)));
        if root == "data" && !is_code && wanted.first().is_some_and(|key| data[key.as_str()] == Value::Undefined) {
            let why = format!("{} is not in this policy, and policies share nothing: add its file", whole.join("."));
            return Err(at(&import.span, why));
        }
    }
    Ok(())
}

fn in_package(module: &Module, name: &[String]) -> String {
    format!("data.{}.{}", path(&module.package.refr).join("."), name.join("."))
}

/// Each with the number of its parameters.
fn functions(module: &Module) -> impl Iterator<Item = (String, usize)> {
    module.policy.iter().filter_map(|rule| match &**rule {
        Rule::Spec { head: RuleHead::Func { refr, args, .. }, .. } => {
            Some((in_package(module, &path(refr)), args.len()))
        }
        Rule::Default { refr, args, .. } if !args.is_empty() => Some((in_package(module, &path(refr)), args.len())),
        _ => None,
    })
}

/// What a name can stand for in `module`.
fn full_names(module: &Module, name: &[String]) -> Vec<String> {
    let imported = module.imports.iter().filter_map(|import| {
        let (target, (first, rest)) = (path(&import.refr), name.split_first()?);
        let alias = import.r#as.as_ref().map(Span::text).or(target.last().map(String::as_str))?;
        (alias == first).then(|| [&target[..], rest].concat().join("."))
    });
    imported.chain([in_package(module, name), name.join(".")]).collect()
}

fn of_rule(rule: &Rule) -> Vec<&Expr> {
    let Rule::Spec { head, bodies, .. } = rule else { return Vec::new() };
    let mut found: Vec<&Expr> = match head {
        RuleHead::Compr { refr, assign, .. } | RuleHead::Func { refr, assign, .. } => {
            assign.iter().map(|assign| &*assign.value).chain([&**refr]).collect()
        }
        RuleHead::Set { refr, key, .. } => key.iter().chain([refr]).map(|it| &**it).collect(),
    };
    for body in bodies {
        found.extend(body.assign.iter().map(|assign| &*assign.value).chain(of_query(&body.query)));
    }
    found
}

fn of_query(query: &Query) -> Vec<&Expr> {
    let mut found = Vec::new();
    for statement in &query.stmts {
        found.extend(statement.with_mods.iter().map(|with| &*with.r#as));
        match &statement.literal {
            Literal::SomeVars { .. } => {}
            Literal::SomeIn { key, value, collection, .. } => {
                found.extend(key.iter().chain([value, collection]).map(|it| &**it))
            }
            Literal::Expr { expr, .. } | Literal::NotExpr { expr, .. } => found.push(&**expr),
            Literal::Every { domain, query, .. } => found.extend(of_query(query).into_iter().chain([&**domain])),
        }
    }
    found
}

fn inside(expression: &Expr) -> Vec<&Expr> {
    use Expr::*;
    let (parts, query) = match expression {
        String { .. } | RawString { .. } | Number { .. } | Bool { .. } | Null { .. } | Var { .. } => (Vec::new(), None),
        Array { items, .. } | Set { items, .. } | Call { params: items, .. } => (items.iter().collect(), None),
        Object { fields, .. } => (fields.iter().flat_map(|(_, key, value)| [key, value]).collect(), None),
        ArrayCompr { term, query, .. } | SetCompr { term, query, .. } => (vec![term], Some(query)),
        ObjectCompr { key, value, query, .. } => (vec![key, value], Some(query)),
        UnaryExpr { expr: one, .. } | RefDot { refr: one, .. } => (vec![one], None),
        RefBrack { refr: lhs, index: rhs, .. }
        | BinExpr { lhs, rhs, .. }
        | BoolExpr { lhs, rhs, .. }
        | ArithExpr { lhs, rhs, .. }
        | AssignExpr { lhs, rhs, .. } => (vec![lhs, rhs], None),
        Membership { key, value, collection, .. } => (key.iter().chain([value, collection]).collect(), None),
    };
    parts.into_iter().map(|part| &**part).chain(query.into_iter().flat_map(|query| of_query(query))).collect()
}
