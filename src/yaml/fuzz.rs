//! Feeds parsers damaged copies of good input. `just fuzz` does it for minutes, and the ordinary tests for a moment.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

const USUAL_ROUNDS: u64 = 300;
const PIECES: &str = "\n|\r\n|\t| |  |: |- |? |#|'|\"|\\|[|]|{|}|,|.|=|%|@|*|&|!|*a|&a |<<: |!!int |!!binary |!!set |---\n|...\n|>-\n|\
                      null|~|-1|0x|0b|0o|1e999|.nan|1:30|_|99999999999999999999999|2001-13-45|é|\u{feff}|\u{85}|\u{0}|😀|\\ud800";

fn damage(text: &mut Vec<char>, others: &[&str], random: &mut StdRng) {
    let start = random.random_range(0..=text.len());
    let end = (start + random.random_range(0..8) * random.random_range(0..4)).min(text.len());
    let replacement: Vec<char> = match random.random_range(0..8) {
        0 => Vec::new(),
        1 => text[start..end].repeat(random.random_range(2..200)),
        2 => {
            let other = others.choose(random).unwrap();
            other.chars().skip(random.random_range(0..other.len())).take(random.random_range(1..60)).collect()
        }
        3 => vec![char::from(random.random_range(0..128_u8))],
        _ => PIECES.split('|').collect::<Vec<_>>().choose(random).unwrap().chars().collect(),
    };
    text.splice(start..end, replacement);
}

/// Fails, with the input, if `read` panics. It goes on for `CTL_FUZZ_SECONDS`, if that is set.
pub(crate) fn run(good: &[&str], read: impl Fn(&str)) {
    let limit = std::env::var("CTL_FUZZ_SECONDS").ok().map(|seconds| Duration::from_secs(seconds.parse().unwrap()));
    let (began, mut rounds) = (Instant::now(), 0);
    while limit.map_or(rounds < USUAL_ROUNDS, |limit| began.elapsed() < limit) {
        let mut random = StdRng::seed_from_u64(rounds);
        let mut text: Vec<char> = good.choose(&mut random).unwrap().chars().collect();
        for _ in 0..random.random_range(1..5) {
            damage(&mut text, good, &mut random);
        }
        let text = String::from_iter(text);
        assert!(catch_unwind(AssertUnwindSafe(|| read(&text))).is_ok(), "round {rounds} gave {text:?}");
        rounds += 1;
    }
    println!("{}: {rounds} inputs", std::thread::current().name().unwrap_or_default());
}

#[test]
fn yaml_is_read_or_refused_at_a_place_in_the_text() {
    let good = [
        "a: &a {b: [1, 0x1f, 017, 1_000, 1:30:05, -.5e+3, .inf, ~, yes, 2001-12-14 21:59:43.10 -5]}\nc:\n  <<: *a\n  d: !!str 1\n",
        "--- |\n  text\n   more\n...\n---\n? [k]\n: >-\n  folded\n\n- \"\\u00e9\\n\"\n",
        "- &a [x, y]\n- &b [*a, *a]\n- {<<: [{p: 1}, {q: *b}], 1.5: a, null: b, true: c}\n- !!float 3\n- !!binary aGk=\n",
        include_str!("../../blueprints/hello/blueprint.yaml"),
    ];
    run(&good, |text| match super::load_all(text, super::FileId(0)) {
        Ok(documents) => documents.iter().for_each(|document| _ = document.root.to_value().to_string()),
        Err(error) => {
            assert!(text.get(error.span.start as usize..error.span.end as usize).is_some(), "{:?}", error.span)
        }
    });
}
