//! A schema's `structure`: a segment a line, with those of its loop indented under it.

const MOST_DEPTH: usize = 64;

#[derive(Clone, Default)]
pub struct Line {
    /// The tag, and after a dot which variant of it.
    pub key: String,
    pub loop_name: String,
    pub required: bool,
    pub unused: bool,
    pub max: u32,
    pub children: Vec<Line>,
}

impl Line {
    pub fn tag(&self) -> &str {
        self.key.split('.').next().unwrap_or_default()
    }

    pub fn parse(text: &str) -> Result<Vec<Self>, String> {
        let (mut top, mut indents) = (Vec::<Self>::new(), Vec::new());
        for text in text
            .lines()
            .map(|line| line.split('#').next().unwrap_or_default().trim_end())
            .filter(|line| !line.is_empty())
        {
            let (indent, (key, words)) = (
                text.len() - text.trim_start().len(),
                text.trim_start().split_once([' ', '\t']).unwrap_or((text.trim_start(), "")),
            );
            let mut line = Self { key: key.into(), max: 1, ..Self::default() };
            if !(2..=3).contains(&line.tag().len())
                || !line
                    .tag()
                    .bytes()
                    .all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit())
            {
                return Err(format!("structure: `{}` does not begin with a tag", text.trim()));
            }
            line.apply(words)?;
            indents.retain(|&open| open < indent);
            if indents.len() >= MOST_DEPTH {
                return Err("structure: its loops are nested too deeply".into());
            }
            let mut siblings = &mut top;
            for _ in &indents {
                let last = siblings.len() - 1;
                siblings = &mut siblings[last].children;
            }
            siblings.push(line);
            indents.push(indent);
        }
        Ok(top)
    }

    pub fn change(lines: &mut Vec<Self>, path: &str, words: &str) -> Result<(), String> {
        let (siblings, at) = Self::find(lines, path)
            .ok_or_else(|| format!("change: the structure has no `{path}`"))?;
        siblings[at].apply(words)
    }

    pub fn add(lines: &mut Vec<Self>, after: &str, text: &str) -> Result<(), String> {
        let (path, is_inside) = after.strip_suffix('/').map_or((after, false), |path| (path, true));
        let (siblings, at) =
            Self::find(lines, path).ok_or_else(|| format!("add: the structure has no `{path}`"))?;
        let (siblings, at) =
            if is_inside { (&mut siblings[at].children, 0) } else { (siblings, at + 1) };
        siblings.splice(at..at, Self::parse(text)?);
        Ok(())
    }

    /// Each step is a key or a loop's name. The first that fits counts.
    fn find<'a>(lines: &'a mut Vec<Self>, path: &str) -> Option<(&'a mut Vec<Self>, usize)> {
        let (step, rest) = path.split_once('/').unwrap_or((path, ""));
        let at = lines.iter().position(|line| line.key == step || line.loop_name == step)?;
        if rest.is_empty() { Some((lines, at)) } else { Self::find(&mut lines[at].children, rest) }
    }

    fn apply(&mut self, words: &str) -> Result<(), String> {
        for word in words.split_whitespace() {
            match (word, word.strip_prefix("loop=")) {
                ("required" | "optional" | "unused", _) => (self.required, self.unused) = (word == "required", word == "unused"),
                ("many", _) => self.max = u32::MAX,
                (_, Some(loop_name)) => self.loop_name = loop_name.into(),
                _ => self.max = word.parse().ok().filter(|&max| max > 0).ok_or_else(|| format!("{}: `{word}` is not required, optional, unused, many, a number or loop=NAME", self.key))?,
            }
        }
        Ok(())
    }
}
