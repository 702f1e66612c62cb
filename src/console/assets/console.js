// @ts-check
// Live updates, the theme and the search key. Every page works without this.
"use strict";

const PERIOD_MS = 2000;
const PATIENCE_MS = 20000;
const root = document.documentElement;

// Before the first paint, so that the other theme never flashes.
root.dataset.theme = localStorage.getItem("theme") ?? "";

/**
 * Makes `shown` like `fresh`, touching only what differs, so that focus, selection and scrolling stay.
 * @param {ChildNode} shown
 * @param {ChildNode} fresh
 */
function mend(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  if (!(shown instanceof Element && fresh instanceof Element && shown.tagName === fresh.tagName)) {
    shown.replaceWith(fresh);
    return;
  }
  // Someone may be typing.
  if (shown instanceof HTMLFormElement && shown.id === fresh.id) return;
  for (const name of shown.getAttributeNames()) if (!fresh.hasAttribute(name)) shown.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  const [before, after] = [[...shown.childNodes], [...fresh.childNodes]];
  after.forEach((node, at) => (at < before.length ? mend(before[at], node) : shown.append(node)));
  before.slice(after.length).forEach((node) => node.remove());
}

/**
 * Fetches the page again and again, while it is in view.
 * @param {HTMLElement} main
 * @param {HTMLElement} button
 * @param {HTMLElement} warning
 */
async function follow(main, button, warning) {
  let paused = false;
  let tag = "";
  let current = new Date();
  /** @type {(state: string, label: string, advice?: string) => void} */
  const show = (state, label, advice = "") => {
    button.dataset.state = state;
    button.textContent = label;
    if (warning.textContent !== advice) warning.textContent = advice;
  };
  const showState = () => (paused ? show("paused", "Paused") : show("live", "Live"));
  button.hidden = false;
  button.addEventListener("click", () => {
    paused = !paused;
    showState();
  });
  for (let took = 0; ; ) {
    // A slow hub is asked less often.
    await new Promise((resolve) => setTimeout(resolve, Math.max(PERIOD_MS, Math.min(took * 10, PATIENCE_MS))));
    if (paused || document.hidden) continue;
    const started = performance.now();
    try {
      const signal = AbortSignal.timeout(PATIENCE_MS);
      const reply = await fetch(location.href, { headers: { "If-None-Match": tag }, signal });
      if (reply.status === 401) return location.reload();
      if (reply.status !== 304) {
        const fresh = new DOMParser().parseFromString(await reply.text(), "text/html").querySelector("main");
        // What was last known is worth more than a page that says only that the hub is in trouble.
        if (!fresh || reply.status >= 429) throw new Error(`status ${reply.status}`);
        mend(main, fresh);
        tag = reply.headers.get("ETag") ?? "";
      }
      current = new Date();
      showState();
    } catch {
      const time = current.toISOString().slice(11, 19);
      show("stale", "Stale", `The hub is not answering, so this is as of ${time} UTC. Trying again; check that it runs.`);
    }
    took = performance.now() - started;
  }
}

document.addEventListener("DOMContentLoaded", () => {
  const [main, live, stale, theme] = ["main", "live", "stale", "theme"].map((id) => document.getElementById(id));
  if (main && live && stale) follow(main, live, stale);
  theme?.removeAttribute("hidden");
  theme?.addEventListener("click", () => {
    const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    root.dataset.theme = dark ? "light" : "dark";
    localStorage.setItem("theme", root.dataset.theme);
  });
  addEventListener("submit", () => main?.setAttribute("aria-busy", "true"));
  addEventListener("pageshow", () => main?.removeAttribute("aria-busy"));
});

// Paging a card that is far down the page comes back to that card.
addEventListener("click", ({ target }) => {
  const link = target instanceof Element ? target.closest(":is(.pager, .tabs, .card > header) a") : null;
  if (link instanceof HTMLAnchorElement && link.pathname === location.pathname && scrollY > 0) {
    link.hash = link.closest(".card")?.id ?? "";
  }
});

addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search instanceof HTMLInputElement && !document.activeElement?.matches("input, textarea")) {
    event.preventDefault();
    search.select();
  }
});
