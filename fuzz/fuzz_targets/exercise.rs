use nearhop::{Condition, Effort, Filter, Index, Search};

/// Errors are fine; panics, hangs and huge allocations are not.
pub fn exercise(index: &Index) {
    let keys = index.keys();
    let vector = vec![1.0; index.dim()];
    let search = |effort| index.search_with(&vector, 3, &Search { effort, ..Search::default() });
    let _ = (index.check(), index.stats(), search(Effort::Target), search(Effort::Exact), search(Effort::Ef(8)));
    for name in index.stats().attributes.keys().take(4) {
        let tests =
            [Condition::exists(name), Condition::gt(name, 0), Condition::eq(name, "a"), Condition::contains(name, "a")];
        for condition in &tests {
            let options = Search { filter: Some(Filter::Where(condition)), group_by: Some(name), ..Search::default() };
            let _ = (index.count_where(Filter::Where(condition)), index.search_with(&vector, 3, &options));
        }
    }
    let _ = index.attributes(&keys, None);
    let _ = index.add_with(&vector, nearhop::Add { keys: keys.get(..1), ..Default::default() });
    let _ = (index.remove(&keys[keys.len().saturating_sub(4)..]), index.to_bytes(), search(Effort::Ef(8)));
}
