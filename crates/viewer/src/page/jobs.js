// The jobs page. While it is shown, it asks for all its parts again and again.

import { drawChart } from "./chart.js";
import { byId, facts, counted, latestOnly, offer, request, showProblem, showText, sleep } from "./common.js";
import { refreshRuns } from "./runs.js";
import { refreshTrace } from "./trace.js";
import { onAction, refreshTroubles } from "./troubles.js";

const REFRESH_PAUSE = 2000;
const latestOverview = latestOnly();
let isRefreshing = false;

export async function showJobsPage(isShown) {
  byId("jobs").hidden = !isShown;
  if (!isShown || isRefreshing) return;
  isRefreshing = true;
  while (!byId("jobs").hidden) {
    // A request that a newer one has overtaken never ends, so it is not waited for without limit.
    if (!document.hidden) await Promise.race([refresh().catch(({ message }) => showProblem(message)), sleep(5 * REFRESH_PAUSE)]);
    await sleep(REFRESH_PAUSE);
  }
  isRefreshing = false;
}

const refresh = () => Promise.all([refreshOverview(), refreshRuns(), refreshTrace()]);

async function refreshOverview() {
  const overview = await latestOverview(request("overview"));
  offer(byId("partner-options"), overview.partners);
  offer(byId("type-options"), overview.types);
  const describeQueue = ({ output, waiting, awaiting_receipt }) => `${counted(waiting + awaiting_receipt, "item")} on the way to ${output}`;
  showText(byId("outbox"), facts(...overview.outbox.map(describeQueue)));
  drawChart(overview.days);
  await refreshTroubles(overview);
}

onAction(refresh);
