// The tab's file and rules. The page owns them, and keeps them across a reload. The server's reading
// of them is a session, whose number changes whenever the file is read again.

import { byId, element, never, post, request, showProblem, sleep } from "./common.js";

const STATUS_OUTDATED = 409;
const PAUSE = 120;
const IDLE_PAUSES = 6;
const TEXT_CHOICES = ["each", "group_by", "new_record_on", "schema", "table"];
const SWITCHES = ["force_single", "uses_profile", "learns_layout"];
const form = byId("choices").elements;

// Each load has an id of its own, since a duplicated tab starts with a copy of the storage.
const tab = crypto.randomUUID();
// It has `file`, `choices`, `jq`, `profileJq`, `showsTable`, `showsJobs`, `index` and `tab`.
export const saved = JSON.parse(sessionStorage.getItem(location.pathname)) ?? {};
// The server's latest `SessionStatus`.
export let session;

let listener;
let queue = Promise.resolve();

export function save(changes) {
  sessionStorage.setItem(location.pathname, JSON.stringify(Object.assign(saved, changes)));
}

// Asks about the session. If that is outdated, the answer never comes, and the page starts anew.
export async function ask(route, params) {
  const number = session.number;
  try {
    const answer = await request(route, { tab, session: number, ...params });
    return session?.number === number ? answer : never();
  } catch (error) {
    if (error.status !== STATUS_OUTDATED) throw error;
    refresh();
    return never();
  }
}

// Saves the file that the server has just made for this tab.
export function download(name) {
  Object.assign(element("a"), { href: `download?${new URLSearchParams({ tab })}`, download: name }).click();
}

// Statuses are fetched one after the other, so that an older one never follows a newer one.
async function inTurn(work) {
  const done = queue.then(work);
  queue = done.catch(() => {});
  await done;
}

function typedChoices() {
  const texts = TEXT_CHOICES.map((name) => [name, form[name].value]);
  return Object.fromEntries([...texts, ...SWITCHES.map((name) => [name, form[name].checked])]);
}

// Fills the boxes that are as they were `before`. Any other has been typed into since.
function fillChoices(choices, before) {
  const typed = typedChoices();
  const isUntouched = (name) => typed[name] === before[name];
  if (![...form.table.options].some((option) => option.value === choices.table)) {
    form.table.add(new Option(choices.table, choices.table));
  }
  for (const name of TEXT_CHOICES.filter(isUntouched)) form[name].value = choices[name];
  for (const name of SWITCHES.filter(isUntouched)) form[name].checked = choices[name];
}

// `change` is "file" or "rules" if the page has asked for that, and absent if it has only looked.
function take(status, change) {
  const isNewSession = status.session?.number !== session?.number;
  session = status.session;
  if (session) save({ tab, file: session.reference, choices: session.choices });
  listener(status, change ?? (isNewSession ? "disk" : undefined));
}

// `send` asks the server to open a file.
function changeFile(send, change = "file") {
  const before = typedChoices();
  return inTurn(async () => {
    const status = await send();
    showProblem();
    fillChoices(status.session.choices, before);
    take(status, change);
  });
}

export const openFile = (file) => changeFile(() => request("open", { tab, file }));

export const upload = (file) => changeFile(() => post(`upload?${new URLSearchParams({ tab, text: file.name })}`, file));

// Reads the file by what the boxes say now, unless it is read so already. It fails if that is refused.
export const applyChoices = () =>
  inTurn(async () => {
    const choices = typedChoices();
    if (Object.keys(choices).some((name) => choices[name] !== session.choices[name])) {
      take(await request("open", { tab, file: session.reference, choices }), "rules");
    }
    showProblem();
  });

export const refresh = () =>
  inTurn(async () => {
    const status = await request("status", { tab });
    // The server forgets a tab that has been silent for long.
    const isForgotten = session && !status.session;
    take(isForgotten ? await request("open", { tab, file: session.reference, choices: session.choices }) : status);
  });

// Calls `onStatus` with each status, and with what has changed: "file", "rules", "disk" or nothing.
export async function start(onStatus) {
  listener = onStatus;
  const status = await request("status", { tab });
  const reject = new URLSearchParams(location.search).get("reject");
  const file = saved.file ?? (reject ? { reject: Number(reject) } : status.first_file);
  try {
    if (saved.file) {
      // A duplicated tab has the id of one that is still open.
      const isReload = performance.getEntriesByType("navigation")[0]?.type === "reload";
      const again = { tab, file, choices: saved.choices, previous: isReload ? saved.tab : undefined };
      await changeFile(() => request("open", again), "disk").catch(() => openFile(file));
    } else if (file) {
      await openFile(file);
    }
  } catch (error) {
    showProblem(error.message);
  }
  for (;;) {
    await refresh().catch((error) => {
      // An error without a status means that the server has ended.
      if (!error.status) throw error;
      showProblem(error.message);
    });
    // It asks more often while a file is being read.
    for (let pauses = 1; pauses <= IDLE_PAUSES; pauses++) {
      await sleep(PAUSE);
      if (session && !session.is_done) break;
    }
  }
}
