//! Random sequential processes with data: parameters, sets, sequences, maps, inputs and generic functions.

use fastrand::Rng;

/// The channels `a`, `b`, `c`, `d` and `tock` are left for the script to declare.
const DECLARATIONS: &str = "
datatype Colour = Red | Green | Box.{0..1}
channel num : {0..2}
channel pair : {0..2}.Bool
channel paint : Colour.{0..1}
channel bag : Set({0..1})
Instant(_) = 0
Slow(e) = if e == b then 2 else 0
identity(x) = x
first((x, _)) = x
keep(x, _) = x
pick(condition)(x, y) = if condition then x else y
each(_, <>) = <>
each(f, <x>^xs) = <f(x)>^each(f, xs)
take(0, _) = <>
take(_, <>) = <>
take(count, <x>^xs) = <x>^take(count - 1, xs)
last(_^<x>) = x
last(_) = 0
from(start) = <start>^from(start + 1)
only({x}) = x
only(_) = 1
shade(Box.x) = x
shade(Red) = 2
shade(_) = 0
table(Box.x, 0) = x
table(_, 1) = 2
table(Red, 0) = 1
table(Green, 2) = 0
table(Box.0, 2) = 1
table(Box.x, 3) = 1 - x
table(Red, 4) = 2
table(Green, 4) = 1
table(Box._, 4) = 0
table(_, 5) = 1
table(Red, 5) = 0
table(Box.1, 6) = 2
table(Green, 6) = 2
table(Red, 7) = 1
table(Box.x, n) = (x + n) % 3
table(Green, _) = 1
table(_, _) = 0
swap(constructor.x) = constructor.(1 - x)
wrap(constructor, x) = constructor.x
Either(X, Y) = X [] Y
Then(X, Y) = X ; Y
Apply(F, x) = b -> F(x)
";

/// Calls of the processes that [`definitions`] gives.
pub const STARTS: [&str; 5] = ["P(0, {})", "P(1, {0, 1})", "Q(<>)", "Q(<1>)", "R(Red, (| 0 => 1 |))"];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Type {
    Int,
    Bool,
    Set,
    Seq,
    Map,
    Colour,
}

struct Generator {
    random: Rng,
    scope: Vec<(String, Type)>,
    names: usize,
    has_errors: bool,
    is_timed: bool,
}

/// In a form, each capital stands for an expression of a type. `~` binds a new number, which is `x` and in scope
/// between `«` and `»`.
fn forms(wanted: Type) -> &'static [&'static str] {
    match wanted {
        Type::Int => &[
            "I + I",
            "I - I",
            "I * I",
            "(I - 3) / 2",
            "(I - 2) % 3",
            "I % (0 - 2)",
            "- I",
            "I % 4 * 1152921504606846976 / 1152921504606846976",
            "#Q",
            "length(Q)",
            "card(S)",
            "head(Q ^ <I>)",
            "last(Q)",
            "only(S)",
            "shade(C)",
            "table(C, I)",
            "shade(swap(Box.(I % 2)))",
            "shade(wrap(Box, I % 2))",
            "first((I, S))",
            "keep(I, head(Q))",
            "head(tail(from(I)))",
            "head(seq(union(S, {I})))",
            "head(<«x» | ~ <- <I % 3..>>)",
            "mapLookup(mapUpdate(M, 0, I), 0)",
            "card({C, C, Green})",
            "shade(head(seq({C, C})))",
            "card({S, S})",
            "card(head(seq({S, S})))",
            "let ~ = I within «x + I»",
            "let (~, _) = (I, B) within «x»",
            "let ~ = head(Q) within I",
            "(\\ ~ @ «x + I»)(I)",
            "let add(~) = «x + I» within last(each(add, Q))",
            "last(each(shade, <C>))",
            "shade(head(tail(<C, C>)))",
            "shade(mapLookup(mapUpdate((| Red => C, C => C |), Green, C), Red))",
            "card(diff(union({(I, C)}, {(I, C), (0, Red)}), {(I, C)}))",
            "#(<Q> ^ <Q, Q>)",
        ],
        Type::Bool => &[
            "I == I",
            "I != I",
            "I < I",
            "I >= I",
            "S == S",
            "S <= S",
            "S > S",
            "Q == Q",
            "Q < Q",
            "M == M",
            "M <= M",
            "C == C",
            "{C, C} <= {C, Red}",
            "<C> ^ <C> == <C, C>",
            "{Q, Q} == {Q}",
            "(I, S) < (I, S)",
            "not B",
            "B and B",
            "B or B",
            "member(I, S)",
            "member(I, {0..})",
            "member(I, {I..I + 1})",
            "member(C, {Red, C})",
            "elem(I, Q)",
            "empty(S)",
            "null(Q)",
            "mapMember(M, I)",
        ],
        Type::Set => &[
            "{I}",
            "{I, I, 70}",
            "{I..I % 5}",
            "union(S, S)",
            "inter(S, S)",
            "diff(S, S)",
            "diff(S, {I})",
            "Union({S, S})",
            "Inter({S, S})",
            "set(Q)",
            "{«x + I» | ~ <- S, «x != I»}",
            "{«x» | (~, _) <- set(mapToList(M))}",
            "{«x» | Box.~ <- {C, C}}",
            "{«x» | ~ <- {0..I % 3}}",
            "inter(S, {I..})",
        ],
        Type::Seq => &[
            "<I>",
            "Q ^ Q",
            "Q ^ <9000, 70000>",
            "tail(<9000, 1, 1> ^ Q)",
            "tail(<I> ^ Q)",
            "<I..I % 4>",
            "seq(S)",
            "concat(<Q, Q>)",
            "<«x * I» | ~ <- Q, («x != I»)>",
            "each(\\ ~ @ «x + I», Q)",
            "take(2, from(I))",
            "<«x» | (_, ~) <- mapToList(M)>",
        ],
        Type::Map => &[
            "(| I => I, I => I |)",
            "mapUpdate(M, I, I)",
            "mapDelete(M, I)",
            "mapUpdate(M, 15, I)",
            "mapDelete(mapUpdate(M, 2, 40000), I)",
            "mapFromList(<(I, I), (I, I)>)",
            "mapUpdateMultiple(M, <(I, I), (I, I)>)",
        ],
        Type::Colour => &["Box.(I % 2)"],
    }
}

impl Generator {
    fn choose<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.random.usize(..options.len())]
    }

    fn fresh(&mut self) -> String {
        self.names += 1;
        format!("v{}", self.names)
    }

    fn value(&mut self, wanted: Type, depth: u32) -> String {
        let variables: Vec<&String> =
            self.scope.iter().filter(|entry| entry.1 == wanted).map(|entry| &entry.0).collect();
        if depth == 0 || self.random.u32(..4) == 0 {
            if let Some(&variable) = self.random.choice(&variables).filter(|_| self.random.u32(..6) > 0) {
                return variable.clone();
            }
            let constants: &[&str] = match wanted {
                Type::Int => &["0", "1", "2"],
                Type::Bool => &["true", "false"],
                Type::Set => &["{0}", "{1, 2}", "diff({0}, {0})"],
                Type::Seq => &["<0>", "<2, 1>", "tail(<0>)"],
                Type::Map => &["(| 1 => 0 |)"],
                Type::Colour => &["Red", "Green", "(Box.1)"],
            };
            return self.choose(constants).to_owned();
        }
        let same = ["I", "B", "S", "Q", "M", "C"][wanted as usize];
        let form = match self.random.u32(..16) {
            0 => format!("if B then {same} else {same}"),
            1 => format!("pick(B)(identity({same}), {same})"),
            2 if self.has_errors && wanted == Type::Int => {
                self.choose(&["2 / I", "head(Q)", "mapLookup(M, I)"]).to_owned()
            }
            _ => self.choose(forms(wanted)).to_owned(),
        };
        format!("({})", self.fill(&form, depth - 1))
    }

    /// Besides values, `N` is a number below 3, `Z` one below 2, `X` a process, `K` one that ends, and `Y` a call.
    fn fill(&mut self, form: &str, depth: u32) -> String {
        let name = self.fresh();
        let letters: Vec<char> = form.chars().collect();
        let mut text = String::new();
        for (position, &letter) in letters.iter().enumerate() {
            let is_word =
                |position: usize| letters.get(position).is_some_and(|letter| letter.is_alphanumeric());
            let is_alone = !is_word(position.wrapping_sub(1)) && !is_word(position + 1);
            match letter {
                '«' => self.scope.push((name.clone(), Type::Int)),
                '»' => _ = self.scope.pop(),
                '~' if letters.get(position + 1) != Some(&'|') || letters[position - 1] != '|' => {
                    text += &name
                }
                'x' if is_alone => text += &name,
                'I' if is_alone => text += &self.value(Type::Int, depth),
                'B' if is_alone => text += &self.value(Type::Bool, depth),
                'S' if is_alone => text += &self.value(Type::Set, depth),
                'Q' if is_alone => text += &self.value(Type::Seq, depth),
                'M' if is_alone => text += &self.value(Type::Map, depth),
                'C' if is_alone => text += &self.value(Type::Colour, depth),
                'N' if is_alone => {
                    let modulus = if self.has_errors && self.random.u32(..10) == 0 { 4 } else { 3 };
                    text += &format!("({} % {modulus})", self.value(Type::Int, 1));
                }
                'Z' if is_alone => text += &format!("({} % 2)", self.value(Type::Int, 1)),
                'X' if is_alone => text += &self.process(depth, true),
                'Y' if is_alone => text += &self.call(),
                'K' if is_alone => text += &self.process(depth, false),
                _ => text.push(letter),
            }
        }
        text
    }

    fn call(&mut self) -> String {
        match self.random.u32(..3) {
            0 => format!("P{}", self.fill("(I % 3, inter(S, {0, 1}))", 2)),
            1 => format!("Q{}", self.fill("(<«x % 2» | ~ <- take(2, Q)>)", 2)),
            _ => format!("R{}", self.fill("(C, mapUpdate(mapFromList(<(1, Z) | B>), 0, Z))", 1)),
        }
    }

    fn prefix(&mut self, depth: u32, recurs: bool) -> String {
        let mut forms = vec![
            "a -> @",
            "b -> @",
            "c!Z -> @",
            "c?~ -> «@»",
            "d.Z -> @",
            "num!N -> @",
            "num?~ -> «@»",
            "num?~:inter(S, {0..2}) -> «@»",
            "num?1 -> @",
            "pair?~!(«B») -> «@»",
            "pair?~?_ -> «@»",
            "pair?~.true -> «@»",
            "pair.N?_ -> @",
            "pair?_:{0, 1}?_ -> @",
            "paint?Box.~._ -> «@»",
            "paint?_?~ -> «@»",
            "paint?Red.~ -> «@»",
            "paint!C?~ -> «@»",
            "paint.Box?_ -> @",
            "paint?_ -> @",
            "bag?{~} -> «@»",
            "bag!inter(S, {0, 1}) -> @",
            "(if B then a else num.N) -> @",
        ];
        forms.push(if self.is_timed { "tock -> @" } else { "num$~ -> «@»" });
        if self.has_errors {
            forms.push("num?~:S -> «@»");
        }
        let then = match self.random.u32(..4) {
            0 if depth > 0 && recurs => "X",
            0 if depth > 0 => "K",
            1 if !recurs || self.random.bool() => self.choose(&["SKIP", "SKIP", "STOP"]),
            _ if recurs => "Y",
            _ => "SKIP",
        };
        let form = self.choose(&forms).replace('@', then);
        self.fill(&form, depth.saturating_sub(1))
    }

    /// A recursive call comes only after a prefix, and never beneath an operator that would pile up.
    fn process(&mut self, depth: u32, recurs: bool) -> String {
        if depth == 0 || self.random.u32(..8) == 0 {
            return format!("({})", self.prefix(depth, recurs));
        }
        let mut forms = vec![
            "X [] X",
            "X [] X",
            "X [] X [] X",
            "B & X [] X",
            "B & X",
            "if B then X else X",
            "X |~| X",
            "X [> X",
            "K ; X",
            "Then(K, X)",
            "Either(X, X)",
            "identity(X)",
            "Apply(\\ ~ @ «X», Z)",
            "let Next(~) = «X» within Apply(Next, Z)",
            "[] ~ : inter(S, {0..1}) @ «X»",
            "[] ~ : {0..Z} @ («X |~| X»)",
            "|~| ~ : {0, Z} @ «X»",
            "let ~ = Z within «X»",
            "let ~ = card(S) within (a -> «X»)",
            "(let Again(~) = «x == 0 & K [] (x > 0) & b -> Again(x - 1)» within Again(Z)) ; X",
            "K /\\ X",
            "K [| {a} |> X",
            "(K \\ {| a, num |}) ; X",
            "(K \\ {b}) ; X",
            "(K |\\ {| a, c, tock |}) ; X",
            "(K[[a <- b, c <- d]]) ; X",
            "(K ||| K) ; X",
            "(K [| {| a, num |} |] K) ; X",
            "(K [ {| a, b, c |} || {| a, num |} ] K) ; X",
            "(||| ~ : {0..Z} @ c.x -> SKIP) ; X",
            "(; ~ : take(2, Q) @ c.(x % 2) -> SKIP) ; X",
            "(K [+ {a} +] K) ; X",
            "(K /+ {| b, c |} +\\ K) ; X",
        ];
        if self.is_timed {
            // Time does not resolve a choice, so a recursion through one could pile up.
            forms.retain(|form| !form.contains("[>") && !form.contains("/\\") && !form.contains("«X |~|"));
            forms.push("WAIT(Z) ; X");
        }
        let form = self.choose(&forms);
        let form = if recurs { form.to_owned() } else { form.replace('X', "K") };
        format!("({})", self.fill(&form, depth - 1))
    }
}

/// The definitions of `P`, `Q` and `R`, whose arguments stay within small sets.
pub fn definitions(seed: u64, depth: u32, has_errors: bool) -> String {
    let mut random = Rng::with_seed(seed);
    let section = [Some("Instant"), Some("Slow"), Some("")].get(random.usize(..12)).copied().flatten();
    let mut generator =
        Generator { random, scope: Vec::new(), names: 0, has_errors, is_timed: section.is_some() };
    let mut text = String::new();
    let heads: [(&str, &[(&str, Type)]); 5] = [
        ("P(i, s)", &[("i", Type::Int), ("s", Type::Set)]),
        ("Q(<>)", &[]),
        ("Q(q @@ (<i>^_))", &[("i", Type::Int), ("q", Type::Seq)]),
        ("R(Box.i, m)", &[("i", Type::Int), ("m", Type::Map)]),
        ("R(colour, m)", &[("colour", Type::Colour), ("m", Type::Map)]),
    ];
    for (head, scope) in heads {
        generator.scope = scope.iter().map(|&(name, kind)| (name.to_owned(), kind)).collect();
        text += &format!("{head} = {}\n", generator.process(depth, true));
    }
    let annotations =
        "P :: (Int, {Int}) -> Proc\nQ :: (<Int>) -> Proc\nR :: (Colour, (| Int => Int |)) -> Proc\n";
    match section {
        Some("") => format!("{DECLARATIONS}Timed {{\n{annotations}{text}}}\n"),
        Some(duration) => format!("{DECLARATIONS}Timed({duration}) {{\n{annotations}{text}}}\n"),
        None => format!("{DECLARATIONS}{annotations}{text}"),
    }
}
