// Joins the API's routes to the panels that show them.

import { poll, read } from "./api.js";
import { Chart } from "./chart.js";
import { byId, render } from "./dom.js";
import { showEvictions } from "./evictions.js";
import { HOUR, RESOURCE_NAMES } from "./format.js";
import { showHeadline } from "./headline.js";
import { offerChoices, sortedByName } from "./node-choice.js";
import { NodeDetail } from "./node-detail.js";
import { showNodeMap, startNodeMap } from "./node-map.js";
import { watchRoute } from "./route.js";
import { showStatus, showTrouble } from "./status.js";
import { clusterTide } from "./tide.js";
import { view, watchControls } from "./view.js";
import { showWaiting } from "./waiting.js";

// A reply costs the scheduler more the larger the cluster is, so pauses are in milliseconds for each node.
// At 5,000 nodes these are 15 s, 30 s and two minutes.
const OFTEN = 3;
const SELDOM = 6;
const RARELY = 24;

let cluster = null;
let nodeList = null;
const errors = new Map();
const tide = new Chart(byId("tide"), "The cluster's tide");
const detail = new NodeDetail(() => cluster, () => OFTEN * cluster.nodes);

function follow(path, pausePerNode, show) {
  const report = (error) => {
    if (error) errors.set(path, error);
    else errors.delete(path);
    showTrouble([...errors.values()][0], cluster);
  };
  poll({ load: () => read(path), show, report, pause: () => pausePerNode * cluster.nodes });
}

function drawCluster() {
  const young = cluster.time - (cluster.tide[0]?.time ?? cluster.time) < HOUR;
  const note = `The cluster's ${RESOURCE_NAMES[view.resource]}, as a share of allocatable.`;
  byId("live").hidden = false;
  showStatus(cluster);
  showHeadline(cluster);
  render(byId("tide-note"), note, young && " It fills in as Slackwater runs, a point every five minutes.");
  tide.show(clusterTide(cluster));
}

/** These need the cluster's size, clock or lines, so they start after its first report. */
function followTheRest() {
  follow("nodes", RARELY, (reply) => {
    nodeList = { ...reply, nodes: sortedByName(reply.nodes) };
    showNodeMap(nodeList);
  });
  follow("waiting?limit=25", SELDOM, showWaiting);
  follow("evictions?limit=50", SELDOM, (reply) => showEvictions(reply, cluster));
  watchRoute((name) => detail.open(name));
}

offerChoices();
startNodeMap();
watchControls(() => {
  if (cluster) drawCluster();
  if (nodeList) showNodeMap(nodeList);
  detail.draw();
});
follow("cluster", OFTEN, (reply) => {
  const first = cluster === null;
  cluster = reply;
  drawCluster();
  if (first) followTheRest();
});
