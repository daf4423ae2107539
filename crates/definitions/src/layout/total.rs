//! What a layout says that a field must equal.

use recordmill_core::did_you_mean;
use recordmill_settings as settings;
use recordmill_settings::InvalidSettings;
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

pub struct TotalSource {
    pub node: usize,
    pub field: usize,
    /// A field of the line that must fit.
    pub condition: Option<(usize, Regex)>,
}

pub struct TotalFeed {
    pub total: usize,
    pub source: usize,
}

pub struct Total {
    pub node: usize,
    pub field: usize,
    pub formula: Formula,
    pub sources: Vec<TotalSource>,
    /// Whether it counts every line, and so continuation rows too.
    pub counts_all: bool,
}

/// What a line of one node does to the totals, worked out once so that no line searches them.
#[derive(Default)]
pub struct TotalRoles {
    /// The totals that start anew with it.
    pub opens: Vec<usize>,
    /// The totals that take it in, each with the place of its source.
    pub feeds: Vec<TotalFeed>,
    /// The totals that stand in it.
    pub holds: Vec<usize>,
    /// The totals that start anew after it, since it is a trailer at the top.
    pub ends: Vec<usize>,
    /// The required trailers at the top that must come after it.
    pub awaits: Vec<usize>,
}

impl TotalRoles {
    pub fn of(layout: &Layout, node: usize) -> Self {
        let own = &layout.nodes[node];
        let base = layout.base(node);
        let mut total_roles = Self::default();
        for (index, total) in layout.totals.iter().enumerate() {
            let trailer = &layout.nodes[total.node];
            if trailer.parent == Some(base) {
                total_roles.opens.push(index);
            }
            let is_covered =
                trailer.parent.is_none_or(|parent| layout.lineage(base).any(|one| one == parent));
            for (place, source) in total.sources.iter().enumerate() {
                if source.node == node && (is_covered || !total.closes(total.node)) {
                    total_roles.feeds.push(TotalFeed { total: index, source: place });
                }
            }
            if total.node == node {
                total_roles.holds.push(index);
            }
            let is_alike =
                trailer.parent.is_none() && own.parent.is_none() && trailer.tag == own.tag;
            if is_alike && layout.has_totals(base) {
                total_roles.ends.push(index);
            }
        }
        total_roles.awaits =
            layout.children(None).filter(|&top| must_follow(layout, top, base)).collect();
        total_roles
    }
}

/// Whether `trailer`, a node at the top, is required and has yet to check a line of `node`.
fn must_follow(layout: &Layout, trailer: usize, node: usize) -> bool {
    let own = &layout.nodes[trailer];
    let top = layout.lineage(node).last().unwrap_or(node);
    let is_required = !own.alternatives.is_empty() || own.min > 0 && layout.has_totals(trailer);
    if !is_required || layout.nodes[top].tag == own.tag {
        return false;
    }
    let is_source = |total: &Total| total.sources.iter().any(|source| source.node == node);
    let sums = || layout.totals.iter().filter(|total| total.closes(total.node));
    let comes_before = top < trailer && !layout.is_trailer(top);
    let is_header = layout.roots.first() == Some(&node) && !sums().any(is_source);
    let mut its_sums = sums().filter(|total| layout.nodes[total.node].tag == own.tag);
    is_header && comes_before
        || its_sums.any(|total| is_source(total) && (comes_before || !total.counts_all))
}

impl Total {
    pub fn all(layout: &Layout, written: &[settings::Node]) -> Result<Vec<Self>, InvalidSettings> {
        let mut totals = Vec::new();
        for (node, of_node) in written.iter().enumerate() {
            for (field, of_field) in of_node.fields.iter().enumerate() {
                totals.extend(Self::new(layout, node, field, of_field.get_ref()).map_err(
                    |why| {
                        InvalidSettings::at(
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
            let nodes = match formula {
                Formula::CheckDigit(_) => vec![node],
                _ => nodes_named(layout, of)?,
            };
            for node in nodes {
                let condition = written.condition.as_ref().map(|condition| {
                    let regex = Regex::new(&condition.regex).map_err(|error| error.to_string())?;
                    Ok::<_, String>((field_named(layout, node, &condition.field)?, regex))
                });
                let field = field.map_or(Ok(0), |field| field_named(layout, node, field))?;
                sources.push(TotalSource { node, field, condition: condition.transpose()? });
            }
        }
        let counts_all = written.count.iter().any(|name| name == "*");
        Ok(Some(Self { node, field, formula, sources, counts_all }))
    }
}

/// What makes the weighted digits a multiple of ten.
pub fn check_digit(digits: &[u8], weights: &[u8]) -> u8 {
    let mut sum = 0;
    for (digit, &weight) in digits.iter().zip(weights.iter().cycle()) {
        sum += u64::from(digit & 15) * u64::from(weight);
    }
    ((10 - sum % 10) % 10) as u8
}

/// The nodes of this name or tag, with their variants.
pub fn nodes_named(layout: &Layout, name: &str) -> Result<Vec<usize>, String> {
    let fits = |&node: &usize| {
        let own = &layout.nodes[node];
        ["*", &own.name, &own.tag, &layout.nodes[layout.base(node)].name].contains(&name)
    };
    Some((0..layout.nodes.len()).filter(fits).collect())
        .filter(|found: &Vec<_>| !found.is_empty())
        .ok_or_else(|| {
            let nearest = did_you_mean(name, layout.nodes.iter().map(|node| node.name.as_str()));
            format!("no node is named `{name}`{nearest}")
        })
}

pub fn field_named(layout: &Layout, node: usize, name: &str) -> Result<usize, String> {
    let names = || layout.nodes[node].fields.iter().map(|field| field.name.as_str());
    names().position(|known| known == name).ok_or_else(|| {
        format!(
            "`{}` has no field `{name}`{}",
            layout.nodes[node].name,
            did_you_mean(name, names())
        )
    })
}
