use nearhop::Key;
use nearhop_files::Options;

use crate::{assert_refused, keys, read, survives_damage, try_read};

#[test]
fn vectors_and_keys_are_found() {
    let cases = [
        ("[1, 2.5]\n[3e0, 4]", None),
        ("\u{feff}{\"v\": [1, 2.5], \"tags\": [\"x\"]}\r\n \r\n{\"v\": [3, 4]}\r\n", None),
        ("{\"ID\": 18446744073709551615, \"v\": [1, 2.5]}\n{\"v\": [3, 4], \"ID\": 0}", keys([u64::MAX, 0])),
        ("[\n [1, 2.5],\n [3, 4]\n]\n", None),
        ("[[1, 2.5]]\n[[3, 4]]\n", None),
        (r#"[{"ids": 7, "x": 1.0, "y": 2.5}, {"y": 4, "x": 3, "ids": 8}]"#, keys([7u64, 8])),
        (
            r#"{"_id": {"$numberLong": "7"}, "v": [1, {"$numberDouble": "2.5"}]} {"_id": 8, "v": "[3,4]"}"#,
            keys([7u64, 8]),
        ),
        (
            r#"{"id": -7, "v": [1, 2.5], "a": NaN} {"id": 8, "v": [3, 4], "a": -Infinity}"#,
            keys([-7, 8].map(Key::signed)),
        ),
        (r#"{"span": [0, 9], "v": [[1, 2.5]]} {"span": [9, 12], "v": [[3, 4]]}"#, None),
        (r#"{"input_ids": [1, 2, 3], "emb": [1, 2.5]} {"input_ids": [4], "emb": [3, 4]}"#, None),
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
    assert_refused("a.jsonl", text, r#"--column with one of "tokens", "data.v""#);
    let options = Options { column: Some("data.v".into()), key_column: Some("name".into()), ..Options::default() };
    let vectors = try_read("a.jsonl", text, &options).unwrap();
    assert_eq!((vectors.values, vectors.keys), (vec![1.0, 2.0], keys(["a"])));
}

#[test]
fn another_list_never_stands_in_for_the_embedding() {
    for embedding in [r#""AACAPw==""#, "[[0.5], [1.5]]", "null"] {
        let text = format!(r#"{{"span": [0, 9], "embedding": {embedding}}}"#);
        assert_refused("a.jsonl", text, r#""embedding" does not hold a list of numbers"#);
    }
    assert_refused("a.json", r#"{"index": [7, 8], "data": [[0.5], [1.5]]}"#, "seems to hold ids");
    let two_inputs = r#"{"data": [{"embedding": [0.5]}, {"embedding": [1.5]}]}"#;
    assert_refused("a.jsonl", two_inputs, r#""data" holds 2 items"#);
    assert_refused("a.jsonl", r#"{"f": {"size": 9, "indices": [4], "values": [0.5]}}"#, "sparse");
    assert_refused("a.jsonl", r#"{"page": 3, "year": 2020}"#, "holds lists of numbers");
}

#[test]
fn records_are_read_across_the_ends_of_the_buffer() {
    let records = (0..60_000).map(|row| format!(r#"{{"id": "é{row}", "v": [{row}, -1e-3], "a": false}}"#));
    let vectors = read("a.json", format!("[{}]", records.collect::<Vec<_>>().join(",")));
    assert!(vectors.values.chunks(2).eq((0..60_000).map(|row| [row as f32, -1e-3])));
}

#[test]
fn a_bad_line_is_named() {
    let cases = [
        (r#"{"id": 2, "v": [1]}"#, "the vector's length is 1, but the first one's is 2"),
        (r#"{"id": 2, "v": [1, null]}"#, "value 1 of the vector is null"),
        (r#"{"id": 2, "v": [1; 2]}"#, "the record is not one whole JSON value: it goes wrong at \"; 2"),
        (r#"{"id": 2}"#, "the vector is missing"),
        (r#"{"v": [1, 2]}"#, "the key is missing"),
        (r#"{"id": 7.9, "v": [1, 2]}"#, "the key 7.9 is not an integer"),
        (r#"{"id": "b", "v": [1, 2]}"#, "the key is not an integer, as the first one is"),
    ];
    for (line, expected) in cases {
        assert_refused("a.jsonl", format!("{{\"id\": 1, \"v\": [1, 2]}}\n\n{line}\n"), &format!("line 3: {expected}"));
    }
    assert_refused("a.jsonl", "{\"v\": [1]}\n{\"id\": 1, \"v\": [1]}", "line 1: the key is missing");
    assert_refused("a.json", r#"[{"v": [1]}, {"v": [2]}"#, "the file ends before its array does");
    assert_refused("a.json", r#"[{"v": [1]}, {"v": []}]"#, "row 1: the vector's length is 0");
}

#[test]
fn damage_never_panics() {
    survives_damage(
        "a.jsonl",
        "{\"id\": \"é\", \"d\": {\"v\": [1, 2]}}\n{\"id\": \"b\", \"d\": {\"v\": [3, 4]}}\n".as_bytes(),
    );
}
