//! Jinja2's `"%s" % value`, which the template library takes for arithmetic. Each `%` is rewritten as a filter.

use std::borrow::Cow;

use minijinja::formatting::{self, FormatStyle};
use minijinja::machinery::{self, Token};
use minijinja::value::Tuple;
use minijinja::{Environment, Error, Value, context};

pub(super) const FILTER: &str = "ctl_percent";

pub(super) fn apply(left: Value, right: Value) -> Result<Value, Error> {
    let Some(text) = left.as_str() else {
        return Environment::empty().compile_expression("left % right")?.eval(context! { left, right });
    };
    let arguments =
        if right.downcast_object_ref::<Tuple>().is_some() { right.try_iter()?.collect() } else { vec![right] };
    formatting::format(FormatStyle::Printf, text, &arguments).map(Value::from)
}

/// A filter binds more tightly than `%`. So one that may follow other arithmetic is left as it is.
pub(super) fn as_filters(text: &str) -> Cow<'_, str> {
    if !text.match_indices('%').any(|(at, _)| !text[..at].ends_with('{') && !text[at + 1..].starts_with('}')) {
        return text.into();
    }
    let Ok(tokens) = machinery::tokenize(text, false, Default::default()).collect::<Result<Vec<_>, _>>() else {
        return text.into();
    };
    let (mut rewritten, mut done, mut follows_arithmetic) = (String::new(), 0, false);
    for (at, (token, span)) in tokens.iter().enumerate() {
        match token {
            Token::VariableStart | Token::BlockStart => follows_arithmetic = false,
            Token::Mul | Token::Div | Token::FloorDiv | Token::Pow => follows_arithmetic = true,
            Token::Mod if span.start_offset as usize >= done => {
                let follows_text = matches!(tokens[at - 1].0, Token::Str(_) | Token::String(_));
                let length = operand_length(tokens[at + 1..].iter().map(|(token, _)| token));
                if length > 0 && (follows_text || !follows_arithmetic) {
                    let (after, end) = (span.end_offset as usize, tokens[at + length].1.end_offset as usize);
                    rewritten +=
                        &format!("{}|{FILTER}({})", &text[done..span.start_offset as usize], &text[after..end]);
                    done = end;
                }
            }
            _ => {}
        }
    }
    (rewritten + &text[done..]).into()
}

/// How many tokens make up a value with its attributes, calls and filters.
fn operand_length<'t>(tokens: impl Iterator<Item = &'t Token<'t>>) -> usize {
    let (mut length, mut depth, mut expects_value) = (0, 0_usize, true);
    for token in tokens {
        match token {
            Token::ParenOpen | Token::BracketOpen | Token::BraceOpen => depth += 1,
            Token::ParenClose | Token::BracketClose | Token::BraceClose if depth > 0 => {
                depth -= 1;
                expects_value = false;
            }
            Token::VariableEnd | Token::BlockEnd => break,
            _ if depth > 0 => {}
            Token::Dot | Token::Pipe => expects_value = true,
            Token::Ident(_) | Token::Str(_) | Token::String(_) | Token::Int(_) | Token::Float(_) if expects_value => {
                expects_value = false;
            }
            Token::Pow => return 0,
            _ => break,
        }
        length += 1;
    }
    length
}

#[cfg(test)]
mod tests {
    #[test]
    fn text_is_formatted_and_numbers_are_divided() {
        let variables = serde_json::json!({"name": "web", "port": 80, "list": [1, 2], "form": "<%s>"});
        for (template, expected) in [
            ("{{ '%s:%d' % (name, port) }} 100%", "web:80 100%"),
            ("{{ 'a-%s' % name|upper ~ '!' }}", "a-WEB!"),
            ("{{ '%(name)s' % {'name': list[1]} }}{{ form % list }}", "2<[1, 2]>"),
            ("{% if port % 2 == 0 %}{{ 2 * 7 % 4 }} {{ 1 + port % 7 }}{% endif %}", "2 4"),
        ] {
            let environment = crate::sdk::template::environment();
            let rendered =
                crate::sdk::template::render_with(&environment, "t", template, variables.as_object().unwrap());
            assert_eq!(rendered.unwrap(), expected);
        }
    }
}
