// Draws a chart's model as SVG shapes. tide.js describes the model.

import { svg } from "./dom.js";
import { HOUR, clock, percent, weekday } from "./format.js";

const MARGIN = { top: 20, right: 6, bottom: 22, left: 40 };
const TICK_HOURS = [1, 2, 3, 6, 12, 24];
const TICK_WIDTH = 56;
const WINDOW_LABEL_WIDTH = 32;
const THINNEST_RUN = 5;

/** `x` and `y` give pixels. They stop at the edges, for a forecast can be far above what the nodes have. */
export function frameFor({ from, until, allocatable, layers }, width, height) {
  const [left, right, top, bottom] = [MARGIN.left, width - MARGIN.right, MARGIN.top, height - MARGIN.bottom];
  // Use can exceed allocatable too, as when nodes have left since.
  const measured = layers.filter(({ hue }) => hue === "online" || hue === "offline").flatMap(({ runs }) => runs.flat());
  const highest = Math.max(allocatable, ...measured.map(({ high }) => high)) || 1;
  const within = (share) => Math.min(Math.max(share, 0), 1);
  return {
    left,
    right,
    top,
    bottom,
    highest,
    x: (time) => left + (right - left) * within((time - from) / (until - from)),
    y: (value) => bottom - (bottom - top) * within(value / highest),
    timeAt: (x) => from + (until - from) * within((x - left) / (right - left)),
  };
}

export function plot(model, frame) {
  return [
    levels(model, frame),
    hours(model, frame),
    model.windows.map((window) => peakWindow(window, model, frame)),
    model.layers.map((layer) => shapes(layer, frame)),
    across("admit", model.admitLine * model.allocatable, frame),
    upright("now", model.now, frame),
    svg("text", { class: "strong", x: frame.x(model.now), y: frame.top - 7, "text-anchor": "middle" }, "now"),
  ];
}

export const upright = (name, time, { x, top, bottom }) =>
  svg("line", { class: name, x1: x(time), x2: x(time), y1: top, y2: bottom });

const across = (name, value, { y, left, right }) =>
  svg("line", { class: name, x1: left, x2: right, y1: y(value), y2: y(value) });

function levels({ allocatable }, frame) {
  const most = allocatable ? frame.highest / allocatable : 0;
  const step = Math.max(Math.round(most), 1) / 4;
  return Array.from({ length: Math.floor(most / step) + 1 }, (_, index) => {
    const value = index * step * allocatable;
    const place = { x: frame.left - 7, y: frame.y(value) + 4, "text-anchor": "end" };
    return [across(null, value, frame), svg("text", place, percent(index * step))];
  });
}

function hours({ from, until }, { x, left, right, bottom }) {
  const fitting = (right - left) / TICK_WIDTH;
  const every = TICK_HOURS.find((each) => (until - from) / HOUR / each <= fitting) ?? TICK_HOURS.at(-1);
  const labels = [];
  // By quarters of an hour, since local hours begin at those in some zones.
  const quarter = HOUR / 4;
  for (let time = Math.ceil(from / quarter) * quarter; time <= until; time += quarter) {
    const date = new Date(time * 1000);
    if (date.getMinutes() || date.getHours() % every || x(time) > right - TICK_WIDTH / 4) continue;
    const midnight = date.getHours() === 0;
    const place = { class: midnight ? "strong" : null, x: x(time), y: bottom + 16, "text-anchor": "middle" };
    labels.push(svg("text", place, midnight ? weekday(time) : clock(time)));
  }
  return labels;
}

function peakWindow({ start, end }, { now }, { x, top, bottom }) {
  const [width, middle] = [x(end) - x(start), (x(start) + x(end)) / 2];
  const labelled = width >= WINDOW_LABEL_WIDTH && Math.abs(middle - x(now)) >= WINDOW_LABEL_WIDTH;
  return [
    svg("rect", { class: "window", x: x(start), y: top, width, height: bottom - top }),
    labelled && svg("text", { class: "window", x: middle, y: top - 7, "text-anchor": "middle" }, "peak"),
  ];
}

function shapes({ hue, runs, area, line }, { x, y }) {
  const trace = (run, edge) => {
    const corners = run.map((point) => [x(point.time), y(point[edge])]);
    // A lone reading, as just after a start, would have no width at all.
    const start = Math.min(corners[0][0], corners.at(-1)[0] - THINNEST_RUN);
    return [[start, corners[0][1]], ...corners].map((corner) => corner.map((each) => each.toFixed(1)).join());
  };
  const path = (kind, outline) => svg("path", { class: `${kind} ${hue}`, d: runs.map(outline).join("") });
  return [
    area && path("area", (run) => `M${[...trace(run, "high"), ...trace(run, "low").reverse()].join(" ")}Z`),
    line && path("line", (run) => `M${trace(run, "high").join(" ")}`),
  ];
}
