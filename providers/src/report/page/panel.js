// The panel that a case opens in. It is open while the address names a case.

import { address, go } from "./address.js";
import { copyButton } from "./controls.js";
import { button, el, fill, set } from "./dom.js";

const closePanel = () => go({ case: "", trial: "", beside: "" });

/**
 * The left and right keys step through what it can show.
 * @param {(step: number) => void} move
 */
export function panel(move) {
  const [heading, tools] = [el("div.title"), el("div.tools")];
  const body = set(el("div.body"), { tabindex: 0, autofocus: "" });
  const dialog = /** @type {HTMLDialogElement} */ (el("dialog"));
  /** @type {[key: string, sign: string, name: string, action: () => void][]} */
  const controls = [
    ["ArrowLeft", "‹", "Previous", () => move(-1)],
    ["ArrowRight", "›", "Next", () => move(1)],
    ["Escape", "×", "Close", closePanel],
  ];
  const buttons = controls.map(([, sign, name, action]) =>
    set(button("button.square", sign, action), { "aria-label": name, title: name }),
  );
  const link = copyButton("Copy link", () => location.href);
  set(heading, { id: "panel-title", "aria-live": "polite" });
  set(dialog, { "aria-labelledby": "panel-title" });
  fill(dialog, el("header", heading, el("div.steps", buttons), el("div.tools", tools, link)), body);

  // A selection of text that is released outside the panel also gives a click there.
  let wasPressedOutside = false;
  dialog.addEventListener("pointerdown", ({ target }) => {
    wasPressedOutside = target === dialog;
  });
  dialog.addEventListener("click", ({ target }) => {
    if (wasPressedOutside && target === dialog) closePanel();
  });
  dialog.addEventListener("close", () => !dialog.open && address().case && closePanel());
  dialog.addEventListener("keydown", (event) => {
    const { key, target, altKey, ctrlKey, metaKey, shiftKey } = event;
    const isChoosing = target instanceof HTMLSelectElement && key !== "Escape";
    const action = controls.find(([wanted]) => wanted === key)?.[3];
    if (!action || isChoosing || altKey || ctrlKey || metaKey || shiftKey) return;
    event.preventDefault();
    action();
  });
  document.body.append(dialog);

  return {
    /** @param {{title: string, note: Child, controls?: Child, content: Child}} shown */
    show({ title, note, controls, content }) {
      const focused = document.activeElement;
      fill(link, "Copy link");
      fill(heading, el("h2", title), el("p.muted", note));
      fill(tools, controls);
      fill(body, content).scrollTop = 0;
      if (!dialog.open) dialog.showModal();
      else (focused instanceof HTMLElement && dialog.contains(focused) ? focused : body).focus();
    },
    /** Gives whether it was open. */
    hide() {
      const wasOpen = dialog.open;
      dialog.close();
      return wasOpen;
    },
  };
}
