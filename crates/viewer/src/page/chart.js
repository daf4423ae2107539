// Messages and failures by day. A day's bars are a button that filters the runs.

import { button, byId, counted, digits, element, redrawer } from "./common.js";
import { dateOfDay, filterByDay } from "./runs.js";

const DAYS = 30;
const DAYS_PER_LABEL = 7;

// It ends with the latest day that has runs.
export const drawChart = redrawer(byId("chart"), (sums) => {
  if (!sums.length) return [element("p", "empty", "There are no runs yet.")];
  const lastDay = sums.at(-1).day;
  const days = Array.from({ length: DAYS }, (_, index) => {
    const day = lastDay - DAYS + 1 + index;
    return sums.find((sum) => sum.day === day) ?? { day, messages: 0, failures: 0 };
  });
  const top = Math.max(1, ...days.flatMap(({ messages, failures }) => [messages, failures]));
  const bar = (className, count) => {
    const node = element("i", count ? `${className} some` : className);
    node.style.setProperty("--share", count / top);
    return node;
  };
  const drawDay = ({ day, messages, failures }) => {
    const date = dateOfDay(day);
    const label = element("span", "", (lastDay - day) % DAYS_PER_LABEL ? "" : date.slice(5));
    const node = button(date, () => filterByDay(date), bar("messages", messages), bar("failures", failures), label);
    node.title = `${date}: ${counted(messages, "message")}, ${counted(failures, "failure")}`;
    node.setAttribute("aria-label", node.title);
    node.disabled = !messages && !failures;
    return node;
  };
  return [element("div", "scale note", element("span", "", digits(top)), element("span", "", 0)), ...days.map(drawDay)];
});
