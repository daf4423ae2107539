// A job's account: its figures, runs, rejected records and dead letters.

import { ask, byId, element, visible } from "./common.js";

const FIGURES = ["read", "delivered", "filtered", "waiting", "rejected"];

function table(title, headings, rows) {
  if (!rows.length) return "";
  const content = (cell) => (cell instanceof Node ? cell : visible((cell ?? "").toLocaleString("en")));
  const row = (tag, cells) => element("tr", "", ...cells.map((cell) => element(tag, "", content(cell))));
  const body = rows.toReversed().map((cells) => row("td", cells));
  return element("section", "", element("h2", "", title), element("table", "", row("th", headings), ...body));
}

function original(index) {
  const button = element("button", "", "Show");
  button.onclick = async () => button.replaceWith(element("pre", "", visible(await ask("original", { index }))));
  return button;
}

export async function showJobs() {
  const { totals, runs, rejected, dead_letters } = await ask("jobs");
  const figure = (key) => element("div", "", element("dt", "", key), element("dd", "", totals[key].toLocaleString("en")));
  const figures = element("dl", "", ...FIGURES.map(figure));
  figures.id = "totals";
  const run = (one) => [
    one.id,
    one.job,
    one.started.slice(0, 19).replace("T", " "),
    element("span", one.state, one.state),
    one.kind,
    one.input,
    ...FIGURES.map((key) => one[key]),
    one.error,
  ];
  byId("jobs").replaceChildren(
    figures,
    table("Latest runs", ["run", "job", "started (UTC)", "state", "kind", "input", ...FIGURES, "error"], runs.map(run)),
    table(
      "Rejected records",
      ["run", "file", "line", "code", "reason", "original"],
      rejected.map((one) => [one.run, one.file, one.line, one.code, one.message, original(one.id)]),
    ),
    table(
      "Dead letters",
      ["run", "input", "records", "attempts", "error"],
      dead_letters.map((one) => [one.run, one.input, one.records, one.attempts, one.error]),
    ),
  );
}
