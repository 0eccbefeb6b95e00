//! Case files as people save them give the cases of the clean file, or a message with the cause.
#![cfg(feature = "files")]

use serde::{Deserialize, de::DeserializeOwned};
use trialrun::{
    Cases, Json,
    casefile::{CaseFile, FileError},
};

fn read<C: DeserializeOwned>(
    name: &str,
    bytes: impl AsRef<[u8]>,
) -> Result<CaseFile<C>, FileError> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), bytes).unwrap();
    CaseFile::read(folder.path().join(name))
}

/// Each case as its ID and its JSON.
fn rows(name: &str, bytes: impl AsRef<[u8]>) -> Vec<String> {
    let cases = read::<Json>(name, bytes).unwrap().cases.cases;
    cases.iter().map(|case| format!("{} {:?}", case.id, case.value)).collect()
}

const CLEAN: [&str; 2] = [r#"1 {"q":"a, \"b\"\nc","n":"007"}"#, r#"2 {"q":"é; d","n":"2"}"#];

#[test]
fn every_way_of_saving_a_table_gives_the_same_cases() {
    let body = "\"a, \"\"b\"\"\nc\",007\né; d,2\n";
    let tabs = "q\tn\r\n\"a, \"\"b\"\"\nc\"\t007\r\né; d\t2\r\n";
    let headers = [
        "q,n\n",
        "\u{feff}q,n\n",
        " q ,n ,\n\n,,\n",
        "\n\nq,n\n",
        "sep=,\nq,n\n",
        "March cases\nq,n\n",
        "Cases,\nq,n\n",
        "Cases\n\nq,n\n",
        "March cases,\n,\nq,n\n",
        "March cases\n# Exported: today\n\nq,n\n",
        "# Exported: today\n# Source: Paris, France\nq,n\n",
    ];
    for header in headers {
        for end in ["\n", "\r\n", "\r"] {
            let text = format!("{header}{body}").replace('\n', end);
            assert_eq!(rows("a.csv", &text), CLEAN, "{text:?}");
        }
    }
    let others = [
        ("a.CSV", "q;n\n\"a, \"\"b\"\"\nc\";007\n;\n\"é; d\";2"),
        ("a.csv", "Cases, March\n\nq;n\n\"a, \"\"b\"\"\nc\";007\n\"é; d\";2"),
        ("a.csv", "q, n\n\"a, \"\"b\"\"\nc\", \"007\"\né; d, 2\n"),
        ("a.csv", "q,n\n\"a, \"\"b\"\"\nc\", \"007\"\né; d, 2\n"),
        ("a.csv", ",q,n\n0,\"a, \"\"b\"\"\nc\",007\n1,é; d,2\n"),
        ("a.csv", tabs),
        ("a.tsv", tabs),
    ];
    for (name, text) in others {
        assert_eq!(rows(name, text), CLEAN, "{text:?}");
    }
    let utf16 = "\u{feff}".encode_utf16().chain(tabs.encode_utf16()).flat_map(u16::to_le_bytes);
    assert_eq!(rows("a.txt", utf16.collect::<Vec<_>>()), CLEAN);
}

#[test]
fn text_that_looks_like_layout_stays_text() {
    assert_eq!(rows("a.tsv", "q\tn\n\"Hi\" I said\t\"\n"), [r#"1 {"q":"\"Hi\" I said","n":"\""}"#]);
    assert_eq!(rows("a.csv", "q\na; b\nc; d\n"), [r#"1 {"q":"a; b"}"#, r#"2 {"q":"c; d"}"#]);
    assert_eq!(rows("a.tsv", "q\na, b\nc, d\n"), [r#"1 {"q":"a, b"}"#, r#"2 {"q":"c, d"}"#]);
    assert_eq!(rows("a.csv", "q,n\n a ,5\" disk\n"), [r#"1 {"q":" a ","n":"5\" disk"}"#]);
    assert_eq!(rows("a.csv", "q\nselect name, id\nhi\n").len(), 2);
    assert_eq!(rows("a.csv", "q,n\nid,tags\n"), [r#"1 {"q":"id","n":"tags"}"#]);
}

#[test]
fn a_stray_quote_takes_no_row_and_changes_no_text() {
    let joins = "each of them is a whole row";
    for (name, text, right) in [
        ("a.tsv", "q\tn\n\"To be\ta\nWho\tb\nIs it 12\"\tc\n", Err(joins)),
        ("a.tsv", "q\tn\nx\t\"a\ny\tb\"\n", Err(joins)),
        ("a.csv", "q,n\n\"To be,a\nWho,b\nIs it 12\",c\n", Err(joins)),
        ("a.tsv", "q\tn\n\"Hi\" I said\ta\n\"a \"\"b\"\"\"\tb\n", Err("as on line 3")),
        ("a.tsv", "q\tn\n\"To be\ta\nWho\tb\n", Ok("\"To be")),
        ("a.tsv", "q\tn\n\"To be\"\ta\n", Ok("\"To be\"")),
        ("a.tsv", "q\tn\n\"To be\"\t\"a\"\n", Ok("To be")),
        ("a.tsv", "q\tn\n\"Oh, no\"\ta\n", Ok("Oh, no")),
        ("a.tsv", "q\tn\n\"a\tb\nc\td\"\t\"e\tf\"\n", Ok("a\tb\nc\td")),
        ("a.csv", "q,n\n\"1,000 eggs\nHow many?\",a\n", Ok("1,000 eggs\nHow many?")),
        ("a.csv", "q,n\n\"Hi, Bo\nSo, yes\nBye\",a\n", Ok("Hi, Bo\nSo, yes\nBye")),
        ("a.jsonl", r#"{"q": "a", "q": "b"}"#, Err("two fields are named \"q\"")),
    ] {
        match (read::<serde_json::Value>(name, text), right) {
            (Ok(file), Ok(first)) => assert_eq!(file.cases.cases[0].value["q"], first, "{text:?}"),
            (Err(error), Err(cause)) => assert!(error.cause.contains(cause), "{text:?}: {error}"),
            (got, _) => panic!("{text:?}: {got:?}"),
        }
    }
}

#[test]
fn a_column_with_no_name_makes_no_case_the_header() {
    let text = "text,,lang\nHello,,en\nBonjour,,fr\nSelamat pagi,,id\nHola,,es\n";
    let found = rows("a.csv", text);
    assert_eq!(found.len(), 4);
    assert_eq!(found[0], r#"1 {"text":"Hello","lang":"en"}"#);
    assert_eq!(found[2], r#"3 {"text":"Selamat pagi","lang":"id"}"#);
    assert_eq!(rows("a.csv", "my text,lang\na;b;c,en\nd;e;f,fr\n").len(), 2);
}

#[test]
fn a_row_that_may_be_a_case_is_never_skipped() {
    let (no_header, title) = ("add a header row", "may be a title");
    for (text, line, cause) in [
        ("What is 1 + 1?,0,1,2,3,C\nWhat is 2 + 2?,4,5,6,7,A\n", 1, no_header),
        ("Two and two make,3,4,B\nParis is in,France,Peru,A\n", 1, no_header),
        ("A cat is a,fish,mammal,B\nParis is in,Peru,France,B\n", 1, no_header),
        ("March cases\nWhat is it?,cat\nWho is it?,Ada\n", 2, no_header),
        ("text,,\nHello,,\nSelamat pagi,pagi,id\nHola,sol,es\n", 2, title),
        ("user question\nHello there\n\nParis,France\nRome,Italy\n", 2, title),
        ("user question\nHello, world\nGoodbye, moon\n", 1, title),
        ("```csv\nq,n\na,1\nb,2\n```\n", 1, title),
        ("March cases\nq,n\na,1\nb,2\nThe end\n", 5, "found 1"),
        ("Cases, March\n\nid,q\n1,a\n", 1, title),
    ] {
        let error = read::<Json>("a.csv", text).unwrap_err();
        assert!(error.line == Some(line) && error.cause.contains(cause), "{text:?}: {error}");
    }
}

#[test]
fn a_header_may_have_names_that_could_be_values() {
    for text in [
        "id,question,2023,2024\na,Sales?,5,6\nb,Costs?,7,8\n",
        "question,1,2,3,4,answer\nWhich?,1,2,3,4,1\nAnd now?,a,b,c,d,2\n",
        "text,label\nA tag on a jar,label\nA lid,cap\n",
        "label\nlabel\ncap\n",
        "Country,2023,2024\nPeru,5,6\nChad,7,8\n",
        "city,10,50\nLima,5,6\nOslo,7,8\n",
        "ID,What is your job?\n1,Cook\n2,Pilot\n",
    ] {
        assert_eq!(read::<Json>("a.csv", text).map(|it| it.lines), Ok(vec![2, 3]), "{text:?}");
    }
    for text in [
        "cat,3\ndog,4\n",
        "Peru,1,2\nChad,7,5\n",
        "Where is it?,question\nWho is it?,question\n",
        "Name the largest city in the north of Peru,Trujillo\nName a sea,Baltic\n",
    ] {
        assert!(read::<Json>("a.csv", text).unwrap_err().cause.contains("add a header row"));
    }
    let joined = read::<Json>("a.csv", "text,label\na,b\ntext,label\nc,d\n").unwrap_err();
    assert_eq!(joined.line, Some(3));
}

#[test]
fn the_only_list_of_objects_in_a_json_file_is_its_cases() {
    let text = "{\"note\": \"x\", \"keywords\": [\"a\"], \"none\": [], \"examples\": [\n{\"q\": 1},\n{\"q\": 2}]}";
    assert_eq!(rows("a.json", text), [r#"1 {"q":1}"#, r#"2 {"q":2}"#]);
    assert_eq!(read::<Json>("a.json", text).unwrap().lines, [2, 3]);
    assert_eq!(rows("a.jsonl", r#"{"messages": [{}, {}]}"#).len(), 1);
}

#[test]
fn json_stays_exact_and_in_order_in_any_layout() {
    let clean = [r#"1 {"z":123456789012345678901234567890,"a":"x \" y"}"#, r#"2 {"z":1.50}"#];
    let (first, second) =
        (r#"{"z": 123456789012345678901234567890, "a": "x \" y"}"#, r#"{"z": 1.50}"#);
    let lines = format!("\u{feff}{first}\r\n\r\n  \r\n{second}");
    let array = format!("[\n{},\n{second}\n]\n", first.replace(", ", ",\n  "));
    for name in ["a.jsonl", "a.json"] {
        for text in [&lines, &array] {
            assert_eq!(rows(name, text), clean);
            assert_eq!(read::<Json>(name, text).unwrap().lines[1], 4);
        }
    }
    assert_eq!(rows("a.jsonl", "[1, 2]\n\"a\""), ["1 [1,2]", "2 \"a\""]);
}

#[test]
fn special_fields_describe_the_case_in_any_letter_case() {
    let files = [
        ("a.csv", "Id,q,TRIALS,Tags \n007,a,3.0,\"x, y\"\n\n,b\n"),
        ("a.csv", "id,q,trials,tags\n007,a,3,\"['x', 'y']\"\n\n,b,,\n"),
        ("a.jsonl", "\n{\"ID\":\"007\",\"Trials\":3,\"tags\":[\"x\",\"y\"]}\n\n{\"id\":null}"),
    ];
    for (name, text) in files {
        let CaseFile { cases, lines, .. } = read::<serde_json::Value>(name, text).unwrap();
        let found: Vec<_> =
            cases.cases.iter().map(|it| (&*it.id, it.trials, it.tags.join("+"))).collect();
        assert_eq!(found, [("007", Some(3), "x+y".into()), ("2", None, String::new())], "{text}");
        assert_eq!((lines, &*cases.source.name), (vec![2, 4], name));
    }
}

#[test]
fn a_struct_reads_typed_values_from_cells() {
    #[derive(Debug, Deserialize, PartialEq)]
    enum Level {
        Hard,
    }
    #[derive(Debug, Deserialize, PartialEq)]
    struct Row {
        zip_code: String,
        count: u8,
        share: Option<f64>,
        ok: bool,
        level: Level,
        sizes: Vec<u8>,
    }
    let header = "Zip Code;COUNT;share;ok;level;sizes;other\n";
    let file = read::<Row>("a.csv", format!("{header}007; 3;;TRUE;hard;[1,2];x")).unwrap();
    let (zip_code, sizes) = ("007".into(), vec![1, 2]);
    let row = Row { zip_code, count: 3, share: None, ok: true, level: Level::Hard, sizes };
    assert_eq!(file.cases.cases[0].value, row);

    let error = read::<Row>("a.csv", format!("{header}007;3;0,5;1;Hard;;x")).unwrap_err();
    assert_eq!(error.line, Some(2));
    assert_eq!(error.cause, r#"column "share" holds "0,5": expected a number such as 1234.5"#);
    let error = read::<Row>("a.jsonl", "\n\n{}").unwrap_err();
    assert!(error.to_string().ends_with("a.jsonl:3: missing field `zip_code`"), "{error}");
}

#[test]
fn a_bad_file_is_refused_with_its_line_and_cause() {
    let table: [(&str, &[u8], Option<usize>, &str); 25] = [
        ("a.jsonl", br#"{"q": {"0": "a", "1": "b"}}"#, None, "by its columns"),
        ("a.csv", b"", None, "no cases"),
        ("a.csv", b"id,q\n,\n", None, "no cases"),
        ("a.jsonl", b" \n", None, "no cases"),
        ("a.json", b"[]", None, "no cases"),
        ("a.xlsx", b"PK", None, ".jsonl, .json, .csv or .tsv"),
        ("a.json", b"{\"train\": [{}], \"test\": [{}]}", None, "not an array"),
        ("a.csv", b"id,q\na,\"x\ny\"\n\na,z\n", Some(5), "\"a\" is on lines 2 and 5"),
        ("a.jsonl", b"{}\n{\"id\": 1}", Some(2), "\"1\" is on lines 1 and 2"),
        ("a.csv", b"q,n\na,1\nb,\"2\nc,3\n", Some(3), "quote"),
        ("a.csv", b"q,n\n\"a\" b,1\n", Some(2), "quote"),
        ("a.csv", b"q,n\na, b,c\nd,e\n", Some(2), "found 3"),
        ("a.csv", b"q,n\na,b\nc\n", Some(3), "found 1"),
        ("a.csv", b"Cases\nq,n\na,b\n", Some(1), "may be a title"),
        ("a.csv", b"q,,n\na,b,c\nd,e,f\n", Some(2), "column 2"),
        ("a.csv", b"q,q\na,b\n", Some(1), "two columns"),
        ("a.csv", b"March cases\n\nq\na\n", Some(1), "may be a title"),
        ("a.csv", b"q,n\ncaf\xe9,1\n", Some(2), "save the file as UTF-8"),
        ("a.csv", b"q,trials\na,0\n", Some(2), "whole number from 1"),
        ("a.jsonl", b"{\"id\": [1]}", Some(1), "text or a number"),
        ("a.jsonl", b"{}\n{\"a\": 1\n{}\n", Some(2), "not complete"),
        ("a.jsonl", b"{}\n{\"a\": NaN}\n", Some(2), "NaN"),
        ("a.json", b"[\n{},\n{\"a\": 1,}\n]", Some(3), "comma after the last"),
        ("a.csv", b"q,n\na,1\nb,2\nTotal,3\n", Some(4), "totals"),
        ("a.csv", b"q,mass\n,kg\na,1\nb,2\n", Some(2), "units"),
    ];
    for (name, bytes, line, cause) in table {
        let error = read::<Json>(name, bytes).unwrap_err();
        assert!(error.line == line && error.cause.contains(cause), "{cause}: {error}");
    }
    let error = Cases::<Json>::from_file("no/such.csv").unwrap_err();
    assert!(error.to_string().starts_with("no/such.csv: "), "{error}");
}

#[test]
fn limits_are_named() {
    let nested = |depth| format!("{{\"a\":{}{}}}", "[".repeat(depth - 1), "]".repeat(depth - 1));
    assert!(read::<Json>("a.jsonl", nested(Json::MAX_DEPTH)).is_ok());
    for depth in [Json::MAX_DEPTH + 1, 100_000] {
        assert!(read::<Json>("a.jsonl", nested(depth)).unwrap_err().cause.contains("100 levels"));
    }
    let large = format!("\"{}\"", "x".repeat(16 << 20));
    assert!(read::<Json>("a.jsonl", large).unwrap_err().cause.contains("16 MiB"));
}
