//! Ordinary answers are read whole, or the check is unknown. The rows are model-labelled.

use serde_json::{Value, json};
use trialrun::Json;
use trialrun_providers::{
    check::{Check, Checks},
    template::{Row, TemplateError},
};

use crate::run;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Grade {
    Pass,
    Fail,
    Unknown,
    Refused,
}
use Grade::{Fail, Pass, Refused, Unknown};

type Make = fn(&str) -> Result<Check, TemplateError>;

fn grade(make: Make, expected: &Value, output: &Value) -> Grade {
    let checks = Checks::new().check("it", make("{{ expected }}").unwrap()).unwrap();
    let case = json!({ "expected": expected });
    if checks.verify(&Row::parse(&Json::new(&case).unwrap()).unwrap()).is_err() {
        return Refused;
    }
    let metrics = run(checks, &case.to_string(), Json::new(output).unwrap()).unwrap();
    metrics.named("it").unwrap().as_bool().map_or(Unknown, |holds| if holds { Pass } else { Fail })
}

/// Each row has an expected value, a grade, and outputs that get it.
#[track_caller]
fn table<T: Clone + Into<Value>>(make: Make, rows: &[(T, Grade, &[&str])]) {
    let mut wrong = Vec::new();
    for (expected, right, outputs) in rows {
        let expected = expected.clone().into();
        for output in *outputs {
            let got = grade(make, &expected, &json!(output));
            if got != *right {
                wrong.push(format!("{expected} in {output:?}: {got:?}, not {right:?}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[rustfmt::skip]
#[test]
fn a_number_is_read_through_units_and_markup() {
    let long = format!("{}So it is 42.", "Step 7 gives 3 + 4 = 7, née café.\n".repeat(5000));
    table(Check::number, &[
        ("42", Pass, &[
            "**42**", "*42*", "_42_", "`42`", "$42$", r"\(42\)", r"\[ 42 \]", "<answer>42</answer>", "> 42", "* 42",
            "| total | 42 |", "#### 42", r#"{"answer":42}"#, "[[42]]", "42!", "+42", "~42", "≈ 42", r"\approx 42",
            "42 m^2", "42 m²", "42 m/s^2", "42 kg m^{-3}", "42km", "42g", "42m", "42°C", "42%", "42 €", "$42/day",
            "42 mol of H2O", "42 g of SO₂", "a 42-year-old", "the 42nd", "42, says GPT-4", "$42 a day", "42 - the total",
            "6 × 7 = 42", "6*7=42", "6 times 7 is 42", "6 x 7 equals **42**.", "<<6*7=42>>42", "x_1 = 42", "6 * 7 -> 42",
            "Step 3: 42", "{\"n\": 1}\n42", "1. Add 40\n2. Get 42", "Answer - 42", "Those who did not pass number 42.", "It is 42 (rounded).",
            "The answer is 40 + 2 = 42.", "The answer is 42.\nSo she has 42.", "答案是42个。", "共有6组，一共42人", "Ответ: 42", &long,
            r"\boxed{42} after 3 days", r"\boxed{x = 42}", r"\boxed{\$42.00}", r"\boxed{42^\circ}", r"\boxed{42\%}",
            r"\boxed{42\,\mathrm{m}^{3}}", r"\boxed{\textbf{42}}", r"\boxed{41}. No, I slipped: \boxed{42}", r"Use \boxed{}. It is 42.",
        ]),
        ("42", Fail, &[r"\boxed{6} of the 42", "42.5", "-42", "420", "", r"\boxed{\text{none}} of 42", "I can't do this one."]),
        ("2", Fail, &["9 m^2", "9 g of O2", "9 m²"]),
        ("9 m^2", Fail, &["16 m^2"]),
        ("-0.25", Pass, &[r"\frac{-1}{4}", r"-\dfrac14", r"\boxed{-\frac{1}{4}}", "−1/4", "-2.5e-1", "x = -.25"]),
        ("12000", Pass, &[r"12,\!000", r"12\,000", r"\boxed{\$12,\! 000}", "12\u{202f}000 €"]),
    ]);
}

#[rustfmt::skip]
#[test]
fn part_of_a_value_gives_no_grade() {
    let parts = [
        "3^5", "3**5", "3^{5}", "5²", "5!!", "√5", r"\sqrt{5}", r"\sqrt5", "sqrt(5)", r"\log 5", "the square root of 5", "5 squared",
        r"5\pi", "5π", "5 pi", "5x", "5i", "2x + 5", "x - 5", "5 + x", "5/x", r"\frac{x}{5}", r"\frac{5}{x}", "2 + 5", "2 * 5",
        "5½", "5 ½", "2 1/5", r"2\frac{1}{5}", "5 and a half", "5 thirds", r"0.\overline{5}", "3 out of 5", "20% of 5",
        "5 million", "5 Millionen", "5k", "$5M", "$5m", "5bn", "5 dozen", "5万", "5 lakh", "12 005", "12'005",
        r"2 \times 10^5", "2 x 10^5", "2×10⁵", "3-5", "3–5", "3 to 5", "3 km to 5 km", "between 3 and 5", "3% or 5%", "3 ± 5",
        "3, 5", "(3, 5)", "x = 3 or x = 5", r"\boxed{3} or \boxed{5}", r"\boxed{a=3; b=5}", r"\boxed{5!}", r"\boxed{5",
        "3:05", "5:00 pm", "2 hours 5 minutes", "6 feet and 5 inches", "6'5\"", "5h30", "2024-01-05", "1/2/5", "1.2.5", "March 5", "5 May 2024",
        "not 5", "It isn't 5.", "It cannot be 5", "I don't think it is 5", "5 is wrong", "more than 5", "x > 5", "<5", r"x \leq 5", "≠ 5", "5+",
        "minus 5", "negative 5", "It is 7 [5].", "7 apples (see step 5)", "The answer is 7. I checked it 5 times.", "five", "٥", "USD5",
        "x = - 5", "-(5)", r"\boxed{-\,5}", r"\boxed{5ab}", "4 or maybe 5", "10 divided by 5", "2 to the 5th", "up to 5", "5 or more", "nicht 5", "5? No idea.",
        "She earns 90 dollars in 5 days.", "7\nConfidence: 5", r#"{"result": 7, "steps": 5}"#,
    ];
    table(Check::number, &[("5", Unknown, &parts)]);
    table(Check::number, &parts.map(|expected| (expected, Refused, &["5"][..])));
    table(Check::number, &[
        ("1250", Unknown, &["1.250 €"]),
        ("1250.5", Unknown, &["1.250,5", "1250,5"]),
        ("0.25", Unknown, &["25%", "25 percent"]),
        ("25%", Unknown, &["0.25"]),
        ("25%", Pass, &["25", "25 %"]),
        ("#DIV/0!", Refused, &["0"]),
        ("7,25", Refused, &["7.25"]),
    ]);
    table(Check::number, &[(json!([1, 250]), Refused, &["1250"]), (json!([7]), Pass, &["7"])]);
}

#[rustfmt::skip]
#[test]
fn a_choice_is_a_whole_letter_that_is_not_taken_back() {
    table(Check::choice, &[
        ("D", Pass, &[
            r"\boxed{\mathbf{D}}", r"Answer: \(D\)", "Answer: $D$", "Option D", "Choice D.", "I pick D.", "I'd go with (D).",
            "答案：D", "答案是Ｄ。", "Antwort: D", "<answer>D</answer>", "**Answer:** D) Oslo", "The correct option is D, Oslo.",
            "The answer is D. A is too small, and C is not a city.", "The answer is D, not A.", "It is not A, so the answer is D.",
            "Answer: D\n\nA) too small\nB) too large", r"\boxed{D}, though some say the answer is A", "The answer is D. I am sure.",
            "d) Oslo", "(d) Oslo", "The answer should be D (30 °C).",
        ]),
        ("D", Unknown, &[
            "The answer is D#.", "The answer is D.C.", "The answer is D-Day", "I doubt that the answer is D", "I do not believe the answer is D.",
            "The wrong answer is D", "If the answer is D, I fail.", "Maybe the answer is D?", "The answer is D. Hm, no, it's A.",
            "The answer is D. Wait, B fits better.", "The answer is D) Oslo or A) Rome", "Answer: D and A", "I would not choose D.",
            r"\boxed{A, D}", r"\boxed{A} or \boxed{D}", "D) Oslo. Actually, B.", "Option D is wrong", "Not correct: D", "The answer is D only if it rains",
        ]),
        ("D", Fail, &["Option A", "The answer is Dänemark", "I cannot say."]),
        ("Oslo", Refused, &["D"]),
        ("A or D", Refused, &["D"]),
    ]);
}

#[test]
fn contains_does_not_take_a_piece_of_a_number_for_it() {
    table(
        Check::contains,
        &[
            ("500", Unknown, &["1 500", "500 000", "2^500", "500 million", "500½"]),
            ("500", Pass, &["$500", "**500**", "400 or 500", "500 million, or 500 each"]),
        ],
    );
}

#[test]
fn reasoning_is_no_part_of_the_answer() {
    let outputs = |answer| {
        let thought = "The answer is A, 7 or Rome";
        [format!("<think>{thought}</think>\n{answer}"), format!("{thought}\n</think>\n{answer}")]
    };
    let rows: [(Make, _, _, _); 9] = [
        (Check::equals, "Oslo", "Oslo", Pass),
        (Check::contains, "Rome", "Oslo", Fail),
        (Check::number, "7", "No idea.", Fail),
        (Check::choice, "A", "B", Fail),
        (Check::choice, "B", "B", Pass),
        (|it| Check::json_at("/a", Some(it)), "1", r#"{"a": 1}"#, Pass),
        (Check::not_contains, "Rome", "Oslo", Fail),
        (Check::regex, "Rome", "Oslo", Pass),
        (Check::equals, "", "Oslo", Fail),
    ];
    for (make, expected, answer, right) in rows {
        table(make, &[(expected, right, &outputs(answer).each_ref().map(String::as_str))]);
    }
    table(Check::number, &[("7", Fail, &["<think>Perhaps 7, though"])]);
    table(Check::contains, &[("Write", Pass, &["Write <think> and </think> around it."])]);
}

#[test]
fn typography_and_escapes_make_no_difference() {
    let rows = [
        ("won't", "I won’t"),
        ("say \"hi\"", "say “hi”"),
        ("e-mail", "e\u{2011}mail"),
        ("a::b", "a::\u{200b}b"),
        ("5 kg", "5\u{2009}kg"),
        ("Malmö", r#"{"city": "Malm\u00f6"}"#),
    ];
    for (text, output) in rows {
        table(Check::contains, &[(text, Pass, &[output])]);
        table(Check::not_contains, &[(text, Fail, &[output])]);
    }
    assert_eq!(grade(Check::contains, &json!("a \"b\""), &json!({"it": "a \"b\""})), Pass);
}

#[test]
fn a_list_stands_for_its_items() {
    let cities = || json!(["Oslo", "Rome"]);
    table(
        Check::not_contains,
        &[
            (cities(), Fail, &["In Rome."]),
            (cities(), Pass, &["In Bern."]),
            (json!([]), Pass, &["[]"]),
            (json!(["Oslo", ""]), Unknown, &["In Bern."]),
            (json!(null), Unknown, &["In Bern."]),
            (json!(r#"["Oslo", "Rome"]"#), Fail, &["In Rome."]),
            (json!("['Oslo', 'Rome']"), Fail, &["In Rome."]),
            (json!("[1]"), Pass, &["1"]),
        ],
    );
    table(
        Check::equals,
        &[
            (cities(), Pass, &["Rome\n", r#"[ "Oslo", "Rome" ]"#]),
            (cities(), Fail, &["Bern", "Oslo, Rome"]),
            (json!("[1, 2]"), Fail, &["1"]),
            (json!(r#"["Oslo", "Rome"]"#), Unknown, &["Rome"]),
            (json!({"a": 1, "b": 2}), Pass, &[r#"{"b": 2, "a": 1}"#]),
        ],
    );
    assert_eq!(grade(Check::equals, &json!([1, 2]), &json!(1)), Fail);
    for make in [Check::contains, Check::regex] {
        table(make, &[(cities(), Refused, &["Oslo"])]);
    }
    let split = |_: &str| Check::not_contains("{{ expected | split(';') }}");
    table(split, &[("Oslo;Rome", Fail, &["In Rome."])]);
}

#[rustfmt::skip]
#[test]
fn a_later_or_longer_value_is_not_taken_for_the_answer() {
    table(Check::number, &[
        ("18", Unknown, &[
            "It will take **18 hours** to paint 3 rooms.", "The maximum is $18$, attained when $x = 3$.",
            "**Answer: x = 18**\n\nCheck: 2 × 18 + 4 = 40", "Step 1: add up the eggs.\nStep 18:",
            "There are 18 ways to arrange the 3 books.", "Tom is 18.\n\nCheck: 18 + 24 = 42",
        ]),
        ("18", Pass, &["**Step 3:** she has 18", "From **9** eggs she makes **$18**.", "**Part 2**: it is 18"]),
    ]);
    table(Check::choice, &[
        ("B", Unknown, &["Answer: B\n\nIf it asked for the mass, the answer would be C.", "B, because P(A) is 0.5"]),
        ("A", Unknown, &[
            "We can rule out option A.", "Take each option:\n\nA) London: no.\nB) Paris: yes.",
            "Take each answer choice.\n\nA) London is the",
        ]),
        ("B", Pass, &["Take each option:\n\nA) London\nB) Paris\n\nAnswer: B"]),
        ("C", Pass, &["The answer would be C."]),
    ]);
    table(Check::contains, &[
        ("5 mg", Unknown, &["25 mg", "0.5 mg"]),
        ("$5", Unknown, &["$50", "$5.99"]),
        ("$5", Pass, &["It is $5.", "$5, not $50"]),
    ]);
    table(Check::equals, &[(json!([2, 3, 5]), Unknown, &["5"]), (json!([2, 3, 5]), Pass, &["[2, 3, 5]"])]);
    table(Check::not_contains, &[(r#"["it's", 'foo']"#, Fail, &["foo"]), ("['a b' 'foo']", Fail, &["foo"]), ("[12, 34]", Fail, &["PIN 34"]), ("85000", Fail, &["$85,000"])]);
}
