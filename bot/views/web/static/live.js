// Keeps a dashboard page up to date without disturbing its reader, and says so when it cannot.
"use strict";

const REFRESH_MS = 3000;
const PATIENCE_MS = 20000;
const latest = { at: new Date(), tag: "", main: null };
let isPressed = false; // a drag is not interrupted

async function ask(path, headers) {
  // Not relative to location.href: fetch refuses an address that holds a password.
  const url = new URL(path, location.origin + location.pathname);
  const response = await fetch(url, { headers, signal: AbortSignal.timeout(PATIENCE_MS) }).catch(() => {
    throw new Error("The dashboard does not answer.");
  });
  if (response.status === 401) throw new Error("The dashboard no longer takes this token: reload to sign in.");
  if (response.status >= 500) throw new Error(`The dashboard fails with error ${response.status}.`);
  return response;
}

function setLight({ text, tone }) {
  for (const light of document.querySelectorAll(".light")) {
    if (light.textContent !== text) light.textContent = text;
    light.className = `light ${tone}`;
  }
}

// What the reader is looking at stays where it is, whatever grows or shrinks above it.
function keepingPlace(change) {
  const edge = document.querySelector("header").offsetHeight;
  const parts = scrollY ? [...document.querySelectorAll("main :is(.card, .tile, h2)")] : [];
  const seen = parts.map((part) => [part, part.getBoundingClientRect()]).filter(([, box]) => box.bottom > edge && box.top < innerHeight);
  change();
  const kept = seen.filter(([part]) => part.isConnected);
  const [part, box] = kept.find(([one]) => one.matches(":hover, :focus-within")) ?? kept.find(([, { top }]) => top >= edge) ?? kept[0] ?? [];
  const moved = part ? part.getBoundingClientRect().top - box.top : 0;
  if (moved) scrollBy(0, moved);
}

async function fetchPage() {
  const response = await ask(location.search, { "If-None-Match": latest.tag });
  if (response.status === 304) return;
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  await Promise.all(widgetsIn(page).map(load));
  Object.assign(latest, { tag: response.headers.get("ETag") ?? "", main: page.querySelector("main") });
  document.title = page.title;
}

async function refresh(withPage) {
  const offline = document.getElementById("offline");
  try {
    const light = await (await ask(`${document.body.dataset.served}light`)).json();
    if (withPage) await fetchPage();
    keepingPlace(() => {
      if (latest.main && !isPressed) morph(document.querySelector("main"), latest.main);
      showNew();
      setLight(light);
    });
    latest.at = new Date();
    offline.hidden = true;
  } catch (error) {
    keepingPlace(() => setLight({ text: "out of touch", tone: "bad" }));
    offline.textContent = `${error.message} Its last answer was at ${latest.at.toLocaleString()}.`;
    offline.hidden = false;
  }
}

async function keepFresh(withPage) {
  if (!document.hidden) await refresh(withPage);
  setTimeout(keepFresh, REFRESH_MS, true);
}

addEventListener("pointerdown", ({ button }) => (isPressed = button === 0), true);
for (const kind of ["pointerup", "pointercancel", "blur"]) addEventListener(kind, () => (isPressed = false));
addEventListener("pointermove", ({ buttons }) => (isPressed &&= buttons > 0)); // a list swallows the release
addEventListener("change", ({ target }) => target.matches("form select") && target.form.submit());
ready.then(() => keepFresh(false));
