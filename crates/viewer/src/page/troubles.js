// What needs a person, and what that person can do about it.

import { button, byId, counted, digits, drawPager, element, facts, latestOnly, onPageTurn, redrawer, request, showText } from "./common.js";
import { describeSent, rejectLink, showTrace, timeText } from "./trace.js";

// The server lists one more than this, if there is one.
const PAGE_SIZE = 20;
const dialog = byId("dismiss");
const latestTroubles = latestOnly();
// The list that is shown. Until the user chooses, it is the first that has any item.
let kind;
let skipped = 0;
let drawnKind;
let overview;
let afterAction;

const ofReject = ({ id, run, file, line, code, message }) => ({
  name: `reject ${id}`,
  place: facts(`${file}:${line}`, `reject ${id}`, code),
  reason: message,
  run,
  open: id,
  replay: { reject: id },
  dismiss: { reject: id },
});

const ofRun = (verb) => ({ id, input, kind, started, partners, error }) => ({
  name: `run ${id}`,
  place: facts(input, `run ${id}`, kind, partners?.join(", "), timeText(started)),
  reason: error,
  run: id,
  verb,
  replay: { run: id },
  dismiss: { run: id },
});

// A failed batch of the bucket has no attempts. It is no delivery yet, so its run must be replayed.
const ofLetter = ({ run, key, input, records, attempts, error }) => ({
  name: attempts === null ? `run ${run}` : `delivery ${key}`,
  place: facts(input, `run ${run}`, counted(records, "record"), attempts && counted(attempts, "attempt")),
  reason: error,
  run,
  verb: "Send again",
  replay: attempts === null ? { run } : { letters: run },
  dismiss: { letter: key },
});

const ofSent = (sent) => ({
  name: `${sent.type} ${sent.message} in interchange ${sent.interchange}`,
  place: describeSent(sent),
  reason: facts(sent.state === "overdue" ? `overdue since ${timeText(sent.due)}` : "rejected by the partner", ...sent.reasons),
  run: sent.run,
  dismiss: { sent: sent.id },
});

const KINDS = {
  rejects: ["Rejected records", ofReject],
  strangers: ["Strangers", ofReject],
  dead_letters: ["Dead letters", ofLetter],
  failed: ["Failed inputs", ofRun("Replay")],
  held: ["Held tests", ofRun("Release")],
  unaccepted: ["Rejected or overdue messages", ofSent],
};

export const onAction = (listener) => (afterAction = listener);

const drawKinds = redrawer(byId("trouble-kinds"), ({ troubles, max_count, shown }) =>
  troubles.map(([other, count]) => {
    const number = element("b", "", digits(count) + (count >= max_count ? "+" : ""));
    const node = button(other, () => showList(other, 0), KINDS[other][0], number);
    node.classList.toggle("open", count > 0);
    node.setAttribute("aria-pressed", other === shown);
    return node;
  }),
);

function drawItem(item) {
  const { name, run, verb = "Replay" } = item;
  const action = (text, onclick) => {
    // The second half of a double click must not act, least of all on the item that has moved up.
    const node = button(`${text} ${name}`, (event) => event.detail < 2 && onclick(), text);
    node.setAttribute("aria-label", `${text}: ${name}`);
    return node;
  };
  const actions = [
    item.open && rejectLink(item.open, "Open"),
    action("Follow", () => showTrace({ run })),
    item.replay && action(verb, () => replay(item)),
    action("Dismiss", () => askForReason(item)),
  ];
  const text = element("div", "", element("div", "note", item.place), item.reason ?? "");
  return element("li", "", text, ...actions.filter(Boolean));
}

const drawItems = redrawer(byId("troubles"), (items) => {
  if (items?.length) return items.map(drawItem);
  return [element("li", "empty", items ? "None." : "Loading…")];
});

export async function refreshTroubles(latest) {
  overview = latest;
  await showList(kind ?? overview.troubles.find(([, count]) => count)?.[0], skipped);
}

async function showList(wantedKind, wantedSkipped) {
  kind = wantedKind;
  skipped = wantedSkipped;
  const shown = kind ?? "rejects";
  drawKinds({ troubles: overview.troubles, max_count: overview.max_count, shown });
  // Under the new kind's name, the former kind's items would invite an action on the wrong one.
  if (shown !== drawnKind) {
    drawItems(null);
    byId("troubles-pager").hidden = true;
  }
  drawnKind = shown;
  const found = await latestTroubles(request("troubles", { kind: shown, skipped }));
  if (!found.length && skipped) return showList(kind, skipped - PAGE_SIZE);
  const items = found.slice(0, PAGE_SIZE).map(KINDS[shown][1]);
  drawItems(items);
  const hasOlder = found.length > PAGE_SIZE;
  byId("troubles-pager").hidden = !skipped && !hasOlder;
  drawPager(byId("troubles-pager"), `${digits(skipped + 1)}–${digits(skipped + items.length)}`, skipped > 0, hasOlder);
}

// The item's buttons may go with it, so the keyboard's focus moves to the result.
async function act(startText, work) {
  const result = byId("action-result");
  result.className = "";
  showText(result, startText);
  result.focus();
  try {
    showText(result, await work());
  } catch (error) {
    result.className = "error";
    showText(result, error.message);
  }
  await afterAction();
}

const replay = ({ name, replay: target }) =>
  act(`Replaying ${name}…`, async () => {
    const { rejected, failed } = await request("replay", target);
    const troubles = facts(rejected && `${counted(rejected, "record")} rejected again`, failed && `${counted(failed, "run")} failed`);
    if (troubles) throw new Error(`The replay of ${name} has not gone well: ${troubles}.`);
    return target.letters ? `The dead letters of run ${target.letters} get another try. One that fails comes back to the list.` : `Replayed ${name}.`;
  });

function askForReason({ name, dismiss: target }) {
  const form = dialog.firstElementChild;
  showText(byId("dismiss-title"), `Dismiss ${name}`);
  form.reset();
  form.onsubmit = () => {
    dialog.close();
    act(`Dismissing ${name}…`, async () => {
      await request("dismiss", { target, reason: form.elements.reason.value });
      return `Dismissed ${name}.`;
    });
  };
  dialog.showModal();
}

dialog.firstElementChild.elements.cancel.onclick = () => dialog.close();
onPageTurn(byId("troubles-pager"), (by) => showList(kind, skipped + by * PAGE_SIZE));
