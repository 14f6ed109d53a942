// A node's pods in Slackwater's eviction order, beside the kubelet's order and the kernel's.

import { html } from "./dom.js";
import { memory } from "./format.js";
import { chip, podName } from "./parts.js";

const quiet = (text) => html("span", { class: "quiet" }, text);

const COLUMNS = {
  Pod: podName,
  Tier: (pod) => chip(pod.tier, pod.tier),
  Slackwater: (pod) => pod.slackwaterRank ?? quiet(pod.tier === "online" ? "never" : pod.spared),
  Kubelet: (pod) => pod.kubeletRank ?? quiet("never"),
  oom_score_adj: oomScores,
  QoS: (pod) => pod.qos,
  Priority: (pod) => pod.priority,
  Request: (pod) => memory(pod.memoryRequest),
  Use: (pod) => (pod.memoryUse === null ? quiet("unknown") : memory(pod.memoryUse)),
};

export function victimTable({ pods }) {
  if (!pods.length) return html("p", { class: "empty" }, "No pods are on this node.");
  const row = (pod) => html("tr", {}, Object.values(COLUMNS).map((column) => html("td", {}, column(pod))));
  const titles = Object.keys(COLUMNS).map((title) => html("th", { scope: "col" }, title));
  return html("table", {}, html("thead", {}, html("tr", {}, titles)), html("tbody", {}, pods.map(row)));
}

function oomScores({ oomScoreAdj }) {
  const title = Object.entries(oomScoreAdj).map(([container, score]) => `${container}: ${score}`);
  return html("span", { title: title.join("\n") }, [...new Set(Object.values(oomScoreAdj))].join(", "));
}
