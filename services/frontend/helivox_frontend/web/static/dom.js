// Building the page. A string only ever becomes a text node, so no caption or name can be markup.

import { t } from "./strings.js";

/** el("button.primary", { onclick }, "Save"). Children that are null or false are left out. */
export function el(name, properties = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  fill(node, ...children);
  return Object.assign(node, properties);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

/** Like `fill`, but what stays is not moved, and so keeps the focus. */
export function arrange(list, nodes) {
  for (const child of [...list.children]) if (!nodes.includes(child)) child.remove();
  nodes.forEach((node, at) => list.children[at] === node || list.insertBefore(node, list.children[at] ?? null));
}

/** Leaves the node alone if nothing has changed, so that a selection in it stays. */
export function say(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

const toasts = el("div.toasts", { role: "status" });

export function toast(text, isError = false) {
  const note = el(isError ? "button.toast.bad" : "button.toast", { onclick: () => note.remove() }, text);
  (document.querySelector("dialog[open]") ?? document.body).append(toasts);
  toasts.append(note);
  setTimeout(() => note.remove(), isError ? 15000 : 5000);
}

/** Shows `error` under the field that it names, in place of an earlier one. Returns that field. */
function blame(form, error) {
  form.querySelector("small.bad")?.remove();
  form.querySelector("[aria-invalid]")?.removeAttribute("aria-invalid");
  const control = error?.field && form.elements.namedItem(error.field);
  if (!control) return;
  control.ariaInvalid = "true";
  control.after(el("small.bad", { role: "alert" }, error.message));
  control.closest("details")?.setAttribute("open", "");
  control.focus();
  return control;
}

/** A handler that runs once at a time, and whose failure is shown. */
export function act(work) {
  let busy = false;
  return async (event) => {
    event?.preventDefault();
    if (busy) return;
    const control = event?.submitter ?? event?.currentTarget;
    busy = true;
    control?.setAttribute("aria-busy", "true");
    const form = event?.type === "submit" && event.target;
    if (form) blame(form);
    try {
      await work(event);
    } catch (error) {
      if (!(form && blame(form, error))) toast(error.message, true);
    } finally {
      busy = false;
      control?.removeAttribute("aria-busy");
    }
  };
}

export const button = (label, work, kind = "") => el(`button${kind}`, { type: "button", onclick: act(work) }, t(label));

export const submit = (label) => el("button.primary", {}, t(label));

export const field = (label, control) =>
  el(control.type === "checkbox" ? "label.check" : "label", {}, el("span", {}, t(label)), control);

/** `choices` has pairs of a value and its words. */
export const select = (choices, value = "") =>
  el("select", { value }, choices.map(([own, words]) => el("option", { value: own }, words)));

export function table(headings, rows, empty) {
  if (!rows.length) return el("p.empty", {}, t(empty));
  const head = el("tr", {}, headings.map((heading) => el("th", {}, t(heading))));
  const body = rows.map((cells) => el("tr", {}, cells.map((cell) => el("td", {}, cell))));
  return el("div.table", {}, el("table", {}, el("thead", {}, head), el("tbody", {}, body)));
}

export function dialog(title, ...children) {
  const close = button("Close", () => box.close());
  const box = el("dialog", { ariaLabel: title, onclose: () => box.remove() }, el("header", {}, el("h2", {}, title), close), children);
  document.body.append(box);
  box.showModal();
  return box;
}

/** Resolves to whether the user agreed. */
export function confirmed(question, label) {
  return new Promise((resolve) => {
    const box = dialog(t(label), el("p", {}, question), button(label, () => box.close("yes"), ".danger"));
    box.addEventListener("close", () => resolve(box.returnValue === "yes"));
  });
}

/** Makes a list one stop of the Tab key, inside which the arrows move. */
export function roving(list, upwards = false) {
  const items = () => [...list.querySelectorAll("button.line")];
  list.tabIndex = 0;
  list.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step || event.target.matches("input")) return;
    event.preventDefault();
    const at = items().indexOf(event.target.closest("li")?.querySelector("button.line"));
    items()[at < 0 ? 0 : at + (upwards ? -step : step)]?.focus();
  };
  return list;
}

export function save(blob, name) {
  const link = el("a", { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

export const clock = (time) => new Date(time).toISOString().slice(11, 19);
export const stamp = (time) => new Date(time).toISOString().slice(0, 19).replace("T", " ");
