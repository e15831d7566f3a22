// Many photos with one suggestion, to confirm at a glance.

import { act, saved, say, showEmpty, showOnly, showProgress } from "./frame.js";
import { byId, counted, foodName, label, moveFocus, names, number, percent, sideEntry, span, tile } from "./parts.js";
import { ask } from "./server.js";

let groups = [], chosen, tiles = [];

export async function open(foods = chosen ? names(chosen.foods) : []) {
  const page = await ask("groups", { foods });
  showProgress(page.progress);
  groups = page.groups;
  chosen = groups.find((group) => JSON.stringify(names(group.foods)) === JSON.stringify(page.chosen));
  if (!chosen) {
    const left = page.progress.unreviewed;
    return showEmpty("Nothing to confirm here", left ? `${counted(left, "photo")} left to look at in One by one.` : "Every photo is reviewed.");
  }
  const entry = (group) => sideEntry(span("", label(group.foods)), number(group.photos), group === chosen, () => go(group));
  byId("groups").replaceChildren(...groups.map(entry));
  byId("group-name").replaceChildren(...chosen.foods.flatMap((food, place) => [place ? " + " : "", foodName(food)]));
  showOnly("grid");
  tiles = page.tiles.slice(0, fitting()).map((meal) => tickable(meal, page.progress.likely_wrong !== null));
  byId("tiles").replaceChildren(...tiles);
  byId("groups").children[groups.indexOf(chosen)].scrollIntoView({ block: "nearest", inline: "nearest" });
  tiles[0].focus({ preventScroll: true });
  count();
  await Promise.all(tiles.map((element) => element.ready));
}

/** Only as many as can be seen without scrolling, so that none is confirmed unseen. */
function fitting() {
  const box = byId("tiles");
  const style = getComputedStyle(box);
  const [columns, gap] = [style.gridTemplateColumns.split(" "), parseFloat(style.rowGap)];
  const height = parseFloat(columns[0]) * 0.8 + parseFloat(style.getPropertyValue("--caption"));
  return columns.length * Math.max(1, Math.floor((box.clientHeight + gap) / (height + gap)));
}

const go = (group) => group && act(() => open(names(group.foods)));
const withTick = (state) => tiles.filter((element) => element.ariaChecked === state).map((element) => element.meal);

function tickable(meal, calibrated) {
  const element = Object.assign(tile(meal, meal.person, calibrated && percent(meal.sure)), { meal, role: "checkbox" });
  element.ready.then((shown) => {
    element.ariaChecked = String(shown);
    count();
  });
  element.onclick = () => {
    element.ariaChecked = String(element.ariaChecked !== "true");
    count();
  };
  return element;
}

function count() {
  const [ticked, unticked] = [withTick("true").length, withTick("false").length];
  byId("confirm-text").textContent = ticked || !unticked ? `Confirm ${counted(ticked, "photo")}` : "None of these";
}

function confirm() {
  const save = async () => {
    const [meals, doubted] = [withTick("true"), withTick("false").map((meal) => meal.id)];
    const { step } = await ask("bulk", { meals, doubted, foods: names(chosen.foods) });
    if (step) saved(step, `${label(chosen.foods)} for ${counted(meals.length, "photo")}`);
    else say(`${counted(doubted.length, "photo")} moved to One by one.`);
    await open();
  };
  return act(save, { failure: "Not saved: ", onConflict: open });
}

export function onKey(event) {
  const turn = { n: 1, p: -1 }[event.key.toLowerCase()];
  if (turn) go(groups[groups.indexOf(chosen) + turn]);
  else if (event.key !== "Enter" || event.target.closest("nav, aside, footer")) {
    return moveFocus(byId(event.target.closest("aside") ? "groups" : "tiles"), event.key);
  } else if (!event.repeat) confirm();
  return true;
}

byId("confirm").onclick = confirm;
