/** Fields, dialogs and downloads. */

import { h, setText } from "../shared/dom.js";
import { button } from "../shared/icons.js";
import { ownerApi } from "../shared/owner.js";

export const field = (label, attributes, tag = "input") => {
  const input = h(`${tag}.field`, { dir: "auto", ...attributes });
  if (attributes.value) input.value = attributes.value;
  return h("label.labelled", {}, label, input);
};

export const choice = (label, attributes, options) =>
  h(
    "label.labelled",
    {},
    label,
    h("select.field", attributes, Object.entries(options).map(([value, text]) => h("option", { value }, text))),
  );

export const valuesOf = (form) => Object.fromEntries(new FormData(form));

/** A query string of the values that are set. */
export const query = (values) => new URLSearchParams(Object.entries(values).filter(([, value]) => value));

export const STAY_OPEN = Symbol();

/**
 * Opens a modal form. `act` gets its values, and it stays open if that throws, or gives `STAY_OPEN`.
 * Without an `action`, it can only be closed.
 */
export function dialog({ title, text, content, action, danger, act }) {
  const problem = h("p.problem", { role: "alert" });
  const submit = action && h(`button.button.${danger ? "danger" : "primary"}`, {}, action);
  const cancel = button("cancel", action ? "Cancel" : "Close", () => element.close());

  async function submitted(event) {
    event.preventDefault();
    if (!action) return;
    submit.disabled = true;
    try {
      if ((await act(valuesOf(event.target))) !== STAY_OPEN) element.close();
    } catch (error) {
      setText(problem, error.message);
    }
    submit.disabled = false;
  }

  const element = h(
    "dialog",
    {
      "aria-label": title,
      onclose: () => element.remove(),
      // The second half of a double click on whatever opened it must not land on a button in it.
      onclick: (event) => event.detail > 1 && event.preventDefault(),
    },
    h(
      "form",
      { onsubmit: submitted },
      h("h2", { dir: "auto" }, title),
      text && h("p.muted", {}, text),
      content,
      problem,
      h("div.actions", {}, cancel, submit),
    ),
  );
  document.body.append(element);
  element.showModal();
  return element;
}

export const tell = (error) => dialog({ title: "That did not work", text: error.message });

export async function download(path, name) {
  try {
    const href = URL.createObjectURL(await ownerApi.file(path));
    h("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  } catch (error) {
    tell(error);
  }
}
