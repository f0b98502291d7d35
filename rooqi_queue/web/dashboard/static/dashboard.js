// Keeps the page current by fetching it again and changing only what differs, so that focus,
// typed text, scroll and opened details survive. Everything else works without this script.
"use strict";

const EVERY = 2000;
const EVERY_WHEN_HIDDEN = 10000;
const PATIENCE = 10000;
const NOTICE_LASTS = 8000;

const byId = (id) => document.getElementById(id);
const title = document.title;
let timer, noticeTimer;
let latest = 0; // an answer is dropped if a later request has been made
let isActing = false;

function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  // Nodes that have gone are removed first, since moving an element would blur it.
  const key = (node) => `${node.nodeName}#${node.id ?? ""}`;
  const spare = Map.groupBy(old.childNodes, key);
  const pairs = [...fresh.childNodes].map((node) => [spare.get(key(node))?.shift(), node]);
  for (const node of [...spare.values()].flat()) node.remove();
  let next = old.firstChild;
  for (const [kept, node] of pairs) {
    if (kept) morph(kept, node);
    // Text that stands in an element's way is moved in its own turn.
    while (kept instanceof Element && next instanceof Text) next = next.nextSibling;
    if (kept && kept === next) next = next.nextSibling;
    else old.insertBefore(kept ?? node, next);
  }
}

function showTitle() {
  const alert = byId("frame").dataset.alert;
  document.title = alert ? `● ${alert} · ${title}` : title;
}

function showConnection(trouble) {
  for (const strip of byId("connection").children) strip.hidden = strip.id !== trouble;
  document.body.classList.toggle("stale", trouble !== null);
}

function showNotice(text) {
  byId("notice").textContent = text;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => byId("notice").replaceChildren(), NOTICE_LASTS);
}

// Resolves to the page, or to null if there is none to show.
async function load(address, method = "GET") {
  const turn = ++latest;
  try {
    const response = await fetch(address, { method, signal: AbortSignal.timeout(PATIENCE) });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (turn !== latest) return null;
    const problem = method === "POST" && page.getElementById("problem");
    if (problem) showNotice(problem.textContent);
    if (response.status === 401) showConnection("signed-out");
    else showConnection(response.ok || problem ? null : "failing");
    return response.ok ? page : null;
  } catch {
    if (turn === latest) showConnection("gone");
    return null;
  }
}

async function update() {
  if (isActing) return;
  clearTimeout(timer);
  const isLive = "live" in byId("main").dataset;
  const page = await load(isLive ? location.href : "/pulse");
  if (page) {
    page.getElementById("q").defaultValue = byId("q").defaultValue;
    for (const id of ["frame", "news", "footer", ...(isLive ? ["main"] : [])]) {
      if (byId(id)) morph(byId(id), page.getElementById(id));
    }
    showTitle();
  }
  clearTimeout(timer);
  timer = setTimeout(update, document.hidden ? EVERY_WHEN_HIDDEN : EVERY);
}

document.addEventListener("submit", async (event) => {
  if (!("quick" in event.target.dataset)) return;
  event.preventDefault();
  if (isActing) return;
  isActing = true;
  const page = await load(event.target.action, "POST");
  isActing = false;
  if (page) showNotice(page.getElementById("notice").textContent);
  update();
});

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-quick]");
  if (!link || event.metaKey || event.ctrlKey || event.shiftKey) return;
  event.preventDefault();
  history.replaceState(null, "", link.href);
  update();
});

document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === byId("q") || event.metaKey || event.ctrlKey) return;
  event.preventDefault();
  byId("q").focus();
});

document.addEventListener("visibilitychange", () => document.hidden || update());

const address = new URL(location.href);
if (address.searchParams.has("notice")) {
  showNotice(byId("notice").textContent);
  for (const name of ["notice", "n"]) address.searchParams.delete(name);
  history.replaceState(null, "", address);
}

// The server may be in a container on UTC, so it is told the reader's zone.
const zone = `rooqi_zone=${Intl.DateTimeFormat().resolvedOptions().timeZone}`;
const isZoneKnown = document.cookie.split("; ").includes(zone);
document.cookie = `${zone}; path=/; max-age=31536000; samesite=strict`;

showTitle();
timer = setTimeout(update, isZoneKnown ? EVERY : 0);
