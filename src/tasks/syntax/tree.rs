//! A program as it is written.

use crate::diagnostic::Span;

#[derive(Clone, Debug)]
pub struct Name {
    pub text: String,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    And,
    Or,
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    /// `true` and `false` are 1 and 0.
    Number(i64),
    Variable(Name, Option<Box<Expr>>),
    Not(Box<Expr>),
    /// A minus sign subtracts from 0.
    Binary(Binary, Box<[Expr; 2]>),
    Conditional(Box<[Expr; 3]>),
    Any(Box<[Expr; 2]>),
    Call(Call),
}

#[derive(Clone, Debug)]
pub struct Call {
    pub name: Name,
    pub arguments: Vec<Expr>,
    /// What follows `within`.
    pub timeout: Option<Box<Expr>>,
}

#[derive(Clone, Debug)]
pub enum Type {
    Bool,
    /// Without bounds, it has 32 bits.
    Int(Option<Box<[Expr; 2]>>),
}

#[derive(Clone, Debug)]
pub struct Constant {
    pub ty: Option<Type>,
    pub name: Name,
    pub value: Expr,
}

#[derive(Clone, Debug)]
pub struct Declarator {
    pub name: Name,
    pub length: Option<Expr>,
    pub initial: Vec<Expr>,
    /// Whether the values are in braces, and so for the first elements. Otherwise the one value is for all.
    pub is_listed: bool,
}

#[derive(Clone, Debug)]
pub struct Statement {
    pub kind: StatementKind,
    /// Of an `if`, without its branches.
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum StatementKind {
    Declare(Type, Vec<Declarator>),
    /// With the operator of `+=` and its like.
    Assign(Expr, Option<Binary>, Expr),
    Call(Call),
    If(Expr, Box<Statement>, Option<Box<Statement>>),
    Loop(Box<Loop>),
    Break,
    Continue,
    Return(Option<Expr>),
    Block(Vec<Statement>),
    Atomic(Vec<Statement>),
}

#[derive(Clone, Debug)]
pub struct Loop {
    /// What stands for its test in a report.
    pub head: Span,
    pub condition: Expr,
    /// It does not in `do ... while`.
    pub tests_first: bool,
    pub body: Statement,
    /// The third part of a `for`.
    pub step: Option<Statement>,
}

#[derive(Clone, Debug)]
pub enum Sort {
    Data { ty: Type, is_volatile: bool },
    Semaphore { most: Expr },
    Mutex { inherits: bool },
    Condition,
    Channel(Option<Type>),
}

#[derive(Clone, Debug)]
pub struct Body {
    pub statements: Vec<Statement>,
    /// Its closing brace.
    pub end: Span,
}

#[derive(Clone, Debug)]
pub struct Function {
    pub name: Name,
    pub result: Option<Type>,
    pub parameters: Vec<(Type, Name)>,
    pub body: Body,
}

/// A task, an array of them, or an interrupt handler.
#[derive(Clone, Debug)]
pub struct Routine {
    /// Its keyword and name.
    pub head: Span,
    pub name: Name,
    pub is_handler: bool,
    pub count: Option<Expr>,
    pub priority: Option<Expr>,
    /// What follows `every`.
    pub gap: Option<Expr>,
    pub body: Body,
}

/// A temporal formula, after `assert`.
#[derive(Clone, Debug)]
pub struct Claim {
    pub span: Span,
    /// Such as `not LTL`.
    pub head: String,
    pub pieces: Vec<Piece>,
}

#[derive(Clone, Debug)]
pub enum Piece {
    Text(String),
    /// What stands in braces.
    Condition(Expr),
}

#[derive(Clone, Debug, Default)]
pub struct Unit {
    pub constants: Vec<Constant>,
    pub globals: Vec<(Sort, Declarator)>,
    pub functions: Vec<Function>,
    pub routines: Vec<Routine>,
    pub claims: Vec<Claim>,
}

impl Expr {
    /// Itself and all that is inside it.
    pub fn any_part(&self, test: &impl Fn(&Expr) -> bool) -> bool {
        let parts: &[Expr] = match &self.kind {
            ExprKind::Number(_) | ExprKind::Variable(_, None) => &[],
            ExprKind::Variable(_, Some(part)) | ExprKind::Not(part) => std::slice::from_ref(part),
            ExprKind::Binary(_, parts) | ExprKind::Any(parts) => &parts[..],
            ExprKind::Conditional(parts) => &parts[..],
            ExprKind::Call(call) => &call.arguments,
        };
        test(self) || parts.iter().any(|part| part.any_part(test))
    }
}
