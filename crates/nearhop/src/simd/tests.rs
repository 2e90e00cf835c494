//! Every kernel, on every instruction set that this CPU has, against a plain scalar reference.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

use super::all_pairs::*;
use super::dispatch::{FORCED, Level};
use super::distances::*;
use super::floats::*;
use super::lists::*;
use super::nibbles::*;
use super::panels::*;
use super::primitives::*;
use super::stored::*;
use crate::base::{Form, unit_scale};
use crate::memory::Line;

fn on_every_level(sizes: impl IntoIterator<Item = usize> + Clone, test: impl Fn(usize, &mut Pcg64)) {
    for level in Level::available() {
        FORCED.set(Some(level));
        for size in sizes.clone() {
            println!("{level:?}, size {size}");
            test(size, &mut Pcg64::seed_from_u64(size as u64));
        }
    }
}

fn floats(count: usize, random: &mut Pcg64) -> Vec<f32> {
    (0..count).map(|_| random.random_range(-1.0..1.0)).collect()
}

fn lines(count: usize, random: &mut Pcg64) -> Vec<Line> {
    (0..count).map(|_| Line(std::array::from_fn(|_| random.random()))).collect()
}

fn nibble(code: &[Line], at: usize) -> u8 {
    code[at / 128].0[at % 64] >> (4 * (at / 64 % 2)) & 15
}

#[test]
fn half_floats() {
    on_every_level(1..40, |dim, random| {
        // Any finite value, with the subnormal ones.
        let halves: Vec<_> = (0..dim).map(|_| half::f16::from_bits(random.random::<u16>() & !0x400)).collect();
        let mut widened = vec![0.0; dim];
        widen_halves(&halves, 0.5, 3.0, &mut widened);
        assert!(widened.into_iter().eq(halves.iter().map(|half| 0.5 + 3.0 * half.to_f32())));
    });
}

#[test]
fn exact_distances() {
    on_every_level((1..150).chain([768, 16_384]), |dim, random| {
        let a = floats(dim, random);
        let b = floats(dim, random);
        let sum = |term: fn(f64, f64) -> f64| a.iter().zip(&b).map(|(&a, &b)| term(a.into(), b.into())).sum::<f64>();
        let tolerance = 2e-6 * dim as f64;
        assert!((f64::from(dot(&a, &b)) - sum(|a, b| a * b)).abs() < tolerance);
        let squared = sum(|a, b| (a - b).powi(2));
        let lengths = [sum(|a, _| a * a), sum(|_, b| b * b)];
        assert!((f64::from(squared_distance(&a, &b)) - squared).abs() < tolerance);
        let measure = |form, query: &[f32], row: &[f32]| {
            let mut found = [0.0; 15];
            distances(form, query, |_| row, &mut found);
            assert_eq!(found, [found[0]; 15], "rows give the same bits alone and together");
            f64::from(found[0])
        };
        let bytes: Vec<u8> = (0..dim).map(|_| random.random()).collect();
        let whole: Vec<f32> = bytes.iter().map(|&byte| byte.into()).collect();
        let mut narrowed = vec![0; dim.next_multiple_of(BYTE_PADDING)];
        let mut found = [0.0];
        assert!(!narrow_to_bytes(&a, &mut narrowed) && narrow_to_bytes(&whole, &mut narrowed));
        for form in [Form::Squared, Form::Angular, Form::Dot, Form::Inverted] {
            distances(form, &a, |_| &narrowed[..], &mut found);
            assert_eq!(f64::from(found[0]), measure(form, &a, &whole));
        }
        let unit: Vec<f32> = a.iter().map(|value| value * unit_scale(dot(&a, &a))).collect();
        let cosine = sum(|a, b| a * b) / (lengths[0] * lengths[1]).sqrt();
        assert!((measure(Form::Angular, &unit, &b) - (2.0 - 2.0 * cosine)).abs() < 1e-5);
        assert_eq!(measure(Form::Angular, &unit, &a), 0.0);
        assert!((measure(Form::Squared, &a, &b) - squared).abs() < tolerance);
        assert!((measure(Form::Dot, &a, &b) + sum(|a, b| a * b)).abs() < tolerance);
        assert!((measure(Form::Inverted, &a, &b) * lengths[0] * lengths[1] / squared - 1.0).abs() < 1e-4);
    });
}

#[test]
fn scaled_rows_give_the_distances_of_their_values_or_none() {
    fn check<N: Number>(numbers: &[N], random: &mut Pcg64) {
        let outliers = [Outlier { position: numbers.len() as u16 / 2, value: 900.0 }];
        let row = Scaled { offset: -3.0, step: 0.02, outliers: &outliers, numbers };
        let mut values: Vec<f32> = numbers.iter().map(|&number| -3.0 + 0.02 * number.into()).collect();
        values[numbers.len() / 2] = 900.0;
        let near: Vec<f32> = values.iter().map(|value| value + 0.01).collect();
        for form in [Form::Squared, Form::Angular, Form::Dot, Form::Inverted] {
            for (query, is_near) in [(&floats(numbers.len(), random), false), (&near, true)] {
                let (mut found, mut expected) = ([0.0; 3], [0.0]);
                distances(form, query, |_| row, &mut found);
                distances(form, query, |_| &values[..], &mut expected);
                let is_right = (found[2] - expected[0]).abs() <= 1e-4 * expected[0].abs().max(0.1);
                assert!(is_right || is_near && found[2].is_nan(), "{} against {}", found[2], expected[0]);
            }
        }
    }
    on_every_level((2..70).chain([768]), |dim, random| {
        check(&(0..dim).map(|_| random.random::<u8>()).collect::<Vec<_>>(), random);
        check(&floats(dim, random).into_iter().map(half::f16::from_f32).collect::<Vec<_>>(), random);
    });
}

#[test]
fn rounding_loses_at_most_half_a_step() {
    on_every_level(1..100, |dim, random| {
        let values = floats(dim, random);
        let mut lost = values.clone();
        let mut bytes = vec![0; dim];
        let Rounding { step, sum } = round_to_bytes(&mut lost, 127.0, &mut bytes);
        assert_eq!(sum, bytes.iter().map(|&byte| i32::from(byte as i8)).sum::<i32>());
        assert_eq!(bytes.iter().map(|&byte| (byte as i8).abs()).max(), Some(127));
        for at in 0..dim {
            assert!((f32::from(bytes[at] as i8) * step + lost[at] - values[at]).abs() < 1e-6);
            assert!(lost[at].abs() <= 0.501 * step);
        }
    });
}

#[test]
fn magnitude_finds_what_is_not_finite() {
    on_every_level(1..70, |dim, random| {
        let mut values = floats(dim, random);
        assert_eq!(magnitude(&values), values.iter().fold(0.0, |most, value| value.abs().max(most)));
        values[dim / 2] = f32::NEG_INFINITY;
        assert_eq!(magnitude(&values), f32::INFINITY);
        values[dim - 1] = -f32::NAN;
        assert!(magnitude(&values).is_nan());
    });
}

#[test]
fn code_scores() {
    on_every_level(0..40, |count, random| {
        let width = 1 + count % 5;
        let mut query = lines(2 * width, random);
        let mut codes = lines(10 * width, random);
        // The largest products, on which a 16-bit sum would saturate.
        query[0] = Line([0x80; 64]);
        query[1] = Line([0x80; 64]);
        codes[0] = Line([0xff; 64]);
        let ids: Vec<u32> = (0..count).map(|_| random.random_range(0..10)).collect();
        let mut dots = Vec::new();
        let mut tails = Vec::new();
        score_codes(&query, &codes, &ids, &[], &mut dots, |dot, _| dot);
        score_codes(&query, &codes, &ids, &ids, &mut tails, |_, tail| (tail[2].to_bits() >> 24) as f32);
        assert_eq!((dots.len(), tails.len()), (count, count));
        for (at, &id) in ids.iter().enumerate() {
            let code = &codes[id as usize * width..][..width];
            let term = |at: usize| i32::from(nibble(code, at)) * i32::from(query[at / 64].0[at % 64] as i8);
            assert_eq!(dots[at], (0..128 * width).map(term).sum::<i32>() as f32);
            assert_eq!(tails[at], f32::from(code[width - 1].0[63]));
        }
    });
}

#[test]
fn nibbles_pack_and_unpack() {
    on_every_level(1..5, |width, random| {
        let values = floats(128 * width, random);
        let mut code = lines(width, random);
        let mut query = lines(2 * width, random);
        let mut decoded = values.clone();
        pack_nibbles(&values, 0.1, &mut code, &mut decoded);
        let sum = unpack_nibbles(&code, 8, &mut query);
        let query: &[i8] = bytemuck::cast_slice(&query);
        assert_eq!(sum, query.iter().map(|&value| i32::from(value)).sum::<i32>());
        for at in 0..128 * width {
            assert!((decoded[at] - (10.0 * values[at]).clamp(-7.5, 7.5)).abs() <= 0.501);
            assert_eq!(f32::from(nibble(&code, at)) - 7.5, decoded[at]);
            let in_tail = at / 128 + 1 == width && at % 64 >= 56;
            assert_eq!(f32::from(query[at]), if in_tail { 0.0 } else { 2.0 * decoded[at] });
        }
    });
}

#[test]
fn matrix_products() {
    on_every_level([1, 2, 3, 4, 7, 33, 100, 769], |dim, random| {
        let count = 1 + dim % 9;
        let mut panel = Panel::new(dim);
        let mut rows = ByteRows::new(dim, count);
        let mut rounded = |round: &mut dyn FnMut(&mut [f32])| {
            let values = floats(dim, random);
            let mut lost = values.clone();
            round(&mut lost);
            values.iter().zip(lost).map(|(value, lost)| f64::from(value - lost)).collect::<Vec<_>>()
        };
        let columns: Vec<_> = (0..PANEL).map(|column| rounded(&mut |values| panel.set(column, values))).collect();
        let vectors: Vec<_> = (0..count).map(|_| rounded(&mut |values| rows.push(values))).collect();
        let mut products = vec![0.0; count * PANEL];
        multiply(&rows, &panel, &mut products, PANEL);
        for (at, &product) in products.iter().enumerate() {
            let expected: f64 = vectors[at / PANEL].iter().zip(&columns[at % PANEL]).map(|(a, b)| a * b).sum();
            assert!((f64::from(product) - expected).abs() < 1e-4);
        }
    });
}

#[test]
fn pairs_above_a_bound() {
    on_every_level(0..6, |count, random| {
        let mut panel = || -> [f32; PANEL] { std::array::from_fn(|_| random.random_range(-9..9) as f32) };
        let columns = [panel(), panel(), panel()];
        let products = (0..count).map(|_| panel()).collect::<Vec<_>>();
        let rows: Vec<_> = (0..count).map(|_| panel()).map(|values| [values[0], values[1], values[2]]).collect();
        let mut hits = Vec::new();
        for_each_above(&products, &rows, &columns, |row, column| hits.push((row, column)));
        let passes = |&(r, c): &(usize, usize)| {
            rows[r][0] < products[r][c] + columns[0][c] + rows[r][1] * columns[1][c] + rows[r][2] * columns[2][c]
        };
        assert_eq!(hits, (0..count * PANEL).map(|at| (at / PANEL, at % PANEL)).filter(passes).collect::<Vec<_>>());
    });
}

#[test]
fn ceilings_have_k_rows_at_or_below_them_and_few_more() {
    on_every_level([1, 2, 10, 50], |k, random| {
        let mut panel = || -> [f32; PANEL] { std::array::from_fn(|_| random.random_range(-999..999) as f32) };
        let columns = [panel(), panel(), panel()];
        let products = (0..203).map(|_| panel()).collect::<Vec<_>>();
        let rows: Vec<_> = (0..203).map(|_| panel()).map(|values| [values[0], values[1], values[2]]).collect();
        for (c, ceiling) in ceilings(&products, &rows, 2.0, &columns, k).into_iter().enumerate() {
            let value =
                |r: usize| 2.0 * rows[r][0] - products[r][c] + rows[r][1] * columns[1][c] + rows[r][2] * columns[2][c];
            assert!((k..=3 * k + 2).contains(&(0..203).filter(|&r| value(r) <= ceiling).count()));
        }
    });
}

#[test]
fn ranking_all_pairs() {
    on_every_level([5, 6, 7, 64], |count, random| {
        let mut codes = lines(PANEL, random);
        // The largest products.
        codes[0] = Line([0xff; 64]);
        let mut panel: CodePanel = [Line::ZERO; _];
        codes.iter().enumerate().for_each(|(column, code)| set_code_column(code, column, &mut panel));
        let value = |row: usize, at: usize| i32::from(nibble(&codes[row..], at));
        let half = |row, start| std::array::from_fn(|at| (2 * value(row, start + at) - 15) as u8);
        let rows: Vec<CodeRow> = (0..count).map(|row| [half(row, 0), half(row, 64)]).collect();
        let terms = |row| RowTerms { bias: 7.0, step: 0.5, norm: 1e5, weight: 1.0 + row as f32 / 999.0 };
        let mut ranked = [[0; PANEL]; 5];
        rank_rows(
            &rows,
            &(0..count).map(terms).collect::<Vec<_>>(),
            &panel,
            &[[2.0; PANEL], [9.0; PANEL]],
            &mut ranked,
        );
        for column in 0..PANEL {
            let distance = |row: usize| {
                let dot: i32 = (0..56).chain(64..120).map(|at| value(column, at) * (2 * value(row, at) - 15)).sum();
                (1e5 + 16.0 - dot as f32) * terms(row).weight
            };
            let mut expected: Vec<f32> = (0..count).map(distance).collect();
            expected.sort_by(f32::total_cmp);
            for (rank, expected) in ranked.iter().zip(expected) {
                assert!((distance(rank[column] as usize) / expected - 1.0).abs() < 2e-4);
            }
        }
    });
}

#[test]
fn sorted_lists() {
    on_every_level([1, 2, 31, 32, 33, 64, 200], |limit, random| {
        let mut groups = vec![Group::EMPTY; limit.div_ceil(GROUP)];
        let mut len = 0;
        let mut expected = Vec::new();
        for count in [0, 1, 5, 17, 64, 130, 300] {
            let distances = floats(count, random);
            let entries: Vec<f64> = distances.iter().map(|&distance| f64::from(distance) / 3.0).collect();
            len = insert_below(&mut groups, len, limit, &distances, 0.5, |at| entries[at]).0;
            expected.extend((0..count).filter(|&at| distances[at] < 0.5).map(|at| entries[at]));
            expected.sort_by(f64::total_cmp);
            expected.truncate(limit);
            assert_eq!((0..len).map(|at| groups[at / GROUP][at % GROUP]).collect::<Vec<_>>(), expected);

            let (group, mask) = first_even(&groups, len, 0);
            let even = (0..len.min(GROUP * (group + 2))).filter(|&at| expected[at].to_bits() & 1 == 0);
            assert_eq!(ones(mask).map(|bit| GROUP * group + bit).collect::<Vec<_>>(), even.collect::<Vec<_>>());
        }
    });
}

#[test]
fn marking() {
    on_every_level(0..140, |count, random| {
        let mut words: Vec<u32> = (0..16).map(|_| random.random()).collect();
        let mut set: Vec<bool> = (0..512).map(|bit| words[bit / 32] >> (bit % 32) & 1 == 1).collect();
        let (ids, mut fresh): (Vec<u32>, _) = ((0..count).map(|_| random.random_range(0..2000)).collect(), Vec::new());
        mark(&mut words, &[(&ids[..count / 3], u32::MAX), (&[5; 16], 5), (&ids[count / 3..], u32::MAX)], &mut fresh);
        // Of ids that share a bit, any one may count as new.
        let mut expected: Vec<u32> = ids.iter().map(|id| id % 512).collect();
        expected.retain(|&bit| !std::mem::replace(&mut set[bit as usize], true));
        expected.sort_unstable();
        assert!(fresh.iter().all(|id| ids.contains(id)));
        fresh.iter_mut().for_each(|id| *id %= 512);
        fresh.sort_unstable();
        assert_eq!(fresh, expected);
        assert!((0..512).all(|bit| set[bit] == (words[bit / 32] >> (bit % 32) & 1 == 1)));
    });
}

#[test]
fn dropping() {
    on_every_level(0..140, |count, random| {
        let a = floats(count, random);
        let b = floats(count, random);
        let expected: Vec<u32> = (0..count as u32).filter(|&at| 2.0 * a[at as usize] >= b[at as usize]).collect();
        assert_eq!(count_less(&a, 2.0, &b), count - expected.len());
        let mut left = b.clone();
        let mut ids = (0..count as u32).collect::<Vec<_>>();
        let len = drop_less(&a, 2.0, &mut left, &mut ids);
        assert_eq!(ids[..len], expected);
        assert!(expected.iter().zip(left).all(|(&id, value)| b[id as usize] == value));
    });
}
