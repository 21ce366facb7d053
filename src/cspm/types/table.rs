//! Types, and the variables that inference binds.

use rustc_hash::FxHashMap;

use crate::cspm::program::SymbolId;
use crate::stack::deeper;

id!(Type);

impl Type {
    const INT: Type = Type(0);
    pub const BOOL: Type = Type(1);
    pub const CHAR: Type = Type(2);
    pub const EVENT: Type = Type(3);
    pub const PROC: Type = Type(4);
    pub const NOTHING: Type = Type(5);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// If the table has sorts, its one part is a variable that stands for its sort.
    Int,
    Bool,
    Char,
    Event,
    Proc,
    /// No fields at all: the unit of `Dot`.
    Nothing,
    Data(SymbolId),
    Set,
    Seq,
    Map,
    Tuple,
    /// The parameters, then the result.
    Function,
    /// Pieces that have been dotted together. They are reduced only once the context says how.
    Dot,
    /// The missing fields, then the result.
    Dotable,
}

/// What is demanded of a variable, and how it may be used.
pub type Traits = u8;
pub const EQ: Traits = 1;
pub const ORD: Traits = 2;
pub const SET: Traits = 4;
pub const COMPLETE: Traits = 8;
pub const YIELDABLE: Traits = 16;
/// It belongs to a module's parameter, so it is never generalised.
pub const FIXED: Traits = 32;
/// It may stand for no fields at all, as in `a =>* b`.
pub const OPTIONAL: Traits = 64;
/// Each use of its definition gets a new copy.
pub const GENERIC: Traits = 128;

#[derive(Clone, Debug)]
pub enum Node {
    /// A named variable comes from an annotation, and equals only itself.
    Variable(Traits, Option<Box<str>>),
    Link(Type),
    Made(Form, Box<[Type]>),
}

pub enum Clash {
    Different(Type, Type),
    Lacks(Type, Traits),
    Infinite,
    TooLarge,
}

/// The most steps for one operation on types, which can grow exponentially.
const WORK_LIMIT: u32 = 2_000_000;

pub struct Table {
    pub nodes: Vec<Node>,
    pub work: u32,
    /// Datatypes that must turn out to have equality.
    pub compared: Vec<SymbolId>,
    pub has_sorts: bool,
}

impl Table {
    pub fn new() -> Table {
        let forms = [Form::Int, Form::Bool, Form::Char, Form::Event, Form::Proc, Form::Nothing];
        Table {
            nodes: forms.map(|form| Node::Made(form, Box::default())).to_vec(),
            work: 0,
            compared: Vec::new(),
            has_sorts: false,
        }
    }

    pub fn with_sorts() -> Table {
        Table { has_sorts: true, ..Table::new() }
    }

    pub fn int(&mut self) -> Type {
        if !self.has_sorts {
            return Type::INT;
        }
        let sort = self.fresh(0);
        self.make(Form::Int, &[sort])
    }

    pub fn add(&mut self, node: Node) -> Type {
        self.nodes.push(node);
        Type::new(self.nodes.len() - 1)
    }

    pub fn make(&mut self, form: Form, parts: &[Type]) -> Type {
        self.add(Node::Made(form, parts.into()))
    }

    pub fn fresh(&mut self, traits: Traits) -> Type {
        self.add(Node::Variable(traits, None))
    }

    pub fn set(&mut self, member: Type) -> Type {
        self.make(Form::Set, &[member])
    }

    pub fn seq(&mut self, member: Type) -> Type {
        self.make(Form::Seq, &[member])
    }

    pub fn function(&mut self, parameters: &[Type], result: Type) -> Type {
        self.make(Form::Function, &[parameters, &[result]].concat())
    }

    pub fn dots(&mut self, pieces: &[Type]) -> Type {
        match pieces {
            [] => Type::NOTHING,
            [only] => *only,
            _ => self.make(Form::Dot, pieces),
        }
    }

    pub fn dotable(&mut self, fields: &[Type], result: Type) -> Type {
        if fields.is_empty() {
            return result;
        }
        let fields = self.dots(fields);
        self.make(Form::Dotable, &[fields, result])
    }

    pub fn resolve(&self, mut ty: Type) -> Type {
        loop {
            match &self.nodes[ty.index()] {
                Node::Link(next) => ty = *next,
                Node::Made(Form::Dotable, parts) if self.resolve(parts[0]) == Type::NOTHING => ty = parts[1],
                _ => return ty,
            }
        }
    }

    /// Path compression. Without it, each clause of a function makes the way to its result's type longer.
    pub fn shorten_links(&mut self, mut ty: Type) {
        let end = self.resolve(ty);
        while let Node::Link(next) = &mut self.nodes[ty.index()] {
            ty = std::mem::replace(next, end);
        }
    }

    pub fn node(&self, ty: Type) -> &Node {
        &self.nodes[self.resolve(ty).index()]
    }

    pub fn form(&self, ty: Type) -> Option<Form> {
        if let Node::Made(form, _) = self.node(ty) { Some(*form) } else { None }
    }

    pub fn parts(&self, ty: Type) -> Vec<Type> {
        if let Node::Made(_, parts) = self.node(ty) { parts.to_vec() } else { Vec::new() }
    }

    /// The traits of a variable that is still free to be bound.
    pub fn unbound(&self, ty: Type) -> Option<Traits> {
        if let Node::Variable(traits, None) = self.node(ty) { Some(*traits) } else { None }
    }

    pub fn spend(&mut self) -> Result<(), Clash> {
        self.work += 1;
        if self.work > WORK_LIMIT { Err(Clash::TooLarge) } else { Ok(()) }
    }

    /// The type and everything in it.
    pub fn contents(&mut self, ty: Type) -> Result<Vec<Type>, Clash> {
        let mut found = vec![self.resolve(ty)];
        let mut next = 0;
        while let Some(&ty) = found.get(next) {
            self.spend()?;
            next += 1;
            if let Node::Made(_, parts) = &self.nodes[ty.index()] {
                found.extend(parts.iter().map(|&part| self.resolve(part)));
            }
        }
        Ok(found)
    }

    /// Adds a trait to every variable in the type that is not [`FIXED`], and says whether there is one.
    pub fn mark(&mut self, ty: Type, mark: Traits) -> Result<bool, Clash> {
        let mut any = false;
        for part in self.contents(ty)? {
            if let Node::Variable(traits, _) = &mut self.nodes[part.index()]
                && *traits & FIXED == 0
            {
                *traits |= mark;
                any = true;
            }
        }
        Ok(any)
    }

    pub fn instantiate(&mut self, ty: Type, copies: &mut FxHashMap<Type, Type>) -> Type {
        let ty = self.resolve(ty);
        if let Some(&copy) = copies.get(&ty) {
            return copy;
        }
        let copy = match self.nodes[ty.index()].clone() {
            Node::Variable(traits, _) if traits & GENERIC != 0 => self.fresh(traits & !GENERIC),
            Node::Made(form, parts) if !parts.is_empty() => {
                let parts = parts.iter().map(|&part| deeper(|| self.instantiate(part, copies))).collect();
                self.add(Node::Made(form, parts))
            }
            _ => return ty,
        };
        copies.insert(ty, copy);
        copy
    }
}
