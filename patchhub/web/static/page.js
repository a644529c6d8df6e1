// Conveniences only: every page and form works without this.
"use strict";

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const FOCUSABLE = "a, button, summary, [tabindex]";
const CONFLICT = /^<{7} upstream\n([^]*?)^\|{7} before the patch\n[^]*?^={7}\n([^]*?)^>{7} with the patch$\n?/gm;

function enhance() {
  all("#theme, [data-copy], [data-keep]").forEach((button) => (button.hidden = false));
  all("[data-unscripted]").forEach((link) => (link.hidden = true));
}

function switchTheme() {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  const seconds = root.dataset.theme === system ? 0 : 365 * 86400;
  document.cookie = `patchhub_theme=${root.dataset.theme}; path=/; samesite=lax; max-age=${seconds}`;
}

async function copy(button) {
  const text = button.closest("figure").querySelector("pre");
  try {
    await navigator.clipboard.writeText(text.textContent);
    button.textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(text); // plain HTTP has no clipboard
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

function keepSide(button) {
  const area = button.closest("section").querySelector("textarea");
  const text = area.value.replace(CONFLICT, button.dataset.keep === "upstream" ? "$1" : "$2");
  area.focus();
  area.select();
  if (!document.execCommand("insertText", false, text)) area.value = text; // the first way can be undone
}

// The three sides of a conflict get their own backgrounds. A line is 1.25 rem high, below 0.625 rem of padding.
function tint(area) {
  const sides = { "<<<<<<<": "--theirs", "|||||||": "--former", "=======": "--add" };
  const stops = ["transparent 0 0"];
  let [colour, open] = ["transparent", false];
  area.value.split("\n").forEach((line, row) => {
    const mark = line.slice(0, 7);
    open ||= mark === "<<<<<<<";
    if (!open || !(mark in sides || mark === ">>>>>>>")) return;
    open = mark in sides;
    stops.push(`${colour} 0 ${0.625 + 1.25 * (open ? row : row + 1)}rem`);
    colour = open ? `var(${sides[mark]})` : "transparent";
  });
  area.style.backgroundImage = `linear-gradient(${stops.join()}, transparent 0)`;
}

document.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (event.target.matches("[data-back]") && history.length > 1) {
    event.preventDefault();
    history.back(); // to the form, with what was typed
  }
  if (button?.id === "theme") switchTheme();
  else if (button?.matches("[data-copy]")) copy(button);
  else if (button?.dataset.keep) keepSide(button);
});

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.target.matches("input, textarea, select")) return;
  const actions = all(".act :is(a, button), #decide :is(a, button)");
  const at = actions.indexOf(event.target);
  const next = { "/": document.getElementById("find"), j: actions[at + 1], k: actions.at(Math.max(at, 0) - 1) }[event.key];
  if (!next) return;
  event.preventDefault();
  next.focus();
});

// A field of one line would join the lines of a pasted log.
document.addEventListener("paste", (event) => {
  const text = event.clipboardData.getData("text");
  if (!event.target.matches("input[type=search]") || !text.trim().includes("\n")) return;
  event.preventDefault();
  const form = event.target.form;
  form.append(Object.assign(document.createElement("textarea"), { name: "log", value: text, hidden: true }));
  form.addEventListener("formdata", ({ formData }) => formData.delete("q"), { once: true });
  form.submit();
  form.lastChild.remove();
});

let edited = !!document.querySelector("[role=alert] ~ .editor"); // a refused text is not stored either
document.addEventListener("input", ({ target }) => {
  if (!target.matches(".editor textarea")) return;
  edited = true;
  tint(target);
});

// A second click would be refused as stale, and hide that the first one worked.
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method !== "post" || form.role === "search") return;
  if (form.ariaBusy) event.preventDefault();
  form.ariaBusy = "true";
  edited &&= !form.matches(".editor");
  setTimeout(() => (form.ariaBusy = null), 10000);
});
addEventListener("pageshow", () => all("form[aria-busy]").forEach((form) => (form.ariaBusy = null)));
addEventListener("pageshow", ({ persisted }) => persisted && document.getElementById("inbox") && location.reload());
addEventListener("beforeunload", (event) => edited && event.preventDefault());

// While something is `data-busy`, the page is fetched again, and each `data-live` part that changed is replaced.
const served = new Map(all("[data-live]").map((part) => [part.id, part.outerHTML]));

function replace(old, fresh) {
  if (!fresh || served.get(fresh.id) === fresh.outerHTML) return;
  served.set(fresh.id, fresh.outerHTML);
  const focused = all(FOCUSABLE, old).indexOf(document.activeElement);
  const scrolled = all(".log, .scroll", old).map((box) => [box.scrollLeft, box.scrollTop]);
  old.replaceWith(fresh);
  all(".log, .scroll", fresh).forEach((box, at) => scrolled[at] && box.scrollTo(...scrolled[at]));
  const heir = all(FOCUSABLE, fresh)[focused];
  if (heir && !heir.matches("button")) heir.focus({ preventScroll: true }); // a button may mean something else now
}

async function follow(pause) {
  if (!document.querySelector("[data-busy]")) return;
  await new Promise((done) => setTimeout(done, pause));
  const answer = document.hidden ? null : await fetch(location.href).catch(() => null);
  if (answer?.redirected) return;
  if (answer?.ok) {
    const page = new DOMParser().parseFromString(await answer.text(), "text/html");
    all("[data-live]").forEach((old) => replace(old, page.getElementById(old.id)));
    enhance();
  }
  follow(Math.min(pause * 1.3, 4000));
}

enhance();
all(".editor textarea").forEach(tint);
all(".log mark").forEach((mark) => mark.parentElement.scrollTo(0, mark.offsetTop - 80));
follow(600);
