//! Orders things that depend on each other, without recursion.

/// The items of a cycle, each of which needs the next.
pub(crate) type Cycle = Vec<usize>;

/// An order of `0..needs.len()` in which each item follows those it needs, or the items of one cycle.
pub(crate) fn dependency_order(needs: &[Vec<usize>]) -> Result<Vec<usize>, Cycle> {
    let mut entered = vec![false; needs.len()];
    let mut done = entered.clone();
    let mut order = Vec::with_capacity(needs.len());
    for root in 0..needs.len() {
        if std::mem::replace(&mut entered[root], true) {
            continue;
        }
        let mut trail = vec![(root, needs[root].iter())];
        while let Some((item, remaining)) = trail.last_mut() {
            match remaining.find(|&&next| !done[next]) {
                Some(&next) if entered[next] => {
                    return Err(trail.iter().map(|(item, _)| *item).skip_while(|&item| item != next).collect());
                }
                Some(&next) => {
                    entered[next] = true;
                    trail.push((next, needs[next].iter()));
                }
                None => {
                    done[*item] = true;
                    order.push(*item);
                    trail.pop();
                }
            }
        }
    }
    Ok(order)
}
