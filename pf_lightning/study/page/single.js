// One photo at a time.

import { act, saved, say, showEmpty, showOnly, showProgress } from "./frame.js";
import { byId, foodName, label, make, names, percent, picture, span, tile, timeOf } from "./parts.js";
import { ask } from "./server.js";

const TITLES = { typed: "Typed earlier", confirmed: "Confirmed earlier", bulk: "Accepted in the grid" };
const search = byId("search");
let meal, plate, options, highlighted, edited, afterwards;
let searching = Promise.resolve();

/** The least sure photo or, given an id, that one. `then` takes the place of the next photo. */
export async function open(id, then) {
  await show(await ask(id ? `meals/${id}` : "next"));
  afterwards = then;
}

async function show(card) {
  showProgress(card.progress);
  if (!card.meal) {
    meal = null;
    return showEmpty("Every photo is reviewed", "Stop the review with Ctrl+C in its terminal, and export the sheet.");
  }
  byId("photo").replaceChildren(await picture(card.meal, "large"));
  meal = card.meal;
  [plate, edited] = [meal.origin ? meal.foods : meal.suggested, false];
  byId("person").textContent = meal.person;
  byId("time").textContent = timeOf(meal);
  byId("file").textContent = meal.file;
  const similar = meal.similar.map(similarTile);
  byId("similar").replaceChildren(...(similar.length ? similar : [span("quiet", "Photos that you confirm will show here.")]));
  showOnly("single");
  document.activeElement.blur();
  clearSearch();
}

function similarTile(other) {
  const onclick = () => {
    [plate, edited] = [other.foods, true];
    document.activeElement.blur();
    clearSearch();
  };
  return Object.assign(tile(other, label(other.foods), other.person), { onclick, title: `Use ${label(other.foods)}` });
}

const onPlate = (food) => names(plate).includes(food.name);
const chanceOf = (food) => meal.suggestions.find((one) => one.name === food.name)?.probability ?? null;
// A lone suggestion is far more often wrong than incomplete.
const replaces = () => !edited && plate.length === 1;

function draw() {
  byId("plate-title").textContent = edited ? "On the plate" : (TITLES[meal.origin] ?? "Suggested");
  byId("plate").replaceChildren(...(plate.length ? plate.map(chip) : [make("li", { className: "quiet" }, "Choose a food below.")]));
  byId("accept").disabled = !plate.length;
  byId("enter-does").textContent = replaces() ? "use instead" : "add or remove";
  const nothing = make("li", { className: "quiet" }, search.value ? "Nothing on the food list matches." : "");
  byId("options").replaceChildren(...(options.length ? options.map(optionRow) : [nothing]));
  search.setAttribute("aria-activedescendant", highlighted < 0 ? "" : `option-${highlighted}`);
  byId(`option-${highlighted}`)?.scrollIntoView({ block: "nearest" });
}

function chip(food) {
  const remove = make("button", { ariaLabel: `Remove ${food.name}`, onclick: () => choose(food) }, "×");
  return make("li", { className: "chip", title: food.code ?? "" }, span("food", make("bdi", {}, food.name)), remove);
}

function optionRow(food, place) {
  const chance = chanceOf(food);
  const synonym = food.matched && ![food.name, food.code].includes(food.matched) && food.matched;
  const more = make("button", { className: "more", tabIndex: -1 }, onPlate(food) ? "✓" : "+");
  more.ariaLabel = more.title = onPlate(food) ? "Remove from the plate" : "Add to the plate";
  const row = make(
    "li",
    { id: `option-${place}`, role: "option", ariaSelected: String(place === highlighted) },
    span("name", food.isNew && span("tag", "New food"), foodName(food), synonym && span("quiet", synonym)),
    chance !== null && make("progress", { value: chance, ariaHidden: "true" }),
    chance !== null && span("chance", percent(chance)),
    more,
  );
  row.classList.toggle("taken", onPlate(food));
  row.onclick = (event) => choose(food, event.target === more || event.shiftKey, event.target !== more);
  return row;
}

function choose(food, adding = false, keeping = false) {
  if (!onPlate(food)) plate = replaces() && !adding ? [food] : [...plate, food];
  else if (!search.value && !(keeping && replaces())) plate = plate.filter((other) => other.name !== food.name);
  edited = true;
  clearSearch();
}

function clearSearch() {
  [search.value, options, highlighted] = ["", meal.suggestions, -1];
  draw();
}

async function find() {
  const text = search.value;
  if (!text.trim()) return clearSearch();
  const found = await ask("search", { text }).catch(() => ({ foods: [] }));
  if (text !== search.value) return;
  [options, highlighted] = [[...found.foods, ...(found.new ? [{ name: found.new, isNew: true }] : [])], 0];
  draw();
}

function answer(foods) {
  const offered = names([...meal.suggestions, ...meal.foods]);
  const origin = foods.length && names(foods).every((name) => offered.includes(name)) ? "confirmed" : "typed";
  const save = async () => {
    const card = await ask("answer", { meal, foods: names(foods), origin });
    saved(card.step, `${label(foods)} for ${meal.person}`);
    await (afterwards ? afterwards() : card.progress ? show(card) : open());
  };
  return act(save, { failure: "Not saved: ", onConflict: () => open(meal.id, afterwards).catch(() => open()) });
}

function skip() {
  return act(async () => {
    await (afterwards ? afterwards() : show(await ask("skip", { meal: meal.id })));
    if (!afterwards) say("Skipped. It comes back at the end.");
  });
}

async function enter(adding) {
  await searching; // A quick typist is ahead of the results.
  if (options[highlighted]) choose(options[highlighted], adding, true);
  else if (!search.value && !adding && plate.length) answer(plate);
}

function highlight(step) {
  highlighted = Math.max(search.value ? 0 : -1, Math.min(options.length - 1, highlighted + step));
  draw();
}

/** Whether it took the key. */
export function onKey(event) {
  const idle = !search.value;
  const action = {
    Enter: event.target.tagName !== "BUTTON" && (() => enter(event.shiftKey)),
    ArrowDown: () => highlight(highlighted < 0 && replaces() ? 2 : 1),
    ArrowUp: () => highlight(-1),
    ArrowRight: idle && skip,
    Delete: idle && (() => answer([])),
    Backspace: idle && plate.length && (() => choose(plate.at(-1))),
    Escape: idle && highlighted < 0 && afterwards ? skip : clearSearch,
  }[event.key];
  if (!action && event.key !== " " && (event.key.length === 1 || ["Dead", "Process"].includes(event.key))) search.focus();
  // A key that is held down moves through the list, and does nothing else.
  if (action && (!event.repeat || ["ArrowDown", "ArrowUp"].includes(event.key))) action();
  if (action && event.target !== search) document.activeElement.blur();
  return Boolean(action);
}

search.oninput = () => (searching = find());
byId("accept").onclick = () => answer(plate);
byId("skip").onclick = skip;
byId("no-food").onclick = () => answer([]);
