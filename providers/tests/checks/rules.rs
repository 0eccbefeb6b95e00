//! What each check makes of an output.

use trialrun::{Json, Metric, millis};
use trialrun_providers::{
    check::{Check, Checks},
    template::TemplateError,
};

use crate::{json, run};

const PASS: Option<bool> = Some(true);
const FAIL: Option<bool> = Some(false);
const UNKNOWN: Option<bool> = None;

fn metric(check: Check, expected: &str, output: Json) -> Metric {
    let case = serde_json::json!({ "expected": expected }).to_string();
    let metrics = run(Checks::new().check("it", check).unwrap(), &case, output).unwrap();
    metrics.named("it").unwrap().clone()
}

#[track_caller]
fn table(check: fn(&str) -> Result<Check, TemplateError>, rows: &[(&str, &str, Option<bool>)]) {
    for &(expected, output, verdict) in rows {
        let metric = metric(check("{{ expected }}").unwrap(), expected, Json::new(output).unwrap());
        assert_eq!(metric.as_bool(), verdict, "{expected:?} in {output:?}: {:?}", metric.reason());
        assert!(metric.reason().is_some_and(|reason| reason.len() < 200));
    }
}

#[test]
fn text_checks() {
    let long = "é".repeat(10_000);
    table(
        Check::equals,
        &[
            ("Paris", " Paris\n", PASS),
            ("a\nb", "a\r\nb", PASS),
            ("Zoe\u{308}\u{a0}B", "Zoë B", PASS),
            ("Paris", "paris", FAIL),
            ("007", "7", FAIL),
            ("", "", PASS),
            (&long, &format!("{long}!"), FAIL),
        ],
    );
    table(
        Check::contains,
        &[
            ("Paris ", "It is Paris.", PASS),
            ("Zoe\u{308}", "Hi, Zoë", PASS),
            ("Paris", &long, FAIL),
            ("5", "25", FAIL),
            ("5", "5.5", FAIL),
            ("4", "[3,4,5]", PASS),
            ("2125", "It is 2,125 in all", PASS),
            ("3.12", "Python 3.12.1", PASS),
            ("007", "7", FAIL),
            (" ", "any thing", UNKNOWN),
        ],
    );
    table(
        Check::not_contains,
        &[("4111", "941119", FAIL), ("sorry", "Yes", PASS), ("", "a", UNKNOWN)],
    );
    table(
        Check::regex,
        &[(r"^\d{3}$", "123", PASS), (r"^\d{3}$", "1234", FAIL), ("(", "(", UNKNOWN)],
    );
    assert!(Check::regex("a(").unwrap_err().to_string().ends_with("unclosed group"));
    let escaped = || Check::regex("^{{ expected | regex_escape }}").unwrap();
    assert_eq!(metric(escaped(), "a.c", json("\"abc\"")).as_bool(), FAIL);
    assert_eq!(metric(escaped(), "a.c", json("\"a.c\"")).as_bool(), PASS);
}

#[test]
fn numbers_are_compared_as_decimals() {
    table(
        Check::number,
        &[
            ("2125", "It is 2,125.", PASS),
            ("3 + 4 = 7\n#### 2,125", "2125", PASS),
            ("5", "25", FAIL),
            ("18", "$18.00", PASS),
            ("18", "18, or rather 19", FAIL),
            ("180", "18", FAIL),
            ("-5", "It is -$5", PASS),
            ("-5", "$-5", PASS),
            ("-5", "x = −5.0", PASS),
            ("5", "-5", FAIL),
            ("7", "16-7", UNKNOWN),
            ("5", "- 5", PASS),
            ("0", "-0.0", PASS),
            ("0.5", "about .50", PASS),
            ("5", "so...5", PASS),
            ("1500", "1.5e3", PASS),
            ("100000", "₹1,00,000", PASS),
            ("2125", r"\boxed{2{,}125}", PASS),
            ("0.75", "3/4", PASS),
            ("3/4", r"\frac{6}{8}", PASS),
            ("1/4", "3/4", FAIL),
            ("9007199254740993", "9007199254740992", FAIL),
            ("3,5", "3,5 €", UNKNOWN),
            ("3.5", "3,5", UNKNOWN),
            ("5", "3,5", UNKNOWN),
            ("18", "3,5", FAIL),
            ("18", "I cannot say", FAIL),
            ("n/a", "18", UNKNOWN),
            ("1\u{a0}250.5", "１２５０．５", PASS),
            ("1 250", "250", UNKNOWN),
            ("(3)", "3", UNKNOWN),
            ("3-", "3", UNKNOWN),
        ],
    );
    let metric = metric(Check::number("18").unwrap(), "", json("16"));
    assert_eq!(metric.reason(), Some("expected 18, found 16"));
}

#[test]
fn a_choice_is_the_letter_that_the_output_picks() {
    table(
        Check::choice,
        &[
            ("B", "b", PASS),
            ("(b)", "**B.**", PASS),
            ("B", "B) It does not float", PASS),
            ("B", "A is tempting, but the answer is (B).", PASS),
            ("B", "Answer: A\nWait. Final answer: **B**", PASS),
            ("B", r"\boxed{\text{B}}", PASS),
            ("B", r#"{"answer": "B"}"#, PASS),
            ("B", "I think B is correct", PASS),
            ("A", "The answer is A because it floats", PASS),
            ("A", "The answer is a prime", FAIL),
            ("A", "A cat", FAIL),
            ("I", "I don't know", FAIL),
            ("B", "The answer is C", FAIL),
            ("B", "The answer is Berlin", FAIL),
            ("B", "The answer is B or C", UNKNOWN),
            ("B", "The answer is not (B)", UNKNOWN),
            ("B", "(B) is wrong", UNKNOWN),
            ("A", "A) one\nB) two", UNKNOWN),
            ("C", "Take vitamin C", UNKNOWN),
            ("2", "B", UNKNOWN),
        ],
    );
}

#[test]
fn json_is_compared_by_value() {
    table(|_| Ok(Check::json()), &[("", " [1]\n", PASS), ("", "{'a': 1}", FAIL), ("", "", FAIL)]);
    table(|_| Check::json_at("/a", None), &[("", r#"{"a":null}"#, PASS), ("", "{}", FAIL)]);
    let deep = |space| format!("{}{space}{}", "[".repeat(5000), "]".repeat(5000));
    table(
        |expected| Check::json_at("/a~1b/1", Some(expected)),
        &[
            ("x", r#"{"a/b": [0, "x"]}"#, PASS),
            ("TRUE", r#"{"a/b": [0, true]}"#, PASS),
            (r#"{"p":1,"q":["é"]}"#, r#"{"a/b": [0, {"q": ["\u00e9"], "p": 1.0}]}"#, PASS),
            (r#"{"p":1}"#, r#"{"a/b": [0, {"p": 1, "q": 2}]}"#, FAIL),
            ("[1]", r#"{"a/b": [0, [1, 2]]}"#, FAIL),
            ("18446744073709551617", r#"{"a/b": [0, 18446744073709551616]}"#, FAIL),
            ("x", r#"{"a/b": ["x"]}"#, FAIL),
            (&deep(""), &format!(r#"{{"a/b": [0, {}]}}"#, deep(" ")), UNKNOWN),
        ],
    );
    let equals = Check::equals("{{ expected }}").unwrap();
    assert_eq!(metric(equals, r#"{"a":1,"b":2}"#, json(r#"{"b": 2, "a": 1}"#)).as_bool(), PASS);
    assert!(Check::json_at("a.b", None).unwrap_err().to_string().contains("\"/a/b\""));
}

#[test]
fn latency_is_that_of_the_attempt() {
    assert_eq!(metric(Check::max_latency(millis(100)), "", json("0")).as_bool(), PASS);
    assert_eq!(metric(Check::max_latency(millis(99)), "", json("0")).as_bool(), FAIL);
}
