//! Finding near neighbours for many codes at once, by matrix products within overlapping groups, as PiPNN does.
//!
//! Each code joins the groups of its nearest few leaders, and each group is divided likewise into leaves. Within a
//! leaf, each code and its nearest few are listed for each other.

use super::codec::Query;
use super::table::Codes;
use crate::base::{Buckets, Result, Workers, require_memory};
use crate::memory::Line;
use crate::simd::{self, CodePanel, CodeRow, MOST_RANKED_ROWS, PANEL, RowTerms};

/// The codes that a thread gives their leaders at a time, and the most in a group that it then takes on.
const TASK_CODES: usize = 2048;
const MOST_GROUP_CODES: usize = 1 << 15;
/// What a code takes in each of its groups, beside its list.
const PLACE_BYTES: usize = 16;

/// How hard to look. More of anything finds nearer neighbours, and takes longer.
#[derive(Clone, Copy)]
pub struct Fanout {
    /// The groups that each code joins, and the leaves within each.
    pub groups: usize,
    pub leaves: usize,
    /// About how many codes a leaf has, and how many of them each names.
    pub leaf_codes: usize,
    pub neighbours: usize,
}

/// For each code, others that are near it.
pub struct NearLists {
    groups: Vec<Group>,
    /// For each code, and each of its groups: which that is, and its place there.
    places: Vec<[u16; 2]>,
    fanout: usize,
}

/// Some codes, and for each a list of the places of others.
struct Group {
    members: Vec<u32>,
    lists: Buckets<u16>,
}

impl NearLists {
    /// Some may come more than once.
    pub fn of(&self, code: usize) -> Vec<u32> {
        let lists = self.places[code * self.fanout..][..self.fanout].iter().map(|&[group, place]| {
            let Group { members, lists } = &self.groups[usize::from(group)];
            (members, lists.get(usize::from(place)))
        });
        let mut near = Vec::with_capacity(lists.clone().map(|(_, list)| list.len()).sum());
        lists.for_each(|(members, list)| near.extend(list.iter().map(|&place| members[usize::from(place)])));
        near
    }
}

impl Codes {
    /// For codes of one line: many times more than a leaf holds, and at most a few million.
    pub fn near_lists(&self, fanout: Fanout, workers: &Workers) -> Result<NearLists> {
        let all: Vec<u32> = (0..self.rows.len() as u32).collect();
        let listed = 2 * fanout.leaves * fanout.neighbours;
        require_memory(all.len() * fanout.groups * (PLACE_BYTES + listed * size_of::<u16>()))?;
        let leaders = self.leaders(&all, fanout.groups, fanout.leaf_codes);
        let chosen = workers.try_map(all.chunks(TASK_CODES), |codes| self.nearest(&leaders, codes, fanout.groups))?;

        let mut groups = vec![Vec::new(); leaders.terms.len()];
        let mut open: Vec<usize> = (0..groups.len()).collect();
        let mut places = Vec::with_capacity(all.len() * fanout.groups);
        for (code, leaders) in (0..).zip(chosen.iter().flat_map(|chosen| chosen.chunks(fanout.groups))) {
            for &leader in leaders {
                let group = &mut open[leader as usize];
                if groups[*group].len() == MOST_GROUP_CODES {
                    *group = groups.len();
                    groups.push(Vec::new());
                }
                places.push([*group as u16, groups[*group].len() as u16]);
                groups[*group].push(code);
            }
        }
        drop(chosen);
        let groups = workers.try_map(groups.into_iter(), |members| self.find_lists(members, fanout))?;
        Ok(NearLists { groups, places, fanout: fanout.groups })
    }

    fn find_lists(&self, mut members: Vec<u32>, fanout: Fanout) -> Group {
        let mut pairs = Vec::with_capacity(2 * members.len() * fanout.leaves * fanout.neighbours);
        let mut parts = vec![((0..members.len() as u16).collect::<Vec<_>>(), fanout.leaves)];
        while let Some((places, copies)) = parts.pop() {
            let codes: Vec<u32> = places.iter().map(|&place| members[place as usize]).collect();
            if codes.len() > MOST_RANKED_ROWS {
                parts.extend(self.divide(&codes, &places, copies, fanout.leaf_codes).into_iter().map(|part| (part, 1)));
                continue;
            }
            // Each code finds itself too.
            let ranks = codes.len().min(fanout.neighbours + 1);
            for (at, nearest) in self.nearest(&self.unpack(&codes), &codes, ranks).chunks(ranks.max(1)).enumerate() {
                for other in nearest.iter().map(|&other| other as usize).filter(|&other| other != at) {
                    pairs.extend([[places[at], places[other]], [places[other], places[at]]]);
                }
            }
        }
        members.shrink_to_fit();
        Group::new(members, &pairs)
    }

    /// Puts the `places` of `codes` in smaller parts, each in so many.
    fn divide(&self, codes: &[u32], places: &[u16], copies: usize, leaf_codes: usize) -> Vec<Vec<u16>> {
        let leaders = self.leaders(codes, copies, leaf_codes);
        let mut parts = vec![Vec::new(); leaders.terms.len()];
        for (&place, leaders) in places.iter().zip(self.nearest(&leaders, codes, copies).chunks(copies)) {
            leaders.iter().for_each(|&leader| parts[leader as usize].push(place));
        }
        // Codes that are all alike would never part.
        let most = places.len() * 3 / 4;
        parts.iter().flat_map(|part| part.chunks(most)).map(<[u16]>::to_vec).collect()
    }

    /// Evenly spaced among `codes`, each of which is to join so many.
    fn leaders(&self, codes: &[u32], joined: usize, leaf_codes: usize) -> Unpacked {
        let count = (codes.len() * joined / leaf_codes).clamp(2 * joined, MOST_RANKED_ROWS);
        self.unpack(&(0..count).map(|at| codes[at * codes.len() / count]).collect::<Vec<_>>())
    }

    fn unpack(&self, codes: &[u32]) -> Unpacked {
        self.fetcher().fetch_all(codes);
        let mut query = Query::default();
        let unpack = |&code: &u32| {
            self.point_at(&mut query, code);
            let Query { bias, step, norm, weight, .. } = query;
            let values: CodeRow = [0, 1].map(|half| std::array::from_fn(|at| query.values[half].0[at]));
            (values, RowTerms { bias, step: 2.0 * step, norm, weight })
        };
        let (values, terms) = codes.iter().map(unpack).unzip();
        Unpacked { values, terms }
    }

    /// For each of `codes`, the positions of the nearest `k` of `others`.
    fn nearest(&self, others: &Unpacked, codes: &[u32], k: usize) -> Vec<u16> {
        let mut panel: CodePanel = [Line::ZERO; _];
        let mut ranked = vec![[0; PANEL]; k];
        let mut nearest = Vec::with_capacity(k * codes.len());
        for codes in codes.chunks(PANEL) {
            self.fetcher().fetch_all(codes);
            let mut columns = [[0.0; PANEL]; 2];
            for (column, code) in codes.iter().map(|&code| self.rows.row(code)).enumerate() {
                simd::set_code_column(&code[0], column, &mut panel);
                [_, columns[1][column], columns[0][column]] = simd::tail(code);
            }
            simd::rank_rows(&others.values, &others.terms, &panel, &columns, &mut ranked);
            (0..codes.len()).for_each(|column| nearest.extend(ranked.iter().map(|rank| rank[column] as u16)));
        }
        nearest
    }
}

/// Codes as the rows of a product.
struct Unpacked {
    values: Vec<CodeRow>,
    terms: Vec<RowTerms>,
}

impl Group {
    /// From pairs of a member's place and a place for its list, many of them repeated.
    fn new(members: Vec<u32>, pairs: &[[u16; 2]]) -> Self {
        let lists = Buckets::new(members.len(), pairs.iter().map(|&[place, other]| (usize::from(place), other)));
        let mut last_listed_by = vec![usize::MAX; members.len()];
        let is_new = |place, other| std::mem::replace(&mut last_listed_by[usize::from(other)], place) != place;
        Self { members, lists: lists.filtered(is_new) }
    }
}
