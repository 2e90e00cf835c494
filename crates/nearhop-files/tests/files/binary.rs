use std::fs;

use nearhop_files::{NpyWriter, Options, Place, Reader, read_benchmark};

use crate::{assert_refused, keys, random_values, read, survives_damage, try_read};

fn floats(values: &[f32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

fn npy(values: &[f32], dim: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut writer = NpyWriter::new(&mut bytes, values.len() / dim, dim).unwrap();
    values.chunks(1000 * dim).for_each(|rows| writer.write(rows).unwrap());
    writer.finish().unwrap();
    bytes
}

fn fvecs(values: &[f32], dim: usize) -> Vec<u8> {
    values.chunks(dim).flat_map(|row| [&(dim as u32).to_le_bytes()[..], &floats(row)].concat()).collect()
}

fn fbin(values: &[f32], dim: usize) -> Vec<u8> {
    [&((values.len() / dim) as u32).to_le_bytes()[..], &(dim as u32).to_le_bytes(), &floats(values)].concat()
}

fn word2vec() -> Vec<u8> {
    [b"2 2\ncat ", &floats(&[1.0, 2.0])[..], b"\n7 ", &floats(&[3.0, 4.0]), b"\n"].concat()
}

#[test]
fn every_format_gives_the_same_batches() {
    let values = random_values(270_000);
    let text: String = values.iter().map(|value| format!("{value}\n")).collect();
    let files = [
        ("a.npy", npy(&values, 1)),
        ("a.fvecs", fvecs(&values, 1)),
        ("a.fbin", fbin(&values, 1)),
        ("a.txt", text.into()),
    ];
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        let path = folder.path().join(name);
        fs::write(&path, bytes).unwrap();
        let mut reader = Reader::open(&path, &Options::default()).unwrap();
        let batches: Vec<_> = std::iter::from_fn(|| reader.next_batch().unwrap()).collect();
        let spans: Vec<_> = batches.iter().map(|batch| (batch.first_row, batch.len())).collect();
        assert_eq!(spans, [(0, 262_144), (262_144, 7856)], "{name}");
        assert!(batches.iter().flat_map(|batch| &batch.values).eq(&values), "{name}");
        let place = if name == "a.txt" { Place::Line(262_147) } else { Place::Row(262_146) };
        assert_eq!(batches[1].place(2), place);
    }
}

#[test]
fn the_suffix_may_be_upper_case_or_missing() {
    for name in ["A.NPY", "vectors"] {
        assert_eq!(read(name, npy(&[1.0, 2.0], 2)).values, [1.0, 2.0]);
    }
}

#[test]
fn the_npy_writer_holds_to_its_header() {
    assert!(NpyWriter::new(Vec::new(), 1, 2).unwrap().write(&[0.0; 4]).is_err());
    assert!(NpyWriter::new(Vec::new(), 1, 2).unwrap().finish().is_err());
}

#[test]
fn word2vec_binary_has_words_for_keys() {
    let vectors = read("a.bin", word2vec());
    assert_eq!((vectors.values, vectors.keys), (vec![1.0, 2.0, 3.0, 4.0], keys(["cat", "7"])));
}

#[test]
fn a_benchmark_file_has_queries_and_checked_ground_truth() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.hdf5");
    let other = folder.path().join("a.npy");
    let with_truth = |truth: &[i32]| {
        let mut file = hdf5_pure::FileBuilder::new();
        file.create_dataset("train").with_f32_data(&random_values(6)).with_shape(&[3, 2]);
        file.create_dataset("test").with_f32_data(&[1.0, 2.0]).with_shape(&[1, 2]);
        file.create_dataset("neighbors").with_i32_data(truth).with_shape(&[1, 2]);
        file.write(&path).unwrap();
        read_benchmark(&path)
    };
    let benchmark = with_truth(&[2, 0]).unwrap().unwrap();
    let truth = benchmark.truth.unwrap();
    assert_eq!((benchmark.queries.values, truth.k, truth.rows), (vec![1.0, 2.0], 2, vec![2, 0]));
    assert!(with_truth(&[2, 3]).unwrap_err().to_string().contains("names row 3"));
    fs::write(&other, npy(&[1.0], 1)).unwrap();
    assert!(read_benchmark(&other).unwrap().is_none());
}

#[test]
fn faults_are_named() {
    let values = random_values(12);
    let cut = |mut bytes: Vec<u8>| {
        bytes.pop();
        bytes
    };
    assert_refused("a.npy", cut(npy(&values, 4)), "promises 3 rows, and there is room for 2");
    assert_refused("a.npy", npy(&values, 4).repeat(2), "more data follows");
    assert_refused("a.npy", npy(&[], 4), "no vectors");
    assert_refused("a.npy", npy(&[0.0; 16_385], 16_385), "16385 dimensions");
    assert_refused("a.npy", "0.5,1.5,2.5", "not a .npy file");
    assert_refused("a.fbin", cut(fbin(&values, 4)), "cut short");
    assert_refused("a.u8bin", fbin(&values, 4), "is its suffix right?");
    assert_refused("a.fvecs", cut(fvecs(&values, 4)), "row 2: the file ends too early");
    assert_refused("a.fvecs", [fvecs(&values, 4), fvecs(&values, 3)].concat(), "row 3: the vector's length is 3");
    assert_refused("a.fvecs", "", "no vectors");
    assert_refused("a.bin", cut(cut(word2vec())), "row 1: the file ends too early");
    assert_refused("a.npz", b"PK\x03\x04", "zip archive");
    assert_refused("a.dat", [0, 1, 2], "the format is not one of");
}

#[test]
fn a_column_is_refused_where_there_are_none() {
    let options = Options { key_column: Some("id".into()), ..Options::default() };
    assert!(try_read("a.npy", npy(&[1.0], 1), &options).unwrap_err().to_string().contains("no columns"));
}

#[test]
fn damage_never_panics() {
    let values = random_values(6);
    survives_damage("a.npy", &npy(&values, 3));
    survives_damage("a.fvecs", &fvecs(&values, 3));
    survives_damage("a.fbin", &fbin(&values, 3));
    survives_damage("a.bin", &word2vec());
}
