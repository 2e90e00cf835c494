//! Keeping the spanning tree woven into layer 0 as nodes come and go.

use super::links::Graph;

/// How many ancestors are followed before a would-be parent is passed over. It bounds the work of a removal.
const ANCESTORS: usize = 256;

impl Graph {
    /// Marks a node as removed, and finds its children other parents.
    pub fn mark_removed(&mut self, node: u32) {
        self.removed.insert(node);
        self.outliers.retain(|&outlier| outlier != node);
        let mut above = self.tree.parent(node);
        self.tree.set_parent(node, None);
        if self.root == Some(node) {
            self.root = None;
        }
        for orphan in self.children_of(node).collect::<Vec<_>>() {
            let parent = above.map(|above| {
                let mut near = self.links(orphan, 0).iter().chain(self.links(node, 0)).copied();
                near.find(|&near| self.has_room(near) && self.is_rooted(near)).unwrap_or_else(|| self.room_below(above))
            });
            self.tree.set_parent(orphan, parent);
            match parent {
                Some(parent) => {
                    self.force_link(orphan, parent);
                    self.force_link(parent, orphan);
                }
                None => (self.root, above) = (Some(orphan), Some(orphan)),
            }
        }
    }

    fn force_link(&mut self, from: u32, to: u32) {
        if !self.row(from, 0).contains(&to) {
            let mut links = self.links(from, 0).to_vec();
            add_tree_link(&mut links, to, self.capacity(0), |other| self.tree.joins(from, other));
            self.set_links(from, 0, &links);
        }
    }

    fn children_of(&self, node: u32) -> impl Iterator<Item = u32> {
        self.links(node, 0).iter().copied().filter(move |&link| self.tree.parent(link) == Some(node))
    }

    fn has_room(&self, node: u32) -> bool {
        self.tree.children(node) < self.m()
    }

    /// Whether the node's ancestors soon lead to the root; those of a removed node or of an orphan's subtree do not.
    fn is_rooted(&self, node: u32) -> bool {
        let ancestors = std::iter::successors(Some(node), |&node| self.tree.parent(node));
        ancestors.take(ANCESTORS).last() == self.root
    }

    /// The node itself if it has room for a child, or else a descendant that has.
    pub fn room_below(&self, mut node: u32) -> u32 {
        while !self.has_room(node)
            && let Some(child) = self.children_of(node).min_by_key(|&child| self.tree.children(child))
        {
            node = child;
        }
        node
    }
}

/// Adds `link` to a row of layer 0. In a full row it replaces the last link that is not the tree's.
pub fn add_tree_link(links: &mut Vec<u32>, link: u32, capacity: usize, is_tree_link: impl Fn(u32) -> bool) {
    if links.len() < capacity {
        links.push(link);
    } else if let Some(spare) = links.iter_mut().rfind(|other| !is_tree_link(**other)) {
        *spare = link;
    }
}
