//! Types unquoted text by the rules of YAML 1.1. Dates, and numbers that JSON cannot hold, stay text.

use serde_json::Number;

use super::Kind;

pub(super) fn resolve(text: &str) -> Kind {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Kind::Null,
        "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Kind::Bool(true),
        "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Kind::Bool(false),
        _ => number(text).map_or_else(|| Kind::Text(text.into()), Kind::Number),
    }
}

fn number(text: &str) -> Option<Number> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let negative = text.starts_with('-');
    // `.5` is a float, but `-.5` is not.
    let leading_dot = text.strip_prefix('.').is_some_and(starts_with_digit);
    if !starts_with_digit(unsigned) && !leading_dot {
        return None;
    }
    if unsigned.contains('.') {
        let size = float(unsigned)?;
        Number::from_f64(if negative { -size } else { size })
    } else {
        let size = integer(unsigned)?;
        Number::from_i128(if negative { -size } else { size })
    }
}

fn starts_with_digit(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit())
}

fn digits(text: &str, radix: u32) -> Option<i128> {
    if !text.chars().all(|c| c == '_' || c.is_digit(radix)) {
        return None;
    }
    i128::from_str_radix(&text.replace('_', ""), radix).ok()
}

fn integer(text: &str) -> Option<i128> {
    if let Some(rest) = text.strip_prefix("0x") {
        digits(rest, 16)
    } else if let Some(rest) = text.strip_prefix("0b") {
        digits(rest, 2)
    } else if text.starts_with('0') {
        digits(text, 8)
    } else {
        base_sixty(text)
    }
}

/// `1:30` is 90. Without a colon this is plain decimal.
fn base_sixty(text: &str) -> Option<i128> {
    let mut parts = text.split(':');
    let first = digits(parts.next()?, 10)?;
    parts.try_fold(first, |sum, part| {
        let is_place = part.len() <= 2 && !part.contains('_');
        let place = digits(part, 10).filter(|place| is_place && *place < 60)?;
        sum.checked_mul(60)?.checked_add(place)
    })
}

fn float(text: &str) -> Option<f64> {
    let (mantissa, exponent) = match text.split_once(['e', 'E']) {
        Some((mantissa, exponent)) => (mantissa, Some(exponent)),
        None => (text, None),
    };
    let (whole, fraction) = mantissa.split_once('.')?;
    let is_decimal = |part: &str| part.chars().all(|c| c == '_' || c.is_ascii_digit());
    if !is_decimal(fraction) {
        return None;
    }
    if whole.contains(':') && exponent.is_none() {
        return format!("{}.{fraction}", base_sixty(whole)?).replace('_', "").parse().ok();
    }
    let signed = |exponent: &str| exponent.starts_with(['-', '+']) && !exponent.contains('_');
    if !is_decimal(whole) || !exponent.is_none_or(signed) {
        return None;
    }
    text.replace('_', "").parse().ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::yaml::parse_value;

    #[test]
    fn unquoted_text_is_typed_as_pyyaml_types_it() {
        let cases = [
            ("[yes, No, on, OFF, y, n, ~]", json!([true, false, true, false, "y", "n", null])),
            ("[0644, 0o644, 089, 0x1f, 0b11, 1_000, 0]", json!([420, "0o644", "089", 31, 3, 1000, 0])),
            ("[22:22, 8080:80, -1:30, 0:30, 1:30.5]", json!([1342, "8080:80", -90, "0:30", 90.5])),
            ("[1.10, 1e3, 1.0e+3, 1.0e3, .5, -.5, 1.]", json!([1.1, "1e3", 1000.0, "1.0e3", 0.5, "-.5", 1.0])),
            ("[1.2.3, 2020-01-01, 10.0.0.1/8, +7]", json!(["1.2.3", "2020-01-01", "10.0.0.1/8", 7])),
        ];
        for (text, expected) in cases {
            assert_eq!(parse_value(text).unwrap(), expected, "{text}");
        }
    }
}
