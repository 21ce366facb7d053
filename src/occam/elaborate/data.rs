//! Types, and values of them as rows of scalar expressions.

use std::fmt;
use std::rc::Rc;

use crate::diagnostic::Span;
use crate::occam::expr::{Expr, Operator, Scalar};
use crate::occam::syntax::tree::{Direction, Formal, Kind, Mode};

/// A variable array of more scalars than this loses its contents. Each use with a variable subscript would name them all.
const BULK_LIMIT: usize = 256;

#[derive(Clone, PartialEq)]
pub enum Type {
    Scalar(Scalar),
    /// The size is left open only in a formal or a protocol.
    Array(Option<usize>, Rc<Type>),
    /// `MOBILE []T`. Its one scalar is its size, and its contents are never known.
    Dynamic(Rc<Type>),
    /// A big array as it is stored or sent. Its contents are never known, and its one scalar means nothing.
    Bulk(usize, Rc<Type>),
    Record(Rc<[(String, Type, Alias)]>),
    /// Its row is its own identity, the lock for its claims, and its channels.
    End {
        bundle: Rc<Bundle>,
        direction: Direction,
        is_shared: bool,
    },
    /// An end of a CHAN TYPE whose ends move. It is data: the number of an allocation.
    Handle(Handle),
    Port(Rc<Type>),
    Channel(Rc<Protocol>),
    Timer,
    Barrier,
}

/// The name that a DATA TYPE gave to a value's type, or to that of its elements. It selects user-defined operators.
pub type Alias = Option<Rc<str>>;

/// A CHAN TYPE's name, and where in its file it is first declared. Each inclusion of the file gives the same.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Key {
    pub name: Rc<str>,
    pub offset: u32,
}

/// A `CHAN TYPE`. The directions are those of its `?` end.
#[derive(PartialEq)]
pub struct Bundle {
    pub key: Key,
    pub fields: Vec<(String, Type, Direction)>,
}

#[derive(Clone, PartialEq)]
pub struct Handle {
    pub key: Key,
    pub direction: Direction,
    pub is_shared: bool,
}

/// A protocol without tags has one variant.
#[derive(Default, PartialEq)]
pub struct Protocol {
    pub tags: Rc<[String]>,
    pub variants: Vec<Vec<Part>>,
    pub is_any: bool,
}

impl Protocol {
    pub fn any() -> Protocol {
        Protocol { variants: vec![Vec::new()], is_any: true, ..Protocol::default() }
    }

    pub fn carries_handles(&self) -> bool {
        self.variants.iter().flatten().any(|part| part.of.holds_handles())
    }
}

#[derive(PartialEq)]
pub struct Part {
    pub count: Option<Scalar>,
    pub of: Type,
}

impl Type {
    pub const INT: Type = Type::Scalar(Scalar::Int);
    pub const BOOL: Type = Type::Scalar(Scalar::Bool);

    pub fn array(size: usize, element: Type) -> Type {
        Type::Array(Some(size), Rc::new(element))
    }

    /// As a variable, a field or a message holds it.
    pub fn stored(&self) -> Type {
        let Type::Array(size, element) = self else { return self.clone() };
        let element = Rc::new(element.stored());
        match *size {
            Some(size) if size.saturating_mul(element.width()) > BULK_LIMIT && element.is_data() => {
                Type::Bulk(size, element)
            }
            size => Type::Array(size, element),
        }
    }

    pub fn is_bulky(&self) -> bool {
        matches!(self.dimensions().1, Type::Bulk(..))
    }

    /// How many scalars, channels, timers or barriers it holds.
    pub fn width(&self) -> usize {
        match self {
            Type::Array(size, element) => size.unwrap_or(0).saturating_mul(element.width()),
            Type::Record(fields) => fields.iter().fold(0, |sum, field| field.1.width().saturating_add(sum)),
            Type::End { bundle, .. } => {
                bundle.fields.iter().fold(2, |sum, field| field.1.width().saturating_add(sum))
            }
            _ => 1,
        }
    }

    /// The sizes of its arrays, outermost first, and what is inside them.
    pub fn dimensions(&self) -> (Vec<Option<usize>>, &Type) {
        let Type::Array(size, element) = self else { return (Vec::new(), self) };
        let (mut sizes, inner) = element.dimensions();
        sizes.insert(0, *size);
        (sizes, inner)
    }

    pub fn is_data(&self) -> bool {
        match self.dimensions().1 {
            Type::Dynamic(element) => element.is_data(),
            inner => matches!(inner, Type::Scalar(_) | Type::Record(_) | Type::Bulk(..) | Type::Handle(_)),
        }
    }

    pub fn holds_handles(&self) -> bool {
        match self {
            Type::Handle(_) => true,
            Type::Record(fields) => fields.iter().any(|field| field.1.holds_handles()),
            _ => self.element().is_some_and(Type::holds_handles),
        }
    }

    /// Whether it is data that gives no access to a channel.
    pub fn is_plain(&self) -> bool {
        self.is_data() && !self.holds_handles()
    }

    pub fn element(&self) -> Option<&Type> {
        match self {
            Type::Array(_, element) | Type::Dynamic(element) | Type::Bulk(_, element) => Some(element),
            _ => None,
        }
    }

    /// How many arrays, MOBILE or not, lie one inside another.
    pub fn depth(&self) -> usize {
        std::iter::successors(self.element(), |of| of.element()).count()
    }

    /// How many bytes it takes. The model does not know that of a real, nor how a record is padded.
    pub fn bytes(&self) -> Option<usize> {
        match self {
            Type::Scalar(Scalar::Bool | Scalar::Byte) => Some(1),
            Type::Scalar(Scalar::Int16) => Some(2),
            Type::Scalar(Scalar::Int) => Some(4),
            Type::Scalar(Scalar::Int64) => Some(8),
            Type::Array(size, element) => element.bytes()?.checked_mul((*size)?),
            Type::Bulk(size, element) => element.bytes()?.checked_mul(*size),
            _ => None,
        }
    }

    pub fn scalars(&self, all: &mut Vec<Scalar>) {
        match self {
            Type::Scalar(scalar) => all.push(*scalar),
            Type::Dynamic(_) | Type::Handle(_) => all.push(Scalar::Int),
            Type::Bulk(..) => all.push(Scalar::Int64),
            Type::Array(..) if self.width() == 0 => {}
            Type::Array(size, element) => {
                for _ in 0..size.unwrap_or(0) {
                    element.scalars(all);
                }
            }
            Type::Record(fields) => {
                for field in fields.iter() {
                    field.1.scalars(all);
                }
            }
            _ => {}
        }
    }

    pub fn accepts(&self, actual: &Type) -> bool {
        match (self, actual) {
            (Type::Array(size, element), Type::Array(found, inner)) => {
                (size.is_none() || size == found) && element.accepts(inner)
            }
            (Type::Bulk(size, element), _) => Type::Array(Some(*size), element.clone()).accepts(actual),
            (_, Type::Bulk(size, element)) => self.accepts(&Type::Array(Some(*size), element.clone())),
            (Type::Array(None, element), Type::Dynamic(inner)) => element.accepts(inner),
            // An end's own type may be named inside its CHAN TYPE, before that has any fields.
            (Type::End { bundle, direction, .. }, Type::End { bundle: other, direction: found, .. }) => {
                bundle.key.name == other.key.name && direction == found
            }
            (Type::Handle(own), Type::Handle(other)) => {
                own.key == other.key && own.direction == other.direction
            }
            _ => self == actual,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Type::Scalar(scalar) => f.write_str(&format!("{scalar:?}").to_uppercase()),
            Type::Array(Some(size), element) | Type::Bulk(size, element) => write!(f, "[{size}]{element}"),
            Type::Array(None, element) => write!(f, "[]{element}"),
            Type::Dynamic(element) => write!(f, "MOBILE []{element}"),
            Type::End { bundle, direction: Direction::In, .. } => write!(f, "{}?", bundle.key.name),
            Type::End { bundle, direction: Direction::Out, .. } => write!(f, "{}!", bundle.key.name),
            Type::Handle(Handle { key, direction: Direction::In, .. }) => write!(f, "{}?", key.name),
            Type::Handle(Handle { key, direction: Direction::Out, .. }) => write!(f, "{}!", key.name),
            Type::Channel(protocol) if protocol.is_any => f.write_str("CHAN OF ANY"),
            Type::Port(of) => write!(f, "PORT {of}"),
            Type::Record(_) => f.write_str("RECORD"),
            Type::Channel(protocol) => match (&protocol.tags[..], protocol.variants.first()) {
                ([], Some(parts)) => {
                    let parts: Vec<String> = parts.iter().map(|part| part.of.to_string()).collect();
                    write!(f, "CHAN {}", parts.join("; "))
                }
                (tags, _) => write!(f, "CHAN of the tags {}", tags.join(", ")),
            },
            Type::Timer => f.write_str("TIMER"),
            Type::Barrier => f.write_str("BARRIER"),
        }
    }
}

/// A window on a row of expressions. A channel or a barrier is a constant, its [`ChannelId`](crate::occam::ir::ChannelId).
#[derive(Clone)]
pub struct Data {
    /// With a `count`, the outer size is only a bound.
    pub of: Type,
    pub row: Rc<[Expr]>,
    pub offset: Expr,
    /// The size of a slice, if it is not constant.
    pub count: Option<Expr>,
    pub is_writable: bool,
    pub direction: Option<Direction>,
    /// It has no cells: what is written to it is lost, and each reading gives unknown values.
    pub is_opaque: bool,
    /// When a subscript on the way to it is out of range, where no selection checks that.
    pub fault: Expr,
    pub alias: Alias,
    /// The declaration of a MOBILE array that is being treated as one of fixed size.
    pub mobile: Option<Span>,
    /// Of a placed variable.
    pub address: Option<i64>,
}

impl Data {
    pub fn new(of: Type, row: impl Into<Rc<[Expr]>>) -> Data {
        let offset = Expr::number(0);
        Data {
            of,
            row: row.into(),
            offset,
            count: None,
            is_writable: false,
            direction: None,
            is_opaque: false,
            fault: Expr::FALSE,
            alias: None,
            mobile: None,
            address: None,
        }
    }

    pub fn opaque(of: Type, is_writable: bool) -> Data {
        let of = of.stored();
        let mut scalars = Vec::new();
        of.scalars(&mut scalars);
        let row: Vec<Expr> = scalars.into_iter().map(Expr::arbitrary).collect();
        Data { is_writable, is_opaque: true, ..Data::new(of, row) }
    }

    /// An array of which only the size is known.
    pub fn view(element: &Type, count: Expr, is_writable: bool) -> Data {
        Data { count: Some(count), ..Data::opaque(Type::array(0, element.clone()), is_writable) }
    }

    /// Whether it is an array whose elements are not in its row.
    pub fn is_hollow(&self) -> bool {
        matches!(self.of, Type::Dynamic(_) | Type::Bulk(..)) || self.is_opaque && self.count.is_some()
    }

    pub fn scalar(scalar: Scalar, value: Expr) -> Data {
        Data::new(Type::Scalar(scalar), [value])
    }

    pub fn at(&self, index: usize) -> Expr {
        Expr::select(self.offset.clone().with(Operator::Add, Expr::number(index)), self.row.clone())
            .unless(self.fault.clone())
    }

    pub fn all(&self) -> impl Iterator<Item = Expr> {
        (0..self.of.width()).map(|index| self.at(index))
    }

    /// Like [`Data::all`], but past the end of a slice whose size varies they are constants.
    pub fn present(&self) -> Vec<Expr> {
        self.count.as_ref().map_or_else(|| self.all().collect(), |count| self.first(count))
    }

    /// Whether a routine that takes it as this formal may change its scalars. Of a hollow array that is only the size.
    pub fn may_change_as(&self, formal: &Formal) -> bool {
        let keeps_its_size = self.is_hollow() && !matches!(formal.kind, Some(Kind::Dynamic(_)));
        formal.mode == Mode::Reference && !keeps_its_size
    }

    pub fn size(&self) -> Option<Expr> {
        match self.of {
            Type::Dynamic(_) => Some(self.at(0)),
            Type::Array(size, _) => self.count.clone().or(size.map(Expr::number)),
            Type::Bulk(size, _) => self.count.clone().or(Some(Expr::number(size))),
            _ => None,
        }
    }

    /// Of an array, the scalars of its first `count` elements. Those past them are constants, which as
    /// targets take nothing.
    pub fn first(&self, count: &Expr) -> Vec<Expr> {
        let Type::Array(_, element) = &self.of else { return Vec::new() };
        let width = element.width();
        let wanted = count.constant().map_or(usize::MAX, |count| width.saturating_mul(count.max(0) as usize));
        let each =
            |(index, scalar)| Expr::number(index / width).less(count.clone()).choose(scalar, Expr::FALSE);
        self.all().take(wanted).enumerate().map(each).collect()
    }

    /// The part that starts `skipped` scalars in. A constant part is cut out, so that it names no other cells.
    pub fn part(&self, of: Type, skipped: Expr) -> Data {
        let offset = self.offset.clone().with(Operator::Add, skipped);
        let cut = offset.constant().and_then(|start| self.row.get(start as usize..)?.get(..of.width()));
        let (row, offset) =
            cut.map_or_else(|| (self.row.clone(), offset), |cut| (cut.into(), Expr::number(0)));
        Data { of, row, offset, count: None, mobile: None, ..self.clone() }
    }
}
