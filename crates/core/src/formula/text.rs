//! Writes a formula out as text that reads back as the same formula.

use super::{Expr, Node, Operator};
use crate::Event;

impl Expr {
    /// Its text, with nothing named but events. `None` if `name` has no name for one of those, or if
    /// it needs a device's instances or constants.
    pub fn written_out(&self, name: &impl Fn(&Event) -> Option<String>) -> Option<String> {
        let all =
            || self.0.node.operands().map(|it| it.written_out(name)).collect::<Option<Vec<_>>>();
        Some(match &self.0.node {
            Node::Number(number) => format!("{number:?}"),
            Node::Events(run) => name(&run.first).filter(|_| run.count == 1)?,
            Node::Constant(_) | Node::Reduce(..) => return None,
            Node::If(_) => format!("if({})", all()?.join(", ")),
            Node::Chain(_, rest) => match rest.first() {
                Some((Operator::Min, _)) => format!("min({})", all()?.join(", ")),
                Some((Operator::Max, _)) => format!("max({})", all()?.join(", ")),
                _ => {
                    let signs = [""].into_iter().chain(rest.iter().map(|(it, _)| it.sign()));
                    let terms = signs.zip(all()?).map(|(sign, term)| format!("{sign}{term}"));
                    format!("({})", terms.collect::<String>())
                }
            },
        })
    }
}

impl Operator {
    fn sign(self) -> &'static str {
        match self {
            Self::Add => " + ",
            Self::Subtract => " - ",
            Self::Multiply => " * ",
            Self::Divide => " / ",
            Self::Greater => " > ",
            Self::Min | Self::Max => ", ",
        }
    }
}
