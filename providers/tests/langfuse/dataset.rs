use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use trialrun::{
    Cases, Error, Json,
    runtime::{Smol, block_on},
};
use trialrun_providers::langfuse::{Dataset, DatasetItem, Langfuse};

use crate::{
    Input,
    clock::Fast,
    connect,
    fake::{Fake, Generation::Current, Stored},
    server::Answer,
    sums,
};

fn load<I: DeserializeOwned>(
    dataset: &Dataset<I, u64>,
) -> Result<Cases<DatasetItem<I, u64>>, Error> {
    block_on(dataset.fetch(&Fast(Smol::new())))
}

fn refusal<I: DeserializeOwned>(dataset: &Dataset<I, u64>) -> String {
    load(dataset).err().expect("a refusal").message().into()
}

#[test]
fn every_page_is_read_whatever_the_name() {
    for (name, count) in [("a/b #1, é", 250), ("50% off & 1+1?", 100), ("%2F", 1)] {
        let fake = Fake::new(Current, name, count);
        let Cases { source, cases } = load(&connect(&fake).dataset::<Input, _>(name)).unwrap();
        assert_eq!(
            (&*source.name, source.id.as_deref(), source.version),
            (name, Some("ds_1"), None)
        );
        assert_eq!((cases.len(), &*cases[0].id), (count, "item-1"));
        assert_eq!(
            cases[0].value,
            DatasetItem { input: Input { n: 1 }, expected: Some(2), metadata: None }
        );
        assert_eq!(fake.server.received().len(), 1 + count.div_ceil(100));
    }
}

fn edited_before_page_2(edit: fn(&mut Stored)) -> Fake {
    Fake::intercepting(Current, "sums", 150, move |request, stored| {
        request.target.contains("page=2").then(|| edit(&mut stored.lock().unwrap()));
        None
    })
}

#[test]
fn an_edit_during_the_load_is_refused_unless_the_version_is_pinned() {
    let moved = edited_before_page_2(|stored| stored.items.rotate_right(1));
    assert!(refusal(&sums(&moved)).contains(r#"item "item-100" came twice); pin a version"#));
    let removed = edited_before_page_2(|stored| drop(stored.items.remove(0)));
    assert!(refusal(&sums(&removed)).contains("from 150 items to 149"));

    let pinned = load(&sums(&moved).at("2026-01-02T04:04:05.0009+01:00".parse().unwrap())).unwrap();
    assert_eq!(pinned.source.version.unwrap(), "2026-01-02T03:04:05.000Z");
    assert!(pinned.cases.iter().map(|case| case.value.input.n).eq(1..=150));
}

fn with_page(edit: fn(&mut Value)) -> Fake {
    Fake::intercepting(Current, "sums", 0, move |request, _| {
        let item =
            |id| json!({ "id": id, "status": "ACTIVE", "datasetId": "ds_1", "input": { "n": 1 } });
        let meta = json!({ "page": 1, "limit": 100, "totalItems": 2, "totalPages": 1 });
        let mut page = json!({ "data": [item("a"), item("b")], "meta": meta });
        edit(&mut page);
        request.target.contains("dataset-items").then(|| Answer::new(200, page))
    })
}

#[test]
fn an_archived_item_is_left_out() {
    let fake = with_page(|page| page["data"][0]["status"] = json!("ARCHIVED"));
    assert!(load(&sums(&fake)).unwrap().cases.iter().map(|case| &case.id).eq(["b"]));
}

#[test]
fn a_page_that_cannot_be_right_is_refused() {
    type Edit = fn(&mut Value);
    let table: [(Edit, &str); 8] = [
        (|page| page["meta"] = Value::Null, "unexpected reply"),
        (|page| page["meta"]["page"] = json!(2), "did not give page 1"),
        (|page| page["meta"]["totalPages"] = json!(9), "did not give page 1"),
        (|page| page["meta"]["totalItems"] = json!(3), "has 2 items, not 3"),
        (|page| page["meta"]["totalItems"] = json!(u64::MAX), "the most is 1000000"),
        (|page| page["data"][1]["datasetId"] = json!("ds_2"), r#"item "b" is not one of its own"#),
        (|page| page["data"][1]["status"] = json!("DRAFT"), "DRAFT"),
        (|page| page["data"][1]["input"] = json!("text"), r#"the input of item "b" does not fit"#),
    ];
    for (edit, words) in table {
        let refusal = refusal(&sums(&with_page(edit)));
        assert!(refusal.contains(words), "{refusal}");
    }
}

#[test]
fn a_missing_empty_or_unnamed_dataset_is_refused() {
    let fake = Fake::new(Current, "sums", 0);
    assert!(refusal(&connect(&fake).dataset::<Json, _>(" ")).contains("not a name"));
    assert!(fake.server.received().is_empty());
    assert!(refusal(&sums(&fake)).contains("no active items"));
    assert!(refusal(&connect(&fake).dataset::<Json, _>("other")).contains("HTTP 404"));
    assert!(
        refusal(&Langfuse::disabled().dataset::<Json, _>("sums")).contains("LANGFUSE_SECRET_KEY")
    );
}

#[test]
fn a_read_is_repeated_after_a_temporary_failure() {
    let troubles = [Answer::new(503, ""), Answer::new(429, ""), Answer::HangUp];
    let fake = Fake::intercepting(Current, "sums", 3, move |request, _| {
        troubles.get(request.number).cloned()
    });
    assert_eq!(load(&sums(&fake)).unwrap().cases.len(), 3);
}
