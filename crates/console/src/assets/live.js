// Keeps a page up to date. Everything else works without it.

const main = /** @type {HTMLElement} */ (document.getElementById("main"));
const notice = /** @type {HTMLElement} */ (document.getElementById("stale"));
const log = document.getElementById("log-text");
const FOCUSABLE = "a, button, input, summary, [tabindex]";

/** Each part as the server last sent it, so that one which the reader has only unfolded is left alone. */
const served = new Map([...main.querySelectorAll("[data-live]")].map((part) => [part.id, part.innerHTML]));

/** Trying again will not help. */
class Ended extends Error {}

/** @param {string} address @param {Record<string, string>} headers */
async function get(address, headers) {
  const response = await fetch(address, { headers, redirect: "manual" });
  if (response.type === "opaqueredirect") throw new Ended("Your session has ended. Reload the page to sign in.");
  if ([403, 404].includes(response.status)) throw new Ended("This is gone, or you may no longer see it. Reload the page to see why.");
  if (!response.ok) throw new Error(response.statusText);
  return response;
}

/** Keeps what the reader has unfolded, typed, scrolled and focused. @param {Element} old @param {Element} fresh */
function replace(old, fresh) {
  for (const details of fresh.querySelectorAll("details")) {
    const former = document.getElementById(details.id);
    if (former instanceof HTMLDetailsElement) details.open = former.open;
  }
  const [typed, field] = [old, fresh].map((part) => part.querySelector("input[name=reason]"));
  if (typed instanceof HTMLInputElement && field instanceof HTMLInputElement) field.value = typed.value;
  /** Focus never passes to another control: a key meant for Cancel must not approve. @param {Element} control */
  const identity = (control) => control.getAttribute("href") ?? `${control.tagName} ${control.textContent}`;
  const focused = old.contains(document.activeElement) && document.activeElement && identity(document.activeElement);
  const scrolled = old.querySelector(".canvas")?.scrollLeft ?? 0;
  old.replaceChildren(...fresh.childNodes);
  old.querySelector(".canvas")?.scrollTo(scrolled, 0);
  const controls = focused ? [...old.querySelectorAll(FOCUSABLE)] : [];
  const same = controls.find((it) => it.matches(':not([type=hidden], [tabindex="-1"])') && identity(it) === focused);
  if (same instanceof HTMLElement || same instanceof SVGElement) same.focus({ preventScroll: true });
}

async function refreshPage() {
  const response = await get(location.href, { "nigari-version": main.dataset.version ?? "" });
  if (response.status === 204) return;
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html").getElementById("main");
  if (!fresh || fresh.dataset.subject !== main.dataset.subject) {
    throw new Ended("This was replaced by another of the same name, or your rights have changed. Reload the page.");
  }
  Object.assign(main.dataset, fresh.dataset);
  for (const part of fresh.querySelectorAll("[data-live]")) {
    const old = document.getElementById(part.id);
    if (!old || served.get(part.id) === part.innerHTML) continue;
    served.set(part.id, part.innerHTML);
    replace(old, part);
  }
}

/** @param {HTMLElement} log */
async function refreshLog(log) {
  const response = await get(`${log.dataset.source}?after=${log.dataset.mark}`, {});
  const text = await response.text();
  const follows = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
  if (response.headers.get("nigari-continues") !== "true") log.firstElementChild?.replaceChildren(text);
  else if (text) log.firstElementChild?.append(text);
  log.dataset.mark = response.headers.get("nigari-mark") ?? "";
  if (follows) log.scrollTop = log.scrollHeight;
}

async function keepUp() {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, 1000 * Number(main.dataset.every)));
    if (document.hidden) continue;
    try {
      await refreshPage();
      if (log) await refreshLog(log);
      notice.textContent = "";
    } catch (error) {
      notice.textContent = error instanceof Ended ? error.message : "The console does not answer, so this may be out of date.";
      // The reader may no longer be allowed to see the page, and its buttons would only fail.
      if (error instanceof Ended) return main.replaceChildren(notice);
    }
  }
}

document.addEventListener("keydown", (event) => {
  const search = document.getElementById("search");
  if (event.key !== "/" || !search || event.target !== document.body) return;
  event.preventDefault();
  search.focus();
});

log?.scrollTo(0, log.scrollHeight);
if (main.dataset.every) void keepUp();
