// What every page shares. A widget is an element with `data-widget`, whose first child holds its data.
"use strict";

const widgets = {}; // by name: (element, data) => draws it, or brings it up to date
const IS_SERVED = "served" in document.body.dataset;

const bytes = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
const counted = (count, noun) => `${count.toLocaleString("en-US")} ${noun}${count === 1 ? "" : "s"}`;
const isPrinting = () => document.documentElement.classList.contains("printing");

// Strings become text, never markup.
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// The bot's messages put commands in backticks.
const prose = (text) => text.split(/`([^`]+)`/).map((part, n) => (n % 2 ? make("code", {}, part) : part));

// What the reader has chosen follows the # of the address, so that it can be shared.
const address = () => new URLSearchParams(location.hash.includes("=") ? location.hash.slice(1) : "");

function setAddress(changes) {
  const chosen = address();
  for (const [name, value] of Object.entries(changes)) value ? chosen.set(name, value) : chosen.delete(name);
  history.replaceState(null, "", `#${chosen}`);
}

// The report holds its pairs and trades; the dashboard has a page for each.
function linkTo(kind, value) {
  const text = encodeURIComponent(value);
  return IS_SERVED ? `${kind}?${kind === "pair" ? "name" : "id"}=${text}` : `#${kind}=${text}`;
}

async function read(script) {
  if (script.type === "application/json") return JSON.parse(script.textContent);
  const packed = new Blob([bytes(script.textContent)]).stream();
  return new Response(packed.pipeThrough(new DecompressionStream("deflate"))).json();
}

const widgetsIn = (root) => [...root.querySelectorAll("[data-widget]")];

function show(element) {
  widgets[element.dataset.widget](element, element.content);
  element.isShown = true;
}

async function load(element) {
  element.source = element.firstElementChild.textContent;
  element.content = await read(element.firstElementChild);
}

const keyOf = (node) => `${node.nodeName} ${node.dataset?.key ?? node.classList?.[0] ?? ""}`;

function isSelected(element) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.containsNode(element, true);
}

// Makes `old` read as `fresh` and keeps its nodes, and with them focus, scrolling and selection.
// A line with selected text is left whole, as is a field that has the focus.
function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.matches("input, select") && old === document.activeElement) return;
  if (old.matches("tr, p, li, dd, h1, h3, .tile") && isSelected(old)) return;
  if (old.dataset.widget) {
    if (old.source === fresh.source) return;
    Object.assign(old, { source: fresh.source, content: fresh.content, isShown: false });
    return void (old.style.height = fresh.style.height);
  }
  for (const { name } of [...old.attributes]) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  let next = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    let own = next;
    if (child.nodeType === Node.ELEMENT_NODE) while (own && keyOf(own) !== keyOf(child)) own = own.nextSibling;
    if (!own || keyOf(own) !== keyOf(child)) {
      old.insertBefore(copyOf(child), next);
      continue;
    }
    while (next !== own) next = removed(next);
    morph(own, child);
    next = own.nextSibling;
  }
  while (next) next = removed(next);
}

function copyOf(node) {
  const copy = document.importNode(node, true);
  const all = (root) => (root.dataset?.widget ? [root] : root.querySelectorAll ? widgetsIn(root) : []);
  const copies = all(copy);
  all(node).forEach(({ source, content }, n) => Object.assign(copies[n], { source, content }));
  return copy;
}

function removed(node) {
  const next = node.nextSibling;
  node.querySelectorAll?.(".js-plotly-plot").forEach((chart) => Plotly.purge(chart));
  node.remove();
  return next;
}

const showNew = () => widgetsIn(document).filter((element) => !element.isShown).forEach(show);
const showAll = () => widgetsIn(document).forEach(show);

function setPrinting(isOn) {
  document.documentElement.classList.toggle("printing", isOn);
  showAll();
}

const ready = new Promise((resolve) => addEventListener("DOMContentLoaded", resolve)).then(async () => {
  for (const element of widgetsIn(document)) {
    await load(element);
    show(element);
    await new Promise((resolve) => setTimeout(resolve)); // the top can be read while the rest is drawn
  }
  matchMedia("screen and (prefers-color-scheme: dark)").addEventListener("change", showAll);
  addEventListener("beforeprint", () => setPrinting(true));
  addEventListener("afterprint", () => setPrinting(false));
  document.body.dataset.ready = "";
});
