//! `bench`, `experiment`, `inspect`, `plan` and `generate`, run as a user runs them. Nothing here depends on a timing.

use std::{
    fs,
    process::{Command, Output},
};

use serde_json::Value;
use tempfile::TempDir;

/// An empty folder to run commands in.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn output(&self, line: &str) -> Output {
        Command::new(env!("CARGO_BIN_EXE_nearhop")).args(line.split(' ')).current_dir(&self.0).output().unwrap()
    }

    /// Standard output, which must fit a terminal and hold no undefined figure.
    fn run(&self, line: &str) -> String {
        let output = self.output(line);
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        let text = String::from_utf8(output.stdout).unwrap();
        assert!(line.contains("--json") || text.lines().all(|line| line.chars().count() <= 100), "{text}");
        assert!(!text.contains("NaN"), "{text}");
        text
    }

    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{line} --json"))).unwrap()
    }

    #[track_caller]
    fn refuses(&self, line: &str, cause: &str) {
        let output = self.output(line);
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && message.contains(cause), "{line}: {message}");
        assert!(!message.contains("panicked"), "{line}: {message}");
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), contents).unwrap();
    }

    fn assert_page_shows(&self, name: &str, captions: &[&str]) {
        let page = String::from_utf8(self.read(name)).unwrap();
        for caption in captions {
            assert!(page.contains(&format!("<figcaption>{caption}")), "no figure {caption:?}");
        }
        assert!(["<script", "<link", "src=", "href=", "NaN"].iter().all(|unwanted| !page.contains(unwanted)));
    }
}

fn each<'a>(list: &'a Value, field: &'a str) -> Vec<f64> {
    list.as_array().unwrap().iter().map(|item| item[field].as_f64().unwrap()).collect()
}

#[test]
fn generate_is_seeded_and_warns_of_drowned_clusters() {
    let folder = Folder::new();
    folder.run("generate embedding --n 700 --dim 9 -o a.npy --queries q.npy --query-count 5");
    folder.run("generate embedding --n 700 --dim 9 -o b.npy");
    folder.run("generate embedding --n 700 --dim 9 -o c.npy --seed 1");
    assert!(folder.read("a.npy") == folder.read("b.npy") && folder.read("a.npy") != folder.read("c.npy"));
    let rows = |name| nearhop_files::read(folder.0.path().join(name), &Default::default()).unwrap().len();
    assert_eq!([rows("a.npy"), rows("q.npy")], [700, 5]);

    let warning = |line| String::from_utf8(folder.output(line).stderr).unwrap();
    assert!(warning("generate clustered --n 9 --dim 64 --sigma 0.25 -o a.npy").contains("well below 1"));
    assert_eq!(warning("generate clustered --n 9 --dim 768 -o a.npy"), "");
}

#[test]
fn bench_sweeps_builds_and_efs_on_a_file() {
    let folder = Folder::new();
    folder.run("generate uniform --n 1500 --dim 24 -o data.npy");
    let bench = folder.json(
        "bench data.npy --query-count 100 --sweep-m 4,12 --sweep-ef-construction 20,60 --ef 200,5,10 --repeats 1 \
         --report page.html",
    );
    assert_eq!([&bench["n"], &bench["queries"]], [1400, 100]);
    assert_eq!(bench["exact"]["recall"], 1.0);
    let builds = bench["builds"].as_array().unwrap();
    let settings =
        builds.iter().map(|build| ["m", "ef_construction"].map(|name| build["stats"][name].as_u64().unwrap()));
    assert_eq!(settings.collect::<Vec<_>>(), [[4, 20], [4, 60], [12, 20], [12, 60]]);
    for build in builds {
        assert_eq!(each(&build["sweep"], "ef"), [10.0, 200.0]);
        let recall = each(&build["sweep"], "recall");
        let factor = each(&build["sweep"], "algorithmic_factor");
        assert!(recall[0] < recall[1] && factor[0] > factor[1]);
    }
    assert_eq!(each(&bench["scaling"]["sizes"], "n"), [150.0, 300.0, 600.0, 1200.0, 1400.0]);
    let captions = ["Recall against speed", "Distances against ef", "The speed-up", "The crossover", "Nodes by"];
    folder.assert_page_shows("page.html", &captions);
}

#[test]
fn bench_prints_its_story_in_order() {
    let text = Folder::new().run("bench --n 800 --dim 16 --query-count 30 --repeats 2");
    let parts =
        ["load average", "Relative contrast", "Exact scan", "Build", "p99 µs", "predicted", "Crossover", "Advice"];
    assert!(parts.map(|part| text.find(part).unwrap_or_else(|| panic!("no {part}: {text}"))).is_sorted(), "{text}");
}

#[test]
fn bench_and_inspect_cope_with_tiny_and_all_equal_data() {
    let folder = Folder::new();
    for (rows, dim) in [(2, 1), (400, 3)] {
        folder.write("same.csv", format!("{}\n", vec!["1.5"; dim].join(",")).repeat(rows));
        assert!(folder.run("bench same.csv --report page.html").contains("Advice"));
        folder.assert_page_shows("page.html", &[]);
        folder.run("build same.csv -o same.index");
        assert!(folder.run("inspect same.index").contains("(1 distinct)"));
    }
}

#[test]
fn experiment_judges_every_prediction_in_every_seed() {
    let folder = Folder::new();
    let experiment = folder.json("experiment --n 500 --seeds 2 --repeats 1 --report page.html");
    let findings = experiment["findings"].as_array().unwrap();
    let mut names: Vec<_> = findings.iter().map(|finding| finding["experiment"].as_str().unwrap()).collect();
    names.dedup();
    assert_eq!(names, ["Hypothesis", "E1", "E2", "E3", "E4"]);
    assert!(findings.iter().all(|finding| finding["held"].as_array().unwrap().len() == 2));
    // With 5 vectors to a cluster and 16 links to make, most links must cross.
    assert!(experiment["crossing_as_made"]["min"].as_f64().unwrap() > 0.5);
    folder.assert_page_shows("page.html", &["Contrast against σ", "The crossover", "Recall after sorted insertion"]);
    assert!(folder.run("experiment --n 500 --seeds 1 --repeats 1").contains("verdict"));
}

#[test]
fn inspect_reports_health_and_refuses_a_damaged_file() {
    let folder = Folder::new();
    folder.run("generate clustered --n 3000 --dim 32 -o data.npy --queries queries.npy --query-count 200");
    folder.run("build data.npy -o data.index");
    let health = folder.json("inspect data.index --queries queries.npy -k 5 --report page.html");
    assert_eq!([&health["vectors"], &health["unreachable"], &health["components"]], [3000, 0, 1]);
    assert_eq!([&health["evaluation"]["queries"], &health["evaluation"]["k"]], [200, 5]);
    assert!(health["fault"].is_null() && health["evaluation"]["recall"].as_f64().unwrap() > 0.97);
    folder.assert_page_shows("page.html", &["Nodes by"]);
    assert!(
        health["blended"]["recall"].as_f64().unwrap() > 0.97 && health["blended"]["failed"].as_f64().unwrap() < 0.02
    );
    let report = folder.run("inspect data.index");
    assert!(report.contains("each hidden") && report.contains("blended"), "{report}");

    let mut bytes = folder.read("data.index");
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    folder.write("data.index", bytes);
    folder.refuses("inspect data.index", "data.index");
}

#[test]
fn plan_sets_memory_beside_the_textbook_and_labels_estimates() {
    let folder = Folder::new();
    let plan = folder.json("plan --n 10000000 --dim 768 --m 16 --ram 16GB");
    assert_eq!((plan["textbook_bytes"].as_f64().unwrap() / 1e7).round(), 3224.0);
    assert_eq!(plan["shards"], 3);
    assert_eq!(each(&plan["other_storages"], "shards"), [2.0, 1.0]);
    assert!(plan["estimate"].is_null());

    folder.run("generate embedding --n 5000 --dim 16 -o sample.npy");
    assert!(folder.run("plan --n 1000000 --sample sample.npy --ram 1GiB").contains("Estimated queries/s"));
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    let folder = Folder::new();
    folder.run("generate uniform --n 50 --dim 4 -o data.npy");
    folder.write("zero.csv", "1.5,2.5\n0,0\n3,1\n");
    folder.write("one.csv", "1.5,2\n");
    let before = folder.read("data.npy");
    for (line, cause) in [
        ("bench zero.csv", "zero.csv, line 2"),
        ("bench one.csv", "at least two vectors"),
        ("bench data.npy --queries one.csv", "the vectors have 2 dimensions"),
        ("bench data.npy --sweep-m 8,100000", "100000"),
        ("bench data.npy --ef 10,99999", "ef must be"),
        ("bench data.npy --report data.npy", "must end in .html"),
        ("bench data.npy --report missing/page.html", "missing/page.html"),
        ("bench --dim 4 --n 18446744073709551615", "do not fit in memory"),
        ("experiment --seeds 0", "seeds"),
        ("plan --n 0 --dim 4", "n must be"),
        ("plan --n 9 --dim 768 --ram 1KB", "even one vector"),
        ("plan --n 9 --dim 5 --sample data.npy", "the sample has 4 dimensions"),
        ("plan --n 9 --sample data.npy", "the sample needs"),
        ("generate uniform --n 9 --dim 0 -o data.npy", "dimension"),
        ("generate clustered --n 9 --dim 4 --sigma nan -o data.npy", "sigma"),
        ("generate uniform --n 9 --dim 4 -o data.npy --queries ./data.npy", "a file of their own"),
    ] {
        folder.refuses(line, cause);
    }
    assert_eq!(folder.read("data.npy"), before);
}
