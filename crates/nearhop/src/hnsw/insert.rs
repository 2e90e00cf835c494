//! Insertion (algorithm 1 of the paper), for a round of nodes at a time.
//!
//! It only reads the graph, so it runs on all threads and beside searches, and no result depends on timing.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use rand::{Rng, RngExt};

use super::beam::{Beam, Width};
use super::interleave::{Next, Walker, interleave};
use super::linker::Linker;
use super::parents::Parents;
use super::patience::Patience;
use super::select::Selector;
use super::space::Space;
use super::walk::{OwnNode, Walk, WalkPlan};
use crate::base::{Result, Workers};
use crate::graph::{Insertion, NewNode};

/// The nodes that a thread inserts at a time.
const TASK_NODES: RangeInclusive<usize> = 4..=32;
/// The beam of a walk that starts from known candidates, for each link that is chosen among it.
const BRIEF_PLACES_PER_LINK: f32 = 3.5;

/// The nodes of a round, whose vectors the space already has.
#[derive(Clone, Copy)]
pub struct NewNodes<'a> {
    pub nodes: &'a [u32],
    /// They come in runs of these lengths. On layer 0, a node is not compared with those of other runs.
    pub runs: &'a [usize],
    /// Gives what is known of the node at some place in the round.
    pub near: Option<&'a (dyn Fn(usize) -> Near + Sync)>,
}

/// Nodes that are already known to be near a new one.
#[derive(Default)]
pub struct Near {
    /// In the graph, perhaps with repeats. A short walk starts from them.
    pub linked: Vec<u32>,
    /// Earlier in the round, each once.
    pub earlier: Vec<u32>,
}

impl<S: Space> Linker<'_, S> {
    /// Works out the links to and from `new` nodes, which have a probe each.
    pub fn insert(
        &self,
        workers: &Workers,
        new: NewNodes,
        mut probes: Vec<S::Probe>,
        random: &mut impl Rng,
    ) -> Result<Insertion> {
        let levels: Vec<usize> = new.nodes.iter().map(|_| self.draw_level(random)).collect();
        let (mut nodes, parents) = self.choose_links(workers, new, &levels, &mut probes)?;
        if self.heuristics.spanning_tree {
            self.choose_parents(&mut nodes, &parents);
        }
        let relinks = self.link_back(workers, &nodes);
        Ok(Insertion { nodes, relinks })
    }

    /// The paper's ⌊-ln(u) · mL⌋ with mL = 1 / ln M: each further layer has a chance of 1 in M.
    fn draw_level(&self, random: &mut impl Rng) -> usize {
        (0..self.heuristics.most_level).take_while(|_| random.random_ratio(1, self.graph.m() as u32)).count()
    }

    /// Returns each node with its links, and the parents that it may have.
    fn choose_links(
        &self,
        workers: &Workers,
        NewNodes { nodes, runs, near }: NewNodes,
        levels: &[usize],
        mut probes: &mut [S::Probe],
    ) -> Result<(Vec<NewNode>, Vec<Parents>)> {
        let present = |node| !self.graph.removed.contains(node);
        let patience = self.heuristics.stops_early.then(|| Patience::new(self.ef, self.graph.m()));
        let beam = patience.map_or(self.ef, |_| Patience::beam(self.ef, self.graph.m()));
        let plan = WalkPlan {
            admit: (!self.graph.removed.is_empty()).then_some(&present as _),
            patience,
            ..WalkPlan::new(self.graph, self.heuristics, Width::fixed(beam))
        };
        let size = workers.task_size(nodes.len(), TASK_NODES);
        let mut tasks = Vec::new();
        let mut run_start = 0;
        for &run in runs {
            let parts = probes.split_off_mut(..run).unwrap_or_default().chunks_mut(size);
            tasks.extend(parts.zip((run_start..).step_by(size)).map(|(probes, start)| Task {
                run_start,
                start,
                probes,
            }));
            run_start += run;
        }
        let parts = workers.try_map(tasks.into_iter(), |task| {
            let places = task.start..task.start + task.probes.len();
            let near: Vec<Near> = places.map(|at| near.map_or_default(|near| near(at))).collect();
            let mut inserter = Inserter::new(self, plan, nodes, levels, task, &near);
            interleave(&mut inserter, near.len());
            inserter.jobs.into_iter().map(|job| (job.new, job.parents)).collect::<Vec<_>>()
        })?;
        let mut all = (Vec::with_capacity(nodes.len()), Vec::with_capacity(nodes.len()));
        all.extend(parts.into_iter().flatten());
        Ok(all)
    }
}

/// Some nodes of one run, by their places in the round.
struct Task<'a, Probe> {
    run_start: usize,
    start: usize,
    probes: &'a mut [Probe],
}

/// Chooses the links of some of a round's nodes, on one thread.
struct Inserter<'a, S: Space> {
    space: &'a S,
    /// Of the whole round.
    nodes: &'a [u32],
    levels: &'a [usize],
    run_start: usize,
    full_plan: WalkPlan<'a>,
    jobs: Vec<Job<'a, S>>,
    selector: Selector<'a, S>,
    /// The paper's W, with the round's earlier nodes among them.
    candidates: Beam,
}

struct Job<'a, S: Space> {
    /// Its place in the round.
    at: usize,
    probe: S::Probe,
    plan: WalkPlan<'a>,
    /// What is known to be near it on layer 0.
    near: Option<&'a Near>,
    new: NewNode,
    parents: Parents,
}

impl<S: Space> Walker for Inserter<'_, S> {
    /// Descends greedily to the node's level.
    fn start(&mut self, job: usize, walk: &mut Walk) {
        let Job { plan, probe, near, .. } = &mut self.jobs[job];
        if let Some(near) = near.filter(|_| plan.level == 0) {
            *plan = brief_walk(*plan, &near.linked);
        }
        walk.start(plan, self.space, probe);
    }

    /// From there down, searches each layer with the full beam.
    #[inline]
    fn step(&mut self, job: usize, walk: &mut Walk) -> bool {
        let Job { plan, probe, .. } = &mut self.jobs[job];
        walk.step(plan, self.space, probe)
    }

    /// Selects the node's links on that layer.
    fn end_layer(&mut self, job: usize, walk: &mut Walk) -> Next {
        self.candidates.copy_from(&walk.beam);
        let has_links = walk.layer <= self.jobs[job].plan.level;
        if has_links {
            self.offer_earlier_nodes(job, walk.layer);
        }
        if self.turns_to_exact_distances(job) {
            walk.restart_layer(&self.jobs[job].plan);
            return Next::Step;
        }
        if has_links {
            self.select_links(job, walk.layer);
        }
        if walk.layer == 1 && self.jobs[job].near.is_some() {
            self.jobs[job].plan.level = 0;
            self.start(job, walk);
            return Next::Step;
        }
        if walk.layer > 0 {
            walk.enter(&self.jobs[job].plan, walk.layer - 1);
            return Next::Step;
        }
        let Job { parents, new, plan, .. } = &mut self.jobs[job];
        *parents = Parents::among(&self.candidates, &new.links[0], plan.graph);
        self.link_new_layers(job);
        Next::Done
    }
}

impl<'a, S: Space> Inserter<'a, S> {
    fn new(
        linker: &'a Linker<S>,
        plan: WalkPlan<'a>,
        nodes: &'a [u32],
        levels: &'a [usize],
        task: Task<S::Probe>,
        near: &'a [Near],
    ) -> Self {
        let job = |((at, probe), near): ((usize, _), &'a Near)| {
            let links = vec![Vec::new(); levels[at] + 1];
            let new = NewNode { node: nodes[at], links, parent: None, dense: false, outlier: false };
            let near = Some(near).filter(|near| !near.linked.is_empty());
            Job { at, probe, plan: WalkPlan { level: levels[at], ..plan }, near, new, parents: Parents::default() }
        };
        let jobs = (task.start..).zip(task.probes.iter_mut().map(std::mem::take)).zip(near).map(job).collect();
        Self {
            space: &linker.space,
            nodes,
            levels,
            run_start: task.run_start,
            full_plan: plan,
            jobs,
            selector: linker.selector(),
            candidates: Beam::default(),
        }
    }

    /// No link leads to the round's earlier nodes yet, so they are offered directly.
    fn offer_earlier_nodes(&mut self, job: usize, layer: usize) {
        let Job { at, probe, plan, near, .. } = &mut self.jobs[job];
        let earlier = match layer {
            0 => Cow::Borrowed(near.map_or(&self.nodes[self.run_start..*at], |near| &near.earlier)),
            _ => (0..*at).filter(|&other| self.levels[other] >= layer).map(|other| self.nodes[other]).collect(),
        };
        self.space.offer_all(probe, &earlier, plan.admit, &mut self.candidates);
    }

    /// It does if estimates cannot tell the candidates apart.
    fn turns_to_exact_distances(&mut self, job: usize) -> bool {
        let Job { probe, plan, near, new, .. } = &mut self.jobs[job];
        let turns = self.space.make_exact_if_coarse(probe, &self.candidates, plan.graph.m());
        if turns {
            new.dense = true;
            new.outlier = self.space.is_outlier(probe);
            // Whatever was known of its neighbours came from the same estimates.
            *plan = WalkPlan { level: plan.level, from_outliers: new.outlier, ..self.full_plan };
            *near = None;
        }
        turns
    }

    fn select_links(&mut self, job: usize, layer: usize) {
        let Job { plan, new, .. } = &mut self.jobs[job];
        new.links[layer] = self.selector.select(self.candidates.nearest(), plan.graph.m(), new.dense);
    }

    /// Above the graph's top layer, there is only the round to link to.
    fn link_new_layers(&mut self, job: usize) {
        let plan = self.jobs[job].plan;
        for layer in plan.graph.upper.len() + 1..=self.levels[self.jobs[job].at] {
            self.candidates.reset(self.full_plan.width);
            self.offer_earlier_nodes(job, layer);
            self.select_links(job, layer);
        }
    }
}

/// A search of layer 0 that `starts` from most of the nodes that it is after.
fn brief_walk<'a>(plan: WalkPlan<'a>, starts: &'a [u32]) -> WalkPlan<'a> {
    let m = plan.graph.m();
    let width = Width::fixed(plan.width.most.min((BRIEF_PLACES_PER_LINK * m as f32) as usize));
    WalkPlan { own: OwnNode::Start(starts), patience: Some(Patience::brief(m)), width, ..plan }
}
