//! Rendering, and what can be known before it.

use trialrun_providers::template::{Row, Run, Template};

use crate::json;

const CASE: &str = r#"{"q":"<b> & {{ n }}","n":9007199254740993,"huge":1234567890123456789012345678901234567890123,"price":1.50,"Full Name":"Ann","ok":true,"no":null,"doc":{"z":[1,"<"],"a":2}}"#;

fn row() -> Row {
    Row::parse(&json(CASE)).unwrap()
}

#[test]
fn fields_render_as_they_are() {
    let output = json(r#"{"text":"hi"}"#);
    let run = Run { id: "r", trial: 2, attempt: 3, seed: 4, output: Some(&output) };
    let table = [
        ("{{ q }}", "<b> & {{ n }}"),
        ("Q: {{ q }}\n", "Q: <b> & {{ n }}\n"),
        ("{{ n }} {{ n + 2 }}", "9007199254740993 9007199254740995"),
        ("={{ huge }}", "=1234567890123456789012345678901234567890123"),
        ("{{ price }}", "1.50"),
        ("${{ price }}", "$1.50"),
        ("{{ price * 3 }}", "4.5"),
        ("{{ case['Full Name'] }} {{ full_name }} {{ case.OK }} {{ no }}", "Ann Ann true null"),
        (
            "{{ doc }} {{ doc.z[-1] | tojson }} {{ doc | list }}",
            r#"{"z":[1,"<"],"a":2} "<" ["z","a"]"#,
        ),
        ("{{ doc.z | tojson(indent=2) }}", "[\n  1,\n  \"<\"\n]"),
        ("{% for it in doc.z %}{{ loop.index }}{{ it }}{% endfor %}", "112<"),
        ("{{ hint | default('none') }}{{ hint if hint is defined }}", "none"),
        (
            "{{ run.id }} {{ run.trial }} {{ run.attempt }} {{ run.seed }} {{ run.output.text }}",
            "r 2 3 4 hi",
        ),
        ("{{ case }}", CASE),
    ];
    for (source, text) in table {
        let template = Template::new(source).unwrap();
        assert_eq!(template.render(&row(), run).as_deref(), Ok(text), "{source}");
        assert_eq!(template.verify(&row()), Ok(()), "{source}");
    }
}

#[test]
fn text_in_a_list_or_an_object_prints_decoded() {
    let row =
        Row::parse(&json(r#"{"to":["Malm\u00f6 \"\ud83d\ude00\"",1.50,{"\u00e9":"\\u00e9"}]}"#));
    let list = r#"["Malmö \"😀\"",1.50,{"é":"\\u00e9"}]"#;
    for source in ["{{ to }}", "{{ to }}{{ '' }}", "{{ to | tojson }}", "{{ to ~ '' }}"] {
        let text = Template::new(source).unwrap().render(row.as_ref().unwrap(), Run::PREVIEW);
        assert_eq!(text.as_deref(), Ok(list), "{source}");
    }
}

#[test]
fn a_template_tells_which_fields_it_reads() {
    let table: [(&str, &[&str], bool); 6] = [
        (
            "{{ a }} {{ case.b.c }} {{ case['d e'] }} {{ run.seed }} {{ a }}",
            &["a", "b", "d e"],
            false,
        ),
        ("{{ a[1:] }}{% set b = b %}{% if false %}{{ c }}{% endif %}", &["a", "b", "c"], false),
        ("{# a #}{% raw %}{{ b }}{% endraw %}{{ 'case.c' }}{{ range(2) }}", &[], false),
        ("{{ case | tojson }}", &[], true),
        ("{{ case['a' ~ b] }}", &["b"], true),
        ("{% set row = case %}", &[], true),
    ];
    for (source, fields, whole) in table {
        let template = Template::new(source).unwrap();
        assert_eq!(template.fields().collect::<Vec<_>>(), fields, "{source}");
        assert_eq!(template.reads_whole_case(), whole, "{source}");
    }
}

#[test]
fn a_mistake_is_reported_before_the_run_with_the_likely_fix() {
    let table = [
        ("{{ prise }}", "no field `prise`; did you mean \"price\"?"),
        ("{{ a | default(1) }} {{ prise | upper }}", "no field `prise`"),
        ("{{ run.output.text }} {{ case['prise'] }}", "no field `prise`"),
        ("{% if other %}x{% endif %}", "it has \"q\", \"n\""),
        ("{{ [prise] }}", "no field `prise`"),
        ("{{ output }}", "`run.output`"),
        ("{{ doc.y }}", "undefined value"),
        ("{{ q | uper }}", "unknown filter"),
        ("{{ run.trail }}", "there is no `run.trail`"),
        ("a\n{{ q", "line 2"),
    ];
    for (source, message) in table {
        let error = Template::new(source).and_then(|it| it.verify(&row())).expect_err(source);
        assert!(error.to_string().contains(message), "{source}: {error}");
    }
    let row = Row::parse(&json(r#"{"case":"a","expected":"b"}"#)).unwrap();
    assert!(Template::new("{{ case }}").unwrap().verify(&row).is_err());
}

#[test]
fn a_cell_is_what_the_template_uses_it_as_or_is_refused() {
    let (test, each) = ("{{ 'y' if x else 'n' }}", "{% for it in x %}<{{ it }}>{% endfor %}");
    let shown = "{% if x %}Hint: {{ x }}{% endif %}";
    let table = [
        (test, "FALSE", Ok("n")),
        (test, "0", Ok("n")),
        (test, "Yes", Ok("y")),
        (test, "a note", Ok("y")),
        (test, "", Ok("n")),
        ("{% if not case.x %}n{% endif %}", "no", Ok("n")),
        ("{% if x or false %}y{% endif %}", "False", Ok("")),
        ("{% if x is defined and x %}y{% endif %}", "False", Ok("")),
        ("{% if x | default(true) %}y{% endif %}", "False", Ok("")),
        ("{{ x == true }}", "TRUE", Ok("true")),
        ("{{ x == 'no' }}", "no", Ok("true")),
        (shown, "No", Ok("Hint: No")),
        (shown, "FALSE", Err("both a condition and text")),
        (each, r#"["a", "b"]"#, Ok("<a><b>")),
        (each, "[a, b]", Ok("<a><b>")),
        (each, "[7]", Ok("<7>")),
        (each, "", Ok("")),
        (each, "refund, discount", Err("as a list")),
        ("{{ x | join('; ') }}", "['a', 'b']", Ok("a; b")),
        ("{{ x | join('; ') }}", "a, b", Err("split")),
        ("{{ x | split(',') | join('; ') }}", "a,b", Ok("a; b")),
        ("{{ x[0].k }} {{ x | length }}", r#"[{"k": 1}]"#, Ok("1 1")),
        ("{{ 'easy' in x }}", "['uneasy']", Ok("false")),
        ("{{ x[0] }} {{ x | length }}", "[a note]", Ok("[ 8")),
        ("{{ x | list | join('-') }}", "abc", Ok("a-b-c")),
        ("{{ x > 5 }}", "3", Err("x | int")),
        ("{{ 2 * x }}", "3", Err("as a number")),
        ("{{ x + x }}", "3", Err("as a number")),
        ("{{ x | int * 2 }} {{ x ~ x }}", "3", Ok("6 33")),
        ("{{ x * 2 }}", "ab", Ok("abab")),
    ];
    for (source, cell, right) in table {
        let row = Row::parse(&json(&serde_json::json!({ "x": cell }).to_string())).unwrap();
        match (Template::new(source).unwrap().render(&row, Run::PREVIEW), right) {
            (Err(error), Err(cause)) if error.to_string().contains(cause) => {}
            (got, _) => assert_eq!(got.as_deref().map_err(|_| ""), right, "{source}, {cell}"),
        }
    }
}
