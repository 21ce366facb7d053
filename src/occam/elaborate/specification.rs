//! Declarations, abbreviations and definitions.

use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::data::{Data, Handle, Part, Protocol, Type};
use super::expression::{SMALL, conform};
use super::{Binding, Done, Elaborator, refuse, unmodelled, unsupported};
use crate::diagnostic::{Diagnostic, Span};
use crate::occam::Failure;
use crate::occam::expr::{Expr, Scalar};
use crate::occam::ir::{Purpose, Role};
use crate::occam::syntax::tree::*;

const DIMENSION_LIMIT: usize = 32;

impl<'t> Elaborator<'t, '_, '_> {
    pub(super) fn top_level(&mut self, lines: &'t [Line], defines: &'t [(String, Term)]) -> Done {
        let mut unused: Vec<&str> = defines.iter().map(|define| define.0.as_str()).collect();
        for line in lines {
            let Form::Specification(specification) = &line.form else {
                return refuse(line.span, "expected a definition: a process belongs inside a PROC");
            };
            let names: Vec<&str> = match specification {
                Specification::Abbreviation { formal, .. } => {
                    let name = formal.name.text.as_str();
                    let define =
                        defines.iter().rfind(|define| define.0 == name && formal.mode == Mode::Value);
                    if let Some((_, value)) = define {
                        unused.retain(|other| *other != name);
                        let data = self.actual(formal, value, &self.context.scope.clone())?;
                        self.abbreviate(formal, data)?;
                        continue;
                    }
                    vec![name]
                }
                Specification::Protocol { name, .. }
                | Specification::DataType { name, .. }
                | Specification::Placed { name, .. }
                | Specification::Placement { name, .. }
                | Specification::Bundle(name) => vec![&name.text],
                Specification::Declaration { names, .. } => names.iter().map(|name| &*name.text).collect(),
                Specification::Unsupported { name, .. } | Specification::Invalid { name, .. } => {
                    vec![name.as_deref().unwrap_or_default()]
                }
                _ => Vec::new(),
            };
            let here = self.here;
            let is_fresh = self.is_fresh;
            let count = self.program.nodes.len();
            let broken = match self.specification(line) {
                Err(Failure::Refused(error)) if !names.is_empty() => Binding::Broken(error),
                Err(Failure::Unmodelled(error, _)) if !names.is_empty() => Binding::Unmodelled(error),
                result => {
                    result?;
                    continue;
                }
            };
            self.program.nodes.truncate(count);
            self.here = here;
            self.is_fresh = is_fresh;
            for name in names {
                self.bind(name, broken.clone());
            }
        }
        unused.first().map_or(Ok(()), |name| {
            Err(Diagnostic::new(format!("--define: the program has no top-level VAL named `{name}`")).into())
        })
    }

    pub(super) fn specification(&mut self, line: &'t Line) -> Done {
        let Form::Specification(specification) = &line.form else {
            return refuse(line.span, "expected a declaration");
        };
        match specification {
            Specification::Declaration { kind, names, .. } => {
                self.childless(line)?;
                if let Some(array) = self.of_unknown_size(kind)? {
                    names.iter().for_each(|name| self.bind(&name.text, Binding::Data(array.clone())));
                    return Ok(());
                }
                let of = self.resolve(kind)?;
                for name in names {
                    let of = self.allocated_type(name, &of);
                    self.introduce(name, &of, kind, None, line.span)?;
                }
            }
            Specification::Initials(all) => {
                let scope = self.context.scope.clone();
                let values: Vec<Data> = all
                    .iter()
                    .map(|(formal, value)| self.actual(formal, value, &scope))
                    .collect::<Done<_>>()?;
                all.iter().zip(values).try_for_each(|((formal, _), data)| self.abbreviate(formal, data))?;
            }
            Specification::Placed { kind, name, address } => self.placed(kind, name, address, line.span)?,
            Specification::Placement { name, target, address } => {
                self.placement(name, target, address, line.span)?
            }
            Specification::Bundle(name) => self.bundle_type(name, line)?,
            Specification::Use(object) => {
                for (name, binding) in self.exports[*object].clone() {
                    self.bind(name, binding);
                }
            }
            Specification::Invalid { error, .. } => return Err((**error).clone().into()),
            Specification::Abbreviation { formal, value, is_retyped } => {
                self.childless(line)?;
                if let (Shape::Allocation(kind), Mode::Initial) = (&*value.shape, formal.mode)
                    && let Some(of) = self.fixed_type(&formal.name, kind)?
                {
                    return self.introduce(&formal.name, &of, kind, Some(formal.name.span), line.span);
                }
                let data = match is_retyped {
                    true => self.retyped(formal, value, line.span)?,
                    false => self.actual(formal, value, &self.context.scope.clone())?,
                };
                self.abbreviate(formal, data)?;
            }
            Specification::Routine(routine) => {
                // Without REC, the name inside the body means an earlier definition, if there is one.
                if routine.name.text.starts_with('"') {
                    self.define_operator(routine);
                } else if !routine.is_external && self.context.scope.find(&routine.name.text).is_none() {
                    let error = Diagnostic::at(line.span, "a routine that calls itself needs RECURSIVE");
                    self.bind(&routine.name.text, Binding::Broken(error));
                }
                let scope = self.context.scope.clone();
                self.bind(&routine.name.text, Binding::Routine { routine, body: &line.children, scope });
            }
            Specification::Protocol { name, items, is_any } => {
                let protocol = if *is_any { Protocol::any() } else { self.protocol(items, line)? };
                self.bind(&name.text, Binding::Protocol(Rc::new(protocol)));
            }
            Specification::DataType { name, kind } => {
                let of = kind.as_ref().map(|kind| self.resolve(kind)).unwrap_or_else(|| self.record(line))?;
                self.spend(of.stored().width(), line.span)?;
                if let Some(kind @ (Kind::Array { .. } | Kind::Dynamic(_))) = kind {
                    self.array_aliases.insert(name.text.as_str().into(), (of.depth(), kind.alias()));
                }
                self.bind(&name.text, Binding::Type(of));
            }
            Specification::Missing(file) => self.bind("", Binding::Missing(line.span, file)),
            // It is no gap, since nothing tells whether it is a process or what it declares.
            Specification::Unsupported { construct, .. } => {
                return Err(unmodelled(line.span, construct).into());
            }
        }
        Ok(())
    }

    /// An array of data whose size the compiler knows and the model does not, such as the `BYTESIN` of a record.
    fn of_unknown_size(&mut self, kind: &'t Kind) -> Done<Option<Data>> {
        let Kind::Array { size: Some(size), element } = kind else { return Ok(None) };
        if !size.needs_layout() {
            return Ok(None);
        }
        let size = self.integer(size)?;
        let element = self.resolve(element)?;
        let mut is_unknown = size.constant().is_none() && size.fits(&mut { SMALL }) && element.is_data();
        if is_unknown {
            size.cells(&mut |_| is_unknown = false);
        }
        Ok(is_unknown.then(|| Data { alias: kind.alias(), ..Data::view(&element, size, true) }))
    }

    /// Declares and binds a name. `mobile` is for [`Data::mobile`].
    fn introduce(
        &mut self,
        name: &'t Name,
        of: &Type,
        kind: &Kind,
        mobile: Option<Span>,
        span: Span,
    ) -> Done {
        let data = self.declare(name, of, kind, Purpose::Declared)?;
        self.share_if_named(name, &data);
        if of.is_data() && !self.context.is_once() {
            self.assign(data.all().map(|cell| (cell, Expr::Unknown)).collect(), span)?;
        }
        let mobile =
            mobile.or(matches!(kind, Kind::Dynamic(_)).then_some(name.span).filter(|_| !of.is_data()));
        self.bind(&name.text, Binding::Data(Data { alias: kind.alias(), mobile, ..data }));
        Ok(())
    }

    /// Elaborates a separately compiled file, and notes the routines that it defines.
    pub(super) fn object(&mut self, lines: &'t [Line]) -> Done {
        let exports = self.scoped(|this| {
            let outer = this.context.scope.entries().count();
            let mut exports = Vec::new();
            this.top_level(lines, &[])?;
            let files: FxHashSet<_> = lines.iter().map(|line| line.span.file).collect();
            let count = this.context.scope.entries().count() - outer;
            let mut seen = FxHashSet::default();
            for (name, binding) in this.context.scope.entries().take(count) {
                let is_exported = match binding {
                    Binding::Routine { routine, .. } => {
                        let file = routine.name.span.file;
                        !routine.is_external && files.contains(&file) && !this.built_in.contains(&file)
                    }
                    Binding::Missing(..) => true,
                    _ => false,
                };
                // Operators are overloaded, and missing files have no name.
                if is_exported && (!name.starts_with(char::is_alphabetic) || seen.insert(name)) {
                    exports.push((name, binding.clone()));
                }
            }
            exports.reverse();
            Ok(exports)
        })?;
        self.exports.push(exports);
        Ok(())
    }

    pub(super) fn resolve(&mut self, kind: &'t Kind) -> Done<Type> {
        Ok(match kind {
            Kind::Named(name) => Type::Scalar(match name.text.as_str() {
                "BOOL" => Scalar::Bool,
                "BYTE" => Scalar::Byte,
                "INT16" => Scalar::Int16,
                "INT" | "INT32" => Scalar::Int,
                "INT64" => Scalar::Int64,
                "REAL32" | "REAL64" => Scalar::Real,
                other => match self.look_up(other, name.span)? {
                    Binding::Type(of) => return Ok(of),
                    _ => return refuse(name.span, format!("`{other}` is not a type")),
                },
            }),
            Kind::Array { size, element } => {
                let size = size.as_ref().map(|size| self.size(size, "an array")).transpose()?;
                let element = self.resolve(element)?;
                if element.dimensions().0.len() >= DIMENSION_LIMIT {
                    let message = format!("an array has at most {DIMENSION_LIMIT} dimensions");
                    return refuse(kind.span().unwrap_or(self.program.span), message);
                }
                Type::Array(size, Rc::new(element))
            }
            Kind::Channel { carried: None, .. } => Type::Channel(Rc::new(Protocol::any())),
            Kind::Channel { carried: Some(carried), .. } => {
                // Early occam-pi wrote the direction after the protocol.
                if let Kind::Named(name) | Kind::End { name, .. } = &carried.kind
                    && let Some(Binding::Protocol(protocol)) = self.context.scope.find(&name.text)
                {
                    return Ok(Type::Channel(protocol.clone()));
                }
                let variants = vec![self.parts(std::slice::from_ref(carried))?];
                Type::Channel(Rc::new(Protocol { variants, ..Protocol::default() }))
            }
            Kind::Dynamic(element) => Type::Dynamic(Rc::new(self.resolve(element)?)),
            Kind::Port(kind) => Type::Port(Rc::new(self.resolve(kind)?)),
            Kind::End { name, direction, is_shared } => match self.look_up(&name.text, name.span)? {
                Binding::Bundle(bundle) if self.hints.moving.contains_key(&bundle.key) => {
                    Type::Handle(Handle {
                        key: bundle.key.clone(),
                        direction: *direction,
                        is_shared: *is_shared,
                    })
                }
                Binding::Bundle(bundle) => Type::End { bundle, direction: *direction, is_shared: *is_shared },
                _ => return refuse(name.span, format!("`{}` is not a CHAN TYPE", name.text)),
            },
            Kind::Timer => Type::Timer,
            Kind::Barrier => Type::Barrier,
        })
    }

    fn parts(&mut self, items: &'t [Carried]) -> Done<Vec<Part>> {
        let part = |item: &'t Carried| {
            let span = item.count.as_ref().and_then(Kind::span).unwrap_or(self.program.span);
            let count = item.count.as_ref().map(|kind| self.primitive(kind, span)).transpose()?;
            Ok(Part { count, of: self.resolve(&item.kind)?.stored() })
        };
        items.iter().map(part).collect()
    }

    fn protocol(&mut self, items: &'t [Carried], line: &'t Line) -> Done<Protocol> {
        let mut tags = Vec::new();
        let mut variants = Vec::new();
        match &line.children[..] {
            [] if !items.is_empty() => variants.push(self.parts(items)?),
            [Line { form: Form::Tags, children, .. }] if items.is_empty() => {
                for child in children {
                    let Form::Tag { name, items } = &child.form else {
                        return refuse(child.span, "expected a tag");
                    };
                    tags.push(name.text.clone());
                    variants.push(self.parts(items)?);
                }
            }
            _ => return refuse(line.span, "a PROTOCOL needs IS and its types, or CASE and its tags"),
        }
        Ok(Protocol { tags: tags.into(), variants, is_any: false })
    }

    fn record(&mut self, line: &'t Line) -> Done<Type> {
        let [Line { form: Form::Record, children, .. }] = &line.children[..] else {
            return refuse(line.span, "a DATA TYPE needs IS and a type, or a RECORD");
        };
        let mut fields = Vec::new();
        for child in children {
            let Form::Specification(Specification::Declaration { kind, names, .. }) = &child.form else {
                return refuse(child.span, "expected a field");
            };
            let of = self.resolve(kind)?.stored();
            if !of.is_data() || of.dimensions().0.contains(&None) || of.width() == 0 {
                return unsupported(child.span, "a field that is not data of a fixed size");
            }
            fields.extend(names.iter().map(|name| (name.text.clone(), of.clone(), kind.alias())));
        }
        if fields.is_empty() {
            refuse(line.span, "a RECORD needs a field")
        } else {
            Ok(Type::Record(fields.into()))
        }
    }

    /// Makes a variable, or channels for this purpose.
    pub(super) fn declare(
        &mut self,
        name: &Name,
        of: &Type,
        mut kind: &Kind,
        purpose: Purpose,
    ) -> Done<Data> {
        let (sizes, inner) = of.dimensions();
        let Some(sizes) = sizes.into_iter().collect::<Option<Vec<usize>>>() else {
            return unsupported(name.span, "an array whose size is not constant (MOBILE or open)");
        };
        if of.is_data() {
            return self.allocate(name, of, Role::Declared);
        }
        while let Kind::Array { element, .. } | Kind::Dynamic(element) = kind {
            kind = element;
        }
        self.spend(of.width().saturating_mul(SMALL), name.span)?;
        let count = of.width() / inner.width();
        let element = |index: usize| {
            let mut rest = index;
            let mut subscripts = String::new();
            for size in sizes.iter().rev() {
                subscripts.insert_str(0, &format!("[{}]", rest % size));
                rest /= size;
            }
            let text = format!("{}{subscripts}", name.text);
            match inner {
                Type::Channel(protocol) => {
                    let is_shared = matches!(kind, Kind::Channel { is_shared: true, .. });
                    vec![self.channel(text, purpose, protocol.tags.clone(), is_shared).expr()]
                }
                Type::Barrier => vec![self.barrier(text, name.span).expr()],
                Type::End { bundle, is_shared, .. } => self.declare_end(&text, bundle, *is_shared),
                _ => vec![Expr::FALSE],
            }
        };
        Ok(Data::new(of.clone(), (0..count).flat_map(element).collect::<Vec<_>>()))
    }

    pub(super) fn allocate(&mut self, name: &Name, of: &Type, role: Role) -> Done<Data> {
        let of = &of.stored();
        self.spend(of.width().saturating_mul(4), name.span)?;
        if self.hints.exposed.contains(&name.span) {
            return Ok(Data::opaque(of.clone(), true));
        }
        let variable = self.variable(name, role);
        let mut scalars = Vec::new();
        of.scalars(&mut scalars);
        let is_whole = matches!(of, Type::Scalar(_));
        let row: Vec<Expr> =
            scalars.into_iter().map(|scalar| self.cell(variable, scalar, is_whole)).collect();
        Ok(Data { is_writable: true, ..Data::new(of.clone(), row) })
    }

    /// What a formal is to stand for. Its type is read in its own scope.
    pub(super) fn actual(
        &mut self,
        formal: &'t Formal,
        term: &'t Term,
        scope: &super::Scope<'t>,
    ) -> Done<Data> {
        let wanted = self.scoped(|this| {
            this.context.scope = scope.clone();
            formal.kind.as_ref().map(|kind| this.resolve(kind)).transpose()
        })?;
        let is_clone = matches!(&*term.shape, Shape::Monadic { operator, .. } if operator == "CLONE");
        let data = match &wanted {
            Some(wanted) if is_clone && wanted.is_data() => {
                let value = self.typed(term, wanted)?;
                let copy = self.allocate(&formal.name, &value.of, Role::Declared)?;
                self.assign(copy.all().zip(value.present()).collect(), term.span)?;
                Data { count: value.count, is_opaque: value.is_opaque || copy.is_opaque, ..copy }
            }
            Some(wanted @ Type::Dynamic(_)) if formal.mode == Mode::Reference && wanted.is_data() => {
                conform(self.target(term)?, wanted, term.span)?
            }
            Some(wanted @ Type::Dynamic(element)) if !wanted.is_data() => {
                self.typed(term, &Type::Array(None, element.clone()))?
            }
            Some(wanted) => self.typed(term, wanted)?,
            None => self.data(term, None)?,
        };
        if formal.mode == Mode::Reference && data.of.is_data() && !data.is_writable {
            return refuse(term.span, format!("`{}` needs a variable", formal.name.text));
        }
        let alias = formal.kind.as_ref().map_or(data.alias.clone(), Kind::alias);
        Data { alias, ..data }.directed(formal.direction, term.span)
    }

    pub(super) fn abbreviate(&mut self, formal: &'t Formal, data: Data) -> Done {
        let name = &formal.name;
        let alias = data.alias.clone();
        self.share_if_named(name, &data);
        if formal.mode == Mode::Reference {
            self.registers.alias(&data);
        }
        let data = match (formal.mode, &data.of) {
            (Mode::Initial, Type::End { .. }) => self.pinned(data, name)?,
            (Mode::Initial, _) if data.count.is_some() || !data.of.is_data() => {
                return unsupported(name.span, "an INITIAL that is not data of a fixed size");
            }
            (Mode::Initial, of) => {
                let variable = self.allocate(name, of, Role::Declared)?;
                self.assign(variable.all().zip(data.all()).collect(), name.span)?;
                // A function's code may be folded away, and with it the writes that would show a change.
                if let (Type::Scalar(_), [Expr::Cell(cell)], false) =
                    (of, &variable.row[..], self.context.is_function)
                {
                    self.first_values.insert(*cell, self.simplified(data.at(0)));
                }
                variable
            }
            (Mode::Value, Type::Scalar(scalar)) => {
                Data::scalar(*scalar, self.settled(data.at(0), *scalar, name)?)
            }
            // The language forbids changing an array while a VAL names it, so it needs no copy.
            (mode, _) => Data { is_writable: mode == Mode::Reference, ..self.pinned(data, name)? },
        };
        self.bind(&name.text, Binding::Data(Data { alias, ..data }));
        Ok(())
    }

    /// An expression that will keep the value that this one has now.
    pub(super) fn settled(&mut self, value: Expr, scalar: Scalar, name: &Name) -> Done<Expr> {
        let value = self.simplified(value);
        let mut is_settled = value.fits(&mut { SMALL });
        if is_settled {
            value.cells(&mut |cell| is_settled &= self.program.variable_of(cell).role != Role::Declared);
        }
        if is_settled {
            return Ok(value);
        }
        let variable = self.variable(name, Role::Temporary);
        let cell = self.cell(variable, scalar, false);
        cell.cells(&mut |cell| _ = self.first_values.insert(cell, value.clone()));
        self.assign(vec![(cell.clone(), value)], name.span)?;
        Ok(cell)
    }

    /// With its subscripts evaluated now.
    pub(super) fn pinned(&mut self, data: Data, name: &Name) -> Done<Data> {
        let offset = self.settled(data.offset.clone(), Scalar::Int64, name)?;
        let count = data.count.clone().map(|count| self.settled(count, Scalar::Int, name)).transpose()?;
        if data.fault != Expr::FALSE {
            self.assign(vec![(Expr::FALSE, Expr::FALSE.unless(data.fault.clone()))], name.span)?;
        }
        Ok(Data { offset, count, fault: Expr::FALSE, ..data })
    }
}

impl Data {
    pub fn directed(self, direction: Option<Direction>, span: Span) -> Done<Data> {
        match (self.direction, direction) {
            (Some(Direction::In), Some(Direction::Out)) => refuse(span, "this channel end is for input only"),
            (Some(Direction::Out), Some(Direction::In)) => {
                refuse(span, "this channel end is for output only")
            }
            _ => Ok(Data { direction: direction.or(self.direction), ..self }),
        }
    }
}
