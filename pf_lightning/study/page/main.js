// Moving between the views, the keys that work in all of them, and keeping the progress current.

import * as foods from "./foods.js";
import { act, dropStep, lastStep, say, showProgress, warn } from "./frame.js";
import * as grid from "./grid.js";
import { byId } from "./parts.js";
import { ask } from "./server.js";
import * as single from "./single.js";

const POLL_MILLISECONDS = 1000;
const views = { single, grid, foods };
const tabs = [...document.querySelectorAll("nav button")];
let current;

async function turnTo(name, ...what) {
  await views[name].open(...what);
  sessionStorage.setItem("view", (current = name));
  for (const tab of tabs) tab.ariaCurrent = String(tab.dataset.view === name);
}

function undo() {
  const last = lastStep();
  const takeBack = async () => {
    const { restored } = await ask("undo", { step: last.step });
    dropStep(last.step);
    say(`Undone: ${last.text}`);
    await turnTo(current, ...(current === "single" && restored.length === 1 ? restored : []));
  };
  if (last) act(takeBack, { failure: "Not undone: ", onConflict: async () => dropStep(last.step) });
}

async function poll() {
  try {
    if (!document.hidden) showProgress((await ask("progress")).progress);
  } catch (error) {
    if (byId("trouble").hidden) warn(error.message);
  }
  setTimeout(poll, POLL_MILLISECONDS);
}

document.onkeydown = (event) => {
  const tab = event.altKey && !event.ctrlKey && tabs[["Digit1", "Digit2", "Digit3"].indexOf(event.code)];
  const command = (event.ctrlKey || event.metaKey) && !event.altKey;
  const view = views[document.querySelector("main:not([hidden])")?.id];
  if (event.isComposing) return;
  if (tab) tab.click();
  else if (command && event.key === "z" && !event.target.value) event.repeat || undo();
  else if (command || (event.altKey && event.key.length > 1) || !view?.onKey(event)) return;
  event.preventDefault();
};

for (const tab of tabs) tab.onclick = () => act(() => turnTo(tab.dataset.view));
byId("undo").onclick = undo;
window.onhashchange = () => location.reload();
act(() => turnTo(sessionStorage.getItem("view") ?? "single")).then(poll);
