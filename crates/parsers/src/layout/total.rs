//! What a layout says that a field must equal.

use recordmill_core::did_you_mean;
use recordmill_core::settings::{self, Invalid};
use regex::bytes::Regex;

use super::Layout;

pub enum Formula {
    /// The number of lines, divided by this and rounded up.
    Count(u64),
    Sum,
    /// The sum's last digits, as many as the field is wide.
    Hash,
    /// The text of the latest source.
    SameAs,
    /// What makes the weighted digits of a field in the same line a multiple of ten.
    CheckDigit(Vec<u8>),
}

pub struct Source {
    pub node: usize,
    pub field: usize,
    /// A field of the line that must fit.
    pub condition: Option<(usize, Regex)>,
}

pub struct Total {
    pub node: usize,
    pub field: usize,
    pub formula: Formula,
    pub sources: Vec<Source>,
}

impl Total {
    pub fn all(layout: &Layout, written: &[settings::Node]) -> Result<Vec<Self>, Invalid> {
        let mut totals = Vec::new();
        for (node, of_node) in written.iter().enumerate() {
            for (field, of_field) in of_node.fields.iter().enumerate() {
                totals.extend(Self::new(layout, node, field, of_field.get_ref()).map_err(
                    |why| {
                        Invalid::at(
                            of_field.span(),
                            format!("field `{}`: {why}", of_field.get_ref().name),
                        )
                    },
                )?);
            }
        }
        Ok(totals)
    }

    /// Whether it stands in `node` and sums up other lines, unlike a line's own number.
    pub fn closes(&self, node: usize) -> bool {
        let sums = matches!(self.formula, Formula::Count(_) | Formula::Sum | Formula::Hash);
        self.node == node && sums
    }

    fn new(
        layout: &Layout,
        node: usize,
        field: usize,
        written: &settings::Field,
    ) -> Result<Option<Self>, String> {
        let own = |name: &str| vec![format!("{}.{name}", layout.nodes[node].name)];
        let check_digit = written.check_digit.as_ref();
        let mut stated = [
            (Formula::Count(written.per.map_or(1, |per| per.get().into())), written.count.to_vec()),
            (Formula::Sum, written.sum.to_vec()),
            (Formula::Hash, written.hash.to_vec()),
            (Formula::SameAs, written.same_as.iter().cloned().collect()),
            (
                Formula::CheckDigit(
                    check_digit.map(|check| check.weights.clone()).unwrap_or_default(),
                ),
                check_digit.map(|check| own(&check.of)).unwrap_or_default(),
            ),
        ]
        .into_iter()
        .filter(|(_, names)| !names.is_empty());
        let Some((formula, names)) = stated.next() else {
            let is_alone = written.per.is_some() || written.condition.is_some();
            return if is_alone { Err("`per` and `where` need a total".into()) } else { Ok(None) };
        };
        if stated.next().is_some() {
            return Err("it can have only one of count, sum, hash, same_as and check_digit".into());
        }

        let mut sources = Vec::new();
        for name in &names {
            let (of, field) = match formula {
                Formula::Count(_) => (name.as_str(), None),
                _ => {
                    let parts = name.rsplit_once('.');
                    parts
                        .map(|(of, field)| (of, Some(field)))
                        .ok_or("name its source as node.field")?
                }
            };
            for node in nodes_named(layout, of)? {
                let condition = written.condition.as_ref().map(|condition| {
                    let regex = Regex::new(&condition.regex).map_err(|error| error.to_string())?;
                    Ok::<_, String>((field_named(layout, node, &condition.field)?, regex))
                });
                let field = field.map_or(Ok(0), |field| field_named(layout, node, field))?;
                sources.push(Source { node, field, condition: condition.transpose()? });
            }
        }
        Ok(Some(Self { node, field, formula, sources }))
    }
}

fn nodes_named(layout: &Layout, name: &str) -> Result<Vec<usize>, String> {
    let fits =
        |&node: &usize| ["*", &layout.nodes[node].name, &layout.nodes[node].tag].contains(&name);
    Some((0..layout.nodes.len()).filter(fits).collect())
        .filter(|found: &Vec<_>| !found.is_empty())
        .ok_or_else(|| {
            let nearest = did_you_mean(name, layout.nodes.iter().map(|node| node.name.as_str()));
            format!("no node is named `{name}`{nearest}")
        })
}

fn field_named(layout: &Layout, node: usize, name: &str) -> Result<usize, String> {
    let names = || layout.nodes[node].fields.iter().map(|field| field.name.as_str());
    names().position(|known| known == name).ok_or_else(|| {
        format!(
            "`{}` has no field `{name}`{}",
            layout.nodes[node].name,
            did_you_mean(name, names())
        )
    })
}
