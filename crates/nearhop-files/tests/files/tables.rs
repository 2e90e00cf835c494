use nearhop::Key;
use nearhop_files::{Options, Place};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

use crate::{assert_refused, keys, read, survives_damage, try_read};

const VALUES: [f32; 6] = [0.5, -1.0, 2.25, 3.0, 4.5, 1000.0];

#[track_caller]
fn assert_reads(texts: &[&str], expected: Option<Vec<Key>>) {
    for text in texts {
        let vectors = try_read("a.csv", text, &Options::default()).unwrap_or_else(|error| panic!("{text:?}: {error}"));
        assert_eq!((vectors.dim, &vectors.values[..], &vectors.keys), (3, &VALUES[..], &expected), "{text:?}");
    }
}

#[test]
fn a_column_per_dimension() {
    let texts = [
        "0.5,-1,2.25\n3,4.5,1e3",
        "x,y,z\n0.5,-1,2.25\n3,4.5,1000\n",
        "\u{feff}x,y,z\r\n\r\n0.5,-1,2.25\r\n  \r\n3,4.5,1000\r\n,,\r\n",
        "x,y,z\r0.5,-1,2.25\r3,4.5,1000\r",
        "\"x\",\"y\",\"z\"\r\n\"0.5\",\"-1\",\"2.25\"\r\n\"3\",\"4.5\",\"1000\"\r\n",
        "x;y;z\n0,5;-1;2,25\n3;4,5;1000\n",
        "0,5;-1,0;2,25\n3,0;4,5;1,0E+03\n",
        "x,y,z\n\"0,5\",-1,\"2,25\"\n3,\"4,5\",1000\n",
        "x\ty\tz\n0.5\t-1\t2.25\n3\t4.5\t1000\n",
        "x|y|z\n0.5|-1|2.25\n3|4.5|1000\n",
        "x, y, z\n0.5, -1, 2.25\n3, 4.5, 1000\n",
        "x,y,z\n0.5,-1,2.25,\n3,4.5,1000,\n",
        "0,1,2\n0.5,-1,2.25\n3,4.5,1000\n",
        "0,1,2\n0.5,-1,2.25\n0,1,2\n3,4.5,1000\n",
        ",0,1,2\n7,0.5,-1,2.25\n7,3,4.5,1000\n",
        "Unnamed: 0,0,1,2\n0,0.5,-1,2.25\n1,3,4.5,1000\n",
        "Embeddings of 2024,,,\n\n,0,1,2\n0,0.5,-1,2.25\n1,3,4.5,1000\n",
        "3 numbers from model 1.5\n0.5 -1 2.25\n3 4.5 1000\n",
        "Model, date, author\n\n0,1,2\n0.5,-1,2.25\n3,4.5,1000\n",
        "sep=;\nx;y;z\n0.5;-1;2.25\n3;4.5;1000\n",
        "text,x,y,z\n\"chapters 1 2 3 4 5; and, more\",0.5,-1,2.25\nb,3,4.5,1000\n",
        "5.0e-01 -1.0e+00 2.25e+00\n3.0e+00 4.5e+00 1.0e+03\n",
        "# made by model 1.5\n# x y z\n  0.5   -1  2.25 \n    3  4.5  1000 \n# end\n",
    ];
    assert_reads(&texts, None);
}

#[test]
fn a_list_in_one_cell() {
    let texts = [
        "v\n\"[0.5, -1, 2.25]\"\n\"[3, 4.5, 1000]\"\n",
        "[0.5, -1, 2.25]\n[3, 4.5, 1000]\n",
        "v\n\"0.5,-1,2.25\"\n\"3,4.5,1000\"\n",
        ",0\n0,\"[0.5, -1, 2.25]\"\n1,\"[3, 4.5, 1000]\"\n",
        "year,v\n2020,\"[ 0.5  -1.\n  2.25]\"\n2021,[3.0e+00 4.5e+00 1.0e+03]\n",
        "tags,v\n['a'],\"[np.float32(0.5), np.float32(-1.0), np.float32(2.25)]\"\n[],\"{3,4.5,1000}\"\n",
        "t,v\na,\"tensor([0.5, -1., 2.25])\"\nb,\"array([3., 4.5, 1000.], dtype=float32)\"\n",
        "t\tv\na\t0.5,-1,2.25\nb\t3,4.5,1000\n",
        "t,v\na,0.5 -1 2.25\nb,3 4.5 1000\n",
        "t;v\na;\"[0,5; -1; 2,25]\"\nb;\"[3; 4,5; 1000]\"\n",
    ];
    assert_reads(&texts, None);
}

#[test]
fn a_bare_list_is_told_from_thousands() {
    assert_eq!(read("a.csv", "id,v\na,1.5 2.5\nb,3 4\n").values, [1.5, 2.5, 3.0, 4.0]);
    assert_refused("a.csv", "x,y\n0.5,\"1,234,567\"\n", "\"1,234,567\" is not a number");
}

#[test]
fn integer_keys() {
    let texts = [
        "id,x,y,z\n10,0.5,-1,2.25\n0,3,4.5,1000\n",
        "x,y,z,KEY \r\n0.5,-1,2.25,10\r\n3,4.5,1000,0\r\n",
        "id,0,1,2\n10,0.5,-1,2.25\n0,3,4.5,1000\n",
        "id,1,2,3\n10,0.5,-1,2.25\n0,3,4.5,1000\n",
        ",id,v\n0,10,\"[0.5,-1,2.25]\"\n1,0,\"[3,4.5,1000]\"\n",
        "My export\nDimensions,3\nVersion,1.5,,\nid,x,y,z\n10,0.5,-1,2.25\n0,3,4.5,1000\n",
        ",x,y,z\n10,0.5,-1,2.25\n0,3,4.5,1000\n",
        "10,\"{0.5,-1,2.25}\"\n0,\"{3,4.5,1000}\"\n",
        "_id,d2,d0,d1\n10,2.25,0.5,-1\n0,1000,3,4.5\n",
        "\"x\" \"y\" \"z\"\n\"10\" 0.5 -1 2.25\n\"0\" 3 4.5 1000\n",
        "id,0,1,2\n10,0.5,-1,2.25\n\u{feff}id,0,1,2\n0,3,4.5,1000\n",
        "id,x,y,z\n10,0.5,-1,2.25\n0,3,4.5,1000\nTotal,3.5,3.5,1002.25\n,,,\n",
        "# id x y z\n10 0.5 -1 2.25\n0 3 4.5 1000\n",
    ];
    assert_reads(&texts, keys([10u64, 0]));
    assert_reads(&["id,x,y,z\n-5,0.5,-1,2.25\n0,3,4.5,1000\n"], keys([-5, 0].map(Key::signed)));
}

#[test]
fn text_keys_come_back_as_written() {
    assert_reads(&["id,x,y,z\n7,0.5,-1,2.25\n007,3,4.5,1000\n"], keys(["7", "007"]));
    assert_reads(&["id,x,y,z\n#a,0.5,-1,2.25\n\" a,\"\"\nb\",3,4.5,1000\n"], keys(["#a", " a,\"\nb"]));
    assert_reads(&["Run 2\nid\tv\nk 0\t0.5 -1 2.25\nk 1\t3 4.5 1000\n"], keys(["k 0", "k 1"]));
    let unnamed = [
        "a,0.5,-1,2.25\nb,3,4.5,1000\n",
        ",0,1,2\na,0.5,-1,2.25\nb,3,4.5,1000\n",
        "a\t0.5 -1 2.25\nb\t3 4.5 1000\n",
        "word,1,2,3\na,0.5,-1,2.25\nb,3,4.5,1000\n",
        "word 1 2 3\na 0.5 -1 2.25\nb 3 4.5 1000\n",
        "V1\tV2\tV3\na\t0.5\t-1\t2.25\nb\t3\t4.5\t1000\n",
        "\"a\" 0.5 -1 2.25\n\"b\" 3 4.5 1000\n",
        "x, y, z, id\n0.5, -1, 2.25, a\n3, 4.5, 1000, b\n",
    ];
    assert_reads(&unnamed, keys(["a", "b"]));
}

#[test]
fn the_last_row_can_make_keys_text() {
    let rows: String = (0..500).map(|row| format!("{row},0.5\n")).collect();
    let vectors = read("a.csv", format!("id,x\n{rows}last,0.5\n"));
    assert_eq!(vectors.keys.unwrap()[499..], ["499".into(), "last".into()]);
    assert_eq!(vectors.notes, ["the keys are read as text because of \"last\" on line 502"]);
}

#[test]
fn the_first_decimal_comma_may_come_late() {
    let vectors = read("a.csv", format!("x;y\n{}0,5;2\n", "1;2\n".repeat(500)));
    assert_eq!(vectors.values[1000..], [0.5, 2.0]);
}

#[test]
fn word_vectors() {
    assert_reads(&["2 3\n1990 0.5 -1 2.25 \n7 3 4.5 1000 \n"], keys(["1990", "7"]));
    assert_reads(&["\" 0.5 -1 2.25\r\n, 3 4.5 1000\r\n"], keys(["\"", ","]));
    assert_reads(&["# 0.5 -1 2.25\nid\u{a0}x 3 4.5 1000\n"], keys(["#", "id\u{a0}x"]));
    let vectors = read("a.vec", b"the 0 1\n. . . 3 4\ncaf\xc3 5 6\n12 7 8\n");
    assert_eq!(vectors.values, [0.0, 1.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]);
    assert_eq!(vectors.keys, keys(["the", ". . .", "caf\u{fffd}", "12"]));
    assert_refused("a.vec", "3 2\na 1 2\nb 3 4\n", "promises 3 words, but 2 follow");
    assert_refused("a.txt", "a 1 2\nb 3 4\nc 5 6 7\n", "line 3: the row should have 3 cells");
}

#[test]
fn utf16_from_a_spreadsheet() {
    let text = "\u{feff}id\tx\r\né\t0.5\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    assert_eq!(read("a.txt", text.collect::<Vec<_>>()).keys, keys(["é"]));
}

#[test]
fn ambiguity_lists_the_choices_and_each_can_be_chosen() {
    let text = "label,d1,d2,name\n7,0.5,1.5,a\n";
    assert_refused("a.csv", text, r#"--column with one of "d1:d2", "label""#);
    for (column, values) in [("d1:d2", &[0.5, 1.5][..]), ("label", &[7.0]), ("D2,label:d1", &[1.5, 7.0, 0.5])] {
        let options = Options { column: Some(column.into()), key_column: Some("name".into()), ..Options::default() };
        let vectors = try_read("a.csv", text, &options).unwrap();
        assert_eq!((&vectors.values[..], vectors.keys), (values, keys(["a"])));
    }
    assert_refused("a.csv", "a,b\n[1 2],[3 4]\n", r#"--column with one of "a", "b""#);
    assert_refused("a.csv", "id,key,x\n1,2,0.5\n", r#"--key-column with one of "id", "key""#);
}

#[test]
fn a_first_row_that_could_be_a_header_needs_a_decision() {
    let text = "0,1\n5,6\n";
    assert_refused("a.csv", text, "line 1: this could be a vector or a numbered header");
    for (header, rows) in [(true, 1), (false, 2)] {
        assert_eq!(
            try_read("a.csv", text, &Options { header: Some(header), ..Options::default() }).unwrap().len(),
            rows
        );
    }
    assert_eq!(read("a.txt", "0 1\n5 6\n").len(), 2);
}

#[test]
fn a_column_that_may_hold_ids_is_never_made_a_dimension() {
    let counted: String = (0..9).map(|row| format!("{},{},{}\n", 900 - 7 * row, row % 2, row % 3)).collect();
    let cases = [
        ("doc_id,x,y\n7,1,2\n7,3,4\n", "doc_id"),
        ("x,y,Index\n0.5,1,0\n", "Index"),
        ("sku,a,b\n70,0.5,1.5\n12,2.5,3.5\n", "sku"),
        ("70,0.5,1.5\n12,2.5,3.5\n", "column1"),
        ("7.0e+01 5.0e-01 1.5e+00\n1.2e+01 2.5e+00 3.5e+00\n", "column1"),
        (&counted, "column1"),
    ];
    for (text, name) in cases {
        assert_refused("a.csv", text, &format!("may hold ids or be a dimension; pass --key-column \"{name}\""));
        let read = |options| try_read("a.csv", text, &options).unwrap().dim;
        assert_eq!(read(Options { key_column: Some(name.into()), ..Options::default() }), 2);
        assert_eq!(read(Options { dim: Some(3), ..Options::default() }), 3);
    }
}

#[test]
fn stray_quotes_lose_no_rows() {
    let table = |first, last| format!("id\ttext\tx\na\t{first}\t0.5\nb\tplain\t1.5\nc\t{last}\t2.5\n");
    for (first, last) in [("\"Hi\" she said", "no"), ("\"Hi", "no"), ("\"Hi", "a 5\" disk"), ("\"Hi", "\"Ho")] {
        let vectors = read("a.tsv", table(first, last));
        assert_eq!((vectors.values, vectors.keys), (vec![0.5, 1.5, 2.5], keys(["a", "b", "c"])), "{first} {last}");
    }
    assert_refused("a.tsv", table("\"Hi", "size 5\""), "line 2: a quote opens here and closes on line 4");
    assert_eq!(read("a.tsv", "x\ttext\n0.5\t\"two\nlines\"\n1.5\tno\n").values, [0.5, 1.5]);
}

#[test]
fn a_total_is_told_from_a_key_that_is_named_so() {
    assert_eq!(read("a.csv", "id,x\na,1\nb,2\ntotal,9\nc,4\n").len(), 4);
    assert_eq!(read("a.txt", "a 1\nb 2\ntotal 3\n").len(), 3);
    assert_eq!(read("a.csv", "id,x\na,1\nb,2\nSum,3\nMean,1.5\n").keys, keys(["a", "b"]));
    assert_refused("a.csv", "id,x\na,1\nb,2\nTotal,9\n", "line 4: \"Total\" may mark a summary");
    assert_refused("a.csv", "1,2,3\n0.5,1.5,2.5\n", "line 1: this could be a vector or a numbered header");
}

#[test]
fn cells_come_back_as_a_csv_writer_quoted_them() {
    let mut rng = Pcg64::seed_from_u64(3);
    let pieces = ["\"", ",", "\n", "\r\n", " ", "é", "word"];
    let mut text =
        || -> String { (0..rng.random_range(0..12)).map(|_| pieces[rng.random_range(0..pieces.len())]).collect() };
    // Enough for records to straddle the ends of the buffer.
    let texts: Vec<String> = (0..100_000).map(|row| format!("{}{row}k", text())).collect();
    let lines = texts.iter().enumerate().map(|(row, text)| format!("{row}.5,\"{}\"\r\n", text.replace('"', "\"\"")));
    let vectors = read("a.csv", format!("x,id\r\n{}", lines.collect::<String>()));
    assert_eq!(vectors.keys, keys(texts));
}

#[test]
fn ignored_keys_do_not_become_dimensions() {
    let vectors = try_read("a.csv", "id,x\n1,0.5\n", &Options { no_keys: true, ..Options::default() }).unwrap();
    assert_eq!((vectors.values, vectors.keys), (vec![0.5], None));
}

#[test]
fn nothing_is_passed_over_in_silence() {
    let notes = |text| read("a.csv", text).notes;
    assert_eq!(
        notes("Title\nname,x\na,0.5\n"),
        ["line 1 is taken for a title", "these columns are not used: \"name\""]
    );
    assert!(notes("x,y\n1,2\n,\n3,4\n")[0].contains("line 3"));
    assert!(notes("x,y\n,\n3,4\n")[0].contains("line 2"));
    assert!(notes("docId,v\n1,[0.5 1]\n")[1].contains("--key-column \"docId\""));
    assert!(notes("label,0,1\ncat,0.5,1\ncat,1.5,2\n").concat().contains("repeats a value"));
    assert!(notes(",x\n4,0.5\n4,1.5\n")[0].contains("repeats a value"));
    assert!(notes("x\n1.5\n2\n3\n4\n10.5\n")[0].contains("line 6 is read as a vector, though it is the sum"));
    assert!(notes(",0,1\n0,0.5,1.5\n").is_empty());
}

#[test]
fn a_bad_row_is_named_by_its_line() {
    let cases = [
        ("c,n/a,2,t", r#"in "x", "n/a" is not a number"#),
        ("c,1,,t", r#"in "y", a value is missing"#),
        ("c,\"1,234\",2,t", r#"in "x", "1,234" is not a number"#),
        ("c,1,t", "the row should have 4 cells, but has 3"),
        ("c,1,2,t,3", "the row should have 4 cells, but has 5"),
        (",1,2,t", "the key is missing"),
        ("c,1,2,\"open", "a quote is never closed"),
    ];
    for (row, expected) in cases {
        for end in ["\n", "\r\n"] {
            let text =
                ["id,x,y,text", "", "a,0.5,1.5,\"two", "lines\"", "b,0.5,1.5,t", "", row, "d,0.5,1.5,t"].join(end);
            assert_refused("a.csv", text, &format!("line 7: {expected}"));
        }
    }
    assert_eq!(read("a.csv", "t,x\n\n\"a\nb\",1").place(0), Place::Line(3));
}

#[test]
fn a_bad_first_row_is_not_taken_for_a_title() {
    assert_refused("a.csv", "name,text,v\na,b,None\nc,d,[1 2]\n", "line 2");
    assert_refused("a.csv", "id,v\n1,\n2,[1 2]\n", "line 2: the vector's length is 0");
    assert_refused("a.csv", "#N/A,1,2\n1,2,3\n4,5,6\n", "line 1");
    assert_refused("a.csv", "n/a,1.5,2.5\n1,2,3\n4,5,6\n", "line 1");
    assert_refused("a.csv", "1\n1,2,3\n4,5,6\n", "line 1: the row should have 3 cells");
    assert_refused("a.csv", "id,v\na,\"[1, x]\"\nb,\"[1, 2]\"\n", "line 2");
}

#[test]
fn other_faults() {
    assert_refused("a.csv", "id,v\na,[1 2]\nb,[1 2 3]\n", "line 3: the vector's length is 3, but the first one's is 2");
    assert_refused("a.csv", "id,v\na,[1. 2. ... 3.]\n", "shortened");
    assert_refused("a.csv", "id,v\na,[1, 2, 3]\n", "must be in quotes");
    assert_refused("a.csv", "x;y\n0,5;1,5\n1.234;2,5\n", r#"line 3: in "x", "1.234" is not a number like -1234,5"#);
    assert_refused("a.csv", "id,x,y\na,0,5,1,5\n", "the rows have 5 cells, but the header has 3");
    assert_refused("a.csv", "d1,d2,d3\n1,,3\n", r#"in "d2", a value is missing"#);
    assert_refused("a.csv", b"id,x\ncaf\xe9,1\n", "line 2: the key is not UTF-8");
    assert_refused("a.csv", "id,x,y\n", "no vectors");
}

#[test]
fn damage_never_panics() {
    survives_damage("a.csv", "Title\n,id,0,1\r\n0,\"é,\",0.5,1\r\n1,b,2,3\r\n".as_bytes());
    survives_damage("a.csv", b"id;v\n1;\"[0,5; 2]\"\n2;array([1. 2.])\n");
    survives_damage("a.txt", b"2 2\n# 0 1\na b 2.5 3\n");
}
