use nearhop::{Effort, Index, Metric, Settings, Storage};

use crate::assert_at_least;
use crate::common::*;
use crate::hard_data::spoilt;

fn stored(storage: Storage, data: &[Vec<f32>]) -> Index {
    build_with(Settings { storage, ..Settings::new(data[0].len(), Metric::L2) }, data)
}

#[test]
fn float32_keeps_the_very_bits() {
    let data = [vec![-0.0, 1e-42, 0.1], vec![0.0, 1e-42, 0.1], vec![1e15, -3.0, 7.0]];
    let bits = |values: Vec<f32>| values.into_iter().map(f32::to_bits).collect::<Vec<_>>();
    assert_eq!(bits(stored(Storage::F32, &data).get(&keys(0..3)).unwrap()), bits(data.concat()));
}

#[test]
fn values_that_fit_are_kept_exactly() {
    let pixels: Vectors = (0..20).map(|row| (0..50).map(|at| (row * at * 7 % 256) as f32).collect()).collect();
    for storage in [Storage::F16, Storage::I8] {
        assert_eq!(stored(storage, &pixels).get(&keys(0..20)).unwrap(), pixels.concat());
    }
}

#[test]
fn whole_bytes_take_a_byte_until_another_value_comes() {
    let mut random = Random::new(3);
    let pixel = |value: &f32| (40.0 * value.abs()).round().min(255.0);
    let pixels: Vectors = random.gaussian(2000, 50).iter().map(|row| row.iter().map(pixel).collect()).collect();
    for odd in [0.5, -0.0, -1.0, 256.0] {
        let index = Index::from_bytes(&stored(Storage::F32, &pixels).to_bytes().unwrap()).unwrap();
        let before = search(&index, &pixels[..50], 10, Effort::Exact);
        assert_eq!(index.stats().memory.vectors, 2000 * 64);
        assert_at_least!(recall(&index, &pixels, &pixels[..50], Effort::Ef(64)), 0.97);

        let more = [pixels[7].clone(), [vec![255.0; 49], vec![odd]].concat()].concat();
        index.add(&more).unwrap();
        assert_eq!(index.stats().memory.vectors, 2001 * 200, "the copy still shares its node");
        let expected = [pixels.concat(), more].concat();
        assert!(index.get(&keys(0..2002)).unwrap().iter().zip(expected).all(|(a, b)| a.to_bits() == b.to_bits()));
        index.remove(&keys(2000..2002)).unwrap();
        assert_eq!(search(&index, &pixels[..50], 10, Effort::Exact), before);
    }
}

#[test]
fn small_storage_handles_any_scale() {
    let all = Random::new(1).embeddings(3100, 0, 64).0;
    for (name, all) in spoilt(&all) {
        let (data, queries) = all.split_at(3000);
        for (storage, least) in [(Storage::F16, 0.98), (Storage::I8, 0.97)] {
            assert_at_least!(recall(&stored(storage, data), data, queries, Effort::Ef(64)), least, "{storage}, {name}");
        }
    }
}

#[test]
fn the_loss_of_storage_is_reported() {
    let mut random = Random::new(2);
    let centres = random.units(10, 64);
    let mut losses = Vec::new();
    for sigma in [0.1, 0.002] {
        let data = random.around(&centres, 400, sigma);
        let queries = random.around(&centres, 20, sigma);
        let index = stored(Storage::I8, &data);
        let stats = index.stats();
        let truly = recall(&index, &data, &queries, Effort::Exact);
        let loss = stats.storage_loss.unwrap();
        assert!((0.002..0.01).contains(&loss.relative_error) && stats.memory.vectors < 4000 * 128);
        assert!((loss.recall.unwrap() - truly).abs() < 0.05, "{loss:?} against {truly}");
        losses.push(1.0 - truly);
    }
    assert!(losses[0] < 0.03 && losses[1] > 0.1, "{losses:?}");
}
