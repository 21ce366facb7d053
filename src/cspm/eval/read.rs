//! Events from their printed form. No type checker has seen these texts, so each field is held against its set.

use rustc_hash::FxHashMap;

use super::value::{Set, Tag, Value};
use super::{Evaluator, Outcome};
use crate::cspm::program::SymbolKind;
use crate::cspm::syntax::is_name_part;
use crate::diagnostic::Diagnostic;
use crate::event::Event;
use crate::process::Halt;

/// Each dot counts, since it may open a constructor.
const NESTING_LIMIT: usize = 1000;

/// Channels and constructors, by their names.
pub struct Vocabulary<'p>(FxHashMap<&'p str, Tag>);

enum Unread {
    NoValue,
    Halted(Halt),
}

impl From<Halt> for Unread {
    fn from(halt: Halt) -> Self {
        Unread::Halted(halt)
    }
}

type Read<T> = Result<T, Unread>;

struct Reader<'a, 'p> {
    evaluator: &'a mut Evaluator<'p>,
    vocabulary: &'a Vocabulary<'p>,
    rest: &'a str,
    depth: usize,
}

/// Of a name, which may be qualified, or of a number.
fn is_word_part(letter: char) -> bool {
    is_name_part(letter) || matches!(letter, ':' | '-')
}

impl<'p> Evaluator<'p> {
    pub fn vocabulary(&self) -> Vocabulary<'p> {
        let names = self.constructors.iter().map(|constructor| self.program[constructor.name].name.as_str());
        Vocabulary(names.zip((0..).map(Tag)).collect())
    }

    /// `None` if the script has no such event.
    pub fn read_event(&mut self, text: &str, vocabulary: &Vocabulary<'p>) -> Outcome<Option<Event>> {
        if text == "✓" {
            return Ok(Some(Event::TICK));
        }
        let mut reader = Reader { evaluator: self, vocabulary, rest: text, depth: 0 };
        // Other text is not read at all, so it cannot pass a limit.
        let name = reader.take_while(is_word_part);
        reader.rest = text;
        if !vocabulary.0.contains_key(name) {
            return Ok(None);
        }
        let value = match reader.dotted() {
            Ok(value) if reader.rest.trim().is_empty() => value,
            Ok(_) | Err(Unread::NoValue) => return Ok(None),
            Err(Unread::Halted(halt)) => return Err(halt),
        };
        let Value::Data(tag, _) = value else { return Ok(None) };
        let is_channel = self.program[self.constructors[tag.index()].name].kind == SymbolKind::Channel;
        Ok((is_channel && self.is_complete(&value)).then(|| self.intern_event(value)))
    }
}

impl<'a> Reader<'a, '_> {
    fn eat(&mut self, symbol: &str) -> bool {
        self.rest.trim_start().strip_prefix(symbol).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, symbol: &str) -> Read<()> {
        if self.eat(symbol) { Ok(()) } else { Err(Unread::NoValue) }
    }

    fn dotted(&mut self) -> Read<Value> {
        let outer = self.depth;
        let mut value = self.piece()?;
        while self.eat(".") {
            let piece = self.piece()?;
            value = self.evaluator.try_dot(&value, &piece)?.map_err(|_| Unread::NoValue)?;
        }
        self.depth = outer;
        Ok(value)
    }

    fn piece(&mut self) -> Read<Value> {
        self.depth += 1;
        if self.depth > NESTING_LIMIT {
            Err(Halt::from(Diagnostic::new(format!("an event is nested more than {NESTING_LIMIT} deep")))
                .into())
        } else if self.eat("(|") {
            let mut entries = self.list("|)", Self::entry)?;
            entries.sort();
            let has_repeats = entries.windows(2).any(|pair| pair[0].0 == pair[1].0);
            if has_repeats { Err(Unread::NoValue) } else { Ok(Value::Map(entries.into())) }
        } else if self.eat("(") {
            let mut members = self.list(")", Self::dotted)?;
            Ok(if members.len() == 1 { members.remove(0) } else { Value::Tuple(members.into()) })
        } else if self.eat("<") {
            Ok(Value::list(self.list(">", Self::dotted)?))
        } else if self.eat("{") {
            Ok(Value::Set(Set::of(self.list("}", Self::dotted)?)))
        } else if self.eat("\"") {
            Ok(Value::text(&self.quoted('"')?))
        } else if self.eat("'") {
            self.quoted('\'')?.parse().map(Value::Char).map_err(|_| Unread::NoValue)
        } else {
            self.word()
        }
    }

    fn entry(&mut self) -> Read<(Value, Value)> {
        let key = self.dotted()?;
        self.expect("=>")?;
        Ok((key, self.dotted()?))
    }

    fn list<T>(&mut self, close: &str, item: fn(&mut Self) -> Read<T>) -> Read<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn take_while(&mut self, belongs: impl Fn(char) -> bool) -> &'a str {
        let taken;
        (taken, self.rest) =
            self.rest.split_at(self.rest.find(|letter| !belongs(letter)).unwrap_or(self.rest.len()));
        taken
    }

    fn word(&mut self) -> Read<Value> {
        self.rest = self.rest.trim_start();
        match self.take_while(is_word_part) {
            "true" | "True" => Ok(Value::Bool(true)),
            "false" | "False" => Ok(Value::Bool(false)),
            word => match self.vocabulary.0.get(word) {
                Some(&tag) => Ok(Value::Data(tag, self.evaluator.no_fields.clone())),
                None => word.parse().map(Value::Int).map_err(|_| Unread::NoValue),
            },
        }
    }

    fn letter(&mut self) -> Read<char> {
        let letter = self.rest.chars().next().ok_or(Unread::NoValue)?;
        self.rest = &self.rest[letter.len_utf8()..];
        Ok(letter)
    }

    fn quoted(&mut self, quote: char) -> Read<String> {
        let mut text = String::new();
        loop {
            match self.letter()? {
                letter if letter == quote => return Ok(text),
                '\\' => text.push(self.escaped()?),
                letter => text.push(letter),
            }
        }
    }

    fn escaped(&mut self) -> Read<char> {
        Ok(match self.letter()? {
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            'u' => {
                self.expect("{")?;
                let code = u32::from_str_radix(self.take_while(|digit| digit.is_ascii_hexdigit()), 16);
                self.expect("}")?;
                code.ok().and_then(char::from_u32).ok_or(Unread::NoValue)?
            }
            letter => letter,
        })
    }
}
