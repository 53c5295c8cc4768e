// A form's reply is one sentence. After it, and now and then, the page fetches itself and is morphed into place.
// What the owner has typed, and a card that they may be reading, are marked so that the morph leaves them alone.

const SKIP = "hx-morph-skip";
const PAUSE_SECONDS = { busy: 1.5, idle: 20 };
const OUT_OF_DATE = 412;
const ASK_FIRST = 428;
const STEADY_SECONDS = 1;
const UNREACHABLE = "Pulse cannot be reached. What you see may be out of date.";

const byId = (id) => document.getElementById(id);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

const unsaved = new WeakMap(); // For each form with edits, the last of them.
const forced = new WeakSet();
let nextRefresh, toastEnds, focusFallbacks, placesBefore, movedAt;

function toast(text, lasts = true) {
  byId("toast").textContent = text;
  clearTimeout(toastEnds);
  if (lasts) toastEnds = setTimeout(() => toast("", false), 5000);
}

function refresh() {
  htmx.trigger(byId("live"), "refresh");
}

function refreshLater() {
  clearTimeout(nextRefresh);
  const seconds = PAUSE_SECONDS[byId("main").dataset.pace];
  if (seconds) nextRefresh = setTimeout(() => document.hidden || refresh(), seconds * 1000);
}

function showStop() {
  const slider = byId("stop");
  if (!slider) return;
  all("#meanings p").forEach((meaning, stop) => (meaning.hidden = stop !== slider.valueAsNumber));
  all("#stops span").forEach((name, stop) => name.classList.toggle("chosen", stop === slider.valueAsNumber));
  slider.ariaValueText = byId("stops").querySelector(".chosen").textContent;
}

// A click that was aimed before the cards moved would answer one that has not been read.
function cardsMoved() {
  movedAt = performance.now();
}

function answerPlaces() {
  const place = (form) => Math.round(form.querySelector(".answers").getBoundingClientRect().top);
  return all(".answer").map((form) => `${form.id} ${form.elements.stamp.value} ${place(form)}`);
}

function rememberDraft(box) {
  const { base = box.defaultValue } = JSON.parse(sessionStorage.getItem(box.id)) ?? {};
  if (box.value === box.defaultValue) sessionStorage.removeItem(box.id);
  else sessionStorage.setItem(box.id, JSON.stringify({ base, text: box.value }));
}

// An edit goes back in its box. If the draft that it began from has changed, the new one is shown too.
function restoreDrafts() {
  for (const card of all(".settled")) sessionStorage.removeItem(`${card.id}-draft`);
  for (const box of all(`[name="draft"]:not([${SKIP}])`)) {
    const edit = JSON.parse(sessionStorage.getItem(box.id));
    if (!edit) continue;
    const newer = box.form.querySelector(".newer");
    newer.hidden = edit.base === box.defaultValue;
    newer.querySelector("pre").textContent = box.defaultValue;
    box.value = edit.text;
    box.dispatchEvent(new Event("input"));
  }
}

function thaw(form, { fields }) {
  const card = form.closest(".card");
  for (const part of card ? [card, card.firstElementChild, form.elements.draft] : []) part?.removeAttribute(SKIP);
  if (!fields) return;
  for (const field of form.elements) field.removeAttribute(SKIP);
  unsaved.delete(form);
}

function askFirst(form, text) {
  byId("ask-text").textContent = text;
  byId("ask").returnValue = "";
  byId("ask").onclose = () => {
    if (byId("ask").returnValue !== "yes") return;
    forced.add(form);
    form.requestSubmit();
  };
  byId("ask").showModal();
}

function formAnswered(form, { response, text, lastEdit }) {
  if (response?.status === ASK_FIRST) return askFirst(form, text);
  const wentWell = response?.status < 300;
  const said = text ?? "Pulse cannot be reached. Try again.";
  const staysBeside = !wentWell && form.matches(".answer, .edited:not(.instant)");
  form.querySelector(".problem").textContent = staysBeside ? said : "";
  if (!staysBeside || response?.status === OUT_OF_DATE) toast(said);
  if (wentWell || form.matches(".instant")) thaw(form, { fields: unsaved.get(form) === lastEdit });
  else if (response?.status === OUT_OF_DATE) thaw(form, { fields: false });
  refresh();
}

function refreshAnswered({ response, text, request }) {
  if (request.signal.aborted && request.signal.reason !== "timeout") return; // A later one took its place.
  const wentWell = response?.status < 300;
  if (!wentWell) toast(text ?? UNREACHABLE, false);
  else if (byId("live").dataset.failing) toast("", false);
  byId("live").dataset.failing = wentWell ? "" : "yes";
  refreshLater();
}

document.addEventListener(
  "input",
  (event) => {
    const { form } = event.target;
    if (!form) return;
    unsaved.set(form, event);
    form.classList.add("edited");
    for (const part of [event.target, form.closest(".card")]) part?.setAttribute(SKIP, "");
    if (event.target.name === "draft") rememberDraft(event.target);
    if (!form.matches(".answer")) form.querySelector(".problem").textContent = "";
    showStop();
  },
  true,
);

document.addEventListener("click", (event) => {
  const { dataset, form } = event.target;
  const isPointerOnAnswer = event.detail > 0 && event.target.closest(".answers button");
  if (isPointerOnAnswer && performance.now() - movedAt < STEADY_SECONDS * 1000) {
    event.preventDefault();
    toast("The page had just moved, so that click did nothing. Look, then choose again.");
  } else if (dataset.stop) {
    byId("stop").value = dataset.stop;
    byId("stop").dispatchEvent(new Event("input"));
  } else if ("needsNote" in dataset && !form.elements.note.value.trim()) {
    event.preventDefault();
    form.elements.note.closest("details").open = true;
    form.elements.note.focus();
  }
});

document.addEventListener("focusin", async ({ target }) => {
  if (target.id !== "timezone") return;
  target.select(); // The list shows only what matches the text, so typing should replace it.
  if (byId("zones").options.length) return;
  const reply = await fetch("/zones").catch(() => null);
  if (reply?.ok) byId("zones").replaceChildren(...(await reply.text()).split("\n").map((zone) => new Option(zone, zone)));
});

window.addEventListener("hashchange", cardsMoved);
document.addEventListener("visibilitychange", () => !document.hidden && byId("main").dataset.pace && refresh());

document.addEventListener("htmx:config:request", ({ detail: { ctx } }) => {
  const { sourceElement: source, request } = ctx;
  request.headers["X-CSRF-Token"] = document.body.dataset.csrf;
  ctx.lastEdit = unsaved.get(source);
  if (forced.delete(source)) request.body.set("force", "true");
  if (source.id !== "live") return;
  request.action = location.pathname + location.search;
  request.body.set("cards", all("[data-card]").map((card) => card.dataset.card).join(" "));
});

document.addEventListener("htmx:before:swap", (event) => {
  const { sourceElement: source, response } = event.detail.ctx;
  if (source.id !== "live" || response.status >= 300) return event.preventDefault();
  placesBefore = answerPlaces();
  // A card that turns out to be answered keeps its height, so that the next does not slide under the pointer.
  for (const card of all(".card:not(.settled)")) card.style.minHeight = `${card.getBoundingClientRect().height}px`;
  focusFallbacks = [];
  for (let part = document.activeElement; part; part = part.parentElement) {
    if (part.id && part.matches('[tabindex="-1"], button, input')) focusFallbacks.push(part.id);
  }
});

document.addEventListener("htmx:after:swap", () => {
  for (const form of all("#main form")) {
    if (unsaved.has(form)) form.classList.add("edited");
    else if (!form.matches(".answer")) form.reset(); // To what the server now says.
  }
  for (const card of all(".card:not(.settled)")) card.style.minHeight = "";
  showStop();
  restoreDrafts();
  if (answerPlaces().some((place) => !placesBefore.includes(place))) cardsMoved();
  // The button that was pressed may have gone. Focus then goes to what held it, not to the top of the page.
  if (document.activeElement === document.body) focusFallbacks.map(byId).find(Boolean)?.focus({ preventScroll: true });
});

document.addEventListener("htmx:finally:request", ({ detail: { ctx } }) => {
  if (ctx.sourceElement.id === "live") refreshAnswered(ctx);
  else formAnswered(ctx.sourceElement, ctx);
});

showStop();
restoreDrafts();
cardsMoved();
refreshLater();
