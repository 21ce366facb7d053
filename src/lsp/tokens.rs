//! Semantic tokens. They cover keywords and comments too, since most editors have no grammar for CSPm.

use lsp_types::{
    Position, Range, SemanticToken, SemanticTokenModifier, SemanticTokenType, SemanticTokens,
    SemanticTokensLegend,
};

use super::workspace::View;
use crate::cspm::survey::{Referent, Role};
use crate::cspm::{Lexeme, lexemes};

const TYPES: [SemanticTokenType; 11] = [
    SemanticTokenType::NAMESPACE,
    SemanticTokenType::TYPE,
    SemanticTokenType::ENUM_MEMBER,
    SemanticTokenType::EVENT,
    SemanticTokenType::FUNCTION,
    SemanticTokenType::VARIABLE,
    SemanticTokenType::KEYWORD,
    SemanticTokenType::COMMENT,
    SemanticTokenType::STRING,
    SemanticTokenType::NUMBER,
    SemanticTokenType::OPERATOR,
];
const MODIFIERS: [SemanticTokenModifier; 3] = [
    SemanticTokenModifier::DECLARATION,
    SemanticTokenModifier::READONLY,
    SemanticTokenModifier::DEFAULT_LIBRARY,
];

pub fn legend() -> SemanticTokensLegend {
    SemanticTokensLegend { token_types: TYPES.to_vec(), token_modifiers: MODIFIERS.to_vec() }
}

struct Token {
    start: u32,
    end: u32,
    kind: SemanticTokenType,
    /// As in [`MODIFIERS`].
    modifiers: [bool; 3],
}

pub fn tokens(view: View, wanted: Option<Range>) -> SemanticTokens {
    let mut data = Vec::new();
    let mut last = Position::default();
    for token in merged(words(view), names(view)) {
        let is_wanted = |range: &Range| {
            range.start < range.end && wanted.is_none_or(|it| it.start < range.end && range.start < it.end)
        };
        for Range { start, end } in view.file.lines.split(token.start, token.end).filter(is_wanted) {
            data.push(SemanticToken {
                delta_line: start.line - last.line,
                delta_start: start.character - if start.line == last.line { last.character } else { 0 },
                length: end.character - start.character,
                token_type: TYPES.iter().position(|kind| *kind == token.kind).unwrap_or_default() as u32,
                token_modifiers_bitset: token
                    .modifiers
                    .iter()
                    .rfold(0, |bits, &bit| bits << 1 | u32::from(bit)),
            });
            last = start;
        }
    }
    SemanticTokens { result_id: None, data }
}

fn words(view: View) -> Vec<Token> {
    let token = |(range, lexeme): (std::ops::Range<usize>, Lexeme)| {
        let kind = match lexeme {
            Lexeme::Comment => SemanticTokenType::COMMENT,
            Lexeme::Keyword => SemanticTokenType::KEYWORD,
            Lexeme::Number => SemanticTokenType::NUMBER,
            Lexeme::Quoted => SemanticTokenType::STRING,
            Lexeme::Operator => SemanticTokenType::OPERATOR,
            Lexeme::Name => return None,
        };
        Some(Token { start: range.start as u32, end: range.end as u32, kind, modifiers: [false; 3] })
    };
    lexemes(view.text()).into_iter().filter_map(token).collect()
}

fn names(view: View) -> Vec<Token> {
    let mut tokens = Vec::new();
    for name in view.occurrences() {
        let Some(role) = view.project.survey.role(name.referent) else { continue };
        let kind = match role {
            Role::Module => SemanticTokenType::NAMESPACE,
            Role::Type => SemanticTokenType::TYPE,
            Role::Constructor => SemanticTokenType::ENUM_MEMBER,
            Role::Channel => SemanticTokenType::EVENT,
            Role::Process | Role::Function => SemanticTokenType::FUNCTION,
            Role::Constant | Role::Variable => SemanticTokenType::VARIABLE,
        };
        let modifiers =
            [name.is_defining, role == Role::Constant, matches!(name.referent, Referent::Builtin(_))];
        tokens.push(Token { start: name.span.start, end: name.span.end, kind, modifiers });
    }
    tokens
}

/// In order and apart. A name in a formula cuts a hole in its string or pragma.
fn merged(words: Vec<Token>, names: Vec<Token>) -> Vec<Token> {
    let mut all: Vec<Token> = Vec::new();
    let mut names = names.into_iter().peekable();
    for mut word in words {
        while let Some(name) = names.next_if(|name| name.start < word.end) {
            if word.start < name.start {
                all.push(Token { end: name.start, kind: word.kind.clone(), ..word });
            }
            word.start = word.start.max(name.end);
            all.push(name);
        }
        word.start = word.start.max(all.last().map_or(0, |last| last.end));
        if word.start < word.end {
            all.push(word);
        }
    }
    all.extend(names);
    all
}
