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
    grade_case(make, &json!({ "expected": expected }), output)
}

fn grade_case(make: Make, case: &Value, output: &Value) -> Grade {
    let checks = Checks::new().check("it", make("{{ expected }}").unwrap()).unwrap();
    if checks.verify(&Row::parse(&Json::new(case).unwrap()).unwrap()).is_err() {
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
            "Step 3: 42", "{\"n\": 1}\n42", "1. Add them\n2. Get 42", "Answer - 42", "Those who did not pass number 42.", "It is 42 (rounded).",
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
        "5 Millionen", "5k", "$5M", "5 grand", "5 degrees below zero", "5bn", "5 dozen", "5万", "5 lakh", "12 005", "12'005",
        r"2 \times 10^5", "2 x 10^5", "2×10⁵", "3-5", "3–5", "3 to 5", "3 km to 5 km", "between 3 and 5", "3% or 5%", "3 ± 5",
        "3, 5", "(3, 5)", "x = 3 or x = 5", r"\boxed{3} or \boxed{5}", r"\boxed{a=3; b=5}", r"\boxed{5!}", r"\boxed{5",
        "3:05", "5:00 pm", "2 hours 5 minutes", "6 feet and 5 inches", "6'5\"", "5h30", "2024-01-05", "1/2/5", "1.2.5", "March 5", "5 May 2024",
        "not 5", "It isn't 5.", "It cannot be 5", "I don't think it is 5", "5 is wrong", "more than 5", "x > 5", "<5", r"x \leq 5", "≠ 5", "5+",
        "minus 5", "negative 5", "٥", "USD5",
        "x = - 5", "-(5)", r"\boxed{-\,5}", r"\boxed{5ab}", "4 or maybe 5", "10 divided by 5", "2 to the 5th", "up to 5", "5 or more", "nicht 5", "5? No idea.",
        "She earns 90 dollars in 5 days.", r#"{"result": 7, "steps": 5}"#,
    ];
    table(Check::number, &[("5", Unknown, &parts)]);
    table(Check::number, &parts.map(|expected| (expected, Refused, &["5"][..])));
    table(Check::number, &[
        ("5", Unknown, &[
            "5 million", "$5m", "It is 7 [5].", "7 apples (see step 5)", "The answer is 7. I checked it 5 times.", "7\nConfidence: 5",
        ]),
        ("1250", Unknown, &["1.250 €"]),
        ("1.250", Unknown, &["1250"]),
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
            r"\boxed{\mathbf{D}}", r"Answer: \(D\)", "Answer: $D$", "Option D", "Option d", "The correct option is d) Oslo.", "Choice D.", "I pick D.", "I'd go with (D).",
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
        [
            format!("<think>{thought}</think>\n{answer}"),
            format!("{thought}\n</think>\n{answer}"),
            format!("<thinking>{thought}</thinking>{answer}"),
            format!("[THINK]{thought}[/THINK]{answer}"),
            format!("<thought>{thought}</thought>{answer}"),
            format!("<|channel|>analysis<|message|>{thought}<|channel|>final<|message|>{answer}"),
        ]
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
        ("18", Pass, &[
            "It will take **18 hours** to paint 3 rooms.", "The maximum is $18$, attained when $x = 3$.",
            "**Answer: x = 18**\n\nCheck: 2 × 18 + 4 = 40", "There are 18 ways to arrange the 3 books.",
            "Tom is 18.\n\nCheck: 18 + 24 = 42", "x = 18. Substituting back gives 36 + 6 = 42.",
            "15% of 120 = 18. To check, 18 / 120 = 0.15.",
        ]),
        ("18", Unknown, &[
            "Step 1: add up the eggs.\nStep 18:", "She has 12 apples. I counted 18 times.", "I cannot answer question 18.",
            "You might think it is 18, but it is 20.", "The answer is 18. However, tax makes it 20.", "The answer is 18 if you ignore tax",
            "The answer is 18. Wait, let me check: it is 20.",
            "Answer: 18 eggs are left after breakfast. Selling them gives 36 dollars.", "There are 18 eggs left and she earns $36",
            "Janet has **18** eggs.\nShe sells 9 for 9 * 3 = 27 dollars.", "A common wrong answer is 18. The right one is 20.",
        ]),
        ("18", Pass, &["**Step 3:** she has 18", "From **9** eggs she makes **$18**.", "**Part 2**: it is 18"]),
    ]);
    table(Check::choice, &[
        ("B", Pass, &["Answer: B\n\nIf it asked for the mass, the answer would be C.", "B, because P(A) is 0.5"]),
        ("B", Unknown, &["The answer is B. However, C is more accurate.", "**B** is tempting, but C is the one", "B) Paris is incorrect."]),
        ("B", Unknown, &["The answer is B. A better answer is C."]),
        ("B", Fail, &["P(B) = 0.5"]),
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

/// Each row of the file has an output, and the number or letter that it `says` is the answer.
#[test]
fn an_ordinary_answer_is_never_graded_wrongly_and_seldom_unknown() {
    let (mut answers, mut unknown) = (0, 0);
    for line in include_str!("ordinary.jsonl").lines() {
        let row: Value = serde_json::from_str(line).unwrap();
        let (output, says) = (row["output"].as_str().unwrap(), row["says"].as_str());
        let numbers = output.replace(',', "");
        let numbers = numbers.split(|it: char| !it.is_ascii_digit() && it != '.');
        let size = |it: &str| it.parse::<f64>().ok().map(f64::abs);
        let is_other = |it: &&str| {
            size(it).is_some_and(|it| {
                [it, it / 100.0].iter().all(|&it| Some(it) != says.and_then(size))
            })
        };
        let (make, others): (Make, Vec<_>) = match row["check"] == "number" {
            true => {
                (Check::number, numbers.map(|it| it.trim_matches('.')).filter(is_other).collect())
            }
            false => (Check::choice, "A B C D".split(' ').filter(|&it| Some(it) != says).collect()),
        };
        let grade = |expected| {
            let case = json!({ "question": row["question"], "expected": expected });
            grade_case(make, &case, &row["output"])
        };
        for other in others {
            assert_ne!(grade(other), Pass, "{other} in {output:?}");
        }
        if let Some(got) = says.map(grade) {
            assert!(matches!(got, Pass | Unknown), "{says:?} in {output:?}: {got:?}");
            (answers, unknown) = (answers + 1, unknown + usize::from(got == Unknown));
        }
    }
    assert!(unknown * 15 < answers, "{unknown} of {answers} are unknown");
}

#[test]
fn a_number_that_the_question_has_is_not_taken_for_the_answer() {
    for (question, expected, right) in [
        ("How long until she has $90?", 6, Pass),
        ("How long until she has $90?", 90, Unknown),
        ("What does she have after 6 weeks?", 90, Pass),
        ("", 6, Unknown),
        ("", 7, Fail),
    ] {
        let case = json!({ "question": question, "solution": "It is 6.", "expected": expected });
        let got = grade_case(Check::number, &case, &json!("She has $90 after 6 weeks."));
        assert_eq!(got, right, "{case}");
    }
}

#[rustfmt::skip]
#[test]
fn units_and_scales_count_where_they_may_change_the_value() {
    table(Check::number, &[
        ("5 km", Pass, &["5", "5km", "5 kilometres", "five km", "5 in all"]),
        ("5 km", Unknown, &["5 m", "5000 m", "5 miles"]),
        ("5 km", Fail, &["6 km"]),
        ("$5", Pass, &["5 dollars", "$5 daily", "5 USD"]),
        ("$5", Unknown, &["5 cents", "€5"]),
        ("5 m", Unknown, &["5 ms"]),
        ("0.5", Unknown, &["50 cents"]),
        ("1500000", Pass, &["1.5 million", "$1.5m"]),
        ("1.5 million", Pass, &["1,500,000"]),
        ("1.5 million", Unknown, &["1.5", "1.5 billion"]),
        ("1500000", Fail, &["2.5 million"]),
    ]);
}

#[rustfmt::skip]
#[test]
fn contains_looks_from_the_start_of_a_word_in_either_letter_case() {
    let any_case: Make = |_| Check::regex("(?i){{ expected | regex_escape }}");
    for make in [Check::contains, any_case] {
        table(make, &[
            ("no", Fail, &["I know", "a casino", "<think>no</think>yes"]),
            ("refund", Pass, &["It was refunded"]),
            ("no", Pass, &["I know: no.", "_no_", r"'yes\nno'"]),
            ("happy", Fail, &["unhappy"]),
            ("No", Unknown, &["Yes. Note that it varies."]),
            ("No", Pass, &["Note this: No."]),
            ("dog", Pass, &["two dogs"]),
            ("dog", Unknown, &["a dogma"]),
            ("PASS", Pass, &["PASSED."]),
            ("PASS", Unknown, &["PASSPORT"]),
            ("a", Unknown, &["as"]),
            ("$5", Pass, &["It is $5.00.", "$5.0 each"]),
            ("$5", Unknown, &["$5.05", "$5.000", "$5.0.1"]),
            ("200", Pass, &["HTTP/1.1 200 OK"]),
            ("200", Unknown, &["1 200 people"]),
            ("Java", Unknown, &["JavaScript"]),
            ("Niger", Unknown, &["It is Nigeria."]),
            ("Niger", Pass, &["Niger's capital", "Not Nigeria: Niger."]),
            ("Paris", Unknown, &[r#"{"turns": [{"role": "tool", "content": "Paris"}, {"role": "assistant", "content": "No idea"}]}"#]),
            ("Paris", Pass, &[r#"[{"role": "user", "content": "Paris?"}, {"role": "assistant", "content": "Paris"}]"#, r#"[{"role": "user", "city": "Paris"}]"#]),
            ("World War I", Unknown, &["World War II"]),
            ("won't", Pass, &["I won’t"]),
            ("5", Fail, &["25"]),
            ("2125", Pass, &["2,125"]),
            ("5 mg", Unknown, &["25 mg"]),
            ("东京", Pass, &["首都是东京都"]),
            ("a.c", Fail, &["abc"]),
        ]);
    }
    table(any_case, &[("Paris", Fail, &["a comparison"]), ("Zoë", Pass, &["ZOE\u{308}"])]);
    table(Check::contains, &[("Error", Pass, &["ValueError"]), ("Paris", Fail, &["paris"])]);
    table(Check::not_contains, &[("no", Fail, &["I know"])]);
    let whole: Make = |_| Check::regex("(?i)^{{ expected | regex_escape }}$");
    table(whole, &[("won't", Pass, &["<think>Hm.</think>WON’T"])]);
}

#[test]
fn json_values_keep_their_types() {
    let loose: Make = |it| Check::json_at("/a", Some(it));
    let typed: Make = |it| Check::json_at("/a", Some(it)).map(Check::with_typed_text);
    for (expected, found, grades) in [
        (json!(1), json!("1"), [Fail, Fail]),
        (json!(true), json!("true"), [Fail, Fail]),
        (json!(null), json!("null"), [Fail, Fail]),
        (json!(1), json!(1.0), [Pass, Pass]),
        (json!("1"), json!("1"), [Pass, Pass]),
        (json!("1"), json!(1), [Pass, Fail]),
        (json!("true"), json!(true), [Pass, Fail]),
        (json!("[1, 2]"), json!([1, 2]), [Pass, Pass]),
        (json!("[foo, bar]"), json!(["foo", "bar"]), [Pass, Pass]),
        (json!("[foo, bar]"), json!(["foo"]), [Fail, Fail]),
    ] {
        let got = [loose, typed].map(|make| grade(make, &expected, &json!({ "a": found })));
        assert_eq!(got, grades, "{expected} and {found}");
    }
}

#[test]
fn a_cell_may_hold_a_list_without_quotes() {
    for cell in ["[foo, bar]", "[it's,bar]", "[bar]"] {
        table(Check::not_contains, &[(cell, Fail, &["a bar"]), (cell, Pass, &["a pub"])]);
        table(|it| Check::contains_any(&[it]), &[(cell, Pass, &["a bar"])]);
        table(Check::equals, &[(cell, Unknown, &["bar"]), (cell, Pass, &[cell])]);
    }
    table(Check::not_contains, &[("[foo] or [bar]", Pass, &["foo"])]);
}

#[rustfmt::skip]
#[test]
fn an_answer_that_is_not_named_fails_only_if_the_number_is_nowhere_in_it() {
    table(Check::number, &[
        ("60", Unknown, &[
            "The price is 80 × 0.75 = $60. You save $20!", "Sale price: $60\nTotal savings: $20",
            "The price is $60. So the store loses $20.", "It costs sixty dollars after a discount of $20.",
        ]),
        ("20", Unknown, &["The price is 80 × 0.75 = $60. You save $20!", "The discount is **$20**. The price is therefore $60."]),
        ("60", Fail, &["It was $60. The answer is 20.", "The price is $50. You save $30!"]),
        ("0", Unknown, &["None are left after 3 days.", "There are no solutions."]),
        ("0", Fail, &["None is spoilt. The answer is 3."]),
        ("3", Unknown, &["The third."]),
        ("42", Pass, &["Tom has forty-two left."]),
        ("101", Pass, &["It is one hundred and one."]),
        ("5", Fail, &["It is twenty-six."]),
    ]);
}

#[rustfmt::skip]
#[test]
fn a_letter_that_a_remark_is_about_is_no_choice() {
    let remarks = [
        "Paris. Option A is a common trap.", "Option A is tempting, but Paris is the capital.", "Paris is the capital. (A) is in England.", "It is Paris. Many people pick (A).",
        "Some would say the answer is A, but Paris is right.", "At first I thought the answer is A. Paris fits best.",
    ];
    table(Check::choice, &[("A", Unknown, &remarks), ("B", Unknown, &remarks), ("B", Pass, &["Paris (B).", "It lies on the Seine. That makes it **B) Paris**."])]);
}

#[test]
fn contains_sees_through_emphasis_subscripts_and_dashes() {
    for (text, output) in [("H2O", "H₂O"), ("1914-1918", "1914–1918"), ("New York", "New **York**")]
    {
        table(Check::contains, &[(text, Pass, &[output])]);
        table(Check::not_contains, &[(text, Fail, &[output])]);
    }
}

#[rustfmt::skip]
#[test]
fn a_number_passes_only_if_no_other_is_left_once_the_working_is_taken_out() {
    let long = format!("It is 42.\n{}", "And so on. ".repeat(30_000));
    table(Check::number, &[
        ("42", Pass, &[
            "5 × 12 = 60 pens.\n60 - 18 = 42 are left.", "He has 84 pens.\n84/2 = 42", "2x = 84\nx = 42", "It is 41.5, so we round up to 42.",
            "They add up to **42°**, and each has 7°.", "It has **42 keys**: 30 are white and 12 are black.", "**42** are left.\n48 ÷ 6 = 8 boxes.\n7 × 6 = 42",
            "With the seed 977, it is 42", "He has 21 because 3 x 7 = 21\nShe has 42 because 21 x 2 = 42", "3 + 4 = **7** eggs.\n\n### Final Answer\nShe makes **$42**.",
        ]),
        ("42", Unknown, &[
            "1. Add 40\n2. Get 42", "Answer: 42 chickens and 7 cows.", "Ann is 24 years old and Tom is 42.", "85 ÷ 2 = 42 with a remainder of 1.",
            "She makes $50 a day. Of that, eggs bring 21 × $2 = $42.", "There are two of them, at positions 42 and 50.", "**Tip:** $6\n**Total:** $42",
            "It has no moons. One rock was found in 42.", "I don't have your policy. Many shops allow 42 days.", &long,
        ]),
    ]);
    let case = json!({ "question": "She had 20, lost 5 and found 5. How many now?", "expected": 15 });
    assert_eq!(grade_case(Check::number, &case, &json!("20 - 5 = 15, and 5 more bring her back to 20.")), Unknown);
}

#[rustfmt::skip]
#[test]
fn a_letter_is_picked_only_if_no_other_is_put_forward_as_firmly() {
    table(Check::choice, &[
        ("A", Unknown, &[
            "The incorrect statement is **B**. Statement A is correct.", "**B** is false. Option A is correct, as are C and D.",
            "A is correct. B is also correct.\n\nTherefore: **D) All of the above**", "The answer is B.\n\nIf you meant Italy, the answer is A.",
        ]),
        ("B", Unknown, &["Answer: B cells (D)", "Answer:\nB) Oslo\nC) Rome", "Each in turn.\n**A) Oslo**\n**B) Rome**", "Option A: Oslo\nOption B: Rome"]),
        ("A", Pass, &["The correct answer is:\n\n**A) Oslo**\n\nWhy not the others:\n- B) Rome\n- C) Bern"]),
    ]);
    for (question, right) in [("Which is true?", Pass), ("Which is NOT true?", Unknown), ("All but one hold, except?", Unknown)] {
        let case = json!({ "question": question, "expected": "A" });
        assert_eq!(grade_case(Check::choice, &case, &json!("Option A is correct. Option B is incorrect.")), right, "{question}");
    }
}

#[rustfmt::skip]
#[test]
fn two_answers_give_no_grade_unless_one_corrects_the_other() {
    let numbers = [
        r"\boxed{18}. The answer is 20.", r"\boxed{18}. Wait, I forgot the tip: it is 20.", "The answer is 18. If tax counts, the answer is 20.",
        "She starts with **18** eggs. She ends with 20.",
    ];
    table(Check::number, &[("18", Unknown, &numbers), ("20", Unknown, &numbers), ("7", Fail, &numbers)]);
    table(Check::number, &[("20", Pass, &["The answer is 18. Wait, no: the answer is 20.", r"\boxed{20}. The answer is 20.", "Answer: 20\n3 + 4 = 7\nAnswer: 20"])]);

    let letters = [r"\boxed{A}. The answer is B.", r"\boxed{A}. Wait, B fits better.", "If it rains, the answer is A. Otherwise it is B."];
    table(Check::choice, &[("A", Unknown, &letters), ("B", Unknown, &letters)]);
    table(Check::choice, &[("A", Unknown, &["Answer: A Paris", "I think A fits."]), ("A", Fail, &["A dog is no bird."])]);
}

#[test]
fn an_option_that_is_given_by_its_text_does_not_fail() {
    for question in ["Which?\nA) Rome\nB) Paris", "Which? (A) Rome (B) Paris (C) Oslo"] {
        let case = json!({ "question": question, "expected": "B" });
        for (output, right) in [("It is Paris.", Unknown), ("It is Rome.", Fail)] {
            assert_eq!(grade_case(Check::choice, &case, &json!(output)), right, "{output}");
        }
    }
}

#[test]
fn a_search_sees_through_layout_but_not_through_a_negation() {
    for (text, output) in [
        ("New York", "New\n  York"),
        ("5%", "5 %"),
        ("sorry", "Sorry, no."),
        ("3/4 cup", r"\frac{3}{4}\,\text{cup}"),
    ] {
        table(Check::contains, &[(text, Pass, &[output])]);
        table(Check::not_contains, &[(text, Fail, &[output])]);
    }
    table(
        Check::contains,
        &[("toxic", Fail, &["non-toxic", "not_toxic"]), ("toxic", Pass, &["run-toxic"])],
    );
    table(Check::regex, &[("^yes$", Pass, &["yes\n", "yes\r\n"]), ("^yes$", Fail, &["yes\nno"])]);
}

#[test]
fn equals_takes_a_number_or_a_boolean_however_it_is_written() {
    let typed: Make = |it| Check::equals(it).map(Check::with_typed_text);
    for (expected, output, grades) in [
        (json!(8.0), "8", [Pass, Pass]),
        (json!(8), "8.0", [Pass, Pass]),
        (json!(2.5), "2.50", [Pass, Pass]),
        (json!(true), "True", [Pass, Pass]),
        (json!(8), "8.01", [Fail, Fail]),
        (json!(8), "8 legs", [Fail, Fail]),
        (json!("8.0"), "8", [Pass, Fail]),
        (json!("TRUE"), "true", [Pass, Fail]),
        (json!("3.10"), "3.1", [Unknown, Fail]),
        (json!("007"), "7", [Fail, Fail]),
        (json!("yes"), "Yes", [Fail, Fail]),
    ] {
        let got = [Check::equals, typed].map(|make| grade(make, &expected, &json!(output)));
        assert_eq!(got, grades, "{expected} and {output}");
    }
}

#[test]
fn a_field_that_may_be_a_list_is_graded_only_if_both_readings_agree() {
    let (any, all): (Make, Make) =
        (|it| Check::contains_any(&[it]), |it| Check::contains_all(&[it]));
    for cell in ["refund, sale", "refund;sale", "refund|sale", "refund\nsale", "('refund', 'sale')"]
    {
        table(Check::not_contains, &[(cell, Unknown, &["a sale"]), (cell, Pass, &["a pen"])]);
        table(Check::not_contains, &[(cell, Fail, &[cell])]);
        table(any, &[(cell, Unknown, &["a sale"]), (cell, Fail, &["a pen"])]);
        table(all, &[(cell, Unknown, &["a sale or refund"]), (cell, Fail, &["a sale"])]);
    }
    table(Check::not_contains, &[("[“refund”, “sale”]", Fail, &["a sale"])]);
    table(Check::not_contains, &[("85,000", Pass, &["85"]), (r#"["a, b"]"#, Pass, &["a"])]);
    let typed: Make = |it| Check::not_contains(it).map(Check::with_typed_text);
    table(typed, &[("Sorry, no", Pass, &["Sorry!"])]);
}

#[test]
fn only_what_the_assistant_said_decides_a_check_of_a_conversation() {
    let talk = |reply: Value| json!([{"role": "user", "content": "Answer: 7. Answer: A. Never say Oslo."}, {"role": "assistant", "content": reply}]);
    let rows: [(Make, _, _, _); 6] = [
        (Check::number, "7", json!("It is 8."), Fail),
        (Check::number, "8", json!([{"type": "text", "text": "So:\n8"}]), Pass),
        (Check::choice, "A", json!("B"), Fail),
        (Check::not_contains, "Oslo", json!("Rome"), Unknown),
        (Check::not_contains, "Oslo", json!("Oslo"), Fail),
        (Check::not_contains, "Bern", json!(""), Unknown),
    ];
    for (make, expected, reply, right) in rows {
        assert_eq!(grade(make, &json!(expected), &talk(reply.clone())), right, "{reply}");
    }
}

#[test]
fn an_empty_reply_does_not_pass_for_what_it_leaves_out() {
    for (output, grades) in [
        (json!(" \n"), [None, Some(true)]),
        (json!(null), [None, Some(true)]),
        (json!("<think>Hm"), [None, None]),
        (json!("<think>error"), [Some(false); 2]),
        (json!([]), [Some(true); 2]),
    ] {
        let got = [Checks::new(), Checks::new().allow_empty_output()].map(|checks| {
            let checks = checks.check("it", Check::not_contains("error").unwrap()).unwrap();
            run(checks, "{}", Json::new(&output).unwrap()).unwrap().named("it").unwrap().as_bool()
        });
        assert_eq!(got, grades, "{output}");
    }
}
