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
