// A job's history: its record counts, runs, rejected records and dead letters.

import { byId, element, printable, request } from "./common.js";

const COUNTS = ["read", "delivered", "filtered", "waiting", "rejected"];

// Shows the rows with the latest first, or nothing if there are none.
function table(title, headings, rows) {
  if (!rows.length) return "";
  const content = (cell) => (cell instanceof Node ? cell : printable((cell ?? "").toLocaleString("en")));
  const row = (tag, cells) => element("tr", "", ...cells.map((cell) => element(tag, "", content(cell))));
  const body = rows.toReversed().map((cells) => row("td", cells));
  return element("section", "", element("h2", "", title), element("table", "", row("th", headings), ...body));
}

function showOriginalButton(index) {
  const button = element("button", "", "Show");
  button.onclick = async () => button.replaceWith(element("pre", "", printable(await request("original", { index }))));
  return button;
}

export async function showJobs() {
  const { totals, runs, rejected, dead_letters } = await request("jobs");
  const total = (key) => element("div", "", element("dt", "", key), element("dd", "", totals[key].toLocaleString("en")));
  const totalsList = element("dl", "", ...COUNTS.map(total));
  totalsList.id = "totals";
  const runCells = (run) => [
    run.id,
    run.job,
    run.started.slice(0, 19).replace("T", " "),
    element("span", run.state, run.state),
    run.kind,
    run.input,
    ...COUNTS.map((key) => run[key]),
    run.error,
  ];
  byId("jobs").replaceChildren(
    totalsList,
    table("Latest runs", ["run", "job", "started (UTC)", "state", "kind", "input", ...COUNTS, "error"], runs.map(runCells)),
    table(
      "Rejected records",
      ["run", "file", "line", "code", "reason", "original"],
      rejected.map(({ run, file, line, code, message, id }) => [run, file, line, code, message, showOriginalButton(id)]),
    ),
    table(
      "Dead letters",
      ["run", "input", "records", "attempts", "error"],
      dead_letters.map(({ run, input, records, attempts, error }) => [run, input, records, attempts, error]),
    ),
  );
}
