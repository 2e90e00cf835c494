use nearhop_files::Options;

use crate::{assert_refused, keys, read, survives_damage, try_read};

#[test]
fn vectors_and_keys_are_found() {
    let cases = [
        ("[1, 2.5]\n[3e0, 4]", None),
        ("\u{feff}{\"v\": [1, 2.5], \"tags\": [\"x\"]}\r\n \r\n{\"v\": [3, 4]}\r\n", None),
        ("{\"ID\": 18446744073709551615, \"v\": [1, 2.5]}\n{\"v\": [3, 4], \"ID\": 0}", keys([u64::MAX, 0])),
        (
            "{\"key\": \"7\", \"data\": {\"v\": [1, 2.5]}}\n{\"key\": \"b\", \"data\": {\"v\": [3, 4]}}",
            keys(["7", "b"]),
        ),
    ];
    for (text, expected) in cases {
        let vectors = read("a.jsonl", text);
        assert_eq!((vectors.values, vectors.keys), (vec![1.0, 2.5, 3.0, 4.0], expected), "{text}");
    }
}

#[test]
fn an_ambiguous_field_is_chosen_by_name() {
    let text = r#"{"name": "a", "tokens": [5, 6, 7], "data": {"v": [1, 2]}}"#;
    assert_refused("a.jsonl", text, r#"--column with one of "data.v", "tokens""#);
    let options = Options { column: Some("data.v".into()), key_column: Some("name".into()), ..Options::default() };
    let vectors = try_read("a.jsonl", text, &options).unwrap();
    assert_eq!((vectors.values, vectors.keys), (vec![1.0, 2.0], keys(["a"])));
}

#[test]
fn a_bad_line_is_named() {
    let cases = [
        (r#"{"id": 2, "v": [1]}"#, "the vector's length is 1, but the first one's is 2"),
        (r#"{"id": 2, "v": [1, null]}"#, "value 1 of the vector is null"),
        (r#"{"id": 2, "v": [NaN, 1]}"#, "the line is not one whole JSON value: it goes wrong at \"NaN"),
        (r#"{"id": 2}"#, "the vector is missing"),
        (r#"{"v": [1, 2]}"#, "the key is missing"),
        (r#"{"id": -1, "v": [1, 2]}"#, "the key -1 is not an integer"),
        (r#"{"id": 7.9, "v": [1, 2]}"#, "the key 7.9 is not an integer"),
        (r#"{"id": "b", "v": [1, 2]}"#, "the key is not an integer, as the first one is"),
    ];
    for (line, expected) in cases {
        assert_refused("a.jsonl", format!("{{\"id\": 1, \"v\": [1, 2]}}\n\n{line}\n"), &format!("line 3: {expected}"));
    }
    assert_refused("a.jsonl", "{\"v\": [1]}\n{\"id\": 1, \"v\": [1]}", "line 1: the key is missing");
    assert_refused("a.json", r#"[{"v": [1]}]"#, "one JSON array");
}

#[test]
fn damage_never_panics() {
    survives_damage(
        "a.jsonl",
        "{\"id\": \"é\", \"d\": {\"v\": [1, 2]}}\n{\"id\": \"b\", \"d\": {\"v\": [3, 4]}}\n".as_bytes(),
    );
}
