// The offline pods that have waited longest: why, and until when.

import { byId, html, render } from "./dom.js";
import { capitalised, count, dayAndClock, duration } from "./format.js";
import { chip, nodeLink, podName } from "./parts.js";

const HUES = { waiting: "warning", "never fits": "danger", "no node is offered": "danger" };

export function showWaiting({ count: total, pods }) {
  const some = pods.length < total ? `The ${count(pods.length)} that have waited longest, of ${count(total)}` : null;
  render(byId("waiting-note"), total > 0 && (some ?? `${count(total, "pod")}, the longest wait first`));
  const none = html("li", { class: "empty" }, "No pod is waiting for room.");
  render(byId("waiting"), pods.length ? pods.map(entry) : none);
}

function entry({ time, pod, situation, verdict, message, since, node, roomExpected }) {
  const waits = situation === "waiting";
  return html(
    "li",
    { class: "entry" },
    html(
      "header",
      {},
      podName(pod),
      chip(HUES[situation] ?? "lendable", situation),
      since !== null && html("span", { class: "when" }, `for ${duration(time - since)}`),
    ),
    waits && html("p", { class: "outlook" }, `${capitalised(verdict)}. `, html("b", {}, outlook(roomExpected, time))),
    html("p", {}, message, waits && node !== "" && [" See ", nodeLink(node), "."]),
  );
}

function outlook(expected, now) {
  if (expected === null) return "No telling when there will be room.";
  if (expected <= now) return "Room is expected at any moment.";
  return `Room is expected in ${duration(expected - now)}, at ${dayAndClock(expected)}.`;
}
