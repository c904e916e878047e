// Keeps the page current by fetching its own address again.

const { morph } = /** @type {typeof import("./morph.js")} */ (await import(`./morph.js${new URL(import.meta.url).search}`));

const PATIENCE_MS = 10_000;
// A mouse left on a wall display must not hold the order for ever.
const HOLD_MS = 60_000;

/** @param {string} id */
const byID = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const main = byID("main");
const pause = byID("pause");
const searchBox = () => /** @type {HTMLInputElement | null} */ (document.getElementById("search"));

let paused = false;
/** Why the latest fetch gave no page, or "" if it gave one. */
let lost = "";
let title = document.title;
let fetchedAt = Date.now();
let touchedAt = 0;
let timer = 0;
let request = new AbortController();

/** @param {Element} list */
function held(list) {
  const pointed = matchMedia("(hover: none)").matches ? list.matches(":active") : list.matches(":hover");
  return Date.now() - touchedAt < HOLD_MS && (pointed || list.querySelector(":focus-visible") !== null);
}

/** @param {boolean} asked Whether the reader changed the view, and so expects rows to move. */
async function refresh(asked) {
  stop();
  const { signal } = (request = new AbortController());
  const { page, status, url } = await fetchPage(AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)]));
  if (signal.aborted) return;

  // A proxy's error page or a login form is no answer either.
  const next = page?.querySelector("html[data-edition] #main");
  lost = next ? "" : whyLost(status);
  if (page && next) {
    if (page.documentElement.dataset.edition !== document.documentElement.dataset.edition) location.reload();
    if (url) history.replaceState(null, "", url);
    morph(main, next, (list) => !asked && held(list));
    if (asked) document.forms.namedItem("span")?.reset();
    byID("to-silences").hidden = page.getElementById("to-silences")?.hidden ?? true;
    title = page.title;
    fetchedAt = Date.now();
    document.dispatchEvent(new Event("refreshed"));
  }
  showState();
  schedule();
}

/** @param {AbortSignal} signal */
async function fetchPage(signal) {
  try {
    const response = await fetch(location.href, { signal });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    // The server redirects from typed times to exact ones.
    return { page, status: response.status, url: response.redirected ? response.url : "" };
  } catch {
    return { page: null, status: 0, url: "" };
  }
}

/** @param {number} status */
function whyLost(status) {
  if (status === 401 || status === 407) return "You are not signed in. Reload the page to sign in.";
  return status === 403 ? "Access to Headway was refused." : "Headway is not answering.";
}

// A pause holds a page that was fetched, so one that failed is tried again.
function schedule() {
  if (!paused || lost) timer = setTimeout(refresh, Number(main.dataset.refresh), false);
}

function stop() {
  clearTimeout(timer);
  request.abort();
}

/** @param {number} ms */
function ago(ms) {
  const seconds = Math.floor(ms / 1000);
  if (seconds < 120) return `${seconds}s ago`;
  return seconds < 7200 ? `${Math.floor(seconds / 60)}m ago` : `${Math.floor(seconds / 3600)}h ago`;
}

function showState() {
  const { age, stale, sight } = main.dataset;
  let state = "Live";
  if (lost) state = "Offline";
  else if (paused) state = "Paused";
  else if (stale !== undefined) state = "Stale";
  else if (sight) state = sight === "blind" ? "No data" : "Partial";

  const verb = sight === "blind" && stale === undefined ? "tried" : "measured";
  const measured = age === undefined ? "nothing measured yet" : `${verb} ${ago(Number(age) + Date.now() - fetchedAt)}`;
  byID("pulse").textContent = `${state} · ${measured}`;
  if (byID("why-lost").textContent !== lost) byID("why-lost").textContent = lost;
  byID("lost").hidden = !lost;
  document.body.dataset.state = state.toLowerCase();
  document.body.classList.toggle("holding", [...main.querySelectorAll("[data-steady]")].some(held));
  document.title = state === "Live" ? title : `${state}: ${title}`;
}

pause.hidden = false;
pause.addEventListener("click", () => {
  paused = !paused;
  pause.textContent = paused ? "Resume" : "Pause";
  showState();
  if (paused && !lost) stop();
  else refresh(false);
});

/** @param {HTMLElement} element */
function focusOn(element) {
  element.focus({ preventScroll: true });
  element.scrollIntoView();
}

// Under a <base>, the link itself would leave the view.
byID("skip").addEventListener("click", (event) => {
  event.preventDefault();
  focusOn(main);
});

main.addEventListener("input", ({ target }) => {
  if (!(target instanceof HTMLInputElement) || target !== searchBox()) return;
  const url = new URL(location.href);
  url.searchParams.delete("page");
  if (target.value) url.searchParams.set("q", target.value);
  else url.searchParams.delete("q");
  stop();
  timer = setTimeout(refresh, 120, true);
  history.replaceState(null, "", url);
});

main.addEventListener("submit", (event) => {
  const form = event.target;
  if (form instanceof HTMLFormElement && form.method === "post") return;
  event.preventDefault();
  if (!(form instanceof HTMLFormElement) || form.name !== "span") return;
  const url = new URL(form.action);
  for (const [name, value] of new FormData(form)) {
    if (typeof value === "string" && (value || name === "group")) url.searchParams.set(name, value);
  }
  history.pushState(null, "", url);
  refresh(true);
});

// A link to another view of this page keeps the scroll position and the focus.
main.addEventListener("click", (event) => {
  const link = event.target instanceof Element && event.target.closest("a[data-view]");
  if (!(link instanceof HTMLAnchorElement) || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  history.pushState(null, "", link.href);
  const paged = link.closest("[data-paged]");
  if (link.rel && paged instanceof HTMLElement) focusOn(paged);
  refresh(true);
});

// A cell of the heat map finds its row. Its tip begins with the partition's name, which has no colon.
main.addEventListener("click", ({ target }) => {
  const search = searchBox();
  if (!search || !(target instanceof HTMLElement) || !target.dataset.tip) return;
  search.value = target.dataset.tip.split(":")[0];
  search.dispatchEvent(new Event("input", { bubbles: true }));
  search.scrollIntoView({ block: "center" });
});

addEventListener("popstate", () => {
  const search = searchBox();
  if (search) search.value = new URLSearchParams(location.search).get("q") ?? "";
  refresh(true);
});

addEventListener("keydown", (event) => {
  touchedAt = Date.now();
  const search = searchBox();
  if (event.key === "/" && search && !(event.target instanceof HTMLInputElement) && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    search.select();
    search.focus();
  }
});
addEventListener("pointermove", () => (touchedAt = Date.now()));

document.addEventListener("visibilitychange", () => {
  if (!document.hidden && !paused) refresh(false);
});

setInterval(showState, 1000);
showState();
schedule();

export {};
