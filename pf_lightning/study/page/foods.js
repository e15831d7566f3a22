// The foods that have been given so far: their photos, renaming and merging.

import { act, dropStep, saved, say, showEmpty, showOnly, showProgress } from "./frame.js";
import { byId, counted, foodName, label, make, moveFocus, number, sideEntry, span, tile } from "./parts.js";
import { ask } from "./server.js";
import * as single from "./single.js";

const TILES_A_PAGE = 48;
const ORIGINS = { typed: "typed", confirmed: "confirmed", bulk: "in the grid" };
const newName = byId("new-name");
let foods = [], chosen, waiting = [];

export async function open(name = chosen?.name) {
  const [page, empty] = await Promise.all([ask("foods"), ask("labelled", {})]);
  showProgress(page.progress);
  foods = [...page.foods, ...(empty.tiles.length ? [{ name: "", photos: empty.tiles.length }] : [])];
  chosen = foods.find((food) => food.name === name || food.code === name) ?? foods[0];
  if (!chosen) return showEmpty("No foods yet", "The foods that you confirm will be listed here.");
  waiting = chosen.name ? (await ask("labelled", { food: chosen.name })).tiles : empty.tiles;
  byId("food-name").replaceChildren(shown(chosen), span("quiet", counted(chosen.photos, "photo")));
  byId("renaming").hidden = !chosen.name;
  byId("renames").replaceChildren(...page.renames.filter((one) => one.new === chosen.name).map(renameRow));
  byId("labelled").replaceChildren();
  newName.value = "";
  showOnly("foods");
  for (const draw of [drawList, drawMore, drawButton]) draw();
  byId("used").querySelector("[aria-current=true]")?.focus();
}

const shown = (food) => (food.name ? foodName(food) : span("food", make("i", {}, "No food")));

function drawList() {
  const wanted = byId("filter").value.trim().toLowerCase();
  const matching = foods.filter((food) => `${food.name} ${food.code ?? ""}`.toLowerCase().includes(wanted));
  const entry = (food) => sideEntry(shown(food), number(food.photos), food === chosen, () => act(() => open(food.name)));
  byId("used").replaceChildren(...matching.map(entry));
  if (matching.length && !matching.includes(chosen)) byId("used").firstChild.tabIndex = 0;
}

function drawMore() {
  for (const meal of waiting.splice(0, TILES_A_PAGE)) {
    const others = meal.foods.filter((food) => food.name !== chosen.name);
    const element = tile(meal, others.length ? `+ ${label(others)}` : meal.person, ORIGINS[meal.origin]);
    element.onclick = () => act(() => single.open(meal.id, open));
    byId("labelled").append(element);
  }
  byId("more").hidden = !waiting.length;
}

function drawButton() {
  const typed = newName.value.trim().toLowerCase();
  const merges = foods.some((food) => food !== chosen && typed && [food.name.toLowerCase(), food.code].includes(typed));
  byId("rename").textContent = merges ? "Merge" : "Rename";
}

function renameRow({ step, old }) {
  const undo = async () => {
    await ask("undo", { step });
    dropStep(step);
    say(`Undone: ${old} has its name again`);
    await open(old);
  };
  return make("li", {}, span("", "Includes what was called ", make("b", {}, old)), make("button", { onclick: () => act(undo) }, "Undo"));
}

export function onKey(event) {
  if (event.target.tagName === "INPUT") return false;
  return moveFocus(byId(event.target.closest("#labelled") ? "labelled" : "used"), event.key);
}

newName.oninput = async () => {
  drawButton();
  const found = await ask("search", { text: newName.value }).catch(() => ({ foods: [] }));
  byId("names").replaceChildren(...found.foods.map((food) => make("option", { value: food.name }, food.code)));
};
byId("renaming").onsubmit = (event) => {
  event.preventDefault();
  const rename = async () => {
    const { step, name } = await ask("rename", { old: chosen.name, new: newName.value });
    saved(step, `${chosen.name} is now ${name}`);
    await open(name);
  };
  act(rename, { failure: "Not renamed: " });
};
byId("filter").oninput = drawList;
byId("more").onclick = drawMore;
