//! The commands that make, change and search an index, run as a user runs them.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use nearhop::{Index, Key, Metric, Storage};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use serde_json::{Value, json};
use tempfile::TempDir;

/// A folder to work in.
struct Shell(TempDir);

impl Shell {
    /// Starts with the index `a.idx`, in which the keys 1 to 3 lie on a line at 1, 2 and 4.
    fn new() -> Self {
        let shell = Self(tempfile::tempdir().unwrap());
        shell.write("a.csv", "id,x,y\n1,1,0\n2,2,0\n3,4,0\n");
        shell.write("q.txt", "0.5 0\n5 0\n");
        shell.run("build a.csv -o a.idx --metric l2");
        shell
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: &str) {
        fs::write(self.path(name), content).unwrap();
    }

    fn load(&self, name: &str) -> Index {
        Index::load(self.path(name)).unwrap()
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_nearhop"));
        command.args(line.split(' ')).current_dir(self.0.path()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Standard output and standard error of a command that must exit with `code`.
    #[track_caller]
    fn exits(&self, code: i32, line: &str) -> (String, String) {
        let output = self.command(line).output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(code), "{line}: {err}");
        (out, err)
    }

    #[track_caller]
    fn run(&self, line: &str) -> String {
        self.exits(0, line).0
    }

    #[track_caller]
    fn json(&self, line: &str) -> Vec<Value> {
        self.run(line).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The command must fail with one line, and leave the folder as it was.
    #[track_caller]
    fn fails(&self, line: &str, expected: &str) {
        let before = self.contents();
        let (out, err) = self.exits(1, line);
        assert!(out.is_empty() && err.lines().count() == 1 && err.contains(expected), "{line}: {err}");
        assert!(self.contents() == before, "{line} changed a file");
    }

    fn contents(&self) -> Vec<(PathBuf, Vec<u8>)> {
        let paths = self.0.path().read_dir().unwrap().map(|entry| entry.unwrap().path());
        let mut contents: Vec<_> = paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect();
        contents.sort();
        contents
    }
}

/// CSV with the given keys and four dimensions.
fn random_rows(keys: std::ops::Range<u64>) -> String {
    let mut rng = Pcg64::seed_from_u64(keys.start);
    let rows = keys.map(|key| format!("{key},\"{:?}\"\n", rng.random::<[f32; 4]>()));
    format!("id,v\n{}", rows.collect::<String>())
}

#[test]
fn build_applies_its_settings() {
    let shell = Shell::new();
    let line = "build a.csv -o b.idx --metric ip --m 5 --ef-construction 50 --recall 0.9 --storage f16 --seed 7 --json";
    assert_eq!(shell.json(line)[0]["vectors"], 3);
    let s = shell.load("b.idx").settings();
    assert_eq!(
        (s.metric, s.m, s.ef_construction, s.recall, s.storage, s.seed),
        (Metric::Ip, Some(5), 50, 0.9, Storage::F16, 7)
    );
    assert!(shell.run("build a.csv -o b.idx").starts_with("Built b.idx: 3 vectors of 2 dimensions, cosine"));
}

#[test]
fn search_prints_each_format() {
    let shell = Shell::new();
    let expected = [
        json!({"query": 0, "keys": [1, 2], "distances": [0.5, 1.5]}),
        json!({"query": 1, "keys": [3, 2], "distances": [1.0, 3.0]}),
    ];
    for option in ["--exact", "--ef 8", "--recall 0.9", "--mmap"] {
        assert_eq!(shell.json(&format!("search a.idx q.txt -k 2 --format jsonl {option}")), expected);
    }
    assert_eq!(shell.run("search a.idx q.txt -k 1 --format csv"), "query,rank,key,distance\n0,1,1,0.5\n1,1,3,1\n");
    let table = shell.run("search a.idx q.txt -k 1");
    assert!(table.split_whitespace().eq("query rank key distance 0 1 1 0.5 1 1 3 1".split(' ')), "{table}");
}

#[test]
fn search_filters_by_a_file_of_keys() {
    let shell = Shell::new();
    let keys = |option: &str| shell.json(&format!("search a.idx q.txt --format jsonl {option}"))[0]["keys"].clone();
    shell.write("keys.txt", "\u{feff}3\r\n\r\n2\r\n99\r\n");
    shell.write("none.txt", "");
    assert_eq!(
        [keys("--allow keys.txt"), keys("--deny keys.txt"), keys("--allow none.txt")],
        [json!([2, 3]), json!([1]), json!([])]
    );
    shell.fails("search a.idx q.txt --allow a.csv", "a.csv, line 1: the index has integer keys");
}

#[test]
fn keys_stay_text_in_a_spreadsheet_and_on_a_terminal() {
    let shell = Shell::new();
    shell.write("b.csv", "id,x,y\n=1+1,1,0\n007,2,0\n'a,3,0\n\"b,\u{1b}c\",4,0\n");
    shell.write("q.txt", "0 0");
    shell.run("build b.csv -o b.idx --metric l2");
    let csv = shell.run("search b.idx q.txt --format csv");
    assert_eq!(csv, "query,rank,key,distance\n0,1,'=1+1,1\n0,2,'007,2\n0,3,''a,3\n0,4,\"b,\u{1b}c\",4\n");
    assert!(shell.run("search b.idx q.txt").contains(r"b,\u{1b}c"));
}

#[test]
fn add_replaces_keys_and_numbers_rows_without() {
    let shell = Shell::new();
    shell.write("b.csv", "id,x,y\n3,9,9\n10,8,8\n");
    let columns = json!({"vector": "x:y", "key": "id", "attributes": []});
    let summary = json!({"added": 1, "replaced": 1, "vectors": 4, "columns": columns});
    assert_eq!(shell.json("add a.idx b.csv --json"), [summary]);
    shell.run("add a.idx q.txt");
    assert_eq!(shell.load("a.idx").get(&[Key::Int(3), Key::Int(12)]).unwrap(), [9.0, 9.0, 5.0, 0.0]);
}

#[test]
fn numerals_are_text_to_an_index_of_text_keys() {
    let shell = Shell::new();
    shell.write("b.csv", "id,x,y\nb,1,1\n");
    shell.run("build b.csv -o b.idx");
    shell.run("add b.idx a.csv");
    shell.run("remove b.idx 2 b");
    assert_eq!(shell.load("b.idx").keys(), ["1", "3"].map(Key::from));
}

#[test]
fn remove_reports_keys_that_were_not_there() {
    let shell = Shell::new();
    shell.write("keys.txt", "1\n2\n");
    let (out, err) = shell.exits(0, "remove a.idx 1 99 --keys-from keys.txt");
    assert_eq!(out, "Removed 2 vectors; a.idx holds 1.\n");
    assert!(err.contains("1 key not found, such as \"99\""), "{err}");
    assert_eq!(shell.load("a.idx").keys(), [Key::Int(3)]);
}

#[test]
fn a_repeated_key_is_named() {
    let shell = Shell::new();
    shell.write("b.csv", "id,x\na,1\nb,2\na,3\n");
    assert!(shell.exits(0, "build b.csv -o b.idx").1.contains("line 4 repeats the key \"a\""));
    assert_eq!(shell.load("b.idx").get(&["a".into()]).unwrap(), [3.0]);
    assert_eq!(shell.json("build b.csv -o b.idx --no-keys --json")[0]["vectors"], 3);
}

#[test]
fn merge_may_write_over_an_input() {
    let shell = Shell::new();
    shell.write("b.csv", "id,x,y\n3,9,9\n10,8,8\n");
    shell.run("build b.csv -o b.idx --metric l2");
    assert_eq!(shell.json("merge a.idx b.idx -o a.idx --json"), [json!({"vectors": 4, "replaced": 1})]);
    assert_eq!(shell.load("a.idx").get(&[Key::Int(1), Key::Int(3)]).unwrap(), [1.0, 0.0, 9.0, 9.0]);
}

#[test]
fn an_export_builds_the_same_vectors_again() {
    let shell = Shell::new();
    assert!(shell.run("export a.idx -o a.bin").contains(r#"hnswlib.Index(space="l2", dim=2)"#));
    shell.fails("build a.bin -o b.idx", "does not record its metric; pass --metric");
    shell.run("build a.bin -o b.idx --metric l2");
    let a = shell.load("a.idx");
    let b = shell.load("b.idx");
    assert_eq!(a.get(&a.keys()).unwrap(), b.get(&b.keys()).unwrap());
}

#[test]
fn commands_at_once_lose_no_update() {
    let shell = Shell::new();
    shell.write("base.csv", &random_rows(0..2000));
    shell.run("build base.csv -o b.idx");
    let mut lines = Vec::new();
    for part in 0..4 {
        shell.write(&format!("{part}.csv"), &random_rows(2000 + 100 * part..2100 + 100 * part));
        lines.extend([format!("add b.idx {part}.csv"), format!("remove b.idx {part}")]);
    }
    let files = shell.contents().len();
    let children: Vec<_> = lines.iter().map(|line| shell.command(line).spawn().unwrap()).collect();
    children.into_iter().for_each(|child| assert!(child.wait_with_output().unwrap().status.success()));
    assert_eq!(shell.load("b.idx").keys(), (4..2400).map(Key::Int).collect::<Vec<_>>());
    assert_eq!(shell.contents().len(), files + 1, "only the log is left");
}

#[cfg(unix)]
#[test]
fn a_change_through_a_symbolic_link_reaches_the_index() {
    let shell = Shell::new();
    std::os::unix::fs::symlink("a.idx", shell.path("link.idx")).unwrap();
    shell.run("remove link.idx 1");
    assert_eq!(shell.load("a.idx").len(), 2);
}

#[test]
fn a_failure_names_its_cause_and_changes_nothing() {
    let shell = Shell::new();
    shell.write("nan.csv", "id,x,y\n7,1,2\n\n8,nan,2\n");
    shell.write("wide.txt", "1 2 3\n");
    shell.run("build wide.txt -o wide.idx");
    shell.fails("build nan.csv -o a.idx", "nan.csv, line 4: ");
    shell.fails("add a.idx nan.csv", "nan.csv, line 4: ");
    shell.fails("search a.idx nan.csv", "nan.csv, line 4: ");
    shell.fails("add a.idx wide.txt", "wide.txt: the vectors have 3 dimensions, but the index has 2");
    shell.fails("merge a.idx wide.idx -o a.idx", "wide.idx: ");
    shell.fails("remove a.idx 1 x", "\"x\" is not one");
    shell.fails("build missing.npy -o a.idx", "missing.npy: ");
    shell.fails("build a.csv -o missing/a.idx", "missing/a.idx: cannot write there");
    shell.fails("build a.csv -o ./a.csv", "this is the input too");
    shell.fails("export a.idx -o a.idx", "this is the input too");
    shell.fails("search a.csv q.txt", "a.csv: ");
}

#[test]
fn wrong_usage_exits_with_2() {
    let shell = Shell::new();
    for line in [
        "search a.idx q.txt --ef 5 --exact",
        "search a.idx q.txt -k 0",
        "build a.csv -o b.idx --metric l1",
        "remove a.idx",
    ] {
        shell.exits(2, line);
    }
    assert!(shell.run("--version").starts_with("nearhop "));
}

#[test]
fn a_closed_pipe_ends_a_search_quietly() {
    let shell = Shell::new();
    shell.write("many.txt", &"1 2\n".repeat(20_000));
    let mut child = shell.command("search a.idx many.txt --format csv").spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
}
