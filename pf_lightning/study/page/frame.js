// What is around every view: the progress, messages, and this tab's steps to undo.

import { byId, number, percent } from "./parts.js";
import { Refusal, photoAddress } from "./server.js";

const STEPS = `steps${location.hash}`;
const steps = JSON.parse(sessionStorage.getItem(STEPS) ?? "[]");
let busy = false;

export function showOnly(id) {
  for (const main of document.querySelectorAll("main")) main.hidden = main.id !== id;
  for (const keys of document.querySelectorAll(".keys")) keys.hidden = keys.dataset.for !== id;
}

export function showEmpty(title, text) {
  byId("empty-title").textContent = title;
  byId("empty-text").textContent = text;
  showOnly("empty");
}

export function showProgress({ study, photos, unreviewed, likely_wrong: wrong, outdated, upcoming }) {
  document.title = `${study} – review`;
  byId("study").textContent = study;
  byId("standing").hidden = false;
  byId("reviewed").textContent = `${number(photos - unreviewed)} of ${number(photos)} reviewed`;
  Object.assign(byId("share"), { max: photos || 1, value: photos - unreviewed });
  byId("estimate").hidden = wrong === null || !unreviewed;
  byId("estimate").classList.toggle("updating", outdated > 0);
  byId("wrong").textContent = `${wrong < 0.5 ? "Fewer than 1" : `About ${number(Math.round(wrong))}`} likely wrong`;
  byId("wrong-note").textContent = `of ${number(unreviewed)} unreviewed · ${percent(1 - wrong / photos)} of the study likely right`;
  for (const meal of upcoming) photoAddress(meal, "large");
}

export function say(text, saved = false) {
  byId("status").textContent = text;
  byId("status").classList.toggle("saved", saved);
}

export function warn(text) {
  byId("trouble").textContent = text && `${text[0].toUpperCase()}${text.slice(1)}.`;
  byId("trouble").hidden = !text;
}

/** Call it only with a step that the study returned: by then that is on the disk. */
export function saved(step, text) {
  steps.push({ step, text });
  keepSteps();
  say(`Saved: ${text}`, true);
}

export const lastStep = () => steps.at(-1);

export function dropStep(step) {
  steps.splice(0, steps.length, ...steps.filter((kept) => kept.step !== step));
  keepSteps();
}

function keepSteps() {
  sessionStorage.setItem(STEPS, JSON.stringify(steps));
  byId("undo").disabled = !steps.length;
}

/** One action at a time, so that a second key press cannot answer a photo that was not yet seen. */
export async function act(action, { failure = "", onConflict } = {}) {
  if (busy) return;
  document.body.ariaBusy = busy = true;
  try {
    await action();
    warn("");
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    if (error.status === 409) await onConflict?.().catch(() => {});
    say("");
    warn(failure + error.message);
  } finally {
    document.body.ariaBusy = busy = false;
  }
}

keepSteps();
