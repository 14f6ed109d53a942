// Small pieces that several panels use. A `hue` is one of the colour classes in theme.css.

import { html } from "./dom.js";
import { nodeUrl } from "./route.js";

export const chip = (hue, text, title) => html("span", { class: `chip ${hue}`, title }, text);

export const notice = (hue, lead, rest) => html("p", { class: `notice ${hue}` }, html("b", {}, `${lead}. `), rest);

export const nodeLink = (name) => html("a", { href: nodeUrl(name) }, name);

export const podName = ({ namespace, name }) =>
  html("span", { class: "pod" }, html("span", { class: "namespace" }, `${namespace}/`), name);

export const stat = ({ label, hue, meaning }, value, aside) =>
  html(
    "div",
    { title: meaning },
    html("dt", { class: hue }, label),
    html("dd", { class: "value" }, value),
    html("dd", { class: "aside" }, aside),
  );
