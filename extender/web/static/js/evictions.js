// Recent evictions, carried out or only reported.

import { byId, html, render } from "./dom.js";
import { count, dayAndClock, duration } from "./format.js";
import { chip, nodeLink, podName } from "./parts.js";

const CAUSES = {
  memory: ["danger", "memory"],
  cpu: ["warning", "CPU"],
  arrivals: ["online", "online arrivals"],
  forecast: ["online", "forecast"],
  peak: ["window", "peak window"],
  share: ["plain", "offline share"],
  drain: ["plain", "drain"],
};

export function showEvictions({ evictions }, { time, mode }) {
  const latest = evictions.length > 0 && `The latest ${count(evictions.length)}. `;
  render(byId("evictions-note"), latest, mode !== "enforce" && `The mode is “${mode}”, so they are only reported.`);
  const none = html("li", { class: "empty" }, "Nothing has been evicted since Slackwater started.");
  render(byId("evictions"), evictions.length ? evictions.map((each) => entry(each, time)) : none);
}

function entry(eviction, now) {
  const { time, node, cause, result, message } = eviction;
  return html(
    "li",
    { class: "entry" },
    html(
      "header",
      {},
      podName(eviction),
      nodeLink(node),
      cause && chip(...(CAUSES[cause] ?? ["plain", cause])),
      result !== "evicted" && chip("plain", result.replace("_", " ")),
      html("span", { class: "when", title: dayAndClock(time) }, `${duration(now - time)} ago`),
    ),
    html("p", {}, message),
  );
}
