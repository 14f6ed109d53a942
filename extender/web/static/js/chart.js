// A chart that fills its figure. Its legend reads out the values at a cursor, which pointer and arrow keys move.

import { html, render, svg } from "./dom.js";
import { MINUTE, amount, dayAndClock, percent } from "./format.js";
import { frameFor, plot, upright } from "./plot.js";

const KEY_STEPS = { ArrowLeft: -1, ArrowRight: 1 };
const KEY_STEPS_ACROSS = 64;
// A reading further than this from the cursor says nothing about it.
const REACH = 10 * MINUTE;

export class Chart {
  #shapes = svg("g", {});
  #cursorLine = svg("g", {});
  #canvas = svg("svg", { role: "img", tabindex: 0 }, this.#shapes, this.#cursorLine);
  #legend = html("ul", { class: "legend" });
  #model = null;
  #frame = null;
  #cursor = null;

  constructor(figure, label) {
    const canvas = this.#canvas;
    canvas.setAttribute("aria-label", `${label}. Arrow keys move through time, and the legend gives the values.`);
    figure.append(canvas, html("figcaption", {}, this.#legend));
    new ResizeObserver(() => this.#draw()).observe(canvas);
    canvas.addEventListener("pointermove", ({ clientX }) => {
      this.#point(this.#frame?.timeAt(clientX - canvas.getBoundingClientRect().left) ?? null);
    });
    canvas.addEventListener("pointerleave", () => this.#point(null));
    canvas.addEventListener("blur", () => this.#point(null));
    canvas.addEventListener("keydown", (event) => this.#onKey(event));
  }

  show(model) {
    this.#model = model;
    this.#draw();
  }

  #draw() {
    const { width, height } = this.#canvas.getBoundingClientRect();
    if (!this.#model || !width) return;
    this.#frame = frameFor(this.#model, width, height);
    render(this.#shapes, plot(this.#model, this.#frame));
    this.#point(this.#cursor);
  }

  #onKey(event) {
    if (!KEY_STEPS[event.key] || event.altKey || event.metaKey) return;
    event.preventDefault();
    const { from, now, until } = this.#model;
    const time = (this.#cursor ?? now) + (KEY_STEPS[event.key] * (until - from)) / KEY_STEPS_ACROSS;
    this.#point(Math.min(Math.max(time, from), until));
  }

  #point(cursor) {
    this.#cursor = cursor;
    if (!this.#frame) return;
    render(this.#cursorLine, cursor !== null && upright("cursor", cursor, this.#frame));
    render(this.#legend, legend(this.#model, cursor));
  }
}

function legend({ layers, windows, admitLine, resource, now }, cursor) {
  const item = (hue, label, value) =>
    html("li", {}, html("i", { class: `key ${hue}` }), label, value && html("b", {}, value));
  const reading = (layer) => {
    const point = cursor === null ? null : pointAt(layer, cursor, now);
    return point && amount(resource, point.value);
  };
  const open = cursor === null ? null : windows.find(({ start, end }) => start <= cursor && cursor < end);
  return [
    layers.map((layer) => item(layer.hue, layer.label, reading(layer))),
    item("admit", `Admit line, ${percent(admitLine)}`),
    windows.length > 0 && item("window", "Peak window", open && `offline share ${percent(open.offlineShare)}`),
    cursor !== null && html("li", {}, html("b", {}, dayAndClock(cursor))),
  ];
}

function pointAt({ runs, ahead = false }, time, now) {
  if (ahead !== time > now) return null;
  const points = runs.flat();
  if (ahead) return points.find((point) => point.time >= time);
  const distance = (point) => Math.abs(point.time - time);
  return points.filter((point) => distance(point) <= REACH).sort((a, b) => distance(a) - distance(b))[0];
}
