// What the views are made of. Text only ever enters the page as a text node.

import { photoAddress } from "./server.js";

export const byId = (id) => document.getElementById(id);
export const number = (count) => count.toLocaleString("en");
export const counted = (count, word) => `${number(count)} ${word}${count === 1 ? "" : "s"}`;
export const names = (foods) => foods.map((food) => food.name);
export const label = (foods) => names(foods).join(" + ") || "no food";
export const percent = (share) => (share < 0.005 ? "<1%" : share > 0.995 ? ">99%" : `${Math.round(100 * share)}%`);

export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

export const span = (className, ...children) => make("span", { className }, ...children);
export const foodName = (food) => span("food", make("bdi", {}, food.name), food.code && food.code !== food.name && span("code", food.code));

/** On the clock of the place where it was eaten, wherever the reviewer is. */
export function timeOf(meal) {
  if (!meal.eaten_at) return "no time";
  const parts = { weekday: "short", day: "numeric", month: "short", year: "numeric", hour: "2-digit", minute: "2-digit" };
  return new Date(`${meal.eaten_at.slice(0, 19)}Z`).toLocaleString(undefined, { ...parts, timeZone: "UTC" });
}

/** The photo once it can be drawn, or else the reason why not. */
export async function picture(meal, size) {
  try {
    const image = make("img", { src: await photoAddress(meal.id, size), alt: `Photo by ${meal.person}`, draggable: false });
    await image.decode();
    return image;
  } catch (error) {
    const cure = "If the photos have moved, add their folder to the study again.";
    return span("missing", size === "large" ? `This photo cannot be shown: ${error.message}. ${cure}` : "No photo");
  }
}

/** `ready` becomes whether its photo could be shown. */
export function tile(meal, caption, note) {
  const frame = span("frame");
  const element = make("button", { className: "tile", title: `${meal.person}, ${timeOf(meal)}` }, frame);
  element.append(span("caption", make("bdi", {}, caption), note && span("quiet", note)));
  element.ready = picture(meal, "small").then((shown) => frame.appendChild(shown).tagName === "IMG");
  return element;
}

export function sideEntry(content, count, current, onclick) {
  return make("button", { ariaCurrent: String(current), tabIndex: current ? 0 : -1, onclick }, content, span("count", count));
}

/** Arrow keys move the focus among a container's children, laid out in rows. */
export function moveFocus(container, key) {
  const items = [...container.children];
  const width = items.filter((item) => item.offsetTop === items[0].offsetTop).length;
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -width, ArrowDown: width }[key];
  const at = items.indexOf(document.activeElement);
  if (step) items[at < 0 ? 0 : at + step]?.focus();
  return Boolean(step);
}
